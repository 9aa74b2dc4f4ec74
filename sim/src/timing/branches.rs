//! A branch predictor that goes by a branch's address and the way that recent branches went.

const ENTRIES: usize = 1 << 16;

pub struct Predictor {
    history: usize,
    /// From 0, surely not taken, to 3, surely taken.
    counters: Vec<u8>,
    targets: Vec<u64>,
}

impl Predictor {
    pub fn new() -> Predictor {
        Predictor { history: 0, counters: vec![2; ENTRIES], targets: vec![0; ENTRIES] }
    }

    fn entry(&self, address: u64) -> usize {
        (address as usize >> 1 ^ self.history) % ENTRIES
    }

    /// Whether it foresaw the direction of a conditional branch.
    pub fn foresees_direction(&mut self, address: u64, is_taken: bool) -> bool {
        let entry = self.entry(address);
        let counter = self.counters[entry];
        self.counters[entry] = if is_taken { (counter + 1).min(3) } else { counter.saturating_sub(1) };
        self.history = self.history << 1 | usize::from(is_taken);
        (counter >= 2) == is_taken
    }

    /// Whether it foresaw the target of an indirect jump or call.
    pub fn foresees_target(&mut self, address: u64, target: u64) -> bool {
        let entry = self.entry(address);
        self.history = self.history << 3 ^ (target as usize >> 2 & 0xff);
        std::mem::replace(&mut self.targets[entry], target) == target
    }
}
