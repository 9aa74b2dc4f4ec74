//! Empties a queue into its tile. A few rows of a strip stay in host registers while all its products are added.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask8x64, u32x16, u64x8};
use isa_core::float::Format;
use isa_core::{Cpu, Kernel, Lane, Reg, STRIP, SimdKernel, Size, TileQueue, TileQueues};

use super::arithmetic::{Accumulate, Strip, by_lane, lane_difference, lane_sum, word_in_all};
use super::{COLUMNS, OuterProduct, ROWS, moderate};

/// Enough sums to hide the latency of an addition, and few enough for the registers of AVX2.
const GROUP: usize = 4;

/// One strip of each of that many rows.
type Group<S> = [Strip<S>; GROUP];

pub struct TileKernel<A> {
    pub outer: OuterProduct,
    pub arithmetic: A,
    /// For the controls and the numbers that the arithmetic is unfit for.
    pub otherwise: Option<Kernel>,
}

/// A piece of a tile, by the offsets of the operands of its first row and its first column.
#[derive(Clone, Copy)]
struct Corner {
    rows: usize,
    columns: usize,
}

#[inline(always)]
fn strip_at<S: Simd>(simd: S, bytes: &[u8], offset: usize) -> Strip<S> {
    let strips = bytes.as_chunks::<STRIP>().0;
    Strip::from_slice(simd, &strips[offset / STRIP % strips.len()])
}

/// The operands of a group of rows.
#[inline(always)]
fn group_at<T: Lane>(bytes: &[u8], offset: usize) -> &[u8] {
    let length = GROUP * size_of::<T>();
    &bytes[offset % bytes.len() / length * length..][..length]
}

/// Those of one of its rows, in every lane.
#[inline(always)]
fn repeated<T: Lane, S: Simd>(simd: S, group: &[u8], row: usize) -> Strip<S> {
    match T::SIZE {
        Size::D => word_in_all(simd, u64::from_ne_bytes(group.as_chunks().0[row])),
        _ => u32x16::splat(simd, u32::from_ne_bytes(group.as_chunks().0[row])).bitcast(),
    }
}

impl<A: Accumulate> SimdKernel for TileKernel<A> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let (outer, controls) = (&self.outer, cpu[Reg::FLOAT_ENV]);
        if let Some(otherwise) = &self.otherwise
            && (controls & A::UNFIT_FOR != 0
                || A::needs_moderation(controls) && !moderate::holds::<A, S>(simd, outer, cpu))
        {
            otherwise.call(cpu, 0, 0).expect("arithmetic cannot fault");
        } else if outer.is_usual(outer.queue(cpu)) {
            Update::<A, S, true> { outer, arithmetic: &self.arithmetic, simd }.run(cpu);
        } else {
            Update::<A, S, false> { outer, arithmetic: &self.arithmetic, simd }.run(cpu);
        }
    }
}

/// With `USUAL`, every element is active and a row is one strip.
struct Update<'a, A, S, const USUAL: bool> {
    outer: &'a OuterProduct,
    arithmetic: &'a A,
    simd: S,
}

