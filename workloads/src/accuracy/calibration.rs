//! Runs the probes of `sim calibrate` inside sim, on a model with changed values, and holds the fit against those.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::tools::{Arch, succeed, tool};

const TOLERANCE: f64 = 0.05;
/// Simulated time has no noise, so a timing can be short.
const MICROSECONDS: &str = "20";

/// The model that the fit starts from, and the compilers of its probes.
const CASES: [(&str, Arch, &str); 4] = [
    ("apple-m5", Arch::A64, "a64-clang"),
    ("arm-c1", Arch::A64, "a64-gcc"),
    ("spacemit-x60", Arch::Rv, "rv-clang"),
    ("sifive-p670", Arch::Rv, "rv-clang19"),
];

/// Every number that the probes gave a model, by the path to it.
fn measured(model: &mut Table) -> Vec<(String, &mut Value)> {
    let is_measured =
        |entry: &Table| entry.get("source").and_then(Value::as_str).is_some_and(|it| it.ends_with("[probes]"));
    let mut numbers = Vec::new();
    for (key, table) in model.iter_mut().filter_map(|(key, value)| Some((key, value.as_table_mut()?))) {
        if !is_measured(table) {
            numbers.extend(measured(table).into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)));
            continue;
        }
        for (_, value) in table.iter_mut().filter(|(field, _)| ["cycles", "value"].contains(&field.as_str())) {
            match value {
                Value::Array(curve) => numbers.extend(curve.iter_mut().map(|point| (key.clone(), point))),
                single => numbers.push((key.clone(), single)),
            }
        }
    }
    numbers
}

/// The number of values, and the worst error among them.
fn recover(sim: &Path, (base, arch, compiler): (&str, Arch, &str), failures: &mut Vec<String>) -> Result<(usize, f64)> {
    let scratch = tempfile::tempdir()?;
    let run = |program: &Path, arguments: &[&str]| succeed(Command::new(program).current_dir(&scratch).args(arguments));
    let fit_on = |cpu: &str| -> Result<Table> {
        std::fs::write(
            scratch.path().join("timings"),
            run(sim, &["run", "--cpu", cpu, "probes", "--", MICROSECONDS])?,
        )?;
        Ok(run(sim, &["calibrate", "timings", "--cpu", base])?.parse()?)
    };
    run(sim, &["calibrate", "-o", "probes.c"])?;
    let march = if arch == Arch::A64 { "-march=armv8-a" } else { "-march=rv64gcv" };
    run(&tool(compiler), &["-O2", "-Wall", "-Wextra", "-Werror", "-static", march, "probes.c", "-o", "probes"])?;

    // A first fit shows which values the probes cover. Each parameter then gets a factor that the fit is not told.
    let mut hidden = fit_on(base)?;
    for (name, value) in measured(&mut hidden).into_iter().filter(|(name, _)| !["svl", "vlen"].contains(&name.as_str()))
    {
        // A call and its return can only be timed together.
        let seed = name.replace("return", "call").bytes().map(u64::from).sum();
        let (old, random) =
            (value.as_float().context("a value is not a number")?, fastrand::Rng::with_seed(seed).f64());
        // No probe can tell a latency that is shorter than the throughput, or that four tiles cannot hide.
        *value = Value::Float(if name.contains("latencies") {
            (old.round() + 1.0).max(4.0)
        } else {
            old * (1.3 + 0.4 * random)
        });
    }
    std::fs::write(scratch.path().join("hidden.toml"), hidden.to_string())?;
    let mut fitted = fit_on("hidden.toml")?;
    let (mut worst, mut count) = (0.0f64, 0);
    for ((name, wanted), (_, found)) in measured(&mut hidden).into_iter().zip(measured(&mut fitted)) {
        let (wanted, found) = wanted.as_float().zip(found.as_float()).context("a value is not a number")?;
        let error = (found / wanted - 1.0).abs();
        failures
            .extend((error > TOLERANCE).then(|| format!("{base}: {name} is {wanted:.3}, and the fit gave {found}")));
        (worst, count) = (worst.max(error), count + 1);
    }
    ensure!(count > 0, "the fit measured nothing");
    Ok((count, worst))
}

/// A table in Markdown.
pub fn table(sim: &Path, failures: &mut Vec<String>) -> Result<String> {
    let mut table = String::from("| Base model | Hidden values | Worst error |\n|---|---|---|\n");
    for case in CASES {
        let (count, worst) = recover(sim, case, failures)?;
        table += &format!("| `{}` | {count} | {:.0}% |\n", case.0, (100.0 * worst).ceil());
    }
    Ok(table)
}
