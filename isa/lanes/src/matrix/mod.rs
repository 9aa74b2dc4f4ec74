//! Outer products into a tile.

mod arithmetic;
mod careful;
mod floats;
mod integers;
mod moderate;
mod tile;

use std::sync::Arc;

use isa_core::float::Format;
use isa_core::{Builder, Cpu, Factor, Kernel, Loc, Op, STRIP, Size, TileProduct, TileQueue};

use self::arithmetic::Accumulate;
use self::floats::{BFloatPairs, Doubles, Flushing, HalfPairs, Singles};
use self::integers::{Broadcast, ByteDots, ByteQuads, MatchingBits, Offset, ShortPairs, ShortQuads};
use self::tile::TileKernel;
use crate::active::low_bits;
use crate::{Bits, Lanes};

/// The two sides of a product.
const ROWS: usize = 0;
const COLUMNS: usize = 1;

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
    pub tile: u8,
    /// The square's first element.
    pub first: Loc,
    pub row_stride: usize,
    /// The elements of one row.
    pub row: Lanes,
    pub operand_size: Size,
}

impl OuterProduct {
    pub fn emit(mut self, b: &Builder, factors: [Factor; 2]) {
        let negates = matches!(self.product, Product::Float(_)) && std::mem::take(&mut self.subtract);
        let negation = if negates { self.operand_size.replicate(self.operand_size.sign_bit()) } else { 0 };
        let (tile, size, bytes, kernel) = (self.tile, self.row.size, self.row.bytes(), self.choose_kernel(b));
        b.push(Op::TileProduct(Arc::new(TileProduct {
            tile,
            size,
            bytes,
            factors,
            negation,
            kernel,
            kind: self.kind(),
        })));
    }

    fn choose_kernel(self, b: &Builder) -> Kernel {
        match (self.product, self.row.size) {
            (Product::Float(format), Size::H) => self.careful_kernel(b, format),
            (Product::Float(Format::BFloat), _) => {
                self.kernel_or(BFloatPairs::<true>, self.kernel(BFloatPairs::<false>))
            }
            (Product::Float(format @ Format::Half), _) => {
                self.float_kernel(HalfPairs::<false>, HalfPairs::<true>, self.careful_kernel(b, format))
            }
            (Product::Float(format), Size::S) => {
                self.float_kernel(Singles, Flushing(Singles), self.careful_kernel(b, format))
            }
            (Product::Float(format), _) => {
                self.float_kernel(Doubles, Flushing(Doubles), self.careful_kernel(b, format))
            }
            (Product::Integer { signed }, Size::D) => self.kernel(Offset::new(ShortQuads, signed)),
            (Product::Integer { signed }, _) if self.operand_size == Size::H => {
                self.kernel(Offset::new(ShortPairs, signed))
            }
            (Product::Integer { signed }, _) if ByteDots::is_native() => self.kernel(Offset::new(ByteDots, signed)),
            (Product::Integer { signed }, _) => self.kernel(ByteQuads { signed }),
            (Product::MatchingBits, _) => self.kernel(MatchingBits),
            (Product::Broadcast { from_rows }, Size::D) => self.kernel(Broadcast::<u64>::new(from_rows)),
            (Product::Broadcast { from_rows }, _) => self.kernel(Broadcast::<u32>::new(from_rows)),
        }
    }

    fn kernel(self, arithmetic: impl Accumulate) -> Kernel {
        Kernel::wide(TileKernel { outer: self, arithmetic, otherwise: None })
    }

    fn kernel_or(self, arithmetic: impl Accumulate, otherwise: Kernel) -> Kernel {
        Kernel::wide(TileKernel { outer: self, arithmetic, otherwise: Some(otherwise) })
    }

    /// The first of the three that is fit for the controls and the numbers does the work.
    fn float_kernel(self, plain: impl Accumulate, flushing: impl Accumulate, careful: Kernel) -> Kernel {
        self.kernel_or(plain, self.kernel_or(flushing, careful))
    }

    #[inline(always)]
    fn queue<'a>(&self, cpu: &'a Cpu) -> &'a TileQueue {
        &cpu.queues.of_tile[usize::from(self.tile)]
    }

    /// A whole tile at 512 bits, which is what chips have, with every operand active.
    #[inline(always)]
    fn is_usual(&self, TileQueue { predicates, .. }: &TileQueue) -> bool {
        let needed = self.operand_bits();
        self.row.bytes() == STRIP
            && self.row_stride == STRIP * self.row.size.bytes()
            && predicates[ROWS][0] & predicates[COLUMNS][0] & needed == needed
    }

    /// The bits of a predicate's word that belong to operands.
    #[inline(always)]
    fn operand_bits(&self) -> u64 {
        Bits { at: Loc(0), spacing: self.operand_size }.word_pattern()
    }

    /// All that its kernel depends on, in a word that is not zero.
    fn kind(&self) -> u64 {
        let (product, variant) = match self.product {
            Product::Float(format) => (0, format as u64),
            Product::Integer { signed: [rows, columns] } => (1, u64::from(rows) << 1 | u64::from(columns)),
            Product::MatchingBits => (2, 0),
            Product::Broadcast { from_rows } => (3, from_rows.into()),
        };
        let logs = [self.row.count.ilog2(), self.row_stride.ilog2(), self.row.size.log2(), self.operand_size.log2()];
        let nibbles = [product, variant, self.subtract.into()].into_iter().chain(logs.map(u64::from));
        nibbles.fold(self.first.0.into(), |word, nibble| word << 4 | nibble)
    }

    /// What each of its vectors takes of a queue.
    #[inline(always)]
    fn padded_bytes(&self) -> usize {
        self.row.bytes().next_multiple_of(STRIP)
    }

    /// A bit for each active byte of the rows' or the columns' operands, from `offset` to the end of its strip.
    #[inline(always)]
    fn active_bytes(&self, queue: &TileQueue, side: usize, offset: usize) -> u64 {
        let (start, pattern) = (offset / STRIP * STRIP, self.operand_bits());
        let spread =
            (queue.predicates[side][start / STRIP] & pattern).wrapping_mul(low_bits(self.operand_size.bytes()));
        (spread & low_bits(self.row.bytes() - start)) >> (offset - start)
    }
}
