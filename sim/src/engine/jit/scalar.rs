//! The IR's operations in Cranelift's. `isa::execute` defines what each must do.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use isa::{BinaryOp, Condition, Instruction, Op, Reg, Relation, Signal, Size, UnaryOp};
use traces::{Recorder, TICKS_PER_CYCLE};

use super::emit::{Emitter, control, vector_offset};
use super::helpers;
use super::plan::Check;
use crate::engine::Core;

pub fn int_type(size: Size) -> Type {
    [types::I8, types::I16, types::I32, I64, I64][size as usize]
}

pub fn condition_code(relation: Relation) -> IntCC {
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

impl Emitter<'_, '_> {
    /// Returns the operand of the instruction's flow.
    pub fn emit_instruction(
        &mut self,
        instruction: &Instruction,
        checks: &mut impl Iterator<Item = Option<Check>>,
    ) -> Option<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(instruction.ops.len());
        for op in &instruction.ops {
            let get = |value: &isa::Value| values[value.index()];
            let result = match op {
                Op::Const(constant) => self.constant(*constant),
                Op::Get(reg) => self.get(*reg),
                Op::Unary(op, value) => self.unary(*op, get(value)),
                Op::Binary(op, left, right) => self.binary(*op, get(left), get(right)),
                Op::Compare(relation, left, right) => self.compare(*relation, get(left), get(right)),
                Op::Select(condition, if_true, if_false) => {
                    self.ins().select(get(condition), get(if_true), get(if_false))
                }
                Op::Test(condition) => self.test(*condition),
                Op::Load(size, address) => {
                    let host = self.checked(get(address), checks);
                    let value = self.load(int_type(*size), host, 0);
                    self.widen(value, false)
                }
                Op::GetLane(at, size) => {
                    let value = self.load(int_type(*size), self.core, vector_offset(*at));
                    self.widen(value, false)
                }
                Op::Float(float, [a, b, c]) => self.float(float, [get(a), get(b), get(c)]),
                Op::Kernel(kernel, [x, y]) => self.kernel(kernel, get(x), get(y)),
                Op::Cycles => {
                    let (clock, offset) = (self.clock(), self.load(I64, self.core, control!(time_offset)));
                    let now = self.ins().iadd(clock, offset);
                    self.ins().udiv_imm_u(now, TICKS_PER_CYCLE as i64)
                }
                effect => {
                    self.effect(effect, &values, checks);
                    self.core
                }
            };
            values.push(result);
        }
        instruction.flow.operand().map(|value| values[value.index()])
    }

    fn effect(&mut self, op: &Op, values: &[Value], checks: &mut impl Iterator<Item = Option<Check>>) {
        let get = |value: &isa::Value| values[value.index()];
        match op {
            Op::Set(reg, value) => self.set(*reg, get(value)),
            Op::Store { size, address, value } => {
                let (host, value) = (self.checked(get(address), checks), self.narrow(get(value), *size));
                self.store(value, host, 0);
            }
            Op::SetLane(at, size, value) => {
                let value = self.narrow(get(value), *size);
                self.store(value, self.core, vector_offset(*at));
            }
            Op::Copy { to, from, bytes } => {
                self.copy((self.core, vector_offset(*to)), (self.core, vector_offset(*from)), *bytes)
            }
            Op::Fill { to, bytes, pattern } => self.fill(*to, *bytes, get(pattern)),
            Op::LoadVector { to, bytes, address } => {
                let host = self.checked(get(address), checks);
                self.copy((self.core, vector_offset(*to)), (host, 0), *bytes);
            }
            Op::StoreVector { from, bytes, address } => {
                let host = self.checked(get(address), checks);
                self.copy((host, 0), (self.core, vector_offset(*from)), *bytes);
            }
            Op::TrapIf(condition, _) => {
                let retry = self.retry();
                self.leave_if(get(condition), retry);
            }
            &Op::Signal(Signal::UnitStore { lines, is_slot }, line) => self.note_unit_store(get(&line), lines, is_slot),
            Op::Signal(signal @ Signal::CoreLoad, line) => {
                let clock = self.if_stored_by_unit(get(line), |emitter| emitter.signal(signal, get(line)));
                self.builder.def_var(self.clock, clock);
            }
            Op::Signal(signal @ (Signal::ZaStore | Signal::ZaLoad), address) => self.move_za_row(signal, get(address)),
            Op::Signal(signal, value)
                if Recorder::listens(
                    self.job.is_watched,
                    &self.job.blocks[self.block.index()],
                    self.index,
                    *signal,
                ) =>
            {
                self.write_back_but_flags();
                let clock = self.signal(signal, get(value));
                self.builder.def_var(self.clock, clock);
            }
            _ => {}
        }
    }

    /// The row that the recorder expects only advances its place.
    fn move_za_row(&mut self, signal: &Signal, address: Value) {
        const NEXT: i32 = offset_of!(Core, recorder.stack.rows.next) as i32;
        const STEP: i32 = offset_of!(Core, recorder.stack.rows.step) as i32;
        let (next, step) = (self.load(I64, self.core, NEXT), self.load(I64, self.core, STEP));
        let (is_unexpected, unexpected) =
            (self.ins().icmp(IntCC::NotEqual, address, next), self.builder.create_block());
        self.leave_if(is_unexpected, unexpected);
        let advanced = self.ins().iadd(address, step);
        self.store(advanced, self.core, NEXT);
        self.join(address, unexpected, |emitter| emitter.signal(signal, address));
    }

    /// Returns the clock.
    fn signal(&mut self, signal: &Signal, value: Value) -> Value {
        let block = &self.job.blocks[self.block.index()];
        let constants =
            [block.costs[self.index].into(), std::ptr::from_ref(signal) as u64, block.instructions[self.index].address];
        let [ticks, signal, address] = constants.map(|constant| self.constant(constant));
        let inputs = [self.core, self.frame, self.clock(), ticks, signal, value, address];
        self.call(helpers::signal as *const () as usize, &inputs)
    }

    /// The host address for the next access of the block.
    fn checked(&mut self, address: Value, checks: &mut impl Iterator<Item = Option<Check>>) -> Value {
        if let Some(Check { offset, bytes, access }) = checks.next().expect("every access has been planned") {
            let (start, retry) = (self.ins().iadd_imm_s(address, offset), self.retry());
            self.check_access(start, bytes, access, retry);
        }
        self.host_address(address)
    }

    pub fn narrow(&mut self, value: Value, size: Size) -> Value {
        if size >= Size::D { value } else { self.ins().ireduce(int_type(size), value) }
    }

    pub fn widen(&mut self, value: Value, signed: bool) -> Value {
        match self.builder.func.dfg.value_type(value) {
            I64 => value,
            _ if signed => self.ins().sextend(I64, value),
            _ => self.ins().uextend(I64, value),
        }
    }

    fn compare(&mut self, relation: Relation, left: Value, right: Value) -> Value {
        let holds = self.ins().icmp(condition_code(relation), left, right);
        self.widen(holds, false)
    }

    fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        match op {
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

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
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
                let shifted = self.ins().iadd_imm_s(right, i64::from(signed));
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
        let mut flipped = |relation, (left, right), bits: &[i64]| {
            let flag = self.compare(relation, left, right);
            bits.iter().fold(flag, |flag, &bit| {
                let shifted = self.ins().ushr_imm_u(flip, bit);
                let inversion = self.ins().band_imm_u(shifted, 1);
                self.ins().bxor(flag, inversion)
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
                let (difference, sign_flip) = (self.ins().isub(left, right), self.ins().ishl_imm_u(flip, 63 - n));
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
