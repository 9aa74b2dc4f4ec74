//! Integer arithmetic on one lane, written once for every width and signedness.

use std::hint::select_unpredictable as select;

use isa_core::{Lane, Size};
use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingSub};

/// Whether all lanes shift by the same amount.
pub(crate) const ALIKE: bool = true;
pub(crate) const EACH: bool = false;

/// One of the bytes or halfwords of a lane.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    shift: usize,
    ones: i32,
    sign: i32,
}

impl Field {
    pub fn new(size: Size, index: u8, signed: bool) -> Field {
        let sign = if signed { size.sign_bit() } else { 0 };
        Field { shift: usize::from(index) * size.bits() as usize, ones: size.ones() as i32, sign: sign as i32 }
    }

    #[inline(always)]
    pub fn of<T: Int>(self, lane: T) -> i32 {
        (lane.unsigned_shr((self.shift % T::BITS) as u32).extend() as i32 & self.ones ^ self.sign) - self.sign
    }
}

pub(crate) trait Int: Lane + PrimInt + WrappingAdd + WrappingSub + WrappingMul {
    const BITS: usize = 8 * size_of::<Self>();
    /// Signed, and twice as wide.
    type Wide: PrimInt + WrappingMul + WrappingAdd;

    fn wide(self) -> Self::Wide;
    fn from_wide(wide: Self::Wide) -> Self;

    /// The same bits read with the other signedness.
    fn other_sign(self) -> Self::Wide;

    #[inline(always)]
    fn flag(set: bool) -> Self {
        Self::truncate(set.into())
    }

    /// The nearest value in range, and whether that is another one.
    #[inline(always)]
    fn saturate(wide: Self::Wide) -> (Self, bool) {
        let clamped = wide.max(Self::min_value().wide()).min(Self::max_value().wide());
        (Self::from_wide(clamped), clamped != wide)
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
                value = select(amount & Self::truncate(step as u64) == Self::zero(), value, shift(value, step));
            }
        }
        value
    }

    #[inline(always)]
    fn is_below_width(self) -> bool {
        self & !Self::truncate(Self::BITS as u64 - 1) == Self::zero()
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

    /// Arm's shift by a signed amount: left if it is positive, else right.
    #[inline(always)]
    fn shift_by(self, amount: Self, rounds: bool, saturating: bool) -> (Self, bool) {
        let (goes_right, left) = (amount.signed_shr(Self::BITS as u32 - 1), self.shift_left::<EACH>(amount));
        // One shift serves both to go right by all but the last bit, and to undo the shift to the left.
        let right = (self & goes_right | left).shift_right::<EACH>(amount ^ goes_right);
        let lost = Self::mask(right != self) & !goes_right & Self::mask(saturating);
        let limit = if self < Self::zero() { Self::min_value() } else { Self::max_value() };
        let rounded = (right >> 1).wrapping_add(&(right & Self::flag(rounds)));
        (rounded & goes_right | limit & lost | left & !lost, lost != Self::zero())
    }

    /// `(self * 2^BITS + 2 * product) / 2^BITS`, rounded and saturated: the heart of fixed-point multiplication.
    #[inline(always)]
    fn add_doubled_high(self, product: Self::Wide, vxrm: u64) -> (Self, bool) {
        let (high, low) = (product >> (Self::BITS - 1), Self::from_wide(product));
        let (half, below) = (low >> (Self::BITS - 2), Self::flag(low << 2 != Self::zero()));
        let sum = self.wide() + high + Self::from_wide(high).carry_of_rounding(half, below, vxrm).wide();
        // The sum is at most one bit too long.
        let (wrapped, limit) = (Self::from_wide(sum), Self::from_wide(sum >> (2 * Self::BITS - 1)) ^ Self::max_value());
        let overflows = Self::from_wide(sum >> Self::BITS) != wrapped >> (Self::BITS - 1);
        (select(overflows, limit, wrapped), overflows)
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
