// Each call of a locally streaming routine switches; the driver does it once instead.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: driver->axpy hoist
#include "pair.h"

BEFORE(__arm_locally_streaming) OPAQUE void axpy(float *y, const float *x) AFTER(__arm_streaming) {
  svbool_t all = svptrue_b32();
  svst1(all, y, svmla_x(all, svld1(all, y), svld1(all, x), 2.0f));
}

AFTER(__arm_locally_streaming) OPAQUE void driver(void) {
  for (int i = 0; i < STEPS; i += 4) axpy(output + i, input + i);
}
MAIN(driver())
