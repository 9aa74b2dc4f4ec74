//! Integer arithmetic on one lane, written once for every width and signedness.

use std::hint::select_unpredictable as select;

use isa_core::float::host::INTEGER_WINDOW;
use isa_core::{Lane, Size};
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingSub};

/// Whether all lanes shift by the same amount.
pub(crate) const ALIKE: bool = true;
pub(crate) const EACH: bool = false;

/// One of the bytes or halfwords of a lane.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    shift: usize,
    ones: u64,
    sign: u64,
}

impl Field {
    pub fn new(size: Size, index: u8, signed: bool) -> Field {
        Field {
            shift: usize::from(index) * size.bits() as usize,
            ones: size.ones(),
            sign: size.sign_bit() * u64::from(signed),
        }
    }

    #[inline(always)]
    fn of<T: Int>(self, lane: T) -> T {
        let [ones, sign] = [T::wrap(self.ones & 0xffff), T::wrap(self.sign & 0xffff)];
        (lane.unsigned_shr((self.shift % T::BITS) as u32) & ones ^ sign).wrapping_sub(&sign)
    }

    /// The product of this field of `a` and the `other` field of `b`.
    #[inline(always)]
    pub fn times<T: Int>(self, a: T, other: Field, b: T, negated: bool) -> T {
        (self.of(a).wrapping_mul(&other.of(b)) ^ T::mask(negated)).wrapping_sub(&T::mask(negated))
    }
}

pub(crate) trait Int: Lane + PrimInt + AsPrimitive<f64> + WrappingAdd + WrappingSub + WrappingMul {
    const BITS: usize = 8 * size_of::<Self>();
    /// Signed, and twice as wide.
    type Wide: PrimInt + WrappingMul + WrappingAdd;

    fn wide(self) -> Self::Wide;
    fn from_wide(wide: Self::Wide) -> Self;

    /// The same bits read with the other signedness.
    fn other_sign(self) -> Self::Wide;

    #[inline(always)]
    fn flag(set: bool) -> Self {
        Self::wrap(set.into())
    }

    /// The nearest value in range, and whether that is another one.
    #[inline(always)]
    fn saturate(wide: Self::Wide) -> (Self, bool) {
        let clamped = wide.max(Self::min_value().wide()).min(Self::max_value().wide());
        (Self::from_wide(clamped), clamped != wide)
    }

    /// The high half of the product. Hosts multiply vectors of at most 32 bits into twice the width.
    #[inline(always)]
    fn high_product(self, other: Self) -> Self {
        if Self::BITS < 64 {
            return Self::from_wide(self.wide().wrapping_mul(&other.wide()) >> Self::BITS);
        }
        let halves = |value: u64| [value & 0xffff_ffff, value >> 32];
        let ([a0, a1], [b0, b1]) = (halves(self.extend()), halves(other.extend()));
        let [first, second] = [a0 * b1, a1 * b0].map(halves);
        let carry = (((a0 * b0) >> 32) + first[0] + second[0]) >> 32;
        let excess = |a: Self, b: Self| Self::mask(a < Self::zero()) & b;
        let unsigned = Self::wrap(a1 * b1 + first[1] + second[1] + carry);
        unsigned.wrapping_sub(&excess(self, other)).wrapping_sub(&excess(other, self))
    }

    /// Shifts or rotates by `amount` modulo the width. Hosts shift narrow lanes only all alike, so those otherwise go
    /// by one bit of the amount at a time.
    #[inline(always)]
    fn shifted<const ALIKE: bool>(self, amount: Self, shift: impl Fn(Self, usize) -> Self) -> Self {
        if ALIKE || Self::BITS > 16 {
            return shift(self, amount.extend() as usize % Self::BITS);
        }
        let mut value = self;
        for step in [1, 2, 4, 8] {
            if step < Self::BITS {
                value = select(amount & Self::wrap(step as u64) == Self::zero(), value, shift(value, step));
            }
        }
        value
    }

    #[inline(always)]
    fn is_below_width(self) -> bool {
        self & !Self::wrap(Self::BITS as u64 - 1) == Self::zero()
    }

    /// Shifts every bit out if `amount` is the width or more.
    #[inline(always)]
    fn shift_left<const ALIKE: bool>(self, amount: Self) -> Self {
        self.shifted::<ALIKE>(amount, |value, by| value << by) & Self::mask(amount.is_below_width())
    }

    #[inline(always)]
    fn shift_right<const ALIKE: bool>(self, amount: Self) -> Self {
        let shifted = self.shifted::<ALIKE>(amount, |value, by| value >> by);
        select(amount.is_below_width(), shifted, self >> (Self::BITS - 1) >> 1)
    }

    #[inline(always)]
    fn is_odd(self) -> bool {
        self & Self::one() != Self::zero()
    }

    /// What rounding adds to a value that has lost a bit worth a half, and perhaps more below it. Those two are the
    /// lowest bits of `half` and `below`, and the mode is as `vxrm` encodes it.
    #[inline(always)]
    fn carry_of_rounding(self, half: Self, below: Self, vxrm: u64) -> Self {
        // Without a branch on the mode, the lanes vectorise.
        let in_mode = |mode| Self::flag(vxrm & 3 == mode);
        half & (in_mode(0) | in_mode(1) & (below | self)) | in_mode(3) & !self & (half | below)
    }

