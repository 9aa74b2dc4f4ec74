//! The command line.

mod output;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use signal_hook::consts::{SIGINT, SIGTERM};

use output::{ProgressLine, ReportFile};

/// Lifting allocates a great deal, and is most of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tells what each call costs in AArch64 SME and RISC-V Vector programs
#[derive(Parser)]
#[command(name = "sim", version)]
enum Command {
    /// Run a program and profile its calls
    #[command(
        after_help = "Examples:\n  sim run kernel.elf\n  sim run --svl 256 --json report.json -- kernel.elf --size 64"
    )]
    Run(RunCommand),
    /// List the built-in CPU models, or print one
    #[command(after_help = "Example:\n  sim cpus generic-sme2 > my-cpu.toml")]
    Cpus {
        #[arg(value_parser = sim::BUILT_IN_CPUS.map(|(name, _)| name))]
        name: Option<String>,
    },
}

#[derive(Args)]
struct RunCommand {
    /// Also write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: sim::Options,
    /// The program
    #[arg(value_name = "ELF")]
    program: PathBuf,
    /// Its arguments. Put `--` before any that start with a dash
    #[arg(value_name = "ARGS")]
    arguments: Vec<OsString>,
}

fn run(command: RunCommand) -> Result<u8> {
    let file = command.json.as_deref().map(ReportFile::prepare).transpose()?;
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).context("cannot handle signals")?;
    }
    let mut line = ProgressLine::new();
    let report = sim::run(&command.program, &command.arguments, &command.options, &interrupted, &mut |progress| {
        line.update(&progress)
    });
    drop(line);
    let report = report?;
    // The report matters more than a summary that nobody is reading.
    let _ = io::stderr().write_all(report.to_string().as_bytes());
    file.map(|file| file.write(&report)).transpose()?;
    Ok(report.run.exit_status)
}

fn cpus(name: Option<&str>) -> Result<u8> {
    let mut output = io::stdout().lock();
    for (built_in, text) in sim::BUILT_IN_CPUS {
        match name {
            None => writeln!(output, "{built_in}")?,
            Some(name) if name == built_in => write!(output, "{text}")?,
            Some(_) => {}
        }
    }
    Ok(0)
}

fn main() -> ExitCode {
    let status = match Command::parse() {
        Command::Run(command) => run(command),
        Command::Cpus { name } => cpus(name.as_deref()),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", reports::printable(&format!("{error:#}")));
        sim::FAILED
    }))
}
