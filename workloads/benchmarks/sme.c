// compilers: a64-clang
// bench: matrix single doubles halves bfloats tiny_bfloats bytes shorts unsigned_shorts bits edges flushing blocks complex
// bench: vector groups dots widening
// bench: transitions switches commits
#include "bench.h"
#include <arm_sme.h>

#define STREAMING __arm_new("za") __arm_locally_streaming KERNEL
#define ALL svptrue_b8()
#define KEEP_ZA() EACH(row, svcntb()) if ((row + 1) * svcntb() <= sizeof data.i[0]) svstr_za(row, data.i[0] + row * svcntw())

// Four tiles, from two vectors of each operand.
#define PRODUCT(name, type, source, product, active)                                \
  STREAMING name(void) {                                                            \
    const type *a = (const type *)source[1], *b = (const type *)source[2];          \
    const int step = svcntb() / sizeof(type);                                       \
    for (int k = 0; k < N; k += 2 * step) {                                         \
      product(0, active, ALL, svld1(ALL, a + k), svld1(ALL, b + k));                \
      product(1, active, ALL, svld1(ALL, a + k), svld1(ALL, b + k + step));         \
      product(2, active, ALL, svld1(ALL, a + k + step), svld1(ALL, b + k));         \
      product(3, active, ALL, svld1(ALL, a + k + step), svld1(ALL, b + k + step));  \
    }                                                                               \
    KEEP_ZA();                                                                      \
  }
PRODUCT(single, float, data.f, svmopa_za32_m, ALL)
PRODUCT(doubles, double, data.d, svmopa_za64_m, ALL)
PRODUCT(halves, float16_t, data.h, svmopa_za32_m, ALL)
PRODUCT(bfloats, bfloat16_t, data.bf, svmopa_za32_m, ALL)
PRODUCT(tiny_bfloats, bfloat16_t, data.h, svmopa_za32_m, ALL)
PRODUCT(bytes, int8_t, data.b, svmopa_za32_m, ALL)
PRODUCT(shorts, int16_t, data.s, svmopa_za64_m, ALL)
PRODUCT(unsigned_shorts, uint16_t, data.s, svmopa_za64_m, ALL)
PRODUCT(bits, uint32_t, data.i, svbmopa_za32_m, ALL)
PRODUCT(edges, float, data.f, svmopa_za32_m, svwhilelt_b32(1, (int)svcntw()))

// As `-ffast-math` leaves the controls.
KERNEL flushing(void) { __builtin_arm_wsr64("fpcr", 1 << 24), single(); }

// Quantised in blocks: after a few products, the tile is scaled and added to the result.
STREAMING blocks(void) {
  const int8_t *a = (const int8_t *)data.i[1], *b = (const int8_t *)data.i[2];
  for (int k = 0; k < 4 * N; k += 8 * svcntb()) {
    svzero_za();
    EACH(step, 8) svmopa_za32_m(0, ALL, ALL, svld1_vnum(ALL, a + k, step), svld1_vnum(ALL, b + k, step));
    EACH(row, svcntw()) {
      svfloat32_t part = svcvt_f32_x(ALL, svread_hor_za32_m(svundef_s32(), ALL, 0, row));
      svst1_vnum(ALL, data.f[0], row, svmla_x(ALL, svld1_vnum(ALL, data.f[0], row), part, data.f[1][row]));
    }
  }
}

STREAMING complex(void) {
  for (int k = 0; k < N; k += 2 * svcntw()) {
    svfloat32x2_t a = svld1_x2(svptrue_c32(), data.f[1] + k), b = svld1_x2(svptrue_c32(), data.f[2] + k);
    svmopa_za32_m(0, ALL, ALL, svget2(a, 0), svget2(b, 0)), svmops_za32_m(0, ALL, ALL, svget2(a, 1), svget2(b, 1));
    svmopa_za32_m(1, ALL, ALL, svget2(a, 0), svget2(b, 1)), svmopa_za32_m(1, ALL, ALL, svget2(a, 1), svget2(b, 0));
  }
  KEEP_ZA();
}

STREAMING widening(void) {
  const float16_t *a = (const float16_t *)data.h[1], *b = (const float16_t *)data.h[2];
  for (int k = 0; k < N; k += 4 * svcnth()) svmla_za32_vg2x4(0, svld1_x4(svptrue_c16(), a + k), svld1_x4(svptrue_c16(), b + k));
  KEEP_ZA();
}

STREAMING groups(void) {
  for (int k = 0; k < N; k += 4 * svcntw())
    svmla_za32_vg1x4(k / 64, svld1_x4(svptrue_c32(), data.f[1] + k), svld1_x4(svptrue_c32(), data.f[2] + k));
  KEEP_ZA();
}

STREAMING dots(void) {
  svint8_t input = svld1rq(ALL, (int8_t *)data.b[0]);
  for (int k = 0; k < 4 * N; k += 4 * svcntb())
    svdot_lane_za32_vg1x4(0, svld1_x4(svptrue_c8(), (int8_t *)data.i[1] + k), input, 1);
  KEEP_ZA();
}

__attribute__((noinline)) static int offset(int k) { return data.b[0][k]; }
STREAMING switches(void) {
  svint32_t sum = svld1(ALL, data.i[1]);
  EACH(k, N) sum = svadd_x(ALL, sum, svld1(ALL, data.i[2] + offset(k)));
  svst1(ALL, data.i[1], sum);
}

STREAMING borrow(void) { svldr_za(data.b[0][0], data.b[1]), svstr_za(data.b[0][0], data.b[2]); }
STREAMING commits(void) {
  EACH(k, 256) svldr_za(k, data.b[0] + k), borrow();
  KEEP_ZA();
}

KERNELS(RUN(single, 3000), RUN(doubles, 5000), RUN(halves, 1000), RUN(bfloats, 600), RUN(tiny_bfloats, 600), RUN(bytes, 20000), RUN(shorts, 30000),
        RUN(unsigned_shorts, 30000), RUN(edges, 3000), RUN(groups, 30000), RUN(dots, 50000), RUN(switches, 800),
        RUN(commits, 1000), RUN(flushing, 3000), RUN(bits, 8000), RUN(blocks, 3000),
        RUN(complex, 3000), RUN(widening, 20000))
