// compilers: a64-clang a64-gcc
// expect: kernel->plain calls=9 mode_switches=18 lazy_save_commits=0
// expect: kernel->borrows_za calls=4 mode_switches=8 lazy_save_commits=4 lazy_save_restores=4 za_bytes_saved=16384
// expect: kernel->shares calls=6 mode_switches=0 lazy_save_setups=0
// expect: shares->snprintf calls=6 mode_switches=12
// expect: main->kernel calls=1 mode_switches=2
#include "common.h"
#include <arm_sme.h>

static unsigned char row[256] = {42}, other[256] = {7};
static volatile unsigned slice = 1;
static char text[16];

OPAQUE void plain(void) { sink++; }
__arm_new("za") OPAQUE void borrows_za(void) { svldr_za(slice, other), svstr_za(slice, other); }
OPAQUE void shares(int n) __arm_streaming __arm_inout("za") {
  snprintf(text, sizeof text, "%d", n);
  svstr_za(slice, row);
}

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svldr_za(slice, row);
  TIMES(9) plain(), svstr_za(slice, row);
  TIMES(4) borrows_za(), svstr_za(slice, row);
  TIMES(6) shares(i);
  svstr_za(slice, row);
}

int main(void) {
  kernel();
  printf("%d %s\n", row[0], text);
}
