//! Finds how much memory a program has touched, by asking the host which pages it had to supply. The run itself pays
//! nothing for this.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use isa::Memory;
use rangemap::RangeSet;

/// No smaller than any host's page, so that every host gives the same answer.
const GRANULE: u64 = 64 << 10;
const PAGES_A_READ: usize = 4096;
/// The bits of an entry of `pagemap` that say that its page is present or swapped out.
const IS_BACKED: u64 = 0b11 << 62;
/// The host reads ahead in files as it pleases, so their pages count only once they have been written.
const IS_IN_FILE: u64 = 1 << 61;

#[derive(Default)]
pub struct Touched(RangeSet<u64>);

impl Touched {
    /// Call it for a range before it is unmapped, and at the end for all that is still mapped.
    pub fn note(&mut self, memory: &mut Memory, range: Range<u64>) {
        let Ok(pagemap) = File::open("/proc/self/pagemap") else { return };
        let page = rustix::param::page_size() as u64;
        let (base, pages) = (memory.base() / page, range.start / page..range.end.div_ceil(page));
        for first in pages.clone().step_by(PAGES_A_READ) {
            let mut entries = vec![0u64; PAGES_A_READ.min((pages.end - first) as usize)];
            if pagemap.read_exact_at(bytemuck::cast_slice_mut(&mut entries), 8 * (base + first)).is_err() {
                return;
            }
            for (number, _) in
                (first..).zip(entries).filter(|(_, entry)| entry & IS_BACKED != 0 && entry & IS_IN_FILE == 0)
            {
                let granule = number * page / GRANULE;
                if !self.0.contains(&granule) {
                    self.0.insert(granule..granule + 1);
                }
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|granules| (granules.end - granules.start) * GRANULE).sum()
    }
}
