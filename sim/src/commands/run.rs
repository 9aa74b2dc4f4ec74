use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use reports::Report;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::output::{ProgressLine, ReportFile, report_path};

/// Run a program and profile its calls
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sim run kernel.elf\n  sim run --svl 256 --json report.json -- kernel.elf --size 64"
)]
pub struct Run {
    #[command(flatten)]
    invocation: Invocation,
}

/// What every command that executes one program takes.
#[derive(clap::Args)]
pub struct Invocation {
    /// Also write the report as JSON. In a folder, each program and list of arguments gets a file of its own
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub options: sim::Options,
    /// The program
    #[arg(value_name = "ELF")]
    pub program: PathBuf,
    /// Its arguments. Put `--` before any that start with a dash
    #[arg(value_name = "ARGS")]
    pub arguments: Vec<OsString>,
}

/// A flag that Ctrl-C and SIGTERM set, so that a run can still give its report.
pub fn interruption() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).context("cannot handle signals")?;
    }
    Ok(interrupted)
}

impl Invocation {
    /// Runs the program with a progress line, lets `show` present the report, and saves it.
    pub fn report(&self, show: impl FnOnce(&mut Report) -> String) -> Result<Report> {
        let prepare =
            |path| ReportFile::prepare_apart_from(&report_path(path, &self.program, &self.arguments)?, [&self.program]);
        let file = self.json.as_deref().map(prepare).transpose()?;
        let (interrupted, mut line) = (interruption()?, ProgressLine::new());
        let streams = line.making_way_for(self.options.streams.clone());
        let options = sim::Options { streams, is_brief: file.is_none(), is_last: true, ..self.options.clone() };
        let report =
            sim::run(&self.program, &self.arguments, &options, &interrupted, &mut |progress| line.update(&progress));
        drop(line);
        let mut report = report?;
        // The report matters more than a summary that nobody is reading.
        let _ = io::stderr().write_all(show(&mut report).as_bytes());
        file.map(|file| file.write(&report)).transpose()?;
        Ok(report)
    }
}

impl Run {
    pub fn execute(self) -> Result<u8> {
        Ok(self.invocation.report(|report| report.to_string())?.run.exit_status)
    }
}
