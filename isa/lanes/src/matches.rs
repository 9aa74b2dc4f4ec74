//! Counting the lanes of one vector that equal each lane of another.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::u8x32;
use isa_core::{BLOCK, Builder, CHUNK, Cpu, Kernel, Lane, Loc, SimdKernel};

use crate::active::prefix;
use crate::scalar::Int;
use crate::{Lanes, with_size};

struct CountInBlocks<T> {
    to: Loc,
    wanted: Loc,
    among: Loc,
    bytes: usize,
    lane: PhantomData<T>,
}

impl<T: Int> SimdKernel for CountInBlocks<T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        for offset in (0..self.bytes.div_ceil(CHUNK)).map(|chunk| chunk * CHUNK) {
            let (wanted, among) = (
                cpu.vectors.read(self.wanted + offset),
                u8x32::load_array(simd, cpu.vectors.read(self.among + offset)),
            );
            let (mut counts, mut element) = (prefix(0), u8x32::from_fn(simd, |byte| (byte % size_of::<T>()) as u8));
            for _ in 0..BLOCK / size_of::<T>() {
                let other = bytemuck::cast(*among.swizzle_dyn_within_blocks(element));
                counts = T::chunk(|lane| T::of(&counts, lane) + T::flag(T::of(&wanted, lane) == T::of(&other, lane)));
                element += size_of::<T>() as u8;
            }
            cpu.vectors.write(self.to + offset, counts);
        }
    }
}

impl Lanes {
    /// For each lane of `wanted`, how many lanes in the same 16 bytes of `among` equal it, in scratch space.
    pub fn count_in_blocks(self, b: &Builder, wanted: Loc, among: Loc) -> Loc {
        let (to, bytes) = (self.scratch(b), self.bytes());
        b.call(with_size!(self.size, T => Kernel::simd(CountInBlocks::<T> { to, wanted, among, bytes, lane: PhantomData })), 0, 0);
        to
    }

    /// For each lane of `wanted`, how many active lanes of `among` up to its own equal it, in scratch space.
    pub fn count_so_far(self, b: &Builder, wanted: Loc, among: Loc) -> Loc {
        let to = self.scratch(b);
        let kernel = with_size!(self.size, T => Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, _, _| {
                for offset in (0..self.bytes().div_ceil(CHUNK)).map(|chunk| chunk * CHUNK) {
                    let (wanted, first, mut counts) = (cpu.vectors.read(wanted + offset), offset / size_of::<T>(), prefix(0));
                    for index in (0..self.count.min(first + T::PER_CHUNK)).filter(|&index| self.is_active(cpu, index)) {
                        let other: T = cpu.vectors.read(among + index * size_of::<T>());
                        let earlier = prefix(index.saturating_sub(first) * size_of::<T>());
                        let matches = |lane| T::flag(T::of(&wanted, lane) == other) & !T::of(&earlier, lane);
                        counts = T::chunk(|lane| T::of(&counts, lane) + matches(lane));
                    }
                    cpu.vectors.write(to + offset, counts);
                }
            }
        ));
        b.call(kernel, 0, 0);
        to
    }
}
