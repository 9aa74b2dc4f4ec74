//! Signals to the recorder. The frequent ones, of rows of ZA and of lines of the SME unit, are mostly settled in line.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::{Reg, Signal};
use traces::{Kind, Recorder, Unit};

use super::emit::Emitter;
use super::helpers::{self, Raised};
use crate::engine::Core;

pub const BACKLOG: i32 = offset_of!(Core, recorder.unit.backlog) as i32;
const UNREAD: i32 = offset_of!(Core, recorder.unit.unread) as i32;
const LINES: i32 = offset_of!(Core, recorder.unit.lines) as i32;

const NEXT_ROW: i32 = offset_of!(Core, recorder.stack.rows.next) as i32;
const ROW_STEP: i32 = offset_of!(Core, recorder.stack.rows.step) as i32;

impl Emitter<'_, '_> {
    pub fn signal(&mut self, signal: Signal, value: Value) {
        let clock = match signal {
            Signal::UnitStore { lines, is_slot } => return self.note_unit_store(value, lines, is_slot),
            Signal::CoreLoad => self.load_line(value),
            Signal::ZaStore | Signal::ZaLoad => self.move_za_row(signal, value),
            _ if Recorder::listens(self.job.is_watched && self.inlined.is_none(), self.block, self.index, signal) => {
                self.write_back(1 << Reg::VL.0);
                self.deliver(signal, value, Self::call)
            }
            _ => return,
        };
        self.builder.def_var(self.clock, clock);
    }

    /// Gives the clock, as those below do.
    fn deliver(&mut self, signal: Signal, value: Value, call: fn(&mut Self, usize, &[Value]) -> Value) -> Value {
        let (ticks, address) = (self.block.costs[self.index].into(), self.block.instructions[self.index].address);
        let raised = Arc::new(Raised { signal, ticks, address });
        let inputs = [self.constant(Arc::as_ptr(&raised) as u64), self.core, self.frame, self.clock(), value];
        self.referents.push(raised);
        call(self, helpers::signaller(signal), &inputs)
    }

    /// The row that the recorder expects only advances its place.
    fn move_za_row(&mut self, signal: Signal, address: Value) -> Value {
        let (next, step) = (self.load(I64, self.core, NEXT_ROW), self.load(I64, self.core, ROW_STEP));
        let (is_unexpected, is_rare) =
            (self.ins().icmp(IntCC::NotEqual, address, next), self.job.kind == Kind::Support);
        let unexpected = if is_rare { self.cold_block() } else { self.builder.create_block() };
        self.leave_if(is_unexpected, unexpected);
        let (advanced, clock) = (self.ins().iadd(address, step), self.clock());
        self.store(advanced, self.core, NEXT_ROW);
        self.join(clock, unexpected, |emitter| {
            emitter.deliver(signal, address, if is_rare { Self::call_rarely } else { Self::call })
        })
    }

    /// The host address of a line's entry, less [`LINES`].
    fn entry_of(&mut self, line: Value) -> Value {
        let index = self.ins().band_imm_u(line, Unit::LINES as i64 - 1);
        let offset = self.ins().ishl_imm_u(index, 3);
        self.builder.ins().iadd(self.core, offset)
    }

    fn note_unit_store(&mut self, first: Value, lines: u8, is_slot: bool) {
        let stored = self.constant(Unit::STORED);
        self.store(stored, self.core, UNREAD + 8 * i32::from(is_slot));
        for step in 0..lines {
            let line = self.plus(first, step.into());
            let (entry, doubled) = (self.entry_of(line), self.ins().ishl_imm_u(line, 1));
            let tag = self.ins().iadd_imm_s(doubled, i64::from(is_slot));
            self.store(tag, entry, LINES);
        }
    }

    /// Only a line that the unit has stored is of interest.
    fn load_line(&mut self, line: Value) -> Value {
        let (entry, slow, clock) = (self.entry_of(line), self.cold_block(), self.clock());
        let tag = self.load(I64, entry, LINES);
        let stored = self.ins().ushr_imm_u(tag, 1);
        let is_hit = self.ins().icmp(IntCC::Equal, stored, line);
        self.leave_if(is_hit, slow);
        self.join(clock, slow, |emitter| emitter.deliver(Signal::CoreLoad, line, Self::call_rarely))
    }
}
