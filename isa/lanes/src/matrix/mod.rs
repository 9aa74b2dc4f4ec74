//! Outer products into a tile.

mod arithmetic;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u8x32, u64x4};
use isa_core::float::{Env, FloatOp, Format};
use isa_core::{BLOCK, Builder, CHUNK, Chunk, Cpu, HalfChunk, Kernel, Lane, Loc, Reg, SimdKernel, Size};

use self::arithmetic::{Accumulate, ByLane, ByteQuads, Doubles, HalfPairs, ShortQuads, Singles};
use crate::active::{Extent, and, expand, prefix, write_lanes};
use crate::float::bfloat_dot;
use crate::map::Map;
use crate::scalar::Int;
use crate::{Bits, Lanes, with_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// Operands of this format. If the tile's elements are wider, each takes the dot product of a pair.
    Float(Format),
    /// Each element takes a dot product of as many operands as fill it; rows and columns have their own signedness.
    Integer { signed: [bool; 2] },
    /// Counts the bits that agree.
    MatchingBits,
    /// Adds the row's element, or else the column's.
    Broadcast { from_rows: bool },
}

/// Updates a square of a tile from one vector along its rows and one along its columns.
#[derive(Clone, Copy, Debug)]
pub struct OuterProduct {
    pub product: Product,
    pub subtract: bool,
    pub tile: Loc,
    pub row_stride: usize,
    /// The elements of one row.
    pub row: Lanes,
    pub operand_size: Size,
    /// For rows and for columns: the vector, and the predicate if there is one.
    pub operands: [(Loc, Option<Loc>); 2],
}

struct TileKernel<A> {
    outer: OuterProduct,
    extents: [Extent; 2],
    /// Room for the two masks, and for the two halves of the prepared rows or what `careful_row` takes.
    scratch: [Loc; 4],
    /// Flips the sign of each floating-point row operand.
    negation: u64,
    /// A whole tile at 512 bits, which is what chips have.
    is_usual: bool,
    /// Updates one row under any controls. It takes the row's operand and its distance from the first row.
    careful_row: Option<Kernel>,
    arithmetic: A,
}

/// Notes the lanes that are NaNs when read as singles. A double NaN has one in its top half.
#[inline(always)]
fn note_nans<A: Accumulate, S: Simd>(simd: S, seen: &mut mask32x8<S>, sum: Chunk) {
    if A::NANS.is_some() {
        let singles = f32x8::load_array(simd, bytemuck::cast(sum));
        *seen |= singles.simd_ne(singles);
    }
}

#[inline(always)]
fn repeated<T: Lane, S: Simd>(simd: S, cpu: &Cpu, at: Loc) -> Chunk {
    match T::SIZE {
        Size::D => bytemuck::cast(*u64x4::splat(simd, cpu.vectors.read(at))),
        _ => bytemuck::cast(*i32x8::splat(simd, cpu.vectors.read(at))),
    }
}

/// The bytes of each row that the usual loop does at once.
const STRIP: usize = 2 * CHUNK;
const LONGEST_ROW: usize = 256;

impl<A: Accumulate> TileKernel<A> {
    #[inline(always)]
    fn prepared_rows<S: Simd>(&self, simd: S, operands: Chunk, mask: Chunk) -> [Chunk; 2] {
        let negation = if A::NEGATES { self.negation } else { 0 };
        self.arithmetic.prepare(simd, and(u64::chunk(|index| u64::of(&operands, index) ^ negation), mask), true)
    }

    /// One strip of one row. Each half of `rows` holds the operands of a whole block.
    #[inline(always)]
    fn update_row<S: Simd, const ROW: usize>(
        &self,
        simd: S,
        strip: &mut [u8],
        rows: [Chunk; 2],
        columns: [[Chunk; 2]; 2],
        seen: &mut mask32x8<S>,
    ) {
        let size = size_of::<A::Lane>();
        let bytes = u8x32::from_fn(simd, |byte| (ROW * size + byte % size) as u8);
        let mut operands = rows;
        for chunk in &mut operands {
            *chunk = bytemuck::cast(*u8x32::load_array(simd, bytemuck::cast(*chunk)).swizzle_dyn_within_blocks(bytes));
        }
        for (half, columns) in [(0, columns[0]), (CHUNK, columns[1])] {
            let elements = &mut strip[half..][..CHUNK];
            let sum = self.arithmetic.accumulate(simd, bytemuck::pod_read_unaligned(elements), operands, columns);
            elements.copy_from_slice(bytemuck::bytes_of(&sum));
            note_nans::<A, S>(simd, seen, sum);
        }
    }

