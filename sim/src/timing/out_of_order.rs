//! A core that reorders freely within a window, and so runs at the pace of its tightest bound.

use super::step::{Step, Values};
use super::{CYCLE, Pipeline};

/// After this many rounds, only chains that go round the loop still delay an instruction further.
const WARM_ROUNDS: u64 = 3;
const TIMED_ROUNDS: u64 = 4;

pub struct Core {
    pub pipeline: Pipeline,
    pub window: u64,
}

/// Runs a round with unlimited units, and gives the time at which its last result is ready.
fn flow(steps: &[Step], ready: &mut [u64; Values::COUNT]) -> u64 {
    let finish = |step: &Step| {
        let start = step.reads.iter().map(|value| ready[value]).max().unwrap_or(0);
        step.deliver(ready, start, step.latency);
        start + step.latency
    };
    steps.iter().map(finish).max().unwrap_or(0)
}

impl Core {
    pub fn time(&self, steps: &[Step], is_loop: bool) -> u64 {
        let Pipeline { width, units, taken_branch } = self.pipeline;
        let slots: u64 = steps.iter().map(Step::slots).sum();
        let mut load = vec![0; units];
        steps.iter().flat_map(|step| step.claims).flatten().for_each(|(unit, busy)| load[unit] += busy);
        let mut ready = [0; Values::COUNT];
        // The window holds as many such stretches as fit it, and their longest chains overlap.
        let longest_chain = flow(steps, &mut ready) * slots.min(self.window) / self.window;
        let throughput = load.into_iter().fold(longest_chain.max(slots * CYCLE / width), u64::max);
        if !is_loop {
            return throughput;
        }
        let mut after = |rounds: u64| {
            for _ in 0..rounds {
                flow(steps, &mut ready);
            }
            ready
        };
        let (before, then) = (after(WARM_ROUNDS - 1), after(TIMED_ROUNDS));
        let recurrence = then.iter().zip(before).map(|(then, before)| then.saturating_sub(before) / TIMED_ROUNDS);
        recurrence.fold(throughput.max(taken_branch), u64::max)
    }
}
