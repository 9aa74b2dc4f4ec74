//! Builds side by side. The first is the baseline.

mod json;
mod matching;

pub(crate) use matching::{Match, matches};

use std::cmp::Reverse;
use std::fmt::{self, Display};

use crate::metric::Metric;
use crate::text::{COLUMNS, Column, Table, change, code, counted, grouped, lengths_text, printable, prose, signed};
use crate::{Report, Run};

pub struct Comparison<'a> {
    pub(crate) reports: Vec<&'a Report>,
    /// What the user called each.
    inputs: Vec<&'a str>,
    /// By falling difference in overhead, and then by falling overhead.
    pub(crate) calls: Vec<Match<'a>>,
}

/// Inputs are named as the columns of a spreadsheet are.
pub(crate) fn letter(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    format!("{}{last}", (index / 26).checked_sub(1).map_or_default(letter))
}

/// Why the figures of two runs do not measure the same thing.
pub(crate) fn mismatches(first: &Run, second: &Run) -> Vec<String> {
    let covered = |run: &Run| run.only.as_ref().map_or("the whole program".to_owned(), |name| format!("only {name}"));
    let aspects = [
        ("CPUs", first.cpu.clone(), second.cpu.clone()),
        ("vector lengths", lengths_text(&first.lengths), lengths_text(&second.lengths)),
        ("profiled parts", covered(first), covered(second)),
    ];
    let differing = aspects.into_iter().filter(|(_, first, second)| first != second);
    differing.map(|(aspect, first, second)| format!("{aspect} differ: {first} against {second}")).collect()
}

