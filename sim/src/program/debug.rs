//! The DWARF of one file, wherever it lies.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use object::Object;
use reports::SourceLine;

use super::Elf;
use super::symbols::{Symbols, demangle};

#[derive(Default)]
pub struct DebugInfo {
    pub file: Option<PathBuf>,
    /// Read only for a report.
    lines: OnceCell<Option<addr2line::Loader>>,
}

/// A separate debug file, by build ID or by debug link, in the places where GDB looks.
fn separate_debug_file(elf: &Elf, sysroot: Option<&Path>) -> Option<Elf> {
    let (file, folder) = (elf.sections()?, elf.path.parent()?);
    let store = sysroot.unwrap_or(Path::new("/")).join("usr/lib/debug");
    let id = file.build_id().ok().flatten();
    let by_id = id.and_then(|id| id.split_first()).map(|(first, rest)| {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        store.join(format!(".build-id/{first:02x}/{rest}.debug"))
    });
    let link = file.gnu_debuglink().ok().flatten().and_then(|(name, _)| str::from_utf8(name).ok());
    let by_link = link.into_iter().flat_map(|name| [folder.join(name), folder.join(".debug").join(name)]);
    let belongs = |debug: &Elf| {
        debug.sections().is_some_and(|debug| debug.has_debug_symbols() && debug.build_id().ok().flatten() == id)
    };
    by_id.into_iter().chain(by_link).filter_map(|path| Elf::open(&path).ok()).find(belongs)
}

impl DebugInfo {
    /// Finds it, and reads the symbols of both the file itself and a separate one.
    pub(super) fn with_symbols(elf: &Elf, sysroot: Option<&Path>) -> (Symbols, DebugInfo) {
        let has_dwarf = elf.sections().is_some_and(|file| file.has_debug_symbols());
        let separate = if has_dwarf { None } else { separate_debug_file(elf, sysroot) };
        let mut symbols = elf.sections().map_or_default(|file| Symbols::read(&file, |_| 0));
        if let Some(file) = separate.as_ref().and_then(Elf::sections) {
            symbols.add(&file, |_| 0);
        }
        let file = if has_dwarf { Some(elf.path.clone()) } else { separate.map(|debug| debug.path) };
        (symbols, DebugInfo { file, lines: OnceCell::new() })
    }

    /// The line of an address in the function `symbol`, and then that of each call that it was inlined through.
    pub fn source(&self, address: u64, symbol: &str) -> Vec<SourceLine> {
        let lines = self.lines.get_or_init(|| addr2line::Loader::new(self.file.as_ref()?).ok());
        let Some(mut frames) = lines.as_ref().and_then(|lines| lines.find_frames(address).ok()) else {
            return Vec::new();
        };
        let mut source = Vec::new();
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
            if let Some(addr2line::Location { file: Some(file), line, .. }) = frame.location {
                let function = name.map_or_else(|| symbol.to_owned(), |name| demangle(&name));
                source.push(SourceLine { function, file: file.to_owned(), line: line.unwrap_or(0) });
            }
        }
        source
    }
}