    /// Every element is active, and rows are whole strips.
    #[inline(always)]
    fn update_all<S: Simd, const CHUNKS: usize>(&self, simd: S, cpu: &mut Cpu, row_stride: usize) {
        let (bytes, mut seen) = (CHUNKS * CHUNK, mask32x8::from_bitmask(simd, 0));
        for strip in 0..bytes / STRIP {
            let (columns, count) = (self.outer.operands[1].0 + strip * STRIP, bytes / size_of::<A::Lane>());
            let left = self.arithmetic.prepare(simd, cpu.vectors.read(columns), false);
            let right = self.arithmetic.prepare(simd, cpu.vectors.read(columns + CHUNK), false);
            let per_block = BLOCK / size_of::<A::Lane>();
            for block in 0..count / per_block {
                // Both halves hold the block, because hosts broadcast fastest within a half.
                let operands = cpu.vectors.read::<HalfChunk>(self.outer.operands[0].0 + block * BLOCK);
                let rows = self.prepared_rows(simd, bytemuck::cast([operands; 2]), prefix(CHUNK));
                let start = self.outer.tile + (strip * STRIP + block * per_block * row_stride);
                let tile = cpu.vectors.bytes_mut(start, per_block * row_stride);
                // The compiler would not unroll a loop over the rows, and so miss their constant shuffles.
                let columns = [left, right];
                self.update_row::<S, 0>(simd, tile, rows, columns, &mut seen);
                self.update_row::<S, 1>(simd, &mut tile[row_stride..], rows, columns, &mut seen);
                if per_block == 4 {
                    self.update_row::<S, 2>(simd, &mut tile[2 * row_stride..], rows, columns, &mut seen);
                    self.update_row::<S, 3>(simd, &mut tile[3 * row_stride..], rows, columns, &mut seen);
                }
            }
        }
        self.settle_nans(cpu, seen.to_bitmask(), true);
    }

    #[inline(always)]
    fn update_active<S: Simd>(&self, simd: S, cpu: &mut Cpu) {
        let OuterProduct { tile, row_stride, row, operands: [(rows, _), (columns, _)], .. } = self.outer;
        let ([row_mask, column_mask, first, second], mut seen) = (self.scratch, mask32x8::from_bitmask(simd, 0));
        let offsets = (0..row.bytes().div_ceil(CHUNK)).map(|chunk| chunk * CHUNK);
        for offset in offsets.clone() {
            let prepared =
                self.prepared_rows(simd, cpu.vectors.read(rows + offset), cpu.vectors.read(row_mask + offset));
            cpu.vectors.write(first + offset, prepared[0]);
            cpu.vectors.write(second + offset, prepared[1]);
        }
        for offset in offsets {
            let active_columns = and(cpu.vectors.read(column_mask + offset), prefix(row.bytes() - offset));
            let prepared =
                self.arithmetic.prepare(simd, and(cpu.vectors.read(columns + offset), active_columns), false);
            for index in 0..row.count {
                let (at, lane) = (tile + (index * row_stride + offset), index * size_of::<A::Lane>());
                let row_operands =
                    [repeated::<A::Lane, S>(simd, cpu, first + lane), repeated::<A::Lane, S>(simd, cpu, second + lane)];
                let sum = self.arithmetic.accumulate(simd, cpu.vectors.read(at), row_operands, prepared);
                // An element changes if any of its products has both operands active.
                let active_row = cpu.vectors.read::<A::Lane>(row_mask + lane).extend();
                let active = |index| A::Lane::mask(A::Lane::of(&active_columns, index).extend() & active_row != 0);
                write_lanes(cpu, at, sum, Some(A::Lane::chunk(active)));
                note_nans::<A, S>(simd, &mut seen, sum);
            }
        }
        self.settle_nans(cpu, seen.to_bitmask(), false);
    }

