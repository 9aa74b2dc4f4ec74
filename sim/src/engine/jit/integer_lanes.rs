//! Integer arithmetic on one piece of a vector.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::IntOp::{self, *};
use isa::{FixedRounding, Relation, Size};

use super::emit::Emitter;
use super::lanes::Doubts;

/// Whether [`Emitter::integer_lanes`] can do it. `is_uniform` says that the second operand is a scalar.
pub fn has_integer_instructions(op: IntOp, size: Size, is_uniform: bool) -> bool {
    size < Size::Q
        && match op {
            Move | Add | Sub | Mul | MulAdd | MulSub | Abs | AbsDiff | Min | Max => true,
            And | Or | Xor | AndNot | OrNot | BitSelect | AnyBitsShared | Equal | NotEqual | Less | LessOrEqual => true,
            SaturatingAdd | SaturatingSub | SaturatingAbs | Clamp | AddWithCarry { .. } | CarryOut { .. } => true,
            SaturatingAddMixed | SaturatingSubMixed | SaturatingShiftLeft | MulHigh => true,
            HalvingAdd(rounding) | DoublingMulAddHigh { rounding, .. } => rounding != FixedRounding::Dynamic,
            HalvingSub(rounding) => rounding == FixedRounding::Down,
            ShiftLeft | ShiftRight | RotateRight => is_uniform,
            Div { .. } => size == Size::D,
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
                self.add_doubled_high(size, [a, b, c], rounding, subtract, doubts)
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
            SaturatingAddMixed | SaturatingSubMixed => {
                // Flipping its top bit moves `a` into the range of the other signedness.
                let top = self.splat_constant(size, size.sign_bit());
                let (moved, op) =
                    (self.ins().bxor(a, top), if op == SaturatingAddMixed { SaturatingAdd } else { SaturatingSub });
                let result = self.integer_lanes(op, size, !signed, [moved, b, c], scalar, doubts);
                self.ins().bxor(result, top)
            }
            SaturatingShiftLeft => {
                let shifted = self.ins().ishl(a, scalar);
                let undone = self.shift_lanes_right(shifted, scalar, signed);
                let fits = self.ins().icmp(IntCC::Equal, undone, a);
                self.noting_saturation(undone, a, doubts);
                let limit = if signed { self.limit_by_sign(size, a) } else { self.splat_constant(size, size.ones()) };
                self.ins().bitselect(fits, shifted, limit)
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
            Dot { ways, signed } => self.dot([a, b, c], size, ways, signed),
            _ => unreachable!("hosts have no instructions for {op:?}"),
        }
    }

    /// The sum is halved, so that it fits. Its top two bits differ if it saturates.
    fn add_doubled_high(
        &mut self,
        size: Size,
        [a, b, c]: [Value; 3],
        rounding: FixedRounding,
        subtract: bool,
        doubts: &mut Doubts,
    ) -> Value {
        let half_unit = u64::from(rounding == FixedRounding::NearestUp) * size.sign_bit() / 2;
        let (half_unit, products) = (self.wide_constant(size, half_unit), self.wide_products(b, c, true));
        let mut sums = products.map(|product| self.add_or_subtract(half_unit, product, subtract));
        let is_bare_product = !subtract && self.is_zero_vector(a);
        if !is_bare_product {
            for (sum, addend) in sums.iter_mut().zip(self.widened(a, true)) {
                let addend = self.ins().ishl_imm_u(addend, i64::from(size.bits() - 1));
                *sum = self.ins().iadd(*sum, addend);
            }
        }
        let doubled = sums.map(|sum| self.ins().iadd(sum, sum));
        let result = self.high_halves(doubled, size);
        if is_bare_product {
            // Only the square of the lowest number saturates, and nothing else gives that number.
            let lowest = self.splat_constant(size, size.sign_bit());
            let saturates = self.ins().icmp(IntCC::Equal, result, lowest);
            let limited = self.ins().bxor(result, saturates);
            return self.noting_saturation(limited, result, doubts);
        }
        let halved = self.high_halves(sums, size);
        let tops = self.ins().bxor(halved, result);
        let (saturates, limit) = (self.negative_lanes(size, tops), self.limit_by_sign(size, halved));
        doubts.saturated = self.gathered(doubts.saturated, saturates, doubts.active);
        self.ins().bitselect(saturates, limit, result)
    }

    fn add_or_subtract(&mut self, a: Value, b: Value, subtract: bool) -> Value {
        if subtract { self.ins().isub(a, b) } else { self.ins().iadd(a, b) }
    }

    pub fn shift_lanes_right(&mut self, lanes: Value, amount: Value, signed: bool) -> Value {
        if signed { self.ins().sshr(lanes, amount) } else { self.ins().ushr(lanes, amount) }
    }

    fn negative_lanes(&mut self, size: Size, lanes: Value) -> Value {
        let zero = self.splat_constant(size, 0);
        self.ins().icmp(IntCC::SignedLessThan, lanes, zero)
    }

    /// The lowest signed number where a lane is negative, and the highest elsewhere.
    fn limit_by_sign(&mut self, size: Size, lanes: Value) -> Value {
        let (highest, is_negative) = (self.splat_constant(size, size.sign_bit() - 1), self.negative_lanes(size, lanes));
        self.ins().bxor(highest, is_negative)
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
                let (overflowed, limit) = (self.negative_lanes(size, tops), self.limit_by_sign(size, a));
                self.ins().bitselect(overflowed, limit, wrapped)
            }
        }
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
}
