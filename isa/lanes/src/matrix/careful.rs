//! Empties a queue of floating-point products a row at a time, under any controls and into elements of any size.

use isa_core::float::{FloatOp, Format};
use isa_core::{Builder, Cpu, Kernel, Lane, Loc};

use super::{COLUMNS, OuterProduct, ROWS};
use crate::map::Map;
use crate::{Bits, Lanes};

struct Careful {
    outer: OuterProduct,
    /// It takes the row's operand and its distance from the first row.
    update_row: Kernel,
    /// Where that finds the active columns, and a bit for each element that is to change.
    columns: Loc,
    changing: Loc,
}

impl OuterProduct {
    pub(super) fn careful_kernel(self, b: &Builder, format: Format) -> Kernel {
        let [columns, changing] = [(); 2].map(|()| self.row.scratch(b));
        let sources = [self.first.into(), b.constant(0).into(), columns.into()];
        let lanes = self.row.masked(Some(Bits::packed(changing))).displaced(b.constant(0));
        let map = Map::new(b, lanes, self.first, &sources);
        let update_row = match format.size() == self.row.size {
            true => map.float_kernel(FloatOp::MUL_ADD.on(format).silently()).expect("every format can be multiplied"),
            false => map.half_dot_kernel(true),
        };
        let careful = Careful { outer: self, update_row, columns, changing };
        Kernel::new(move |cpu, _, _| {
            (0..self.queue(cpu).filled).step_by(self.padded_bytes()).for_each(|start| careful.add(cpu, start));
        })
    }
}

impl Careful {
    /// The operands that one row or column takes, and their active bytes as all ones.
    fn operands(&self, cpu: &Cpu, side: usize, start: usize, index: usize) -> (u64, u64) {
        let (queue, bytes) = (self.outer.queue(cpu), self.outer.row.size.bytes());
        let bits = self.outer.active_bytes(queue, side, index * bytes);
        let operands = queue.vectors[side][start + index * bytes..][..bytes].iter().enumerate();
        operands.fold((0, 0), |(value, mask), (byte, &part)| {
            (value | u64::from(part) << (8 * byte), mask | u64::from(u8::mask(bits >> byte & 1 == 1)) << (8 * byte))
        })
    }

    /// The product whose vectors lie at `start` in the queue.
    fn add(&self, cpu: &mut Cpu, start: usize) {
        let (Lanes { size, count, .. }, mut last_mask) = (self.outer.row, 0);
        for row in 0..count {
            let (operand, row_mask) = self.operands(cpu, ROWS, start, row);
            if row_mask == 0 {
                continue;
            }
            if std::mem::replace(&mut last_mask, row_mask) != row_mask {
                for column in 0..count {
                    let (operand, mask) = self.operands(cpu, COLUMNS, start, column);
                    cpu.vectors.set_lane(self.columns, size, column, operand & mask);
                    cpu.vectors.set_bit(self.changing, column, mask & row_mask != 0);
                }
            }
            self.update_row
                .call(cpu, operand & row_mask, (row * self.outer.row_stride) as u64)
                .expect("arithmetic cannot fault");
        }
    }
}
