//! Follows which registers of a frame hold a value, and finds uses of those whose value has been destroyed.

use isa::{Instruction, Registers, Usage};

use super::effects::Effects;
use super::frames::Frame;
use super::log::Place;
use super::{Inspection, ThreadRules, problems};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destroyer {
    Switch,
    Call,
}

/// The registers that one instruction has made stale and that still are.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    registers: Registers,
    /// Those whose value had not been read yet, and so was surely meant for later.
    unread: Registers,
    place: Place,
    depth: usize,
    destroyer: Destroyer,
}

/// A register that is neither valid nor stale has never held anything of the frame's.
#[derive(Clone, Copy, Default)]
pub(super) struct Values {
    /// What the frame has done since its entry, with its arguments as the first definitions.
    pub effects: Effects,
    pub stale: Registers,
    /// The callee-saved registers whose first write is to be noted.
    pub untouched: Registers,
}

impl Values {
    #[inline(always)]
    pub fn apply(&mut self, effects: &Effects) {
        self.effects = self.effects.then(effects);
        self.stale &= !effects.writes;
        self.untouched &= !effects.writes;
    }
}

impl ThreadRules {
    /// Applies effects whose writes may leave a register without a value.
    #[inline(always)]
    pub(super) fn suffer(&mut self, effects: &Effects, place: Place, destroyer: Destroyer) {
        let Values { effects: before, stale, .. } = self.values;
        let (lost, stale) = (effects.writes & !effects.defines & before.defines, stale & !effects.defines);
        self.values.apply(effects);
        self.values.stale = stale | lost;
        if let Some(&Frame { first_loss, depth, .. }) = self.frames.last().filter(|_| !lost.is_empty()) {
            let loss = Loss { registers: lost, unread: lost & before.unread & !effects.reads, place, depth, destroyer };
            replace_loss(&mut self.losses, first_loss, stale, loss);
        }
    }

    #[inline(always)]
    pub(super) fn destroy(&mut self, registers: Registers, place: Place, destroyer: Destroyer) {
        self.suffer(&Effects { writes: registers, ..Effects::default() }, place, destroyer);
    }
}

impl Inspection<'_> {
    fn loss_of(&self, register: Registers) -> Option<Loss> {
        self.thread.losses.iter().rfind(|loss| loss.registers.intersects(register)).copied()
    }

    /// The stale registers that a mode switch zeroed.
    pub(super) fn zeroed_by_switch(&self, stale: Registers) -> Registers {
        stale
            .members()
            .filter(|&one| self.loss_of(one).is_some_and(|loss| loss.destroyer == Destroyer::Switch))
            .collect()
    }

    /// Takes one instruction of the current block.
    pub(super) fn follow(&mut self, instruction: &Instruction, usage: &Usage) {
        let Values { effects, stale, .. } = self.thread.values;
        let (here, transient) = (self.here(instruction.address), self.shared.duties.transient);
        if !usage.slice_index.is_empty() && !usage.slice_index.intersects(effects.defines | stale) {
            let is_inherited = !usage.slice_index.intersects(effects.writes)
                && self.frame().outer.effects.defines.intersects(usage.slice_index);
            let problem = if is_inherited { &problems::INDEX_INHERITED } else { &problems::INDEX_UNSET };
            self.report(problem, here, usage.slice_index, None);
        }
        let unset = usage.operands & stale & transient;
        if !unset.is_empty() {
            let is_whole_move = usage.is_move && self.recorder.isa.disassemble(0, instruction.word).contains("r.v");
            let problem = if is_whole_move { &problems::WHOLE_MOVE_UNCONFIGURED } else { &problems::CONFIG_UNSET };
            self.report(problem, here, unset, self.frame().last_call);
            // The first use stands for all until the next call.
            self.thread.values.stale &= if is_whole_move { !Registers::NONE } else { !unset };
        }
        for register in (usage.operands & stale & !transient).members() {
            self.check_use(here.0, usage, register);
        }
        let sources = usage.reads & !(transient | Registers::PREDICATES & usage.operands);
        let carried = self.loss_of(sources).filter(|_| usage.is_move && (sources & !stale).is_empty());
        self.thread.values.apply(&Effects::of(usage));
        if let Some(loss) = carried {
            let unread = if loss.unread.intersects(sources) { usage.defines } else { Registers::NONE };
            let (first, values) = (self.frame().first_loss, &mut self.thread.values);
            (values.stale, values.effects.defines) =
                (values.stale | usage.defines, values.effects.defines & !usage.defines);
            let stale = values.stale;
            replace_loss(&mut self.thread.losses, first, stale, Loss { registers: usage.defines, unread, ..loss });
        }
    }

    fn check_use(&mut self, place: Place, usage: &Usage, register: Registers) {
        let Some(loss) = self.loss_of(register) else { return };
        // Compilers compute with undefined integers ahead of the test that would have ruled it out.
        if !register.intersects(!Registers::INTEGERS | usage.addresses | usage.slice_index | loss.unread) {
            return;
        }
        let depth = self.depth;
        match loss.destroyer {
            Destroyer::Switch if loss.depth != self.frame().depth => {
                self.report(&problems::PASSED_AFTER_SWITCH, (loss.place, loss.depth), register, Some(place));
            }
            Destroyer::Switch => self.report(&problems::USED_AFTER_SWITCH, (place, depth), register, Some(loss.place)),
            Destroyer::Call => self.report(&problems::USED_AFTER_CALL, (place, depth), register, Some(loss.place)),
        }
        self.thread.values.stale &= !register;
    }
}

/// Adds a loss to those of a frame, which start at `first`, and drops those that no longer explain anything.
#[inline(always)]
fn replace_loss(losses: &mut Vec<Loss>, first: usize, stale: Registers, new: Loss) {
    for index in (first..losses.len()).rev() {
        losses[index].registers &= stale & !new.registers;
        if losses[index].registers.is_empty() {
            losses.swap_remove(index);
        }
    }
    losses.push(new);
}
