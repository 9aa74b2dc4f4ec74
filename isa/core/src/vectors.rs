//! One array of bytes for every vector, predicate and matrix register, so that all kernels address them alike.

use std::ops::Add;

use bytemuck::Pod;

use crate::Size;

/// Kernels work on this many bytes at a time, and may read that far past the end of an operand.
pub const CHUNK: usize = 32;
/// Hosts shuffle bytes within this many.
pub const BLOCK: usize = 16;

/// A host vector type, because the compiler takes an array of bytes apart into its bytes.
#[cfg(target_arch = "x86_64")]
pub type Chunk = std::arch::x86_64::__m256i;
#[cfg(target_arch = "aarch64")]
pub type Chunk = std::arch::aarch64::uint8x16x2_t;
#[cfg(target_arch = "x86_64")]
pub type HalfChunk = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
pub type HalfChunk = std::arch::aarch64::uint8x16_t;

/// An integer that is one element of a vector.
pub trait Lane: Pod + Send + Sync {
    const SIZE: Size = Size::from_log2(size_of::<Self>().ilog2());
    const PER_CHUNK: usize = CHUNK / size_of::<Self>();
    type Chunk: Pod + AsRef<[Self]> + AsMut<[Self]>;

    fn wrap(value: u64) -> Self;
    /// Sign-extends a signed type.
    fn extend(self) -> u64;

    #[inline(always)]
    fn mask(set: bool) -> Self {
        Self::wrap(u64::from(set).wrapping_neg())
    }

    /// A chunk whose lanes are computed one by one, in a form that compilers vectorise.
    #[inline(always)]
    fn chunk(mut lane: impl FnMut(usize) -> Self) -> Chunk {
        let mut chunk: Self::Chunk = bytemuck::Zeroable::zeroed();
        for index in 0..Self::PER_CHUNK {
            chunk.as_mut()[index] = lane(index);
        }
        bytemuck::cast(chunk)
    }

    #[inline(always)]
    fn of(chunk: &Chunk, index: usize) -> Self {
        bytemuck::cast_ref::<Chunk, Self::Chunk>(chunk).as_ref()[index]
    }
}

macro_rules! lanes {
    ($($int:ty),*) => {$(
        impl Lane for $int {
            type Chunk = [$int; CHUNK / size_of::<$int>()];

            #[inline(always)]
            fn wrap(value: u64) -> Self {
                value as $int
            }

            #[inline(always)]
            fn extend(self) -> u64 {
                self as u64
            }
        }
    )*};
}
lanes!(u8, u16, u32, u64, i8, i16, i32, i64);

/// A byte offset into the [`VectorFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loc(pub u32);

impl Loc {
    /// Z0-Z31 or v0-v31, packed at the current length so that a register group is contiguous.
    pub const REGISTERS: Loc = Loc(0);
    /// P0-P15 and FFR, `PREDICATE_STRIDE` apart. The bits beyond the current length stay zero.
    pub const PREDICATES: Loc = Loc(0x4000);
    pub const PREDICATE_STRIDE: usize = 32;
    pub const ZT0: Loc = Loc(0x4280);
    /// A kernel's scalar operand, repeated over one chunk.
    pub const SCALAR: Loc = Loc(0x42c0);
    /// The active lanes of the running kernel, as bytes of all ones or all zeros.
    pub const ACTIVE: Loc = Loc(0x4300);
    /// Intermediate results, which live only within one instruction.
    pub const SCRATCH: Loc = Loc(0x6380);
    /// The ZA array, row after row.
    pub const ZA: Loc = Loc(0x10000);
    pub const ZA_BYTES: u32 = 0x10000;
}

impl Add<usize> for Loc {
    type Output = Loc;

    #[inline(always)]
    fn add(self, bytes: usize) -> Loc {
        Loc(self.0.wrapping_add(bytes as u32))
    }
}

const SPAN: usize = 0x20000;
/// Room for the last row of a tile to be as long as the distance between rows.
const MARGIN: usize = 4096;

