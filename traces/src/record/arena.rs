//! The words that records and histograms live in. They are zero until used, and never move.

use std::ops::{Index, IndexMut};

use memmap2::{MmapMut, MmapOptions};

use super::Limit;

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
    pub(crate) const HEADER_WORDS: u32 = 9;

    /// No code lies at an odd address.
    pub(crate) const NO_KEY: u64 = u64::MAX;
}

pub(crate) struct Arena {
    map: MmapMut,
    used: usize,
    /// What a link points to until its call is made. It matches no key and has no engine word.
    pub unlinked: Record,
}

impl Arena {
    pub fn new() -> std::io::Result<Arena> {
        let mut map = MmapOptions::new().len(BYTES).no_reserve_swap().map_anon()?;
        let unlinked = Record(map.as_mut_ptr().expose_provenance() as u64);
        let mut arena = Arena { map, used: Record::HEADER_WORDS as usize, unlinked };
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

    #[inline]
    fn position(&self, (record, word): (Record, u32)) -> usize {
        (record.0 - self.unlinked.0) as usize + 8 * word as usize
    }
}

impl Index<(Record, u32)> for Arena {
    type Output = u64;

    #[inline]
    fn index(&self, word: (Record, u32)) -> &u64 {
        bytemuck::from_bytes(&self.map[self.position(word)..][..8])
    }
}

impl IndexMut<(Record, u32)> for Arena {
    #[inline]
    fn index_mut(&mut self, word: (Record, u32)) -> &mut u64 {
        let position = self.position(word);
        bytemuck::from_bytes_mut(&mut self.map[position..][..8])
    }
}
