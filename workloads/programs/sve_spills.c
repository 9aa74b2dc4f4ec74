// compilers: a64-clang a64-gcc
// expect: array_given_away->reads calls=5 vector_bytes_spilled=0 vector_bytes_reloaded=0
// expect: ninth_argument->nine calls=3 vector_argument_bytes=96
// expect: main->keeps_z8 calls=2 vector_bytes_spilled=64 vector_bytes_reloaded=64
#include "common.h"
#include <arm_sve.h>

static int data[64] = {1, 2, 3};
#define ALL svptrue_b32()
#define AT(n) svld1(ALL, data + (n))

OPAQUE void reads(int *array) { sink += array[0]++; }

OPAQUE void array_given_away(void) {
  int array[64];
  TIMES(5) {
    svst1(ALL, array, AT(0));
    reads(array);
    svst1(ALL, data, svld1(ALL, array));
  }
}

OPAQUE svint32_t nine(svint32_t a, svint32_t b, svint32_t c, svint32_t d, svint32_t e, svint32_t f, svint32_t g,
                      svint32_t h, svint32_t last) {
  svint32_t first = svmla_x(ALL, svmla_x(ALL, a, b, c), d, e);
  return svmla_x(ALL, svmla_x(ALL, first, f, g), h, last);
}

OPAQUE void ninth_argument(void) {
  TIMES(3) svst1(ALL, data, nine(AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7), AT(8)));
}

OPAQUE svint32_t keeps_z8(svint32_t value) {
  __asm__ volatile("mov z8.s, #0" ::: "z8");
  return value;
}

int main(void) {
  array_given_away();
  ninth_argument();
  TIMES(2) svst1(ALL, data, keeps_z8(AT(1)));
  printf("%d %d\n", data[0], sink);
}
