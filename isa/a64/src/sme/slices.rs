//! Moving the rows and columns of a tile to and from vectors and memory.

use isa_core::{Class, Cpu, Kernel, Loc, Size, Value, VectorSet};
use isa_lanes::{Addressing, Inactive, Lanes};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Slice;

const USUAL_LENGTH: usize = 64;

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
            let column = Column { lanes, tile, vector };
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
        transfer: impl Fn(&mut [u8; BYTES], &mut [u8; BYTES]) + Copy + Send + Sync + 'static,
    ) {
        let Column { lanes, tile, vector } = self;
        let kernel = Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, index, _| {
                let (is_dense, first) =
                    (lanes.mask.is_none() || lanes.count_active(cpu) == lanes.count, tile + index as usize * BYTES);
                // At the length that chips have, the loop is unrolled.
                if is_dense && lanes.bytes() == USUAL_LENGTH {
                    let vector_and_za = cpu.vectors.vector_and_za(vector, USUAL_LENGTH, first);
                    return for_rows(vector_and_za, USUAL_LENGTH, |_| true, transfer);
                }
                let active: [u8; Loc::PREDICATE_STRIDE] = lanes.mask.map_or([!0; _], |mask| cpu.vectors.read(mask.at));
                let is_active = |byte: usize| is_dense || active[byte / 8] >> (byte % 8) & 1 == 1;
                for_rows(cpu.vectors.vector_and_za(vector, lanes.bytes(), first), lanes.bytes(), is_active, transfer);
            },
        );
        lifter.call(kernel, index, 0);
    }
}

/// `is_active` takes the offset of an element in the vector, which is `length` bytes long.
#[inline(always)]
fn for_rows<const BYTES: usize>(
    (vector, za): (&mut [u8], &mut [u8]),
    length: usize,
    is_active: impl Fn(usize) -> bool,
    transfer: impl Fn(&mut [u8; BYTES], &mut [u8; BYTES]),
) {
    let cells = &mut za.as_chunks_mut::<BYTES>().0[..=(length / BYTES - 1) * length];
    for (row, element) in vector.as_chunks_mut::<BYTES>().0.iter_mut().enumerate() {
        if is_active(row * BYTES) {
            transfer(element, &mut cells[row * length]);
        }
    }
}
