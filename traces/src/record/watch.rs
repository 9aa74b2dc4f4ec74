//! Events that depend on state: real mode switches and repeated vector configurations.

use isa::{Cpu, Mode, Reg, Signal};

use super::lazy_saves::Saves;
use super::{ContextId, Frame, Histograms, Record, Recorder};
use crate::code::{Block, Kind};
use crate::ledger::{Category, Event, Ledger};

#[derive(Default)]
pub(super) struct ThreadWatch {
    /// Only frames that have switched mode or configured vectors have an entry.
    frames: Vec<FrameWatch>,
    pub(super) saves: Saves,
}

/// One call's frame. Its depth is used again later; its depth and start together are not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Activation {
    pub depth: usize,
    start: u64,
}

struct FrameWatch {
    frame: Activation,
    /// A switch that has no pair yet, and the first call after it.
    switch: Option<(Switch, Option<ContextId>)>,
    /// The [`configuration`] before a call, and that call.
    config: Option<(u64, ContextId)>,
}

/// `vl` and `vtype` in one word. As a pair they would be loaded at once, and wait for their two stores.
#[inline(always)]
fn configuration(cpu: &Cpu) -> u64 {
    cpu[Reg::VL] << 16 | cpu[Reg::VTYPE]
}

/// Drops the entries of frames that have been left, and makes sure that `frame` has one.
fn uncover(frames: &mut Vec<FrameWatch>, frame: Activation) {
    while frames.pop_if(|last| last.frame != frame && last.frame.depth >= frame.depth).is_some() {}
    if frames.last().is_none_or(|last| last.frame != frame) {
        frames.push(FrameWatch { frame, switch: None, config: None });
    }
}

/// The ticks of one write of PSTATE.SM.
#[derive(Clone, Copy)]
struct Switch {
    ticks: u64,
    flush: u64,
    drain: u64,
}

impl Switch {
    fn parts(self) -> [(Category, u64); 3] {
        [(Category::ModeSwitch, self.ticks), (Category::PipelineFlush, self.flush), (Category::UnitDrain, self.drain)]
    }

    fn total(self) -> u64 {
        self.ticks + self.flush + self.drain
    }
}

impl Recorder {
    /// Whether a signal in this block can be an event. One that cannot need not be delivered.
    pub fn listens(is_watched: bool, block: &Block, index: usize, signal: Signal) -> bool {
        let mode = index.checked_sub(1).map_or(block.location.mode, |previous| block.instructions[previous].next_mode);
        // Where the mode is known, the vectors have already been configured since the last call.
        signal != Signal::VectorConfig || is_watched && mode == Mode::default()
    }

    /// Takes note of a signal from an instruction of the current function, which took `ticks`.
    #[inline(always)]
    pub fn signal(&mut self, cpu: &Cpu, signal: Signal, value: u64, ticks: u64) {
        match signal {
            Signal::StreamingWrite => self.switch_mode(ticks, value != 0),
            Signal::Tpidr2Write => self.write_tpidr2(value),
            Signal::ZaStore | Signal::ZaLoad if value == self.stack.rows.next => {
                self.stack.rows.next += self.stack.rows.step
            }
            Signal::ZaStore if cpu[Reg::TPIDR2] != 0 => self.store_dormant_row(cpu, value, ticks),
            Signal::ZaLoad => self.load_row(cpu, value, ticks),
            Signal::Zt0Store if self.in_support_routine() => self.note_zt0_save(),
            Signal::VectorConfig => self.configure_vectors(cpu, ticks),
            Signal::UnitStore { lines, is_slot } => self.unit.store(value, lines, is_slot),
            Signal::CoreLoad => self.load_line(value),
            Signal::Surcharge => self.stall(value),
            _ => {}
        }
        if matches!(signal, Signal::StreamingWrite | Signal::ZaWrite | Signal::Tpidr2Write) {
            self.note_sme_state(cpu);
        }
    }

    #[inline(always)]
    pub(super) fn activation(&self, depth: usize) -> Activation {
        Activation { depth, start: self.stack[depth].start }
    }

    #[inline]
    pub(super) fn is_live(&self, frame: Activation) -> bool {
        frame.depth <= self.stack.depth() && self.activation(frame.depth) == frame
    }

    /// That of the top frame.
    #[inline(always)]
    fn frame_watch(&mut self) -> &mut FrameWatch {
        let frame = Activation { depth: self.stack.depth(), start: self.stack.top().start };
        let frames = &mut self.stack.watch.frames;
        if frames.last().is_none_or(|last| last.frame != frame) {
            uncover(frames, frame);
        }
        frames.last_mut().expect("the frame has an entry now")
    }

    #[inline]
    pub(super) fn in_support_routine(&self) -> bool {
        self.is_kind(self.stack.top().record, Kind::Support)
    }

    /// The depth of the innermost frame that is not a support routine.
    #[inline]
    pub(crate) fn user_depth(&self) -> usize {
        let mut depth = self.stack.depth();
        while depth > 0 && self.is_kind(self.stack[depth].record, Kind::Support) {
            depth -= 1;
        }
        depth
    }

    /// Changes the ledger of the calls that entered a context, unless the running code is outside the profile.
    #[inline(always)]
    pub(super) fn charge(&mut self, payer: ContextId, change: impl FnOnce(&mut Ledger)) {
        if self.contexts[self.context_of(self.stack.top().record).index()].is_selected {
            change(&mut self.contexts[payer.index()].ledger);
        }
    }

