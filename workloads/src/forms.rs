//! Finds instruction words of every form, by sampling the encoding space and then mutating what turns up.

use std::collections::BTreeMap;

use fastrand::Rng;
use isa::{Fault, Flow, Illegal, Instruction, Isa, Mode};

use crate::tools::{Arch, Target};

const SAMPLES: usize = 600_000;
const MUTATION_ROUNDS: usize = 3;
const MUTATIONS: usize = 48;
const EXAMPLES: usize = 12;

/// A few words for each form, by its text without numbers.
pub type Forms = BTreeMap<String, Vec<u32>>;

/// An AArch64 operand without its numbers. Arrangements such as `.4s` stay.
fn without_numbers(operand: &str) -> String {
    let operand = operand.replace("fp", "x").replace("lr", "x").replace("zr", "").replace("sp", "x");
    let (mut shape, mut in_immediate) = (String::new(), operand.starts_with("0x"));
    for character in operand.chars() {
        in_immediate =
            character == '#' || in_immediate && (character.is_ascii_alphanumeric() || "-+.".contains(character));
        if character == '#' || !in_immediate && (!character.is_ascii_digit() || shape.ends_with('.')) {
            shape.push(character);
        }
    }
    shape
}

/// `None` if the disassembler does not know the word.
pub fn form_of(isa: &Isa, word: u32) -> Option<String> {
    let text = isa.disassemble(0, word);
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let shape = |operand: &str| match isa {
        Isa::Riscv(_) if matches!(operand, "v0.t" | "rne" | "rtz" | "rdn" | "rup" | "rmm") => operand.to_owned(),
        Isa::Riscv(_) => if word & 3 == 3 { "_" } else { "short" }.to_owned(),
        // Thousands of named registers and hints would crowd the other forms out.
        Isa::A64(_) if word >> 24 == 0xd5 || mnemonic.contains("prf") => String::new(),
        Isa::A64(_) => without_numbers(operand),
    };
    (!mnemonic.starts_with('.'))
        .then(|| format!("{mnemonic} {}", operands.split(", ").map(shape).collect::<Vec<_>>().join(",")))
}

fn canonical(arch: Arch, word: u32) -> u32 {
    if arch == Arch::Rv && word & 3 != 3 { word & 0xffff } else { word }
}

pub fn random_word(arch: Arch, random: &mut Rng) -> u32 {
    let word = random.u32(..);
    match (arch, random.u8(..4)) {
        // The vector groups hold most of the forms, and few of the words.
        (Arch::A64, 0) => word & !(0xf << 25) | 1 << 31,
        (Arch::A64, 1) => word & !(0xf << 25) | 2 << 25,
        (Arch::Rv, 0) => word & !0x7f | 0x57,
        (Arch::Rv, 1 | 2) => word | 3,
        _ => canonical(arch, word),
    }
}

/// Flips a bit or two, or fills a field, which is how the forms with few free bits are reached.
pub fn mutated(arch: Arch, word: u32, random: &mut Rng) -> u32 {
    let field = ((1 << random.u32(2..6)) - 1) << random.u32(..28);
    let word = match random.u8(..5) {
        0 => word & !field,
        1 => word | field,
        2 => word ^ field & random.u32(..),
        3 => word ^ 1 << random.u32(..32),
        _ => word ^ 1 << random.u32(..32) ^ 1 << random.u32(..32),
    };
    canonical(arch, word)
}

pub fn find(arch: Arch) -> Forms {
    let (isa, mut random, mut forms) = (Target::usual(arch).isa(), Rng::with_seed(0), Forms::new());
    let add = |forms: &mut Forms, word: u32| {
        if let Some(examples) = form_of(&isa, word).map(|form| forms.entry(form).or_default())
            && examples.len() < EXAMPLES
            && !examples.contains(&word)
        {
            examples.push(word);
        }
    };
    (0..SAMPLES).for_each(|_| add(&mut forms, random_word(arch, &mut random)));
    for _ in 0..MUTATION_ROUNDS {
        for examples in forms.values().cloned().collect::<Vec<_>>() {
            (0..MUTATIONS)
                .for_each(|index| add(&mut forms, mutated(arch, examples[index % examples.len()], &mut random)));
        }
    }
    forms
}

/// The word as it is lifted in the first mode that accepts it, or else in the last.
pub fn lift_in_any_mode(isa: &Isa, word: u32) -> Instruction {
    let modes: Vec<Mode> = match isa {
        Isa::A64(_) => vec![Mode(0), Mode(1)],
        // SEW 8 to 64, at LMUL 1 and 1/2.
        Isa::Riscv(_) => [0x00, 0x08, 0x10, 0x18, 0x07, 0x0f, 0x17].map(isa::riscv::mode_of).into(),
    };
    let mut lifted = modes.iter().map(|&mode| isa.lift_word(0, word, mode));
    lifted
        .clone()
        .find(|one| !matches!(one.flow, Flow::Trap(_)))
        .or_else(|| lifted.next_back())
        .expect("there are modes")
}

/// For RISC-V, the fences whose reserved fields must be ignored.
pub fn is_unpredictable(isa: &Isa, word: u32) -> bool {
    if let Isa::A64(_) = isa { isa::a64::is_unpredictable(word) } else { word & 0x607f == 0x0f }
}

/// Whether sim knows the word as an instruction, even if only to trap as the architecture says.
pub fn is_recognised(instruction: &Instruction) -> bool {
    !matches!(instruction.flow, Flow::Trap(Fault::Unimplemented { .. } | Fault::Illegal(Illegal::Undefined)))
}
