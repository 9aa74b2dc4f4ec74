//! Moving elements between lanes.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u64x2};
use isa_core::{
    BLOCK, Builder, CHUNK, Chunk, Cpu, InlineOp, Kernel, Lane, Loc, Operand, Shape, SimdKernel, Size, Value, WordTest,
};

use crate::active::{Active, Extent, low_bits, prefix};
use crate::scalar::Int;
use crate::{IntOp, Lanes, with_size};

const NO_BYTE: u8 = 0x80;
type Contributions = Vec<(Loc, [u8; BLOCK])>;

struct Shuffle {
    to: Loc,
    blocks: Vec<Contributions>,
}

impl SimdKernel for Shuffle {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        #[inline(always)]
        fn block<S: Simd>(simd: S, cpu: &Cpu, contributions: &Contributions) -> u8x16<S> {
            let mut block = u8x16::splat(simd, 0);
            for &(from, bytes) in contributions {
                block |= u8x16::simd_from(simd, cpu.vectors.read::<[u8; BLOCK]>(from)).swizzle_dyn_precise(bytes);
            }
            block
        }
        // Whole chunks are written at once, so that the next kernel's loads are forwarded from the store.
        let (pairs, rest) = self.blocks.as_chunks::<2>();
        for (index, [low, high]) in pairs.iter().enumerate() {
            cpu.vectors.write(self.to + index * CHUNK, *block(simd, cpu, low).combine(block(simd, cpu, high)));
        }
        if let [last] = rest {
            cpu.vectors.write(self.to + pairs.len() * CHUNK, *block(simd, cpu, last));
        }
    }
}

fn contributions(size: Size, count: usize, source: impl Fn(usize) -> Option<Loc>) -> Vec<Contributions> {
    let mut blocks = vec![Contributions::new(); (count * size.bytes()).div_ceil(BLOCK)];
    for (element, from) in (0..count).filter_map(|element| Some((element, source(element)?))) {
        for byte in 0..size.bytes() {
            let (position, from) = (element * size.bytes() + byte, (from + byte).0);
            let (block, origin) = (&mut blocks[position / BLOCK], Loc(from - from % BLOCK as u32));
            let index = block.iter().position(|&(at, _)| at == origin).unwrap_or_else(|| {
                block.push((origin, [NO_BYTE; BLOCK]));
                block.len() - 1
            });
            block[index].1[position % BLOCK] = (from - origin.0) as u8;
        }
    }
    blocks
}

fn shuffle_shape(blocks: Vec<Contributions>, to: Loc, size: Size, predicate: Option<WordTest>) -> Shape {
    let (bytes, operands) = ((blocks.len() * BLOCK) as u32, [Operand::Unused; 3]);
    Shape {
        op: InlineOp::Shuffle(blocks),
        size,
        to,
        operands,
        bytes,
        vl: None,
        predicate,
        spacing: None,
        is_displaced: false,
    }
}

/// Writes `count` elements, each from the place that `source` gives, or zero. The last 16 bytes are padded with zeros.
pub fn shuffle(b: &Builder, to: Loc, size: Size, count: usize, source: impl Fn(usize) -> Option<Loc>) {
    let blocks = contributions(size, count, source);
    let bytes = blocks.len() * BLOCK;
    let overwrites_source = bytes > CHUNK && blocks.iter().flatten().any(|(from, _)| (to..to + bytes).contains(from));
    let target = if overwrites_source { b.scratch(bytes) } else { to };
    let shape = shuffle_shape(blocks.clone(), target, size, None);
    b.call(Kernel::simd(Shuffle { to: target, blocks }).with_shape(Some(shape)), 0, 0);
    b.copy(to, target, bytes);
}

struct Lookup<T> {
    extent: Extent,
    to: Loc,
    table: Loc,
    entries: usize,
    indices: Loc,
    index_size: Size,
    keeps_missing: bool,
    lane: PhantomData<T>,
}

impl<T: Int> Lookup<T> {
    fn is_bytewise(&self) -> bool {
        (T::SIZE, self.index_size) == (Size::B, Size::B)
    }

    /// Hosts look up only bytes, and only among 16, which beats going by lane until the table is long.
    fn suits_blocks(&self) -> bool {
        let bytes = self.entries * size_of::<T>();
        bytes.is_multiple_of(BLOCK) && (self.is_bytewise() || bytes <= BLOCK * T::PER_CHUNK.min(8))
    }

