// compilers: rv-clang
// Every RVV event, in assembly so that each figure follows from the source. The tests run it at VLEN 256.
#include "function.inc"

function main
  addi sp, sp, -1024
  sd ra, 1016(sp)
  sd s0, 1008(sp)
  vsetvli t0, zero, e32, m2, ta, ma
  vid.v v8
  li s0, 6
1:
  vs2r.v v8, (sp)                 // a spill
  call plain
  vl2r.v v8, (sp)
  vsetvli t0, zero, e32, m2, ta, ma
  vadd.vi v8, v8, 1
  addi s0, s0, -1
  bnez s0, 1b

  addi a0, sp, 128                // an array whose address is given away
  vse32.v v8, (a0)
  call reads_array
  vsetvli t0, zero, e8, m1, ta, ma // another configuration, which was needed anyway
  addi a0, sp, 128
  vle8.v v8, (a0)

  addi a0, sp, 512                // an argument by reference
  vs8r.v v8, (a0)
  call takes_vector

  call keeps_v24
  ld ra, 1016(sp)
  ld s0, 1008(sp)
  addi sp, sp, 1024
  li a0, 0
  ret

function plain
  ret

function reads_array
  lw a0, 0(a0)
  ret

function takes_vector
  vl8r.v v8, (a0)
  ret

function keeps_v24
  addi sp, sp, -32
  vs1r.v v24, (sp)
  vsetivli zero, 1, e8, m1, ta, ma
  vmv.v.i v24, 0
  vl1r.v v24, (sp)
  addi sp, sp, 32
  ret
