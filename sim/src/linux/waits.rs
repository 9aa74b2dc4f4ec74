//! What a thread can wait for, and whose turn it is.

use std::time::Duration;

use reports::StopKind;

use super::errno::*;
use super::signals::Interruption;
use super::threads::Threads;
use super::time::{END_OF_TIME, MONOTONIC, NANOSECONDS};
use super::{Ending, Process};

/// While the guest waits for the outside world, sim looks again this often, and the guest's time follows the host's.
const LOOKS_PER_SECOND: u32 = 1000;
/// Of `svc` and `ecall`.
pub const CALL_BYTES: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// For its next turn, with the answer that ended its wait.
    Ready(Option<Answer>),
    /// Until a deadline, if there is one.
    Waiting(Wait, Option<u64>),
    /// It is making the call again that it waits in, with the deadline of the first time.
    Repeating(Option<u64>),
    Exited,
}

/// `is_external` says that the file may become ready while no thread of the guest runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Futex {
        address: u64,
        mask: u32,
    },
    /// If it is interrupted, the time that is left is written to `remainder`.
    Sleep {
        remainder: u64,
    },
    Transfer {
        is_external: bool,
    },
    Poll {
        is_external: bool,
    },
    Signal,
}

impl Wait {
    /// Nothing wakes such a wait. Its system call is tried again on each turn.
    pub fn repeats_call(self) -> bool {
        matches!(self, Wait::Transfer { .. } | Wait::Poll { .. } | Wait::Signal)
    }

    fn is_external(self) -> bool {
        matches!(self, Wait::Transfer { is_external: true } | Wait::Poll { is_external: true })
    }
}

impl Threads {
    pub fn yield_turn(&mut self) -> Answer {
        self.current().state = State::Ready(None);
        Ok(0)
    }

    pub fn wait(&mut self, wait: Wait, deadline: Option<u64>) -> Answer {
        self.current().state = State::Waiting(wait, deadline);
        Ok(0)
    }
}

impl Process {
    /// Picks the thread whose turn it is. If none can run yet, lets time pass and returns false.
    pub(super) fn schedule(&mut self) -> Result<bool, Ending> {
        self.fire_timers();
        for _ in 0..self.threads.count() {
            self.rotate();
            if self.try_to_resume()? {
                return Ok(true);
            }
        }
        self.let_time_pass().map(|()| false)
    }

    fn let_time_pass(&mut self) -> Result<(), Ending> {
        let (mut next, mut is_external) = (self.signals.timers[0].map(|timer| timer.deadline), false);
        for thread in self.threads.all() {
            if let State::Waiting(wait, deadline) = thread.state {
                next = next.into_iter().chain(deadline).min();
                is_external |= wait.is_external();
            }
        }
        let (now, mut next) = (self.engine.now(), next.filter(|&next| next < END_OF_TIME));
        if is_external {
            std::thread::sleep(Duration::from_secs(1) / LOOKS_PER_SECOND);
            // Without a deadline no time passes, so that slow input gives the same report as quick input.
            let one_look = self.ticks_per_second() as u64 / u64::from(LOOKS_PER_SECOND);
            next = Some(next.map_or(now, |next| next.min(now + one_look)));
        }
        let deadlock = || match self.threads.count() {
            1 => "deadlock: the only thread waits, and nothing can wake it".to_owned(),
            count => format!("deadlock: all {count} threads are waiting"),
        };
        let next = next.ok_or_else(|| Ending::failed(StopKind::Deadlock, deadlock()))?;
        self.idle_until(next.max(now));
        Ok(())
    }

    fn try_to_resume(&mut self) -> Result<bool, Ending> {
        if let State::Waiting(wait, deadline) = self.threads.current().state {
            self.threads.current().state = self.end_of_wait(wait, deadline)?;
        }
        match self.threads.current().state {
            State::Waiting(..) | State::Exited => return Ok(false),
            State::Ready(Some(answer)) => {
                self.engine.core.cpu[self.engine.model.isa.abi().argument(0)] = encode(answer)
            }
            State::Ready(None) | State::Running | State::Repeating(_) => {}
        }
        self.threads.current().state = State::Running;
        Ok(true)
    }

    /// The next state of the current thread, which has been waiting.
    fn end_of_wait(&mut self, wait: Wait, deadline: Option<u64>) -> Result<State, Ending> {
        let (now, waiting) = (self.engine.now(), State::Waiting(wait, deadline));
        if wait.repeats_call() {
            self.threads.current().state = State::Repeating(deadline);
            self.system_call()?;
            if !self.threads.will_call_again() {
                return Ok(State::Ready(None));
            }
        }
        let answer = match (wait, self.interruption()) {
            (Wait::Transfer { .. }, Some(_)) if self.threads.current().sent > 0 => {
                Ok(std::mem::take(&mut self.threads.current().sent))
            }
            (Wait::Transfer { .. }, Some(Interruption::Restart)) => {
                self.engine.resume_at(self.engine.address() - CALL_BYTES)?;
                return Ok(State::Ready(None));
            }
            // Callers must expect to be woken for no reason, and then wait again.
            (Wait::Futex { .. }, Some(Interruption::Restart)) if deadline.is_none() => Ok(0),
            (Wait::Sleep { remainder }, Some(_)) => {
                let left = self.duration(deadline.unwrap_or(now).saturating_sub(now), NANOSECONDS);
                self.write_if_given(remainder, left).and(Err(EINTR))
            }
            (_, Some(_)) => Err(EINTR),
            _ if deadline.is_none_or(|deadline| now < deadline) => return Ok(waiting),
            (Wait::Futex { .. }, None) => Err(ETIMEDOUT),
            _ => Ok(0),
        };
        Ok(State::Ready(Some(answer)))
    }

    /// Waits until the `timespec` at `timeout` runs out, and then answers `on_timeout`.
    pub(super) fn wait_and_repeat(&mut self, wait: Wait, timeout: u64, on_timeout: Answer) -> Answer {
        let deadline = match self.threads.current().state {
            State::Repeating(deadline) => deadline,
            _ => self.deadline_if_given(MONOTONIC, false, timeout)?,
        };
        let has_run_out = deadline.is_some_and(|deadline| deadline <= self.engine.now());
        if has_run_out { on_timeout } else { self.threads.wait(wait, deadline) }
    }
}
