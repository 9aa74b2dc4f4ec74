//! Correct programs, at every optimisation level and with every compiler: `sim check` must find no error in them.
//!
//! A program that breaks a rule on purpose names it in a `// breaks: ` line, and must get that error and no other.

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use reports::{Report, Severity};

use crate::tools::{Source, Target, output_of};

/// A benchmark only repeats itself after this many.
const INSTRUCTIONS: &str = "20000000";
const PLAIN: &str = "-UFIXED";

fn errors(sim: &Path, source: &Source, level: &str, form: &str) -> Result<Vec<String>> {
    let scratch = tempfile::tempdir()?;
    let (elf, json) = (scratch.path().join("program"), scratch.path().join("report.json"));
    source.compile(&elf, &[&format!("-O{level}"), "-Wno-error", form])?;
    let kernels: Vec<&str> = source.directives("bench").flat_map(|line| line.split(' ').skip(1)).collect();
    let broken = source.directives("breaks").next();
    let mut errors = Vec::new();
    for arguments in kernels.chunks(1).chain(kernels.is_empty().then_some(&[][..])) {
        let mut command = Target::usual(source.arch()).sim_doing("check", sim, &elf);
        command.current_dir(&scratch).args(["--max-instructions", INSTRUCTIONS, "--json"]).arg(&json);
        output_of(command.args(arguments), &[])?;
        let run = format!("{} -O{level} {form} {}", source.name(), arguments.concat());
        let found = Report::open(&json)?.findings.into_iter().filter(|finding| finding.severity == Severity::Error);
        let (meant, unmeant): (Vec<_>, Vec<_>) =
            found.partition(|finding| Some(finding.rule.to_string().as_str()) == broken);
        ensure!(broken.is_none() || !meant.is_empty(), "{run} does not get the error that it names");
        errors.extend(unmeant.iter().map(|finding| format!("{run}\n{finding}")));
    }
    Ok(errors)
}

pub fn run(sim: &Path, levels: &[String]) -> Result<()> {
    let mut sources = Vec::new();
    for (folder, form) in [("programs", PLAIN), ("benchmarks", PLAIN), ("pairs", PLAIN), ("pairs", "-DFIXED")] {
        sources.extend(Source::all_in(folder)?.into_iter().map(|source| (source, form)));
    }
    let builds: Vec<_> = sources.iter().flat_map(|source| levels.iter().map(move |level| (source, level))).collect();
    let found = builds
        .par_iter()
        .map(|((source, form), level)| errors(sim, source, level, form))
        .collect::<Result<Vec<_>>>()?
        .concat();
    found.iter().for_each(|error| println!("{error}\n"));
    println!("{} builds, {} errors", builds.len(), found.len());
    ensure!(found.is_empty(), "`sim check` finds errors in correct programs");
    Ok(())
}
