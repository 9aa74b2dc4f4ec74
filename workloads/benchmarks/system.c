// compilers: a64-clang rv-clang
// flags: -fno-vectorize -fno-slp-vectorize
// bench: system transfers names clocks mappings allocations generates signals jumps atomics workers handovers spawns
// Work that goes through the kernel, or that threads share.
#include "bench.h"
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

KERNEL transfers(void) {
  int file = open("scratch", O_CREAT | O_TRUNC | O_RDWR, 0600);
  EACH(k, N) data.i[0][0] += write(file, data.b[0] + k / 2, 64);
  lseek(file, 0, SEEK_SET);
  EACH(k, N) data.i[0][1] += read(file, data.b[1] + k / 2, 64);
  close(file);
}

KERNEL names(void) {
  struct stat status;
  int folder = open(".", O_RDONLY);
  data.i[0][0] += stat("missing", &status) + fstat(folder, &status) + close(folder);
}

KERNEL clocks(void) {
  struct timespec now;
  EACH(k, N) data.i[0][k] += clock_gettime(CLOCK_MONOTONIC, &now);
}

KERNEL mappings(void) {
  enum { PAGES = 16, BYTES = PAGES << 12 };
  uint8_t *pages = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EACH(page, PAGES) data.i[0][page] += ++pages[page << 12];
  munmap(pages, BYTES);
}

KERNEL allocations(void) {
  static void *held[N];
  EACH(k, N) {
    void **place = &held[draw() % N];
    free(*place), *place = malloc(8 + draw() % 2000);
  }
}

// Writes a small function and calls it once, as a library that makes its kernels at run time does.
KERNEL generates(void) {
  static uint32_t *code, made;
  if (made % 1024 == 0) code = mmap(0, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint32_t value = made++ % 1024, *function = code + 2 * value;
#ifdef __aarch64__
  function[0] = 0x52800000 | value << 5, function[1] = 0xd65f03c0;
#else
  function[0] = 0x513 | value << 20, function[1] = 0x8067;
#endif
  __builtin___clear_cache((char *)function, (char *)(function + 2));
  data.i[0][0] += ((int (*)(void))function)();
}

static void count(int signal) { data.i[0][0] += signal; }
KERNEL signals(void) {
  signal(SIGUSR1, count);
  EACH(k, 100) raise(SIGUSR1);
}

static jmp_buf landing;
__attribute__((noinline)) static int descend(int depth) {
  if (depth == 0 && data.i[0][0]++) longjmp(landing, 1);
  return depth ? descend(depth - 1) * depth ^ 1 : 0;
}
KERNEL jumps(void) {
  for (volatile int k = 0; k < N; k = k + 1)
    if (!setjmp(landing)) data.i[0][1] += descend(k % 4);
}

KERNEL atomics(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  EACH(k, N) {
    pthread_mutex_lock(&lock);
    atomic_fetch_add((_Atomic int32_t *)data.i[0] + k % 8, k);
    pthread_mutex_unlock(&lock);
  }
}

static void in_threads(long count, void *(*work)(void *)) {
  pthread_t threads[count];
  for (long index = 0; index < count; index++) pthread_create(&threads[index], 0, work, (void *)index);
  EACH(index, count) pthread_join(threads[index], 0);
}

static void *count_bytes(void *index) {
  int32_t *counts = data.i[0] + 1024 * (long)index;
  EACH(round, 200) EACH(k, N) counts[data.b[0][k] ^ (round & 255)] += k;
  return 0;
}
KERNEL workers(void) { in_threads(4, count_bytes); }

static void *take_turns(void *index) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&lock);
  EACH(round, 500) {
    while ((data.i[0][0] & 1) != (long)index) pthread_cond_wait(&changed, &lock);
    data.i[0][0]++, pthread_cond_signal(&changed);
  }
  pthread_mutex_unlock(&lock);
  return 0;
}
KERNEL handovers(void) { in_threads(2, take_turns); }

static void *mark(void *index) { return data.i[0][(long)index]++, index; }
KERNEL spawns(void) { in_threads(4, mark); }

KERNELS(RUN(transfers, 40), RUN(names, 60000), RUN(clocks, 400), RUN(mappings, 10000), RUN(allocations, 400),
        RUN(signals, 600), RUN(jumps, 600), RUN(atomics, 1000), RUN(workers, 60), RUN(handovers, 40), RUN(spawns, 600),
        RUN(generates, 4000))
