// compilers: a64-clang
// Small kernels whose times have been published for Apple's chips. None uses SVE outside streaming mode.
#include "function.inc"

.macro thousand_times
  mov x19, #1000
1:
.endm

.macro again
  subs x19, x19, #1
  b.ne 1b
.endm

function main
  stp x19, x30, [sp, #-16]!
  smstart
  ptrue p0.b
  bl one_tile
  bl four_tiles
  bl slots_beside
  bl slots_apart
  smstop
  thousand_times
  bl empty
  bl works
  again
  thousand_times
  bl is_read
  adr x0, output
  ldr x0, [x0]
  again
  ldp x19, x30, [sp], #16
  mov x0, #0
  ret

function one_tile
  thousand_times
  .rept 4
    fmopa za0.s, p0/m, p0/m, z0.s, z1.s
  .endr
  again
  ret

function four_tiles
  thousand_times
  .irp tile, 0, 1, 2, 3
    fmopa za\tile\().s, p0/m, p0/m, z0.s, z1.s
  .endr
  again
  ret

// The unit stores a register, and the core loads one from `offset` bytes away.
.macro slots name, offset
function \name
  sub sp, sp, #2048
  thousand_times
  str d0, [sp]
  ldr x0, [sp, #\offset]
  again
  add sp, sp, #2048
  ret
.endm

slots slots_beside, 8
slots slots_apart, 1024

function empty
  smstart sm
  smstop sm
  ret

.macro stores name
function \name
  adr x0, output
  smstart sm
  ptrue p0.b
  st1b {z0.b}, p0, [x0]
  smstop sm
  ret
.endm

stores works
stores is_read

  .bss
  .balign 256
output:
  .zero 256
