// compilers: a64-clang a64-gcc rv-clang
// flags: -pie -fPIE
// expect: main->jumps calls=100
// expect: main->afterwards calls=100
// expect: descend->descend calls=500
// expect: main->dispatch calls=700
// expect: dispatch->odd calls=100
// expect: main->forwards calls=50
// expect: forwards->odd calls=50
// expect: main->even calls=25
#include "common.h"
#include <setjmp.h>

static jmp_buf landing;

OPAQUE int odd(int n) { return sink += n | 1; }
OPAQUE int even(int n) { return sink += n & ~1; }
OPAQUE void afterwards(void) { sink++; }
__attribute__((noinline)) int forwards(int n) { return odd(n + sink); }

OPAQUE void descend(int depth) {
  if (depth == 0 && sink >= 0) longjmp(landing, 1);
  if (depth > 0) descend(depth - 1);
  sink++;
}

OPAQUE void jumps(void) { descend(5); }

OPAQUE int dispatch(int n) {
  switch (n % 7) {
    case 0: return sink * 3;
    case 1: return sink ^ 9;
    case 2: return odd(n) + 1;
    case 3: return sink / 5;
    case 4: return sink << 2;
    case 5: return sink - n;
    default: return n;
  }
}

int main(void) {
  static int (*volatile choices[])(int) = {odd, even};
  TIMES(100) {
    if (!setjmp(landing)) jumps();
    afterwards();
  }
  TIMES(700) sink = dispatch(i) & 1023;
  TIMES(50) sink = (forwards(i) + choices[i % 2](i)) & 1023;
  printf("%d\n", sink);
}
