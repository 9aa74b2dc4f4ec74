//! The pointers to the core, the frame and its record. A call gives them new values, so that no host register need
//! last through one.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::{FunctionBuilder, Variable};
use isa::Op;
use traces::{Block, Frame};

use super::Job;
use super::emit::{Emitter, PLAIN};

/// The offsets of what is kept on the host's stack.
const CORE: i32 = 0;
const FRAME: i32 = 8;
/// The frame that the host's call began with, in a function that calls itself by jumps.
const FIRST_FRAME: i32 = 16;

pub struct Pointers {
    variables: [Variable; 3],
    slot: StackSlot,
}

impl Pointers {
    pub fn new(builder: &mut FunctionBuilder, job: &Job, parameters: &[Value]) -> Pointers {
        let variables = [(); 3].map(|()| builder.declare_var(I64));
        variables.into_iter().zip(parameters).for_each(|(variable, &value)| builder.def_var(variable, value));
        let slot = builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 24, 3));
        let is_called = |op: &Op| matches!(op, Op::Kernel(..) | Op::TileProduct(_));
        if job.blocks.iter().any(Block::can_call) || job.instructions().flat_map(|one| &one.ops).any(is_called) {
            let address = builder.ins().stack_addr(I64, slot, 0);
            builder.ins().store(PLAIN, parameters[0], address, CORE);
            builder.ins().store(
                PLAIN,
                parameters[1],
                address,
                if job.own_calls.is_empty() { FRAME } else { FIRST_FRAME },
            );
        }
        Pointers { variables, slot }
    }
}

impl Emitter<'_, '_> {
    /// Goes on in a block that code with other pointers may lead to.
    pub fn switch_to(&mut self, block: ir::Block) {
        self.builder.switch_to_block(block);
        [self.core, self.frame, self.record] = self.pointers.variables.map(|variable| self.builder.use_var(variable));
    }

    pub fn move_to_frame(&mut self, frame: Value, record: Value) {
        (self.frame, self.record) = (frame, record);
        self.builder.def_var(self.pointers.variables[1], frame);
        self.builder.def_var(self.pointers.variables[2], record);
    }

    /// Before a host call. Only a function that calls itself by jumps changes its frame.
    pub fn save_frame(&mut self) {
        if !self.job.own_calls.is_empty() {
            let address = self.builder.ins().stack_addr(I64, self.pointers.slot, 0);
            self.store(self.frame, address, FRAME);
        }
    }

    fn kept(&mut self, offset: i32) -> Value {
        let address = self.builder.ins().stack_addr(I64, self.pointers.slot, 0);
        self.load(I64, address, offset)
    }

    pub fn first_frame(&mut self) -> Value {
        self.kept(FIRST_FRAME)
    }

    pub fn recover_core(&mut self) {
        self.core = self.kept(CORE);
        self.builder.def_var(self.pointers.variables[0], self.core);
    }

    pub fn recover_pointers(&mut self) {
        self.recover_core();
        let frame = self.kept(FRAME);
        let record = self.load(I64, frame, offset_of!(Frame, record) as i32);
        self.move_to_frame(frame, record);
    }
}
