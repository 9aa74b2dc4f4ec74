// compilers: rv-clang
// flags: -fno-vectorize -fno-slp-vectorize
// Holds results against plain C models of the specification, at any VLEN, since QEMU stops at 1024. It prints the
// name of each check that fails. With an argument it expects agnostic elements to be ones.
#include "runtime.h"
#include <riscv_vector.h>

enum { LONGEST = 4096 };
static uint8_t a[4 * LONGEST], b[LONGEST], out[LONGEST];
static uint16_t wide[LONGEST / 2];
static float floats[LONGEST / 4];
static int failures;

#define CHECK(name, count, holds)                          \
  for (size_t i = 0; i < (count); i++)                     \
    if (!(holds)) {                                        \
      failures++, print(name "\n");                        \
      break;                                               \
    }
#define A __riscv_vle8_v_u8m8(a, all)
#define B __riscv_vle8_v_u8m8(b, all)
#define ODD __riscv_vmsne(__riscv_vand(A, 1, all), 0, all)
#define OUT(vector) __riscv_vse8(out, vector, all)

int main(int count, char **arguments) {
  (void)arguments;
  size_t all = __riscv_vsetvlmax_e8m8(), vl = all - 3, half = all / 2, kept = 0, sum = 0;
  for (size_t i = 0; i < sizeof a; i++) a[i] = i * i / 5 + i, b[i % LONGEST] = i * 29 + 3;

  OUT(__riscv_vslideup_tu(A, B, 5, vl));
  CHECK("vslideup keeps the elements below the offset", all, out[i] == (i < 5 || i >= vl ? a[i] : b[i - 5]));
  OUT(__riscv_vslidedown(A, 7, all));
  CHECK("vslidedown brings in zeros", all, out[i] == (i + 7 < all ? a[i + 7] : 0));
  OUT(__riscv_vadd_tumu(ODD, B, A, B, vl));
  CHECK("a masked vadd leaves the rest", all, out[i] == (uint8_t)(b[i] + (i < vl && a[i] & 1 ? a[i] : 0)));
  OUT(__riscv_vrgather(A, B, all));
  CHECK("vrgather looks every index up", all, out[i] == (b[i] < all ? a[b[i]] : 0));
  OUT(__riscv_vcompress(B, ODD, all));
  CHECK("vcompress packs the chosen elements", all, !(a[i] & 1) || out[kept++] == b[i]);
  CHECK("vcpop counts them", 1, __riscv_vcpop(ODD, all) == kept);
  OUT(__riscv_viota_m_u8m8(ODD, all)), kept = 0;
  CHECK("viota counts those before", all, out[i] == (uint8_t)((kept += a[i] & 1) - (a[i] & 1)));
  OUT(__riscv_vlse8_v_u8m8(a, 3, all));
  CHECK("a strided load steps by its stride", all, out[i] == a[3 * i]);
  __riscv_vse8(out, __riscv_vget_u8m4(__riscv_vlseg2e8_v_u8m4x2(a, half), 1), half);
  CHECK("a segment load separates the fields", half, out[i] == a[2 * i + 1]);

  __riscv_vse16(wide, __riscv_vwmulu(__riscv_vle8_v_u8m4(a, half), __riscv_vle8_v_u8m4(b, half), half), half);
  CHECK("vwmulu widens", half, wide[i] == a[i] * b[i]);
  __riscv_vse8(out, __riscv_vnclipu(__riscv_vle16_v_u16m8(wide, half), 6, __RISCV_VXRM_RNU, half), half);
  CHECK("vnclipu rounds and saturates", half, out[i] == ((wide[i] + 32) >> 6 > 255 ? 255 : (wide[i] + 32) >> 6));
  for (size_t i = 0; i < vl; i++) sum += a[i];
  CHECK("vwredsumu adds all", 1, __riscv_vmv_x(__riscv_vwredsumu(A, __riscv_vmv_s_x_u16m1(0, 1), vl)) == (uint16_t)sum);

  vfloat32m8_t ramp = __riscv_vfcvt_f(__riscv_vid_v_u32m8(all / 4), all / 4);
  __riscv_vse32(floats, __riscv_vfmacc(ramp, 0.1f, ramp, all / 4), all / 4);
  CHECK("vfmacc rounds once", all / 4, floats[i] == __builtin_fmaf(0.1f, i, i));

  __asm__ volatile(
      "vsetivli zero, 16, e8, m1, tu, mu\n vmv.v.i v8, 2\n vmv.v.i v0, 1\n"
      "vsetivli zero, 2, e8, m1, ta, ma\n vadd.vi v8, v8, 1, v0.t\n vs1r.v v8, (%0)"
      :
      : "r"(out)
      : "v0", "v8", "vl", "vtype", "memory");
  CHECK("agnostic elements follow the option", 16, out[i] == (i == 0 ? 3 : count > 1 ? 255 : 2));

  uint8_t *pages = (uint8_t *)system_call(0, 8192, 3, 0x22, -1, 0, SYS_MMAP);
  system_call((long)pages + 4096, 4096, 0, 0, 0, 0, SYS_MUNMAP);
  OUT(__riscv_vle8ff_v_u8m8(pages + 4096 - 9, &vl, all));
  CHECK("a fault-only-first load ends before the fault", 1, vl == 9);

  long vtype;
  __asm__ volatile("li a7, 172\n ecall\n csrr %0, vtype" : "=r"(vtype) : : "a0", "a7", "vl", "vtype");
  CHECK("a system call leaves vtype illegal", 1, vtype < 0);
  return failures;
}
