//! The ways out of compiled code, which hand over to the interpreter.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Value};
use traces::BlockId;

use super::UNWINDING;
use super::emit::{Cache, Emitter, arguments, control};
use super::leaves::InlinedCall;
use super::plan::RegSet;

/// A cold block that stops at an instruction, to be filled in once the hot path is done.
pub struct PendingExit {
    block: ir::Block,
    cache: Cache,
    inlined: Option<InlinedCall>,
    core: Value,
    frame: Value,
    place: u64,
    operand: Option<Value>,
    clock: Value,
}

pub fn place(block: BlockId, step: u32) -> u64 {
    u64::from(block.0) | u64::from(step) << 32
}

impl Emitter<'_, '_> {
    /// A block that hands over to the interpreter, with the state as it is now.
    pub fn exit(&mut self, place: u64, operand: Option<Value>) -> ir::Block {
        self.write_back(self.live & !self.deferred);
        let (block, clock, mut cache) = (self.cold_block(), self.clock(), Cache::EMPTY);
        (cache.values, cache.dirty) = (self.cache.values, self.cache.dirty & self.live);
        let (inlined, core, frame) = (self.inlined, self.core, self.frame);
        self.exits.push(PendingExit { block, cache, inlined, core, frame, place, operand, clock });
        block
    }

    pub fn jump_out(&mut self, place: u64, operand: Option<Value>) {
        let exit = self.exit(place, operand);
        self.ins().jump(exit, &[]);
    }

    /// A block that has the interpreter run the current instruction again, and so find its fault.
    pub fn retry(&mut self) -> ir::Block {
        let block = self.retry.unwrap_or_else(|| self.exit(place(self.id, self.index as u32), None));
        *self.retry.insert(block)
    }

    pub fn emit_exits(&mut self) {
        let unwind = self.unwind;
        let parameters = [(); 4].map(|()| self.builder.append_block_param(unwind, I64));
        for PendingExit { block, cache, inlined, core, frame, place, operand, clock } in std::mem::take(&mut self.exits)
        {
            self.builder.switch_to_block(block);
            (self.cache, self.core, self.frame) = (cache, core, frame);
            self.write_back(RegSet::MAX);
            let (frame, place) = (inlined.map_or(self.frame, |call| self.push_late(call, clock)), self.constant(place));
            self.ins().jump(unwind, &arguments(&[frame, clock, place, operand.unwrap_or(place)]));
        }
        self.switch_to(unwind);
        self.builder.set_cold_block(unwind);
        let fields = [control!(exit_frame), control!(exit_clock), control!(exit_place), control!(exit_operand)];
        parameters.into_iter().zip(fields).for_each(|(value, field)| self.store(value, self.core, field));
        let unwinding = self.constant(UNWINDING);
        self.ins().return_(&[unwinding; 2]);
    }
}
