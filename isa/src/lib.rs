//! Decoding, disassembly and lifting for both architectures, behind one interface.

mod abi;
mod registers;
mod usage;

pub use abi::Abi;
pub use isa_a64 as a64;
pub use isa_core::*;
pub use isa_riscv as riscv;
pub use registers::Registers;
pub use usage::Usage;

#[derive(Clone, Copy, Debug)]
pub enum Isa {
    A64(a64::A64),
    Riscv(riscv::Riscv),
}

impl Isa {
    #[inline]
    pub fn abi(&self) -> &'static Abi {
        match self {
            Isa::A64(_) => &abi::AAPCS64,
            Isa::Riscv(_) => &abi::RISCV,
        }
    }

    #[inline]
    pub fn lengths(&self) -> Lengths {
        match self {
            Isa::A64(a64) => a64.lengths,
            Isa::Riscv(riscv) => Lengths { vector: riscv.vlenb, streaming: 0 },
        }
    }

    /// The CPU as a running thread has it, with any vector lengths that the thread has chosen.
    #[inline]
    pub fn of_thread(&self, cpu: &Cpu) -> Isa {
        match self {
            Isa::A64(a64) => Isa::A64(a64.in_mode(a64::A64::mode(cpu))),
            Isa::Riscv(_) => *self,
        }
    }

    /// Gives the registers the values that a program starts with.
    pub fn reset(&self, cpu: &mut Cpu) {
        match self {
            Isa::A64(_) => {
                cpu.set_nzcv(0);
                cpu.memory.allows_tags = true;
            }
            Isa::Riscv(_) => riscv::reset(cpu),
        }
    }

    /// What Linux does to the vector state on a system call.
    pub fn enter_kernel(&self, cpu: &mut Cpu) {
        match self {
            Isa::A64(a64) => a64.enter_kernel(cpu),
            Isa::Riscv(riscv) => riscv.enter_kernel(cpu),
        }
    }

    /// The exact mode of a running thread.
    pub fn mode(&self, cpu: &Cpu) -> Mode {
        match self {
            Isa::A64(_) => a64::A64::mode(cpu),
            Isa::Riscv(_) => riscv::mode(cpu),
        }
    }

    /// The part of a mode that is expected to hold across a call or return. PSTATE.SM does, and `vtype` does not.
    #[inline]
    pub fn lasting(&self, mode: Mode) -> Mode {
        match self {
            Isa::A64(_) => mode,
            Isa::Riscv(_) => riscv::without_vtype(mode),
        }
    }

    pub fn is_streaming(&self, mode: Mode) -> bool {
        matches!(self, Isa::A64(_)) && a64::is_streaming(mode)
    }

    pub fn fetch(&self, memory: &Memory, address: u64) -> Result<u32, Fault> {
        let parcel = |address| memory.code(address, 2).map(|bytes| u32::from(bytes[0]) | u32::from(bytes[1]) << 8);
        match self {
            Isa::A64(_) if !address.is_multiple_of(4) => Err(Illegal::Misaligned.into()),
            Isa::Riscv(_) if parcel(address)? & 3 != 3 => parcel(address),
            _ => Ok(parcel(address)? | parcel(address + 2)? << 16),
        }
    }

    /// Never fails: what cannot be fetched or decoded becomes an instruction that traps.
    pub fn lift(&self, memory: &Memory, address: u64, mode: Mode) -> Instruction {
        match self.fetch(memory, address) {
            Ok(word) => self.lift_word(address, word, mode),
            Err(fault) => Instruction::trap(address, 0, mode, fault),
        }
    }

    pub fn lift_word(&self, address: u64, word: u32, mode: Mode) -> Instruction {
        let lifted = match self {
            Isa::A64(a64) => a64.lift(address, word, mode),
            Isa::Riscv(riscv) => riscv.lift(address, word, mode),
        };
        lifted.unwrap_or_else(|fault| Instruction::trap(address, word, mode, fault))
    }

    pub fn disassemble(&self, address: u64, word: u32) -> String {
        match self {
            Isa::A64(_) => a64::disassemble(word, address),
            Isa::Riscv(_) => riscv::disassemble(word, address),
        }
    }
}
