//! Sums, products, quotients and roots in software.

use super::Rounding;
use super::format::{Context, Kind, Number};

/// The exact product, or `None` for zero times infinity.
fn product(a: Number, b: Number) -> Option<Number> {
    let negative = a.negative != b.negative;
    match (a.kind, b.kind) {
        (Kind::Zero, Kind::Infinite) | (Kind::Infinite, Kind::Zero) => None,
        (Kind::Infinite, _) | (_, Kind::Infinite) => Some(Number { kind: Kind::Infinite, negative, ..a }),
        _ => Some(Number::finite(negative, a.exponent + b.exponent, a.significand.wrapping_mul(b.significand))),
    }
}

impl Context {
    /// A sum that rounds as the exact one does, or `None` for infinities that cancel.
    fn sum(&self, a: Number, b: Number) -> Option<Number> {
        let cancelled = Number::finite(self.rounding == Rounding::Down, 0, 0);
        match (a.kind, b.kind) {
            (Kind::Infinite, Kind::Infinite) if a.negative != b.negative => return None,
            (Kind::Zero, Kind::Zero) if a.negative != b.negative => return Some(cancelled),
            (Kind::Infinite, _) | (_, Kind::Zero) => return Some(a),
            (_, Kind::Infinite) | (Kind::Zero, _) => return Some(b),
            _ => {}
        }
        let (a, b) = (a.normalized(125), b.normalized(125));
        let (large, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
        let (aligned, _) = small.rounded_to(large.exponent, Rounding::Odd);
        let total = if a.negative == b.negative { large.significand + aligned } else { large.significand - aligned };
        Some(if total == 0 { cancelled } else { Number::finite(large.negative, large.exponent, total) })
    }

    fn finish(&mut self, result: Option<Number>) -> u64 {
        match result {
            Some(number) => self.pack(number),
            None => self.invalid(),
        }
    }

    pub fn add(&mut self, a: u64, b: u64, subtract: bool) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        self.propagate_nan(&[a, b])
            .unwrap_or_else(|| self.finish(self.sum(a, Number { negative: b.negative != subtract, ..b })))
    }

    pub fn mul(&mut self, a: u64, b: u64, extended: bool) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let two = extended.then_some(Number::finite(a.negative != b.negative, 1, 1));
        self.propagate_nan(&[a, b]).unwrap_or_else(|| self.finish(product(a, b).or(two)))
    }

    pub fn mul_add(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        let (addend, a, b) = (self.unpack(addend), self.unpack(a), self.unpack(b));
        let product = product(a, b);
        // Both architectures find zero times infinity invalid even beside a quiet NaN.
        if product.is_none() && addend.kind == Kind::QuietNan {
            return self.invalid();
        }
        self.propagate_nan(&[addend, a, b])
            .unwrap_or_else(|| self.finish(product.and_then(|product| self.sum(addend, product))))
    }

    /// `a0 * b0 + a1 * b1`, rounded once.
    pub fn dot(&mut self, operands: [u64; 4]) -> u64 {
        let operands @ [a0, a1, b0, b1] = operands.map(|bits| self.unpack(bits));
        self.propagate_nan(&operands).unwrap_or_else(|| {
            self.finish(product(a0, b0).zip(product(a1, b1)).and_then(|(first, second)| self.sum(first, second)))
        })
    }

    /// `(constant + a * b) * 2^scale`, where zero times infinity is zero.
    pub fn newton_step(&mut self, a: u64, b: u64, constant: u128, scale: i32) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        self.propagate_nan(&[a, b]).unwrap_or_else(|| {
            let sum =
                self.sum(Number::finite(false, 0, constant), product(a, b).unwrap_or(Number::finite(false, 0, 0)));
            self.finish(sum.map(|sum| Number { exponent: sum.exponent + scale, ..sum }))
        })
    }

    pub fn div(&mut self, a: u64, b: u64) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let negative = a.negative != b.negative;
        self.propagate_nan(&[a, b]).unwrap_or_else(|| match (a.kind, b.kind) {
            (Kind::Zero, Kind::Zero) | (Kind::Infinite, Kind::Infinite) => self.invalid(),
            (Kind::Infinite | Kind::Zero, _) => self.pack(Number { negative, ..a }),
            (_, Kind::Infinite) => self.format.sign(negative),
            (_, Kind::Zero) => self.divide_by_zero(negative),
            _ => {
                let (a, b) = (a.normalized(125), b.normalized(63));
                let quotient = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
                self.pack(Number::finite(negative, a.exponent - b.exponent, quotient))
            }
        })
    }

    pub fn sqrt(&mut self, a: u64) -> u64 {
        let a = self.unpack(a);
        self.propagate_nan(&[a]).unwrap_or_else(|| match a.kind {
            Kind::Finite | Kind::Infinite if a.negative => self.invalid(),
            Kind::Finite => {
                let even = a.normalized(120 + (a.magnitude() & 1) as u32);
                let root = even.significand.isqrt();
                self.pack(Number::finite(false, even.exponent / 2, root | u128::from(root * root != even.significand)))
            }
            _ => self.pack(a),
        })
    }

    pub fn scale(&mut self, a: u64, power: i64) -> u64 {
        let a = self.unpack(a);
        let exponent = a.exponent + power.clamp(-10_000, 10_000) as i32;
        self.propagate_nan(&[a]).unwrap_or_else(|| self.pack(Number { exponent, ..a }))
    }
}
