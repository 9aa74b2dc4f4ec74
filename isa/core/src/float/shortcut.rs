//! Which host computation stands in for which operation. Scalars and lane kernels share this one table.

use super::host::{self, Attempt, HostFloat, HostGate};
use super::{Env, Float, FloatOp, Format, Orders, Rounding};
use crate::{Lane, Size};

/// Receives the host computation of an operation, as a function of three lanes.
pub trait Visitor: Sized {
    type Output;

    fn visit<T: Lane>(self, attempt: impl Fn(T, T, T) -> Attempt<T> + Copy + Send + Sync + 'static) -> Self::Output;
}

/// A guest format, held on the host in a type at least as wide.
trait Carried: 'static {
    type Host: HostFloat;
    type Bits: Lane;

    fn load(bits: Self::Bits) -> Self::Host;
    fn store(result: Attempt<Self::Host>) -> Attempt<Self::Bits>;
}

impl<F: HostFloat + 'static> Carried for F {
    type Host = F;
    type Bits = F::Bits;

    #[inline(always)]
    fn load(bits: F::Bits) -> F {
        F::from_raw(bits.extend())
    }

    #[inline(always)]
    fn store(result: Attempt<F>) -> Attempt<F::Bits> {
        result.map(|value| Lane::truncate(value.raw()))
    }
}

/// Half precision, or else bfloat16.
struct Narrow<const HALF: bool>;

impl<const HALF: bool> Carried for Narrow<HALF> {
    type Host = f32;
    type Bits = u16;

    #[inline(always)]
    fn load(bits: u16) -> f32 {
        if HALF { host::widen_half(bits).value } else { f32::from_bits(u32::from(bits) << 16) }
    }

    #[inline(always)]
    fn store(result: Attempt<f32>) -> Attempt<u16> {
        host::narrow::<HALF>(result)
    }
}

/// Hands the visitor a closure over lanes of type `$lane`.
macro_rules! attempt {
    ($visitor:ident, $lane:ty, $closure:expr) => {
        Some($visitor.visit::<$lane>(
            #[inline(always)]
            $closure,
        ))
    };
}

#[inline]
pub fn find<V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    use Format::*;
    let nearest = matches!(float.rounding, None | Some(Rounding::NearestEven));
    match (float.op, float.format) {
        (FloatOp::Convert(Double) | FloatOp::Promote(Double), Single) => conversion::<f32, f64, u64, V>(visitor),
        (FloatOp::Convert(Single) | FloatOp::Promote(Single), Half) => conversion::<Narrow<true>, f32, u32, V>(visitor),
        (FloatOp::Convert(Single) | FloatOp::Promote(Single), BFloat) => {
            conversion::<Narrow<false>, f32, u32, V>(visitor)
        }
        (FloatOp::Convert(Single), Double) if nearest => conversion::<f64, f32, u64, V>(visitor),
        (FloatOp::Convert(Half), Single) if nearest => conversion::<f32, Narrow<true>, u32, V>(visitor),
        (FloatOp::Convert(BFloat), Single) if nearest => conversion::<f32, Narrow<false>, u32, V>(visitor),
        (FloatOp::Round { exact }, Half) => rounding::<Narrow<true>, V>(float.rounding, exact, visitor),
        (FloatOp::Round { exact }, Single) => rounding::<f32, V>(float.rounding, exact, visitor),
        (FloatOp::Round { exact }, Double) => rounding::<f64, V>(float.rounding, exact, visitor),
        (FloatOp::ToInt { size, .. } | FloatOp::FromInt { size, .. }, format) => match (format, size) {
            (Half, Size::H) => integer::<Narrow<true>, u16, V>(float, visitor),
            (Single, Size::B | Size::H | Size::S) => integer::<f32, u32, V>(float, visitor),
            (Single, _) => integer::<f32, u64, V>(float, visitor),
            (Double, _) => integer::<f64, u64, V>(float, visitor),
            _ => None,
        },
        _ if !nearest => None,
        (op, Half) => arithmetic::<Narrow<true>, V>(op, visitor),
        (op, BFloat) => arithmetic::<Narrow<false>, V>(op, visitor),
        (op, Single) => arithmetic::<f32, V>(op, visitor),
        (op, Double) => arithmetic::<f64, V>(op, visitor),
    }
}

/// [`find`] for a sum, a minimum or a maximum alone, so that a visitor is compiled for those alone.
pub fn for_reduction<V: Visitor>(float: Float, visitor: V) -> V::Output {
    match float.format {
        Format::Half => associative::<Narrow<true>, V>(float.op, visitor),
        Format::BFloat => associative::<Narrow<false>, V>(float.op, visitor),
        Format::Single => associative::<f32, V>(float.op, visitor),
        Format::Double => associative::<f64, V>(float.op, visitor),
    }
}

