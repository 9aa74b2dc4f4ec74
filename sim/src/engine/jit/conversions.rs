//! Floating-point conversions in line: those of vectors, and those of 16-bit numbers, which hosts do not know.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F32X4, F64X2, I32, I32X4};
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::Size;
use isa::float::{Float, FloatOp, Format, Rounding};

use super::emit::Emitter;
use super::float::float_type;
use super::lanes::vector_type;
use super::scalar::int_type;
use super::vector_file::PIECE;

/// What the exponents of singles and halves differ by.
const HALF_REBIAS: i32 = 112;

/// Whether hosts have a short way to do it in lanes of this size.
pub fn converts_lanes(float: &Float, size: Size) -> bool {
    use {FloatOp::*, Format::*};
    let rounds_as_hosts_do = !matches!(float.rounding, Some(Rounding::NearestAway | Rounding::Odd));
    match (float.op, float.format, size) {
        (Convert(Single) | Promote(Single), Half | BFloat, Size::S) => true,
        (Convert(Double) | Promote(Double), Single, Size::D) => true,
        (Convert(Half | BFloat), Single, Size::S)
        | (Convert(Single), Double, Size::D)
        | (FromInt { size: Size::S, fraction_bits: 0, .. }, Single, Size::S)
        | (FromInt { size: Size::S | Size::D, signed: true, fraction_bits: 0 }, Double, Size::D) => {
            float.rounds_to_nearest()
        }
        (ToInt { size: Size::S, signed: true, fraction_bits: 0 } | Round { .. }, Single, Size::S)
        | (Round { .. }, Double, Size::D) => rounds_as_hosts_do,
        _ => false,
    }
}

/// The lowest and highest magnitudes, as bits, that change format with at most "inexact". So does zero.
pub fn convertible_magnitudes(from: Format, to: Format) -> (u64, u64) {
    if to.size() > from.size() {
        return (0, from.infinity() - 1);
    }
    let bias = (to.infinity() >> to.fraction_bits() >> 1) as i32;
    (from.encode(2f64.powi(2 - bias)), from.encode(2f64.powi(bias)) - 1)
}

impl Emitter<'_, '_> {
    /// Gives the result, and the lanes for which it may be wrong. Narrower elements lie in the low bits of `lanes`.
    pub fn convert_lanes(&mut self, float: &Float, size: Size, lanes: Value) -> (Value, Option<Value>) {
        let (from, kind) = (float.format, vector_type(int_type(size)));
        let floats = float_type(from).map_or(kind, vector_type);
        let numbers = self.bitcast(floats, lanes);
        match float.op {
            FloatOp::FromInt { signed: false, .. } => (self.ins().fcvt_from_uint(floats, lanes), None),
            FloatOp::FromInt { size: narrow, .. } if narrow < size => {
                let words = self.low_words(lanes);
                let integers = self.ins().swiden_low(words);
                (self.ins().fcvt_from_sint(floats, integers), None)
            }
            FloatOp::FromInt { .. } => (self.ins().fcvt_from_sint(floats, lanes), None),
            FloatOp::ToInt { .. } => {
                let too_large = self.out_of_range(lanes, size, (0, from.encode(size.sign_bit() as f64) - 1));
                let whole = if float.rounding == Some(Rounding::TowardZero) {
                    numbers
                } else {
                    self.round_to_whole(float, numbers)
                };
                (self.ins().fcvt_to_sint_sat(kind, whole), Some(too_large))
            }
            FloatOp::Convert(to) | FloatOp::Promote(to) if to.size() < size => {
                let (outside, zeros) =
                    (self.out_of_range(lanes, size, convertible_magnitudes(from, to)), self.splat_constant(size, 0));
                let zeros = self.bitcast(floats, zeros);
                let is_zero = self.ins().fcmp(FloatCC::Equal, numbers, zeros);
                let is_zero = self.bitcast(I32X4, is_zero);
                (self.narrow_lanes(numbers, to), Some(self.ins().band_not(outside, is_zero)))
            }
            FloatOp::Convert(Format::Double) | FloatOp::Promote(Format::Double) => {
                let words = self.low_words(lanes);
                let singles = self.bitcast(F32X4, words);
                let doubles = self.ins().fvpromote_low(singles);
                (doubles, Some(self.out_of_range(doubles, size, (0, Format::Double.infinity() - 1))))
            }
            FloatOp::Convert(_) | FloatOp::Promote(_) => {
                let singles = self.widen_to_single(lanes, from);
                (singles, Some(self.out_of_range(singles, size, widened_magnitudes(from))))
            }
            _ => (self.round_to_whole(float, numbers), Some(self.out_of_range(lanes, size, (0, from.infinity() - 1)))),
        }
    }

