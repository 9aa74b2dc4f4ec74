// At LMUL 8 the inlined routine needs most registers, so some spills stay.
// compilers: rv-clang rv-clang19
// advice: kernel->blend inline
#include "pair.h"

BEFORE(OPAQUE) AFTER(INLINE) void blend(float *to, const float *from, size_t vl) {
  vfloat32m8_t a = __riscv_vle32_v_f32m8(from, vl), b = __riscv_vle32_v_f32m8(from + 1, vl);
  vfloat32m8_t c = __riscv_vfmul(a, b, vl);
  __riscv_vse32(to, __riscv_vfmadd(__riscv_vfadd(a, c, vl), b, c, vl), vl);
}

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m8();
  vfloat32m8_t sum = __riscv_vle32_v_f32m8(input, vl), most = sum;
  for (int i = 0; i < STEPS; i++) {
    blend(output + 128, input + i, vl);
    vfloat32m8_t x = __riscv_vle32_v_f32m8(output + 129, vl);
    sum = __riscv_vfadd(sum, x, vl), most = __riscv_vfmax(most, x, vl);
  }
  __riscv_vse32(output, __riscv_vfsub(sum, most, vl), vl);
}
MAIN(kernel())
