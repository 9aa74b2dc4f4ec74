use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reports::Budgets;

use super::report::{keep, open};
use crate::output::{ReportFile, print};

/// Hold a report against budgets or a baseline, and exit with 1 if it fails
#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("standard").required(true).multiple(true))]
#[command(after_help = "Examples:
  sim gate report.json --budget budget.toml --junit gate.xml
  sim gate report.json --baseline main.json --tolerance 5

A file of budgets:
  [[budget]]                  # the whole run
  overhead_percent = 5

  [[budget]]                  # every call that gemm makes, however deep
  beneath = \"gemm\"
  mode_switches = 0

  [[budget]]                  # one call site
  caller = \"gemm\"
  callee = \"activate\"
  overhead_cycles = 10_000")]
pub struct Gate {
    /// A file that --json or `sim merge` wrote
    #[arg(value_name = "REPORT")]
    report: PathBuf,
    /// Limits on counts and cycles, in TOML
    #[arg(long, value_name = "FILE", group = "standard")]
    budget: Option<PathBuf>,
    /// An earlier report, whose figures must not be exceeded
    #[arg(long, value_name = "REPORT", group = "standard")]
    baseline: Option<PathBuf>,
    /// By how much a figure may exceed the baseline's
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percentage, requires = "baseline")]
    tolerance: f64,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn percentage(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number >= 0.0).context("it must be a percentage, such as 2.5")
}

impl Gate {
    pub fn execute(self) -> Result<u8> {
        let inputs = || [&self.report].into_iter().chain(&self.budget).chain(&self.baseline);
        let junit = self.junit.as_deref().map(|path| ReportFile::prepare_apart_from(path, inputs())).transpose()?;
        let read = |path: &Path| Budgets::open(path).with_context(|| format!("cannot read {}", path.display()));
        let budgets = self.budget.as_deref().map(read).transpose()?;
        let (report, baseline) = rayon::join(|| open(&self.report), || self.baseline.as_deref().map(open).transpose());
        let (report, baseline) = (keep(report?), baseline?.map(keep));
        let verdict = reports::Gate { budgets: budgets.as_ref(), baseline, tolerance: self.tolerance }.judge(report);
        print(|writer| write!(writer, "{verdict}"))?;
        junit.map(|file| file.write_with(|writer| writer.write_all(verdict.junit().as_bytes()))).transpose()?;
        Ok(if verdict.has_passed() { 0 } else { 1 })
    }
}
