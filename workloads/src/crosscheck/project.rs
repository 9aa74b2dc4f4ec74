//! The CMake project in `workloads/cmake`: its tests under `ctest`, its libraries and their debug information.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reports::Report;

use crate::tools::{Arch, Target, folder, output_of, succeed, toolchains};

pub fn check(sim: &Path, arch: Arch) -> Result<()> {
    let (build, target) = (tempfile::tempdir()?, Target::usual(arch));
    let (build, reports) = (build.path(), build.path().join("reports"));
    let emulator =
        format!("{};run;--sysroot;{};--json;{}/;--", sim.display(), target.sysroot().display(), reports.display());
    succeed(Command::new("cmake").arg("-S").arg(folder("cmake")).arg("-B").arg(build).args([
        "-DCMAKE_SYSTEM_NAME=Linux".into(),
        "-DCMAKE_C_COMPILER_WORKS=ON".into(),
        "-DCMAKE_C_FLAGS=-g -O1".into(),
        format!("-DCMAKE_C_COMPILER={}/bin/{arch}-clang", toolchains().display()),
        format!("-DCMAKE_CROSSCOMPILING_EMULATOR={emulator}"),
    ]))?;
    succeed(Command::new("cmake").arg("--build").arg(build))?;
    each_test_has_a_report(build, &reports)?;
    let driver = || target.sim(sim, &build.join("driver"));
    libraries_have_names_and_lines(build, driver())?;
    a_missing_library_is_named(build, driver())
}

fn each_test_has_a_report(build: &Path, reports: &Path) -> Result<()> {
    succeed(Command::new("ctest").current_dir(build).arg("-j2"))?;
    let steps =
        |report: Report| report.call_sites.iter().find(|site| site.callee == "linked_step").map(|site| site.calls);
    let mut found =
        std::fs::read_dir(reports)?.map(|entry| read(&entry?.path()).map(steps)).collect::<Result<Vec<_>>>()?;
    found.sort();
    ensure!(found == [None, Some(3), Some(500)], "the reports of the three tests have {found:?} steps");
    Ok(())
}

/// The second plug-in is loaded after the first is gone, and has its symbols in a separate file.
fn libraries_have_names_and_lines(build: &Path, mut driver: Command) -> Result<()> {
    let objcopy = |arguments: &[&str]| succeed(Command::new("llvm-objcopy-22").current_dir(build).args(arguments));
    objcopy(&["--only-keep-debug", "libsecond.so", "second.debug"])?;
    objcopy(&["--strip-all", "--add-gnu-debuglink=second.debug", "libsecond.so"])?;
    let arguments = ["--json", "plugins.json", "--", "--size", "9", "./libfirst.so", "./libsecond.so"];
    succeed(driver.current_dir(build).args(arguments))?;
    let report = read(&build.join("plugins.json"))?;
    for (step, library) in
        [("linked_step", "libkernel.so"), ("first_step", "libfirst.so"), ("second_step", "libsecond.so")]
    {
        let site = report.call_sites.iter().find(|site| site.callee == step).with_context(|| format!("no {step}"))?;
        let found = (site.calls, site.object.as_str(), site.source.first().map(|source| source.line));
        ensure!(found == (9, library, Some(6)), "{step} has the calls, object and line {found:?}");
    }
    Ok(())
}

fn a_missing_library_is_named(build: &Path, mut driver: Command) -> Result<()> {
    std::fs::remove_file(build.join("libkernel.so"))?;
    let output = output_of(&mut driver, &[])?;
    let message = String::from_utf8_lossy(&output.stderr);
    let is_named = ["library libkernel.so", "--sysroot"].iter().all(|part| message.contains(part));
    ensure!(output.status.code() == Some(125) && is_named, "without its library the program gives:\n{message}");
    Ok(())
}

fn read(report: &Path) -> Result<Report> {
    Ok(serde_json::from_slice(&std::fs::read(report)?)?)
}
