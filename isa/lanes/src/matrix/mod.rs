//! Outer products into a tile.

mod arithmetic;
mod tile;

use std::marker::PhantomData;

use isa_core::float::{FloatOp, Format};
use isa_core::{Builder, Kernel, Loc, Size};

use self::arithmetic::{
    Accumulate, ByLane, ByteQuads, Doubles, Flushing, HalfPairs, Offset, ShortPairs, ShortQuads, Singles,
};
use self::tile::{CarefulRow, TileKernel};
use crate::float::bfloat_dot;
use crate::map::Map;
use crate::scalar::Int;
use crate::{Bits, Lanes};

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
                        PhantomData,
                    ),
                )
            };
        }
        let kernel = match (product, row.size) {
            (Product::Float(Format::Double), _) => self.flushable_kernel(b, Doubles, Flushing(Doubles)),
            (Product::Float(Format::Single), _) => self.flushable_kernel(b, Singles, Flushing(Singles)),
            (Product::Float(Format::Half), Size::S) => self.flushable_kernel(b, HalfPairs::<false>, HalfPairs::<true>),
            (Product::Float(Format::BFloat), Size::S) => self.kernel(b, ByLane(bfloat_dot, PhantomData)),
            (Product::Float(_), _) => self.kernel(b, Singles),
            (Product::Integer { signed }, size) if operand_size == Size::H => match (size, subtract) {
                (Size::D, false) => self.halfword_kernel(b, ShortQuads::<false>, signed),
                (Size::D, true) => self.halfword_kernel(b, ShortQuads::<true>, signed),
                (_, false) => self.halfword_kernel(b, ShortPairs::<false>, signed),
                (_, true) => self.halfword_kernel(b, ShortPairs::<true>, signed),
            },
            (Product::Integer { signed: signed @ [true, true] }, _) if !subtract => {
                self.kernel(b, ByteQuads::<true> { signed, subtract })
            }
            (Product::Integer { signed }, _) => self.kernel(b, ByteQuads::<false> { signed, subtract }),
            (Product::MatchingBits, _) if subtract => {
                by_lane!(u32, |sum: u32, a: u32, b: u32| sum.wrapping_sub((a ^ b).count_zeros()))
            }
            (Product::MatchingBits, _) => {
                by_lane!(u32, |sum: u32, a: u32, b: u32| sum.wrapping_add((a ^ b).count_zeros()))
            }
            (Product::Broadcast { from_rows: true }, Size::D) => {
                by_lane!(u64, |sum: u64, row, _| sum.wrapping_add(row))
            }
            (Product::Broadcast { from_rows: true }, _) => by_lane!(u32, |sum: u32, row, _| sum.wrapping_add(row)),
            (Product::Broadcast { .. }, Size::D) => by_lane!(u64, |sum: u64, _, column| sum.wrapping_add(column)),
            (Product::Broadcast { .. }, _) => by_lane!(u32, |sum: u32, _, column| sum.wrapping_add(column)),
        };
        b.call(kernel, 0, 0);
    }

    fn kernel(self, b: &Builder, arithmetic: impl Accumulate) -> Kernel {
        let negates = self.subtract && matches!(self.product, Product::Float(_));
        Kernel::wide(TileKernel::new(self, negates, self.careful_row(b), arithmetic))
    }

    fn flushable_kernel(self, b: &Builder, arithmetic: impl Accumulate, flushing: impl Accumulate) -> Kernel {
        let mut kernel = TileKernel::new(self, self.subtract, self.careful_row(b), arithmetic);
        kernel.flushing = Some(Kernel::wide(TileKernel::new(self, self.subtract, None, flushing)));
        Kernel::wide(kernel)
    }

    fn halfword_kernel(self, b: &Builder, of_signed: impl Accumulate<Lane: Int>, signed: [bool; 2]) -> Kernel {
        if signed == [true; 2] { self.kernel(b, of_signed) } else { self.kernel(b, Offset { of_signed, signed }) }
    }

    fn careful_row(self, b: &Builder) -> Option<CarefulRow> {
        let Product::Float(format) = self.product else { return None };
        let [columns, changing] = [(); 2].map(|()| self.row.scratch(b));
        let sources = [self.tile.into(), b.constant(0).into(), columns.into()];
        let lanes = self.row.masked(Some(Bits::packed(changing))).displaced(b.constant(0));
        let map = Map::new(b, lanes, self.tile, &sources);
        let kernel = match format.size() == self.row.size {
            true => map.float_kernel(FloatOp::MUL_ADD.on(format).silently())?,
            false => map.half_dot_kernel(true),
        };
        Some(CarefulRow { kernel, columns, changing })
    }
}
