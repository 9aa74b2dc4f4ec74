// A build for a chip that has SME but no SVE, on compiler-rt's support routines.
// compilers: a64-clang-rt
// flags: -march=armv8.7-a+sme2
// options: --cpu apple-m4
// expect: kernel->plain calls=5 mode_switches=10 lazy_save_commits=0
// expect: kernel->relay calls=3 mode_switches=0
// expect: relay->borrow calls=3 lazy_save_commits=3 lazy_save_restores=3 za_bytes_saved=12288
#include "common.h"
#include <arm_sme.h>

static unsigned char row[256] = {42}, other[256] = {7};

OPAQUE void plain(void) { sink = sink + 1; }
__arm_new("za") OPAQUE void borrow(void) { svldr_za(0, other), plain(); }
OPAQUE void relay(void) __arm_streaming_compatible __arm_agnostic("sme_za_state") { borrow(); }

__arm_new("za") __arm_locally_streaming OPAQUE void kernel(void) {
  svldr_za(0, row);
  TIMES(5) plain();
  TIMES(3) relay();
  svstr_za(0, other);
}

int main(void) {
  kernel();
  printf("%d %d\n", other[0], sink);
}
