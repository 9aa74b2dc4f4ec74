//! Tells the user's functions from those of libraries, for the advice.

use std::cell::RefCell;

use object::{Object, ObjectSection};
use reports::Names;
use rustc_hash::FxHashMap;
use traces::{Convention, Origins, Profile};

use crate::interfaces::marks;
use crate::program::{Elf, Program};

/// The parts of the C and C++ runtimes, by the starts of their file names.
const RUNTIMES: [&str; 7] = ["libc.", "libm.", "libmvec.", "libgcc", "libstdc++", "libc++", "ld-"];
/// The folders that their debug information points to.
const RUNTIME_SOURCES: [&str; 6] =
    ["/rustc/", "/usr/include/", "/include/c++/", "/libgcc/", "/compiler-rt/", "/sysdeps/"];
/// The routines of the C library that it defines under no reserved name besides.
const STANDARD: &str = "abs atof atoi atol bsearch exit labs memchr memcmp memcpy memmove memset putchar qsort rand \
    srand strcat strchr strcmp strcpy strlen strncmp strncpy strrchr strstr strtod strtof strtol strtoul";

pub struct ProgramOrigins<'a> {
    program: &'a Program,
    main: Option<u64>,
    /// By where a file was loaded. They are read only if vectors are spilled around a call into it.
    conventions: RefCell<FxHashMap<u64, FxHashMap<u64, Convention>>>,
}

impl<'a> ProgramOrigins<'a> {
    pub fn new(program: &'a Program, profile: &Profile) -> ProgramOrigins<'a> {
        let main = profile.tree.iter().map(|node| node.function).find(|&entry| program.is_called(entry, "main"));
        ProgramOrigins { program, main, conventions: RefCell::default() }
    }

    /// C reserves names that start with two underscores, and glibc gives most of its functions such an alias.
    fn has_reserved_name(&self, entry: u64, name: &str) -> bool {
        let has_alias = |prefix: &str| self.program.is_called(entry, &format!("{prefix}{name}"));
        ["__", "_IO_", "_dl_", "_int_", "std::", "operator "].iter().any(|prefix| name.starts_with(prefix))
            || ["__", "_IO_", "__libc_"].into_iter().any(has_alias)
            || STANDARD.split_whitespace().any(|standard| standard == name)
    }
}

impl Origins for ProgramOrigins<'_> {
    fn name(&self, entry: u64) -> String {
        self.program.function(entry)
    }

    fn is_library(&self, entry: u64) -> bool {
        let position = self.program.position(entry, entry);
        let main = self.main.map(|main| self.program.position(main, main));
        let lacks_source = match position.source.last() {
            Some(line) => RUNTIME_SOURCES.iter().any(|folder| line.file.contains(folder)),
            // It was built apart from `main`, which has debug information or lies in another file.
            None => main.is_some_and(|main| !main.source.is_empty() || main.object != position.object),
        };
        lacks_source
            || RUNTIMES.iter().any(|runtime| position.object.starts_with(runtime))
            || self.has_reserved_name(entry, &position.function)
    }

    fn clang_version(&self, entry: u64) -> Option<u32> {
        let file = self.program.files_at(entry)?.0.sections()?;
        let comment = String::from_utf8_lossy(file.section_by_name(".comment")?.data().ok()?);
        comment.split_once("clang version ")?.1.split('.').next()?.parse().ok()
    }

    fn convention(&self, entry: u64) -> Convention {
        let Some((elf, debug, bias)) = self.program.files_at(entry) else { return Convention::Unnamed };
        let debug = debug.filter(|&debug| debug != elf.path);
        let read = || marks::conventions(elf, debug.and_then(|debug| Elf::open(debug).ok()).as_ref());
        let mut conventions = self.conventions.borrow_mut();
        conventions
            .entry(bias)
            .or_insert_with(read)
            .get(&entry.wrapping_sub(bias))
            .copied()
            .unwrap_or(Convention::Unnamed)
    }
}
