//! Follows calls and returns. Tail calls and fragments go on in the frame of the function that they complete.

use isa::{Cpu, Isa, Reg, Registers};

use super::effects::{Effects, Ending};
use super::interface::{Convention, Interface, ModeInterface, ZaInterface};
use super::log::Place;
use super::stale::{Destroyer, Values};
use super::{Inspection, Known, problems};
use crate::code::{Exit, FunctionId};
use crate::record;

pub(super) struct Frame {
    /// The depth and the start of the recorder's frame.
    pub depth: usize,
    start: u64,
    stack_pointer: u64,
    /// The depth of the tail call or fragment that is running, and of a fragment that will return here.
    reach: usize,
    fragment: Option<usize>,
    pub entry: u64,
    pub function: FunctionId,
    /// The call that made it. A signal handler and a thread's first frame have none, and no duties.
    call: Option<Place>,
    pub convention: Convention,
    /// The registers that this convention keeps.
    pub saved: Registers,
    return_address: u64,
    state: SmeState,
    /// It, or something beneath it, has already been blamed for the state that it returns in.
    is_excused: bool,
    pub in_snapshot: Registers,
    /// Those of the frame beneath.
    pub outer: Values,
    pub last_call: Option<Place>,
    pub last_switch: Option<Place>,
    pub last_za_write: Option<Place>,
    /// Where its parts of the thread's lists begin.
    pub first_loss: usize,
    pub first_write: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct SmeState {
    is_streaming: bool,
    is_za_on: bool,
    tpidr2: u64,
}

impl SmeState {
    #[inline]
    fn of(cpu: &Cpu) -> SmeState {
        SmeState {
            is_streaming: cpu[Reg::STREAMING] != 0,
            is_za_on: cpu[Reg::ZA_ENABLED] != 0,
            tpidr2: cpu[Reg::TPIDR2],
        }
    }

    fn is_active(self) -> bool {
        self.is_za_on && self.tpidr2 == 0
    }

    /// A dormant ZA may come back committed and off. Anything else comes back as it was.
    fn may_become(self, after: SmeState) -> bool {
        let is_off = !after.is_za_on && after.tpidr2 == 0;
        (self.is_za_on, self.tpidr2) == (after.is_za_on, after.tpidr2) || is_off && !self.is_active()
    }
}

impl Inspection<'_> {
    #[inline]
    pub(super) fn frame(&self) -> &Frame {
        self.thread.frames.last().expect("a frame is made before the first block is looked at")
    }

    #[inline]
    pub(super) fn frame_mut(&mut self) -> &mut Frame {
        self.thread.frames.last_mut().expect("a frame is made before the first block is looked at")
    }

    /// Catches up with what has happened between the last block and the one at `address`.
    #[inline(always)]
    pub(super) fn cross(&mut self, address: u64, start: u64) {
        let (stack, depth) = (&self.recorder.stack, self.depth);
        let is_live = |frame: &Frame| frame.depth <= depth && stack[frame.depth].start == frame.start;
        // A resumed coroutine has a frame like a handler's, but goes on in the middle of its function.
        let is_interrupted = stack.top().call == record::Frame::INTERRUPTION
            && start != self.thread.last.start
            && address == self.function().entry.address;
        let mut has_returned = false;
        match self.thread.last.ending {
            Ending::SystemCall => self.finish_system_call(),
            Ending::Return if !is_interrupted && self.frame().fragment.is_none() => {
                has_returned = self.check_return(address);
            }
            _ => {}
        }
        while self.thread.frames.last().is_some_and(|frame| !is_live(frame)) {
            self.leave(std::mem::take(&mut has_returned));
        }
        if !self.thread.promises.is_empty() {
            self.settle_promises();
        }
        let Some(frame) = self.thread.frames.last_mut() else { return self.enter_uncalled() };
        frame.fragment = frame.fragment.filter(|&fragment| fragment <= depth);
        if std::mem::replace(&mut frame.reach, depth) < depth {
            self.descend();
        }
    }

