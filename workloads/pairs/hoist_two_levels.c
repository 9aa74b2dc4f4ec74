// The loop lies two calls above the switch.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: block->tile hoist
#include "pair.h"

OPAQUE void tile(int n) __arm_streaming { svst1(svptrue_b32(), output + n, svld1(svptrue_b32(), input + n)); }

OPAQUE void block(int n) AFTER(__arm_streaming) {
  tile(n);
  sink = n;
}

AFTER(__arm_locally_streaming) OPAQUE void driver(void) {
  for (int i = 0; i < STEPS; i++) block(i);
}
MAIN(driver())
