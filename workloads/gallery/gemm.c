// compilers: a64-clang
// forms: naive attribute hoisted inlined leaf plain
// One layer of a neural network: c = leaky_relu(a' * b). The argument is the depth of the product, 16 by default.
// Each form makes one change to the naive one. The plain form does without SME.
#include "runtime.h"
#include <arm_neon.h>
#include <arm_sme.h>

enum { SIDE = 64, DEEPEST = 256, LAYERS = 100 };
static float a[DEEPEST][SIDE], b[DEEPEST][SIDE], c[SIDE][SIDE];

#if defined(FORM_attribute)
NOINLINE void activate(float *row, long count) __arm_streaming_compatible __arm_preserves("za") {
#elif defined(FORM_inlined)
static inline __attribute__((always_inline)) void activate(float *row, long count) __arm_streaming_compatible {
#else
NOINLINE void activate(float *row, long count) {
#endif
#pragma clang loop vectorize(disable) unroll(disable)
  for (long i = 0; i < count; i++) row[i] = __builtin_fmaxf(row[i], 0.125f * row[i]);
}

#if defined(FORM_plain)
#define tile_side() 8

NOINLINE void tile(long top, long left, long depth) {
  float32x4_t sums[8][2] = {0};
  for (long k = 0; k < depth; k++)
#pragma clang loop unroll(full)
    for (int i = 0; i < 16; i++)
      sums[i / 2][i % 2] = vfmaq_n_f32(sums[i / 2][i % 2], vld1q_f32(&b[k][left + i % 2 * 4]), a[k][top + i / 2]);
#pragma clang loop unroll(full)
  for (int i = 0; i < 16; i++) vst1q_f32(&c[top + i / 2][left + i % 2 * 4], sums[i / 2][i % 2]);
}
#else
#define tile_side() ((long)svcntsw())

#if defined(FORM_hoisted)
__arm_new("za") NOINLINE void tile(long top, long left, long depth) __arm_streaming {
#else
__arm_new("za") __arm_locally_streaming NOINLINE void tile(long top, long left, long depth) {
#endif
  svbool_t all = svptrue_b32();
  for (long k = 0; k < depth; k++) svmopa_za32_m(0, all, all, svld1(all, &a[k][top]), svld1(all, &b[k][left]));
  for (long i = 0; i < tile_side(); i++) {
    svst1_hor_za32(0, (uint32_t)i, all, &c[top + i][left]);
#if !defined(FORM_leaf)
    activate(&c[top + i][left], tile_side());
#endif
  }
}
#endif

#if defined(FORM_hoisted)
__arm_locally_streaming
#endif
NOINLINE void layer(long depth) {
  for (long top = 0; top < SIDE; top += tile_side())
    for (long left = 0; left < SIDE; left += tile_side()) tile(top, left, depth);
#if defined(FORM_leaf) || defined(FORM_plain)
  for (long at = 0; at < SIDE * SIDE; at += 16) activate(&c[0][0] + at, 16);
#endif
}

int main(int count, char **arguments) {
  long depth = count > 1 ? 0 : 16, sum = 0;
  for (const char *digit = count > 1 ? arguments[1] : ""; *digit && depth <= DEEPEST; digit++)
    depth = 10 * depth + *digit - '0';
  if (depth < 1 || depth > DEEPEST) return print("the depth must be from 1 to 256\n"), 2;
  for (long k = 0; k < depth; k++)
    for (long i = 0; i < SIDE; i++) a[k][i] = (float)((k + i) % 7), b[k][i] = (float)(i % 16 ? 8 : -8);
  for (int i = 0; i < LAYERS; i++) layer(depth);
  for (long i = 0; i < SIDE; i++) sum += (long)c[i][i];
  print_number(sum);
  return 0;
}
