// compilers: a64-clang a64-gcc
// flags: -pthread
// expect: owner->other calls=3 lazy_save_commits=3 za_bytes_saved=5376
// Each thread chooses its own lengths. ZA is saved at 16, 32 and 64 bytes a row.
#include "common.h"
#include <arm_sme.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

static char row[256];

__arm_new("za") __arm_locally_streaming OPAQUE void other(void) { svldr_za(0, row), svstr_za(0, row); }

__arm_new("za") __arm_locally_streaming OPAQUE long owner(void) {
  svwrite_hor_za32_s32_m(0, 0, svptrue_b32(), svdup_s32(3));
  other();
  return svaddv_s32(svptrue_b32(), svread_hor_za32_s32_m(svdup_s32(0), svptrue_b32(), 0, 0));
}

// Compilers take the lengths to be constants, so they are read afresh.
OPAQUE void *show(void *who) {
  long vector = 0, streaming = 0;
  TIMES(20000) __asm__ volatile("rdvl %0, #1\n rdsvl %1, #1" : "=r"(vector), "=r"(streaming));
  printf("%s: %ld %ld, %d %d\n", (char *)who, vector, streaming, prctl(PR_SVE_GET_VL), prctl(PR_SME_GET_VL));
  return 0;
}

static void handler(int signal) { (void)signal, show("handler"); }

static void *change(void *who) {
  show(who);
  prctl(PR_SVE_SET_VL, 128);
  return show(who);
}

int main(void) {
  pthread_t thread;
  signal(SIGUSR1, handler);
  show("start");
  printf("%d\n", prctl(PR_SVE_SET_VL, 17));
  for (int bytes = 16; bytes <= 64; bytes *= 2) {
    printf("%d ", prctl(PR_SVE_SET_VL, 1024 / bytes));
    printf("%d ", prctl(PR_SME_SET_VL, bytes));
    printf("%ld\n", owner());
    raise(SIGUSR1);
  }
  printf("%d\n", prctl(PR_SME_SET_VL, 48));
  pthread_create(&thread, 0, change, "thread");
  pthread_join(thread, 0);
  show("end");
}
