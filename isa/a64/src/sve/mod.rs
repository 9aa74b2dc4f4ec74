//! SVE and SVE2 data processing.

mod count;
mod loops;
pub mod memory;
mod permute;
mod predicate;
mod special;

use isa_core::float::FloatOp;
use isa_core::{Class, Loc, Size};
use isa_lanes::{Bits, Inactive, IntOp, Lanes, Source};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Predicate, Vector};
use crate::vector::float_names::{conversion, format};
use crate::vector::{Destination, scalable_class};

impl Lifter<'_> {
    pub fn sve(&self, name: &str, operands: &[Operand]) -> Option<()> {
        if name.starts_with("prf") {
            return Some(());
        }
        self.class(scalable_class(name));
        let special = || {
            self.element_count(name, operands)
                .or_else(|| self.scalable_memory(name, operands))
                .or_else(|| self.scalable_permute(name, operands))
                .or_else(|| self.special(name, operands))
                .or_else(|| self.predicate(name, operands))
        };
        special().or_else(|| match *operands {
            [P(d), P(governing), V(n), m] => self.compare_into_predicate(name, d, governing, n, m),
            [V(d @ Vector { bytes: Some(_), .. }), P(governing), ref sources @ ..] => {
                self.reduce(name, d, governing, sources)
            }
            [V(d), V(list), ..] if list.count > 1 => self.multi_vector(name, d, &operands[1..]),
            [V(d), P(governing), ref sources @ ..] => self.vector_result(name, d, Some(governing), sources),
            [V(d), ref sources @ ..] => self.vector_result(name, d, None, sources),
            _ => None,
        })
    }

    fn vector_result(&self, name: &str, d: Vector, governing: Option<Predicate>, operands: &[Operand]) -> Option<()> {
        let to = Destination { lanes: self.governed(d.size, governing), at: self.z_out(d) };
        let source = |operand| match operand {
            V(scalar @ Vector { bytes: Some(_), .. }) => Some(self.element(scalar).into()),
            _ => self.source(name, operand, d.size),
        };
        match (name, operands) {
            ("sel", &[n, m]) => to.lanes.select(self, to.at, source(n)?, source(m)?),
            (_, &[n]) if governing.is_some_and(|governing| governing.zeroing) => {
                to.lanes.select(self, to.at, source(n)?, self.imm(0));
            }
            (_, &[V(n)]) if name.contains("cvt") => return self.convert(name, d, governing, n),
            // These immediates are unsigned, even where the vector is not.
            ("sqadd", &[n, m @ Imm(..)]) => return self.elementwise("suqadd", to, &[source(n)?, source(m)?]),
            ("sqsub", &[n, m @ Imm(..)]) => {
                to.lanes.signed(true).int(self, IntOp::SaturatingSubMixed, to.at, &[source(n)?, source(m)?])
            }
            ("asr" | "lsl" | "lsr", &[n, V(m)]) if m.size != d.size => {
                let limit = self.imm(d.size.bits().into());
                let amounts = self.lanes(m).compute(self, IntOp::Min, &[self.z(m).into(), limit]);
                let spread = to.lanes.shuffled(self, |lane| Some(amounts + lane * d.size.bytes() / 8 * 8));
                return self.elementwise(name, to, &[source(n)?, spread.into()]);
            }
            (_, &[V(n), V(m)]) if name.ends_with('p') && governing.is_some() => {
                let pairs = |name| self.interleave(name, to.lanes, to.lanes.count, [self.z(n), self.z(m)]);
                return self.elementwise(name.strip_suffix('p')?, to, &[pairs("trn1")?.into(), pairs("trn2")?.into()]);
            }
            _ => {
                let sources = || operands.iter().map(|&operand| source(operand)).collect::<Option<Vec<Source>>>();
                return (self.products(name, to, operands))
                    .or_else(|| self.bottom_or_top(name, to, operands))
                    .or_else(|| self.elementwise(name, to, &sources()?));
            }
        }
        Some(())
    }

    /// SVE2 widens from, and narrows into, the even ("bottom") or odd ("top") elements.
    fn bottom_or_top(&self, name: &str, d: Destination, operands: &[Operand]) -> Option<()> {
        let &V(n) = operands.first()? else { return None };
        let root = name.trim_end_matches(['b', 't']);
        let ending = &name.as_bytes()[root.len()..];
        let tops = [*ending.first()? == b't', *ending.last()? == b't'];
        if n.size > d.lanes.size {
            let wide = self.lanes(n);
            let result = self.narrowing(root, wide, d.lanes.size, &self.sources(name, operands, n.size)?)?;
            self.place_halves(wide, d.at, result, tops[0]);
            return Some(());
        }
        let narrow = (d.lanes.size > Size::B).then(|| d.lanes.size.halved())?;
        operands.iter().any(|operand| matches!(operand, V(vector) if vector.size == narrow)).then_some(())?;
        let sources = self.sources(name, operands, narrow)?;
        let widen = |lanes: Lanes, index: usize| match *sources.get(index)? {
            Source::Vector(from) => Some(lanes.half(self, from, tops[index]).into()),
            scalar => Some(scalar),
        };
        self.widening(root, d, &sources, &widen)
    }

    /// Moves the low half of each wide lane to the top half of the result, or to its bottom, zeroing the top.
    fn place_halves(&self, wide: Lanes, to: Loc, from: Loc, top: bool) {
        let half = wide.size.halved();
        if top {
            let raised = wide.unmasked().compute(self, IntOp::ShiftLeft, &[from.into(), self.imm(half.bits().into())]);
            wide.int(self, IntOp::BitSelect, to, &[self.imm(half.ones()), to.into(), raised.into()]);
        } else {
            wide.int(self, IntOp::And, to, &[from.into(), self.imm(half.ones())]);
        }
    }

    /// Elements of different sizes lie unpacked in lanes of the larger one.
    fn convert(&self, name: &str, d: Vector, governing: Option<Predicate>, n: Vector) -> Option<()> {
        let (lanes, root) =
            (self.governed(d.size.max(n.size), governing), name.strip_suffix("lt").or(name.strip_suffix("nt")));
        let float = conversion(root.unwrap_or(name), d.size, n.size, 0)?;
        let from = if name == "fcvtlt" { lanes.half(self, self.z(n), true) } else { self.z(n) };
        self.with_ieee_halves(|| {
            if name.ends_with("nt") {
                self.place_halves(lanes, self.z_out(d), lanes.compute_float(self, float, &[from.into()]), true);
            } else {
                lanes.float(self, float, self.z_out(d), &[from.into()]);
            }
        });
        Some(())
    }

    fn compare_into_predicate(
        &self,
        name: &str,
        d: Predicate,
        governing: Predicate,
        n: Vector,
        m: Operand,
    ) -> Option<()> {
        let lanes = self.governed(n.size, Some(governing));
        let is_float = name.starts_with('f');
        let results = match m {
            V(m) if name.ends_with("match") => self.matches(name, n, m),
            V(wide) if wide.size != n.size => self.compare_with_wide(name, n, wide)?,
            _ => {
                let compared = if is_float { lanes } else { lanes.unmasked() };
                self.computed(name, compared, &[self.z(n).into(), self.source(name, m, n.size)?])?
            }
        };
        let before = self.words(self.p(governing));
        lanes.pack(self, Bits { at: self.p_out(d), spacing: n.size }, results, Inactive::Zeroed);
        if !is_float {
            self.test_predicate(&before, &self.words(self.p_out(d)), n.size);
        }
        Some(())
    }

    /// Each narrow element is compared with the 64-bit one that it lies in. If that is out of their range, zero stands
    /// for them all.
    fn compare_with_wide(&self, name: &str, n: Vector, wide: Vector) -> Option<Loc> {
        let doubles = self.lanes(wide).signed(!["lo", "ls", "hi", "hs"].contains(&&name[3..]));
        let (m, lowest) = (Source::from(self.z(wide)), doubles.field(self, self.z(wide), n.size, 0));
        let repeated = self.lanes(n).shuffled(self, |lane| Some(self.z(wide) + lane * n.size.bytes() / 8 * 8));
        let choices = [
            doubles.compute(self, IntOp::Equal, &[lowest.into(), m]),
            self.computed(name, self.lanes(n), &[self.z(n).into(), repeated.into()])?,
            self.computed(name, doubles, &[doubles.splat(self, self.imm(0)).into(), m])?,
        ];
        Some(doubles.compute(self, IntOp::BitSelect, &choices.map(Source::from)))
    }

    fn reduce(&self, name: &str, d: Vector, governing: Predicate, operands: &[Operand]) -> Option<()> {
        let &V(n) = operands.last()? else { return None };
        let lanes = self.governed(n.size, Some(governing));
        self.class(Class::VectorReduce);
        if name == "fadda" {
            self.class(Class::VectorElementwise);
            self.repeats(lanes.count);
            let add = FloatOp::Add.on(format(name, n.size));
            self.set_scalar(d, lanes.reduce_in_order(self, add, self.element(d), self.z(n)));
        } else if let Some(root) = name.strip_suffix("qv") {
            self.copy(self.z_out(d), self.across_segments(root, lanes, self.z(n))?, 16);
            self.zero_above(d, 16);
        } else {
            self.set_scalar(d, self.across(name.strip_suffix('v')?, lanes, self.z(n))?);
        }
        Some(())
    }
}
