// The helper makes an ordinary call, so it must save fifteen registers to spare its caller one.
// compilers: rv-clang rv-clang19
// advice: kernel->gain vector-cc
#include "pair.h"

OPAQUE int next(int n) { return n + sink; }
OPAQUE AFTER(VECTOR_CC) float gain(int n) { return (float)(next(n) & 3); }

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m1();
  vfloat32m1_t sum = __riscv_vle32_v_f32m1(input, vl);
  for (int i = 0; i < STEPS; i++) sum = __riscv_vfadd(sum, gain(i), vl);
  __riscv_vse32(output, sum, vl);
}
MAIN(kernel())
