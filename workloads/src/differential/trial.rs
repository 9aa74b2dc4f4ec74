//! One instruction and the state around it, as `guests/trials.c` reads and writes them.

use crate::tools::{Arch, Target};

/// The middle of the guest's test memory, and how far that reaches either way.
pub const MEMORY_MIDDLE: u64 = 0x4002_0000;
pub const MEMORY_REACH: u64 = 0x2_0000;

// The places of the control registers, after the 32 or 64 ordinary ones.
pub const NZCV: usize = 32;
pub const FPCR: usize = 33;
pub const FPSR: usize = 34;
pub const SVCR: usize = 35;
pub const FCSR: usize = 64;
pub const VCSR: usize = 65;
pub const VL: usize = 66;
pub const VTYPE: usize = 67;
pub const VSTART: usize = 68;

#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Header {
    pub word: u32,
    /// What the instruction raised, if anything.
    pub signal: u32,
    /// The vector and predicate registers, then ZT0 and ZA, then the bytes around the middle of memory.
    pub part_bytes: [u32; 3],
    /// When timing, how often to run the copies of the instruction. Otherwise, how many further instructions end the data.
    pub repeats: u32,
    pub registers: [u64; 72],
}

#[derive(Clone)]
pub struct Trial {
    pub header: Header,
    pub data: Vec<u8>,
}

impl Trial {
    /// Without the padding of a 16-bit instruction.
    pub fn instruction(&self, arch: Arch) -> u32 {
        if arch == Arch::Rv && self.header.word & 3 != 3 { self.header.word & 0xffff } else { self.header.word }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [bytemuck::bytes_of(&self.header), &self.data].concat()
    }

    pub fn parse_all(mut bytes: &[u8]) -> Vec<Trial> {
        let mut trials = Vec::new();
        while let Some(header) = bytes.split_off(..size_of::<Header>()).map(bytemuck::pod_read_unaligned::<Header>) {
            let data = bytes.split_off(..header.part_bytes.iter().sum::<u32>() as usize).unwrap_or_default();
            trials.push(Trial { header, data: data.to_vec() });
        }
        trials
    }

    /// After a fault, only the signal is defined.
    pub fn comparable(&self) -> Vec<u8> {
        if self.header.signal != 0 { self.header.signal.to_le_bytes().into() } else { self.to_bytes() }
    }

    pub fn vector_bytes(&self, target: Target) -> usize {
        if target.arch == Arch::A64 && self.header.registers[SVCR] & 1 == 1 {
            target.lengths.streaming
        } else {
            target.lengths.vector
        }
    }

    /// The first way in which a result differs from the expected one.
    pub fn difference(&self, expected: &Trial, before: &Trial, target: Target) -> Option<String> {
        if self.comparable() == expected.comparable() {
            return None;
        }
        let ([ours, theirs, old], length) =
            ([self, expected, before].map(|trial| trial.header.registers), before.vector_bytes(target));
        let controls = format!("{:x?}", if target.arch == Arch::A64 { &old[FPCR..=SVCR] } else { &old[FCSR..=VSTART] });
        let what = if self.header.signal != expected.header.signal {
            format!("signal {}, expected {}", self.header.signal, expected.header.signal)
        } else if let Some(byte) = self.data.iter().zip(&expected.data).position(|(a, b)| a != b) {
            let word = |trial: &Trial| bytemuck::pod_read_unaligned::<u64>(&trial.data[byte / 8 * 8..][..8]);
            format!(
                "vector {} byte {}: {:016x}, expected {:016x}, before {:016x}",
                byte / length,
                byte % length,
                word(self),
                word(expected),
                word(before)
            )
        } else {
            let index = ours.iter().zip(theirs).position(|(&a, b)| a != b)?;
            format!("register {index}: {:x}, expected {:x}, before {:x}", ours[index], theirs[index], old[index])
        };
        Some(format!("{controls} {what}"))
    }
}
