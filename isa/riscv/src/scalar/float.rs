//! Scalar floating point: F, D, Zfh and Zfa. Bits 26-25 give the format.

use isa_core::float::FloatOp::{self, *};
use isa_core::float::{Format, Orders};
use isa_core::{Class, Illegal, Reg, Size, Value};

use super::{Row, row};
use crate::lifter::{Lifted, Lifter};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("fmadd:       ....... ..... ... 1000011", |l| l.fused(false, false)),
    row("fmsub:       ....... ..... ... 1000111", |l| l.fused(true, false)),
    row("fnmsub:      ....... ..... ... 1001011", |l| l.fused(false, true)),
    row("fnmadd:      ....... ..... ... 1001111", |l| l.fused(true, true)),
    row("fadd:        00000.. ..... ... 1010011", |l| l.rounded(Add)),
    row("fsub:        00001.. ..... ... 1010011", |l| l.rounded(Sub)),
    row("fmul:        00010.. ..... ... 1010011", |l| l.rounded(Mul)),
    row("fdiv:        00011.. ..... ... 1010011", |l| l.rounded(Div)),
    row("fsqrt:       01011.. 00000 ... 1010011", |l| l.rounded(Sqrt)),
    row("fround:      01000.. 00100 ... 1010011", |l| l.rounded(Round { exact: false })),
    row("froundnx:    01000.. 00101 ... 1010011", |l| l.rounded(Round { exact: true })),
    row("fsgnj:       00100.. ..... 000 1010011", |l| l.inject_sign(|_, b| b)),
    row("fsgnjn:      00100.. ..... 001 1010011", |l| l.inject_sign(|_, b| l.not(b))),
    row("fsgnjx:      00100.. ..... 010 1010011", |l| l.inject_sign(|a, b| l.xor(a, b))),
    row("fmin:        00101.. ..... 000 1010011", |l| l.extreme(MinNumber)),
    row("fmax:        00101.. ..... 001 1010011", |l| l.extreme(MaxNumber)),
    row("fminm:       00101.. ..... 010 1010011", |l| l.extreme(Min)),
    row("fmaxm:       00101.. ..... 011 1010011", |l| l.extreme(Max)),
    row("fle[q]:      10100.. ..... .00 1010011", |l| l.ordered(Orders::LESS.or(Orders::EQUAL), l.bits(14, 14) == 0)),
    row("flt[q]:      10100.. ..... .01 1010011", |l| l.ordered(Orders::LESS, l.bits(14, 14) == 0)),
    row("feq:         10100.. ..... 010 1010011", |l| l.ordered(Orders::EQUAL, false)),
    row("fcvt.f.f:    01000.. 000.. ... 1010011", |l| l.convert()),
    row("fcvt.int.f:  11000.. 000.. ... 1010011", |l| l.float_to_integer()),
    row("fcvt.f.int:  11010.. 000.. ... 1010011", |l| l.integer_to_float()),
    row("fcvtmod.w.d: 1100001 01000 001 1010011", |l| l.write_x(|_| l.sign_extend(l.unrounded(ToIntModular, Size::D), Size::S))),
    row("fclass:      11100.. 00000 001 1010011", |l| l.write_x(|size| l.unrounded(Classify, size))),
    row("fmv.x.f:     11100.. 00000 000 1010011", |l| l.write_x(|size| l.sign_extend(l.get(Reg::float(l.rs1())), size))),
    row("fmv.f.x:     11110.. 00000 000 1010011", |l| l.write_f(|_| l.x(l.rs1()))),
    row("fli:         11110.. 00001 000 1010011", |l| l.write_f(|size| l.constant(constant(l.rs1(), Format::of(size))))),
];

/// The constants of `fli`.
fn constant(index: u8, format: Format) -> u64 {
    let power = |exponent| 2f64.powi(exponent);
    format.encode(match i32::from(index) {
        0 => -1.0,
        1 => power(1 - format.bias()),
        index @ 2..=7 => power([-16, -15, -8, -7, -4, -3][index as usize - 2]),
        // From a quarter to three, four steps to each doubling.
        index @ 8..=22 => power(index / 4 - 4) * (1.0 + f64::from(index % 4) / 4.0),
        index @ 23..=29 => power([2, 3, 4, 7, 8, 15, 16][index as usize - 23]),
        30 => f64::INFINITY,
        _ => return format.default_nan(),
    })
}

