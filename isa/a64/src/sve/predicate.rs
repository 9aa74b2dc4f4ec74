//! Operations on predicates, done a 64-bit word at a time.

use isa_core::{Class, Loc, Relation, Size, Value};
use isa_lanes::{Bits, Inactive, Lanes};
use smallvec::SmallVec;

use super::loops::all_true;
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Predicate, Vector};
use crate::vector::rearrange::interleaving;

pub type Words = SmallVec<Value, 4>;
pub const FFR: Loc = Loc(Loc::PREDICATES.0 + 16 * Loc::PREDICATE_STRIDE as u32);

/// The bits of one word that belong to elements, for vectors of `vl` bytes.
pub fn element_bits(size: Size, vl: usize) -> u64 {
    Bits { at: Loc(0), spacing: size }.word_pattern() & u64::MAX >> (64 - vl.min(64))
}

impl Lifter<'_> {
    pub fn each_word(&self, word: impl FnMut(usize) -> Value) -> Words {
        (0..self.vl.div_ceil(64)).map(word).collect()
    }

    pub fn words(&self, from: Loc) -> Words {
        self.each_word(|word| self.lane(from, Size::D, word))
    }

    pub fn set_words(&self, to: Loc, words: &[Value]) {
        words.iter().enumerate().for_each(|(index, &word)| self.set_lane(to, Size::D, index, word));
    }

    /// A predicate whose first `count` elements are active. The count is signed.
    pub fn leading(&self, size: Size, count: Value) -> Words {
        let bits = self.shl(count, u64::from(size.log2()));
        self.each_word(|word| self.and(self.low_bits(self.sub(bits, 64 * word as u64)), element_bits(size, self.vl)))
    }

    pub fn combine(&self, a: &[Value], b: &[Value], op: impl Fn(Value, Value) -> Value) -> Words {
        a.iter().zip(b).map(|(&a, &b)| op(a, b)).collect()
    }

    pub fn all(&self, size: Size) -> Words {
        self.each_word(|_| self.constant(element_bits(size, self.vl)))
    }

    /// Whether the first, any and the last of the governed elements are set.
    fn extremes(&self, governing: &[Value], result: &[Value], size: Size) -> [Value; 3] {
        let [mut first, mut any, mut last, mut seen] = [self.constant(0); 4];
        for (&governing, &result) in governing.iter().zip(result) {
            let governing = self.and(governing, element_bits(size, self.vl));
            let set = self.and(governing, result);
            let lowest = self.and(set, self.sub(0, governing));
            // The highest governed bit lies in the larger of the set and the clear ones.
            let highest = self.compare(set, Relation::Above, self.xor(governing, set));
            first = if self.known(seen) == Some(0) { lowest } else { self.select(seen, first, lowest) };
            (any, last, seen) = (self.or(any, set), self.select(governing, highest, last), self.or(seen, governing));
        }
        [self.compare(first, Relation::NotEqual, 0), self.compare(any, Relation::NotEqual, 0), last]
    }

    pub fn set_predicate_flags(&self, [first, any, last]: [Value; 3]) {
        self.set_each_flag([first, self.xor(any, 1), self.xor(last, 1), self.constant(0)]);
    }

    pub fn test_predicate(&self, governing: &[Value], result: &[Value], size: Size) {
        self.set_predicate_flags(self.extremes(governing, result, size));
    }

    /// Every bit up to the first one that is set, which is included if `inclusive`.
    pub fn until_first(&self, bits: &[Value], inclusive: bool) -> Words {
        let mut seen = self.constant(0);
        self.each_word(|word| {
            let less = self.sub(bits[word], 1);
            let here = if inclusive { self.xor(less, bits[word]) } else { self.and(less, self.not(bits[word])) };
            let result = self.select(seen, 0, here);
            seen = self.or(seen, bits[word]);
            result
        })
    }

    pub fn predicate(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let read = |predicate| self.words(self.p(predicate));
        match (name, operands) {
            ("setffr", []) => self.set_words(FFR, &self.all(Size::B)),
            ("wrffr", &[P(n)]) => self.set_words(FFR, &read(n)),
            ("ptest", &[P(governing), P(n)]) => self.test_predicate(&read(governing), &read(n), Size::B),
            ("pmov", &[V(d), P(n)]) => self.predicate_to_vector(d, n),
            (_, &[P(d), X(n), X(m), ref vectors @ ..]) => self.while_loop(name, d, n, m, vectors)?,
            ("ptrue", &[P(d)]) => self.set_counter(d, self.constant(all_true(d.size))),
            ("pext", &[P(d), P(n)]) => {
                let expanded = self.expand_counter(n, d.size, 4);
                for index in 0..d.count {
                    let part = self.words(expanded(n.index * d.count + index));
                    self.set_words(
                        self.p_out(d.member(index)),
                        &self.combine(&part, &self.all(d.size), |a, b| self.and(a, b)),
                    );
                }
            }
            (_, &[P(d), ref sources @ ..]) => {
                let (root, sets_flags) = name.strip_suffix('s').map_or((name, false), |root| (root, true));
                let result = self.predicate_result(root, d, sources)?;
                if sets_flags || matches!(name, "pfirst" | "pnext") {
                    let governing = match (root, sources) {
                        ("ptrue", _) => result.clone(),
                        ("brkn", _) => self.all(Size::B),
                        (_, &[P(governing), ..]) => read(governing),
                        _ => return None,
                    };
                    self.test_predicate(&governing, &result, d.size);
                }
                self.set_words(self.p_out(d), &result);
            }
            _ => return None,
        }
        self.class(Class::Predicate);
        Some(())
    }

    fn predicate_result(&self, root: &str, d: Predicate, operands: &[Operand]) -> Option<Words> {
        let read = |predicate| self.words(self.p(predicate));
        let and = |a: &[Value], b: &[Value]| self.combine(a, b, |a, b| self.and(a, b));
        let only_if = |condition, words: Words| words.iter().map(|&word| self.select(condition, word, 0)).collect();
        let last_is_set = |g, n| self.extremes(&read(g), &read(n), Size::B)[2];
        // Inactive elements are zeroed, or else taken from `otherwise`.
        let governed = |g: Predicate, active: Words, otherwise: Predicate| {
            let (mask, old) = (read(g), read(otherwise));
            let kept =
                |word: usize| if g.zeroing { self.constant(0) } else { self.and(old[word], self.not(mask[word])) };
            self.each_word(|word| self.or(self.and(active[word], mask[word]), kept(word)))
        };
        let broken = |g, n| self.until_first(&and(&read(g), &read(n)), root.ends_with('a'));
        let (size, elements) = (d.size.bytes(), self.vl / d.size.bytes());
        Some(match (root, operands) {
            ("pfalse", []) => self.each_word(|_| self.constant(0)),
            ("ptrue", &[Named(pattern)]) => self.leading(d.size, self.constant(self.pattern_count(pattern, d.size))),
            ("rdffr", []) => self.words(FFR),
            ("rdffr", &[P(g)]) => and(&self.words(FFR), &read(g)),
            ("mov", &[P(n)]) => read(n),
            ("mov", &[P(g), P(n)]) => governed(g, read(n), d),
            ("not", &[P(g), P(n)]) => governed(g, read(n).iter().map(|&word| self.not(word)).collect(), d),
            ("sel", &[P(g), P(n), P(m)]) => governed(g, read(n), m),
            ("brka" | "brkb", &[P(g), P(n)]) => governed(g, broken(g, n), d),
            ("brkpa" | "brkpb", &[P(g), P(n), P(m)]) => only_if(last_is_set(g, n), governed(g, broken(g, m), d)),
            ("brkn", &[P(g), P(n), P(m)]) => only_if(last_is_set(g, n), read(m)),
            ("pfirst", &[P(g), P(n)]) => {
                self.combine(&and(&self.until_first(&read(g), true), &read(g)), &read(n), |a, b| self.or(a, b))
            }
            ("pnext", &[P(g), P(n)]) => {
                let (previous, candidates) = (self.governed(d.size, Some(n)), self.governed(d.size, Some(g)));
                let next = self.run(move |cpu| {
                    let start = previous.last_active(cpu).map_or(0, |last| last + 1);
                    (start..elements).find(|&element| candidates.is_active(cpu, element)).unwrap_or(elements) as u64
                });
                self.combine(&self.leading(d.size, self.add(next, 1)), &self.leading(d.size, next), |a, b| {
                    self.xor(a, b)
                })
            }
            ("psel", &[P(n), P(m)]) => {
                let (mask, count) = (self.governed(m.size, Some(m)), self.vl / m.size.bytes());
                let index = self.add(self.x(m.index_register?), m.index as u64);
                only_if(
                    self.run_with(index, move |cpu, index| u64::from(mask.is_active(cpu, index as usize % count))),
                    read(n),
                )
            }
            ("pmov", &[V(n)]) => {
                let start = self.bit_lanes(self.z(n)) + n.index.unwrap_or(0) * elements;
                self.moved_bits(|bit| (bit % size == 0).then(|| start + bit / size))
            }
            ("rev", &[P(n)]) => {
                let from = self.bit_lanes(self.p(n));
                self.moved_bits(|bit| Some(from + (bit ^ (self.vl - size))))
            }
            ("punpklo" | "punpkhi", &[P(n)]) => {
                let start = self.bit_lanes(self.p(n)) + if root == "punpkhi" { elements } else { 0 };
                self.moved_bits(|bit| (bit % 2 == 0).then(|| start + bit / 2))
            }
            (_, &[P(n), P(m)]) => {
                let (pick, from) = (interleaving(root, elements)?, [n, m].map(|one| self.bit_lanes(self.p(one))));
                self.moved_bits(|bit| Some(from[pick(bit / size).0] + (pick(bit / size).1 * size + bit % size)))
            }
            (_, &[P(g), P(n), P(m)]) => {
                let op: fn(&Self, Value, Value) -> Value = match root {
                    "and" => |l, n, m| l.and(n, m),
                    "bic" => |l, n, m| l.and(n, l.not(m)),
                    "eor" => |l, n, m| l.xor(n, m),
                    "orr" => |l, n, m| l.or(n, m),
                    "orn" => |l, n, m| l.or(n, l.not(m)),
                    "nand" => |l, n, m| l.not(l.and(n, m)),
                    "nor" => |l, n, m| l.not(l.or(n, m)),
                    _ => return None,
                };
                governed(g, self.combine(&read(n), &read(m), |n, m| op(self, n, m)), d)
            }
            _ => return None,
        })
    }

    /// A byte of all ones or all zeros for each of a predicate's worth of bits, in scratch space.
    fn bit_lanes(&self, bits: Loc) -> Loc {
        Lanes::new(Size::B, self.vl).masked(Some(Bits::packed(bits))).mask_lanes(self)
    }

    /// A predicate whose bits each come from a byte of [`Lifter::bit_lanes`], or are clear.
    fn moved_bits(&self, source: impl Fn(usize) -> Option<Loc>) -> Words {
        let (bytes, to) = (Lanes::new(Size::B, self.vl), self.scratch(Loc::PREDICATE_STRIDE));
        bytes.pack(self, Bits::packed(to), bytes.shuffled(self, source), Inactive::Zeroed);
        self.words(to)
    }

    /// The first portion also clears the rest of the vector.
    fn predicate_to_vector(&self, d: Vector, n: Predicate) {
        let (to, portion, elements) = (self.z_out(d), d.index.unwrap_or(0), self.vl / n.size.bytes());
        let (old, new, packed) = (self.bit_lanes(to), self.bit_lanes(self.p(n)), self.scratch(Loc::PREDICATE_STRIDE));
        let source = |bit: usize| match bit / elements == portion {
            true => Some(new + bit % elements * n.size.bytes()),
            false => (portion > 0).then(|| old + bit),
        };
        self.set_words(packed, &self.moved_bits(source));
        if portion == 0 {
            self.clear(to, self.vl);
        }
        self.copy(to, packed, self.vl / 8);
    }
}
