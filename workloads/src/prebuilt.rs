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
    let scratch = tempfile::tempdir()?;
    for source in Source::all_in("examples")?.into_iter().chain(Source::all_in("guests")?) {
        let (kept, fresh) = (path(&source.stem(), source.arch()), scratch.path().join("fresh"));
        let start = format!("runtime/{}.S", source.arch());
        let freestanding =
            ["-ffreestanding", "-nostdlib", "-fno-ident", "-fdebug-compilation-dir=workloads", "-Wl,--build-id=none"];
        source.compile(&fresh, &[&freestanding[..], &["-Iruntime", "runtime/runtime.c", &start]].concat())?;
        if !essence(&kept).is_ok_and(|old| essence(&fresh).is_ok_and(|new| old == new)) {
            ensure!(!check, "{} does not match its source; run `workloads prebuild`", kept.display());
            std::fs::copy(&fresh, &kept)?;
        }
    }
    Ok(())
}
