//! Integer operations, one lane expression each.

use std::hint::select_unpredictable as select;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8};
use isa_core::{Builder, Chunk, Cpu, FixedRounding, InlineOp, IntOp, Kernel, Lane, Loc, Reg, Size};
use num_traits::PrimInt;

use crate::active::any_active;
use crate::map::{ChunkOp, Map};
use crate::scalar::{ALIKE, EACH, Field, Int};
use crate::{Lanes, Source, with_sign, with_size, with_types};

/// What is the same for every lane.
#[derive(Clone, Copy)]
struct Uniform {
    scalar: u64,
    vxrm: u64,
}

impl Uniform {
    #[inline(always)]
    fn mode(self, rounding: FixedRounding) -> u64 {
        select(rounding == FixedRounding::Dynamic, self.vxrm, 2 * u64::from(rounding == FixedRounding::Down))
    }

    /// The scalar as the amount of a shift. All amounts beyond the width do the same.
    #[inline(always)]
    fn amount<T: Int>(self) -> T {
        T::wrap(self.scalar.min(T::BITS as u64 + 1))
    }
}

struct Wrapping<F>(F);

impl<T: Lane, F: Fn(T, T, T, Uniform) -> T + Send + Sync + 'static> ChunkOp<T> for Wrapping<F> {
    #[inline(always)]
    fn apply<S: Simd>(&self, _: S, cpu: &mut Cpu, [a, b, c]: [Chunk; 3], scalar: u64, _: Option<Chunk>) -> Chunk {
        let uniform = Uniform { scalar, vxrm: cpu[Reg::VXRM] };
        T::chunk(
            #[inline(always)]
            |index| self.0(T::of(&a, index), T::of(&b, index), T::of(&c, index), uniform),
        )
    }
}

struct Saturating<F>(F);

impl<T: Lane, F: Fn(T, T, T, Uniform) -> (T, bool) + Send + Sync + 'static> ChunkOp<T> for Saturating<F> {
    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        operands: [Chunk; 3],
        scalar: u64,
        partial: Option<Chunk>,
    ) -> Chunk {
        let ([a, b, c], uniform) = (operands, Uniform { scalar, vxrm: cpu[Reg::VXRM] });
        let mut saturated: T::Chunk = bytemuck::Zeroable::zeroed();
        let result = T::chunk(
            #[inline(always)]
            |index| {
                let (value, flag) = self.0(T::of(&a, index), T::of(&b, index), T::of(&c, index), uniform);
                saturated.as_mut()[index] = T::mask(flag);
                value
            },
        );
        cpu[Reg::SATURATED] |= u64::from(any_active(simd, bytemuck::cast(saturated), partial));
        result
    }
}

/// Four products of bytes for each word. It holds the bits of each factor's sign extension to keep.
struct ByteDot([i16; 2]);

impl ChunkOp<u32> for ByteDot {
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, _: &mut Cpu, [sums, b, c]: [Chunk; 3], _: u64, _: Option<Chunk>) -> Chunk {
        let [b, c] = [i16x16::load_array(simd, bytemuck::cast(b)), i16x16::load_array(simd, bytemuck::cast(c))];
        let even = simd.pairwise_dot_product_i16x16(b << 8 >> 8 & self.0[0], c << 8 >> 8 & self.0[1]);
        let odd = simd.pairwise_dot_product_i16x16(b >> 8 & self.0[0], c >> 8 & self.0[1]);
        bytemuck::cast(*(i32x8::load_array(simd, bytemuck::cast(sums)) + even + odd))
    }
}

