//! The binary formats: taking a value apart, and rounding one back into its bits.

use super::{Env, Float, FloatOp, Rounding};
use crate::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

impl Format {
    /// The IEEE format of this size.
    #[inline(always)]
    pub const fn of(size: Size) -> Format {
        match size {
            Size::B | Size::H => Format::Half,
            Size::S => Format::Single,
            Size::D | Size::Q => Format::Double,
        }
    }

    #[inline(always)]
    pub const fn size(self) -> Size {
        match self {
            Format::Half | Format::BFloat => Size::H,
            Format::Single => Size::S,
            Format::Double => Size::D,
        }
    }

    #[inline(always)]
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Format::Half => 10,
            Format::BFloat => 7,
            Format::Single => 23,
            Format::Double => 52,
        }
    }

    #[inline(always)]
    pub const fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits()) - 1
    }

    #[inline(always)]
    pub const fn bias(self) -> i32 {
        (1 << (self.size().bits() - self.fraction_bits() - 2)) - 1
    }

    #[inline(always)]
    pub const fn infinity(self) -> u64 {
        (self.size().sign_bit() - 1) & !self.fraction_mask()
    }

    #[inline(always)]
    pub(super) const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    #[inline(always)]
    pub const fn default_nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

    #[inline(always)]
    pub(super) const fn sign(self, negative: bool) -> u64 {
        self.size().sign_bit() * negative as u64
    }

    /// The bits of a constant, rounded to nearest.
    pub fn encode(self, value: f64) -> u64 {
        FloatOp::Convert(self).on(Format::Double).apply_in_software(&mut Env(0), [value.to_bits(); 3])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Zero,
    Finite,
    Infinite,
    QuietNan,
    SignalingNan,
}

/// A NaN keeps its bits in `significand`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub kind: Kind,
    pub negative: bool,
    /// That of the leading bit.
    pub exponent: i32,
    /// The leading bit is the top one. The lowest is also set if any were lost below it.
    pub significand: u64,
}

impl Number {
    /// `integer * 2^unit`
    #[inline(always)]
    pub fn finite(negative: bool, unit: i32, integer: u64) -> Number {
        let (kind, zeros) = (if integer == 0 { Kind::Zero } else { Kind::Finite }, integer.leading_zeros());
        Number { kind, negative, exponent: unit + 63 - zeros as i32, significand: integer.wrapping_shl(zeros) }
    }

    #[inline(always)]
    pub fn is_nan(self) -> bool {
        matches!(self.kind, Kind::QuietNan | Kind::SignalingNan)
    }

    /// The magnitude in units of `2^unit`, rounded, and whether that lost anything. It must fit 64 bits.
    #[inline(always)]
    pub fn rounded_to(self, unit: i32, rounding: Rounding) -> (u64, bool) {
        const HALF: u64 = 1 << 63;
        let shift = (unit + 63 - self.exponent) as u32;
        let kept = self.significand.unbounded_shr(shift);
        let rest = if shift > 64 { 1 } else { self.significand.unbounded_shl(64 - shift) };
        let up = match rounding {
            Rounding::NearestEven => rest | kept & 1 > HALF,
            Rounding::NearestAway => rest >= HALF,
            Rounding::Up => (rest != 0) & !self.negative,
            Rounding::Down => (rest != 0) & self.negative,
            Rounding::TowardZero => false,
            Rounding::Odd => (rest != 0) & (kept & 1 == 0),
        };
        (kept + u64::from(up), rest != 0)
    }
}

/// The controls of one operation, and the flags it has raised.
pub(super) struct Context {
    pub format: Format,
    pub rounding: Rounding,
    pub env: Env,
    pub flags: u64,
}

impl Context {
    #[inline(always)]
    pub fn new(float: Float, env: Env) -> Context {
        let env = Env(env.0 | if float.silent { Env::DEFAULT_NAN } else { 0 });
        Context { format: float.format, rounding: float.rounding.unwrap_or_else(|| env.rounding()), env, flags: 0 }
    }

    #[inline(always)]
    pub fn flushes(&self) -> bool {
        self.env.has(Env::flush_of(self.format))
    }

