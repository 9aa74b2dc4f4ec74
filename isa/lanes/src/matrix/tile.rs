//! The loop over a tile, a strip of columns and a block of rows at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask8x64, u8x16, u32x16, u64x8};
use isa_core::float::{Env, Format};
use isa_core::{BLOCK, Cpu, Kernel, Lane, Loc, Reg, SimdKernel, Size};

use super::OuterProduct;
use super::arithmetic::{Accumulate, STRIP, Strip};
use crate::active::low_bits;
use crate::{Bits, Lanes};

/// Which of the two operands.
const ROWS: usize = 0;
const COLUMNS: usize = 1;
/// In a vector of 2,048 bits.
const MOST_STRIPS: usize = 256 / STRIP;

pub struct TileKernel<A> {
    outer: OuterProduct,
    /// The bits of a predicate's word that belong to operands.
    pattern: u64,
    /// The two predicates, and the bits of their words that make every operand active. Without any, no bits.
    predicates: ([Loc; 2], u64),
    /// Flips the sign of each floating-point row operand.
    negation: u64,
    /// A whole tile at 512 bits, which is what chips have, and of elements that hosts have.
    is_usual: bool,
    careful: Option<CarefulRow>,
    /// The whole product, for when flushing to zero is the only unusual control.
    pub flushing: Option<Kernel>,
    arithmetic: A,
}

/// Updates one row under any floating-point controls.
pub struct CarefulRow {
    /// It takes the row's operand and its distance from the first row.
    pub kernel: Kernel,
    /// Where it finds the active columns, and a bit for each element that is to change.
    pub columns: Loc,
    pub changing: Loc,
}

/// Operands, prepared, and their active bytes.
#[derive(Clone, Copy)]
struct Operands<S: Simd> {
    parts: [Strip<S>; 2],
    active: Strip<S>,
}

impl<A: Accumulate> TileKernel<A> {
    pub fn new(outer: OuterProduct, negates: bool, careful: Option<CarefulRow>, arithmetic: A) -> Self {
        let (size, row) = (outer.operand_size, outer.row);
        let negation = if negates { size.replicate(size.sign_bit()) } else { 0 };
        let is_usual = row.bytes() == STRIP && row.size > Size::H && outer.row_stride == STRIP * row.size.bytes();
        let pattern = Bits { at: Loc(0), spacing: size }.word_pattern();
        let predicates = match outer.operands.map(|(_, predicate)| predicate) {
            [Some(rows), Some(columns)] => ([rows, columns], pattern),
            [Some(only), None] | [None, Some(only)] => ([only; 2], pattern),
            [None, None] => ([Loc::PREDICATES; 2], 0),
        };
        TileKernel { outer, pattern, predicates, negation, is_usual, careful, flushing: None, arithmetic }
    }

    /// A bit for each active byte of an operand, from `offset` to the end of its strip.
    #[inline(always)]
    fn active_bytes(&self, cpu: &Cpu, operand: usize, offset: usize) -> u64 {
        let (start, bytes) = (offset / STRIP * STRIP, self.outer.row.bytes());
        let word = self.outer.operands[operand].1.map_or(u64::MAX, |at| cpu.vectors.read(at + start / 8));
        let spread = (word & self.pattern).wrapping_mul(low_bits(self.outer.operand_size.bytes()));
        (spread & low_bits(bytes - start)) >> (offset - start)
    }

    #[inline(always)]
    fn is_dense(&self, cpu: &Cpu, strip: usize) -> bool {
        let ([rows, columns], needed) = self.predicates;
        cpu.vectors.read::<u64>(rows + 8 * strip) & cpu.vectors.read::<u64>(columns + 8 * strip) & needed == needed
    }

    #[inline(always)]
    fn prepare<S: Simd, const DENSE: bool>(&self, values: Strip<S>, bits: u64, is_row: bool) -> Operands<S> {
        let (simd, negation) = (values.simd, if is_row && !A::SUBTRACTS_ITSELF { self.negation } else { 0 });
        let active = mask8x64::from_bitmask(simd, bits).select(Strip::splat(simd, !0), Strip::splat(simd, 0));
        let values: Strip<S> = (values.bitcast::<u64x8<S>>() ^ negation).bitcast();
        Operands { parts: self.arithmetic.prepare(if DENSE { values } else { values & active }, is_row), active }
    }

