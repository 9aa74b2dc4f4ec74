//! Counts coverage: asks LLVM which sampled words belong to the supported extensions, and compares with what sim lifts.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustc_hash::FxHashSet;

use crate::forms;
use crate::tools::{Arch, Target, output_of};

const A64_FEATURES: &str =
    "+v8.6a,+fullfp16,+fp16fml,+sve2p1,+sve-b16b16,+sme2p1,+sme-f64f64,+sme-i16i64,+sme-f16f16,+sme-b16b16,+sme-mop4";
const RV_FEATURES: &str = "+rva23u64,+zifencei,+zfh,+zvfh";

/// The indices of the words that LLVM does not decode.
fn rejected_by_llvm(arch: Arch, words: &[u32]) -> Result<FxHashSet<usize>> {
    let (triple, features) = if arch == Arch::A64 { ("aarch64", A64_FEATURES) } else { ("riscv64", RV_FEATURES) };
    let line = |&word: &u32| {
        let bytes = &word.to_le_bytes()[..if arch == Arch::Rv && word & 3 != 3 { 2 } else { 4 }];
        format!("[{}]\n", bytes.iter().map(|byte| format!("{byte:#x}")).collect::<Vec<_>>().join(" "))
    };
    let mut command = Command::new("llvm-mc-22");
    command.args(["--disassemble", &format!("-triple={triple}"), &format!("-mattr={features}")]);
    let output = output_of(&mut command, words.iter().map(line).collect::<String>().as_bytes())?;
    ensure!(!output.stdout.is_empty(), "llvm-mc decoded nothing");
    let complaints = String::from_utf8_lossy(&output.stderr);
    let invalid = complaints.lines().filter(|line| line.ends_with("invalid instruction encoding"));
    Ok(invalid.filter_map(|line| line.split(':').nth(1)?.parse::<usize>().ok()).map(|line| line - 1).collect())
}

pub fn run(arch: Arch, samples: usize) -> Result<()> {
    let (isa, forms, mut random) = (Target::usual(arch).isa(), forms::find(arch), Rng::with_seed(1));
    let mut words: Vec<u32> = forms.values().flatten().copied().collect();
    for index in 0..samples {
        let near = words[random.usize(..words.len() - index)];
        words.push(if random.bool() {
            forms::mutated(arch, near, &mut random)
        } else {
            forms::random_word(arch, &mut random)
        });
    }
    let rejected = rejected_by_llvm(arch, &words)?;
    let (mut missing, mut extra) = (BTreeMap::new(), BTreeMap::new());
    for (index, &word) in words.iter().enumerate() {
        let (lifted, text) = (forms::lift_in_any_mode(&isa, word), isa.disassemble(0, word));
        let executes = !matches!(lifted.flow, isa::Flow::Trap(_));
        let list = match rejected.contains(&index) {
            true if executes && !forms::is_unpredictable(&isa, word) => &mut extra,
            // These are defined as never being instructions.
            false if !forms::is_recognised(&lifted) && !text.starts_with("udf") && !text.contains("unimp") => {
                &mut missing
            }
            _ => continue,
        };
        list.entry(forms::form_of(&isa, word).unwrap_or_default()).or_insert(format!("{word:08x} {text}"));
    }
    println!("{arch}: {} words, of which LLVM accepts {}", words.len(), words.len() - rejected.len());
    for (title, list) in
        [("LLVM accepts and sim does not execute", &missing), ("sim executes and LLVM rejects", &extra)]
    {
        println!("{} forms that {title}", list.len());
        list.values().for_each(|example| println!("  {example}"));
    }
    ensure!(missing.is_empty(), "some forms are missing");
    Ok(())
}
