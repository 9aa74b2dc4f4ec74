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
NOINLINE static void call_without_stack(void) { __asm__ volatile("1: bl 1b"); }
static long vector_bytes(void) {
  long bytes;
  __asm__ volatile("rdsvl %0, #1" : "=r"(bytes));
  return bytes;
}
#else
static long vector_bytes(void) {
  long bytes;
  __asm__ volatile("csrr %0, vlenb" : "=r"(bytes));
  return bytes;
}
NOINLINE static void call_without_stack(void) { __asm__ volatile("1: jal 1b"); }
NOINLINE static void wrong_mode(void) { __asm__ volatile("vadd.vv v1, v2, v3"); }
NOINLINE static void unimplemented(void) { __asm__ volatile(".insn 0x0ab51533"); }  // clmul
#endif

enum { SYS_PIPE = 59, SYS_FUTEX = 98, SYS_CLONE = 220, FUTEX_WAIT = 0, PRIVATE_ANONYMOUS = 0x22, AS_THREAD = 0x10f00 };

static void read_own_pipe(void) {
  int ends[2];
  system_call((long)ends, 0, 0, 0, 0, 0, SYS_PIPE);
  system_call(ends[0], (long)ends, 1, 0, 0, 0, SYS_READ);
}

// Prints how many could be started. They share one stack, and write nothing to it.
static void start_threads(void) {
  long started = 0, result;
  while ((result = system_call(AS_THREAD, 0, 0, 0, 0, 0, SYS_CLONE)) > 0) started++;
  if (result == 0) system_call((long)&sink, FUTEX_WAIT, 0, 0, 0, 0, SYS_FUTEX);
  print_number(started);
}

static void echo(void) {
  char text[100];
  for (long length; (length = system_call(0, (long)text, sizeof text, 0, 0, 0, SYS_READ)) > 0;)
    system_call(1, (long)text, length, 0, 0, 0, SYS_WRITE);
}

int main(int count, char **arguments) {
  const char *mishap = count > 1 ? arguments[1] : "";
  if (same_text(mishap, "address")) bad_address();
  if (same_text(mishap, "mode")) wrong_mode();
  if (same_text(mishap, "unimplemented")) unimplemented();
  if (same_text(mishap, "recursion")) recurse(0);
  if (same_text(mishap, "tail-calls")) ping(1000000);
  if (same_text(mishap, "socket")) print_number(system_call(2, 1, 0, 0, 0, 0, 198));
  if (same_text(mishap, "unknown-call")) print_number(system_call(0, 0, 0, 0, 0, 0, 999));
  if (same_text(mishap, "deadlock")) system_call((long)&sink, FUTEX_WAIT, 0, 0, 0, 0, SYS_FUTEX);
  if (same_text(mishap, "own-pipe")) read_own_pipe();
  if (same_text(mishap, "huge-mapping")) print_number(system_call(0, 1L << 40, 3, PRIVATE_ANONYMOUS, -1, 0, SYS_MMAP));
  if (same_text(mishap, "threads")) start_threads();
  if (same_text(mishap, "deep-calls")) call_without_stack();
  if (same_text(mishap, "echo")) echo();
  if (same_text(mishap, "length")) print("bytes used:\n"), print_number(vector_bytes() < 32 ? vector_bytes() : 32);
  if (same_text(mishap, "loop")) {
    print("looping\n");
    for (;;) sink++;
  }
  return 7;
}
