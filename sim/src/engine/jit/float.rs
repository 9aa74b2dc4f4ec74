//! Floating point in line, for the results that the host gets right. The rest goes to the one definition.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{self, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value};
use isa::float::{Env, Float, FloatOp, Format, HostGate, Orders, Rounding};
use isa::{Loc, Reg, Size};

use super::conversions::{convertible_magnitudes, converts_lanes, widened_magnitudes};
use super::emit::Emitter;
use super::lanes::only_compares;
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
    matches!(float.op, Add | Sub | Mul | Div | Sqrt | MulAdd { .. }) && float.rounds_to_nearest()
}

/// Whether [`Emitter::usual_case`] can do it on scalars.
fn has_short_way(float: &Float) -> bool {
    use FloatOp::*;
    let is_known = |format| float_type(format).is_some();
    match float.op {
        Convert(to) | Promote(to) if !is_known(to) || !is_known(float.format) => converts_lanes(float, Size::S),
        _ if !is_known(float.format) => false,
        Convert(_) | Promote(_) | FromInt { fraction_bits: 0, .. } => {
            float.rounds_to_nearest() || !can_be_inexact(float)
        }
        CompareFlags { .. } | Round { .. } | ToInt { fraction_bits: 0, .. } => true,
        _ => is_arithmetic(float) || only_compares(float),
    }
}

/// Whether it can raise "inexact".
pub fn can_be_inexact(float: &Float) -> bool {
    match float.op {
        FloatOp::Convert(to) | FloatOp::Promote(to) => to.size() <= float.format.size(),
        FloatOp::FromInt { size, fraction_bits: 0, .. } => size.bits() > float.format.fraction_bits(),
        FloatOp::Round { exact } => exact,
        FloatOp::CompareFlags { .. } => false,
        _ => !only_compares(float),
    }
}

/// The lowest and highest magnitudes, as bits, of a result that can have raised nothing but "inexact".
/// A sum that underflows is exact, so it may be as small as it likes.
pub fn acceptable_magnitudes(op: FloatOp, format: Format) -> (u64, u64) {
    (if matches!(op, FloatOp::Add | FloatOp::Sub) { 0 } else { 2 << format.fraction_bits() }, format.infinity() - 1)
}

/// Which operands make a zero result exact, if one of them is zero.
pub fn factors(op: FloatOp) -> Option<[usize; 2]> {
    match op {
        FloatOp::Mul => Some([0, 1]),
        FloatOp::MulAdd { .. } => Some([1, 2]),
        FloatOp::Div | FloatOp::Sqrt => Some([0, 0]),
        _ => None,
    }
}

