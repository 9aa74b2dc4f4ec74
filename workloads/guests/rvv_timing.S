// compilers: rv-clang
// Small kernels whose times follow from published rates. With an argument, it first uses an instruction of Zbs.
#include "function.inc"

function main
  mv s1, ra
  li t0, 1
  beq a0, t0, 1f
  bseti a0, a0, 3
1:
  li a0, -1
  call full_length
  li a0, 1
  call short_length
  call stream
  call stream
  call coin_flips
  li a0, 0
  mv ra, s1
  ret

// 8,000 additions at LMUL 8, of a0 elements at most.
.macro additions name
function \name
  li t1, 1000
  vsetvli zero, a0, e32, m8, ta, ma
1:
  .rept 4
    vadd.vv v0, v16, v24
    vadd.vv v8, v16, v24
  .endr
  addi t1, t1, -1
  bnez t1, 1b
  ret
.endm

additions full_length
additions short_length

// Loads from each 64 bytes of 8 MiB.
function stream
  lla t0, array
  li t1, 1 << 17
1:
  ld t2, 0(t0)
  addi t0, t0, 64
  addi t1, t1, -1
  bnez t1, 1b
  ret

// 10,000 branches on a bit of a xorshift generator.
function coin_flips
  li t0, 88172645463325252
  li t1, 10000
1:
  slli t2, t0, 13
  xor t0, t0, t2
  srli t2, t0, 7
  xor t0, t0, t2
  slli t2, t0, 17
  xor t0, t0, t2
  bltz t0, 2f
  nop
2:
  addi t1, t1, -1
  bnez t1, 1b
  ret

  .bss
  .balign 64
array:
  .zero 8 << 20
