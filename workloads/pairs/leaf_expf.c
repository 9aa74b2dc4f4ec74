// A kernel calls the C library for each weight; they are worked out beforehand instead.
// compilers: a64-clang a64-clang19 a64-gcc
// flags: -lm
// advice: kernel->expf leaf
#include "pair.h"

#include <math.h>
AFTER(static float weights[STEPS];)

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svzero_za();
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS; i++) {
    float weight = BEFORE(expf(input[i])) AFTER(weights[i]);
    svmopa_za32_m(0, all, all, svmul_x(all, svld1(all, input + i), weight), svld1(all, input));
  }
  svst1_hor_za32(0, slice, all, output);
}

OPAQUE void run(void) {
  AFTER(for (int i = 0; i < STEPS; i++) weights[i] = expf(input[i]);)
  kernel();
}
MAIN(run())