fn kernel(op: IntOp, map: Map, uniform_shift: bool) -> Kernel {
    use IntOp::*;
    let Lanes { size, signed, .. } = map.extent.lanes;
    macro_rules! lane {
        ($wrapper:ident, $T:ident, $closure:expr) => {
            map.kernel::<$T>($wrapper(typed::<$T, _, _>(
                #[inline(always)]
                $closure,
            )))
        };
    }
    macro_rules! bits {
        ($T:ident, $closure:expr) => { with_size!(size, $T => lane!(Wrapping, $T, $closure)) };
    }
    macro_rules! number {
        ($T:ident, $closure:expr) => { with_sign!(size, signed, $T => lane!(Wrapping, $T, $closure)) };
    }
    macro_rules! saturating {
        ($T:ident, $closure:expr) => { with_sign!(size, signed, $T => lane!(Saturating, $T, $closure)) };
    }
    macro_rules! always_signed {
        ($wrapper:ident, $T:ident, $closure:expr) => {
            with_types!(size, [i8, i16, i32, i64], $T => lane!($wrapper, $T, $closure))
        };
    }
    match op {
        Move => bits!(T, |a, _, _, _| a),
        Add => bits!(T, |a, b, _, _| a.wrapping_add(b)),
        Sub => bits!(T, |a, b, _, _| a.wrapping_sub(b)),
        Mul => bits!(T, |a, b, _, _| a.wrapping_mul(b)),
        MulAdd => bits!(T, |a, b, c, _| a.wrapping_add(b.wrapping_mul(c))),
        MulSub => bits!(T, |a, b, c, _| a.wrapping_sub(b.wrapping_mul(c))),
        MulHigh => number!(T, |a, b, _, _| a.high_product(b)),
        MulHighMixed => always_signed!(Wrapping, T, |a, b, _, _| T::from_wide((a.wide() * b.other_sign()) >> T::BITS)),
        CarrylessMul => bits!(T, |a, b, _, _| Int::carryless_mul(a, b)),
        Div { by_zero } => number!(T, move |a, b, _, _| select(b == 0, by_zero as T, a.quotient(b))),
        Rem => number!(T, |a, b, _, _| a.wrapping_sub(a.quotient(b).wrapping_mul(b))),
        Min => number!(T, |a, b, _, _| a.min(b)),
        Max => number!(T, |a, b, _, _| a.max(b)),
        Abs => always_signed!(Wrapping, T, |a, _, _, _| a.wrapping_abs()),
        AbsDiff => number!(T, |a, b, _, _| a.max(b).wrapping_sub(a.min(b))),
        And => bits!(T, |a, b, _, _| a & b),
        Or => bits!(T, |a, b, _, _| a | b),
        Xor => bits!(T, |a, b, _, _| a ^ b),
        AndNot => bits!(T, |a, b, _, _| a & !b),
        OrNot => bits!(T, |a, b, _, _| a | !b),
        BitSelect => bits!(T, |a, b, c, _| a & b | !a & c),
        Equal => bits!(T, |a, b, _, _| T::mask(a == b)),
        NotEqual => bits!(T, |a, b, _, _| T::mask(a != b)),
        Less => number!(T, |a, b, _, _| T::mask(a < b)),
        LessOrEqual => number!(T, |a, b, _, _| T::mask(a <= b)),
        AnyBitsShared => bits!(T, |a, b, _, _| T::mask(a & b != 0)),
        ShiftLeft if uniform_shift => bits!(T, |a, _, _, all| a.shift_left::<ALIKE>(all.amount())),
        ShiftLeft => bits!(T, |a, b, _, _| a.shift_left::<EACH>(b)),
        ShiftRight if uniform_shift => number!(T, |a, _, _, all| a.shift_right::<ALIKE>(all.amount())),
        ShiftRight => number!(T, |a, b, _, _| a.shift_right::<EACH>(b)),
        ShiftRightRounded(mode) if uniform_shift => {
            number!(T, move |a, _, _, all| a.shift_right_rounded::<ALIKE>(all.amount(), all.mode(mode)))
        }
        ShiftRightRounded(mode) => number!(T, move |a, b, _, all| a.shift_right_rounded::<EACH>(b, all.mode(mode))),
        ShiftBy { rounding, saturating: true } => {
            saturating!(T, move |a, b, _, all| a.shift_by(b, all.mode(rounding), true))
        }
        ShiftBy { rounding, .. } => number!(T, move |a, b, _, all| a.shift_by(b, all.mode(rounding), false).0),
        RotateRight => bits!(T, |a, b, _, _| a.shifted::<EACH>(b, |value, by| value.rotate_right(by as u32))),
        CountOnes => bits!(T, |a, _, _, _| T::wrap(a.count_ones().into())),
        LeadingZeros => bits!(T, |a, _, _, _| T::wrap(a.leading_zeros().into())),
        TrailingZeros => bits!(T, |a, _, _, _| T::wrap(a.trailing_zeros().into())),
        LeadingSigns => bits!(T, |a, _, _, _| T::wrap(((a ^ a.signed_shr(1)).leading_zeros() - 1).into())),
        ReverseBits => bits!(T, |a, _, _, _| a.reverse_bits()),
        SwapBytes => bits!(T, |a, _, _, _| a.swap_bytes()),
        SaturatingAdd => saturating!(T, |a, b, _, _| (a.saturating_add(b), a.saturating_add(b) != a.wrapping_add(b))),
        SaturatingSub => saturating!(T, |a, b, _, _| (a.saturating_sub(b), a.saturating_sub(b) != a.wrapping_sub(b))),
        SaturatingAddMixed => saturating!(T, |a, b, _, _| T::saturate(a.wide() + b.other_sign())),
        SaturatingSubMixed => saturating!(T, |a, b, _, _| T::saturate(a.wide() - b.other_sign())),
        SaturatingAbs => always_signed!(Saturating, T, |a, _, _, _| (a.saturating_abs(), a == T::MIN)),
        SaturatingShiftLeft => kernel(ShiftBy { rounding: FixedRounding::Down, saturating: true }, map, uniform_shift),
        Clamp => saturating!(T, |a, b, c, _| (a.max(b).min(c), a.max(b).min(c) != a)),
        HalvingAdd(mode) => {
            number!(T, move |a, b, _, all| (a & b).wrapping_add((a ^ b) >> 1).rounded(a ^ b, 0, all.mode(mode)))
        }
        HalvingSub(mode) => {
            number!(T, move |a, b, _, all| ((a ^ b) >> 1).wrapping_sub(!a & b).rounded(a ^ b, 0, all.mode(mode)))
        }
        DoublingMulAddHigh { rounding, subtract } => always_signed!(Saturating, T, move |a, b, c, all| {
            a.add_doubled_high(b, c, subtract, all.mode(rounding))
        }),
        Dot { ways: 2, signed } => lane!(Wrapping, u32, move |a, b, c, _| a.wrapping_add(b.dot(c, 2, signed))),
        Dot { signed, .. } if size == Size::S => {
            map.kernel(ByteDot(signed.map(|signed| if signed { -1 } else { 0xff })))
        }
        Dot { signed: [true, true], .. } => lane!(Wrapping, u64, |a, b, c, _| a.wrapping_add(b.dot(c, 4, [true; 2]))),
        Dot { .. } => lane!(Wrapping, u64, |a, b, c, _| a.wrapping_add(b.dot(c, 4, [false; 2]))),
        FieldMulAdd { field, index, signed, subtract } => {
            let [of_b, of_c] = signed.map(|signed| Field::new(field, index, signed));
            bits!(T, move |a, b, c, _| a.wrapping_add(of_b.times(b, of_c, c, subtract)))
        }
        AddWithCarry { subtract: false } => bits!(T, |a, b, c, _| a.wrapping_add(b).wrapping_sub(c)),
        AddWithCarry { subtract: true } => bits!(T, |a, b, c, _| a.wrapping_sub(b).wrapping_add(c)),
        CarryOut { subtract: false } => bits!(T, |a, b, c, _| T::mask((!a < b) | ((!a == b) & (c != 0)))),
        CarryOut { subtract: true } => bits!(T, |a, b, c, _| T::mask((a < b) | ((a == b) & (c != 0)))),
    }
}

