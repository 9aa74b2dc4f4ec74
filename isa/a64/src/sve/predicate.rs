//! Operations on predicates, done a 64-bit word at a time.

use isa_core::{Class, Cpu, InlineOp, Kernel, Loc, Relation, Shape, Size, Value, WordTest};
use isa_lanes::Bits;
use smallvec::SmallVec;

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Gpr, Predicate};
use crate::vector::rearrange::interleaving;

pub type Words = SmallVec<[Value; 4]>;
pub const FFR: Loc = Loc(Loc::PREDICATES.0 + 16 * Loc::PREDICATE_STRIDE as u32);
/// The bit of a predicate-as-counter that makes it count the inactive elements.
const INVERTED: u64 = 1 << 15;

/// The bits of one word that belong to elements, for vectors of `vl` bytes.
fn element_bits(size: Size, vl: usize) -> u64 {
    Bits { at: Loc(0), spacing: size }.word_pattern() & u64::MAX >> (64 - vl.min(64))
}

impl Lifter<'_> {
    fn each_word(&self, word: impl FnMut(usize) -> Value) -> Words {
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

    fn all(&self, size: Size) -> Words {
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

    fn set_predicate_flags(&self, [first, any, last]: [Value; 3]) {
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
            ("ptrue", &[P(d)]) => self.set_counter(d, self.constant(INVERTED | d.size.bytes() as u64)),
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
        let elements = self.vl / d.size.bytes();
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
                let (from, start) = (self.z(n), n.index.unwrap_or(0) * elements);
                self.moved_bits(d.size, 1, |element| (from, start + element))
            }
            ("rev", &[P(n)]) => self
                .moved_bits(d.size, d.size.bytes(), |element| (self.p(n), (elements - 1 - element) * d.size.bytes())),
            ("punpklo" | "punpkhi", &[P(n)]) => self
                .moved_bits(Size::H, 1, |element| (self.p(n), element + if root == "punpkhi" { elements } else { 0 })),
            (_, &[P(n), P(m)]) => {
                let pick = interleaving(root, elements)?;
                self.moved_bits(d.size, d.size.bytes(), |lane| {
                    (self.p([n, m][pick(lane).0]), pick(lane).1 * d.size.bytes())
                })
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

    /// A predicate whose elements each take `width` bits from the place and bit number that `source` gives.
    fn moved_bits(&self, size: Size, width: usize, source: impl Fn(usize) -> (Loc, usize)) -> Words {
        let per_word = self.vl.min(64) / size.bytes();
        self.each_word(|word| {
            let sources = (0..per_word).map(|element| source(word * per_word + element));
            let sources: Vec<(Loc, u8)> = sources.map(|(from, bit)| (from + bit / 8, bit as u8 % 8)).collect();
            self.run(move |cpu| {
                let field =
                    |&(from, shift): &(Loc, u8)| u64::from(cpu.vectors.read::<u8>(from) >> shift) & ((1 << width) - 1);
                sources.iter().rfold(0, |bits, source| bits << size.bytes() | field(source))
            })
        })
    }

    fn predicate_to_vector(&self, d: crate::operand::Vector, n: Predicate) {
        let (lanes, to, portion) = (self.governed(n.size, Some(n)), self.z_out(d), d.index.unwrap_or(0));
        if portion == 0 {
            self.clear(to, self.vl);
        }
        self.run(move |cpu| {
            for element in 0..lanes.count {
                cpu.vectors.set_bit(to, portion * lanes.count + element, lanes.is_active(cpu, element));
            }
        });
    }

    fn while_loop(&self, name: &str, d: Predicate, n: Gpr, m: Gpr, vectors: &[Operand]) -> Option<()> {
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
            self.set_counter(d, self.select(any, self.select(all, INVERTED | d.size.bytes() as u64, partial), 0));
            return Some(());
        }
        for index in 0..d.count {
            let words = self.leading(d.size, self.sub(leading, index as u64 * per_vector));
            let words = if descends { self.combine(&words, &self.all(d.size), |a, b| self.xor(a, b)) } else { words };
            self.set_words(self.p_out(d.member(index)), &words);
        }
        Some(())
    }

    fn set_counter(&self, d: Predicate, value: Value) {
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
        // Mostly it is what PTRUE made for the instruction's own element size.
        let all_true = WordTest { at: from, mask: 0xffff, value: INVERTED | size.bytes() as u64 };
        let (operands, bytes) = ([isa_core::Operand::Scalar; 3], (8 * words * vectors) as u32);
        let shape = Shape {
            op: InlineOp::Move,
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