    /// For each byte of a chunk of the result, which byte of the table it is.
    #[inline(always)]
    fn byte_indices(&self, cpu: &Cpu, active: Active, indices: Loc) -> Chunk {
        if self.is_bytewise() {
            return active.read(cpu, indices);
        }
        let [within_lane, stride] = [0x0706_0504_0302_0100, Size::B.replicate(size_of::<T>() as u64)].map(T::wrap);
        with_size!(self.index_size, I => {
            let indices = cpu.vectors.bytes(indices, T::PER_CHUNK * size_of::<I>());
            T::chunk(#[inline(always)] |lane| {
                let index: I = bytemuck::pod_read_unaligned(&indices[lane * size_of::<I>()..][..size_of::<I>()]);
                T::wrap(index.min(self.entries as I).extend()).wrapping_mul(&stride).wrapping_add(&within_lane)
            })
        })
    }

    #[inline(never)]
    fn by_lane(&self, cpu: &Cpu, indices: Loc, missing: Chunk) -> Chunk {
        with_size!(self.index_size, I => T::chunk(|lane| {
            let index = cpu.vectors.read::<I>(indices + lane * size_of::<I>()).extend();
            let entry = cpu.vectors.read(self.table + (index as usize).wrapping_mul(size_of::<T>()));
            if index < self.entries as u64 { entry } else { T::of(&missing, lane) }
        }))
    }
}

impl<T: Int> SimdKernel for Lookup<T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let active = self.extent.resolve::<T, S>(simd, cpu);
        for offset in active.offsets() {
            let missing = if self.keeps_missing { active.read(cpu, self.to + offset) } else { prefix(0) };
            let indices = self.indices + ((offset / size_of::<T>()) << self.index_size.log2());
            let chunk = if self.suits_blocks() {
                let indices = u8x32::load_array(simd, bytemuck::cast(self.byte_indices(cpu, active, indices)));
                let mut found = u8x32::load_array(simd, bytemuck::cast(missing));
                for block in 0..(self.entries * size_of::<T>()).min(256) / BLOCK {
                    let entries =
                        u8x32::block_splat(u8x16::load_array(simd, cpu.vectors.read(self.table + block * BLOCK)));
                    let is_here = (indices & 0xf0).simd_eq((block * BLOCK) as u8);
                    found = is_here.select(entries.swizzle_dyn_within_blocks(indices & 15), found);
                }
                bytemuck::cast(*found)
            } else {
                self.by_lane(cpu, indices, missing)
            };
            active.write(cpu, self.to, offset, chunk);
        }
    }
}

/// For each set of eight bytes to keep, their positions.
static PACKING: [[u8; BLOCK]; 256] = {
    let (mut table, mut step) = ([[0; BLOCK]; 256], 0usize);
    while step < 256 * 8 {
        let (kept, bit) = (step / 8, step % 8);
        if kept >> bit & 1 == 1 {
            table[kept][(kept % (1 << bit)).count_ones() as usize] = bit as u8;
        }
        step += 1;
    }
    table
};

struct Compress<T>(Extent, Loc, Loc, PhantomData<T>);

impl<T: Lane> SimdKernel for Compress<T> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) -> u64 {
        let Compress(extent, to, from, _) = self;
        let (bytes, mut written) = (extent.lanes.live_count(cpu) * size_of::<T>(), 0);
        // Eight bytes at a time, each store running over into the room of the next. The last overrun is put right.
        let end = *to + extent.lanes.count_active(cpu) * size_of::<T>();
        let beyond: u64 = cpu.vectors.read(end);
        for offset in (0..bytes.div_ceil(CHUNK)).map(|chunk| chunk * CHUNK) {
            let keep = extent.active_bytes::<T, S>(simd, cpu, offset) & low_bits(bytes - offset);
            for group in 0..CHUNK / 8 {
                let kept = usize::from((keep >> (8 * group)) as u8);
                let values: u8x16<S> = u64x2::splat(simd, cpu.vectors.read(*from + (offset + 8 * group))).bitcast();
                let packed = values.swizzle_dyn_within_blocks(u8x16::load_array(simd, PACKING[kept]));
                cpu.vectors.write(*to + written, packed.bitcast::<u64x2<S>>()[0]);
                written += kept.count_ones() as usize;
            }
        }
        cpu.vectors.write(end, beyond);
        (written / size_of::<T>()) as u64
    }
}

impl Lanes {
    /// [`shuffle`] into scratch space.
    pub fn shuffled(self, b: &Builder, source: impl Fn(usize) -> Option<Loc>) -> Loc {
        let to = self.scratch(b);
        shuffle(b, to, self.size, self.count, source);
        to
    }

    /// The place of element `index` of a vector.
    pub fn element(self, vector: Loc, index: usize) -> Loc {
        vector + index * self.size.bytes()
    }

