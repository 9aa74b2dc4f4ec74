// compilers: a64-clang
// flags: -march=armv9-a+sme2+sme-mop4+sme-i16i64 -fno-vectorize -fno-slp-vectorize
// Holds results against plain C models of the specification, at any length: faults that other emulators have
// shipped, the cases where QEMU differs, and MOP4, which QEMU lacks. It prints the name of each check that fails.
#include "runtime.h"
#include <arm_sme.h>

enum { LONGEST = 256 };
static union {
  uint8_t bytes[LONGEST * LONGEST];
  int32_t ints[LONGEST * LONGEST / 4];
  float floats[LONGEST * LONGEST / 4];
} za;
static float floats[4][LONGEST / 4];
static int8_t bytes[4][LONGEST];
static int32_t result[LONGEST / 4];
static volatile uint32_t zero;
static int failures;

static void check(int holds, const char *name) {
  if (!holds) failures++, print(name), print("\n");
}

#define STREAMING __arm_new("za") __arm_locally_streaming NOINLINE static void
#define EACH(index, count) for (int index = 0; index < (int)(count); index++)
#define STORE_ZA() EACH(row, svcntsb()) svstr_za(zero + row, za.bytes + row * svcntsb())
// An element of the 32-bit tile `tile`, once ZA has been stored.
#define AT(tile, row, column) ((4 * (row) + (tile)) * svcntsw() + (column))

