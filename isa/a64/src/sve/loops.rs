//! The predicates that control loops: WHILE, and predicates as counters.

use isa_core::{Cpu, InlineOp, IntOp, Kernel, Loc, Relation, Shape, Size, Value, WordTest};

use super::predicate::element_bits;
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Gpr, Predicate};

/// The bit of a counter that makes it count the inactive elements.
const INVERTED: u64 = 1 << 15;

/// The counter that PTRUE makes.
pub fn all_true(size: Size) -> u64 {
    INVERTED | size.bytes() as u64
}

impl Lifter<'_> {
    pub fn while_loop(&self, name: &str, d: Predicate, n: Gpr, m: Gpr, vectors: &[Operand]) -> Option<()> {
        let (condition, per_vector) = (name.strip_prefix("while")?, (self.vl / d.size.bytes()) as u64);
        let total = per_vector * if let [Named(four)] = *vectors { 2 << four } else { d.count as u64 };
        let (signed, descends) =
            (condition.starts_with('g') || condition.ends_with(['t', 'e']), condition.starts_with(['g', 'h']));
        let (first, limit) = (self.x_extended(n, signed), self.x_extended(m, signed));
        let (low, high) = if descends { (limit, first) } else { (first, limit) };
        let (distance, below) = (self.sub(high, low), if signed { Relation::Less } else { Relation::Below });
        let count = match condition {
            "rw" | "wr" => {
                let backwards = if condition == "rw" { self.sub(low, high) } else { self.constant(0) };
                let apart = self
                    .shr(self.select(self.compare(low, below, high), distance, backwards), u64::from(d.size.log2()));
                self.select(apart, self.prefer(apart, Relation::Below, total), total)
            }
            "lt" | "lo" | "gt" | "hi" => {
                self.select(self.compare(low, below, high), self.prefer(distance, Relation::Below, total), 0)
            }
            _ => {
                // The comparison never fails if the limit is the last value before the count wraps.
                let highest = n.size.ones() >> u32::from(signed);
                let last = if !descends {
                    highest
                } else if signed {
                    !highest
                } else {
                    0
                };
                let count = self.add(self.prefer(distance, Relation::Below, total - 1), 1);
                self.select(
                    self.compare(limit, Relation::Equal, last),
                    total,
                    self.select(self.compare(high, below, low), 0, count),
                )
            }
        };
        let (any, all) = (self.compare(count, Relation::NotEqual, 0), self.compare(count, Relation::Equal, total));
        self.set_predicate_flags(if descends { [all, any, any] } else { [any, any, all] });
        let leading = if descends { self.sub(total, count) } else { count };
        if d.is_counter {
            let encode = |count| self.shl(self.or(self.shl(count, 1), 1), u64::from(d.size.log2()));
            let partial = self.or(encode(leading), INVERTED * u64::from(descends));
            self.set_counter(d, self.select(any, self.select(all, all_true(d.size), partial), 0));
            return Some(());
        }
        for index in 0..d.count {
            let words = self.leading(d.size, self.sub(leading, index as u64 * per_vector));
            let words = if descends { self.combine(&words, &self.all(d.size), |a, b| self.xor(a, b)) } else { words };
            self.set_words(self.p_out(d.member(index)), &words);
        }
        Some(())
    }

    pub fn set_counter(&self, d: Predicate, value: Value) {
        self.set_words(self.p_out(d), &self.each_word(|word| if word == 0 { value } else { self.constant(0) }));
    }

    /// The predicates that a counter stands for, one for each of `vectors` vectors, in scratch space.
    pub fn expand_counter(&self, counter: Predicate, size: Size, vectors: usize) -> impl Fn(usize) -> Loc + use<> {
        let (vl, words, from) = (self.vl, self.vl.div_ceil(64), self.p(counter));
        let to = self.scratch(8 * words * vectors);
        let expand = Kernel::new(move |cpu: &mut Cpu, _, _| {
            let value = usize::from(cpu.vectors.read::<u16>(from));
            // The lowest set bit marks the element size. Above it lies the count, which shifted down is in bytes.
            let log2 = (value | 0x10).trailing_zeros();
            let pattern = if log2 > 3 { 0 } else { element_bits(Size::from_log2(log2), vl) };
            let (bytes, inverted) = ((value % (8 * vl)) >> (log2 + 1) << log2, (value as u64 >> 15).wrapping_neg());
            for word in 0..vectors * words {
                let counted = !u64::MAX.unbounded_shl(bytes.saturating_sub(word * vl.min(64)) as u32);
                cpu.vectors.write(to + 8 * word, (counted ^ inverted) & pattern);
            }
        });
        // Mostly it is all true, for the instruction's element size or a smaller one. Without its mark it then counts nothing.
        let (value, unmarked) = (self.lane(from, Size::H, 0), self.scratch(8));
        let mark = self.and(self.and(value, self.sub(0, value)), 2 * size.bytes() as u64 - 1);
        self.set_lane(unmarked, Size::D, 0, self.select(mark, self.xor(value, mark), 0));
        let all_true = WordTest { at: unmarked, mask: u64::MAX, value: INVERTED };
        let (operands, bytes) = ([isa_core::Operand::Scalar; 3], (8 * words * vectors) as u32);
        let shape = Shape {
            op: InlineOp::Int { op: IntOp::Move, signed: false },
            size: Size::D,
            to,
            operands,
            bytes,
            vl: None,
            predicate: Some(all_true),
            spacing: None,
            is_displaced: false,
        };
        self.call(expand.with_shape(Some(shape)), element_bits(size, vl), 0);
        move |vector| to + 8 * words * vector
    }
}
