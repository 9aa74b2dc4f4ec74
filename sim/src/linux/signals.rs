//! Signal actions, masks and delivery.

use isa::{Fault, Illegal};
use reports::StopKind;

use super::address_space::STACK;
use super::errno::*;
use super::pending::{Cause, Pending, bit};
use super::threads::Thread;
use super::time::Timer;
use super::waits::{State, Wait};
use super::{Ending, Process, world};

pub const SIGINT: u8 = 2;
const SIGILL: u8 = 4;
const SIGTRAP: u8 = 5;
const SIGABRT: u8 = 6;
const SIGBUS: u8 = 7;
const SIGKILL: u8 = 9;
const SIGSEGV: u8 = 11;
pub const SIGPIPE: u8 = 13;
const SIGSTOP: u8 = 19;
/// SIGCHLD, SIGCONT, the stop signals, SIGURG and SIGWINCH.
const HARMLESS: [u8; 8] = [17, 18, 19, 20, 21, 22, 23, 28];
const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);

const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;
const SA_RESTORER: u64 = 0x0400_0000;
const SA_ONSTACK: u64 = 0x0800_0000;
const SA_RESTART: u64 = 0x1000_0000;
const SA_NODEFER: u64 = 0x4000_0000;
const SA_RESETHAND: u64 = 0x8000_0000;
const SS_ONSTACK: u64 = 1;
const SS_DISABLE: u64 = 2;

#[derive(Clone, Copy, Default)]
struct Action {
    handler: u64,
    flags: u64,
    restorer: u64,
    mask: u64,
}

pub struct Signals {
    actions: [Action; 65],
    /// Sent to the process, for whichever thread can take them.
    pending: Pending,
    /// The code that a handler returns to.
    trampoline: u64,
    pub timers: [Option<Timer>; 3],
}

#[derive(Default)]
pub struct ThreadSignals {
    pub blocked: u64,
    pending: Pending,
    /// The mask to go back to after `sigsuspend`.
    suspended: Option<u64>,
    alternate_stack: std::ops::Range<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    Fail,
    Restart,
}

impl Signals {
    pub fn new(trampoline: u64) -> Signals {
        Signals { actions: [Action::default(); 65], pending: Pending::default(), trampoline, timers: [None; 3] }
    }

    pub fn send(&mut self, signal: u8) {
        self.pending.raise(Cause::sent(signal, false));
    }

    fn ignores(&self, signal: u8) -> bool {
        let handler = self.actions[usize::from(signal)].handler;
        handler == IGNORE || handler == DEFAULT && HARMLESS.contains(&signal)
    }
}

impl ThreadSignals {
    pub fn inherited(&self) -> ThreadSignals {
        ThreadSignals { blocked: self.blocked, ..ThreadSignals::default() }
    }

    /// As a `stack_t`.
    pub fn describe_stack(&self, stack_pointer: u64) -> [u64; 3] {
        let stack = &self.alternate_stack;
        [
            stack.start,
            if stack.is_empty() { SS_DISABLE } else { SS_ONSTACK * u64::from(stack.contains(&stack_pointer)) },
            stack.end - stack.start,
        ]
    }
}

fn killed(signal: u8, reason: impl ToString) -> Ending {
    Ending::Stopped { kind: StopKind::Signal, reason: reason.to_string(), exit_status: 128 + signal }
}

impl Process {
    pub(super) fn stack_pointer(&self) -> u64 {
        self.engine.core.cpu[self.engine.model.isa.abi().stack_pointer]
    }

    fn deliverable(&mut self) -> u64 {
        let thread = &self.threads.current().signals;
        (thread.pending.set() | self.signals.pending.set()) & !thread.blocked
    }

    /// Whether a signal ends the current thread's wait, and if so whether its handler wants the call made again.
    pub(super) fn interruption(&mut self) -> Option<Interruption> {
        let deliverable = Some(self.deliverable()).filter(|&set| set != 0)?;
        let signal = (1..=64).find(|&signal| deliverable & bit(signal) != 0 && !self.signals.ignores(signal))?;
        let restarts = self.signals.actions[usize::from(signal)].flags & SA_RESTART != 0;
        Some(if restarts { Interruption::Restart } else { Interruption::Fail })
    }

    /// Takes the lowest pending signal of a set, the thread's own before the process's.
    fn take_pending(&mut self, set: u64) -> Option<Cause> {
        self.threads.current().signals.pending.take(set).or_else(|| self.signals.pending.take(set))
    }

