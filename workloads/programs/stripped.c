// compilers: a64-clang rv-clang
// flags: -pie -fPIE -s -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--export-dynamic-symbol=named
// expect: named->printf calls=20
// With neither symbols nor unwind tables, functions show only by being called.
#include "common.h"

OPAQUE void named(int n) { sink = printf("%d ", n); }
OPAQUE static void hidden(int n) { named(n + sink % 2), sink++; }
__attribute__((noinline)) static void forwards(int n) { hidden(n + 1); }

int main(void) {
  TIMES(10) hidden(i), forwards(i);
  puts("");
}
