//! Integer arithmetic on one piece of a vector.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16X8, I32X4};
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::IntOp::{self, *};
use isa::{FixedRounding, Relation, Size};

use super::emit::Emitter;
use super::lanes::{Doubts, vector_type};
use super::scalar::int_type;
use super::vector_file::PIECE;

/// Whether [`Emitter::integer_lanes`] can do it. `is_uniform` says that the second operand is a scalar.
pub fn has_integer_instructions(op: IntOp, size: Size, is_uniform: bool) -> bool {
    size < Size::Q
        && match op {
            Move | Add | Sub | Mul | MulAdd | MulSub | Abs | AbsDiff | Min | Max => true,
            And | Or | Xor | AndNot | OrNot | BitSelect | AnyBitsShared | Equal | NotEqual | Less | LessOrEqual => true,
            SaturatingAdd | SaturatingSub | SaturatingAbs | Clamp | AddWithCarry { .. } | CarryOut { .. } => true,
            HalvingAdd(rounding) => rounding != FixedRounding::Dynamic,
            HalvingSub(rounding) => rounding == FixedRounding::Down,
            ShiftLeft | ShiftRight | RotateRight => is_uniform,
            Div { .. } => size == Size::D,
            MulHigh => size < Size::D,
            DoublingMulAddHigh { rounding, .. } => rounding != FixedRounding::Dynamic && size < Size::D,
            Dot { .. } | FieldMulAdd { .. } => size >= Size::S,
            _ => false,
        }
}

