// compilers: a64-clang rv-clang
// flags: -fno-math-errno -fno-trapping-math -lm
// bench: vector single doubles halves integers clamp widen dot convert gather interleave sum upward flushing
// bench: vector zeros tails precisions floors
// Loops that the compiler vectorises, for SVE or RVV.
#include "bench.h"
#include <fenv.h>

KERNEL single(void) { EACH(k, N) data.f[0][k] = data.f[0][k] * 0.5f + data.f[1][k] * data.f[2][k]; }
KERNEL doubles(void) { EACH(k, N) data.d[0][k] = data.d[0][k] * 0.5 + data.d[1][k] / data.d[2][k]; }
KERNEL halves(void) { EACH(k, N) data.h[0][k] = data.h[0][k] * (_Float16)0.5 + data.h[1][k]; }
KERNEL integers(void) { EACH(k, N) data.i[0][k] = (uint32_t)data.i[0][k] * 3 + (data.i[1][k] >> 2 ^ data.i[2][k]); }
KERNEL clamp(void) { EACH(k, N) if (data.f[1][k] > data.f[2][k]) data.f[0][k] = data.f[1][k] - data.f[0][k]; }
KERNEL widen(void) { EACH(k, N) data.b[0][k] = (data.b[0][k] * 77 + data.b[1][k] * 150 + 128) >> 8; }
KERNEL convert(void) { EACH(k, N) data.i[0][k] = (int)(data.f[1][k] * (float)data.s[0][k]); }
KERNEL precisions(void) { EACH(k, N) data.h[0][k] = data.f[0][k] = data.d[1][k] * data.f[1][k] + (float)data.h[1][k]; }
KERNEL floors(void) { EACH(k, N) data.f[0][k] = data.f[1][k] - __builtin_floorf(data.f[2][k] * 7); }

KERNEL dot(void) {
  uint32_t sum = 0;
  EACH(k, N) sum += data.b[1][k] * data.b[2][k];
  data.i[0][0] += sum;
}

KERNEL gather(void) {
#pragma clang loop vectorize(assume_safety) vectorize_width(4, scalable)
  EACH(k, N) data.f[0][k] += data.f[1][data.i[1][k] & (N - 1)];
}

KERNEL interleave(void) {
  EACH(k, N / 2) data.s[0][2 * k] += data.s[1][2 * k + 1], data.s[0][2 * k + 1] -= data.s[1][2 * k];
}

KERNEL sum(void) {
#pragma clang fp reassociate(on)
  float total = 0;
  EACH(k, N) total += data.f[1][k] * data.f[2][k];
  data.f[0][0] = total;
}

KERNEL zeros(void) { EACH(k, N) data.f[0][k] = __builtin_fmaxf(data.f[1][k] - data.f[2][k], 0) * 0.3f; }

KERNEL tails(void) {
  static volatile int columns = 13;
  for (int row = 0, count = columns; row < N; row += 16) {
#pragma clang loop vectorize_predicate(enable) vectorize(assume_safety)
    EACH(k, count) data.f[0][row + k] = data.f[0][row + k] * 0.5f + data.f[1][row + k];
  }
}

KERNEL upward(void) {
  fesetround(FE_UPWARD);
  single();
  fesetround(FE_TONEAREST);
}

// As -ffast-math does. RISC-V has no such control.
KERNEL flushing(void) {
#ifdef __aarch64__
  __builtin_arm_wsr64("fpcr", 1 << 24);
#endif
  single();
}

KERNELS(RUN(single, 10000), RUN(doubles, 6000), RUN(halves, 6000), RUN(integers, 40000), RUN(clamp, 10000), RUN(widen, 40000),
        RUN(dot, 60000), RUN(convert, 8000), RUN(gather, 6000), RUN(interleave, 20000), RUN(sum, 16000),
        RUN(upward, 10000), RUN(flushing, 10000), RUN(zeros, 10000), RUN(tails, 15000),
        RUN(precisions, 4000), RUN(floors, 8000))
