// compilers: rv-clang
// Once a run has met a short vector, compiled code applies `vl` lane by lane. Here it takes every value, at every LMUL.
#include "common.h"
#include <riscv_vector.h>

static uint8_t bytes[3][256];

#define KERNEL(group)                                                                                         \
  OPAQUE static void add_##group(size_t count) {                                                              \
    size_t all = __riscv_vsetvlmax_e8##group(), vl = __riscv_vsetvl_e8##group(count % (all + 1));             \
    vuint8##group##_t old = __riscv_vle8_v_u8##group(bytes[0], all), in = __riscv_vle8_tu(old, bytes[1], vl); \
    __riscv_vse8(bytes[0], __riscv_vadd_tu(old, in, old, vl), all);                                           \
    __riscv_vse8(bytes[2], in, vl);                                                                           \
  }
KERNEL(mf2) KERNEL(m1) KERNEL(m2) KERNEL(m4) KERNEL(m8)

int main(void) {
  uint64_t digest = 0;
  for (size_t count = 0; count < 2000; count++) {
    for (int k = 0; k < 256; k++) bytes[1][k] = count * 7 + k * k;
    add_mf2(count), add_m1(count), add_m2(count), add_m4(count), add_m8(count);
    for (int k = 0; k < 256; k++) digest = (digest ^ digest >> 29) * 31 + (bytes[0][k] << 8 | bytes[2][k]);
  }
  printf("%016lx\n", digest);
}
