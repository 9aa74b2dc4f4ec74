//! `sim scan` must find the same sites in an object file, an archive, a shared object and a stripped one.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use reports::Scan;

use crate::tools::{Arch, folder, succeed, toolchains};

/// To fall from the call of `abort` into the code after it would make up a loop.
const CHECKED: &str = "void abort(void), first(void), second(void);
void checked(int *flag) {
  first();
  if (*flag) goto cold;
back:
  second();
  if (*flag) goto failed;
  return;
failed:
  abort();
cold:
  first();
  goto back;
}";

pub fn check(sim: &Path, arch: Arch) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let run = |program: &Path, arguments: &[&str]| succeed(Command::new(program).current_dir(&scratch).args(arguments));
    let (example, march, callee) = match arch {
        Arch::A64 => ("sme_gemm.c", "-march=armv9-a+sme2", "weight"),
        Arch::Rv => ("rvv_filter.c", "-march=rv64gcv", "tap"),
    };
    let (compiler, source) = (toolchains().join(format!("bin/{arch}-clang")), folder("examples").join(example));
    let (source, include) = (source.to_string_lossy(), format!("-I{}", folder("runtime").display()));
    run(&compiler, &["-O2", march, "-fPIC", "-ffunction-sections", &include, &source, "-c", "-o", "object.o"])?;
    run(&compiler, &["-shared", "-nostdlib", "object.o", "-o", "shared.so"])?;
    run(&compiler, &["-shared", "-nostdlib", "-s", "object.o", "-o", "stripped.so"])?;
    run("llvm-ar-22".as_ref(), &["rcs", "archive.a", "object.o", &source])?;
    run("llvm-ar-22".as_ref(), &["rcs", "--thin", "thin.a", "object.o"])?;

    let sites = |arguments: &[&str]| -> Result<Vec<_>> {
        run(sim, &[&["scan", "--json", "scan.json"], arguments].concat())?;
        let scan: Scan = serde_json::from_slice(&std::fs::read(scratch.path().join("scan.json"))?)?;
        let sites = scan.functions.into_iter().flat_map(|function| function.sites);
        Ok(sites.map(|site| (site.kind, site.in_loop, site.bytes, site.callee, site.za_not_committed)).collect())
    };
    let expected = sites(&["object.o"])?;
    let spills_for_callee =
        expected.iter().any(|(_, in_loop, bytes, name, _)| *in_loop && *bytes > 0 && name.as_deref() == Some(callee));
    ensure!(spills_for_callee, "the loop's spill around {callee} is not in {expected:?}");
    for file in ["archive.a", "thin.a", "shared.so", "stripped.so"] {
        let found = sites(&[file])?;
        ensure!(found == expected, "{file} has {found:?}, and the object file {expected:?}");
    }
    std::fs::write(scratch.path().join("checked.c"), CHECKED)?;
    run(&compiler, &["-O0", "-c", "checked.c"])?;
    let calls = sites(&["--all", "checked.o"])?;
    ensure!(calls.len() == 4 && calls.iter().all(|(_, in_loop, ..)| !in_loop), "checked.o has the calls {calls:?}");
    Ok(())
}
