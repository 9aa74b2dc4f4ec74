//! Futexes, and what becomes of those that an exiting thread still holds.

use super::Process;
use super::errno::*;
use super::threads::Threads;
use super::time::{MONOTONIC, REALTIME};
use super::waits::{State, Wait};

/// The head of a robust list: its first entry, the distance from an entry to its futex, and one being added or removed.
type RobustHead = [u64; 3];
/// As in Linux, so that a list with a cycle ends.
const MOST_ROBUST_ENTRIES: usize = 2048;

impl Threads {
    /// Changes the state of up to `count` threads that wait on a futex, and returns how many there were.
    fn change_waiters(&mut self, futex: u64, bits: u32, count: u32, change: impl Fn(&mut State)) -> u64 {
        let waits = |state: &&mut State| matches!(state, State::Waiting(Wait::Futex { address, mask }, _) if *address == futex && *mask & bits != 0);
        self.all().map(|thread| &mut thread.state).filter(waits).take(count as usize).map(change).count() as u64
    }

    pub fn wake(&mut self, futex: u64, bits: u32, count: u32) -> u64 {
        self.change_waiters(futex, bits, count, |state| *state = State::Ready(Some(Ok(0))))
    }

    fn requeue(&mut self, from: u64, to: u64, count: u32) -> u64 {
        self.change_waiters(from, u32::MAX, count, |state| {
            if let State::Waiting(Wait::Futex { address, .. }, _) = state {
                *address = to;
            }
        })
    }

    pub fn set_robust_list(&mut self, head: u64, bytes: u64) -> Answer {
        require(bytes == size_of::<RobustHead>() as u64, EINVAL)?;
        self.current().robust_list = head;
        Ok(0)
    }
}

impl Process {
    pub(super) fn futex(&mut self, [address, operation, value, timeout, other, extra]: [u64; 6]) -> Answer {
        const WAIT: u64 = 0;
        const WAKE: u64 = 1;
        const REQUEUE: u64 = 3;
        const COMPARE_AND_REQUEUE: u64 = 4;
        const WAIT_BITSET: u64 = 9;
        const WAKE_BITSET: u64 = 10;
        let (command, clock) = (operation & 0x7f, if operation & 0x100 != 0 { REALTIME } else { MONOTONIC });
        let mask = if matches!(command, WAIT_BITSET | WAKE_BITSET) { extra as u32 } else { u32::MAX };
        let holds = |process: &mut Process, expected: u64| {
            require(process.cpu().memory.read::<u32>(address)? == expected as u32, EAGAIN)
        };
        require(address.is_multiple_of(4) && mask != 0, EINVAL)?;
        match command {
            WAIT | WAIT_BITSET => {
                holds(self, value)?;
                let deadline = self.deadline_if_given(clock, command == WAIT_BITSET, timeout)?;
                self.threads.wait(Wait::Futex { address, mask }, deadline)
            }
            WAKE | WAKE_BITSET => Ok(self.threads.wake(address, mask, value as u32)),
            REQUEUE | COMPARE_AND_REQUEUE => {
                if command == COMPARE_AND_REQUEUE {
                    holds(self, extra)?;
                }
                Ok(self.threads.wake(address, mask, value as u32)
                    + self.threads.requeue(address, other, timeout as u32))
            }
            _ => self.refuse(&format!("futex operation {command}"), ENOSYS),
        }
    }

    /// Tells the next owner of each robust futex that the current thread holds of its death.
    pub(super) fn abandon_robust_futexes(&mut self) {
        const HAS_WAITERS: u32 = 1 << 31;
        const OWNER_DIED: u32 = 1 << 30;
        let (head, id, memory) =
            (self.threads.current().robust_list, self.threads.current().id, &self.engine.core.cpu.memory);
        let Ok([first, offset, changing]) = memory.read::<RobustHead>(head) else { return };
        // The lowest bit of a link marks a futex that inherits priority.
        let listed = std::iter::successors(Some(first), |&entry| memory.read(entry & !1).ok());
        let entries = listed.take_while(|&entry| entry != head).take(MOST_ROBUST_ENTRIES).chain([changing]);
        for futex in entries.map(|entry| (entry & !1).wrapping_add(offset)).collect::<Vec<_>>() {
            if let Ok(word) = self.cpu().memory.read::<u32>(futex)
                && u64::from(word % OWNER_DIED) == id
                && self.cpu().memory.write(futex, word & HAS_WAITERS | OWNER_DIED).is_ok()
            {
                self.threads.wake(futex, u32::MAX, 1);
            }
        }
    }
}