/// Gives a closure's parameters their types.
fn typed<T, R, F: Fn(T, T, T, Uniform) -> R>(closure: F) -> F {
    closure
}

impl Lanes {
    pub fn int(self, b: &Builder, op: IntOp, to: Loc, sources: &[Source]) {
        let amount = if let [Source::Vector(_), Source::Scalar(amount)] = *sources { Some(amount) } else { None };
        let known = amount.and_then(|amount| b.known(amount));
        if let (IntOp::ShiftRightRounded(FixedRounding::NearestUp), Some(amount @ 1..)) = (op, known) {
            // Made of operations that hosts have: shift by one less, then halve, rounding up.
            let shifted =
                |from, amount| Source::from(self.compute(b, IntOp::ShiftRight, &[from, b.constant(amount).into()]));
            let doubled = shifted(sources[0], amount - 1);
            return self.int(b, IntOp::Sub, to, &[doubled, shifted(doubled, 1)]);
        }
        let only_goes_left = known.is_some_and(|amount| amount < self.size.bits().into());
        let op = match op {
            IntOp::ShiftBy { saturating: true, .. } if only_goes_left => IntOp::SaturatingShiftLeft,
            _ => op,
        };
        let map = Map::new(b, self, to, sources);
        map.emit(b, kernel(op, map, amount.is_some()), Some(InlineOp::Int { op, signed: self.signed }));
    }

    /// [`Lanes::int`] into scratch space.
    pub fn compute(self, b: &Builder, op: IntOp, sources: &[Source]) -> Loc {
        let to = self.scratch(b);
        self.int(b, op, to, sources);
        to
    }

    /// Applies a function of the zero-extended lanes, for an operation that one instruction alone has. The function
    /// must be `#[inline(always)]` to be vectorised.
    pub fn map(self, b: &Builder, to: Loc, from: Source, lane: impl Fn(u64) -> u64 + Send + Sync + 'static) {
        let map = Map::new(b, self, to, &[from]);
        let kernel = with_size!(self.size, T => map.kernel::<T>(Wrapping(typed::<T, _, _>(
            #[inline(always)]
            move |a, _, _, _| T::wrap(lane(a.extend())),
        ))));
        map.emit(b, kernel, None);
    }

    /// Saturates to the range of a narrower type, leaving the values in these lanes, in scratch space.
    pub fn saturated(self, b: &Builder, from: Loc, size: Size, signed: bool) -> Loc {
        let highest = size.ones() >> u32::from(signed);
        let lowest = if signed && self.signed { !highest } else { 0 };
        self.compute(b, IntOp::Clamp, &[from.into(), b.constant(lowest).into(), b.constant(highest).into()])
    }
}
