//! Guest calls as host calls. For a function that is not watched, the recorder's push and pop are done in line.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, Value};
use traces::{BlockId, Call, Frame, Histograms, Location, Record, Target};

use super::blocks::word;
use super::emit::{Cache, Emitter, arguments, control};
use super::exits::place;
use super::plan::RegSet;
use super::{AT_EXIT, RETURNED, UNWINDING, helpers};
use crate::engine::Core;

/// The offset of a field of the callee's frame from the caller's frame.
macro_rules! callee {
    ($field:ident) => {
        (size_of::<Frame>() + offset_of!(Frame, $field)) as i32
    };
}

/// A frame in the making.
pub struct Push {
    pub record: Value,
    pub block: BlockId,
    pub start: Value,
    pub overhead: u32,
    pub stack_pointer: Value,
}

impl Emitter<'_, '_> {
    /// `key` is that of an indirect target. A tail call has no `resume`. Gives the key that the callee returned to.
    pub fn emit_call(&mut self, key: Option<Value>, operand: Value, resume: Option<Location>) -> Value {
        self.finish_products();
        self.write_back(RegSet::MAX);
        self.save_frame();
        let (interpreter, clock) = (self.exit(place(self.id, AT_EXIT), Some(operand)), self.clock());
        let mut record = self.load(I64, self.record, word(self.block.link()));
        if let Some(key) = key {
            let (linked, relink) = (self.load(I64, record, word(Record::KEY)), self.cold_block());
            self.leave_unless_equal(linked, key, relink);
            record = self.join(record, relink, |emitter| emitter.other_callee(key, interpreter));
        }
        let code = self.load(I64, record, word(Record::ENGINE));
        self.leave_if_compared(code, IntCC::Equal, 0, interpreter);
        let frame = self.check_depth(interpreter);
        if self.job.is_watched {
            let call = Call::new(&self.job.isa, true, self.id, self.block);
            let [low, high] = bytemuck::cast::<Call, [u64; 2]>(call).map(|word| self.constant(word));
            self.call(helpers::push as *const () as usize, &[self.core, self.frame, clock, record, low, high]);
        } else {
            self.push_in_line(record);
        }

        let (signature, inputs) =
            (self.builder.func.signature.clone(), [self.core, frame, record, clock, self.constant(0)]);
        let results = self.call_with(signature, code, &inputs);
        let (key, clock) = (results[0], results[1]);
        self.cache = Cache::EMPTY;
        self.recover_pointers();
        self.builder.def_var(self.clock, clock);
        self.check_return(key, clock, resume);
        if self.job.is_watched {
            let frame = self.next_frame();
            self.call(helpers::leave as *const () as usize, &[self.core, frame, clock]);
        } else {
            let record = self.load(I64, self.frame, callee!(record));
            self.pop_frame(self.id, record, clock);
        }
        key
    }

    pub fn push_in_line(&mut self, record: Value) {
        self.increase(record, word(Record::CALLS), 1);
        let (stack_pointer, start) = (self.get(self.job.isa.abi().stack_pointer), self.clock());
        self.push_frame(Push { record, block: self.id, start, overhead: self.block.plan.for_own_call, stack_pointer });
    }

    /// The record for an indirect call that its link does not lead to.
    fn other_callee(&mut self, key: Value, interpreter: ir::Block) -> Value {
        let (link, unknown) = (self.plus(self.record, word(self.block.link()).into()), self.cold_block());
        let mixed = self.ins().bxor(link, key);
        let hash = self.ins().imul_imm_s(mixed, Target::MULTIPLIER as i64);
        let place = self.ins().ushr_imm_u(hash, i64::from(Target::SHIFT));
        let offset = self.ins().imul_imm_s(place, size_of::<Target>() as i64);
        let target = self.builder.ins().iadd(self.core, offset);
        let [owner, record] = [offset_of!(Target, link), offset_of!(Target, callee)]
            .map(|field| self.load(I64, target, (offset_of!(Core, recorder.targets) + field) as i32));
        self.leave_unless_equal(owner, link, unknown);
        let its_key = self.load(I64, record, word(Record::KEY));
        self.leave_unless_equal(its_key, key, unknown);
        self.join(record, unknown, |emitter| {
            let inputs = [emitter.constant(emitter.id.0.into()), emitter.core, emitter.frame, emitter.clock(), key];
            let record = emitter.call_rarely(helpers::link as *const () as usize, &inputs);
            emitter.leave_if_compared(record, IntCC::Equal, 0, interpreter);
            record
        })
    }

