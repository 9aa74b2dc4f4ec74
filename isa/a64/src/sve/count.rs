//! Counting elements, and stepping by the count.

use isa_core::{Class, Loc, Relation, Size, UnaryOp, Value};
use isa_lanes::{Bits, IntOp};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};

impl Lifter<'_> {
    pub fn pattern_count(&self, pattern: u16, size: Size) -> u64 {
        let elements = (self.vl / size.bytes()) as u64;
        let count = match pattern {
            1..=8 => pattern.into(),
            9..=13 => 16 << (pattern - 9),
            29 => elements / 4 * 4,
            30 => elements / 3 * 3,
            // Lengths are powers of two, so POW2 is ALL.
            0 | 31 => elements,
            _ => 0,
        };
        if count <= elements { count } else { 0 }
    }

    fn count_bits(&self, predicates: &[Loc], size: Size) -> Value {
        let pattern = self.constant(Bits { at: Loc(0), spacing: size }.word_pattern());
        (0..self.vl.div_ceil(64)).fold(self.constant(0), |sum, word| {
            let bits = predicates.iter().fold(pattern, |bits, &at| self.and(bits, self.lane(at, Size::D, word)));
            self.add(sum, self.unary(UnaryOp::CountOnes, bits))
        })
    }

    pub fn element_count(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let length = if name.contains('s') { self.cpu.lengths.streaming } else { self.vl } as i64;
        match (name, operands) {
            ("rdvl" | "rdsvl", &[X(d), Imm(count, _)]) => self.set_x(d, (count * length) as u64),
            ("addvl" | "addsvl", &[X(d), X(n), Imm(count, _)]) => {
                self.set_x(d, self.add(self.x(n), (count * length) as u64))
            }
            ("addpl" | "addspl", &[X(d), X(n), Imm(count, _)]) => {
                self.set_x(d, self.add(self.x(n), (count * length / 8) as u64))
            }
            ("cntp", &[X(d), P(governing), P(n)]) => {
                self.set_x(d, self.count_bits(&[self.p(governing), self.p(n)], n.size))
            }
            ("cntp", &[X(d), P(n), Named(four)]) => {
                let (expanded, zero) = (self.expand_counter(n, n.size, 2 << four), self.constant(0));
                let count = |vector: usize| self.count_bits(&[expanded(vector)], n.size);
                self.set_x(d, (0..2 << four).fold(zero, |sum, vector| self.add(sum, count(vector))));
            }
            ("ctermeq" | "ctermne", &[X(n), X(m)]) => {
                let relation = if name == "ctermeq" { Relation::Equal } else { Relation::NotEqual };
                let (ends, [_, z, c, _]) =
                    (self.compare(self.x_extended(n, false), relation, self.x_extended(m, false)), self.each_flag());
                self.set_each_flag([ends, z, c, self.xor(self.or(ends, c), 1)]);
            }
            _ => return self.step(name, operands),
        }
        self.class(Class::Integer);
        Some(())
    }

    /// CNT, INC and DEC by a pattern or a predicate, and their saturating forms.
    fn step(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let (root, unit) = name.split_at(name.len() - 1);
        let (saturation, kind) = root.split_at_checked(root.len().checked_sub(3)?)?;
        let count = match (kind, operands) {
            ("inc" | "dec", &[_, P(m), ..]) if unit == "p" => self.count_bits(&[self.p(m)], m.size),
            ("cnt" | "inc" | "dec", &[.., Named(pattern), Imm(multiplier, _)]) => self
                .constant(self.pattern_count(pattern, Size::from_log2("bhwd".find(unit)? as u32)) * multiplier as u64),
            _ => return None,
        };
        let (signed, decrements) = (saturation == "sq", kind == "dec");
        match *operands.first()? {
            V(d) => {
                let op = match (saturation, decrements) {
                    ("", false) => IntOp::Add,
                    ("", true) => IntOp::Sub,
                    (_, false) => IntOp::SaturatingAdd,
                    (_, true) => IntOp::SaturatingSub,
                };
                self.lanes(d).signed(signed).int(self, op, self.z_out(d), &[self.z(d).into(), count.into()]);
            }
            X(d) => {
                self.class(Class::Integer);
                let source =
                    operands.iter().rev().find_map(|operand| if let X(gpr) = *operand { Some(gpr) } else { None })?;
                let old = if kind == "cnt" { self.constant(0) } else { self.x_extended(source, signed) };
                let highest = source.size.ones() >> u32::from(signed);
                let (above, below) =
                    if signed { (Relation::Greater, Relation::Less) } else { (Relation::Above, Relation::Below) };
                let old = match (saturation, decrements) {
                    ("", _) => old,
                    (_, false) => self.prefer(old, below, self.sub(highest, count)),
                    (_, true) => self.prefer(old, above, self.add(if signed { !highest } else { 0 }, count)),
                };
                self.set_x(d, if decrements { self.sub(old, count) } else { self.add(old, count) });
            }
            _ => return None,
        }
        Some(())
    }
}
