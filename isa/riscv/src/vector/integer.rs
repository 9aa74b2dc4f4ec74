//! Integer and fixed-point arithmetic.

use isa_core::{Class, Illegal, Relation, Size};
use isa_lanes::FixedRounding::Dynamic;
use isa_lanes::IntOp::{self, *};
use isa_lanes::{Bits, Lanes, Reduction, Source};

use super::operands::{Form, Group, Vector};
use super::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("vadd",      0b000000, I_VXI,     |v| v.binary(Add)),
    row("vandn",     0b000001, I_VX,      |v| v.binary(AndNot)),
    row("vsub",      0b000010, I_VX,      |v| v.binary(Sub)),
    row("vrsub",     0b000011, IVX | IVI, |v| v.arithmetic(Sub, |_, a, b| vec![b, a])),
    row("vminu",     0b000100, I_VX,      |v| v.binary(Min)),
    row("vmin",      0b000101, I_VX,      |v| v.signed().binary(Min)),
    row("vmaxu",     0b000110, I_VX,      |v| v.binary(Max)),
    row("vmax",      0b000111, I_VX,      |v| v.signed().binary(Max)),
    row("vand",      0b001001, I_VXI,     |v| v.binary(And)),
    row("vor",       0b001010, I_VXI,     |v| v.binary(Or)),
    row("vxor",      0b001011, I_VXI,     |v| v.binary(Xor)),
    row("vadc",      0b010000, I_VXI,     |v| v.with_carry(false)),
    row("vmadc",     0b010001, I_VXI,     |v| v.carry_out(false)),
    row("vsbc",      0b010010, I_VX,      |v| v.with_carry(true)),
    row("vmsbc",     0b010011, I_VX,      |v| v.carry_out(true)),
    row("vror",      0b010100, I_VXI,     |v| v.shift(RotateRight)),
    row("vror",      0b010101, IVI,       |v| v.shift(RotateRight)),
    row("vrol",      0b010101, I_VX,      |v| v.arithmetic(RotateRight, |_, a, b| vec![a, v.negated(b)])),
    row("vmseq",     0b011000, I_VXI,     |v| v.comparison(Equal, false)),
    row("vmsne",     0b011001, I_VXI,     |v| v.comparison(NotEqual, false)),
    row("vmsltu",    0b011010, I_VX,      |v| v.comparison(Less, false)),
    row("vmslt",     0b011011, I_VX,      |v| v.signed().comparison(Less, false)),
    row("vmsleu",    0b011100, I_VXI,     |v| v.comparison(LessOrEqual, false)),
    row("vmsle",     0b011101, I_VXI,     |v| v.signed().comparison(LessOrEqual, false)),
    row("vmsgtu",    0b011110, IVX | IVI, |v| v.comparison(Less, true)),
    row("vmsgt",     0b011111, IVX | IVI, |v| v.signed().comparison(Less, true)),
    row("vsaddu",    0b100000, I_VXI,     |v| v.binary(SaturatingAdd)),
    row("vsadd",     0b100001, I_VXI,     |v| v.signed().binary(SaturatingAdd)),
    row("vssubu",    0b100010, I_VX,      |v| v.binary(SaturatingSub)),
    row("vssub",     0b100011, I_VX,      |v| v.signed().binary(SaturatingSub)),
    row("vsll",      0b100101, I_VXI,     |v| v.shift(ShiftLeft)),
    row("vsmul",     0b100111, I_VX,      |v| v.arithmetic(FRACTIONAL_MUL, |_, a, b| vec![v.constant(0).into(), a, b])),
    row("vsrl",      0b101000, I_VXI,     |v| v.shift(ShiftRight)),
    row("vsra",      0b101001, I_VXI,     |v| v.signed().shift(ShiftRight)),
    row("vssrl",     0b101010, I_VXI,     |v| v.shift(ShiftRightRounded(Dynamic))),
    row("vssra",     0b101011, I_VXI,     |v| v.signed().shift(ShiftRightRounded(Dynamic))),
    row("vnsrl",     0b101100, I_VXI,     |v| v.narrowing_shift(false)),
    row("vnsra",     0b101101, I_VXI,     |v| v.signed().narrowing_shift(false)),
    row("vnclipu",   0b101110, I_VXI,     |v| v.narrowing_shift(true)),
    row("vnclip",    0b101111, I_VXI,     |v| v.signed().narrowing_shift(true)),
    row("vwredsumu", 0b110000, IVV,       |v| v.reduction(Reduction::Sum, v.wide()?)),
    row("vwredsum",  0b110001, IVV,       |v| v.signed().reduction(Reduction::Sum, v.wide()?)),
    row("vwsll",     0b110101, I_VXI,     |v| v.widening_shift()),

    row("vredsum",   0b000000, MVV,  |v| v.reduction(Reduction::Sum, v.sew)),
    row("vredand",   0b000001, MVV,  |v| v.reduction(Reduction::And, v.sew)),
    row("vredor",    0b000010, MVV,  |v| v.reduction(Reduction::Or, v.sew)),
    row("vredxor",   0b000011, MVV,  |v| v.reduction(Reduction::Xor, v.sew)),
    row("vredminu",  0b000100, MVV,  |v| v.reduction(Reduction::Min, v.sew)),
    row("vredmin",   0b000101, MVV,  |v| v.signed().reduction(Reduction::Min, v.sew)),
    row("vredmaxu",  0b000110, MVV,  |v| v.reduction(Reduction::Max, v.sew)),
    row("vredmax",   0b000111, MVV,  |v| v.signed().reduction(Reduction::Max, v.sew)),
    row("vaaddu",    0b001000, M_VX, |v| v.binary(HalvingAdd(Dynamic))),
    row("vaadd",     0b001001, M_VX, |v| v.signed().binary(HalvingAdd(Dynamic))),
    row("vasubu",    0b001010, M_VX, |v| v.binary(HalvingSub(Dynamic))),
    row("vasub",     0b001011, M_VX, |v| v.signed().binary(HalvingSub(Dynamic))),
    row("vdivu",     0b100000, M_VX, |v| v.binary(Div { by_zero: -1 })),
    row("vdiv",      0b100001, M_VX, |v| v.signed().binary(Div { by_zero: -1 })),
    row("vremu",     0b100010, M_VX, |v| v.binary(Rem)),
    row("vrem",      0b100011, M_VX, |v| v.signed().binary(Rem)),
    row("vmulhu",    0b100100, M_VX, |v| v.binary(MulHigh)),
    row("vmul",      0b100101, M_VX, |v| v.binary(Mul)),
    row("vmulhsu",   0b100110, M_VX, |v| v.binary(MulHighMixed)),
    row("vmulh",     0b100111, M_VX, |v| v.signed().binary(MulHigh)),
    row("vmadd",     0b101001, M_VX, |v| v.arithmetic(MulAdd, |d, a, b| vec![a, d, b])),
    row("vnmsub",    0b101011, M_VX, |v| v.arithmetic(MulSub, |d, a, b| vec![a, d, b])),
    row("vmacc",     0b101101, M_VX, |v| v.arithmetic(MulAdd, |d, a, b| vec![d, a, b])),
    row("vnmsac",    0b101111, M_VX, |v| v.arithmetic(MulSub, |d, a, b| vec![d, a, b])),
    row("vwaddu",    0b110000, M_VX, |v| v.widening(Add, v.sew, [false, false])),
    row("vwadd",     0b110001, M_VX, |v| v.widening(Add, v.sew, [true, true])),
    row("vwsubu",    0b110010, M_VX, |v| v.widening(Sub, v.sew, [false, false])),
    row("vwsub",     0b110011, M_VX, |v| v.widening(Sub, v.sew, [true, true])),
    row("vwaddu.w",  0b110100, M_VX, |v| v.widening(Add, v.wide()?, [false, false])),
    row("vwadd.w",   0b110101, M_VX, |v| v.widening(Add, v.wide()?, [true, true])),
    row("vwsubu.w",  0b110110, M_VX, |v| v.widening(Sub, v.wide()?, [false, false])),
    row("vwsub.w",   0b110111, M_VX, |v| v.widening(Sub, v.wide()?, [true, true])),
    row("vwmulu",    0b111000, M_VX, |v| v.widening(Mul, v.sew, [false, false])),
    row("vwmulsu",   0b111010, M_VX, |v| v.widening(Mul, v.sew, [true, false])),
    row("vwmul",     0b111011, M_VX, |v| v.widening(Mul, v.sew, [true, true])),
    row("vwmaccu",   0b111100, M_VX, |v| v.widening(MulAdd, v.sew, [false, false])),
    row("vwmacc",    0b111101, M_VX, |v| v.widening(MulAdd, v.sew, [true, true])),
    row("vwmaccus",  0b111110, MVX,  |v| v.widening(MulAdd, v.sew, [true, false])),
    row("vwmaccsu",  0b111111, M_VX, |v| v.widening(MulAdd, v.sew, [false, true])),

    unary("vzext.vf8", 0b010010, MVV, 0b00010, |v| v.extension(3)),
    unary("vsext.vf8", 0b010010, MVV, 0b00011, |v| v.signed().extension(3)),
    unary("vzext.vf4", 0b010010, MVV, 0b00100, |v| v.extension(2)),
    unary("vsext.vf4", 0b010010, MVV, 0b00101, |v| v.signed().extension(2)),
    unary("vzext.vf2", 0b010010, MVV, 0b00110, |v| v.extension(1)),
    unary("vsext.vf2", 0b010010, MVV, 0b00111, |v| v.signed().extension(1)),
    unary("vbrev8",    0b010010, MVV, 0b01000, |v| v.one_operand(&[ReverseBits, SwapBytes])),
    unary("vrev8",     0b010010, MVV, 0b01001, |v| v.one_operand(&[SwapBytes])),
    unary("vbrev",     0b010010, MVV, 0b01010, |v| v.one_operand(&[ReverseBits])),
    unary("vclz",      0b010010, MVV, 0b01100, |v| v.one_operand(&[LeadingZeros])),
    unary("vctz",      0b010010, MVV, 0b01101, |v| v.one_operand(&[TrailingZeros])),
    unary("vcpop.v",   0b010010, MVV, 0b01110, |v| v.one_operand(&[CountOnes])),
];

