// Compiled code makes a function's calls of itself by jumps. These leave such calls in every way that the rules allow.
// compilers: a64-clang a64-gcc rv-clang
// expect: towers->towers calls=262142
// expect: chain->chain calls=200000
// expect: escape->escape calls=100000
// expect: stumble->stumble calls=20000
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

OPAQUE unsigned note(unsigned value) { return printf("%.*s", sink, "") + value * 3 + 1; }
__attribute__((noinline)) unsigned forward(unsigned depth) { return note(depth ? forward(depth - 1) + depth : 0); }

int main(void) {
  unsigned long totals[2] = {towers(17, 1, 2, 3)};
  pthread_t other;
  pthread_create(&other, 0, chains, &totals[1]);
  chains(&totals[0]);
  pthread_join(other, 0);
  TIMES(10000) if (!setjmp(landing)) escape(10);
  TIMES(10000) totals[0] += forward(10);
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, allow);
  TIMES(2000) mprotect(page, 4096, PROT_NONE), totals[1] += stumble(10);
  printf("%lu %lu\n", totals[0], totals[1]);
}
