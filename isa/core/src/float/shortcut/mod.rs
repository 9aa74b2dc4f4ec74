//! Which host computation stands in for which operation. Scalars and lane kernels share this one table.

mod conversions;
mod exponents;
mod scalar;

pub(super) use scalar::try_apply;

use super::host::{self, Attempt, HostFloat};
use super::{Direction, Float, FloatOp, Format, Orders};
use crate::Lane;

/// The host computation of an operation, from three lanes and the direction that its gate gives.
pub trait Shortcut<T>: Fn(T, T, T, Option<&Direction>) -> Attempt<T> + Copy + Send + Sync + 'static {}

impl<T, F: Fn(T, T, T, Option<&Direction>) -> Attempt<T> + Copy + Send + Sync + 'static> Shortcut<T> for F {}

pub trait Visitor: Sized {
    type Output;

    fn visit<T: Lane>(self, attempt: impl Shortcut<T>) -> Self::Output;
}

/// A guest format, held on the host in a type at least as wide.
trait Carried: 'static {
    type Host: HostFloat;
    type Bits: Lane;
    const FORMAT: Format;

    fn load(bits: Self::Bits) -> Self::Host;
    fn store(result: Attempt<Self::Host>, direction: Option<&Direction>) -> Attempt<Self::Bits>;

    /// How the host's type must be rounded, for the guest's to be rounded in this direction.
    #[inline(always)]
    fn on_host(direction: Option<&Direction>) -> Option<&Direction> {
        if size_of::<Self::Bits>() == size_of::<Self::Host>() {
            direction
        } else {
            direction.map(Direction::provisional)
        }
    }

    #[inline(always)]
    fn sum(a: Self::Host, b: Self::Host, direction: Option<&Direction>) -> Attempt<Self::Bits> {
        Self::store(host::add(a, b, Self::on_host(direction)), direction)
    }

    #[inline(always)]
    fn fused([addend, a, b]: [Self::Host; 3], direction: Option<&Direction>) -> Attempt<Self::Bits> {
        Self::store(host::mul_add(addend, a, b, Self::on_host(direction)), direction)
    }
}

impl<F: HostFloat + 'static> Carried for F {
    type Host = F;
    type Bits = F::Bits;
    const FORMAT: Format = <F as HostFloat>::FORMAT;

    #[inline(always)]
    fn load(bits: F::Bits) -> F {
        F::from_raw(bits.extend())
    }

    #[inline(always)]
    fn store(result: Attempt<F>, _: Option<&Direction>) -> Attempt<F::Bits> {
        result.map(|value| Lane::wrap(value.raw()))
    }
}

/// Half precision, or else bfloat16.
struct Narrow<const HALF: bool>;

impl<const HALF: bool> Carried for Narrow<HALF> {
    type Host = f32;
    type Bits = u16;
    const FORMAT: Format = if HALF { Format::Half } else { Format::BFloat };

    #[inline(always)]
    fn load(bits: u16) -> f32 {
        if HALF { host::widen_half(bits) } else { f32::from_bits(u32::from(bits) << 16) }
    }

    #[inline(always)]
    fn store(result: Attempt<f32>, direction: Option<&Direction>) -> Attempt<u16> {
        host::narrow::<HALF>(result, direction)
    }
}

/// Half precision in a chain of operations on single values, where a branch is quicker than a choice of results.
struct ChainedHalf;

impl Carried for ChainedHalf {
    type Host = f32;
    type Bits = u16;
    const FORMAT: Format = Format::Half;

    #[inline(always)]
    fn load(bits: u16) -> f32 {
        #[cold]
        #[inline(never)]
        fn load_extreme(bits: u16) -> f32 {
            Narrow::<true>::load(bits)
        }
        if (0x400..0x7c00).contains(&(bits & 0x7fff)) { host::widen_normal_half(bits) } else { load_extreme(bits) }
    }

