//! Holds reports against the programs that read them, times the commands on large ones, and takes the screenshot.

mod readers;
mod scale;
mod screenshot;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use reports::Report;

use crate::prebuilt;
use crate::tools::{Arch, folder, succeed};

#[derive(clap::Subcommand)]
pub enum Task {
    /// Have callgrind_annotate, Chromium and xmllint read the exports, and drive the TUI in tmux
    Readers,
    /// Time report, compare, gate, merge and the TUI on reports of many call sites
    Scale {
        #[arg(default_values_t = [10_000, 100_000])]
        sites: Vec<usize>,
    },
    /// Draw a screen of the TUI as SVG, by default the README's
    Screenshot {
        /// Saved reports [default: that of the SME example]
        reports: Vec<PathBuf>,
        /// The keys to press first
        #[arg(long, default_value = "2j")]
        keys: String,
        #[arg(long, default_value_t = 100)]
        columns: u16,
        #[arg(long, default_value_t = 24)]
        rows: u16,
        #[arg(long, default_value = "docs/tui.svg")]
        output: PathBuf,
    },
}

impl Task {
    pub fn run(self, sim: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let example = scratch.path().join("sme_gemm.json");
        let mut run = Command::new(sim);
        run.current_dir(folder("..")).args(["run", "--json"]).arg(&example).arg(prebuilt::path("sme_gemm", Arch::A64));
        succeed(&mut run)?;
        match self {
            Task::Readers => readers::run(sim, &example).and_then(|()| terminal::run(sim, scratch.path())),
            Task::Scale { sites } => scale::run(sim, &Report::open(&example)?, &sites, scratch.path()),
            Task::Screenshot { reports, keys, columns, rows, output } => {
                let reports = if reports.is_empty() { vec![example] } else { reports };
                let reports: Vec<Report> = reports.iter().map(|path| Report::open(path)).collect::<Result<_, _>>()?;
                Ok(std::fs::write(output, screenshot::take(&reports, &keys, columns, rows))?)
            }
        }
    }
}
