// A locally streaming helper under a streaming kernel switches four times a call.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->scale streaming
#include "pair.h"

BEFORE(__arm_locally_streaming) OPAQUE void scale(float *row) AFTER(__arm_streaming) {
  svst1(svptrue_b32(), row, svmul_x(svptrue_b32(), svld1(svptrue_b32(), row), 0.5f));
}

__arm_locally_streaming OPAQUE void kernel(void) {
  for (int i = 0; i < STEPS; i++) {
    svst1(svptrue_b32(), output + i, svld1(svptrue_b32(), input + i));
    scale(output + i);
  }
}
MAIN(kernel())
