//! Conversions between formats, and to and from integers, in software.

use super::format::{Context, Kind, Number};
use super::{Env, Format, Rounding};
use crate::Size;

/// The sign and payload of a NaN in another format.
#[inline(always)]
fn moved_nan(nan: Number, from: Format, to: Format) -> u64 {
    let payload = nan.significand << (64 - from.fraction_bits());
    to.sign(nan.negative) | to.infinity() | payload >> (64 - to.fraction_bits())
}

impl Context {
    #[inline(always)]
    pub fn convert(&mut self, bits: u64, to: Format) -> u64 {
        // Conversions never flush half-precision values.
        self.env.0 &= !Env::FLUSH_HALF;
        let (from, alternative) = (self.format, self.env.has(Env::ALTERNATIVE_HALF));
        let mut number = self.unpack(bits);
        if alternative && from == Format::Half && !matches!(number.kind, Kind::Zero | Kind::Finite) {
            number = Number::finite(number.negative, 6, 0x400 | bits & 0x3ff);
        }
        self.format = to;
        if alternative && to == Format::Half {
            return self.pack_alternative_half(number);
        }
        let significand = moved_nan(number, from, to);
        self.propagate_nan([Number { significand, ..number }]).unwrap_or_else(
            #[inline(always)]
            || self.pack(number),
        )
    }

    /// Arm's alternative half precision spends the top exponent on numbers, and has no infinity or NaN.
    #[inline(always)]
    fn pack_alternative_half(&mut self, number: Number) -> u64 {
        let sign = Format::Half.sign(number.negative);
        match number.kind {
            Kind::Zero => return sign,
            Kind::Finite if number.exponent < 15 => return self.pack(number),
            Kind::Finite => {
                let before = self.flags;
                let halved = self.pack(Number { exponent: number.exponent - 1, ..number });
                if self.flags & Env::OVERFLOW == 0 {
                    return halved + 0x400;
                }
                self.flags = before;
            }
            _ => {}
        }
        self.flags |= Env::INVALID;
        sign | if number.is_nan() { 0 } else { 0x7fff }
    }

    #[inline(always)]
    pub fn promote(&mut self, bits: u64, to: Format) -> u64 {
        let (from, number) = (self.format, self.unpack(bits));
        self.format = to;
        if number.is_nan() { moved_nan(number, from, to) } else { self.pack(number) }
    }

    /// The nearest whole number by the rounding mode, and whether it differs.
    #[inline(always)]
    fn whole(&self, number: Number) -> (Number, bool) {
        if number.kind != Kind::Finite || number.exponent >= 63 {
            return (number, false);
        }
        let (magnitude, inexact) = number.rounded_to(0, self.rounding);
        (Number::finite(number.negative, 0, magnitude), inexact)
    }

    /// The rounded value, if it lies in the range of the integer type.
    #[inline(always)]
    fn integer_in_range(&mut self, number: Number, size: Size, signed: bool) -> Option<(Number, i128)> {
        let (whole, inexact) = self.whole(number);
        let magnitude = match whole.kind {
            Kind::Zero => 0,
            Kind::Finite if whole.exponent < 64 => (whole.significand >> (63 - whole.exponent)).into(),
            _ => i128::MAX,
        };
        let value = if whole.negative { -magnitude } else { magnitude };
        let lowest = if signed { -i128::from(size.sign_bit()) } else { 0 };
        if !(lowest..=lowest + i128::from(size.ones())).contains(&value) {
            self.flags |= Env::INVALID;
            return None;
        }
        self.flags |= if inexact { Env::INEXACT } else { 0 };
        Some((whole, value))
    }

    #[inline(always)]
    pub fn round_to_whole(&mut self, bits: u64, exact: bool) -> u64 {
        let number = self.unpack(bits);
        let (whole, inexact) = self.whole(number);
        self.flags |= if exact && inexact { Env::INEXACT } else { 0 };
        self.propagate_nan([number]).unwrap_or_else(
            #[inline(always)]
            || self.pack(whole),
        )
    }

    #[inline(always)]
    pub fn round_into(&mut self, bits: u64, size: Size) -> u64 {
        let (number, lowest) = (self.unpack(bits), Number::finite(true, size.bits() as i32 - 1, 1));
        let whole = self.integer_in_range(number, size, true).map_or(lowest, |(whole, _)| whole);
        self.pack(whole)
    }

    #[inline(always)]
    pub fn integer_from(&mut self, bits: u64, size: Size, signed: bool, fraction_bits: u8) -> u64 {
        let number = self.unpack(bits);
        let number = Number { exponent: number.exponent + i32::from(fraction_bits), ..number };
        let highest = size.ones() >> u32::from(signed);
        match self.integer_in_range(number, size, signed) {
            Some((_, value)) => value as u64,
            None if number.is_nan() => highest * u64::from(self.env.has(Env::RISCV)),
            None if number.negative => !highest * u64::from(signed),
            None => highest,
        }
    }

    #[inline(always)]
    pub fn modular_integer_from(&mut self, bits: u64) -> u64 {
        self.rounding = Rounding::TowardZero;
        let number = self.unpack(bits);
        let (whole, _) = self.whole(number);
        let magnitude = match whole.kind {
            Kind::Finite => (u128::from(whole.significand).unbounded_shl(whole.exponent as u32) >> 63) as u32,
            _ => 0,
        };
        self.integer_in_range(number, Size::S, true);
        let exact = self.flags == 0 && !(number.kind == Kind::Zero && number.negative);
        u64::from(if whole.negative { magnitude.wrapping_neg() } else { magnitude }) | u64::from(exact) << 32
    }

    #[inline(always)]
    pub fn float_from(&mut self, bits: u64, size: Size, signed: bool, fraction_bits: u8) -> u64 {
        let value = if signed { i128::from(size.sign_extend(bits)) } else { i128::from(bits & size.ones()) };
        self.pack(Number::finite(value < 0, -i32::from(fraction_bits), value.unsigned_abs() as u64))
    }
}
