//! Floating-point arithmetic.

use isa_core::float::FloatOp::{self, *};
use isa_core::float::{Float, Format, Rounding};
use isa_core::{Class, Illegal, Size};
use isa_lanes::{IntOp, Source};

use super::operands::Vector;
use super::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("vfadd",      0b000000, F_VF, |v| v.float_binary(Add)),
    row("vfredusum",  0b000001, FVV,  |v| v.float_reduction(Add, v.sew, Class::VectorReduce)),
    row("vfsub",      0b000010, F_VF, |v| v.float_binary(Sub)),
    row("vfredosum",  0b000011, FVV,  |v| v.float_reduction(Add, v.sew, Class::VectorElementwise)),
    row("vfmin",      0b000100, F_VF, |v| v.float_binary(MinNumber)),
    row("vfredmin",   0b000101, FVV,  |v| v.float_reduction(MinNumber, v.sew, Class::VectorReduce)),
    row("vfmax",      0b000110, F_VF, |v| v.float_binary(MaxNumber)),
    row("vfredmax",   0b000111, FVV,  |v| v.float_reduction(MaxNumber, v.sew, Class::VectorReduce)),
    row("vfsgnj",     0b001000, F_VF, |v| v.sign_injection(|_, b| b)),
    row("vfsgnjn",    0b001001, F_VF, |v| v.sign_injection(|_, b| v.exclusive_or(b, v.constant(!0).into()))),
    row("vfsgnjx",    0b001010, F_VF, |v| v.sign_injection(|a, b| v.exclusive_or(a, b))),
    row("vmfeq",      0b011000, F_VF, |v| v.float_comparison(FloatOp::EQUAL)),
    row("vmfle",      0b011001, F_VF, |v| v.float_comparison(FloatOp::LESS_OR_EQUAL)),
    row("vmflt",      0b011011, F_VF, |v| v.float_comparison(FloatOp::LESS)),
    row("vmfne",      0b011100, F_VF, |v| v.float_comparison(FloatOp::NOT_EQUAL)),
    row("vmfgt",      0b011101, FVF,  |v| v.float_comparison(FloatOp::GREATER)),
    row("vmfge",      0b011111, FVF,  |v| v.float_comparison(FloatOp::GREATER_OR_EQUAL)),
    row("vfdiv",      0b100000, F_VF, |v| v.float_binary(Div)),
    row("vfrdiv",     0b100001, FVF,  |v| v.float_op(Div, [v.sew; 2], |_, a, b| vec![b, a])),
    row("vfmul",      0b100100, F_VF, |v| v.float_binary(Mul)),
    row("vfrsub",     0b100111, FVF,  |v| v.float_op(Sub, [v.sew; 2], |_, a, b| vec![b, a])),
    row("vfmadd",     0b101000, F_VF, |v| v.float_op(fused(false, false), [v.sew; 2], |d, a, b| vec![a, d, b])),
    row("vfnmadd",    0b101001, F_VF, |v| v.float_op(fused(true, true), [v.sew; 2], |d, a, b| vec![a, d, b])),
    row("vfmsub",     0b101010, F_VF, |v| v.float_op(fused(true, false), [v.sew; 2], |d, a, b| vec![a, d, b])),
    row("vfnmsub",    0b101011, F_VF, |v| v.float_op(fused(false, true), [v.sew; 2], |d, a, b| vec![a, d, b])),
    row("vfmacc",     0b101100, F_VF, |v| v.accumulate(fused(false, false), v.sew)),
    row("vfnmacc",    0b101101, F_VF, |v| v.accumulate(fused(true, true), v.sew)),
    row("vfmsac",     0b101110, F_VF, |v| v.accumulate(fused(true, false), v.sew)),
    row("vfnmsac",    0b101111, F_VF, |v| v.accumulate(fused(false, true), v.sew)),
    row("vfwadd",     0b110000, F_VF, |v| v.float_widening(Add, v.sew)),
    row("vfwredusum", 0b110001, FVV,  |v| v.float_reduction(Add, v.wide()?, Class::VectorReduce)),
    row("vfwsub",     0b110010, F_VF, |v| v.float_widening(Sub, v.sew)),
    row("vfwredosum", 0b110011, FVV,  |v| v.float_reduction(Add, v.wide()?, Class::VectorElementwise)),
    row("vfwadd.w",   0b110100, F_VF, |v| v.float_widening(Add, v.wide()?)),
    row("vfwsub.w",   0b110110, F_VF, |v| v.float_widening(Sub, v.wide()?)),
    row("vfwmul",     0b111000, F_VF, |v| v.float_widening(Mul, v.sew)),
    row("vfwmacc",    0b111100, F_VF, |v| v.accumulate(fused(false, false), v.wide()?)),
    row("vfwnmacc",   0b111101, F_VF, |v| v.accumulate(fused(true, true), v.wide()?)),
    row("vfwmsac",    0b111110, F_VF, |v| v.accumulate(fused(true, false), v.wide()?)),
    row("vfwnmsac",   0b111111, F_VF, |v| v.accumulate(fused(false, true), v.wide()?)),

    row("vf[wn]cvt",  0b010010, FVV,  |v| v.conversion()),
    unary("vfsqrt",   0b010011, FVV, 0b00000, |v| v.float_unary(Sqrt)),
    unary("vfrsqrt7", 0b010011, FVV, 0b00100, |v| v.float_unary(ReciprocalSqrtEstimate(7))),
    unary("vfrec7",   0b010011, FVV, 0b00101, |v| v.float_unary(ReciprocalEstimate(7))),
    unary("vfclass",  0b010011, FVV, 0b10000, |v| v.float_unary(Classify)),
];

const fn fused(negate_addend: bool, negate_product: bool) -> FloatOp {
    MulAdd { negate_addend, negate_product }
}

