// compilers: a64-clang
// The rules that need a function's declaration, which `sim check` reads from this file.
#include <arm_sme.h>

#include "runtime.h"

static unsigned char row[256] = {42}, kept[256];
static volatile unsigned slice = 1;

NOINLINE void streams(void) __arm_streaming { __asm__ volatile(""); }
NOINLINE void shares(void) __arm_inout("za") { __asm__ volatile(""); }
NOINLINE void ordinary(void) { __asm__ volatile(""); }

NOINLINE void zeroes(void) __arm_in("za") { svzero_za(); }
NOINLINE void zeroes_table(void) __arm_preserves("za", "zt0") { __asm__ volatile("zero {zt0}"); }
NOINLINE void borrows(void) __arm_in("za") {
  svstr_za(slice, kept);
  svldr_za(slice, row + 64);
  svldr_za(slice, kept);
}

NOINLINE svfloat32_t takes_p4(svfloat32_t x) {
  __asm__ volatile("ptrue p4.b");
  return x;
}

__arm_new("za", "zt0") NOINLINE static void owner(const char *scenario) {
  int is_za = same_text(scenario, "za_changed"), is_borrowed = same_text(scenario, "za_borrowed");
  int is_lucky = same_text(scenario, "za_changed_by_luck"), is_table = same_text(scenario, "zt0_changed");
  if (is_lucky) zeroes();
  svldr_za(slice, row);
  svldr_zt(0, row);
  if (is_za) zeroes();
  if (is_table) zeroes_table();
  if (is_borrowed) borrows();
}

// The compiler would refuse these calls, or put them right.
#define CALL(before, callee, after) __asm__ volatile(before "\n bl " #callee "\n" after ::: "x30", "memory")

int main(int count, char **arguments) {
  const char *scenario = arguments[count - 1];
  if (same_text(scenario, "streaming_callee")) CALL("", streams, "");
  if (same_text(scenario, "ordinary_callee")) CALL("smstart sm", ordinary, "smstop sm");
  if (same_text(scenario, "sharing_callee")) CALL("", shares, "");
  if (same_text(scenario, "private_callee")) CALL("smstart za", ordinary, "smstop za");
  if (same_text(scenario, "p4_lost")) takes_p4(svdup_f32(1));
  owner(scenario);
  // Leaving from here spares main the blame for d8-d15.
  return (int)system_call(0, 0, 0, 0, 0, 0, 94);
}
