//! Operations on groups of two or four Z registers.

use isa_core::{Class, Loc};
use isa_lanes::Bits;

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;
use crate::vector::float_names::conversion;
use crate::vector::{Destination, scalable_class};

fn vectors(operands: &[Operand]) -> impl Iterator<Item = Vector> {
    operands.iter().filter_map(|operand| if let V(vector) = *operand { Some(vector) } else { None })
}

impl Lifter<'_> {
    pub fn multi_vector(&self, name: &str, d: Vector, operands: &[Operand]) -> Option<()> {
        self.class(scalable_class(name));
        self.repeats(d.count);
        // Results wait in scratch space, since a later one may need what an earlier one overwrites.
        let results = match name {
            "zip" | "uzp" => self.riffled(d, operands, name == "uzp"),
            _ => (0..d.count).map(|member| self.member_result(name, d, member, operands)).collect::<Option<_>>()?,
        };
        d.members().zip(results).for_each(|(vector, result)| self.copy(self.z_out(vector), result, self.vl));
        Some(())
    }

    /// Four vectors are zipped by riffling their two halves twice, which hosts have instructions for.
    fn riffled(&self, d: Vector, operands: &[Operand], backwards: bool) -> Vec<Loc> {
        self.class(Class::VectorPermute);
        let (lanes, sources) = (self.lanes(d), vectors(operands).flat_map(Vector::members));
        let half = d.count * lanes.count / 2;
        let origin = |index| if backwards { index % half * 2 + index / half } else { index % 2 * half + index / 2 };
        (0..d.count.ilog2()).fold(sources.map(|source| self.z(source)).collect(), |from: Vec<Loc>, _| {
            let place = |index: usize| lanes.element(from[index / lanes.count], index % lanes.count);
            let member = |member| lanes.shuffled(self, |lane| Some(place(origin(member * lanes.count + lane))));
            (0..d.count).map(member).collect()
        })
    }

    fn member_result(&self, name: &str, d: Vector, member: usize, operands: &[Operand]) -> Option<Loc> {
        let lanes = self.lanes(d);
        let all: Vec<Vector> = vectors(operands).flat_map(Vector::members).collect();
        let (n, ways) = (*all.first()?, all.len());
        Some(match (name, operands) {
            ("sel", &[P(counter), V(n), V(m)]) => {
                let at = self.expand_counter(counter, d.size, d.count)(member);
                let (to, [n, m]) = (lanes.scratch(self), [n, m].map(|list| self.z(list.member(member)).into()));
                lanes.masked(Some(Bits { at, spacing: d.size })).select(self, to, n, m);
                to
            }
            ("sunpk" | "uunpk" | "fcvt" | "fcvtl", _) if n.size < d.size => {
                let (from, signed) = (self.z(all[member / 2]), lanes.signed(name == "sunpk"));
                let widened = match name {
                    "fcvtl" => signed.half(self, from, member == 1),
                    _ => lanes.splat(self, signed.widened(self, from + member % 2 * self.vl / 2, n.size)),
                };
                match conversion(name, d.size, n.size, 0) {
                    Some(float) => self.with_ieee_halves(|| lanes.compute_float(self, float, &[widened.into()])),
                    None => widened,
                }
            }
            _ if n.size > d.size => {
                self.repeats(ways);
                let (wide, amount) = (self.lanes(n), self.sources(name, &operands[1..], n.size)?);
                let narrow = |&vector: &Vector| {
                    self.narrowing(name, wide, d.size, &[&[self.z(vector).into()], &amount[..]].concat())
                };
                let parts = self.with_ieee_halves(|| all.iter().map(narrow).collect::<Option<Vec<Loc>>>())?;
                // The forms that end in `n` interleave their results, and the others join them end to end.
                lanes.shuffled(self, |lane| {
                    let (part, element) = if name.ends_with('n') {
                        (lane % ways, lane / ways)
                    } else {
                        (lane / wide.count, lane % wide.count)
                    };
                    Some(wide.element(parts[part], element))
                })
            }
            _ => {
                // Groups are aligned, so only a single source can be overwritten before its last use.
                let is_in_place =
                    !vectors(operands).any(|source| source.count == 1 && source.set().intersects(d.set()));
                let own = if name.ends_with("clamp") { self.z(d.member(member)) } else { self.z_out(d.member(member)) };
                let at = if is_in_place { own } else { self.snapshot(own, self.vl) };
                let source = |operand: &Operand| {
                    if let V(list) = *operand { Some(self.z(list.member(member)).into()) } else { None }
                };
                self.elementwise(
                    name,
                    Destination { lanes, at },
                    &operands.iter().map(source).collect::<Option<Vec<_>>>()?,
                )?;
                at
            }
        })
    }
}
