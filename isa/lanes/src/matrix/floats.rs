//! What each kind of floating-point product adds to a strip of a tile's row.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, u64x8};
use isa_core::Lane;
use isa_core::float::{Env, FloatOp, Format, host};

use super::arithmetic::{Accumulate, Strip, by_lane};
use crate::bfloat::bfloat_dot;
use crate::scalar::Int;

macro_rules! fused {
    ($name:ident, $format:ident, $bits:ty, $vector:ident) => {
        pub struct $name;

        impl Accumulate for $name {
            type Lane = $bits;
            const FORMAT: Option<Format> = Some(Format::$format);
            const UNFIT_FOR: u64 = Env::ROUNDING;
            const UNPACKS: bool = false;

            #[inline(always)]
            fn needs_moderation(controls: u64) -> bool {
                controls & Env::FLUSH != 0
            }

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

impl<A: Accumulate> Flushing<A> {
    const LANES: Format = Format::of(A::Lane::SIZE);

    #[cold]
    fn in_software<S: Simd>(operands: [Strip<S>; 3]) -> Strip<S> {
        let float = FloatOp::MUL_ADD.on(Self::LANES).silently();
        by_lane(operands, |a: A::Lane, b, c| {
            A::Lane::wrap(float.apply_in_software(&mut Env(Env::FLUSH), [a, b, c].map(Lane::extend)))
        })
    }
}

impl<A: Accumulate> Accumulate for Flushing<A> {
    type Lane = A::Lane;
    const FORMAT: Option<Format> = A::FORMAT;
    const UNFIT_FOR: u64 = Env::ROUNDING;

    #[inline(always)]
    fn prepare<S: Simd>(&self, operands: Strip<S>, _: usize) -> [Strip<S>; 2] {
        [flushed::<A::Lane, S>(operands); 2]
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        let result = self.0.accumulate(flushed::<A::Lane, S>(sum), row, columns);
        // Arm flushes before it rounds, so the least normal number may stand for a zero.
        let (least, sign) = (A::Lane::wrap(Self::LANES.fraction_mask() + 1), A::Lane::wrap(A::Lane::SIZE.sign_bit()));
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
    const FORMAT: Option<Format> = Some(Format::Single);
    const UNFIT_FOR: u64 = Env::ROUNDING | if FLUSHES { Env::FLUSH_HALF } else { Env::FLUSHES };
    const PARTS: usize = 2;

    #[inline(always)]
    fn prepare<S: Simd>(&self, pairs: Strip<S>, _: usize) -> [Strip<S>; 2] {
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

pub struct BFloatPairs<const MODERATE: bool>;

impl<const MODERATE: bool> Accumulate for BFloatPairs<MODERATE> {
    type Lane = u32;
    const FORMAT: Option<Format> = Some(Format::Single);
    const OPERANDS: Option<Format> = Some(Format::BFloat);

    #[inline(always)]
    fn needs_moderation(_: u64) -> bool {
        MODERATE
    }

    #[inline(always)]
    fn accumulate<S: Simd>(&self, sum: Strip<S>, row: [Strip<S>; 2], columns: [Strip<S>; 2]) -> Strip<S> {
        by_lane([sum, row[0], columns[0]], bfloat_dot::<MODERATE>)
    }
}
