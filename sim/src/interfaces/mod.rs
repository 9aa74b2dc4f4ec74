//! Finds out what each function has promised its callers.
//!
//! A contracts file comes first, then the definition that DWARF points to, then a prototype that the caller saw.

mod attributes;
pub mod marks;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reports::{Names, SourceLine};
use rustc_hash::FxHashMap;
use traces::{Convention, Interface, Place};

use crate::program::{Elf, Machine, Program};
use attributes::Declared;
use source::{Declaration, SourceFile};

/// The most headers that are followed from one source file.
const MOST_INCLUDES: usize = 64;
const C_AND_CPP: [&str; 10] = ["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inl", "inc"];
/// A compiler's copies of a whole function keep its interface. Parts, such as `.cold`, have none.
const CLONES: [&str; 5] = ["constprop", "isra", "specialized", "llvm", "lto_priv"];

#[derive(Default)]
pub struct Interfaces {
    contracts: SourceFile,
    sources: FxHashMap<PathBuf, SourceFile>,
    marks: FxHashMap<PathBuf, FxHashMap<u64, Convention>>,
}

/// The name as its declaration has it: without namespaces, template arguments or a clone's suffix.
fn declared_name(function: &str) -> Option<&str> {
    let (name, suffix) = function.split_once(['.', '[']).unwrap_or((function, ""));
    let is_whole =
        suffix.is_empty() || CLONES.iter().any(|clone| suffix.trim_start_matches("clone .").starts_with(clone));
    name.split('<')
        .next()?
        .trim_end()
        .rsplit("::")
        .next()
        .filter(|_| is_whole && !suffix.contains("part") && !suffix.contains("cold"))
}

/// What all the declarations agree on, if they do.
fn read<'a>(declarations: impl Iterator<Item = &'a Declaration>, files: &[&'a SourceFile]) -> Option<Declared> {
    let body_of = |name: &str| match files.iter().filter_map(|file| file.macros.get(name)).collect::<Vec<_>>()[..] {
        [body] => body.as_deref(),
        _ => None,
    };
    let mut found = declarations.map(|declaration| Declared::of(declaration, &body_of));
    found.next().filter(|first| found.all(|other| other == *first))
}

impl Interfaces {
    pub fn new(contracts: Option<&Path>) -> Result<Interfaces> {
        let Some(path) = contracts else { return Ok(Interfaces::default()) };
        let text = reports::read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let contracts = SourceFile::parse(&text);
        ensure!(
            !contracts.declarations.is_empty(),
            "{} declares no function; write C prototypes, such as `void kernel(void) __arm_streaming;`",
            path.display()
        );
        Ok(Interfaces { contracts, ..Interfaces::default() })
    }

    /// `call` is the instruction that first calls the function at `entry`.
    pub fn of(&mut self, program: &Program, entry: u64, call: Option<Place>) -> Interface {
        let Some((elf, debug, bias)) = program.files_at(entry) else {
            return Interface { convention: Convention::Unnamed, ..Interface::default() };
        };
        let marks = self.marks.entry(elf.path.clone()).or_insert_with(|| {
            marks::conventions(
                elf,
                debug.filter(|&debug| debug != elf.path).and_then(|debug| Elf::open(debug).ok()).as_ref(),
            )
        });
        let marked = marks.get(&entry.wrapping_sub(bias)).copied().unwrap_or(Convention::Unnamed);
        let declared = (elf.machine == Machine::Aarch64).then(|| self.declared(program, entry, call)).flatten();
        let convention = match (marked, declared) {
            // Without DWARF, the function may be clang's.
            (Convention::Variant, _) if elf.machine == Machine::Riscv64 => {
                if program.position(entry, entry).source.is_empty() { Convention::Unsaving } else { Convention::Vector }
            }
            (Convention::Fragment, _) | (_, None) => marked,
            (_, Some(Declared { has_scalable_signature: true, .. })) => Convention::Vector,
            (Convention::Variant, _) => Convention::Base,
            _ => marked,
        };
        Interface { convention, ..declared.unwrap_or_default().interface }
    }

    fn declared(&mut self, program: &Program, entry: u64, call: Option<Place>) -> Option<Declared> {
        let mut position = program.position(entry, entry);
        let name = declared_name(&position.function)?;
        if let Some(declarations) = self.contracts.declarations.get(name) {
            return read(declarations.iter(), &[&self.contracts]);
        }
        if let Some(start) = position.source.pop()
            && let files @ [own, ..] = &self.with_includes(&start)[..]
        {
            let holds_start = |one: &&Declaration| {
                one.lines
                    .as_ref()
                    .is_some_and(|lines| lines.contains(&start.line) || start.line == 0 && !one.is_conditional)
            };
            return read(own.declarations.get(name)?.iter().filter(holds_start), files);
        }
        let call = call?;
        let files = self.with_includes(program.position(call.function, call.address).source.first()?);
        let prototypes = files.iter().filter_map(|file| file.declarations.get(name)).flatten();
        let declared = read(prototypes.filter(|one| one.lines.is_none() && !one.is_conditional), &files)?;
        // The caller obeys its own prototype, and other callers may have seen another.
        let za = declared.interface.za.filter(|&za| za == traces::ZaInterface::Agnostic);
        Some(Declared { interface: Interface { mode: None, za, ..declared.interface }, ..declared })
    }

    /// The file of a line and the headers beside it that it includes, if it is C or C++ and can be read.
    fn with_includes(&mut self, line: &SourceLine) -> Vec<&SourceFile> {
        let is_c =
            |path: &PathBuf| path.extension().is_some_and(|ending| C_AND_CPP.iter().any(|known| ending == *known));
        let (mut paths, mut next): (Vec<PathBuf>, _) =
            ([PathBuf::from(&line.file)].into_iter().filter(is_c).collect(), 0);
        while let Some(path) = paths.get(next).cloned().filter(|_| next < MOST_INCLUDES) {
            if !self.sources.contains_key(&path) {
                let text = reports::source_text(&path.to_string_lossy());
                self.sources.extend(text.map(|text| (path.clone(), SourceFile::parse(&text))));
            }
            for include in self.sources.get(&path).iter().flat_map(|file| &file.includes) {
                let header = path.with_file_name(include).canonicalize().ok();
                paths.extend(header.filter(|header| !paths.contains(header)));
            }
            next += 1;
        }
        paths.iter().filter_map(|path| self.sources.get(path)).collect()
    }
}