    /// The top frame of the recorder is new.
    #[inline(always)]
    fn descend(&mut self) {
        let depth = self.depth;
        let (last, is_called) = (self.thread.last, self.recorder.stack.top().call != record::Frame::INTERRUPTION);
        let caller = if is_called && last.depth + 1 == depth && last.ending == Ending::Plain {
            Some(last.code.find(self.recorder))
        } else {
            self.recorder.call_block(depth)
        };
        let Some((caller, block)) = caller else {
            // A fault cuts short a block that has been taken whole, so what that block destroyed may still be there.
            (self.frame_mut().reach, self.thread.values.stale) =
                (self.thread.last.depth.min(depth - 1), Registers::NONE);
            return self.enter_uncalled();
        };
        let call = Place { function: caller.entry.address, address: block.exit_address };
        let &Interface { mode, za, convention, .. } = self.interface();
        let expects_sme = mode == Some(ModeInterface::Streaming) || za == Some(ZaInterface::Shared);
        if (expects_sme || self.cpu[Reg::STREAMING] | self.cpu[Reg::ZA_ENABLED] != 0) && self.known().is_ordinary {
            self.check_interface();
        }
        // RISC-V links millicode and outlined code through t0, which leaves ra alone.
        let is_millicode = matches!(self.recorder.isa, Isa::Riscv(_))
            && self.cpu[Reg(5)].wrapping_sub(call.address) <= 4
            && block.instructions.last().is_some_and(|last| last.registers_written().any(|reg| reg == Reg(5)));
        let (is_tail_call, frame) = (!matches!(block.exit, Exit::Call { resume: Some(_), .. }), self.frame_mut());
        if is_tail_call && frame.fragment.is_none() {
            self.thread.values.stale &= !Registers::INTEGERS;
        } else if is_millicode || convention == Convention::Fragment {
            frame.fragment.get_or_insert(depth);
        } else {
            frame.reach = depth - 1;
            if self.cpu[Reg::TPIDR2] != 0 {
                self.check_block_at_call(call);
            }
            self.enter(Some(call));
        }
    }

    fn check_interface(&mut self) {
        let interface = *self.interface();
        let (state, entry) = (SmeState::of(self.cpu), self.here(self.function().entry.address));
        let wrong_mode = match (interface.mode, state.is_streaming) {
            (Some(ModeInterface::NonStreaming), true) => Some(&problems::ENTERED_STREAMING),
            (Some(ModeInterface::Streaming), false) => Some(&problems::ENTERED_NON_STREAMING),
            _ => None,
        };
        let wrong_za = match (interface.za, state.is_active()) {
            (Some(ZaInterface::Private), true) => Some(&problems::ENTERED_WITH_ACTIVE_ZA),
            (Some(ZaInterface::Shared), false) => Some(&problems::ENTERED_WITHOUT_ZA),
            _ => None,
        };
        wrong_mode.into_iter().for_each(|problem| self.report(problem, entry, Registers::NONE, self.thread.switch));
        wrong_za.into_iter().for_each(|problem| self.report(problem, entry, Registers::ZA, self.thread.za_write));
        let is_agnostic = interface.za == Some(ZaInterface::Agnostic);
        let kept = if is_agnostic { Registers::ZA | Registers::ZT0 } else { interface.preserves };
        if state.is_active() && !kept.is_empty() {
            self.take_promise(kept);
        }
    }

    #[cold]
    fn enter_uncalled(&mut self) {
        self.enter(None);
    }

    #[inline(always)]
    fn enter(&mut self, call: Option<Place>) {
        let (top, duties, mut convention) =
            (self.recorder.stack.top(), &self.shared.duties, self.interface().convention);
        let (outer, mut effects, mut stale) = (self.thread.values, Effects::default(), duties.transient);
        if call.is_some() {
            effects.defines = outer.effects.defines & duties.arguments;
            effects.unread = outer.effects.unread & duties.arguments;
            // A caller that leaves a fresh value in a callee-saved vector has taken the flag at its word.
            if convention == Convention::Unsaving
                && outer.effects.unread.intersects(duties.saved(Convention::Vector) & Registers::VECTORS)
            {
                convention = Convention::Vector;
            }
            if self.frame().last_switch.is_some() {
                stale |= self.zeroed_by_switch(outer.stale & duties.arguments);
            }
        }
        let saved = duties.saved(convention);
        // Under the vector convention a callee may be the first to change a register, so every write is noted.
        let Known { entry, is_ordinary, writes, .. } = *self.known();
        let foreseen = if convention == Convention::Vector { Registers::NONE } else { writes & saved };
        self.thread.values = Values { effects, stale, untouched: saved & !foreseen };
        self.thread.frames.push(Frame {
            depth: self.depth,
            start: top.start,
            stack_pointer: top.stack_pointer,
            reach: self.depth,
            fragment: None,
            entry,
            function: self.current,
            call,
            convention,
            saved,
            return_address: self.cpu[self.recorder.isa.abi().link],
            state: SmeState::of(self.cpu),
            // The support routines exist to change the state.
            is_excused: !is_ordinary,
            in_snapshot: Registers::NONE,
            outer,
            last_call: None,
            last_switch: None,
            last_za_write: None,
            first_loss: self.thread.losses.len(),
            first_write: self.thread.writes.len(),
        });
        let at_risk = if convention == Convention::Vector { saved } else { foreseen };
        if !at_risk.is_empty() {
            self.keep_snapshot(at_risk);
        }
    }

