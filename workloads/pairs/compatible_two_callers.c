// One helper serves a streaming kernel and plain code.
// compilers: a64-clang a64-clang19 a64-gcc
// advice: kernel->offset streaming-compatible
#include "pair.h"

OPAQUE int offset(int n) AFTER(__arm_streaming_compatible) { return (n * 5 + sink) & 63; }

__arm_locally_streaming OPAQUE void kernel(void) {
  svbool_t all = svptrue_b32();
  for (int i = 0; i < STEPS; i++) svst1(all, output + offset(i), svld1(all, input + offset(i + 1)));
}

OPAQUE void prepare(void) {
  for (int i = 0; i < STEPS; i++) input[offset(i)] = 1;
}
MAIN(prepare(), kernel())