    /// One strip of one row. Each block of `rows` holds the operands of the same few rows.
    #[inline(always)]
    fn update_row<S: Simd, const DENSE: bool, const ROW: usize>(
        &self,
        strip: &mut [u8],
        rows: Operands<S>,
        columns: Operands<S>,
        total: &mut f32x16<S>,
    ) {
        let (simd, size) = (rows.active.simd, size_of::<A::Lane>());
        let own = Strip::from_fn(simd, |byte| (ROW * size + byte % size) as u8);
        let row = [rows.parts[0].swizzle_dyn_within_blocks(own), rows.parts[1].swizzle_dyn_within_blocks(own)];
        let old = Strip::from_slice(simd, &strip[..STRIP]);
        let mut sum = self.arithmetic.accumulate(old, row, columns.parts);
        if !DENSE {
            // An element changes if any of its products has both operands active.
            let shared = rows.active.swizzle_dyn_within_blocks(own) & columns.active;
            sum = match A::Lane::SIZE {
                Size::D => {
                    shared.bitcast::<u64x8<S>>().simd_eq(0).select(old.bitcast::<u64x8<S>>(), sum.bitcast()).bitcast()
                }
                _ => {
                    shared.bitcast::<u32x16<S>>().simd_eq(0).select(old.bitcast::<u32x16<S>>(), sum.bitcast()).bitcast()
                }
            };
        }
        sum.store_slice(&mut strip[..STRIP]);
        if A::NANS.is_some() {
            *total += sum.bitcast::<f32x16<S>>();
        }
    }

    /// With `DENSE`, every element is active and rows are whole strips.
    #[inline(always)]
    fn update<S: Simd, const DENSE: bool>(&self, simd: S, cpu: &mut Cpu, bytes: usize, row_stride: usize) {
        let ([(rows, _), (columns, _)], mut totals) = (self.outer.operands, [f32x16::splat(simd, -0.0); 4]);
        let (per_block, blocks) = (BLOCK / size_of::<A::Lane>(), bytes.div_ceil(BLOCK));
        let mut active_rows = [u64::MAX; MOST_STRIPS];
        for (strip, bits) in active_rows.iter_mut().enumerate().take(if DENSE { 0 } else { bytes.div_ceil(STRIP) }) {
            *bits = self.active_bytes(cpu, ROWS, strip * STRIP);
        }
        for offset in (0..bytes.div_ceil(STRIP)).map(|strip| strip * STRIP) {
            let bits = if DENSE { u64::MAX } else { self.active_bytes(cpu, COLUMNS, offset) };
            let columns = self.prepare::<S, DENSE>(
                Strip::from_slice(simd, cpu.vectors.bytes(columns + offset, STRIP)),
                bits,
                false,
            );
            // Checked once, so that the rows need no addresses of their own.
            let (rows, strips) = cpu.vectors.vector_and_za(rows, blocks * BLOCK, self.outer.tile + offset);
            let strips = &mut strips[..(blocks * per_block - 1) * row_stride + STRIP];
            for block in 0..blocks {
                let first = block * BLOCK;
                let bits = if DENSE { u16::MAX } else { (active_rows[first / STRIP] >> (first % STRIP)) as u16 };
                if bits == 0 {
                    continue;
                }
                // Hosts broadcast fastest within a block.
                let values = Strip::block_splat(u8x16::from_slice(simd, &rows[first..first + BLOCK]));
                let rows = self.prepare::<S, DENSE>(values, Size::H.replicate(bits.into()), true);
                let tile = &mut strips[block * per_block * row_stride..];
                // The compiler would not unroll a loop over the rows, and so miss their constant shuffles.
                self.update_row::<S, DENSE, 0>(tile, rows, columns, &mut totals[0]);
                self.update_row::<S, DENSE, 1>(&mut tile[row_stride..], rows, columns, &mut totals[1]);
                if per_block == 4 {
                    self.update_row::<S, DENSE, 2>(&mut tile[2 * row_stride..], rows, columns, &mut totals[2]);
                    self.update_row::<S, DENSE, 3>(&mut tile[3 * row_stride..], rows, columns, &mut totals[3]);
                }
            }
        }
        // Any NaN spreads to the total, and a double NaN has a single one in its top half.
        let total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
        let top_halves = if A::Lane::SIZE == Size::D { 0xaaaa } else { 0xffff };
        if let Some(format) = A::NANS.filter(|_| total.simd_ne(total).to_bitmask() & top_halves != 0) {
            self.replace_nans(cpu, format);
        }
    }

