//! The files behind mappings. Most are copied in. The host maps a large one, so that only what is used gets read.

use std::fs::{File, Metadata};
use std::io::Seek;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use isa::{Memory, PAGE};
use rangemap::{RangeMap, RangeSet};
use rustix::mm::{MapFlags, ProtFlags};

use super::Process;
use super::address_space::pages;
use super::errno::*;
use super::files::OpenFile;
use super::mapping::Mapping;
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
    mappings: Vec<Mapping>,
    on_host: RangeMap<u64, Identity>,
    /// Where programs and libraries lie or once lay. The profile names code by its address, so nothing else goes there.
    objects: RangeMap<u64, Identity>,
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
    pub fn map(&mut self, memory: &mut Memory, mapping: Mapping, file: Option<&File>) -> Result<(), Errno> {
        if let Some(file) = file {
            let in_file = mapping.in_file(file)?;
            let is_small = in_file.end - in_file.start <= LARGEST_COPY;
            if is_small || mapping.can_write_back() || rustix::param::page_size() as u64 != PAGE {
                mapping.load(memory, file)?;
            } else {
                let in_file = pages(in_file.start, in_file.end - in_file.start)?;
                map_on_host(memory.unchecked(in_file.clone()), file, mapping.offset)?;
                self.on_host.insert(in_file, mapping.identity);
            }
        }
        self.mappings.push(mapping);
        Ok(())
    }

    /// The parts of mappings that lie at these addresses.
    pub fn within(&self, range: &Range<u64>) -> Vec<Mapping> {
        self.mappings.iter().filter_map(|mapping| mapping.part(range.clone())).collect()
    }

    /// The parts of shared mappings that show these bytes of a file.
    pub fn views(&self, file: Identity, bytes: Range<u64>) -> impl Iterator<Item = Mapping> {
        let of_file = self.mappings.iter().filter(move |mapping| mapping.is_shared && mapping.identity == file);
        of_file.filter_map(move |mapping| mapping.showing(bytes.clone()))
    }

    pub fn unmap(&mut self, memory: &mut Memory, range: &Range<u64>) -> Result<(), Errno> {
        self.write_back(memory, range)?;
        let cut: Vec<Mapping> = self.mappings.extract_if(.., |mapping| mapping.part(range.clone()).is_some()).collect();
        let remains = |mapping: Mapping| [mapping.part(0..range.start), mapping.part(range.end..Memory::SIZE)];
        self.mappings.extend(cut.into_iter().flat_map(remains).flatten());
        self.on_host.remove(range.clone());
        Ok(())
    }

    pub fn write_back(&self, memory: &mut Memory, range: &Range<u64>) -> Result<(), Errno> {
        self.within(range).iter().try_for_each(|part| part.write_back(memory))
    }

    /// Has the mappings of `from` go on at `to`, whose bytes are already there.
    pub fn copy(&mut self, from: &Range<u64>, to: u64) {
        let moved = self.within(from).into_iter().map(|part| part.at(to + (part.addresses.start - from.start)));
        self.mappings.extend(moved);
    }

    /// Has the mapping that ends where `range` starts go on over it.
    pub fn extend(&mut self, memory: &mut Memory, range: Range<u64>) -> Result<(), Errno> {
        let Some(last) = self.mappings.iter_mut().find(|mapping| mapping.addresses.end == range.start) else {
            return Ok(());
        };
        last.addresses.end = range.end;
        last.part(range).map_or(Ok(()), |added| added.reload(memory))
    }

    pub fn note_writable(&mut self, range: &Range<u64>) {
        self.mappings.iter_mut().for_each(|mapping| mapping.was_writable |= mapping.part(range.clone()).is_some());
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
    /// Call it before a file is given this length. It refuses to shorten one that the host has mapped, since sim itself
    /// would fault on the pages that it loses.
    pub(super) fn allow_length(&mut self, file: Metadata, length: u64) -> Answer {
        let (lost, file, mapped) = (length..file.len(), Identity::from(file), &self.space.files);
        let is_mapped = mapped.on_host.iter().chain(mapped.objects.iter()).any(|(_, &other)| other == file);
        if !lost.is_empty() && is_mapped {
            return self.refuse("truncation of a mapped file", ETXTBSY);
        }
        mapped.views(file, lost).for_each(|view| self.engine.core.cpu.memory.unchecked(view.addresses).fill(0));
        Ok(0)
    }

    /// Refuses a mapping in which a store through another should show, or the reverse. Two copies cannot give that.
    pub(super) fn allow_mapping(&mut self, new: &Mapping) -> Answer {
        let conflicts =
            |old: Mapping| (old.was_writable || new.was_writable) && old.part(new.addresses.clone()).is_none();
        if new.is_shared && self.space.files.views(new.identity, new.bytes_shown()).any(conflicts) {
            return self.refuse("mmap of a second shared view of a file", ENODEV);
        }
        Ok(0)
    }

    /// Where a transfer starts in a file that has shared mappings.
    pub(super) fn mapped_position(&self, open: &OpenFile, offset: Option<u64>) -> Option<u64> {
        self.space.files.views(open.identity, 0..u64::MAX).next()?;
        offset.or_else(|| (&*open.file).stream_position().ok())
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