#[inline]
fn associative<C: Carried, V: Visitor>(op: FloatOp, visitor: V) -> V::Output {
    if op == FloatOp::Add {
        return visitor.visit::<C::Bits>(
            #[inline(always)]
            |a, b, _| C::store(host::add(C::load(a), C::load(b))),
        );
    }
    let maximum = matches!(op, FloatOp::Max | FloatOp::MaxNumber);
    visitor.visit::<C::Bits>(
        #[inline(always)]
        move |a, b, _| {
            let (x, y) = (C::load(a), C::load(b));
            // Equal values differ at most in the sign of a zero.
            let tied = Lane::truncate(if maximum { a.extend() & b.extend() } else { a.extend() | b.extend() });
            let winner = if (x < y) == maximum { b } else { a };
            Attempt::exact_if((x <= y) | (x > y), if x == y { tied } else { winner })
        },
    )
}

#[inline]
fn arithmetic<C: Carried, V: Visitor>(op: FloatOp, visitor: V) -> Option<V::Output> {
    let sign = |negate: bool| C::Bits::SIZE.sign_bit() * u64::from(negate);
    match op {
        FloatOp::Add | FloatOp::Min | FloatOp::MinNumber | FloatOp::Max | FloatOp::MaxNumber => {
            Some(associative::<C, V>(op, visitor))
        }
        FloatOp::Sub => attempt!(visitor, C::Bits, |a, b, _| C::store(host::add(C::load(a), -C::load(b)))),
        FloatOp::Mul | FloatOp::MulExtended => {
            attempt!(visitor, C::Bits, |a, b, _| C::store(host::mul(C::load(a), C::load(b))))
        }
        FloatOp::Div => attempt!(visitor, C::Bits, |a, b, _| C::store(host::div(C::load(a), C::load(b)))),
        FloatOp::Sqrt => attempt!(visitor, C::Bits, |a, _, _| C::store(host::sqrt(C::load(a)))),
        FloatOp::MUL_ADD => {
            attempt!(visitor, C::Bits, |a, b, c| C::store(host::mul_add(C::load(a), C::load(b), C::load(c))))
        }
        FloatOp::MulAdd { negate_addend, negate_product } => {
            let (addend, product) = (sign(negate_addend), sign(negate_product));
            attempt!(visitor, C::Bits, move |a, b, c| {
                C::store(host::mul_add(flipped::<C>(a, addend), flipped::<C>(b, product), C::load(c)))
            })
        }
        FloatOp::ReciprocalStep => attempt!(visitor, C::Bits, |a, b, _| {
            C::store(host::mul_add(C::Host::from_f64(2.0), -C::load(a), C::load(b)))
        }),
        FloatOp::ReciprocalSqrtStep => attempt!(visitor, C::Bits, |a, b, _| {
            // Three minus a product is zero or far from underflow, so halving it is exact.
            let sum = host::mul_add(C::Host::from_f64(3.0), -C::load(a), C::load(b));
            C::store(sum.map(|sum| sum * C::Host::from_f64(0.5)))
        }),
        FloatOp::Classify => attempt!(visitor, C::Bits, |a, _, _| {
            // Only for normal numbers and zeros.
            let (is_zero, is_negative) = (C::load(a) == C::Host::ZERO, a.extend() & C::Bits::SIZE.sign_bit() != 0);
            let class = match (is_negative, is_zero) {
                (true, false) => 1 << 1,
                (true, true) => 1 << 3,
                (false, true) => 1 << 4,
                (false, false) => 1 << 6,
            };
            let stored = C::store(Attempt::exact_if(is_zero | C::load(a).is_ordinary(), C::load(a)));
            Attempt::exact_if(stored.exact, Lane::truncate(class))
        }),
        FloatOp::Compare { accepts, .. } => {
            let [less, equal, greater] = [Orders::LESS, Orders::EQUAL, Orders::GREATER].map(|order| accepts.has(order));
            attempt!(visitor, C::Bits, move |a, b, _| {
                let (x, y) = (C::load(a), C::load(b));
                let holds = ((x < y) & less) | ((x == y) & equal) | ((x > y) & greater);
                Attempt::exact_if((x <= y) | (x > y), Lane::mask(holds))
            })
        }
        _ => None,
    }
}

#[inline(always)]
fn flipped<C: Carried>(bits: C::Bits, sign: u64) -> C::Host {
    C::load(Lane::truncate(bits.extend() ^ sign))
}

