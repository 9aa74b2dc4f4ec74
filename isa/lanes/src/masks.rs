//! Predicates and masks: one bit for each element, and conversions between those and lanes.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, i64x4};
use isa_core::{Builder, CHUNK, Chunk, Cpu, InlineOp, Kernel, Lane, Loc, Operand, Shape, SimdKernel, Size};

use crate::active::{Extent, expand, low_bits, top_bits};
use crate::{IntOp, Lanes, Source, with_size};

/// Element `i` has bit `i * spacing.bytes()`. An SVE predicate is spaced as its elements are; an RVV mask is packed.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub at: Loc,
    pub spacing: Size,
}

impl Bits {
    pub fn packed(at: Loc) -> Bits {
        Bits { at, spacing: Size::B }
    }

    #[inline(always)]
    pub fn get(self, cpu: &Cpu, index: usize) -> bool {
        cpu.vectors.bit(self.at, index << self.spacing.log2())
    }

    /// The bits of a word that belong to elements.
    #[inline(always)]
    pub fn word_pattern(self) -> u64 {
        // A constant would be copied to the stack each time.
        static PATTERNS: [u64; 5] =
            [u64::MAX, 0x5555_5555_5555_5555, 0x1111_1111_1111_1111, 0x0101_0101_0101_0101, 0x0001_0001_0001_0001];
        PATTERNS[self.spacing as usize]
    }
}

/// What becomes of the lanes that a mask leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inactive {
    Kept,
    Zeroed,
}

struct Expand<T>(Lanes, Bits, Loc, PhantomData<T>);

impl<T: Lane> SimdKernel for Expand<T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let Expand(lanes, mask, to, _) = *self;
        expand::<T, S>(simd, cpu, mask, to, lanes.live_count(cpu) * size_of::<T>());
    }
}

struct Ranks<T>(Lanes, Loc, PhantomData<T>);

impl<T: Lane> SimdKernel for Ranks<T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, cpu: &mut Cpu, _: u64, _: u64) {
        let (&Ranks(lanes, to, _), mut before) = (self, 0);
        for chunk in 0..lanes.live_count(cpu).div_ceil(T::PER_CHUNK) {
            let first = chunk * T::PER_CHUNK;
            let bits = lanes.mask_word(cpu, first / 64) >> (first % 64);
            let rank = |lane| before + u64::from((bits & low_bits(lane)).count_ones());
            cpu.vectors.write(to + chunk * CHUNK, T::chunk(|lane| T::wrap(rank(lane))));
            before = rank(T::PER_CHUNK);
        }
    }
}

struct Pack<T> {
    lanes: Lanes,
    to: Bits,
    from: Loc,
    inactive: Inactive,
    lane: PhantomData<T>,
}

#[inline(always)]
fn signs<T: Lane, S: Simd>(simd: S, chunk: Chunk) -> u64 {
    match T::SIZE {
        Size::B => top_bits(simd, chunk),
        Size::H => i16x16::simd_from(simd, bytemuck::cast::<_, [i16; 16]>(chunk)).simd_lt(0).to_bitmask(),
        Size::S => i32x8::simd_from(simd, bytemuck::cast::<_, [i32; 8]>(chunk)).simd_lt(0).to_bitmask(),
        _ => i64x4::simd_from(simd, bytemuck::cast::<_, [i64; 4]>(chunk)).simd_lt(0).to_bitmask(),
    }
}

impl<T: Lane> SimdKernel for Pack<T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let spaced = self.to.spacing != Size::B;
        let per_chunk = if spaced { CHUNK } else { T::PER_CHUNK };
        let (total, mut from) = (self.lanes.live_count(cpu) << self.to.spacing.log2(), self.from);
        for word in 0..total.div_ceil(64) {
            let (here, mut bits, mut filled) = ((total - 64 * word).min(64), 0, 0);
            while filled < here {
                let chunk = cpu.vectors.read(from);
                bits |= if spaced { top_bits(simd, chunk) } else { signs::<T, S>(simd, chunk) } << filled;
                (from, filled) = (from + CHUNK, filled + per_chunk);
            }
            let governing = self.lanes.mask.map_or(u64::MAX, |mask| cpu.vectors.read(mask.at + 8 * word));
            let active = governing & self.to.word_pattern() & low_bits(here);
            let old = if self.inactive == Inactive::Kept { cpu.vectors.read(self.to.at + 8 * word) } else { 0u64 };
            cpu.vectors.write(self.to.at + 8 * word, bits & active | old & !active);
        }
    }
}

