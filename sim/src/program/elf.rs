//! Opening an ELF file, and saying what a file is when it cannot be run.

use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use isa::{Isa, Memory};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{FileKind, LittleEndian as LE, Object, ObjectSection, SectionKind, elf};

/// Far above any program with its debug information.
const LARGEST_FILE: u64 = 16 << 30;
/// A program's own segments leave the upper half of the address space to its mappings.
const SEGMENT_SPACE: u64 = Memory::SIZE / 2;
/// As in Linux, where they must fit 64 KiB.
const MOST_PROGRAM_HEADERS: usize = 1170;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Machine {
    Aarch64,
    Riscv64,
}

impl Machine {
    pub fn of(isa: &Isa) -> Machine {
        if let Isa::A64(_) = isa { Machine::Aarch64 } else { Machine::Riscv64 }
    }

    /// The address and the encoding of each instruction in `code`, which lies at `address`.
    pub fn words(self, mut address: u64, mut code: &[u8]) -> impl Iterator<Item = (u64, u32)> {
        std::iter::from_fn(move || {
            let length = if self == Machine::Riscv64 && code.first()? & 3 != 3 { 2 } else { 4 };
            let word = code.split_off(..length)?.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            let next = address.wrapping_add(length as u64);
            Some((std::mem::replace(&mut address, next), word))
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Machine::Aarch64 { "aarch64" } else { "riscv64" })
    }
}

pub struct Segment {
    pub addresses: Range<u64>,
    /// Where a bare-metal loader puts it. Start-up code copies data from there to its addresses.
    pub load_address: u64,
    pub in_file: Range<usize>,
    /// As `mmap` takes it.
    pub protection: u64,
}

impl Segment {
    pub fn is_executable(&self) -> bool {
        self.protection & 4 != 0
    }
}

pub struct Elf {
    pub path: PathBuf,
    pub data: memmap2::Mmap,
    pub machine: Machine,
    pub is_relocatable: bool,
    pub entry: u64,
    pub segments: Vec<Segment>,
    pub interpreter: Option<PathBuf>,
    /// Their address and their number.
    pub program_headers: (u64, u64),
}

/// Why a file is not a 64-bit little-endian ELF file for one of our machines, if it is not.
pub(super) fn identify(data: &[u8]) -> Result<Machine> {
    match FileKind::parse(data) {
        Ok(FileKind::Elf64 | FileKind::Elf32) => {}
        Ok(FileKind::MachO32 | FileKind::MachO64 | FileKind::MachOFat32 | FileKind::MachOFat64) => {
            bail!("it is a Mach-O file; sim runs ELF files, so build it for a Linux target")
        }
        Ok(FileKind::Pe32 | FileKind::Pe64 | FileKind::Coff) => {
            bail!("it is a Windows PE or COFF file; sim runs ELF files")
        }
        Ok(FileKind::Archive) => bail!("it is an archive of object files; link it into an executable"),
        _ if data.is_empty() => bail!("it is empty"),
        _ if data.starts_with(&elf::ELFMAG) => bail!("it is a truncated or damaged ELF file"),
        _ if data.starts_with(b"#!") => bail!("it is a script, not an ELF file"),
        _ => bail!("it is not an ELF file"),
    }
    let Some(&[class, order, .., kind, _, low, high]) = data.get(4..20) else { bail!("it is a truncated ELF file") };
    ensure!(order == 1, "it is a big-endian ELF file; sim runs little-endian ones");
    ensure!(class == 2, "it is a 32-bit ELF file; sim runs 64-bit AArch64 and RISC-V programs");
    ensure!(kind != 4, "it is a core dump, not a program");
    match u16::from_le_bytes([low, high]) {
        183 => Ok(Machine::Aarch64),
        243 => Ok(Machine::Riscv64),
        62 => bail!("it is an x86-64 program; sim runs AArch64 and RISC-V programs"),
        other => bail!("it is a program for ELF machine {other}; sim runs AArch64 and RISC-V programs"),
    }
}

pub(super) fn damaged(error: object::Error) -> anyhow::Error {
    anyhow!("it is a truncated or damaged ELF file ({error})")
}

#[expect(unsafe_code, reason = "debug information is large and mostly unread, so files are mapped")]
pub fn map_file(path: &Path) -> Result<memmap2::Mmap> {
    // Opening a named pipe would wait for its writer.
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= LARGEST_FILE, "it is larger than the limit of {} GiB", LARGEST_FILE >> 30);
    // SAFETY: as for any loader, the file must not be cut short while it is being loaded.
    Ok(unsafe { memmap2::Mmap::map(&File::open(path)?) }?)
}

