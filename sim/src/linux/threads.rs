//! Guest threads. They take turns on one host thread, in an order that only simulated time decides.

use std::collections::VecDeque;

use isa::{Cpu, Isa, Loc, Reg};
use traces::{Stack, ThreadRules};

use super::errno::*;
use super::signals::ThreadSignals;
use super::waits::State;
use super::{Ending, Process, world};
use crate::engine::Position;

const MOST_THREADS: usize = 1024;

/// What the engine holds for the running thread.
struct Parked {
    regs: [u64; Reg::COUNT],
    /// The parts of the vector file that [`live_vectors`] names, one after another.
    vectors: Vec<u8>,
    stack: Stack,
    rules: ThreadRules,
    position: Position,
}

/// The parts of the vector file that hold a thread's state. The whole of it is too large to copy at each turn.
fn live_vectors(isa: &Isa, cpu: &Cpu) -> [(Loc, usize); 4] {
    let lengths = isa.of_thread(cpu).lengths();
    let za = if cpu[Reg::ZA_ENABLED] != 0 { lengths.streaming.pow(2) } else { 0 };
    let registers = 32 * lengths.vector.max(lengths.streaming);
    [(Loc::REGISTERS, registers), (Loc::PREDICATES, 17 * Loc::PREDICATE_STRIDE), (Loc::ZT0, 64), (Loc::ZA, za)]
}

fn saved_vectors(isa: &Isa, cpu: &Cpu) -> Vec<u8> {
    live_vectors(isa, cpu).map(|(at, bytes)| cpu.vectors.bytes(at, bytes)).concat()
}

pub struct Thread {
    pub id: u64,
    pub signals: ThreadSignals,
    pub state: State,
    pub name: [u8; 16],
    /// The bytes that the write in which it waits has moved so far.
    pub sent: u64,
    /// What `prctl` has been told about vectors for the next `exec`, and only tells back.
    pub exec_controls: [u64; 2],
    /// Cleared and woken when the thread exits, which is how it is joined.
    tid_address: u64,
    pub robust_list: u64,
    parked: Option<Parked>,
}

/// The running thread is first.
pub struct Threads {
    queue: VecDeque<Thread>,
    last_id: u64,
    /// Of threads that have exited. A new thread takes over their contexts too.
    spare_stacks: Vec<Stack>,
}

impl Threads {
    pub fn new() -> Threads {
        let first = Thread {
            id: world::PROCESS,
            signals: ThreadSignals::default(),
            state: State::Running,
            name: world::padded(b"sim"),
            sent: 0,
            exec_controls: [0; 2],
            tid_address: 0,
            robust_list: 0,
            parked: None,
        };
        Threads { queue: [first].into(), last_id: world::PROCESS, spare_stacks: Vec::new() }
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

    /// The ticks that a thread has run, unless it is the running one.
    pub fn clock_of(&self, id: u64) -> Option<u64> {
        Some(self.queue.iter().find(|thread| thread.id == id)?.parked.as_ref()?.stack.clock)
    }

    pub fn is_running(&self) -> bool {
        self.queue[0].state == State::Running
    }

    pub fn will_call_again(&self) -> bool {
        matches!(self.queue[0].state, State::Waiting(wait, _) if wait.repeats_call())
    }

    pub fn set_tid_address(&mut self, address: u64) -> Answer {
        self.current().tid_address = address;
        Ok(self.current().id)
    }
}

impl Process {
    /// Exchanges the engine's thread with a parked one. The guest's time goes on.
    fn exchange(&mut self, parked: &mut Parked) {
        let (now, isa, core) = (self.engine.now(), &self.engine.model.isa, &mut *self.engine.core);
        let vectors = std::mem::replace(&mut parked.vectors, saved_vectors(isa, &core.cpu));
        core.cpu.regs[..Reg::COUNT].swap_with_slice(&mut parked.regs);
        let mut rest = &vectors[..];
        for (at, bytes) in live_vectors(isa, &core.cpu) {
            core.cpu.vectors.bytes_mut(at, bytes).copy_from_slice(rest.split_off(..bytes).expect("it was saved"));
        }
        std::mem::swap(&mut core.recorder.stack, &mut parked.stack);
        std::mem::swap(&mut core.rules.thread, &mut parked.rules);
        std::mem::swap(&mut self.engine.position, &mut parked.position);
        core.cpu[Reg::RESERVATION] = 0;
        self.engine.set_now(now);
    }

    /// Makes the next thread of the queue the current one.
    pub(super) fn rotate(&mut self) {
        self.threads.queue.rotate_left(1);
        let Some(mut parked) = self.threads.current().parked.take() else { return };
        self.exchange(&mut parked);
        self.engine.core.recorder.refresh_frames();
        if self.threads.queue.pop_back_if(|previous| previous.state == State::Exited).is_some() {
            self.threads.spare_stacks.push(parked.stack);
        } else if let Some(previous) = self.threads.queue.back_mut() {
            previous.parked = Some(parked);
        }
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
            regs: std::array::from_fn(|index| cpu.regs[index]),
            vectors: saved_vectors(&isa, cpu),
            stack: self.threads.spare_stacks.pop().map_or_else(Stack::new, Ok).map_err(|_| EAGAIN)?,
            rules: ThreadRules::default(),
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
        let now = self.engine.now();
        self.exchange(&mut child);
        let started = self.engine.start_thread(address);
        self.exchange(&mut child);
        self.engine.set_now(now);
        started.map_err(|_| EAGAIN)?;
        let (signals, tid_address) = (self.threads.current().signals.inherited(), if_set(CHILD_CLEAR_TID, child_tid));
        let Thread { name, exec_controls, .. } = *self.threads.current();
        self.threads.queue.push_back(Thread {
            id,
            signals,
            state: State::Ready(None),
            name,
            sent: 0,
            exec_controls,
            tid_address,
            robust_list: 0,
            parked: Some(child),
        });
        self.threads.last_id = id;
        Ok(id)
    }

    pub(super) fn exit_thread(&mut self, status: u8) -> Result<(), Ending> {
        if self.threads.count() == 1 {
            return Err(Ending::Exited(status));
        }
        self.abandon_robust_futexes();
        let address = self.threads.current().tid_address;
        if self.write_if_given(address, 0u32).is_ok() {
            self.threads.wake(address, u32::MAX, 1);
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
}
