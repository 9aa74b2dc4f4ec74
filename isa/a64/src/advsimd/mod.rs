//! AdvSIMD data processing, on vectors and on single elements.

mod structures;

use isa_core::{Class, Input, Size};
use isa_lanes::{Lanes, Source, shuffle};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;
use crate::vector::Destination;
use crate::vector::float_names::conversion;

impl Lifter<'_> {
    pub fn advsimd(&self, name: &str, operands: &[Operand]) -> Option<()> {
        self.class(if matches!(name, "fdiv" | "fsqrt") { Class::SimdDivide } else { Class::Simd });
        match *operands {
            [X(d), V(n)] => self.set_x(d, self.extend(self.element(n), n.size, name == "smov")),
            [V(d @ Vector { index: Some(_), .. }), V(n)] => self.insert(d, self.element(n)),
            [V(d @ Vector { index: Some(_), .. }), X(n)] => self.insert(d, self.x(n)),
            [V(d), ref sources @ ..] => {
                let to = Destination { lanes: self.lanes(d), at: self.z_out(d) };
                self.across_lanes(name, d, sources)
                    .or_else(|| self.permute(name, to, sources))
                    .or_else(|| self.products(name, to, sources))
                    .or_else(|| self.resize(name, to, sources))
                    .or_else(|| self.same_size(name, to, sources))?;
                match to.lanes.count {
                    1 if d.size < Size::D => self.set_scalar(d, self.lane(to.at, d.size, 0)),
                    _ => self.zero_above(d, to.lanes.bytes()),
                }
            }
            _ => return None,
        }
        Some(())
    }

    pub fn insert(&self, d: Vector, value: impl Input) {
        self.set_lane(self.z_out(d), d.size, d.index.unwrap_or(0), value);
        self.zero_above(d, 16);
    }

    fn same_size(&self, name: &str, d: Destination, operands: &[Operand]) -> Option<()> {
        let mut sources = self.sources(name, operands, d.lanes.size)?;
        match (name, operands) {
            ("orr" | "bic", [Imm(..)]) => sources.insert(0, d.at.into()),
            // A shift by a register takes its amount from the low byte of each element.
            (_, [V(_), V(m)]) if name.ends_with("shl") && m.size != Size::B => {
                sources[1] = d.lanes.signed(true).field(self, self.z(*m), Size::B, 0).into();
            }
            _ => {}
        }
        self.elementwise(name, d, &sources)
    }

    fn across_lanes(&self, name: &str, d: Vector, operands: &[Operand]) -> Option<()> {
        let &[V(n)] = operands else { return None };
        let is_scalar = self.lanes(d).count == 1 && !name.ends_with("lp");
        let root = name.strip_suffix(['v', 'p']).filter(|_| is_scalar && n.index.is_none())?;
        self.set_scalar(d, self.across(root, self.lanes(n), self.z(n))?);
        Some(())
    }

    fn permute(&self, name: &str, d: Destination, operands: &[Operand]) -> Option<()> {
        let lanes = d.lanes;
        let interleaved = |name, n, m| self.interleave(name, lanes, lanes.count, [self.z(n), self.z(m)]);
        let result = match (name, operands) {
            ("rev16" | "rev32" | "rev64", &[V(n)]) => {
                self.reversed(lanes, name[3..].parse::<usize>().ok()? / 8, self.z(n))
            }
            ("ext", &[V(n), V(m), Imm(start, _)]) => lanes.shuffled(self, |lane| {
                let position = lane + start as usize;
                Some(self.z(if position < lanes.count { n } else { m }) + position % lanes.count)
            }),
            ("tbl" | "tbx", &[V(table), V(m)]) => {
                let (entries, found) = (self.scratch(16 * table.count), self.snapshot(d.at, 16));
                table.members().enumerate().for_each(|(index, part)| self.copy(entries + 16 * index, self.z(part), 16));
                lanes.lookup(self, found, (entries, 16 * table.count), (self.z(m), Size::B), name == "tbx");
                found
            }
            (_, &[V(n), V(m)]) if name.ends_with('p') => {
                let pairs = [interleaved("uzp1", n, m)?.into(), interleaved("uzp2", n, m)?.into()];
                return self.elementwise(name.strip_suffix('p')?, d, &pairs);
            }
            (_, &[V(n), V(m)]) => interleaved(name, n, m)?,
            _ => return None,
        };
        self.copy(d.at, result, lanes.bytes());
        Some(())
    }

    /// The forms that end in `2` take their narrow elements from the upper half, or put them there.
    fn resize(&self, name: &str, d: Destination, operands: &[Operand]) -> Option<()> {
        let (&V(n), &last) = (operands.first()?, operands.last()?) else { return None };
        let (root, upper) = name.strip_suffix('2').map_or((name, false), |root| (root, true));
        let narrowest = if let V(m) = last { m.size.min(n.size) } else { n.size };
        if n.size > d.lanes.size {
            let wide = self.lanes(n);
            let result = self.narrowing(root, wide, d.lanes.size, &self.sources(name, operands, n.size)?)?;
            let narrow = wide.sized(d.lanes.size);
            let packed = narrow.shuffled(self, |lane| Some(wide.element(result, lane)));
            self.copy(d.at + if upper { 8 } else { 0 }, packed, narrow.bytes());
            return Some(());
        }
        if narrowest == d.lanes.size || name.ends_with("lp") {
            return None;
        }
        let sources = self.sources(name, operands, narrowest)?;
        let start = if upper { d.lanes.bytes() / 2 } else { 0 };
        let widen = |lanes: Lanes, index: usize| {
            Some(match (*sources.get(index)?, name) {
                (Source::Vector(from), "bfmlalb" | "bfmlalt") => {
                    lanes.half(self, from, self.word >> 30 & 1 == 1).into()
                }
                (Source::Vector(from), _) => lanes.widened(self, from + start, narrowest),
                (scalar, _) => lanes.widened(self, scalar, narrowest),
            })
        };
        if root == "fcvtl" {
            d.lanes.float(self, conversion(root, d.lanes.size, n.size, 0)?, d.at, &[widen(d.lanes, 0)?]);
            return Some(());
        }
        self.widening(if name.starts_with("bf") { "bfmlal" } else { root }, d, &sources, &widen)
    }

    /// Writes the low `bytes` of a register, each element from the place that `source` gives.
    fn gather_into(&self, d: Vector, bytes: usize, source: impl Fn(usize) -> isa_core::Loc) {
        shuffle(self, self.z_out(d), d.size, bytes / d.size.bytes(), |lane| Some(source(lane)));
        self.zero_above(d, 16);
    }
}
