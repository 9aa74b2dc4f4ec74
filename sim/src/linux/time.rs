//! Clocks and timers. They follow simulated cycles.

use traces::TICKS_PER_CYCLE;

use super::Process;
use super::errno::*;
use super::waits::Wait;

pub const REALTIME: u64 = 0;
pub const MONOTONIC: u64 = 1;
const PROCESS_CPU_TIME: u64 = 2;
const THREAD_CPU_TIME: u64 = 3;
/// The last clock.
const TAI: u64 = 11;
pub const NANOSECONDS: u128 = 1_000_000_000;
const MICROSECONDS: u128 = 1_000_000;
/// Every run starts at the beginning of 2025.
const EPOCH_SECONDS: u64 = 1_735_689_600;
/// Time stops here, so that no sum of ticks overflows.
pub const END_OF_TIME: u64 = 1 << 62;
/// SIGALRM, SIGVTALRM and SIGPROF, for the three interval timers.
const TIMER_SIGNALS: [u8; 3] = [14, 26, 27];

#[derive(Clone, Copy)]
pub struct Timer {
    pub deadline: u64,
    interval: u64,
}

/// What a clock shows at the start, in seconds.
fn origin(clock: u64) -> u64 {
    const REALTIME_COARSE: u64 = 5;
    const REALTIME_ALARM: u64 = 8;
    if matches!(clock, REALTIME | REALTIME_COARSE | REALTIME_ALARM | TAI) { EPOCH_SECONDS } else { 0 }
}

/// The CPU clock of a process or a thread that is named by its number.
fn is_of_task(clock: u64) -> bool {
    (clock as i32) < 0
}

impl Process {
    pub(super) fn ticks_per_second(&self) -> u128 {
        u128::from(self.engine.model.clock_hz * TICKS_PER_CYCLE)
    }

    /// Seconds, and the rest in units of which a second has `parts`.
    pub(super) fn duration(&self, ticks: u64, parts: u128) -> [u64; 2] {
        let all = u128::from(ticks) * parts / self.ticks_per_second();
        [all / parts, all % parts].map(|part| part as u64)
    }

    /// The reverse of [`Process::duration`].
    fn ticks(&self, [seconds, rest]: [u64; 2], parts: u128) -> Result<u64, Errno> {
        require((seconds as i64) >= 0 && u128::from(rest) < parts, EINVAL)?;
        let all = u128::from(seconds) * parts + u128::from(rest);
        Ok(all.saturating_mul(self.ticks_per_second()).div_ceil(parts).min(END_OF_TIME.into()) as u64)
    }

    pub(super) fn time(&self, clock: u64, parts: u128) -> [u64; 2] {
        const OF_THREAD: u64 = 4;
        let ticks = match clock {
            THREAD_CPU_TIME => self.engine.clock(),
            _ if is_of_task(clock) && clock & OF_THREAD != 0 => {
                self.threads.clock_of(!(clock as i32 >> 3) as u64).unwrap_or(self.engine.clock())
            }
            _ if is_of_task(clock) || clock == PROCESS_CPU_TIME => self.engine.now() - self.idle_ticks,
            _ => self.engine.now(),
        };
        let [seconds, rest] = self.duration(ticks, parts);
        [origin(clock) + seconds, rest]
    }

    /// The ticks at which the `timespec` at `address` runs out.
    fn deadline(&mut self, clock: u64, is_absolute: bool, address: u64) -> Result<u64, Errno> {
        let [seconds, rest]: [u64; 2] = self.cpu().memory.read(address)?;
        let relative = self.ticks([seconds, rest], NANOSECONDS)?;
        match seconds.checked_sub(origin(clock)) {
            _ if !is_absolute => Ok((self.engine.now() + relative).min(END_OF_TIME)),
            Some(seconds) => self.ticks([seconds, rest], NANOSECONDS),
            None => Ok(0),
        }
    }

    pub(super) fn deadline_if_given(
        &mut self,
        clock: u64,
        is_absolute: bool,
        address: u64,
    ) -> Result<Option<u64>, Errno> {
        (address != 0).then(|| self.deadline(clock, is_absolute, address)).transpose()
    }

    pub(super) fn sleep(&mut self, clock: u64, flags: u64, time: u64, remainder: u64) -> Answer {
        let is_absolute = flags & 1 != 0;
        let deadline = self.deadline(clock, is_absolute, time)?;
        self.threads.wait(Wait::Sleep { remainder: if is_absolute { 0 } else { remainder } }, Some(deadline))
    }

    pub(super) fn clock_gettime(&mut self, clock: u64, address: u64) -> Answer {
        require(clock <= TAI || is_of_task(clock), EINVAL)?;
        let time = self.time(clock, NANOSECONDS);
        Ok(self.cpu().memory.write(address, time).map(|()| 0)?)
    }

    pub(super) fn gettimeofday(&mut self, address: u64) -> Answer {
        self.write_if_given(address, self.time(REALTIME, MICROSECONDS))
    }

    pub(super) fn centiseconds(&self, clock: u64) -> u64 {
        let [seconds, hundredths] = self.time(clock, 100);
        100 * seconds + hundredths
    }

    pub(super) fn times(&mut self, address: u64) -> Answer {
        self.write_if_given(address, [self.centiseconds(PROCESS_CPU_TIME), 0, 0, 0])
            .map(|_| self.centiseconds(MONOTONIC))
    }

    pub(super) fn getrusage(&mut self, who: u64, address: u64) -> Answer {
        let mut usage = [[0; 2]; 9];
        // Children, the process itself, or the thread.
        usage[0] = match who as i32 {
            -1 => [0; 2],
            0 => self.time(PROCESS_CPU_TIME, MICROSECONDS),
            1 => self.time(THREAD_CPU_TIME, MICROSECONDS),
            _ => return Err(EINVAL),
        };
        self.write_if_given(address, usage)
    }

    /// With a null `new` this is `getitimer`.
    pub(super) fn setitimer(&mut self, which: u64, new: u64, old: u64) -> Answer {
        let (timer, now) = (*self.signals.timers.get(which as usize).ok_or(EINVAL)?, self.engine.now());
        if new != 0 {
            let [interval, value] = self.cpu().memory.read(new)?;
            let (interval, value) = (self.ticks(interval, MICROSECONDS)?, self.ticks(value, MICROSECONDS)?);
            self.signals.timers[which as usize] = (value != 0).then_some(Timer { deadline: now + value, interval });
        }
        let before = timer.map_or([0; 2], |timer| [timer.interval, timer.deadline.saturating_sub(now)]);
        self.write_if_given(old, before.map(|ticks| self.duration(ticks, MICROSECONDS)))
    }

    /// Lets time pass while no thread runs. Only the first timer counts such time.
    pub(super) fn idle_until(&mut self, ticks: u64) {
        let idle = ticks - self.engine.now();
        self.signals.timers[1..].iter_mut().flatten().for_each(|timer| timer.deadline += idle);
        self.idle_ticks += idle;
        self.engine.set_now(ticks);
    }

    pub(super) fn fire_timers(&mut self) {
        let now = self.engine.now();
        for (index, signal) in TIMER_SIGNALS.into_iter().enumerate() {
            if let Some(Timer { deadline, interval }) =
                self.signals.timers[index].take_if(|timer| timer.deadline <= now)
            {
                self.signals.send(signal);
                let next = || Timer { deadline: now + interval - (now - deadline) % interval, interval };
                self.signals.timers[index] = (interval != 0).then(next);
            }
        }
    }
}
