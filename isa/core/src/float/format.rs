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
    pub const fn of(size: Size) -> Format {
        match size {
            Size::B | Size::H => Format::Half,
            Size::S => Format::Single,
            Size::D | Size::Q => Format::Double,
        }
    }

    pub const fn size(self) -> Size {
        match self {
            Format::Half | Format::BFloat => Size::H,
            Format::Single => Size::S,
            Format::Double => Size::D,
        }
    }

    pub const fn fraction_bits(self) -> u32 {
        match self {
            Format::Half => 10,
            Format::BFloat => 7,
            Format::Single => 23,
            Format::Double => 52,
        }
    }

    pub const fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits()) - 1
    }

    pub const fn bias(self) -> i32 {
        (1 << (self.size().bits() - self.fraction_bits() - 2)) - 1
    }

    pub const fn infinity(self) -> u64 {
        (self.size().sign_bit() - 1) & !self.fraction_mask()
    }

    pub(super) const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub const fn default_nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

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

/// A finite value is `significand * 2^exponent`. A NaN keeps its bits in `significand`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub kind: Kind,
    pub negative: bool,
    pub exponent: i32,
    pub significand: u128,
}

impl Number {
    pub fn finite(negative: bool, exponent: i32, significand: u128) -> Number {
        Number { kind: if significand == 0 { Kind::Zero } else { Kind::Finite }, negative, exponent, significand }
    }

    pub fn is_nan(self) -> bool {
        matches!(self.kind, Kind::QuietNan | Kind::SignalingNan)
    }

    /// The exponent of the leading bit.
    pub fn magnitude(self) -> i32 {
        self.exponent + self.significand.ilog2() as i32
    }

    /// The same value with its leading bit at `position`, which must not be below where it is.
    pub fn normalized(self, position: u32) -> Number {
        let shift = position - self.significand.ilog2();
        Number { exponent: self.exponent - shift as i32, significand: self.significand << shift, ..self }
    }

    /// The magnitude in units of `2^unit`, rounded, and whether that lost anything. The result must fit.
    pub fn rounded_to(self, unit: i32, rounding: Rounding) -> (u128, bool) {
        if unit <= self.exponent {
            return (self.significand << (self.exponent - unit), false);
        }
        // Significands stay below 2^127, so after this long a shift the rest is under a half.
        let shift = (unit - self.exponent).min(128) as u32;
        let kept = self.significand.unbounded_shr(shift);
        let (rest, half) = (self.significand - kept.unbounded_shl(shift), 1 << (shift - 1));
        let up = match rounding {
            Rounding::NearestEven => rest > half || (rest == half && kept & 1 == 1),
            Rounding::NearestAway => rest >= half,
            Rounding::Up => rest != 0 && !self.negative,
            Rounding::Down => rest != 0 && self.negative,
            Rounding::TowardZero => false,
            Rounding::Odd => rest != 0 && kept & 1 == 0,
        };
        (kept + u128::from(up), rest != 0)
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
    pub fn new(float: Float, env: Env) -> Context {
        let env = Env(env.0 | if float.silent { Env::DEFAULT_NAN } else { 0 });
        Context { format: float.format, rounding: float.rounding.unwrap_or(env.rounding()), env, flags: 0 }
    }

    pub fn flushes(&self) -> bool {
        self.env.has(if self.format == Format::Half { Env::FLUSH_HALF } else { Env::FLUSH })
    }

    #[inline]
    pub fn unpack(&mut self, bits: u64) -> Number {
        let format = self.format;
        let bits = bits & format.size().ones();
        let negative = bits & format.sign(true) != 0;
        let (field, fraction) = (bits & format.infinity(), bits & format.fraction_mask());
        let lowest = 1 - format.bias() - format.fraction_bits() as i32;
        if field == format.infinity() {
            let kind = match fraction {
                0 => Kind::Infinite,
                _ if fraction & format.quiet_bit() != 0 => Kind::QuietNan,
                _ => Kind::SignalingNan,
            };
            Number { kind, negative, exponent: 0, significand: bits.into() }
        } else if field != 0 {
            let exponent = lowest + (field >> format.fraction_bits()) as i32 - 1;
            Number::finite(negative, exponent, (fraction | 1 << format.fraction_bits()).into())
        } else if fraction != 0 && self.flushes() {
            self.flags |= if format == Format::Half { 0 } else { Env::INPUT_DENORMAL };
            Number::finite(negative, 0, 0)
        } else {
            Number::finite(negative, lowest, fraction.into())
        }
    }

    /// Rounds a number that is not a NaN.
    #[inline]
    pub fn pack(&mut self, number: Number) -> u64 {
        let format = self.format;
        let sign = format.sign(number.negative);
        match number.kind {
            Kind::Zero => return sign,
            Kind::Infinite => return sign | format.infinity(),
            _ => {}
        }
        let (magnitude, smallest, precision) = (number.magnitude(), 1 - format.bias(), format.fraction_bits() as i32);
        if magnitude > format.bias() {
            return self.overflow(number.negative);
        }
        let mut tiny = magnitude < smallest;
        if tiny && self.flushes() {
            self.flags |= Env::UNDERFLOW;
            return sign;
        }
        if magnitude == smallest - 1 && self.env.has(Env::RISCV) {
            tiny = number.rounded_to(magnitude - precision, self.rounding).0 >> (precision + 1) == 0;
        }
        let exponent = magnitude.max(smallest);
        let (significand, inexact) = number.rounded_to(exponent - precision, self.rounding);
        // The hidden bit, and any carry out of the rounding, add to the exponent field.
        let bits = (((exponent - smallest) as u64) << precision) + significand as u64;
        if bits >= format.infinity() {
            return self.overflow(number.negative);
        }
        if inexact {
            self.flags |= Env::INEXACT | if tiny { Env::UNDERFLOW } else { 0 };
        }
        sign | bits
    }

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

    pub fn invalid(&mut self) -> u64 {
        self.flags |= Env::INVALID;
        self.format.default_nan()
    }

    pub fn divide_by_zero(&mut self, negative: bool) -> u64 {
        self.flags |= Env::DIVIDE_BY_ZERO;
        self.format.sign(negative) | self.format.infinity()
    }

    /// The result if any operand is a NaN: the first signaling one, else the first quiet one.
    #[inline]
    pub fn propagate_nan(&mut self, operands: &[Number]) -> Option<u64> {
        let first = |kind| operands.iter().find(|number| number.kind == kind);
        let nan = first(Kind::SignalingNan).or_else(|| first(Kind::QuietNan))?;
        self.flags |= if nan.kind == Kind::SignalingNan { Env::INVALID } else { 0 };
        let quieted = nan.significand as u64 | self.format.quiet_bit();
        Some(if self.env.has(Env::DEFAULT_NAN) { self.format.default_nan() } else { quieted })
    }
}
