// Start-up, system calls, and the SME support routines of AAPCS64 that the examples need.
#include "function.inc"

function _start
  ldr x0, [sp]
  add x1, sp, #8
  bl main
  mov x8, #94
  svc #0

function system_call
  mov x8, x6
  svc #0
  ret

// The support routines may use only x14-x17, besides their results.

// Moves the slices that the TPIDR2 block at \block describes.
  .macro each_slice move, block
  ldr x16, [\block]
  ldrh w17, [\block, #8]
  cbz x16, 2f
  mov w15, #0
1:
  cmp w15, w17
  b.hs 2f
  \move za[w15, 0], [x16]
  addsvl x16, x16, #1
  add w15, w15, #1
  b 1b
2:
  ret
  .endm

function __arm_tpidr2_save
  mrs x14, TPIDR2_EL0
  cbz x14, 2f
  each_slice str, x14

function __arm_tpidr2_restore
  mrs x14, TPIDR2_EL0
  cbnz x14, 3f
  each_slice ldr, x0
3:
  brk #1

function __arm_sme_state
  mrs x0, SVCR
  orr x0, x0, #0xc000000000000000
  mrs x1, TPIDR2_EL0
  ret

// Code that is built without SVE calls this for its unwind information.
function __arm_get_current_vg
  mrs x16, SVCR
  mrs x17, ID_AA64PFR0_EL1
  ubfx x0, x17, #32, #4
  bfi x0, x16, #4, #1
  cbz x0, 1f
  cntd x0
1:
  ret
