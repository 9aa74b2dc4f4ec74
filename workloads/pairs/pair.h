// Each pair is built twice: as it stands, and with -DFIXED, which makes the edit that the advice names.
#pragma once
#include "../programs/common.h"
#ifdef __aarch64__
#include <arm_sme.h>
#else
#include <riscv_vector.h>
#endif

#ifdef FIXED
#define BEFORE(...)
#define AFTER(...) __VA_ARGS__
#else
#define BEFORE(...) __VA_ARGS__
#define AFTER(...)
#endif
#define INLINE static inline __attribute__((always_inline))
#define VECTOR_CC __attribute__((riscv_vector_cc))

enum { STEPS = 4000 };
static float input[STEPS + 256] = {1, 2, 3}, output[STEPS + 256];
// clang 22 can drop the set-up of a slice index that is a constant.
static volatile unsigned slice = 1;
#define MAIN(...)                      \
  int main(void) {                     \
    __VA_ARGS__;                       \
    printf("%d\n", (int)output[slice]); \
  }
