//! The spills and callee saves of a draft, and which of them could stay in registers.

use std::collections::BTreeMap;

use isa::{Register, VectorSet};

use super::flow::{members, vector_bits};
use super::{Account, Call, Draft, Line, Piece};
use crate::advice::Burden;
use crate::advice::survey::Survey;
use crate::analysis::values::{Access, Facts, Place};
use crate::ledger::Category;
use crate::rules::Convention;

/// A compiler moves a spill to the one call that needs it only if that call is much the rarer.
const RARE: f64 = 0.25;

/// A place in the frame that holds one register or group.
#[derive(Clone)]
pub(crate) struct Slot {
    pub place: Place,
    pub registers: VectorSet,
    /// How many whole vector registers it holds: none for a scalar or a predicate.
    pub size: u32,
    /// An ordinary call would keep it in a register, so only mode switches can force it out.
    pub is_scalar: bool,
    /// It holds the caller's value.
    pub is_callee_save: bool,
    pub is_pinned: bool,
}

/// The accesses to a slot in the whole run.
#[derive(Default)]
pub(crate) struct Traffic {
    pub stores: f64,
    pub loads: f64,
    pub ticks: f64,
}

/// Vector registers that are free to hold values.
#[derive(Clone, Copy)]
pub(crate) struct Pool(pub u32);

impl Pool {
    /// Takes an aligned group, from the smallest gap that has one, and gives its registers.
    pub fn take(&mut self, size: u32) -> Option<u32> {
        let group = |size: u32, first: u32| (((1u64 << size) - 1) << first) as u32;
        let is_free = |size: u32, first: u32| self.0 & group(size, first) == group(size, first);
        let gap = |first: u32| [8, 4, 2].into_iter().find(|&size| is_free(size, first / size * size));
        let starts = (0..=32u32.checked_sub(size)?).step_by(size.next_power_of_two().min(8) as usize);
        let first = starts.filter(|&first| is_free(size, first)).min_by_key(|&first| gap(first))?;
        self.0 &= !group(size, first);
        Some(group(size, first))
    }
}

/// Registers as the fewest aligned groups, by their sizes.
pub(crate) fn groups(registers: u32) -> Vec<u32> {
    let mut left = Pool(registers);
    [8, 4, 2, 1]
        .into_iter()
        .flat_map(|size| Vec::from_iter(std::iter::from_fn(|| left.take(size).map(|_| size))))
        .collect()
}

/// A slot whose value need no longer be in memory across some calls.
struct Candidate {
    slot: usize,
    call: Option<usize>,
    /// How often it still crosses something that destroys it.
    rare_crossings: f64,
    needs_saved_register: bool,
}

impl Survey<'_> {
    /// Whether a function has vectors in its signature, or asks for the vector calling convention.
    pub(crate) fn is_variant(&self, entry: u64) -> bool {
        matches!(self.origins.convention(entry), Convention::Vector | Convention::Variant | Convention::Unsaving)
    }

    /// Whether it keeps the callee-saved vectors. A symbol's flag does not say: GCC also flags streaming functions,
    /// and clang flags RVV functions that keep none.
    pub(crate) fn keeps_vectors(&self, entry: u64) -> bool {
        let shows_it = |draft: Draft| match self.is_arm() {
            true => draft.vector_inputs() != 0,
            false => draft.slots.iter().any(|slot| slot.is_callee_save),
        };
        self.origins.convention(entry) == Convention::Vector
            || self.is_variant(entry) && self.drafts(entry).any(shows_it)
    }

    pub(crate) fn callers_spill_scalable_vectors(&self, callee: u64) -> bool {
        let is_scalable = |line: &Line| line.slots != 0 && line.class().is_vector();
        self.callers(callee)
            .into_iter()
            .flat_map(|caller| self.drafts(caller))
            .any(|draft| draft.kept().any(is_scalable))
    }
}

