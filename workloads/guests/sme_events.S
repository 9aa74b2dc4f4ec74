// compilers: a64-clang
// Every SME event, in assembly so that each figure follows from the source. The tests run it at SVL 512.
#include "function.inc"

function main
  stp x19, x30, [sp, #-16]!
  bl brackets
  bl owns_za
  bl switches_inside
  bl tail_calls
  ldp x19, x30, [sp], #16
  mov x0, #0
  ret

// Five pairs of switches around a call, a no-op switch, and one Z register that lives across the call.
function brackets
  stp x19, x30, [sp, #-16]!
  addsvl sp, sp, #-2
  smstart sm
  index z0.s, #0, #1
  str z0, [sp]
  mov x19, #5
1:
  smstop sm
  bl plain
  smstart sm
  smstart sm
  ldr z0, [sp]
  add z0.s, z0.s, #1
  str z0, [sp, #1, mul vl]        // a temporary that no call sees
  ldr z1, [sp, #1, mul vl]
  subs x19, x19, #1
  b.ne 1b
  smstop sm
  addsvl sp, sp, #2
  ldp x19, x30, [sp], #16
  ret

// Arms a save, and keeps ZT0, around each of three calls that commit the save two levels down.
function owns_za
  stp x19, x30, [sp, #-16]!
  sub sp, sp, #4096
  mov x0, sp
  rdsvl x1, #1
  stp x0, x1, [sp, #-16]!
  sub sp, sp, #64
  smstart za
  mov x19, #3
1:
  str zt0, [sp]
  add x0, sp, #64
  msr TPIDR2_EL0, x0
  bl passes_on
  smstart za
  mrs x1, TPIDR2_EL0
  cbnz x1, 2f
  add x0, sp, #64
  bl __arm_tpidr2_restore
2:
  msr TPIDR2_EL0, xzr
  ldr zt0, [sp]
  subs x19, x19, #1
  b.ne 1b
  smstop za
  add sp, sp, #4096
  add sp, sp, #80
  ldp x19, x30, [sp], #16
  ret

function passes_on
  str x30, [sp, #-16]!
  bl takes_za
  ldr x30, [sp], #16
  ret

function takes_za
  str x30, [sp, #-16]!
  bl __arm_tpidr2_save
  msr TPIDR2_EL0, xzr
  zero {za}
  smstop za
  ldr x30, [sp], #16
  ret

// The work between the switches keeps them from the call, so they go to this function's own caller.
function switches_inside
  stp d8, d9, [sp, #-32]!
  str x30, [sp, #16]
  smstart sm
  bl plain
  add z0.s, z0.s, #1
  smstop sm
  ldr x30, [sp, #16]
  ldp d8, d9, [sp], #32
  ret

function tail_calls
  b plain

function plain
  ret
