// compilers: a64-clang
// GCC reaches a far slot in two steps, and can leave the first in an argument register. That gives no slot away.
#include "function.inc"

function main
  stp x29, x30, [sp, #-16]!
  addvl sp, sp, #-4
  index z0.s, #0, #1
  str z0, [sp, #1, mul vl]
  addvl x2, sp, #1
  stp x0, x1, [x2, #64]
  bl plain
  ldr z0, [sp, #1, mul vl]
  addvl sp, sp, #4
  ldp x29, x30, [sp], #16
  mov x0, #0
  ret

function plain
  ret
