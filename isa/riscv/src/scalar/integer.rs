//! Integer arithmetic: I, M, Zba, Zbb, Zbs and Zicond.

use isa_core::BinaryOp::{self, *};
use isa_core::Relation::{self, *};
use isa_core::Size::{self, *};
use isa_core::UnaryOp::{self, *};
use isa_core::{Class, Value};

use super::{Row, row};
use crate::lifter::{Lifted, Lifter};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("lui:       ....... ..... ... 0110111", |l| l.op(|_, _| l.constant(l.signed_bits(12) << 12))),
    row("auipc:     ....... ..... ... 0010111", |l| l.op(|_, _| l.add(l.address, l.signed_bits(12) << 12))),
    row("addi:      ....... ..... 000 0010011", |l| l.simple(Add)),
    row("slti:      ....... ..... 010 0010011", |l| l.set_if(Less)),
    row("sltiu:     ....... ..... 011 0010011", |l| l.set_if(Below)),
    row("xori:      ....... ..... 100 0010011", |l| l.simple(Xor)),
    row("ori:       ....... ..... 110 0010011", |l| l.simple(Or)),
    row("andi:      ....... ..... 111 0010011", |l| l.simple(And)),
    row("slli:      000000. ..... 001 0010011", |l| l.simple(Shl)),
    row("srli:      000000. ..... 101 0010011", |l| l.simple(Shr)),
    row("srai:      010000. ..... 101 0010011", |l| l.simple(Sar)),
    row("add:       0000000 ..... 000 0110011", |l| l.simple(Add)),
    row("sub:       0100000 ..... 000 0110011", |l| l.simple(Sub)),
    row("sll:       0000000 ..... 001 0110011", |l| l.simple(Shl)),
    row("slt:       0000000 ..... 010 0110011", |l| l.set_if(Less)),
    row("sltu:      0000000 ..... 011 0110011", |l| l.set_if(Below)),
    row("xor:       0000000 ..... 100 0110011", |l| l.simple(Xor)),
    row("srl:       0000000 ..... 101 0110011", |l| l.simple(Shr)),
    row("sra:       0100000 ..... 101 0110011", |l| l.simple(Sar)),
    row("or:        0000000 ..... 110 0110011", |l| l.simple(Or)),
    row("and:       0000000 ..... 111 0110011", |l| l.simple(And)),
    row("addiw:     ....... ..... 000 0011011", |l| l.op_w(|a, b| l.add(a, b))),
    row("addw:      0000000 ..... 000 0111011", |l| l.op_w(|a, b| l.add(a, b))),
    row("subw:      0100000 ..... 000 0111011", |l| l.op_w(|a, b| l.sub(a, b))),
    row("sll[i]w:   0000000 ..... 001 0.11011", |l| l.op_w(|a, b| l.shl(a, l.and(b, 31)))),
    row("srl[i]w:   0000000 ..... 101 0.11011", |l| l.op_w(|a, b| l.shr(l.zero_extend(a, S), l.and(b, 31)))),
    row("sra[i]w:   0100000 ..... 101 0.11011", |l| l.op_w(|a, b| l.sar(l.sign_extend(a, S), l.and(b, 31)))),

    row("mul:       0000001 ..... 000 0110011", |l| l.product(D, |a, b| l.mul(a, b))),
    row("mulh:      0000001 ..... 001 0110011", |l| l.product(D, |a, b| l.binary(MulHighSigned, a, b))),
    row("mulhsu:    0000001 ..... 010 0110011", |l| l.product(D, |a, b| l.sub(l.binary(MulHighUnsigned, a, b), l.and(l.sar(a, 63), b)))),
    row("mulhu:     0000001 ..... 011 0110011", |l| l.product(D, |a, b| l.binary(MulHighUnsigned, a, b))),
    row("mulw:      0000001 ..... 000 0111011", |l| l.product(S, |a, b| l.mul(a, b))),
    row("div[u]:    0000001 ..... 10. 0110011", |l| l.divide(D, false)),
    row("rem[u]:    0000001 ..... 11. 0110011", |l| l.divide(D, true)),
    row("div[u]w:   0000001 ..... 10. 0111011", |l| l.divide(S, false)),
    row("rem[u]w:   0000001 ..... 11. 0111011", |l| l.divide(S, true)),

    row("shNadd:    0010000 ..... 010 0110011", |l| l.shift_and_add(D, 1)),
    row("shNadd:    0010000 ..... 1.0 0110011", |l| l.shift_and_add(D, l.bits(14, 13))),
    row("add.uw:    0000100 ..... 000 0111011", |l| l.shift_and_add(S, 0)),
    row("shNadd.uw: 0010000 ..... 010 0111011", |l| l.shift_and_add(S, 1)),
    row("shNadd.uw: 0010000 ..... 1.0 0111011", |l| l.shift_and_add(S, l.bits(14, 13))),
    row("slli.uw:   000010. ..... 001 0011011", |l| l.op(|a, b| l.shl(l.zero_extend(a, S), b))),

    row("andn:      0100000 ..... 111 0110011", |l| l.op(|a, b| l.and(a, l.not(b)))),
    row("orn:       0100000 ..... 110 0110011", |l| l.op(|a, b| l.or(a, l.not(b)))),
    row("xnor:      0100000 ..... 100 0110011", |l| l.op(|a, b| l.xor(a, l.not(b)))),
    row("clz:       0110000 00000 001 0010011", |l| l.one_source(LeadingZeros)),
    row("ctz:       0110000 00001 001 0010011", |l| l.one_source(TrailingZeros)),
    row("cpop:      0110000 00010 001 0010011", |l| l.one_source(CountOnes)),
    row("clzw:      0110000 00000 001 0011011", |l| l.op(|a, _| l.sub(l.unary(LeadingZeros, l.zero_extend(a, S)), 32))),
    row("ctzw:      0110000 00001 001 0011011", |l| l.op(|a, _| l.unary(TrailingZeros, l.or(a, 1 << 32)))),
    row("cpopw:     0110000 00010 001 0011011", |l| l.op(|a, _| l.unary(CountOnes, l.zero_extend(a, S)))),
    row("min:       0000101 ..... 100 0110011", |l| l.op(|a, b| l.prefer(a, Less, b))),
    row("minu:      0000101 ..... 101 0110011", |l| l.op(|a, b| l.prefer(a, Below, b))),
    row("max:       0000101 ..... 110 0110011", |l| l.op(|a, b| l.prefer(a, Greater, b))),
    row("maxu:      0000101 ..... 111 0110011", |l| l.op(|a, b| l.prefer(a, Above, b))),
    row("sext.b:    0110000 00100 001 0010011", |l| l.one_source(SignExtend(B))),
    row("sext.h:    0110000 00101 001 0010011", |l| l.one_source(SignExtend(H))),
    row("zext.h:    0000100 00000 100 0111011", |l| l.one_source(ZeroExtend(H))),
    row("rol:       0110000 ..... 001 0110011", |l| l.op(|a, b| l.binary(Rotate, a, l.sub(0, b)))),
    row("ror:       0110000 ..... 101 0110011", |l| l.simple(Rotate)),
    row("rori:      011000. ..... 101 0010011", |l| l.simple(Rotate)),
    row("rolw:      0110000 ..... 001 0111011", |l| l.op_w(|a, b| l.binary(Rotate32, a, l.sub(0, b)))),
    row("ror[i]w:   0110000 ..... 101 0.11011", |l| l.op_w(|a, b| l.binary(Rotate32, a, b))),
    row("orc.b:     0010100 00111 101 0010011", |l| l.op(|a, _| l.fill_nonzero_bytes(a))),
    row("rev8:      0110101 11000 101 0010011", |l| l.one_source(SwapBytes)),

    row("bclr:      0100100 ..... 001 0110011", |l| l.op(|a, b| l.and(a, l.not(l.shl(1, b))))),
    row("bclri:     010010. ..... 001 0010011", |l| l.op(|a, b| l.and(a, l.not(l.shl(1, b))))),
    row("bext:      0100100 ..... 101 0110011", |l| l.op(|a, b| l.and(l.shr(a, b), 1))),
    row("bexti:     010010. ..... 101 0010011", |l| l.op(|a, b| l.and(l.shr(a, b), 1))),
    row("binv:      0110100 ..... 001 0110011", |l| l.op(|a, b| l.xor(a, l.shl(1, b)))),
    row("binvi:     011010. ..... 001 0010011", |l| l.op(|a, b| l.xor(a, l.shl(1, b)))),
    row("bset:      0010100 ..... 001 0110011", |l| l.op(|a, b| l.or(a, l.shl(1, b)))),
    row("bseti:     001010. ..... 001 0010011", |l| l.op(|a, b| l.or(a, l.shl(1, b)))),

    row("czero.eqz: 0000111 ..... 101 0110011", |l| l.op(|a, b| l.select(b, a, 0))),
    row("czero.nez: 0000111 ..... 111 0110011", |l| l.op(|a, b| l.select(b, 0, a))),
];

