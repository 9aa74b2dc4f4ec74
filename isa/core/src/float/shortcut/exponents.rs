//! Estimates, and operations on the exponent, of normal numbers.

use super::{Carried, Visitor, attempt};
use crate::Lane;
use crate::float::host::{Attempt, HostFloat};
use crate::float::{FloatOp, estimate};

/// The biased exponent, and whether it is that of a normal number.
#[inline(always)]
fn exponent<C: Carried>(bits: u64) -> (i32, bool) {
    let biased = ((bits & C::FORMAT.infinity()) >> C::FORMAT.fraction_bits()) as i32;
    (biased, is_normal::<C>(biased))
}

#[inline(always)]
fn is_normal<C: Carried>(biased: i32) -> bool {
    (biased > 0) & (biased <= 2 * C::FORMAT.bias())
}

#[inline(always)]
fn estimated<C: Carried>(operand: C::Host, result: C::Host) -> Attempt<C::Bits> {
    let stored = C::store(Attempt::exact_if(operand.is_ordinary() & result.is_ordinary(), result), None);
    Attempt::exact_if(stored.exact, stored.value)
}

#[inline]
pub(super) fn find<C: Carried, V: Visitor>(op: FloatOp, visitor: V) -> Option<V::Output> {
    match op {
        FloatOp::ReciprocalEstimate(precision) => attempt!(visitor, C::Bits, move |a, _, _, _| {
            estimated::<C>(C::load(a), estimate::reciprocal(C::load(a), precision))
        }),
        FloatOp::ReciprocalSqrtEstimate(precision) => attempt!(visitor, C::Bits, move |a, _, _, _| {
            estimated::<C>(C::load(a), estimate::reciprocal_sqrt(C::load(a), precision))
        }),
        FloatOp::ReciprocalExponent => attempt!(visitor, C::Bits, |a, _, _, _| {
            let inverted = (a.extend() ^ C::FORMAT.infinity()) & !C::FORMAT.fraction_mask();
            Attempt::exact_if(exponent::<C>(a.extend()).1, Lane::wrap(inverted))
        }),
        FloatOp::LogB => attempt!(visitor, C::Bits, |a, _, _, _| {
            let (biased, is_normal) = exponent::<C>(a.extend());
            Attempt::exact_if(is_normal, Lane::wrap((biased - C::FORMAT.bias()) as u64))
        }),
        FloatOp::Scale => attempt!(visitor, C::Bits, |a, b, _, _| {
            let ((biased, was_normal), power) = (exponent::<C>(a.extend()), C::Bits::SIZE.sign_extend(b.extend()));
            let stays_normal = was_normal & is_normal::<C>(biased + power.clamp(-4096, 4096) as i32);
            let is_fixed = (C::load(a) == C::Host::ZERO) | C::load(a).is_infinite();
            let scaled = Lane::wrap(a.extend().wrapping_add(b.extend() << C::FORMAT.fraction_bits()));
            Attempt::exact_if(stays_normal | is_fixed, if is_fixed { a } else { scaled })
        }),
        _ => None,
    }
}
