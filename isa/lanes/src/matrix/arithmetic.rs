//! What each kind of outer product adds to a chunk of a tile's row.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x4, i16x16, i32x8, u64x4};
use isa_core::float::{Format, host};
use isa_core::{Chunk, Lane};

/// The arithmetic of one kind of product.
pub trait Accumulate: Send + Sync + 'static {
    type Lane: Lane;

    /// Unpacks a chunk of operands, once for all the elements that it meets.
    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, operands: Chunk, _is_row: bool) -> [Chunk; 2] {
        [operands; 2]
    }

    /// The row's operands are the same in every lane. May leave a NaN other than the default one.
    fn accumulate<S: Simd>(&self, simd: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk;

    /// The format whose NaNs need replacing.
    const NANS: Option<Format> = None;
    /// Whether subtraction may be done by flipping the rows' sign bits.
    const NEGATES: bool = true;
}

macro_rules! fused {
    ($name:ident, $format:ident, $bits:ty,  $vector:ident) => {
        pub struct $name;

        impl Accumulate for $name {
            type Lane = $bits;
            const NANS: Option<Format> = Some(Format::$format);

            #[inline(always)]
            fn accumulate<S: Simd>(&self, simd: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk {
                let vector = |chunk| $vector::load_array(simd, bytemuck::cast::<Chunk, _>(chunk));
                bytemuck::cast(*vector(columns[0]).mul_add_precise(vector(row[0]), vector(sum)))
            }
        }
    };
}
fused!(Singles, Single, u32, f32x8);
fused!(Doubles, Double, u64, f64x4);

pub struct HalfPairs;

impl Accumulate for HalfPairs {
    type Lane = u32;
    const NANS: Option<Format> = Some(Format::Single);

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, pairs: Chunk, _: bool) -> [Chunk; 2] {
        let widen = |index, shift| host::widen_half((u32::of(&pairs, index) >> shift) as u16).value.to_bits();
        [u32::chunk(|index| widen(index, 0)), u32::chunk(|index| widen(index, 16))]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, simd: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk {
        let vector = |chunk| f32x8::load_array(simd, bytemuck::cast::<Chunk, _>(chunk));
        // Each product is exact, so the dot product is rounded once.
        let dot = vector(columns[0]).mul_add_precise(vector(row[0]), vector(columns[1]) * vector(row[1]));
        bytemuck::cast(*(vector(sum) + dot))
    }
}

/// `PLAIN` is the usual case: both operands signed, and no subtraction.
pub struct ByteQuads<const PLAIN: bool> {
    pub signed: [bool; 2],
    pub subtract: bool,
}

impl<const PLAIN: bool> Accumulate for ByteQuads<PLAIN> {
    type Lane = i32;
    const NEGATES: bool = false;

    #[inline(always)]
    fn prepare<S: Simd>(&self, simd: S, bytes: Chunk, is_row: bool) -> [Chunk; 2] {
        let pairs = i16x16::load_array(simd, bytemuck::cast(bytes));
        let keep = if PLAIN || self.signed[usize::from(!is_row)] { -1 } else { 0xff };
        let sign = if !PLAIN && is_row && self.subtract { -1 } else { 1 };
        [bytemuck::cast(*((pairs << 8 >> 8 & keep) * sign)), bytemuck::cast(*((pairs >> 8 & keep) * sign))]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, simd: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk {
        let mut sum = i32x8::load_array(simd, bytemuck::cast(sum));
        for (row, columns) in row.into_iter().zip(columns) {
            let pairs = |chunk| i16x16::load_array(simd, bytemuck::cast::<Chunk, _>(chunk));
            sum += simd.pairwise_dot_product_i16x16(pairs(row), pairs(columns));
        }
        bytemuck::cast(*sum)
    }
}

/// Four signed 16-bit products for each 64-bit element.
pub struct ShortQuads {
    pub subtract: bool,
}

impl Accumulate for ShortQuads {
    type Lane = u64;
    const NEGATES: bool = false;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, simd: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk {
        // A pair of products can reach 2^31, so it fits 32 bits only once this has made it unsigned.
        const BIAS: i32 = 0x7fff_0000;
        let shorts = |chunk| i16x16::load_array(simd, bytemuck::cast::<Chunk, _>(chunk));
        let pairs: u64x4<S> = (simd.pairwise_dot_product_i16x16(shorts(row[0]), shorts(columns[0])) + BIAS).bitcast();
        let dot = (pairs & u64::from(u32::MAX)) + (pairs >> 32) - 2 * BIAS as u64;
        let sum = u64x4::load_array(simd, bytemuck::cast(sum));
        bytemuck::cast(*if self.subtract { sum - dot } else { sum + dot })
    }
}

/// A product given as an expression of one element, its row's operands and its column's.
pub struct ByLane<T, F>(pub F, pub std::marker::PhantomData<T>);

impl<T: Lane, F: Fn(T, T, T) -> T + Send + Sync + 'static> Accumulate for ByLane<T, F> {
    type Lane = T;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, _: S, sum: Chunk, row: [Chunk; 2], columns: [Chunk; 2]) -> Chunk {
        T::chunk(
            #[inline(always)]
            |index| self.0(T::of(&sum, index), T::of(&row[0], index), T::of(&columns[0], index)),
        )
    }
}