impl Lifter<'_> {
    /// The opcode says which sources there are: none for the upper immediates, else rs1 and an immediate or rs2.
    fn op(&self, result: impl FnOnce(Value, Value) -> Value) -> Lifted {
        let (has_sources, has_rs2) = (self.bits(2, 2) == 0, self.bits(5, 5) == 1);
        let first = self.x(if has_sources { self.rs1() } else { 0 });
        let second = if has_sources && has_rs2 { self.x(self.rs2()) } else { self.constant(self.signed_bits(20)) };
        self.set_rd(result(first, second));
        Ok(())
    }

    fn op_w(&self, result: impl FnOnce(Value, Value) -> Value) -> Lifted {
        self.op(|a, b| self.sign_extend(result(a, b), S))
    }

    fn simple(&self, op: BinaryOp) -> Lifted {
        self.op(|a, b| self.binary(op, a, b))
    }

    fn one_source(&self, op: UnaryOp) -> Lifted {
        self.op(|a, _| self.unary(op, a))
    }

    fn set_if(&self, relation: Relation) -> Lifted {
        self.op(|a, b| self.compare(a, relation, b))
    }

    fn shift_and_add(&self, size: Size, shift: u32) -> Lifted {
        self.op(|a, b| self.add(self.shl(self.zero_extend(a, size), u64::from(shift)), b))
    }

    fn product(&self, size: Size, result: impl FnOnce(Value, Value) -> Value) -> Lifted {
        self.class(Class::Multiply);
        self.op(|a, b| self.sign_extend(result(a, b), size))
    }

    fn divide(&self, size: Size, remainder: bool) -> Lifted {
        let signed = self.bits(12, 12) == 0;
        self.class(Class::Divide);
        self.op(|a, b| {
            let [a, b] = [a, b].map(|value| self.extend(value, size, signed));
            let quotient = self.binary(if signed { DivSigned } else { DivUnsigned }, a, b);
            let result =
                if remainder { self.sub(a, self.mul(quotient, b)) } else { self.select(b, quotient, u64::MAX) };
            self.sign_extend(result, size)
        })
    }

    fn fill_nonzero_bytes(&self, value: Value) -> Value {
        let low_bits = B.replicate(0x7f);
        let top_bits = self.and(self.or(self.add(self.and(value, low_bits), low_bits), value), !low_bits);
        self.mul(self.shr(top_bits, 7), 0xff)
    }
}
