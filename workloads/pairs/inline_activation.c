// An activation in floating point, inlined into a matrix kernel.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->leaky inline
#include "pair.h"

BEFORE(OPAQUE) AFTER(INLINE) float leaky(float x) AFTER(__arm_streaming_compatible) { return x > 0 ? x : 0.01f * x; }

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svzero_za();
  svbool_t all = svptrue_b32();
  svfloat32_t row = svld1(all, input);
  for (int i = 0; i < STEPS; i++) svmopa_za32_m(0, all, all, svmul_x(all, svld1(all, input + i), leaky(input[i])), row);
  svst1_hor_za32(0, slice, all, output);
}
MAIN(kernel())
