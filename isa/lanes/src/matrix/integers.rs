//! What each kind of integer product adds to a strip of a tile's row.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, i32x16, u16x32, u64x8};
use isa_core::Size;

use super::arithmetic::{Accumulate, Strip, by_lane, lane_difference, word_in_all};
use super::{COLUMNS, ROWS};
use crate::scalar::Int;

#[inline(always)]
fn pair_products<S: Simd>(a: Strip<S>, b: Strip<S>) -> i32x16<S> {
    a.simd.pairwise_dot_product_i16x32(a.bitcast(), b.bitcast())
}

/// Four products of bytes for each element, with half the multiplications. By Winograd's identity, `a0 b0 + a1 b1` is
/// `(a0 + b1)(a1 + b0) - a0 a1 - b0 b1`, whose last terms depend on one side each.
pub struct ByteQuads {
    pub signed: [bool; 2],
}

impl Accumulate for ByteQuads {
    type Lane = u32;
    const PARTS: usize = 2;

    /// The even bytes and the odd ones, as halfwords.
    #[inline(always)]
    fn prepare<S: Simd>(&self, bytes: Strip<S>, side: usize) -> [Strip<S>; 2] {
        let sign = u16::from(self.signed[side]) << 7;
        let pairs = bytes.bitcast::<u16x32<S>>() ^ (sign * 0x101);
        [((pairs & 0xff) - sign).bitcast(), ((pairs >> 8) - sign).bitcast()]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let halves = Strip::<S>::bitcast::<i16x32<S>>;
        let (left, right) = (halves(row[0]) + halves(columns[1]), halves(row[1]) + halves(columns[0]));
        (sum.bitcast::<i32x16<S>>() + pair_products(left.bitcast(), right.bitcast())).bitcast()
    }

    #[inline(always)]
    fn excess<S: Simd>(&self, [even, odd]: [Strip<S>; 2], _: usize) -> Strip<S> {
        pair_products(even, odd).bitcast()
    }
}

/// A dot product that hosts have for operands of one signedness.
pub trait Dot: Send + Sync + 'static {
    type Lane: Int;
    const OPERAND: Size;
    /// For rows and for columns.
    const SIGNED: [bool; 2];
    /// What `add` adds besides.
    const BIAS: u64 = 0;

    fn add<S: Simd>(sum: Strip<S>, row: Strip<S>, columns: Strip<S>) -> Strip<S>;
}

/// Four products of bytes for each element, which is one instruction of AVX-512.
pub struct ByteDots;

impl ByteDots {
    pub fn is_native() -> bool {
        isa_core::host_vector_bytes() == 64
    }
}

impl Dot for ByteDots {
    type Lane = u32;
    const OPERAND: Size = Size::B;
    const SIGNED: [bool; 2] = [false, true];

    #[inline(always)]
    fn add<S: Simd>(sum: Strip<S>, row: Strip<S>, columns: Strip<S>) -> Strip<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = sum.simd.level().as_avx512() {
            use std::arch::x86_64::{__m512i, _mm512_dpbusd_epi32};
            fearless_simd::kernel!(
                #[inline(always)]
                fn dot(_token: Avx512, sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
                    _mm512_dpbusd_epi32(sums, unsigned, signed)
                }
            );
            return dot(avx512, sum.into(), row.into(), columns.into()).simd_into(sum.simd);
        }
        by_lane([sum, row, columns], |sum: u32, row, column| {
            let bytes = row.to_le_bytes().into_iter().zip(column.to_le_bytes());
            sum.wrapping_add_signed(bytes.map(|(row, column)| i32::from(row) * i32::from(column as i8)).sum())
        })
    }
}

/// Two products of halfwords for each element.
pub struct ShortPairs;

impl Dot for ShortPairs {
    type Lane = u32;
    const OPERAND: Size = Size::H;
    const SIGNED: [bool; 2] = [true; 2];

    #[inline(always)]
    fn add<S: Simd>(sum: Strip<S>, row: Strip<S>, columns: Strip<S>) -> Strip<S> {
        (sum.bitcast::<i32x16<S>>() + pair_products(row, columns)).bitcast()
    }
}

