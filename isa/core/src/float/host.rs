//! When the host's arithmetic can stand in for the guest's.
//!
//! Hosts round to nearest and their flags are never read. A result is accepted only if the guest would give the same
//! bits and raise nothing new. The tests are free of branches, so that lane kernels vectorise them. An operation without
//! a [`Direction`] rounds to nearest even, and the compiler then drops all work on its error.

use std::hint::select_unpredictable as select;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_traits::PrimInt;

use super::direction::two_sum;
use super::{Direction, Format};
use crate::Lane;

/// Integers below 2^51 appear in the low bits of their sum with this, which converts them without a cast that
/// would have to saturate lane by lane.
pub const INTEGER_WINDOW: f64 = (3u64 << 51) as f64;

pub trait HostFloat:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Bits: Lane + PrimInt;
    const FORMAT: Format;
    const ZERO: Self;
    const MAX: Self;
    /// From here up, the rounding error of a product is itself a normal number.
    const SMALL: Self;

    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn to_f64(self) -> f64;
    fn from_f64(value: f64) -> Self;
    fn mul_add(self, b: Self, addend: Self) -> Self;

    #[inline(always)]
    fn is_infinite(self) -> bool {
        self.abs() > Self::MAX
    }

    /// Far from both overflow and underflow.
    #[inline(always)]
    fn is_ordinary(self) -> bool {
        (self.abs() >= Self::SMALL) & (self.abs() <= Self::MAX)
    }
}

macro_rules! host_float {
    ($float:ty, $bits:ty, $format:ident) => {
        impl HostFloat for $float {
            type Bits = $bits;
            const FORMAT: Format = Format::$format;
            const ZERO: Self = 0.0;
            const MAX: Self = Self::MAX;
            const SMALL: Self = Self::MIN_POSITIVE * (4u64 << Self::MANTISSA_DIGITS) as Self;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn trunc(self) -> Self {
                self.trunc()
            }

            #[inline(always)]
            fn round_ties_even(self) -> Self {
                self.round_ties_even()
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn mul_add(self, b: Self, addend: Self) -> Self {
                self.mul_add(b, addend)
            }
        }
    };
}
host_float!(f32, u32, Single);
host_float!(f64, u64, Double);

/// A host result, and how far it can be trusted.
#[derive(Clone, Copy)]
pub struct Attempt<T> {
    pub value: T,
    /// Right, and at worst inexact.
    pub usual: bool,
    /// Right, and raises no flag. This may be false for a result that is exact.
    pub exact: bool,
}

impl<T> Attempt<T> {
    /// For an operation that never rounds.
    #[inline(always)]
    pub fn exact_if(exact: bool, value: T) -> Attempt<T> {
        Attempt { value, usual: exact, exact }
    }

    #[inline(always)]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Attempt<U> {
        Attempt { value: convert(self.value), usual: self.usual, exact: self.exact }
    }
}

#[inline(always)]
fn stays_infinite<F: HostFloat>(value: F, a: F, b: F) -> bool {
    value.is_infinite() & (a.is_infinite() | b.is_infinite())
}

#[inline(always)]
pub fn add<F: HostFloat>(a: F, b: F, direction: Option<&Direction>) -> Attempt<F> {
    let (value, error) = two_sum(a, b);
    // A sum that underflows is exact, so only overflow and NaN need care.
    let usual = value.abs() <= F::MAX;
    let host =
        Attempt { value, usual, exact: stays_infinite(value, a, b) | usual & (value - a == b) & (value - b == a) };
    let Some(direction) = direction else { return host };
    let value = direction.mirror(direction.mirror(a) + direction.mirror(b));
    direction.correct_by(Attempt { value, ..host }, error, true)
}

#[inline(always)]
pub fn mul<F: HostFloat>(a: F, b: F, direction: Option<&Direction>) -> Attempt<F> {
    let value = a * b;
    let (usual, by_zero) = (value.is_ordinary(), ((a == F::ZERO) | (b == F::ZERO)) & (value == F::ZERO));
    let error = a.mul_add(b, -value);
    let host = Attempt { value, usual, exact: by_zero | stays_infinite(value, a, b) | (usual & (error == F::ZERO)) };
    let Some(direction) = direction else { return host };
    direction.correct_by(host, error, true)
}

