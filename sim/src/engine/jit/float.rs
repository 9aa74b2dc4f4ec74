//! Floating point in line, for the results that the host gets right. The rest goes to the one definition.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Type, Value};
use isa::float::host::HostGate;
use isa::float::{Env, Float, FloatOp, Format, Orders, Rounding};
use isa::{Reg, Size};

use super::emit::Emitter;
use super::helpers;
use super::scalar::int_type;

pub fn float_type(format: Format) -> Option<Type> {
    match format {
        Format::Single => Some(F32),
        Format::Double => Some(F64),
        Format::Half | Format::BFloat => None,
    }
}

/// Whether [`Emitter::arithmetic`] can do it.
pub fn is_arithmetic(float: &Float) -> bool {
    use FloatOp::*;
    matches!(float.op, Add | Sub | Mul | Div | Sqrt | MulAdd { .. }) && rounds_to_nearest(float)
}

/// Whether it converts between singles and signed words as host vectors do.
pub fn converts_words(float: &Float) -> bool {
    float.format == Format::Single
        && match float.op {
            FloatOp::FromInt { size: Size::S, signed: true, fraction_bits: 0 } => rounds_to_nearest(float),
            FloatOp::ToInt { size: Size::S, signed: true, fraction_bits: 0 } => {
                float.rounding == Some(Rounding::TowardZero)
            }
            _ => false,
        }
}

fn rounds_to_nearest(float: &Float) -> bool {
    matches!(float.rounding, None | Some(Rounding::NearestEven))
}

/// The lowest and highest magnitudes, as bits, of a result that can have raised nothing but "inexact".
/// A sum that underflows is exact, so it may be as small as it likes.
pub fn acceptable_magnitudes(op: FloatOp, format: Format) -> (u64, u64) {
    (if matches!(op, FloatOp::Add | FloatOp::Sub) { 0 } else { 2 << format.fraction_bits() }, format.infinity() - 1)
}

impl Emitter<'_, '_> {
    pub fn bitcast(&mut self, kind: Type, value: Value) -> Value {
        self.ins().bitcast(kind, MemFlagsData::new().with_endianness(ir::Endianness::Little), value)
    }

    /// Goes to `slow` unless the controls are the host's and, if the operation `rounds`, "inexact" is already set.
    pub fn check_environment(&mut self, float: &Float, rounds: bool, slow: ir::Block) {
        let (env, inexact) = (self.get(Reg::FLOAT_ENV), if rounds && !float.silent { Env::INEXACT } else { 0 });
        let bits = self.ins().band_imm_u(env, (HostGate::new(*float).controls() | inexact) as i64);
        self.leave_if_compared(bits, IntCC::NotEqual, inexact, slow);
    }

    /// On scalars or on vectors.
    pub fn arithmetic(&mut self, op: FloatOp, [a, b, c]: [Value; 3]) -> Value {
        match op {
            FloatOp::Add => self.ins().fadd(a, b),
            FloatOp::Sub => self.ins().fsub(a, b),
            FloatOp::Mul => self.ins().fmul(a, b),
            FloatOp::Div => self.ins().fdiv(a, b),
            FloatOp::MulAdd { negate_addend, negate_product } => {
                let [a, b] = [(a, negate_addend), (b, negate_product)]
                    .map(|(value, negate)| if negate { self.ins().fneg(value) } else { value });
                self.ins().fma(b, c, a)
            }
            _ => self.ins().sqrt(a),
        }
    }

    fn float_from_bits(&mut self, kind: Type, size: Size, value: Value) -> Value {
        let narrow = self.narrow(value, size);
        self.bitcast(kind, narrow)
    }

    fn bits_of(&mut self, size: Size, value: Value) -> Value {
        let bits = self.bitcast(int_type(size), value);
        self.widen(bits, false)
    }

    /// The bits of a result, after leaving for `slow` if its magnitude is outside the range.
    fn checked_bits(&mut self, value: Value, size: Size, (lowest, highest): (u64, u64), slow: ir::Block) -> Value {
        let bits = self.bits_of(size, value);
        let magnitude = self.ins().band_imm_u(bits, (size.sign_bit() - 1) as i64);
        let above_lowest = self.ins().iadd_imm_s(magnitude, -(lowest as i64));
        self.leave_if_compared(above_lowest, IntCC::UnsignedGreaterThan, highest - lowest, slow);
        bits
    }

