// compilers: a64-clang rv-clang
// flags: -fno-math-errno -fno-trapping-math -lm
// Compiled code converts a whole vector in line or not at all, so neighbouring numbers here are alike.
#include "common.h"
#include <fenv.h>
#include <stdint.h>
#include <string.h>

enum { COUNT = 32, BATCHES = 65536 / COUNT };
static union {
  _Float16 h[COUNT];
  __bf16 b[COUNT];
  float f[COUNT];
  double d[COUNT];
  int16_t s[COUNT];
  int32_t i[COUNT];
  uint32_t u[COUNT];
  int64_t l[COUNT];
} halves, words, doubles, out;
// The last few are left to scalar code.
static volatile int count = COUNT - 1;

#define KERNEL(name, to, expression) \
  OPAQUE static void name(void) { for (int k = 0, end = count; k < end; k++) out.to[k] = expression; }
KERNEL(half_to_single, f, halves.h[k])
KERNEL(half_products, f, (float)halves.h[k] * (float)halves.h[k] + words.f[k])
KERNEL(single_to_half, h, words.f[k])
KERNEL(single_to_double, d, words.f[k])
KERNEL(double_to_single, f, doubles.d[k])
KERNEL(unsigned_to_single, f, words.u[k])
KERNEL(word_to_double, d, words.i[k])
KERNEL(long_to_double, d, doubles.l[k])
KERNEL(single_down, f, __builtin_floorf(words.f[k]))
KERNEL(single_nearest, f, __builtin_rintf(words.f[k]))
KERNEL(double_up, d, __builtin_ceil(doubles.d[k]))
KERNEL(single_to_word, i, __builtin_floorf(words.f[k]))
#ifdef __aarch64__
KERNEL(single_to_bfloat, b, words.f[k])
#else
#define single_to_bfloat single_to_half
#endif

static void (*const kernels[])(void) = {half_to_single, half_products, single_to_half, single_to_bfloat, single_to_double,
  double_to_single, unsigned_to_single, word_to_double, long_to_double, single_down, single_nearest, double_up, single_to_word};

// Every half, and wider numbers of every exponent that a narrower format has. Many lie on a tie, or beside one.
OPAQUE static void fill(unsigned batch) {
  static uint64_t seed = 1;
  for (unsigned k = 0; k < COUNT; k++) {
    uint64_t bits = (seed = seed * 6364136223846793005 + 1442695040888963407) >> 8, is_zero = bits >> 48 == 0;
    uint64_t fraction = bits >> 47 & 1 ? bits : (bits & -(1 << (12 + (bits >> 40) % 17))) + (bits >> 36) % 3 - 1;
    halves.s[k] = batch * COUNT + k;
    words.u[k] = (batch / 4 << 23 | (fraction & 0x7fffff)) & (is_zero ? 1u << 31 : ~0u);
    uint64_t exponent = batch % 64 ? 1023 - 160 + batch % 320 : 2047 * (batch / 64 % 2);
    doubles.l[k] = (bits >> 46 << 63 | exponent << 52 | fraction << 12 >> 12) & (is_zero ? 1ull << 63 : ~0ull);
  }
}

static void convert_all(void) {
  uint64_t digests[sizeof kernels / sizeof *kernels] = {0};
  for (unsigned batch = 0; batch < BATCHES; batch++) {
    fill(batch);
    for (unsigned index = 0; index < sizeof kernels / sizeof *kernels; index++) {
      fesetexceptflag(&(fexcept_t){batch % 3 ? FE_INEXACT : 0}, FE_ALL_EXCEPT);
      kernels[index]();
      digests[index] += fetestexcept(FE_ALL_EXCEPT);
      for (int k = 0; k < COUNT; k++) digests[index] = (digests[index] ^ digests[index] >> 29) * 31 + out.l[k];
      memset(&out, 0, sizeof out);
    }
  }
  for (unsigned index = 0; index < sizeof kernels / sizeof *kernels; index++) printf("%u: %016lx\n", index, digests[index]);
}

int main(void) {
  convert_all();
#ifdef __aarch64__
  __builtin_arm_wsr64("fpcr", 1 << 24 | 1 << 19);
#else
  fesetround(FE_UPWARD);
#endif
  convert_all();
}
