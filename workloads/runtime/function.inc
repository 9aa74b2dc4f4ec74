  .macro function name
  .text
  .p2align 2
  .globl \name
  .type \name, %function
\name:
  .endm
