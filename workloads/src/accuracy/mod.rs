//! Holds the CPU models against published measurements and llvm-mca, and writes the tables of docs/accuracy.md.

mod apple;
mod calibration;
mod kernel;
mod mca;
mod riscv;

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::tools::{Arch, folder};
use kernel::Kernel;

const MEDIAN_ERROR: f64 = 0.10;
const WORST_ERROR: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
enum Role {
    /// Some parameter of the model was chosen with this series in view.
    Fitted,
    Predicted,
}

/// Those that depend on the clock carry it, in GHz.
#[derive(Clone, Copy)]
enum Unit {
    Cycles,
    Nanoseconds(f64),
    Giga(&'static str, f64),
}

/// One published figure.
struct Point {
    published: f64,
    kernel: Kernel,
    /// A kernel whose time is taken off.
    baseline: Option<Kernel>,
    /// The operations, bytes or instructions in a round.
    amount: f64,
}

impl Point {
    fn new(published: f64, kernel: Kernel) -> Point {
        Point { published, kernel, baseline: None, amount: 1.0 }
    }

    fn per_round(self, amount: f64) -> Point {
        Point { amount, ..self }
    }

    fn less(self, baseline: Kernel) -> Point {
        Point { baseline: Some(baseline), ..self }
    }
}

/// The figures of one line of a table.
struct Series {
    name: String,
    role: Role,
    unit: Unit,
    points: Vec<Point>,
}

impl Series {
    fn new(name: &str, role: Role, unit: Unit, points: impl IntoIterator<Item = Point>) -> Series {
        Series { name: name.to_owned(), role, unit, points: points.into_iter().collect() }
    }
}

impl Unit {
    fn name(self) -> &'static str {
        match self {
            Unit::Cycles => "cycles",
            Unit::Nanoseconds(_) => "ns",
            Unit::Giga(name, _) => name,
        }
    }

    fn of(self, cycles: f64) -> f64 {
        match self {
            Unit::Cycles => cycles,
            Unit::Nanoseconds(ghz) => cycles / ghz,
            Unit::Giga(_, ghz) => ghz / cycles,
        }
    }
}

fn percent(error: f64) -> String {
    format!("{:+}%", (100.0 * error).round() as i64)
}

/// To three significant digits, or to whole numbers from 100 on.
fn figures(values: impl Iterator<Item = f64>) -> String {
    let rounded = |value: f64| {
        let scale = 10f64.powi((2 - value.log10().floor() as i32).max(0));
        ((value * scale).round() / scale).to_string()
    };
    values.map(rounded).collect::<Vec<_>>().join(" / ")
}

/// A chip's table, and the sizes of its errors in rising order.
fn measure(sim: &Path, cpu: &str, arch: Arch, all: &[Series]) -> Result<(String, Vec<f64>)> {
    let points = all.iter().flat_map(|series| &series.points);
    let kernels: Vec<&Kernel> = points.flat_map(|point| [&point.kernel].into_iter().chain(&point.baseline)).collect();
    let mut times = kernel::time(sim, cpu, arch, &kernels)?.into_iter();
    let mut table =
        format!("\n### {cpu}\n\n| Kernel | | Unit | Published | sim | Worst error |\n|---|---|---|---|---|---|\n");
    let mut sizes = Vec::new();
    for Series { name, role, unit, points } in all {
        let mut simulated = |point: &Point| {
            let (cycles, baseline) = (times.next()?, if point.baseline.is_some() { times.next()? } else { 0.0 });
            Some(unit.of((cycles - baseline) / point.amount))
        };
        let ours: Vec<f64> = points.iter().map(&mut simulated).collect::<Option<_>>().context("a time is missing")?;
        let errors = ours.iter().zip(points).map(|(ours, point)| ours / point.published - 1.0);
        let worst = errors.clone().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        sizes.extend(errors.map(f64::abs));
        let (theirs, ours) = (figures(points.iter().map(|point| point.published)), figures(ours.into_iter()));
        let role = format!("{role:?}").to_lowercase();
        writeln!(table, "| {name} | {role} | {} | {theirs} | {ours} | {} |", unit.name(), percent(worst))?;
    }
    sizes.sort_by(f64::total_cmp);
    Ok((table, sizes))
}

/// Replaces what lies between the page's two marks of that name.
fn fill(page: &mut String, mark: &str, text: &str) -> Result<()> {
    let (open, close) = (format!("<!-- {mark} -->\n"), format!("<!-- /{mark} -->"));
    let (start, end) = page.find(&open).zip(page.find(&close)).with_context(|| format!("the page has no {open}"))?;
    page.replace_range(start + open.len()..end, text);
    Ok(())
}

/// With `check`, the page must already hold today's figures.
pub fn run(sim: &Path, check: bool) -> Result<()> {
    let apple = [("apple-m4", Arch::A64, apple::m4()), ("apple-m5", Arch::A64, apple::m5())];
    let riscv = riscv::CHIPS.iter().enumerate().map(|(index, &cpu)| (cpu, Arch::Rv, riscv::series(index)));
    let mut summary = String::from("| CPU | Figures | Median error | Worst error |\n|---|---|---|---|\n");
    let (mut tables, mut failures) = (String::new(), Vec::new());
    for (cpu, arch, series) in apple.into_iter().chain(riscv) {
        let (table, errors) = measure(sim, cpu, arch, &series)?;
        let (median, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
        writeln!(summary, "| `{cpu}` | {} | {:.1}% | {:.1}% |", errors.len(), 100.0 * median, 100.0 * worst)?;
        failures
            .extend((median > MEDIAN_ERROR || worst > WORST_ERROR).then(|| format!("{cpu} is too far from its chip")));
        tables += &table;
    }
    print!("{summary}");
    let path = folder("../docs/accuracy.md");
    let old = std::fs::read_to_string(&path)?;
    let mut page = old.clone();
    fill(&mut page, "summary", &summary)?;
    fill(&mut page, "measurements", &tables)?;
    fill(&mut page, "llvm-mca", &mca::compare(sim, &mut failures)?)?;
    fill(&mut page, "calibration", &calibration::table(sim, &mut failures)?)?;
    if check {
        ensure!(page == old, "docs/accuracy.md is out of date: run `workloads accuracy`");
    } else {
        std::fs::write(path, page)?;
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
