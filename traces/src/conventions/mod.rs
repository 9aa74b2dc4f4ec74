//! Compares calling conventions for RVV: for one signature, and for all the calls of a run.
//!
//! A run shows which vectors were live across each call, and how many registers each function needed. Each convention
//! is then given those same needs, and they are placed in its registers as a compiler would place them.

mod convention;
mod demand;
mod signature;

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;

use isa::Mode;

pub use convention::{CallingConvention, Placement, VectorRegisters};
pub use signature::{Parameter, Signature, SignatureError, VectorType};

use crate::advice::Survey;
use crate::advice::draft::Draft;
use crate::advice::draft::slots::{Pool, groups};
use demand::{Demand, Value};

/// The vector traffic of a run under one convention.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Counted once, though it is both stored and loaded.
    pub argument_bytes: f64,
    /// Stored and loaded, by callers and by callees.
    pub spill_bytes: f64,
    pub save_bytes: f64,
    pub ticks: f64,
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Traffic>>(parts: I) -> Traffic {
        parts.fold(Traffic::default(), |a, b| Traffic {
            argument_bytes: a.argument_bytes + b.argument_bytes,
            spill_bytes: a.spill_bytes + b.spill_bytes,
            save_bytes: a.save_bytes + b.save_bytes,
            ticks: a.ticks + b.ticks,
        })
    }
}

/// The functions that keep a convention's callee-saved registers. The others keep none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keepers {
    /// Those that keep the psABI's in this build.
    AsBuilt,
    All,
}

/// The calls of a run, ready to be priced under any convention.
pub struct Workload {
    demands: Vec<Demand>,
    /// By entry, with the calls that each took.
    signatures: BTreeMap<u64, (Signature, f64)>,
    /// The functions that keep callee-saved vectors in this build.
    keepers: BTreeSet<u64>,
    /// How many of the signatures come from code, for want of debug information.
    pub inferred: usize,
    register_bytes: f64,
    /// The ticks of a store and of a load, by the number of registers.
    prices: [[f64; 2]; 9],
}

impl Workload {
    /// `declared` gives the signature of the function at an entry.
    pub fn new(survey: &Survey, mut declared: impl FnMut(u64) -> Option<Signature>) -> Workload {
        let mut workload = Workload {
            demands: Vec::new(),
            signatures: BTreeMap::new(),
            keepers: BTreeSet::new(),
            inferred: 0,
            register_bytes: survey.isa().lengths().vector as f64,
            prices: std::array::from_fn(|size| survey.prices.spill(Mode::default(), size as u32)),
        };
        for id in survey.all() {
            let entry = survey.function(id).entry.address;
            let is_variant = survey.is_variant(entry);
            workload.keepers.extend(survey.keeps_vectors(entry).then_some(entry));
            let mut instructions = survey.executed(id).flat_map(|block| block.instructions.iter());
            if !is_variant && !instructions.any(|one| one.class.is_vector()) {
                continue;
            }
            let draft = Draft::new(survey, id, 1.0);
            if is_variant {
                let signature = declared(entry).unwrap_or_else(|| {
                    workload.inferred += 1;
                    demand::infer_signature(&draft)
                });
                workload.signatures.entry(entry).or_insert((signature, 0.0)).1 += draft.invocations;
            }
            let demand = Demand::of(&draft);
            workload.keepers.extend(demand.calls.iter().filter(|call| call.keeps_vectors).map(|call| call.callee));
            workload.demands.push(demand);
        }
        workload.pin_values();
        workload
    }

    /// A value that was spilled although the psABI had a register for it was spilled for another reason than calls.
    fn pin_values(&mut self) {
        let saved = CallingConvention::psabi().callee_saved.0;
        for demand in &mut self.demands {
            demand.values.sort_by_key(|value| value.was_spilled);
            let places = place_values(&demand.values, |call| if demand.calls[call].keeps_vectors { saved } else { 0 });
            demand
                .values
                .iter_mut()
                .zip(places)
                .for_each(|(value, place)| value.is_pinned = value.was_spilled && place != 0);
            demand.values.sort_by(|a, b| (b.stores + b.loads).total_cmp(&(a.stores + a.loads)));
        }
    }

    /// Stores and loads of one group, as bytes and ticks.
    fn moves(&self, size: u32, stores: f64, loads: f64) -> (f64, f64) {
        let [store, load] = self.prices[size.min(8) as usize];
        (f64::from(size) * self.register_bytes * (stores + loads), stores * store + loads * load)
    }

