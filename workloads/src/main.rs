use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};
use workloads::tools::Arch;
use workloads::{accuracy, bench, coverage, crosscheck, differential, prebuilt};

/// Builds, cross-checks and benchmarks sim's guest programs. Needs workloads/install-toolchains
#[derive(Parser)]
struct Arguments {
    /// The sim to test [default: the one beside this program]
    #[arg(long, global = true)]
    sim: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Rebuild the programs in workloads/prebuilt
    Prebuild {
        /// Only check that they match their sources
        #[arg(long)]
        check: bool,
    },
    /// Hold whole programs against QEMU and against their expected counts
    Crosscheck,
    /// Make sure that `sim check` finds no error in correct programs
    FalseErrors {
        /// The optimisation levels to build them at
        #[arg(default_values = ["0", "2", "3", "s"])]
        levels: Vec<String>,
    },
    /// Hold the advice for each before-and-after pair against what the rebuild saves
    Advice {
        /// Only the pairs whose name holds this
        #[arg(default_value = "")]
        filter: String,
        /// The CPU model, which must suit all the pairs chosen
        #[arg(long)]
        cpu: Option<String>,
    },
    /// Hold random instructions on random state against QEMU
    Differential {
        arch: Arch,
        #[arg(long, default_value_t = 30_000)]
        trials: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Only the forms whose text starts with this
        #[arg(long, default_value = "")]
        only: String,
    },
    /// Hold compiled runs of random instructions against the interpreter
    Sequences {
        arch: Arch,
        #[arg(long, default_value_t = 5_000)]
        count: usize,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Time each form of instruction against QEMU, and list those that are slower
    Families {
        arch: Arch,
        #[arg(long, value_enum, default_value_t)]
        controls: differential::speed::Controls,
        /// Only the forms whose text starts with one of these
        #[arg(long, default_value = "", value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Record QEMU's results for the sample that the tests replay
    Record,
    /// List the forms that LLVM accepts and sim does not, and the reverse
    Coverage {
        arch: Arch,
        #[arg(long, default_value_t = 1_000_000)]
        samples: usize,
    },
    /// Hold the CPU models against published measurements and llvm-mca, and rewrite the tables of docs/accuracy.md
    Accuracy {
        /// Only check that the page is up to date
        #[arg(long)]
        check: bool,
    },
    /// Run the commands that the manual shows
    Manual,
    #[command(flatten)]
    Reporting(workloads::reporting::Task),
    /// Time sim with profiling on against plain QEMU
    Bench(bench::Options),
}

fn main() -> Result<()> {
    let Arguments { sim, command } = Arguments::parse();
    let sim = std::path::absolute(sim.unwrap_or(std::env::current_exe()?.with_file_name("sim")))?;
    match command {
        Command::Prebuild { check } => prebuilt::build(check),
        Command::Accuracy { check } => accuracy::run(&sim, check),
        Command::Crosscheck => crosscheck::run(&sim),
        Command::Differential { arch, trials, seed, only } => differential::run(&sim, arch, trials, seed, &only),
        Command::Sequences { arch, count, seed } => differential::sequences::run(&sim, arch, count, seed),
        Command::Families { arch, controls, only } => differential::speed::run(&sim, arch, controls, &only),
        Command::FalseErrors { levels } => workloads::false_errors::run(&sim, &levels),
        Command::Advice { filter, cpu } => workloads::advice::run(&sim, &filter, cpu.as_deref()),
        Command::Manual => workloads::manual::run(&sim),
        Command::Reporting(task) => task.run(&sim),
        Command::Record => differential::record(&sim),
        Command::Coverage { arch, samples } => coverage::run(arch, samples),
        Command::Bench(options) => bench::run(&sim, options),
    }
}
