//! Whole programs: sim must behave as QEMU does, give one report in every tier, and count what the source says.
//!
//! `// expect: caller->callee calls=3 mode_switches=6` holds for the sum of the call sites between two functions.
//! Where QEMU cannot be the judge, `// prints: ` lines and `// status: ` say what the source must do. `// options: `
//! are for sim, and `// flags-a64: ` and `// flags-rv: ` for one architecture's compilers.

pub mod busybox;
mod project;
mod scans;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reports::Report;

use crate::tools::{Arch, Source, Target, behaviour, output_of};

/// Holds a report against one expectation.
pub fn check(report: &Report, expectation: &str) -> Result<()> {
    let (ends, terms) = expectation.split_once(' ').context("an expectation needs terms")?;
    // Compilers add suffixes to their clones.
    let root = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    let sites =
        report.call_sites.iter().filter(|site| format!("{}->{}", root(&site.caller), root(&site.callee)) == ends);
    let rows: Vec<_> = if ends == "total" {
        vec![serde_json::to_value(&report.totals)?]
    } else {
        sites.map(serde_json::to_value).collect::<Result<_, _>>()?
    };
    ensure!(!rows.is_empty(), "there is no call site {ends}");
    for term in terms.split(' ') {
        let (key, wanted) = term.split_once('=').context("a term needs a value")?;
        let values = rows.iter().map(|row| row.get(key).or(row["events"].get(key))?.as_u64());
        let found = values.sum::<Option<u64>>().with_context(|| format!("there is no figure {key}"))?;
        ensure!(found == wanted.parse::<u64>()?, "{ends} has {key}={found}, not {wanted}");
    }
    Ok(())
}

fn check_program(sim: &Path, source: &Source) -> Result<()> {
    let (scratch, target) = (tempfile::tempdir()?, Target::usual(source.arch()));
    let (elf, json) = (scratch.path().join("program"), scratch.path().join("report.json"));
    let words = |name: &str| source.directives(name).flat_map(str::split_whitespace).collect::<Vec<_>>();
    source.compile(&elf, &words(&format!("flags-{}", source.arch())))?;
    let printed: String = source.directives("prints").flat_map(|line| [line, "\n"]).collect();
    let expected = if printed.is_empty() {
        behaviour(&output_of(target.qemu(&elf).current_dir(&scratch), &[])?)
    } else {
        (printed, Some(words("status").first().map_or(Ok(0), |status| status.parse())?))
    };
    let mut reports = Vec::new();
    for engine in ["adaptive", "interpret", "compile"] {
        let output = output_of(
            target
                .sim(sim, &elf)
                .current_dir(&scratch)
                .args(words("options"))
                .args(["--engine", engine, "--json"])
                .arg(&json),
            &[],
        )?;
        let found = behaviour(&output);
        ensure!(
            found == expected,
            "--engine {engine} gives {found:?}, not {expected:?}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        reports.push(std::fs::read(&json)?);
    }
    ensure!(reports.iter().all(|report| *report == reports[0]), "the tiers' reports differ");
    let report = serde_json::from_slice(&reports[0])?;
    source.directives("expect").try_for_each(|expectation| check(&report, expectation))
}

type Check<'a> = Box<dyn Fn() -> Result<()> + Sync + 'a>;

pub fn run(sim: &Path) -> Result<()> {
    let mut checks: Vec<(String, Check)> = Vec::new();
    for source in Source::all_in("programs")? {
        checks.push((source.name(), Box::new(move || check_program(sim, &source))));
    }
    for arch in [Arch::A64, Arch::Rv] {
        checks.push((format!("busybox.{arch}"), Box::new(move || busybox::check(sim, arch))));
        checks.push((format!("cmake.{arch}"), Box::new(move || project::check(sim, arch))));
        checks.push((format!("scan.{arch}"), Box::new(move || scans::check(sim, arch))));
    }
    let outcomes: Vec<_> = checks.par_iter().map(|(_, check)| check()).collect();
    for ((name, _), outcome) in checks.iter().zip(&outcomes) {
        println!("{name}: {}", outcome.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into()));
    }
    let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    println!("{} passed, {failed} failed", checks.len() - failed);
    ensure!(failed == 0, "some programs do not run as they should");
    Ok(())
}
