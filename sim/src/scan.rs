//! Reads the code of a file without running it.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use isa::{Flow, Instruction, Isa, Target};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind};
use rayon::prelude::*;
use reports::{Scan, ScannedFunction, ScannedSite, SkippedMember};
use traces::{CodeSource, Function, Kind, Location, Outline, Serves, SiteKind};

use crate::model::{CpuOptions, Model};
use crate::program::{DebugInfo, Elf, Hint, Image, Machine, file_name, map_file, names_match};

/// A routine that lies in another file can be known only by the name that AAPCS64 gives it.
const SUPPORT_ROUTINES: [&str; 8] = [
    "__arm_sme_state",
    "__arm_tpidr2_save",
    "__arm_tpidr2_restore",
    "__arm_za_disable",
    "__arm_get_current_vg",
    "__arm_sme_state_size",
    "__arm_sme_save",
    "__arm_sme_restore",
];

/// The code after a call of one of these belongs to some other path, and to follow it would make up loops.
const NEVER_RETURN: [&str; 12] = [
    "abort",
    "exit",
    "_exit",
    "longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__assert_fail",
    "__stack_chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "_Unwind_Resume",
    "_ZSt9terminatev",
];

/// Which functions a scan lists.
#[derive(Clone, Debug, Default)]
pub enum Selection {
    /// Those that use SME, or spill vectors for a call.
    #[default]
    Notable,
    All,
    Named(String),
}

struct Scanner<'a> {
    image: &'a Image<'a>,
    isa: Isa,
    never_return: Vec<u64>,
}

impl CodeSource for Scanner<'_> {
    fn isa(&self) -> &Isa {
        &self.isa
    }

    fn lift(&self, location: Location) -> Instruction {
        let instruction = self.image.lift(&self.isa, location.address, location.mode);
        match instruction.flow {
            Flow::Call(callee @ Target::Direct(entry)) if self.never_return.contains(&entry) => {
                Instruction { flow: Flow::Jump(callee), ..instruction }
            }
            _ => instruction,
        }
    }

    fn ticks(&self, _: &Instruction) -> u32 {
        0
    }

    fn starts_function(&self, address: u64) -> bool {
        self.image.starts_function(address)
    }

    /// No stub is looked through, so that every direct call keeps a target that can be named.
    fn is_exported(&self, _: u64) -> bool {
        true
    }

    fn is_in_plt(&self, _: u64) -> bool {
        false
    }
}

/// Adds the code of one file after another to a scan.
struct Reader<'a> {
    scan: Scan,
    cpu: &'a CpuOptions,
    selection: &'a Selection,
    /// For the machine of the last file.
    isa: Option<Isa>,
}

/// `cpu` gives the vector lengths, on which the sizes of spills depend.
pub fn scan(path: &Path, cpu: &CpuOptions, selection: &Selection) -> Result<Scan> {
    let mut reader = Reader { scan: Scan::new(file_name(path)), cpu, selection, isa: None };
    reader.read(path).with_context(|| format!("cannot scan {}", path.display()))?;
    if let (Selection::Named(name), []) = (selection, &*reader.scan.functions) {
        bail!("{} has no function `{name}`; it may have been inlined", path.display());
    }
    Ok(reader.scan)
}