    #[inline(always)]
    fn settle_nans(&self, cpu: &mut Cpu, seen: u64, dense: bool) {
        let top_halves = if A::Lane::SIZE == Size::D { 0xaa } else { 0xff };
        if let Some(format) = A::NANS.filter(|_| seen & top_halves != 0) {
            self.replace_nans(cpu, format, dense);
        }
    }

    /// Whether the floating-point controls, or a tile of 16-bit elements, mean that each result must be examined.
    #[inline(always)]
    fn needs_care(&self, cpu: &Cpu) -> bool {
        A::NANS.is_some()
            && (self.outer.row.size == Size::H || cpu[Reg::FLOAT_ENV] & (Env::ROUNDING | Env::FLUSHES) != 0)
    }

    #[inline(never)]
    fn run_any<S: Simd>(&self, simd: S, cpu: &mut Cpu) {
        let dense = self.extents.iter().all(|extent| extent.is_dense(cpu)) && !self.needs_care(cpu);
        let OuterProduct { row, operand_size, row_stride, .. } = self.outer;
        simd.vectorize(
            #[inline(always)]
            || {
                match row.bytes() {
                    128 if dense => return self.update_all::<S, 4>(simd, cpu, row_stride),
                    LONGEST_ROW if dense => return self.update_all::<S, 8>(simd, cpu, row_stride),
                    _ => {}
                }
                for (extent, &to) in self.extents.iter().zip(&self.scratch) {
                    match extent.lanes.mask {
                        Some(mask) => with_size!(operand_size, T => expand::<T, S>(simd, cpu, mask, to, row.bytes())),
                        None => cpu.vectors.bytes_mut(to, row.bytes()).fill(!0),
                    }
                }
                match self.careful_row.as_ref().filter(|_| self.needs_care(cpu)) {
                    Some(careful_row) => self.update_carefully(cpu, careful_row),
                    None => self.update_active(simd, cpu),
                }
            },
        );
    }

    #[inline(never)]
    fn update_carefully(&self, cpu: &mut Cpu, careful_row: &Kernel) {
        let OuterProduct { row_stride, row: Lanes { size, count, .. }, operands: [rows, columns], .. } = self.outer;
        let ([row_masks, column_masks, active_columns, changing], mut last_mask) = (self.scratch, 0);
        for row in 0..count {
            let row_mask = cpu.vectors.lane(row_masks, size, row);
            if row_mask == 0 {
                continue;
            }
            if std::mem::replace(&mut last_mask, row_mask) != row_mask {
                for column in 0..count {
                    let mask = cpu.vectors.lane(column_masks, size, column);
                    cpu.vectors.set_lane(
                        active_columns,
                        size,
                        column,
                        cpu.vectors.lane(columns.0, size, column) & mask,
                    );
                    cpu.vectors.set_bit(changing, column, mask & row_mask != 0);
                }
            }
            let operand = (cpu.vectors.lane(rows.0, size, row) ^ self.negation) & row_mask;
            careful_row.call(cpu, operand, (row * row_stride) as u64).expect("arithmetic cannot fault");
        }
    }

    #[cold]
    fn replace_nans(&self, cpu: &mut Cpu, format: Format, dense: bool) {
        let OuterProduct { tile, row_stride, row: Lanes { size, count, .. }, .. } = self.outer;
        for (row, column) in (0..count).flat_map(|row| (0..count).map(move |column| (row, column))) {
            let (at, [row_masks, column_masks, ..]) = (tile + row * row_stride, self.scratch);
            let is_active =
                || cpu.vectors.lane(row_masks, size, row) & cpu.vectors.lane(column_masks, size, column) != 0;
            if cpu.vectors.lane(at, size, column) & (size.sign_bit() - 1) > format.infinity() && (dense || is_active())
            {
                cpu.vectors.set_lane(at, size, column, format.default_nan());
            }
        }
    }
}

