// compilers: rv-clang
// The calls that lie nearest to a spill and its reloads are never made, so the one that is made must pay.
#include "function.inc"

function main
  addi sp, sp, -48
  sd ra, 40(sp)
  sd s0, 32(sp)
  vsetvli t0, zero, e32, m1, ta, ma
  vid.v v8
  li s0, 4
1:
  vs1r.v v8, (sp)
  bnez s0, 2f
  call skipped
2:
  vl1r.v v8, (sp)
  call made
  vl1r.v v8, (sp)
  bnez s0, 3f
  call skipped
3:
  vl1r.v v8, (sp)
  addi s0, s0, -1
  bnez s0, 1b
  ld ra, 40(sp)
  ld s0, 32(sp)
  addi sp, sp, 48
  li a0, 0
  ret

function skipped
  ret

function made
  ret
