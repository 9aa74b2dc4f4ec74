// compilers: a64-clang
// Each SME calling rule, broken and kept, as AAPCS64 states it. The tests run it at SVL 512.
#include "scenarios.inc"

  .bss
  .p2align 6
buffer: .zero 4096
block: .zero 16
cell: .zero 64

  .macro halves move
  \move d8, d9, [sp]
  \move d10, d11, [sp, #16]
  \move d12, d13, [sp, #32]
  \move d14, d15, [sp, #48]
  .endm

  .macro save_halves
  sub sp, sp, #64
  halves stp
  .endm

  .macro restore_halves
  halves ldp
  add sp, sp, #64
  .endm

  .macro arm offset=0, slices=64
  ldr x0, =block
  ldr x1, =buffer + \offset
  ldr x2, =\slices
  stp x1, x2, [x0]
  msr TPIDR2_EL0, x0
  .endm

  .macro fill_za
  smstart za
  ldr x0, =scenarios
  mov w12, #0
  ldr za[w12, 0], [x0]
  .endm

  .macro lazy_call callee, offset=0, slices=64
  fill_za
  arm \offset, \slices
  bl \callee
  smstart za
  msr TPIDR2_EL0, xzr
  smstop za
  .endm

function nothing
  ret

// Modes

scenario advsimd_in_streaming
  smstart sm
  add v0.4s, v0.4s, v0.4s

scenario product_outside_streaming
  smstart za
  fmopa za0.s, p0/m, p0/m, z0.s, z0.s

scenario zero_without_za
  zero {za}

scenario stays_streaming
  bl enters_streaming
  smstop sm
  end_scenario
function enters_streaming
  smstart sm
  ret

scenario leaves_za_on
  bl turns_za_on
  smstop za
  end_scenario
function turns_za_on
  smstart za
  ret

scenario streams_properly
  save_halves
  smstart
  ptrue p0.s
  fmov z0.s, #1.0
  // Z1 is known to be zero.
  fmopa za0.s, p0/m, p0/m, z0.s, z1.s
  smstop
  restore_halves
  end_scenario

// Lazy saves

scenario za_zeroed_while_dormant
  lazy_call zeroes_za
  end_scenario
function zeroes_za
  zero {za}
  ret

scenario za_stopped_while_dormant
  lazy_call stops_za
  end_scenario
function stops_za
  smstop za
  ret

scenario save_dropped
  lazy_call drops_save
  end_scenario
function drops_save
  msr TPIDR2_EL0, xzr
  smstop za
  ret

scenario save_committed
  lazy_call commits_save
  end_scenario
function commits_save
  str x30, [sp, #-16]!
  bl __arm_tpidr2_save
  msr TPIDR2_EL0, xzr
  zero {za}
  smstop za
  ldr x30, [sp], #16
  ret

scenario armed_early
  smstart za
  arm
  zero {za}
  bl nothing
  msr TPIDR2_EL0, xzr
  smstop za
  end_scenario

scenario armed_while_off
  arm
  msr TPIDR2_EL0, xzr
  end_scenario

scenario block_without_slices
  lazy_call nothing, 0, 0
  end_scenario

scenario block_with_reserved_bytes
  lazy_call nothing, 0, 0x10040
  end_scenario

scenario buffer_misaligned
  lazy_call nothing, 8, 32
  end_scenario

scenario block_changed
  lazy_call changes_block
  end_scenario
function changes_block
  ldr x0, =block
  mov w1, #32
  strh w1, [x0, #8]
  ret

// Registers

scenario x19_lost
  mov x19, #1
  bl takes_x19
  end_scenario
function takes_x19
  mov x19, #2
  ret

scenario x19_lost_in_tail_call
  mov x19, #1
  bl hands_over
  end_scenario
function hands_over
  b takes_x19

scenario d8_zeroed_by_luck
  bl zeroes_d8
  end_scenario
function zeroes_d8
  movi d8, #0
  ret

scenario x19_kept_in_scratch
  bl borrows_x19
  end_scenario
function borrows_x19
  mov x9, x19
  mov x19, #2
  mov x19, x9
  ret

scenario stack_unbalanced
  bl takes_stack
  add sp, sp, #16
  end_scenario
function takes_stack
  sub sp, sp, #16
  ret

scenario z16_lost
  ptrue p0.s
  mov z0.s, #1
  bl takes_z16
  end_scenario
  .variant_pcs takes_z16
function takes_z16
  fmov z16.s, #2.0
  fadd z0.s, p0/m, z0.s, z16.s
  ret

scenario link_lost
  bl forgets_link
function forgets_link
  mov x9, #0
  bl nothing
  cbnz x9, 1f
  mov x9, #1
  ret
1:
  brk #0

scenario d0_across_switch
  save_halves
  fmov d0, #1.0
  smstart sm
  fadd d1, d0, d0
  smstop sm
  restore_halves
  end_scenario

scenario argument_across_switch
  save_halves
  fmov d0, #1.0
  smstart sm
  bl doubles
  smstop sm
  restore_halves
  end_scenario
function doubles
  fadd d0, d0, d0
  ret

scenario x9_across_call
  mov x9, #4
  bl takes_x9
  add x0, x9, #1
  end_scenario
function takes_x9
  mov x9, #0
  ret

scenario z8_across_call
  save_halves
  fmov z8.s, #1.0
  bl saves_d8
  fadd z0.s, z8.s, z8.s
  restore_halves
  end_scenario
function saves_d8
  str d8, [sp, #-16]!
  movi d8, #0
  ldr d8, [sp], #16
  ret

// As GCC does when it can see that the callee leaves a register alone.
scenario x10_across_known_callee
  mov x10, #4
  bl takes_x9
  add x0, x10, #1
  end_scenario

scenario index_unset
  smstart za
  ldr x0, =cell
  str za[w13, 0], [x0]
  smstop za
  end_scenario

// Waste

scenario switches_for_nothing
  save_halves
  smstart sm
  fmov z0.s, #1.0
  smstop sm
  smstart sm
  fmov z0.s, #1.0
  smstop sm
  restore_halves
  end_scenario

  .macro arming_loop callee
  mov x19, #3
1:
  lazy_call \callee
  subs x19, x19, #1
  b.ne 1b
  .endm

scenario arms_for_nothing
  arming_loop nothing
  end_scenario

scenario arms_for_commits
  arming_loop commits_save
  end_scenario

  .macro spilling_loop distance
  save_halves
  sub sp, sp, #2048
  smstart sm
  mov x19, #3
1:
  fmov z0.s, #1.0
  str z0, [sp]
  str x19, [sp, #\distance]
  subs x19, x19, #1
  b.ne 1b
  smstop sm
  add sp, sp, #2048
  restore_halves
  .endm

scenario slots_together
  spilling_loop 64
  end_scenario

scenario slots_apart
  spilling_loop 1088
  end_scenario
