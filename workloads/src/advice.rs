//! Holds each prediction against the rebuild that follows it.
//!
//! `// advice: caller->callee strategy` says that `-DFIXED` makes that change to the source.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reports::Report;

use crate::tools::{Source, Target, succeed};

const TOLERANCE: f64 = 0.15;

struct Measurement {
    predicted: i64,
    rebuilt: i64,
}

impl Measurement {
    fn error(&self) -> f64 {
        (self.predicted - self.rebuilt) as f64 / self.rebuilt.abs() as f64
    }
}

fn report(sim: &Path, source: &Source, flags: &[&str], cpu: Option<&str>) -> Result<Report> {
    let scratch = tempfile::tempdir()?;
    let (elf, json) = (scratch.path().join("program"), scratch.path().join("report.json"));
    source.compile(&elf, flags)?;
    let mut command = Target::usual(source.arch()).sim(sim, &elf);
    succeed(command.args(cpu.into_iter().flat_map(|cpu| ["--cpu", cpu])).arg("--json").arg(&json))?;
    Ok(serde_json::from_slice(&std::fs::read(json)?)?)
}

fn measure(sim: &Path, source: &Source, cpu: Option<&str>) -> Result<Measurement> {
    let (ends, strategy) =
        source.directives("advice").find_map(|line| line.split_once(' ')).context("it names no advice")?;
    let (before, after) = (report(sim, source, &[], cpu)?, report(sim, source, &["-DFIXED"], cpu)?);
    ensure!(before.run.output == after.run.output, "the edit changes its output");
    let sites = before.call_sites.iter().filter(|site| ends.split_once("->") == Some((&site.caller, &site.callee)));
    let advice = sites.flat_map(|site| &site.advice);
    let savings = advice.filter(|advice| advice.strategy.to_string() == strategy).map(|advice| advice.saved_cycles);
    let predicted = savings.reduce(|a, b| a + b).with_context(|| format!("{ends} has no advice of {strategy}"))?;
    Ok(Measurement { predicted, rebuilt: before.totals.cycles as i64 - after.totals.cycles as i64 })
}

/// Checks the pairs whose names hold `filter`.
pub fn run(sim: &Path, filter: &str, cpu: Option<&str>) -> Result<()> {
    let mut sources = Source::all_in("pairs")?;
    sources.retain(|source| source.name().contains(filter));
    let outcomes: Vec<_> = sources.par_iter().map(|source| measure(sim, source, cpu)).collect();
    println!("{:<40}{:>12}{:>12}{:>9}", "pair", "predicted", "rebuilt", "error");
    for (source, outcome) in sources.iter().zip(&outcomes) {
        match outcome {
            Ok(one) => {
                println!("{:<40}{:>12}{:>12}{:>+8.1}%", source.name(), one.predicted, one.rebuilt, 100.0 * one.error())
            }
            Err(error) => println!("{}: FAILED: {error:#}", source.name()),
        }
    }
    let mut errors: Vec<f64> = outcomes.iter().flatten().map(|one| one.error().abs()).collect();
    errors.sort_by(f64::total_cmp);
    let (median, worst) = errors.get(errors.len() / 2).zip(errors.last()).context("no pair was measured")?;
    let held = errors.iter().filter(|&&error| error <= TOLERANCE).count();
    println!(
        "{held} of {} within 15%; median error {:.1}%, worst {:.1}%",
        sources.len(),
        100.0 * median,
        100.0 * worst
    );
    ensure!(held == sources.len(), "a prediction does not match its rebuild");
    Ok(())
}
