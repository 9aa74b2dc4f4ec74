//! What each kind of outer product adds to a strip of a tile's row.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i16x32, i32x16, u8x64, u64x8};
use isa_core::Lane;
use isa_core::float::{Env, FloatOp, Format, host};
use num_traits::WrappingSub;

use crate::scalar::Int;

pub const STRIP: usize = 64;
pub type Strip<S> = u8x64<S>;

/// The arithmetic of one kind of product.
pub trait Accumulate: Send + Sync + 'static {
    type Lane: Lane;
    /// The format whose NaNs need replacing.
    const NANS: Option<Format> = None;
    /// The floating-point controls under which its results would be wrong.
    const UNFIT_FOR: u64 = 0;
    /// Whether it never needs its rows negated.
    const SUBTRACTS_ITSELF: bool = false;

    /// Unpacks a strip of operands, once for all the elements that it meets.
    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, _is_row: bool) -> [Strip<S>; 2] {
        [operands; 2]
    }

    /// The row's operands are the same in every lane. May leave a NaN other than the default one.
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S>;
}

/// Computes each lane from those of three strips, in a form that compilers vectorise.
#[inline(always)]
fn by_lane<T: Lane, S: Simd>(strips: [Strip<S>; 3], lane: impl Fn(T, T, T) -> T) -> Strip<S> {
    let [mut a, b, c] =
        [*strips[0].bitcast::<u64x8<S>>(), *strips[1].bitcast::<u64x8<S>>(), *strips[2].bitcast::<u64x8<S>>()];
    let (lanes, b, c): (&mut [T], &[T], &[T]) =
        (bytemuck::cast_slice_mut(&mut a), bytemuck::cast_slice(&b), bytemuck::cast_slice(&c));
    for index in 0..STRIP / size_of::<T>() {
        lanes[index] = lane(lanes[index], b[index], c[index]);
    }
    u64x8::load_array(strips[0].simd, a).bitcast()
}

macro_rules! fused {
    ($name:ident, $format:ident, $bits:ty, $vector:ident) => {
        pub struct $name;

        impl Accumulate for $name {
            type Lane = $bits;
            const NANS: Option<Format> = Some(Format::$format);
            const UNFIT_FOR: u64 = Env::ROUNDING | Env::FLUSH;

            #[inline(always)]
            fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
                let numbers = Strip::<S>::bitcast::<$vector<S>>;
                numbers(columns[0]).mul_add_precise(numbers(row[0]), numbers(sum)).bitcast()
            }
        }
    };
}
fused!(Singles, Single, u32, f32x16);
fused!(Doubles, Double, u64, f64x8);

/// [`Singles`] or [`Doubles`] with denormals flushed to zero, which `-ffast-math` asks for.
pub struct Flushing<A>(pub A);

/// With zeros for its denormals, in lanes of singles or doubles.
#[inline(always)]
fn flushed<T: Int, S: Simd>(numbers: Strip<S>) -> Strip<S> {
    let (exponent, sign) = (T::wrap(Format::of(T::SIZE).infinity()), T::wrap(T::SIZE.sign_bit()));
    by_lane([numbers; 3], |bits: T, _, _| bits & (sign | T::mask(bits & exponent != T::zero())))
}

impl<A: Accumulate<Lane: Int>> Flushing<A> {
    const FORMAT: Format = Format::of(A::Lane::SIZE);

    #[cold]
    fn in_software<S: Simd>(operands: [Strip<S>; 3]) -> Strip<S> {
        let float = FloatOp::MUL_ADD.on(Self::FORMAT).silently();
        by_lane(operands, |a: A::Lane, b, c| {
            A::Lane::wrap(float.apply_in_software(&mut Env(Env::FLUSH), [a, b, c].map(Lane::extend)))
        })
    }
}

