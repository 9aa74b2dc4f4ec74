//! The fields and registers of the instruction being lifted.

use std::ops::Deref;

use isa_core::float::{Env, Format, Rounding};
use isa_core::{Builder, Illegal, Input, Instruction, Mode, Reg, Relation, Size, Value};

use crate::Riscv;

pub type Lifted = Result<(), Illegal>;

pub struct Lifter<'a> {
    builder: Builder,
    pub cpu: &'a Riscv,
    pub address: u64,
    pub next_address: u64,
    /// Compressed instructions are expanded first.
    pub word: u32,
    pub mode: Mode,
}

impl Deref for Lifter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<'a> Lifter<'a> {
    pub fn new(cpu: &'a Riscv, address: u64, raw: u32, word: u32, mode: Mode) -> Lifter<'a> {
        let length = if raw & 3 == 3 { 4 } else { 2 };
        let next_address = address.wrapping_add(length.into());
        Lifter { builder: Builder::new(address, raw, length, mode), cpu, address, next_address, word, mode }
    }

    pub fn finish(self) -> Instruction {
        self.builder.finish()
    }

    /// Bits `high` down to `low` of the instruction.
    pub fn bits(&self, high: u32, low: u32) -> u32 {
        self.word >> low & ((2 << (high - low)) - 1)
    }

    /// The bits from the top down to `low`, sign-extended.
    pub fn signed_bits(&self, low: u32) -> u64 {
        (self.word as i32 >> low) as u64
    }

    pub fn rd(&self) -> u8 {
        self.bits(11, 7) as u8
    }

    pub fn rs1(&self) -> u8 {
        self.bits(19, 15) as u8
    }

    pub fn rs2(&self) -> u8 {
        self.bits(24, 20) as u8
    }

    pub fn x(&self, number: u8) -> Value {
        if number == 0 { self.constant(0) } else { self.get(Reg(number)) }
    }

    pub fn set_rd(&self, value: impl Input) {
        if self.rd() != 0 {
            self.set(Reg(self.rd()), value);
        }
    }

    /// A narrower value that is not boxed in ones counts as a NaN.
    pub fn f(&self, number: u8, size: Size) -> Value {
        let value = self.get(Reg::float(number));
        if size == Size::D {
            return value;
        }
        self.select(self.compare(value, Relation::AboveOrEqual, !size.ones()), value, Format::of(size).default_nan())
    }

    pub fn set_fd(&self, size: Size, value: impl Input) {
        self.set(Reg::float(self.rd()), self.or(value, !size.ones()));
    }

    pub fn require_valid_frm(&self) {
        self.trap_if(self.and(self.get(Reg::FLOAT_ENV), Env::RESERVED_ROUNDING), Illegal::RoundingMode);
    }

    /// The instruction's rounding mode, or `None` for the one in `frm`.
    pub fn rounding(&self) -> Result<Option<Rounding>, Illegal> {
        use Rounding::*;
        match self.bits(14, 12) as usize {
            7 => {
                self.require_valid_frm();
                Ok(None)
            }
            mode => Ok(Some(*[NearestEven, TowardZero, Down, Up, NearestAway].get(mode).ok_or(Illegal::RoundingMode)?)),
        }
    }
}
