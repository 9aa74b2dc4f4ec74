// compilers: a64-gcc
// flags: -fopenmp -pie -fPIE
// options: --cores 4
// expect: row->pause_for_others calls=64 lazy_save_setups=64 lazy_save_commits=0 mode_switches=128
// prints: 4 cores, sum 32256
// Each thread keeps its own ZA, TPIDR2_EL0 and mode while the others run. A row has 16 elements at an SVL of 512.
#include "common.h"
#include <arm_sme.h>
#include <omp.h>
#include <sched.h>

OPAQUE void pause_for_others(void) { sched_yield(); }

__arm_new("za") __arm_locally_streaming OPAQUE long row(int n) {
  svwrite_hor_za32_s32_m(0, 0, svptrue_b32(), svdup_s32(n));
  pause_for_others();
  TIMES(100000) {}
  return svaddv_s32(svptrue_b32(), svread_hor_za32_s32_m(svdup_s32(0), svptrue_b32(), 0, 0));
}

int main(void) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic)
  for (int n = 0; n < 64; n++) sum += row(n);
  printf("%d cores, sum %ld\n", omp_get_max_threads(), sum);
}