/// The same for the first of several runs that differs from the first of all.
pub fn mismatches_among(runs: &[Run]) -> Vec<String> {
    runs.iter().map(|run| mismatches(&runs[0], run)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Whether both runs are known to have printed different things.
pub(crate) fn outputs_differ(first: &Run, second: &Run) -> bool {
    first.output.as_ref().zip(second.output.as_ref()).is_some_and(|(first, second)| first != second)
}

impl<'a> Comparison<'a> {
    /// Of a baseline and its rivals, each with its name.
    pub fn new(inputs: impl IntoIterator<Item = (&'a str, &'a Report)>) -> Comparison<'a> {
        let (inputs, reports): (Vec<&str>, Vec<&Report>) = inputs.into_iter().unzip();
        let mut calls = matches(&reports);
        let overheads: Vec<Vec<u64>> = reports.iter().map(|report| Metric::Overhead.by_site(report)).collect();
        calls.sort_by_cached_key(|call| {
            let figures = (0..reports.len()).map(|owner| call.sum(owner, |site| overheads[owner][site]).unwrap_or(0));
            let (least, most) = figures.fold((u64::MAX, 0), |(least, most), one| (least.min(one), most.max(one)));
            Reverse((most - least, most))
        });
        Comparison { reports, inputs, calls }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (index, Report { run, .. }) in self.reports.iter().enumerate() {
            let (name, baseline) = (letter(index), &self.reports[0].run);
            let mut differences = mismatches(baseline, run);
            if outputs_differ(baseline, run) {
                differences.push("outputs differ, so they may not do the same work".to_owned());
            }
            if baseline.exit_status != run.exit_status {
                differences.push(format!("exit statuses differ: {} against {}", baseline.exit_status, run.exit_status));
            }
            warnings.extend(differences.into_iter().map(|difference| format!("A and {name}: the {difference}")));
            warnings.extend(run.stop.iter().map(|stop| format!("{name} is partial: {}", stop.reason)));
        }
        warnings
    }

    /// Each input: its letter, its name, and what it ran on.
    pub(crate) fn legend(&self) -> impl Iterator<Item = (String, String)> {
        self.inputs.iter().zip(&self.reports).enumerate().map(|(index, (input, Report { run, .. }))| {
            (letter(index), format!("{input} on {}: {}", run.machine(), run.ending()))
        })
    }

    /// A sentence for each rival.
    pub(crate) fn verdicts(&self) -> impl Iterator<Item = String> {
        self.reports.iter().enumerate().skip(1).map(|(index, report)| {
            let (before, after) = (self.reports[0].totals.cycles, report.totals.cycles);
            let (name, difference) = (letter(index), grouped(before.abs_diff(after)));
            let ratio = before.max(after) as f64 / before.min(after).max(1) as f64;
            match after.cmp(&before) {
                std::cmp::Ordering::Less => {
                    format!("{name} is {ratio:.2}x as fast as A: it saves {difference} cycles.")
                }
                std::cmp::Ordering::Equal => format!("{name} takes as many cycles as A."),
                std::cmp::Ordering::Greater => {
                    format!("{name} takes {ratio:.2}x as long as A: it loses {difference} cycles.")
                }
            }
        })
    }

    /// One rival has room for its difference as a number too.
    pub(crate) fn table(&self, first: Column, title: &str) -> Table {
        let rivals = (1..self.reports.len()).map(|index| match self.reports.len() {
            2 => vec![letter(index), "change".to_owned(), String::new()],
            _ => vec![letter(index), String::new()],
        });
        Table::new(first, [title.to_owned(), letter(0)].into_iter().chain(rivals.flatten()))
    }

    fn row(&self, title: String, figure: impl Fn(usize) -> Option<u64>) -> Vec<String> {
        let shown = |figure: Option<u64>| figure.map_or("-".to_owned(), grouped);
        let mut row = vec![title, shown(figure(0))];
        for rival in 1..self.reports.len() {
            let (before, after) = (figure(0).unwrap_or(0), figure(rival).unwrap_or(0));
            row.push(shown(figure(rival)));
            row.extend((self.reports.len() == 2).then(|| signed(i128::from(after) - i128::from(before))));
            row.push(if figure(0).is_some() && figure(rival).is_none() {
                "gone".to_owned()
            } else {
                change(before, after)
            });
        }
        row
    }

    /// Those of the metrics that any input has.
    pub(crate) fn total_rows(&self, metrics: impl Iterator<Item = Metric>) -> Vec<Vec<String>> {
        let metrics = metrics.filter(|metric| self.reports.iter().any(|report| metric.of_run(report) > 0));
        metrics.map(|metric| self.row(metric.label(), |owner| Some(metric.of_run(self.reports[owner])))).collect()
    }

    fn overhead(&self, call: &Match, owner: usize) -> Option<u64> {
        call.sum(owner, |site| self.reports[owner].call_sites[site].costs.overhead_cycles)
    }

    pub(crate) fn call_row(&self, call: &Match) -> Vec<String> {
        self.row(call.title(), |owner| self.overhead(call, owner))
    }

    fn tables(&self, most_calls: usize) -> [Table; 3] {
        let calls = self.calls.iter().take(most_calls).map(|call| self.call_row(call));
        [
            self.table(Column::Label, "Counts (exact)").with_rows(self.total_rows(Metric::counts())),
            self.table(Column::Label, "Cycles (estimated)").with_rows(self.total_rows(Metric::estimates())),
            self.table(Column::Name, "Overhead cycles by call").with_rows(calls),
        ]
    }

    fn calls_left_out(&self, most_calls: usize) -> Option<String> {
        let rest = self.calls.len().checked_sub(most_calls).filter(|&rest| rest > 0)?;
        Some(format!("and {} that changed no more than these", counted(rest as u64, "call")))
    }

    pub fn text(&self, most_calls: usize) -> impl Display {
        fmt::from_fn(move |f| {
            self.legend().try_for_each(|(letter, input)| writeln!(f, "{letter}: {}", printable(&input)))?;
            self.warnings().iter().try_for_each(|warning| writeln!(f, "warning: {}", printable(warning)))?;
            // Each further rival makes the tables wider, so that the names keep their room.
            let width = COLUMNS + 20 * self.reports.len().saturating_sub(3);
            self.tables(most_calls).iter().try_for_each(|table| table.text(width).fmt(f))?;
            self.calls_left_out(most_calls).iter().try_for_each(|rest| writeln!(f, "  {rest}"))?;
            writeln!(f)?;
            self.verdicts().try_for_each(|verdict| writeln!(f, "{verdict}"))
        })
    }

    pub fn markdown(&self, most_calls: usize) -> impl Display {
        fmt::from_fn(move |f| {
            self.verdicts().try_for_each(|verdict| writeln!(f, "**{verdict}**\n"))?;
            self.legend().try_for_each(|(letter, input)| writeln!(f, "- {letter}: {}", code(&input)))?;
            self.warnings().iter().try_for_each(|warning| writeln!(f, "- Warning: {}", prose(warning)))?;
            self.tables(most_calls).iter().try_for_each(|table| table.markdown().fmt(f))?;
            self.calls_left_out(most_calls).iter().try_for_each(|rest| writeln!(f, "\n…{rest}."))
        })
    }
}
