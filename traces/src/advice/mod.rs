//! Predicts what a change to the source would save, from the record of one run.
//!
//! Subtracting a call's overhead is no prediction: costs move as well as vanish. So each strategy is tried on a `draft`
//! of every function that it touches, which is then settled as a compiler would settle it.

pub(crate) mod draft;
mod prices;
mod regions;
mod strategy;
mod survey;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use isa::Mode;

pub use regions::{Region, Tally};
pub use strategy::{Burden, Strategy};
pub use survey::{Origins, Survey};

use crate::ledger::TICKS_PER_CYCLE;
use draft::Draft;
use draft::flow::{members, reach};
use trial::{Outcome, Trial};

const STREAMING: Mode = Mode(1);
/// The most pairs of caller and callee that get advice.
const COSTLY_PAIRS: usize = 24;
/// A pair is costly if its overhead is at least this share of the run, and this many cycles.
const COSTLY_SHARE: f64 = 0.001;
const COSTLY_CYCLES: u64 = 100;
/// What a call costs that is made less often lies in its callee, whose own calls get the advice.
const FEWEST_CALLS: u64 = 4;

/// Words about an instruction of the function at an entry, or about the function itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub function: u64,
    pub address: u64,
    pub text: String,
}

/// The entries of a caller and its callee.
pub type Pair = (u64, u64);

/// One change to the source, and what it would do to the whole run.
#[derive(Debug)]
pub struct Forecast {
    pub strategy: Strategy,
    pub subject: String,
    /// The calls that it is advice for. A change to several functions at once has none.
    pub serves: Vec<Pair>,
    pub edits: Vec<Note>,
    pub caveats: Vec<String>,
    pub is_risky: bool,
    /// Cycles saved.
    pub effects: BTreeMap<(Pair, Burden), i64>,
}

#[derive(Debug)]
pub struct Objection {
    pub strategy: Strategy,
    pub pair: Pair,
    pub reason: Note,
}

#[derive(Debug, Default)]
pub struct Forecasts {
    pub changes: Vec<Forecast>,
    pub objections: Vec<Objection>,
}

impl Forecast {
    fn new(strategy: Strategy, subject: String, serves: Vec<Pair>, trial: Trial) -> Forecast {
        // A trifle must not make two changes overlap, so it counts as work.
        let trifle = 0.01 * trial.effects.values().map(|ticks| ticks.abs()).sum::<f64>();
        let mut effects = BTreeMap::new();
        for ((caller, callee, burden), ticks) in trial.effects {
            let is_main = ticks.abs() >= trifle || serves.contains(&(caller, callee));
            *effects.entry(((caller, callee), if is_main { burden } else { Burden::Work })).or_default() +=
                (ticks / TICKS_PER_CYCLE as f64).round() as i64;
        }
        effects.retain(|_, cycles| *cycles != 0);
        let Trial { edits, caveats, is_risky, .. } = trial;
        Forecast { strategy, subject, serves, edits, caveats, is_risky, effects }
    }

    pub fn saved_cycles(&self) -> i64 {
        self.effects.values().sum()
    }
}

impl<'a> Survey<'a> {
    pub fn forecasts(&'a self) -> Forecasts {
        let (mut forecasts, mut wanted) = (Forecasts::default(), Vec::<(Strategy, Vec<Pair>)>::new());
        for pair in self.costly_pairs() {
            for strategy in self.strategies_for(pair) {
                // An edit to the callee is one change for all its callers.
                let is_to_caller = matches!(strategy, Strategy::Hoist | Strategy::Leaf);
                let is_same =
                    |known: &&mut (_, Vec<Pair>)| known.0 == strategy && known.1[0].1 == pair.1 && !is_to_caller;
                match wanted.iter_mut().find(is_same) {
                    Some((_, pairs)) => pairs.push(pair),
                    None => wanted.push((strategy, vec![pair])),
                }
            }
        }
        for (strategy, pairs) in wanted {
            match self.try_alone(strategy, pairs[0]) {
                Some((subject, Ok(trial))) => forecasts.changes.push(Forecast::new(strategy, subject, pairs, trial)),
                Some((_, Err(reason))) => {
                    forecasts.objections.extend(pairs.into_iter().map(|pair| Objection {
                        strategy,
                        pair,
                        reason: reason.clone(),
                    }));
                }
                None => {}
            }
        }
        let joint = self.joint_forecasts(&forecasts.changes);
        forecasts.changes.extend(joint);
        forecasts
    }

    /// By falling overhead.
    fn costly_pairs(&self) -> Vec<Pair> {
        let mut totals: BTreeMap<Pair, (u64, u64)> = BTreeMap::new();
        for site in &self.profile.sites {
            let (ticks, calls) = totals.entry((site.caller, site.callee)).or_default();
            (*ticks, *calls) = (*ticks + site.ledger.ticks.values().sum::<u64>(), *calls + site.calls);
        }
        let least = ((self.profile.ticks as f64 * COSTLY_SHARE) as u64).max(COSTLY_CYCLES * TICKS_PER_CYCLE);
        let mut pairs =
            Vec::from_iter(totals.into_iter().filter(|&(_, (ticks, calls))| ticks >= least && calls >= FEWEST_CALLS));
        pairs.sort_by_key(|&(_, (ticks, _))| std::cmp::Reverse(ticks));
        let is_open = |&(caller, callee): &Pair| !self.is_support(callee) && !self.origins.is_library(caller);
        pairs.into_iter().map(|(pair, _)| pair).filter(is_open).take(COSTLY_PAIRS).collect()
    }

