//! When the host's arithmetic can stand in for the guest's.
//!
//! Hosts round to nearest and their flags are never read. A result is accepted only if the guest would give the same
//! bits and raise nothing new. The tests are free of branches, so that lane kernels vectorise them.

use std::hint::select_unpredictable as select;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Env, Float, FloatOp, Format};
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
    type Bits: Lane;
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
pub fn add<F: HostFloat>(a: F, b: F) -> Attempt<F> {
    let value = a + b;
    // A sum that underflows is exact, so only overflow and NaN need care.
    let usual = value.abs() <= F::MAX;
    let stays_infinite = value.is_infinite() & (a.is_infinite() | b.is_infinite());
    Attempt { value, usual, exact: stays_infinite | usual & (value - a == b) & (value - b == a) }
}

#[inline(always)]
pub fn mul<F: HostFloat>(a: F, b: F) -> Attempt<F> {
    let value = a * b;
    let (usual, by_zero) = (value.is_ordinary(), ((a == F::ZERO) | (b == F::ZERO)) & (value == F::ZERO));
    let stays_infinite = value.is_infinite() & (a.is_infinite() | b.is_infinite());
    Attempt { value, usual, exact: by_zero | stays_infinite | (usual & (a.mul_add(b, -value) == F::ZERO)) }
}

#[inline(always)]
pub fn mul_add<F: HostFloat>(addend: F, a: F, b: F) -> Attempt<F> {
    let (value, product) = (a.mul_add(b, addend), mul(a, b));
    let stays_infinite = value.is_infinite() & addend.is_infinite();
    Attempt {
        value,
        usual: value.is_ordinary(),
        exact: stays_infinite | product.exact & add(addend, product.value).exact,
    }
}

#[inline(always)]
pub fn div<F: HostFloat>(a: F, b: F) -> Attempt<F> {
    let value = a / b;
    let (usual, of_zero) = (value.is_ordinary(), (a == F::ZERO) & (value == F::ZERO));
    Attempt { value, usual, exact: of_zero | (usual & a.is_ordinary() & (value.mul_add(b, -a) == F::ZERO)) }
}

#[inline(always)]
pub fn sqrt<F: HostFloat>(a: F) -> Attempt<F> {
    let value = a.sqrt();
    let usual = (a >= F::SMALL) & (a <= F::MAX);
    Attempt { value, usual, exact: (a == F::ZERO) | (usual & (value.mul_add(value, -a) == F::ZERO)) }
}

/// Decides, from the controls and flags in force, whether the host's result of an operation will do.
#[derive(Clone, Copy)]
pub struct HostGate {
    /// The controls under which no attempt will do.
    barred: u64,
    /// The flag that must be set before an inexact result can pass unnoticed.
    inexact: u64,
    /// For each operand and for the result: the bits of a magnitude, and the largest denormal one.
    denormals: [(u64, u64); 4],
}

impl HostGate {
    #[inline]
    pub fn new(float: Float) -> HostGate {
        use FloatOp::*;
        let of = |format: Format| (format.size().sign_bit() - 1, format.fraction_mask());
        let (own, none) = (of(float.format), (0, 0));
        let denormals = match float.op {
            FromInt { .. } => [none, none, none, own],
            ToInt { .. } | Round { .. } | RoundInto(_) | Sqrt | LogB => [own, none, none, none],
            Convert(to) | Promote(to) => [own, none, none, of(to)],
            MulAdd { .. } => [own; 4],
            _ => [own, own, none, own],
        };
        let never_rounds = matches!(float.op, Min | Max | MinNumber | MaxNumber | Compare { .. } | CompareFlags { .. });
        let barred = if float.rounding.is_some() || never_rounds { 0 } else { Env::ROUNDING };
        HostGate { barred, inexact: if float.silent { 0 } else { Env::INEXACT }, denormals }
    }

    /// For a sum whose other operands are pairs of halves. Their products are never denormal singles.
    pub fn of_half_pairs(self) -> HostGate {
        let [sum, .., result] = self.denormals;
        HostGate { barred: self.barred | Env::FLUSH_HALF, denormals: [sum, (0, 0), (0, 0), result], ..self }
    }

    /// The controls that must be clear for the host to do the operation whatever its operands.
    #[inline(always)]
    pub fn controls(&self) -> u64 {
        self.barred | Env::FLUSHES
    }

    /// Whether every usual attempt will do.
    #[inline(always)]
    pub fn is_open(&self, env: Env) -> bool {
        env.0 & (self.controls() | self.inexact) == self.inexact
    }

    #[inline(always)]
    pub fn allows_attempt(&self, env: Env) -> bool {
        !env.has(self.barred)
    }

    /// Whether the attempt will do, if the controls allow one and nothing is flushed.
    #[inline(always)]
    pub fn trusts<T: Lane>(&self, env: Env, attempt: Attempt<T>) -> bool {
        attempt.exact | (attempt.usual & (env.0 & self.inexact == self.inexact))
    }

    /// Flushing to zero changes only an operation that meets a denormal.
    #[inline(always)]
    pub fn meets_denormal<T: Lane>(&self, [a, b, c]: [T; 3], result: T) -> bool {
        let is_denormal = |bits: T, (magnitude, largest): (u64, u64)| {
            T::truncate((bits.extend() & magnitude).wrapping_sub(1)).extend() < T::truncate(largest).extend()
        };
        let [of_a, of_b, of_c, of_result] = self.denormals;
        is_denormal(a, of_a) | is_denormal(b, of_b) | is_denormal(c, of_c) | is_denormal(result, of_result)
    }

    #[inline(always)]
    pub fn admits<T: Lane>(&self, env: Env, operands: [T; 3], attempt: Attempt<T>) -> bool {
        self.allows_attempt(env)
            && self.trusts(env, attempt)
            && !(env.has(Env::FLUSHES) && self.meets_denormal(operands, attempt.value))
    }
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

/// Rounds a single-precision result again, to half precision or bfloat16.
#[inline(always)]
pub fn narrow<const HALF: bool>(wide: Attempt<f32>) -> Attempt<u16> {
    let (dropped, rebias, infinity) = if HALF { (13, 112 << 23, 0x7c00) } else { (16, 0, 0x7f80) };
    let (bits, tie) = (wide.value.to_bits(), 1 << (dropped - 1));
    let (magnitude, rest) = (bits & 0x7fff_ffff, bits & (2 * tie - 1));
    let rounded = (magnitude.saturating_sub(rebias) + tie - 1 + (magnitude >> dropped & 1)) >> dropped;
    // A result that the first rounding brought up to the smallest normal number was tiny.
    let normal = (magnitude >= rebias + (1 << 23) + u32::from(!wide.exact)) & (rounded < infinity);
    // Rounding twice goes wrong only if the first rounding made a tie.
    let usual = normal & (wide.exact | (wide.usual & (rest != tie)));
    let exact = wide.exact & (rest == 0) & (normal | (magnitude == 0) | wide.value.is_infinite());
    Attempt { value: (bits >> 16 & 0x8000 | rounded.min(infinity)) as u16, usual, exact }
}
