//! Events that depend on state: real mode switches, lazy saves and repeated vector configurations.

use std::ops::Range;

use isa::{Cpu, Mode, Reg, Signal};

use super::{ContextId, Frame, Histograms, Record, Recorder};
use crate::code::{Block, Kind};
use crate::ledger::{Category, Event, Ledger};

#[derive(Default)]
pub(super) struct ThreadWatch {
    /// Only frames that have switched mode or configured vectors have an entry.
    frames: Vec<FrameWatch>,
    /// The frame whose lazy save is armed.
    owner: Option<Activation>,
    /// Saves that were committed and not yet restored, innermost last.
    commits: Vec<Commit>,
    /// What the running support routine has turned out to be for.
    errand: Option<Errand>,
}

/// One call's frame. Its depth is used again later; its depth and start together are not.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Activation {
    depth: usize,
    start: u64,
}

struct FrameWatch {
    frame: Activation,
    /// A switch that has no pair yet, and the first call after it.
    switch: Option<(Switch, Option<ContextId>)>,
    /// `vl` and `vtype` before a call, and that call.
    config: Option<([u64; 2], ContextId)>,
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

struct Commit {
    owner: Activation,
    buffer: Range<u64>,
    payer: ContextId,
}

#[derive(Clone, Copy)]
enum Errand {
    For(ContextId, Category),
    Arming,
    Disarming,
}

#[derive(Default)]
struct Pending {
    setups: u64,
    zt0_bytes: u64,
    setup_ticks: u64,
    query_ticks: u64,
}

impl Ledger {
    fn absorb(&mut self, pending: Pending) {
        self.events[Event::LazySaveSetups] += pending.setups;
        self.events[Event::Zt0BytesSaved] += pending.zt0_bytes;
        self.ticks[Category::LazySaveSetup] += pending.setup_ticks;
        self.ticks[Category::StateQuery] += pending.query_ticks;
    }
}

#[derive(Default)]
pub(super) struct ContextWatch {
    /// What the next call will pay for.
    pending: Option<Pending>,
    /// The last call and its overhead, which is sampled only once the work after it has been added.
    open: Option<(ContextId, u64)>,
}

impl Recorder {
    /// Whether a signal in this block can be an event. One that cannot need not be delivered.
    pub fn listens(is_watched: bool, block: &Block, index: usize, signal: Signal) -> bool {
        let mode = index.checked_sub(1).map_or(block.location.mode, |previous| block.instructions[previous].next_mode);
        // Where the mode is known, the vectors have already been configured since the last call.
        signal != Signal::VectorConfig || is_watched && mode == Mode::default()
    }

