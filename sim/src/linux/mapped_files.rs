//! The files behind mappings. Most are copied in. The host maps a large one, so that only what is used gets read.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use isa::{Memory, PAGE};
use rangemap::{RangeMap, RangeSet};
use rustix::fs::OFlags;
use rustix::mm::{MapFlags, ProtFlags};

use super::Process;
use super::address_space::pages;
use super::errno::*;
use super::files::OpenFile;
use crate::program::Elf;

const LARGEST_COPY: u64 = 256 << 10;

/// A file's device and inode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity(u64, u64);

impl From<Metadata> for Identity {
    fn from(data: Metadata) -> Identity {
        Identity(data.dev(), data.ino())
    }
}

#[derive(Default)]
pub struct MappedFiles {
    shared: Vec<SharedMapping>,
    on_host: RangeMap<u64, Identity>,
    /// Where programs and libraries lie or once lay. The profile names code by its address, so nothing else goes there.
    objects: RangeMap<u64, Identity>,
}

/// A shared mapping that could be written is a copy, which must be written back.
#[derive(Clone)]
pub struct SharedMapping {
    addresses: Range<u64>,
    open: OpenFile,
    offset: u64,
    was_writable: bool,
}

impl SharedMapping {
    /// The part of it within `range`, if there is one.
    fn part(&self, range: Range<u64>) -> Option<SharedMapping> {
        let addresses = self.addresses.start.max(range.start)..self.addresses.end.min(range.end);
        let offset = self.offset + (addresses.start - self.addresses.start);
        (!addresses.is_empty()).then(|| SharedMapping { addresses, offset, ..self.clone() })
    }

    /// Whether a store through one should show in the other, which two copies cannot give.
    fn aliases(&self, other: &SharedMapping) -> bool {
        let end = |mapping: &SharedMapping| mapping.offset + (mapping.addresses.end - mapping.addresses.start);
        (self.was_writable || other.was_writable)
            && (self.offset < end(other) && other.offset < end(self))
            && self.open.identity == other.open.identity
    }
}

/// Replaces `pages`, which must be whole pages of guest memory and of the host, by a private mapping of a file.
#[expect(unsafe_code, reason = "copying a large library would take longer than many a run")]
fn map_on_host(pages: &mut [u8], file: &File, offset: u64) -> Result<(), Errno> {
    let (rights, flags) =
        (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
    // SAFETY: the pages are borrowed exclusively and keep their rights. The guest is not allowed to shorten the file.
    unsafe { rustix::mm::mmap(pages.as_mut_ptr().cast(), pages.len(), rights, flags, file, offset) }?;
    Ok(())
}

impl MappedFiles {
    pub fn map(
        &mut self,
        memory: &mut Memory,
        range: Range<u64>,
        open: &OpenFile,
        offset: u64,
        shared: Option<SharedMapping>,
    ) -> Result<(), Errno> {
        let bytes = open.file.metadata()?.len().saturating_sub(offset).min(range.end - range.start);
        let is_copied = bytes <= LARGEST_COPY || shared.is_some() || rustix::param::page_size() as u64 != PAGE;
        if is_copied {
            open.file.read_exact_at(memory.unchecked(range.start..range.start + bytes), offset)?;
            self.shared.extend(shared);
        } else {
            let in_file = pages(range.start, bytes)?;
            map_on_host(memory.unchecked(in_file.clone()), &open.file, offset)?;
            self.on_host.insert(in_file, open.identity);
        }
        Ok(())
    }

    pub fn unmap(&mut self, memory: &mut Memory, range: &Range<u64>) -> Result<(), Errno> {
        self.write_back(memory, range)?;
        let remains = |mapping: &SharedMapping| [mapping.part(0..range.start), mapping.part(range.end..Memory::SIZE)];
        self.shared = self.shared.iter().flat_map(remains).flatten().collect();
        self.on_host.remove(range.clone());
        Ok(())
    }

    pub fn write_back(&self, memory: &mut Memory, range: &Range<u64>) -> Result<(), Errno> {
        for part in self.shared.iter().filter(|one| one.was_writable).filter_map(|one| one.part(range.clone())) {
            let (Range { start, end }, file) = (part.addresses, &part.open.file);
            let in_file = file.metadata()?.len().saturating_sub(part.offset).min(end - start);
            file.write_all_at(memory.unchecked(start..start + in_file), part.offset)?;
        }
        Ok(())
    }

    pub fn note_writable(&mut self, range: &Range<u64>) {
        self.shared.iter_mut().for_each(|mapping| mapping.was_writable |= mapping.part(range.clone()).is_some());
    }

    pub fn is_shared(&self, address: u64) -> bool {
        self.shared.iter().any(|mapping| mapping.addresses.contains(&address))
    }

    /// Notes an object whose symbols are known, unless it would lie outside the address space.
    pub fn note_object(&mut self, elf: &Elf, bias: u64) -> Option<()> {
        let (start, end) = (elf.span().start.wrapping_add(bias) / PAGE * PAGE, elf.span().end.wrapping_add(bias));
        self.objects.insert(pages(start, end.wrapping_sub(start)).ok()?, elf.path.metadata().ok()?.into());
        Some(())
    }

    /// The places of all objects but these.
    pub fn reserved(&self, except: &[Identity]) -> RangeSet<u64> {
        self.objects.iter().filter(|(_, object)| !except.contains(object)).map(|(range, _)| range.clone()).collect()
    }
}

impl Process {
    /// Refuses to shorten a file that the host has mapped, since sim itself would fault on the pages that it loses.
    pub(super) fn allow_length(&mut self, file: Metadata, length: u64) -> Answer {
        let (is_shorter, file, mapped) = (length < file.len(), Identity::from(file), &self.space.files);
        let is_mapped = mapped.on_host.iter().chain(mapped.objects.iter()).any(|(_, &other)| other == file);
        if is_shorter && is_mapped { self.refuse("truncation of a mapped file", ETXTBSY) } else { Ok(0) }
    }

    /// What must be known of a shared mapping. One of a file that is open only for reading needs no writing back.
    pub(super) fn share(
        &mut self,
        open: &OpenFile,
        addresses: Range<u64>,
        offset: u64,
        is_writable: bool,
    ) -> Result<Option<SharedMapping>, Errno> {
        let can_write = rustix::fs::fcntl_getfl(&*open.file)?.contains(OFlags::RDWR);
        require(can_write || !is_writable, EACCES)?;
        let new = SharedMapping { addresses, open: open.clone(), offset, was_writable: is_writable };
        if self.space.files.shared.iter().any(|old| old.part(new.addresses.clone()).is_none() && old.aliases(&new)) {
            self.refuse("mmap of a second shared view of a file", ENODEV)?;
        }
        Ok(can_write.then_some(new))
    }

    /// Learns the symbols of a library whose code at `offset` in the file has been mapped at `address`.
    pub(super) fn name_library(&mut self, open: &OpenFile, address: u64, offset: u64) {
        let Ok(elf) = Elf::open(&open.path) else { return };
        let mut code = elf.segments.iter().filter(|segment| segment.is_executable());
        let Some(segment) = code.find(|segment| segment.in_file.start as u64 / PAGE * PAGE == offset) else { return };
        let bias = address.wrapping_sub(segment.addresses.start / PAGE * PAGE);
        if self.space.files.note_object(&elf, bias).is_some() {
            self.engine.program.add(elf, bias);
        }
    }
}
