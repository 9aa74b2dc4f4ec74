//! The executable and the libraries of a running program: their functions, names and source lines.

mod board;
mod constants;
mod debug;
mod elf;
mod image;
mod symbols;

pub use board::{Board, Request};
pub use debug::DebugInfo;
pub use elf::{Elf, Machine, map_file};
pub use image::{Hint, Image};

use std::ops::Range;
use std::path::{Path, PathBuf};

use isa::{Instruction, Isa, Memory};
use reports::{Names, Position};
use rustc_hash::FxHashSet;
use traces::Location;

use symbols::{Symbols, demangle};

struct Object {
    elf: Elf,
    /// What loading added to its addresses.
    bias: u64,
    span: Range<u64>,
    symbols: Symbols,
    debug: DebugInfo,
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

impl Program {
    pub fn new(sysroot: Option<PathBuf>) -> Program {
        Program { sysroot, ..Program::default() }
    }

    pub fn add(&mut self, elf: Elf, bias: u64) {
        let span = elf.span().start.wrapping_add(bias)..elf.span().end.wrapping_add(bias);
        if self.object(span.start).is_some_and(|known| known.bias == bias && known.elf.path == elf.path) {
            return;
        }
        let (symbols, debug) = DebugInfo::with_symbols(&elf, self.sysroot.as_deref());
        self.objects.push(Object { elf, bias, span, symbols, debug });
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
        self.object(address).map(|object| (&object.elf, object.debug.file.as_deref(), object.bias))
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

pub fn names_match(symbol: &str, wanted: &str) -> bool {
    [symbol, symbol.split('.').next().unwrap_or(symbol)]
        .into_iter()
        .any(|name| name == wanted || name.starts_with('_') && demangle(name) == wanted)
}

impl Names for Program {
    fn function(&self, entry: u64) -> String {
        let Some(object) = self.object(entry) else { return format!("{entry:#x}") };
        let address = entry.wrapping_sub(object.bias);
        let is_imported = |name: &str| self.objects.iter().any(|object| object.symbols.imports.contains(name));
        object.symbols.label(address, is_imported).unwrap_or_else(|| match self.is_in_plt(entry) {
            true => "(PLT)".to_owned(),
            false => format!("{}+{address:#x}", file_name(&object.elf.path)),
        })
    }

    fn position(&self, function_entry: u64, address: u64) -> Position {
        let (function, object) = (self.function(function_entry), self.object(address));
        let address = address.wrapping_sub(object.map_or(0, |object| object.bias));
        let source = object.map_or_default(|object| object.debug.source(address, &function));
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
