//! Finding the active lanes, and writing only those.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, mask16x16, mask32x8, mask64x4, u8x32, u16x16, u32x8, u64x4};
use isa_core::{BLOCK, CHUNK, Chunk, Cpu, HalfChunk, InlineOp, Lane, Loc, Operand, Shape, Size, WordTest};

use crate::{Bits, Lanes};

/// [`Lanes`] with what can be worked out before the run.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub lanes: Lanes,
    /// A predicate, and the bits of its first word that make every lane active. Without one they are zero.
    predicate: Loc,
    needed: u64,
    /// The first word is not enough to tell.
    pub is_long: bool,
}

/// The lanes that are active in one execution.
#[derive(Clone, Copy)]
pub(crate) struct Active {
    pub bytes: usize,
    /// Whether [`Loc::ACTIVE`] must be consulted.
    pub masked: bool,
}

impl Extent {
    pub fn new(lanes: Lanes) -> Extent {
        let Some(mask) = lanes.mask else { return Extent { lanes, predicate: Loc(0), needed: 0, is_long: false } };
        let bits = lanes.count << mask.spacing.log2();
        Extent { lanes, predicate: mask.at, needed: mask.word_pattern() & low_bits(bits), is_long: bits > 64 }
    }

    #[inline(always)]
    pub fn starts_dense(&self, cpu: &Cpu) -> bool {
        cpu.vectors.read::<u64>(self.predicate) & self.needed == self.needed
    }

    #[inline(always)]
    pub fn is_dense(&self, cpu: &Cpu) -> bool {
        self.starts_dense(cpu) && (!self.is_long || self.all_words_set(cpu))
    }

    #[inline(always)]
    fn all_words_set(&self, cpu: &Cpu) -> bool {
        self.lanes.mask.is_none_or(|mask| {
            let bits = self.lanes.live_count(cpu) << mask.spacing.log2();
            (0..bits.div_ceil(64)).map(|word| 64 * word).all(|bit| {
                let needed = mask.word_pattern() & low_bits(bits - bit);
                cpu.vectors.read::<u64>(mask.at + bit / 8) & needed == needed
            })
        })
    }

    #[inline(always)]
    pub fn resolve<T: Lane, S: Simd>(&self, simd: S, cpu: &mut Cpu) -> Active {
        let (bytes, masked) = (self.lanes.live_count(cpu) * size_of::<T>(), !self.is_dense(cpu));
        cpu.oddities.short_vectors |= self.lanes.live_count(cpu) < self.lanes.count;
        if let Some(mask) = self.lanes.mask.as_ref().filter(|_| masked) {
            expand_out_of_line::<T, S>(simd, cpu, mask, bytes);
        }
        Active { bytes, masked }
    }

    /// A bit for each byte of the chunk at `offset` that the mask lets through. It must be packed, or spaced as the lanes.
    #[inline(always)]
    pub fn active_bytes<T: Lane, S: Simd>(&self, simd: S, cpu: &Cpu, offset: usize) -> u64 {
        let Some(mask) = self.lanes.mask else { return u64::MAX };
        let word = chunk_bits::<T>(cpu, mask, offset / CHUNK);
        if mask.spacing == T::SIZE { word } else { top_bits(simd, spread::<T, S>(simd, word)) }
    }

    /// The bytes to do, if they are whole chunks of active lanes.
    #[inline(always)]
    pub fn whole_chunks<T: Lane>(&self, cpu: &Cpu) -> Option<usize> {
        let bytes = self.lanes.live_count(cpu) * size_of::<T>();
        (bytes.is_multiple_of(CHUNK) && self.is_dense(cpu)).then_some(bytes)
    }

    /// Whether every lane is active, if one word of the predicate can tell.
    #[inline(always)]
    pub fn is_whole(&self, cpu: &Cpu) -> bool {
        self.starts_dense(cpu) && self.lanes.live_count(cpu) == self.lanes.count
    }

