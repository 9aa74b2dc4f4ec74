//! Integer arithmetic on one lane, written once for every width and signedness.

use isa_core::Lane;
use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingSub};

pub(crate) trait Int: Lane + PrimInt + WrappingAdd + WrappingSub + WrappingMul {
    const BITS: usize = 8 * size_of::<Self>();
    /// Signed, and twice as wide.
    type Wide: PrimInt + WrappingMul + WrappingAdd + From<bool>;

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

    /// Shifts every bit out if `amount` is the width or more.
    #[inline(always)]
    fn shift_left(self, amount: u64) -> Self {
        if amount < Self::BITS as u64 { self << (amount as usize % Self::BITS) } else { Self::zero() }
    }

    #[inline(always)]
    fn shift_right(self, amount: u64) -> Self {
        let last = Self::BITS - 1;
        if amount < Self::BITS as u64 { self >> (amount as usize % Self::BITS) } else { self >> last >> 1 }
    }

    #[inline(always)]
    fn unsigned(self) -> u64 {
        self.extend() & Self::SIZE.ones()
    }

    #[inline(always)]
    fn is_odd(self) -> bool {
        self & Self::one() != Self::zero()
    }

    /// Rounds a value that has lost a bit worth a half, and perhaps more below it, as `vxrm` encodes the modes.
    #[inline(always)]
    fn rounded(self, half: bool, below: bool, vxrm: u64) -> Self {
        // Without a branch on the mode, the lanes vectorise.
        let [to_up, to_even, to_odd] = [0, 1, 3].map(|mode| vxrm & 3 == mode);
        let up = half & (to_up | to_even & (below | self.is_odd())) | to_odd & !self.is_odd() & (half | below);
        self.wrapping_add(&Self::flag(up))
    }

    #[inline(always)]
    fn shift_right_rounded(self, amount: u64, vxrm: u64) -> Self {
        let kept_half = self.shift_right(amount.wrapping_sub(1));
        let below = kept_half.shift_left(amount.wrapping_sub(1)) != self;
        if amount == 0 { self } else { self.shift_right(amount).rounded(kept_half.is_odd(), below, vxrm) }
    }

    /// Arm's shift by a signed amount: left if it is positive, else right.
    #[inline(always)]
    fn shift_by(self, amount: Self, vxrm: u64, saturating: bool) -> (Self, bool) {
        let amount = Self::SIZE.sign_extend(amount.extend());
        let shifted = self.shift_left(amount as u64);
        let lost = saturating & (shifted.shift_right(amount as u64) != self);
        let limit = if self < Self::zero() { Self::min_value() } else { Self::max_value() };
        match amount {
            ..0 => (self.shift_right_rounded(amount.unsigned_abs(), vxrm), false),
            _ => (if lost { limit } else { shifted }, lost),
        }
    }

    /// `(self * 2^BITS + 2 * product) / 2^BITS`, rounded and saturated: the heart of fixed-point multiplication.
    #[inline(always)]
    fn add_doubled_high(self, product: Self::Wide, vxrm: u64) -> (Self, bool) {
        let (high, low) = (product >> (Self::BITS - 1), Self::from_wide(product));
        let (half, below) = ((low >> (Self::BITS - 2)).is_odd(), low << 2 != Self::zero());
        let rounds_up = Self::from_wide(high).rounded(half, below, vxrm) != Self::from_wide(high);
        Self::saturate(self.wide() + high + <Self::Wide as From<bool>>::from(rounds_up))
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
