// A transposer with a ZA of its own fills a tile that its caller does not use.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->transpose shared-za
#include "pair.h"

BEFORE(__arm_new("za")) OPAQUE void transpose(float *to, const float *from) __arm_streaming AFTER(__arm_inout("za")) {
  svbool_t all = svptrue_b32();
  for (unsigned row = 0; row < svcntw(); row++) svld1_hor_za32(2, row, all, from + row);
  svst1_ver_za32(2, slice, all, to);
}

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svzero_za();
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS / 4; i++) {
    transpose(output + 64, input + i);
    svmopa_za32_m(0, all, all, svld1(all, output + 64), svld1(all, input + i));
  }
  svst1_hor_za32(0, slice, all, output);
}
MAIN(kernel())
