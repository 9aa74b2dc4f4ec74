//! Guest memory: one flat reservation, with two tables below it that say how far each page can be read and written.
//!
//! A table entry is the end of the accessible run that starts in its page, looking one page ahead, or 0. One
//! comparison therefore checks any access of up to a page exactly, with no host signal handler and whatever the
//! host's page size.
#![expect(unsafe_code, reason = "guest memory is a raw reservation")]

use std::ops::{Deref, DerefMut, Range};
use std::ptr::{self, NonNull};
use std::{fmt, io, slice};

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::{Fault, Size};

pub const PAGE: u64 = 4096;
const ANNEX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Access::Read => "read",
            Access::Write => "write",
            Access::Execute => "execute",
        })
    }
}

pub struct Memory {
    /// Where guest address 0 lies.
    base: NonNull<u8>,
    /// Whether the top byte of an address is ignored, as Linux has it on AArch64. Only the slow path knows.
    pub allows_tags: bool,
}

// SAFETY: the reservation belongs to this value alone.
unsafe impl Send for Memory {}

impl Memory {
    /// The size of the guest's address space. Its last page is never accessible, so no access that wraps round is.
    pub const SIZE: u64 = 1 << 36;
    pub const PAGES: u64 = Self::SIZE / PAGE;
    const TABLE_BYTES: usize = Self::PAGES as usize * 8;
    const RESERVED: usize = 3 * Self::TABLE_BYTES + Self::SIZE as usize;
    /// How far guest address 0 lies above the value that [`Memory::annex`] makes.
    pub const ABOVE_ANNEX: i32 = (ANNEX_BYTES + 3 * Self::TABLE_BYTES) as i32;

    pub fn new() -> io::Result<Memory> {
        Self::reserve(0).map(|(_, memory)| memory)
    }

    /// Has `make` build a value around a new memory, and keeps it just below that memory. Compiled code then reaches
    /// both from one register.
    pub fn annex<T>(make: impl FnOnce(Memory) -> T) -> io::Result<Annexed<T>> {
        const { assert!(size_of::<T>() <= ANNEX_BYTES && align_of::<T>() <= PAGE as usize) };
        let (start, memory) = Self::reserve(ANNEX_BYTES)?;
        // SAFETY: the annex is fresh, and large and aligned enough.
        unsafe { start.cast().write(make(memory)) };
        Ok(Annexed(start.cast()))
    }

    /// The memory does not own the `extra` bytes that come before it.
    fn reserve(extra: usize) -> io::Result<(NonNull<u8>, Memory)> {
        // SAFETY: the kernel picks a free place, which is not null, and the tables lie within it.
        unsafe {
            let start = NonNull::new_unchecked(map_zeros(ptr::null_mut(), extra + Self::RESERVED, MapFlags::empty())?);
            Ok((start, Memory { base: start.add(extra + 3 * Self::TABLE_BYTES), allows_tags: false }))
        }
    }

    /// The host address of guest address 0.
    pub fn base(&mut self) -> u64 {
        self.base.as_ptr().expose_provenance() as u64
    }

    /// Where the table for `access` starts, relative to guest address 0.
    #[inline]
    pub const fn table_offset(access: Access) -> i32 {
        -(access as i32 + 1) * Self::TABLE_BYTES as i32
    }

    #[inline(always)]
    fn entry(&self, access: Access, page: u64) -> *mut u64 {
        assert!(page < Self::PAGES);
        // SAFETY: each table has `PAGES` entries within the reservation.
        unsafe { self.base.as_ptr().offset(Self::table_offset(access) as isize).cast::<u64>().add(page as usize) }
    }

    #[inline(always)]
    fn run_end(&self, access: Access, address: u64) -> u64 {
        // SAFETY: `entry` points into the tables, which are aligned and initialised.
        if address < Self::SIZE { unsafe { *self.entry(access, address / PAGE) } } else { 0 }
    }

    /// Allows or forbids `access` to a range of whole pages.
    pub fn permit(&mut self, range: Range<u64>, access: Access, allowed: bool) {
        let pages = range.start / PAGE..(range.end / PAGE).min(Self::PAGES - 1);
        let mut next_allowed = self.run_end(access, range.end) != 0;
        for page in (pages.start.saturating_sub(1)..pages.end).rev() {
            let old = self.run_end(access, page * PAGE);
            let here = if pages.contains(&page) { allowed } else { old != 0 };
            let end = if here { (page + 1 + u64::from(next_allowed)) * PAGE } else { 0 };
            // Leaving equal entries alone keeps the tables of a large, unused reservation untouched.
            if end != old {
                // SAFETY: as in `run_end`, and `self` is borrowed exclusively.
                unsafe { *self.entry(access, page) = end };
            }
            next_allowed = here;
        }
    }

    /// Makes a range read as zero, and gives its pages back to the host.
    pub fn discard(&mut self, range: Range<u64>) -> io::Result<()> {
        let host_page = rustix::param::page_size() as u64;
        let first = range.start.next_multiple_of(host_page).min(range.end);
        let last = (range.end / host_page * host_page).max(first);
        self.unchecked(range.start..first).fill(0);
        self.unchecked(last..range.end).fill(0);
        let whole = self.unchecked(first..last);
        if !whole.is_empty() {
            // SAFETY: these are whole host pages of our own reservation.
            unsafe { map_zeros(whole.as_mut_ptr(), whole.len(), MapFlags::FIXED) }?;
        }
        Ok(())
    }

