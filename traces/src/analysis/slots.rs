//! Tells spills, saves and arguments from the other vector data in a frame.

use std::ops::Range;

use isa::{Reg, Register, VectorSet};
use rustc_hash::FxHashSet;

use super::paths::{Barrier, Direction, payer};
use super::values::{Access, Place};
use super::{Analysis, Payer, Role};
use crate::code::BlockId;
use crate::ledger::{Category, Event};

/// Accesses whose bytes overlap.
struct Slot {
    start: Place,
    end: i64,
    accesses: Vec<Access>,
}

impl Slot {
    fn contains(&self, place: Place) -> bool {
        place.base == self.start.base && (self.start.offset.into()..self.end).contains(&i64::from(place.offset))
    }

    fn has(&self, is_store: bool) -> bool {
        self.accesses.iter().any(|access| access.is_store == is_store)
    }

    fn is_whole(&self) -> bool {
        self.accesses.iter().all(|access| matches!(access.register, Register::Whole(_)))
    }

    /// Whether it could be the next piece of the same array as `previous`.
    fn continues(&self, previous: &Slot) -> bool {
        let shape = |slot: &Slot| (std::mem::discriminant(&slot.accesses[0].register), slot.accesses[0].bytes);
        self.start.base == previous.start.base
            && i64::from(self.start.offset) == previous.end
            && shape(self) == shape(previous)
    }

    fn is_touched(&self, block: BlockId, part: Range<usize>, by: impl Fn(&Access) -> bool) -> bool {
        self.accesses.iter().any(|access| access.at.block == block && part.contains(&access.at.index) && by(access))
    }
}

fn vectors(register: Register) -> VectorSet {
    match register {
        Register::Scalar(_) => VectorSet::default(),
        Register::Fixed(set) | Register::Whole(set) | Register::Elements(set, _) => set,
    }
}

fn overlap(a: &Access, b: &Access) -> bool {
    let end = |access: &Access| i64::from(access.place.offset) + i64::from(access.bytes);
    i64::from(a.place.offset) < end(b) && i64::from(b.place.offset) < end(a)
}