    #[inline(always)]
    fn store(result: Attempt<f32>, direction: Option<&Direction>) -> Attempt<u16> {
        Narrow::<true>::store(result, direction)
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

use attempt;

#[inline]
pub fn find<V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    use Format::*;
    match (float.op, float.format) {
        (FloatOp::Convert(to) | FloatOp::Promote(to), _) => conversions::to_format(float, to, visitor),
        (FloatOp::Round { .. } | FloatOp::RoundInto(_), _) => conversions::to_whole(float, visitor),
        (FloatOp::ToInt { size, .. } | FloatOp::FromInt { size, .. }, _) => {
            conversions::with_integer(float, size, visitor)
        }
        (op, Half) => arithmetic::<Narrow<true>, V>(op, visitor),
        (op, BFloat) => arithmetic::<Narrow<false>, V>(op, visitor),
        (op, Single) => arithmetic::<f32, V>(op, visitor),
        (op, Double) => arithmetic::<f64, V>(op, visitor),
    }
}

/// [`find`] for a sum, a minimum or a maximum alone, so that a visitor is compiled for those alone.
pub fn for_reduction<V: Visitor>(float: Float, visitor: V) -> V::Output {
    match float.format {
        Format::BFloat => unreachable!("no instruction reduces bfloat16"),
        Format::Half => associative::<ChainedHalf, V>(float.op, visitor),
        Format::Single => associative::<f32, V>(float.op, visitor),
        Format::Double => associative::<f64, V>(float.op, visitor),
    }
}

#[inline]
fn associative<C: Carried, V: Visitor>(op: FloatOp, visitor: V) -> V::Output {
    if op == FloatOp::Add {
        return visitor.visit::<C::Bits>(
            #[inline(always)]
            |a, b, _, to| C::sum(C::load(a), C::load(b), to),
        );
    }
    let maximum = matches!(op, FloatOp::Max | FloatOp::MaxNumber);
    visitor.visit::<C::Bits>(
        #[inline(always)]
        move |a, b, _, _| {
            let (x, y) = (C::load(a), C::load(b));
            // Equal values differ at most in the sign of a zero.
            let tied = Lane::wrap(if maximum { a.extend() & b.extend() } else { a.extend() | b.extend() });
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
        FloatOp::Sub => attempt!(visitor, C::Bits, |a, b, _, to| C::sum(C::load(a), -C::load(b), to)),
        FloatOp::Mul | FloatOp::MulExtended => {
            attempt!(visitor, C::Bits, |a, b, _, to| C::store(host::mul(C::load(a), C::load(b), C::on_host(to)), to))
        }
        FloatOp::Div => {
            attempt!(visitor, C::Bits, |a, b, _, to| C::store(host::div(C::load(a), C::load(b), C::on_host(to)), to))
        }
        FloatOp::Sqrt => attempt!(visitor, C::Bits, |a, _, _, to| C::store(host::sqrt(C::load(a), C::on_host(to)), to)),
        FloatOp::MUL_ADD => {
            attempt!(visitor, C::Bits, |a, b, c, to| C::fused([C::load(a), C::load(b), C::load(c)], to))
        }
        FloatOp::MulAdd { negate_addend, negate_product } => {
            let (addend, product) = (sign(negate_addend), sign(negate_product));
            attempt!(visitor, C::Bits, move |a, b, c, to| {
                C::fused([flipped::<C>(a, addend), flipped::<C>(b, product), C::load(c)], to)
            })
        }
        FloatOp::ReciprocalStep => attempt!(visitor, C::Bits, |a, b, _, to| {
            C::fused([C::Host::from_f64(2.0), -C::load(a), C::load(b)], to)
        }),
        FloatOp::ReciprocalSqrtStep => attempt!(visitor, C::Bits, |a, b, _, to| {
            // Three minus a product is zero or far from underflow, so halving it is exact.
            let sum = host::mul_add(C::Host::from_f64(3.0), -C::load(a), C::load(b), C::on_host(to));
            C::store(sum.map(|sum| sum * C::Host::from_f64(0.5)), to)
        }),
        FloatOp::Classify => attempt!(visitor, C::Bits, |a, _, _, _| {
            // Only for normal numbers and zeros.
            let (is_zero, is_negative) = (C::load(a) == C::Host::ZERO, a.extend() & C::Bits::SIZE.sign_bit() != 0);
            let class = match (is_negative, is_zero) {
                (true, false) => 1 << 1,
                (true, true) => 1 << 3,
                (false, true) => 1 << 4,
                (false, false) => 1 << 6,
            };
            let stored = C::store(Attempt::exact_if(is_zero | C::load(a).is_ordinary(), C::load(a)), None);
            Attempt::exact_if(stored.exact, Lane::wrap(class))
        }),
        FloatOp::Compare { accepts, .. } => {
            let [less, equal, greater] = [Orders::LESS, Orders::EQUAL, Orders::GREATER].map(|order| accepts.has(order));
            attempt!(visitor, C::Bits, move |a, b, _, _| {
                let (x, y) = (C::load(a), C::load(b));
                let holds = ((x < y) & less) | ((x == y) & equal) | ((x > y) & greater);
                Attempt::exact_if((x <= y) | (x > y), Lane::mask(holds))
            })
        }
        _ => exponents::find::<C, V>(op, visitor),
    }
}

#[inline(always)]
fn flipped<C: Carried>(bits: C::Bits, sign: u64) -> C::Host {
    C::load(Lane::wrap(bits.extend() ^ sign))
}
