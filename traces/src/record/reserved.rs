//! Arrays that take memory only as they are used, and never move. Compiled code reaches them by address.
#![expect(unsafe_code, reason = "every call of a watched function indexes these, so one test must do for each access")]

use std::marker::PhantomData;

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

/// `BYTES` of zeroed `T`. Both sizes are powers of two.
pub(super) struct Reserved<T, const BYTES: usize>(MmapRaw, PhantomData<T>);

impl<T: Pod, const BYTES: usize> Reserved<T, BYTES> {
    pub fn new() -> std::io::Result<Self> {
        const { assert!(BYTES.is_power_of_two() && size_of::<T>().is_power_of_two() && align_of::<T>() <= 8) };
        Ok(Reserved(MmapOptions::new().len(BYTES).no_reserve_swap().map_anon()?.into(), PhantomData))
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.0.as_mut_ptr().expose_provenance() as u64
    }

    #[inline(always)]
    fn pointer(&self, address: u64) -> *mut T {
        assert!(address.wrapping_sub(self.start()) as usize & !(BYTES - size_of::<T>()) == 0, "no element lies there");
        self.0.as_mut_ptr().with_addr(address as usize).cast()
    }

    #[inline(always)]
    pub fn at(&self, address: u64) -> &T {
        // SAFETY: `pointer` gives only elements of the mapping, which belongs to `self`, and any bits are a `T`.
        unsafe { &*self.pointer(address) }
    }

    #[inline(always)]
    pub fn at_mut(&mut self, address: u64) -> &mut T {
        // SAFETY: as in `at`, and `self` is borrowed exclusively.
        unsafe { &mut *self.pointer(address) }
    }
}
