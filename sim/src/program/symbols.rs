//! Where the functions of one ELF file start, and what they are called.

use std::collections::BTreeSet;
use std::ops::Range;

use addr2line::gimli::{self, UnwindSection};
use object::elf::SHF_EXECINSTR;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub type File<'a> = ElfFile64<'a, LittleEndian>;

struct Symbol {
    address: u64,
    size: u64,
    /// Within [`Symbols::text`].
    name: Range<usize>,
    is_exported: bool,
    /// A local label without a type, or the cold part of a function, has a name but is no place for a tail call.
    starts_function: bool,
}

#[derive(Default)]
pub struct Symbols {
    /// By address.
    symbols: Vec<Symbol>,
    /// All their names, end to end.
    text: String,
    /// From the symbols, and where the file is stripped from the unwind tables too. A size that is not known is 0.
    starts: FxHashMap<u64, u64>,
    plts: Vec<Range<u64>>,
    pub imports: FxHashSet<Box<str>>,
}

impl Symbols {
    /// `base` is what to add to the symbols of each section, which in an object file have only offsets.
    pub fn read(file: &File, base: fn(SectionIndex) -> u64) -> Symbols {
        let plts = file.sections().filter(|section| matches!(section.name(), Ok(".plt" | ".iplt" | ".plt.got")));
        let plts = plts.map(|section| section.address()..section.address().saturating_add(section.size())).collect();
        let is_stripped = file.symbols().next().is_none();
        let starts = is_stripped.then(|| unwind_starts(file)).flatten().unwrap_or_default();
        let mut table = Symbols { plts, starts, ..Symbols::default() };
        table.add(file, base);
        table
    }

    /// Adds the symbols of the file itself, or of its separate debug file.
    pub fn add(&mut self, file: &File, base: fn(SectionIndex) -> u64) {
        let is_code = |symbol: &object::read::elf::ElfSymbol64<LittleEndian>| {
            symbol.section_index().and_then(|index| file.section_by_index(index).ok()).is_some_and(|section| {
                section.elf_section_header().sh_flags(LittleEndian) & SHF_EXECINSTR == SHF_EXECINSTR
            })
        };
        // Unless it has been cut down, the full table repeats the dynamic one.
        let [full, dynamic] = [file.elf_symbol_table(), file.elf_dynamic_symbol_table()].map(|table| table.len());
        self.starts.reserve(full.max(dynamic) / 2);
        for symbol in file.symbols().chain(file.dynamic_symbols().filter(|one| full <= dynamic || one.is_undefined())) {
            if !symbol.is_undefined() && !is_code(&symbol) {
                continue;
            }
            // A version follows the `@`.
            let Some(name) = symbol.name().ok().and_then(|name| name.split('@').next()).filter(|name| !name.is_empty())
            else {
                continue;
            };
            if symbol.is_undefined() {
                self.imports.insert(name.into());
            } else if !name.starts_with('$') && !name.starts_with(".L") {
                let address = symbol.address().wrapping_add(symbol.section_index().map_or(0, base));
                let (size, is_exported) = (symbol.size(), !symbol.is_local());
                let starts_function = (is_exported || symbol.kind() == SymbolKind::Text) && !name.contains(".cold");
                if starts_function {
                    self.starts.entry(address).and_modify(|known| *known = size.max(*known)).or_insert(size);
                }
                let start = self.text.len();
                self.text.push_str(name);
                self.symbols.push(Symbol { address, size, name: start..self.text.len(), is_exported, starts_function });
            }
        }
        self.symbols.sort_unstable_by_key(|symbol| symbol.address);
    }

    fn name(&self, symbol: &Symbol) -> &str {
        &self.text[symbol.name.clone()]
    }

    fn at(&self, address: u64) -> impl Iterator<Item = &Symbol> + Clone {
        let first = self.symbols.partition_point(|symbol| symbol.address < address);
        self.symbols[first..].iter().take_while(move |symbol| symbol.address == address)
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.starts.contains_key(&address)
    }

    /// The start and the size of each, in no order.
    pub fn functions(&self) -> impl Iterator<Item = (u64, u64)> {
        self.starts.iter().map(|(&start, &size)| (start, size))
    }

    pub fn is_exported(&self, address: u64) -> bool {
        self.at(address).any(|symbol| symbol.is_exported)
    }

    pub fn is_in_plt(&self, address: u64) -> bool {
        self.plts.iter().any(|plt| plt.contains(&address))
    }

    pub fn aliases(&self, address: u64) -> impl Iterator<Item = &str> {
        self.at(address).map(|symbol| self.name(symbol))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().map(|symbol| self.name(symbol))
    }

    /// The name of the function that starts at `address`, or else of the one that holds it and the offset into it.
    pub fn label(&self, address: u64, is_imported: impl Fn(&str) -> bool) -> Option<String> {
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)];
        let holds = |symbol: &&Symbol| symbol.address == address || address - symbol.address < symbol.size;
        let start = before.iter().rev().take(64).find(holds)?.address;
        let preference = |symbol: &&Symbol| {
            let name = self.name(symbol);
            let underscores = name.len() - name.trim_start_matches('_').len();
            (!is_imported(name), !symbol.starts_function, underscores, name.len(), name)
        };
        let name = demangle(self.name(self.at(start).min_by_key(preference)?));
        Some(if address == start { name } else { format!("{name}+{:#x}", address - start) })
    }
}

fn unwind_starts(file: &File) -> Option<FxHashMap<u64, u64>> {
    let section = file.section_by_name(".eh_frame")?;
    let frames = gimli::EhFrame::new(section.data().ok()?, gimli::LittleEndian);
    let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut starts) = (frames.entries(&bases), FxHashMap::default());
    while let Ok(Some(entry)) = entries.next() {
        if let gimli::CieOrFde::Fde(partial) = entry {
            starts.extend(
                partial.parse(gimli::EhFrame::cie_from_offset).map(|frame| (frame.initial_address(), frame.len())),
            );
        }
    }
    Some(starts)
}

/// A C++ or Rust name as its source has it, without parameters or hash.
pub fn demangle(name: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    name.starts_with("_Z").then(|| demangle_cpp(name)).flatten().unwrap_or_else(|| name.to_owned())
}

/// `cpp_demangle` takes only ASCII identifiers, so each other character gets a stand-in of as many bytes.
fn demangle_cpp(name: &str) -> Option<String> {
    let others: BTreeSet<char> = name.chars().filter(|c| !c.is_ascii()).collect();
    let stand_in = |(c, letter): (char, char)| (c.to_string(), format!("${letter}{}", "_".repeat(c.len_utf8() - 2)));
    let stand_ins: Vec<(String, String)> = others.into_iter().zip('a'..='z').map(stand_in).collect();
    let ascii = stand_ins.iter().fold(name.to_owned(), |name, (c, stand_in)| name.replace(c, stand_in));
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let text = cpp_demangle::Symbol::new(ascii).ok()?.demangle_with_options(&options).ok()?;
    Some(stand_ins.iter().fold(text, |text, (c, stand_in)| text.replace(stand_in, c)))
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_lose_their_mangling_and_parameters() {
        assert_eq!(demangle("_ZN4gemm4tileEPfi"), "gemm::tile");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_Z6步骤IfET_S0_"), "步骤<float>");
        assert_eq!(demangle("_ZN3aéC2Ev"), "aé::aé");
        assert_eq!(demangle("f"), "f");
    }
}