    fn leave_unless_equal(&mut self, a: Value, b: Value, target: ir::Block) {
        let differs = self.ins().icmp(IntCC::NotEqual, a, b);
        self.leave_if(differs, target);
    }

    pub fn next_frame(&mut self) -> Value {
        self.plus(self.frame, size_of::<Frame>() as i64)
    }

    /// Gives the callee's frame.
    pub fn check_depth(&mut self, too_deep: ir::Block) -> Value {
        let (frame, limit) = (self.next_frame(), self.load(I64, self.core, control!(frame_limit)));
        let is_too_deep = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, frame, limit);
        self.leave_if(is_too_deep, too_deep);
        frame
    }

    fn check_return(&mut self, key: Value, clock: Value, resume: Option<Location>) {
        let unwinding = self.cold_block();
        let astray = resume.map(|resume| (resume, self.cold_block()));
        match astray {
            Some((resume, astray)) => self.leave_if_compared(key, IntCC::NotEqual, resume.key(), astray),
            None => self.leave_if_compared(clock, IntCC::Equal, UNWINDING, unwinding),
        }
        let returned = self.builder.create_block();
        self.ins().jump(returned, &[]);
        if let Some((_, astray)) = astray {
            self.builder.switch_to_block(astray);
            let (is_unwinding, stop) =
                (self.ins().icmp_imm_s(IntCC::Equal, clock, UNWINDING as i64), self.constant(place(self.id, RETURNED)));
            let frame = self.next_frame();
            self.builder.ins().brif(is_unwinding, unwinding, &[], self.unwind, &arguments(&[frame, clock, stop, key]));
        }
        self.builder.switch_to_block(unwinding);
        self.ins().return_(&[key, clock]);
        self.builder.switch_to_block(returned);
    }

    pub fn push_frame(&mut self, Push { record, block, start, overhead, stack_pointer }: Push) {
        let inclusive = self.load(I64, record, word(Record::INCLUSIVE));
        let fields = [
            (callee!(record), record),
            (callee!(call), self.constant(block.0.into())),
            (callee!(start), start),
            (callee!(inclusive_base), self.ins().isub(start, inclusive)),
            (callee!(overhead), self.constant(overhead.into())),
            (callee!(stack_pointer), stack_pointer),
        ];
        fields.into_iter().for_each(|(offset, value)| self.store(value, self.frame, offset));
    }

    /// Ends the call that `block` made.
    pub fn pop_frame(&mut self, block: BlockId, record: Value, clock: Value) {
        let base = self.load(I64, self.frame, callee!(inclusive_base));
        let inclusive = self.ins().isub(clock, base);
        self.store(inclusive, record, word(Record::INCLUSIVE));
        let (histograms, start) =
            (self.load(I64, record, word(Record::HISTOGRAMS)), self.load(I64, self.frame, callee!(start)));
        let (duration, overhead) = (self.ins().isub(clock, start), self.load(I64, self.frame, callee!(overhead)));
        self.sample(histograms, Histograms::CYCLES, duration);
        let Some(&usual) = self.job.overheads.get(&block) else {
            return self.sample(histograms, Histograms::OVERHEAD, overhead);
        };
        let unusual = self.cold_block();
        self.leave_if_compared(overhead, IntCC::NotEqual, usual.into(), unusual);
        self.increase(histograms, word(Histograms::word(Histograms::OVERHEAD, usual.into())), 1);
        self.join_all(&[], unusual, |emitter| {
            emitter.sample(histograms, Histograms::OVERHEAD, overhead);
            Vec::new()
        });
    }

    fn sample(&mut self, histograms: Value, which: u32, ticks: Value) {
        let ticks = self.plus(ticks, 1);
        let float = self.ins().fcvt_from_sint(F32, ticks);
        let bits = self.bitcast(I32, float);
        let bucket = self.ins().ushr_imm_u(bits, i64::from(Histograms::DROPPED_BITS));
        let bucket = self.widen(bucket, false);
        let offset = self.ins().ishl_imm_u(bucket, 3);
        let counter = self.ins().iadd(histograms, offset);
        self.increase(counter, word(which) - word(Histograms::FIRST_BUCKET), 1);
    }
}
