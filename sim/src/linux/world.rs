//! What the guest can learn of its machine: the time, random bytes, the CPU and its limits. None of it is the host's.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use isa::riscv::Riscv;
use isa::{Isa, Memory};
use traces::TICKS_PER_CYCLE;

use super::Process;
use super::address_space::STACK;
use super::errno::*;

pub const PROCESS: u64 = 1000;
pub const USER: u64 = 1000;
pub const REALTIME: u64 = 0;
pub const MONOTONIC: u64 = 1;
const NANOSECONDS: u128 = 1_000_000_000;
/// Every run starts at the beginning of 2025.
const EPOCH_SECONDS: u128 = 1_735_689_600;
const MEMORY_BYTES: u64 = Memory::SIZE / 4;

fn origin(clock: u64) -> u128 {
    const REALTIME_COARSE: u64 = 5;
    if matches!(clock, REALTIME | REALTIME_COARSE) { EPOCH_SECONDS * NANOSECONDS } else { 0 }
}

impl Process {
    pub(super) fn ticks_per_second(&self) -> u128 {
        u128::from(self.engine.model.clock_hz * TICKS_PER_CYCLE)
    }

    /// Seconds, and the rest in units of which a second has `parts`.
    fn time(&self, clock: u64, parts: u128) -> [u64; 2] {
        let now = origin(clock) + u128::from(self.engine.now()) * NANOSECONDS / self.ticks_per_second();
        [now / NANOSECONDS, now % NANOSECONDS * parts / NANOSECONDS].map(|part| part as u64)
    }

    /// The ticks at which the `timespec` at `address` runs out.
    pub(super) fn deadline(&mut self, clock: u64, is_absolute: bool, address: u64) -> Result<u64, Errno> {
        let [seconds, rest]: [u64; 2] = self.cpu().memory.read(address)?;
        require((seconds as i64) >= 0 && u128::from(rest) < NANOSECONDS, EINVAL)?;
        let nanoseconds = (u128::from(seconds) * NANOSECONDS + u128::from(rest)).saturating_sub(if is_absolute {
            origin(clock)
        } else {
            0
        });
        let ticks = nanoseconds.saturating_mul(self.ticks_per_second()).div_ceil(NANOSECONDS);
        Ok((ticks.min(1 << 62) as u64).saturating_add(if is_absolute { 0 } else { self.engine.now() }).min(1 << 62))
    }

    pub(super) fn clock_gettime(&mut self, clock: u64, address: u64) -> Answer {
        let time = self.time(clock, NANOSECONDS);
        Ok(self.cpu().memory.write(address, time).map(|()| 0)?)
    }

    pub(super) fn gettimeofday(&mut self, address: u64) -> Answer {
        self.write_if_given(address, self.time(REALTIME, 1_000_000))
    }

    pub(super) fn times(&mut self, address: u64) -> Answer {
        let [seconds, hundredths] = self.time(MONOTONIC, 100);
        self.write_if_given(address, [100 * seconds + hundredths, 0, 0, 0]).map(|_| 100 * seconds + hundredths)
    }

    pub(super) fn getrusage(&mut self, address: u64) -> Answer {
        let mut usage = [[0; 2]; 9];
        usage[0] = self.time(MONOTONIC, 1_000_000);
        self.write_if_given(address, usage)
    }

    pub(super) fn getrandom(&mut self, address: u64, length: u64) -> Answer {
        self.random.fill(self.engine.core.cpu.memory.bytes_mut(address, length as usize)?);
        Ok(length)
    }

    pub(super) fn uname(&mut self, address: u64) -> Answer {
        let machine = crate::program::Machine::of(&self.engine.model.isa).to_string();
        let field = |text: &str| std::array::from_fn::<u8, 65, _>(|index| *text.as_bytes().get(index).unwrap_or(&0));
        self.write_if_given(address, ["Linux", "sim", "6.15.0", "#1", &machine, ""].map(field))
    }

    pub(super) fn sysinfo(&mut self, address: u64) -> Answer {
        self.write_if_given(
            address,
            [self.time(MONOTONIC, 1)[0], 0, 0, 0, MEMORY_BYTES, MEMORY_BYTES, 0, 0, 0, 0, 1, 0, 0, 1],
        )
    }

    pub(super) fn prlimit(&mut self, resource: u64, address: u64) -> Answer {
        let limit = match resource {
            3 => STACK.end - STACK.start,
            7 => super::files::MOST_DESCRIPTORS,
            _ => u64::MAX,
        };
        self.write_if_given(address, [limit; 2])
    }

    pub(super) fn sched_getaffinity(&mut self, length: u64, address: u64) -> Answer {
        let cores = u64::from(self.cores);
        let words: Vec<u64> =
            (0..cores).step_by(64).map(|first| u64::MAX >> 64u64.saturating_sub(cores - first)).collect();
        require(length >= 8 * words.len() as u64, EINVAL)?;
        Ok(self.cpu().memory.write_bytes(address, bytemuck::cast_slice(&words)).map(|()| 8 * words.len() as u64)?)
    }