const FRACTIONAL_MUL: IntOp = DoublingMulAddHigh { rounding: Dynamic, subtract: false };

impl Vector<'_> {
    /// `order` arranges the sources from the old vd, vs2 and vs1.
    fn arithmetic(self, op: IntOp, order: impl FnOnce(Source, Source, Source) -> Vec<Source>) -> Lifted {
        let (vs2, (vs1, group)) = (self.vs2(self.sew)?, self.vs1()?);
        if matches!(op, Div { .. } | Rem) {
            self.class(Class::VectorDivide);
        }
        self.write(self.sew, &[Some(vs2), group], |lanes, vd| {
            lanes.int(&self, op, vd, &order(vd.into(), vs2.at.into(), vs1))
        })
    }

    fn binary(self, op: IntOp) -> Lifted {
        self.arithmetic(op, |_, a, b| vec![a, b])
    }

    /// Applies each of `ops` in turn.
    fn one_operand(self, ops: &[IntOp]) -> Lifted {
        let vs2 = self.vs2(self.sew)?;
        self.write(self.sew, &[Some(vs2)], |lanes, vd| {
            ops.iter().fold(vs2.at, |from, &op| {
                lanes.int(&self, op, vd, &[from.into()]);
                vd
            });
        })
    }

    fn negated(self, source: Source) -> Source {
        match source {
            Source::Scalar(value) => self.sub(0, value).into(),
            vector => self.body.compute(&self, Sub, &[self.constant(0).into(), vector]).into(),
        }
    }

    /// The amounts of a shift in `lanes`: unsigned, and modulo the width.
    fn amounts(self, lanes: Lanes) -> Result<(Source, Option<Group>), Illegal> {
        let (lanes, last) = (lanes.unmasked().signed(false), u64::from(lanes.size.bits() - 1));
        Ok(match self.vs1()? {
            // Only vror.vi has the low bit of funct6 as a sixth bit, and only it can use one.
            _ if self.form == Form::Immediate => {
                let sixth = if self.bits(31, 27) == 0b01010 { self.bits(26, 26) << 5 } else { 0 };
                (self.constant(u64::from(sixth | self.bits(19, 15)) & last).into(), None)
            }
            (Source::Scalar(value), _) => (self.and(value, last).into(), None),
            (vector, group) => (
                lanes.compute(&self, And, &[lanes.widened(&self, vector, self.sew), self.constant(last).into()]).into(),
                group,
            ),
        })
    }

    fn shift(self, op: IntOp) -> Lifted {
        let (vs2, (amounts, group)) = (self.vs2(self.sew)?, self.amounts(self.body)?);
        self.write(self.sew, &[Some(vs2), group], |lanes, vd| lanes.int(&self, op, vd, &[vs2.at.into(), amounts]))
    }

    fn widening_shift(self) -> Lifted {
        let (wide, vs2) = (self.wide()?, self.vs2(self.sew)?);
        self.group(self.rd(), wide)?;
        let (amounts, group) = self.amounts(self.body.sized(wide))?;
        self.write(wide, &[Some(vs2), group], |lanes, vd| {
            lanes.int(&self, ShiftLeft, vd, &[lanes.widened(&self, vs2.at, self.sew), amounts])
        })
    }

    fn narrowing_shift(self, clips: bool) -> Lifted {
        let (wide, vs2) = (self.active.sized(self.wide()?), self.vs2(self.wide()?)?);
        let (amounts, group) = self.amounts(wide)?;
        self.write(self.sew, &[Some(vs2), group], |lanes, vd| {
            let op = if clips { ShiftRightRounded(Dynamic) } else { ShiftRight };
            let shifted = wide.unmasked().compute(&self, op, &[vs2.at.into(), amounts]);
            lanes.resize(
                &self,
                vd,
                if clips { wide.saturated(&self, shifted, self.sew, wide.signed) } else { shifted },
                wide.size,
            );
        })
    }

    /// `signed` is for vs2, whose elements are of `vs2_size`, and for vs1.
    fn widening(self, op: IntOp, vs2_size: Size, signed: [bool; 2]) -> Lifted {
        let (vs2, (vs1, group)) = (self.vs2(vs2_size)?, self.vs1()?);
        self.write(self.wide()?, &[Some(vs2), group], |lanes, vd| {
            let a = lanes.signed(signed[0]).widened(&self, vs2.at, vs2_size);
            let sources = [vd.into(), a, lanes.signed(signed[1]).widened(&self, vs1, self.sew)];
            lanes.int(&self, op, vd, &sources[usize::from(op != MulAdd)..]);
        })
    }

    fn extension(self, factor_log2: u32) -> Lifted {
        let from = Size::from_log2(self.sew.log2().checked_sub(factor_log2).ok_or(Illegal::VectorOperands)?);
        let vs2 = self.vs2(from)?;
        self.write(self.sew, &[Some(vs2)], |lanes, vd| lanes.resize(&self, vd, vs2.at, from))
    }

    fn comparison(self, op: IntOp, swapped: bool) -> Lifted {
        let (vs2, (vs1, group)) = (self.vs2(self.sew)?, self.vs1()?);
        let sources = if swapped { [vs1, vs2.at.into()] } else { [vs2.at.into(), vs1] };
        self.write_mask(&[Some(vs2), group], self.body.compute(&self, op, &sources))
    }

    /// The same instruction with v0 as an operand, as lanes of all ones or all zeros, and not as a mask.
    pub fn with_v0_as_operand(self) -> (Self, Source) {
        let v0 = self.body.masked(Some(Bits::packed(self.register(0))));
        (self.unmasked(), if self.is_masked() { v0.mask_lanes(&self).into() } else { self.constant(0).into() })
    }

    fn with_carry(self, subtract: bool) -> Lifted {
        self.is_masked().ok_or(Illegal::Undefined)?;
        let (unmasked, carries) = self.with_v0_as_operand();
        unmasked.arithmetic(AddWithCarry { subtract }, |_, a, b| vec![a, b, carries])
    }

    fn carry_out(self, subtract: bool) -> Lifted {
        let ((unmasked, carries), vs2, (vs1, group)) = (self.with_v0_as_operand(), self.vs2(self.sew)?, self.vs1()?);
        unmasked.write_mask(
            &[Some(vs2), group],
            self.body.compute(&self, CarryOut { subtract }, &[vs2.at.into(), vs1, carries]),
        )
    }

    fn reduction(self, reduction: Reduction, size: Size) -> Lifted {
        self.require_vstart_zero()?;
        self.class(Class::VectorReduce);
        let (signed, reduced) = (self.active.signed, self.active.reduce(&self, reduction, self.vs2(self.sew)?.at));
        let first = self.extend(self.lane(self.source_mask(self.rs1()).at, size, 0), size, signed);
        let result = match reduction {
            Reduction::Sum => self.add(first, reduced),
            Reduction::And => self.and(first, reduced),
            Reduction::Or => self.or(first, reduced),
            Reduction::Xor => self.xor(first, reduced),
            Reduction::Min => self.prefer(first, if signed { Relation::Less } else { Relation::Below }, reduced),
            Reduction::Max => self.prefer(first, if signed { Relation::Greater } else { Relation::Above }, reduced),
        };
        self.write_first(size, result);
        Ok(())
    }
}
