// A helper that is already streaming and shares ZA, so that only the call and the spills go.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->step inline
#include "pair.h"

BEFORE(OPAQUE) AFTER(INLINE) void step(const float *a) __arm_streaming __arm_inout("za") {
  svbool_t all = svptrue_b32();
  svmopa_za32_m(0, all, all, svld1(all, a), svld1(all, a + 16));
}

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svbool_t all = svptrue_b32();
  svfloat32_t sum = svdup_f32(0), bias = svld1(all, input);
  for (int i = 0; i < STEPS; i++) {
    step(input + i);
    sum = svadd_x(all, sum, bias);
  }
  svst1(all, output + 32, sum);
  svst1_hor_za32(0, slice, all, output);
}
MAIN(kernel())
