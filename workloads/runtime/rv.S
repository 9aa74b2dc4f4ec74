// Start-up and system calls.
#include "function.inc"

function _start
  ld a0, 0(sp)
  addi a1, sp, 8
  call main
  li a7, 94
  ecall

function system_call
  mv a7, a6
  ecall
  ret