impl<A: Accumulate<Lane: Int>> Accumulate for Flushing<A> {
    type Lane = A::Lane;
    const NANS: Option<Format> = A::NANS;

    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, _: bool) -> [Strip<S>; 2] {
        [flushed::<A::Lane, S>(operands); 2]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let result = self.0.accumulate(flushed::<A::Lane, S>(sum), row, columns);
        // Arm flushes before it rounds, so the least normal number may stand for a zero.
        let (least, sign) = (A::Lane::wrap(Self::FORMAT.fraction_mask() + 1), A::Lane::wrap(A::Lane::SIZE.sign_bit()));
        let doubtful = by_lane([result; 3], |bits: A::Lane, _, _| A::Lane::mask(bits & !sign == least));
        if doubtful.bitcast::<u64x8<S>>().simd_eq(0).all_true() {
            flushed::<A::Lane, S>(result)
        } else {
            Self::in_software([sum, row[0], columns[0]])
        }
    }
}

/// With `FLUSHES`, singles are flushed to zero. Products of halves are too large to make a denormal one.
pub struct HalfPairs<const FLUSHES: bool>;

impl<const FLUSHES: bool> Accumulate for HalfPairs<FLUSHES> {
    type Lane = u32;
    const NANS: Option<Format> = Some(Format::Single);
    const UNFIT_FOR: u64 = if FLUSHES { 0 } else { Env::ROUNDING | Env::FLUSHES };

    #[inline(always)]
    fn prepare<S: Simd>(&self, pairs: Strip<S>, _: bool) -> [Strip<S>; 2] {
        let widen = |half: u32| host::widen_half(half as u16).to_bits();
        [by_lane([pairs; 3], |pair, _, _| widen(pair)), by_lane([pairs; 3], |pair: u32, _, _| widen(pair >> 16))]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let singles = Strip::<S>::bitcast::<f32x16<S>>;
        // Each product is exact, so the dot product is rounded once.
        let dot = singles(columns[0]).mul_add_precise(singles(row[0]), singles(columns[1]) * singles(row[1]));
        (singles(if FLUSHES { flushed::<u32, S>(sum) } else { sum }) + dot).bitcast()
    }
}

/// `PLAIN` is the usual case: both operands signed, and no subtraction.
pub struct ByteQuads<const PLAIN: bool> {
    pub signed: [bool; 2],
    pub subtract: bool,
}

impl<const PLAIN: bool> Accumulate for ByteQuads<PLAIN> {
    type Lane = i32;
    const SUBTRACTS_ITSELF: bool = true;

    #[inline(always)]
    fn prepare<S: Simd>(&self, bytes: Strip<S>, is_row: bool) -> [Strip<S>; 2] {
        // The host's dot product takes one operand as unsigned. The columns make up for what that adds to the rows.
        let (sign_bits, zeros) = (Strip::splat(bytes.simd, 0x80), i32x16::splat(bytes.simd, 0));
        if let Some(excess) = add_byte_dots(zeros, sign_bits, bytes).filter(|_| PLAIN) {
            return if is_row { [bytes ^ sign_bits; 2] } else { [bytes, excess.bitcast()] };
        }
        let pairs: i16x32<S> = bytes.bitcast();
        let keep = if PLAIN || self.signed[usize::from(!is_row)] { -1 } else { 0xff };
        let sign = if !PLAIN && is_row && self.subtract { -1 } else { 1 };
        [((pairs << 8 >> 8 & keep) * sign).bitcast(), ((pairs >> 8 & keep) * sign).bitcast()]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let sum: i32x16<S> = sum.bitcast();
        match add_byte_dots(sum - columns[1].bitcast::<i32x16<S>>(), row[0], columns[0]).filter(|_| PLAIN) {
            Some(total) => total.bitcast(),
            None => (sum + pair_products(row[0], columns[0]) + pair_products(row[1], columns[1])).bitcast(),
        }
    }
}

/// `None` unless the host has an instruction for it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn add_byte_dots<S: Simd>(sums: i32x16<S>, unsigned: Strip<S>, signed: Strip<S>) -> Option<i32x16<S>> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = sums.simd.level().as_avx512() {
        use std::arch::x86_64::{__m512i, _mm512_dpbusd_epi32};
        fearless_simd::kernel!(
            #[inline(always)]
            fn dot(_token: Avx512, sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
                _mm512_dpbusd_epi32(sums, unsigned, signed)
            }
        );
        return Some(dot(avx512, sums.into(), unsigned.into(), signed.into()).simd_into(sums.simd));
    }
    None
}

