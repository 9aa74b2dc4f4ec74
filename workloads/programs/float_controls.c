// compilers: a64-clang rv-clang
// flags: -fno-math-errno -lm
// Code that is compiled under one set of floating-point controls must still be right under every other.
#include "common.h"
#include <fenv.h>
#include <stdint.h>
#include <string.h>

enum { N = 48, FLUSH = 1, EXACT = 2 };
static const struct controls {
  int rounding, others;
} all[] = {{FE_TONEAREST, 0}, {FE_TONEAREST, EXACT}, {FE_TONEAREST, FLUSH}, {FE_DOWNWARD, 0}, {FE_UPWARD, FLUSH}};

static float in[3][N], out[2][N];

// A function of its own to meet each set first. The first loop becomes vectors with a tail, and the second stays scalar.
#define WORK(name) \
  OPAQUE static void name(int count) { \
    _Pragma("clang loop vectorize_predicate(enable) vectorize(assume_safety)") \
    for (int k = 0; k < count; k++) out[0][k] = __builtin_fmaf(in[0][k], in[1][k], in[2][k]) * in[1][k] - in[0][k]; \
    _Pragma("clang loop vectorize(disable)") \
    for (int k = 0; k < count; k++) out[1][k] = __builtin_fmaf(in[0][k] * in[1][k], in[2][k], in[0][k]) + in[1][k]; \
  }
WORK(nearest) WORK(exact) WORK(flushing) WORK(downward) WORK(upward)

static void set(struct controls controls) {
#ifdef __aarch64__
  __builtin_arm_wsr64("fpcr", controls.others & FLUSH ? 1 << 24 : 0);
#endif
  fesetround(controls.rounding);
  feclearexcept(FE_ALL_EXCEPT);
  if (!(controls.others & EXACT)) feraiseexcept(FE_INEXACT);
}

static uint64_t state = 1;
static unsigned draw(unsigned below) { return ((state = state * 6364136223846793005 + 1) >> 33) % below; }

int main(void) {
  static const float usual[] = {1, -1, 2, 3, 0.1f, 1.7f}, odd[] = {0, -0.0f, 1e-40f, 1e-30f, 2e-38f, 3e38f};
  void (*const works[])(int) = {nearest, exact, flushing, downward, upward};
  for (int first = 0; first < 5; first++) {
    uint64_t digest = 0, word;
    for (int round = 0; round < 2000; round++) {
      // Some rounds keep to whole numbers, and most have few odd ones.
      unsigned choices = draw(2) ? 4 : 6, rarity = 1 << draw(9);
      for (int k = 0; k < 3 * N; k++) in[k / N][k % N] = draw(rarity) ? usual[draw(choices)] : odd[draw(6)];
      set(all[round < 500 ? first : (int)draw(5)]);
      works[first](1 + draw(N));
      digest += fetestexcept(FE_ALL_EXCEPT);
      for (size_t at = 0; at < sizeof out; at += 8) {
        memcpy(&word, (char *)out + at, 8);
        digest = (digest ^ word) * 0x100000001b3 + (digest >> 40);
      }
    }
    printf("%016lx\n", digest);
  }
}
