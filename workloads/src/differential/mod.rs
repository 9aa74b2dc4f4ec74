//! Single random instructions on random state, under QEMU and in both of sim's tiers.

mod generate;
mod known;
mod trial;
mod values;

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::tools::{Arch, Target, folder, output_of};
use crate::{forms, prebuilt};
use generate::Generator;
use trial::Trial;

const BATCH: usize = 1000;
/// The trials of each target that the tests replay.
const RECORDED_TRIALS: usize = 3000;

/// The smallest lengths, the usual ones and the largest that QEMU has.
pub fn targets(arch: Arch) -> [Target; 3] {
    let longest = if arch == Arch::A64 { 2048 } else { 1024 };
    [Target::new(arch, 128, 128), Target::usual(arch), Target::new(arch, longest, 2048)]
}

fn execute(command: &mut Command, trials: &[Trial]) -> Result<Vec<Trial>> {
    let input: Vec<u8> = trials.iter().flat_map(Trial::to_bytes).collect();
    let output = output_of(command, &input)?;
    ensure!(output.stdout.len() == input.len(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(Trial::parse_all(&output.stdout))
}

fn under_qemu(target: Target, trials: &[Trial]) -> Result<Vec<Trial>> {
    execute(&mut target.qemu(&prebuilt::path("trials", target.arch)), trials)
}

fn under_sim(sim: &Path, target: Target, engine: &str, host_simd: &str, trials: &[Trial]) -> Result<Vec<Trial>> {
    execute(
        target
            .sim(sim, &prebuilt::path("trials", target.arch))
            .args(["--engine", engine])
            .env("SIM_HOST_SIMD", host_simd),
        trials,
    )
}

/// The interpreter also stands for hosts with the least SIMD, on every other batch.
fn variants(batch: usize) -> [(&'static str, &'static str); 2] {
    [("interpret", if batch.is_multiple_of(2) { "baseline" } else { "best" }), ("compile", "best")]
}

pub fn run(sim: &Path, arch: Arch, trials: usize, seed: u64, only: &str) -> Result<()> {
    let mut forms = forms::find(arch);
    forms.retain(|form, _| form.starts_with(only));
    let generator = Generator::new(arch, forms)?;
    let batch = |index: usize| -> Result<Vec<(String, String)>> {
        let target = targets(arch)[index % 3];
        let trials = generator.trials(target, seed << 32 | index as u64, BATCH);
        let (expected, mut differences) = (under_qemu(target, &trials)?, Vec::new());
        for (engine, host_simd) in variants(index) {
            for ((before, theirs), ours) in
                trials.iter().zip(&expected).zip(under_sim(sim, target, engine, host_simd, &trials)?)
            {
                if let Some(difference) = ours.difference(theirs, before, target) {
                    let text = target.isa().disassemble(0, before.instruction(arch));
                    differences.push(match known::explanation(target, before, &text, &ours, theirs) {
                        Some(reason) => (format!("explained: {reason}"), text),
                        None => (
                            text.split(' ').next().unwrap_or_default().into(),
                            format!("{:08x} {text} [{target} {engine}] {difference}", before.header.word),
                        ),
                    });
                }
            }
        }
        Ok(differences)
    };
    let mut by_kind: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (kind, example) in
        (0..trials.div_ceil(BATCH)).into_par_iter().map(batch).collect::<Result<Vec<_>>>()?.into_iter().flatten()
    {
        by_kind.entry(kind).or_default().push(example);
    }
    by_kind.iter().for_each(|(kind, examples)| println!("{kind} ({}): {}", examples.len(), examples[0]));
    let unexplained: usize =
        by_kind.iter().filter(|(kind, _)| !kind.starts_with("explained")).map(|(_, examples)| examples.len()).sum();
    println!(
        "{arch}: {} trials of {} forms, {unexplained} unexplained differences",
        trials.next_multiple_of(BATCH),
        generator.forms()
    );
    ensure!(unexplained == 0, "sim and QEMU disagree");
    Ok(())
}

/// The trials that the tests replay: those on which QEMU is not known to differ.
fn samples(arch: Arch) -> Result<Vec<(Target, Vec<Trial>)>> {
    let generator = Generator::new(arch, forms::find(arch))?;
    let sample = |target: Target| {
        let mut trials = generator.trials(target, 0, RECORDED_TRIALS);
        trials.retain(|trial| {
            known::doubt(target, trial, &target.isa().disassemble(0, trial.instruction(arch))).is_none()
        });
        (target, trials)
    };
    Ok(targets(arch).map(sample).into())
}

fn digest_line(target: Target, results: &[Trial]) -> String {
    let mut hasher = rustc_hash::FxHasher::default();
    results.iter().for_each(|result| hasher.write(&result.comparable()));
    format!("{target} {} {:016x}\n", results.len(), hasher.finish())
}

pub fn record() -> Result<()> {
    for arch in [Arch::A64, Arch::Rv] {
        let lines =
            samples(arch)?.into_iter().map(|(target, trials)| Ok(digest_line(target, &under_qemu(target, &trials)?)));
        std::fs::write(folder("prebuilt").join(format!("trials.{arch}.digests")), lines.collect::<Result<String>>()?)?;
    }
    Ok(())
}

/// Holds both tiers against the digests that `record` took from QEMU.
pub fn replay(sim: &Path, arch: Arch) -> Result<()> {
    let (recorded, samples) =
        (std::fs::read_to_string(folder("prebuilt").join(format!("trials.{arch}.digests")))?, samples(arch)?);
    for (engine, host_simd) in variants(0) {
        let lines = samples
            .iter()
            .map(|(target, trials)| Ok(digest_line(*target, &under_sim(sim, *target, engine, host_simd, trials)?)));
        let found = lines.collect::<Result<String>>()?;
        ensure!(
            found == recorded,
            "--engine {engine} gives\n{found}and QEMU gave\n{recorded}`workloads differential` shows why"
        );
    }
    Ok(())
}
