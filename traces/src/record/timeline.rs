//! How the state of the vector unit changed during a run, in bounded memory.
//!
//! The time spent in each state is a running total, which is read at even intervals. When there are too many readings
//! every other one goes, and the rest are still exact. Threads take turns, so their times are laid end to end.

use std::collections::BTreeMap;

use enum_map::{Enum, EnumMap};
use isa::{Class, Cpu, Isa, Reg};

use super::Recorder;
use crate::code::Function;
use crate::ledger::TICKS_PER_CYCLE;

const MOST_READINGS: usize = 512;
const FIRST_INTERVAL: u64 = 128 * TICKS_PER_CYCLE;
/// This many changes of SME state are also kept one by one.
const MOST_CHANGES: usize = 4096;
/// A reading on RISC-V looks at counters. It may look at this many, and at one more for each `TICKS_PER_LOOK` run.
const FREE_LOOKS: u64 = 500_000;
const TICKS_PER_LOOK: u64 = 512 * TICKS_PER_CYCLE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Enum)]
pub enum Za {
    #[default]
    Off,
    Active,
    /// A lazy save is armed.
    Dormant,
    /// ZA is off, and its owner's data is in memory.
    Saved,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Enum)]
pub struct SmeState {
    pub is_streaming: bool,
    pub za: Za,
}

/// The part of `vtype` that says what a vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VectorShape {
    pub element_bits: u32,
    pub lmul_log2: i32,
}

/// Totals from the start of the run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub ticks: u64,
    /// The entry of the function that was running.
    pub function: u64,
    /// Changes of SME state, or `vsetvl` instructions.
    pub transitions: u64,
    pub sme_ticks: EnumMap<SmeState, u64>,
    pub vector_ticks: BTreeMap<VectorShape, u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// The last is at the end of the run.
    pub readings: Vec<Reading>,
    /// The first changes, each with its time.
    pub changes: Vec<(u64, SmeState)>,
}

/// What one run of a block adds to a reading on RISC-V.
struct Share {
    counter: u32,
    shape: VectorShape,
    ticks: u64,
    vsetvls: u64,
}

#[derive(Default)]
pub(super) struct Chronicle {
    timeline: Timeline,
    totals: Reading,
    state: SmeState,
    /// From the running thread's clock to the time of the run.
    offset: u64,
    thinnings: u32,
    next_reading: u64,
    /// For each function, the version that they were worked out for.
    shares: Vec<(u32, Vec<Share>)>,
    looks: u64,
}

impl Chronicle {
    #[inline]
    fn catch_up(&mut self, clock: u64) {
        let now = clock.wrapping_add(self.offset).max(self.totals.ticks);
        self.totals.sme_ticks[self.state] += now - self.totals.ticks;
        self.totals.ticks = now;
    }

    fn keep_reading(&mut self) {
        let readings = &mut self.timeline.readings;
        if readings.len() == MOST_READINGS {
            *readings = readings.drain(..).skip(1).step_by(2).collect();
            self.thinnings += 1;
        }
        readings.push(self.totals.clone());
    }
}

/// Code is lifted for one `vtype`, so block counts already hold the time under each, and no `vsetvl` need be watched.
fn shares(function: &Function) -> Vec<Share> {
    let mut shares: Vec<Share> = Vec::new();
    for block in &function.blocks {
        for (instruction, &ticks) in block.instructions.iter().zip(block.costs.iter()) {
            let Some((element_bits, lmul_log2)) = isa::riscv::shape(instruction.next_mode) else { continue };
            let (counter, shape) = (block.counter, VectorShape { element_bits, lmul_log2 });
            let (ticks, vsetvls) = (ticks.into(), (instruction.class == Class::VectorConfig).into());
            match shares.last_mut().filter(|last| (last.counter, last.shape) == (counter, shape)) {
                Some(last) => (last.ticks, last.vsetvls) = (last.ticks + ticks, last.vsetvls + vsetvls),
                None => shares.push(Share { counter, shape, ticks, vsetvls }),
            }
        }
    }
    shares
}

