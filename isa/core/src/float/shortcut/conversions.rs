//! Conversions between formats, to whole numbers, and to and from integers.

use std::hint::select_unpredictable as select;

use super::{Carried, Narrow, Visitor, attempt};
use crate::float::Format::{self, *};
use crate::float::direction::Switch;
use crate::float::host::{self, Attempt, HostFloat, INTEGER_WINDOW};
use crate::float::{Direction, Float, FloatOp};
use crate::{Lane, Size};

#[inline]
pub(super) fn to_format<V: Visitor>(float: Float, to: Format, visitor: V) -> Option<V::Output> {
    match (float.format, to) {
        (Single, Double) => convert::<f32, f64, u64, V>(visitor),
        (Half, Double) => convert::<Narrow<true>, f64, u64, V>(visitor),
        (Half, Single) => convert::<Narrow<true>, f32, u32, V>(visitor),
        (BFloat, Single) => convert::<Narrow<false>, f32, u32, V>(visitor),
        (Double, Single) => convert::<f64, f32, u64, V>(visitor),
        (Double, Half) => convert::<f64, Narrow<true>, u64, V>(visitor),
        (Single, Half) => convert::<f32, Narrow<true>, u32, V>(visitor),
        (Single, BFloat) => convert::<f32, Narrow<false>, u32, V>(visitor),
        _ => None,
    }
}

#[inline]
fn convert<From: Carried, To: Carried, T: Lane, V: Visitor>(visitor: V) -> Option<V::Output> {
    attempt!(visitor, T, |a, _, _, to| {
        let from = From::load(Lane::wrap(a.extend()));
        let from = Attempt::exact_if(from.abs() <= From::Host::MAX, from);
        let result = if size_of::<From::Host>() == size_of::<To::Host>() {
            from.map(|from| To::Host::from_raw(from.raw()))
        } else {
            host::from_double(from.map(HostFloat::to_f64), To::on_host(to))
        };
        To::store(result, to).map(|bits| T::wrap(bits.extend()))
    })
}

/// A way of rounding to a whole number, in a form that needs no branch.
#[derive(Clone, Copy)]
struct Whole {
    to_even: bool,
    /// Otherwise, how far above and how far below its truncation a value may lie and still go there.
    slack: [f64; 2],
}

impl Whole {
    fn new<F: HostFloat>(float: Float) -> Whole {
        Whole { to_even: true, slack: [1.0; 2] }.unless::<F>(float.rounding.and_then(Direction::of))
    }

    #[inline(always)]
    fn unless<F: HostFloat>(self, direction: Option<&Direction>) -> Whole {
        let Some(Direction { outwards, ties_away, .. }) = direction else { return self };
        let most = select(*ties_away == Switch::ON, F::from_raw(F::from_f64(0.5).raw() - 1).to_f64(), 1.0);
        Whole {
            to_even: false,
            slack: [select(outwards[0] == Switch::ON, 0.0, most), select(outwards[1] == Switch::ON, 0.0, most)],
        }
    }

    #[inline(always)]
    fn round<F: HostFloat>(self, value: F) -> F {
        let (truncated, one) = (value.trunc(), F::from_f64(1.0));
        let raised = select(value - truncated > F::from_f64(self.slack[0]), truncated + one, truncated);
        let directed = select(truncated - value > F::from_f64(self.slack[1]), truncated - one, raised);
        select(self.to_even, value.round_ties_even(), directed)
    }
}

#[inline]
pub(super) fn to_whole<V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    match float.format {
        Half => round::<Narrow<true>, V>(float, visitor),
        Single => round::<f32, V>(float, visitor),
        Double => round::<f64, V>(float, visitor),
        BFloat => None,
    }
}

