//! Moving elements within and between Z registers.

use isa_core::{Class, Loc, Relation, Size, UnaryOp, Value};
use isa_lanes::{IntOp, Lanes};

use super::predicate::element_bits;
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Predicate, Vector};

impl Lifter<'_> {
    pub fn scalable_permute(&self, name: &str, operands: &[Operand]) -> Option<()> {
        match *operands {
            [d, P(governing), .., V(m)] if name.contains("last") => self.extract_last(name, d, governing, m)?,
            [V(d), P(governing), ref sources @ ..] => {
                let lanes = self.governed(d.size, Some(governing));
                match (name, sources) {
                    ("compact", &[V(n)]) => {
                        let packed = self.scratch(self.vl);
                        self.clear(packed, self.vl);
                        lanes.compress(self, packed, self.z(n));
                        self.copy(self.z_out(d), packed, self.vl);
                    }
                    ("splice", &[V(list)]) => self.splice(governing, d, list.member(0), list.member(1)),
                    ("splice", &[V(n), V(m)]) => self.splice(governing, d, n, m),
                    ("revh" | "revw" | "revd", &[V(n)]) => {
                        let parts = Lanes::filling(super::memory::memory_size(name)?, self.vl);
                        lanes.copy(self, self.z_out(d), self.reversed(parts, d.size.bytes(), self.z(n)));
                    }
                    _ => return None,
                }
            }
            [V(d), ref sources @ ..] => self.copy(self.z_out(d), self.rearranged(name, d, sources)?, self.vl),
            _ => return None,
        }
        self.class(Class::VectorPermute);
        Some(())
    }

    fn rearranged(&self, name: &str, d: Vector, operands: &[Operand]) -> Option<Loc> {
        let (lanes, per_segment) = (self.lanes(d), 16 / d.size.bytes());
        let from = |vector, lane| Some(lanes.element(self.z(vector), lane));
        let extract = |n: Vector, m: Vector, start: usize, length: usize| {
            let start = if start < length { start } else { 0 };
            lanes.shuffled(self, |lane| {
                let position = lane % length + start;
                from(if position < length { n } else { m }, lane - lane % length + position % length)
            })
        };
        Some(match (name, operands) {
            ("mov", &[V(n @ Vector { index: Some(index), .. })]) => {
                lanes.shuffled(self, |_| from(n, index).filter(|_| index < lanes.count))
            }
            ("mov", &[V(n @ Vector { size: Size::Q, .. })]) => lanes.shuffled(self, |_| from(n, 0)),
            ("dupq", &[n]) => lanes.splat(self, self.source(name, n, d.size)?),
            ("rev", &[V(n)]) => self.reversed(lanes, self.vl, self.z(n)),
            ("ext", &[V(list), Imm(start, _)]) => extract(list.member(0), list.member(1), start as usize, self.vl),
            ("ext", &[V(n), V(m), Imm(start, _)]) => extract(n, m, start as usize, self.vl),
            ("extq", &[V(n), V(m), Imm(start, _)]) => extract(n, m, start as usize, 16),
            ("insr", &[value]) => {
                let shifted = lanes.shuffled(self, |lane| from(d, lane.checked_sub(1)?));
                self.set_lane(shifted, d.size, 0, if let V(m) = value { self.element(m) } else { self.scalar(value)? });
                shifted
            }
            ("index", &[start, step]) => {
                let to = lanes.scratch(self);
                lanes.ramp(self, to, self.scalar(start)?, self.scalar(step)?);
                to
            }
            ("sunpklo" | "sunpkhi" | "uunpklo" | "uunpkhi", &[V(n)]) => {
                let half = self.z(n) + if name.ends_with("hi") { self.vl / 2 } else { 0 };
                lanes.splat(self, lanes.signed(name.starts_with('s')).widened(self, half, n.size))
            }
            ("tbl" | "tbx", &[V(table), V(m)]) => {
                let (entries, found) = (self.scratch(table.count * self.vl), self.snapshot(self.z_out(d), self.vl));
                table
                    .members()
                    .enumerate()
                    .for_each(|(index, part)| self.copy(entries + index * self.vl, self.z(part), self.vl));
                lanes.lookup(self, found, (entries, table.count * lanes.count), (self.z(m), d.size), name == "tbx");
                found
            }
            ("tblq" | "tbxq", &[V(table), V(m)]) => {
                let found = self.snapshot(self.z_out(d), self.vl);
                for offset in (0..self.vl).step_by(16) {
                    let (entries, indices) = ((self.z(table) + offset, per_segment), (self.z(m) + offset, d.size));
                    Lanes::filling(d.size, 16).lookup(self, found + offset, entries, indices, name == "tbxq");
                }
                found
            }
            ("eorbt" | "eortb", &[V(n), V(m)]) => {
                let swapped = self.reversed(lanes, 2 * d.size.bytes(), self.z(m));
                let mixed = lanes.compute(self, IntOp::Xor, &[self.z(n).into(), swapped.into()]);
                let changed = usize::from(name == "eortb");
                lanes.shuffled(self, |lane| {
                    Some(lanes.element(if lane % 2 == changed { mixed } else { self.z(d) }, lane))
                })
            }
            (_, &[V(n), V(m)]) => self.interleave(
                name,
                lanes,
                if name.contains('q') { per_segment } else { lanes.count },
                [self.z(n), self.z(m)],
            )?,
            _ => return None,
        })
    }

    /// The offsets in bytes of the first and the last active element, or 0 and -1.
    fn active_span(&self, governing: Predicate, size: Size) -> [Value; 2] {
        let words: Vec<_> = (0..)
            .step_by(64)
            .zip(self.words(self.p(governing)))
            .map(|(start, word)| (start, self.and(word, element_bits(size, self.vl))))
            .collect();
        let first = words.iter().rfold(self.constant(0), |first, &(start, active)| {
            self.select(active, self.add(start, self.unary(UnaryOp::TrailingZeros, active)), first)
        });
        let last = words.iter().fold(self.constant(u64::MAX), |last, &(start, active)| {
            self.select(active, self.sub(start + 63, self.unary(UnaryOp::LeadingZeros, active)), last)
        });
        [first, last]
    }

    fn splice(&self, governing: Predicate, d: Vector, n: Vector, m: Vector) {
        let [first, last] =
            self.active_span(governing, d.size).map(|offset| self.sar(offset, u64::from(d.size.log2())));
        let counts = [first, self.sub(self.add(last, 1), first)];
        let joined = self.governed(d.size, Some(governing)).splice(self, self.z(n), counts, self.z(m));
        self.copy(self.z_out(d), joined, self.vl);
    }

    /// LASTA and LASTB, and the conditional forms that keep the old value when no element is active.
    fn extract_last(&self, name: &str, d: Operand, governing: Predicate, m: Vector) -> Option<()> {
        let (from, after) = (self.z(m), u64::from(name.ends_with('a')) << m.size.log2());
        let [_, last] = self.active_span(governing, m.size);
        // With no active element, `last` is -1, which wraps to the last element.
        let offset = self.and(self.add(last, after), (self.vl - m.size.bytes()) as u64);
        let element = self.run_with(offset, move |cpu, offset| cpu.vectors.read::<u64>(from + offset as usize));
        let (element, any) = (self.zero_extend(element, m.size), self.compare(last, Relation::NotEqual, u64::MAX));
        let or_else = |old: Value| {
            if name.starts_with('c') { self.select(any, element, self.zero_extend(old, m.size)) } else { element }
        };
        match d {
            X(d) => self.set_x(d, or_else(self.x(d))),
            V(d @ Vector { bytes: Some(_), .. }) => self.set_scalar(d, or_else(self.element(d))),
            V(d) => {
                let sources = [self.sub(0, any).into(), element.into(), self.z(d).into()];
                self.lanes(m).int(self, IntOp::BitSelect, self.z_out(d), &sources);
            }
            _ => return None,
        }
        Some(())
    }
}