impl Analysis<'_> {
    fn slots(&self) -> Vec<Slot> {
        let is_float = |reg: Reg| reg >= Reg::float(0) && !self.isa.abi().is_saved(reg);
        let is_vector = |access: &&Access| {
            if let Register::Scalar(reg) = access.register { is_float(reg) } else { access.bytes > 0 }
        };
        let mut accesses: Vec<Access> = self.facts.accesses.iter().filter(is_vector).copied().collect();
        accesses.sort_by_key(|access| access.place);
        let mut slots: Vec<Slot> = Vec::new();
        for access in accesses {
            let end = i64::from(access.place.offset) + i64::from(access.bytes);
            match slots.last_mut().filter(|slot| slot.contains(access.place)) {
                Some(slot) => {
                    slot.end = slot.end.max(end);
                    slot.accesses.push(access);
                }
                None => slots.push(Slot { start: access.place, end, accesses: vec![access] }),
            }
        }
        slots
    }

    pub(super) fn find_vector_slots(&mut self) {
        let has_barriers = self.function.block_ids().any(|id| self.paths.barrier(id).is_some());
        let (slots, mut previous_escaped) = (self.slots(), false);
        for (index, slot) in slots.iter().enumerate() {
            let round_trip = slot.has(true) && slot.has(false);
            let mut escapes = self.facts.escapes.iter().filter(|escape| slot.contains(escape.place));

            let escaped = escapes.any(|escape| !(escape.is_doubtful && slot.is_whole() && round_trip));
            // Only the start of an array is given away.
            let escaped = escaped || previous_escaped && slot.continues(&slots[index - 1]);
            let is_argument = !round_trip && self.is_passed_by_reference(slot);
            previous_escaped = escaped && !is_argument;
            if round_trip && slot.accesses.iter().any(|access| self.is_callee_save(access)) {
                slot.accesses.iter().for_each(|access| self.assign(access.at, self.spill(access, Payer::Entry)));
            } else if is_argument {
                self.assign_arguments(slot);
            } else if round_trip && !escaped && has_barriers {
                self.assign_spills(slot);
            }
        }
    }

    /// GCC stores an argument as it would an array, which only the other arguments tell apart.
    fn is_passed_by_reference(&self, slot: &Slot) -> bool {
        let ran_out =
            |access: &Access| !access.is_store || access.written.intersects(self.isa.abi().late_vector_arguments);
        let is_scalable = slot.accesses.iter().all(|access| matches!(access.register, Register::Elements(_, None)));
        let mut escapes = self.facts.escapes.iter().filter(|escape| slot.contains(escape.place));
        escapes.any(|escape| {
            if slot.is_whole() { slot.accesses.iter().any(ran_out) } else { is_scalable && escape.beside_vectors }
        })
    }

    fn is_callee_save(&self, access: &Access) -> bool {
        access.is_store
            && access.holds_entry_value
            && !matches!(access.register, Register::Scalar(_))
            && self.isa.abi().saved_vectors.contains(vectors(access.register))
    }

    fn spill(&self, access: &Access, payer: Payer) -> Role {
        let set = vectors(access.register);
        let is_scalar = match access.register {
            Register::Scalar(_) => true,
            Register::Fixed(_) => access.bytes < 16 && !self.isa.abi().saved_low_halves.contains(set),
            _ => false,
        };
        let (category, event) = match (set, access.is_store) {
            _ if is_scalar => (Category::ScalarSave, None),
            (VectorSet::ZT0, is_store) => (Category::Zt0Save, is_store.then_some(Event::Zt0BytesSaved)),
            (_, true) => (Category::VectorSpill, Some(Event::VectorBytesSpilled)),
            (_, false) => (Category::VectorSpill, Some(Event::VectorBytesReloaded)),
        };
        Role { category, payer, event: event.map(|event| (event, access.bytes)) }
    }

    /// Whole vectors that are only stored for a callee, or only loaded from one.
    fn assign_arguments(&mut self, slot: &Slot) {
        for access in &slot.accesses {
            let payer = self
                .paths
                .nearest_calls(access.at, if access.is_store { Direction::Forward } else { Direction::Backward });
            if payer != Payer::Entry {
                let event = Some((Event::VectorArgumentBytes, access.bytes));
                self.assign(access.at, Role { category: Category::VectorArgument, payer, event });
            }
        }
    }

    /// The barriers between an access and the stores, or all the accesses, that bound the life of its bytes.
    fn crossed(&self, slot: &Slot, access: &Access, direction: Direction, only_stores: bool) -> Vec<Barrier> {
        let bounds = |other: &Access| overlap(access, other) && (other.is_store || !only_stores);
        self.paths.search(access.at, direction, |block, part| slot.is_touched(block, part, bounds), |_| false)
    }

    fn assign_spills(&mut self, slot: &Slot) {
        let loads = slot.accesses.iter().filter(|access| !access.is_store);
        let by_load = Vec::from_iter(loads.map(|load| self.crossed(slot, load, Direction::Backward, true)));
        let Some(survived) = by_load.iter().find(|found| !found.is_empty()) else { return };
        // A store also reaches calls after which nothing reads it, and it does not serve those.
        let mut live_across = FxHashSet::default();
        let all = Vec::from_iter(by_load.iter().flatten().copied().filter(|&barrier| live_across.insert(barrier)));
        for access in &slot.accesses {
            let direction = if access.is_store { Direction::Forward } else { Direction::Backward };
            let served = |barriers: &[Barrier]| {
                let beside = |barrier: &Barrier| {
                    if let Barrier::Switch(at) = *barrier { self.paths.call_beside(at) } else { None }
                };
                (!barriers.is_empty()).then(|| {
                    payer(barriers, direction).or_else(|| barriers.iter().find_map(beside)).unwrap_or(Payer::Entry)
                })
            };
            let near = [false, true].into_iter().filter_map(|only_stores| {
                let mut barriers = self.crossed(slot, access, direction, only_stores);
                barriers.retain(|barrier| live_across.contains(barrier));
                served(&barriers)
            });
            // The nearest calls may never be made, as when they would restore ZA or report an error.
            let payers = near.chain(served(survived)).chain(served(&all));
            let payer = payers.reduce(Payer::backed_by).unwrap_or(Payer::Entry);
            self.assign(access.at, self.spill(access, payer));
        }
    }
}
