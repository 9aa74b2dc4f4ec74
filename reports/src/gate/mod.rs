//! Decides whether a report passes in CI, and says what grew, where, and by how much.

mod baseline;
mod budget;
mod limits;

pub use budget::{BudgetError, Budgets};

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use maud::{Html, html};

use crate::compare::outputs_differ;
use crate::text::{counted, grouped, printable};
use crate::{Finding, Report, Run};

/// The sites that are named for one failure.
const CULPRITS: usize = 5;

pub struct Gate<'a> {
    pub budgets: Option<&'a Budgets>,
    pub baseline: Option<&'a Report>,
    /// The percentage by which a figure may exceed the baseline's.
    pub tolerance: f64,
}

pub struct Verdict {
    program: String,
    checks: Vec<Check>,
    warnings: Vec<String>,
}

struct Check {
    name: String,
    has_passed: bool,
    outcome: String,
    /// A figure, and where it arises.
    culprits: Vec<(String, String)>,
}

impl Check {
    fn new(name: String, has_passed: bool, outcome: String) -> Check {
        Check { name, has_passed, outcome, culprits: Vec::new() }
    }

    fn because(self, culprits: Vec<(String, String)>) -> Check {
        if self.has_passed { self } else { Check { culprits, ..self } }
    }

    fn explanation(&self) -> String {
        let width = self.culprits.iter().map(|(figure, _)| figure.len()).max().unwrap_or(0);
        self.culprits
            .iter()
            .map(|(figure, place)| format!("        {figure:>width$}  {}\n", printable(place)))
            .collect()
    }
}

/// The few with the largest figures, and none with zero.
fn largest<T>(mut parts: Vec<(T, u64)>) -> impl Iterator<Item = (T, u64)> {
    parts.retain(|&(_, figure)| figure > 0);
    parts.sort_by_key(|&(_, figure)| Reverse(figure));
    parts.into_iter().take(CULPRITS)
}

fn worst_findings(counts: Vec<(&Finding, u64)>) -> Vec<(String, String)> {
    largest(counts)
        .map(|(finding, count)| (grouped(count), format!("{} in {}", finding.rule, finding.function)))
        .collect()
}

/// The end of a message about a name that is not among `known`.
fn did_you_mean<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let alike = known.filter(|known| known.len().abs_diff(name.len()) <= 8);
    let scored = alike.map(|known| (strsim::jaro_winkler(&name.to_lowercase(), known), known));
    let best = scored.filter(|&(score, _)| score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or_default(|(_, known)| format!("; did you mean `{known}`?"))
}

impl Gate<'_> {
    pub fn judge(&self, report: &Report) -> Verdict {
        let mut checks = self.completeness(report);
        let budgets = self.budgets.iter().flat_map(|file| &file.budgets);
        checks.extend(budgets.flat_map(|budget| limits::checks(budget, report)));
        checks.extend(self.baseline.iter().flat_map(|baseline| baseline::checks(baseline, report, self.tolerance)));
        let has_new_output = self.baseline.is_some_and(|baseline| outputs_differ(&baseline.run, &report.run));
        let warnings = has_new_output.then(|| "the program's output differs from the baseline's".to_owned());
        Verdict { program: report.run.program.clone(), checks, warnings: warnings.into_iter().collect() }
    }

    /// A run that ended early did less, and would pass every limit.
    fn completeness(&self, report: &Report) -> Vec<Check> {
        let is_expected = |run: &Run| {
            let mut earlier = self.baseline.iter().flat_map(|baseline| baseline.runs());
            run.exit_status == self.budgets.map_or(0, |file| file.exit_status)
                || earlier.any(|earlier| (&earlier.program, earlier.exit_status) == (&run.program, run.exit_status))
        };
        let name = || "the run: complete".to_owned();
        let failures = report.runs().iter().filter_map(|run| match &run.stop {
            Some(stop) => Some(format!("{} stopped early: {}", run.program, stop.reason)),
            None => (!is_expected(run)).then(|| format!("{} exited with status {}", run.program, run.exit_status)),
        });
        let idle = (report.totals.instructions == 0).then(|| "no instruction was profiled".to_owned());
        let failures: Vec<Check> = failures.chain(idle).map(|failure| Check::new(name(), false, failure)).collect();
        if failures.is_empty() { vec![Check::new(name(), true, report.run.ending())] } else { failures }
    }
}

impl Verdict {
    fn failures(&self) -> usize {
        self.checks.iter().filter(|check| !check.has_passed).count()
    }

    pub fn has_passed(&self) -> bool {
        self.failures() == 0
    }

    /// One test case for each check.
    pub fn junit(&self) -> String {
        let (tests, failures, program) = (self.checks.len(), self.failures(), printable(&self.program));
        let markup = html! {
            (Html::from_already_escaped_const("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites tests=(tests) failures=(failures) {
                testsuite name="sim gate" tests=(tests) failures=(failures) errors="0" {
                    "\n"
                    @for check in &self.checks {
                        testcase classname=(program) name=(printable(&check.name)) {
                            @if !check.has_passed {
                                failure message=(printable(&check.outcome)) { (check.explanation()) }
                            }
                        }
                        "\n"
                    }
                }
            }
            "\n"
        };
        markup.into_string()
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for check in &self.checks {
            let mark = if check.has_passed { "ok" } else { "FAIL" };
            writeln!(f, "{mark:<5} {}: {}", printable(&check.name), printable(&check.outcome))?;
            f.write_str(&check.explanation())?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        let (program, checks) = (printable(&self.program), counted(self.checks.len() as u64, "check"));
        match self.failures() {
            0 => writeln!(f, "\n{program}: passed {checks}"),
            failures => writeln!(f, "\n{program}: failed {failures} of {checks}"),
        }
    }
}
