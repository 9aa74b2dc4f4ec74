// compilers: rv-clang
// A loop that keeps its sums in vector registers, once around a plain helper and once around a vector-convention one.
#include "runtime.h"
#include <riscv_vector.h>

enum { TAPS = 4096, WIDTH = 8 };
static float signal[TAPS + WIDTH], output[WIDTH];

// Any call to this may destroy every vector register.
NOINLINE float tap(int k) { return 1.0f / (float)(1 + k % 4); }

// This one promises to keep v1-v7 and v24-v31.
NOINLINE __attribute__((riscv_vector_cc)) float tap_vector_cc(int k) { return 1.0f / (float)(1 + k % 4); }

#define FILTER(name, helper)                                                       \
  NOINLINE void name(void) {                                                       \
    size_t vl = __riscv_vsetvl_e32m4(WIDTH);                                       \
    vfloat32m4_t sum = __riscv_vle32_v_f32m4(output, vl);                          \
    for (int k = 0; k < TAPS; k++) {                                               \
      float weight = helper(k);                                                    \
      sum = __riscv_vfmacc(sum, weight, __riscv_vle32_v_f32m4(signal + k, vl), vl); \
    }                                                                              \
    __riscv_vse32(output, sum, vl);                                                \
  }
FILTER(filter, tap)
FILTER(filter_vector_cc, tap_vector_cc)

int main(void) {
  for (int i = 0; i < TAPS + WIDTH; i++) signal[i] = (float)(i % 7);
  filter();
  filter_vector_cc();
  print_number((long)output[1]);
  return 0;
}
