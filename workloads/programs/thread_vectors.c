// Each thread's vectors outlast the turns of the others, which come while it makes no system call.
// compilers: a64-clang rv-clang
// flags: -pthread
#include "common.h"
#include <pthread.h>
#include <stdint.h>

enum { THREADS = 3, ROUNDS = 300000 };
static uint8_t results[THREADS][4][256];

#ifdef __riscv
OPAQUE static void *keep_vectors(void *index) {
  __asm__ volatile("vsetvli t0, zero, e8, m1, ta, ma\n vid.v v0\n vmv.v.i v31, 0\n li t0, %2\n"
                   "1: vadd.vx v31, v31, %1\n vadd.vv v0, v0, v31\n addi t0, t0, -1\n bnez t0, 1b\n vse8.v v0, (%0)"
                   ::"r"(results[(long)index]), "r"((long)index * 2 + 1), "i"(ROUNDS + 5) : "t0", "v0", "v31", "vl", "vtype", "memory");
  return 0;
}
#else
// The first thread has ZA off, and its vectors have another length.
OPAQUE static void *keep_vectors(void *index) {
  uint8_t(*kept)[256] = results[(long)index];
  __asm__ volatile("cbz %4, 1f\n smstart\n 1: index z31.b, #1, %w4\n whilelo p15.b, xzr, %4\n str z31, [%0]\n"
                   "cbz %4, 2f\n mov w12, #-1\n ldr za[w12, 0], [%0]\n ldr zt0, [%0]\n"
                   "2: mov x12, %5\n 3: add z31.b, z31.b, #3\n subs x12, x12, #1\n b.ne 3b\n str z31, [%0]\n str p15, [%1]\n"
                   "cbz %4, 4f\n mov w12, #-1\n str za[w12, 0], [%2]\n str zt0, [%3]\n smstop\n 4:"
                   ::"r"(kept[0]), "r"(kept[1]), "r"(kept[2]), "r"(kept[3]), "r"(index), "r"((long)ROUNDS)
                   : "x12", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15", "z31", "p15", "cc", "memory");
  return 0;
}
#endif

int main(void) {
  pthread_t threads[THREADS];
  for (long index = 0; index < THREADS; index++) pthread_create(&threads[index], 0, keep_vectors, (void *)index);
  for (int index = 0; index < THREADS; index++) {
    pthread_join(threads[index], 0);
    for (int part = 0; part < 4; part++, puts(""))
      for (int byte = 0; byte < 64; byte++) printf("%02x", results[index][part][byte]);
  }
}