impl Vector<'_> {
    fn format(self, size: Size) -> Result<Format, Illegal> {
        self.float_size(size).map(Format::of)
    }

    fn on(self, op: FloatOp, size: Size) -> Result<Float, Illegal> {
        if matches!(op, Div | Sqrt) {
            self.class(Class::VectorDivide);
        }
        self.format(self.sew)?;
        Ok(op.on(self.format(size)?))
    }

    fn promoted(self, source: Source, from: Size, to: Size) -> Source {
        let (promote, lanes) = (Promote(Format::of(to)).on(Format::of(from)), self.body.sized(to).unmasked());
        match source {
            _ if from == to => source,
            Source::Scalar(value) => self.float(promote, &[value]).into(),
            vector => lanes.compute_float(&self, promote, &[lanes.widened(&self, vector, from)]).into(),
        }
    }

    /// The sizes are those of vd and vs2. `order` arranges the sources from the old vd, vs2 and vs1.
    fn float_op(
        self,
        op: FloatOp,
        [size, vs2_size]: [Size; 2],
        order: impl FnOnce(Source, Source, Source) -> Vec<Source>,
    ) -> Lifted {
        let (float, vs2, (vs1, group)) = (self.on(op, size)?, self.vs2(vs2_size)?, self.vs1()?);
        self.write(size, &[Some(vs2), group], |lanes, vd| {
            let sources =
                order(vd.into(), self.promoted(vs2.at.into(), vs2_size, size), self.promoted(vs1, self.sew, size));
            lanes.float(&self, float, vd, &sources);
        })
    }

    fn float_binary(self, op: FloatOp) -> Lifted {
        self.float_op(op, [self.sew; 2], |_, a, b| vec![a, b])
    }

    fn float_widening(self, op: FloatOp, vs2_size: Size) -> Lifted {
        self.float_op(op, [self.wide()?, vs2_size], |_, a, b| vec![a, b])
    }

    fn accumulate(self, op: FloatOp, size: Size) -> Lifted {
        self.float_op(op, [size, self.sew], |d, a, b| vec![d, a, b])
    }

    fn float_unary(self, op: FloatOp) -> Lifted {
        let (float, vs2) = (self.on(op, self.sew)?, self.vs2(self.sew)?);
        self.write(self.sew, &[Some(vs2)], |lanes, vd| lanes.float(&self, float, vd, &[vs2.at.into()]))
    }

    fn exclusive_or(self, a: Source, b: Source) -> Source {
        match (a, b) {
            (Source::Scalar(a), Source::Scalar(b)) => self.xor(a, b).into(),
            _ => self.body.compute(&self, IntOp::Xor, &[a, b]).into(),
        }
    }

    fn sign_injection(self, sign: impl FnOnce(Source, Source) -> Source) -> Lifted {
        let (vs2, (vs1, group)) = (self.vs2(self.float_size(self.sew)?)?, self.vs1()?);
        let sources = [self.constant(self.sew.sign_bit()).into(), sign(vs2.at.into(), vs1), vs2.at.into()];
        self.write(self.sew, &[Some(vs2), group], |lanes, vd| lanes.int(&self, IntOp::BitSelect, vd, &sources))
    }

    fn float_comparison(self, op: FloatOp) -> Lifted {
        let (float, vs2, (vs1, group)) = (self.on(op, self.sew)?, self.vs2(self.sew)?, self.vs1()?);
        self.write_mask(&[Some(vs2), group], self.active.compute_float(&self, float, &[vs2.at.into(), vs1]))
    }

    /// Unordered sums are taken in order too, which the specification allows.
    fn float_reduction(self, op: FloatOp, size: Size, class: Class) -> Lifted {
        let (float, lanes) = (self.on(op, size)?, self.active.sized(size));
        self.require_vstart_zero()?;
        let elements = lanes.splat(&self, self.promoted(self.vs2(self.sew)?.at.into(), self.sew, size));
        let first = self.lane(self.source_mask(self.rs1()).at, size, 0);
        self.write_first(size, lanes.reduce_in_order(&self, float, first, elements));
        self.class(class);
        if class == Class::VectorElementwise {
            self.repeats(lanes.count);
        }
        Ok(())
    }

    /// The vs1 field says whether it widens or narrows, and between which kinds of number.
    fn conversion(self) -> Lifted {
        let (to, from) = match self.bits(19, 18) {
            0b00 => (self.sew, self.sew),
            0b01 => (self.wide()?, self.sew),
            0b10 => (self.sew, self.wide()?),
            _ => return Err(Illegal::Undefined),
        };
        let (signed, fraction_bits) = (self.bits(15, 15) == 1, 0);
        let float = match self.bits(17, 15) {
            0b000 | 0b001 => ToInt { size: to, signed, fraction_bits }.on(self.format(from)?),
            0b110 | 0b111 => {
                ToInt { size: to, signed, fraction_bits }.on(self.format(from)?).rounded(Some(Rounding::TowardZero))
            }
            0b010 | 0b011 => FromInt { size: from, signed, fraction_bits }.on(self.format(to)?),
            0b100 if to != from => Convert(self.format(to)?).on(self.format(from)?),
            0b101 if to < from => Convert(self.format(to)?).on(self.format(from)?).rounded(Some(Rounding::Odd)),
            _ => return Err(Illegal::Undefined),
        };
        let vs2 = self.vs2(from)?;
        self.write(to, &[Some(vs2)], |lanes, vd| {
            if to < from {
                lanes.resize(&self, vd, lanes.sized(from).compute_float(&self, float, &[vs2.at.into()]), from);
            } else {
                lanes.float(&self, float, vd, &[lanes.widened(&self, vs2.at, from)]);
            }
        })
    }
}
