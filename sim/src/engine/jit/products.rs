//! Products and quotients of the integer lanes of one piece.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16X8, I32X4, I64X2, I128};
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::Size;

use super::emit::Emitter;
use super::lanes::vector_type;
use super::scalar::int_type;
use super::vector_file::PIECE;

impl Emitter<'_, '_> {
    pub fn dot(&mut self, [sums, b, c]: [Value; 3], size: Size, ways: u8, signed: [bool; 2]) -> Value {
        let terms = match (size, ways, signed) {
            (Size::S, 4, _) => {
                let [b, c] =
                    [(b, signed[0]), (c, signed[1])].map(|(bytes, signed)| self.even_and_odd_bytes(bytes, signed));
                b.into_iter().zip(c).map(|(b, c)| self.pair_products(b, c)).collect()
            }
            (Size::S, _, [true, true]) => {
                let [b, c] = [b, c].map(|pairs| self.bitcast(I16X8, pairs));
                vec![self.pair_products(b, c)]
            }
            _ => (0..ways).map(|index| self.field_product([b, c], [size, Size::H], index, signed)).collect(),
        };
        terms.into_iter().fold(sums, |sums, term| self.ins().iadd(sums, term))
    }

    /// Hosts multiply no bytes, so those go as the even and the odd ones of wider lanes.
    pub fn product(&mut self, size: Size, a: Value, b: Value) -> Value {
        if size != Size::B {
            return self.ins().imul(a, b);
        }
        let ([a, b], low) = ([a, b].map(|bytes| self.bitcast(I16X8, bytes)), self.splat_constant(Size::H, 0xff));
        let (high_a, high_b) = (self.ins().ushr_imm_u(a, 8), self.ins().band_not(b, low));
        let (even, odd) = (self.ins().imul(a, b), self.ins().imul(high_a, high_b));
        self.blend(low, even, odd)
    }

    /// Multiplies one byte or halfword of each lane. The product fits a word, and hosts are slow with anything wider.
    pub fn field_product(
        &mut self,
        factors: [Value; 2],
        [size, field]: [Size; 2],
        index: u8,
        signed: [bool; 2],
    ) -> Value {
        let (first, bits) = (u32::from(index) * field.bits(), field.bits());
        let [a, b] = [0, 1].map(|which| {
            let words = self.bitcast(I32X4, factors[which]);
            let (top, unused) = (self.ins().ishl_imm_u(words, i64::from(32 - first % 32 - bits)), (32 - bits).into());
            let unused = self.constant(unused);
            self.shift_lanes_right(top, unused, signed[which])
        });
        let products = self.ins().imul(a, b);
        if size == Size::S {
            return products;
        }
        let packed = self.gather(|byte| Some((products, (byte / 4 * 8 + first / 32 * 4 + byte % 4) % PIECE)));
        let packed = self.bitcast(I32X4, packed);
        self.widened(packed, signed != [false; 2])[0]
    }

    fn even_and_odd_bytes(&mut self, bytes: Value, signed: bool) -> [Value; 2] {
        let pairs = self.bitcast(I16X8, bytes);
        let tops = [self.ins().ishl_imm_u(pairs, 8), pairs];
        tops.map(|top| if signed { self.ins().sshr_imm_u(top, 8) } else { self.ins().ushr_imm_u(top, 8) })
    }

    /// The first half of the lanes and the second, at twice the width. No vector has lanes wider than doublewords, so
    /// those become scalars.
    pub fn widened(&mut self, lanes: Value, signed: bool) -> [Value; 2] {
        match signed {
            _ if self.type_of(lanes) == I64X2 => [0, 1].map(|lane| {
                let lane = self.ins().extractlane(lanes, lane);
                if signed { self.ins().sextend(I128, lane) } else { self.ins().uextend(I128, lane) }
            }),
            true => [self.ins().swiden_low(lanes), self.ins().swiden_high(lanes)],
            false => [self.ins().uwiden_low(lanes), self.ins().uwiden_high(lanes)],
        }
    }

    /// A constant in the form that [`Emitter::widened`] gives to lanes of this size.
    pub fn wide_constant(&mut self, size: Size, constant: u64) -> Value {
        if size < Size::D {
            return self.splat_constant(size.doubled(), constant);
        }
        let constant = self.constant(constant);
        self.ins().uextend(I128, constant)
    }

    pub fn wide_products(&mut self, a: Value, b: Value, signed: bool) -> [Value; 2] {
        let [a, b] = [a, b].map(|lanes| self.widened(lanes, signed));
        [0, 1].map(|part| self.ins().imul(a[part], b[part]))
    }

    /// Undoes [`Emitter::widened`], but keeps the top of each wide lane.
    pub fn high_halves(&mut self, wide: [Value; 2], size: Size) -> Value {
        if size == Size::D {
            let [first, second] = wide.map(|lane| self.ins().isplit(lane).1);
            let lanes = self.ins().scalar_to_vector(I64X2, first);
            return self.ins().insertlane(lanes, second, 1);
        }
        let bytes = size.bytes() as u32;
        let origin = |byte: u32| (byte / bytes * 2 + 1) * bytes + byte % bytes;
        let tops = self.gather(|byte| Some((wide[(origin(byte) / PIECE) as usize], origin(byte) % PIECE)));
        self.bitcast(vector_type(int_type(size)), tops)
    }

    /// In the form that Cranelift turns into one instruction.
    fn pair_products(&mut self, a: Value, b: Value) -> Value {
        let [low, high] = self.wide_products(a, b, true);
        self.ins().iadd_pairwise(low, high)
    }

    /// Of doublewords, which hosts divide one at a time. They trap on a divisor of 0, and some dividends of -1.
    pub fn quotients(&mut self, [a, b]: [Value; 2], signed: bool, by_zero: i8) -> Value {
        let [zero, one, minus_one, by_zero] = [0, 1, -1, by_zero].map(|lane| self.splat_constant(Size::D, lane as u64));
        let is_zero = self.ins().icmp(IntCC::Equal, b, zero);
        let negates = if signed { self.ins().icmp(IntCC::Equal, b, minus_one) } else { zero };
        let is_trap = self.ins().bor(is_zero, negates);
        let divisors = self.ins().bitselect(is_trap, one, b);
        let quotients = (0..2).fold(a, |quotients, lane| {
            let [a, b] = [a, divisors].map(|lanes| self.ins().extractlane(lanes, lane));
            let quotient = if signed { self.ins().sdiv(a, b) } else { self.ins().udiv(a, b) };
            self.ins().insertlane(quotients, quotient, lane)
        });
        let flipped = self.ins().bxor(quotients, negates);
        let with_sign = self.ins().isub(flipped, negates);
        self.ins().bitselect(is_zero, by_zero, with_sign)
    }
}
