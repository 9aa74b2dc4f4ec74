//! ZA as tiles. Row `i` of tile `t` is array vector `i * element bytes + t`.

use isa_core::{Class, Factor, Loc, Size, VectorSet};
use isa_lanes::{Lanes, OuterProduct, Product};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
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
            let first =
                Loc::ZA + (usize::from(number) * self.vl + down * row.count * row_stride + across * row.bytes());
            let rows = Factor { vector: self.z(n.member(across)) + down * row.bytes(), predicate: predicates[0] };
            let columns = Factor { vector: self.z(m.member(down)) + across * row.bytes(), predicate: predicates[1] };
            let subtract = name.ends_with('s');
            OuterProduct { product, subtract, tile: number, first, row_stride, row, operand_size: n.size }
                .emit(self, [rows, columns]);
        }
        Some(())
    }
}
