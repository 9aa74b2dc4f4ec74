//! ZA as tiles. Row `i` of tile `t` is array vector `i * element bytes + t`.

use isa_core::{Class, Loc, Size, Value, VectorSet};
use isa_lanes::{Addressing, Inactive, Lanes, OuterProduct, Product};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Predicate, Slice, Vector};
use crate::vector::float_names::format;
use crate::vector::is_float;
use crate::vector::products::signs;

impl Lifter<'_> {
    pub fn zero_tiles(&self, mask: u8) {
        let svl = self.svl();
        self.class(Class::ZaZero);
        self.writes(VectorSet::ZA);
        self.run(move |cpu| match mask {
            0xff => cpu.vectors.bytes_mut(Loc::ZA, svl * svl).fill(0),
            _ => (0..svl)
                .filter(|row| mask >> (row % 8) & 1 == 1)
                .for_each(|row| cpu.vectors.bytes_mut(Loc::ZA + row * svl, svl).fill(0)),
        });
    }

    pub fn outer_product(&self, name: &str, number: u8, size: Size, operands: &[Operand]) -> Option<()> {
        let (predicates, n, m) = match *operands {
            [P(pn), P(pm), V(n)] => ([Some(self.p(pn)), Some(self.p(pm))], n, n),
            [P(pn), P(pm), V(n), V(m)] => ([Some(self.p(pn)), Some(self.p(pm))], n, m),
            [V(n), V(m)] => ([None; 2], n, m),
            _ => return None,
        };
        let product = match name.split_once("mop") {
            None => Product::Broadcast { from_rows: name == "addva" },
            Some((_, ending)) if !["a", "s", "4a", "4s"].contains(&ending) => return None,
            Some(("b", _)) => Product::MatchingBits,
            Some(_) if is_float(name) => Product::Float(format(name, n.size)),
            Some((prefix, _)) => Product::Integer { signed: signs(prefix)? },
        };
        self.class(if n.size == size { Class::OuterProduct } else { Class::WideningOuterProduct });
        self.reads(VectorSet::ZA);
        self.writes(VectorSet::ZA);
        // With a pair of sources, each quarter of the tile is a product of its own.
        let parts = n.count.max(m.count);
        let (row, row_stride) = (Lanes::filling(size, self.vl / parts), size.bytes() * self.vl);
        for (down, across) in (0..parts).flat_map(|down| (0..parts).map(move |across| (down, across))) {
            let tile = Loc::ZA + (usize::from(number) * self.vl + down * row.count * row_stride + across * row.bytes());
            let rows = (self.z(n.member(across)) + down * row.bytes(), predicates[0]);
            let columns = (self.z(m.member(down)) + across * row.bytes(), predicates[1]);
            let subtract = name.ends_with('s');
            OuterProduct { product, subtract, tile, row_stride, row, operand_size: n.size, operands: [rows, columns] }
                .emit(self);
        }
        Some(())
    }

    pub fn tile_slices(&self, name: &str, slice: Slice, operands: &[Operand]) -> Option<()> {
        let lanes = |governing: Predicate| self.governed(slice.size, Some(governing));
        let slices = self.vl / slice.size.bytes();
        let first = self.add(self.and(self.x(slice.index), !(slice.count as u64 - 1)), slice.offset as u64);
        let index = |member: usize| self.and(self.add(first, member as u64), slices as u64 - 1);
        let buffer = self.scratch(self.vl);
        let read = |to, member| self.move_slice(slice, index(member), to, false);
        let write = |from, member| self.move_slice(slice, index(member), from, true);
        let members = |list: Vector| list.members().enumerate();
        self.class(Class::ZaMove);
        self.repeats(slice.count);
        match *operands {
            [_, P(governing), Mem(address)] if name.starts_with("ld") => self.access(address, 0, |address| {
                self.class(Class::ZaLoad);
                lanes(governing).load(self, buffer, address, Addressing::Contiguous, Inactive::Zeroed);
                write(buffer, 0);
            }),
            [_, P(governing), Mem(address)] => self.access(address, 0, |address| {
                self.class(Class::ZaStore);
                read(buffer, 0);
                lanes(governing).store(self, buffer, address, Addressing::Contiguous);
            }),
            [V(d), P(governing), _] => {
                read(buffer, 0);
                lanes(governing).copy(self, self.z_out(d), buffer);
            }
            [_, P(governing), V(n)] => {
                read(buffer, 0);
                lanes(governing).copy(self, buffer, self.z(n));
                write(buffer, 0);
            }
            [V(d), _] => {
                members(d).for_each(|(member, vector)| read(self.z_out(vector), member));
                if name == "movaz" {
                    self.clear(buffer, self.vl);
                    (0..d.count).for_each(|member| write(buffer, member));
                }
            }
            [_, V(n)] => members(n).for_each(|(member, vector)| write(self.z(vector), member)),
            _ => return None,
        }
        Some(())
    }

    /// Copies one row or column of a tile from or to a vector.
    fn move_slice(&self, slice: Slice, index: Value, vector: Loc, into_za: bool) {
        if into_za {
            self.writes(VectorSet::ZA)
        } else {
            self.reads(VectorSet::ZA)
        }
        let (vl, bytes) = (self.vl, slice.size.bytes());
        let (tile, row_stride) = (Loc::ZA + usize::from(slice.tile.unwrap_or(0)) * vl, bytes * vl);
        if !slice.vertical {
            return self.move_row(tile, self.mul(index, row_stride as u64), vector, into_za);
        }
        macro_rules! column {
            ($bytes:literal) => {
                self.run_with(index, move |cpu, column| {
                    for element in 0..vl / $bytes {
                        let places =
                            (tile + (element * row_stride + column as usize * $bytes), vector + element * $bytes);
                        let (to, from) = if into_za { places } else { (places.1, places.0) };
                        cpu.vectors.write(to, cpu.vectors.read::<[u8; $bytes]>(from));
                    }
                })
            };
        }
        match slice.size {
            Size::B => column!(1),
            Size::H => column!(2),
            Size::S => column!(4),
            Size::D => column!(8),
            Size::Q => column!(16),
        };
    }

    /// Copies the array vector that lies `displacement` bytes after `row` from or to a vector.
    pub fn move_row(&self, row: Loc, displacement: Value, vector: Loc, into_za: bool) {
        let svl = self.svl();
        self.run_with(displacement, move |cpu, displacement| {
            let row = row + displacement as usize;
            if into_za { cpu.vectors.copy(row, vector, svl) } else { cpu.vectors.copy(vector, row, svl) }
        });
    }
}
