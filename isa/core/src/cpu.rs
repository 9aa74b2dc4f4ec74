//! The architectural state of one hardware thread.

use std::ops::{Index, IndexMut};

use crate::{Access, Memory, TileQueues, VectorFile};

/// A 64-bit register of either architecture. 0-31 are the integer registers; 31 is SP on AArch64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u8);

impl Reg {
    pub const COUNT: usize = 80;

    /// The three together hold NZCV: see [`Condition`](crate::Condition).
    pub const FLAG_LEFT: Reg = Reg(64);
    pub const FLAG_RIGHT: Reg = Reg(65);
    pub const FLAG_FLIP: Reg = Reg(66);
    /// Floating-point controls and flags: see [`Env`](crate::float::Env).
    pub const FLOAT_ENV: Reg = Reg(67);
    /// FPSR.QC or `vxsat`.
    pub const SATURATED: Reg = Reg(68);
    /// The address that a load-exclusive or load-reserved claimed, or 0.
    pub const RESERVATION: Reg = Reg(69);
    pub const TPIDR: Reg = Reg(70);
    pub const TPIDR2: Reg = Reg(71);
    /// PSTATE.SM.
    pub const STREAMING: Reg = Reg(72);
    /// PSTATE.ZA.
    pub const ZA_ENABLED: Reg = Reg(73);
    pub const VL: Reg = Reg(74);
    pub const VTYPE: Reg = Reg(75);
    pub const VSTART: Reg = Reg(76);
    pub const VXRM: Reg = Reg(77);
    /// PSTATE.DIT and PSTATE.SSBS, which are kept and have no effect.
    pub const HINT_BITS: Reg = Reg(78);
    /// The vector lengths that an AArch64 thread has chosen, as bits of its mode.
    pub const CHOSEN_LENGTHS: Reg = Reg(79);

    /// A RISC-V floating-point register.
    pub const fn float(number: u8) -> Reg {
        Reg(32 + number)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Vector lengths in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// SVE outside streaming mode, or VLEN.
    pub vector: usize,
    /// SVL.
    pub streaming: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("cannot {access} {bytes} bytes at {address:#x}")]
    Memory { address: u64, bytes: u32, access: Access },
    #[error(transparent)]
    Illegal(#[from] Illegal),
    /// The instruction is valid, so the guest must not be told otherwise.
    #[error("sim does not implement this instruction of {extension}")]
    Unimplemented { extension: &'static str },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Illegal {
    #[error("undefined instruction")]
    Undefined,
    #[error("instruction not available to user programs")]
    Privileged,
    #[error("breakpoint")]
    Breakpoint,
    #[error("misaligned address")]
    Misaligned,
    #[error("AdvSIMD in streaming mode")]
    AdvSimdInStreaming,
    #[error("non-streaming SVE in streaming mode")]
    SveInStreaming,
    #[error("SME instruction outside streaming mode")]
    StreamingRequired,
    #[error("SVE outside streaming mode, which this CPU does not have")]
    SveOutsideStreaming,
    #[error("instruction of an extension that this CPU does not have")]
    NotOnThisCpu,
    #[error("ZA or ZT0 used while PSTATE.ZA is off")]
    ZaRequired,
    #[error("reserved rounding mode")]
    RoundingMode,
    #[error("vector instruction while vtype is illegal (vill)")]
    VectorTypeIllegal,
    #[error("vector operands that are reserved for this SEW and LMUL")]
    VectorOperands,
    #[error("vector instruction that cannot resume at a nonzero vstart")]
    VectorStart,
}

/// What lane kernels have met so far in a run. Compiled code makes ready for these only once they have happened.
#[derive(Clone, Copy, Default)]
pub struct Oddities {
    /// Floating-point results that are zero, tiny or not finite.
    pub extreme_results: bool,
    /// A `vl` below the largest.
    pub short_vectors: bool,
}

#[repr(C)]
pub struct Cpu {
    /// Beyond [`Reg::COUNT`] lie the interpreter's temporaries. With room for any number, no access needs a check.
    pub regs: [u64; 256],
    pub memory: Memory,
    /// Why the last kernel failed. Its return value has room only to say that it did.
    pub(crate) fault: Option<Fault>,
    pub oddities: Oddities,
    pub vectors: VectorFile,
    pub queues: TileQueues,
}

impl Cpu {
    pub fn new(memory: Memory) -> Cpu {
        Cpu {
            regs: [0; _],
            memory,
            fault: None,
            oddities: Oddities::default(),
            vectors: VectorFile::default(),
            queues: TileQueues::default(),
        }
    }

    /// The flags, with N in bit 3.
    #[inline]
    pub fn nzcv(&self) -> u64 {
        let (left, right) = (self[Reg::FLAG_LEFT], self[Reg::FLAG_RIGHT]);
        let (difference, overflow) = (left as i64).overflowing_sub(right as i64);
        let flags = [difference < 0, difference == 0, left >= right, overflow];
        flags.iter().fold(0, |bits, &flag| bits << 1 | u64::from(flag)) ^ self[Reg::FLAG_FLIP]
    }

    pub fn set_nzcv(&mut self, nzcv: u64) {
        // 1 - 0 sets C alone.
        (self[Reg::FLAG_LEFT], self[Reg::FLAG_RIGHT], self[Reg::FLAG_FLIP]) = (1, 0, nzcv ^ 0b0010);
    }
}

impl Index<Reg> for Cpu {
    type Output = u64;

    #[inline(always)]
    fn index(&self, reg: Reg) -> &u64 {
        &self.regs[reg.index()]
    }
}

impl IndexMut<Reg> for Cpu {
    #[inline(always)]
    fn index_mut(&mut self, reg: Reg) -> &mut u64 {
        &mut self.regs[reg.index()]
    }
}