/// Offsets wrap at `SPAN`, and a margin follows it, which lets the compiler drop the bounds checks of small accesses.
#[repr(C, align(64))]
pub struct VectorFile([u8; SPAN + MARGIN]);

impl Default for VectorFile {
    fn default() -> Self {
        VectorFile([0; _])
    }
}

impl VectorFile {
    #[inline(always)]
    pub fn bytes(&self, at: Loc, len: usize) -> &[u8] {
        &self.0[at.0 as usize % SPAN..][..len]
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self, at: Loc, len: usize) -> &mut [u8] {
        &mut self.0[at.0 as usize % SPAN..][..len]
    }

    /// The `len` bytes of a vector, and ZA from `in_za` on.
    #[inline(always)]
    pub fn vector_and_za(&mut self, vector: Loc, len: usize, in_za: Loc) -> (&mut [u8], &mut [u8]) {
        let (before, za) = self.0.split_at_mut(in_za.0 as usize);
        (&mut before[vector.0 as usize..][..len], za)
    }

    #[inline(always)]
    pub fn read<T: Pod>(&self, at: Loc) -> T {
        // Reading through a `Result`, as `pod_read_unaligned` does, makes the compiler take a byte array apart.
        let mut value = T::zeroed();
        bytemuck::bytes_of_mut(&mut value).copy_from_slice(self.bytes(at, size_of::<T>()));
        value
    }

    /// Compiled code writes in halves, and a host cannot forward two stores to one load.
    #[inline(always)]
    pub fn read_halves(&self, at: Loc) -> Chunk {
        bytemuck::cast([self.read::<HalfChunk>(at), self.read(at + BLOCK)])
    }

    #[inline(always)]
    pub fn write<T: Pod>(&mut self, at: Loc, value: T) {
        self.bytes_mut(at, size_of::<T>()).copy_from_slice(bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub fn copy(&mut self, to: Loc, from: Loc, len: usize) {
        let from = from.0 as usize;
        self.0.copy_within(from..from + len, to.0 as usize);
    }

    /// Copies `len` bytes, rounded up to whole chunks.
    #[inline(always)]
    pub fn copy_chunks(&mut self, to: Loc, from: Loc, len: usize) {
        for chunk in 0..len.div_ceil(CHUNK) {
            self.write(to + chunk * CHUNK, self.read::<Chunk>(from + chunk * CHUNK));
        }
    }

    /// Repeats the 64 bits of `pattern`.
    #[inline]
    pub fn fill(&mut self, to: Loc, len: usize, pattern: u64) {
        let (pattern, (words, rest)) = (pattern.to_le_bytes(), self.bytes_mut(to, len).as_chunks_mut());
        words.fill(pattern);
        rest.copy_from_slice(&pattern[..rest.len()]);
    }

    /// Element `index` of the vector at `at`, zero-extended.
    #[inline(always)]
    pub fn lane(&self, at: Loc, size: Size, index: usize) -> u64 {
        let at = at + (index << size.log2());
        match size {
            Size::B => self.read::<u8>(at).into(),
            Size::H => self.read::<u16>(at).into(),
            Size::S => self.read::<u32>(at).into(),
            Size::D | Size::Q => self.read(at),
        }
    }

    #[inline(always)]
    pub fn set_lane(&mut self, at: Loc, size: Size, index: usize, value: u64) {
        let at = at + (index << size.log2());
        match size {
            Size::B => self.write(at, value as u8),
            Size::H => self.write(at, value as u16),
            Size::S => self.write(at, value as u32),
            Size::D => self.write(at, value),
            Size::Q => self.write(at, u128::from(value)),
        }
    }

    #[inline(always)]
    pub fn bit(&self, at: Loc, index: usize) -> bool {
        self.read::<u8>(at + index / 8) >> (index % 8) & 1 != 0
    }

    #[inline(always)]
    pub fn set_bit(&mut self, at: Loc, index: usize, value: bool) {
        let others = self.read::<u8>(at + index / 8) & !(1 << (index % 8));
        self.write(at + index / 8, others | u8::from(value) << (index % 8));
    }
}
