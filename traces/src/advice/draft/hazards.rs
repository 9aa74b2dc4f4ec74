//! The core's waits to load what the SME unit has stored.

use isa::Class;

use super::flow::members;
use super::stalls::goes_to_unit;
use super::{Account, Draft, Line, Piece};
use crate::advice::survey::Survey;
use crate::advice::{Burden, STREAMING};
use crate::analysis::values::Place;
use crate::ledger::Category;

/// Slots that lie closer than this many bytes disturb each other.
const REACH: u32 = 256;
/// The first clang to put padding between the spills of predicates and those of vectors.
const PADDING_CLANG: u32 = 22;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Built,
    Drafted,
}

impl Survey<'_> {
    /// What one call has waited to load the unit's results, in a function that makes no switch of its own.
    pub(crate) fn hazard_per_call(&self, entry: u64) -> f64 {
        let Some(id) = self.entered(entry, Default::default()) else { return 0.0 };
        if !self.is_arm() || self.executed(id).any(|block| block.exit_mode() == STREAMING) {
            return 0.0;
        }
        let stalls =
            self.contexts(id).iter().map(|context| self.recorder.stalls(&self.recorder.contexts[context.index()]));
        stalls.sum::<u64>() as f64 / self.invocations(id) as f64
    }
}

impl Draft<'_> {
    /// The unit's stores to slots, or the core's loads from them, each with how often it runs.
    fn slot_accesses(&self, version: Version, is_store: bool) -> impl Iterator<Item = (Place, f64)> {
        self.pieces.iter().flat_map(move |piece| {
            let mode = if version == Version::Built { piece.mode } else { piece.home };
            let lines = piece.lines.iter().filter(move |line| version == Version::Built || !line.is_struck);
            let is_by_unit = move |line: &Line| mode == STREAMING && goes_to_unit(line);
            let chosen = lines.filter(move |line| line.is_store() == is_store && is_by_unit(line) == is_store);
            chosen.flat_map(|line| members(line.slots)).map(|slot| (self.slots[slot].place, piece.count))
        })
    }

    /// How often the unit stores to the frame, and how often the core then loads a slot close by.
    fn stack_hazards(&self, version: Version) -> (f64, f64) {
        let (mut most_stores, mut most_hazards) = (0.0f64, 0.0f64);
        for (stored, stores) in self.slot_accesses(version, true) {
            let is_near = |&(loaded, _): &(Place, f64)| {
                loaded.base == stored.base && loaded.offset.abs_diff(stored.offset) < REACH
            };
            let loads = self.slot_accesses(version, false).filter(is_near).map(|(_, loads)| loads).fold(0.0, f64::max);
            (most_stores, most_hazards) = (most_stores.max(stores), most_hazards.max(stores.min(loads)));
        }
        (most_stores, most_hazards)
    }

    /// How often a predicate would newly be reloaded from among the vectors' slots. clang sets a constant predicate
    /// again after a switch, but spills it around a call that needs none.
    fn predicate_reloads(&self) -> f64 {
        let often = |test: &dyn Fn(&Piece) -> bool| {
            self.pieces.iter().filter(|piece| test(piece)).map(|piece| piece.count).fold(0.0, f64::max)
        };
        let is_constant =
            |line: &Line| line.class() == Class::Predicate && line.instruction.registers_read().count() == 0;
        let now_streams = |piece: &Piece| {
            piece.mode != STREAMING
                && piece.home == STREAMING
                && piece.real_call().is_some_and(|call| call.can_be_streaming())
        };
        let reloads = often(&now_streams).min(often(&|piece| piece.kept().any(is_constant)));
        let is_unpadded =
            || self.survey.origins.clang_version(self.entry()).is_some_and(|version| version < PADDING_CLANG);
        if reloads > 0.0 && is_unpadded() { reloads } else { 0.0 }
    }

    pub fn settle_stack_hazards(&mut self) {
        if !self.is_arm() {
            return;
        }
        let sites = self.survey.sites_in(self.entry()).chain(self.survey.sites_into(self.entry()).iter().copied());
        let waited = sites.map(|site| site.ledger.ticks[Category::StackHazard]).sum::<u64>() as f64;
        let [(stores, hazards), (stores_left, hazards_left)] =
            [Version::Built, Version::Drafted].map(|one| self.stack_hazards(one));
        // Where no pair of slots explains the waits, they follow the stores.
        let ratios = [(hazards_left, hazards), (stores_left, stores)];
        let share_left =
            ratios.into_iter().find(|&(_, before)| before > 0.0).map_or(1.0, |(after, before)| after / before);
        let new = self.predicate_reloads().min(stores_left) * self.survey.recorder.waits().stack_hazard as f64;
        self.credit(Account::Entry(Burden::Work), waited - new.max(waited * share_left.min(1.0)));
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
