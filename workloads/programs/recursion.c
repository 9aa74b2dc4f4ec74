// Compiled code makes a function's calls of itself by jumps. These leave such calls in every way that there is.
// compilers: a64-clang a64-gcc rv-clang
// expect: towers->towers calls=262142
// expect: chain->chain calls=200000
// expect: escape->escape calls=100000
// expect: stumble->stumble calls=20000
// expect: skip->skip calls=100000
// expect: forward->forward calls=100000
// expect: forward->note calls=110000
#include "common.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

OPAQUE long towers(int discs, long from, long to, long spare) {
  if (discs == 0) return from ^ 2 * to;
  long first = towers(discs - 1, from, spare, to);
  return first * 3 + towers(discs - 1, spare, to, from + sink) % 1001;
}

// Deep, and long enough for the other thread to have its turns.
OPAQUE unsigned long chain(unsigned long depth) { return depth ? chain(depth - 1) * 5 ^ depth : sink + 0ul; }
static void *chains(void *total) {
  TIMES(10) *(unsigned long *)total += chain(10000);
  return 0;
}

static jmp_buf landing;
OPAQUE int escape(int depth) {
  if (depth == 0 && sink == 0) longjmp(landing, 1);
  return depth ? escape(depth - 1) * depth ^ 1 : 0;
}

static unsigned *page;
static void allow(int signal) { mprotect(page, 4096, signal == SIGSEGV ? PROT_READ : PROT_NONE); }
OPAQUE unsigned stumble(unsigned depth) { return depth ? stumble(depth - 1) * depth ^ 7 : *(volatile unsigned *)page; }

// Each level that is odd returns past the instruction after its call.
long skip(long depth);
#ifdef __riscv
__asm__(".globl skip\n.type skip, @function\n.option push\n.option norvc\n"
        "skip: addi sp, sp, -16; sd ra, 0(sp); sd a0, 8(sp); beqz a0, 1f\n"
        "addi a0, a0, -1; jal skip; addi a0, a0, 3\n"
        "1: ld ra, 0(sp); ld t0, 8(sp); addi sp, sp, 16; andi t0, t0, 1; slli t0, t0, 2; add ra, ra, t0; ret\n"
        ".option pop\n.size skip, . - skip");
#else
__asm__(".globl skip\n.type skip, %function\n"
        "skip: stp x30, x0, [sp, #-16]!; cbz x0, 1f\n"
        "sub x0, x0, #1; bl skip; add x0, x0, #3\n"
        "1: ldp x30, x1, [sp], #16; and x1, x1, #1; add x30, x30, x1, lsl #2; ret\n"
        ".size skip, . - skip");
#endif

OPAQUE unsigned note(unsigned value) { return printf("%.*s", sink, "") + value * 3 + 1; }
__attribute__((noinline)) unsigned forward(unsigned depth) { return note(depth ? forward(depth - 1) + depth : 0); }

int main(void) {
  unsigned long totals[2] = {towers(17, 1, 2, 3)};
  pthread_t other;
  pthread_create(&other, 0, chains, &totals[1]);
  chains(&totals[0]);
  pthread_join(other, 0);
  TIMES(10000) if (!setjmp(landing)) escape(10);
  TIMES(10000) totals[0] += skip(10) + forward(10);
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, allow);
  TIMES(2000) mprotect(page, 4096, PROT_NONE), totals[1] += stumble(10);
  printf("%lu %lu\n", totals[0], totals[1]);
}
