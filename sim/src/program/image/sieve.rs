//! Quick looks at encodings, for passing over megabytes of code without lifting it.

use crate::program::Machine;

/// What an encoding may be. A look errs on the side of yes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// An SME instruction, or an access to SVCR or TPIDR2_EL0.
    Sme,
    /// A store of a whole scalable register, or of 128 bits relative to the stack pointer.
    Save,
    /// Any other store of a vector.
    VectorStore,
    Call,
}

/// A mask, the bits under it, and what they mean. The first match counts.
#[rustfmt::skip]
const AARCH64: &[(u32, u32, Hint)] = &[
    (0x9e00_0000, 0x8000_0000, Hint::Sme),
    (0xffff_f8ff, 0xd503_407f, Hint::Sme),         // smstart and smstop
    (0xffdf_ffe0, 0xd51b_4240, Hint::Sme),         // SVCR
    (0xffdf_ffe0, 0xd51b_d0a0, Hint::Sme),         // TPIDR2_EL0
    (0xffc0_a000, 0xe580_0000, Hint::Save),        // str z and str p
    (0xfec0_03e0, 0x3c80_03e0, Hint::Save),        // str q and stur q
    (0xfe40_03e0, 0xac00_03e0, Hint::Save),        // stp q
    (0xfec0_0000, 0x3c80_0000, Hint::VectorStore), // the same, from any base
    (0xfe40_0000, 0xac00_0000, Hint::VectorStore),
    (0xfe00_0000, 0xe400_0000, Hint::VectorStore), // st1 and its kin
    (0xfc00_0000, 0x9400_0000, Hint::Call),        // bl
    (0xfeff_f000, 0xd63f_0000, Hint::Call),        // blr, with or without authentication
];

#[rustfmt::skip]
const RISCV: &[(u32, u32, Hint)] = &[
    (0x1ff0_707f, 0x0280_0027, Hint::Save),        // vs1r to vs8r
    (0x0000_707f, 0x0000_0027, Hint::VectorStore), // of bytes
    (0x0000_707f, 0x0000_5027, Hint::VectorStore), // of 16 bits
    (0x0000_607f, 0x0000_6027, Hint::VectorStore), // of 32 and 64 bits
    (0x0000_0df7, 0x0000_00e7, Hint::Call),        // jal and jalr that link in ra or t0
    (0x0000_f07f, 0x0000_9002, Hint::Call),        // c.jalr
];

pub fn hint(machine: Machine, word: u32) -> Option<Hint> {
    let rows = if machine == Machine::Aarch64 { AARCH64 } else { RISCV };
    rows.iter().find(|&&(mask, bits, _)| word & mask == bits).map(|&(.., hint)| hint)
}

/// The target of the call at `address`, if the encodings of it and of the instruction before it give one.
pub fn direct_call(machine: Machine, address: u64, previous: u32, word: u32) -> Option<u64> {
    let (signed, field) = (word as i32, |high: u32, low: u32| (word << (31 - high) >> (31 - high + low)) as i32);
    let offset = match machine {
        Machine::Aarch64 if word >> 26 == 0b10_0101 => signed << 6 >> 4,
        // jal
        Machine::Riscv64 if word & 0xdff == 0x0ef => {
            signed >> 31 << 20 | field(19, 12) << 12 | field(20, 20) << 11 | field(30, 21) << 1
        }
        // auipc and jalr
        Machine::Riscv64 if word & 0x7dff == 0x0e7 && previous & 0xfff == (word >> 8 & 0xf80 | 0x17) => {
            (previous as i32 & !0xfff).wrapping_add(signed >> 20).wrapping_sub(4)
        }
        _ => return None,
    };
    Some(address.wrapping_add_signed(offset.into()))
}

#[cfg(test)]
mod tests {
    use isa::{Class, Flow, Mode, Register, Target};

    use super::*;
    use crate::model::{CpuOptions, Model};

    #[test]
    fn the_sieve_agrees_with_the_lifters() {
        let mut random = fastrand::Rng::with_seed(1);
        for machine in [Machine::Aarch64, Machine::Riscv64] {
            let (isa, mut calls) = (Model::load(machine, &CpuOptions::default()).unwrap().isa, 0);
            for _ in 0..200_000 {
                let (address, word) = machine.words(1 << 30, &random.u32(..).to_le_bytes()).next().unwrap();
                let instruction = isa.lift_word(address, word, Mode::default());
                let saves =
                    instruction.transfers.iter().any(|one| one.is_store && matches!(one.register, Register::Whole(_)));
                let matters = saves || matches!(instruction.class, Class::Call | Class::ZaLoad | Class::ZaStore);
                assert!(!matters || hint(machine, word).is_some(), "{word:#x}");
                if let Flow::Call(Target::Direct(target)) = instruction.flow {
                    assert_eq!(direct_call(machine, address, 0, word), Some(target));
                    calls += 1;
                }
            }
            assert!(calls > 50);
        }
    }
}
