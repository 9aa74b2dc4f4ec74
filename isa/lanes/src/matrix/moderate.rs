//! Numbers so far from the ends of their range that a queue of products can neither overflow nor make a denormal.
//!
//! The last bit of every moderate sum, and of every product of moderate operands, is worth at least the least normal
//! number. So is that of whatever they add up to.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;
use isa_core::float::Format;
use isa_core::{Cpu, STRIP};

use super::OuterProduct;
use super::arithmetic::{Accumulate, Strip, by_lane, word_in_all};
use crate::scalar::Int;

/// Not zero for each number that is neither zero nor moderate as one of so many `factors`.
#[inline(always)]
fn extremes<T: Int, S: Simd>(simd: S, bytes: &[u8], format: Format, factors: u64) -> Strip<S> {
    let unit = format.fraction_mask() + 1;
    let bias = format.infinity() / unit / 2;
    let reach = (bias - 1) / factors - u64::from(unit.ilog2());
    let (least, span) = (T::wrap((bias - reach) * unit), T::wrap(2 * reach * unit));
    by_lane([Strip::from_slice(simd, &bytes[..STRIP]); 3], |bits: T, _, _| {
        let magnitude = bits & !T::wrap(T::SIZE.sign_bit());
        magnitude & T::mask(magnitude.wrapping_sub(&least) > span)
    })
}

/// Whether the queue and its tile have only zeros and moderate numbers. Their padding may spoil the answer.
#[inline(always)]
pub fn holds<A: Accumulate, S: Simd>(simd: S, outer: &OuterProduct, cpu: &Cpu) -> bool {
    let (Some(format), queue, mut found) = (A::FORMAT, outer.queue(cpu), word_in_all(simd, 0)) else { return false };
    for vectors in &queue.vectors {
        for strip in vectors[..queue.filled].as_chunks::<STRIP>().0 {
            found |= match A::OPERANDS {
                Some(narrow) => extremes::<u16, S>(simd, strip, narrow, 2),
                None => extremes::<A::Lane, S>(simd, strip, format, 2),
            };
        }
    }
    for row in 0..outer.row.count {
        for strip in
            cpu.vectors.bytes(outer.first + row * outer.row_stride, outer.padded_bytes()).as_chunks::<STRIP>().0
        {
            found |= extremes::<A::Lane, S>(simd, strip, format, 1);
        }
    }
    found.bitcast::<u64x8<S>>().simd_eq(0).all_true()
}
