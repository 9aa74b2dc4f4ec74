//! What to change, and what it would save. All cycles here are estimates for the whole run.

mod build;
mod text;

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use traces::{Burden, Strategy};

use crate::SourceLine;

/// One strategy for one call site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub strategy: Strategy,
    /// Net of what the change adds, so it may be negative. The sites between the same two functions share the saving.
    pub saved_cycles: i64,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    /// Absent without debug information.
    pub line: Option<SourceLine>,
    pub text: String,
}

/// The advice for a whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outlook {
    /// Each change once, however many sites it serves, by falling saving.
    pub changes: Vec<Change>,
    /// The few that save most together.
    pub best: Combination,
    pub ruled_out: Vec<RuledOut>,
    /// By falling cost of their transitions.
    pub streaming_regions: Vec<StreamingRegion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub strategy: Strategy,
    /// The functions or calls that it applies to.
    pub subject: String,
    /// The sum of its effects.
    pub saved_cycles: i64,
    pub edits: Vec<Edit>,
    /// What the run cannot show, and the author must check.
    pub caveats: Vec<String>,
    /// The program may compute something else afterwards, so the change is never among the best.
    pub is_risky: bool,
    pub effects: Vec<Effect>,
}

/// What a change does to one kind of cost of the calls between two functions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub caller: String,
    pub callee: String,
    pub burden: Burden,
    /// Negative where the change adds cost.
    pub saved_cycles: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Combination {
    /// Positions in `changes`. No two of them overlap.
    pub changes: Vec<usize>,
    pub saved_cycles: i64,
}

/// A strategy that would apply, but for what the program did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuledOut {
    pub strategy: Strategy,
    pub caller: String,
    pub callee: String,
    pub reason: String,
    /// Where the program did it.
    pub line: Option<SourceLine>,
}

/// The code between entering streaming mode at one place and leaving it again, with all that it calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StreamingRegion {
    pub function: String,
    pub line: Option<SourceLine>,
    /// Exact: how often it was entered, the mode switches at its edges and within it, and its vector and matrix
    /// instructions.
    pub entries: u64,
    pub transitions: u64,
    pub operations: u64,
    /// Its mode switches, and the handling of ZA and the saves that come with them.
    pub transition_cycles: u64,
    pub work_cycles: u64,
    /// The same work on 128-bit AdvSIMD.
    pub cycles_without_sme: u64,
}

impl StreamingRegion {
    /// The operations for each entry below which the region does not pay, or `None` if no size would pay.
    pub fn break_even_operations(&self) -> Option<u64> {
        let gain = self.cycles_without_sme.checked_sub(self.work_cycles).filter(|&gain| gain > 0)?;
        let per_entry = self.operations as f64 / self.entries as f64;
        Some((per_entry * self.transition_cycles as f64 / gain as f64).ceil() as u64)
    }

    fn add(&mut self, other: &StreamingRegion) {
        self.entries += other.entries;
        self.transitions += other.transitions;
        self.operations += other.operations;
        self.transition_cycles += other.transition_cycles;
        self.work_cycles += other.work_cycles;
        self.cycles_without_sme += other.cycles_without_sme;
    }
}

impl Effect {
    fn key(&self) -> (&str, &str, Burden) {
        (&self.caller, &self.callee, self.burden)
    }
}

impl Change {
    /// Whether both act on the same cost, so that their savings cannot be added.
    pub fn overlaps(&self, other: &Change) -> bool {
        let mut own = self.effects.iter().filter(|effect| effect.burden != Burden::Work);
        own.any(|effect| other.effects.iter().any(|theirs| theirs.key() == effect.key()))
    }

    fn add(&mut self, other: &Change) {
        self.saved_cycles += other.saved_cycles;
        self.is_risky |= other.is_risky;
        let same = |a: &Effect, b: &Effect| a.key() == b.key();
        merge_lists(&mut self.effects, &other.effects, same, |a, b| a.saved_cycles += b.saved_cycles);
        merge_lists(&mut self.edits, &other.edits, PartialEq::eq, |_, _| ());
        merge_lists(&mut self.caveats, &other.caveats, PartialEq::eq, |_, _| ());
    }
}

