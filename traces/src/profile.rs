//! Settles a run: multiplies block counts by the roles of their instructions, and charges each call.

mod listing;

pub use listing::{Listing, Row};

use std::collections::BTreeMap;

use isa::Flow;

use crate::analysis::{Payer, Role};
use crate::code::{Block, BlockId, Kind};
use crate::ledger::{Ledger, TICKS_PER_CYCLE};
use crate::record::{Context, ContextId, Histograms, Record, Recorder, Timeline};

#[derive(Debug, Default, PartialEq)]
pub struct Profile {
    pub instructions: u64,
    pub ticks: u64,
    pub unattributed: Ledger,
    /// By falling overhead.
    pub sites: Vec<CallSite>,
    /// One node for each context of the recorder, in its order, so parents come first.
    pub tree: Vec<Node>,
    pub timeline: Timeline,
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
    /// Cycles and how many calls took them, in rising order.
    pub cycles_per_call: Vec<(u64, u64)>,
    pub overhead_per_call: Vec<(u64, u64)>,
}

/// A function, as reached by one chain of calls.
#[derive(Debug, PartialEq)]
pub struct Node {
    pub parent: Option<usize>,
    /// An index into [`Profile::sites`]. `None` at the root of a thread, and for a call that `--only` leaves out.
    pub site: Option<usize>,
    pub function: u64,
    pub is_selected: bool,
    pub calls: u64,
    pub own_instructions: u64,
    pub own_ticks: u64,
    /// What the calls that entered it pay.
    pub ledger: Ledger,
    /// Nodes that it calls and that are not its children, as in recursion.
    pub rejoins: Vec<usize>,
}

/// The calls that one context made from one instruction.
#[derive(Default)]
struct Calls {
    count: u64,
    /// Each callee, and its weight among the instruction's targets.
    targets: Vec<(ContextId, u64)>,
    is_support: bool,
}

/// A stand-in has no length, and a trap never completes.
fn completed(instructions: &[isa::Instruction]) -> u64 {
    instructions.iter().filter(|one| one.length > 0 && !matches!(one.flow, Flow::Trap(_))).count() as u64
}

/// The calls that pay for `count` runs of an instruction, unless the call that entered its function does.
fn paying<'a>(calls: &'a BTreeMap<u64, Calls>, block: &Block, role: &Role, count: u64) -> Option<&'a Calls> {
    let paying = match &role.payer {
        Payer::Entry => None,
        Payer::OwnCall => calls.get(&block.exit_address),
        Payer::Next(lists) | Payer::Last(lists) => lists.iter().find_map(|candidates| {
            // A call that ran less often than the instruction cannot be what it always serves.
            let made = || candidates.iter().filter_map(|address| calls.get(address)).filter(|calls| !calls.is_support);
            made().find(|calls| calls.count >= count).or_else(|| made().max_by_key(|calls| calls.count))
        }),
    };
    paying.filter(|calls| !calls.targets.is_empty())
}

