//! Reciprocal and reciprocal square root estimates.
//!
//! Both architectures' tables come to the same rule: take the middle of the interval that the operand's leading bits
//! select, and round its exact result to the table's precision. None of those lies near a tie.

use super::format::{Context, Kind, Number};
use super::host::HostFloat;
use crate::Lane;

/// Half of the last place of a number with `precision` bits of fraction.
#[inline(always)]
fn half_place<F: HostFloat>(precision: u8) -> u64 {
    1 << (F::FORMAT.fraction_bits() - u32::from(precision) - 1)
}

#[inline(always)]
fn middle<F: HostFloat>(value: F, precision: u8) -> F {
    let half = half_place::<F>(precision);
    F::from_raw(value.raw() & !(half - 1) | half)
}

#[inline(always)]
fn rounded<F: HostFloat>(value: F, precision: u8) -> F {
    let half = half_place::<F>(precision);
    F::from_raw(value.raw().wrapping_add(half) & !(2 * half - 1))
}

/// Right if both the operand and the result are normal.
#[inline(always)]
pub(super) fn reciprocal<F: HostFloat>(value: F, precision: u8) -> F {
    rounded(F::from_f64(1.0) / middle(value, precision), precision)
}

/// The lowest bit of the exponent takes the place of one bit of fraction.
#[inline(always)]
pub(super) fn reciprocal_sqrt<F: HostFloat>(value: F, precision: u8) -> F {
    rounded(F::from_f64(1.0) / middle(value, precision - 1).sqrt(), precision)
}

/// For Arm's fractions of 32 bits. The result lies between one and two, and has one bit before the point.
#[inline(always)]
fn in_fixed_point(fraction: u32, estimate: impl Fn(f32, u8) -> f32) -> u32 {
    estimate((fraction >> 8) as i32 as f32 / 16_777_216.0, 8).to_bits() << 8 | 1 << 31
}

#[inline(always)]
pub fn unsigned_reciprocal_estimate(x: u32) -> u32 {
    in_fixed_point(x, reciprocal) | u32::mask(x >> 31 == 0)
}

#[inline(always)]
pub fn unsigned_reciprocal_sqrt_estimate(x: u32) -> u32 {
    in_fixed_point(x, reciprocal_sqrt) | u32::mask(x >> 30 == 0)
}

/// The significand, from one to two.
#[inline(always)]
fn leading(number: Number) -> f32 {
    f32::from_bits(1f32.to_bits() | (number.significand << 1 >> 41) as u32)
}

/// `fraction * 2^exponent`, for a fraction from a half to one.
#[inline(always)]
fn scaled(negative: bool, fraction: f32, exponent: i32) -> Number {
    Number::finite(negative, exponent - 16, (fraction * 65536.0) as u32 as u64)
}

impl Context {
    #[inline(always)]
    pub fn reciprocal_estimate(&mut self, bits: u64, precision: u8) -> u64 {
        let (number, bias) = (self.unpack(bits), self.format.bias());
        self.propagate_nan([number]).unwrap_or_else(
            #[inline(always)]
            || match number.kind {
                Kind::Infinite => self.format.sign(number.negative),
                Kind::Zero => self.divide_by_zero(number.negative),
                _ if number.exponent < -bias - 1 => self.overflow(number.negative),
                _ => self.pack_estimate(scaled(
                    number.negative,
                    reciprocal(leading(number), precision),
                    -number.exponent,
                )),
            },
        )
    }

    #[inline(always)]
    pub fn reciprocal_sqrt_estimate(&mut self, bits: u64, precision: u8) -> u64 {
        let number = self.unpack(bits);
        self.propagate_nan([number]).unwrap_or_else(
            #[inline(always)]
            || match number.kind {
                Kind::Zero => self.divide_by_zero(number.negative),
                _ if number.negative => self.invalid(),
                Kind::Infinite => 0,
                _ => {
                    let from_one_to_four = leading(number) * (1 + (number.exponent & 1)) as f32;
                    self.pack_estimate(scaled(
                        false,
                        reciprocal_sqrt(from_one_to_four, precision),
                        -(number.exponent >> 1),
                    ))
                }
            },
        )
    }

    /// A denormal estimate is truncated, and is not reported as inexact.
    #[inline(always)]
    fn pack_estimate(&mut self, estimate: Number) -> u64 {
        let before = self.flags;
        self.rounding = super::Rounding::TowardZero;
        let bits = self.pack(estimate);
        if !self.flushes() {
            self.flags = before;
        }
        bits
    }

    #[inline(always)]
    pub fn reciprocal_exponent(&mut self, bits: u64) -> u64 {
        let (number, format) = (self.unpack(bits), self.format);
        let largest = format.infinity() - (1 << format.fraction_bits());
        self.propagate_nan([number]).unwrap_or(format.sign(number.negative) | (!bits & format.infinity()).min(largest))
    }
}
