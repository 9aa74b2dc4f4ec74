//! What a kind of outer product must say of itself.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u64x8};
use isa_core::float::Format;
use isa_core::{Lane, STRIP};

use crate::scalar::Int;

pub type Strip<S> = u8x64<S>;

pub trait Accumulate: Send + Sync + 'static {
    /// An element of the tile.
    type Lane: Int;
    /// That of the tile, unless it holds integers.
    const FORMAT: Option<Format> = None;
    /// That of the operands, if they are narrower and it ever needs moderation.
    const OPERANDS: Option<Format> = None;
    /// The floating-point controls under which its results would be wrong.
    const UNFIT_FOR: u64 = 0;
    /// Without this it takes its operands as they are, inactive ones too.
    const UNPACKS: bool = true;
    /// How many of the prepared strips it uses.
    const PARTS: usize = 1;

    /// Whether, under these controls, it is right only for [moderate](super::moderate) numbers.
    #[inline(always)]
    fn needs_moderation(_controls: u64) -> bool {
        false
    }

    /// Unpacks a strip of operands, once for all the elements that it meets.
    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, _side: usize) -> [Strip<S>; 2] {
        [operands; 2]
    }

    /// The row's operands are the same in every lane. May leave a NaN other than the default one.
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S>;

    /// What `accumulate` adds too much to an integer, as far as that depends on this side alone.
    #[inline(always)]
    fn excess<S: Simd>(&self, prepared: [Strip<S>; 2], _side: usize) -> Strip<S> {
        Strip::splat(prepared[0].simd, 0)
    }
}

#[inline(always)]
pub fn word_in_all<S: Simd>(simd: S, word: u64) -> Strip<S> {
    u64x8::splat(simd, word).bitcast()
}

/// Computes each lane from those of three strips, in a form that compilers vectorise.
#[inline(always)]
pub fn by_lane<T: Lane, S: Simd>(strips: [Strip<S>; 3], lane: impl Fn(T, T, T) -> T) -> Strip<S> {
    let [mut a, b, c] =
        [*strips[0].bitcast::<u64x8<S>>(), *strips[1].bitcast::<u64x8<S>>(), *strips[2].bitcast::<u64x8<S>>()];
    let (lanes, b, c): (&mut [T], &[T], &[T]) =
        (bytemuck::cast_slice_mut(&mut a), bytemuck::cast_slice(&b), bytemuck::cast_slice(&c));
    for index in 0..STRIP / size_of::<T>() {
        lanes[index] = lane(lanes[index], b[index], c[index]);
    }
    u64x8::load_array(strips[0].simd, a).bitcast()
}

#[inline(always)]
pub fn lane_sum<T: Int, S: Simd>(a: Strip<S>, b: Strip<S>) -> Strip<S> {
    by_lane([a, b, b], |a: T, b, _| a.wrapping_add(&b))
}

#[inline(always)]
pub fn lane_difference<T: Int, S: Simd>(a: Strip<S>, b: Strip<S>) -> Strip<S> {
    by_lane([a, b, b], |a: T, b, _| a.wrapping_sub(&b))
}
