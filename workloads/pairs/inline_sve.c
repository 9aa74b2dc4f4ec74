// Plain SVE code keeps two sums across a scalar helper.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->offset inline
#include "pair.h"

BEFORE(OPAQUE) AFTER(INLINE) int offset(int n) { return (n * 5 + sink) & 63; }

OPAQUE void kernel(void) {
  svbool_t all = svptrue_b32();
  svfloat32_t sum = svdup_f32(0), squares = sum;
  for (int i = 0; i < STEPS; i++) {
    svfloat32_t x = svld1(all, input + offset(i));
    sum = svadd_x(all, sum, x), squares = svmla_x(all, squares, x, x);
  }
  svst1(all, output, svsub_x(all, squares, sum));
}
MAIN(kernel())