impl<'a> Draft<'a> {
    /// `blocks` has the function's block for each piece.
    pub fn find_slots(&mut self, facts: &Facts, blocks: &[usize]) {
        let (abi, mut numbers) = (self.survey.isa().abi(), BTreeMap::new());
        for access in &facts.accesses {
            let Ok(piece) = blocks.binary_search(&access.at.block.index()) else { continue };
            let line = &mut self.pieces[piece].lines[access.at.index];
            let is_integer =
                matches!(access.register, Register::Scalar(reg) if reg < isa::Reg::float(0) || abi.is_saved(reg));
            if is_integer || !matches!(line.category(), Some(Category::VectorSpill | Category::ScalarSave)) {
                continue;
            }
            let number = *numbers.entry(access.place).or_insert_with(|| {
                self.slots.push(Slot::new(access));
                self.slots.len() - 1
            });
            let slot = &mut self.slots[number];
            slot.is_callee_save |= access.is_store
                && access.holds_entry_value
                && slot.registers != VectorSet::default()
                && abi.saved_vectors.contains(slot.registers);
            // Slots beyond the width of the mask are left as they are.
            line.slots |= 1u128.unbounded_shl(number as u32);
        }
        self.slots.truncate(u128::BITS as usize);
        if !self.is_arm() {
            let (saved, live) = (vector_bits(abi.saved_vectors), self.vectors_live_after());
            self.indices()
                .for_each(|index| self.change_call(index, |call| call.keeps_vectors |= live[index] & saved != 0));
        }
    }

    pub fn keeps_vectors(&self, call: &Call) -> bool {
        call.keeps_vectors || self.survey.keeps_vectors(call.main_site().callee)
    }

    pub fn is_callee_save(&self, line: &Line) -> bool {
        members(line.slots).any(|slot| self.slots[slot].is_callee_save)
    }

    /// For each piece, the spill slots that hold a value across its end.
    pub fn live_slots(&self) -> Vec<u128> {
        let saves: u128 = (0..self.slots.len()).filter(|&slot| self.slots[slot].is_callee_save).map(|s| 1 << s).sum();
        let step = |live: u128, line: &Line| if line.is_store() { live & !line.slots } else { live | line.slots };
        self.live_after(|index, after| self.pieces[index].kept().rev().fold(after, step) & !saves)
    }

    pub fn traffic(&self, slot: usize) -> Traffic {
        let mut traffic = Traffic::default();
        for piece in &self.pieces {
            for line in piece.kept().filter(|line| line.slots >> slot & 1 == 1) {
                *if line.is_store() { &mut traffic.stores } else { &mut traffic.loads } += piece.count;
                traffic.ticks += piece.count * line.ticks;
            }
        }
        traffic
    }

    /// The vector registers that its own work writes.
    pub fn vectors_written(&self) -> u32 {
        let own = self.kept().filter(|line| !self.is_callee_save(line) && line.class() != isa::Class::StreamingWrite);
        vector_bits(own.fold(VectorSet::default(), |set, line| set | line.instruction.writes))
    }

    fn strike_slots(&mut self, slots: u128, account: Account) {
        self.strike_all(account, |line| line.slots != 0 && line.slots & !slots == 0);
    }

    pub fn strike_callee_saves(&mut self, chosen: impl Fn(&Slot) -> bool) {
        let is_chosen = |&slot: &usize| self.slots[slot].is_callee_save && chosen(&self.slots[slot]);
        self.strike_slots(
            (0..self.slots.len()).filter(is_chosen).map(|slot| 1 << slot).sum(),
            Account::Entry(Burden::Spills),
        );
    }

    /// Strikes out the saves of the registers that only a mode switch wrote.
    pub fn strike_idle_callee_saves(&mut self) {
        let written = self.vectors_written();
        self.strike_callee_saves(|slot| !slot.is_pinned && vector_bits(slot.registers) & written == 0);
    }

    /// The function would save what the vector convention has it keep: the registers that it writes or `holds` values
    /// in, and all of them on the paths that call a function which keeps none.
    pub fn save_vectors(&mut self, holds: u32) {
        let saved = vector_bits(self.survey.isa().abi().saved_vectors);
        let careless =
            self.count_of(self.calls().filter(|(_, call)| !self.keeps_vectors(call)).map(|(index, _)| index));
        let price = |registers: u32| -> f64 {
            groups(registers).into_iter().flat_map(|size| self.survey.prices.spill(self.pieces[0].home, size)).sum()
        };
        let own = (self.vectors_written() | holds) & saved;
        let ticks = match own {
            0 => careless.min(self.invocations) * price(saved),
            _ => self.invocations * price(if careless > 0.0 { saved } else { own }),
        };
        self.strike_callee_saves(|_| true);
        self.debit(Account::Entry(Burden::Spills), ticks);
    }

