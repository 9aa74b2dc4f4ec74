//! Dot products, small matrix products and complex arithmetic.

use isa_core::float::Format;
use isa_core::{Loc, Size};
use isa_lanes::{IntOp, Lanes, Source};

use super::float_names::format;
use super::{Destination, is_float};
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;

/// The signedness of the two sources, from the letters that start a mnemonic.
pub fn signs(prefix: &str) -> Option<[bool; 2]> {
    Some(match prefix {
        "s" | "u" => [prefix == "s"; 2],
        "su" | "us" => [prefix == "su", prefix == "us"],
        _ => return None,
    })
}

impl Lifter<'_> {
    pub fn products(&self, name: &str, d: Destination, operands: &[Operand]) -> Option<()> {
        match (name, operands) {
            ("fcadd" | "cadd" | "sqcadd", &[V(n), V(m), Imm(degrees, _)]) => self.complex_add(name, d, n, m, degrees),
            ("fcmla" | "cmla" | "sqrdcmlah", &[V(n), V(m), Imm(degrees, _)]) => {
                self.complex_mla(name, d, n, m, degrees)
            }
            ("cdot", &[V(n), V(m), Imm(degrees, _)]) => self.complex_dot(d, n, m, degrees),
            (_, &[V(n), V(_)]) if name.ends_with("dot") => {
                let m = self.source(name, operands[1], d.lanes.size)?;
                self.dot(name.strip_suffix("dot")?, d, n.size, self.z(n).into(), m)
            }
            (_, &[V(n), V(m)]) if name.ends_with("mmla") => {
                // In each segment, element (i, j) takes row i of the first matrix and row j of the second, by halves.
                let lanes = d.lanes;
                let half = |from, half: usize, row: fn(usize) -> usize| {
                    lanes.shuffled(self, |lane| Some(lanes.element(from, lane / 4 * 4 + 2 * row(lane % 4) + half)))
                };
                let halves = [0, 1].map(|k| (half(self.z(n), k, |lane| lane / 2), half(self.z(m), k, |lane| lane % 2)));
                halves
                    .into_iter()
                    .try_for_each(|(a, b)| self.dot(name.strip_suffix("mmla")?, d, n.size, a.into(), b.into()))
            }
            _ => None,
        }
    }

    /// Adds to each lane the dot product of the narrower elements that lie in the same lane of `n` and `m`.
    pub fn dot(&self, prefix: &str, d: Destination, narrow: Size, n: Source, m: Source) -> Option<()> {
        let sources = [d.at.into(), n, m];
        if is_float(prefix) {
            let pairs: Format = format(prefix, narrow);
            d.lanes.float_dot(self, pairs, d.is_za(), d.at, &sources);
        } else {
            let ways = (d.lanes.size.bytes() / narrow.bytes()) as u8;
            d.lanes.int(self, IntOp::Dot { ways, signed: signs(prefix)? }, d.at, &sources);
        }
        Some(())
    }

    /// Takes even lanes from the first vector and odd lanes from the second, each at the lane that `pick` gives.
    fn by_parity(&self, lanes: Lanes, from: [Loc; 2], pick: impl Fn(usize) -> usize) -> Source {
        lanes.shuffled(self, |lane| Some(lanes.element(from[lane % 2], pick(lane)))).into()
    }

    /// Applies a floating-point operation to a second source whose real or imaginary results are negated, or else
    /// one of two integer operations to each parity.
    fn rotated(
        &self,
        names: [&str; 2],
        d: Destination,
        negated: [bool; 2],
        n: Source,
        m: Loc,
        pick: &dyn Fn(usize) -> usize,
    ) -> Option<()> {
        let all = d.lanes.unmasked();
        if is_float(names[0]) {
            let whole = Lanes::filling(all.size, self.vl);
            let signed = [m, self.computed("fneg", whole, &[m.into()])?];
            return self.elementwise(
                names[0],
                d,
                &[n, self.by_parity(all, negated.map(|sign| signed[usize::from(sign)]), pick)],
            );
        }
        let (m, results) = (self.by_parity(all, [m; 2], pick), [(); 2].map(|()| self.snapshot(d.at, all.bytes())));
        for (at, negated) in results.into_iter().zip(negated) {
            self.elementwise(names[usize::from(negated)], Destination { lanes: all, at }, &[n, m])?;
        }
        d.lanes.copy(self, d.at, self.by_parity(all, results, |lane| lane));
        Some(())
    }

    fn complex_add(&self, name: &str, d: Destination, n: Vector, m: Vector, degrees: i64) -> Option<()> {
        let names = match name {
            "fcadd" => ["fadd"; 2],
            "cadd" => ["add", "sub"],
            _ => ["sqadd", "sqsub"],
        };
        self.rotated(names, d, [degrees == 90, degrees == 270], self.z(n).into(), self.z(m), &|lane| lane ^ 1)
    }

    fn complex_mla(&self, name: &str, d: Destination, n: Vector, m: Vector, degrees: i64) -> Option<()> {
        let names = match name {
            "fcmla" => ["fmla"; 2],
            "cmla" => ["mla", "mls"],
            _ => ["sqrdmlah", "sqrdmlsh"],
        };
        let (part, per_segment) = (usize::from(degrees % 180 == 90), 16 / n.size.bytes());
        let pair = |lane: usize| m.index.map_or(lane & !1, |index| lane - lane % per_segment + 2 * index);
        let first = self.by_parity(d.lanes.unmasked(), [self.z(n); 2], |lane| (lane & !1) + part);
        let negated = [matches!(degrees, 90 | 180), degrees >= 180];
        self.rotated(names, d, negated, first, self.z(m), &|lane| pair(lane) + ((lane % 2) ^ part))
    }

    fn complex_dot(&self, d: Destination, n: Vector, m: Vector, degrees: i64) -> Option<()> {
        let (parts, m) = (self.lanes(n), d.lanes.splat(self, self.source("cdot", V(m), d.lanes.size)?));
        let m = if degrees % 180 == 90 { self.reversed(parts, 2 * n.size.bytes(), m) } else { m };
        if matches!(degrees, 90 | 180) {
            return self.dot("s", d, n.size, self.z(n).into(), m.into());
        }
        // The products of the imaginary parts of `n` are subtracted.
        let [real, imaginary] =
            [0, 1].map(|part| parts.shuffled(self, |lane| (lane % 2 == part).then(|| parts.element(self.z(n), lane))));
        let negative = Destination { at: d.lanes.splat(self, self.imm(0)), ..d };
        self.dot("s", negative, n.size, imaginary.into(), m.into())?;
        self.dot("s", d, n.size, real.into(), m.into())?;
        d.lanes.int(self, IntOp::Sub, d.at, &[d.at.into(), negative.at.into()]);
        Some(())
    }
}
