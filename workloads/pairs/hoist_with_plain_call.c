// The loop also makes a plain call now and then, which must then leave streaming mode.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: driver->tile hoist
#include "pair.h"

OPAQUE void tile(int n) __arm_streaming { svst1(svptrue_b32(), output + n, svld1(svptrue_b32(), input + n)); }
OPAQUE void progress(int n) { sink = n; }

AFTER(__arm_locally_streaming) OPAQUE void driver(void) {
  for (int i = 0; i < STEPS; i++) {
    tile(i);
    if (i % 4 == 0) progress(i);
  }
}
MAIN(driver())
