// compilers: a64-clang rv-clang
// flags: -fno-vectorize -fno-slp-vectorize -lm
// bench: scalar calls sieve sort machine format maths
// bench: start-up nothing
#include "bench.h"
#include <math.h>

__attribute__((noinline)) static int paths(int down, int across) {
  return down && across ? paths(down - 1, across) + paths(down, across - 1) : 1;
}
KERNEL calls(void) { data.i[0][0] += paths(10 + (data.i[0][0] & 0), 10); }

KERNEL sieve(void) {
  static char crossed[1 << 18];
  memset(crossed, 0, sizeof crossed);
  for (size_t n = 2; n < sizeof crossed; n++)
    if (!crossed[n])
      for (size_t multiple = 2 * n; multiple < sizeof crossed; multiple += n) crossed[multiple] = 1, data.i[0][0]++;
}

static int ascending(const void *a, const void *b) { return *(const int16_t *)a - *(const int16_t *)b; }
KERNEL sort(void) {
  EACH(k, N) data.s[0][k] = draw();
  qsort(data.s[0], N, sizeof(int16_t), ascending);
}

KERNEL machine(void) {
  uint32_t x = data.i[0][0], y = 1;
  EACH(k, N) switch (data.b[0][k] % 8) {
    case 0: x += y; break;
    case 1: y ^= x >> 3; break;
    case 2: x = x * 5 + 1; break;
    case 3: data.i[1][x % N] = y; break;
    case 4: y += data.i[1][y % N]; break;
    case 5: x = x / (y | 1) + k; break;
    case 6: y = ~y; break;
    default: x -= k;
  }
  data.i[0][0] = x + y;
}

KERNEL format(void) {
  char text[64];
  EACH(k, 256) data.i[0][k] = snprintf(text, sizeof text, "%d %.6f", data.i[1][k], data.d[0][k]) + atoi(text);
}

KERNEL maths(void) { EACH(k, N) data.d[0][k] = exp(-data.d[1][k]) * sin(data.d[2][k]) + sqrt(data.d[1][k]); }
KERNEL nothing(void) {}

KERNELS(RUN(calls, 120), RUN(sieve, 300), RUN(sort, 500), RUN(machine, 10000), RUN(format, 1000), RUN(maths, 500), RUN(nothing, 1))