    /// Says whether the top frame has returned to its caller, rather than to some other place.
    #[inline(always)]
    fn check_return(&mut self, target: u64) -> bool {
        let (frame, stack_pointer) = (self.frame(), self.cpu[self.recorder.isa.abi().stack_pointer]);
        let is_balanced = stack_pointer == frame.stack_pointer;
        let is_stray = target != frame.return_address;
        // `longjmp`, exceptions and coroutines return where they please.
        if frame.call.is_none() || (is_stray || !is_balanced) && self.thread.stack_change >= frame.start {
            return false;
        }
        if is_stray {
            self.check_stray_return(target, is_balanced);
            return false;
        }
        if !is_balanced {
            let (start, stack) =
                (Place { function: frame.entry, address: frame.entry }, self.recorder.isa.abi().stack_pointer);
            self.report(&problems::STACK_UNBALANCED, (self.last_exit(), frame.depth), stack.into(), Some(start));
        }
        self.check_saved_registers();
        if self.frame().state != SmeState::of(self.cpu) {
            self.check_state();
        }
        true
    }

    #[cold]
    fn check_state(&mut self) {
        let (&Frame { state, depth, last_switch, last_za_write, is_excused, .. }, now) =
            (self.frame(), SmeState::of(self.cpu));
        let (exit, is_excused) = (self.last_exit(), is_excused || self.has_ruined_save());
        let changes = [
            (state.is_streaming != now.is_streaming, &problems::MODE_LEFT_CHANGED, last_switch, Registers::NONE),
            (!state.may_become(now), &problems::ZA_LEFT_CHANGED, last_za_write, Registers::ZA),
        ];
        for (_, problem, place, registers) in changes.into_iter().filter(|&(is_wrong, ..)| is_wrong && !is_excused) {
            self.report(problem, (place.unwrap_or(exit), depth), registers, Some(exit));
            self.thread.frames.iter_mut().rev().for_each(|frame| frame.is_excused = true);
        }
    }

    /// Pops the top frame, and tells its caller what became of the registers.
    #[inline(always)]
    fn leave(&mut self, has_returned: bool) {
        let &Frame { call, convention, saved, outer, first_loss, first_write, .. } = self.frame();
        let effects = std::mem::replace(&mut self.thread.values, outer).effects;
        self.thread.frames.truncate(self.thread.frames.len() - 1);
        self.thread.losses.truncate(first_loss);
        self.thread.writes.truncate(first_write);
        let Some(call) = call.filter(|_| !self.thread.frames.is_empty()) else { return };
        let abi = self.recorder.isa.abi();
        let volatile = !(saved | abi.stack_pointer.into() | self.shared.duties.transient);
        let writes = effects.writes & volatile;
        if !has_returned {
            return self.thread.values.apply(&Effects {
                writes,
                defines: writes,
                copied: writes,
                ..Effects::default()
            });
        }
        // What a callee reads before it writes is an argument that it may hand back, or something that it saves.
        let defines = writes & effects.defines & (self.shared.duties.results(convention) | effects.reads);
        self.note_writes(writes, call);
        let passed = Effects {
            reads: effects.reads & volatile,
            writes,
            defines,
            unread: Registers::NONE,
            copied: effects.copied & defines,
        };
        self.thread.suffer(&passed, call, Destroyer::Call);
        self.thread.values.stale |= self.shared.duties.transient;
        self.frame_mut().last_call = Some(call);
    }

    /// Linux leaves streaming mode, and keeps no predicate and nothing of RVV.
    #[cold]
    fn finish_system_call(&mut self) {
        let (place, result) = (self.last_exit(), self.recorder.isa.abi().argument(0).into());
        let was_streaming = self.recorder.isa.is_streaming(self.last_block().location.mode);
        let lost = match self.recorder.isa {
            Isa::Riscv(_) => Registers::VECTORS,
            Isa::A64(_) if was_streaming => Registers::SCALABLE,
            Isa::A64(_) => Registers::PREDICATES | Registers::UPPER_PARTS,
        };
        self.note_writes(lost, place);
        self.thread.destroy(lost, place, Destroyer::Call);
        self.thread.values.apply(&Effects { writes: result, defines: result, ..Effects::default() });
        self.thread.values.stale |= self.shared.duties.transient;
        let frame = self.frame_mut();
        frame.last_call = Some(place);
        frame.last_switch = was_streaming.then_some(place).or(frame.last_switch);
    }
}