    pub fn traffic(&self, convention: &CallingConvention, keepers: Keepers) -> Traffic {
        let (mut carriers, mut parts) = (BTreeMap::new(), Vec::new());
        for (&entry, (signature, calls)) in &self.signatures {
            let placement = convention.place(signature);
            carriers.insert(entry, placement.all().flatten().fold(0, |all, registers| all | registers.0));
            let vectors = signature.parameters.iter().chain(&signature.result).zip(placement.all());
            parts.extend(vectors.filter(|(_, place)| place.is_none()).map(|(vector, _)| {
                let (bytes, ticks) = self.moves(vector.kind.registers().into(), *calls, *calls);
                Traffic { argument_bytes: bytes / 2.0, ticks, ..Traffic::default() }
            }));
        }
        let kept_by = |entry: u64| match keepers == Keepers::All || self.keepers.contains(&entry) {
            true => convention.callee_saved.0 & !carriers.get(&entry).unwrap_or(&0),
            false => 0,
        };
        parts.into_iter().chain(self.demands.iter().map(|demand| self.traffic_of(demand, kept_by))).sum()
    }

    fn traffic_of(&self, demand: &Demand, kept_by: impl Fn(u64) -> u32) -> Traffic {
        let places = place_values(&demand.values, |call| kept_by(demand.calls[call].callee));
        let spills = demand.values.iter().zip(&places).filter(|&(_, &place)| place == 0).map(|(value, _)| {
            let (spill_bytes, ticks) = self.moves(value.size, value.stores, value.loads);
            Traffic { spill_bytes, ticks, ..Traffic::default() }
        });

        let (own, holds) = (kept_by(demand.entry), places.iter().fold(0, |all, place| all | place));
        let used = own & (holds | take_temporaries(demand, own, holds));
        let exposed = |callee: u64| own & !kept_by(callee);
        let is_exposed_unseen = demand.saves_for_others && demand.calls.iter().all(|call| call.keeps_vectors);
        let destroyed =
            demand.calls.iter().fold(if is_exposed_unseen { own } else { 0 }, |all, call| all | exposed(call.callee));
        let exposures: f64 = demand.calls.iter().filter(|call| exposed(call.callee) != 0).map(|call| call.count).sum();
        // A function that saves only for the sake of its calls does so on the paths that make them.
        let runs = demand.saving_runs.unwrap_or(if used == 0 {
            exposures.min(demand.invocations)
        } else {
            demand.invocations
        });
        let saves = groups(used | destroyed).into_iter().map(|size| {
            let (save_bytes, ticks) = self.moves(size, runs, runs);
            Traffic { save_bytes, ticks, ..Traffic::default() }
        });
        spills.chain(saves).sum()
    }

    /// For each number of callee-saved registers from none to all but v0, the cheapest set for all functions to keep.
    ///
    /// Groups are aligned, so scattered sets hold less than runs do. Those tried end each bank of eight with a run.
    pub fn curve(&self, convention: &CallingConvention) -> Vec<(VectorRegisters, Traffic)> {
        let runs =
            |bank: u32| (0..=8 - u32::from(bank == 0)).map(move |length| (0xff00u32 >> length & 0xff) << (8 * bank));
        let extend = |sets: Vec<u32>, bank| runs(bank).flat_map(|run| sets.iter().map(move |set| set | run)).collect();
        // Of sets that cost the same, the first wins, so the banks that carry arguments come last.
        let sets: Vec<u32> = [3, 0, 2, 1].into_iter().fold(vec![0], extend);
        let (mut trial, mut best) = (convention.clone(), BTreeMap::<u32, (VectorRegisters, Traffic)>::new());
        for set in sets {
            trial.callee_saved = VectorRegisters(set);
            let traffic = self.traffic(&trial, Keepers::All);
            if best.get(&set.count_ones()).is_none_or(|(_, known)| traffic.ticks < known.ticks) {
                best.insert(set.count_ones(), (trial.callee_saved, traffic));
            }
        }
        best.into_values().collect()
    }
}

/// Gives each value in turn registers that all its calls keep, or none. Values that cross one call cannot share.
fn place_values(values: &[Value], kept_at: impl Fn(usize) -> u32) -> Vec<u32> {
    let mut taken: BTreeMap<usize, u32> = BTreeMap::new();
    let place = |value: &Value| {
        let free =
            value.crosses.iter().fold(u32::MAX, |free, &call| free & kept_at(call) & !taken.get(&call).unwrap_or(&0));
        let place = Pool(free).take(value.size).filter(|_| !value.is_pinned && !value.crosses.is_empty()).unwrap_or(0);
        value.crosses.iter().for_each(|&call| *taken.entry(call).or_default() |= place);
        place
    };
    values.iter().map(place).collect()
}

/// The registers of a function's temporaries. A compiler takes callee-saved ones only when the others have run out.
fn take_temporaries(demand: &Demand, saved: u32, holds: u32) -> u32 {
    let (mut scratch, mut dear) = (Pool(!saved & !holds & !1), Pool(!holds & !1));
    let (mut taken, mut left) = (0, demand.temporaries);
    while left > 0 {
        let size = demand.largest_group.min(1 << left.ilog2());
        // The group that holds v0 is the last resort.
        let group = scratch.take(size).or_else(|| dear.take(size)).unwrap_or(VectorRegisters::span(0, size - 1).0);
        dear.0 &= !group;
        (taken, left) = (taken | group, left - size);
    }
    taken
}
