// The helper itself makes a plain call every fourth time, so a part of the switches only moves down.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->helper streaming
#include "pair.h"

OPAQUE int refill(int n) { return n + sink; }
OPAQUE int helper(int n) AFTER(__arm_streaming) { return n % 4 == 0 ? refill(n) + 1 : n * 3; }

__arm_locally_streaming OPAQUE void kernel(void) {
  svfloat32_t sum = svdup_f32(0);
  for (int i = 0; i < STEPS; i++) sum = svadd_x(svptrue_b32(), sum, svld1(svptrue_b32(), input + helper(i) % 64));
  svst1(svptrue_b32(), output, sum);
}
MAIN(kernel())
