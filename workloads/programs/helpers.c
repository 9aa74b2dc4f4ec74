// compilers: a64-clang rv-clang
// flags: -Oz -pie -fPIE
// flags-a64: -moutline
// flags-rv: -msave-restore -mllvm -enable-machine-outliner
// expect: main->first calls=30
// expect: main->second calls=30
// expect: first->last calls=30
// expect: main->chosen calls=30
// expect: main->sizeless calls=30
// Calls through outlined code, millicode and an IFUNC, and to a symbol with neither size nor type.
#include "common.h"

OPAQUE int leaf(int n) { return sink += n; }
OPAQUE int last(int n) { return sink -= n; }

#define SHUFFLE(n) (sink = n * 3, sink = n ^ 5, sink = n + 7, sink = n * n, sink = n >> 2, sink = n - 9)
OPAQUE int first(int n) { return SHUFFLE(n), leaf(n) + last(n + 1) + n; }
OPAQUE int second(int n) { return SHUFFLE(n), leaf(n) * leaf(n + 2) - n; }

OPAQUE static int chosen(int n) { return n + sink; }
static int (*choose(void))(int) { return chosen; }
int indirect(int n) __attribute__((ifunc("choose")));

void sizeless(void);
__asm__(".text\n .p2align 2\n .globl sizeless\n sizeless: nop\n inner_label: ret");

int main(void) {
  long sum = 0;
  TIMES(30) {
    sum += first(i);
    sum += second(i);
    sum += indirect(i);
    sizeless();
  }
  printf("%ld\n", sum);
}
