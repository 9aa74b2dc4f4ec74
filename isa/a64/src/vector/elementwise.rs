//! Operations whose operands and result have the same element size.

use isa_core::float::{Float, FloatOp, unsigned_reciprocal_estimate, unsigned_reciprocal_sqrt_estimate};
use isa_core::{Loc, Size};
use isa_lanes::{FixedRounding, IntOp, Source};

use super::float_names::{conversion, float_op, format};
use super::{Destination, is_float};
use crate::lifter::Lifter;

/// Mnemonics that are one lane operation on their sources in order, with the signedness of the lanes.
fn simple_op(name: &str) -> Option<(IntOp, bool)> {
    use FixedRounding::*;
    use IntOp::*;
    let op = match name {
        "mov" | "movi" | "dup" | "dupm" | "fmov" | "movprfx" => Move,
        "add" => Add,
        "sub" => Sub,
        "mul" => Mul,
        "pmul" => CarrylessMul,
        "smulh" | "umulh" => MulHigh,
        "sdiv" | "udiv" => Div { by_zero: 0 },
        "smin" | "umin" => Min,
        "smax" | "umax" => Max,
        "abs" => Abs,
        "sabd" | "uabd" => AbsDiff,
        "and" => And,
        "orr" => Or,
        "eor" => Xor,
        "bic" => AndNot,
        "orn" => OrNot,
        "cmeq" | "cmpeq" => Equal,
        "cmpne" => NotEqual,
        "cmtst" => AnyBitsShared,
        "cmlt" | "cmplt" => return Some((Less, true)),
        "cmle" | "cmple" => return Some((LessOrEqual, true)),
        "cmplo" => Less,
        "cmpls" => LessOrEqual,
        "shl" | "lsl" => ShiftLeft,
        "lsr" | "sshr" | "ushr" => ShiftRight,
        "asr" => return Some((ShiftRight, true)),
        "srshr" | "urshr" => ShiftRightRounded(NearestUp),
        "sshl" | "ushl" => ShiftBy { rounding: Down, saturating: false },
        "srshl" | "urshl" => ShiftBy { rounding: NearestUp, saturating: false },
        "sqshl" | "uqshl" => ShiftBy { rounding: Down, saturating: true },
        "sqrshl" | "uqrshl" => ShiftBy { rounding: NearestUp, saturating: true },
        "cnt" => CountOnes,
        "clz" => LeadingZeros,
        "cls" => LeadingSigns,
        "rbit" => ReverseBits,
        "revb" => SwapBytes,
        "sqadd" | "uqadd" => SaturatingAdd,
        "sqsub" | "uqsub" => SaturatingSub,
        "suqadd" | "usqadd" => SaturatingAddMixed,
        "sqabs" => SaturatingAbs,
        "shadd" | "uhadd" => HalvingAdd(Down),
        "srhadd" | "urhadd" => HalvingAdd(NearestUp),
        "shsub" | "uhsub" => HalvingSub(Down),
        _ => return None,
    };
    Some((op, name.starts_with('s')))
}

/// The mnemonic that does the same with its two sources swapped.
fn mirrored(name: &str) -> Option<&str> {
    match name {
        "cmgt" | "cmpgt" => Some("cmplt"),
        "cmge" | "cmpge" => Some("cmple"),
        "cmhi" | "cmphi" => Some("cmplo"),
        "cmhs" | "cmphs" => Some("cmpls"),
        "asrr" | "lsrr" | "lslr" => Some(&name[..3]),
        _ => name.strip_suffix('r').filter(|root| ["sub", "div", "shl"].iter().any(|end| root.ends_with(end))),
    }
}