    /// Whether the floating-point controls, or a tile of 16-bit elements, mean that each result must be examined.
    #[inline(always)]
    fn needs_care(&self, cpu: &Cpu) -> bool {
        self.has_unusual_controls(cpu) || A::NANS.is_some() && self.outer.row.size == Size::H
    }

    #[inline(always)]
    fn has_unusual_controls(&self, cpu: &Cpu) -> bool {
        cpu[Reg::FLOAT_ENV] & A::UNFIT_FOR != 0
    }

    #[inline(never)]
    fn run_any<S: Simd>(&self, simd: S, cpu: &mut Cpu) {
        if let Some(flushing) = self.flushing.as_ref().filter(|_| cpu[Reg::FLOAT_ENV] & A::UNFIT_FOR == Env::FLUSH) {
            flushing.call(cpu, 0, 0).expect("arithmetic cannot fault");
            return;
        }
        if let Some(careful) = self.careful.as_ref().filter(|_| self.needs_care(cpu)) {
            return self.update_carefully(cpu, careful);
        }
        let (bytes, row_stride) = (self.outer.row.bytes(), self.outer.row_stride);
        let is_dense = bytes >= STRIP && (0..bytes / STRIP).all(|strip| self.is_dense(cpu, strip));
        simd.vectorize(
            #[inline(always)]
            || match is_dense {
                true => self.update::<S, true>(simd, cpu, bytes, row_stride),
                false if self.is_usual => self.update::<S, false>(simd, cpu, STRIP, STRIP * size_of::<A::Lane>()),
                false => self.update::<S, false>(simd, cpu, bytes, row_stride),
            },
        );
    }

    /// The active bytes of the operands that one row or column takes, as all ones.
    fn lane_mask(&self, cpu: &Cpu, operand: usize, index: usize) -> u64 {
        let bytes = self.outer.row.size.bytes();
        let bits = self.active_bytes(cpu, operand, index * bytes);
        (0..bytes).map(|byte| (bits >> byte & 1) * (0xff << (8 * byte))).sum()
    }

    #[inline(never)]
    fn update_carefully(&self, cpu: &mut Cpu, CarefulRow { kernel, columns: active_columns, changing }: &CarefulRow) {
        let OuterProduct { row_stride, row: Lanes { size, count, .. }, operands: [rows, columns], .. } = self.outer;
        let mut last_mask = 0;
        for row in 0..count {
            let row_mask = self.lane_mask(cpu, ROWS, row);
            if row_mask == 0 {
                continue;
            }
            if std::mem::replace(&mut last_mask, row_mask) != row_mask {
                for column in 0..count {
                    let mask = self.lane_mask(cpu, COLUMNS, column);
                    let operand = cpu.vectors.lane(columns.0, size, column) & mask;
                    cpu.vectors.set_lane(*active_columns, size, column, operand);
                    cpu.vectors.set_bit(*changing, column, mask & row_mask != 0);
                }
            }
            let operand = (cpu.vectors.lane(rows.0, size, row) ^ self.negation) & row_mask;
            kernel.call(cpu, operand, (row * row_stride) as u64).expect("arithmetic cannot fault");
        }
    }

    #[cold]
    fn replace_nans(&self, cpu: &mut Cpu, format: Format) {
        let OuterProduct { tile, row_stride, row: Lanes { size, count, .. }, .. } = self.outer;
        for (row, column) in (0..count).flat_map(|row| (0..count).map(move |column| (row, column))) {
            let at = tile + row * row_stride;
            if cpu.vectors.lane(at, size, column) & (size.sign_bit() - 1) > format.infinity()
                && self.lane_mask(cpu, ROWS, row) & self.lane_mask(cpu, COLUMNS, column) != 0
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
        if self.is_usual & self.is_dense(cpu, 0) & !self.has_unusual_controls(cpu) {
            self.update::<S, true>(simd, cpu, STRIP, STRIP * size_of::<A::Lane>());
        } else {
            self.run_any(simd, cpu);
        }
    }
}
