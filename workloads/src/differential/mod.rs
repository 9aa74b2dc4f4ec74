//! Single random instructions on random state, under QEMU and in both of sim's tiers.

mod generate;
mod known;
pub mod sequences;
pub mod speed;
mod trial;
mod values;

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::tools::{Arch, Target, folder, output_of};
use crate::{forms, prebuilt};
use generate::Generator;
use trial::Trial;

const BATCH: usize = 1000;
/// Far more than a batch takes, so that one that goes astray ends with a backtrace.
const MOST_INSTRUCTIONS: &str = "30000000";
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
            .args(["--engine", engine, "--max-instructions", MOST_INSTRUCTIONS])
            .env("SIM_HOST_SIMD", host_simd),
        trials,
    )
}

/// The interpreter also stands for hosts with less SIMD.
fn variants(batch: usize) -> [(&'static str, &'static str); 2] {
    [("interpret", if batch.is_multiple_of(2) { "baseline" } else { "avx2" }), ("compile", "best")]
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
                    differences.push(match known::explanation(target, before, &ours, theirs) {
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
    for (kind, example) in (0..trials.div_ceil(BATCH))
        .into_par_iter()
        .map(|index| batch(index).with_context(|| format!("batch {index}")))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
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

fn samples(arch: Arch) -> Result<[(Target, Vec<Trial>); 3]> {
    let generator = Generator::new(arch, forms::find(arch))?;
    Ok(targets(arch).map(|target| (target, generator.trials(target, 0, RECORDED_TRIALS))))
}

fn digests_path(arch: Arch) -> PathBuf {
    folder("prebuilt").join(format!("trials.{arch}.digests"))
}

/// The target, a digest of the results, and the numbers of the trials that it leaves out.
fn digest_line(target: Target, results: &[Trial], left_out: &[usize]) -> String {
    let mut hasher = rustc_hash::FxHasher::default();
    (0..results.len())
        .filter(|index| !left_out.contains(index))
        .for_each(|index| hasher.write(&results[index].comparable()));
    format!("{target} {:016x}{}", hasher.finish(), left_out.iter().map(|index| format!(" {index}")).collect::<String>())
}

/// The digests are of QEMU's results. sim only shows on which trials QEMU has a known reason to differ.
pub fn record(sim: &Path) -> Result<()> {
    for arch in [Arch::A64, Arch::Rv] {
        let mut lines = String::new();
        for (target, trials) in samples(arch)? {
            let (theirs, ours) = (under_qemu(target, &trials)?, under_sim(sim, target, "interpret", "best", &trials)?);
            let differs = |&index: &usize| ours[index].comparable() != theirs[index].comparable();
            let is_known =
                |&index: &usize| known::explanation(target, &trials[index], &ours[index], &theirs[index]).is_some();
            let left_out: Vec<usize> = (0..trials.len()).filter(differs).filter(is_known).collect();
            lines += &(digest_line(target, &theirs, &left_out) + "\n");
        }
        std::fs::write(digests_path(arch), lines)?;
    }
    Ok(())
}

/// Holds both tiers against the digests that `record` took from QEMU.
pub fn replay(sim: &Path, arch: Arch) -> Result<()> {
    let recorded = std::fs::read_to_string(digests_path(arch))?;
    ensure!(recorded.lines().count() == 3, "there should be a digest for each target");
    for ((target, trials), line) in samples(arch)?.iter().zip(recorded.lines()) {
        let left_out = line.split(' ').skip(2).map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        for (engine, host_simd) in variants(0) {
            let found = digest_line(*target, &under_sim(sim, *target, engine, host_simd, trials)?, &left_out);
            ensure!(
                found == line,
                "--engine {engine} differs from QEMU on {target}; `workloads differential` shows how"
            );
        }
    }
    Ok(())
}