impl Lifter<'_> {
    pub fn elementwise(&self, name: &str, d: Destination, sources: &[Source]) -> Option<()> {
        if let (Some(name), &[a, b]) = (mirrored(name), sources) {
            return self.elementwise(name, d, &[b, a]);
        }
        match simple_op(name) {
            Some((IntOp::Move, _)) => d.lanes.copy(self, d.at, *sources.first()?),
            Some((IntOp::SaturatingAddMixed, _)) if sources.len() == 1 => {
                return self.elementwise(name, d, &[d.at.into(), sources[0]]);
            }
            Some((op, signed)) => d.lanes.signed(signed).int(self, op, d.at, sources),
            None if is_float(name) || name.ends_with("cvtf") => return self.float_elementwise(name, d, sources),
            None => return self.compound(name, d, sources),
        }
        Some(())
    }

    /// [`Lifter::elementwise`] into scratch space.
    pub fn computed(&self, name: &str, lanes: isa_lanes::Lanes, sources: &[Source]) -> Option<Loc> {
        let at = lanes.scratch(self);
        self.elementwise(name, Destination { lanes, at }, sources).map(|()| at)
    }

    fn compound(&self, name: &str, d: Destination, sources: &[Source]) -> Option<()> {
        use IntOp::*;
        let (size, signed) = (d.lanes.size, name.starts_with('s'));
        let (old, zero, ones) = (Source::from(d.at), self.imm(0), self.imm(u64::MAX));
        let all = d.temporary().unmasked().signed(signed);
        let first = |op, sources: &[Source]| Source::from(all.compute(self, op, sources));
        let doubling =
            |subtract| DoublingMulAddHigh { rounding: FixedRounding::nearest_if(name != "sqdmulh"), subtract };
        let (op, sources): (IntOp, &[Source]) = match (name, sources) {
            ("neg", &[n]) => (Sub, &[zero, n]),
            ("sqneg", &[n]) => (SaturatingSub, &[zero, n]),
            ("not" | "mvn" | "mvni", &[n]) => (Xor, &[n, ones]),
            ("cnot", &[n]) => (And, &[first(Equal, &[n, zero]), self.imm(1)]),
            ("mla", &[n, m]) => (MulAdd, &[old, n, m]),
            ("mls", &[n, m]) => (MulSub, &[old, n, m]),
            ("mad", &[m, a]) => (MulAdd, &[a, old, m]),
            ("msb", &[m, a]) => (MulSub, &[a, old, m]),
            ("saba" | "uaba", _) => (Add, &[old, first(AbsDiff, sources)]),
            ("ssra" | "usra", _) => (Add, &[old, first(ShiftRight, sources)]),
            ("srsra" | "ursra", _) => (Add, &[old, first(ShiftRightRounded(FixedRounding::NearestUp), sources)]),
            ("sqdmulh" | "sqrdmulh", &[n, m]) => (doubling(false), &[zero, n, m]),
            ("sqrdmlah" | "sqrdmlsh", &[n, m]) => (doubling(name == "sqrdmlsh"), &[old, n, m]),
            ("sclamp" | "uclamp", &[n, m]) => (Clamp, &[old, n, m]),
            ("bsl", &[n, m]) => (BitSelect, &[old, n, m]),
            ("bit", &[n, m]) => (BitSelect, &[m, n, old]),
            ("bif", &[n, m]) => (BitSelect, &[m, old, n]),
            ("bsl", &[n, m, k]) => (BitSelect, &[k, n, m]),
            ("bsl1n", &[n, m, k]) => (BitSelect, &[k, first(Xor, &[n, ones]), m]),
            ("bsl2n", &[n, m, k]) => (BitSelect, &[k, n, first(Xor, &[m, ones])]),
            ("nbsl", &[n, m, k]) => (Xor, &[first(BitSelect, &[k, n, m]), ones]),
            ("eor3", &[n, m, k]) => (Xor, &[n, first(Xor, &[m, k])]),
            ("bcax", &[n, m, k]) => (Xor, &[n, first(AndNot, &[m, k])]),
            ("xar", &[n, m, amount]) => (RotateRight, &[first(Xor, &[n, m]), amount]),
            ("sli" | "sri", &[n, amount]) => {
                let shift = |value| {
                    Source::from(all.signed(false).compute(
                        self,
                        if name == "sli" { ShiftLeft } else { ShiftRight },
                        &[value, amount],
                    ))
                };
                (BitSelect, &[shift(all.splat(self, ones).into()), shift(n), old])
            }
            ("sqshlu", &[n, amount]) => {
                let positive = first(Clamp, &[n, zero, self.imm(size.sign_bit() - 1)]);
                return self.elementwise("uqshl", d, &[positive, amount]);
            }
            ("asrd", &[n, amount]) => {
                // Shifting the magnitude rounds towards zero.
                let magnitude = Source::from(all.compute(self, ShiftRight, &[first(Abs, &[n]), amount]));
                let negative = Source::from(all.signed(true).compute(self, Less, &[n, zero]));
                (Sub, &[first(Xor, &[magnitude, negative]), negative])
            }
            ("sxtb" | "sxth" | "sxtw" | "uxtb" | "uxth" | "uxtw", &[Source::Vector(n)]) => {
                let from = Size::from_log2("bhw".find(&name[3..])? as u32);
                (Move, &[all.field(self, n, from, 0).into()])
            }
            ("saddlp" | "uaddlp" | "sadalp" | "uadalp", &[Source::Vector(n)]) => {
                let halves = [false, true].map(|top| Source::from(all.half(self, n, top)));
                (Add, &if name.contains("ada") { [old, first(Add, &halves)] } else { halves })
            }
            ("urecpe", _) => {
                d.lanes.map(
                    self,
                    d.at,
                    sources[0],
                    #[inline(always)]
                    |n| unsigned_reciprocal_estimate(n as u32).into(),
                );
                return Some(());
            }
            ("ursqrte", _) => {
                d.lanes.map(
                    self,
                    d.at,
                    sources[0],
                    #[inline(always)]
                    |n| unsigned_reciprocal_sqrt_estimate(n as u32).into(),
                );
                return Some(());
            }
            _ => return None,
        };
        d.lanes.signed(signed).int(self, op, d.at, sources);
        Some(())
    }

    fn float_elementwise(&self, name: &str, d: Destination, sources: &[Source]) -> Option<()> {
        let (size, old) = (d.lanes.size, Source::from(d.at));
        let (format, sign) = (format(name, size), size.sign_bit());
        let magnitude = |n| Source::from(d.lanes.unmasked().compute(self, IntOp::And, &[n, self.imm(sign - 1)]));
        let fused = |negate_addend, negate_product| FloatOp::MulAdd { negate_addend, negate_product }.on(format);
        let root = name.trim_prefix('b');
        let (float, sources): (Float, &[Source]) = match (root, sources) {
            ("fabs", &[n]) => return self.elementwise("and", d, &[n, self.imm(sign - 1)]),
            ("fneg", &[n]) => return self.elementwise("eor", d, &[n, self.imm(sign)]),
            ("fabd", _) => return self.elementwise("fabs", d, &[self.computed("fsub", d.lanes, sources)?.into()]),
            ("facge", &[n, m]) => (FloatOp::GREATER_OR_EQUAL.on(format), &[magnitude(n), magnitude(m)]),
            ("facgt", &[n, m]) => (FloatOp::GREATER.on(format), &[magnitude(n), magnitude(m)]),
            ("fmla" | "fmls", &[n, m]) => (fused(false, root == "fmls"), &[old, n, m]),
            ("fnmla" | "fnmls", &[n, m]) => (fused(true, root == "fnmla"), &[old, n, m]),
            ("fmad" | "fmsb", &[m, a]) => (fused(false, root == "fmsb"), &[a, old, m]),
            ("fnmad" | "fnmsb", &[m, a]) => (fused(true, root == "fnmad"), &[a, old, m]),
            ("fclamp", &[n, m]) => {
                let raised = d.lanes.compute_float(self, FloatOp::MaxNumber.on(format), &[n, old]);
                (FloatOp::MinNumber.on(format), &[raised.into(), m])
            }
            _ => match float_op(name, format) {
                Some(float) => (float, sources),
                None => {
                    let fraction_bits = if let [_, Source::Scalar(bits)] = *sources { self.known(bits)? } else { 0 };
                    (conversion(name, size, size, fraction_bits as u8)?, &sources[..1])
                }
            },
        };
        d.lanes.float(self, Float { silent: d.is_za(), ..float }, d.at, sources);
        Some(())
    }
}
