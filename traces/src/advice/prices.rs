//! What the CPU model charges for the instructions that a change would add. All are in ticks.

use isa::{Instruction, Isa, Mode, VectorSet};

use crate::code::CodeSource;

mod a64 {
    pub const SMSTART_SM: u32 = 0xd503_437f;
    pub const SMSTOP_SM: u32 = 0xd503_427f;
    pub const SMSTART_ZA: u32 = 0xd503_457f;
    pub const SMSTOP_ZA: u32 = 0xd503_447f;
    pub const MRS_SVCR: u32 = 0xd53b_4249;
    pub const MRS_TPIDR2: u32 = 0xd53b_d0a9;
    pub const MSR_TPIDR2: u32 = 0xd51b_d0a9;
    pub const RDSVL: u32 = 0x04bf_5828;
    pub const ADD: u32 = 0x9100_43a9;
    pub const MSUB: u32 = 0x9b08_a509;
    pub const CBNZ: u32 = 0xb500_0049;
    pub const BL: u32 = 0x9400_0002;
    pub const RET: u32 = 0xd65f_03c0;
    pub const MOV_Z: u32 = 0x0461_3020;
    pub const FMLA_4S: u32 = 0x4e3f_cfc0;
    // Each is a store and a load.
    pub const X: [u32; 2] = [0xf900_0260, 0xf940_0260];
    pub const X_PAIR: [u32; 2] = [0xa900_7bfd, 0xa940_7bfd];
    pub const D_PAIR: [u32; 2] = [0x6d01_27e8, 0x6d41_27e8];
    pub const Q: [u32; 2] = [0x3d80_03e8, 0x3dc0_03e8];
    pub const Z: [u32; 2] = [0xe580_43e8, 0x8580_43e8];
    pub const ZT0: [u32; 2] = [0xe13f_8000, 0xe11f_8000];
}

mod riscv {
    pub const CSRR_VLENB: u32 = 0xc220_2573;
    pub const ADDI: u32 = 0x0105_0513;
    pub const VMV1R: u32 = 0x9f00_3457;
    pub const BNE: u32 = 0x0094_1463;
    // Each is a store and a load.
    pub const X: [u32; 2] = [0x00a4_3023, 0x0004_3503];
    pub const V: [u32; 2] = [0x0285_0427, 0x0285_0407];
    /// Where a whole-register access holds the number of its registers, less one.
    pub const GROUP_SHIFT: u32 = 29;
    /// The same for a whole-register move.
    pub const MOVE_GROUP_SHIFT: u32 = 15;
}

pub(crate) struct Prices<'a> {
    pub source: &'a dyn CodeSource,
}