    /// Those of two doublewords, side by side.
    fn low_words(&mut self, lanes: Value) -> Value {
        let packed = self.gather(|byte| Some((lanes, (byte / 4 * 8 + byte % 4) % PIECE)));
        self.bitcast(I32X4, packed)
    }

    fn narrow_lanes(&mut self, numbers: Value, to: Format) -> Value {
        if self.type_of(numbers) != F64X2 {
            let words = self.bitcast(I32X4, numbers);
            return self.narrow_single(words, to);
        }
        let singles = self.ins().fvdemote(numbers);
        let words = self.bitcast(I32X4, singles);
        self.ins().uwiden_low(words)
    }

    /// As one word or as a vector of them, whichever `like` is.
    fn words<const N: usize>(&mut self, like: Value, constants: [u64; N]) -> [Value; N] {
        constants.map(|bits| match self.type_of(like) {
            I32 => self.ins().iconst(I32, bits as i64),
            _ => self.splat_constant(Size::S, bits),
        })
    }

    /// On the low halves of words. Gives numbers, which are right within [`widened_magnitudes`].
    pub fn widen_to_single(&mut self, words: Value, from: Format) -> Value {
        let (top, numbers) = (self.ins().ishl_imm_u(words, 16), if self.type_of(words) == I32 { F32 } else { F32X4 });
        if from == Format::BFloat {
            return self.bitcast(numbers, top);
        }
        // A half's exponent becomes the low bits of a single's, and a power of two makes up for the bias.
        let [kept, scale] = self.words(words, [0x8fff_ffff, Format::Single.encode(2f64.powi(HALF_REBIAS))]);
        let shifted = self.ins().sshr_imm_u(top, 3);
        let small = self.ins().band(shifted, kept);
        let [small, scale] = [small, scale].map(|bits| self.bitcast(numbers, bits));
        self.ins().fmul(small, scale)
    }

    /// Rounds to nearest even, into the low halves of words. Right for zero, and within [`convertible_magnitudes`].
    pub fn narrow_single(&mut self, words: Value, to: Format) -> Value {
        let dropped = Format::Single.fraction_bits() - to.fraction_bits();
        let rebias = if to == Format::Half { (HALF_REBIAS as u64) << Format::Single.fraction_bits() } else { 0 };
        let [unsigned, rebias, below_tie, one, sign] =
            self.words(words, [0x7fff_ffff, rebias, (1 << (dropped - 1)) - 1, 1, 0x8000]);
        let magnitude = self.ins().band(words, unsigned);
        let magnitude = self.ins().smax(magnitude, rebias);
        let (magnitude, kept) = (self.ins().isub(magnitude, rebias), self.ins().ushr_imm_u(words, i64::from(dropped)));
        let (raised, is_odd) = (self.ins().iadd(magnitude, below_tie), self.ins().band(kept, one));
        let (raised, top) = (self.ins().iadd(raised, is_odd), self.ins().ushr_imm_u(words, 16));
        let (rounded, sign) = (self.ins().ushr_imm_u(raised, i64::from(dropped)), self.ins().band(top, sign));
        self.ins().bor(rounded, sign)
    }
}

/// The magnitudes of the singles that [`Emitter::widen_to_single`] makes of finite numbers.
pub fn widened_magnitudes(from: Format) -> (u64, u64) {
    (0, if from == Format::Half { Format::Single.encode(65536.0) } else { Format::Single.infinity() } - 1)
}
