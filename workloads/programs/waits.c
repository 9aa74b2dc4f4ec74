// compilers: a64-clang rv-clang
// flags: -pthread
// Timers and signals that end a wait, or let it go on.
#define _GNU_SOURCE
#include "common.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/time.h>
#include <unistd.h>

static int channel[2];

static void count(int signal) { (void)signal, sink++; }
static void feed(int signal) { (void)signal, sink = write(channel[1], "x", 1); }

static void ring_soon(void (*handler)(int), int flags) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, 0);
}

static int is_readable(void) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(channel[0], &set);
  int ready = select(channel[0] + 1, &set, 0, 0, &(struct timeval){.tv_usec = 1000});
  return 10 * ready + !!FD_ISSET(channel[0], &set);
}

static void *wait_for_signal(void *set) {
  int signal = 0;
  sigwait(set, &signal);
  return (void *)(long)signal;
}

int main(void) {
  static char block[20000];
  struct timespec left;
  if (pipe(channel)) return 1;

  ring_soon(count, 0);
  long result = read(channel[0], block, 1);
  printf("an interrupted read: %ld %d\n", result, errno == EINTR);
  ring_soon(feed, SA_RESTART);
  printf("a restarted read: %ld\n", (long)read(channel[0], block, 1));
  ring_soon(count, SA_RESTART);
  result = nanosleep(&(struct timespec){.tv_sec = 100, .tv_nsec = 999999999}, &left);
  printf("an interrupted sleep: %ld, about %ld s left\n", result, (long)left.tv_sec / 10 * 10);

  printf("select: %d", is_readable());
  printf(" %ld", (long)write(channel[1], block, sizeof block));
  printf(" %d\n", is_readable());

  sigset_t set;
  pthread_t thread;
  void *taken;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &set, 0);
  result = sigtimedwait(&set, 0, &(struct timespec){.tv_nsec = 1000000});
  printf("no signal: %ld %d\n", result, errno == EAGAIN);
  pthread_create(&thread, 0, wait_for_signal, &set);
  usleep(1000);
  pthread_kill(thread, SIGUSR2);
  pthread_join(thread, &taken);
  printf("signal %ld\n", (long)taken);
}
