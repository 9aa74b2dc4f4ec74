//! Keeps the SME unit's record of stored lines in line, since every load of the core looks at it.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use traces::Unit;

use super::emit::Emitter;
use crate::engine::Core;

pub const BACKLOG: i32 = offset_of!(Core, recorder.unit.backlog) as i32;
const UNREAD: i32 = offset_of!(Core, recorder.unit.unread) as i32;
const LINES: i32 = offset_of!(Core, recorder.unit.lines) as i32;

impl Emitter<'_, '_> {
    /// The host address of a line's entry, less [`LINES`].
    fn entry_of(&mut self, line: Value) -> Value {
        let index = self.ins().band_imm_u(line, Unit::LINES as i64 - 1);
        let offset = self.ins().ishl_imm_u(index, 3);
        self.builder.ins().iadd(self.core, offset)
    }

    pub fn note_unit_store(&mut self, first: Value, lines: u8, is_slot: bool) {
        let stored = self.constant(Unit::STORED);
        self.store(stored, self.core, UNREAD + 8 * i32::from(is_slot));
        for step in 0..lines {
            let line = self.ins().iadd_imm_s(first, i64::from(step));
            let (entry, doubled) = (self.entry_of(line), self.ins().ishl_imm_u(line, 1));
            let tag = self.ins().iadd_imm_s(doubled, i64::from(is_slot));
            self.store(tag, entry, LINES);
        }
    }

    /// Runs `signal`, which gives the new clock, only if the unit has stored the line.
    pub fn if_stored_by_unit(&mut self, line: Value, signal: impl FnOnce(&mut Self) -> Value) -> Value {
        let (entry, slow, clock) = (self.entry_of(line), self.cold_block(), self.clock());
        let tag = self.load(I64, entry, LINES);
        let stored = self.ins().ushr_imm_u(tag, 1);
        let is_hit = self.ins().icmp(IntCC::Equal, stored, line);
        self.leave_if(is_hit, slow);
        self.join(clock, slow, signal)
    }
}
