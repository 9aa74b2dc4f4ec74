//! Signals that have been sent and not yet taken.

use super::errno::*;
use super::world;

/// Signals from here on are queued. An earlier one is pending at most once.
const FIRST_REAL_TIME: u8 = 32;
const MOST_QUEUED: usize = 1024;

pub const fn bit(signal: u8) -> u64 {
    1 << (signal - 1)
}

/// What goes into a `siginfo_t`.
#[derive(Clone, Copy)]
pub struct Cause {
    pub signal: u8,
    pub code: i32,
    /// The faulting address, or the sender's process and user.
    pub detail: u64,
    /// That of `sigqueue`.
    pub value: u64,
}

impl Cause {
    /// As the program itself sends it, to one thread or to any.
    pub fn sent(signal: u8, is_for_thread: bool) -> Cause {
        const SI_USER: i32 = 0;
        const SI_TKILL: i32 = -6;
        let code = if is_for_thread { SI_TKILL } else { SI_USER };
        Cause { signal, code, detail: world::PROCESS | world::USER << 32, value: 0 }
    }

    pub fn siginfo(self) -> [u64; 16] {
        let mut words = [0; 16];
        words[..4].copy_from_slice(&[self.signal.into(), (self.code as u32).into(), self.detail, self.value]);
        words
    }
}

/// In the order of sending.
#[derive(Default)]
pub struct Pending(Vec<Cause>);

impl Pending {
    pub fn set(&self) -> u64 {
        self.0.iter().fold(0, |set, cause| set | bit(cause.signal))
    }

    /// For a signal that is never queued.
    pub fn raise(&mut self, cause: Cause) {
        if self.set() & bit(cause.signal) == 0 {
            self.0.push(cause);
        }
    }

    pub fn send(&mut self, cause: Cause) -> Answer {
        if cause.signal < FIRST_REAL_TIME {
            self.raise(cause);
        } else {
            require(self.0.len() < MOST_QUEUED, EAGAIN)?;
            self.0.push(cause);
        }
        Ok(0)
    }

    /// The oldest of the lowest signal in a set.
    pub fn take(&mut self, set: u64) -> Option<Cause> {
        let wanted = (0..self.0.len()).filter(|&index| set & bit(self.0[index].signal) != 0);
        wanted.min_by_key(|&index| self.0[index].signal).map(|index| self.0.remove(index))
    }

    pub fn discard(&mut self, signal: u8) {
        self.0.retain(|cause| cause.signal != signal);
    }
}
