// The helper's own call is rare, and so are its saves.
// compilers: rv-clang rv-clang19
// advice: kernel->gain vector-cc
#include "pair.h"

OPAQUE int refill(int n) { return n + sink; }
OPAQUE AFTER(VECTOR_CC) float gain(int n) { return n % 16 ? 2.0f : (float)refill(n); }

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m2();
  vfloat32m2_t x = __riscv_vle32_v_f32m2(input, vl), sum = x, least = x;
  for (int i = 0; i < STEPS; i++) {
    sum = __riscv_vfmacc(sum, gain(i), x, vl);
    least = __riscv_vfmin(least, sum, vl);
  }
  __riscv_vse32(output, __riscv_vfadd(sum, least, vl), vl);
}
MAIN(kernel())
