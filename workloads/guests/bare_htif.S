// compilers: rv-clang
// flags: -Wl,-e,reset -Wl,--image-base=0x80000000
// As written for Spike: enables the vector unit, drops to user mode, and reaches the host through a trap handler.
#include "function.inc"

function reset
  csrr t0, mhartid
  bnez t0, park
  li sp, 0x80800000
  li t0, 0x2200
  csrs mstatus, t0
  lla t0, handler
  csrw mtvec, t0
  lla t0, main
  csrw mepc, t0
  mret
park:
  wfi

// Prints "ok" by a proxied write and a newline on the console, and exits with VLENB plus the cause of its traps.
function main
  lla a0, write_block
  ecall
  li a0, 0x010100000000000a
  ecall
  csrr t0, vlenb
  add a0, a0, t0
  slli a0, a0, 1
  ori a0, a0, 1
  ecall

// Posts a0, waits for the answer and returns the cause.
function handler
  sd a0, tohost, t0
1:
  ld t0, fromhost
  beqz t0, 1b
  sd zero, fromhost, t0
  csrr t0, mepc
  addi t0, t0, 4
  csrw mepc, t0
  csrr a0, mcause
  mret

  .data
  .p2align 6
write_block: .dword 64, 1, text, 2, 0, 0, 0, 0
tohost: .dword 0
fromhost: .dword 0
text: .ascii "ok"