#[inline]
fn round<C: Carried, V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    let limit = if let FloatOp::RoundInto(size) = float.op { size.sign_bit() as f64 } else { f64::INFINITY };
    let (whole, is_quiet) = (Whole::new::<C::Host>(float), float.op == FloatOp::Round { exact: false });
    attempt!(visitor, C::Bits, move |a, _, _, to| {
        let (from, value) = (C::load(a), whole.unless::<C::Host>(to).round(C::load(a)));
        let stored = C::store(Attempt::exact_if(value.abs() < C::Host::from_f64(limit), value), None);
        Attempt { usual: stored.exact, exact: stored.exact & (is_quiet | (value == from)), ..stored }
    })
}

/// The lanes are as wide as the wider of the two types.
#[inline]
pub(super) fn with_integer<V: Visitor>(float: Float, size: Size, visitor: V) -> Option<V::Output> {
    match (float.format, size) {
        (Half, Size::B | Size::H) => integer::<Narrow<true>, u16, V>(float, visitor),
        (Half, Size::S) => integer::<Narrow<true>, u32, V>(float, visitor),
        (Half, _) => integer::<Narrow<true>, u64, V>(float, visitor),
        (Single, Size::B | Size::H | Size::S) => integer::<f32, u32, V>(float, visitor),
        (Single, _) => integer::<f32, u64, V>(float, visitor),
        (Double, _) => integer::<f64, u64, V>(float, visitor),
        (BFloat, _) => None,
    }
}

#[inline]
fn integer<C: Carried, T: Lane, V: Visitor>(float: Float, visitor: V) -> Option<V::Output> {
    match float.op {
        FloatOp::ToInt { size, signed, fraction_bits } => {
            let limit = (size.ones() >> u32::from(signed)).min((1 << 51) - 1) as f64;
            let (lowest, scale) = (if signed { -limit - 1.0 } else { 0.0 }, 2f64.powi(fraction_bits.into()));
            let whole = Whole::new::<C::Host>(float);
            attempt!(visitor, T, move |a, _, _, to| {
                let from = C::load(Lane::wrap(a.extend())) * C::Host::from_f64(scale);
                let rounded = whole.unless::<C::Host>(to).round(from);
                let usual = (rounded.to_f64() >= lowest) & (rounded.to_f64() <= limit);
                let raised = select(rounded.to_f64() > lowest, rounded.to_f64(), lowest);
                let saturated = select(raised < limit, raised, limit);
                let value = (saturated + INTEGER_WINDOW).to_bits().wrapping_sub(INTEGER_WINDOW.to_bits());
                Attempt { value: T::wrap(value), usual, exact: usual & (rounded == from) }
            })
        }
        FloatOp::FromInt { size, signed, fraction_bits } => {
            let (ones, sign, scale) =
                (size.ones(), size.sign_bit() * u64::from(signed), 0.5f64.powi(fraction_bits.into()));
            let high_sign = u64::from(signed) << 31;
            attempt!(visitor, T, move |a, _, _, to| {
                let integer = (a.extend() & ones ^ sign).wrapping_sub(sign);
                let small =
                    |integer: u64| f64::from_bits(integer.wrapping_add(INTEGER_WINDOW.to_bits())) - INTEGER_WINDOW;
                let scaled = |double: Attempt<f64>| double.map(|double| double * scale);
                let result = match T::SIZE {
                    Size::D => {
                        let high = small((integer >> 32 ^ high_sign).wrapping_sub(high_sign)) * 2f64.powi(32);
                        let first = if C::FORMAT == Double { to } else { to.map(Direction::provisional) };
                        host::from_double(scaled(host::add(high, small(integer & 0xffff_ffff), first)), C::on_host(to))
                    }
                    Size::S => host::from_double(scaled(Attempt::exact_if(true, small(integer))), C::on_host(to)),
                    _ => Attempt::exact_if(true, C::Host::from_f64((integer as i32).into()) * C::Host::from_f64(scale)),
                };
                C::store(result, to).map(|bits| T::wrap(bits.extend()))
            })
        }
        _ => None,
    }
}
