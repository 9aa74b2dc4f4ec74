//! The words that records and histograms live in. They are zero until used, and never move.

use std::ops::{Index, IndexMut};

use super::Limit;
use super::reserved::Reserved;

pub(super) const BYTES: usize = 8 << 30;

/// The host address of the words of one calling context: a header, and then the counters of its function's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Record(pub u64);

impl Record {
    /// The key of the function's entry, which a call checks before it trusts a link.
    pub const KEY: u32 = 0;
    /// For the engine's own use. It is the same for all contexts of a function, and zero when the function changes.
    pub const ENGINE: u32 = 1;
    /// The address of the site's histograms, once it has been called often enough to have them in the arena.
    pub const HISTOGRAMS: u32 = 2;
    pub const CALLS: u32 = 3;
    pub const INCLUSIVE: u32 = 4;
    /// Ticks of overhead that this context has spent for a call to come, and for the one before.
    pub const FOR_NEXT_CALL: u32 = 5;
    pub const FOR_LAST_CALL: u32 = 6;
    /// The [`stamp`](super::Recorder::stamp) of the function, or zero once no call may use this record.
    pub const STAMP: u32 = 7;
    pub(crate) const CONTEXT: u32 = 8;
    /// The function, and its [`Kind`](crate::Kind).
    pub(super) const FUNCTION: u32 = 9;
    pub(super) const KIND: u32 = 10;
    /// Time that no block accounts for: flushes, waits and surcharges.
    pub(super) const STALLS: u32 = 11;
    /// The record of the last call, or zero, and that call's overhead. It is sampled once the work after it is known.
    pub(super) const OPEN_CALL: u32 = 12;
    pub(super) const OPEN_OVERHEAD: u32 = 13;
    pub(crate) const HEADER_WORDS: u32 = 14;

    /// No code lies at an odd address.
    pub(crate) const NO_KEY: u64 = u64::MAX;
}

pub(crate) struct Arena {
    words: Reserved<u64, BYTES>,
    used: usize,
    /// What a link points to until its call is made. It matches no key and has no engine word.
    pub unlinked: Record,
}

impl Arena {
    pub fn new() -> std::io::Result<Arena> {
        let words = Reserved::new()?;
        let unlinked = Record(words.start());
        let mut arena = Arena { words, used: Record::HEADER_WORDS as usize, unlinked };
        arena.invalidate(unlinked);
        Ok(arena)
    }

    /// Makes the links to a record fail.
    pub fn invalidate(&mut self, record: Record) {
        (self[(record, Record::KEY)], self[(record, Record::STAMP)]) = (Record::NO_KEY, 0);
    }

    pub fn allocate(&mut self, words: u32) -> Result<Record, Limit> {
        let start = self.used;
        if 8 * (start + words as usize) > BYTES {
            return Err(Limit::ProfileSize);
        }
        self.used += words as usize;
        Ok(Record(self.unlinked.0 + 8 * start as u64))
    }
}

impl Index<(Record, u32)> for Arena {
    type Output = u64;

    #[inline(always)]
    fn index(&self, (record, word): (Record, u32)) -> &u64 {
        self.words.at(record.0 + 8 * u64::from(word))
    }
}

impl IndexMut<(Record, u32)> for Arena {
    #[inline(always)]
    fn index_mut(&mut self, (record, word): (Record, u32)) -> &mut u64 {
        self.words.at_mut(record.0 + 8 * u64::from(word))
    }
}
