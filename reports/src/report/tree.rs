//! The call tree: each function once for every chain of calls that reached it.

use std::collections::BTreeMap;

use enum_map::EnumMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::{Category, Event, Ledger, Profile, TICKS_PER_CYCLE};

use super::{Names, Report};

/// A function, as reached by one chain of calls. Fields that would be null or empty are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    /// A position in `call_tree`. A thread's first function has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<usize>,
    /// The position in `call_sites` of the call that enters it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<usize>,
    /// Its name, if it has no site to give one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    pub calls: u64,
    /// In the function itself. Those of all contexts add up to the totals.
    pub instructions: u64,
    pub cycles: u64,
    /// Its part of its site's cycles of overhead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overhead: BTreeMap<Category, u64>,
    /// Its part of its site's events.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub events: BTreeMap<Event, u64>,
    /// Contexts that it calls and that are not its children: recursion goes back to an ancestor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejoins: Vec<usize>,
}

impl Context {
    pub fn overhead_cycles(&self) -> u64 {
        self.overhead.values().sum()
    }
}

/// Takes the whole cycles out of `rest + ticks`, so that no fraction is lost from a sum.
fn whole_cycles(rest: &mut u64, ticks: u64) -> u64 {
    let ticks = *rest + ticks;
    *rest = ticks % TICKS_PER_CYCLE;
    ticks / TICKS_PER_CYCLE
}

pub(super) fn contexts(profile: &Profile, names: &impl Names) -> Vec<Context> {
    let mut kept = 0..;
    let is_kept = |node: &traces::Node| node.is_selected || node.ledger != Ledger::default();
    let places: Vec<Option<usize>> = profile.tree.iter().map(|node| is_kept(node).then(|| kept.next())?).collect();
    // The total of cycles is rounded up, and each site's overhead down.
    let mut cycles_rest = TICKS_PER_CYCLE - 1;
    let mut overhead_rests = vec![EnumMap::<Category, u64>::default(); profile.sites.len() + 1];
    let contexts = profile.tree.iter().filter(|node| is_kept(node)).map(|node| {
        let rests = &mut overhead_rests[node.site.unwrap_or(profile.sites.len())];
        let overhead = node.ledger.ticks.map(|category, ticks| whole_cycles(&mut rests[category], ticks));
        let (instructions, ticks) = if node.is_selected { (node.own_instructions, node.own_ticks) } else { (0, 0) };
        Context {
            parent: node.parent.and_then(|parent| places[parent]),
            site: node.site,
            function: node.site.is_none().then(|| names.function(node.function)),
            calls: node.calls,
            instructions,
            cycles: whole_cycles(&mut cycles_rest, ticks),
            overhead: overhead.into_iter().filter(|&(_, cycles)| cycles > 0).collect(),
            events: node.ledger.events.into_iter().filter(|&(_, count)| count > 0).collect(),
            rejoins: node.rejoins.iter().filter_map(|&callee| places[callee]).collect(),
        }
    });
    contexts.collect()
}

impl Report {
    /// The function of one of its contexts.
    pub fn name_of<'a>(&'a self, context: &'a Context) -> &'a str {
        let callee = context.site.map(|site| self.call_sites[site].callee.as_str());
        callee.or(context.function.as_deref()).unwrap_or_default()
    }
}
