//! The one place that knows the decoder library.

use exarmo_aarch64 as arm;
use isa_core::{Fault, Illegal, Reg, Size};
use smallvec::SmallVec;

use crate::operand::*;

pub struct Decoded {
    pub group: Group,
    /// The preferred alias, where there is one.
    pub mnemonic: &'static str,
    pub operands: SmallVec<Operand, 5>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Integer,
    Control,
    Memory,
    Float,
    AdvSimd,
    AdvSimdMemory,
    Sve,
    Sme,
}

fn group(word: u32) -> Group {
    match (word >> 25 & 0b1111, word >> 30) {
        (0b0000, 0b10 | 0b11) => Group::Sme,
        (0b0010, _) => Group::Sve,
        (0b0000 | 0b1010 | 0b1011, _) => Group::Control,
        (0b0110, 0b00 | 0b01) if word >> 29 & 1 == 0 => Group::AdvSimdMemory,
        (0b0100 | 0b0110 | 0b1100 | 0b1110, _) => Group::Memory,
        (0b1111, 0b00 | 0b10) => Group::Float,
        (0b0111 | 0b1111, _) => Group::AdvSimd,
        _ => Group::Integer,
    }
}

pub fn decode(word: u32, address: u64) -> Result<Decoded, Fault> {
    let (mnemonic, operands) = match arm::decode_word(word) {
        Ok(instruction) => {
            let operands = instruction.operands();
            (instruction.mnemonic().name(), operands.iter().filter_map(|one| operand(one, address)).collect())
        }
        Err(arm::DecodeError::NOP | arm::DecodeError::ReservedHint) => ("nop", SmallVec::new()),
        Err(_) if word >> 22 == 0b11_0101_0100 => return Err(Illegal::Privileged.into()),
        Err(_) => return Err(Illegal::Undefined.into()),
    };
    Ok(Decoded { group: if mnemonic == "nop" { Group::Control } else { group(word) }, mnemonic, operands })
}

/// Whether the architecture leaves what the word does to each chip. sim runs it as it reads.
pub fn is_unpredictable(word: u32) -> bool {
    arm::decode_word(word).is_ok_and(|instruction| instruction.unpredictable())
}

pub fn disassemble(word: u32, address: u64) -> String {
    match arm::decode_word(word) {
        Ok(instruction) => {
            // LLVM has no names for these.
            let mut tokens: Vec<arm::Token> = Vec::new();
            let _ = instruction.at(address).write_tokens(&mut tokens);
            let respelled = tokens.iter().map(|token| match token.text.as_str() {
                "\t" => " ",
                "fp" => "x29",
                "lr" => "x30",
                "ir" => "#24",
                text => text,
            });
            respelled.collect()
        }
        Err(_) => format!(".inst {word:#010x}"),
    }
}

fn element_size(arrangement: Option<arm::Arrangement>) -> Size {
    arrangement.map_or(Size::B, |shape| Size::from_log2(shape.element_width().bits().ilog2() - 3))
}

fn modifier(modifier: Option<arm::Modifier>) -> Modifier {
    use arm::ModifierKind::*;
    let (kind, shift) = modifier.map_or((Lsl, 0), |modifier| (modifier.kind, modifier.amount.unwrap_or(0)));
    let from = match kind {
        Lsr => return Modifier::Lsr(shift),
        Asr => return Modifier::Asr(shift),
        Ror => return Modifier::Ror(shift),
        Sxtb | Uxtb => Size::B,
        Sxth | Uxth => Size::H,
        Sxtw | Uxtw => Size::S,
        _ => Size::D,
    };
    Modifier::Extend { from, signed: matches!(kind, Sxtb | Sxth | Sxtw), shift }
}

fn gpr(reg: arm::Reg, applied: Option<arm::Modifier>) -> Option<Gpr> {
    use arm::{DynRegSp, DynRegZr, Reg::*};
    let (size, has_sp) = match reg {
        W(_) | WX(DynRegZr::W(_)) => (Size::S, false),
        X(_) | WX(DynRegZr::X(_)) | Gp(_) => (Size::D, false),
        WSp(_) | WXSp(DynRegSp::W(_)) => (Size::S, true),
        XSp(_) | WXSp(DynRegSp::X(_)) => (Size::D, true),
        _ => return None,
    };
    Some(Gpr { reg: (has_sp || reg.num() != 31).then_some(Reg(reg.num())), size, modifier: modifier(applied) })
}

fn vector(reg: arm::Reg, arrangement: Option<arm::Arrangement>, index: Option<u32>) -> Option<Vector> {
    use arm::Reg::*;
    let scalar = |size: Size| (size, Some(size.bytes()));
    let (size, bytes) = match reg {
        B(_) => scalar(Size::B),
        H(_) => scalar(Size::H),
        S(_) => scalar(Size::S),
        D(_) => scalar(Size::D),
        Q(_) => scalar(Size::Q),
        Scalar(reg) => scalar(Size::from_log2(reg.size_bits().ilog2().checked_sub(3)?)),
        V(_) => (element_size(arrangement), Some(arrangement?.bits().map_or(16, |bits| usize::from(bits) / 8))),
        Z(_) => (element_size(arrangement), None),
        _ => return None,
    };
    Some(Vector { number: reg.num(), size, bytes, index: index.map(|index| index as usize), count: 1, stride: 1 })
}