    /// The strategies that act on something which these calls pay for.
    fn strategies_for(&self, (caller, callee): Pair) -> BTreeSet<Strategy> {
        use Strategy::*;
        let (mut found, is_library) = (BTreeSet::new(), self.origins.is_library(callee));
        let has = |test: fn(&Draft) -> bool| self.is_arm() && self.drafts(callee).any(|draft| test(&draft));
        let (is_locally_streaming, owns_za) = (has(|draft| draft.is_locally_streaming()), has(|draft| draft.owns_za()));
        for draft in self.drafts(caller) {
            let live = draft.live_slots();
            for (index, call) in draft.calls().filter(|(_, call)| call.reaches(callee)) {
                let (switches, saves) = (draft.is_bracketed(index), draft.is_in_span(index));
                let leaves_streaming = switches && draft.pieces[index].home == STREAMING;
                let spills = members(live[index]).any(|slot| !draft.slots[slot].is_scalar);
                let strategies = [
                    (Inline, call.is_direct && !is_library),
                    (Streaming, leaves_streaming || is_locally_streaming),
                    (StreamingCompatible, switches),
                    (SharedZa, saves || owns_za),
                    (AgnosticZa, saves && !owns_za),
                    (Hoist, switches || saves || is_locally_streaming),
                    (Leaf, leaves_streaming || saves || spills && !switches),
                    (VectorCc, spills && !switches && !draft.keeps_vectors(call)),
                ];
                found.extend(strategies.into_iter().filter_map(|(strategy, applies)| applies.then_some(strategy)));
            }
        }
        found
    }

    fn try_alone(&'a self, strategy: Strategy, (caller, callee): Pair) -> Option<(String, Outcome<Trial<'a>>)> {
        let (mut trial, call) = (Trial::new(self), || format!("{} -> {}", self.name(caller), self.name(callee)));
        match strategy {
            Strategy::Hoist => Some((call(), trial.hoist(caller, callee)?)),
            Strategy::Leaf => Some((call(), trial.leaf(caller, callee).map(|()| trial))),
            Strategy::Inline => Some(self.try_on(strategy, &BTreeSet::from([callee]))),
            // The targets of one pointer have one type.
            _ => {
                let beside = self.sites_into(callee).iter().flat_map(|site| self.sites_at(site.caller, site.address));
                Some(self.try_on(strategy, &beside.map(|site| site.callee).collect()))
            }
        }
    }

    fn try_on(&'a self, strategy: Strategy, functions: &BTreeSet<u64>) -> (String, Outcome<Trial<'a>>) {
        let (mut trial, mut names) =
            (Trial::new(self), Vec::from_iter(functions.iter().map(|&entry| self.name(entry))));
        let outcome =
            if strategy == Strategy::Inline { trial.inline(functions) } else { trial.attribute(strategy, functions) };
        names.sort();
        (names.join(", "), outcome.map(|()| trial))
    }

    /// A cost that several callees share, or that one would pass down to another, goes only if all of them change.
    fn joint_forecasts(&'a self, single: &[Forecast]) -> Vec<Forecast> {
        let mut families: BTreeMap<(Strategy, u64), (BTreeSet<u64>, i64)> = BTreeMap::new();
        for forecast in
            single.iter().filter(|one| !matches!(one.strategy, Strategy::Hoist | Strategy::Leaf) && !one.is_risky)
        {
            let (caller, callee) = forecast.serves[0];
            let (family, apart) = families.entry((forecast.strategy, caller)).or_default();
            let beneath = reach(callee, |entry| self.usual_callees(forecast.strategy, entry).into_iter());
            family.extend(beneath.into_iter().chain([callee]).filter(|&entry| entry != caller));
            *apart += forecast.saved_cycles().max(0);
        }
        let joint = families.into_iter().filter(|(_, (family, _))| (2..=COSTLY_PAIRS).contains(&family.len()));
        let joint = joint.filter_map(|((strategy, _), (family, apart))| {
            let (subject, outcome) = self.try_on(strategy, &family);
            Some(Forecast::new(strategy, subject, Vec::new(), outcome.ok()?))
                .filter(|joint| joint.saved_cycles() > apart + apart / 20)
        });
        joint.collect()
    }

    /// The user's functions that a function often calls, and to which a strategy could be extended.
    fn usual_callees(&'a self, strategy: Strategy, entry: u64) -> BTreeSet<u64> {
        let invocations: u64 = self.at(entry).map(|id| self.invocations(id)).sum();
        let usual = self.sites_in(entry).filter(|site| 20 * site.calls >= invocations && !self.is_support(site.callee));
        let callees: BTreeSet<u64> = usual.map(|site| site.callee).collect();
        // Inlining a whole tree of scalar code is the compiler's business.
        let pays_for_state = |site: &&crate::CallSite| site.ledger.events.values().any(|&count| count > 0);
        let is_worthwhile = strategy != Strategy::Inline || self.sites_into(entry).iter().any(pays_for_state);
        callees
            .into_iter()
            .filter(|&callee| is_worthwhile && self.try_on(strategy, &BTreeSet::from([callee])).1.is_ok())
            .collect()
    }
}