    pub(super) fn signal_self(&mut self, signal: u8) {
        self.threads.current().signals.pending.raise(Cause::sent(signal, true));
    }

    pub(super) fn deliver_signals(&mut self) -> Result<(), Ending> {
        while let blocked = self.threads.current().signals.blocked
            && let Some(cause @ Cause { signal, .. }) = self.take_pending(!blocked)
        {
            if self.signals.ignores(signal) {
                continue;
            }
            if self.signals.actions[usize::from(signal)].handler == DEFAULT {
                return Err(killed(
                    signal,
                    if signal == SIGABRT { "the program aborted".into() } else { format!("killed by signal {signal}") },
                ));
            }
            self.run_handler(cause)?;
        }
        Ok(())
    }

    pub(super) fn raise_fault(&mut self, fault: Fault) -> Result<(), Ending> {
        let (signal, code, detail) = match fault {
            Fault::Memory { address, .. } => {
                (SIGSEGV, 1 + i32::from(self.space.protections.contains_key(&address)), address)
            }
            Fault::Illegal(Illegal::Misaligned) => (SIGBUS, 1, self.engine.address()),
            Fault::Illegal(Illegal::Breakpoint) => (SIGTRAP, 1, self.engine.address()),
            _ => (SIGILL, 1, self.engine.address()),
        };
        if self.signals.actions[usize::from(signal)].handler > IGNORE
            && self.threads.current().signals.blocked & bit(signal) == 0
        {
            return self.run_handler(Cause { signal, code, detail, value: 0 });
        }
        let overflows = signal == SIGSEGV && detail.abs_diff(self.stack_pointer()) < 1 << 16 && detail < STACK.end;
        Err(killed(signal, if overflows { format!("stack overflow: {fault}") } else { fault.to_string() }))
    }

    fn run_handler(&mut self, cause: Cause) -> Result<(), Ending> {
        let (action, stack_pointer) = (self.signals.actions[usize::from(cause.signal)], self.stack_pointer());
        let thread = &mut self.threads.current().signals;
        let moves = action.flags & SA_ONSTACK != 0 && thread.describe_stack(stack_pointer)[1] == 0;
        let (top, mask) = (
            if moves { thread.alternate_stack.end } else { stack_pointer },
            thread.suspended.take().unwrap_or(thread.blocked),
        );
        thread.blocked |=
            (action.mask | if action.flags & SA_NODEFER == 0 { bit(cause.signal) } else { 0 }) & !UNBLOCKABLE;
        if action.flags & SA_RESETHAND != 0 {
            self.signals.actions[usize::from(cause.signal)].handler = DEFAULT;
        }
        let restorer = if action.flags & SA_RESTORER != 0 && action.restorer != 0 {
            action.restorer
        } else {
            self.signals.trampoline
        };
        self.push_signal_frame(cause, top, mask, restorer)
            .map_err(|fault| killed(SIGSEGV, format!("no room for a signal frame: {fault}")))?;
        Ok(self.engine.interrupt(action.handler)?)
    }

    pub(super) fn return_from_signal(&mut self) -> Result<(), Ending> {
        let (address, mask) =
            self.pop_signal_frame().map_err(|_| killed(SIGSEGV, "a signal handler returned with a damaged frame"))?;
        self.threads.current().signals.blocked = mask & !UNBLOCKABLE;
        Ok(self.engine.resume_interrupted(address)?)
    }

    /// `info` is the address of the `siginfo_t` that `sigqueue` gives.
    pub(super) fn kill(&mut self, process: u64, thread: Option<u64>, signal: u64, info: Option<u64>) -> Answer {
        require(signal <= 64, EINVAL)?;
        require(process == 0 || u64::from((process as i32).unsigned_abs()) == world::PROCESS, ESRCH)?;
        let mut cause = Cause::sent(signal as u8, thread.is_some());
        if let Some(address) = info {
            let [_, code, detail, value]: [u64; 4] = self.cpu().memory.read(address)?;
            cause = Cause { code: code as i32, detail, value, ..cause };
        }
        let pending = match thread {
            Some(id) => &mut self.threads.all().find(|thread| thread.id == id).ok_or(ESRCH)?.signals.pending,
            None => &mut self.signals.pending,
        };
        if signal == 0 { Ok(0) } else { pending.send(cause) }
    }

