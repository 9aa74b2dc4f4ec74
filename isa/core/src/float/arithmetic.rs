//! Sums, products, quotients and roots in software.

use super::Rounding;
use super::format::{Context, Kind, Number};

/// A number with room for a whole product: `significand * 2^unit`, with the leading bit at 124 or 125.
#[derive(Clone, Copy)]
struct Wide {
    kind: Kind,
    negative: bool,
    unit: i32,
    significand: u128,
}

impl From<Number> for Wide {
    #[inline(always)]
    fn from(Number { kind, negative, exponent, significand }: Number) -> Wide {
        Wide { kind, negative, unit: exponent - 125, significand: u128::from(significand) << 62 }
    }
}

impl Wide {
    #[inline(always)]
    fn narrowed(self) -> Number {
        let zeros = self.significand.leading_zeros();
        let top = self.significand.wrapping_shl(zeros);
        let significand = (top >> 64) as u64 | u64::from(top as u64 != 0);
        Number { kind: self.kind, negative: self.negative, exponent: self.unit + 127 - zeros as i32, significand }
    }
}

/// The exact product, or `None` for zero times infinity.
#[inline(always)]
fn product(a: Number, b: Number) -> Option<Wide> {
    let kind = match (a.kind, b.kind) {
        (Kind::Finite, Kind::Finite) => Kind::Finite,
        (Kind::Zero, Kind::Infinite) | (Kind::Infinite, Kind::Zero) => return None,
        (Kind::Infinite, _) | (_, Kind::Infinite) => Kind::Infinite,
        _ => Kind::Zero,
    };
    let significand = u128::from(a.significand >> 1) * u128::from(b.significand >> 1);
    Some(Wide { kind, negative: a.negative != b.negative, unit: a.exponent + b.exponent - 124, significand })
}

impl Context {
    /// A sum that rounds as the exact one does, or `None` for infinities that cancel.
    #[inline(always)]
    fn sum(&self, a: Wide, b: Wide) -> Option<Wide> {
        let cancelled = Wide { kind: Kind::Zero, negative: self.rounding == Rounding::Down, ..a };
        match (a.kind, b.kind) {
            (Kind::Finite, Kind::Finite) => {}
            (Kind::Infinite, Kind::Infinite) if a.negative != b.negative => return None,
            (Kind::Zero, Kind::Zero) if a.negative != b.negative => return Some(cancelled),
            (Kind::Infinite, _) | (_, Kind::Zero) => return Some(a),
            _ => return Some(b),
        }
        let (large, small) = if a.unit >= b.unit { (a, b) } else { (b, a) };
        let shift = (large.unit - small.unit).min(127) as u32;
        let aligned = small.significand >> shift | u128::from(small.significand.trailing_zeros() < shift);
        if a.negative == b.negative {
            return Some(Wide { significand: large.significand + aligned, ..large });
        }
        let (negative, significand) =
            (large.negative != (aligned > large.significand), large.significand.abs_diff(aligned));
        Some(if significand == 0 { cancelled } else { Wide { negative, significand, ..large } })
    }

    #[inline(always)]
    fn finish(&mut self, result: Option<Wide>) -> u64 {
        match result {
            Some(wide) => self.pack(wide.narrowed()),
            None => self.invalid(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, a: u64, b: u64, subtract: bool) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        self.propagate_nan([a, b]).unwrap_or_else(
            #[inline(always)]
            || self.finish(self.sum(a.into(), Number { negative: b.negative != subtract, ..b }.into())),
        )
    }

    #[inline(always)]
    pub fn mul(&mut self, a: u64, b: u64, extended: bool) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let two = extended.then_some(Number::finite(a.negative != b.negative, 1, 1).into());
        self.propagate_nan([a, b]).unwrap_or_else(
            #[inline(always)]
            || self.finish(product(a, b).or(two)),
        )
    }

