//! Reading and writing operands while an instruction is lifted.

use std::ops::Deref;

use isa_core::{BinaryOp, Builder, Input, Instruction, Loc, Mode, Size, Value};
use isa_lanes::{Bits, Lanes};

use crate::A64;
use crate::operand::{Address, Gpr, Modifier, Offset, Predicate, Vector, Writeback};

pub struct Lifter<'a> {
    builder: Builder,
    pub cpu: &'a A64,
    pub address: u64,
    pub word: u32,
    pub streaming: bool,
    /// The current length of a Z register in bytes.
    pub vl: usize,
}

impl Deref for Lifter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<'a> Lifter<'a> {
    pub fn new(cpu: &'a A64, address: u64, word: u32, mode: Mode) -> Lifter<'a> {
        let (builder, streaming) = (Builder::new(address, word, 4, mode), mode.0 != 0);
        Lifter { builder, cpu, address, word, streaming, vl: cpu.vector_bytes(streaming) }
    }

    pub fn finish(self) -> Instruction {
        self.builder.finish()
    }

    /// The register with its shift or extension applied. The upper half of a W register is left unspecified.
    pub fn x(&self, gpr: Gpr) -> Value {
        let value = gpr.reg.map_or_else(|| self.constant(0), |reg| self.get(reg));
        match gpr.modifier {
            Modifier::Extend { from, signed, shift } => self.shl(self.extend(value, from, signed), u64::from(shift)),
            Modifier::Lsr(amount) => self.shr(self.zero_extend(value, gpr.size), u64::from(amount)),
            Modifier::Asr(amount) => self.sar(self.sign_extend(value, gpr.size), u64::from(amount)),
            Modifier::Ror(amount) => self.rotate(gpr.size, value, u64::from(amount)),
        }
    }

    pub fn x_extended(&self, gpr: Gpr, signed: bool) -> Value {
        self.extend(self.x(gpr), gpr.size, signed)
    }

    pub fn set_x(&self, gpr: Gpr, value: impl Input) {
        if let Some(reg) = gpr.reg {
            self.set(reg, self.zero_extend(value.value(self), gpr.size));
        }
    }

    pub fn rotate(&self, size: Size, value: Value, amount: impl Input) -> Value {
        self.binary(if size == Size::D { BinaryOp::Rotate } else { BinaryOp::Rotate32 }, value, amount)
    }

    /// Runs `access` on the address, then updates the base. `unit` is what `mul vl` multiplies.
    pub fn access(&self, address: Address, unit: usize, access: impl FnOnce(Value)) {
        let base = self.x(address.base);
        let offset = match address.offset {
            Offset::Bytes(bytes) => self.constant(bytes as u64),
            Offset::Vectors(vectors) => self.constant((vectors * unit as i64) as u64),
            Offset::Register(register) => self.x(register),
            Offset::Vector(_) => self.constant(0),
        };
        let sum = self.add(base, offset);
        access(if address.writeback == Writeback::After { base } else { sum });
        if address.writeback != Writeback::None {
            self.set_x(address.base, sum);
        }
    }

    /// Where a vector register lies, for reading.
    pub fn z(&self, vector: Vector) -> Loc {
        self.reads(vector.set());
        Loc::REGISTERS + usize::from(vector.number) * self.vl
    }

    /// Where a vector register lies, for writing.
    pub fn z_out(&self, vector: Vector) -> Loc {
        self.writes(vector.set());
        Loc::REGISTERS + usize::from(vector.number) * self.vl
    }

    pub fn lanes(&self, vector: Vector) -> Lanes {
        Lanes::filling(vector.size, vector.bytes.unwrap_or(self.vl))
    }

    /// A scalar register, or the indexed element of a vector.
    pub fn element(&self, vector: Vector) -> Value {
        self.lane(self.z(vector), vector.size, vector.index.unwrap_or(0))
    }

    /// Writing a scalar or AdvSIMD register zeroes the rest of its Z register.
    pub fn zero_above(&self, vector: Vector, bytes: usize) {
        self.clear(self.z_out(vector) + bytes, self.vl - bytes);
    }

    pub fn set_scalar(&self, vector: Vector, value: impl Input) {
        self.set_lane(self.z_out(vector), Size::D, 0, self.zero_extend(value.value(self), vector.size));
        self.zero_above(vector, 8);
    }

    pub fn p(&self, predicate: Predicate) -> Loc {
        self.reads(predicate.set());
        Loc::PREDICATES + usize::from(predicate.number) * Loc::PREDICATE_STRIDE
    }

    pub fn p_out(&self, predicate: Predicate) -> Loc {
        self.writes(predicate.set());
        Loc::PREDICATES + usize::from(predicate.number) * Loc::PREDICATE_STRIDE
    }

    /// The elements of a Z register that a predicate governs.
    pub fn governed(&self, size: Size, predicate: Option<Predicate>) -> Lanes {
        Lanes::filling(size, self.vl).masked(predicate.map(|predicate| Bits { at: self.p(predicate), spacing: size }))
    }
}
