//! Counts coverage: asks LLVM which sampled words belong to the supported extensions, and compares with what sim lifts.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use isa::Flow;
use rustc_hash::FxHashSet;

use crate::forms;
use crate::tools::{Arch, Target, output_of};

const A64_FEATURES: &str =
    "+v8.6a,+fullfp16,+fp16fml,+sve2p1,+sve-b16b16,+sme2p1,+sme-f64f64,+sme-i16i64,+sme-f16f16,+sme-b16b16,+sme-mop4";
const RV_FEATURES: &str = "+rva23u64,+zifencei,+zfh,+zvfh";

fn bytes_of(arch: Arch, word: u32) -> Vec<u8> {
    word.to_le_bytes()[..if arch == Arch::Rv && word & 3 != 3 { 2 } else { 4 }].to_vec()
}

/// Feeds `llvm-mc` a line for each item, and returns its output and the items about which it says `complaint`.
fn llvm(
    arch: Arch,
    option: &str,
    lines: impl Iterator<Item = String>,
    complaint: &str,
) -> Result<(Vec<String>, FxHashSet<usize>)> {
    let (triple, features) = if arch == Arch::A64 { ("aarch64", A64_FEATURES) } else { ("riscv64", RV_FEATURES) };
    let mut command = Command::new("llvm-mc-22");
    command.args([option, &format!("-triple={triple}"), &format!("-mattr={features}")]);
    let output = output_of(&mut command, lines.map(|line| line + "\n").collect::<String>().as_bytes())?;
    ensure!(!output.stdout.is_empty(), "llvm-mc gave nothing");
    let (text, complaints) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let numbers = complaints
        .lines()
        .filter(|line| line.contains(complaint))
        .filter_map(|line| line.split(':').nth(1)?.parse::<usize>().ok());
    let instructions = text.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphabetic));
    Ok((instructions.map(str::to_owned).collect(), numbers.map(|line| line - 1).collect()))
}

/// LLVM's text for each word, where it decodes it.
fn disassembled(arch: Arch, words: &[u32]) -> Result<Vec<Option<String>>> {
    let line = |&word: &u32| format!("{:?}", bytes_of(arch, word));
    let (texts, rejected) = llvm(arch, "--disassemble", words.iter().map(line), "invalid instruction encoding")?;
    ensure!(texts.len() + rejected.len() == words.len(), "llvm-mc gave other than a line for each word");
    let mut texts = texts.into_iter();
    Ok((0..words.len()).map(|index| if rejected.contains(&index) { None } else { texts.next() }).collect())
}

/// The words whose text LLVM cannot assemble, or takes for another instruction than its own text for them.
fn misspelled(arch: Arch, words: &[(u32, &str)]) -> Result<Vec<u32>> {
    let isa = Target::usual(arch).isa();
    let encodings = |texts: Vec<String>| -> Result<Vec<Option<String>>> {
        let (lines, rejected) = llvm(arch, "--show-encoding", texts.into_iter(), "error:")?;
        let mut encodings = lines.into_iter().filter_map(|line| Some(line.split_once("encoding:")?.1.to_owned()));
        Ok((0..words.len()).map(|index| if rejected.contains(&index) { None } else { encodings.next() }).collect())
    };
    let ours = encodings(words.iter().map(|&(word, _)| isa.disassemble(0, word)).collect())?;
    let theirs = encodings(words.iter().map(|&(_, text)| text.to_owned()).collect())?;
    Ok((0..words.len())
        .filter(|&index| theirs[index].is_some() && ours[index] != theirs[index])
        .map(|index| words[index].0)
        .collect())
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
    let texts = disassembled(arch, &words)?;
    let (mut missing, mut extra, mut executed) = (Vec::new(), Vec::new(), Vec::new());
    for (&word, text) in words.iter().zip(&texts) {
        let lifted = forms::lift_in_any_mode(&isa, word);
        let is_defined = !matches!(lifted.flow, Flow::Trap(_)) && !forms::is_unpredictable(&isa, word);
        match text {
            None if is_defined => extra.push(word),
            // sim shows the target of a branch or a literal, where LLVM shows the distance, and it expands compressed hints.
            Some(text) if is_defined && text.starts_with("c.") => {}

            Some(text) if is_defined && isa.disassemble(0, word) == isa.disassemble(1 << 20, word) => {
                executed.push((word, text.as_str()))
            }
            // These two are defined as never being instructions.
            Some(text) if !forms::is_recognised(&lifted) && !text.starts_with("udf") && !text.contains("unimp") => {
                missing.push(word)
            }
            _ => {}
        }
    }
    println!("{arch}: {} words, of which LLVM accepts {}", words.len(), texts.iter().flatten().count());
    let lists = [
        ("LLVM accepts and sim does not execute", missing),
        ("sim executes and LLVM rejects", extra),
        ("LLVM reads otherwise than sim prints them", misspelled(arch, &executed)?),
    ];
    for (title, words) in &lists {
        let examples: BTreeMap<_, _> = words.iter().map(|&word| (forms::form_of(&isa, word), word)).collect();
        println!("{} forms that {title}", examples.len());
        examples.values().for_each(|&word| println!("  {word:08x} {}", isa.disassemble(0, word)));
    }
    ensure!(lists.iter().all(|(_, words)| words.is_empty()), "sim and LLVM disagree");
    Ok(())
}
