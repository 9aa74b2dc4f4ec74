use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use reports::{Comparison, ReadError, Report, StopKind};

use super::report::keep;
use super::run::interruption;
use crate::output::{ReportFile, print};

/// Put builds side by side, with their differences by category and by call
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim compare naive.elf inlined.elf leaf.elf -- --size 64
  sim compare main.json branch.json --format markdown

Programs are run with the same options, arguments and input. What they print is compared, and not shown.")]
pub struct Compare {
    /// ELF files or saved reports. The first is the baseline
    #[arg(value_name = "INPUT", num_args = 2.., required = true)]
    inputs: Vec<PathBuf>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    /// How many calls to list, by falling difference
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// Also write the comparison as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: sim::Options,
    /// The programs' arguments
    #[arg(value_name = "ARGS", last = true)]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Markdown,
}

/// The report that an input is, or `None` if it is a program.
pub fn saved(input: &Path) -> Result<Option<Report>> {
    match Report::open(input) {
        Err(ReadError::Program) => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", input.display())),
    }
}

impl Compare {
    pub fn execute(self) -> Result<u8> {
        let file = self.json.as_deref().map(|path| ReportFile::prepare_apart_from(path, &self.inputs)).transpose()?;
        // A bad input is found before any program runs.
        let saved: Vec<Option<Report>> = self.inputs.par_iter().map(|input| saved(input)).collect::<Result<_>>()?;
        let options = sim::Options { streams: sim::Streams::side_by_side()?, is_brief: true, ..self.options };
        let interrupted = interruption()?;
        let outcomes = saved.into_par_iter().zip(&self.inputs).map(|(saved, input)| match saved {
            Some(report) => Ok((report, 0)),
            None => sim::run(input, &self.arguments, &options, &interrupted, &mut |_| ()).map(|report| {
                // A crash is a result to compare. Any other stop means that sim did not finish its job.
                let is_cut_short = report.run.stop.as_ref().is_some_and(|stop| stop.kind != StopKind::Signal);
                let status = if is_cut_short { report.run.exit_status } else { 0 };
                (report, status)
            }),
        });
        let outcomes = keep(outcomes.collect::<Result<Vec<(Report, u8)>>>()?);
        let names: Vec<String> = self.inputs.iter().map(|input| input.display().to_string()).collect();
        let comparison = Comparison::new(names.iter().zip(outcomes).map(|(name, (report, _))| (name.as_str(), report)));
        print(|writer| match self.format {
            Format::Text => write!(writer, "{}", comparison.text(self.top)),
            Format::Markdown => write!(writer, "{}", comparison.markdown(self.top)),
        })?;
        file.map(|file| file.write_with(|writer| comparison.write_json(writer))).transpose()?;
        Ok(outcomes.iter().map(|&(_, status)| status).max().unwrap_or(0))
    }
}
