//! Most blocks only change a few words of the thread's state. Compiled code does that in line, from a description.

use std::mem::offset_of;

use isa::{Isa, Registers};

use super::effects::{Effects, Ending, Summary};
use super::interface::{Convention, Duties};
use super::stale::Values;
use super::{Code, Rules, ThreadRules};
use crate::code::{BlockId, Function, FunctionId};

/// The thread may have gone anywhere since the last block.
const LOST: u64 = 1;
/// The last block may have changed a TPIDR2 block that is frozen.
pub(super) const STORED: u64 = 2;
pub(super) const FROZEN: u64 = 4;
/// A lazy save or a promise depends on what becomes of ZA.
const ZA_WATCHED: u64 = 8;

/// Stands for [`Rules::inspect`] on one block, where the guards allow it and no call or return has been missed.
/// Words are named by their offset in [`Rules`].
pub struct Shortcut {
    /// These bits of these words must all be clear, and those must all be set.
    pub clear: Vec<(usize, u64)>,
    pub set: Vec<(usize, u64)>,
    /// In order.
    pub updates: Vec<Update>,
}

/// `word = word & kept | added & !unless`, where the last is another word.
pub struct Update {
    pub word: usize,
    pub kept: u64,
    pub added: u64,
    pub unless: Option<usize>,
}

macro_rules! word {
    ($($field:ident).+) => {
        offset_of!(Rules, thread.$($field).+)
    };
}

fn words(offset: usize, registers: Registers) -> impl Iterator<Item = (usize, u64)> {
    [offset, offset + 8].into_iter().zip(registers.words()).filter(|&(_, bits)| bits != 0)
}

impl Shortcut {
    /// `None` for a block that always needs a closer look.
    pub fn new(isa: &Isa, id: FunctionId, function: &Function, block: BlockId) -> Option<Shortcut> {
        let summary = Summary::of(isa, function, block);
        let is_eventful = summary.sets_idle_config.or(summary.za_write).or(summary.switch).is_some()
            || summary.sets_stack
            || summary.ending == Ending::SystemCall
            || block == BlockId::ENTRY && function.can_stream(isa);
        if is_eventful {
            return None;
        }
        let uses_za = !(summary.destroys | summary.reads_out).is_empty();
        let alerts = LOST | STORED | (FROZEN * u64::from(summary.stores)) | (ZA_WATCHED * u64::from(uses_za));
        let saved = summary.may_write & Duties::of(isa).saved(Convention::Vector);
        let doubts = words(word!(values.stale), summary.effects.reads).chain(words(word!(values.untouched), saved));

        // Each bit is kept, cleared or set whatever the others are, so two states show what happens to all.
        let [from_none, from_all] = [Registers::NONE, !Registers::NONE].map(|all| {
            let effects = Effects { reads: all, writes: all, defines: all, unread: all, copied: all };
            let mut values = Values { effects, stale: all, untouched: all };
            values.apply(&summary.effects);
            values
        });
        let mut updates = Vec::new();
        let mut update = |word: usize, field: fn(&Values) -> Registers, unless: Option<usize>| {
            for (half, (added, most)) in field(&from_none).words().into_iter().zip(field(&from_all).words()).enumerate()
            {
                let (word, unless) = (word + 8 * half, unless.map(|other| other + 8 * half));
                updates.extend((added != 0 || most != u64::MAX).then_some(Update { word, kept: most, added, unless }));
            }
        };
        update(word!(values.effects.reads), |values| values.effects.reads, Some(word!(values.effects.writes)));
        update(word!(values.effects.writes), |values| values.effects.writes, None);
        update(word!(values.effects.defines), |values| values.effects.defines, None);
        update(word!(values.effects.unread), |values| values.effects.unread, None);
        update(word!(values.effects.copied), |values| values.effects.copied, None);
        update(word!(values.stale), |values| values.stale, None);
        let assign = |word, added| Update { word, kept: 0, added, unless: None };
        updates.push(assign(word!(last.code), Code::new(id, block).0));
        updates.extend((summary.ending != Ending::Plain).then(|| assign(word!(last.ending), summary.ending as u64)));
        Some(Shortcut {
            clear: doubts.chain([(word!(alerts), alerts)]).collect(),
            set: words(word!(values.effects.defines), summary.slice_indices).collect(),
            updates,
        })
    }
}

impl ThreadRules {
    #[inline(always)]
    pub(super) fn lasting_alerts(&self) -> u64 {
        let (is_frozen, is_watched) =
            (self.armed.is_some_and(|armed| armed.is_frozen()), self.armed.is_some() || !self.promises.is_empty());
        (FROZEN * u64::from(is_frozen)) | (ZA_WATCHED * u64::from(is_watched))
    }

    /// Call it before compiled code is entered from outside.
    #[inline]
    pub fn lose_track(&mut self) {
        self.alerts |= LOST;
    }
}
