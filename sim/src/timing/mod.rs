//! Turns a CPU model into prices: of one instruction alone, and of instructions that overlap.

mod branches;
mod caches;
mod in_order;
mod out_of_order;
mod rules;
mod stalls;
mod step;
mod working_set;

pub use stalls::Stalls;
pub use working_set::Touched;

use anyhow::{Result, ensure};
use isa::{Instruction, Isa};
use traces::{Stretch, TICKS_PER_CYCLE, Waits};

use crate::model::{Description, Setting};
use rules::Rules;
use step::Step;

/// Keeps the ticks of a block within 32 bits.
const MOST_TICKS: u32 = 1 << 22;
const CYCLE: u64 = TICKS_PER_CYCLE;

fn ticks(cycles: f64) -> u32 {
    ((cycles * CYCLE as f64).round() as u32).min(MOST_TICKS)
}

/// What both kinds of core have.
struct Pipeline {
    width: u64,
    units: usize,
    taken_branch: u64,
}

enum Core {
    /// Nothing overlaps.
    Serial,
    InOrder(in_order::Core),
    OutOfOrder(out_of_order::Core),
}

pub struct Timing {
    core: Core,
    rules: Rules,
    /// The ticks of one issue slot.
    slot: u32,
    pub follows_vl: bool,
    pub waits: Waits,
}

impl Timing {
    pub fn new(description: &Description, isa: Isa) -> Result<Timing> {
        let rules = Rules::new(description, isa)?;
        let time = |setting| u64::from(ticks(description.setting(setting)));
        let is_set = |setting| description.setting(setting) != 0.0;
        let [width, window] = [Setting::IssueWidth, Setting::Window].map(|count| description.setting(count) as u64);
        ensure!(width <= CYCLE, "issue-width must be at most {CYCLE}");
        let pipeline = Pipeline { width, units: rules.units(), taken_branch: time(Setting::TakenBranch) };
        let core = match (width, window) {
            (0, _) => Core::Serial,
            (_, 0) => Core::InOrder(in_order::Core {
                pipeline,
                late_alu: time(Setting::LateAlu),
                finishes_in_order: is_set(Setting::FinishesInOrder),
            }),
            _ => Core::OutOfOrder(out_of_order::Core { pipeline, window }),
        };
        let waits = Waits {
            flush: description.flush.as_ref().map_or(0, |flush| ticks(flush.0.cycles.at(1)).into()),
            round_trip: time(Setting::UnitRoundTrip),
            drain: time(Setting::UnitDrain),
            memory_hazard: time(Setting::MemoryHazard),
            stack_hazard: time(Setting::StackHazard),
            line_transfer: time(Setting::LineTransfer),
        };
        let slot = CYCLE.checked_div(width).map_or_else(|| rules.cheapest().max(1), |slot| slot as u32);
        Ok(Timing { core, rules, slot, follows_vl: is_set(Setting::FollowsVl), waits })
    }

    pub fn least_ticks(&self) -> u32 {
        self.slot
    }

    /// The price of an instruction that overlaps with nothing and waits for nothing: its reciprocal throughput.
    pub fn ticks(&self, instruction: &Instruction) -> u32 {
        self.rules.cost(instruction, instruction.work.subclass, Stretch::FULL).ticks.max(self.slot)
    }

    /// Shares the time of a stretch among its instructions: an issue slot each, and the rest by what each needs alone.
    pub fn schedule(&self, stretch: &Stretch) -> Vec<u32> {
        let steps = Step::all(&self.rules, stretch);
        let slot = u64::from(self.slot);
        let total = match &self.core {
            Core::Serial => return steps.iter().map(|step| step.busy.max(slot) as u32).collect(),
            Core::InOrder(core) => core.time(&steps, stretch.is_loop),
            Core::OutOfOrder(core) => core.time(&steps, stretch.is_loop),
        };
        let weight = |step: &Step| step.busy.max(slot);
        let mut ticks_left = total.saturating_sub(slot * steps.len() as u64);
        let mut weight_left: u64 = steps.iter().map(weight).sum();
        let share = |step: &Step| {
            let share = ticks_left * weight(step) / weight_left;
            (ticks_left, weight_left) = (ticks_left - share, weight_left - weight(step));
            (slot + share).min(MOST_TICKS.into()) as u32
        };
        steps.iter().map(share).collect()
    }
}
