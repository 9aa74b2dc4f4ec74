//! SME and SME2.

mod array;
mod multi;
mod slices;
pub mod state;
mod table;
mod tile;

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};

impl Lifter<'_> {
    pub fn sme(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let slice = operands.iter().find_map(|operand| if let Za(slice) = *operand { Some(slice) } else { None });
        match (operands, slice) {
            _ if operands.iter().any(|operand| matches!(operand, Zt0(_))) => self.table(name, operands),
            (&[Tiles(mask)], _) => {
                self.zero_tiles(mask);
                Some(())
            }
            (&[Tile(number, size), ref sources @ ..], _) => self.outer_product(name, number, size, sources),
            (_, Some(slice)) if slice.tile.is_some() => self.tile_slices(name, slice, operands),
            (_, Some(slice)) => self.array_vectors(name, slice, operands),
            ([.., Mem(_)], _) => self.scalable_memory(name, operands),
            (&[V(d), ref sources @ ..], _) => self.multi_vector(name, d, sources),
            _ => None,
        }
    }

    /// SVL in bytes, whatever the mode.
    fn svl(&self) -> usize {
        self.cpu.lengths.streaming
    }
}