impl<A: Accumulate, S: Simd, const USUAL: bool> Update<'_, A, S, USUAL> {
    const SIZE: usize = size_of::<A::Lane>();

    #[inline(always)]
    fn run(&self, cpu: &mut Cpu) {
        if A::UNPACKS {
            self.prepare(&mut cpu.queues, ROWS);
            self.prepare(&mut cpu.queues, COLUMNS);
        }
        let (simd, queues) = (self.simd, &cpu.queues);
        let queue = &queues.of_tile[usize::from(self.outer.tile)];
        let row_stride = if USUAL { STRIP * Self::SIZE } else { self.outer.row_stride };
        let own_bits = Strip::from_fn(simd, |byte| 1 << (byte % Self::SIZE));
        for columns in (0..self.padded_bytes()).step_by(STRIP) {
            let column_bits = self.active_bytes(queue, COLUMNS, columns);
            let active = mask8x64::from_bitmask(simd, column_bits).select(own_bits, word_in_all(simd, 0));
            for rows in (0..self.padded_bytes()).step_by(GROUP * Self::SIZE) {
                let (row_bits, all) = (self.active_bytes(queue, ROWS, rows), (1 << (GROUP * Self::SIZE)) - 1);
                if row_bits & all == 0 {
                    continue;
                }
                let (corner, first) =
                    (Corner { rows, columns }, self.outer.first + (rows / Self::SIZE * row_stride + columns));
                let (strips, mut sums) =
                    (cpu.vectors.bytes_mut(first, (GROUP - 1) * row_stride + STRIP), [active; GROUP]);
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum = self.complement(Strip::from_slice(simd, &strips[row * row_stride..][..STRIP]));
                }
                let sums = self.add_products(sums, queues, queue, corner);
                let sums = match A::FORMAT {
                    Some(format) => self.with_default_nans(sums, format),
                    None => self.without_excess(sums, queues, corner),
                };
                for (row, mut new) in sums.into_iter().enumerate() {
                    let strip = &mut strips[row * row_stride..][..STRIP];
                    if row_bits & all != all || column_bits != u64::MAX {
                        new = Self::merged(
                            Strip::from_slice(simd, strip),
                            new,
                            (row_bits >> (row * Self::SIZE)) as u8,
                            active,
                        );
                    }
                    new.store_slice(strip);
                }
            }
        }
    }

    #[inline(always)]
    fn padded_bytes(&self) -> usize {
        if USUAL { STRIP } else { self.outer.padded_bytes() }
    }

    #[inline(always)]
    fn active_bytes(&self, queue: &TileQueue, side: usize, offset: usize) -> u64 {
        if USUAL { u64::MAX } else { self.outer.active_bytes(queue, side, offset) }
    }

    /// Unpacks the operands of one side where they lie. An inactive one counts as zero.
    #[inline(always)]
    fn prepare(&self, TileQueues { of_tile, spare, totals, .. }: &mut TileQueues, side: usize) {
        let (simd, queue, zeros) = (self.simd, &mut of_tile[usize::from(self.outer.tile)], word_in_all(self.simd, 0));
        for offset in (0..self.padded_bytes()).step_by(STRIP) {
            let active = mask8x64::from_bitmask(simd, self.active_bytes(queue, side, offset)).select(!zeros, zeros);
            let (vectors, mut excess) = (queue.vectors[side].as_chunks_mut::<STRIP>().0, zeros);
            let (mut index, count) = (offset / STRIP, (queue.filled / STRIP).min(vectors.len()));
            while index < count {
                let parts = self.arithmetic.prepare(Strip::from_slice(simd, &vectors[index]) & active, side);
                parts[0].store_slice(&mut vectors[index]);
                if A::PARTS == 2 {
                    parts[1].store_slice(&mut spare[side].as_chunks_mut::<STRIP>().0[index]);
                }
                excess = lane_sum::<A::Lane, S>(excess, self.arithmetic.excess(parts, side));
                index += self.padded_bytes() / STRIP;
            }
            excess.store_slice(&mut totals[side][offset..][..STRIP]);
        }
    }

    /// Integer products are subtracted by adding them to the complement.
    #[inline(always)]
    fn complement(&self, sums: Strip<S>) -> Strip<S> {
        sums ^ word_in_all(self.simd, u64::mask(A::FORMAT.is_none() && self.outer.subtract))
    }

    #[inline(always)]
    fn add_products(&self, mut sums: Group<S>, queues: &TileQueues, queue: &TileQueue, corner: Corner) -> Group<S> {
        let (simd, first, second, mut start) = (self.simd, &queue.vectors, &queues.spare, 0);
        while start < queue.filled {
            let (rows, columns) = (start + corner.rows, start + corner.columns);
            let columns = [strip_at(simd, &first[COLUMNS], columns), strip_at(simd, &second[COLUMNS], columns)];
            let rows = [group_at::<A::Lane>(&first[ROWS], rows), group_at::<A::Lane>(&second[ROWS], rows)];
            // The compiler would not unroll a loop over the rows.
            sums = [
                self.add_to_row(sums[0], rows, 0, columns),
                self.add_to_row(sums[1], rows, 1, columns),
                self.add_to_row(sums[2], rows, 2, columns),
                self.add_to_row(sums[3], rows, 3, columns),
            ];
            start += self.padded_bytes();
        }
        sums
    }

    #[inline(always)]
    fn add_to_row(&self, sum: Strip<S>, rows: [&[u8]; 2], row: usize, columns: [Strip<S>; 2]) -> Strip<S> {
        let row = [repeated::<A::Lane, S>(self.simd, rows[0], row), repeated::<A::Lane, S>(self.simd, rows[1], row)];
        self.arithmetic.accumulate(sum, row, columns)
    }

    #[inline(always)]
    fn without_excess(&self, mut sums: Group<S>, TileQueues { totals, .. }: &TileQueues, corner: Corner) -> Group<S> {
        let (of_rows, of_columns) =
            (group_at::<A::Lane>(&totals[ROWS], corner.rows), strip_at(self.simd, &totals[COLUMNS], corner.columns));
        for (row, sum) in sums.iter_mut().enumerate() {
            let excess = lane_sum::<A::Lane, S>(repeated::<A::Lane, S>(self.simd, of_rows, row), of_columns);
            *sum = self.complement(lane_difference::<A::Lane, S>(*sum, excess));
        }
        sums
    }

    #[inline(always)]
    fn with_default_nans(&self, mut sums: Group<S>, format: Format) -> Group<S> {
        // Any NaN spreads to the total, and a double NaN has a single one in its top half.
        let singles = Strip::<S>::bitcast::<f32x16<S>>;
        let total = (singles(sums[0]) + singles(sums[1])) + (singles(sums[2]) + singles(sums[3]));
        let top_halves = if A::Lane::SIZE == Size::D { 0xaaaa } else { 0xffff };
        if total.simd_ne(total).to_bitmask() & top_halves != 0 {
            std::hint::cold_path();
            let [sign, infinity, nan] =
                [A::Lane::SIZE.sign_bit(), format.infinity(), format.default_nan()].map(A::Lane::wrap);
            for sum in &mut sums {
                *sum = by_lane([*sum; 3], |bits: A::Lane, _, _| if bits & !sign > infinity { nan } else { bits });
            }
        }
        sums
    }

    /// An element changes if any of its products has both operands active. `row` has a bit for each byte of the row's
    /// operands, and each active byte of `columns` has the bit for the byte that it meets.
    #[inline(always)]
    fn merged(old: Strip<S>, new: Strip<S>, row: u8, columns: Strip<S>) -> Strip<S> {
        let shared = columns & row;
        match A::Lane::SIZE {
            Size::D => {
                shared.bitcast::<u64x8<S>>().simd_eq(0).select(old.bitcast::<u64x8<S>>(), new.bitcast()).bitcast()
            }
            _ => shared.bitcast::<u32x16<S>>().simd_eq(0).select(old.bitcast::<u32x16<S>>(), new.bitcast()).bitcast(),
        }
    }
}
