// Timing probes for `sim calibrate`. Compile and run them on the chip to be modelled, while it is otherwise idle:
//
//   cc -O2 probes.c -o probes && ./probes > timings.txt       (on RISC-V, add -march=rv64gcv)
//
// An argument gives the microseconds that each timing lasts. The default is 5000.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if defined(__aarch64__)
#define ISA "aarch64"
#define EXTENSIONS ".arch armv8.6-a+sve2+sme2\n"
#define VECTOR_BYTES "rdsvl %0, #1\n"
#define NEXT_ROUND "subs %[rounds], %[rounds], #1\n b.ne 1b\n"
#define USED                                                                                                          \
  "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x15", "x16", "x17", "x30", "v0",  \
      "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17",   \
      "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc"
#elif defined(__riscv_vector) && __riscv_xlen == 64
#define ISA "riscv64"
#define EXTENSIONS ""
#define VECTOR_BYTES "csrr %0, vlenb\n"
#define NEXT_ROUND "addi %[rounds], %[rounds], -1\n bnez %[rounds], 1b\n"
// No caller expects a vector register to survive a call.
#define USED                                                                                                          \
  "ra", "t0", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8",   \
      "f9", "f10", "f11", "f12", "f13", "f14", "f15"
#else
#error "these probes need AArch64 with SME2, or RV64 with the vector extension (-march=rv64gcv)"
#endif

#ifdef __APPLE__
#include <pthread/qos.h>
// The plain monotonic clock counts only microseconds there.
#define TIMER CLOCK_UPTIME_RAW
#else
#define TIMER CLOCK_MONOTONIC
#endif

static _Alignas(4096) char buffer[1 << 16], other[1 << 16];

#define PROBE(function, name, before, body, copies, after)                                                            \
  __attribute__((noinline)) static void function(long rounds) {                                                       \
    __asm__ volatile(EXTENSIONS before "\n.p2align 6\n1:\n.rept " #copies "\n" body "\n.endr\n" NEXT_ROUND after      \
                     : [rounds] "+&r"(rounds)                                                                         \
                     : [buffer] "r"(buffer), [other] "r"(other)                                                       \
                     : USED, "memory");                                                                               \
  }

// PROBES

ALL(PROBE)

static double nanoseconds(void (*probe)(long), long rounds) {
  struct timespec start, end;
  clock_gettime(TIMER, &start);
  probe(rounds);
  clock_gettime(TIMER, &end);
  return (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
}

// The best of several timings, since a disturbance only ever adds time.
static double best(void (*probe)(long), long rounds) {
  double least = nanoseconds(probe, rounds);
  for (int again = 0; again < 6; again++) {
    double time = nanoseconds(probe, rounds);
    least = time < least ? time : least;
  }
  return least;
}

static void report(const char *name, void (*probe)(long), int copies, double duration) {
  long rounds = 2;
  while (nanoseconds(probe, rounds) < duration) rounds *= 2;
  // The difference leaves out the timer and all that surrounds the loop.
  double time = best(probe, 2 * rounds) - best(probe, rounds);
  printf("%s %.5f\n", name, time / (double)rounds / copies);
  fflush(stdout);
}

int main(int count, char **arguments) {
  double duration = 1e3 * (count > 1 ? atof(arguments[1]) : 5000);
  long vector_bytes;
#ifdef __APPLE__
  pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
#endif
  __asm__(EXTENSIONS VECTOR_BYTES : "=r"(vector_bytes));
  printf("sim-probes %s %ld\n", ISA, 8 * vector_bytes);
  // A core takes a while to reach its full clock.
  for (double spent = 0; spent < 40 * duration;) spent += nanoseconds(probe_0, 100);
#define REPORT(function, name, before, body, copies, after) report(name, function, copies, duration);
  ALL(REPORT)
  return 0;
}