fn register(operand: arm::RegOperand) -> Option<Operand> {
    let arm::RegOperand { reg, arrangement, index, .. } = operand;
    Some(match reg {
        arm::Reg::ZT0 => Operand::Zt0(0),
        arm::Reg::ZA(tile) => Operand::Tile(tile.num(), element_size(arrangement)),
        arm::Reg::P(_) | arm::Reg::PN(_) => Operand::P(Predicate {
            number: reg.num(),
            size: element_size(arrangement),
            zeroing: operand.predication == Some('z'),
            is_counter: matches!(reg, arm::Reg::PN(_)),
            index: index.unwrap_or(0) as usize,
            index_register: operand.index_reg.and_then(|reg| gpr(reg, None)),
            count: 1,
        }),
        _ => gpr(reg, operand.modifier).map(Operand::X).or_else(|| vector(reg, arrangement, index).map(Operand::V))?,
    })
}

fn list(list: arm::RegList) -> Option<Operand> {
    let first =
        arm::RegOperand { arrangement: list.arrangement, index: list.index, ..arm::RegOperand::plain(list.regs[0]) };
    let step = list.regs().get(1).map_or(1, |second| second.num().wrapping_sub(first.reg.num()) % 32);
    // The library gives a range such as `{z0-z3}` as its two ends. Real strides are 1, 4 and 8.
    let (count, stride) = if matches!(step, 2 | 3) { (usize::from(step) + 1, 1) } else { (list.len.into(), step) };
    match register(first)? {
        Operand::V(vector) => Some(Operand::V(Vector { count, stride, ..vector })),
        Operand::P(predicate) => Some(Operand::P(Predicate { count, ..predicate })),
        other => Some(other),
    }
}

fn memory(mem: arm::Mem) -> Option<Address> {
    let plain = modifier(None);
    let mut vector_part = vector(mem.base, mem.base_arrangement, None).map(|base| (base, plain));
    let offset = match mem.offset {
        arm::Offset::None => Offset::Bytes(0),
        arm::Offset::Imm { value, mul_vl: false } => Offset::Bytes(value),
        arm::Offset::Imm { value, mul_vl: true } => Offset::Vectors(value),
        arm::Offset::Reg { reg, modifier } => Offset::Register(gpr(reg, modifier)?),
        arm::Offset::Vector { reg, arrangement, modifier: applied } => {
            let base = vector_part.replace((vector(reg, arrangement, None)?, modifier(applied)));
            base.map_or(Offset::Bytes(0), |(base, _)| Offset::Vector(base))
        }
    };
    let writeback = match mem.writeback {
        arm::Writeback::None => Writeback::None,
        arm::Writeback::Pre => Writeback::Before,
        arm::Writeback::Post => Writeback::After,
    };
    let base = gpr(mem.base, None).unwrap_or(Gpr { reg: None, size: Size::D, modifier: plain });
    Some(Address { base, offset, vector: vector_part, writeback })
}

fn slice(slice: arm::ZaSlice) -> Option<Operand> {
    let tile = match slice.array {
        arm::ZaArray::Zt0 => return Some(Operand::Zt0(slice.offset as usize)),
        arm::ZaArray::Za => None,
        arm::ZaArray::Tile(tile) => Some(tile.num()),
    };
    Some(Operand::Za(Slice {
        tile,
        vertical: slice.direction == Some('v'),
        size: element_size(slice.arrangement),
        index: gpr(slice.index?, None)?,
        offset: slice.offset as usize,
        count: slice.last.map_or(1, |last| (last - slice.offset) as usize + 1),
        groups: slice.vector_group.map_or(1, usize::from),
    }))
}

fn operand(operand: &arm::Operand, address: u64) -> Option<Operand> {
    Some(match *operand {
        arm::Operand::Reg(reg) => register(reg)?,
        arm::Operand::List(registers) => list(registers)?,
        arm::Operand::Imm { value, modifier } => {
            let shift = modifier.and_then(|modifier| modifier.amount).unwrap_or(0);
            let shifts_in_ones = modifier.is_some_and(|modifier| modifier.kind == arm::ModifierKind::Msl);
            Operand::Imm(value << shift | if shifts_in_ones { (1 << shift) - 1 } else { 0 }, shift)
        }
        arm::Operand::Modifier(multiplier) => Operand::Imm(multiplier.amount.unwrap_or(1).into(), 0),
        arm::Operand::FpImm { value, .. } => Operand::Real(value),
        arm::Operand::Label { offset, pc } => Operand::Label(pc.target(address, offset, 64)),
        arm::Operand::Mem(mem) => Operand::Mem(memory(mem)?),
        arm::Operand::Cond(condition) => Operand::Cond(condition as u8),
        arm::Operand::Symbol(symbol) => Operand::Named(symbol.bits),
        arm::Operand::SysReg(register) => Operand::Named(register.encoding()),
        arm::Operand::SysOp(operation) => Operand::Operation(operation.def().name),
        arm::Operand::ZaSlice(za) => slice(za)?,
        arm::Operand::TileMask(mask) => Operand::Tiles(mask.0),
        arm::Operand::Other => return None,
    })
}