#[inline]
fn conversion<From: Carried, To: Carried, T: Lane, V: Visitor>(visitor: V) -> Option<V::Output> {
    attempt!(visitor, T, |a, _, _| {
        let from = From::load(Lane::truncate(a.extend()));
        let result = if size_of::<From::Host>() == size_of::<To::Host>() {
            Attempt::exact_if(from.abs() <= From::Host::MAX, To::Host::from_raw(from.raw()))
        } else {
            let value = To::Host::from_f64(from.to_f64());
            let exact = (value.to_f64() == from.to_f64()) & (value.abs() <= To::Host::MAX);
            Attempt { value, usual: value.is_ordinary(), exact }
        };
        To::store(result).map(|bits| T::truncate(bits.extend()))
    })
}

#[inline(always)]
fn whole<F: HostFloat>(value: F, rounding: Option<Rounding>) -> F {
    let (truncated, one) = (value.trunc(), F::from_f64(1.0));
    let outwards = match rounding {
        None | Some(Rounding::NearestEven) => return value.round_ties_even(),
        Some(Rounding::TowardZero | Rounding::Odd) => false,
        Some(Rounding::Up) => value > truncated,
        Some(Rounding::Down) => value < truncated,
        Some(Rounding::NearestAway) => (value - truncated).abs() >= F::from_f64(0.5),
    };
    if outwards { truncated + if value < F::ZERO { -one } else { one } } else { truncated }
}

#[inline]
fn rounding<C: Carried, V: Visitor>(rounding: Option<Rounding>, reports: bool, visitor: V) -> Option<V::Output> {
    attempt!(visitor, C::Bits, move |a, _, _| {
        let (from, value) = (C::load(a), whole(C::load(a), rounding));
        let stored = C::store(Attempt::exact_if(from.abs() <= C::Host::MAX, value));
        Attempt { usual: stored.exact, exact: stored.exact & (!reports | (value == from)), ..stored }
    })
}

/// Integers below 2^51 appear in the low bits of their sum with this, which converts them without a cast that
/// would have to saturate lane by lane.
const INTEGER_WINDOW: f64 = (3u64 << 51) as f64;

#[inline]
fn integer<C: Carried, T: Lane, V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    match float.op {
        FloatOp::ToInt { size, signed, fraction_bits: 0 } => {
            let limit = (size.ones() >> u32::from(signed)).min((1 << 51) - 1) as f64;
            let (lowest, rounding) = (if signed { -limit } else { 0.0 }, float.rounding);
            attempt!(visitor, T, move |a, _, _| {
                let from = C::load(Lane::truncate(a.extend()));
                let rounded = whole(from, rounding);
                let usual = (rounded.to_f64() >= lowest) & (rounded.to_f64() <= limit);
                let value = (rounded.to_f64() + INTEGER_WINDOW).to_bits().wrapping_sub(INTEGER_WINDOW.to_bits());
                Attempt { value: T::truncate(value), usual, exact: usual & (rounded == from) }
            })
        }
        FloatOp::FromInt { size, signed, fraction_bits: 0 }
            if matches!(float.rounding, None | Some(Rounding::NearestEven)) =>
        {
            let (ones, sign) = (size.ones(), size.sign_bit() * u64::from(signed));
            attempt!(visitor, T, move |a, _, _| {
                let integer = (a.extend() & ones ^ sign).wrapping_sub(sign);
                let small =
                    |integer: u64| f64::from_bits(integer.wrapping_add(INTEGER_WINDOW.to_bits())) - INTEGER_WINDOW;
                let double = if T::SIZE == Size::D {
                    let high = if signed { (integer as i64 >> 32) as u64 } else { integer >> 32 };
                    host::add(small(high) * 2f64.powi(32), small(integer & 0xffff_ffff))
                } else {
                    Attempt::exact_if(true, small(integer))
                };
                // Rounding again to single precision goes wrong only if the first rounding made a tie.
                let (value, is_tie) = (C::Host::from_f64(double.value), double.value.to_bits() << 35 == 1 << 63);
                C::store(Attempt {
                    value,
                    usual: double.exact | !is_tie,
                    exact: double.exact & (value.to_f64() == double.value),
                })
                .map(|bits| T::truncate(bits.extend()))
            })
        }
        _ => None,
    }
}

struct Scalar([u64; 3]);

impl Visitor for Scalar {
    type Output = Attempt<u64>;

    #[inline(always)]
    fn visit<T: Lane>(self, attempt: impl Fn(T, T, T) -> Attempt<T>) -> Attempt<u64> {
        let [a, b, c] = self.0.map(T::truncate);
        attempt(a, b, c).map(T::extend)
    }
}

#[inline]
pub(super) fn try_apply(float: Float, env: Env, operands: [u64; 3]) -> Option<u64> {
    let gate = HostGate::new(float);
    let attempt = gate.allows_attempt(env).then(|| find(float, Scalar(operands)))??;
    gate.admits(env, operands, attempt).then_some(attempt.value)
}