impl Emitter<'_, '_> {
    pub fn bitcast(&mut self, kind: Type, value: Value) -> Value {
        let value = match self.definition(value) {
            Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }) => arg,
            _ => value,
        };
        let flags = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == kind { value } else { self.ins().bitcast(kind, flags, value) }
    }

    /// Whether the guard of the rounding mode is likely to pass. A plain call costs less than one from a slow path.
    pub fn expects_host_rounding(&self, float: &Float) -> bool {
        self.job.seen.environment & HostGate::new(*float).rounding == 0
    }

    /// `-ffast-math` flushes denormals to zero. Code for such a program looks for them, and not at the control.
    fn expects_flushing(&self) -> bool {
        self.job.seen.environment & Env::FLUSHES != 0
    }

    /// Of an operation's operands and its result, those to look at. With each come the bits of a magnitude, and the
    /// largest denormal one.
    pub fn flushable(&self, float: &Float, values: [Value; 4]) -> Vec<(Value, (u64, u64))> {
        let all = values.into_iter().zip(HostGate::new(*float).denormals);
        all.filter(|&(_, (_, largest))| largest != 0 && self.expects_flushing()).collect()
    }

    /// Zero if the controls are as expected, and "inexact" is already set if the operation can raise it.
    pub fn unusual_environment(&mut self, float: &Float) -> Value {
        let env = self.cache.environment.unwrap_or_else(|| self.get(Reg::FLOAT_ENV));
        self.cache.environment = Some(env);
        let inexact = if can_be_inexact(float) && !float.silent { Env::INEXACT } else { 0 };
        let flushes = if self.expects_flushing() { 0 } else { Env::FLUSHES };
        self.mismatch(env, HostGate::new(*float).rounding | flushes | inexact, inexact)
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
        let unboxed = self.with_bits_set(value).filter(|&(_, set)| set & size.ones() == 0);
        let narrow = self.narrow(unboxed.map_or(value, |(bits, _)| bits), size);
        self.bitcast(kind, narrow)
    }

    fn bits_of(&mut self, size: Size, value: Value) -> Value {
        let bits = self.bitcast(int_type(size), value);
        self.widen(bits, false)
    }

    /// Whether the magnitude of a number is outside the range.
    fn is_out_of_range(&mut self, value: Value, size: Size, (lowest, highest): (u64, u64)) -> Value {
        // Doubling drops the sign, and the low half of a double does not matter.
        let (bits, dropped) = (self.bitcast(int_type(size), value), size.bits() - 32);
        let top = if dropped > 0 { self.ins().ushr_imm_u(bits, 32) } else { bits };
        let top = if dropped > 0 { self.narrow(top, Size::S) } else { top };
        let [lowest, highest] = [lowest, highest].map(|bound| (bound >> dropped << 1) as u32);
        let doubled = self.ins().iadd(top, top);
        let above_lowest = self.plus(doubled, (lowest as i32).wrapping_neg().into());
        self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, above_lowest, i64::from(highest - lowest))
    }

    fn check_magnitude(&mut self, value: Value, size: Size, range: (u64, u64), slow: ir::Block) -> Value {
        let is_outside = self.is_out_of_range(value, size, range);
        self.leave_if(is_outside, slow);
        value
    }

    /// Such a zero is exact, where another may have underflowed. On scalars or on vectors.
    pub fn is_product_of_zero(&mut self, numbers: [Value; 3], zero: Value) -> Value {
        let [result, a, b] = numbers.map(|number| self.ins().fcmp(FloatCC::Equal, number, zero));
        let factor = self.ins().bor(a, b);
        self.ins().band(result, factor)
    }

    /// How to call an operation's kernel when a guard fails. One fails every time until a result has been inexact.
    pub fn slow_call(&self, float: &Float) -> fn(&mut Self, usize, &[Value]) -> Value {
        let is_frequent = HostGate::new(*float).needs_exact(Env(self.job.seen.environment)) && can_be_inexact(float);
        if is_frequent { Self::call } else { Self::call_rarely }
    }

    pub fn float(&mut self, float: &Float, operands: [Value; 3]) -> Value {
        let (kernel, [a, b, c]) = (Arc::new(float.kernel()), operands);
        let (entry, captures) = kernel.raw_parts();
        self.referents.push(kernel);
        let call = |emitter: &mut Self, call: fn(&mut Self, usize, &[Value]) -> Value| {
            let (base, offset) = emitter.address_of(Loc::SCALAR);
            emitter.store(c, base, offset);
            let inputs = [emitter.constant(captures as u64), emitter.core, a, b];
            call(emitter, entry, &inputs)
        };
        let slow = self.cold_block();
        let Some(usual) = self.usual_case(float, operands, slow) else { return call(self, Self::call) };
        // A number stays in its host register for the next operation.
        let kind = self.type_of(usual);
        let size = if kind == F32 { Size::S } else { Size::D };
        let bits = self.bits_of(size, usual);
        for (bits, (magnitude, largest)) in self.flushable(float, [a, b, c, bits]) {
            let magnitude = self.ins().band_imm_u(bits, magnitude as i64);
            let less_one = self.plus(magnitude, -1);
            self.leave_if_compared(less_one, IntCC::UnsignedLessThan, largest, slow);
        }
        let result = self.join(usual, slow, |emitter| {
            let bits = call(emitter, emitter.slow_call(float));
            emitter.float_from_bits(kind, size, bits)
        });
        self.bits_of(size, result)
    }

    pub fn round_to_whole(&mut self, float: &Float, value: Value) -> Value {
        match float.rounding {
            Some(Rounding::Up) => self.ins().ceil(value),
            Some(Rounding::Down) => self.ins().floor(value),
            Some(Rounding::TowardZero) => self.ins().trunc(value),
            Some(Rounding::NearestAway) => {
                // Adding a half itself would carry the number just below it up to one.
                let almost_half = self.constant(float.format.encode(0.5) - 1);
                let almost_half = self.float_from_bits(self.type_of(value), float.format.size(), almost_half);
                let outwards = self.ins().fcopysign(almost_half, value);
                let moved = self.ins().fadd(value, outwards);
                self.ins().trunc(moved)
            }
            _ => self.ins().nearest(value),
        }
    }

    /// Gives a number or an integer, or `None` if it has no short way.
    fn usual_case(&mut self, float: &Float, operands: [Value; 3], slow: ir::Block) -> Option<Value> {
        use FloatOp::*;
        let (format, size) = (float.format, float.format.size());
        if !self.expects_host_rounding(float) || !has_short_way(float) {
            return None;
        }
        let is_unusual = self.unusual_environment(float);
        self.leave_if(is_unusual, slow);
        let Some(kind) = float_type(format) else {
            let word = self.narrow(operands[0], Size::S);
            let single = self.widen_to_single(word, format);
            return Some(self.check_magnitude(single, Size::S, widened_magnitudes(format), slow));
        };
        let [a, b, c] = operands.map(|operand| self.float_from_bits(kind, size, operand));
        Some(match float.op {
            op if is_arithmetic(float) => {
                let result = self.arithmetic(op, [a, b, c]);
                let range = acceptable_magnitudes(op, format);
                let Some([a, b]) = factors(op).map(|factors| factors.map(|index| [a, b, c][index])) else {
                    return Some(self.check_magnitude(result, size, range, slow));
                };
                let is_outside = self.is_out_of_range(result, size, range);
                self.look_closer_if(is_outside, |emitter| {
                    let zero = emitter.constant(0);
                    let zero = emitter.float_from_bits(kind, size, zero);
                    let is_excused = emitter.is_product_of_zero([result, a, b], zero);
                    emitter.leave_if_compared(is_excused, IntCC::Equal, 0, slow);
                });
                result
            }
            Compare { .. } | CompareFlags { .. } | Min | Max | MinNumber | MaxNumber => {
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
            Convert(to) if to.size() == Size::H => {
                let is_outside = self.is_out_of_range(a, size, convertible_magnitudes(format, to));
                self.look_closer_if(is_outside, |emitter| {
                    let magnitude = emitter.ins().band_imm_u(operands[0], size.sign_bit() as i64 - 1);
                    emitter.leave_if(magnitude, slow);
                });
                let word = self.narrow(operands[0], size);
                let narrowed = self.narrow_single(word, to);
                self.widen(narrowed, false)
            }
            Convert(to) | Promote(to) => {
                let narrows = to.size() < size;
                let result = if narrows { self.ins().fdemote(F32, a) } else { self.ins().fpromote(F64, a) };
                self.check_magnitude(
                    result,
                    to.size(),
                    acceptable_magnitudes(if narrows { Mul } else { Add }, to),
                    slow,
                )
            }
            FromInt { size: from, signed, .. } => {
                let integer = self.narrow(operands[0], from);
                let integer = self.widen(integer, signed);
                if !signed {
                    self.leave_if_compared(integer, IntCC::SignedLessThan, 0, slow);
                }
                self.ins().fcvt_from_sint(kind, integer)
            }
            Round { .. } => {
                let whole = self.round_to_whole(float, a);
                self.check_magnitude(whole, size, (0, format.infinity() - 1), slow)
            }
            ToInt { size: to, signed, .. } => {
                let a = if float.rounding == Some(Rounding::TowardZero) { a } else { self.round_to_whole(float, a) };
                self.check_magnitude(a, size, (0, format.encode(to.sign_bit() as f64) - 1), slow);
                if !signed {
                    let bits = self.bits_of(size, a);
                    self.leave_if_compared(bits, IntCC::UnsignedGreaterThanOrEqual, size.sign_bit(), slow);
                }
                self.ins().fcvt_to_sint_sat(I64, a)
            }
            op => unreachable!("{op:?} has no short way"),
        })
    }
}