impl Lanes {
    /// The mask as lanes of all ones or all zeros, in scratch space.
    pub fn mask_lanes(self, b: &Builder) -> Loc {
        let Some(mask) = self.mask else { return self.sized(self.size.min(Size::D)).splat(b, b.constant(u64::MAX)) };
        let to = self.scratch(b);
        if self.size == Size::Q {
            b.run(move |cpu| {
                (0..self.count)
                    .for_each(|i| cpu.vectors.write(to + 16 * i, u128::from(mask.get(cpu, i)).wrapping_neg()));
            });
        } else {
            let kernel = with_size!(self.size, T => Kernel::simd(Expand::<T>(self, mask, to, PhantomData)));
            let op = InlineOp::Expand { from: mask.at, spacing: mask.spacing };
            b.call(kernel.with_shape(self.shape_on_word(mask.spacing, op, to, Operand::Unused)), 0, 0);
        }
        to
    }

    /// Writes every lane: from `active` where the mask is set, else from `inactive`.
    pub fn select(self, b: &Builder, to: Loc, active: Source, inactive: Source) {
        self.unmasked().int(b, IntOp::BitSelect, to, &[self.mask_lanes(b).into(), active, inactive]);
    }

    /// Turns lanes of all ones or all zeros into bits, which are spaced as this mask's are.
    pub fn pack(self, b: &Builder, to: Bits, from: Loc, inactive: Inactive) {
        let kernel =
            with_size!(self.size, T => Kernel::simd(Pack::<T> { lanes: self, to, from, inactive, lane: PhantomData }));
        let (governing, keeps) = (self.mask.map(|mask| mask.at), inactive == Inactive::Kept);
        let op = InlineOp::Pack { spacing: to.spacing, governing, keeps };
        b.call(kernel.with_shape(self.shape_on_word(to.spacing, op, to.at, Operand::Vector(from))), 0, 0);
    }

    /// For each lane, how many active ones come before it, in scratch space. The mask must be packed.
    pub fn ranks(self, b: &Builder) -> Loc {
        let to = self.scratch(b);
        with_size!(self.size, T => b.call(Kernel::simd(Ranks::<T>(self, to, PhantomData)), 0, 0));
        to
    }

    /// For a conversion between all these lanes and their bits, if those fit one word.
    fn shape_on_word(self, spacing: Size, op: InlineOp, to: Loc, from: Operand) -> Option<Shape> {
        let shape = Extent::new(self.unmasked()).shape(op, to, [from, Operand::Unused, Operand::Unused]);
        shape.filter(|_| self.count << spacing.log2() <= 64)
    }

    /// One word of the mask, cut to the live elements. Without a mask every element's bit is set.
    #[inline(always)]
    pub fn mask_word(self, cpu: &Cpu, word: usize) -> u64 {
        let set = self.mask.map_or(u64::MAX, |mask| cpu.vectors.read::<u64>(mask.at + 8 * word) & mask.word_pattern());
        set & low_bits(self.mask_bits(cpu) - 64 * word)
    }

    #[inline(always)]
    fn mask_bits(self, cpu: &Cpu) -> usize {
        self.live_count(cpu) << self.mask.map_or(0, |mask| mask.spacing.log2())
    }

    /// The active element that `pick` finds in the first of these words that has any.
    #[inline(always)]
    fn find_active(self, cpu: &Cpu, words: impl Iterator<Item = usize>, pick: fn(u64) -> u32) -> Option<usize> {
        for index in words {
            if let word @ 1.. = self.mask_word(cpu, index) {
                return Some((64 * index + pick(word) as usize) >> self.mask.map_or(0, |mask| mask.spacing.log2()));
            }
        }
        None
    }

    #[inline(always)]
    pub fn count_active(self, cpu: &Cpu) -> usize {
        let mut count = 0;
        for word in 0..self.mask_bits(cpu).div_ceil(64) {
            count += self.mask_word(cpu, word).count_ones() as usize;
        }
        count
    }

    #[inline(always)]
    pub fn first_active(self, cpu: &Cpu) -> Option<usize> {
        self.find_active(cpu, 0..self.mask_bits(cpu).div_ceil(64), u64::trailing_zeros)
    }

    #[inline(always)]
    pub fn last_active(self, cpu: &Cpu) -> Option<usize> {
        self.find_active(cpu, (0..self.mask_bits(cpu).div_ceil(64)).rev(), u64::ilog2)
    }
}