impl Recorder {
    /// Call it whenever PSTATE.SM, PSTATE.ZA or TPIDR2_EL0 may have changed.
    #[inline]
    pub(super) fn note_sme_state(&mut self, cpu: &Cpu) {
        let za = match (cpu[Reg::ZA_ENABLED] != 0, cpu[Reg::TPIDR2] != 0) {
            (true, true) => Za::Dormant,
            (true, false) => Za::Active,
            (false, _) if self.has_saved_za() => Za::Saved,
            (false, _) => Za::Off,
        };
        let (state, chronicle) = (SmeState { is_streaming: cpu[Reg::STREAMING] != 0, za }, &mut self.chronicle);
        if state != chronicle.state {
            chronicle.catch_up(self.stack.clock);
            chronicle.state = state;
            chronicle.totals.transitions += 1;
            if chronicle.timeline.changes.len() < MOST_CHANGES {
                chronicle.timeline.changes.push((chronicle.totals.ticks, state));
            }
        }
    }

    /// Call it before a thread runs, since the kernel may have changed the thread or its state. Gives the time, by the
    /// thread's clock, at which to pause.
    pub fn resume_timeline(&mut self, cpu: &Cpu) -> u64 {
        let chronicle = &mut self.chronicle;
        chronicle.offset = chronicle.totals.ticks.wrapping_sub(self.stack.clock);
        let wait = chronicle.next_reading.saturating_sub(chronicle.totals.ticks);
        self.note_sme_state(cpu);
        self.stack.clock + wait
    }

    /// Call it when a thread has stopped running. It takes a reading if one is due.
    pub fn pause_timeline(&mut self) {
        self.chronicle.catch_up(self.stack.clock);
        self.chronicle.totals.function = self.function(self.current()).entry.address;
        let now = self.chronicle.totals.ticks;
        if now < self.chronicle.next_reading {
            return;
        }
        if self.chronicle.looks <= FREE_LOOKS + now / TICKS_PER_LOOK {
            self.read_vector_time();
            self.chronicle.keep_reading();
        }
        // In the long run the interval follows the length of the run, even if readings were left out.
        let interval = (FIRST_INTERVAL << self.chronicle.thinnings).max(now / MOST_READINGS as u64);
        self.chronicle.next_reading = now + interval;
    }

    fn read_vector_time(&mut self) {
        let Isa::Riscv(_) = self.isa else { return };
        let Chronicle { totals, shares: known, looks, .. } = &mut self.chronicle;
        known.resize_with(self.functions.len(), Default::default);
        totals.transitions = 0;
        totals.vector_ticks.clear();
        for ((function, (contexts, _)), (version, known)) in self.functions.iter().zip(&self.uses).zip(known) {
            if *version != function.version {
                (*version, *known) = (function.version, shares(function));
            }
            *looks += 1 + (known.len() * contexts.len()) as u64;
            for share in known {
                let records = contexts.iter().map(|context| self.contexts[context.index()].record);
                let count: u64 = records.map(|record| self.arena[(record, share.counter)]).sum();
                totals.transitions += count * share.vsetvls;
                *totals.vector_ticks.entry(share.shape).or_default() += count * share.ticks;
            }
        }
    }

    /// The changes of SME state so far, or the `vsetvl` instructions until the last reading.
    pub fn transitions(&self) -> u64 {
        self.chronicle.totals.transitions
    }

    /// Ends the timeline.
    pub fn take_timeline(&mut self) -> Timeline {
        self.read_vector_time();
        let Chronicle { mut timeline, totals, .. } = std::mem::take(&mut self.chronicle);
        timeline.readings.retain(|reading| reading.ticks < totals.ticks);
        timeline.readings.push(totals);
        timeline
    }
}
