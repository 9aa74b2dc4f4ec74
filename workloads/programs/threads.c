// compilers: a64-clang rv-clang
// flags: -pthread
// expect: worker->step calls=8000
// expect: brief->step calls=20
#include "common.h"
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int channel[2];
static long total;
static _Thread_local long own;

OPAQUE void step(long n) {
  pthread_mutex_lock(&lock);
  TIMES(200) total += n;
  pthread_mutex_unlock(&lock);
  own++;
}

OPAQUE void *worker(void *number) {
  pthread_barrier_wait(&barrier);
  TIMES(2000) step((long)number);
  usleep(1000);
  return (void *)(own + write(channel[1], "x", 1));
}

OPAQUE void *brief(void *nothing) { return step(1), nothing; }

int main(void) {
  pthread_t threads[4];
  char byte;
  if (pipe(channel)) return 1;
  pthread_barrier_init(&barrier, 0, 4);
  for (long n = 0; n < 4; n++) pthread_create(&threads[n], 0, worker, (void *)n);
  TIMES(4) sink += read(channel[0], &byte, 1);
  for (int n = 0; n < 4; n++) {
    void *result;
    pthread_join(threads[n], &result);
    printf("%ld\n", (long)result);
  }
  // These take over the shadow stacks of those that have exited.
  TIMES(20) pthread_create(&threads[0], 0, brief, 0), pthread_join(threads[0], 0);
  printf("%ld %d\n", total, sink);
}
