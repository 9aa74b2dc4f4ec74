use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reports::{Merger, Report};

use super::report::{keep, open};
use crate::output::{ReportFile, is_same_file, print};

/// Add up the reports of a test suite or of CI shards
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sim merge shard-1.json shard-2.json --json all.json
  sim merge reports/ > all.json")]
pub struct Merge {
    /// Saved reports. A folder stands for the .json files in it
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    /// Write the sum to this file instead of standard output
    #[arg(long, short = 'o', visible_alias = "output", value_name = "FILE")]
    json: Option<PathBuf>,
}

/// In order of name. The sum of an earlier merge must not be added again, so `output` is left out.
fn reports_in(folder: &Path, output: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json") && !is_same_file(path, output));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no .json file", folder.display());
    Ok(paths)
}

impl Merge {
    pub fn execute(self) -> Result<u8> {
        let file = self.json.as_deref().map(ReportFile::prepare).transpose()?;
        let output = self.json.as_deref().unwrap_or(Path::new("/dev/stdout"));
        let mut paths = Vec::new();
        for path in &self.reports {
            paths.extend(if path.is_dir() { reports_in(path, output)? } else { vec![path.clone()] });
        }
        let mut merger = Merger::default();
        for batch in paths.chunks(rayon::current_num_threads()) {
            let reports: Vec<Result<Report>> = batch.par_iter().map(|path| open(path)).collect();
            reports.into_iter().try_for_each(|report| report.map(|report| merger.add(report)))?;
        }
        let sum = keep(merger.finish());
        let mut summary = sum.to_string();
        for mismatch in reports::mismatches_among(sum.runs()) {
            summary += &format!("warning: among these runs the {}\n", reports::printable(&mismatch));
        }
        match file {
            Some(file) => file.write(sum)?,
            None if io::stdout().is_terminal() => summary += "\nNothing was saved. Add --json FILE for that.\n",
            None => print(|writer| sum.write_json(writer))?,
        }
        let _ = io::stderr().write_all(summary.as_bytes());
        Ok(0)
    }
}