#[inline(always)]
fn pair_products<S: Simd>(a: Strip<S>, b: Strip<S>) -> i32x16<S> {
    a.simd.pairwise_dot_product_i16x32(a.bitcast(), b.bitcast())
}

/// Two signed 16-bit products for each 32-bit element.
pub struct ShortPairs<const SUBTRACT: bool>;

impl<const SUBTRACT: bool> Accumulate for ShortPairs<SUBTRACT> {
    type Lane = i32;
    const SUBTRACTS_ITSELF: bool = true;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let (sum, dot) = (sum.bitcast::<i32x16<S>>(), pair_products(row[0], columns[0]));
        if SUBTRACT { sum - dot } else { sum + dot }.bitcast()
    }
}

/// Four signed 16-bit products for each 64-bit element.
pub struct ShortQuads<const SUBTRACT: bool>;

impl<const SUBTRACT: bool> Accumulate for ShortQuads<SUBTRACT> {
    type Lane = u64;
    const SUBTRACTS_ITSELF: bool = true;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        // A pair of products can reach 2^31, so it fits 32 bits only once this has made it unsigned.
        const BIAS: i32 = 0x7fff_0000;
        let (sum, pairs): (u64x8<S>, u64x8<S>) = (sum.bitcast(), (pair_products(row[0], columns[0]) + BIAS).bitcast());
        let dot = (pairs & u64::from(u32::MAX)) + (pairs >> 32) - 2 * BIAS as u64;
        if SUBTRACT { sum - dot } else { sum + dot }.bitcast()
    }
}

/// Products of halfwords that are not all signed. An unsigned one is a signed one plus 2^15, and what that adds to a
/// product depends on its row alone or on its column alone.
pub struct Offset<A> {
    pub of_signed: A,
    /// For rows and for columns.
    pub signed: [bool; 2],
}

impl<A: Accumulate<Lane: Int>> Offset<A> {
    #[inline(always)]
    fn product<S: Simd>(&self, row: Strip<S>, columns: Strip<S>) -> Strip<S> {
        self.of_signed.accumulate(Strip::splat(row.simd, 0), [row; 2], [columns; 2])
    }

    #[inline(always)]
    fn less<S: Simd>(from: Strip<S>, [one, other]: [Strip<S>; 2]) -> Strip<S> {
        by_lane([from, one, other], |from: A::Lane, one, other| from.wrapping_sub(&one).wrapping_sub(&other))
    }
}

impl<A: Accumulate<Lane: Int>> Accumulate for Offset<A> {
    type Lane = A::Lane;
    const SUBTRACTS_ITSELF: bool = true;

    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, is_row: bool) -> [Strip<S>; 2] {
        let offset = |signed: bool| i16x32::splat(operands.simd, if signed { 0 } else { i16::MIN }).bitcast();
        let (of_rows, of_columns): (Strip<S>, Strip<S>) = (offset(self.signed[0]), offset(self.signed[1]));
        if is_row {
            return [operands ^ of_rows, self.product(operands ^ of_rows, of_columns)];
        }
        let (shared, zeros) = (self.product(of_rows, of_columns), Strip::splat(operands.simd, 0));
        [operands ^ of_columns, Self::less(self.product(of_rows, operands ^ of_columns), [shared, zeros])]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        Self::less(self.of_signed.accumulate(sum, row, columns), [row[1], columns[1]])
    }
}

/// A product given as an expression of one element, its row's operands and its column's.
pub struct ByLane<T, F>(pub F, pub PhantomData<T>);

impl<T: Lane, F: Fn(T, T, T) -> T + Send + Sync + 'static> Accumulate for ByLane<T, F> {
    type Lane = T;

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        by_lane(
            [sum, row[0], columns[0]],
            #[inline(always)]
            |sum, row, column| self.0(sum, row, column),
        )
    }
}