fn merge_lists<T: Clone>(list: &mut Vec<T>, more: &[T], same: impl Fn(&T, &T) -> bool, add: impl Fn(&mut T, &T)) {
    for item in more {
        match list.iter_mut().find(|known| same(known, item)) {
            Some(known) => add(known, item),
            None => list.push(item.clone()),
        }
    }
}

impl Advice {
    /// Adds the advice that another run gave for the same site.
    pub fn merge(list: &mut Vec<Advice>, more: &[Advice]) {
        merge_lists(list, more, |a, b| a.strategy == b.strategy, |a, b| a.saved_cycles += b.saved_cycles);
        list.sort_by_key(|advice| Reverse(advice.saved_cycles));
    }
}

impl Outlook {
    const BEST_FEW: usize = 3;
    /// How many of the leading changes are tried in every combination.
    const CONTENDERS: usize = 12;

    /// What the chosen changes save together. Of two that overlap, only the better one counts.
    pub fn together(&self, chosen: impl IntoIterator<Item = usize>) -> Combination {
        let mut chosen: Vec<usize> = chosen.into_iter().filter(|&index| index < self.changes.len()).collect();
        chosen.sort_unstable();
        chosen.dedup();
        let mut combination = Combination::default();
        for index in chosen {
            if !combination.changes.iter().any(|&taken| self.changes[taken].overlaps(&self.changes[index])) {
                combination.changes.push(index);
                combination.saved_cycles += self.changes[index].saved_cycles;
            }
        }
        combination
    }

    /// Adds the advice of another run. What either run rules out is dropped.
    pub fn merge(&mut self, other: &Outlook) {
        let same = |a: &Change, b: &Change| (a.strategy, &a.subject) == (b.strategy, &b.subject);
        merge_lists(&mut self.changes, &other.changes, same, Change::add);
        merge_lists(&mut self.ruled_out, &other.ruled_out, PartialEq::eq, |_, _| ());
        let same = |a: &StreamingRegion, b: &StreamingRegion| (&a.function, &a.line) == (&b.function, &b.line);
        merge_lists(&mut self.streaming_regions, &other.streaming_regions, same, StreamingRegion::add);
        self.changes = std::mem::take(&mut self.changes)
            .into_iter()
            .filter(|change| {
                let mut gains = change.effects.iter().filter(|effect| effect.saved_cycles > 0);
                !gains.any(|effect| self.rules_out(change.strategy, &effect.caller, &effect.callee))
            })
            .collect();
        self.rank();
    }

    pub fn rules_out(&self, strategy: Strategy, caller: &str, callee: &str) -> bool {
        self.ruled_out.iter().any(|out| (out.strategy, &*out.caller, &*out.callee) == (strategy, caller, callee))
    }

    /// Puts the lists in order, and picks the best few.
    fn rank(&mut self) {
        self.changes.sort_by_key(|change| (Reverse(change.saved_cycles), change.edits.len()));
        self.streaming_regions.sort_by_key(|region| Reverse(region.transition_cycles));
        let most = self.changes.first().map_or(0, |change| change.saved_cycles);
        let is_worthwhile = |change: &Change| !change.is_risky && change.saved_cycles > (most / 100).max(0);
        let contenders = (0..self.changes.len()).filter(|&index| is_worthwhile(&self.changes[index]));
        let mut combinations = vec![Combination::default()];
        for index in contenders.take(Self::CONTENDERS) {
            let open = combinations.iter().filter(|combination| combination.changes.len() < Self::BEST_FEW);
            let grown: Vec<_> =
                open.map(|so_far| self.together(so_far.changes.iter().copied().chain([index]))).collect();
            combinations.extend(grown);
        }
        self.best = combinations.into_iter().min_by_key(|one| Reverse(one.saved_cycles)).unwrap_or_default();
    }
}
