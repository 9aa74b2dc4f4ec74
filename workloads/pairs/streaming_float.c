// A floating-point helper, whose argument and result cross the switch through memory.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->gain streaming
#include "pair.h"

OPAQUE float gain(float x) AFTER(__arm_streaming) { return x > 2 ? x * 0.5f : x + 1.5f; }

__arm_locally_streaming OPAQUE void kernel(void) {
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS; i++) svst1(all, output + i, svmul_x(all, svld1(all, input + i), gain((float)i)));
}
MAIN(kernel())
