// compilers: a64-clang rv-clang
// What Linux and the architectures promise, and QEMU does not give.
// prints: owner died: 1 1
// prints: 1
#include "common.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

static pthread_mutex_t locks[2];

static void *dies_holding(void *unused) {
  pthread_mutex_lock(locks), pthread_mutex_lock(locks + 1);
  usleep(2000);
  return unused;
}

// One lock has a waiter when its owner exits, and the other has none.
static void robust_mutexes(void) {
  pthread_mutexattr_t robust;
  pthread_t thread;
  pthread_mutexattr_init(&robust), pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(locks, &robust), pthread_mutex_init(locks + 1, &robust);
  pthread_create(&thread, 0, dies_holding, 0);
  usleep(1000);
  int awaited = pthread_mutex_lock(locks), other = pthread_mutex_lock(locks + 1);
  printf("owner died: %d %d\n", awaited == EOWNERDEAD, other == EOWNERDEAD);
}

#ifdef __aarch64__
// The kernel chains a frame record, with the interrupted x29 and x30, between the handler's and the rest.
static void walks(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  const uint64_t *record = *(uint64_t **)__builtin_frame_address(0);
  const mcontext_t *interrupted = &((ucontext_t *)context)->uc_mcontext;
  sink = record[0] == interrupted->regs[29] && record[1] == interrupted->regs[30];
}

static int holds(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = walks, .sa_flags = SA_SIGINFO}, 0);
  raise(SIGUSR1);
  return sink;
}
#else
// Between the two readings lie the first of them, and two instructions for each turn of the loop.
static int holds(void) {
  long before, after, turns = 100000;
  __asm__ volatile("rdinstret %0\n 1: addi %2, %2, -1\n bnez %2, 1b\n rdinstret %1" : "=&r"(before), "=&r"(after), "+r"(turns));
  return after - before == 200001;
}
#endif

int main(void) {
  robust_mutexes();
  printf("%d\n", holds());
}