    /// The bytes of a range whatever its permissions, as a loader or kernel sees them.
    pub fn unchecked(&mut self, range: Range<u64>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= Self::SIZE);
        // SAFETY: the whole address space is mapped on the host, and `self` is borrowed exclusively.
        unsafe {
            slice::from_raw_parts_mut(self.base.as_ptr().add(range.start as usize), (range.end - range.start) as _)
        }
    }

    /// How many of the `len` bytes at `address` allow `access` before one does not.
    pub fn accessible(&self, address: u64, len: usize, access: Access) -> usize {
        let mut end = address;
        while end - address < len as u64 && self.run_end(access, end) != 0 {
            end = self.run_end(access, end);
        }
        len.min((end - address) as usize)
    }

    /// A quick test that is exact for up to a page, and may refuse more.
    #[inline(always)]
    pub fn allows(&self, address: u64, len: usize, access: Access) -> bool {
        self.run_end(access, address).saturating_sub(address) >= len as u64
    }

    #[inline(always)]
    fn check(&self, mut address: u64, len: usize, access: Access) -> Result<*mut u8, Fault> {
        if !self.allows(address, len, access) {
            if self.allows_tags && access != Access::Execute {
                address &= u64::MAX >> 8;
            }
            let reached = self.accessible(address, len, access);
            if reached < len {
                return Err(Fault::Memory { address: address + reached as u64, bytes: len as u32, access });
            }
        }
        Ok(self.base.as_ptr().wrapping_add(if len == 0 { 0 } else { address as usize }))
    }

    #[inline(always)]
    fn view(&self, address: u64, len: usize, access: Access) -> Result<&[u8], Fault> {
        // SAFETY: `check` accepts only bytes of the address space, all of which is mapped on the host.
        Ok(unsafe { slice::from_raw_parts(self.check(address, len, access)?, len) })
    }

    #[inline(always)]
    pub fn bytes(&self, address: u64, len: usize) -> Result<&[u8], Fault> {
        self.view(address, len, Access::Read)
    }

    pub fn code(&self, address: u64, len: usize) -> Result<&[u8], Fault> {
        self.view(address, len, Access::Execute)
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self, address: u64, len: usize) -> Result<&mut [u8], Fault> {
        // SAFETY: as in `view`, and `self` is borrowed exclusively.
        Ok(unsafe { slice::from_raw_parts_mut(self.check(address, len, Access::Write)?, len) })
    }

    #[inline(always)]
    pub fn read<T: bytemuck::Pod>(&self, address: u64) -> Result<T, Fault> {
        self.bytes(address, size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    #[inline(always)]
    pub fn write<T: bytemuck::Pod>(&mut self, address: u64, value: T) -> Result<(), Fault> {
        self.write_bytes(address, bytemuck::bytes_of(&value))
    }

    #[inline(always)]
    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes_mut(address, bytes.len()).map(|to| to.copy_from_slice(bytes))
    }

    #[inline(always)]
    pub fn load(&self, address: u64, size: Size) -> Result<u64, Fault> {
        match size {
            Size::B => self.read::<u8>(address).map(u64::from),
            Size::H => self.read::<u16>(address).map(u64::from),
            Size::S => self.read::<u32>(address).map(u64::from),
            Size::D | Size::Q => self.read(address),
        }
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, size: Size, value: u64) -> Result<(), Fault> {
        match size {
            Size::B => self.write(address, value as u8),
            Size::H => self.write(address, value as u16),
            Size::S => self.write(address, value as u32),
            Size::D | Size::Q => self.write(address, value),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is its part of the mapping that `reserve` made, and no borrow of it is left.
        let _ = unsafe { mm::munmap(self.base.as_ptr().sub(3 * Self::TABLE_BYTES).cast(), Self::RESERVED) };
    }
}

/// Owns a value as a `Box` does, at a fixed distance from a guest's memory.
pub struct Annexed<T>(NonNull<T>);

// SAFETY: the value belongs to this one alone.
unsafe impl<T: Send> Send for Annexed<T> {}

impl<T> Deref for Annexed<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `Memory::annex` wrote the value, and only `drop` ends it.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Annexed<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Annexed<T> {
    fn drop(&mut self) {
        // SAFETY: this is the value and the part of the mapping that `Memory::annex` made, and no borrow is left.
        unsafe {
            self.0.drop_in_place();
            let _ = mm::munmap(self.0.as_ptr().cast(), ANNEX_BYTES);
        }
    }
}

/// # Safety
/// With `MapFlags::FIXED`, the caller must own the range.
unsafe fn map_zeros(at: *mut u8, len: usize, flags: MapFlags) -> io::Result<*mut u8> {
    let flags = flags | MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the caller's promise.
    Ok(unsafe { mm::mmap_anonymous(at.cast(), len, ProtFlags::READ | ProtFlags::WRITE, flags) }?.cast())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_faults_at_the_first_forbidden_byte() {
        let mut memory = Memory::new().unwrap();
        memory.permit(PAGE..5 * PAGE, Access::Read, true);
        memory.permit(3 * PAGE..4 * PAGE, Access::Read, false);
        assert_eq!(memory.read::<u64>(2 * PAGE - 4), Ok(0));
        assert_eq!(memory.accessible(PAGE, 9999, Access::Read), 8192);
        let fault = Fault::Memory { address: 3 * PAGE, bytes: 8, access: Access::Read };
        assert_eq!(memory.read::<u64>(3 * PAGE - 4), Err(fault));
        assert!(memory.read::<u8>(u64::MAX).is_err());
        assert!(memory.write(PAGE, 1u8).is_err());
    }

    #[test]
    fn discarding_zeroes_exactly_its_range() {
        let mut memory = Memory::new().unwrap();
        memory.unchecked(0..20 * PAGE).fill(7);
        memory.discard(PAGE + 5..19 * PAGE + 3).unwrap();
        let kept = memory.unchecked(0..20 * PAGE).iter().filter(|&&byte| byte == 7).count();
        assert_eq!(kept as u64, PAGE + 5 + PAGE - 3);
    }
}
