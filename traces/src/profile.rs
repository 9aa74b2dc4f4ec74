//! Settles a run: multiplies block counts by the roles of their instructions, and charges each call site.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use isa::Flow;

use crate::analysis::{Payer, Role};
use crate::code::{Block, BlockId, Kind};
use crate::ledger::Ledger;
use crate::record::{Context, ContextId, Histograms, Record, Recorder};

#[derive(Debug, Default, PartialEq)]
pub struct Profile {
    pub instructions: u64,
    pub ticks: u64,
    pub unattributed: Ledger,
    pub sites: Vec<CallSite>,
}

#[derive(Debug, PartialEq)]
pub struct CallSite {
    /// The entry of the calling function, the call instruction, and its target.
    pub caller: u64,
    pub address: u64,
    pub callee: u64,
    pub calls: u64,
    /// Spent in the callee itself.
    pub own_ticks: u64,
    pub inclusive_ticks: u64,
    pub ledger: Ledger,
    pub cycles_per_call: Histogram<u64>,
    pub overhead_per_call: Histogram<u64>,
}

/// The calls that one context made from one instruction.
#[derive(Default)]
struct Calls {
    count: u64,
    /// Each site, and its weight among the instruction's targets.
    targets: Vec<(usize, u64)>,
    is_support: bool,
}

/// A stand-in has no length, and a trap never completes.
fn completed(instructions: &[isa::Instruction]) -> u64 {
    instructions.iter().filter(|one| one.length > 0 && !matches!(one.flow, Flow::Trap(_))).count() as u64
}

impl Recorder {
    fn counts<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = (BlockId, &'a Block, u64)> {
        let function = self.function(context.function);
        let counted = function
            .block_ids()
            .zip(&function.blocks)
            .map(|(id, block)| (id, block, self.arena[(context.record, block.counter)]));
        counted.filter(|&(.., count)| count > 0)
    }

    /// Every instruction so far, whether `--only` covers it or not.
    pub fn instructions(&self) -> u64 {
        let counted = self.contexts.iter().flat_map(|context| self.counts(context));
        let whole: u64 = counted.map(|(_, block, count)| count * completed(&block.instructions)).sum();
        let missed = self.cut_short.iter().map(|(&(context, block, index), times)| {
            times
                * completed(&self.function(self.contexts[context.index()].function).block(block).instructions[index..])
        });
        whole - missed.sum::<u64>()
    }

    /// Closes the running thread's open frames, as if they had returned now.
    pub fn end_thread(&mut self) {
        while self.stack.depth() > 0 {
            self.leave();
        }
    }

    /// Call it once, when every thread has ended.
    pub fn settle(&mut self) -> Profile {
        self.close_watches();
        let sites = self.sites.iter().map(|site| CallSite {
            caller: site.caller,
            address: site.address,
            callee: site.callee,
            calls: 0,
            own_ticks: 0,
            inclusive_ticks: 0,
            ledger: site.ledger.clone(),
            cycles_per_call: self.histogram(&site.histograms, Histograms::CYCLES),
            overhead_per_call: self.histogram(&site.histograms, Histograms::OVERHEAD),
        });
        let mut profile =
            Profile { sites: sites.collect(), unattributed: self.unattributed.clone(), ..Profile::default() };
        let mut calls = self.calls_by_instruction();
        let mut cut_short: BTreeMap<(ContextId, BlockId), Vec<(usize, u64)>> = BTreeMap::new();
        self.cut_short.iter().for_each(|(&(context, block, index), &times)| {
            cut_short.entry((context, block)).or_default().push((index, times))
        });
        for (index, context) in self.contexts.iter().enumerate() {
            let (id, calls, mut ticks) =
                (ContextId(index as u32), std::mem::take(&mut calls[index]), context.extra_ticks);
            for (block_id, block, count) in self.counts(context) {
                let cuts = cut_short.get(&(id, block_id)).map_or(&[][..], Vec::as_slice);
                for (position, role) in block.roles.iter().enumerate() {
                    let count =
                        count - cuts.iter().filter(|&&(cut, _)| cut <= position).map(|&(_, times)| times).sum::<u64>();
                    ticks += count * u64::from(block.costs[position]);
                    if context.is_selected {
                        profile.instructions += count * completed(&block.instructions[position..=position]);
                        role.iter().for_each(|role| {
                            profile.charge(context, &calls, block, role, block.costs[position], count)
                        });
                    }
                }
            }
            profile.ticks += if context.is_selected { ticks } else { 0 };
            if let Some(site) = context.site.map(|site| &mut profile.sites[site]) {
                site.calls += self.arena[(context.record, Record::CALLS)];
                site.inclusive_ticks += self.arena[(context.record, Record::INCLUSIVE)];
                site.own_ticks += ticks;
            }
        }
        let mut selected = self.sites.iter().map(|site| site.is_selected);
        profile.sites.retain(|site| selected.next() == Some(true) || site.ledger != Ledger::default());
        profile
    }

    fn calls_by_instruction(&self) -> Vec<BTreeMap<u64, Calls>> {
        let mut calls: Vec<BTreeMap<u64, Calls>> = self.contexts.iter().map(|_| BTreeMap::new()).collect();
        let mut edges: Vec<_> = self.edges.iter().collect();
        edges.sort();
        for (&(parent, address, _), child) in edges {
            let child = &self.contexts[child.index()];
            let (kind, calls) = (self.function(child.function).kind, calls[parent.index()].entry(address).or_default());
            calls.is_support |= kind == Kind::Support;
            // The call that lazy binding passes on has an edge of its own.
            let weight = if kind == Kind::Resolver { 0 } else { self.arena[(child.record, Record::CALLS)] };
            calls.targets.extend(child.site.filter(|_| weight > 0).map(|site| (site, weight)));
        }
        for (context, calls) in self.contexts.iter().zip(&mut calls) {
            for (_, block, count) in self.counts(context).filter(|(_, block, _)| block.can_call()) {
                calls.entry(block.exit_address).and_modify(|calls| calls.count += count);
            }
        }
        calls
    }
}

impl Profile {
    fn charge(
        &mut self,
        context: &Context,
        calls: &BTreeMap<u64, Calls>,
        block: &Block,
        role: &Role,
        ticks: u32,
        count: u64,
    ) {
        let paying = match &role.payer {
            Payer::Entry => None,
            Payer::OwnCall => calls.get(&block.exit_address),
            Payer::Next(candidates) | Payer::Last(candidates) => {
                // A call that ran less often than the instruction cannot be what it always serves.
                let made =
                    || candidates.iter().filter_map(|address| calls.get(address)).filter(|calls| !calls.is_support);
                made().find(|calls| calls.count >= count).or_else(|| made().max_by_key(|calls| calls.count))
            }
        };
        let mut add = |site: Option<usize>, count: u64| {
            let ledger = site.map_or(&mut self.unattributed, |site| &mut self.sites[site].ledger);
            ledger.ticks[role.category] += count * u64::from(ticks);
            role.event.inspect(|&(event, amount)| ledger.events[event] += count * u64::from(amount));
        };
        let Some(Calls { targets, .. }) = paying.filter(|calls| !calls.targets.is_empty()) else {
            return add(context.site, count);
        };
        // The targets of an indirect call share in proportion to their calls.
        let (mut weight_left, mut count_left) = (targets.iter().map(|&(_, weight)| weight).sum::<u64>(), count);
        for &(site, weight) in targets {
            let share = (u128::from(count_left) * u128::from(weight)).div_ceil(weight_left.into()) as u64;
            add(Some(site), share);
            (weight_left, count_left) = (weight_left - weight, count_left - share);
        }
    }
}
