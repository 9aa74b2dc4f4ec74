// A vector loop calls the C library for each coefficient.
// compilers: rv-clang rv-clang19
// flags: -lm
// advice: kernel->sinf leaf
#include "pair.h"

#include <math.h>
AFTER(static float weights[STEPS];)

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m4();
  vfloat32m4_t x = __riscv_vle32_v_f32m4(input, vl), sum = x;
  for (int i = 0; i < STEPS; i++) sum = __riscv_vfmacc(sum, BEFORE(sinf(input[i])) AFTER(weights[i]), x, vl);
  __riscv_vse32(output, sum, vl);
}

OPAQUE void run(void) {
  AFTER(for (int i = 0; i < STEPS; i++) weights[i] = sinf(input[i]);)
  kernel();
}
MAIN(run())
