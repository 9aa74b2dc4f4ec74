//! What the guest can learn of its machine: random bytes, the CPU and its limits. None of it is the host's.

use isa::{Isa, Lengths, Memory};

use super::Process;
use super::address_space::STACK;
use super::errno::*;
use super::time::MONOTONIC;

pub const PROCESS: u64 = 1000;
pub const USER: u64 = 1000;
pub const MEMORY_BYTES: u64 = Memory::SIZE / 4;

/// A C string in an array, cut short if need be.
pub fn padded<const LENGTH: usize>(text: &[u8]) -> [u8; LENGTH] {
    std::array::from_fn(|index| text.get(index).copied().filter(|_| index + 1 < LENGTH).unwrap_or(0))
}

/// The soft and the hard limit of each resource.
pub struct Limits([[u64; 2]; 16]);

impl Limits {
    const STACK: usize = 3;
    const DESCRIPTORS: usize = 7;
}

impl Default for Limits {
    fn default() -> Limits {
        let mut limits = [[u64::MAX; 2]; _];
        limits[Limits::STACK][0] = STACK.end - STACK.start;
        limits[Limits::DESCRIPTORS] = [super::files::MOST_DESCRIPTORS; 2];
        Limits(limits)
    }
}

impl Process {
    pub(super) fn getrandom(&mut self, address: u64, length: u64) -> Answer {
        self.random.fill(self.engine.core.cpu.memory.bytes_mut(address, length as usize)?);
        Ok(length)
    }

    pub(super) fn uname(&mut self, address: u64) -> Answer {
        let machine = crate::program::Machine::of(&self.engine.model.isa).to_string();
        self.write_if_given(
            address,
            ["Linux", "sim", "6.15.0", "#1", &machine, ""].map(|text| padded::<65>(text.as_bytes())),
        )
    }

    pub(super) fn sysinfo(&mut self, address: u64) -> Answer {
        self.write_if_given(
            address,
            [self.time(MONOTONIC, 1)[0], 0, 0, 0, MEMORY_BYTES, MEMORY_BYTES, 0, 0, 0, 0, 1, 0, 0, 1],
        )
    }

    /// Only the limit of the stack has any effect.
    pub(super) fn prlimit(&mut self, resource: u64, new: u64, old: u64) -> Answer {
        let before @ [_, ceiling] = *self.limits.0.get(resource as usize).ok_or(EINVAL)?;
        if new != 0 {
            let [soft, hard] = self.cpu().memory.read(new)?;
            require(soft <= hard, EINVAL)?;
            require(hard <= ceiling, EPERM)?;
            self.limits.0[resource as usize] = [soft, hard];
            if resource as usize == Limits::STACK {
                self.grow_stack(soft);
            }
        }
        self.write_if_given(old, before)
    }

    pub(super) fn sched_getaffinity(&mut self, length: u64, address: u64) -> Answer {
        let cores = u64::from(self.cores);
        let words: Vec<u64> =
            (0..cores).step_by(64).map(|first| u64::MAX >> 64u64.saturating_sub(cores - first)).collect();
        require(length >= 8 * words.len() as u64, EINVAL)?;
        Ok(self.cpu().memory.write_bytes(address, bytemuck::cast_slice(&words)).map(|()| 8 * words.len() as u64)?)
    }

    pub(super) fn prctl(&mut self, option: u64, value: u64) -> Answer {
        let (is_arm, lengths) = (matches!(self.isa(), Isa::A64(_)), self.isa().lengths());
        let own = self.engine.model.isa.lengths();
        match (option, is_arm) {
            // PR_SET_NAME and PR_GET_NAME
            (15, _) => {
                let name = self.guest_path(value)?.into_os_string().into_encoded_bytes();
                self.threads.current().name = padded(&name);
                Ok(0)
            }
            (16, _) => {
                let name = self.threads.current().name;
                Ok(self.cpu().memory.write(value, name).map(|()| 0)?)
            }
            // PR_SET_DUMPABLE, PR_SET_TIMERSLACK, PR_SET_THP_DISABLE and PR_SET_VMA change nothing that a guest can see.
            (4 | 29 | 41 | 0x5356_4d41, _) => Ok(0),
            // PR_SVE_SET_VL and PR_SVE_GET_VL, then the same for SME.
            (50 | 51, _) if matches!(self.isa(), Isa::A64(a64) if !a64.has_sve()) => Err(EINVAL),
            (50, true) => self.choose_length(value, 0, own.vector, |vector| Lengths { vector, ..lengths }),
            (51, true) => Ok(lengths.vector as u64 | self.threads.current().exec_controls[0]),
            (63, true) => self.choose_length(value, 1, own.streaming, |streaming| Lengths { streaming, ..lengths }),
            (64, true) => Ok(lengths.streaming as u64 | self.threads.current().exec_controls[1]),
            // PR_RISCV_V_SET_CONTROL and PR_RISCV_V_GET_CONTROL: vectors are on, and Linux never turns them off again.
            (69, false) => {
                require(value < 32 && value & 3 != 3 && value >> 2 & 3 != 3, EINVAL)?;
                require(value & 3 != 1, EPERM)?;
                self.threads.current().exec_controls[0] = value & !3;
                Ok(0)
            }
            (70, false) => Ok(2 | self.threads.current().exec_controls[0]),
            _ => Err(EINVAL),
        }
    }

    /// Gives the calling thread the longest length that is not above the one that it asks for. The generic CPU
    /// has every length, and any other none above its `own`.
    fn choose_length(
        &mut self,
        request: u64,
        which: usize,
        own: usize,
        lengths_with: impl FnOnce(usize) -> Lengths,
    ) -> Answer {
        const INHERIT: u64 = 1 << 17;
        const ON_EXEC: u64 = 1 << 18;
        const LONGEST: u64 = 256;
        let (Isa::A64(a64), wanted) = (self.engine.model.isa, request & !(INHERIT | ON_EXEC)) else {
            return Err(EINVAL);
        };
        require((16..=8192).contains(&wanted) && wanted.is_multiple_of(16), EINVAL)?;
        let longest = if self.engine.model.name == crate::BUILT_IN_CPUS[0].0 { LONGEST } else { own as u64 };
        let length = 1 << wanted.min(longest).ilog2();
        if request & ON_EXEC == 0 {
            a64.choose_lengths(self.cpu(), lengths_with(length as usize));
            self.engine.resume_at(self.engine.address()).map_err(|_| ENOMEM)?;
        }
        self.threads.current().exec_controls[which] = request & INHERIT;
        Ok(length | request & INHERIT)
    }

    pub(super) fn riscv_hwprobe(&mut self, pairs: u64, count: u64, flags: u64) -> Answer {
        let Isa::Riscv(riscv) = self.engine.model.isa else { return Err(ENOSYS) };
        if flags as u32 != 0 {
            return self.refuse("riscv_hwprobe with flags", EINVAL);
        }
        for pair in (0..count).map(|index| pairs.wrapping_add(16 * index)) {
            let key: u64 = self.cpu().memory.read(pair)?;
            let value = match key {
                // Vendor, architecture and implementation, and T-Head's extensions.
                0..=2 | 11 => Some(0),
                // The base behaviour is IMA.
                3 => Some(1),
                4 => Some(riscv.extensions().map(|(bit, _)| 1 << bit).sum()),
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
}
