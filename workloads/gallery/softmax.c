// compilers: rv-clang
// forms: naive attribute hoisted inlined leaf
// The sums behind a softmax-weighted mean: of exp(x), and of x * exp(x). Each form makes one change to the naive one.
#include "runtime.h"
#include <riscv_vector.h>

enum { LENGTH = 4096, BLOCK = 1024, ROWS = 100 };
static float scores[LENGTH];
typedef vfloat32m4_t floats;

#if defined(FORM_attribute)
NOINLINE __attribute__((riscv_vector_cc)) floats vector_exp(floats x, size_t vl) {
#elif defined(FORM_inlined) || defined(FORM_hoisted)
static inline __attribute__((always_inline)) floats vector_exp(floats x, size_t vl) {
#else
NOINLINE floats vector_exp(floats x, size_t vl) {
#endif
  // exp(x) = 2^n * exp(r), where r = x - n * ln(2) is small enough for a cubic.
  vint32m4_t n = __riscv_vfcvt_x(__riscv_vfmul(x, 1.442695f, vl), vl);
  floats r = __riscv_vfnmsac(x, 0.6931472f, __riscv_vfcvt_f(n, vl), vl);
  floats p = __riscv_vfadd(__riscv_vfmul(r, 0.1666667f, vl), 0.5f, vl);
  p = __riscv_vfadd(__riscv_vfmul(p, r, vl), 1.0f, vl);
  p = __riscv_vfadd(__riscv_vfmul(p, r, vl), 1.0f, vl);
  return __riscv_vreinterpret_f32m4(__riscv_vadd(__riscv_vreinterpret_i32m4(p), __riscv_vsll(n, 23, vl), vl));
}

#if defined(FORM_hoisted) || defined(FORM_leaf)
static float weights[LENGTH];

NOINLINE void exp_all(size_t first, size_t end) {
  size_t vl = __riscv_vsetvlmax_e32m4();
  for (size_t i = first; i < end; i += vl)
    __riscv_vse32(weights + i, vector_exp(__riscv_vle32_v_f32m4(scores + i, vl), vl), vl);
}
#endif

NOINLINE float weighted_mean(void) {
  size_t vl = __riscv_vsetvlmax_e32m4();
  floats total = __riscv_vfmv_v_f_f32m4(0, vl), moment = total;
  for (size_t first = 0; first < LENGTH; first += BLOCK) {
#if defined(FORM_hoisted)
    exp_all(first, first + BLOCK);
#endif
    for (size_t i = first; i < first + BLOCK; i += vl) {
      floats x = __riscv_vle32_v_f32m4(scores + i, vl);
#if defined(FORM_hoisted) || defined(FORM_leaf)
      floats weight = __riscv_vle32_v_f32m4(weights + i, vl);
#else
      floats weight = vector_exp(x, vl);
#endif
      total = __riscv_vfadd(total, weight, vl);
      moment = __riscv_vfmacc(moment, weight, x, vl);
    }
  }
  vfloat32m1_t zero = __riscv_vfmv_s_f_f32m1(0, 1);
  return __riscv_vfmv_f(__riscv_vfredusum(moment, zero, vl)) / __riscv_vfmv_f(__riscv_vfredusum(total, zero, vl));
}

int main(void) {
  float mean = 0;
  for (int i = 0; i < LENGTH; i++) scores[i] = (float)(i % 9) / 4;
  for (volatile int row = 0; row < ROWS; row++) {
    scores[row] = 1;
#if defined(FORM_leaf)
    exp_all(0, LENGTH);
#endif
    mean += weighted_mean();
  }
  print_number((long)mean);
  return 0;
}
