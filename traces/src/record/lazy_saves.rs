//! Charges lazy saves to the call that left ZA dormant: their arming, commit and restore, and the support routines.

use std::ops::Range;

use isa::{Cpu, Reg};

use super::watch::Activation;
use super::{ContextId, Record, Recorder};
use crate::ledger::{Category, Event, Ledger};

#[derive(Default)]
pub(super) struct Saves {
    /// The frame whose lazy save is armed.
    owner: Option<Activation>,
    /// Saves that were committed and not yet restored, innermost last.
    commits: Vec<Commit>,
    /// What the running support routine has turned out to be for.
    errand: Option<Errand>,
    run: Option<Run>,
}

/// A support routine moves ZA's rows in order, so those after the first need only advance this, which compiled code
/// does in line. They are charged together.
#[derive(Default)]
#[repr(C)]
pub struct Rows {
    /// The address of the row that is expected, or 0.
    pub next: u64,
    pub step: u64,
}

/// The rest of the buffer that [`Rows`] is passing through.
struct Run {
    rest: Range<u64>,
    transfer: Transfer,
}

#[derive(Clone, Copy)]
struct Transfer {
    payer: ContextId,
    /// For a restore, the position of its commit.
    restores: Option<usize>,
}

impl Transfer {
    fn accounts(self) -> (Category, [Event; 2]) {
        match self.restores {
            None => (Category::LazySaveCommit, [Event::LazySaveCommits, Event::ZaBytesSaved]),
            Some(_) => (Category::LazySaveRestore, [Event::LazySaveRestores, Event::ZaBytesRestored]),
        }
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
pub(super) struct Pending {
    setups: u64,
    zt0_bytes: u64,
    setup_ticks: u64,
    query_ticks: u64,
}

impl Ledger {
    #[inline]
    fn absorb(&mut self, pending: Pending) {
        self.events[Event::LazySaveSetups] += pending.setups;
        self.events[Event::Zt0BytesSaved] += pending.zt0_bytes;
        self.ticks[Category::LazySaveSetup] += pending.setup_ticks;
        self.ticks[Category::StateQuery] += pending.query_ticks;
    }
}

impl Recorder {
    /// Whether some frame's ZA is in memory, waiting to be restored.
    #[inline]
    pub(super) fn has_saved_za(&self) -> bool {
        self.stack.watch.saves.commits.last().is_some_and(|commit| self.is_live(commit.owner))
    }

    /// Adds to the overhead of the one call that `payer` stands for, whether it is in progress or just over.
    fn add_to_sample(&mut self, payer: ContextId, ticks: u64) {
        let user = self.user_depth();
        match self
            .stack
            .watch
            .saves
            .owner
            .map(|owner| owner.depth + 1)
            .filter(|&depth| depth <= user && self.context_at(depth) == payer)
        {
            Some(depth) => self.stack[depth].overhead += ticks,
            None => self.arena[(self.stack[user].record, Record::FOR_LAST_CALL)] += ticks,
        }
    }

    #[inline]
    fn pending(&mut self) -> &mut Pending {
        let context = self.context_at(self.user_depth());
        self.contexts[context.index()].pending.get_or_insert_default()
    }

    #[inline]
    pub(super) fn write_tpidr2(&mut self, value: u64) {
        self.settle_rows();
        let in_support_routine = self.in_support_routine();
        if value == 0 {
            self.stack.watch.saves.errand =
                self.stack.watch.saves.errand.or(in_support_routine.then_some(Errand::Disarming));
            return;
        }
        self.stack.watch.saves.owner = Some(self.activation(self.user_depth()));
        self.stack.watch.saves.errand = in_support_routine.then_some(Errand::Arming);
        self.pending().setups += 1;
    }

    pub(super) fn store_dormant_row(&mut self, cpu: &Cpu, address: u64, ticks: u64) {
        self.settle_rows();
        let row = self.row_bytes(cpu);
        let Ok([start, slices]) = cpu.memory.read::<[u64; 2]>(cpu[Reg::TPIDR2]) else { return };
        let buffer = start..start.saturating_add((slices & 0xffff) * row);
        let Some(owner) =
            self.stack.watch.saves.owner.filter(|&owner| buffer.contains(&address) && self.is_live(owner))
        else {
            return;
        };
        let payer = self.context_at((owner.depth + 1).min(self.stack.depth()));
        if address == start {
            let mut commits = std::mem::take(&mut self.stack.watch.saves.commits);
            commits.retain(|commit| self.is_live(commit.owner) && commit.owner != owner);
            commits.push(Commit { owner, buffer: buffer.clone(), payer });
            self.stack.watch.saves.commits = commits;
        }
        self.move_row(cpu, Transfer { payer, restores: None }, buffer, address, ticks);
    }

    fn row_bytes(&self, cpu: &Cpu) -> u64 {
        self.isa.of_thread(cpu).lengths().streaming as u64
    }

    pub(super) fn load_row(&mut self, cpu: &Cpu, address: u64, ticks: u64) {
        self.settle_rows();
        let commits = &self.stack.watch.saves.commits;
        let Some(index) =
            commits.iter().rposition(|commit| commit.buffer.contains(&address) && self.is_live(commit.owner))
        else {
            return;
        };
        let (payer, buffer) = (commits[index].payer, commits[index].buffer.clone());
        self.move_row(cpu, Transfer { payer, restores: Some(index) }, buffer, address, ticks);
    }

    fn move_row(&mut self, cpu: &Cpu, transfer: Transfer, buffer: Range<u64>, address: u64, ticks: u64) {
        let (Transfer { payer, .. }, (category, [count, _])) = (transfer, transfer.accounts());
        let (step, in_support_routine) = (self.row_bytes(cpu), self.in_support_routine());
        self.charge(payer, |ledger| {
            ledger.events[count] += u64::from(address == buffer.start);
            ledger.ticks[category] += if in_support_routine { 0 } else { ticks };
        });
        self.stack.rows = Rows { next: address + step, step };
        self.stack.watch.saves.run = Some(Run { rest: address..buffer.end, transfer });
        if in_support_routine {
            self.stack.watch.saves.errand = Some(Errand::For(payer, category));
        } else {
            self.settle_rows();
            self.add_to_sample(payer, ticks);
        }
    }

    #[inline]
    fn settle_rows(&mut self) {
        let Some(Run { rest, transfer }) = self.stack.watch.saves.run.take() else { return };
        let (reached, (_, [_, bytes])) = (std::mem::take(&mut self.stack.rows.next).min(rest.end), transfer.accounts());
        self.charge(transfer.payer, |ledger| ledger.events[bytes] += reached - rest.start);
        if let Some(index) = transfer.restores.filter(|_| reached == rest.end) {
            self.stack.watch.saves.commits.truncate(index);
        }
    }

    pub(super) fn note_zt0_save(&mut self) {
        self.pending().zt0_bytes += 64;
    }

    pub(super) fn charge_support_routine(&mut self, ticks: u64) {
        self.settle_rows();
        let last_call = self.last_call();
        let (payer, category) = match self.stack.watch.saves.errand.take() {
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

    #[inline(always)]
    pub(super) fn settle_pending(&mut self, context: ContextId, payer: ContextId) {
        let context = &mut self.contexts[context.index()];
        if let Some(pending) = context.pending.take().filter(|_| context.is_selected) {
            self.contexts[payer.index()].ledger.absorb(pending);
        }
    }
}
