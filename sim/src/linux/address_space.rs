//! Which parts of guest memory are mapped, and the calls that change that.

use std::ops::Range;
use std::os::unix::fs::FileExt;

use isa::{Access, Memory, PAGE};
use rangemap::RangeMap;

use super::Process;
use super::errno::*;
use super::mapped_files::{Identity, MappedFiles};
use crate::timing::Touched;

pub const PROT_READ: u64 = 1;
pub const PROT_WRITE: u64 = 2;
pub const PROT_EXEC: u64 = 4;
const MAP_SHARED: u64 = 0x01;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;

pub const STACK: Range<u64> = Memory::SIZE - PAGE - (8 << 20)..Memory::SIZE - PAGE;
/// Where mappings go when the program leaves it open: from the top down, well clear of the stack.
const MAPPINGS: Range<u64> = 0x1_0000..STACK.start - (128 << 20);

#[derive(Default)]
pub struct AddressSpace {
    pub protections: RangeMap<u64, u64>,
    pub heap: Range<u64>,
    pub files: MappedFiles,
    touched: Touched,
}

pub fn pages(address: u64, length: u64) -> Result<Range<u64>, Errno> {
    require(address.is_multiple_of(PAGE) && length > 0, EINVAL)?;
    let end = length.checked_next_multiple_of(PAGE).and_then(|length| address.checked_add(length));
    Ok(address..end.filter(|&end| end <= Memory::SIZE).ok_or(ENOMEM)?)
}

impl AddressSpace {
    pub fn protect(&mut self, memory: &mut Memory, range: Range<u64>, protection: u64) {
        memory.permit(range.clone(), Access::Read, protection & (PROT_READ | PROT_WRITE | PROT_EXEC) != 0);
        memory.permit(range.clone(), Access::Write, protection & PROT_WRITE != 0);
        memory.permit(range.clone(), Access::Execute, protection & PROT_EXEC != 0);
        if protection & PROT_WRITE != 0 {
            self.files.note_writable(&range);
        }
        self.protections.insert(range, protection & 7);
    }

    /// The place of a library that is gone is free only while its file is `open`, as it is when it is loaded again.
    pub fn find_free(&self, length: u64, open: &[Identity]) -> Result<u64, Errno> {
        let length = pages(0, length)?.end;
        let reserved = self.files.reserved(open);
        let unnamed = |gap: Range<u64>| reserved.gaps(&gap).collect::<Vec<_>>();
        let gaps = self.protections.gaps(&MAPPINGS).filter(|gap| gap.end - gap.start >= length).flat_map(unnamed);
        gaps.filter(|gap| gap.end - gap.start >= length).last().map(|gap| gap.end - length).ok_or(ENOMEM)
    }

    fn is_mapped(&self, range: &Range<u64>) -> bool {
        self.protections.gaps(range).next().is_none()
    }

    fn holds_code(&self, range: &Range<u64>) -> bool {
        self.protections.overlapping(range).any(|(_, protection)| protection & PROT_EXEC != 0)
    }

    fn note_touched(&mut self, memory: &mut Memory, range: &Range<u64>) {
        for (writable, _) in self.protections.overlapping(range).filter(|(_, protection)| *protection & PROT_WRITE != 0)
        {
            self.touched.note(memory, writable.start.max(range.start)..writable.end.min(range.end));
        }
    }

    fn unmap(&mut self, memory: &mut Memory, range: Range<u64>) -> Result<(), Errno> {
        self.files.unmap(memory, &range)?;
        if self.protections.overlaps(&range) {
            self.note_touched(memory, &range);
            self.protect(memory, range.clone(), 0);
            self.protections.remove(range.clone());
            memory.discard(range)?;
        }
        Ok(())
    }
}

impl Process {
    /// The bytes of writable memory that the program has used so far.
    pub fn working_set(&mut self) -> u64 {
        self.space.note_touched(&mut self.engine.core.cpu.memory, &(0..Memory::SIZE));
        self.space.touched.bytes()
    }

    /// Changes a range, and forgets whatever code that has changed.
    fn remap(
        &mut self,
        range: &Range<u64>,
        change: impl FnOnce(&mut AddressSpace, &mut Memory) -> Result<(), Errno>,
    ) -> Answer {
        let held_code = self.space.holds_code(range);
        change(&mut self.space, &mut self.engine.core.cpu.memory)?;
        if held_code {
            self.engine.forget_changed_code();
        }
        Ok(0)
    }

    /// Room for a mapping. Running out of it is one of sim's limits, so the summary lists it.
    fn find_room(&mut self, length: u64) -> Result<Range<u64>, Errno> {
        match self.space.find_free(length, &self.files.identities()) {
            Err(ENOMEM) => self.refuse(&format!("mmap beyond the {} GiB of address space", Memory::SIZE >> 30), ENOMEM),
            found => found,
        }
        .and_then(|start| pages(start, length))
    }

