// compilers: a64-clang rv-clang
// expect: main->probe calls=2
// expect: main->afterwards calls=1
#include "common.h"
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

static sigjmp_buf landing;
static char *page;

static void escape(int signal) { siglongjmp(landing, signal); }

// Changes the vector state, which the interrupted code must not notice.
static void unprotect(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)context;
  sink = info->si_addr == page + 8;
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
#ifdef __aarch64__
  __asm__ volatile("smstart\n mov z0.d, #1\n zero {za}\n smstop" ::: "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
#endif
}

OPAQUE void probe(void) { __asm__ volatile(".4byte 0"); }
OPAQUE void afterwards(void) { sink++; }

OPAQUE long interrupted(void) {
  long sum, part;
#ifdef __aarch64__
  __asm__ volatile(
      "smstart\n mov z0.d, #5\n ptrue p0.d\n mov w12, #0\n mov za0h.d[w12, 0], p0/m, z0.d\n"
      "str xzr, [%2, #8]\n"
      "mov z1.d, p0/m, za0h.d[w12, 0]\n add z0.d, z0.d, z1.d\n uaddv d0, p0, z0.d\n fmov %0, d0\n mrs %1, SVCR\n smstop"
      : "=&r"(sum), "=&r"(part)
      : "r"(page)
      : "x12", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15", "memory");
#else
  __asm__ volatile("li %1, 5\n fcvt.d.l ft0, %1\n sd zero, 8(%2)\n fcvt.l.d %0, ft0" : "=&r"(sum), "=&r"(part) : "r"(page) : "ft0", "memory");
#endif
  return sum + part;
}

int main(void) {
  sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, 0);
  signal(SIGILL, escape);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
  TIMES(2) if (sigsetjmp(landing, 1) == 0) probe();
  afterwards();
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long result = interrupted();
  printf("%ld %d\n", result, sink);
  fflush(stdout);
  raise(SIGTERM);
}
