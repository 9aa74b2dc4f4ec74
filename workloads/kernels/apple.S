// Functions whose times on Apple's chips have been published, written from those sources' descriptions.

.macro keep_low_halves
  stp d8, d9, [sp, #-64]!
  stp d10, d11, [sp, #16]
  stp d12, d13, [sp, #32]
  stp d14, d15, [sp, #48]
.endm

.macro restore_low_halves
  ldp d14, d15, [sp, #48]
  ldp d12, d13, [sp, #32]
  ldp d10, d11, [sp, #16]
  ldp d8, d9, [sp], #64
.endm

// The entry of an __arm_new("za") function whose caller has no ZA.
.macro new_za
  mrs x8, tpidr2_el0
  cbnz x8, .
  smstart za
  zero {za}
.endm

.macro function name
  .globl \name
  .type \name, %function
\name:
.endm

function plain
  add w0, w0, #1
  ret

.macro empty_region name, which
function \name
  keep_low_halves
  smstart \which
  add w0, w0, #1
  smstop \which
  restore_low_halves
  ret
.endm

empty_region locally_streaming, sm
empty_region both_switched

function zeroes_za
  new_za
  zero {za}
  smstop za
  ret

function streams_and_zeroes_za
  keep_low_halves
  new_za
  smstart sm
  zero {za}
  smstop sm
  smstop za
  restore_low_halves
  ret

// x1 outer products into four tiles, of vectors at x0. One row is stored there.
function outer_products
  keep_low_halves
  new_za
  smstart sm
  ptrue p0.s
  .irp n, 0, 1, 2, 3
    ld1w {z\n\().s}, p0/z, [x0, #\n, mul vl]
  .endr
  zero {za}
1:
  .irp n, 0, 1, 2, 3
    bmopa za\n\().s, p0/m, p0/m, z\n\().s, z0.s
  .endr
  subs x1, x1, #4
  b.gt 1b
  mov w12, #0
  st1w {za0h.s[w12, 0]}, p0, [x0]
  smstop sm
  smstop za
  restore_low_halves
  ret

// Multiplies x2 lanes of 48.16 fixed point at x0 into x1: two loads, ten vector operations and a store a round.
function fixed_multiply
  keep_low_halves
  smstart sm
  cbz x2, 2f
  mov x9, #0
1:
  whilelo p1.d, x9, x2
  ld1d {z0.d}, p1/z, [x0, x9, lsl #3]
  ld1d {z1.d}, p1/z, [x0, x9, lsl #3]
  mul z16.d, z0.d, z1.d
  smulh z17.d, z0.d, z1.d
  dup z18.d, #1
  mov z19.d, z16.d
  add z19.d, z19.d, #1 << 15
  cmplo p2.d, p1/z, z19.d, z16.d
  add z17.d, p2/m, z17.d, z18.d
  lsl z17.d, z17.d, #48
  lsr z19.d, z19.d, #16
  orr z17.d, z17.d, z19.d
  st1d {z17.d}, p1, [x1, x9, lsl #3]
  incd x9
  cmp x9, x2
  b.lo 1b
2:
  smstop sm
  restore_low_halves
  ret

// Adds up the x2 lanes at x1 on the core, eight at a time while it can, as a compiler would.
function sum
  cmp x2, #8
  b.lo 2f
1:
  ldp q0, q1, [x1]
  ldp q2, q3, [x1, #32]
  add v4.2d, v4.2d, v0.2d
  add v5.2d, v5.2d, v1.2d
  add v6.2d, v6.2d, v2.2d
  add v7.2d, v7.2d, v3.2d
  add x1, x1, #64
  subs x2, x2, #8
  b.ne 1b
2:
  cbz x2, 4f
3:
  ldr x9, [x1], #8
  add x0, x0, x9
  subs x2, x2, #1
  b.ne 3b
4:
  ret

// One instruction for each of four blocks of rows, which are in z0-z3 with their sums in z4-z7.
.macro blocks instruction:vararg
  .macro one_block data, sum, scale
    \instruction
  .endm
  one_block z0.s, z4.s, z20.s
  one_block z1.s, z5.s, z21.s
  one_block z2.s, z6.s, z22.s
  one_block z3.s, z7.s, z23.s
  .purgem one_block
.endm

// RMSNorm of one column of x2 rows, from x0 to x1. A group of four vectors costs the same however few rows it holds.
function rms_norm
  keep_low_halves
  smstart sm
  ptrue p0.s
  ld1rw {z8.s}, p0/z, [x0]
  fmov s0, #1.0
  scvtf s1, x2
  fdiv s0, s0, s1
  dup z9.s, z0.s[0]
  whilelo pn8.s, xzr, x2, vlx4
  blocks mov \sum, #0
  ld1w {z0.s-z3.s}, pn8/z, [x0]
  blocks fmla \sum, p0/m, \data, \data
  blocks fmul \sum, \sum, z9.s
  blocks fadd \sum, \sum, z8.s
  // An estimate of the reciprocal square root, and one Newton step.
  blocks frsqrte \scale, \sum
  blocks fmul \sum, \sum, \scale
  blocks frsqrts \sum, \sum, \scale
  blocks fmul \scale, \scale, \sum
  ld1rw {z10.s}, p0/z, [x0]
  ld1w {z0.s-z3.s}, pn8/z, [x0]
  blocks fmul \data, \data, z10.s
  blocks fmul \data, \data, \scale
  st1w {z0.s-z3.s}, pn8, [x1]
  smstop sm
  restore_low_halves
  ret
