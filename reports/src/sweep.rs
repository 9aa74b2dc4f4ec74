//! The runs of one program on several CPUs and vector lengths, and whether they agree.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::text::{Column, Table, fit, grouped, lengths_text, percent, printable};
use crate::{Report, Run, SCHEMA_VERSION, StopKind, Totals};

const COLUMNS: usize = 80;
/// Room for the figures of a long run.
const FIGURE_COLUMNS: usize = 62;
/// Of a line that differs, this much is shown before the difference.
const CONTEXT_BYTES: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub schema_version: u32,
    pub outputs_differ: bool,
    pub points: Vec<Point>,
    pub first_difference: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Runs with the same standard output and exit status share a number, from 1 on. One that sim cut short has none.
    pub outcome: Option<usize>,
    pub run: Run,
    pub totals: Totals,
}

/// The first line of standard output that is not the same in every outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub line: usize,
    /// For each outcome, the part of the line around the difference. `None` if its output has ended.
    pub texts: Vec<Option<String>>,
}

impl Point {
    pub fn of(report: Report) -> Point {
        Point { outcome: None, run: report.run, totals: report.totals }
    }

    /// A fault or a deadlock is the program's own doing, and can be compared.
    fn is_complete(&self) -> bool {
        self.run.stop.as_ref().is_none_or(|stop| matches!(stop.kind, StopKind::Signal | StopKind::Deadlock))
    }
}

impl Difference {
    fn between(outputs: &[Vec<u8>]) -> Option<Difference> {
        let (first, longest) = (outputs.first()?, outputs.iter().map(Vec::len).max()?);
        let at = (0..longest).find(|&at| outputs.iter().any(|output| output.get(at) != first.get(at)))?;
        let line_start = first[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let start = line_start.max(at.saturating_sub(CONTEXT_BYTES));
        let text = |output: &Vec<u8>| {
            let shown: Vec<u8> =
                output[start..].iter().copied().take_while(|&byte| byte != b'\n').take(COLUMNS).collect();
            (output.len() > line_start).then(|| String::from_utf8_lossy(&shown).into_owned())
        };
        let line = 1 + first[..at].iter().filter(|&&byte| byte == b'\n').count();
        Some(Difference { line, texts: outputs.iter().map(text).collect() })
    }
}

impl Sweep {
    /// Takes each run with the start of its output.
    pub fn new(runs: Vec<(Point, Vec<u8>)>) -> Sweep {
        let (mut points, mut outputs) = (Vec::<Point>::new(), Vec::new());
        for (mut point, output) in runs {
            if point.is_complete() {
                let agrees = |other: &&Point| {
                    (&other.run.output, other.run.exit_status) == (&point.run.output, point.run.exit_status)
                };
                point.outcome = points.iter().filter(agrees).find_map(|other| other.outcome).or_else(|| {
                    outputs.push(output);
                    Some(outputs.len())
                });
            }
            points.push(point);
        }
        let (outputs_differ, first_difference) = (outputs.len() > 1, Difference::between(&outputs));
        Sweep { schema_version: SCHEMA_VERSION, outputs_differ, points, first_difference }
    }

    /// 1 if outcomes differ, else that of the first run that did not reach its end, else 0.
    pub fn exit_status(&self) -> u8 {
        let stopped = self.points.iter().find(|point| point.run.stop.is_some());
        if self.outputs_differ { 1 } else { stopped.map_or(0, |point| point.run.exit_status) }
    }

    fn has_one_cpu(&self) -> bool {
        self.points.iter().all(|point| point.run.cpu == self.points[0].run.cpu)
    }

    fn name(&self, point: &Point) -> String {
        if self.has_one_cpu() { lengths_text(&point.run.lengths) } else { point.run.machine() }
    }

    fn table(&self) -> Table {
        let row = |point: &Point| {
            let Totals { instructions, cycles, costs, .. } = &point.totals;
            let speed_up = self.points[0].totals.cycles as f64 / (*cycles).max(1) as f64;
            [
                self.name(point),
                grouped(*instructions),
                grouped(*cycles),
                if point.outcome.and(self.points[0].outcome).is_some() {
                    format!("{speed_up:.2}x")
                } else {
                    "-".into()
                },
                percent(costs.overhead_cycles, *cycles),
                match (point.outcome, point.run.exit_status) {
                    (None, _) => "-".into(),
                    (Some(outcome), 0) => format!("#{outcome}"),
                    (Some(outcome), status) => format!("exit {status}, #{outcome}"),
                },
            ]
        };
        let titles = ["", "instructions", "cycles (est.)", "speed", "overhead", "output"];
        Table::new(Column::Name, titles).with_rows(self.points.iter().map(row))
    }

    fn verdict(&self, f: &mut Formatter) -> fmt::Result {
        for (point, stop) in self.points.iter().filter_map(|point| Some((point, point.run.stop.as_ref()?))) {
            let function = stop.backtrace.first().map_or("", |frame| &frame.function);
            writeln!(f, "{}", printable(&format!("{} stopped in {function}: {}", self.name(point), stop.reason)))?;
        }
        let complete = || self.points.iter().filter(|point| point.outcome.is_some());
        match (&self.first_difference, complete().next().and_then(|point| point.run.output.as_ref())) {
            (Some(Difference { line, texts }), _) => {
                writeln!(f, "error: the outputs differ, first in line {}", grouped(*line as u64))?;
                (1..).zip(texts).try_for_each(|(outcome, text)| {
                    writeln!(
                        f,
                        "  #{outcome}  {}",
                        fit(text.as_deref().unwrap_or("(the output has ended)"), COLUMNS - 8)
                    )
                })
            }
            _ if self.outputs_differ => {
                writeln!(f, "error: the exit statuses differ, or the outputs after their first MiB")
            }
            (_, Some(output)) if complete().count() > 1 => {
                writeln!(f, "{} runs printed the same {} bytes.", complete().count(), grouped(output.bytes))
            }
            _ => writeln!(f, "There are no two outputs to compare."),
        }
    }
}

impl Display for Sweep {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Some(Point { run, .. }) = self.points.first() else { return Ok(()) };
        let cpu = if self.has_one_cpu() { format!(" on {}", run.cpu) } else { String::new() };
        let only = run.only.as_ref().map_or_default(|only| format!(", only what runs beneath {only}"));
        writeln!(f, "{}", printable(&format!("{}{cpu}{only}", run.program)))?;
        // The lengths come last in a name, and must not be cut off.
        let longest = self.points.iter().map(|point| self.name(point).len()).max().unwrap_or(0);
        writeln!(f, "{}", self.table().text(FIGURE_COLUMNS + longest.min(COLUMNS)))?;
        self.verdict(f)
    }
}
