//! The executable and the libraries of a running program: their functions, names and source lines.

mod board;
mod elf;
mod symbols;

pub use board::{Board, Request};
pub use elf::{Elf, Machine};

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use isa::{Instruction, Isa, Memory};
use object::Object as _;
use reports::{Names, Position, SourceLine};
use rustc_hash::FxHashSet;
use traces::Location;

use symbols::{Symbols, demangle};

struct Object {
    elf: Elf,
    /// What loading added to its addresses.
    bias: u64,
    span: Range<u64>,
    symbols: Symbols,
    /// The file that holds the DWARF, which is read only for the report.
    debug_file: Option<PathBuf>,
    lines: OnceCell<Option<addr2line::Loader>>,
}

#[derive(Default)]
pub struct Program {
    objects: Vec<Object>,
    /// Stripped code shows its functions by being called.
    called: FxHashSet<u64>,
    sysroot: Option<PathBuf>,
    /// The addresses of the dynamic loader.
    pub loader: Range<u64>,
    /// What a bare-metal program runs on.
    pub board: Option<Board>,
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

impl Program {
    pub fn new(sysroot: Option<PathBuf>) -> Program {
        Program { sysroot, ..Program::default() }
    }

    pub fn add(&mut self, elf: Elf, bias: u64) {
        let span = elf.span().start.wrapping_add(bias)..elf.span().end.wrapping_add(bias);
        if self.object(span.start).is_some_and(|known| known.bias == bias && known.elf.path == elf.path) {
            return;
        }
        let has_dwarf = elf.sections().is_some_and(|file| file.has_debug_symbols());
        let separate = if has_dwarf { None } else { separate_debug_file(&elf, self.sysroot.as_deref()) };
        let mut symbols = elf.sections().map(|file| Symbols::read(&file)).unwrap_or_default();
        if let Some(file) = separate.as_ref().and_then(Elf::sections) {
            symbols.add(&file);
        }
        let debug_file = if has_dwarf { Some(elf.path.clone()) } else { separate.map(|debug| debug.path) };
        self.objects.push(Object { elf, bias, span, symbols, debug_file, lines: OnceCell::new() });
    }

    pub fn lift(&self, isa: &Isa, memory: &Memory, location: Location) -> Instruction {
        let instruction = isa.lift(memory, location.address, location.mode);
        match &self.board {
            Some(board) => board.relift(isa, memory, instruction),
            None => instruction,
        }
    }

    /// The object that was mapped there last.
    fn object(&self, address: u64) -> Option<&Object> {
        self.objects.iter().rev().find(|object| object.span.contains(&address))
    }

    fn ask(&self, address: u64, question: impl Fn(&Symbols, u64) -> bool) -> bool {
        self.object(address).is_some_and(|object| question(&object.symbols, address.wrapping_sub(object.bias)))
    }

    /// The file that is mapped at an address, the one that holds its DWARF, and what loading added to its addresses.
    pub fn files_at(&self, address: u64) -> Option<(&Elf, Option<&Path>, u64)> {
        self.object(address).map(|object| (&object.elf, object.debug_file.as_deref(), object.bias))
    }

    pub fn note_call(&mut self, address: u64) {
        self.called.insert(address);
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.called.contains(&address)
            || self.ask(address, |symbols, address| symbols.starts_function(address) || symbols.is_in_plt(address))
    }

    pub fn is_exported(&self, address: u64) -> bool {
        self.ask(address, Symbols::is_exported)
    }

    pub fn is_in_plt(&self, address: u64) -> bool {
        self.ask(address, Symbols::is_in_plt)
    }

    /// Whether the function at `entry` has this name, or is a compiler's clone of one that has.
    pub fn is_called(&self, entry: u64, wanted: &str) -> bool {
        let mut aliases =
            self.object(entry).into_iter().flat_map(|object| object.symbols.aliases(entry.wrapping_sub(object.bias)));
        aliases.any(|name| names_match(name, wanted)) || self.function(entry) == wanted
    }

    pub fn has_function(&self, wanted: &str) -> bool {
        self.objects.iter().flat_map(|object| object.symbols.names()).any(|name| names_match(name, wanted))
    }
}

fn names_match(symbol: &str, wanted: &str) -> bool {
    [symbol, symbol.split('.').next().unwrap_or(symbol)]
        .into_iter()
        .any(|name| name == wanted || name.starts_with('_') && demangle(name) == wanted)
}

impl Object {
    fn source(&self, address: u64, symbol: &str) -> Option<Vec<SourceLine>> {
        let lines = self.lines.get_or_init(|| addr2line::Loader::new(self.debug_file.as_ref()?).ok()).as_ref()?;
        let (mut frames, mut source) = (lines.find_frames(address).ok()?, Vec::new());
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
            if let Some(addr2line::Location { file: Some(file), line, .. }) = frame.location {
                let function = name.map_or_else(|| symbol.to_owned(), |name| demangle(&name));
                source.push(SourceLine { function, file: file.to_owned(), line: line.unwrap_or(0) });
            }
        }
        Some(source)
    }
}

impl Names for Program {
    fn function(&self, entry: u64) -> String {
        let Some(object) = self.object(entry) else { return format!("{entry:#x}") };
        let address = entry.wrapping_sub(object.bias);
        match object
            .symbols
            .name(address, |name| self.objects.iter().any(|object| object.symbols.imports.contains(name)))
        {
            Some((name, 0)) => demangle(name),
            Some((name, offset)) => format!("{}+{offset:#x}", demangle(name)),
            None if self.is_in_plt(entry) => "(PLT)".to_owned(),
            None => format!("{}+{address:#x}", file_name(&object.elf.path)),
        }
    }

    fn position(&self, function_entry: u64, address: u64) -> Position {
        let (function, object) = (self.function(function_entry), self.object(address));
        let address = address.wrapping_sub(object.map_or(0, |object| object.bias));
        let source = object.and_then(|object| object.source(address, &function)).unwrap_or_default();
        Position {
            function,
            object: object.map_or_else(|| "memory".to_owned(), |object| file_name(&object.elf.path)),
            address,
            source,
        }
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
