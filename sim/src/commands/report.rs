use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reports::Weight;

use crate::output::{ReportFile, print};

/// Render a saved report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim report report.json --format html -o report.html
  sim report report.json --format markdown >> \"$GITHUB_STEP_SUMMARY\"")]
pub struct Report {
    /// A file that --json wrote
    #[arg(value_name = "REPORT", required_unless_present = "schema")]
    report: Option<PathBuf>,
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Give the JSON Schema of reports instead
    #[arg(long, conflicts_with_all = ["report", "format"])]
    schema: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// The summary that follows a run
    #[default]
    Text,
    /// For a pull request or a job summary
    Markdown,
    /// One row for each call site
    Csv,
    /// One page, with flame graphs, the timeline and source
    Html,
    /// Stacks and their cycles, for flame graph tools
    Folded,
    /// Stacks and their overhead
    FoldedOverhead,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
    /// Chrome trace JSON, for Perfetto
    Perfetto,
    /// The findings, for code scanning
    Sarif,
    /// The report itself, as this sim writes it
    Json,
}

pub fn open(path: &Path) -> Result<reports::Report> {
    reports::Report::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Freeing a large report takes a tenth of a command's time, and the process is about to end.
pub fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Report {
    pub fn execute(self) -> Result<u8> {
        let report = self.report.as_deref().map(open).transpose()?.map(keep);
        let render = |writer: &mut dyn Write| {
            let Some(report) = report else { return writer.write_all(reports::json_schema().as_bytes()) };
            match self.format {
                Format::Text => write!(writer, "{report}"),
                Format::Markdown => write!(writer, "{}", report.markdown()),
                Format::Csv => report.write_csv(writer),
                Format::Html => writer.write_all(report.html().as_bytes()),
                Format::Folded => report.write_folded(writer, Weight::Cycles),
                Format::FoldedOverhead => report.write_folded(writer, Weight::Overhead),
                Format::Callgrind => report.write_callgrind(writer),
                Format::Perfetto => report.write_perfetto(writer),
                Format::Sarif => writeln!(writer, "{:#}", report.sarif(&std::env::current_dir()?)),
                Format::Json => report.write_json(writer),
            }
        };
        match &self.output {
            Some(path) => ReportFile::prepare_apart_from(path, &self.report)?.write_with(render)?,
            None => print(render)?,
        }
        Ok(0)
    }
}
