//! The waits that come with mode switches: for the pipeline, for the SME unit to drain, and for what it has stored.

use isa::Class;

use super::draft::{Account, Draft, Line, Piece};
use super::flow::{members, reach};
use super::survey::Survey;
use super::{Burden, STREAMING};
use crate::analysis::values::Place;
use crate::ledger::{Category, Event};
use crate::profile::CallSite;

/// Slots that lie closer than this many bytes disturb each other.
const HAZARD_REACH: u32 = 256;

/// The ticks that a switch at these sites has waited for the unit, on average.
fn drain_per_switch(sites: &[&CallSite]) -> f64 {
    let total = |of: fn(&CallSite) -> u64| sites.iter().map(|site| of(site)).sum::<u64>() as f64;
    total(|site| site.ledger.ticks[Category::UnitDrain])
        / total(|site| site.ledger.events[Event::ModeSwitches]).max(1.0)
}

/// In streaming mode, whatever touches a vector or floating-point register goes to the unit.
fn goes_to_unit(line: &Line) -> bool {
    let registers = (line.instruction.reads | line.instruction.writes).without(isa::VectorSet::predicates(0..16));
    line.class() != Class::StreamingWrite && registers != Default::default()
}

impl Piece<'_> {
    /// The ticks that it would queue in streaming mode. Overhead keeps the unit busy, but adds next to nothing.
    fn unit_ticks(&self) -> f64 {
        self.kept()
            .filter(|line| goes_to_unit(line))
            .map(|line| if line.role.is_none() { line.ticks } else { 1.0 })
            .sum()
    }
}

impl Survey<'_> {
    /// What one call has waited to load the unit's results, in a function that makes no switch of its own.
    pub(crate) fn hazard_per_call(&self, entry: u64) -> f64 {
        let Some(id) = self.entered(entry, Default::default()) else { return 0.0 };
        if !self.is_arm() || self.executed(id).any(|block| block.exit_mode() == STREAMING) {
            return 0.0;
        }
        let stalls = self.contexts(id).iter().map(|context| self.recorder.contexts[context.index()].extra_ticks);
        stalls.sum::<u64>() as f64 / self.invocations(id) as f64
    }

    /// The ticks that one call of a function would queue in streaming mode, leaving out its callees.
    fn unit_ticks_per_call(&self, entry: u64) -> f64 {
        self.drafts(entry).map(|draft| draft.unit_ticks(draft.indices()) / draft.invocations).fold(0.0, f64::max)
    }
}

