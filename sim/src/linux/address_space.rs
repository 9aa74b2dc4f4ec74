//! Which parts of guest memory are mapped, and the calls that change that.

use std::ops::Range;

use isa::{Access, Memory, PAGE};
use rangemap::{RangeMap, RangeSet};

use super::Process;
use super::errno::*;
use super::mapped_files::{Identity, MappedFiles};
use super::mapping::Mapping;
use crate::timing::Touched;

pub const PROT_READ: u64 = 1;
pub const PROT_WRITE: u64 = 2;
pub const PROT_EXEC: u64 = 4;
const MAP_SHARED: u64 = 0x01;
const MAP_PRIVATE: u64 = 0x02;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;

pub const STACK: Range<u64> = Memory::SIZE - PAGE - (8 << 20)..Memory::SIZE - PAGE;
/// Where mappings go when the program leaves it open: from the top down, well clear of the stack.
const MAPPINGS: Range<u64> = 0x1_0000..STACK.start - (128 << 20);

const STACK_GUARD: u64 = 1 << 20;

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
        change(&mut self.space, &mut self.engine.core.cpu.memory)?;
        self.engine.forget_changed_code(range.clone());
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
        require(flags & (MAP_SHARED | MAP_PRIVATE) != 0 && offset.is_multiple_of(PAGE) && offset < 1 << 62, EINVAL)?;
        let is_shared = flags & MAP_SHARED != 0;
        let mapping = match &file {
            Some(open) => {
                let mapping = Mapping::new(range.clone(), open, offset, is_shared, protection & PROT_WRITE != 0)?;
                self.allow_mapping(&mapping)?;
                Some(mapping)
            }
            None => is_shared.then(|| Mapping::shared_memory(range.clone())),
        };
        self.remap(&range, |space, memory| {
            space.unmap(memory, range.clone())?;
            space.protect(memory, range.clone(), protection);
            mapping.map_or(Ok(()), |mapping| space.files.map(memory, mapping, file.as_ref().map(|open| &*open.file)))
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
        let Some(range) = self.mapped_pages(address, length)? else { return Ok(0) };
        require(
            protection & PROT_WRITE == 0 || self.space.files.within(&range).iter().all(Mapping::can_become_writable),
            EACCES,
        )?;
        self.remap(&range, |space, memory| {
            space.protect(memory, range.clone(), protection);
            Ok(())
        })
    }

    pub(super) fn mremap(&mut self, address: u64, old_length: u64, length: u64, flags: u64, place: u64) -> Answer {
        const MAY_MOVE: u64 = 1;
        const FIXED: u64 = 2;
        require(flags & !(MAY_MOVE | FIXED) == 0 && flags != FIXED, EINVAL)?;
        let (old, in_place) = (pages(address, old_length)?, pages(address, length)?);
        let protection = *self.space.protections.get(&address).filter(|_| self.space.is_mapped(&old)).ok_or(EFAULT)?;
        let new = if flags & FIXED != 0 {
            let new = pages(place, length)?;
            require(new.end <= old.start || old.end <= new.start, EINVAL)?;
            self.munmap(place, length).map(|_| new)?
        } else if in_place.end <= old.end || !self.space.protections.overlaps(&(old.end..in_place.end)) {
            in_place.clone()
        } else {
            require(flags & MAY_MOVE != 0, ENOMEM)?;
            self.find_room(length)?
        };
        let (kept, memory) = (address..old.end.min(in_place.end), &mut self.engine.core.cpu.memory);
        let added = new.start + (kept.end - address)..new.end;
        let given_up = if new.start == address { kept.end..old.end } else { old };
        if new.start != address {
            memory.unchecked(0..Memory::SIZE).copy_within(kept.start as usize..kept.end as usize, new.start as usize);
            self.space.files.copy(&kept, new.start);
            self.space.protect(memory, new.start..added.start, protection);
        }
        if !added.is_empty() {
            self.space.protect(memory, added.clone(), protection);
            self.space.files.extend(memory, added)?;
        }
        if !given_up.is_empty() {
            self.munmap(given_up.start, given_up.end - given_up.start)?;
        }
        self.engine.forget_changed_code(new.clone());
        Ok(new.start)
    }

    /// `None` if it is empty.
    fn mapped_pages(&self, address: u64, length: u64) -> Result<Option<Range<u64>>, Errno> {
        let range = pages(address, length.max(1))?;
        require(length == 0 || self.space.is_mapped(&range), ENOMEM).map(|()| (length > 0).then_some(range))
    }

    pub(super) fn madvise(&mut self, address: u64, length: u64, advice: u64) -> Answer {
        const DONTNEED: u64 = 4;
        let Some(range) = self.mapped_pages(address, length)?.filter(|_| advice == DONTNEED) else { return Ok(0) };
        if self.space.holds_code(&range) {
            return Ok(0);
        }
        // Private memory goes back to zeros or to what its file holds, and shared memory stays as it is.
        let (shared, private): (Vec<_>, Vec<_>) =
            self.space.files.within(&range).into_iter().partition(|part| part.is_shared);
        let (shared, memory) =
            (RangeSet::from_iter(shared.into_iter().map(|part| part.addresses)), &mut self.engine.core.cpu.memory);
        shared.gaps(&range).try_for_each(|gap| memory.discard(gap))?;
        private.iter().try_for_each(|part| part.reload(memory)).map(|()| 0)
    }

    pub(super) fn msync(&mut self, address: u64, length: u64) -> Answer {
        let Some(range) = self.mapped_pages(address, length)? else { return Ok(0) };
        self.space.files.write_back(&mut self.engine.core.cpu.memory, &range).map(|()| 0)
    }

    /// Lets the main stack grow to a new limit, as far as there is room.
    pub(super) fn grow_stack(&mut self, limit: u64) {
        let wanted =
            STACK.end.saturating_sub(limit).max(MAPPINGS.end + STACK_GUARD).next_multiple_of(PAGE)..STACK.start;
        let free: Vec<_> = self.space.protections.gaps(&(wanted.start.min(wanted.end)..wanted.end)).collect();
        free.into_iter()
            .for_each(|gap| self.space.protect(&mut self.engine.core.cpu.memory, gap, PROT_READ | PROT_WRITE));
    }
}