/// The targets of an indirect call share in proportion to their calls.
fn shares(targets: &[(ContextId, u64)], count: u64) -> impl Iterator<Item = (ContextId, u64)> {
    let (mut weight_left, mut count_left) = (targets.iter().map(|&(_, weight)| weight).sum::<u64>(), count);
    targets.iter().map(move |&(target, weight)| {
        let share = (u128::from(count_left) * u128::from(weight)).div_ceil(weight_left.into()) as u64;
        (weight_left, count_left) = (weight_left - weight, count_left - share);
        (target, share)
    })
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

    /// Each instruction of the blocks that ran in a context, as a block and a position in it, and how often it ran.
    fn executed(&self, id: ContextId) -> impl Iterator<Item = (&Block, usize, u64)> {
        self.counts(&self.contexts[id.index()]).flat_map(move |(block_id, block, mut count)| {
            (0..block.instructions.len()).map(move |position| {
                count -= self.cut_short.get(&(id, block_id, position)).unwrap_or(&0);
                (block, position, count)
            })
        })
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
        let mut profile = Profile { tree: self.tree(), timeline: self.take_timeline(), ..Profile::default() };
        let sites = self.sites.iter().map(|site| CallSite {
            caller: site.caller,
            address: site.address,
            callee: site.callee,
            calls: 0,
            own_ticks: 0,
            inclusive_ticks: 0,
            ledger: Ledger::default(),
            cycles_per_call: self.histogram(&site.histograms, Histograms::CYCLES),
            overhead_per_call: self.histogram(&site.histograms, Histograms::OVERHEAD),
        });
        let mut sites: Vec<(usize, CallSite)> = sites.enumerate().collect();
        for (node, context) in profile.tree.iter().zip(&self.contexts) {
            if node.is_selected {
                profile.instructions += node.own_instructions;
                profile.ticks += node.own_ticks;
            }
            let Some((_, site)) = context.site.map(|site| &mut sites[site]) else {
                add(&mut profile.unattributed, &node.ledger);
                continue;
            };
            site.calls += node.calls;
            site.inclusive_ticks += self.arena[(context.record, Record::INCLUSIVE)];
            site.own_ticks += node.own_ticks;
            add(&mut site.ledger, &node.ledger);
        }
        sites.retain(|(recorded, site)| self.sites[*recorded].is_selected || site.ledger != Ledger::default());
        sites.sort_by_cached_key(|(_, site)| {
            std::cmp::Reverse(site.ledger.ticks.values().map(|ticks| ticks / TICKS_PER_CYCLE).sum::<u64>())
        });
        let mut places = vec![None; self.sites.len()];
        for (place, (recorded, site)) in sites.into_iter().enumerate() {
            places[recorded] = Some(place);
            profile.sites.push(site);
        }
        for (node, context) in profile.tree.iter_mut().zip(&self.contexts) {
            node.site = context.site.and_then(|site| places[site]);
        }
        profile
    }

    /// The nodes, without their sites.
    fn tree(&self) -> Vec<Node> {
        let nodes = self.contexts.iter().map(|context| Node {
            parent: context.parent.map(ContextId::index),
            site: None,
            function: self.function(context.function).entry.address,
            is_selected: context.is_selected,
            calls: self.arena[(context.record, Record::CALLS)],
            own_instructions: 0,
            own_ticks: self.stalls(context),
            ledger: context.ledger.clone(),
            rejoins: Vec::new(),
        });
        let mut tree: Vec<Node> = nodes.collect();
        for (index, calls) in self.calls_by_instruction().iter().enumerate() {
            let id = ContextId(index as u32);
            let callees = calls.values().flat_map(|calls| &calls.targets).map(|(callee, _)| callee.index());
            tree[index].rejoins = callees.filter(|&callee| tree[callee].parent != Some(index)).collect();
            for (block, position, count) in self.executed(id) {
                let (node, ticks) = (&mut tree[index], u64::from(block.costs[position]));
                node.own_ticks += count * ticks;
                node.own_instructions += count * completed(&block.instructions[position..=position]);
                let Some(role) = block.roles[position].as_ref().filter(|_| node.is_selected) else { continue };
                let entry = [(id, 1)];
                let payers = paying(calls, block, role, count).map_or(&entry[..], |calls| &calls.targets);
                for (payer, count) in shares(payers, count) {
                    let ledger = &mut tree[payer.index()].ledger;
                    ledger.ticks[role.category] += count * ticks;
                    role.event.inspect(|&(event, amount)| ledger.events[event] += count * u64::from(amount));
                }
            }
        }
        tree
    }

    fn calls_by_instruction(&self) -> Vec<BTreeMap<u64, Calls>> {
        let mut calls: Vec<BTreeMap<u64, Calls>> = self.contexts.iter().map(|_| BTreeMap::new()).collect();
        let mut edges: Vec<_> = self.edges.iter().collect();
        edges.sort();
        for (&(parent, address, _), &callee) in edges {
            let context = &self.contexts[callee.index()];
            let kind = self.function(context.function).kind;
            let calls = calls[parent.index()].entry(address).or_default();
            calls.is_support |= kind == Kind::Support;
            // The call that lazy binding passes on has an edge of its own.
            let weight = if kind == Kind::Resolver { 0 } else { self.arena[(context.record, Record::CALLS)] };
            calls.targets.extend((weight > 0).then_some((callee, weight)));
        }
        for (context, calls) in self.contexts.iter().zip(&mut calls) {
            for (_, block, count) in self.counts(context).filter(|(_, block, _)| block.can_call()) {
                calls.entry(block.exit_address).and_modify(|calls| calls.count += count);
            }
        }
        calls
    }
}

fn add(sum: &mut Ledger, part: &Ledger) {
    sum.events.iter_mut().for_each(|(event, count)| *count += part.events[event]);
    sum.ticks.iter_mut().for_each(|(category, ticks)| *ticks += part.ticks[category]);
}
