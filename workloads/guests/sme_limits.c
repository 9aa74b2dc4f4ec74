// compilers: a64-clang
// A kernel whose helpers each rule out some strategy, or need it together with another.
#include "runtime.h"
#include <arm_neon.h>
#include <arm_sme.h>

static float in[128] = {1, 2}, out[128];
static volatile unsigned slice = 1, bytes = 8;
#define OWNS_ZA __arm_new("za") NOINLINE
#define ALL svptrue_b32()

NOINLINE void uses_advsimd(void) { vst1q_f32(out, vaddq_f32(vld1q_f32(in), vld1q_f32(in + 4))); }

// Only the switch would move down.
NOINLINE void calls_advsimd_rarely(int n) {
  if (n % 16 == 0) uses_advsimd();
}

// Compilers use AdvSIMD's bitwise select here, but need not.
NOINLINE void copies_sign(void) { out[0] = __builtin_copysignf(in[0], in[slice]); }

NOINLINE int inner(int n) { return n + (int)slice; }
NOINLINE int outer(int n) { return inner(n) + 1; }

OWNS_ZA void overwrites_sums(void) __arm_streaming {
  svld1_hor_za32(0, slice, ALL, in);
  svst1_hor_za32(0, slice, ALL, out);
}

OWNS_ZA void counts_from_zero(void) __arm_streaming {
  svmopa_za32_m(1, ALL, ALL, svld1(ALL, in), svld1(ALL, in));
  svst1_hor_za32(1, slice, ALL, out);
}

OWNS_ZA void clears_own_tile(void) __arm_streaming {
  svzero_mask_za(0x44);
  svmopa_za32_m(2, ALL, ALL, svld1(ALL, in), svld1(ALL, in));
  svst1_hor_za32(2, slice, ALL, out);
}

OWNS_ZA void clears_all_tiles(void) __arm_streaming {
  svzero_za();
  svld1_hor_za32(3, slice, ALL, in);
  svst1_hor_za32(3, slice, ALL, out);
}

#define KERNEL(name, call)                                       \
  __arm_locally_streaming OWNS_ZA void name(void) {              \
    for (int n = 0; n < 512; n++) {                              \
      svmopa_za32_m(0, ALL, ALL, svld1(ALL, in), svld1(ALL, in)); \
      call;                                                      \
    }                                                            \
    svst1_hor_za32(0, slice, ALL, out);                          \
  }
KERNEL(with_advsimd, uses_advsimd())
KERNEL(with_rare_advsimd, calls_advsimd_rarely(n))
KERNEL(with_sign, copies_sign())
KERNEL(with_chain, outer(n))
KERNEL(with_library, memcpy(out, in, bytes))
KERNEL(with_overwrite, overwrites_sums())
KERNEL(with_count, counts_from_zero())
KERNEL(with_own_tile, clears_own_tile())
KERNEL(with_all_tiles, clears_all_tiles())

int main(void) {
  with_advsimd(), with_rare_advsimd(), with_sign(), with_chain(), with_library();
  with_overwrite(), with_count(), with_own_tile(), with_all_tiles();
  return 0;
}