impl<A: Accumulate> SimdKernel for TileKernel<A> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let starts_dense = self.extents[0].starts_dense(cpu) & self.extents[1].starts_dense(cpu);
        if self.is_usual & starts_dense && !self.needs_care(cpu) {
            self.update_all::<S, 2>(simd, cpu, STRIP * size_of::<A::Lane>());
        } else {
            self.run_any(simd, cpu);
        }
    }
}

impl OuterProduct {
    pub fn emit(self, b: &Builder) {
        let OuterProduct { product, subtract, row, operand_size, .. } = self;
        macro_rules! by_lane {
            ($T:ty, $closure:expr) => {
                self.kernel(
                    b,
                    ByLane::<$T, _>(
                        #[inline(always)]
                        $closure,
                        std::marker::PhantomData,
                    ),
                )
            };
        }
        macro_rules! summing {
            ($T:ty, |$a:ident, $b:ident| $term:expr) => {
                by_lane!($T, move |sum: $T, $a: $T, $b: $T| if subtract {
                    sum.wrapping_sub($term)
                } else {
                    sum.wrapping_add($term)
                })
            };
        }
        let kernel = match (product, row.size) {
            (Product::Float(Format::Double), _) => self.kernel(b, Doubles),
            (Product::Float(Format::Half), Size::S) => self.kernel(b, HalfPairs),
            (Product::Float(Format::BFloat), Size::S) => self.kernel(b, ByLane(bfloat_dot, std::marker::PhantomData)),
            (Product::Float(_), _) => self.kernel(b, Singles),
            (Product::Integer { signed: [true, true] }, Size::D) => self.kernel(b, ShortQuads { subtract }),
            (Product::Integer { signed }, Size::D) => summing!(u64, |a, b| a.dot(b, 4, signed)),
            (Product::Integer { signed }, _) if operand_size == Size::H => summing!(u32, |a, b| a.dot(b, 2, signed)),
            (Product::Integer { signed: signed @ [true, true] }, _) if !subtract => {
                self.kernel(b, ByteQuads::<true> { signed, subtract })
            }
            (Product::Integer { signed }, _) => self.kernel(b, ByteQuads::<false> { signed, subtract }),
            (Product::MatchingBits, _) => summing!(u32, |a, b| (a ^ b).count_zeros()),
            (Product::Broadcast { from_rows }, Size::D) => summing!(u64, |a, b| if from_rows { a } else { b }),
            (Product::Broadcast { from_rows }, _) => summing!(u32, |a, b| if from_rows { a } else { b }),
        };
        b.call(kernel, 0, 0);
    }

    fn kernel(self, b: &Builder, arithmetic: impl Accumulate) -> Kernel {
        let (lanes, spacing) = (Lanes::filling(self.operand_size, self.row.bytes()), self.operand_size);
        let extents = self.operands.map(|(_, mask)| Extent::new(lanes.masked(mask.map(|at| Bits { at, spacing }))));
        let is_usual = self.row.bytes() == STRIP && self.row_stride == STRIP * self.row.size.bytes();
        let negates = self.subtract && matches!(self.product, Product::Float(_));
        let negation = if negates { spacing.replicate(spacing.sign_bit()) } else { 0 };
        let scratch = [(); 4].map(|()| lanes.scratch(b));
        let careful_row = self.careful_row(b, scratch[2], scratch[3]);
        Kernel::simd(TileKernel { outer: self, extents, scratch, negation, is_usual, careful_row, arithmetic })
    }

    /// `changing` has a bit for each element of the row that is to be updated.
    fn careful_row(self, b: &Builder, columns: Loc, changing: Loc) -> Option<Kernel> {
        let Product::Float(format) = self.product else { return None };
        let sources = [self.tile.into(), b.constant(0).into(), columns.into()];
        let map = Map::new(b, self.row.masked(Some(Bits::packed(changing))), self.tile, &sources);
        if format.size() == self.row.size {
            map.float_kernel(FloatOp::MUL_ADD.on(format).silently())
        } else {
            Some(map.half_dot_kernel(true))
        }
    }
}
