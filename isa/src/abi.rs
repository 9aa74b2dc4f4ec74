//! The roles that each calling convention gives the registers.

use std::ops::RangeInclusive;

use crate::{Reg, VectorSet};

pub struct Abi {
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    pub link: Reg,
    pub thread_pointer: Reg,
    /// The integer argument registers, with AArch64's indirect result register.
    pub arguments: RangeInclusive<u8>,
    pub system_call_number: Reg,
    /// A bit for each register that a callee saves before it uses it, the link register included.
    pub saved: u64,
    /// A bit for each register that a PLT stub or veneer may overwrite.
    stub_scratch: u64,
    /// Saved by a callee under the vector calling convention.
    pub saved_vectors: VectorSet,
    /// The vector registers whose low 64 bits every callee saves: d8-d15.
    pub saved_low_halves: VectorSet,
    /// A vector goes through memory only when the arguments have reached these registers.
    pub late_vector_arguments: VectorSet,
    pub last_vector_argument: VectorSet,
}

impl Abi {
    pub fn is_saved(&self, reg: Reg) -> bool {
        self.saved.unbounded_shr(reg.0.into()) & 1 == 1
    }

    pub fn is_stub_scratch(&self, reg: Reg) -> bool {
        self.stub_scratch.unbounded_shr(reg.0.into()) & 1 == 1
    }

    pub fn argument(&self, index: u8) -> Reg {
        Reg(self.arguments.start() + index)
    }
}

const fn span(first: u32, last: u32) -> u64 {
    (2 << last) - (1 << first)
}

pub const AAPCS64: Abi = Abi {
    stack_pointer: Reg(31),
    frame_pointer: Reg(29),
    link: Reg(30),
    thread_pointer: Reg::TPIDR,
    arguments: 0..=8,
    system_call_number: Reg(8),
    saved: span(19, 30),
    stub_scratch: span(16, 17),
    saved_vectors: VectorSet::vectors(8..24).union(VectorSet::predicates(4..16)),
    saved_low_halves: VectorSet::vectors(8..16),
    late_vector_arguments: VectorSet::vectors(4..8),
    last_vector_argument: VectorSet::vectors(7..8),
};

/// s0-s11, whose numbers fs0-fs11 share.
const RISCV_SAVED: u64 = span(8, 9) | span(18, 27);

pub const RISCV: Abi = Abi {
    stack_pointer: Reg(2),
    frame_pointer: Reg(8),
    link: Reg(1),
    thread_pointer: Reg(4),
    arguments: 10..=17,
    system_call_number: Reg(17),
    saved: 1 << 1 | RISCV_SAVED | RISCV_SAVED << 32,
    stub_scratch: span(6, 7) | span(28, 28),
    saved_vectors: VectorSet::vectors(1..8).union(VectorSet::vectors(24..32)),
    saved_low_halves: VectorSet::vectors(0..0),
    late_vector_arguments: VectorSet::vectors(8..24),
    last_vector_argument: VectorSet::vectors(23..24),
};
