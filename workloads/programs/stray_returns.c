// A recursive function that returns to the wrong place, which compiled code must follow all the same.
// compilers: a64-clang a64-gcc rv-clang
// breaks: return-address-clobbered
// expect: skip->skip calls=100000
#include "common.h"

// Each level that is odd returns past the instruction after its call.
long skip(long depth);
#ifdef __riscv
__asm__(".globl skip\n.type skip, @function\n.option push\n.option norvc\n"
        "skip: addi sp, sp, -16; sd ra, 0(sp); sd a0, 8(sp); beqz a0, 1f\n"
        "addi a0, a0, -1; jal skip; addi a0, a0, 3\n"
        "1: ld ra, 0(sp); ld t0, 8(sp); addi sp, sp, 16; andi t0, t0, 1; slli t0, t0, 2; add ra, ra, t0; ret\n"
        ".option pop\n.size skip, . - skip");
#else
__asm__(".globl skip\n.type skip, %function\n"
        "skip: stp x30, x0, [sp, #-16]!; cbz x0, 1f\n"
        "sub x0, x0, #1; bl skip; add x0, x0, #3\n"
        "1: ldp x30, x1, [sp], #16; and x1, x1, #1; add x30, x30, x1, lsl #2; ret\n"
        ".size skip, . - skip");
#endif

int main(void) {
  long total = 0;
  TIMES(10000) total += skip(10);
  printf("%ld\n", total);
}