    /// Describes an operation on these lanes for a compiler, if it can tell cheaply that all are active.
    pub fn shape(&self, op: InlineOp, to: Loc, operands: [Operand; 3]) -> Option<Shape> {
        let lanes = self.lanes;
        let is_displaced = lanes.displacement.is_some();
        (!self.is_long).then(|| Shape {
            op,
            size: lanes.size,
            to,
            operands,
            bytes: lanes.bytes() as u32,
            vl: lanes.follows_vl.then_some(lanes.count as u64),
            predicate: lanes.mask.map(|mask| WordTest { at: mask.at, mask: self.needed, value: self.needed }),
            spacing: lanes.mask.map(|mask| mask.spacing),
            is_displaced,
        })
    }
}

#[inline(never)]
fn expand_out_of_line<T: Lane, S: Simd>(simd: S, cpu: &mut Cpu, mask: &Bits, bytes: usize) {
    simd.vectorize(
        #[inline(always)]
        || expand::<T, S>(simd, cpu, *mask, Loc::ACTIVE, bytes),
    );
}

/// Turns each bit of a mask into a lane of all ones or all zeros, a whole chunk at a time.
#[inline(always)]
pub(crate) fn expand<T: Lane, S: Simd>(simd: S, cpu: &mut Cpu, mask: Bits, to: Loc, bytes: usize) {
    for index in 0..bytes.div_ceil(CHUNK) {
        let chunk = if mask.spacing == T::SIZE {
            spread::<u8, S>(simd, chunk_bits::<T>(cpu, mask, index))
        } else if mask.spacing == Size::B {
            spread::<T, S>(simd, chunk_bits::<T>(cpu, mask, index))
        } else {
            let lanes = (bytes - index * CHUNK).min(CHUNK) / size_of::<T>();
            spread::<T, S>(simd, packed_bits(cpu, mask, index * T::PER_CHUNK, lanes))
        };
        cpu.vectors.write(to + index * CHUNK, chunk);
    }
}

/// The bits of at least `count` elements from `first` on, side by side.
#[inline(always)]
fn packed_bits(cpu: &Cpu, mask: Bits, first: usize, count: usize) -> u64 {
    let even_bits = |word: u64| {
        let runs = [0x3333_3333_3333_3333, 0x0f0f_0f0f_0f0f_0f0f, 0x00ff_00ff_00ff_00ff, 0xffff_0000_ffff, 0xffff_ffff];
        (0..runs.len()).fold(word & 0x5555_5555_5555_5555, |word, step| (word | word >> (1 << step)) & runs[step])
    };
    let halvings = mask.spacing.log2();
    (0..count).step_by(64 >> halvings).fold(0, |bits, done| {
        let word: u64 = cpu.vectors.read(mask.at + ((first + done) << halvings) / 8);
        bits | (0..halvings).fold(word, |word, _| even_bits(word)) << done
    })
}

/// The bits of a mask from a chunk on. Where they are spaced as the lanes are, each byte of a lane gets its bit.
#[inline(always)]
fn chunk_bits<T: Lane>(cpu: &Cpu, mask: Bits, index: usize) -> u64 {
    let first = (index * T::PER_CHUNK) << mask.spacing.log2();
    let word = cpu.vectors.read::<u32>(mask.at + first / 8) as u64 >> (first % 8);
    if mask.spacing == T::SIZE { (word & mask.word_pattern()).wrapping_mul((1 << size_of::<T>()) - 1) } else { word }
}

#[inline(always)]
fn spread<T: Lane, S: Simd>(simd: S, bits: u64) -> Chunk {
    macro_rules! spread {
        ($mask:ident, $vector:ident) => {
            bytemuck::cast(*$mask::from_bitmask(simd, bits).select($vector::splat(simd, !0), $vector::splat(simd, 0)))
        };
    }
    match T::SIZE {
        Size::B => spread!(mask8x32, u8x32),
        Size::H => spread!(mask16x16, u16x16),
        Size::S => spread!(mask32x8, u32x8),
        _ => spread!(mask64x4, u64x4),
    }
}

impl Active {
    /// The active bytes of the chunk at `offset`, or `None` if all are.
    #[inline(always)]
    pub fn partial(self, cpu: &Cpu, offset: usize) -> Option<Chunk> {
        let remaining = self.bytes - offset;
        if !self.masked && remaining >= CHUNK {
            return None;
        }
        let mask = if self.masked { cpu.vectors.read(Loc::ACTIVE + offset) } else { prefix(CHUNK) };
        Some(and(prefix(remaining), mask))
    }

