//! Sets the work of each streaming region against what its transitions cost.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use isa::{Class, Instruction};

use super::STREAMING;
use super::draft::Draft;
use super::draft::modes::Bracket;
use super::survey::Survey;
use crate::code::{Block, FunctionId, Kind};
use crate::ledger::{Category, Event};
use crate::record::Context;

const ADVSIMD_BYTES: usize = 16;
/// What is charged as it happens, and not to an instruction.
const STALLS: [Category; 4] =
    [Category::PipelineFlush, Category::UnitDrain, Category::StackHazard, Category::MemoryHazard];

/// The code between entering streaming mode at one place and leaving it again, with all that it calls.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub function: u64,
    pub address: u64,
    pub entries: u64,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub transitions: u64,
    /// Vector and matrix instructions.
    pub operations: u64,
    pub transition_ticks: u64,
    pub work_ticks: u64,
    /// The same work on AdvSIMD: its arithmetic, and the loads, stores and scalar code that run beside that.
    arithmetic_ticks: u64,
    other_ticks: u64,
}

impl Tally {
    pub fn ticks_without_sme(&self) -> u64 {
        self.arithmetic_ticks.max(self.other_ticks)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.transitions += other.transitions;
        self.operations += other.operations;
        self.transition_ticks += other.transition_ticks;
        self.work_ticks += other.work_ticks;
        self.arithmetic_ticks += other.arithmetic_ticks;
        self.other_ticks += other.other_ticks;
    }
}

fn switches(block: &Block) -> bool {
    block.exit_mode() != block.location.mode
}

struct Regions<'a> {
    survey: &'a Survey<'a>,
    /// The ticks of one AdvSIMD store, load and multiply-add.
    advsimd: [u64; 3],
    /// For each context, with those beneath it.
    inclusive: Vec<Tally>,
}

impl Survey<'_> {
    pub fn streaming_regions(&self) -> Vec<Region> {
        if self.profile.sites.iter().all(|site| site.ledger.events[Event::ModeSwitches] == 0) {
            return Vec::new();
        }
        let (contexts, advsimd) = (&self.recorder.contexts, self.prices.advsimd().map(|ticks| ticks as u64));
        let mut regions = Regions { survey: self, advsimd, inclusive: vec![Tally::default(); contexts.len()] };
        for (index, context) in contexts.iter().enumerate().rev().filter(|(_, context)| context.is_selected) {
            let mut tally = regions.tally(context, |_| true);
            tally.transition_ticks += STALLS.map(|category| context.ledger.ticks[category]).iter().sum::<u64>();
            tally += regions.inclusive[index];
            regions.inclusive[index] = tally;
            context.parent.inspect(|parent| regions.inclusive[parent.index()] += tally);
        }
        let enters = |&id: &FunctionId| self.function(id).entry.mode != STREAMING && self.executed(id).any(switches);
        self.all().filter(enters).flat_map(|id| regions.within(id)).collect()
    }
}

impl Regions<'_> {
    fn within(&self, id: FunctionId) -> Vec<Region> {
        let draft = Draft::new(self.survey, id, 1.0);
        if !draft.is_locally_streaming() {
            return draft.brackets.iter().map(|bracket| self.around_calls(id, &draft, bracket)).collect();
        }
        let mut tally = Tally::default();
        self.survey.contexts(id).iter().for_each(|context| tally += self.inclusive[context.index()]);
        vec![Region { function: draft.entry(), address: draft.entry(), entries: self.survey.invocations(id), tally }]
    }

    /// The region of plain code that switches for the sake of streaming callees.
    fn around_calls(&self, id: FunctionId, draft: &Draft, Bracket { zone, calls }: &Bracket) -> Region {
        let (survey, mut tally) = (self.survey, Tally::default());
        let pieces = zone.pieces.iter().chain(&zone.entrances);
        let lines = pieces.flat_map(|&index| &draft.pieces[index].lines);
        let addresses: BTreeSet<u64> = lines.map(|line| line.instruction.address).collect();
        for context in survey.contexts(id) {
            tally +=
                self.tally(&survey.recorder.contexts[context.index()], |block| addresses.contains(&block.exit_address));
        }
        let callees: BTreeSet<u64> = survey.sites_in(draft.entry()).map(|site| site.callee).collect();
        for child in callees.into_iter().flat_map(|callee| survey.at(callee)).flat_map(|id| survey.contexts(id)) {
            let site = survey.recorder.contexts[child.index()].site.map(|site| &survey.recorder.sites[site]);
            if site.is_some_and(|site| site.caller == draft.entry() && addresses.contains(&site.address)) {
                tally += self.inclusive[child.index()];
            }
        }
        let entries = draft.count_of(zone.entrances.iter().copied()) as u64;
        Region { function: draft.entry(), address: draft.call_address(calls[0]), entries, tally }
    }

    /// What the chosen blocks of one context did. Work outside streaming mode is the same with SME as without.
    fn tally(&self, context: &Context, is_chosen: impl Fn(&Block) -> bool) -> Tally {
        let (function, mut tally) = (self.survey.function(context.function), Tally::default());
        let has_switches = function.blocks.iter().any(switches);
        for block in function.blocks.iter().filter(|block| is_chosen(block)) {
            let count = self.survey.recorder.arena[(context.record, block.counter)];
            tally.transitions += if switches(block) { count } else { 0 };
            let lines = block.instructions.iter().zip(block.costs.iter()).zip(&block.roles).filter(|_| count > 0);
            for ((one, &ticks), role) in lines {
                let is_for_sme = match role.as_ref().map(|role| role.category) {
                    None => one.class == Class::StreamingWrite || function.kind == Kind::Support,
                    Some(Category::VectorSpill | Category::SpillAddress) => has_switches,
                    Some(Category::CallReturn | Category::Frame | Category::ScalarSave | Category::Plt) => false,
                    Some(_) => true,
                };
                if is_for_sme {
                    tally.transition_ticks += count * u64::from(ticks);
                } else if block.location.mode == STREAMING {
                    let (arithmetic, other) = self.on_advsimd(one, ticks.into());
                    tally.operations += if role.is_none() && one.class.is_vector() { count } else { 0 };
                    tally.work_ticks += count * u64::from(ticks);
                    tally.arithmetic_ticks += count * arithmetic;
                    tally.other_ticks += count * other;
                }
            }
        }
        tally
    }

    /// The ticks of arithmetic and of the rest that an instruction would take, with every lane done in AdvSIMD.
    fn on_advsimd(&self, one: &Instruction, ticks: u64) -> (u64, u64) {
        let ([store, load, arithmetic], svl) = (self.advsimd, self.survey.isa().lengths().streaming);
        let parts = u64::from(one.repeats) * (svl / ADVSIMD_BYTES) as u64;
        match one.class {
            Class::OuterProduct | Class::WideningOuterProduct => {
                let rows = svl as u64 * u64::from(isa::a64::za_tiles(one.word).count_ones()) / 8;
                (rows * parts * arithmetic, 0)
            }
            Class::VectorLoad | Class::ZaLoad => (0, parts * load),
            Class::VectorStore | Class::ZaStore => (0, parts * store),
            Class::Predicate | Class::ZaMove | Class::ZaZero => (0, 0),
            Class::Float => (arithmetic, 0),
            class if class.is_vector() => (parts * arithmetic, 0),
            _ => (0, ticks),
        }
    }
}
