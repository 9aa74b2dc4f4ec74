// compilers: rv-clang
// bench: vector permute search
// bench: transitions spills
#include "bench.h"
#include <riscv_vector.h>

KERNEL permute(void) {
  for (size_t k = 0, vl; k < N; k += vl) {
    vl = __riscv_vsetvl_e32m2(N - k);
    vint32m2_t values = __riscv_vle32_v_i32m2(data.i[0] + k, vl);
    vint32m2_t reversed = __riscv_vrgather(values, __riscv_vrsub(__riscv_vid_v_u32m2(vl), vl - 1, vl), vl);
    __riscv_vse32(data.i[0] + k, __riscv_vxor(reversed, __riscv_vslide1down(values, 1, vl), vl), vl);
  }
}

KERNEL search(void) {
  for (size_t k = 0, vl; k < N; k += vl) {
    vuint8m4_t text = __riscv_vle8ff_v_u8m4(data.b[0] + k, &vl, N - k);
    vbool2_t found = __riscv_vmor(__riscv_vmseq(text, 10, vl), __riscv_vmsgtu(text, 250, vl), vl);
    data.i[0][0] += __riscv_vfirst(found, vl) + __riscv_vcpop(found, vl);
  }
}

__attribute__((noinline)) static float weight(int k) { return data.f[2][k]; }
KERNEL spills(void) {
  size_t vl = __riscv_vsetvl_e32m4(32);
  vfloat32m4_t sum = __riscv_vle32_v_f32m4(data.f[0], vl), values = __riscv_vle32_v_f32m4(data.f[1], vl);
  EACH(k, N) sum = __riscv_vfmacc(sum, weight(k), values, vl);
  __riscv_vse32(data.f[0], sum, vl);
}

KERNELS(RUN(permute, 16000), RUN(search, 50000), RUN(spills, 600))