    #[inline(always)]
    pub fn offsets(self) -> impl Iterator<Item = usize> {
        (0..self.bytes.div_ceil(CHUNK)).map(|index| index * CHUNK)
    }

    /// A short vector is read and written at its own width, or the host could not forward a store to the next load.
    #[inline(always)]
    pub fn read(self, cpu: &Cpu, at: Loc) -> Chunk {
        match self.bytes {
            ..=8 => bytemuck::cast([cpu.vectors.read::<u64>(at); 4]),
            9..=BLOCK => bytemuck::cast([cpu.vectors.read::<HalfChunk>(at); 2]),
            _ => cpu.vectors.read_halves(at),
        }
    }

    /// For one lane, or a power of two of bytes. No lane of the chunks holds anything else, so none raises a stray flag.
    #[inline(always)]
    pub fn read_repeated<T: Lane>(self, cpu: &Cpu, [a, b, c]: [Loc; 3]) -> [Chunk; 3] {
        if self.bytes < 8 {
            let lanes: [T; 3] = [cpu.vectors.read(a), cpu.vectors.read(b), cpu.vectors.read(c)];
            return [T::chunk(|_| lanes[0]), T::chunk(|_| lanes[1]), T::chunk(|_| lanes[2])];
        }
        [self.read(cpu, a), self.read(cpu, b), self.read(cpu, c)]
    }

    #[inline(always)]
    pub fn write(self, cpu: &mut Cpu, to: Loc, offset: usize, chunk: Chunk) {
        if self.bytes > BLOCK {
            return write_lanes(cpu, to + offset, chunk, self.partial(cpu, offset));
        }
        let merged = match self.partial(cpu, 0) {
            Some(mask) if self.masked || !self.bytes.is_multiple_of(8) => blend(mask, chunk, self.read(cpu, to)),
            _ => chunk,
        };
        if self.bytes <= 8 {
            cpu.vectors.write(to, u64::of(&merged, 0));
        } else {
            cpu.vectors.write(to, bytemuck::cast::<Chunk, [HalfChunk; 2]>(merged)[0]);
        }
    }
}

#[inline(always)]
pub(crate) fn write_lanes(cpu: &mut Cpu, to: Loc, chunk: Chunk, partial: Option<Chunk>) {
    match partial {
        None => cpu.vectors.write(to, chunk),
        Some(mask) => cpu.vectors.write(to, blend(mask, chunk, cpu.vectors.read(to))),
    }
}

/// A chunk whose first `bytes` bytes are all ones.
#[inline(always)]
pub(crate) fn prefix(bytes: usize) -> Chunk {
    static ONES_THEN_ZEROS: [[u8; CHUNK]; 2] = [[!0; CHUNK], [0; CHUNK]];
    bytemuck::pod_read_unaligned(&ONES_THEN_ZEROS.as_flattened()[CHUNK - bytes.min(CHUNK)..][..CHUNK])
}

#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

#[inline(always)]
pub(crate) fn and(a: Chunk, b: Chunk) -> Chunk {
    u64::chunk(|index| u64::of(&a, index) & u64::of(&b, index))
}

#[inline(always)]
pub(crate) fn blend(mask: Chunk, set: Chunk, clear: Chunk) -> Chunk {
    u64::chunk(|index| u64::of(&mask, index) & u64::of(&set, index) | !u64::of(&mask, index) & u64::of(&clear, index))
}

#[inline(always)]
pub(crate) fn top_bits<S: Simd>(simd: S, chunk: Chunk) -> u64 {
    fearless_simd::i8x32::simd_from(simd, bytemuck::cast::<_, [i8; CHUNK]>(chunk)).simd_lt(0).to_bitmask()
}

/// Whether any active lane of a chunk of masks is set.
#[inline(always)]
pub(crate) fn any_active<S: Simd>(simd: S, masks: Chunk, partial: Option<Chunk>) -> bool {
    top_bits(simd, partial.map_or(masks, |active| and(active, masks))) != 0
}
