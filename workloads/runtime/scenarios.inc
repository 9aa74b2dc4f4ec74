// A main that runs the scenario which its argument names. A scenario may use s1, or x19, and its link is saved.
#include "function.inc"

  .macro scenario name
  .section .rodata.names
.Lname_\name:
  .asciz "\name"
  .section .rodata.scenarios
  .quad .Lname_\name, \name
function \name
#ifdef __aarch64__
  stp x19, x30, [sp, #-16]!
#else
  addi sp, sp, -16
  sd s1, 0(sp)
  sd ra, 8(sp)
#endif
  .endm

  .macro end_scenario
#ifdef __aarch64__
  ldp x19, x30, [sp], #16
#else
  ld s1, 0(sp)
  ld ra, 8(sp)
  addi sp, sp, 16
#endif
  ret
  .endm

  .section .rodata.scenarios
  .p2align 3
scenarios:

function main
#ifdef __aarch64__
  ldr x20, [x1, #8]
  ldr x21, =scenarios
1:
  ldp x0, x22, [x21], #16
  mov x1, x20
  bl same_text
  cbz w0, 1b
  blr x22
  mov x0, #0
  mov x8, #94
  svc #0
#else
  ld s2, 8(a1)
  lla s3, scenarios - 16
1:
  addi s3, s3, 16
  ld a0, 0(s3)
  mv a1, s2
  call same_text
  beqz a0, 1b
  ld a0, 8(s3)
  jalr a0
  li a0, 0
  li a7, 94
  ecall
#endif