    #[inline(always)]
    fn rounded(self, half: Self, below: Self, vxrm: u64) -> Self {
        self.wrapping_add(&self.carry_of_rounding(half, below, vxrm))
    }

    #[inline(always)]
    fn shift_right_rounded<const ALIKE: bool>(self, amount: Self, vxrm: u64) -> Self {
        let one_less = amount.wrapping_sub(&Self::one());
        let kept_half = self.shift_right::<ALIKE>(one_less);
        let below = Self::flag(kept_half.shift_left::<ALIKE>(one_less) != self);
        select(amount == Self::zero(), self, (kept_half >> 1).rounded(kept_half, below, vxrm))
    }

    /// Arm's shift by a signed amount: left if it is positive, else right. It rounds down or to nearest.
    #[inline(always)]
    fn shift_by(self, amount: Self, vxrm: u64, saturating: bool) -> (Self, bool) {
        let (goes_right, left) = (amount.signed_shr(Self::BITS as u32 - 1), self.shift_left::<EACH>(amount));
        // One shift serves both to go right by all but the last bit, and to undo the shift to the left.
        let right = select(saturating, self & goes_right | left, self).shift_right::<EACH>(amount ^ goes_right);
        let lost = Self::mask(right != self) & !goes_right & Self::mask(saturating);
        let limit = select(self < Self::zero(), Self::min_value(), Self::max_value());
        let rounded = (right >> 1).wrapping_add(&(right & Self::flag(vxrm == 0)));
        (rounded & goes_right | limit & lost | left & !lost, lost != Self::zero())
    }

    /// `self` plus or minus the high half of `2 * b * c`, rounded and saturated: the heart of fixed-point multiplication.
    /// The sum is kept in two halves, because hosts do little in lanes of twice the width.
    #[inline(always)]
    fn add_doubled_high(self, b: Self, c: Self, subtract: bool, vxrm: u64) -> (Self, bool) {
        let (sign, negation) = (|value: Self| value >> (Self::BITS - 1), Self::mask(subtract));
        let (low, high) = (b.wrapping_mul(&c), b.high_product(c));
        let high = (high ^ negation).wrapping_sub(&(negation & Self::mask(low == Self::zero())));
        let low = (low ^ negation).wrapping_sub(&negation);
        let term = high << 1 | low.unsigned_shr(Self::BITS as u32 - 1);
        let carry = term.carry_of_rounding(low >> (Self::BITS - 2), Self::flag(low << 2 != Self::zero()), vxrm);
        let sum = self.wrapping_add(&term).wrapping_add(&carry);
        // The bit above the sum, which differs from its sign if it has overflowed.
        let is_negative = sign(self ^ high ^ (self & term | (self ^ term) & !sum));
        (select(is_negative == sign(sum), sum, is_negative ^ Self::max_value()), is_negative != sign(sum))
    }

    /// Anything if `divisor` is zero. Hosts divide vectors only of floats, and a double holds 32 bits with room to spare.
    #[inline(always)]
    fn quotient(self, divisor: Self) -> Self {
        if Self::BITS == 64 {
            return self.checked_div(&divisor).unwrap_or(self);
        }
        let quotient: f64 = self.as_() / divisor.as_();
        Self::wrap((quotient.trunc() + INTEGER_WINDOW).to_bits())
    }

    /// Field `index` of `ways` equal fields.
    #[inline(always)]
    fn part(self, index: usize, ways: usize, signed: bool) -> Self {
        let bits = Self::BITS / ways;
        let top = self << (Self::BITS - bits * (index + 1));
        if signed { top.signed_shr((Self::BITS - bits) as u32) } else { top.unsigned_shr((Self::BITS - bits) as u32) }
    }

    #[inline(always)]
    fn dot(self, other: Self, ways: usize, signed: [bool; 2]) -> Self {
        (0..ways).fold(Self::zero(), |sum, index| {
            sum.wrapping_add(&self.part(index, ways, signed[0]).wrapping_mul(&other.part(index, ways, signed[1])))
        })
    }

    #[inline(always)]
    fn carryless_mul(self, other: Self) -> Self {
        (0..Self::BITS).fold(Self::zero(), |sum, bit| sum ^ (Self::mask((self >> bit).is_odd()) & (other << bit)))
    }
}

macro_rules! ints {
    ($($int:ty: $other:ty, $wide:ty;)*) => {$(
        impl Int for $int {
            type Wide = $wide;

            #[inline(always)]
            fn wide(self) -> $wide {
                self.into()
            }

            #[inline(always)]
            fn from_wide(wide: $wide) -> Self {
                wide as $int
            }

            #[inline(always)]
            fn other_sign(self) -> $wide {
                (self as $other).into()
            }
        }
    )*};
}
ints! {
    u8: i8, i16; u16: i16, i32; u32: i32, i64; u64: i64, i128;
    i8: u8, i16; i16: u16, i32; i32: u32, i64; i64: u64, i128;
}