    /// A CPU model has one length of each kind, so whatever is asked for, that is the nearest.
    pub(super) fn prctl(&mut self, option: u64, value: u64) -> Answer {
        let (is_arm, lengths) = (matches!(self.engine.model.isa, Isa::A64(_)), self.engine.model.isa.lengths());
        let is_length = (16..=8192).contains(&(value & 0xffff)) && value.is_multiple_of(16);
        match (option, is_arm) {
            // PR_SET_NAME and PR_SET_VMA only label things.
            (15 | 0x5356_4d41, _) => Ok(0),
            // PR_SVE_SET_VL and PR_SME_SET_VL, and the two that get them.
            (50 | 63, true) if !is_length => Err(EINVAL),
            (50 | 51, true) => Ok(lengths.vector as u64),
            (63 | 64, true) => Ok(lengths.streaming as u64),
            // PR_RISCV_V_SET_CONTROL and PR_RISCV_V_GET_CONTROL: vectors are always on.
            (69, false) => Ok(0),
            (70, false) => Ok(2),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn riscv_hwprobe(&mut self, pairs: u64, count: u64) -> Answer {
        require(matches!(self.engine.model.isa, Isa::Riscv(_)), ENOSYS)?;
        for pair in (0..count).map(|index| pairs.wrapping_add(16 * index)) {
            let key: u64 = self.cpu().memory.read(pair)?;
            let value = match key {
                // Vendor, architecture and implementation.
                0..=2 => Some(0),
                // The base behaviour is IMA.
                3 => Some(1),
                4 => Some(Riscv::PROBED_EXTENSIONS.iter().map(|(bit, _)| 1 << bit).sum()),
                // Misaligned scalar and vector accesses are fast.
                5 | 9 | 10 => Some(3),
                // The blocks of Zicboz and Zicbom.
                6 | 12 => Some(64),
                7 => Some(Memory::SIZE - 1),
                8 => Some(self.engine.model.clock_hz),
                _ => None,
            };
            self.cpu().memory.write(pair, value.map_or([u64::MAX, 0], |value| [key, value]))?;
        }
        Ok(0)
    }

    fn cpuinfo(&self, core: u32) -> String {
        match self.engine.model.isa {
            Isa::A64(a64) => format!(
                "processor\t: {core}\nFeatures\t: {}\nCPU implementer\t: 0x00\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0x000\nCPU revision\t: 0\n\n",
                a64.capabilities().map(|(name, _)| name).collect::<Vec<_>>().join(" ")
            ),
            Isa::Riscv(_) => {
                let named: String = Riscv::PROBED_EXTENSIONS
                    .iter()
                    .filter(|(_, name)| name.starts_with('z'))
                    .flat_map(|(_, name)| ["_", name])
                    .collect();
                format!(
                    "processor\t: {core}\nhart\t\t: {core}\nisa\t\t: rv64imafdcv_zicsr_zifencei{named}\nmmu\t\t: sv39\n\n"
                )
            }
        }
    }

    fn maps(&self) -> String {
        self.space.protections.iter().fold(String::new(), |mut text, (range, protection)| {
            let rights: String = "rwx"
                .chars()
                .enumerate()
                .map(|(bit, right)| if protection >> bit & 1 == 1 { right } else { '-' })
                .collect();
            let name = if range.end == STACK.end { " [stack]" } else { "" };
            let _ = writeln!(text, "{:08x}-{:08x} {rights}p 00000000 00:00 0{name}", range.start, range.end);
            text
        })
    }

    /// The host file that stands for a path under `/proc` or `/sys`, written afresh.
    pub(super) fn described_path(&mut self, path: &Path) -> Result<PathBuf, Errno> {
        require(path.components().all(|part| part != Component::ParentDir), ENOENT)?;
        let all_cores = if self.cores == 1 { "0\n".to_owned() } else { format!("0-{}\n", self.cores - 1) };
        let text = match path.to_str().ok_or(ENOENT)? {
            "/proc/cpuinfo" => Some((0..self.cores).map(|core| self.cpuinfo(core)).collect()),
            "/proc/meminfo" => Some(
                ["MemTotal", "MemFree", "MemAvailable"]
                    .map(|name| format!("{name}: {} kB\n", MEMORY_BYTES >> 10))
                    .concat(),
            ),
            "/proc/self/maps" => Some(self.maps()),
            "/proc/self/status" => Some(format!("Pid:\t{PROCESS}\nThreads:\t{}\n", self.threads.count())),
            "/sys/devices/system/cpu/online"
            | "/sys/devices/system/cpu/possible"
            | "/sys/devices/system/cpu/present" => Some(all_cores),
            "/sys/devices/system/cpu" | "/sys/devices/system/cpu/" => None,
            _ => return Err(ENOENT),
        };
        let root = self.files.described.take().map_or_else(tempfile::tempdir, Ok)?;
        let path = self.files.described.insert(root).path().join(path.strip_prefix("/").map_err(|_| ENOENT)?);
        match text {
            Some(text) => {
                std::fs::create_dir_all(path.parent().ok_or(ENOENT)?).and_then(|()| std::fs::write(&path, text))?
            }
            None => (0..self.cores).try_for_each(|core| std::fs::create_dir_all(path.join(format!("cpu{core}"))))?,
        }
        Ok(path)
    }
}