    /// Takes note of a signal from an instruction of the current function, which took `ticks`.
    #[inline]
    pub fn signal(&mut self, cpu: &Cpu, signal: Signal, value: u64, ticks: u64) {
        match signal {
            Signal::StreamingWrite => self.switch_mode(ticks, value != 0),
            Signal::Tpidr2Write => self.write_tpidr2(value),
            Signal::ZaStore if cpu[Reg::TPIDR2] != 0 => self.store_dormant_row(cpu, value, ticks),
            Signal::ZaLoad if !self.stack.watch.commits.is_empty() => self.load_row(cpu, value, ticks),
            Signal::Zt0Store if self.in_support_routine() => self.pending().zt0_bytes += 64,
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

    /// Whether some frame's ZA is in memory, waiting to be restored.
    #[inline]
    pub(super) fn has_saved_za(&self) -> bool {
        self.stack.watch.commits.last().is_some_and(|commit| self.is_live(commit.owner))
    }

    fn activation(&self, depth: usize) -> Activation {
        Activation { depth, start: self.stack[depth].start }
    }

    fn is_live(&self, frame: Activation) -> bool {
        frame.depth <= self.stack.depth() && self.activation(frame.depth) == frame
    }

    #[inline]
    fn frame_watch(&mut self, depth: usize) -> &mut FrameWatch {
        let (frame, frames) = (self.activation(depth), &mut self.stack.watch.frames);
        while frames.last().is_some_and(|last| last.frame != frame && last.frame.depth >= depth) {
            frames.pop();
        }
        if frames.last().is_none_or(|last| last.frame != frame) {
            frames.push(FrameWatch { frame, switch: None, config: None });
        }
        let last = frames.len() - 1;
        &mut frames[last]
    }

    #[inline]
    pub(super) fn in_support_routine(&self) -> bool {
        self.context(self.stack.depth()).kind == Kind::Support
    }

    /// The depth of the innermost frame that is not a support routine.
    pub(crate) fn user_depth(&self) -> usize {
        (1..=self.stack.depth()).rev().find(|&depth| self.context(depth).kind != Kind::Support).unwrap_or(0)
    }

    /// Changes the ledger of the calls that entered a context, unless the running code is outside the profile.
    #[inline]
    pub(super) fn charge(&mut self, payer: ContextId, change: impl FnOnce(&mut Ledger)) {
        if self.contexts[self.context_at(self.stack.depth()).index()].is_selected {
            change(&mut self.contexts[payer.index()].ledger);
        }
    }

    /// Adds to the overhead of the one call that `payer` stands for, whether it is in progress or just over.
    fn add_to_sample(&mut self, payer: ContextId, ticks: u64) {
        let user = self.user_depth();
        match self
            .stack
            .watch
            .owner
            .map(|owner| owner.depth + 1)
            .filter(|&depth| depth <= user && self.context_at(depth) == payer)
        {
            Some(depth) => self.stack[depth].overhead += ticks,
            None => self.arena[(self.stack[user].record, Record::FOR_LAST_CALL)] += ticks,
        }
    }

    fn pending(&mut self) -> &mut Pending {
        let context = self.context_at(self.user_depth());
        self.contexts[context.index()].watch.pending.get_or_insert_default()
    }

    /// A switch goes to the call that entered the frame, until the switch back shows that it bracketed a call.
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
            let switch = &mut self.frame_watch(depth).switch;
            let pair = switch.and_then(|(first, call)| Some((first, call?))).filter(|_| !has_worked);
            *switch = pair.is_none().then_some((this, None));
            self.unit.note_switch(pair.map_or(own, |(_, call)| call));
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

    /// The last call that a context made, while work after it can still be added to its overhead.
    pub(super) fn last_call(&self, context: ContextId) -> Option<ContextId> {
        self.contexts[context.index()].watch.open.map(|(call, _)| call)
    }

    fn write_tpidr2(&mut self, value: u64) {
        let in_support_routine = self.in_support_routine();
        if value == 0 {
            self.stack.watch.errand = self.stack.watch.errand.or(in_support_routine.then_some(Errand::Disarming));
            return;
        }
        self.stack.watch.owner = Some(self.activation(self.user_depth()));
        self.stack.watch.errand = in_support_routine.then_some(Errand::Arming);
        self.pending().setups += 1;
    }

    fn store_dormant_row(&mut self, cpu: &Cpu, address: u64, ticks: u64) {
        let row = self.row_bytes(cpu);
        let Ok([start, slices]) = cpu.memory.read::<[u64; 2]>(cpu[Reg::TPIDR2]) else { return };
        let buffer = start..start.saturating_add((slices & 0xffff) * row);
        let Some(owner) = self.stack.watch.owner.filter(|&owner| buffer.contains(&address) && self.is_live(owner))
        else {
            return;
        };
        let payer = self.context_at((owner.depth + 1).min(self.stack.depth()));
        if address == start {
            let mut commits = std::mem::take(&mut self.stack.watch.commits);
            commits.retain(|commit| self.is_live(commit.owner) && commit.owner != owner);
            commits.push(Commit { owner, buffer, payer });
            self.stack.watch.commits = commits;
        }
        self.move_row(
            cpu,
            payer,
            Category::LazySaveCommit,
            [Event::LazySaveCommits, Event::ZaBytesSaved],
            address == start,
            ticks,
        );
    }

    fn row_bytes(&self, cpu: &Cpu) -> u64 {
        self.isa.of_thread(cpu).lengths().streaming as u64
    }

    fn load_row(&mut self, cpu: &Cpu, address: u64, ticks: u64) {
        let commits = &self.stack.watch.commits;
        let Some(index) =
            commits.iter().rposition(|commit| commit.buffer.contains(&address) && self.is_live(commit.owner))
        else {
            return;
        };
        let (payer, buffer) = (commits[index].payer, commits[index].buffer.clone());
        if address + self.row_bytes(cpu) == buffer.end {
            self.stack.watch.commits.truncate(index);
        }
        self.move_row(
            cpu,
            payer,
            Category::LazySaveRestore,
            [Event::LazySaveRestores, Event::ZaBytesRestored],
            address == buffer.start,
            ticks,
        );
    }

    fn move_row(
        &mut self,
        cpu: &Cpu,
        payer: ContextId,
        category: Category,
        [count, bytes]: [Event; 2],
        is_first: bool,
        ticks: u64,
    ) {
        let (row, in_support_routine) = (self.row_bytes(cpu), self.in_support_routine());
        self.charge(payer, |ledger| {
            ledger.events[count] += u64::from(is_first);
            ledger.events[bytes] += row;
            ledger.ticks[category] += if in_support_routine { 0 } else { ticks };
        });
        if in_support_routine {
            self.stack.watch.errand = Some(Errand::For(payer, category));
        } else {
            self.add_to_sample(payer, ticks);
        }
    }

    #[inline]
    fn configure_vectors(&mut self, cpu: &Cpu, ticks: u64) {
        if let Some((config, call)) = self.frame_watch(self.stack.depth()).config.take()
            && config == [cpu[Reg::VL], cpu[Reg::VTYPE]]
        {
            self.arena[(self.stack.top().record, Record::FOR_LAST_CALL)] += ticks;
            self.charge(call, |ledger| {
                ledger.events[Event::VectorReconfigs] += 1;
                ledger.ticks[Category::VectorReconfig] += ticks;
            });
        }
    }

    /// A watched function has just made the call on top of the stack. `is_configured` says that it has set `vl` since its last call.
    #[inline]
    pub(super) fn watch_call(&mut self, cpu: &Cpu, is_configured: bool) {
        let depth = self.stack.depth();
        if self.context(depth).kind != Kind::Ordinary {
            return;
        }
        let (caller, callee) = (self.context_at(depth - 1), self.context_at(depth));
        self.close_sample(caller);
        self.stack[depth].overhead +=
            std::mem::take(&mut self.arena[(self.stack[depth - 1].record, Record::FOR_NEXT_CALL)]);
        self.settle_pending(caller, callee);

        let watch = self.frame_watch(depth - 1);
        if let Some((_, call)) = &mut watch.switch {
            call.get_or_insert(callee);
        }
        if is_configured {
            watch.config = Some(([cpu[Reg::VL], cpu[Reg::VTYPE]], callee));
        }
    }

    /// The call into `callee` has returned to a watched function.
    #[inline]
    pub(super) fn watch_return(&mut self, callee: ContextId, frame: &Frame) {
        let (caller, kind) = (self.context_at(self.stack.depth()), self.contexts[callee.index()].kind);
        if kind == Kind::Ordinary {
            // A recursive call may have left a sample of its own open.
            self.close_sample(caller);
            self.contexts[caller.index()].watch.open = Some((callee, frame.overhead));
            return;
        }
        self.sample(frame.record, Histograms::OVERHEAD, frame.overhead);
        if kind == Kind::Support && !self.in_support_routine() {
            self.charge_support_routine(caller, self.stack.clock - frame.start);
        }
    }

    fn charge_support_routine(&mut self, caller: ContextId, ticks: u64) {
        let last_call = self.last_call(caller);
        let (payer, category) = match self.stack.watch.errand.take() {
            Some(Errand::For(payer, category)) => (Some(payer), category),
            Some(Errand::Disarming) => (last_call, Category::LazySaveSetup),
            Some(Errand::Arming) => (None, Category::LazySaveSetup),
            None => (None, Category::StateQuery),
        };
        if let Some(payer) = payer {
            self.add_to_sample(payer, ticks);
            self.charge(payer, |ledger| ledger.ticks[category] += ticks);
        } else {
            self.arena[(self.stack.top().record, Record::FOR_NEXT_CALL)] += ticks;
            let pending = self.pending();
            *if category == Category::StateQuery { &mut pending.query_ticks } else { &mut pending.setup_ticks } +=
                ticks;
        }
    }

    #[inline]
    fn settle_pending(&mut self, context: ContextId, payer: ContextId) {
        let context = &mut self.contexts[context.index()];
        if let Some(pending) = context.watch.pending.take().filter(|_| context.is_selected) {
            self.contexts[payer.index()].ledger.absorb(pending);
        }
    }

    #[inline]
    fn close_sample(&mut self, context: ContextId) {
        let context = &mut self.contexts[context.index()];
        if let Some((call, overhead)) = context.watch.open.take() {
            let after = std::mem::take(&mut self.arena[(context.record, Record::FOR_LAST_CALL)]);
            self.sample(self.contexts[call.index()].record, Histograms::OVERHEAD, overhead + after);
        }
    }

    /// Ends the run. What no call came to pay for goes to the call that entered its function.
    pub(crate) fn close_watches(&mut self) {
        self.functions.iter_mut().filter(|function| function.is_provisional).for_each(|one| one.analyse(&self.isa));
        for context in (0..self.contexts.len() as u32).map(ContextId) {
            self.close_sample(context);
            self.settle_pending(context, context);
        }
    }
}
