//! Guest threads. They take turns on one host thread, in an order that only simulated time decides.

use std::collections::VecDeque;
use std::time::Duration;

use isa::{Isa, Reg, VectorFile};
use reports::StopKind;
use traces::Stack;

use super::errno::*;
use super::signals::ThreadSignals;
use super::{Ending, Process, world};
use crate::engine::Position;

const MOST_THREADS: usize = 1024;
/// How long the host sleeps when every thread waits for a file.
const FILE_POLL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    /// It has given up the rest of its turn.
    Ready,
    Waiting {
        futex: Option<(u64, u32)>,
        deadline: Option<u64>,
        on_timeout: Answer,
    },
    /// Its system call is tried again on each turn.
    Polling {
        deadline: Option<u64>,
    },
    Exited,
}

/// What the engine holds for the running thread.
struct Parked {
    regs: [u64; Reg::COUNT],
    vectors: Box<VectorFile>,
    stack: Stack,
    position: Position,
}

pub struct Thread {
    pub id: u64,
    pub signals: ThreadSignals,
    state: State,
    /// How its wait ended.
    answer: Option<Answer>,
    /// Cleared and woken when the thread exits, which is how it is joined.
    tid_address: u64,
    parked: Option<Parked>,
}

impl Thread {
    fn wake(&mut self, answer: Answer) {
        (self.state, self.answer) = (State::Ready, Some(answer));
    }
}

/// The running thread is first.
pub struct Threads {
    queue: VecDeque<Thread>,
    last_id: u64,
}

impl Threads {
    pub fn new() -> Threads {
        let first = Thread {
            id: world::PROCESS,
            signals: ThreadSignals::default(),
            state: State::Running,
            answer: None,
            tid_address: 0,
            parked: None,
        };
        Threads { queue: [first].into(), last_id: world::PROCESS }
    }

    pub fn current(&mut self) -> &mut Thread {
        &mut self.queue[0]
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Thread> {
        self.queue.iter_mut()
    }

    pub fn count(&self) -> usize {
        self.queue.len()
    }

    pub fn is_running(&self) -> bool {
        self.queue[0].state == State::Running
    }

    pub fn will_call_again(&self) -> bool {
        matches!(self.queue[0].state, State::Polling { .. })
    }

    pub fn set_tid_address(&mut self, address: u64) -> Answer {
        self.current().tid_address = address;
        Ok(self.current().id)
    }

    pub fn yield_turn(&mut self) -> Answer {
        self.current().state = State::Ready;
        Ok(0)
    }

    pub fn wait(&mut self, futex: Option<(u64, u32)>, deadline: Option<u64>, on_timeout: Answer) -> Answer {
        self.current().state = State::Waiting { futex, deadline, on_timeout };
        Ok(0)
    }

    pub fn wait_for_files(&mut self, deadline: Option<u64>) -> Answer {
        self.current().state = State::Polling { deadline };
        Ok(0)
    }

    /// Wakes up to `count` threads, and moves up to `moved.1` more to another futex.
    fn wake(&mut self, address: u64, mask: u32, count: u32, moved: (u64, u32)) -> u64 {
        let mut found = 0;
        for thread in &mut self.queue {
            if let State::Waiting { futex: Some((waited, bits)), .. } = &mut thread.state
                && (*waited == address && *bits & mask != 0 && found < u64::from(count) + u64::from(moved.1))
            {
                if found < count.into() {
                    thread.wake(Ok(0))
                } else {
                    *waited = moved.0
                }
                found += 1;
            }
        }
        found
    }
}

impl Process {
    /// Exchanges the engine's thread with a parked one. The guest's time goes on.
    fn exchange(&mut self, parked: &mut Parked) {
        let (now, core) = (self.engine.now(), &mut *self.engine.core);
        std::mem::swap(&mut core.cpu.regs, &mut parked.regs);
        std::mem::swap(&mut core.cpu.vectors, &mut *parked.vectors);
        std::mem::swap(&mut core.recorder.stack, &mut parked.stack);
        std::mem::swap(&mut self.engine.position, &mut parked.position);
        core.cpu[Reg::RESERVATION] = 0;
        self.engine.set_now(now);
    }

    /// Makes the next thread of the queue the current one.
    fn rotate(&mut self) {
        self.threads.queue.rotate_left(1);
        let Some(mut parked) = self.threads.current().parked.take() else { return };
        self.exchange(&mut parked);
        self.engine.core.recorder.refresh_frames();
        self.threads.queue.pop_back_if(|previous| {
            previous.parked = Some(parked);
            previous.state == State::Exited
        });
    }

    /// Picks the thread whose turn it is. If none can run yet, lets time pass and returns false.
    pub(super) fn schedule(&mut self) -> Result<bool, Ending> {
        for _ in 0..self.threads.count() {
            self.rotate();
            if self.try_to_resume()? {
                return Ok(true);
            }
        }
        let deadlines = self.threads.queue.iter().filter_map(|thread| match thread.state {
            State::Waiting { deadline, .. } | State::Polling { deadline } => deadline,
            _ => None,
        });
        let polls = self.threads.queue.iter().any(|thread| matches!(thread.state, State::Polling { .. }));
        match deadlines.min() {
            Some(deadline) => self.engine.set_now(deadline.max(self.engine.now())),
            None if polls => std::thread::sleep(FILE_POLL),
            None => {
                return Err(Ending::failed(
                    StopKind::Deadlock,
                    format!("deadlock: all {} threads are waiting", self.threads.count()),
                ));
            }
        }
        Ok(false)
    }