    pub fn float(&mut self, float: &Float, operands: [Value; 3]) -> Value {
        let exactly = |emitter: &mut Self| {
            let inputs = [
                emitter.core,
                emitter.constant(std::ptr::from_ref(float) as u64),
                operands[0],
                operands[1],
                operands[2],
            ];
            emitter.call(helpers::float as *const () as usize, &inputs)
        };
        let slow = self.cold_block();
        match self.usual_case(float, operands, slow) {
            Some(result) => self.join(result, slow, exactly),
            None => exactly(self),
        }
    }

    /// Emits nothing if it returns `None`.
    fn usual_case(&mut self, float: &Float, operands: [Value; 3], slow: ir::Block) -> Option<Value> {
        use FloatOp::*;
        let (format, size, kind) = (float.format, float.format.size(), float_type(float.format)?);
        let [a, b, c] = operands.map(|operand| self.float_from_bits(kind, size, operand));
        Some(match float.op {
            op if is_arithmetic(float) => {
                self.check_environment(float, true, slow);
                let result = self.arithmetic(op, [a, b, c]);
                self.checked_bits(result, size, acceptable_magnitudes(op, format), slow)
            }
            Compare { .. } | CompareFlags { .. } | Min | Max | MinNumber | MaxNumber => {
                self.check_environment(float, false, slow);
                let is_extreme = !matches!(float.op, Compare { .. } | CompareFlags { .. });
                let is_unusual =
                    self.ins().fcmp(if is_extreme { FloatCC::UnorderedOrEqual } else { FloatCC::Unordered }, a, b);
                self.leave_if(is_unusual, slow);
                let [if_less, if_equal, if_greater] =
                    [Orders::LESS, Orders::EQUAL, Orders::GREATER].map(|order| match float.op {
                        Compare { accepts, .. } => self.constant(u64::from(accepts.has(order)).wrapping_neg()),
                        CompareFlags { .. } => self.constant(order.nzcv()),
                        op => {
                            let winner = self.narrow(
                                operands[usize::from(matches!(op, Max | MaxNumber) == (order == Orders::LESS))],
                                size,
                            );
                            self.widen(winner, false)
                        }
                    });
                let (is_less, is_greater) =
                    (self.ins().fcmp(FloatCC::LessThan, a, b), self.ins().fcmp(FloatCC::GreaterThan, a, b));
                let unless_less = self.ins().select(is_greater, if_greater, if_equal);
                self.ins().select(is_less, if_less, unless_less)
            }
            Convert(to) | Promote(to) if rounds_to_nearest(float) => {
                let (to_kind, narrows) = (float_type(to)?, to.size() < size);
                self.check_environment(float, narrows, slow);
                let result = if narrows { self.ins().fdemote(to_kind, a) } else { self.ins().fpromote(to_kind, a) };
                self.checked_bits(result, to.size(), acceptable_magnitudes(if narrows { Mul } else { Add }, to), slow)
            }
            FromInt { size: from, signed, fraction_bits: 0 } if rounds_to_nearest(float) => {
                self.check_environment(float, from.bits() > format.fraction_bits(), slow);
                let integer = self.narrow(operands[0], from);
                let integer = self.widen(integer, signed);
                if !signed {
                    self.leave_if_compared(integer, IntCC::SignedLessThan, 0, slow);
                }
                let result = self.ins().fcvt_from_sint(kind, integer);
                self.bits_of(size, result)
            }
            ToInt { size: to, signed, fraction_bits: 0 } if float.rounding == Some(Rounding::TowardZero) => {
                self.check_environment(float, true, slow);
                let bits = self.checked_bits(a, size, (0, format.encode(to.sign_bit() as f64) - 1), slow);
                if !signed {
                    self.leave_if_compared(bits, IntCC::UnsignedGreaterThanOrEqual, size.sign_bit(), slow);
                }
                self.ins().fcvt_to_sint_sat(I64, a)
            }
            _ => return None,
        })
    }
}
