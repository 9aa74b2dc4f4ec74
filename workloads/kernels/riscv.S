// The plain strip-mined loops that rvv-bench times, at each LMUL. Each takes a0 and a1 as addresses and a2 bytes.

.macro function name
  .globl \name
  .type \name, @function
\name:
.endm

.irp lmul, m1, m2, m4, m8

function memcpy_\lmul
1:
  vsetvli t1, a2, e8, \lmul, ta, ma
  vle8.v v16, (a0)
  add a0, a0, t1
  sub a2, a2, t1
  vse8.v v16, (a1)
  add a1, a1, t1
  bnez a2, 1b
  ret

function memset_\lmul
  vsetvli t1, zero, e8, \lmul, ta, ma
  vmv.v.i v16, 0
1:
  vsetvli t1, a2, e8, \lmul, ta, ma
  vse8.v v16, (a1)
  sub a2, a2, t1
  add a1, a1, t1
  bnez a2, 1b
  ret

// Counts the bytes that start a character.
function utf8_count_\lmul
  li t2, -65
1:
  vsetvli t1, a2, e8, \lmul, ta, ma
  vle8.v v16, (a0)
  vmsgt.vx v8, v16, t2
  vcpop.m t3, v8
  add t4, t4, t3
  sub a2, a2, t1
  add a0, a0, t1
  bnez a2, 1b
  ret

.endr
