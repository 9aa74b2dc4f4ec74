// A benchmark lists its kernels; its arguments pick one and say how many times as long to run it. It prints a digest.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static void
#define EACH(index, count) for (int index = 0; index < (int)(count); index++)

enum { N = 4096 };
static struct {
  float f[3][N];
  double d[3][N];
  _Float16 h[3][N];
  uint16_t bf[3][N];
  int32_t i[3][N];
  int16_t s[3][N];
  uint8_t b[3][N];
} data;

struct kernel {
  const char *name;
  void (*run)(void);
  int repeats;
};

static uint64_t state = 1;
static inline uint32_t draw(void) { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; }

static inline int run_kernel(const char *name, int length, const struct kernel *kernel) {
  while (kernel->name && strcmp(kernel->name, name)) kernel++;
  if (!kernel->name) return 2;
  EACH(row, 3) EACH(k, N) {
    data.h[row][k] = data.f[row][k] = data.d[row][k] = (draw() % 1999 + 1) / 1013.0;
    memcpy(&data.bf[row][k], (char *)&data.f[row][k] + 2, 2);
    data.b[row][k] = data.s[row][k] = data.i[row][k] = draw();
  }
  EACH(round, length * kernel->repeats) kernel->run();
  uint64_t digest = 0, word;
  EACH(k, sizeof data / 8) memcpy(&word, (char *)&data + 8 * k, 8), digest = (digest ^ word) * 0x100000001b3 + (digest >> 40);
  printf("%016lx\n", digest);
  return 0;
}

#define RUN(name, repeats) {#name, name, repeats}
#define KERNELS(...) \
  int main(int count, char **words) { return run_kernel(words[1], count > 2 ? atoi(words[2]) : 1, (struct kernel[]){__VA_ARGS__, {0}}); }
