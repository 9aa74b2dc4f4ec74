//! Outer products. A loop only queues them, and they are finished before other code can see ZA.

use std::mem::offset_of;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I64, I64X2};
use isa::{BinaryOp, Class, Instruction, MOST_STRIPS, Op, STRIP, Size, TileProduct, TileQueue, VectorSet};
use traces::{Block, Exit};

use super::emit::Emitter;
use super::helpers;
use super::vector_file::{Content, pieces};
use crate::engine::Core;

fn tile_of(instruction: &Instruction) -> Option<u8> {
    instruction.ops.iter().find_map(|op| if let Op::TileProduct(product) = op { Some(product.tile) } else { None })
}

pub fn is_product(instruction: &Instruction) -> bool {
    tile_of(instruction).is_some()
}

/// The rules may look at ZA whenever SME state changes.
pub fn needs_products_finished(instruction: &Instruction) -> bool {
    (instruction.reads | instruction.writes).intersects(VectorSet::ZA) && !is_product(instruction)
        || matches!(instruction.class, Class::ZaToggle | Class::StreamingWrite | Class::SmeState)
}

/// Whether the block's products are likely to be joined by others before they must be finished.
pub fn leaves_products_waiting(block: &Block, is_inlined: bool) -> bool {
    let repeats_a_tile = |stretch: &[Instruction]| {
        let tiles = stretch.iter().filter_map(tile_of);
        tiles.clone().count() > tiles.fold(0u8, |all, tile| all | 1 << tile).count_ones() as usize
    };
    let goes_on = is_inlined || matches!(block.exit, Exit::Next(_) | Exit::Branch { .. });
    goes_on && !block.instructions.iter().any(needs_products_finished)
        || block.instructions.split(needs_products_finished).any(repeats_a_tile)
}

impl Emitter<'_, '_> {
    pub fn tile_product(&mut self, product: &TileProduct) {
        if self.products_wait && product.bytes <= STRIP {
            self.queue_in_line(product);
        } else {
            self.forget_vectors();
            let helper = if self.products_wait { helpers::queue_product } else { helpers::do_product };
            let inputs = [self.constant(std::ptr::from_ref(product) as u64), self.core];
            self.call(helper as *const () as usize, &inputs);
            self.recover_core();
        }
        self.cache.is_za_current = !self.products_wait;
    }

    fn queue_in_line(&mut self, product: &TileProduct) {
        let queue = offset_of!(Core, cpu.queues.of_tile) + usize::from(product.tile) * size_of::<TileQueue>();
        let field = |offset: usize| (queue + offset) as i32;
        let (kind, wanted) =
            (self.load(I64, self.core, field(offset_of!(TileQueue, kind))), self.constant(product.kind));
        let mut difference = self.binary(BinaryOp::Xor, kind, wanted);
        for (side, factor) in product.factors.iter().enumerate() {
            let wanted = match factor.predicate {
                Some(at) => self.read_lane(at, Size::D),
                None => self.constant(!0),
            };
            let word = field(offset_of!(TileQueue, predicates) + side * size_of::<[u64; MOST_STRIPS]>());
            let word = self.load(I64, self.core, word);
            let differs = self.binary(BinaryOp::Xor, word, wanted);
            difference = self.binary(BinaryOp::Or, difference, differs);
        }
        let (filled, unready) = (self.load(I64, self.core, field(offset_of!(TileQueue, filled))), self.cold_block());
        self.leave_if(difference, unready);
        // This is zero if the queue is full, or not in use.
        let partly = self.ins().band_imm_u(filled, TileQueue::BYTES as i64 - 1);
        self.leave_if_compared(partly, IntCC::Equal, 0, unready);
        let start = self.join(filled, unready, |emitter| {
            let inputs = [emitter.constant(std::ptr::from_ref(product) as u64), emitter.core];
            emitter.call_rarely(helpers::make_room as *const () as usize, &inputs)
        });
        let (base, end) = (self.binary(BinaryOp::Add, self.core, start), self.plus(start, STRIP as i64));
        let ([rows, columns], bytes) = (product.factors, product.bytes as u32);
        let [of_rows, of_columns] = [0, TileQueue::BYTES].map(|side| field(offset_of!(TileQueue, vectors) + side));
        for (offset, length) in pieces(bytes) {
            let mut lanes = self.read_vector(rows.vector + offset as usize, length);
            if product.negation != 0 {
                let signs = self.splat_constant(Size::D, product.negation);
                lanes = self.bitcast(I64X2, lanes);
                lanes = self.ins().bxor(lanes, signs);
            }
            self.store_content((base, of_rows + offset as i32), length, Content::Vector(lanes));
        }
        self.store_vector((base, of_columns), columns.vector, bytes);
        self.store(end, self.core, field(offset_of!(TileQueue, filled)));
    }

    pub fn finish_products(&mut self) {
        if self.plan.has_products && !std::mem::replace(&mut self.cache.is_za_current, true) {
            let waiting = self.load(I64, self.core, offset_of!(Core, cpu.queues.waiting) as i32);
            self.look_closer_if(waiting, |emitter| {
                emitter.call_rarely(helpers::finish_products as *const () as usize, &[emitter.core]);
            });
        }
    }
}
