// compilers: rv-clang
// Each RISC-V calling rule, broken and kept, as the psABI states it.
#include "scenarios.inc"

  .macro configure
  vsetivli zero, 4, e32, m1, ta, ma
  .endm

function nothing
  ret

function takes_v8_and_v24
  configure
  vmv.v.i v8, 1
  vmv.v.i v24, 1
  ret

// The configuration

scenario vtype_across_call
  configure
  jal nothing
  vmv.v.i v8, 1
  end_scenario

scenario vl_across_call
  configure
  jal nothing
  vsetvli zero, zero, e16, mf2, ta, ma
  end_scenario

scenario vtype_across_system_call
  configure
  li a7, 172
  ecall
  vmv.v.i v8, 1

scenario vxrm_across_call
  csrwi vxrm, 2
  jal nothing
  configure
  vmv.v.i v8, 1
  vaadd.vv v8, v8, v8
  end_scenario

scenario configured_again
  configure
  jal nothing
  configure
  csrwi vxrm, 2
  vmv.v.i v8, 1
  vaadd.vv v8, v8, v8
  end_scenario

scenario vtype_across_millicode
  configure
  jal t0, millicode
  vadd.vv v8, v8, v8
  end_scenario
function millicode
  vmv.v.i v8, 1
  jr t0

// Registers

scenario s1_lost
  li s1, 1
  jal takes_s1
  end_scenario
function takes_s1
  li s1, 2
  ret

scenario fs0_lost
  jal takes_fs0
  end_scenario
function takes_fs0
  li a0, 7
  fmv.d.x fs0, a0
  ret

scenario v24_lost_beneath
  jal promises_v24
  end_scenario
  .variant_cc promises_v24
function promises_v24
  mv t1, ra
  jal takes_v8_and_v24
  mv ra, t1
  ret

scenario v24_free_in_base_convention
  jal takes_v8_and_v24
  end_scenario

scenario v8_across_call
  configure
  vmv.v.i v8, 2
  jal takes_v8_and_v24
  configure
  vadd.vv v9, v8, v8
  end_scenario

scenario v8_as_result
  configure
  vmv.v.i v8, 2
  jal returns_v8
  configure
  vadd.vv v9, v8, v8
  end_scenario
  .variant_cc returns_v8
function returns_v8
  configure
  vmv.v.i v8, 3
  ret

scenario link_lost
  jal forgets_link
function forgets_link
  li t1, 0
  jal nothing
  bnez t1, 1f
  li t1, 1
  ret
1:
  ebreak

// Waste

  .macro configuring_loop length
  li s1, 4
  li t1, 4
1:
  vsetvli zero, \length, e32, m1, ta, ma
  vmv.v.i v8, 1
  addi s1, s1, -1
  bnez s1, 1b
  .endm

scenario same_length_each_turn
  configuring_loop t1
  end_scenario

scenario new_length_each_turn
  configuring_loop s1
  end_scenario
