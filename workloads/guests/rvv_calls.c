// compilers: rv-clang
// Every kind of vector traffic that a calling convention decides: arguments in memory, caller spills and callee saves.
#include "runtime.h"
#include <riscv_vector.h>

static int32_t data[512] = {1, 2, 3};
static volatile int rounds = 100;
#define VECTOR_CC NOINLINE __attribute__((riscv_vector_cc))
#define LOAD(lmul, at) __riscv_vle32_v_i32##lmul(data + (at), __riscv_vsetvlmax_e32##lmul())

// The psABI has registers for two of these.
NOINLINE vint32m8_t three(vint32m8_t a, vint32m8_t b, vint32m8_t c, size_t vl) { return __riscv_vmacc(a, b, c, vl); }

NOINLINE void arguments(void) {
  size_t vl = __riscv_vsetvlmax_e32m8();
  for (int i = 0; i < rounds; i++) __riscv_vse32(data, three(LOAD(m8, 0), LOAD(m8, 1), LOAD(m8, 2), vl), vl);
}

NOINLINE int plain(int n) { return n + rounds; }
VECTOR_CC int calls_plain(int n) { return plain(n) + 1; }

VECTOR_CC int needs_many_registers(int n) {
  size_t vl = __riscv_vsetvlmax_e32m8();
  vint32m8_t a = LOAD(m8, 0), b = LOAD(m8, 1), c = __riscv_vmul(a, b, vl);
  __riscv_vse32(data + 128, __riscv_vmacc(__riscv_vxor(a, c, vl), b, c, vl), vl);
  return n;
}

#define KERNEL(name, lmul, helper)                                             \
  NOINLINE void name(void) {                                                   \
    size_t vl = __riscv_vsetvlmax_e32##lmul();                                 \
    vint32##lmul##_t x = LOAD(lmul, 0), sum = LOAD(lmul, 1);                   \
    for (int i = 0; i < rounds; i++) sum = __riscv_vmacc(sum, helper(i), x, vl); \
    __riscv_vse32(data, sum, vl);                                              \
  }
KERNEL(spills_all, m2, plain)
KERNEL(spills_one, m8, needs_many_registers)
KERNEL(spills_none, m4, calls_plain)

int main(void) {
  arguments(), spills_all(), spills_one(), spills_none();
  return 0;
}
