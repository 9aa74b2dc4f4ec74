// compilers: a64-clang
// flags: -march=armv8.7-a+sme2
// A streaming kernel that keeps its sums in ZA, and calls two helpers that know nothing of that.
#include "runtime.h"
#include <arm_sme.h>
enum { DEPTH = 4096, WIDTH = 64 };
static float a[DEPTH + WIDTH], b[DEPTH + WIDTH], result[WIDTH], probe[WIDTH];
static volatile unsigned first_row;

// An ordinary function: each call leaves streaming mode and arms a lazy save.
NOINLINE float weight(int k) { return 1.0f / (float)(1 + k % 4); }

// A function with a ZA of its own: it commits the save of whoever owns ZA above it.
__arm_new("za") __arm_locally_streaming NOINLINE void sample(int k) {
  svbool_t all = svptrue_b32();
  svmopa_za32_m(0, all, all, svld1(all, a + k), svld1(all, b + k));
  svst1_hor_za32(0, first_row, all, probe);
}

// So the same call is cheap seven times in eight, and dear the eighth.
NOINLINE void monitor(int k) {
  if (k % 8 == 0) sample(k);
}

__arm_new("za") __arm_locally_streaming NOINLINE void kernel(void) {
  svbool_t all = svptrue_b32();
  for (int k = 0; k < DEPTH; k++) {
    svfloat32_t column = svld1(all, a + k);
    column = svmul_x(all, column, weight(k));
    svmopa_za32_m(0, all, all, column, svld1(all, b + k));
    monitor(k);
  }
  svst1_hor_za32(0, first_row, all, result);
}

int main(void) {
  for (int i = 0; i < DEPTH + WIDTH; i++) a[i] = (float)(i % 7), b[i] = (float)(i % 5);
  kernel();
  print_number((long)result[1]);
  return 0;
}
