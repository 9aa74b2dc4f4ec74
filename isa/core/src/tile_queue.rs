//! Outer products wait in a queue for each tile, so that the tile is loaded and stored once for many of them.
//!
//! ZA is out of date while any wait, so [`Cpu::finish_products`] must come before any other use of ZA and any change of
//! the floating-point controls. It overwrites scratch space.

use crate::{Cpu, Kernel, Loc, Size};

/// Products are worked out this many bytes of a row at a time.
pub const STRIP: usize = 64;
/// In a vector of 2,048 bits.
pub const MOST_STRIPS: usize = 256 / STRIP;

/// An operand of an outer product: that of its rows, or that of its columns.
#[derive(Clone, Copy, Debug)]
pub struct Factor {
    pub vector: Loc,
    pub predicate: Option<Loc>,
}

#[derive(Clone, Debug)]
pub struct TileProduct {
    pub tile: u8,
    /// Of the tile's elements.
    pub size: Size,
    /// Of each factor.
    pub bytes: usize,
    /// Rows, then columns.
    pub factors: [Factor; 2],
    /// The bits to flip in each word of the rows' vector, so that floating-point products that subtract can share a queue
    /// with those that add.
    pub negation: u64,
    /// Adds everything in the tile's queue to the tile.
    pub kernel: Kernel,
    /// Equal for products whose kernels do the same.
    pub kind: u64,
}

/// Products of one kind, under the same predicates.
#[repr(C, align(64))]
pub struct TileQueue {
    /// For rows and for columns: one vector after another, each padded to whole strips.
    pub vectors: [[u8; TileQueue::BYTES]; 2],
    /// For rows and for columns: a word for each strip.
    pub predicates: [[u64; MOST_STRIPS]; 2],
    pub kind: u64,
    /// The bytes of each of `vectors` that are in use.
    pub filled: usize,
    kernel: Option<Kernel>,
}

impl TileQueue {
    /// Eight queues must fit a host's first cache.
    pub const BYTES: usize = 16 * STRIP;
    const EMPTY: TileQueue =
        TileQueue { vectors: [[0; _]; _], predicates: [[0; _]; _], kind: 0, filled: 0, kernel: None };
}

#[repr(C)]
pub struct TileQueues {
    pub of_tile: [TileQueue; 8],
    /// For a kernel that unpacks each vector into two.
    pub spare: [[u8; TileQueue::BYTES]; 2],
    /// For a kernel that adds something up over the vectors of each side.
    pub totals: [[u8; MOST_STRIPS * STRIP]; 2],
    /// A bit for each queue that is in use.
    pub waiting: u64,
    /// Of the elements of their tiles. Tiles of different sizes overlap, so only one size can wait.
    size: Size,
}

impl Default for TileQueues {
    fn default() -> TileQueues {
        TileQueues {
            of_tile: [TileQueue::EMPTY; _],
            spare: [[0; _]; _],
            totals: [[0; _]; _],
            waiting: 0,
            size: Size::S,
        }
    }
}

impl Cpu {
    /// Leaves the tile's queue ready for this product, and gives the offset at which its vectors belong.
    pub fn make_room_for(&mut self, product: &TileProduct) -> usize {
        let predicates = self.predicates_of(product);
        if std::mem::replace(&mut self.queues.size, product.size) != product.size {
            self.finish_products();
        }
        let tile = usize::from(product.tile);
        let queue = &self.queues.of_tile[tile];
        let words = queue.predicates.as_flattened().iter().zip(predicates.as_flattened());
        let difference = words.fold(queue.kind ^ product.kind, |difference, (old, new)| difference | old ^ new);
        if queue.filled == TileQueue::BYTES || queue.filled > 0 && difference != 0 {
            self.finish_tile(tile);
        }
        let queue = &mut self.queues.of_tile[tile];
        if std::mem::replace(&mut queue.kind, product.kind) != product.kind {
            queue.kernel = Some(product.kernel.clone());
        }
        queue.predicates = predicates;
        self.queues.waiting |= 1 << tile;
        queue.filled
    }

    #[inline(always)]
    fn predicates_of(&self, TileProduct { factors: [rows, columns], .. }: &TileProduct) -> [[u64; MOST_STRIPS]; 2] {
        let words = |factor: &Factor| factor.predicate.map_or([!0; _], |at| self.vectors.read(at));
        [words(rows), words(columns)]
    }

    #[inline(always)]
    fn append(&mut self, product: &TileProduct) {
        let queue = &mut self.queues.of_tile[usize::from(product.tile)];
        for offset in (0..product.bytes).step_by(STRIP) {
            for (vectors, factor) in queue.vectors.iter_mut().zip(&product.factors) {
                vectors[queue.filled..][..STRIP].copy_from_slice(self.vectors.bytes(factor.vector + offset, STRIP));
            }
            if product.negation != 0 {
                let words = queue.vectors[0][queue.filled..][..STRIP].as_chunks_mut().0;
                words.iter_mut().for_each(|word| *word = (u64::from_le_bytes(*word) ^ product.negation).to_le_bytes());
            }
            queue.filled += STRIP;
        }
    }

    pub fn queue_product(&mut self, product: &TileProduct) {
        self.make_room_for(product);
        self.append(product);
    }

    /// Leaves ZA up to date.
    pub fn do_product(&mut self, product: &TileProduct) {
        self.finish_products();
        self.queues.of_tile[usize::from(product.tile)].predicates = self.predicates_of(product);
        self.append(product);
        self.empty_queue(product.tile.into(), &product.kernel);
    }

    #[inline]
    pub fn finish_products(&mut self) {
        while let Some(tile) = self.queues.waiting.lowest_one() {
            self.finish_tile(tile as usize);
        }
    }

    fn finish_tile(&mut self, tile: usize) {
        let kernel = self.queues.of_tile[tile].kernel.take().expect("its first product gave it a kernel");
        self.empty_queue(tile, &kernel);
        self.queues.of_tile[tile].kernel = Some(kernel);
    }

    #[inline(always)]
    fn empty_queue(&mut self, tile: usize, kernel: &Kernel) {
        kernel.call(self, 0, 0).expect("arithmetic cannot fault");
        self.queues.of_tile[tile].filled = 0;
        self.queues.waiting &= !(1 << tile);
    }
}
