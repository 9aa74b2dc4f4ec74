// The helper has more plain callers than streaming ones, and the switches move out to them.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->helper streaming
#include "pair.h"

OPAQUE int helper(int n) AFTER(__arm_streaming) { return (n + sink) & 63; }

__arm_locally_streaming OPAQUE void kernel(void) {
  for (int i = 0; i < STEPS / 8; i++) svst1(svptrue_b32(), output, svld1(svptrue_b32(), input + helper(i)));
}

OPAQUE void prepare(void) {
  for (int i = 0; i < STEPS; i++) sink = helper(i) & 1;
}
MAIN(prepare(), kernel())
