// compilers: a64-clang rv-clang
// Goes wrong in the way that its argument names.
#include "runtime.h"

static volatile long sink;

NOINLINE static void bad_address(void) { sink = *(volatile long *)(sink + 24); }

NOINLINE static long recurse(long depth) { return sink < 0 ? 0 : recurse(depth + 1) + sink; }

static void pong(long left);
__attribute__((noinline)) static void ping(long left) {
  sink++;
  if (left) __attribute__((musttail)) return pong(left - 1);
}
__attribute__((noinline)) static void pong(long left) {
  sink += 2;
  __attribute__((musttail)) return ping(left);
}

#ifdef __aarch64__
NOINLINE static void wrong_mode(void) { __asm__ volatile("smstart sm\n add v0.4s, v0.4s, v0.4s"); }
NOINLINE static void unimplemented(void) { __asm__ volatile(".inst 0x4e284820"); }  // aese
#else
NOINLINE static void wrong_mode(void) { __asm__ volatile("vadd.vv v1, v2, v3"); }
NOINLINE static void unimplemented(void) { __asm__ volatile(".insn 0x0ab51533"); }  // clmul
#endif

int main(int count, char **arguments) {
  const char *mishap = count > 1 ? arguments[1] : "";
  if (same_text(mishap, "address")) bad_address();
  if (same_text(mishap, "mode")) wrong_mode();
  if (same_text(mishap, "unimplemented")) unimplemented();
  if (same_text(mishap, "recursion")) recurse(0);
  if (same_text(mishap, "tail-calls")) ping(1000000);
  if (same_text(mishap, "socket")) print_number(system_call(2, 1, 0, 0, 0, 0, 198));
  if (same_text(mishap, "unknown-call")) print_number(system_call(0, 0, 0, 0, 0, 0, 999));
  if (same_text(mishap, "loop")) {
    print("looping\n");
    for (;;) sink++;
  }
  return 7;
}