    /// Looks each index up in a table, which must not overlap the result. One that is too large gives zero, or with
    /// `keeps_missing` leaves its lane alone.
    pub fn lookup(self, b: &Builder, to: Loc, table: (Loc, usize), indices: (Loc, Size), keeps_missing: bool) {
        let (extent, (table, entries), (indices, index_size)) = (Extent::new(self), table, indices);
        let kernel = with_size!(self.size, T => {
            Kernel::simd(Lookup::<T> { extent, to, table, entries, indices, index_size, keeps_missing, lane: PhantomData }) });
        let table_bytes = entries * self.size.bytes();
        let is_plain = self.size == index_size && table_bytes.is_multiple_of(BLOCK) && !keeps_missing;
        let operands = [Operand::Vector(indices), Operand::Vector(table), Operand::Unused];
        let shape = extent.shape(InlineOp::Lookup(table_bytes / BLOCK), to, operands).filter(|_| is_plain);
        b.call(kernel.with_shape(shape), 0, 0);
    }

    /// Packs the active elements at the start of `to`, which must not overlap `from`, and returns their number.
    pub fn compress(self, b: &Builder, to: Loc, from: Loc) -> Value {
        let extent = Extent::new(self);
        b.call(with_size!(self.size, T => Kernel::simd(Compress::<T>(extent, to, from, PhantomData))), 0, 0)
    }

    /// In scratch space: `taken` elements of `first` after the `skipped` ones, and then the elements of `second`.
    /// If these lanes have a predicate, the ones taken must be those from its first active element to its last.
    pub fn splice(self, b: &Builder, first: Loc, [skipped, taken]: [Value; 2], second: Loc) -> Loc {
        let source = |skipped: usize, taken: usize| {
            move |lane: usize| {
                Some(
                    lane.checked_sub(taken)
                        .map_or(self.element(first, skipped + lane), |index| self.element(second, index)),
                )
            }
        };
        // Compiled code does a short shuffle in line.
        let is_short = self.bytes() <= 2 * CHUNK;
        if let Some((skipped, taken)) = b.known(skipped).zip(b.known(taken)).filter(|_| is_short) {
            return self.shuffled(b, source(skipped as usize, taken as usize));
        }
        let to = b.scratch(self.bytes() + CHUNK);
        let kernel = Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, skipped, taken| {
                let [skipped, taken] = [skipped, taken].map(|elements| (elements as usize) << self.size.log2());
                let live = self.live_count(cpu) << self.size.log2();
                cpu.vectors.copy_chunks(to, first + skipped, taken.min(live));
                cpu.vectors.copy_chunks(to + taken, second, live.saturating_sub(taken));
            },
        );
        // Compilers carry the last element of one vector into the next in this way.
        let carrying_last = self.mask.filter(|mask| is_short && mask.spacing == self.size).map(|mask| {
            let only_last =
                WordTest { at: mask.at, mask: mask.word_pattern(), value: 1 << (self.bytes() - self.size.bytes()) };
            shuffle_shape(
                contributions(self.size, self.count, source(self.count - 1, 1)),
                to,
                self.size,
                Some(only_last),
            )
        });
        b.call(kernel.with_shape(carrying_last), skipped, taken);
        to
    }

    /// Gives each lane `start + index * step`.
    pub fn ramp(self, b: &Builder, to: Loc, start: Value, step: Value) {
        let (indices, all) = (self.scratch(b), Lanes::new(self.size, self.count));
        let kernel = with_size!(self.size, T => Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, start, step| {
                let (mut first, step) = (T::wrap(start), T::wrap(step));
                for chunk in 0..self.bytes().div_ceil(CHUNK) {
                    let lanes = T::chunk(|lane| first.wrapping_add(step.wrapping_mul(lane as T)));
                    cpu.vectors.write(indices + chunk * CHUNK, lanes);
                    first = first.wrapping_add(step.wrapping_mul(T::PER_CHUNK as T));
                }
            }
        ));
        let shape = Extent::new(all).shape(InlineOp::Ramp, indices, [Operand::Unused; 3]);
        b.call(kernel.with_shape(shape), start, step);
        self.copy(b, to, indices);
    }

    /// Extends the bottom or the top half of each lane, in scratch space. These lanes are the wide ones.
    pub fn half(self, b: &Builder, from: Loc, top: bool) -> Loc {
        self.field(b, from, self.size.halved(), usize::from(top))
    }

    /// Extends one narrower element out of each lane, in scratch space.
    pub fn field(self, b: &Builder, from: Loc, size: Size, index: usize) -> Loc {
        let (all, unused) = (self.unmasked(), u64::from(self.size.bits() - size.bits()));
        let above = unused - index as u64 * u64::from(size.bits());
        if index == 0 && !self.signed {
            return all.compute(b, IntOp::And, &[from.into(), b.constant(size.ones()).into()]);
        }
        let top =
            if above == 0 { from } else { all.compute(b, IntOp::ShiftLeft, &[from.into(), b.constant(above).into()]) };
        all.compute(b, IntOp::ShiftRight, &[top.into(), b.constant(unused).into()])
    }
}
