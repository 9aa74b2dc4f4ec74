//! The IR's operations in Cranelift's. `isa::execute` defines what each must do.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Type, Value, types};
use isa::{BinaryOp, Class, Condition, Instruction, Op, Reg, Relation, Size, UnaryOp};
use traces::TICKS_PER_CYCLE;

use super::emit::{Emitter, PLAIN, control};
use super::vector_file::Content;

pub fn int_type(size: Size) -> Type {
    [types::I8, types::I16, types::I32, I64, I64][size as usize]
}

fn condition_code(relation: Relation) -> IntCC {
    match relation {
        Relation::Equal => IntCC::Equal,
        Relation::NotEqual => IntCC::NotEqual,
        Relation::Less => IntCC::SignedLessThan,
        Relation::LessOrEqual => IntCC::SignedLessThanOrEqual,
        Relation::Greater => IntCC::SignedGreaterThan,
        Relation::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        Relation::Below => IntCC::UnsignedLessThan,
        Relation::BelowOrEqual => IntCC::UnsignedLessThanOrEqual,
        Relation::Above => IntCC::UnsignedGreaterThan,
        Relation::AboveOrEqual => IntCC::UnsignedGreaterThanOrEqual,
    }
}

/// Whether the load at `index` serves only to be extended by the next operation.
fn is_sign_extended(instruction: &Instruction, index: usize) -> bool {
    let [Op::Load(size, _), Op::Unary(UnaryOp::SignExtend(from), value), ..] = instruction.ops[index..] else {
        return false;
    };
    instruction.class == Class::Load && size == from && value.index() == index
}

