//! Times whole runs of `sim run --json` and of plain QEMU, side by side.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::tools::{Source, Target, behaviour, output_of};

#[derive(clap::Args)]
pub struct Options {
    /// Only the benchmarks whose name holds this
    #[arg(default_value = "")]
    filter: String,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Make each kernel run this many times as long
    #[arg(long, default_value_t = 1)]
    length: u32,
    /// The SVE vector length and VLEN
    #[arg(long, default_value_t = 256)]
    vl: usize,
    #[arg(long, default_value_t = 512)]
    svl: usize,
    /// Time `sim check` instead of `sim run`
    #[arg(long = "check")]
    is_checking: bool,
}

fn goal(class: &str, is_checking: bool) -> f64 {
    match class {
        "scalar" if is_checking => 0.2,
        _ if is_checking => 1.0,
        "matrix" => 30.0,
        "vector" => 6.0,
        "transitions" => 4.0,
        "scalar" => 2.0,
        _ => 1.0,
    }
}

fn timed(command: &mut Command) -> Result<(f64, (String, Option<i32>))> {
    let start = Instant::now();
    let output = output_of(command, &[])?;
    Ok((start.elapsed().as_secs_f64(), behaviour(&output)))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A source has a line `// bench: CLASS KERNEL...` for the kernels that its first argument selects.
pub fn run(sim: &Path, Options { filter, rounds, length, vl, svl, is_checking }: Options) -> Result<()> {
    println!("| Benchmark | Class | QEMU (ms) | sim (ms) | Ratio | Goal |\n|---|---|--:|--:|--:|--:|");
    let (scratch, verb) = (tempfile::tempdir()?, if is_checking { "check" } else { "run" });
    let (elf, json) = (scratch.path().join("program"), scratch.path().join("report.json"));
    for source in Source::all_in("benchmarks")? {
        let (target, mut is_built) = (Target::new(source.arch(), vl, svl), false);
        let lines = source.directives("bench").filter_map(|line| line.split_once(' '));
        for (class, kernel) in lines.flat_map(|(class, kernels)| kernels.split(' ').map(move |kernel| (class, kernel)))
        {
            let name = format!("{} {} {kernel}", source.arch(), source.stem());
            if !name.contains(&filter) {
                continue;
            }
            if !std::mem::replace(&mut is_built, true) {
                source.compile(&elf, &[])?;
            }
            let mut times = [Vec::new(), Vec::new()];
            for _ in 0..rounds.max(1) {
                let mut profiled = target.sim_doing(verb, sim, &elf);
                profiled.envs(std::env::vars_os().filter(|(name, _)| name == "SIM_HOST_SIMD"));
                let arguments = [kernel, &length.to_string()];
                let theirs = timed(target.qemu(&elf).args(arguments))?;
                let ours = timed(profiled.arg("--json").arg(&json).args(arguments))?;
                ensure!(
                    theirs.1 == ours.1 && ours.1.1 == Some(0),
                    "{name}: sim gives {:?}, QEMU {:?}",
                    ours.1,
                    theirs.1
                );
                times[0].push(theirs.0);
                times[1].push(ours.0);
            }
            let [qemu, sim] = times.map(|times| 1000.0 * median(times));
            println!("| {name} | {class} | {qemu:.0} | {sim:.0} | {:.1} | {} |", qemu / sim, goal(class, is_checking));
        }
    }
    Ok(())
}