impl<'a> Prices<'a> {
    pub fn new(source: &'a dyn CodeSource) -> Prices<'a> {
        Prices { source }
    }

    fn is_arm(&self) -> bool {
        matches!(self.source.isa(), Isa::A64(_))
    }

    pub fn alone(&self, instruction: &Instruction) -> f64 {
        self.source.ticks(instruction).into()
    }

    fn of_in(&self, mode: Mode, words: &[u32]) -> f64 {
        words.iter().map(|&word| self.alone(&self.source.isa().lift_word(0, word, mode))).sum()
    }

    fn of(&self, words: &[u32]) -> f64 {
        self.of_in(Mode::default(), words)
    }

    /// The two instructions, without the stalls that they cause.
    pub fn switch_pair(&self) -> f64 {
        self.of(&[a64::SMSTART_SM]) + self.of_in(super::STREAMING, &[a64::SMSTOP_SM])
    }

    /// The test before each switch of a streaming-compatible function, and its share of reading the mode.
    pub fn conditional_switch_pair(&self) -> f64 {
        self.of(&[a64::MRS_SVCR, a64::CBNZ, a64::CBNZ])
    }

    /// A function that switches mode saves d8-d15.
    pub fn switch_prologue(&self, mode: Mode) -> f64 {
        4.0 * self.of_in(mode, &a64::D_PAIR)
    }

    /// Arming a lazy save, and finding afterwards that it was not committed. clang also turns ZA on regardless.
    pub fn lazy_save(&self, turns_za_on: bool) -> f64 {
        let turning_on = if turns_za_on { self.of(&[a64::SMSTART_ZA]) } else { 0.0 };
        turning_on + self.of(&[a64::ADD, a64::MSR_TPIDR2, a64::MRS_TPIDR2, a64::CBNZ, a64::MSR_TPIDR2])
    }

    /// Making room for ZA in the frame, and filling in the block that points there.
    pub fn lazy_save_prologue(&self) -> f64 {
        self.of(&[a64::RDSVL, a64::ADD, a64::MSUB, a64::ADD, a64::X_PAIR[0]])
    }

    /// A frame that can grow, with its record and one more saved register.
    pub fn frame(&self) -> f64 {
        self.of(&a64::X_PAIR) + self.of(&a64::X) + self.of(&[a64::ADD; 4])
    }

    pub fn new_za(&self) -> f64 {
        self.of(&[a64::MRS_TPIDR2, a64::CBNZ, a64::SMSTART_ZA, a64::SMSTOP_ZA])
    }

    /// A support routine finds out what the CPU has and what state ZA is in, and returns.
    fn support_call(&self) -> f64 {
        self.of(&[a64::BL, a64::ADD, a64::X[1], a64::MRS_SVCR, a64::MRS_TPIDR2, a64::RET])
            + 4.0 * self.of(&[a64::ADD, a64::CBNZ])
    }

    /// `__arm_sme_state_size`.
    pub fn agnostic_prologue(&self) -> f64 {
        self.support_call() + self.of(&[a64::RDSVL, a64::MSUB, a64::ADD])
    }

    /// `__arm_sme_save` and `__arm_sme_restore` around a private call, while ZA is active.
    pub fn agnostic_save(&self) -> f64 {
        2.0 * self.support_call() + self.lazy_save(true) + self.of(&a64::ZT0) + 2.0 * self.of(&a64::X_PAIR)
    }

    /// Storing a group of whole vector registers in the frame and loading it, each with its address.
    pub fn spill(&self, mode: Mode, registers: u32) -> [f64; 2] {
        if self.is_arm() {
            return a64::Z.map(|word| f64::from(registers) * self.of_in(mode, &[word]));
        }
        let group = (registers.next_power_of_two().min(8) - 1) << riscv::GROUP_SHIFT;
        riscv::V.map(|word| self.of(&[riscv::CSRR_VLENB, riscv::ADDI, riscv::ADDI, riscv::ADDI, word | group]))
    }

    /// An instruction that fills a group of registers from the frame, or else from other registers.
    pub fn refill(&self, mode: Mode, group: VectorSet, is_from_frame: bool) -> Instruction {
        let more = group.bits().count_ones().next_power_of_two().min(8) - 1;
        let word = match (self.is_arm(), is_from_frame) {
            (true, true) => a64::Z[1],
            (true, false) => a64::MOV_Z,
            (false, true) => riscv::V[1] | more << riscv::GROUP_SHIFT,
            (false, false) => riscv::VMV1R | more << riscv::MOVE_GROUP_SHIFT,
        };
        Instruction {
            ops: Vec::new(),
            reads: VectorSet::default(),
            writes: group,
            ..self.source.isa().lift_word(0, word, mode)
        }
    }

    /// A second loop, and a scalar handed from one loop to the other through memory, for one iteration.
    pub fn extra_pass(&self) -> f64 {
        if self.is_arm() {
            self.of(&a64::X) + self.of(&[a64::ADD, a64::ADD, a64::CBNZ])
        } else {
            self.of(&riscv::X) + self.of(&[riscv::ADDI, riscv::ADDI, riscv::BNE])
        }
    }

    /// One 128-bit AdvSIMD store, load and multiply-add.
    pub fn advsimd(&self) -> [f64; 3] {
        [a64::Q[0], a64::Q[1], a64::FMLA_4S].map(|word| self.of(&[word]))
    }
}
