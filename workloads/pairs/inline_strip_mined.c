// A loop whose length varies, around a scalar helper.
// compilers: rv-clang rv-clang19
// advice: kernel->gain inline
#include "pair.h"

BEFORE(OPAQUE) AFTER(INLINE) float gain(size_t left) { return (float)((left + sink) & 7); }

OPAQUE void kernel(float *y, const float *x, size_t n) {
  for (size_t vl; n > 0; n -= vl, x += vl, y += vl) {
    vl = __riscv_vsetvl_e32m4(n);
    vfloat32m4_t a = __riscv_vle32_v_f32m4(x, vl), b = __riscv_vle32_v_f32m4(y, vl);
    __riscv_vse32(y, __riscv_vfmacc(b, gain(n), a, vl), vl);
  }
}
MAIN(TIMES(20) kernel(output, input, STEPS * slice))
