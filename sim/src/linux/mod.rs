//! The Linux process that a program expects. Its world is steady: time, randomness and scheduling follow the run alone.

mod address_space;
mod bare_metal;
mod calls;
mod described;
mod errno;
mod files;
mod folders;
mod futex;
mod io;
mod load;
mod mapped_files;
mod mapping;
mod paths;
mod pending;
#[cfg(test)]
mod random_calls;
mod signal_frames;
mod signals;
mod status;
mod streams;
mod threads;
mod time;
mod waits;
mod world;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};

use isa::{Cpu, Fault, Isa};
use reports::StopKind;
use traces::{Limit, TICKS_PER_CYCLE};

pub use load::Launch;
pub use streams::Streams;

use crate::engine::{Engine, Event};
use address_space::AddressSpace;
use files::Files;
use signals::Signals;
use threads::Threads;

/// How long a thread runs before others get a turn and the outside world is looked at.
const TURN_TICKS: u64 = 200_000 * TICKS_PER_CYCLE;
/// The last instructions before a limit are interpreted, so that the run stops exactly there.
const EXACT_TAIL: u64 = 1_000_000;

pub struct Process {
    pub engine: Engine,
    space: AddressSpace,
    files: Files,
    threads: Threads,
    signals: Signals,
    random: fastrand::Rng,
    cores: u32,
    limits: world::Limits,
    /// The ticks during which no thread ran.
    idle_ticks: u64,
    /// From the program's own name on.
    arguments: Vec<OsString>,
    auxiliary: Vec<u64>,
    semihosting_error: u64,
    pub printed: streams::Printed,
    pub refused: BTreeMap<String, u64>,
}

pub enum Ending {
    Exited(u8),
    Stopped { kind: StopKind, reason: String, exit_status: u8 },
}

impl Ending {
    /// The status when sim could not do its job.
    pub const FAILED: u8 = 125;

    fn failed(kind: StopKind, reason: impl ToString) -> Ending {
        Ending::Stopped { kind, reason: reason.to_string(), exit_status: Ending::FAILED }
    }
}

impl From<Limit> for Ending {
    fn from(limit: Limit) -> Ending {
        Ending::failed(StopKind::Limit, limit)
    }
}

/// What may end a run early, and who hears how it is going.
pub struct Supervision<'a> {
    pub max_instructions: Option<u64>,
    pub interrupted: &'a AtomicBool,
    pub on_turn: &'a mut dyn FnMut(&Engine),
}

/// Instructions are only counted by block, so the limit is approached by the clock, which cannot pass it early.
struct Countdown {
    limit: u64,
    /// The ticks that may pass before the count is looked at again.
    safe_ticks: u64,
    /// The exact number left, once it is small.
    left: Option<u64>,
}

impl Process {
    fn cpu(&mut self) -> &mut Cpu {
        &mut self.engine.core.cpu
    }

    /// With the vector lengths of the current thread.
    fn isa(&self) -> Isa {
        self.engine.model.isa.of_thread(&self.engine.core.cpu)
    }

    pub fn run(&mut self, supervision: Supervision) -> Ending {
        let ending = self.run_to_ending(supervision);
        match self.space.files.write_back(&mut self.engine.core.cpu.memory, &(0..isa::Memory::SIZE)) {
            Ok(()) => ending,
            Err(error) => Ending::failed(StopKind::Limit, format!("cannot write a shared mapping back: {error}")),
        }
    }

    fn run_to_ending(&mut self, supervision: Supervision) -> Ending {
        let mut countdown = supervision.max_instructions.map(|limit| Countdown { limit, safe_ticks: 0, left: None });
        loop {
            if supervision.interrupted.load(Ordering::Relaxed) {
                return Ending::Stopped {
                    kind: StopKind::Interrupted,
                    reason: "interrupted".into(),
                    exit_status: 128 + signals::SIGINT,
                };
            }
            (supervision.on_turn)(&self.engine);
            if let Err(ending) = self.take_turn(countdown.as_mut()) {
                return ending;
            }
        }
    }

    fn take_turn(&mut self, mut countdown: Option<&mut Countdown>) -> Result<(), Ending> {
        if !self.schedule()? {
            return Ok(());
        }
        let end_of_turn = self.engine.clock() + TURN_TICKS;
        while self.threads.is_running() && self.engine.clock() < end_of_turn {
            self.deliver_signals()?;
            match self.run_engine(end_of_turn, countdown.as_deref_mut()) {
                Event::SystemCall => self.system_call()?,
                Event::Deadline => {}
                Event::Fault(_) if self.engine.resume_if_changed()? => {}
                Event::Fault(fault @ Fault::Unimplemented { .. }) => {
                    return Err(Ending::failed(StopKind::Unimplemented, fault));
                }
                Event::Fault(fault) => self.raise_fault(fault)?,
                Event::OutOfInstructions => {
                    let limit = countdown.map_or(0, |countdown| countdown.limit);
                    return Err(Ending::failed(StopKind::Limit, format!("reached the limit of {limit} instructions")));
                }
                Event::Limit(limit) => return Err(limit.into()),
            }
        }
        self.look_for_mail()
    }

    fn run_engine(&mut self, end_of_turn: u64, countdown: Option<&mut Countdown>) -> Event {
        let (Some(countdown), start) = (countdown, self.engine.clock()) else {
            return self.engine.run(end_of_turn, None);
        };
        if countdown.left.is_none() && countdown.safe_ticks == 0 {
            let left = countdown.limit.saturating_sub(self.engine.core.recorder.instructions());
            countdown.left = (left <= 2 * EXACT_TAIL).then_some(left);
            countdown.safe_ticks = left.saturating_sub(EXACT_TAIL).saturating_mul(self.engine.model.least_ticks());
        }
        if countdown.left.is_some() {
            return self.engine.run(end_of_turn, countdown.left.as_mut());
        }
        let event = self.engine.run(end_of_turn.min(start.saturating_add(countdown.safe_ticks)), None);
        countdown.safe_ticks = countdown.safe_ticks.saturating_sub(self.engine.clock() - start);
        event
    }
}
