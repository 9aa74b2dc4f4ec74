// compilers: a64-picolibc rv-picolibc
// expect: main->work calls=10
// expect: work->helper calls=10
// prints: 7 3 2.50
// prints: abc
// prints: vectors of 32 bytes
// status: 3
// A bare-metal program, whose data its start-up code copies from flash, and whose files are the host's.
#include "common.h"
#include <stdlib.h>

int initialised = 7;
_Thread_local long own = 3;

OPAQUE void helper(void) { sink++; }

#ifdef __aarch64__
static long enable_vectors(void) {
  long bytes;
  __asm__ volatile("msr CPACR_EL1, %1\n msr ZCR_EL1, %2\n msr SMCR_EL1, %2\n isb\n rdvl %0, #1"
                   : "=r"(bytes)
                   : "r"(0x3330000L), "r"(15L));
  return bytes;
}
#else
static long enable_vectors(void) {
  long bytes;
  __asm__ volatile("csrs mstatus, %1\n csrr %0, vlenb" : "=r"(bytes) : "r"(0x200L));
  return bytes;
}
#endif

OPAQUE void work(void) { helper(); }

int main(void) {
  long bytes = enable_vectors();
  char *text = calloc(8, 1);
  TIMES(10) work();
  printf("%d %ld %.2f\n", initialised, own, sink / 4.0);
  FILE *file = fopen("scratch", "w");
  if (!file || fputs("abc\n", file) < 0 || fclose(file)) return 1;
  if (!(file = fopen("scratch", "r")) || !fgets(text, 8, file) || remove("scratch")) return 2;
  printf("%svectors of %ld bytes\n", text, bytes);
  return 3;
}
