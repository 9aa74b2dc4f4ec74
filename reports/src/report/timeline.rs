//! The state of the vector unit over a run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::{Reading, SmeState, TICKS_PER_CYCLE, VectorShape};

use super::Names;

/// The whole run, whatever `--only` names. Times are cycles from its start, with the turns of threads end to end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// About 500 at most, however long the run.
    pub slices: Vec<Slice>,
    /// The names that the slices refer to.
    pub functions: Vec<String>,
    pub lanes: Vec<Lane>,
    /// Until this time, the lanes list every change.
    pub exact_until: u64,
}

/// Its end, the changes of SME state or the `vsetvl` instructions in it, and the position in `functions` of the one
/// that was running at its end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slice(pub u64, pub u64, pub usize);

/// Streaming mode, ZA, or the vector configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lane {
    pub name: String,
    /// The run starts in the first.
    pub states: Vec<String>,
    /// For each slice, the cycles in each state.
    pub cycles: Vec<Vec<u64>>,
    /// A time, and the position in `states` of the state from then on.
    pub changes: Vec<(u64, usize)>,
}

fn cycles(ticks: u64) -> u64 {
    ticks.div_ceil(TICKS_PER_CYCLE)
}

impl Lane {
    /// `ticks` gives a reading's total for each state after the first, which has the rest.
    fn new(name: &str, states: Vec<String>, readings: &[Reading], ticks: impl Fn(&Reading, usize) -> u64) -> Lane {
        let mut before = &Reading::default();
        let slices = readings.iter().map(|reading| {
            let mut rest = cycles(reading.ticks) - cycles(before.ticks);
            let mut slice = vec![0; states.len()];
            for (state, share) in slice.iter_mut().enumerate().skip(1) {
                *share = cycles(ticks(reading, state)).saturating_sub(cycles(ticks(before, state))).min(rest);
                rest -= *share;
            }
            (slice[0], before) = (rest, reading);
            slice
        });
        Lane { name: name.to_owned(), cycles: slices.collect(), states, changes: Vec::new() }
    }

    fn of_sme(name: &str, states: &[&str], timeline: &traces::Timeline, part: fn(SmeState) -> usize) -> Lane {
        let ticks = |reading: &Reading, wanted| {
            reading.sme_ticks.iter().filter(|&(state, _)| part(state) == wanted).map(|(_, ticks)| ticks).sum()
        };
        let mut changes: Vec<(u64, usize)> = vec![(0, 0)];
        for &(ticks, state) in &timeline.changes {
            // A state that lasted no time is left out.
            changes.pop_if(|&mut (time, _)| time == cycles(ticks));
            if changes.last().is_none_or(|&(_, last)| last != part(state)) {
                changes.push((cycles(ticks), part(state)));
            }
        }
        let states = states.iter().map(|&state| state.to_owned()).collect();
        Lane { changes, ..Lane::new(name, states, &timeline.readings, ticks) }
    }

    fn of_vectors(readings: &[Reading], shapes: &[VectorShape]) -> Lane {
        let name = |shape: &VectorShape| match shape.lmul_log2 {
            whole @ 0.. => format!("e{} m{}", shape.element_bits, 1 << whole),
            fraction => format!("e{} mf{}", shape.element_bits, 1 << -fraction),
        };
        let states = ["none".to_owned()].into_iter().chain(shapes.iter().map(name)).collect();
        Lane::new("vtype", states, readings, |reading, state| {
            reading.vector_ticks.get(&shapes[state - 1]).copied().unwrap_or(0)
        })
    }
}

impl Timeline {
    pub(super) fn of(timeline: &traces::Timeline, names: &impl Names) -> Option<Timeline> {
        let last = timeline.readings.last().filter(|last| last.transitions > 0)?;
        let (lanes, exact_until) = match timeline.changes.last() {
            Some(&(last_kept, _)) => {
                let streaming = Lane::of_sme("streaming", &["off", "on"], timeline, |state| state.is_streaming.into());
                let za = Lane::of_sme("ZA", &["off", "active", "dormant", "saved"], timeline, |state| state.za as _);
                let is_whole = timeline.changes.len() as u64 == last.transitions;
                (vec![streaming, za], cycles(if is_whole { last.ticks } else { last_kept }))
            }
            None => {
                let used = last.vector_ticks.iter().filter(|&(_, &ticks)| ticks > 0).map(|(&shape, _)| shape);
                (vec![Lane::of_vectors(&timeline.readings, &used.collect::<Vec<_>>())], 0)
            }
        };
        let entries: BTreeSet<u64> = timeline.readings.iter().map(|reading| reading.function).collect();
        let places: BTreeMap<u64, usize> = entries.iter().copied().zip(0..).collect();
        let mut before = 0;
        let slices = timeline.readings.iter().map(|reading| {
            let transitions = reading.transitions - std::mem::replace(&mut before, reading.transitions);
            Slice(cycles(reading.ticks), transitions, places[&reading.function])
        });
        let functions = entries.iter().map(|&entry| names.function(entry)).collect();
        Some(Timeline { slices: slices.collect(), functions, lanes, exact_until })
    }

    pub fn end(&self) -> u64 {
        self.slices.last().map_or(0, |&Slice(end, ..)| end)
    }

    pub fn span_of(&self, slice: usize) -> Range<u64> {
        slice.checked_sub(1).map_or(0, |before| self.slices[before].0)..self.slices[slice].0
    }

    /// From a lane's change at position `first` on: the time until the next, and the state during it.
    pub fn stretches(&self, lane: &Lane, first: usize) -> impl Iterator<Item = (Range<u64>, usize)> {
        let ends = lane.changes.iter().skip(first + 1).map(|&(time, _)| time).chain([self.exact_until]);
        lane.changes.iter().skip(first).zip(ends).map(|(&(start, state), end)| (start..end, state))
    }

    pub(super) fn is_consistent(&self) -> bool {
        let fits = |lane: &Lane| {
            lane.cycles.len() == self.slices.len()
                && lane.cycles.iter().all(|slice| slice.len() == lane.states.len())
                && lane.changes.is_sorted()
                && lane.changes.iter().all(|&(time, state)| time <= self.exact_until && state < lane.states.len())
        };
        self.slices.is_sorted_by_key(|slice| slice.0)
            && self.slices.iter().all(|slice| slice.2 < self.functions.len())
            && self.lanes.iter().all(fits)
    }
}
