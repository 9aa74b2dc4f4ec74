//! Arm's BFDotAdd, which ignores FPCR: every step rounds to odd, flushes denormals and raises nothing.
//!
//! With `MODERATE`, the caller has made sure that no step meets a denormal, an infinity or a NaN.

use isa_core::float::Format;

#[inline(always)]
pub fn bfloat_dot<const MODERATE: bool>(sum: u32, a: u32, b: u32) -> u32 {
    let (flushed, add) = (flushed::<MODERATE>, add_rounding_to_odd::<MODERATE>);
    let value = |bits: u32| flushed(f32::from_bits(bits));
    let (low, high) = (value(a << 16) * value(b << 16), value(a & !0xffff) * value(b & !0xffff));
    let total = add(value(sum), add(flushed(low), flushed(high)));
    if !MODERATE && total.is_nan() { Format::Single.default_nan() as u32 } else { total.to_bits() }
}

#[inline(always)]
fn flushed<const MODERATE: bool>(value: f32) -> f32 {
    if !MODERATE && value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

#[inline(always)]
fn add_rounding_to_odd<const MODERATE: bool>(a: f32, b: f32) -> f32 {
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    let sum = large + small;
    let error = small - (sum - large);
    // The host overflows half a unit before 2^128, where rounding to odd still gives the largest number.
    let overflows = !MODERATE && (large.abs() - f32::MAX) + small.abs() >= 2f32.powi(104);
    let inexact = u32::from((error.abs() > 0.0) & !(overflows & (sum.abs() > f32::MAX)));
    let rounded_outwards = (error.to_bits() ^ sum.to_bits()) >> 31 & inexact;
    flushed::<MODERATE>(f32::from_bits(sum.to_bits().wrapping_sub(rounded_outwards) | inexact))
}
