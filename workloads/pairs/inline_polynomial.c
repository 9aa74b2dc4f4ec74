// A vector routine whose constants leave the loop once it is inlined.
// compilers: rv-clang rv-clang19
// advice: kernel->polynomial inline
#include "pair.h"

#define TERM(c) p = __riscv_vfmadd(p, x, __riscv_vfmv_v_f_f32m2(c, vl), vl)
BEFORE(OPAQUE) AFTER(INLINE) vfloat32m2_t polynomial(vfloat32m2_t x, size_t vl) {
  vfloat32m2_t p = __riscv_vfmv_v_f_f32m2(0.0083f, vl);
  TERM(0.0417f), TERM(0.1667f), TERM(0.501f), TERM(1.01f);
  return p;
}

OPAQUE void kernel(void) {
  size_t vl = __riscv_vsetvlmax_e32m2();
  for (int i = 0; i < STEPS; i++) __riscv_vse32(output + i, polynomial(__riscv_vle32_v_f32m2(input + i, vl), vl), vl);
}
MAIN(kernel())