    /// A switch goes to the call that entered the frame, until the switch back shows that it bracketed a call.
    #[inline]
    fn switch_mode(&mut self, ticks: u64, is_real: bool) {
        let (flush, drain) = if is_real { (self.unit.waits.flush, self.unit.drain()) } else { (0, 0) };
        self.stall(flush + drain);
        if self.in_support_routine() {
            return;
        }
        let (depth, this) = (self.stack.depth(), Switch { ticks, flush, drain });
        let own = self.context_at(depth);
        let event = if is_real { Event::ModeSwitches } else { Event::RedundantModeSwitches };
        let add = |ledger: &mut Ledger, switch: Switch, sign: i64| {
            ledger.events[event] = ledger.events[event].wrapping_add_signed(sign);
            for (category, ticks) in switch.parts() {
                ledger.ticks[category] = ledger.ticks[category].wrapping_add_signed(sign * ticks as i64);
            }
        };
        let pair = is_real.then(|| {
            let has_worked = std::mem::take(&mut self.stack[depth].has_worked) != 0;
            let switch = &mut self.frame_watch().switch;
            let pair = switch.and_then(|(first, call)| Some((first, call?))).filter(|_| !has_worked);
            *switch = pair.is_none().then_some((this, None));
            self.unit.note_switch(pair.map_or(own, |(_, call)| call), depth);
            pair
        });
        let Some((first, call)) = pair.flatten() else {
            self.stack[depth].overhead += this.total();
            return self.charge(own, |ledger| add(ledger, this, 1));
        };
        self.stack[depth].overhead -= first.total();
        self.arena[(self.stack[depth].record, Record::FOR_LAST_CALL)] += first.total() + this.total();
        self.charge(own, |ledger| add(ledger, first, -1));
        self.charge(call, |ledger| [first, this].into_iter().for_each(|switch| add(ledger, switch, 1)));
    }

    /// The last call that the running context made, while work after it can still be added to its overhead.
    pub(super) fn last_call(&self) -> Option<ContextId> {
        let open = self.arena[(self.stack.top().record, Record::OPEN_CALL)];
        (open != 0).then(|| self.context_of(Record(open)))
    }

    #[inline(always)]
    fn configure_vectors(&mut self, cpu: &Cpu, ticks: u64) {
        if let Some((config, call)) = self.frame_watch().config.take()
            && config == configuration(cpu)
        {
            self.arena[(self.stack.top().record, Record::FOR_LAST_CALL)] += ticks;
            self.charge(call, |ledger| {
                ledger.events[Event::VectorReconfigs] += 1;
                ledger.ticks[Category::VectorReconfig] += ticks;
            });
        }
    }

    /// A watched function is about to call. `is_configured` says that it has set `vl` since its last call. Gives the
    /// ticks that it has spent for this one.
    #[inline(always)]
    pub(super) fn watch_call(&mut self, cpu: &Cpu, callee: Record, is_configured: bool) -> u64 {
        if !self.is_kind(callee, Kind::Ordinary) {
            return 0;
        }
        let (caller, callee) = (self.stack.top().record, self.context_of(callee));
        self.close_sample(caller);
        self.settle_pending(self.context_of(caller), callee);
        let watch = self.frame_watch();
        if let Some((_, call)) = &mut watch.switch {
            call.get_or_insert(callee);
        }
        if is_configured {
            watch.config = Some((configuration(cpu), callee));
        }
        std::mem::take(&mut self.arena[(caller, Record::FOR_NEXT_CALL)])
    }

    /// A call has returned to a watched function.
    #[inline(always)]
    pub(super) fn watch_return(&mut self, frame: &Frame) {
        let caller = self.stack.top().record;
        if self.is_kind(frame.record, Kind::Ordinary) {
            // A recursive call may have left a sample of its own open.
            self.close_sample(caller);
            self.arena[(caller, Record::OPEN_CALL)] = frame.record.0;
            self.arena[(caller, Record::OPEN_OVERHEAD)] = frame.overhead;
            return;
        }
        self.sample(frame.record, Histograms::OVERHEAD, frame.overhead);
        if self.is_kind(frame.record, Kind::Support) && !self.in_support_routine() {
            self.charge_support_routine(self.stack.clock - frame.start);
        }
    }

    #[inline(always)]
    fn close_sample(&mut self, caller: Record) {
        if let call @ 1.. = std::mem::take(&mut self.arena[(caller, Record::OPEN_CALL)]) {
            let after = std::mem::take(&mut self.arena[(caller, Record::FOR_LAST_CALL)]);
            self.sample(Record(call), Histograms::OVERHEAD, self.arena[(caller, Record::OPEN_OVERHEAD)] + after);
        }
    }

    /// Ends the run. What no call came to pay for goes to the call that entered its function.
    pub(crate) fn close_watches(&mut self) {
        self.functions.iter_mut().filter(|function| function.is_provisional).for_each(|one| one.analyse(&self.isa));
        for context in (0..self.contexts.len() as u32).map(ContextId) {
            self.close_sample(self.contexts[context.index()].record);
            self.settle_pending(context, context);
        }
    }
}
