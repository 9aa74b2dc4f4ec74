//! Lifts RV64: the RVA23U64 profile with Zfh and Zvfh.

mod compressed;
mod features;
mod lifter;
mod scalar;
mod vector;
mod work;

pub use features::Features;
pub use scalar::csr::{fcsr, set_fcsr};
pub use vector::config::{mode, mode_of, shape, without_vtype};

use disc_v::{Decoder, Extension, Extensions};
use isa_core::float::Env;
use isa_core::{Cpu, Fault, Illegal, Instruction, Loc, Mode, Reg};

use lifter::Lifter;
use vector::config::VILL;

#[derive(Clone, Copy, Debug)]
pub struct Riscv {
    /// VLEN in bytes.
    pub vlenb: usize,
    pub features: Features,
    /// Tail and masked-off elements that `vtype` calls agnostic become all ones, instead of staying as they are.
    pub agnostic_ones: bool,
}

impl Riscv {
    /// AT_HWCAP: a bit for each of the letters in IMAFDCV.
    pub const HWCAP: u64 =
        letter(b'i') | letter(b'm') | letter(b'a') | letter(b'f') | letter(b'd') | letter(b'c') | letter(b'v');

    pub fn lift(&self, address: u64, word: u32, mode: Mode) -> Result<Instruction, Fault> {
        if self.features.rule_out(word) {
            return Err(Illegal::NotOnThisCpu.into());
        }
        let expanded = if word & 3 == 3 { Some(word) } else { compressed::expand(word) };
        let lifter = Lifter::new(self, address, word, expanded.ok_or(Illegal::Undefined)?, mode);
        let lifted = if vector::is_vector(lifter.word) { vector::lift(&lifter) } else { scalar::lift(&lifter) };
        match lifted {
            Ok(()) => Ok(Instruction { work: work::describe(&lifter), ..lifter.finish() }),
            Err(Illegal::Undefined) => Err(explain_unknown(word)),
            Err(illegal) => Err(illegal.into()),
        }
    }

    /// Linux leaves the vector state unspecified after a system call, and makes sure that programs notice.
    pub fn enter_kernel(&self, cpu: &mut Cpu) {
        cpu.vectors.bytes_mut(Loc::REGISTERS, 32 * self.vlenb).fill(!0);
        (cpu[Reg::VTYPE], cpu[Reg::VL], cpu[Reg::VSTART]) = (VILL, 0, 0);
    }
}

const fn letter(letter: u8) -> u64 {
    1 << (letter - b'a')
}

pub fn reset(cpu: &mut Cpu) {
    (cpu[Reg::FLOAT_ENV], cpu[Reg::VTYPE]) = (Env::RISCV | Env::DEFAULT_NAN, VILL);
}

pub fn disassemble(word: u32, address: u64) -> String {
    let ours = implemented().decode(address, word.into());
    let shown = if ours.is_illegal() { disc_v::decode(disc_v::Isa::Rv64, address, word.into()) } else { ours };
    shown.to_string().replace(',', ", ")
}

fn implemented() -> Decoder {
    Decoder::RVA23U64.try_with(Extension::Zfh)
}

/// Tells a word that belongs to another extension from one that is no instruction.
fn explain_unknown(word: u32) -> Fault {
    let decodes = |decoder: Decoder| !decoder.decode(0, word.into()).is_illegal();
    let ours = implemented();
    if decodes(ours) {
        return Illegal::Undefined.into();
    }
    let known: Extensions = Decoder::new(disc_v::Isa::Rv64).extensions();
    match known.iter().find(|&extension| decodes(ours.try_with(extension))) {
        Some(extension) => Fault::Unimplemented { extension: extension.name() },
        None => Illegal::Undefined.into(),
    }
}
