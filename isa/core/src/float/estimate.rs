//! Reciprocal and reciprocal square root estimates. Each architecture defines its own, to the bit.

use super::Env;
use super::format::{Context, Kind, Number};

/// Arm's estimate of `1 / x` for `x` in 256..512, which stands for 0.5 to 1. The result stands for 1 to 2.
#[inline(always)]
fn arm_reciprocal(x: u64) -> u64 {
    ((1 << 19) / (2 * x + 1)).div_ceil(2)
}

/// Arm's estimate of `1 / sqrt(x)` for `x` in 128..512, which stands for 0.25 to 1.
#[inline(always)]
fn arm_reciprocal_sqrt(x: u64) -> u64 {
    rounded_root(((1 << 28) - 1) / if x < 256 { 2 * x as u32 + 1 } else { 2 * (x as u32 | 1) })
}

/// Half the integer square root, rounded up. The host's root of so small a number is never a whole unit out.
#[inline(always)]
fn rounded_root(square: u32) -> u64 {
    (f64::from(square).sqrt() as u32).div_ceil(2).into()
}

pub fn unsigned_reciprocal_estimate(x: u32) -> u32 {
    if x >> 31 == 0 { u32::MAX } else { (arm_reciprocal((x >> 23).into()) as u32) << 23 }
}

pub fn unsigned_reciprocal_sqrt_estimate(x: u32) -> u32 {
    if x >> 30 == 0 { u32::MAX } else { (arm_reciprocal_sqrt((x >> 23).into()) as u32) << 23 }
}

/// The top `bits` bits of the significand, the leading one included.
#[inline(always)]
fn leading(number: Number, bits: u32) -> u64 {
    number.significand >> (64 - bits)
}

impl Context {
    #[inline(always)]
    pub fn reciprocal_estimate(&mut self, bits: u64) -> u64 {
        let (number, bias) = (self.unpack(bits), self.format.bias());
        self.propagate_nan([number]).unwrap_or_else(
            #[inline(always)]
            || match number.kind {
                Kind::Infinite => self.format.sign(number.negative),
                Kind::Zero => self.divide_by_zero(number.negative),
                _ if number.exponent < -bias - 1 => self.overflow(number.negative),
                _ => {
                    // RISC-V's table holds the rounded reciprocal of each interval's midpoint.
                    let (estimate, point) = if self.env.has(Env::RISCV) {
                        (((1 << 17) / (2 * leading(number, 8) + 1)).div_ceil(2), 8)
                    } else {
                        (arm_reciprocal(leading(number, 9)), 9)
                    };
                    self.pack_estimate(Number::finite(number.negative, -number.exponent - point, estimate))
                }
            },
        )
    }

    #[inline(always)]
    pub fn reciprocal_sqrt_estimate(&mut self, bits: u64) -> u64 {
        let number = self.unpack(bits);
        self.propagate_nan([number]).unwrap_or_else(
            #[inline(always)]
            || match number.kind {
                Kind::Zero => self.divide_by_zero(number.negative),
                _ if number.negative => self.invalid(),
                Kind::Infinite => 0,
                _ => {
                    let odd = (number.exponent & 1) as u32;
                    let (estimate, point) = if self.env.has(Env::RISCV) {
                        (rounded_root((1 << 25) / ((2 * leading(number, 7) as u32 + 1) << odd)), 8)
                    } else {
                        (arm_reciprocal_sqrt(leading(number, 8 + odd)), 9)
                    };
                    self.pack_estimate(Number::finite(false, -(number.exponent >> 1) - point, estimate))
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