impl Elf {
    pub fn open(path: &Path) -> Result<Elf> {
        map_file(path).and_then(|data| Elf::parse(path, data)).with_context(|| format!("cannot run {}", path.display()))
    }

    pub fn parse(path: &Path, data: memmap2::Mmap) -> Result<Elf> {
        let machine = identify(&data)?;
        let header = elf::FileHeader64::<LE>::parse(&*data).map_err(damaged)?;
        ensure!(header.e_type(LE) != elf::ET_REL, "it is an object file; link it into an executable");
        let headers = header.program_headers(LE, &*data).map_err(damaged)?;
        ensure!(headers.len() <= MOST_PROGRAM_HEADERS, "it has more than {MOST_PROGRAM_HEADERS} program headers");
        let (mut segments, mut interpreter, mut headers_address) = (Vec::new(), None, 0);
        for segment in headers {
            if let Some(name) = segment.interpreter(LE, &*data).map_err(damaged)? {
                interpreter = Some(PathBuf::from(String::from_utf8_lossy(name).into_owned()));
            }
            let (start, (offset, bytes)) = (segment.p_vaddr(LE), segment.file_range(LE));
            if segment.p_type(LE) != elf::PT_LOAD || segment.p_memsz(LE) == 0 {
                continue;
            }
            ensure!(
                segment.data(LE, &*data).is_ok(),
                "it is a truncated ELF file: a segment ends past its {} bytes",
                data.len()
            );
            ensure!(
                bytes <= segment.p_memsz(LE),
                "it is a damaged ELF file: a segment is larger in the file than in memory"
            );
            let end = start.checked_add(segment.p_memsz(LE)).filter(|&end| end <= SEGMENT_SPACE);
            let end = end.with_context(|| {
                format!("its segment at {start:#x} lies beyond the first {} GiB", SEGMENT_SPACE >> 30)
            })?;
            if (offset..offset + bytes).contains(&header.e_phoff(LE)) {
                headers_address = start + header.e_phoff(LE) - offset;
            }
            let protection =
                [elf::PF_R, elf::PF_W, elf::PF_X].map(|flag| u64::from(segment.p_flags(LE) & flag == flag));
            let protection = protection[0] | protection[1] << 1 | protection[2] << 2;
            segments.push(Segment {
                addresses: start..end,
                load_address: Some(segment.p_paddr(LE)).filter(|&at| at <= SEGMENT_SPACE - bytes).unwrap_or(start),
                in_file: offset as usize..(offset + bytes) as usize,
                protection,
            });
        }
        ensure!(!segments.is_empty(), "it is an ELF file with nothing to load");
        let total: u64 = segments.iter().map(|segment| segment.addresses.end - segment.addresses.start).sum();
        ensure!(total <= SEGMENT_SPACE, "it is a damaged ELF file: its segments overlap");
        let (is_relocatable, entry) = (header.e_type(LE) == elf::ET_DYN, header.e_entry(LE));
        let program_headers = (headers_address, headers.len() as u64);
        Ok(Elf { path: path.to_owned(), machine, is_relocatable, entry, segments, interpreter, program_headers, data })
    }

    /// Sections and symbols are optional, so a file whose own are damaged still runs.
    pub fn sections(&self) -> Option<ElfFile64<'_, LE>> {
        ElfFile64::parse(&*self.data).ok()
    }

    /// The text sections with their addresses, or without sections the executable segments.
    pub fn code(&self) -> Vec<(u64, &[u8])> {
        let file = self.sections();
        let text = file.iter().flat_map(|file| file.sections()).filter(|section| section.kind() == SectionKind::Text);
        let text: Vec<_> = text.filter_map(|section| Some((section.address(), section.data().ok()?))).collect();
        let segments = self.segments.iter().filter(|segment| segment.is_executable());
        let segments = segments.map(|segment| (segment.addresses.start, &self.data[segment.in_file.clone()]));
        if text.is_empty() { segments.collect() } else { text }
    }

    /// The 64 bits that the file puts at an address.
    pub fn initial_word(&self, address: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        let bytes = self.data[segment.in_file.clone()].get((address - segment.addresses.start) as usize..)?;
        bytes.first_chunk().copied().map(u64::from_le_bytes)
    }

    pub fn span(&self) -> Range<u64> {
        let ranges = || self.segments.iter().map(|segment| &segment.addresses);
        ranges().map(|range| range.start).min().unwrap_or(0)..ranges().map(|range| range.end).max().unwrap_or(0)
    }
}
