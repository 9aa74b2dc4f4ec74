//! A core that issues in program order, and stalls at the first instruction that lacks an operand or its unit.

use isa::Class;

use super::step::{Step, Values};
use super::{CYCLE, Pipeline};

const WARM_ROUNDS: u64 = 2;
/// Loops settle into patterns of one, two or four rounds.
const TIMED_ROUNDS: u64 = 4;

pub struct Core {
    pub pipeline: Pipeline,
    pub late_alu: u64,
    pub finishes_in_order: bool,
}

struct State {
    /// The start of the cycle in which instructions now issue, and how many have.
    cycle: u64,
    issued: u64,
    ready: [u64; Values::COUNT],
    /// The same for instructions that read their operands late.
    ready_late: [u64; Values::COUNT],
    /// When each unit will have done what it has been given.
    free: Vec<u64>,
    last_finish: u64,
}

impl Core {
    pub fn time(&self, steps: &[Step], is_loop: bool) -> u64 {
        let free = vec![0; self.pipeline.units];
        let mut state = State {
            cycle: 0,
            issued: 0,
            ready: [0; Values::COUNT],
            ready_late: [0; Values::COUNT],
            free,
            last_finish: 0,
        };
        let mut run = |rounds: u64| {
            (0..rounds).flat_map(|_| steps).for_each(|step| self.issue(&mut state, step));
            let issued = state.cycle + state.issued * CYCLE / self.pipeline.width;
            state.free.iter().copied().fold(issued, u64::max)
        };
        if !is_loop {
            return run(1);
        }
        let start = run(WARM_ROUNDS);
        ((run(TIMED_ROUNDS) - start) / TIMED_ROUNDS).max(self.pipeline.taken_branch)
    }

    fn issue(&self, state: &mut State, step: &Step) {
        let ready = |value| if step.late_reads.contains(value) { state.ready_late[value] } else { state.ready[value] };
        let in_turn = if self.finishes_in_order { state.last_finish.saturating_sub(step.latency) } else { 0 };
        let operands = step.reads.iter().map(ready).fold(in_turn, u64::max);
        // A unit of several pipes takes more work in the cycle in which it runs dry.
        let units = step.claims.iter().flatten().map(|&(unit, _)| state.free[unit] / CYCLE * CYCLE);
        let next_slot = if state.issued < self.pipeline.width { state.cycle } else { state.cycle + CYCLE };
        let start = units.fold(next_slot.max(operands.next_multiple_of(CYCLE)), u64::max);
        state.issued = step.slots() + if start == state.cycle { state.issued } else { 0 };
        (state.cycle, state.last_finish) = (start, state.last_finish.max(start + step.latency));
        step.claims.iter().flatten().for_each(|&(unit, busy)| state.free[unit] = state.free[unit].max(start) + busy);
        let head_start =
            if matches!(step.class, Class::Integer | Class::Multiply | Class::Load) { self.late_alu } else { 0 };
        step.deliver(&mut state.ready, start, step.latency);
        step.deliver(&mut state.ready_late, start, step.latency.saturating_sub(head_start));
    }
}
