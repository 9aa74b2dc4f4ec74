//! Holds a report against an earlier one.

use std::cell::LazyCell;
use std::collections::HashSet;

use traces::Severity;

use super::{Check, largest, worst_findings};
use crate::compare::{Match, matches, mismatches};
use crate::metric::Metric;
use crate::text::{change, counted, grouped, signed};
use crate::{Finding, Report};

/// `tolerance` is a percentage.
pub(super) fn checks(baseline: &Report, report: &Report, tolerance: f64) -> Vec<Check> {
    let mut problems = mismatches(&baseline.run, &report.run);
    problems.extend(baseline.run.stop.iter().map(|stop| format!("baseline is partial: {}", stop.reason)));
    let (before, after) = (baseline.runs().len(), report.runs().len());
    // A shard that went missing would look like a saving.
    problems.extend((before != after).then(|| format!("numbers of merged runs differ: {before} against {after}")));
    if !problems.is_empty() {
        let failure = |problem| Check::new("baseline: comparable".to_owned(), false, format!("the {problem}"));
        return problems.into_iter().map(failure).collect();
    }

    let calls = LazyCell::new(|| matches(&[baseline, report]));
    // Categories trade against each other, so only their sum is held.
    let metrics = Metric::counts().filter(|&metric| metric != Metric::Calls).chain([Metric::Cycles, Metric::Overhead]);
    let checks = metrics.filter_map(|metric| {
        let (before, after) = (metric.of_run(baseline), metric.of_run(report));
        let has_passed = after.saturating_sub(before) as f64 * 100.0 <= before as f64 * tolerance;
        let outcome = if has_passed {
            format!("{} ({})", grouped(after), change(before, after))
        } else {
            format!("{}, beyond the tolerance of {tolerance}%", growth(before, after))
        };
        let culprits = if has_passed { Vec::new() } else { culprits(metric, &calls, [baseline, report]) };
        (before > 0 || after > 0)
            .then(|| Check::new(format!("baseline: {}", metric.key()), has_passed, outcome).because(culprits))
    });
    checks.chain(new_errors(baseline, report)).collect()
}

fn growth(before: u64, after: u64) -> String {
    format!("{} -> {} ({})", grouped(before), grouped(after), change(before, after))
}

fn culprits(metric: Metric, calls: &[Match], reports: [&Report; 2]) -> Vec<(String, String)> {
    let figures = reports.map(|report| metric.by_site(report));
    let sums = |call: &Match| [0, 1].map(|owner| call.sum(owner, |site| figures[owner][site]).unwrap_or(0));
    let growths =
        calls.iter().map(|call| (call, sums(call))).map(|(call, [before, after])| (call, after.saturating_sub(before)));
    let describe = |(call, increase): (&Match, u64)| {
        let [before, after] = sums(call);
        (signed(increase.into()), format!("{}: {}", call.title(), growth(before, after)))
    };
    largest(growths.collect()).map(describe).collect()
}

fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error)
}

fn new_errors(baseline: &Report, report: &Report) -> Option<Check> {
    let known: HashSet<_> = errors(baseline).map(|finding| (finding.rule, &finding.function)).collect();
    let new = errors(report).filter(|finding| !known.contains(&(finding.rule, &finding.function)));
    let new: Vec<_> = new.map(|finding| (finding, finding.count)).collect();
    let check = Check::new("baseline: errors".to_owned(), false, counted(new.len() as u64, "new error"));
    (!new.is_empty()).then(|| check.because(worst_findings(new)))
}
