//! Sets the work of each streaming region against what its transitions cost.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use isa::{Class, Instruction};

use super::STREAMING;
use super::draft::Draft;
use super::survey::Survey;
use crate::code::{Block, FunctionId, Kind};
use crate::ledger::{Category, Event};
use crate::record::{Context, ContextId};

const ADVSIMD_BYTES: usize = 16;

/// The code between entering streaming mode at one place and leaving it again, with all that it calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub function: u64,
    pub address: u64,
    pub entries: u64,
    pub transitions: u64,
    /// Vector and matrix instructions.
    pub operations: u64,
    pub transition_ticks: f64,
    pub work_ticks: f64,
    pub ticks_without_sme: f64,
}

impl AddAssign for Region {
    fn add_assign(&mut self, other: Region) {
        self.transitions += other.transitions;
        self.operations += other.operations;
        self.transition_ticks += other.transition_ticks;
        self.work_ticks += other.work_ticks;
        self.ticks_without_sme += other.ticks_without_sme;
    }
}

fn switches(block: &Block) -> bool {
    block.exit_mode() != block.location.mode
}

impl Survey<'_> {
    pub fn streaming_regions(&self) -> Vec<Region> {
        if self.profile.sites.iter().all(|site| site.ledger.events[Event::ModeSwitches] == 0) {
            return Vec::new();
        }
        let (contexts, advsimd) = (&self.recorder.contexts, self.prices.advsimd());
        let mut beneath = vec![Region::default(); contexts.len()];
        for (index, context) in contexts.iter().enumerate().rev().filter(|(_, context)| context.is_selected) {
            beneath[index] += self.tally(context, advsimd, |_| true);
            let tally = beneath[index];
            context.parent.inspect(|parent| beneath[parent.index()] += tally);
        }
        let enters = |&id: &FunctionId| self.function(id).entry.mode != STREAMING && self.executed(id).any(switches);
        self.all().filter(enters).flat_map(|id| self.regions_in(id, &beneath, advsimd)).collect()
    }

    fn regions_in(&self, id: FunctionId, beneath: &[Region], advsimd: [f64; 3]) -> Vec<Region> {
        let (draft, contexts) = (Draft::new(self, id, 1.0), self.contexts(id));
        let entry = draft.entry();
        if draft.is_locally_streaming() {
            let mut region =
                Region { function: entry, address: entry, entries: self.invocations(id), ..Region::default() };
            contexts.iter().for_each(|context| region += beneath[context.index()]);
            return vec![region];
        }
        let region = |zone: &super::modes::Zone, call: usize| {
            let pieces = zone.pieces.iter().flat_map(|&index| &draft.pieces[index].lines);
            let addresses: BTreeSet<u64> = pieces.map(|line| line.instruction.address).collect();
            let entries = draft.count_of(zone.entrances.iter().copied()) as u64;
            let mut region =
                Region { function: entry, address: draft.call_address(call), entries, ..Region::default() };
            let is_inside = |block: &Block| {
                addresses.contains(&block.exit_address)
                    || switches(block)
                        && block
                            .successors()
                            .any(|next| addresses.contains(&draft.function.block(next).location.address))
            };
            for context in contexts {
                region += self.tally(&self.recorder.contexts[context.index()], advsimd, is_inside);
            }
            let is_called_inside = |context: &Context| {
                let site = context.site.map(|site| &self.recorder.sites[site]);
                site.is_some_and(|site| site.caller == entry && addresses.contains(&site.address))
            };
            let callees = self.sites_in(entry).map(|site| site.callee).collect::<BTreeSet<_>>();
            let children = callees.into_iter().flat_map(|callee| self.at(callee)).flat_map(|id| self.contexts(id));
            let inside = |child: &&ContextId| is_called_inside(&self.recorder.contexts[child.index()]);
            children.filter(inside).for_each(|child| region += beneath[child.index()]);
            region
        };
        draft.brackets.iter().map(|bracket| region(&bracket.zone, bracket.calls[0])).collect()
    }

    /// What the chosen blocks of one context did. Work outside streaming mode is the same with SME as without.
    fn tally(&self, context: &Context, advsimd: [f64; 3], is_chosen: impl Fn(&Block) -> bool) -> Region {
        let (function, mut tally) = (self.function(context.function), Region::default());
        let count = |block: &Block| self.recorder.arena[(context.record, block.counter)];
        let all_switches: u64 = function.blocks.iter().filter(|block| switches(block)).map(count).sum();
        for block in function.blocks.iter().filter(|block| count(block) > 0 && is_chosen(block)) {
            tally.transitions += if switches(block) { count(block) } else { 0 };
            for ((one, &ticks), role) in block.instructions.iter().zip(block.costs.iter()).zip(&block.roles) {
                let times = count(block) as f64;
                let is_for_sme = match role.as_ref().map(|role| role.category) {
                    None => one.class == Class::StreamingWrite || function.kind == Kind::Support,
                    Some(Category::VectorSpill | Category::SpillAddress) => all_switches > 0,
                    Some(category) => !matches!(
                        category,
                        Category::CallReturn | Category::Frame | Category::ScalarSave | Category::Plt
                    ),
                };
                if is_for_sme {
                    tally.transition_ticks += times * f64::from(ticks);
                } else if block.location.mode == STREAMING {
                    tally.operations += if role.is_none() && one.class.is_vector() { count(block) } else { 0 };
                    tally.work_ticks += times * f64::from(ticks);
                    tally.ticks_without_sme += times * self.ticks_on_advsimd(one, advsimd).unwrap_or(ticks.into());
                }
            }
        }
        tally.transition_ticks += context.extra_ticks as f64 * tally.transitions as f64 / all_switches.max(1) as f64;
        tally
    }

    /// What a vector or matrix instruction would take with every lane done in AdvSIMD, at its best rate.
    fn ticks_on_advsimd(&self, one: &Instruction, [store, load, arithmetic]: [f64; 3]) -> Option<f64> {
        let svl = self.isa().lengths().streaming;
        let each = match one.class {
            Class::OuterProduct | Class::WideningOuterProduct => {
                arithmetic * (svl * isa::a64::za_tiles(one.word).count_ones() as usize / 8) as f64
            }
            Class::VectorLoad | Class::ZaLoad => load,
            Class::VectorStore | Class::ZaStore => store,
            Class::Predicate | Class::ZaMove | Class::ZaZero => 0.0,
            class if class.is_vector() => arithmetic,
            _ => return None,
        };
        Some(each * f64::from(one.repeats) * (svl / ADVSIMD_BYTES) as f64)
    }
}