    #[inline(always)]
    pub fn unpack(&mut self, bits: u64) -> Number {
        let format = self.format;
        let (negative, field) = (bits & format.sign(true) != 0, bits & format.infinity());
        if field == 0 || field == format.infinity() {
            return self.unpack_extreme(bits & format.size().ones(), negative, field != 0);
        }
        let exponent = (field >> format.fraction_bits()) as i32 - format.bias();
        Number { kind: Kind::Finite, negative, exponent, significand: bits << (63 - format.fraction_bits()) | 1 << 63 }
    }

    #[inline(always)]
    fn unpack_extreme(&mut self, bits: u64, negative: bool, is_top: bool) -> Number {
        let (format, fraction) = (self.format, bits & self.format.fraction_mask());
        if is_top {
            let kind = match fraction {
                0 => Kind::Infinite,
                _ if fraction & format.quiet_bit() != 0 => Kind::QuietNan,
                _ => Kind::SignalingNan,
            };
            Number { kind, negative, exponent: 0, significand: bits }
        } else if fraction != 0 && self.flushes() {
            self.flags |= if format == Format::Half { 0 } else { Env::INPUT_DENORMAL };
            Number::finite(negative, 0, 0)
        } else {
            Number::finite(negative, 1 - format.bias() - format.fraction_bits() as i32, fraction)
        }
    }

    /// Rounds a number that is not a NaN.
    #[inline(always)]
    pub fn pack(&mut self, number: Number) -> u64 {
        let (format, smallest) = (self.format, 1 - self.format.bias());
        if number.kind != Kind::Finite || number.exponent < smallest {
            return self.pack_extreme(number);
        }
        let (significand, inexact) = number.rounded_to(number.exponent - format.fraction_bits() as i32, self.rounding);
        // The hidden bit, and any carry out of the rounding, add to the exponent field.
        let bits = (((number.exponent - smallest) as u64) << format.fraction_bits()).wrapping_add(significand);
        if number.exponent > format.bias() || bits >= format.infinity() {
            return self.overflow(number.negative);
        }
        self.flags |= Env::INEXACT * u64::from(inexact);
        format.sign(number.negative) | bits
    }

    #[inline(always)]
    fn pack_extreme(&mut self, number: Number) -> u64 {
        let (sign, smallest) = (self.format.sign(number.negative), 1 - self.format.bias());
        match number.kind {
            Kind::Infinite => return sign | self.format.infinity(),
            Kind::Zero => return sign,
            _ if self.flushes() => {
                self.flags |= Env::UNDERFLOW;
                return sign;
            }
            _ => {}
        }
        let precision = self.format.fraction_bits() as i32;
        let rounds_to_normal = number.exponent == smallest - 1
            && number.rounded_to(number.exponent - precision, self.rounding).0 >> (precision + 1) != 0;
        let (bits, inexact) = number.rounded_to(smallest - precision, self.rounding);
        if inexact {
            self.flags |= Env::INEXACT | if rounds_to_normal && self.env.has(Env::RISCV) { 0 } else { Env::UNDERFLOW };
        }
        sign | bits
    }

    #[inline(always)]
    pub fn overflow(&mut self, negative: bool) -> u64 {
        self.flags |= Env::OVERFLOW | Env::INEXACT;
        let to_infinity = match self.rounding {
            Rounding::NearestEven | Rounding::NearestAway => true,
            Rounding::Up => !negative,
            Rounding::Down => negative,
            Rounding::TowardZero | Rounding::Odd => false,
        };
        self.format.sign(negative) | (self.format.infinity() - u64::from(!to_infinity))
    }

    #[inline(always)]
    pub fn invalid(&mut self) -> u64 {
        self.flags |= Env::INVALID;
        self.format.default_nan()
    }

    #[inline(always)]
    pub fn divide_by_zero(&mut self, negative: bool) -> u64 {
        self.flags |= Env::DIVIDE_BY_ZERO;
        self.format.sign(negative) | self.format.infinity()
    }

    /// The result if any operand is a NaN: the first signaling one, else the first quiet one.
    #[inline(always)]
    pub fn propagate_nan<const N: usize>(&mut self, operands: [Number; N]) -> Option<u64> {
        let first = |kind| operands.into_iter().find(|number| number.kind == kind);
        let nan = first(Kind::SignalingNan).or_else(|| first(Kind::QuietNan))?;
        self.flags |= if nan.kind == Kind::SignalingNan { Env::INVALID } else { 0 };
        let quieted = nan.significand | self.format.quiet_bit();
        Some(if self.env.has(Env::DEFAULT_NAN) { self.format.default_nan() } else { quieted })
    }
}
