//! Moving the rows and columns of a tile to and from vectors and memory.

use isa_core::{Class, Loc, Size, Value, VectorSet};
use isa_lanes::{Addressing, Inactive, Lanes};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Slice;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    IntoZa,
    OutOfZa,
    /// And leaves zeros behind.
    Extract,
}

impl Lifter<'_> {
    pub fn tile_slices(&self, name: &str, slice: Slice, operands: &[Operand]) -> Option<()> {
        let governing = if let [_, P(governing), _] = *operands { Some(governing) } else { None };
        let lanes = self.governed(slice.size, governing);
        let first = self.add(self.and(self.x(slice.index), !(slice.count as u64 - 1)), slice.offset as u64);
        let transfer = |lanes: Lanes, member: usize, vector, direction| {
            let index = self.and(self.add(first, member as u64), lanes.count as u64 - 1);
            self.move_slice(slice, lanes, index, vector, direction);
        };
        self.class(Class::ZaMove);
        self.repeats(slice.count);
        match *operands {
            [_, _, Mem(address)] => self.access(address, 0, |address| {
                let buffer = self.scratch(self.vl);
                if name.starts_with("ld") {
                    self.class(Class::ZaLoad);
                    lanes.load(self, buffer, address, Addressing::Contiguous, Inactive::Zeroed);
                    transfer(lanes.unmasked(), 0, buffer, Direction::IntoZa);
                } else {
                    self.class(Class::ZaStore);
                    transfer(lanes.unmasked(), 0, buffer, Direction::OutOfZa);
                    lanes.store(self, buffer, address, Addressing::Contiguous);
                }
            }),
            [V(d), ..] => {
                let direction = if name == "movaz" { Direction::Extract } else { Direction::OutOfZa };
                d.members().enumerate().for_each(|(member, one)| transfer(lanes, member, self.z_out(one), direction));
            }
            [.., V(n)] => n
                .members()
                .enumerate()
                .for_each(|(member, one)| transfer(lanes, member, self.z(one), Direction::IntoZa)),
            _ => return None,
        }
        Some(())
    }

    fn move_slice(&self, slice: Slice, lanes: Lanes, index: Value, vector: Loc, direction: Direction) {
        if direction != Direction::OutOfZa {
            self.writes(VectorSet::ZA);
        }
        if direction != Direction::IntoZa || lanes.mask.is_some() {
            self.reads(VectorSet::ZA);
        }
        let (tile, row_stride) =
            (Loc::ZA + usize::from(slice.tile.unwrap_or(0)) * self.vl, slice.size.bytes() * self.vl);
        if slice.vertical {
            let column = Column { lanes, tile, row_stride, vector };
            return match slice.size {
                Size::B => column.emit::<1>(self, index, direction),
                Size::H => column.emit::<2>(self, index, direction),
                Size::S => column.emit::<4>(self, index, direction),
                Size::D => column.emit::<8>(self, index, direction),
                Size::Q => column.emit::<16>(self, index, direction),
            };
        }
        let whole = Lanes::filling(Size::D, self.vl);
        let row = if lanes.mask.is_some() { lanes } else { whole }.displaced(self.mul(index, row_stride as u64));
        if direction == Direction::IntoZa {
            row.copy(self, tile, vector)
        } else {
            row.copy(self, vector, tile)
        }
        if direction == Direction::Extract {
            row.copy(self, tile, self.constant(0));
        }
    }
}

struct Column {
    lanes: Lanes,
    tile: Loc,
    row_stride: usize,
    vector: Loc,
}

impl Column {
    fn emit<const BYTES: usize>(self, lifter: &Lifter, index: Value, direction: Direction) {
        match direction {
            Direction::IntoZa => self.each::<BYTES>(lifter, index, |element, cell| *cell = *element),
            Direction::OutOfZa => self.each::<BYTES>(lifter, index, |element, cell| *element = *cell),
            Direction::Extract => {
                self.each(lifter, index, |element, cell| *element = std::mem::replace(cell, [0; BYTES]))
            }
        }
    }

    fn each<const BYTES: usize>(
        self,
        lifter: &Lifter,
        index: Value,
        transfer: impl Fn(&mut [u8; BYTES], &mut [u8; BYTES]) + Send + Sync + 'static,
    ) {
        let Column { lanes, tile, row_stride, vector } = self;
        lifter.run_with(index, move |cpu, index| {
            let is_dense = lanes.mask.is_none() || lanes.count_active(cpu) == lanes.count;
            let active: Option<[u8; Loc::PREDICATE_STRIDE]> =
                lanes.mask.filter(|_| !is_dense).map(|mask| cpu.vectors.read(mask.at));
            let (vector, za) = cpu.vectors.vector_and_za(vector, lanes.bytes(), tile + index as usize * BYTES);
            let cells = za.as_chunks_mut::<BYTES>().0.iter_mut().step_by(row_stride / BYTES);
            let pairs = vector.as_chunks_mut::<BYTES>().0.iter_mut().zip(cells);
            match active {
                None => pairs.for_each(|(element, cell)| transfer(element, cell)),
                Some(active) => pairs
                    .zip((0..).step_by(BYTES))
                    .filter(|(_, bit)| active[bit / 8] >> (bit % 8) & 1 == 1)
                    .for_each(|((element, cell), _)| transfer(element, cell)),
            }
        });
    }
}