    pub(super) fn brk(&mut self, wanted: u64) -> Answer {
        let (old, new) = (self.space.heap.end.next_multiple_of(PAGE), wanted.min(MAPPINGS.end).next_multiple_of(PAGE));
        let memory = &mut self.engine.core.cpu.memory;
        if wanted < self.space.heap.start
            || wanted > MAPPINGS.end
            || new > old && self.space.protections.overlaps(&(old..new))
        {
            return Ok(self.space.heap.end);
        }
        if new > old {
            self.space.protect(memory, old..new, PROT_READ | PROT_WRITE);
        } else if new < old {
            self.space.unmap(memory, new..old)?;
        }
        memory.unchecked(wanted..new.min(self.space.heap.end).max(wanted)).fill(0);
        self.space.heap.end = wanted;
        Ok(wanted)
    }

    pub(super) fn mmap(&mut self, [hint, length, protection, flags, descriptor, offset]: [u64; 6]) -> Answer {
        let is_free = |range: &Range<u64>| range.start >= MAPPINGS.start && !self.space.protections.overlaps(range);
        let range = match pages(hint, length) {
            Ok(range) if flags & MAP_FIXED != 0 || is_free(&range) => range,
            Ok(_) if flags & MAP_FIXED_NOREPLACE != 0 => return Err(EEXIST),
            Err(error) if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 => return Err(error),
            _ => self.find_room(length)?,
        };
        let file = (flags & MAP_ANONYMOUS == 0).then(|| self.files.get(descriptor).cloned()).transpose()?;
        require(offset.is_multiple_of(PAGE) && offset < 1 << 62, EINVAL)?;
        require(file.as_ref().is_none_or(|open| open.file.read_at(&mut [], 0).is_ok()), ENODEV)?;
        let shared = match &file {
            Some(open) if flags & MAP_SHARED != 0 => {
                self.share(open, range.clone(), offset, protection & PROT_WRITE != 0)?
            }
            _ => None,
        };
        self.remap(&range, |space, memory| {
            space.unmap(memory, range.clone())?;
            space.protect(memory, range.clone(), protection);
            file.as_ref().map_or(Ok(()), |open| space.files.map(memory, range.clone(), open, offset, shared))
        })?;
        if let Some(open) = file.filter(|_| protection & PROT_EXEC != 0) {
            self.name_library(&open, range.start, offset);
        }
        Ok(range.start)
    }

    pub(super) fn munmap(&mut self, address: u64, length: u64) -> Answer {
        let range = pages(address, length).map_err(|_| EINVAL)?;
        self.remap(&range, |space, memory| space.unmap(memory, range.clone()))
    }

    pub(super) fn mprotect(&mut self, address: u64, length: u64, protection: u64) -> Answer {
        if length == 0 {
            return Ok(0);
        }
        let range = pages(address, length)?;
        require(self.space.is_mapped(&range), ENOMEM)?;
        self.remap(&range, |space, memory| {
            space.protect(memory, range.clone(), protection);
            Ok(())
        })
    }

    pub(super) fn mremap(&mut self, address: u64, old_length: u64, length: u64, flags: u64) -> Answer {
        const MAY_MOVE: u64 = 1;
        let (old, new) = (pages(address, old_length)?, pages(address, length)?);
        require(flags & !MAY_MOVE == 0, EINVAL)?;
        let protection = *self.space.protections.get(&address).filter(|_| self.space.is_mapped(&old)).ok_or(EFAULT)?;
        if new.end <= old.end {
            return if new.end < old.end {
                self.munmap(new.end, old.end - new.end).map(|_| address)
            } else {
                Ok(address)
            };
        }
        let memory = &mut self.engine.core.cpu.memory;
        if !self.space.protections.overlaps(&(old.end..new.end)) {
            self.space.protect(memory, old.end..new.end, protection);
            return Ok(address);
        }
        require(flags & MAY_MOVE != 0 && !self.space.files.is_shared(address), ENOMEM)?;
        let moved = self.find_room(length)?;
        let memory = &mut self.engine.core.cpu.memory;
        memory.unchecked(0..Memory::SIZE).copy_within(old.start as usize..old.end as usize, moved.start as usize);
        self.space.protect(memory, moved.clone(), protection);
        self.munmap(address, old_length).map(|_| moved.start)
    }

    pub(super) fn madvise(&mut self, address: u64, length: u64, advice: u64) -> Answer {
        const DONTNEED: u64 = 4;
        if advice == DONTNEED && length > 0 {
            let range = pages(address, length)?;
            self.space.files.write_back(&mut self.engine.core.cpu.memory, &range)?;
            if !self.space.holds_code(&range) && !self.space.files.is_shared(address) {
                self.cpu().memory.discard(range)?;
            }
        }
        Ok(0)
    }

    pub(super) fn msync(&mut self, range: Range<u64>) -> Answer {
        self.space.files.write_back(&mut self.engine.core.cpu.memory, &range).map(|()| 0)
    }
}