#[inline(always)]
pub fn mul_add<F: HostFloat>(addend: F, a: F, b: F, direction: Option<&Direction>) -> Attempt<F> {
    let (value, product) = (a.mul_add(b, addend), mul(a, b, None));
    let exact = stays_infinite(value, addend, addend) | product.exact & add(addend, product.value, None).exact;
    let Some(direction) = direction else { return Attempt { value, usual: value.is_ordinary(), exact } };
    // The error as two numbers, by Boldo and Muller's "Exact and approximated error of the FMA" (2011).
    let (partial, lowest) = two_sum(addend, a.mul_add(b, -product.value));
    let (high, low) = two_sum(product.value, partial);
    let (error, rest) = two_sum((high - value) + low, lowest);
    let value = direction.mirror(direction.mirror(a).mul_add(b, direction.mirror(addend)));
    let usual = value.is_ordinary() & (product.usual | product.exact);
    direction.correct_by(Attempt { value, usual, exact }, error, rest == F::ZERO)
}

#[inline(always)]
pub fn div<F: HostFloat>(a: F, b: F, direction: Option<&Direction>) -> Attempt<F> {
    let value = a / b;
    let (usual, of_zero) = (value.is_ordinary(), (a == F::ZERO) & (value == F::ZERO));
    let (remainder, is_measured) = ((-value).mul_add(b, a), usual & a.is_ordinary());
    let host = Attempt { value, usual, exact: of_zero | (is_measured & (remainder == F::ZERO)) };
    let Some(direction) = direction else { return host };
    direction.correct(Attempt { usual: is_measured, ..host }, select(b < F::ZERO, -remainder, remainder), false)
}

#[inline(always)]
pub fn sqrt<F: HostFloat>(a: F, direction: Option<&Direction>) -> Attempt<F> {
    let value = a.sqrt();
    let (usual, remainder) = ((a >= F::SMALL) & (a <= F::MAX), (-value).mul_add(value, a));
    let host = Attempt { value, usual, exact: (a == F::ZERO) | (usual & (remainder == F::ZERO)) };
    let Some(direction) = direction else { return host };
    direction.correct(host, remainder, false)
}

/// Rounds a double-precision result again. With a direction, that one must be exact or provisional.
#[inline(always)]
pub fn from_double<F: HostFloat>(wide: Attempt<f64>, direction: Option<&Direction>) -> Attempt<F> {
    let value = F::from_f64(wide.value);
    if F::FORMAT == Format::Double {
        return wide.map(|_| value);
    }
    let is_tie = wide.value.to_bits() << 35 == 1 << 63;
    // Rounding twice goes wrong only if the first rounding made a tie.
    let usual = value.is_ordinary() & (wide.exact | wide.usual & !is_tie);
    let host = Attempt { value, usual, exact: wide.exact & (value.to_f64() == wide.value) };
    let Some(direction) = direction else { return host };
    direction.correct(host, wide.value - value.to_f64(), is_tie)
}

#[inline(always)]
pub fn widen_normal_half(bits: u16) -> f32 {
    // Extending the sign takes it to the top.
    f32::from_bits(((i32::from(bits as i16) << 13) as u32 & 0x8fff_ffff) + (112 << 23))
}

#[inline(always)]
pub fn widen_half(bits: u16) -> f32 {
    let (normal, magnitude) = (widen_normal_half(bits), i32::from(bits & 0x7fff));
    // A denormal is its fraction times 2^-24. A NaN or infinity stays one.
    let extreme = f32::from_bits(normal.to_bits() | u32::mask(magnitude >= 0x7c00) & 0x7f80_0000);
    select(magnitude < 0x400, (magnitude as f32 / 16_777_216.0).copysign(normal), extreme)
}

/// Rounds a single-precision result again, to half precision or bfloat16, as [`from_double`] does.
#[inline(always)]
pub fn narrow<const HALF: bool>(wide: Attempt<f32>, direction: Option<&Direction>) -> Attempt<u16> {
    let (dropped, rebias, infinity) = if HALF { (13, 112 << 23, 0x7c00) } else { (16, 0, 0x7f80) };
    let (bits, tie) = (wide.value.to_bits(), 1 << (dropped - 1));
    let (magnitude, rest) = (bits & 0x7fff_ffff, bits & (2 * tie - 1));
    let (increment, odd) = match direction {
        None => (tie - 1 + (magnitude >> dropped & 1), 0),
        Some(to) => (
            to.goes_outwards(u32::mask(bits != magnitude)) & (2 * tie - 1) | to.ties_away.mask::<u32>() & tie,
            to.to_odd.mask::<u32>() & u32::from(rest != 0),
        ),
    };
    let rounded = (magnitude.saturating_sub(rebias) + increment) >> dropped | odd;
    // A result that the first rounding brought up to the smallest normal number was tiny.
    let normal = (magnitude >= rebias + (1 << 23) + u32::from(!wide.exact)) & (rounded < infinity);
    let usual = normal & (wide.exact | (wide.usual & (rest != tie)));
    let exact = wide.exact & (rest == 0) & (normal | (magnitude == 0) | wide.value.is_infinite());
    Attempt { value: (bits >> 16 & 0x8000 | rounded.min(infinity)) as u16, usual, exact }
}
