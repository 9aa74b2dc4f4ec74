// Two m8 values are live, and the callee-saved registers hold only one.
// compilers: rv-clang rv-clang19
// advice: kernel->gain vector-cc
#include "pair.h"

OPAQUE AFTER(VECTOR_CC) float gain(int n) { return (float)((n + sink) & 3); }

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m8();
  vfloat32m8_t x = __riscv_vle32_v_f32m8(input, vl), sum = __riscv_vle32_v_f32m8(input + 1, vl);
  for (int i = 0; i < STEPS; i++) sum = __riscv_vfmacc(sum, gain(i), x, vl);
  __riscv_vse32(output, sum, vl);
}
MAIN(kernel())
