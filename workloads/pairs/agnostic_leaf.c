// A helper that knows nothing of ZA, and calls nothing.
// compilers: a64-clang
// advice: kernel->offset agnostic-za
#include "pair.h"

OPAQUE int offset(int n) __arm_streaming AFTER(__arm_agnostic("sme_za_state")) { return (n * 5 + sink) & 63; }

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
