// compilers: a64-clang
// flags: -Wl,-e,reset -Wl,--image-base=0x80000000
// As written for an Arm model: enables SME at EL3, limits the streaming length to 256 bits, and drops to EL1.
#include "function.inc"

function reset
  mov x0, #0x1100
  msr CPTR_EL3, x0
  mov x0, #1
  msr SMCR_EL3, x0
  tlbi alle3
  mov x0, #0x80800000
  msr SP_EL1, x0
  mov x0, #0x3c5
  msr SPSR_EL3, x0
  adr x0, main
  msr ELR_EL3, x0
  eret

// Prints a line, and exits with the streaming length in bytes. With a streaming length of 128 bits it never exits.
function main
  mov w0, #0x04
  adr x1, text
  hlt #0xf000
  smstart
  rdvl x2, #1
  smstop
  cmp x2, #16
  b.eq 1f
  ldr x1, =0x20026
  stp x1, x2, [sp, #-16]!
  mov w0, #0x18
  mov x1, sp
  hlt #0xf000
1:
  b 1b

text: .asciz "ok\n"
