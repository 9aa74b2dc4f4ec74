//! The freestanding programs that are kept built, so that examples and tests need no cross compiler.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use object::{Object, ObjectSection};

use crate::tools::{Arch, Source, folder};

pub fn path(stem: &str, arch: Arch) -> PathBuf {
    folder("prebuilt").join(format!("{stem}.{arch}.elf"))
}

/// Code, data and source lines. The rest names the compiler's build, which changes with every packaging update.
fn essence(elf: &Path) -> Result<Vec<Vec<u8>>> {
    let data = std::fs::read(elf)?;
    let file = object::File::parse(&*data)?;
    let kept = file.sections().filter(|section| section.address() != 0 || section.name() == Ok(".debug_line"));
    kept.map(|section| Ok(section.data()?.to_vec())).collect()
}

/// Rebuilds them all, or with `check` only makes sure that they match their sources.
pub fn build(check: bool) -> Result<()> {
    for source in
        ["examples", "gallery", "guests"].map(Source::all_in).into_iter().collect::<Result<Vec<_>>>()?.iter().flatten()
    {
        // A source with `// forms: a b` is built once for each, with `FORM_a` defined and so on.
        let forms: Vec<&str> = source.directives("forms").flat_map(str::split_whitespace).collect();
        if forms.is_empty() {
            build_one(source, &source.stem(), &[], check)?;
        }
        for form in forms {
            build_one(source, &format!("{}_{form}", source.stem()), &[&format!("-DFORM_{form}")], check)?;
        }
    }
    Ok(())
}

fn build_one(source: &Source, stem: &str, flags: &[&str], check: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (kept, fresh) = (path(stem, source.arch()), scratch.path().join("fresh"));
    let start = format!("runtime/{}.S", source.arch());
    let freestanding =
        ["-ffreestanding", "-nostdlib", "-fno-ident", "-fdebug-compilation-dir=workloads", "-Wl,--build-id=none"];
    source.compile(&fresh, &[&freestanding[..], &["-Iruntime", "runtime/runtime.c", &start], flags].concat())?;
    if !essence(&kept).is_ok_and(|old| essence(&fresh).is_ok_and(|new| old == new)) {
        ensure!(!check, "{} does not match its source; run `workloads prebuild`", kept.display());
        std::fs::copy(&fresh, &kept)?;
    }
    Ok(())
}
