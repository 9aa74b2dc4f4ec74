//! Two levels of data cache with a stride prefetcher. Prices assume a hit, so this gives only what a miss adds.

use anyhow::{Result, ensure};

use super::ticks;
use crate::model::{Description, Setting};

const WAYS: usize = 8;
const STREAMS: usize = 1024;
/// How many misses that do not depend on each other an out-of-order core overlaps.
const OVERLAPPED_MISSES: u64 = 4;

struct Level {
    /// The lines of each set, the most recently used first. Lines count from 1, so 0 is empty.
    sets: Vec<[u64; WAYS]>,
    misses: u64,
    /// Of the level behind this one: its latency, its time for a line, and when it will next be idle.
    latency: u64,
    line_ticks: u64,
    idle_at: u64,
}

impl Level {
    fn hits(&mut self, line: u64) -> bool {
        let index = line as usize % self.sets.len();
        let set = &mut self.sets[index];
        let found = set.iter().position(|&held| held == line + 1);
        set[..=found.unwrap_or(WAYS - 1)].rotate_right(1);
        set[0] = line + 1;
        self.misses += u64::from(found.is_none());
        found.is_some()
    }

    /// The wait for a line that was asked for a latency ago, which only bandwidth can delay.
    fn stream(&mut self, now: u64) -> u64 {
        self.idle_at = self.idle_at.max(now.saturating_sub(self.latency)) + self.line_ticks;
        self.idle_at.saturating_sub(now)
    }
}

/// What is known of an access before it runs.
#[derive(Clone, Copy)]
pub struct Access {
    pub instruction: u64,
    pub is_store: bool,
    /// It loads its own next address.
    pub chases: bool,
    /// The SME unit reads and writes L2.
    pub skips_l1: bool,
}

pub struct Caches {
    levels: [Level; 2],
    line_bytes: u64,
    is_out_of_order: bool,
    /// By instruction: the last address and the last step.
    streams: Vec<(u64, u64)>,
}

impl Caches {
    pub fn new(description: &Description) -> Result<Caches> {
        let given = |setting: Setting| {
            ensure!(description.setting(setting) > 0.0, "--caches needs `{setting}` in [machine]");
            Ok(description.setting(setting))
        };
        let line_bytes = given(Setting::LineBytes)?.max(8.0);
        let level = |size, latency, bandwidth| -> Result<Level> {
            let sets = vec![[0; WAYS]; ((1024.0 * given(size)? / line_bytes) as usize / WAYS).max(1)];
            let [latency, line_ticks] =
                [given(latency)?, line_bytes / given(bandwidth)?].map(|time| ticks(time).into());
            Ok(Level { sets, misses: 0, latency, line_ticks, idle_at: 0 })
        };
        let levels = [
            level(Setting::L1Kib, Setting::L2Latency, Setting::L2BytesPerCycle)?,
            level(Setting::L2Kib, Setting::MemoryLatency, Setting::MemoryBytesPerCycle)?,
        ];
        let is_out_of_order = description.setting(Setting::Window) > 0.0;
        Ok(Caches { levels, line_bytes: line_bytes as u64, is_out_of_order, streams: vec![(0, 0); STREAMS] })
    }

    pub fn misses(&self) -> [u64; 2] {
        self.levels.each_ref().map(|level| level.misses)
    }

    /// The ticks that an access at the time `now` loses.
    pub fn stall(&mut self, access: Access, address: u64, bytes: u64, now: u64) -> u64 {
        let (last, last_step) = &mut self.streams[(access.instruction >> 1) as usize % STREAMS];
        let step = address.wrapping_sub(std::mem::replace(last, address));
        let is_steady = std::mem::replace(last_step, step) == step;
        let is_foreseen = access.is_store || is_steady || (step as i64).unsigned_abs() <= self.line_bytes;
        let overlap = if self.is_out_of_order && !access.chases { OVERLAPPED_MISSES } else { 1 };
        let first = address / self.line_bytes;
        (first..=address.saturating_add(bytes.max(1) - 1) / self.line_bytes).fold(0, |stall, line| {
            let missed = self.levels[usize::from(access.skips_l1)..].iter_mut().map_while(|level| {
                let latency = if is_foreseen || line > first { 0 } else { level.latency / overlap };
                (!level.hits(line)).then(|| level.stream(now + stall).max(latency))
            });
            stall + missed.max().unwrap_or(0)
        })
    }
}
