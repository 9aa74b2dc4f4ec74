//! Widening and narrowing operations, apart from how each instruction set picks and places the narrow elements.

use isa_core::float::{FloatOp, Format};
use isa_core::{Loc, Size};
use isa_lanes::{FixedRounding, IntOp, Lanes, Source};

use super::Destination;
use super::float_names::{conversion, format};
use crate::lifter::Lifter;

/// Gives narrow source 0 or 1 in the wide lanes that it is passed, extended as they say.
pub type Widen<'a> = &'a dyn Fn(Lanes, usize) -> Option<Source>;

impl Lifter<'_> {
    /// `root` is a mnemonic without the ending that says which half it takes. `sources` are the operands as they are.
    pub fn widening(&self, root: &str, d: Destination, sources: &[Source], widen: Widen) -> Option<()> {
        let (all, old) = (d.temporary().unmasked(), Source::from(d.at));
        if let "fmlal" | "fmlsl" | "bfmlal" | "bfmlsl" = root {
            let promote = isa_core::float::Float {
                silent: d.is_za(),
                ..FloatOp::Promote(Format::Single).on(format(root, Size::H))
            };
            let promoted = |index| match widen(all, index)? {
                Source::Scalar(value) => Some(self.float(promote, &[value]).into()),
                vector => Some(all.compute_float(self, promote, &[vector]).into()),
            };
            return self.elementwise(
                if root.ends_with("al") { "fmla" } else { "fmls" },
                d,
                &[promoted(0)?, promoted(1)?],
            );
        }
        let (signed, kind) = match root.split_at(1) {
            (_, "hll") => (false, "shll"),
            (letter @ ("s" | "u" | "p"), kind) => (letter == "s", kind),
            _ => return None,
        };
        let wide = |index: usize| widen(all.signed(signed), index);
        let (name, sources): (&str, &[Source]) = match kind {
            "xtl" => ("mov", &[wide(0)?]),
            "shll" => ("shl", &[wide(0)?, *sources.get(1)?]),
            "addl" | "subl" => (&kind[..3], &[wide(0)?, wide(1)?]),
            "addw" | "subw" => (&kind[..3], &[sources[0], wide(1)?]),
            "abdl" => ("sabd", &[wide(0)?, wide(1)?]),
            "abal" => ("saba", &[wide(0)?, wide(1)?]),
            "mull" => (if root == "pmull" { "pmul" } else { "mul" }, &[wide(0)?, wide(1)?]),
            "mlal" => ("mla", &[wide(0)?, wide(1)?]),
            "mlsl" => ("mls", &[wide(0)?, wide(1)?]),
            "qdmull" | "qdmlal" | "qdmlsl" => {
                let product = Source::from(all.compute(self, IntOp::Mul, &[wide(0)?, wide(1)?]));
                let doubled = || self.computed("sqadd", all, &[product, product]).map(Source::from);
                match kind {
                    "qdmull" => ("sqadd", &[product, product]),
                    "qdmlal" => ("sqadd", &[old, doubled()?]),
                    _ => ("sqsub", &[old, doubled()?]),
                }
            }
            _ => return None,
        };
        self.elementwise(name, d, sources)
    }

    /// Computes a narrowing operation in `wide` lanes, leaving each result in the low `size` bits of its lane.
    pub fn narrowing(&self, root: &str, wide: Lanes, size: Size, sources: &[Source]) -> Option<Loc> {
        let shifted = |lanes: Lanes, rounds, value, amount| {
            let op = if rounds { IntOp::ShiftRightRounded(FixedRounding::NearestUp) } else { IntOp::ShiftRight };
            lanes.compute(self, op, &[value, amount])
        };
        let &[Source::Vector(n), ..] = sources else { return None };
        Some(match (root, sources) {
            ("xtn", _) => n,
            ("shrn" | "rshrn", &[n, amount]) => shifted(wide, root == "rshrn", n, amount),
            ("addhn" | "subhn" | "raddhn" | "rsubhn", _) => {
                let sum = self.computed(&root[root.len() - 5..][..3], wide, sources)?;
                shifted(wide, root.starts_with('r'), sum.into(), self.imm(size.bits().into()))
            }
            ("fcvt" | "fcvtn" | "fcvtxn" | "bfcvt" | "bfcvtn", _) => {
                wide.compute_float(self, conversion(root, size, wide.size, 0)?, sources)
            }
            _ => {
                let (sign, kind) = root.split_once('q')?;
                let (wide, kind) = (wide.signed(sign == "s"), kind.trim_end_matches('n'));
                let value = match (kind.trim_end_matches('u'), sources) {
                    ("xt" | "cvt", _) => n,
                    ("shr" | "rshr", &[n, amount]) => shifted(wide, kind.starts_with('r'), n, amount),
                    _ => return None,
                };
                wide.saturated(self, value, size, wide.signed && !kind.ends_with('u'))
            }
        })
    }
}