NOINLINE static void mode_changes(void) {
  uint64_t kept, row, fpsr, fpcr, zeroed;
  __asm__ volatile(
      "mov x9, #0x400000\n msr FPCR, x9\n msr FPSR, xzr\n fmov d1, #1.0\n"
      "smstart\n fmov %4, d1\n mrs %2, FPSR\n mrs %3, FPCR\n"
      "mov z0.d, #5\n ptrue p0.d\n mov w12, #0\n mov za0h.d[w12, 0], p0/m, z0.d\n"
      "smstart\n fmov %0, d0\n mov z1.d, p0/m, za0h.d[w12, 0]\n fmov %1, d1\n"
      "smstop\n msr FPCR, xzr"
      : "=&r"(kept), "=&r"(row), "=&r"(fpsr), "=&r"(fpcr), "=&r"(zeroed)
      :
      : "x9", "x12", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
  check(kept == 5 && row == 5, "a second smstart leaves Z and ZA alone");
  check(fpsr == 0x0800009f && fpcr == 0x400000 && zeroed == 0, "a switch zeroes Z, sets FPSR and leaves FPCR");
}

NOINLINE static void system_calls(void) {
  uint64_t svcr, row;
  __asm__ volatile(
      "smstart\n mov z0.d, #9\n ptrue p0.d\n mov w12, #0\n mov za0h.d[w12, 0], p0/m, z0.d\n"
      "mov x8, #172\n svc #0\n mrs %0, SVCR\n"
      "smstart sm\n ptrue p0.d\n mov z1.d, p0/m, za0h.d[w12, 0]\n fmov %1, d1\n smstop"
      : "=&r"(svcr), "=&r"(row)
      :
      : "x0", "x8", "x12", "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
  check(svcr == 2 && row == 9, "a system call leaves streaming mode and keeps ZA");
}

STREAMING one_tile(void) {
  svmopa_za32_m(1, svptrue_b32(), svptrue_b32(), svdup_f32(2), svdup_f32(3));
  STORE_ZA();
}

STREAMING first_column_pair(void) {
  svmopa_za32_m(0, svptrue_b16(), svwhilelt_b16(0, 2), svdup_f16(2), svdup_f16(3));
  STORE_ZA();
}

STREAMING vertical_load(void) {
  svmopa_za32_m(0, svptrue_b32(), svptrue_b32(), svdup_f32(1), svdup_f32(1));
  svld1_ver_za32(0, zero, svwhilelt_b32(0, 1), floats[0]);
  STORE_ZA();
}

STREAMING quarter_tiles(void) {
  svbool_t all = svptrue_b8();
  svfloat32x2_t rows = svcreate2(svld1(all, floats[0]), svld1(all, floats[1]));
  svfloat32x2_t columns = svcreate2(svld1(all, floats[2]), svld1(all, floats[3]));
  svmop4a_2x2_za32_f32_f32(0, rows, columns);
  svmop4s_1x2_za32_f32_f32(1, svget2(rows, 0), columns);
  svmop4a_1x1_za32_f32_f32(2, svget2(rows, 0), svget2(columns, 0));
  svmop4a_2x1_za32_s8_u8(3, svcreate2(svld1(all, bytes[0]), svld1(all, bytes[1])), svld1(all, (uint8_t *)bytes[2]));
  STORE_ZA();
}

// The first product is just short of the least normal number, to which it would round.
STREAMING flushed_products(void) {
  svbool_t all = svptrue_b32();
  __builtin_arm_wsr64("fpcr", 1 << 24);
  svmopa_za32_m(0, all, all, svdup_f32(0x1.fffffep-1f), svdup_f32(0x1p-126f));
  svmopa_za32_m(1, all, all, svdup_f32(1), svdup_f32(0x1p-126f));
  svmopa_za32_m(2, all, all, svdup_f32(0x1p100f), svdup_f32(0x1p-127f));
  STORE_ZA();
  __builtin_arm_wsr64("fpcr", 0);
}

NOINLINE static void tiles(void) {
  int side = svcntsw(), holds = 1;
  one_tile();
  EACH(tile, 4) EACH(i, side) EACH(j, side) holds &= za.floats[AT(tile, i, j)] == (tile == 1 ? 6 : 0);
  check(holds, "fmopa za1.s writes array rows 4i+1 only");

  first_column_pair(), holds = 1;
  EACH(i, side) EACH(j, side) holds &= za.floats[AT(0, i, j)] == (j == 0 ? 12 : 0);
  check(holds, "a widening fmopa with one column pair writes column 0 only");

  vertical_load(), holds = 1;
  EACH(i, side) holds &= za.floats[AT(0, i, 0)] == (i == 0 ? floats[0][0] : 0) && za.floats[AT(0, i, 1)] == 1;
  check(holds, "a vertical load zeroes its inactive elements");

  flushed_products(), holds = 1;
  EACH(tile, 3) EACH(i, side) EACH(j, side) holds &= za.ints[AT(tile, i, j)] == (tile == 1 ? 1 << 23 : 0);
  check(holds, "fmopa flushes its operands, and its results before they are rounded");

  quarter_tiles(), holds = 1;
  EACH(i, side) EACH(j, side) {
    // The column's half picks the first source, and the row's half the second.
    int first = j >= side / 2, second = i >= side / 2, dot = 0;
    EACH(k, 4) dot += bytes[first][4 * i + k] * (uint8_t)bytes[2][4 * j + k];
    holds &= za.floats[AT(0, i, j)] == floats[first][i] * floats[2 + second][j];
    holds &= za.floats[AT(1, i, j)] == -floats[0][i] * floats[2 + second][j];
    holds &= za.floats[AT(2, i, j)] == floats[0][i] * floats[2][j];
    holds &= za.ints[AT(3, i, j)] == dot;
  }
  check(holds, "MOP4 updates each quarter from its own pair of sources");
}

NOINLINE static void vectors(void) {
  svbool_t all = svptrue_b8();
  int holds = 1;
  svst1(all, result, svdot_lane(svdup_s32(0), svld1(all, bytes[0]), svld1(all, bytes[1]), 2));
  EACH(i, svcntw()) {
    int dot = 0;
    EACH(k, 4) dot += bytes[0][4 * i + k] * bytes[1][i / 4 * 16 + 8 + k];
    holds &= result[i] == dot;
  }
  check(holds, "an indexed sdot takes its index within each segment");

  __asm__ volatile("mov z0.s, #1\n ld1 {v0.s}[1], [%1]\n str z0, [%0]" ::"r"(result), "r"(floats) : "z0", "memory");
  check(result[0] == 1 && (svcntw() == 4 || result[4] == 0), "a load to one lane zeroes the rest of the Z register");

  __asm__ volatile("mov z0.s, #1\n shll v0.4s, v0.4h, #16\n str z0, [%0]" ::"r"(result) : "z0", "memory");
  check(result[0] == 1 << 16 && (svcntw() == 4 || result[4] == 0), "shll zeroes the rest of the Z register");

  svbool_t apart = svwhilerw((const int64_t *)bytes[0], (const int64_t *)(bytes[0] + zero + 3));
  check(svcntp_b64(all, apart) == svcntd(), "addresses less than an element apart do not conflict");

  svsetffr();
  svst1(all, result, svldff1sb_s32(svnot_z(all, svwhilelt_b32(0, 1)), bytes[0])), holds = 1;
  EACH(i, svcntw()) holds &= result[i] == (i == 0 ? 0 : bytes[0][i]);
  check(holds, "a first-fault load starts at its first active element");

  enum { PAGE = 4096, MUNMAP = 215, MMAP = 222, READABLE = 1, PRIVATE_ANONYMOUS = 0x22 };
  long end = system_call(0, 2 * PAGE, READABLE, PRIVATE_ANONYMOUS, -1, 0, MMAP) + PAGE;
  system_call(end, PAGE, 0, 0, 0, 0, MUNMAP);
  svsetffr();
  svst1(all, result, svldnf1sh_s32(all, (const int16_t *)(end - 1)));
  check(!svptest_any(all, svrdffr()), "a non-fault load gives up on an element that straddles the end of memory");
}

int main(void) {
  EACH(source, 4) EACH(i, LONGEST) floats[source][i / 4] = (float)(i / 4 + 7 * source + 1), bytes[source][i] = (int8_t)(i * 37 + source * 91);
  mode_changes();
  system_calls();
  tiles();
  vectors();
  return failures;
}
