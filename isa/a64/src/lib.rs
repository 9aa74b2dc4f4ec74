//! Lifts AArch64: the base set, AdvSIMD, SVE and SME.
//!
//! Each family matches on a mnemonic and the shape of its operands, as the manual's assembler templates give them.
//! A mnemonic that AdvSIMD, SVE and SME share is defined once, in `vector`.

mod advsimd;
mod base;
mod decode;
mod extensions;
mod features;
mod inspect;
mod lengths;
mod lifter;
mod modes;
mod operand;
mod sme;
mod sve;
mod vector;
mod work;

pub use base::system::{fpsr, set_fpcr, set_fpsr};
pub use decode::{disassemble, is_unpredictable};
pub use features::Features;
pub use inspect::{is_scalar_idiom, za_tiles};
pub use lengths::is_streaming;
pub use sme::state::{set_streaming, set_za};

use isa_core::{Cpu, Fault, Instruction, Lengths, Loc, Mode, Reg};

use decode::{Decoded, Group};
use lengths::with_streaming_of;
use lifter::Lifter;

/// The choices that the architecture leaves to a CPU.
#[derive(Clone, Copy, Debug)]
pub struct A64 {
    pub lengths: Lengths,
    pub features: Features,
    /// The full instruction set is legal in streaming mode.
    pub fa64: bool,
    /// The frequency of the clock that CNTVCT_EL0 counts.
    pub clock_hz: u64,
}

impl A64 {
    /// The length of a Z register in bytes.
    pub fn vector_bytes(&self, streaming: bool) -> usize {
        if streaming { self.lengths.streaming } else { self.lengths.vector }
    }

    pub fn lift(&self, address: u64, word: u32, mode: Mode) -> Result<Instruction, Fault> {
        // A lifter sees the chosen lengths as the CPU's own, and PSTATE.SM as the whole mode.
        let cpu = self.in_mode(mode);
        let lifter = Lifter::new(&cpu, address, word, with_streaming_of(Mode::default(), mode));
        let (decoded, streaming) = (decode::decode(word, address)?, lifter.streaming);
        lifter.lift(&decoded)?;
        let instruction = lifter.finish();
        let work = work::describe(&decoded, &instruction, streaming, cpu.vector_bytes(streaming));
        Ok(Instruction { next_mode: with_streaming_of(mode, instruction.next_mode), work, ..instruction })
    }

    /// What Linux does to the vector state on a system call: only the low 128 bits of each Z register survive, and
    /// not even those in streaming mode.
    pub fn enter_kernel(&self, cpu: &mut Cpu) {
        set_streaming(cpu, self.lengths, false);
        let bytes = self.lengths.vector;
        for offset in (16..bytes).step_by(16) {
            (0..32).for_each(|number| cpu.vectors.write(Loc::REGISTERS + (number * bytes + offset), 0u128));
        }
        cpu.vectors.bytes_mut(Loc::PREDICATES, 17 * Loc::PREDICATE_STRIDE).fill(0);
    }
}

impl Lifter<'_> {
    fn lift(&self, decoded: &Decoded) -> Result<(), Fault> {
        self.cpu.require_extension(decoded, self.streaming)?;
        let (name, operands) = (decoded.mnemonic, decoded.operands.as_slice());
        self.check_mode(decoded)?;
        let lifted = match decoded.group {
            Group::Integer => self.integer(name, operands),
            Group::Control => return self.branch(name, operands).map_or_else(|| self.system(name, operands), Ok),
            Group::Memory => self.load_store(name, operands),
            Group::Float => self.scalar_float(name, operands),
            Group::AdvSimd => self.advsimd(name, operands),
            Group::AdvSimdMemory => self.structures(name, operands),
            Group::Sve => self.keeping_saturation_flag(name, || self.sve(name, operands)),
            Group::Sme => self.keeping_saturation_flag(name, || self.sme(name, operands)),
        };
        lifted.ok_or_else(|| features::unimplemented(decoded.group))
    }

    /// Unlike AdvSIMD, SVE and SME saturate without setting FPSR.QC.
    fn keeping_saturation_flag(&self, name: &str, lift: impl FnOnce() -> Option<()>) -> Option<()> {
        let before = (name.contains('q') || name.ends_with("clamp")).then(|| self.get(Reg::SATURATED));
        lift()?;
        before.inspect(|&flag| self.set(Reg::SATURATED, flag));
        Some(())
    }
}
