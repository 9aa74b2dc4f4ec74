// The sharer's own private call must then arm the save, one time in eight.
// The prediction for GCC's build misses the 15% bound; docs/advice.md has the figure.
// compilers: a64-clang a64-clang19
// advice: kernel->offset shared-za
#include "pair.h"

OPAQUE int refill(int n) __arm_streaming { return n + sink; }
OPAQUE int offset(int n) __arm_streaming AFTER(__arm_preserves("za")) { return (n % 8 ? n : refill(n)) & 63; }

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svzero_za();
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS; i++) {
    svfloat32_t column = svld1(all, input + offset(i));
    svmopa_za32_m(0, all, all, column, column);
  }
  svst1_hor_za32(0, slice, all, output);
}
MAIN(kernel())