    #[inline(always)]
    pub fn mul_add(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        let (addend, a, b) = (self.unpack(addend), self.unpack(a), self.unpack(b));
        let product = product(a, b);
        // Both architectures find zero times infinity invalid even beside a quiet NaN.
        if product.is_none() && addend.kind == Kind::QuietNan {
            return self.invalid();
        }
        self.propagate_nan([addend, a, b]).unwrap_or_else(
            #[inline(always)]
            || self.finish(product.and_then(|product| self.sum(addend.into(), product))),
        )
    }

    /// `a0 * b0 + a1 * b1`, rounded once.
    #[inline(always)]
    pub fn dot(&mut self, operands: [u64; 4]) -> u64 {
        let operands @ [a0, a1, b0, b1] = operands.map(|bits| self.unpack(bits));
        self.propagate_nan(operands).unwrap_or_else(
            #[inline(always)]
            || self.finish(product(a0, b0).zip(product(a1, b1)).and_then(|(first, second)| self.sum(first, second))),
        )
    }

    /// `(constant + a * b) * 2^scale`, where zero times infinity is zero.
    #[inline(always)]
    pub fn newton_step(&mut self, a: u64, b: u64, constant: u64, scale: i32) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        self.propagate_nan([a, b]).unwrap_or_else(
            #[inline(always)]
            || {
                let [constant, zero] = [constant, 0].map(|integer| Number::finite(false, 0, integer).into());
                let sum = self.sum(constant, product(a, b).unwrap_or(zero));
                self.finish(sum.map(|sum| Wide { unit: sum.unit + scale, ..sum }))
            },
        )
    }

    #[inline(always)]
    pub fn div(&mut self, a: u64, b: u64) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let negative = a.negative != b.negative;
        self.propagate_nan([a, b]).unwrap_or_else(
            #[inline(always)]
            || match (a.kind, b.kind) {
                (Kind::Zero, Kind::Zero) | (Kind::Infinite, Kind::Infinite) => self.invalid(),
                (Kind::Infinite | Kind::Zero, _) => self.pack(Number { negative, ..a }),
                (_, Kind::Infinite) => self.format.sign(negative),
                (_, Kind::Zero) => self.divide_by_zero(negative),
                _ => {
                    let (dividend, divisor) = (u128::from(a.significand) << 62, u128::from(b.significand));
                    let quotient = dividend / divisor;
                    let sticky = u64::from(quotient * divisor != dividend);
                    self.pack(Number::finite(negative, a.exponent - b.exponent - 62, quotient as u64 | sticky))
                }
            },
        )
    }

    #[inline(always)]
    pub fn sqrt(&mut self, a: u64) -> u64 {
        let a = self.unpack(a);
        self.propagate_nan([a]).unwrap_or_else(
            #[inline(always)]
            || match a.kind {
                Kind::Finite | Kind::Infinite if a.negative => self.invalid(),
                Kind::Finite => {
                    // The root gets one bit more than a double has. The host's is within a unit or two of it.
                    let shift = 43 + (a.exponent & 1);
                    let square = u128::from(a.significand) << shift;
                    let guess =
                        ((a.significand >> 11) as i64 as f64 * (1i64 << (shift + 11)) as f64).sqrt() as i64 as u64;
                    let root =
                        guess - 2 + (0..4).filter(|step| u128::from(guess - 1 + step).pow(2) <= square).count() as u64;
                    self.pack(Number::finite(
                        false,
                        (a.exponent >> 1) - 54,
                        root << 1 | u64::from(u128::from(root).pow(2) != square),
                    ))
                }
                _ => self.pack(a),
            },
        )
    }

    #[inline(always)]
    pub fn scale(&mut self, a: u64, power: i64) -> u64 {
        let a = self.unpack(a);
        let exponent = a.exponent + power.clamp(-10_000, 10_000) as i32;
        self.propagate_nan([a]).unwrap_or_else(
            #[inline(always)]
            || self.pack(Number { exponent, ..a }),
        )
    }
}