    fn try_to_resume(&mut self) -> Result<bool, Ending> {
        let (now, is_signalled, thread) = (self.engine.now(), self.has_signal_to_take(), self.threads.current());
        match thread.state {
            State::Waiting { .. } | State::Polling { .. } if is_signalled => thread.wake(Err(EINTR)),
            State::Waiting { deadline: Some(deadline), on_timeout, .. } if deadline <= now => thread.wake(on_timeout),
            State::Polling { deadline: Some(deadline) } if deadline <= now => thread.wake(Ok(0)),
            State::Waiting { .. } | State::Exited => return Ok(false),
            polling @ State::Polling { .. } => {
                thread.state = State::Running;
                self.system_call()?;
                if self.threads.will_call_again() {
                    self.threads.current().state = polling;
                    return Ok(false);
                }
            }
            State::Running | State::Ready => {}
        }
        self.threads.current().state = State::Running;
        if let Some(answer) = self.threads.current().answer.take() {
            self.engine.core.cpu[self.engine.model.isa.abi().argument(0)] = encode(answer);
        }
        Ok(true)
    }

    pub(super) fn clone(&mut self, [flags, stack_pointer, parent_tid, tls, child_tid, _]: [u64; 6]) -> Answer {
        const THREAD: u64 = 0x1_0000;
        const SET_TLS: u64 = 0x8_0000;
        const PARENT_SET_TID: u64 = 0x10_0000;
        const CHILD_CLEAR_TID: u64 = 0x20_0000;
        const CHILD_SET_TID: u64 = 0x100_0000;
        if flags & THREAD == 0 {
            return self.refuse("fork", EPERM);
        }
        if self.threads.count() == MOST_THREADS {
            return self.refuse(&format!("clone beyond {MOST_THREADS} threads"), EAGAIN);
        }
        let (id, isa, address) = (self.threads.last_id + 1, self.engine.model.isa, self.engine.address());
        let if_set = |flag: u64, address| if flags & flag != 0 { address } else { 0 };
        self.write_if_given(if_set(PARENT_SET_TID, parent_tid), id as u32)?;
        self.write_if_given(if_set(CHILD_SET_TID, child_tid), id as u32)?;
        let cpu = &self.engine.core.cpu;
        let mut child = Parked {
            regs: cpu.regs,
            vectors: Box::new(cpu.vectors.clone()),
            stack: Stack::new(),
            position: self.engine.position,
        };
        child.regs[isa.abi().argument(0).index()] = 0;
        for (reg, value) in [(isa.abi().stack_pointer, stack_pointer), (isa.abi().thread_pointer, if_set(SET_TLS, tls))]
        {
            if value != 0 {
                child.regs[reg.index()] = value;
            }
        }
        if let Isa::A64(_) = isa {
            // A lazy save belongs to the thread that armed it.
            (child.regs[Reg::ZA_ENABLED.index()], child.regs[Reg::TPIDR2.index()]) = (0, 0);
        }
        self.exchange(&mut child);
        let started = self.engine.start_thread(address);
        self.exchange(&mut child);
        started.map_err(|_| EAGAIN)?;
        let (signals, tid_address) = (self.threads.current().signals.inherited(), if_set(CHILD_CLEAR_TID, child_tid));
        self.threads.queue.push_back(Thread {
            id,
            signals,
            state: State::Ready,
            answer: None,
            tid_address,
            parked: Some(child),
        });
        self.threads.last_id = id;
        Ok(id)
    }

    pub(super) fn exit_thread(&mut self, status: u8) -> Result<(), Ending> {
        if self.threads.count() == 1 {
            return Err(self.exit(status));
        }
        let address = self.threads.current().tid_address;
        if self.write_if_given(address, 0u32).is_ok() {
            self.threads.wake(address, u32::MAX, 1, (0, 0));
        }
        self.engine.core.recorder.end_thread();
        self.threads.current().state = State::Exited;
        Ok(())
    }

    /// Closes the open calls of every thread, so that the profile is whole.
    pub fn end_threads(&mut self) {
        for _ in 0..self.threads.count() {
            self.engine.core.recorder.end_thread();
            self.rotate();
        }
    }

    pub(super) fn futex(&mut self, [address, operation, value, timeout, other, extra]: [u64; 6]) -> Answer {
        const WAIT: u64 = 0;
        const WAKE: u64 = 1;
        const REQUEUE: u64 = 3;
        const COMPARE_AND_REQUEUE: u64 = 4;
        const WAIT_BITSET: u64 = 9;
        const WAKE_BITSET: u64 = 10;
        let (command, clock) =
            (operation & 0x7f, if operation & 0x100 != 0 { world::REALTIME } else { world::MONOTONIC });
        let mask = if matches!(command, WAIT_BITSET | WAKE_BITSET) { extra as u32 } else { u32::MAX };
        let holds = |process: &mut Process, expected: u64| {
            require(process.cpu().memory.read::<u32>(address)? == expected as u32, EAGAIN)
        };
        match command {
            WAIT | WAIT_BITSET => {
                holds(self, value)?;
                let deadline =
                    (timeout != 0).then(|| self.deadline(clock, command == WAIT_BITSET, timeout)).transpose()?;
                self.threads.wait(Some((address, mask)), deadline, Err(ETIMEDOUT))
            }
            WAKE | WAKE_BITSET => Ok(self.threads.wake(address, mask, value as u32, (0, 0))),
            REQUEUE | COMPARE_AND_REQUEUE => {
                if command == COMPARE_AND_REQUEUE {
                    holds(self, extra)?;
                }
                Ok(self.threads.wake(address, mask, value as u32, (other, timeout as u32)))
            }
            _ => self.refuse(&format!("futex operation {command}"), ENOSYS),
        }
    }

    pub(super) fn sleep(&mut self, clock: u64, flags: u64, time: u64) -> Answer {
        let deadline = self.deadline(clock, flags & 1 != 0, time)?;
        self.threads.wait(None, Some(deadline), Ok(0))
    }
}
