//! Reads the code of a file without running it.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isa::{Instruction, Isa};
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

/// Which functions a scan lists.
#[derive(Clone, Debug, Default)]
pub enum Selection {
    /// Those that use SME, or keep vectors on the stack.
    #[default]
    Notable,
    All,
    Named(String),
}

struct Scanner<'a> {
    image: &'a Image<'a>,
    isa: Isa,
}

impl CodeSource for Scanner<'_> {
    fn isa(&self) -> &Isa {
        &self.isa
    }

    fn lift(&self, location: Location) -> Instruction {
        self.image.lift(&self.isa, location.address, location.mode)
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

/// `cpu` gives the vector lengths, on which the sizes of spills depend.
pub fn scan(path: &Path, cpu: &CpuOptions, selection: &Selection) -> Result<Scan> {
    let mut scan = Scan::new(file_name(path));
    read_into(&mut scan, path, cpu, selection).with_context(|| format!("cannot scan {}", path.display()))?;
    if let Selection::Named(name) = selection {
        ensure!(!scan.functions.is_empty(), "{} has no function `{name}`; it may have been inlined", path.display());
    }
    Ok(scan)
}

fn read_into(scan: &mut Scan, path: &Path, cpu: &CpuOptions, selection: &Selection) -> Result<()> {
    let (data, mut models) = (map_file(path)?, Vec::<(Machine, Isa)>::new());
    let mut add = |scan: &mut Scan, image: &Image, member: Option<&str>, debug: &DebugInfo| -> Result<()> {
        if models.last().is_none_or(|&(machine, _)| machine != image.machine) {
            // Everything is legal in streaming mode with FA64, so no instruction hides those that follow it.
            let model = Model::load(image.machine, &CpuOptions { fa64: true, ..cpu.clone() })?;
            scan.lengths.extend(model.lengths().into_iter().map(|(name, bits)| (name.to_owned(), bits)));
            models.push((image.machine, model.isa));
        }
        let scanner = Scanner { image, isa: models[models.len() - 1].1 };
        scan.code_bytes += image.code_bytes();
        scan.functions
            .extend(scanner.outlines(selection).iter().map(|outline| scanner.describe(outline, member, debug)));
        Ok(())
    };
    if FileKind::parse(&*data) == Ok(FileKind::Archive) {
        for member in ArchiveFile::parse(&*data)?.members() {
            let member = member?;
            let name = String::from_utf8_lossy(member.name());
            // A thin archive only names its members.
            let outside = member
                .is_thin()
                .then(|| map_file(&path.with_file_name(&*name)).context(name.to_string()))
                .transpose()?;
            match Image::of_object(outside.as_deref().map_or_else(|| member.data(&*data), Ok)?) {
                Ok(image) => add(scan, &image, Some(&name), &DebugInfo::default())?,
                Err(reason) => scan.skipped.push(SkippedMember { name: name.into(), reason: reason.to_string() }),
            }
        }
        let unreadable = scan.skipped.first().filter(|_| scan.lengths.is_empty());
        return unreadable.map_or(Ok(()), |first| Err(anyhow::anyhow!("its member {}: {}", first.name, first.reason)));
    }
    if object::File::parse(&*data).is_ok_and(|file| file.kind() == ObjectKind::Relocatable) {
        return add(scan, &Image::of_object(&data)?, None, &DebugInfo::default());
    }
    let elf = Elf::parse(path, data)?;
    let (image, debug) = Image::of_linked(&elf);
    add(scan, &image, None, &debug)
}

impl Scanner<'_> {
    fn has(&self, addresses: &Range<u64>, wanted: Hint) -> bool {
        self.image.hints(addresses.clone()).any(|hint| hint == wanted)
    }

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
        let with_sme = extents.par_iter().filter(|extent| self.has(&extent.addresses, Hint::Sme));
        let kind = |address| Function::new(self, Location { address, mode: Default::default() }).kind;
        let own_routines: Vec<u64> =
            with_sme.map(|extent| extent.addresses.start).filter(|&entry| kind(entry) == Kind::Support).collect();
        let is_support = |address| {
            own_routines.contains(&address)
                || self.image.import(&self.isa, address).is_some_and(|name| SUPPORT_ROUTINES.contains(&name))
        };
        let is_named = |entry, wanted: &str| self.image.aliases(entry).any(|name| names_match(name, wanted));
        let chosen = extents.par_iter().filter(|extent| match selection {
            Selection::Notable => self.may_be_notable(&extent.addresses),
            Selection::All => true,
            Selection::Named(name) => is_named(extent.addresses.start, name),
        });
        let outlines = chosen.flat_map_iter(|extent| traces::scan(self, extent, is_support));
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
