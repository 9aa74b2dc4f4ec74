//! Loads and stores of Z and P registers.

use isa_core::{Class, Loc, Register, Relation, Size, Value, VectorSet};
use isa_lanes::{Addressing, Bits, Fields, Inactive, IntOp, Lanes};

use super::predicate::FFR;
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Address, Modifier, Offset, Predicate, Vector};

/// The size of an element in memory, from the last letter of a mnemonic.
pub fn memory_size(name: &str) -> Option<Size> {
    "bhwdq".find(name.chars().last()?).map(|log2| Size::from_log2(log2 as u32))
}

impl Lifter<'_> {
    pub fn scalable_memory(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let is_store = name.starts_with("st");
        match (name, operands) {
            ("adr", &[V(d), Mem(Address { offset: Offset::Vector(base), vector: Some((offsets, modifier)), .. })]) => {
                let Modifier::Extend { from, signed, shift } = modifier else { return None };
                let lanes = self.lanes(d).signed(signed);
                let offsets = if from < d.size { lanes.field(self, self.z(offsets), from, 0) } else { self.z(offsets) };
                lanes.int(
                    self,
                    IntOp::MulAdd,
                    self.z_out(d),
                    &[self.z(base).into(), offsets.into(), self.imm(1 << shift)],
                );
            }
            ("ldr" | "str", &[V(t), Mem(address)]) => {
                self.whole_register(
                    if is_store { self.z(t) } else { self.z_out(t) },
                    t.set(),
                    self.vl,
                    address,
                    is_store,
                );
            }
            ("ldr" | "str", &[P(t), Mem(address)]) => {
                self.whole_register(
                    if is_store { self.p(t) } else { self.p_out(t) },
                    t.set(),
                    self.vl / 8,
                    address,
                    is_store,
                );
            }
            (_, &[V(t), P(governing), Mem(address)]) => {
                let size = memory_size(name)?;
                self.class(if is_store { Class::VectorStore } else { Class::VectorLoad });
                self.repeats(t.count);
                let unit = self.vl / t.size.bytes() * size.bytes();
                let mut lifted = None;
                self.access(address, unit, |base| lifted = self.elements(name, t, governing, size, base, address));
                lifted?;
            }
            _ => return None,
        }
        Some(())
    }

    pub fn whole_register(&self, at: Loc, set: VectorSet, bytes: usize, address: Address, is_store: bool) {
        self.class(if is_store { Class::VectorStore } else { Class::VectorLoad });
        self.access(address, bytes, |address| {
            self.transfers(Register::Whole(set), address, bytes, is_store);
            if is_store { self.store_vector(at, bytes, address) } else { self.load_vector(at, bytes, address) }
        });
    }

    fn elements(
        &self,
        name: &str,
        t: Vector,
        governing: Predicate,
        size: Size,
        base: Value,
        address: Address,
    ) -> Option<()> {
        let is_store = name.starts_with("st");
        let lanes = self.governed(t.size, Some(governing)).signed(name[..name.len() - 1].ends_with('s'));
        if governing.is_counter {
            let masks = self.expand_counter(governing, size, t.count);
            for (index, vector) in t.members().enumerate() {
                let mask = Bits { at: masks(index), spacing: size };
                self.contiguous(lanes.masked(Some(mask)), vector, self.add(base, (index * self.vl) as u64), is_store);
            }
            return Some(());
        }
        if name.starts_with("ld1r") {
            self.replicate(lanes, t, size, base, name.starts_with("ld1rq"));
            return Some(());
        }
        let addressing = match address.vector {
            None => Addressing::Contiguous,
            Some((offsets, Modifier::Extend { from, signed, shift })) => {
                self.class(Class::VectorElementwise);
                self.repeats(lanes.count);
                Addressing::Indexed {
                    offsets: self.z(offsets),
                    spacing: t.size,
                    width: from.min(offsets.size),
                    signed,
                    shift,
                }
            }
            Some(_) => return None,
        };
        let mut narrow = lanes.sized(size);
        if name.starts_with("ldff") || name.starts_with("ldnf") {
            narrow = self.readable_part(narrow, t.size, base, addressing, name.starts_with("ldff"));
        }
        match (is_store, size == t.size) {
            (_, true) if t.count == 1 && address.vector.is_none() => self.contiguous(narrow, t, base, is_store),
            (true, true) => narrow.store(self, Fields::new(t.members().map(|one| self.z(one))), base, addressing),
            (false, true) => {
                narrow.load(
                    self,
                    Fields::new(t.members().map(|one| self.z_out(one))),
                    base,
                    addressing,
                    Inactive::Zeroed,
                );
            }
            (true, false) => {
                narrow.store(self, narrow.shuffled(self, |lane| Some(lanes.element(self.z(t), lane))), base, addressing)
            }
            (false, false) => {
                let loaded = narrow.scratch(self);
                narrow.load(self, loaded, base, addressing, Inactive::Zeroed);
                if t.size == Size::Q {
                    let fields = 16 / size.bytes();
                    let source = |lane| (lane % fields == 0).then(|| narrow.element(loaded, lane / fields));
                    isa_lanes::shuffle(self, self.z_out(t), size, self.vl / size.bytes(), source);
                } else {
                    lanes.unmasked().resize(self, self.z_out(t), loaded, size);
                }
            }
        }
        Some(())
    }

    fn contiguous(&self, lanes: Lanes, t: Vector, address: Value, is_store: bool) {
        self.transfers(Register::Elements(t.set(), None), address, self.vl, is_store);
        if is_store {
            lanes.store(self, self.z(t), address, Addressing::Contiguous);
        } else {
            lanes.load(self, self.z_out(t), address, Addressing::Contiguous, Inactive::Zeroed);
        }
    }

    fn replicate(&self, lanes: Lanes, t: Vector, size: Size, address: Value, quadword: bool) {
        let loaded = self.scratch(16);
        if quadword {
            Lanes { count: 16 / size.bytes(), ..lanes }.load(
                self,
                loaded,
                address,
                Addressing::Contiguous,
                Inactive::Zeroed,
            );
            isa_lanes::shuffle(self, self.z_out(t), Size::Q, self.vl / 16, |_| Some(loaded));
        } else {
            lanes.load_repeated(self, self.z_out(t), size, address);
        }
    }

    /// Leaves out the elements from the first that would fault, and clears FFR from there. With `first_must_load`
    /// the first active element stays in, and so faults.
    fn readable_part(
        &self,
        lanes: Lanes,
        spacing: Size,
        base: Value,
        addressing: Addressing,
        first_must_load: bool,
    ) -> Lanes {
        let mut count = lanes.first_unreadable(self, 1, base, addressing);
        if first_must_load {
            let first = self.run(move |cpu| lanes.first_active(cpu).map_or(0, |first| first as u64 + 1));
            count = self.prefer(count, Relation::Above, first);
        }
        let readable = self.leading(Size::B, self.shl(count, u64::from(spacing.log2())));
        let cut = |to, from| self.set_words(to, &self.combine(&self.words(from), &readable, |a, b| self.and(a, b)));
        let at = self.scratch(Loc::PREDICATE_STRIDE);
        lanes.mask.inspect(|mask| cut(at, mask.at));
        cut(FFR, FFR);
        lanes.masked(Some(Bits { at, spacing }))
    }
}