impl Reader<'_> {
    fn read(&mut self, path: &Path) -> Result<()> {
        let data = map_file(path)?;
        if FileKind::parse(&*data) == Ok(FileKind::Archive) {
            return self.read_archive(path, &data);
        }
        if object::File::parse(&*data).is_ok_and(|file| file.kind() == ObjectKind::Relocatable) {
            return self.add(&Image::of_object(&data)?, None, &DebugInfo::default());
        }
        let elf = Elf::parse(path, data)?;
        let (image, debug) = Image::of_linked(&elf);
        self.add(&image, None, &debug)
    }

    fn read_archive(&mut self, path: &Path, data: &[u8]) -> Result<()> {
        for member in ArchiveFile::parse(data)?.members() {
            let member = member?;
            let name = String::from_utf8_lossy(member.name()).into_owned();
            // A thin archive only names its members.
            let outside = member.is_thin().then(|| map_file(&path.with_file_name(&name))).transpose();
            let outside = outside.with_context(|| format!("its member {name}"))?;
            match Image::of_object(outside.as_deref().map_or_else(|| member.data(data), Ok)?) {
                Ok(image) => self.add(&image, Some(&name), &DebugInfo::default())?,
                Err(reason) => self.scan.skipped.push(SkippedMember { name, reason: reason.to_string() }),
            }
        }
        match (self.isa, self.scan.skipped.first()) {
            (None, Some(SkippedMember { name, reason })) => bail!("its member {name}: {reason}"),
            (None, None) => bail!("it is an empty archive"),
            _ => Ok(()),
        }
    }

    fn isa_for(&mut self, machine: Machine) -> Result<Isa> {
        if let Some(isa) = self.isa.filter(|isa| Machine::of(isa) == machine) {
            return Ok(isa);
        }
        // Everything is legal in streaming mode with FA64, so no instruction hides those that follow it.
        let model = Model::load(machine, &CpuOptions { fa64: true, ..self.cpu.clone() })?;
        self.scan.lengths.extend(model.lengths().into_iter().map(|(name, bits)| (name.to_owned(), bits)));
        Ok(*self.isa.insert(model.isa))
    }

    fn add(&mut self, image: &Image, member: Option<&str>, debug: &DebugInfo) -> Result<()> {
        let isa = self.isa_for(image.machine)?;
        let scanner = Scanner { image, isa, never_return: image.callees_named(&isa, &NEVER_RETURN) };
        let outlines = scanner.outlines(self.selection);
        self.scan.functions.extend(outlines.iter().map(|outline| scanner.describe(outline, member, debug)));
        self.scan.code_bytes += image.code_bytes();
        Ok(())
    }
}

impl Scanner<'_> {
    /// Whether the code is worth lifting. Most of a large library is not.
    fn may_be_notable(&self, addresses: &Range<u64>) -> bool {
        let (mut stores, mut calls) = (false, false);
        self.image.hints(addresses.clone()).any(|hint| {
            (stores, calls) = (stores || hint == Hint::VectorStore, calls || hint == Hint::Call);
            matches!(hint, Hint::Sme | Hint::Save) || stores && calls
        })
    }

    fn outlines(&self, selection: &Selection) -> Vec<Outline> {
        let extents = self.image.extents();
        let with_sme = extents
            .par_iter()
            .filter(|extent| self.image.hints(extent.addresses.clone()).any(|hint| hint == Hint::Sme));
        let is_routine =
            |&address: &u64| Function::new(self, Location { address, mode: Default::default() }).kind == Kind::Support;
        let mut routines: Vec<u64> = with_sme.map(|extent| extent.addresses.start).filter(is_routine).collect();
        routines.extend(self.image.callees_named(&self.isa, &SUPPORT_ROUTINES));
        let is_named = |entry, wanted: &str| self.image.aliases(entry).any(|name| names_match(name, wanted));
        let chosen = extents.par_iter().filter(|extent| match selection {
            Selection::Notable => self.may_be_notable(&extent.addresses),
            Selection::All => true,
            Selection::Named(name) => is_named(extent.addresses.start, name),
        });
        let outlines = chosen.flat_map_iter(|extent| traces::scan(self, extent, &routines));
        outlines.filter(|outline| !matches!(selection, Selection::Notable) || outline.is_notable()).collect()
    }

    fn describe(&self, outline: &Outline, member: Option<&str>, debug: &DebugInfo) -> ScannedFunction {
        let name_of = |address| {
            self.image.name(&self.isa, address).unwrap_or_else(|| format!("{:#x}", self.image.place(address).1))
        };
        let (name, (section, address)) = (name_of(outline.entry), self.image.place(outline.entry));
        let sites = outline.sites.iter().map(|site| {
            let (section, address) = self.image.place(site.address);
            let is_call = matches!(site.kind, SiteKind::Call | SiteKind::SupportCall);
            ScannedSite {
                kind: site.kind,
                section: section.map(str::to_owned),
                address,
                instruction: (!is_call).then(|| self.isa.disassemble(address, site.word)),
                in_loop: site.is_in_loop,
                bytes: site.bytes,
                callee: match site.serves {
                    Serves::Entry => None,
                    Serves::Call(target) => Some(target.map_or_else(|| "(indirect)".into(), name_of)),
                },
                za_not_committed: outline.uncommitted_za == Some(site.address),
                source: debug.source(site.address, &name),
            }
        });
        ScannedFunction {
            sites: sites.collect(),
            source: debug.source(outline.entry, &name).pop(),
            name,
            member: member.map(str::to_owned),
            section: section.map(str::to_owned),
            address,
            is_leaf: outline.sites.iter().all(|site| site.kind != SiteKind::Call),
            enters_streaming: outline.enters_streaming,
            uses_za: outline.uses_za,
        }
    }
}
