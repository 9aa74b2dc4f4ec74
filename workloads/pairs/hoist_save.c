// A kernel with a live ZA runs a loop of plain calls, and moves that loop to a plain function.
// GCC 15.2 drops the outer loop's comparison from the first form, and prints a wrong result under QEMU too.
// compilers: a64-clang a64-clang19
// advice: kernel->note hoist
#include "pair.h"

OPAQUE void note(int n) { sink += n; }

BEFORE(INLINE) AFTER(OPAQUE) void note_all(int count) BEFORE(__arm_streaming __arm_preserves("za")) {
  for (int i = 0; i < count; i++) note(i);
}

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(int count) {
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS / 16; i++) {
    svmopa_za32_m(0, all, all, svld1(all, input + i), svld1(all, input));
    note_all(count);
  }
  svst1_hor_za32(0, slice, all, output);
}
MAIN(kernel(16 * slice))
