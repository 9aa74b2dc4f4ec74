use std::path::PathBuf;

use anyhow::Result;
use sim::Selection;

use crate::output::{self, ReportFile};

/// Find mode switches, lazy saves and spills in a file without running it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sim scan libkernels.so\n  sim scan --all --vlen 512 --json scan.json kernel.o",
    mut_arg("fa64", |option| option.hide(true)),
    mut_arg("agnostic_ones", |option| option.hide(true))
)]
pub struct Scan {
    /// An executable, a shared object, an object file or an archive
    file: PathBuf,
    /// List every function, and not only those that use SME or spill vectors for a call
    #[arg(long)]
    all: bool,
    /// List only this function
    #[arg(long, value_name = "FUNCTION", conflicts_with = "all")]
    only: Option<String>,
    /// Also write what is found as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    cpu: sim::CpuOptions,
}

impl Scan {
    pub fn execute(self) -> Result<u8> {
        let file = self.json.as_deref().map(|path| ReportFile::prepare_apart_from(path, [&self.file])).transpose()?;
        let selection = self.only.map_or(if self.all { Selection::All } else { Selection::Notable }, Selection::Named);
        let scan = sim::scan(&self.file, &self.cpu, &selection)?;
        file.map(|file| file.write_with(|writer| reports::write_json(&scan, writer))).transpose()?;
        output::print(|writer| write!(writer, "{scan}")).map(|()| 0)
    }
}
