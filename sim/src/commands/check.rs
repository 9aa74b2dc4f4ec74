use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use reports::{Diagnostics, Report, Severity, Suppressions};

use super::run::Invocation;
use crate::output::ReportFile;

/// Run a program with every calling rule watched
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sim check kernel.elf\n  sim check --suppress known.txt --sarif sim.sarif tests.elf"
)]
pub struct Check {
    /// C prototypes with the SME attributes of functions whose source is not at hand
    #[arg(long, value_name = "FILE")]
    contracts: Option<PathBuf>,
    /// Lines of RULE:PATTERN for findings to leave out
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    /// Also write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    #[command(flatten)]
    invocation: Invocation,
}

/// What `sim check` exits with when it has found an error.
const FOUND_ERRORS: u8 = 1;

fn conclusion(report: &Report, suppressed: usize) -> String {
    let is_coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let stop = report.run.stop.as_ref().map_or_default(|stop| format!("{stop}\n"));
    let suppressed = if suppressed > 0 { format!(", {suppressed} suppressed") } else { String::new() };
    format!("{stop}{}{suppressed}\n", Diagnostics { findings: &report.findings, is_coloured })
}

impl Check {
    pub fn execute(mut self) -> Result<u8> {
        let read = |path: &PathBuf| {
            let suppressions = || -> Result<Suppressions> { Ok(reports::read_text(path)?.parse()?) };
            suppressions().with_context(|| format!("cannot read {}", path.display()))
        };
        let suppressions = self.suppress.as_ref().map(read).transpose()?.unwrap_or_default();
        let sarif = self.sarif.as_deref().map(ReportFile::prepare).transpose()?;
        self.invocation.options.checking = Some(sim::Checking { contracts: self.contracts });
        let report = self.invocation.report(|report| {
            let suppressed = report.findings.extract_if(.., |finding| suppressions.cover(finding)).count();
            conclusion(report, suppressed)
        })?;
        if let Some(file) = sarif {
            let text = format!("{:#}\n", report.sarif(&std::env::current_dir()?));
            file.write_with(|writer| writer.write_all(text.as_bytes()))?;
        }
        let has_errors = report.findings.iter().any(|finding| finding.severity == Severity::Error);
        Ok(if has_errors { FOUND_ERRORS } else { report.run.exit_status })
    }
}
