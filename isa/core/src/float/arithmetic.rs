//! Sums, products, quotients and roots in software.

use num_traits::{AsPrimitive, PrimInt};

use super::Rounding;
use super::format::{Context, Kind, Number};

/// `u64` has room for a sum of two numbers, and `u128` for one of products.
trait Significand: PrimInt + From<u64> + AsPrimitive<u64> {
    const BITS: usize = 8 * size_of::<Self>();
}

impl Significand for u64 {}
impl Significand for u128 {}

/// `significand * 2^unit`, with two or three clear bits above the leading one.
#[derive(Clone, Copy)]
struct Wide<S = u128> {
    kind: Kind,
    negative: bool,
    unit: i32,
    significand: S,
}

impl<S: Significand> From<Number> for Wide<S> {
    #[inline(always)]
    fn from(Number { kind, negative, exponent, significand }: Number) -> Wide<S> {
        let significand: S = (significand >> 2).into();
        Wide { kind, negative, unit: exponent + 3 - S::BITS as i32, significand: significand << (S::BITS - 64) }
    }
}

impl<S: Significand> Wide<S> {
    #[inline(always)]
    fn narrowed(self) -> Number {
        let (zeros, below) = (self.significand.leading_zeros(), S::BITS - 64);
        let top = self.significand << (zeros as usize % S::BITS);
        let significand = (top >> below).as_() | u64::from(top >> below << below != top);
        let exponent = self.unit + S::BITS as i32 - 1 - zeros as i32;
        Number { kind: self.kind, negative: self.negative, exponent, significand }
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
    fn sum<S: Significand>(&self, a: Wide<S>, b: Wide<S>) -> Option<Wide<S>> {
        let cancelled = Wide { kind: Kind::Zero, negative: self.rounding == Rounding::Down, ..a };
        match (a.kind, b.kind) {
            (Kind::Finite, Kind::Finite) => {}
            (Kind::Infinite, Kind::Infinite) if a.negative != b.negative => return None,
            (Kind::Zero, Kind::Zero) if a.negative != b.negative => return Some(cancelled),
            (Kind::Infinite, _) | (_, Kind::Zero) => return Some(a),
            _ => return Some(b),
        }
        let (large, small) = if a.unit >= b.unit { (a, b) } else { (b, a) };
        let shift = ((large.unit - small.unit) as usize).min(S::BITS - 1);
        let is_inexact = (small.significand.trailing_zeros() as usize) < shift;
        let aligned = small.significand >> shift | u64::from(is_inexact).into();
        if a.negative == b.negative {
            return Some(Wide { significand: large.significand + aligned, ..large });
        }
        let negative = large.negative != (aligned > large.significand);
        let significand = large.significand.max(aligned) - large.significand.min(aligned);
        Some(if significand.is_zero() { cancelled } else { Wide { negative, significand, ..large } })
    }

    #[inline(always)]
    fn finish<S: Significand>(&mut self, result: Option<Wide<S>>) -> u64 {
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
            || self.finish(self.sum::<u64>(a.into(), Number { negative: b.negative != subtract, ..b }.into())),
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