fn format_size(code: u32) -> Result<Size, Illegal> {
    [Size::S, Size::D, Size::H].get(code as usize).copied().ok_or(Illegal::Undefined)
}

impl Lifter<'_> {
    fn size(&self) -> Result<Size, Illegal> {
        self.class(Class::Float);
        format_size(self.bits(26, 25))
    }

    fn write_f(&self, result: impl FnOnce(Size) -> Value) -> Lifted {
        self.size().map(|size| self.set_fd(size, result(size)))
    }

    fn write_x(&self, result: impl FnOnce(Size) -> Value) -> Lifted {
        self.size().map(|size| self.set_rd(result(size)))
    }

    fn both(&self, size: Size) -> [Value; 2] {
        [self.f(self.rs1(), size), self.f(self.rs2(), size)]
    }

    fn unrounded(&self, op: FloatOp, size: Size) -> Value {
        self.float(op.on(Format::of(size)), &self.both(size))
    }

    fn rounded(&self, op: FloatOp) -> Lifted {
        let (size, rounding) = (self.size()?, self.rounding()?);
        if matches!(op, Div | Sqrt) {
            self.class(Class::FloatDivide);
        }
        self.set_fd(size, self.float(op.on(Format::of(size)).rounded(rounding), &self.both(size)));
        Ok(())
    }

    fn fused(&self, negate_addend: bool, negate_product: bool) -> Lifted {
        let (size, rounding) = (self.size()?, self.rounding()?);
        let ([a, b], addend) = (self.both(size), self.f(self.bits(31, 27) as u8, size));
        let float = MulAdd { negate_addend, negate_product }.on(Format::of(size)).rounded(rounding);
        self.set_fd(size, self.float(float, &[addend, a, b]));
        Ok(())
    }

    fn inject_sign(&self, sign: impl FnOnce(Value, Value) -> Value) -> Lifted {
        self.write_f(|size| {
            let [a, b] = self.both(size);
            self.or(self.and(a, !size.sign_bit()), self.and(sign(a, b), size.sign_bit()))
        })
    }

    fn extreme(&self, op: FloatOp) -> Lifted {
        self.write_f(|size| self.unrounded(op, size))
    }

    fn ordered(&self, accepts: Orders, signaling: bool) -> Lifted {
        self.write_x(|size| self.and(self.unrounded(Compare { accepts, signaling }, size), 1))
    }

    fn convert(&self) -> Lifted {
        let (to, from) = (self.size()?, format_size(self.bits(21, 20))?);
        if to == from {
            return Err(Illegal::Undefined);
        }
        let float = Convert(Format::of(to)).on(Format::of(from)).rounded(self.rounding()?);
        self.set_fd(to, self.float(float, &[self.f(self.rs1(), from)]));
        Ok(())
    }

    fn integer_type(&self) -> (Size, bool) {
        (if self.bits(21, 21) == 1 { Size::D } else { Size::S }, self.bits(20, 20) == 0)
    }

    fn float_to_integer(&self) -> Lifted {
        let (from, (size, signed)) = (self.size()?, self.integer_type());
        let float = ToInt { size, signed, fraction_bits: 0 }.on(Format::of(from)).rounded(self.rounding()?);
        self.set_rd(self.sign_extend(self.float(float, &[self.f(self.rs1(), from)]), size));
        Ok(())
    }

    fn integer_to_float(&self) -> Lifted {
        let (to, (size, signed)) = (self.size()?, self.integer_type());
        let float = FromInt { size, signed, fraction_bits: 0 }.on(Format::of(to)).rounded(self.rounding()?);
        self.set_fd(to, self.float(float, &[self.x(self.rs1())]));
        Ok(())
    }
}