/// Four products of halfwords for each element.
pub struct ShortQuads;

impl Dot for ShortQuads {
    type Lane = u64;
    const OPERAND: Size = Size::H;
    const SIGNED: [bool; 2] = [true; 2];
    /// A pair of products can reach 2^31, so it fits 32 bits only once half of this has made it unsigned.
    const BIAS: u64 = 2 * 0x7fff_0000;

    #[inline(always)]
    fn add<S: Simd>(sum: Strip<S>, row: Strip<S>, columns: Strip<S>) -> Strip<S> {
        let pairs: u64x8<S> = (pair_products(row, columns) + (Self::BIAS / 2) as i32).bitcast();
        (sum.bitcast::<u64x8<S>>() + ((pairs & u64::from(u32::MAX)) + (pairs >> 32))).bitcast()
    }
}

/// A [`Dot`] for operands of any signedness. Flipping an operand's top bit changes that, and adds a constant `f` to its
/// value. Then `(a + f)(b + g)` exceeds `ab` by `(a + f)g + f(b + g) - fg`, whose terms depend on one side each.
pub struct Offset<D> {
    /// The bits to flip in a word of each side, which are also its `f` or `g`.
    flips: [u64; 2],
    dot: PhantomData<D>,
}

impl<D: Dot> Offset<D> {
    pub fn new(_: D, signed: [bool; 2]) -> Self {
        let tops = D::OPERAND.replicate(D::OPERAND.sign_bit());
        Offset {
            flips: [ROWS, COLUMNS].map(|side| tops * u64::from(signed[side] != D::SIGNED[side])),
            dot: PhantomData,
        }
    }
}

impl<D: Dot> Accumulate for Offset<D> {
    type Lane = D::Lane;

    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, side: usize) -> [Strip<S>; 2] {
        [operands ^ word_in_all(operands.simd, self.flips[side]); 2]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        D::add(sum, row[0], columns[0])
    }

    /// The rows take the bias, and it cancels in the columns.
    #[inline(always)]
    fn excess<S: Simd>(&self, [operands, _]: [Strip<S>; 2], side: usize) -> Strip<S> {
        let (simd, zeros) = (operands.simd, Strip::splat(operands.simd, 0));
        let (of_rows, of_columns) = (word_in_all(simd, self.flips[ROWS]), word_in_all(simd, self.flips[COLUMNS]));
        match side {
            ROWS if self.flips[COLUMNS] == 0 => word_in_all(simd, D::BIAS),
            ROWS => D::add(zeros, operands, of_columns),
            _ if self.flips[ROWS] == 0 => zeros,
            _ => lane_difference::<D::Lane, S>(D::add(zeros, of_rows, operands), D::add(zeros, of_rows, of_columns)),
        }
    }
}

/// Counts the bits in which the row and the column agree.
pub struct MatchingBits;

impl Accumulate for MatchingBits {
    type Lane = u32;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        by_lane([sum, row[0], columns[0]], |sum: u32, row, column| sum.wrapping_add((row ^ column).count_zeros()))
    }
}

/// Adds the operands of one side, which is nothing but a negative excess.
pub struct Broadcast<T> {
    side: usize,
    lane: PhantomData<T>,
}

impl<T> Broadcast<T> {
    pub fn new(from_rows: bool) -> Self {
        Broadcast { side: if from_rows { ROWS } else { COLUMNS }, lane: PhantomData }
    }
}

impl<T: Int> Accumulate for Broadcast<T> {
    type Lane = T;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, _: [Strip<S>; 2], _: [Strip<S>; 2]) -> Strip<S> {
        sum
    }

    #[inline(always)]
    fn excess<S: Simd>(&self, [operands, _]: [Strip<S>; 2], side: usize) -> Strip<S> {
        let zeros = Strip::splat(operands.simd, 0);
        if side == self.side { lane_difference::<T, S>(zeros, operands) } else { zeros }
    }
}
