// A helper with an SVE loop, which runs half as often on the longer streaming vectors.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->copy streaming
#include "pair.h"

OPAQUE void copy(float *to, const float *from, long n) AFTER(__arm_streaming) {
  for (long i = 0; i < n; i += svcntw()) {
    svbool_t active = svwhilelt_b32(i, n);
    svst1(active, to + i, svadd_x(active, svld1(active, from + i), 1.0f));
  }
}

__arm_locally_streaming OPAQUE void kernel(void) {
  for (int i = 0; i < STEPS; i++) {
    copy(output + i, input + i, 64);
    svst1(svptrue_b32(), input + i, svdup_f32(2));
  }
}
MAIN(kernel())
