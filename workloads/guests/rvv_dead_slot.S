// compilers: rv-clang
// clang can store a slot again after the call that it was spilled for. The next call does not pay for that.
#include "function.inc"

function main
  addi sp, sp, -48
  sd ra, 40(sp)
  sd s0, 32(sp)
  vsetvli t0, zero, e32, m1, ta, ma
  vid.v v8
  li s0, 3
1:
  vs1r.v v8, (sp)
  call within
  vl1r.v v8, (sp)
  vs1r.v v8, (sp)
  vl1r.v v8, (sp)
  addi s0, s0, -1
  bnez s0, 1b
  call afterwards
  ld ra, 40(sp)
  ld s0, 32(sp)
  addi sp, sp, 48
  li a0, 0
  ret

function within
  ret

function afterwards
  ret