    pub(super) fn sigaction(&mut self, signal: u64, new: u64, old: u64) -> Answer {
        require((1..=64).contains(&signal) && (new == 0 || bit(signal as u8) & UNBLOCKABLE == 0), EINVAL)?;
        let Action { handler, flags, restorer, mask } = self.signals.actions[signal as usize];
        // RISC-V's structure has no restorer.
        let has_restorer = matches!(self.engine.model.isa, isa::Isa::A64(_));
        if new != 0 {
            let [handler, flags, third] = self.cpu().memory.read(new)?;
            let (restorer, mask) = if has_restorer { (third, self.cpu().memory.read(new + 24)?) } else { (0, third) };
            self.signals.actions[signal as usize] = Action { handler, flags, restorer, mask };
            // The C library keeps two signals for its threads, and their handlers look at no register.
            if handler > 1 && !(32..=33).contains(&signal) {
                self.engine.keep_every_result();
            }
            if self.signals.ignores(signal as u8) {
                self.signals.pending.discard(signal as u8);
                self.threads.all().for_each(|thread| thread.signals.pending.discard(signal as u8));
            }
        }
        if has_restorer {
            self.write_if_given(old, [handler, flags, restorer, mask])
        } else {
            self.write_if_given(old, [handler, flags, mask])
        }
    }

    pub(super) fn sigprocmask(&mut self, how: u64, new: u64, old: u64) -> Answer {
        let blocked = self.threads.current().signals.blocked;
        if new != 0 {
            let set: u64 = self.cpu().memory.read(new)?;
            self.threads.current().signals.blocked =
                [blocked | set, blocked & !set, set].get(how as usize).ok_or(EINVAL)? & !UNBLOCKABLE;
        }
        self.write_if_given(old, blocked)
    }

    pub(super) fn sigpending(&mut self, address: u64) -> Answer {
        let thread = &self.threads.current().signals;
        let pending = (self.signals.pending.set() | thread.pending.set()) & thread.blocked;
        self.write_if_given(address, pending)
    }

    /// Makes a call under the mask at `address`, if there is one. A call that waits keeps it until a handler starts.
    pub(super) fn with_mask(&mut self, address: u64, call: impl FnOnce(&mut Process) -> Answer) -> Answer {
        if address != 0 {
            let mask = self.cpu().memory.read::<u64>(address)? & !UNBLOCKABLE;
            let thread = &mut self.threads.current().signals;
            thread.suspended.get_or_insert(std::mem::replace(&mut thread.blocked, mask));
        }
        let answer = call(self);
        let Thread { state, signals, .. } = self.threads.current();
        if let Some(mask) = signals.suspended.take_if(|_| !matches!(state, State::Waiting(..))) {
            signals.blocked = mask;
        }
        answer
    }

    pub(super) fn sigsuspend(&mut self, address: u64) -> Answer {
        require(address != 0, EFAULT)?;
        self.with_mask(address, |process| process.threads.wait(Wait::Sleep { remainder: 0 }, None))
    }

    pub(super) fn sigtimedwait(&mut self, set: u64, info: u64, timeout: u64) -> Answer {
        let set: u64 = self.cpu().memory.read(set)?;
        match self.take_pending(set & !UNBLOCKABLE) {
            Some(cause) => self.write_if_given(info, cause.siginfo()).map(|_| cause.signal.into()),
            None => self.wait_and_repeat(Wait::Signal, timeout, Err(EAGAIN)),
        }
    }

    pub(super) fn sigaltstack(&mut self, new: u64, old: u64) -> Answer {
        let stack_pointer = self.stack_pointer();
        let before = self.threads.current().signals.describe_stack(stack_pointer);
        if new != 0 {
            let [start, flags, size]: [u64; 3] = self.cpu().memory.read(new)?;
            const AUTO_DISARM: u32 = 1 << 31;
            let smallest = if let isa::Isa::A64(_) = self.engine.model.isa { 5120 } else { 2048 };
            require(before[1] != SS_ONSTACK, EPERM)?;
            require(u64::from(flags as u32 & !AUTO_DISARM) <= SS_DISABLE, EINVAL)?;
            require(flags & SS_DISABLE != 0 || size >= smallest, ENOMEM)?;
            self.threads.current().signals.alternate_stack =
                if flags & SS_DISABLE != 0 { 0..0 } else { start..start.checked_add(size).ok_or(EINVAL)? };
        }
        self.write_if_given(old, before)
    }
}
