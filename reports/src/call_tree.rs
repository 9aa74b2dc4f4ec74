//! A report's contexts as a tree, and that tree as a flame graph.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use enum_map::EnumMap;

use crate::text::{Family, counted, grouped};
use crate::{CallSite, Context, Report};

/// What the size of a node stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    #[default]
    Cycles,
    Overhead,
}

/// A node is a position among the contexts.
pub struct CallTree<'a> {
    report: &'a Report,
    contexts: Cow<'a, [Context]>,
    /// For each weight: each node's with that of its descendants, and all nodes by parent and then by falling weight.
    weighed: [(Vec<u64>, Vec<usize>); 2],
    /// The overhead of the calls into each node and out of it.
    burdens: Vec<EnumMap<Family, u64>>,
}

/// One box of a flame graph. It starts and extends in units of weight.
#[derive(Clone, Copy)]
pub struct Frame {
    pub node: usize,
    pub depth: usize,
    pub start: u64,
    pub weight: u64,
}

/// Stands in for the tree of a report that has none. Each site hangs from the dearest call of its caller, so the
/// figures of functions are right and the paths to them may not be.
fn sketch(report: &Report) -> Vec<Context> {
    let mut calls_from: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_weight: Vec<usize> = (0..report.call_sites.len()).collect();
    by_weight.sort_by_key(|&site| Reverse(report.call_sites[site].inclusive_cycles));
    by_weight.iter().for_each(|&site| calls_from.entry(&report.call_sites[site].caller).or_default().push(site));
    let mut contexts: Vec<Context> = Vec::new();
    for caller in by_weight.iter().map(|&site| &report.call_sites[site].caller) {
        if !calls_from.contains_key(caller.as_str()) {
            continue;
        }
        let mut next = contexts.len();
        contexts.push(Context { function: Some(caller.clone()), ..Context::default() });
        while let Some(parent) = contexts.get(next) {
            let sites = calls_from.remove(report.name_of(parent)).unwrap_or_default();
            contexts.extend(sites.into_iter().map(|site| {
                let CallSite { calls, own_cycles: cycles, ref costs, .. } = report.call_sites[site];
                let overhead = costs.by_falling_cost().into_iter().collect();
                let events = costs.events.into_iter().filter(|&(_, count)| count > 0).collect();
                Context { parent: Some(next), site: Some(site), calls, cycles, overhead, events, ..Context::default() }
            }));
            next += 1;
        }
    }
    let called: u64 = contexts.iter().map(|context| context.cycles).sum();
    contexts.first_mut().into_iter().for_each(|root| root.cycles = report.totals.cycles.saturating_sub(called));
    contexts
}

impl Weight {
    pub fn name(self) -> &'static str {
        match self {
            Weight::Cycles => "cycles",
            Weight::Overhead => "overhead",
        }
    }

    pub fn other(self) -> Weight {
        if self == Weight::Cycles { Weight::Overhead } else { Weight::Cycles }
    }

    pub fn of(self, context: &Context) -> u64 {
        match self {
            Weight::Cycles => context.cycles,
            Weight::Overhead => context.overhead_cycles(),
        }
    }
}

impl<'a> CallTree<'a> {
    pub const SKETCH_NOTE: &'static str = "This report has no call tree, so the paths are pieced together from sites.";

    pub fn contexts_of(report: &'a Report) -> Cow<'a, [Context]> {
        if report.has_call_tree() { Cow::from(&report.call_tree) } else { sketch(report).into() }
    }

    pub fn new(report: &'a Report) -> CallTree<'a> {
        let contexts = CallTree::contexts_of(report);
        let weighed = [Weight::Cycles, Weight::Overhead].map(|weight| {
            let sums = inclusive(&contexts, |context| weight.of(context));
            let mut by_parent: Vec<usize> = (0..contexts.len()).collect();
            by_parent.sort_by_cached_key(|&node| (contexts[node].parent, Reverse(sums[node])));
            (sums, by_parent)
        });
        let mut burdens = vec![EnumMap::<Family, u64>::default(); contexts.len()];
        for (node, context) in contexts.iter().enumerate() {
            for end in [node].into_iter().chain(context.parent) {
                context.overhead.iter().for_each(|(&category, cycles)| burdens[end][Family::of(category)] += cycles);
            }
        }
        CallTree { report, contexts, weighed, burdens }
    }

    pub fn contexts(&self) -> &[Context] {
        &self.contexts
    }

    pub fn site(&self, node: usize) -> Option<&'a CallSite> {
        self.contexts[node].site.map(|site| &self.report.call_sites[site])
    }

    pub fn name(&self, node: usize) -> &str {
        self.report.name_of(&self.contexts[node])
    }

    /// Of the node and all beneath it. Overhead includes that of the calls that enter the node.
    pub fn weight(&self, node: usize, weight: Weight) -> u64 {
        self.weighed[weight as usize].0[node]
    }

    pub fn total(&self, weight: Weight) -> u64 {
        self.children(None, weight).iter().map(|&root| self.weight(root, weight)).sum()
    }

    /// By falling weight. The children of `None` are the roots.
    pub fn children(&self, parent: Option<usize>, weight: Weight) -> &[usize] {
        let all = &self.weighed[weight as usize].1;
        let rest = &all[all.partition_point(|&node| self.contexts[node].parent < parent)..];
        &rest[..rest.partition_point(|&node| self.contexts[node].parent == parent)]
    }

    /// From the node itself up to its root.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.contexts[node].parent)
    }

    /// What the calls into a node and out of it mostly pay for, if they are a tenth of its weight.
    pub fn main_burden(&self, node: usize, weight: Weight) -> Option<Family> {
        let is_dear = self.burdens[node].values().sum::<u64>() > self.weight(node, weight) / 10;
        self.burdens[node].into_iter().max_by_key(|&(_, cycles)| cycles).map(|(family, _)| family).filter(|_| is_dear)
    }

    pub fn describe(&self, node: usize) -> String {
        let [cycles, overhead] = [Weight::Cycles, Weight::Overhead].map(|weight| grouped(self.weight(node, weight)));
        let calls = |site: &CallSite| format!(", {} at {}", counted(self.contexts[node].calls, "call"), site.place());
        format!("{cycles} cycles, {overhead} of overhead{}", self.site(node).map_or_default(calls))
    }

    /// The flame graph of `tops`, depth first, without the nodes that weigh less than `least`.
    pub fn frames(&self, tops: &[usize], weight: Weight, least: u64) -> Vec<Frame> {
        let side_by_side = |nodes: &[usize], depth: usize, mut start: u64| -> Vec<Frame> {
            let weighed = nodes.iter().map(|&node| (node, self.weight(node, weight)));
            let frames = weighed.take_while(|&(_, weight)| weight >= least.max(1)).map(|(node, weight)| {
                start += weight;
                Frame { node, depth, start: start - weight, weight }
            });
            frames.collect()
        };
        let (mut waiting, mut frames) = (side_by_side(tops, 0, 0), Vec::new());
        waiting.reverse();
        while let Some(frame) = waiting.pop() {
            let children = side_by_side(self.children(Some(frame.node), weight), frame.depth + 1, frame.start);
            waiting.extend(children.into_iter().rev());
            frames.push(frame);
        }
        frames
    }
}

/// For each context, the sum of a figure over it and its descendants.
fn inclusive(contexts: &[Context], own: impl Fn(&Context) -> u64) -> Vec<u64> {
    let mut sums: Vec<u64> = contexts.iter().map(own).collect();
    for (node, context) in contexts.iter().enumerate().rev() {
        context.parent.inspect(|&parent| sums[parent] += sums[node]);
    }
    sums
}