impl Draft<'_> {
    fn unit_ticks(&self, pieces: impl IntoIterator<Item = usize>) -> f64 {
        pieces.into_iter().map(|index| self.pieces[index].count * self.pieces[index].unit_ticks()).sum()
    }

    /// The same, with the work of the calls that the pieces make in streaming mode.
    fn unit_ticks_with_calls(&self, pieces: impl Iterator<Item = usize> + Clone) -> f64 {
        let beneath = pieces.clone().filter_map(|index| {
            let call = self.pieces[index].real_call().filter(|call| call.mode.is_none_or(|mode| mode == STREAMING))?;
            Some(self.pieces[index].count * self.survey.unit_ticks_per_call(call.main_site().callee))
        });
        beneath.sum::<f64>() + self.unit_ticks(pieces)
    }

    /// What leaving streaming mode waits for, after the unit was given `work`.
    fn drain(&self, work: f64) -> f64 {
        let waits = self.survey.recorder.waits();
        if work > 0.0 { (waits.round_trip as f64 - work).max(waits.drain as f64) } else { 0.0 }
    }

    fn flush(&self) -> f64 {
        self.survey.recorder.waits().flush as f64
    }

    /// What each of the switches for a call, or the function's own, has stalled for.
    pub fn stall_per_switch(&self, call: Option<usize>) -> f64 {
        let call = call.and_then(|index| self.pieces[index].call.as_ref());
        self.flush() + drain_per_switch(call.map_or_else(|| self.survey.sites_into(self.entry()), |call| call.sites))
    }

    /// What a new pair of switches would stall for, if it were around all of `pieces` and ran `times`.
    pub fn stall_around(&self, pieces: impl Iterator<Item = usize> + Clone, mode: isa::Mode, times: f64) -> f64 {
        let work = match mode {
            STREAMING => self.unit_ticks_with_calls(pieces) / times,
            _ => pieces.min().map_or(0.0, |first| self.work_before(first, times)),
        };
        2.0 * self.flush() + self.drain(work)
    }

    /// What a new pair of switches around one call would stall for.
    pub fn stall_for_call(&self, index: usize) -> f64 {
        let piece = &self.pieces[index];
        let work = match piece.real_call() {
            Some(call) if piece.home != STREAMING => self.survey.unit_ticks_per_call(call.main_site().callee),
            _ => self.work_before(index, piece.count),
        };
        2.0 * self.flush() + self.drain(work)
    }

    /// The unit's work since the last switch, each of the `times` that streaming code leaves that mode at a piece.
    fn work_before(&self, index: usize, times: f64) -> f64 {
        let predecessors = self.predecessors();
        let stays_streaming = |&from: &usize| {
            let piece = &self.pieces[from];
            !piece.switches() && piece.real_call().is_none_or(|call| call.mode.is_none_or(|mode| mode == STREAMING))
        };
        let mut before = reach(index, |to| predecessors[to].iter().copied().filter(stays_streaming));
        before.insert(index);
        let callers =
            self.survey.sites_into(self.entry()).iter().filter(|_| before.contains(&0) && !self.switches_on_entry);
        let above: f64 = callers
            .map(|site| site.caller)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .flat_map(|caller| self.survey.drafts(caller))
            .map(|draft| draft.unit_ticks(draft.indices().filter(|&i| draft.pieces[i].home == STREAMING)))
            .sum();
        (above + self.unit_ticks_with_calls(before.iter().copied())) / times
    }

    /// A switch that had nothing to wait for inherits the wait of one before it that has gone.
    pub fn pass_on_drains(&mut self) {
        for bracket in self.brackets.clone().into_iter().filter(|bracket| bracket.zone.mode != STREAMING) {
            let (call, entrances) = (bracket.calls[0], bracket.zone.entrances);
            let waited = 2.0 * (self.stall_per_switch(Some(call)) - self.flush());
            for index in entrances {
                let times = self.pieces[index].count;
                let waits = self.drain(self.work_before(index, times));
                self.debit(Account::Entry(Burden::Work), times * (waits - waited));
            }
        }
    }

    /// How often the core loads a slot close to one that the unit has stored, as built or as drafted.
    fn stack_hazards(&self, is_as_built: bool) -> f64 {
        let accesses = |is_store: bool| {
            self.pieces.iter().flat_map(move |piece| {
                let mode = if is_as_built { piece.mode } else { piece.home };
                // The unit makes the accesses to vectors in streaming mode, and the core all others.
                let is_chosen = move |line: &&Line| {
                    (is_as_built || !line.is_struck)
                        && line.is_store() == is_store
                        && is_store == (mode == STREAMING && goes_to_unit(line))
                };
                let slots = piece.lines.iter().filter(is_chosen).flat_map(|line| members(line.slots));
                slots.map(|slot| (self.slots[slot].place, piece.count))
            })
        };
        let is_near = |a: Place, b: Place| a.base == b.base && a.offset.abs_diff(b.offset) < HAZARD_REACH;
        let with_loads = |(stored, stores): (Place, f64)| {
            accesses(false).filter(move |&(loaded, _)| is_near(stored, loaded)).map(move |(_, loads)| stores.min(loads))
        };
        accesses(true).flat_map(with_loads).fold(0.0, f64::max)
    }

    /// How often a predicate would be reloaded beside a vector that the unit has just spilled. clang sets a constant
    /// predicate again after a switch, but spills it around a mere call, and before version 22 pads nothing between.
    fn new_predicate_hazards(&self) -> f64 {
        let sets_predicate =
            |line: &Line| line.class() == Class::Predicate && line.instruction.registers_read().count() == 0;
        let spills = |line: &Line| line.slots != 0 && line.is_store() && goes_to_unit(line);
        let often = |test: &dyn Fn(&Piece) -> bool| {
            self.pieces.iter().filter(|piece| test(piece)).map(|piece| piece.count).fold(0.0, f64::max)
        };
        let lost_switch = |piece: &Piece| {
            piece.real_call().is_some() && piece.mode != STREAMING && piece.home == STREAMING && piece.lines.len() > 0
        };
        let calls = self.pieces.iter().enumerate().filter(|&(index, piece)| {
            lost_switch(piece)
                && !self.is_bracketed(index)
                && piece.real_call().is_some_and(|call| call.mode != Some(piece.mode))
        });
        let times = calls
            .map(|(_, piece)| piece.count)
            .fold(0.0, f64::max)
            .min(often(&|piece| piece.kept().any(sets_predicate)))
            .min(often(&|piece| piece.kept().any(spills)));
        if times > 0.0 && self.survey.origins.clang_version(self.entry()).is_some_and(|version| version < 22) {
            times
        } else {
            0.0
        }
    }

    pub fn settle_stack_hazards(&mut self) {
        if !self.is_arm() {
            return;
        }
        let sites = self.survey.sites_in(self.entry()).chain(self.survey.sites_into(self.entry()).iter().copied());
        let waited = sites.map(|site| site.ledger.ticks[Category::StackHazard]).sum::<u64>() as f64;
        let (before, after) = (self.stack_hazards(true), self.stack_hazards(false).max(self.new_predicate_hazards()));
        let each = if waited > 0.0 && before > 0.0 {
            waited / before
        } else {
            self.survey.recorder.waits().stack_hazard as f64
        };
        let before = if waited > 0.0 { before } else { self.stack_hazards(false) };
        self.credit(Account::Entry(Burden::Work), (before - after) * each);
    }

    /// A function's waits for what the unit has stored end when its loads go to the unit too.
    pub fn spare_memory_hazards(&mut self) {
        let loads = |of_vectors: bool| -> f64 {
            let is_load = |line: &&Line| {
                line.role.is_none()
                    && matches!(line.class(), Class::Load | Class::VectorLoad)
                    && goes_to_unit(line) == of_vectors
            };
            self.pieces.iter().map(|piece| piece.count * piece.kept().filter(is_load).count() as f64).sum()
        };
        if loads(true) > loads(false) {
            self.credit(Account::Entry(Burden::Work), self.invocations * self.survey.hazard_per_call(self.entry()));
        }
    }
}
