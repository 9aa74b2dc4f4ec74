//! The waits that come with mode switches: for the pipeline, and for the SME unit to drain.

use std::collections::BTreeSet;

use isa::{Class, Mode, VectorSet};

use super::flow::reach;
use super::{Account, Call, Draft, Line, Piece};
use crate::advice::survey::Survey;
use crate::advice::{Burden, STREAMING};
use crate::ledger::{Category, Event};
use crate::profile::CallSite;

/// The ticks that a switch at these sites has waited for the unit, on average.
fn drain_per_switch(sites: &[&CallSite]) -> f64 {
    let total = |of: fn(&CallSite) -> u64| sites.iter().map(|site| of(site)).sum::<u64>() as f64;
    total(|site| site.ledger.ticks[Category::UnitDrain])
        / total(|site| site.ledger.events[Event::ModeSwitches]).max(1.0)
}

/// In streaming mode, whatever touches a vector or floating-point register goes to the unit.
pub(super) fn goes_to_unit(line: &Line) -> bool {
    let registers = (line.instruction.reads | line.instruction.writes).without(VectorSet::predicates(0..16));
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
            let call = self.pieces[index].real_call().filter(|call| call.can_be_streaming())?;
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
    pub fn stall_around(&self, pieces: impl Iterator<Item = usize> + Clone, mode: Mode, times: f64) -> f64 {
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
            !piece.switches() && piece.real_call().is_none_or(Call::can_be_streaming)
        };
        let mut before = reach(index, |to| predecessors[to].iter().copied().filter(stays_streaming));
        before.insert(index);
        let is_entered_streaming = before.contains(&0) && !self.switches_on_entry;
        let callers = if is_entered_streaming { self.survey.callers(self.entry()) } else { BTreeSet::new() };
        let streaming_work =
            |draft: Draft| draft.unit_ticks(draft.indices().filter(|&index| draft.pieces[index].home == STREAMING));
        let above: f64 = callers.into_iter().flat_map(|caller| self.survey.drafts(caller)).map(streaming_work).sum();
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
}