impl Emitter<'_, '_> {
    /// Returns the operand of the instruction's flow.
    pub fn emit_instruction(&mut self, instruction: &Instruction) -> Option<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(instruction.ops.len());
        for (index, op) in instruction.ops.iter().enumerate() {
            let get = |value: &isa::Value| values[value.index()];
            let result = match op {
                Op::Const(constant) => self.constant(*constant),
                Op::Get(reg) => self.get(*reg),
                Op::Unary(op, value) => self.unary(*op, get(value)),
                Op::Binary(op, left, right) => self.binary(*op, get(left), get(right)),
                Op::Compare(relation, left, right) => self.compare(*relation, get(left), get(right)),
                Op::Select(condition, if_true, if_false) => self.select(get(condition), get(if_true), get(if_false)),
                Op::Test(condition) => self.test(*condition),
                Op::Load(size, address) => {
                    let (base, offset) = self.checked(get(address));
                    self.load_extended(*size, is_sign_extended(instruction, index), base, offset)
                }
                Op::GetLane(at, size) => self.read_lane(*at, *size),
                Op::Float(float, [a, b, c]) => self.float(float, [get(a), get(b), get(c)]),
                Op::Kernel(kernel, [x, y]) => self.kernel(kernel, [get(x), get(y)]),
                Op::Cycles => {
                    let (clock, offset) = (self.clock(), self.load(I64, self.core, control!(time_offset)));
                    let now = self.ins().iadd(clock, offset);
                    self.ins().udiv_imm_u(now, TICKS_PER_CYCLE as i64)
                }
                // Only the recorder can add up the counters.
                Op::Retired => {
                    let (retry, always) = (self.retry(), self.constant(1));
                    self.leave_if(always, retry);
                    always
                }
                effect => {
                    self.effect(effect, &values);
                    self.core
                }
            };
            values.push(result);
        }
        self.drop_scratch();
        instruction.flow.operand().map(|value| values[value.index()])
    }

    fn effect(&mut self, op: &Op, values: &[Value]) {
        let get = |value: isa::Value| values[value.index()];
        match *op {
            Op::Set(reg, value) => self.set(reg, get(value)),
            Op::Store { size, address, value } => {
                let ((base, offset), value) = (self.checked(get(address)), self.narrow(get(value), size));
                self.store(value, base, offset);
            }
            Op::SetLane(at, size, value) => self.write(at, size.min(Size::D).bytes() as u32, Content::Word(get(value))),
            Op::Copy { to, from, bytes } => self.copy(to, from, bytes),
            Op::Fill { to, bytes, pattern } => self.fill(to, bytes, get(pattern)),
            Op::LoadVector { to, bytes, address } => {
                let from = self.checked(get(address));
                self.load_vector(to, from, bytes);
            }
            Op::StoreVector { from, bytes, address } => {
                let to = self.checked(get(address));
                self.store_vector(to, from, bytes);
            }
            Op::TileProduct(ref product) => self.tile_product(product),
            Op::TrapIf(condition, _) => {
                let retry = self.retry();
                self.leave_if(get(condition), retry);
            }
            Op::Signal(signal, value) => self.signal(signal, get(value)),
            _ => {}
        }
    }

    pub fn load_extended(&mut self, size: Size, signed: bool, base: Value, offset: i32) -> Value {
        match (size, signed) {
            (Size::B, false) => self.ins().uload8(I64, PLAIN, base, offset),
            (Size::B, true) => self.ins().sload8(I64, PLAIN, base, offset),
            (Size::H, false) => self.ins().uload16(I64, PLAIN, base, offset),
            (Size::H, true) => self.ins().sload16(I64, PLAIN, base, offset),
            (Size::S, false) => self.ins().uload32(PLAIN, base, offset),
            (Size::S, true) => self.ins().sload32(PLAIN, base, offset),
            _ => self.load(I64, base, offset),
        }
    }

    pub fn narrow(&mut self, value: Value, size: Size) -> Value {
        let kind = int_type(size);
        match self.source(value, &[Opcode::Uextend, Opcode::Sextend]) {
            _ if size >= Size::D => value,
            Some(source) if self.type_of(source) == kind => source,
            _ => self.ins().ireduce(kind, value),
        }
    }

    pub fn widen(&mut self, value: Value, signed: bool) -> Value {
        match self.type_of(value) {
            I64 => value,
            _ if signed => self.ins().sextend(I64, value),
            _ => self.ins().uextend(I64, value),
        }
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.known(condition) {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.ins().select(condition, if_true, if_false),
        }
    }

    pub fn compare(&mut self, relation: Relation, left: Value, right: Value) -> Value {
        let inner = self.source(left, &[Opcode::Uextend]).and_then(|inner| self.definition(inner));
        let holds = match (relation, self.known(left), self.known(right), inner) {
            (_, Some(left), Some(right), _) => return self.constant(relation.holds(left, right).into()),
            // A value that has just been boxed as a NaN.
            (Relation::AboveOrEqual, _, Some(least), _)
                if self.with_bits_set(left).is_some_and(|(_, set)| set >= least) =>
            {
                return self.constant(1);
            }
            (Relation::Equal, _, Some(0), Some(InstructionData::IntCompare { cond, args: [a, b], .. })) => {
                self.ins().icmp(cond.complement(), a, b)
            }
            _ => {
                let (left, right) = self.top_half(left).zip(self.top_half(right)).unwrap_or((left, right));
                self.ins().icmp(condition_code(relation), left, right)
            }
        };
        self.widen(holds, false)
    }

    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        if let Some(constant) = self.known(value) {
            return self.constant(op.apply(constant));
        }
        match op {
            UnaryOp::ZeroExtend(size) if self.widths(value, 3)[0] <= size.bits() => value,
            UnaryOp::SignExtend(size) if self.widths(value, 3)[1] <= size.bits() => value,
            UnaryOp::ZeroExtend(size) | UnaryOp::SignExtend(size) => {
                let narrow = self.narrow(value, size);
                self.widen(narrow, op == UnaryOp::SignExtend(size))
            }
            UnaryOp::LeadingZeros => self.ins().clz(value),
            UnaryOp::TrailingZeros => self.ins().ctz(value),
            UnaryOp::CountOnes => self.ins().popcnt(value),
            UnaryOp::SwapBytes => self.ins().bswap(value),
            UnaryOp::ReverseBits => self.ins().bitrev(value),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        match (op, self.known(left), self.known(right)) {
            (_, Some(left), Some(right)) => return self.constant(op.apply(left, right)),
            (BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shr, _, Some(0)) => return left,
            _ => {}
        }
        match op {
            BinaryOp::Add => self.ins().iadd(left, right),
            BinaryOp::Sub => self.ins().isub(left, right),
            BinaryOp::Mul => self.ins().imul(left, right),
            BinaryOp::MulHighSigned => self.ins().smulhi(left, right),
            BinaryOp::MulHighUnsigned => self.ins().umulhi(left, right),
            BinaryOp::And => self.ins().band(left, right),
            BinaryOp::Or => self.ins().bor(left, right),
            BinaryOp::Xor => self.ins().bxor(left, right),
            BinaryOp::Shl => self.ins().ishl(left, right),
            BinaryOp::Shr => self.ins().ushr(left, right),
            BinaryOp::Sar => self.ins().sshr(left, right),
            BinaryOp::Rotate => self.ins().rotr(left, right),
            BinaryOp::Rotate32 => {
                let narrow = self.narrow(left, Size::S);
                let rotated = self.ins().rotr(narrow, right);
                self.widen(rotated, false)
            }
            BinaryOp::DivSigned | BinaryOp::DivUnsigned => {
                // The host traps on 0 and may on -1. Multiplying by either gives the answer.
                let (signed, special) = (op == BinaryOp::DivSigned, self.cold_block());
                let shifted = self.plus(right, signed.into());
                self.leave_if_compared(shifted, IntCC::UnsignedLessThanOrEqual, signed.into(), special);
                let quotient = if signed { self.ins().sdiv(left, right) } else { self.ins().udiv(left, right) };
                self.join(quotient, special, |emitter| emitter.ins().imul(left, right))
            }
        }
    }

    fn test(&mut self, condition: Condition) -> Value {
        use Relation::*;
        let [left, right, flip] = [Reg::FLAG_LEFT, Reg::FLAG_RIGHT, Reg::FLAG_FLIP].map(|reg| self.get(reg));
        if let (Condition::Holds(relation), Some(0)) = (condition, self.known(flip)) {
            return self.compare(relation, left, right);
        }
        // The flag of the subtraction, inverted once for each of these bits of `flip` that is set.
        let mut flipped = |relation, (left, right), bits: &[u32]| {
            let flag = self.compare(relation, left, right);
            bits.iter().fold(flag, |flag, &bit| {
                let inversion = self.bit_of(flip, bit);
                self.binary(BinaryOp::Xor, flag, inversion)
            })
        };
        let [n, z, c, v] = [3, 2, 1, 0];
        let (first, second, either) = match condition {
            Condition::Holds(relation @ (Equal | NotEqual)) => return flipped(relation, (left, right), &[z]),
            Condition::Holds(relation @ (Below | AboveOrEqual)) => return flipped(relation, (left, right), &[c]),
            Condition::Holds(relation @ (Less | GreaterOrEqual)) => return flipped(relation, (left, right), &[n, v]),
            Condition::Holds(LessOrEqual) => (Less, Equal, true),
            Condition::Holds(Greater) => (GreaterOrEqual, NotEqual, false),
            Condition::Holds(BelowOrEqual) => (Below, Equal, true),
            Condition::Holds(Above) => (AboveOrEqual, NotEqual, false),
            Condition::Negative => {
                let (difference, sign_flip) =
                    (self.ins().isub(left, right), self.ins().ishl_imm_u(flip, i64::from(63 - n)));
                let signed = self.ins().bxor(difference, sign_flip);
                return self.ins().ushr_imm_u(signed, 63);
            }
            Condition::Overflow => {
                let (less, negative) = (self.test(Condition::Holds(Less)), self.test(Condition::Negative));
                return self.ins().bxor(less, negative);
            }
        };
        let [first, second] = [first, second].map(|relation| self.test(Condition::Holds(relation)));
        if either { self.ins().bor(first, second) } else { self.ins().band(first, second) }
    }
}
