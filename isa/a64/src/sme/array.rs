//! ZA as an array of vectors, in groups that are spread evenly over it.

use isa_core::{Class, Loc, Signal, VectorSet};
use isa_lanes::{Addressing, Inactive, IntOp, Lanes, Source};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Slice, Vector};
use crate::vector::Destination;
use crate::vector::products::signs;

impl Lifter<'_> {
    pub fn array_vectors(&self, name: &str, slice: Slice, operands: &[Operand]) -> Option<()> {
        let (svl, rows_apart) = (self.svl(), self.svl() / slice.groups);
        let row = self.and(self.add(self.x(slice.index), slice.offset as u64), (rows_apart - slice.count) as u64);
        let lanes = Lanes::filling(slice.size, svl).displaced(self.mul(row, svl as u64));
        let vector =
            |group: usize, member: usize| Destination { lanes, at: Loc::ZA + (group * rows_apart + member) * svl };
        let zero = |group, member| lanes.copy(self, vector(group, member).at, self.constant(0));
        self.repeats(slice.groups * slice.count);
        self.class(Class::ZaMove);
        match (name, operands) {
            ("str", _) | ("mov", [V(_), _]) => self.reads(VectorSet::ZA),
            _ => self.writes(VectorSet::ZA),
        }
        match (name, operands) {
            ("ldr", &[_, Mem(address)]) => self.access(address, svl, |address| {
                self.class(Class::ZaLoad);
                lanes.load(self, Loc::ZA, address, Addressing::Contiguous, Inactive::Zeroed);
                self.signal(Signal::ZaLoad, address);
            }),
            ("str", &[_, Mem(address)]) => self.access(address, svl, |address| {
                self.class(Class::ZaStore);
                lanes.store(self, Loc::ZA, address, Addressing::Contiguous);
                self.signal(Signal::ZaStore, address);
            }),
            ("zero", _) => (0..slice.groups).for_each(|group| (0..slice.count).for_each(|member| zero(group, member))),
            ("mov" | "movaz", &[V(d), _]) => {
                for (group, member) in d.members().enumerate() {
                    lanes.copy(self, self.z_out(member), vector(group, 0).at);
                    if name == "movaz" {
                        zero(group, 0);
                    }
                }
            }
            ("mov", &[_, V(n)]) => {
                for (group, member) in n.members().enumerate() {
                    lanes.copy(self, vector(group, 0).at, self.z(member));
                }
            }
            (_, &[_, V(n), ref m @ ..]) => {
                self.class(Class::ZaVector);
                self.reads(VectorSet::ZA);
                // An indexed or single second source is the same for every group.
                let m = if let [V(m)] = *m { Some(m) } else { None };
                let indexed_size = if name.ends_with("dot") { slice.size } else { n.size };
                let shared = m.filter(|m| m.count == 1).and_then(|m| self.source(name, V(m), indexed_size));
                for group in 0..slice.groups {
                    let m = shared.or(m.map(|m| self.z(m.member(group)).into()));
                    (0..slice.count)
                        .try_for_each(|member| self.accumulate(name, vector(group, member), n, m, group, member))?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The work for one array vector. `member` says which field of each lane a widening operation takes.
    fn accumulate(
        &self,
        name: &str,
        d: Destination,
        list: Vector,
        m: Option<Source>,
        group: usize,
        member: usize,
    ) -> Option<()> {
        let (n, narrow) = (Source::from(self.z(list.member(group))), list.size);
        let Some(m) = m else { return self.elementwise(name, d, &[d.at.into(), n]) };
        if let Some(prefix) = name.strip_suffix("vdot") {
            let parts = self.lanes(list);
            let vertical = parts.shuffled(self, |part| {
                Some(parts.element(self.z(list.member(part % list.count)), part - part % list.count + group))
            });
            return self.dot(prefix, d, narrow, vertical.into(), m);
        }
        if let Some(prefix) = name.strip_suffix("dot") {
            return self.dot(prefix, d, narrow, n, m);
        }
        if let Some((signed, kind)) = name.split_once("ml").and_then(|(prefix, kind)| Some((signs(prefix)?, kind))) {
            let op = IntOp::FieldMulAdd { field: narrow, index: member as u8, signed, subtract: kind.starts_with('s') };
            d.lanes.int(self, op, d.at, &[d.at.into(), n, m]);
            return Some(());
        }
        if narrow < d.lanes.size {
            let field = |lanes: Lanes, index: usize| {
                Some(lanes.field(self, lanes.splat(self, [n, m][index]), narrow, member).into())
            };
            return self.widening(name, d, &[n, m], &field);
        }
        self.elementwise(name, d, &[n, m])
    }
}
