// compilers: a64-clang
// flags: -march=armv9-a+sme2+sme-f64f64+sme-i16i64+sme-f16f16+sme-b16b16
// Compiled loops let outer products wait. Here they meet everything that must not overtake them, at every length.
#include "common.h"
#include <arm_sme.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { PAGE = 4096, NUMBERS = 4096, ROUNDS = 120, STEPS = 90, KINDS = 24, DISTURBANCES = 8 };
#define SHARES __arm_streaming __arm_inout("za")
#define INLINE static inline __attribute__((always_inline))

static uint16_t numbers[NUMBERS + 128];
static uint64_t seed = 1, digest, row[32];
static volatile char guarded[PAGE] __attribute__((aligned(PAGE)));

INLINE unsigned below(unsigned limit) __arm_streaming_compatible {
  seed = seed * 6364136223846793005 + 1442695040888963407;
  return (seed >> 33) % limit;
}

static void unguard(int signal) { (void)signal, mprotect((void *)guarded, PAGE, PROT_READ); }
OPAQUE static void guard(void) { mprotect((void *)guarded, PAGE, PROT_NONE); }

INLINE void absorb(unsigned index) SHARES {
  svstr_za(index, row);
  for (unsigned word = 0; word < svcntd(); word++) digest = (digest ^ digest >> 29) * 31 + row[word];
}

OPAQUE static void absorb_apart(unsigned index) SHARES { absorb(index); }
OPAQUE static void leaf(svbool_t p, svuint16_t a, svuint16_t b) SHARES { svmopa_za32_m(0, p, p, a, b); }

#define PRODUCT(kind, instruction, tile, size)                                                  \
  case kind:                                                                                    \
    __asm__ volatile(#instruction " " #tile ", %0/m, %1/m, %2." #size ", %3." #size             \
                     : : "Upl"(rows), "Upl"(columns), "w"(a), "w"(b) : "za");                   \
    break;

INLINE void product(unsigned kind, svbool_t rows, svbool_t columns, svuint16_t a, svuint16_t b) SHARES {
  switch (kind) {
    PRODUCT(0, fmopa, za0.s, s) PRODUCT(1, fmops, za0.s, s) PRODUCT(2, fmopa, za1.s, h) PRODUCT(3, fmops, za1.s, h)
    PRODUCT(4, bfmopa, za1.s, h) PRODUCT(5, bfmops, za0.s, h) PRODUCT(6, fmopa, za4.d, d) PRODUCT(7, fmops, za7.d, d)
    PRODUCT(8, smopa, za2.s, b) PRODUCT(9, umops, za2.s, b) PRODUCT(10, sumopa, za3.s, b) PRODUCT(11, usmops, za3.s, b)
    PRODUCT(12, smops, za2.s, h) PRODUCT(13, umopa, za3.s, h) PRODUCT(14, bmopa, za2.s, s) PRODUCT(15, bmops, za2.s, s)
    PRODUCT(16, smopa, za2.d, h) PRODUCT(17, umops, za2.d, h) PRODUCT(18, sumopa, za3.d, h) PRODUCT(19, usmopa, za6.d, h)
    PRODUCT(20, fmopa, za0.h, h) PRODUCT(21, bfmops, za1.h, h)
    case 22: svaddha_za32_u32_m(2, rows, columns, svreinterpret_u32(a)); break;
    default: svaddva_za64_u64_m(2, rows, columns, svreinterpret_u64(a));
  }
}

INLINE svbool_t any_predicate(void) __arm_streaming {
  return below(2) ? svptrue_b8() : svcmplt(svptrue_b8(), svld1(svptrue_b8(), (uint8_t *)numbers + below(NUMBERS)), 170);
}

// With `rarity`, about one step in that many disturbs the products.
__arm_new("za") OPAQUE static void round_of(unsigned kind, unsigned rarity) __arm_streaming {
  svbool_t rows = any_predicate(), columns = any_predicate();
  for (int step = 0; step < STEPS; step++) {
    svuint16_t a = svld1(svptrue_b8(), numbers + below(NUMBERS)), b = svld1(svptrue_b8(), numbers + below(NUMBERS));
    product(kind, rows, columns, a, b);
    switch (below(DISTURBANCES * rarity)) {
      case 0: kind ^= 1 + below(7); break;
      case 1: rows = columns, columns = any_predicate(); break;
      case 2: absorb(below(256)); break;
      case 3: absorb_apart(below(256)); break;
      case 4: svzero_mask_za(0x14); break;
      case 5: __builtin_arm_wsr64("fpcr", below(3) ? below(2) << 24 : below(8) << 22 | below(2) << 19); break;
      case 6: digest += guarded[0]; break;
      case 7: leaf(rows, a, b);
    }
  }
  for (unsigned index = 0; index < svcntb(); index++) absorb(index);
}

int main(void) {
  signal(SIGSEGV, unguard);
  // Ordinary numbers in every format, but for a few of any kind.
  for (int index = 0; index < NUMBERS; index++) numbers[index] = below(200) ? 0x3800 | (below(65536) & 0x87ff) : below(65536);
  for (int bytes = 16; bytes <= 256; bytes *= 2) {
    prctl(PR_SME_SET_VL, bytes);
    for (int round = 0; round < (bytes > 64 ? KINDS : ROUNDS); round++) {
      guard(), __builtin_arm_wsr64("fpcr", 0);
      round_of(round % KINDS, round % 5 ? 3 : 40);
    }
    printf("%d: %016lx\n", bytes, digest);
  }
}