impl Emitter<'_, '_> {
    /// `scalar` is the amount of a shift.
    pub fn integer_lanes(
        &mut self,
        op: IntOp,
        size: Size,
        signed: bool,
        [a, b, c]: [Value; 3],
        scalar: Value,
        doubts: &mut Doubts,
    ) -> Value {
        let by_sign = |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned };
        match op {
            Move => a,
            Add => self.ins().iadd(a, b),
            Sub => self.ins().isub(a, b),
            Mul => self.product(size, a, b),
            MulAdd | MulSub => {
                let product = self.product(size, b, c);
                self.add_or_subtract(a, product, op == MulSub)
            }
            MulHigh => {
                let products = self.wide_products(a, b, signed);
                self.high_halves(products, size)
            }
            DoublingMulAddHigh { rounding, subtract } => {
                // The sum is halved, so that it fits. Its top two bits differ if it saturates.
                let (products, addends) = (self.wide_products(b, c, true), self.widened(a, true));
                let half_unit = u64::from(rounding == FixedRounding::NearestUp) * size.sign_bit() / 2;
                let (half_unit, point) = (self.splat_constant(size.doubled(), half_unit), i64::from(size.bits() - 1));
                let sums = [0, 1].map(|part| {
                    let addend = self.ins().ishl_imm_u(addends[part], point);
                    let rounded = self.ins().iadd(addend, half_unit);
                    self.add_or_subtract(rounded, products[part], subtract)
                });
                let doubled = sums.map(|sum| self.ins().iadd(sum, sum));
                let [halved, result] = [sums, doubled].map(|wide| self.high_halves(wide, size));
                let tops = self.ins().bxor(halved, result);
                let saturates = self.negative_lanes(size, tops);
                doubts.unusual = self.gathered(doubts.unusual, saturates, doubts.active);
                result
            }
            Div { by_zero } => self.quotients([a, b], signed, by_zero),
            Abs => self.ins().iabs(a),
            AbsDiff => {
                let (high, low) = (self.maximum(a, b, signed), self.minimum(a, b, signed));
                self.ins().isub(high, low)
            }
            Min => self.minimum(a, b, signed),
            Max => self.maximum(a, b, signed),
            And => self.ins().band(a, b),
            Or => self.ins().bor(a, b),
            Xor => self.ins().bxor(a, b),
            AndNot => self.ins().band_not(a, b),
            OrNot => self.ins().bor_not(a, b),
            BitSelect => self.ins().bitselect(a, b, c),
            AnyBitsShared => {
                let (shared, zero) = (self.ins().band(a, b), self.splat_constant(size, 0));
                self.ins().icmp(IntCC::NotEqual, shared, zero)
            }
            Equal => self.ins().icmp(IntCC::Equal, a, b),
            NotEqual => self.ins().icmp(IntCC::NotEqual, a, b),
            Less => self.ins().icmp(by_sign(IntCC::SignedLessThan, IntCC::UnsignedLessThan), a, b),
            LessOrEqual => self.ins().icmp(by_sign(IntCC::SignedLessThanOrEqual, IntCC::UnsignedLessThanOrEqual), a, b),
            SaturatingAdd | SaturatingSub => {
                let wrapped = self.add_or_subtract(a, b, op == SaturatingSub);
                let result = self.saturating(size, signed, [a, b, wrapped], op == SaturatingSub);
                self.noting_saturation(result, wrapped, doubts)
            }
            SaturatingAbs => {
                // Only the lowest number stays negative, and one less than that is the highest.
                let wrapped = self.ins().iabs(a);
                let overflowed = self.negative_lanes(size, wrapped);
                let result = self.ins().iadd(wrapped, overflowed);
                self.noting_saturation(result, wrapped, doubts)
            }
            Clamp => {
                let raised = self.maximum(a, b, signed);
                let clamped = self.minimum(raised, c, signed);
                self.noting_saturation(clamped, a, doubts)
            }
            AddWithCarry { subtract } => {
                let sum = self.add_or_subtract(a, b, subtract);
                self.add_or_subtract(sum, c, !subtract)
            }
            CarryOut { subtract } => {
                let sum = self.integer_lanes(AddWithCarry { subtract }, size, signed, [a, b, c], scalar, doubts);
                self.carries(size, [a, b, sum], subtract)
            }
            HalvingAdd(_) | HalvingSub(_) => {
                let (differing, one) = (self.ins().bxor(a, b), self.constant(1));
                let half = self.shift_lanes_right(differing, one, signed);
                let (from, taken) = match op {
                    HalvingAdd(FixedRounding::NearestUp) => (self.ins().bor(a, b), half),
                    HalvingAdd(_) => (self.ins().band(a, b), half),
                    _ => (half, self.ins().band_not(b, a)),
                };
                self.add_or_subtract(from, taken, op != HalvingAdd(FixedRounding::Down))
            }
            ShiftLeft | ShiftRight => {
                // Hosts take the amount modulo the width.
                let [last, ones, zero] =
                    [u64::from(size.bits() - 1), u64::MAX, 0].map(|constant| self.constant(constant));
                let is_within = self.compare(Relation::BelowOrEqual, scalar, last);
                if op == ShiftRight && signed {
                    let amount = self.select(is_within, scalar, last);
                    return self.ins().sshr(a, amount);
                }
                let shifted = if op == ShiftLeft { self.ins().ishl(a, scalar) } else { self.ins().ushr(a, scalar) };
                if self.known(is_within) == Some(1) {
                    return shifted;
                }
                let kept = self.select(is_within, ones, zero);
                let kept = self.repeated(size, kept);
                self.ins().band(shifted, kept)
            }
            RotateRight => {
                let rest = self.ins().ineg(scalar);
                let (low, high) = (self.ins().ushr(a, scalar), self.ins().ishl(a, rest));
                self.ins().bor(low, high)
            }
            FieldMulAdd { field, index, signed, subtract } => {
                let product = self.field_product([b, c], [size, field], index, signed);
                self.add_or_subtract(a, product, subtract)
            }
            Dot { ways: 2, signed: [true, true] } => {
                let [b, c] = [b, c].map(|pairs| self.bitcast(I16X8, pairs));
                let products = self.pair_products(b, c);
                self.ins().iadd(a, products)
            }
            Dot { ways, signed } if ways == 2 || size == Size::D => (0..ways).fold(a, |sum, index| {
                let product = self.field_product([b, c], [size, Size::H], index, signed);
                self.ins().iadd(sum, product)
            }),
            Dot { signed, .. } => {
                let [b, c] =
                    [(b, signed[0]), (c, signed[1])].map(|(bytes, signed)| self.even_and_odd_bytes(bytes, signed));
                b.into_iter().zip(c).fold(a, |sum, (b, c)| {
                    let products = self.pair_products(b, c);
                    self.ins().iadd(sum, products)
                })
            }
            _ => unreachable!("hosts have no instructions for {op:?}"),
        }
    }

    fn add_or_subtract(&mut self, a: Value, b: Value, subtract: bool) -> Value {
        if subtract { self.ins().isub(a, b) } else { self.ins().iadd(a, b) }
    }

    fn shift_lanes_right(&mut self, lanes: Value, amount: Value, signed: bool) -> Value {
        if signed { self.ins().sshr(lanes, amount) } else { self.ins().ushr(lanes, amount) }
    }

    fn negative_lanes(&mut self, size: Size, lanes: Value) -> Value {
        let zero = self.splat_constant(size, 0);
        self.ins().icmp(IntCC::SignedLessThan, lanes, zero)
    }

    /// The lanes in which a sum carried, or a difference borrowed.
    fn carries(&mut self, size: Size, [a, b, result]: [Value; 3], subtract: bool) -> Value {
        let (differing, inverted) = (self.ins().bxor(a, b), self.ins().bnot(result));
        let (if_differing, if_same) = if subtract { (b, result) } else { (inverted, b) };
        let tops = self.ins().bitselect(differing, if_differing, if_same);
        self.negative_lanes(size, tops)
    }

    /// Hosts saturate only narrow lanes.
    fn saturating(&mut self, size: Size, signed: bool, [a, b, wrapped]: [Value; 3], subtract: bool) -> Value {
        match (size <= Size::H, signed, subtract) {
            (true, true, false) => self.ins().sadd_sat(a, b),
            (true, true, true) => self.ins().ssub_sat(a, b),
            (true, false, false) => self.ins().uadd_sat(a, b),
            (true, false, true) => self.ins().usub_sat(a, b),
            (false, false, _) => {
                let carried = self.carries(size, [a, b, wrapped], subtract);
                if subtract { self.ins().band_not(wrapped, carried) } else { self.ins().bor(wrapped, carried) }
            }
            (false, true, _) => {
                let (differing, changed) = (self.ins().bxor(a, b), self.ins().bxor(a, wrapped));
                let tops = if subtract {
                    self.ins().band(changed, differing)
                } else {
                    self.ins().band_not(changed, differing)
                };
                let (overflowed, was_negative) = (self.negative_lanes(size, tops), self.negative_lanes(size, a));
                let highest = self.splat_constant(size, size.sign_bit() - 1);
                let limit = self.ins().bxor(highest, was_negative);
                self.ins().bitselect(overflowed, limit, wrapped)
            }
        }
    }

    /// Hosts multiply no bytes, so those go as the even and the odd ones of wider lanes.
    pub fn product(&mut self, size: Size, a: Value, b: Value) -> Value {
        if size != Size::B {
            return self.ins().imul(a, b);
        }
        let ([a, b], low) = ([a, b].map(|bytes| self.bitcast(I16X8, bytes)), self.splat_constant(Size::H, 0xff));
        let (high_a, high_b) = (self.ins().ushr_imm_u(a, 8), self.ins().band_not(b, low));
        let (even, odd) = (self.ins().imul(a, b), self.ins().imul(high_a, high_b));
        self.blend(low, even, odd)
    }

    /// Of doublewords, which hosts divide one at a time. They trap on a divisor of 0, and some dividends of -1.
    fn quotients(&mut self, [a, b]: [Value; 2], signed: bool, by_zero: i8) -> Value {
        let [zero, one, minus_one, by_zero] = [0, 1, -1, by_zero].map(|lane| self.splat_constant(Size::D, lane as u64));
        let is_zero = self.ins().icmp(IntCC::Equal, b, zero);
        let negates = if signed { self.ins().icmp(IntCC::Equal, b, minus_one) } else { zero };
        let is_trap = self.ins().bor(is_zero, negates);
        let divisors = self.ins().bitselect(is_trap, one, b);
        let quotients = (0..2).fold(a, |quotients, lane| {
            let [a, b] = [a, divisors].map(|lanes| self.ins().extractlane(lanes, lane));
            let quotient = if signed { self.ins().sdiv(a, b) } else { self.ins().udiv(a, b) };
            self.ins().insertlane(quotients, quotient, lane)
        });
        let flipped = self.ins().bxor(quotients, negates);
        let with_sign = self.ins().isub(flipped, negates);
        self.ins().bitselect(is_zero, by_zero, with_sign)
    }

    /// Multiplies one byte or halfword of each lane. The product fits a word, and hosts are slow with anything wider.
    fn field_product(&mut self, factors: [Value; 2], [size, field]: [Size; 2], index: u8, signed: [bool; 2]) -> Value {
        let (first, bits) = (u32::from(index) * field.bits(), field.bits());
        let [a, b] = [0, 1].map(|which| {
            let words = self.bitcast(I32X4, factors[which]);
            let (top, unused) = (self.ins().ishl_imm_u(words, i64::from(32 - first % 32 - bits)), (32 - bits).into());
            let unused = self.constant(unused);
            self.shift_lanes_right(top, unused, signed[which])
        });
        let products = self.ins().imul(a, b);
        if size == Size::S {
            return products;
        }
        let packed = self.gather(|byte| Some((products, (byte / 4 * 8 + first / 32 * 4 + byte % 4) % PIECE)));
        let packed = self.bitcast(I32X4, packed);
        self.widened(packed, signed != [false; 2])[0]
    }

    fn minimum(&mut self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.ins().smin(a, b) } else { self.ins().umin(a, b) }
    }

    fn maximum(&mut self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.ins().smax(a, b) } else { self.ins().umax(a, b) }
    }

    fn noting_saturation(&mut self, result: Value, unsaturated: Value, doubts: &mut Doubts) -> Value {
        let differs = self.ins().bxor(result, unsaturated);
        doubts.saturated = self.gathered(doubts.saturated, differs, doubts.active);
        result
    }

    fn even_and_odd_bytes(&mut self, bytes: Value, signed: bool) -> [Value; 2] {
        let pairs = self.bitcast(I16X8, bytes);
        let tops = [self.ins().ishl_imm_u(pairs, 8), pairs];
        tops.map(|top| if signed { self.ins().sshr_imm_u(top, 8) } else { self.ins().ushr_imm_u(top, 8) })
    }

    /// The first half of the lanes and the second, at twice the width.
    fn widened(&mut self, lanes: Value, signed: bool) -> [Value; 2] {
        match signed {
            true => [self.ins().swiden_low(lanes), self.ins().swiden_high(lanes)],
            false => [self.ins().uwiden_low(lanes), self.ins().uwiden_high(lanes)],
        }
    }

    fn wide_products(&mut self, a: Value, b: Value, signed: bool) -> [Value; 2] {
        let [a, b] = [a, b].map(|lanes| self.widened(lanes, signed));
        [0, 1].map(|part| self.ins().imul(a[part], b[part]))
    }

    /// Undoes [`Emitter::widened`], but keeps the top of each wide lane.
    fn high_halves(&mut self, wide: [Value; 2], size: Size) -> Value {
        let bytes = size.bytes() as u32;
        let origin = |byte: u32| (byte / bytes * 2 + 1) * bytes + byte % bytes;
        let tops = self.gather(|byte| Some((wide[(origin(byte) / PIECE) as usize], origin(byte) % PIECE)));
        self.bitcast(vector_type(int_type(size)), tops)
    }

    /// In the form that Cranelift turns into one instruction.
    fn pair_products(&mut self, a: Value, b: Value) -> Value {
        let [low, high] = self.wide_products(a, b, true);
        self.ins().iadd_pairwise(low, high)
    }
}
