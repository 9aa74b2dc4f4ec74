//! Times whole runs of `sim run --json` and of plain QEMU, side by side.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::crosscheck::busybox;
use crate::tools::{Arch, Source, Target, behaviour, output_of};

const BUSYBOX_LINES: usize = 50_000;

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
        "scalar" | "system" | "busybox" if is_checking => 0.2,
        _ if is_checking => 1.0,
        "matrix" => 30.0,
        "vector" => 6.0,
        "transitions" => 4.0,
        "scalar" | "system" | "busybox" => 2.0,
        "library" => 0.67,
        _ => 1.0,
    }
}

fn timed(command: &mut Command, input: &str) -> Result<(f64, (String, Option<i32>))> {
    let start = Instant::now();
    let output = output_of(command, input.as_bytes())?;
    Ok((start.elapsed().as_secs_f64(), behaviour(&output)))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Options {
    /// Prints one row. `arguments` and `input` are the program's.
    fn compare(
        &self,
        sim: &Path,
        [name, class]: [&str; 2],
        (arch, elf): (Arch, &Path),
        arguments: &[&str],
        input: &str,
    ) -> Result<()> {
        let (target, scratch) = (Target::new(arch, self.vl, self.svl), tempfile::tempdir()?);
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..self.rounds.max(1) {
            let mut profiled = target.sim_doing(if self.is_checking { "check" } else { "run" }, sim, elf);
            profiled.envs(std::env::vars_os().filter(|(name, _)| name == "SIM_HOST_SIMD"));
            profiled.args(["--json", "report.json", "--"]).args(arguments);
            let theirs = timed(target.qemu(elf).args(arguments).current_dir(&scratch), input)?;
            let ours = timed(profiled.current_dir(&scratch), input)?;
            let (output, status) = &ours.1;
            ensure!(theirs.1 == ours.1 && !output.is_empty(), "{name}: sim gives {:?}, QEMU {:?}", ours.1, theirs.1);
            // BusyBox's shell script ends with a status of its own.
            ensure!(class == "busybox" || *status == Some(0), "{name}: both end with status {status:?}");
            times[0].push(theirs.0);
            times[1].push(ours.0);
        }
        let ([qemu, sim], goal) = (times.map(|times| 1000.0 * median(times)), goal(class, self.is_checking));
        println!("| {name} | {class} | {qemu:.0} | {sim:.0} | {:.2} | {goal} |", qemu / sim);
        Ok(())
    }
}

/// A source has a line `// bench: CLASS KERNEL...` for the kernels that its first argument selects.
pub fn run(sim: &Path, options: Options) -> Result<()> {
    println!("| Benchmark | Class | QEMU (ms) | sim (ms) | Ratio | Goal |\n|---|---|--:|--:|--:|--:|");
    let (sim, scratch) = (&std::path::absolute(sim)?, tempfile::tempdir()?);
    let (elf, length) = (scratch.path().join("program"), options.length.to_string());
    for source in Source::all_in("benchmarks")? {
        let lines = source.directives("bench").filter_map(|line| line.split_once(' '));
        let kernels = lines.flat_map(|(class, kernels)| kernels.split(' ').map(move |kernel| (class, kernel)));
        let named =
            kernels.map(|(class, kernel)| (format!("{} {} {kernel}", source.arch(), source.stem()), class, kernel));
        for (index, (name, class, kernel)) in named.filter(|(name, ..)| name.contains(&options.filter)).enumerate() {
            if index == 0 {
                source.compile(&elf, &[])?;
            }
            options.compare(sim, [&name, class], (source.arch(), &elf), &[kernel, &length], "")?;
        }
    }
    let input = busybox::lines_of_words_and_numbers(BUSYBOX_LINES * options.length as usize);
    for (arch, arguments) in [Arch::A64, Arch::Rv].into_iter().flat_map(|arch| busybox::COMMANDS.map(|one| (arch, one)))
    {
        let name = format!("{arch} busybox {}", arguments[0]);
        if name.contains(&options.filter) {
            options.compare(sim, [&name, "busybox"], (arch, &busybox::path(arch)), arguments, &input)?;
        }
    }
    Ok(())
}
