//! Cycles and overhead per call, in buckets that a few host instructions can find.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hdrhistogram::Histogram;

use super::{ContextId, Record, Recorder};
use crate::ledger::TICKS_PER_CYCLE;

/// A site gets its buckets in the arena, where compiled code can reach them, after this many calls.
const CALLS_TO_PROMOTE: u32 = 24;

/// The two histograms of a site.
#[derive(Default)]
pub struct Histograms {
    sparse: BTreeMap<u32, u64>,
    calls: u32,
    dense: Option<Record>,
}

impl Histograms {
    /// The word at which each starts.
    pub const CYCLES: u32 = 0;
    pub const OVERHEAD: u32 = Self::BUCKETS;
    /// A bucket is the top bits of `ticks + 1` as a single-precision number: 32 to each doubling.
    pub const DROPPED_BITS: u32 = 18;
    pub const FIRST_BUCKET: u32 = 1f32.to_bits() >> Self::DROPPED_BITS;
    const BUCKETS: u32 = 64 * 32;

    #[inline]
    pub fn word(which: u32, ticks: u64) -> u32 {
        (((ticks + 1) as i64 as f32).to_bits() >> Self::DROPPED_BITS) - Self::FIRST_BUCKET + which
    }
}

impl Recorder {
    #[inline(always)]
    pub(super) fn sample(&mut self, record: Record, which: u32, ticks: u64) {
        match (self.arena[(record, Record::HISTOGRAMS)], Histograms::word(which, ticks)) {
            (0, word) => self.sample_rarely(record, word),
            (dense, word) => self.arena[(Record(dense), word)] += 1,
        }
    }

    #[cold]
    fn sample_rarely(&mut self, record: Record, word: u32) {
        if let Some(site) = self.contexts[self.context_of(record).index()].site {
            *self.sites[site].histograms.sparse.entry(word).or_default() += 1;
        }
    }

    pub(super) fn promote_histograms(&mut self, context: ContextId) {
        let context = &self.contexts[context.index()];
        let Some(histograms) = context.site.map(|site| &mut self.sites[site].histograms) else { return };
        histograms.calls = histograms.calls.saturating_add(1);
        if histograms.calls == CALLS_TO_PROMOTE {
            histograms.dense = self.arena.allocate(2 * Histograms::BUCKETS).ok();
        }
        self.arena[(context.record, Record::HISTOGRAMS)] = histograms.dense.map_or(0, |dense| dense.0);
    }

    /// Whole cycles and how many calls took them, in rising order, with each call at the low end of its bucket.
    pub(crate) fn histogram(&self, histograms: &Histograms, which: u32) -> Vec<(u64, u64)> {
        // One for each site would take more memory than all the rest of a profile.
        static SCALE: LazyLock<Histogram<u64>> =
            LazyLock::new(|| Histogram::new(2).expect("two significant digits are within the library's range"));
        let words = which..which + Histograms::BUCKETS;
        let dense =
            histograms.dense.iter().flat_map(|&dense| words.clone().map(move |word| (word, self.arena[(dense, word)])));
        let mut buckets = BTreeMap::new();
        for (word, count) in histograms.sparse.range(words.clone()).map(|(&word, &count)| (word, count)).chain(dense) {
            if count > 0 {
                let ticks =
                    f32::from_bits((word - which + Histograms::FIRST_BUCKET) << Histograms::DROPPED_BITS) as u64;
                *buckets
                    .entry(SCALE.lowest_equivalent((ticks + TICKS_PER_CYCLE / 2) / TICKS_PER_CYCLE))
                    .or_default() += count;
            }
        }
        buckets.into_iter().collect()
    }
}