    fn candidate(&self, slot: usize, live: &[u128]) -> Option<Candidate> {
        let crossed = || self.indices().filter(|&index| live[index] >> slot & 1 == 1);
        let destroys = |piece: &Piece| {
            piece.switches()
                || piece.real_call().is_some_and(|call| !self.slots[slot].is_scalar && !self.keeps_vectors(call))
        };
        let relieved = crossed().filter(|&index| self.pieces[index].is_relieved && !destroys(&self.pieces[index]));
        let by_count = |&a: &usize, &b: &usize| self.pieces[a].count.total_cmp(&self.pieces[b].count);
        let often = self.pieces[relieved.clone().max_by(by_count)?].count;
        let hostile = || crossed().filter(|&index| destroys(&self.pieces[index]));
        let rare_crossings = hostile().max_by(by_count).map_or(0.0, |index| self.pieces[index].count);
        let is_hot_call =
            |index: usize| self.pieces[index].real_call().is_some() && self.pieces[index].count > RARE * often;
        (rare_crossings <= RARE * often).then(|| Candidate {
            slot,
            call: relieved.filter(|&index| self.pieces[index].call.is_some()).max_by(by_count),
            rare_crossings,
            needs_saved_register: crossed().any(is_hot_call),
        })
    }

    /// Gives registers to the values that could now have them, dearest first. Returns the registers that are left.
    pub fn settle_slots(&mut self, busy: u32) -> Pool {
        let (live, saved) = (self.live_slots(), vector_bits(self.survey.isa().abi().saved_vectors));
        let mut candidates: Vec<Candidate> =
            (0..self.slots.len()).filter_map(|slot| self.candidate(slot, &live)).collect();
        let worth = |one: &Candidate| self.traffic(one.slot).ticks / f64::from(self.slots[one.slot].size.max(1));
        candidates.sort_by(|a, b| worth(b).total_cmp(&worth(a)));

        let in_registers = self.vectors_live_after();
        let held = self.calls().filter(|(_, call)| call.keeps_vectors).fold(0, |held, (i, _)| held | in_registers[i]);
        let (mut kept_by_callees, mut free) = (Pool(saved & !held), Pool(u32::MAX.unbounded_shl(busy)));
        let mut freed = 0;
        for one in candidates {
            let (size, pool) =
                (self.slots[one.slot].size, if one.needs_saved_register { &mut kept_by_callees } else { &mut free });
            if size > 0 && pool.take(size).is_none() {
                continue;
            }
            let account = one.call.map_or(Account::Entry(Burden::Spills), |call| Account::Call(call, Burden::Spills));
            let Traffic { stores, loads, ticks } = self.traffic(one.slot);
            freed |= 1 << one.slot;
            self.strike_slots(freed, account);
            self.debit(account, 2.0 * one.rare_crossings * ticks / (stores + loads));
        }
        let has_fewer_calls = self.pieces.iter().any(|piece| piece.is_relieved && piece.call.is_some());
        if has_fewer_calls && self.slots.iter().any(|slot| slot.is_callee_save && !slot.is_scalar) && !self.is_arm() {
            self.save_vectors(saved & !kept_by_callees.0);
        }
        if freed != 0 && self.kept().all(|line| line.slots == 0) {
            // The stack pointer moved by a multiple of the vector length to make room for them.
            let is_scaled =
                |line: &Line| line.is_on_entry(Category::Frame) && line.instruction.registers_read().count() > 1;
            self.strike_all(Account::Entry(Burden::Spills), is_scaled);
        }
        free
    }
}

impl Slot {
    fn new(access: &Access) -> Slot {
        let (registers, is_scalar) = match access.register {
            Register::Scalar(_) => (VectorSet::default(), true),
            Register::Fixed(set) => (set, access.bytes <= 8),
            Register::Whole(set) | Register::Elements(set, _) => (set, false),
        };
        let size = if is_scalar { 0 } else { vector_bits(registers).count_ones() };
        Slot { place: access.place, registers, size, is_scalar, is_callee_save: false, is_pinned: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PSABI_SAVED: u32 = 0xff00_00fe;

    #[test]
    fn the_saved_registers_of_the_psabi_hold_one_m8_three_m4_or_seven_m2() {
        let capacity = |size| std::iter::repeat_n(size, 32).scan(Pool(PSABI_SAVED), Pool::take).count();
        assert_eq!([8, 4, 2, 1].map(capacity), [1, 3, 7, 15]);
    }

    #[test]
    fn small_values_leave_large_gaps_whole() {
        let mut pool = Pool(PSABI_SAVED);
        assert_eq!([1, 2, 4, 8].map(|size| pool.take(size)), [0x2, 0xc, 0xf0, 0xff00_0000].map(Some));
    }
}
