//! Guest calls as host calls. For a function that is not watched, the recorder's push and pop are done in line.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use traces::{Call, Frame, Histograms, Location, Record};

use super::blocks::word;
use super::emit::{Cache, Emitter, arguments, control, place};
use super::{AT_EXIT, RETURNED, UNWINDING, helpers, signature};

/// The offset of a field of the callee's frame from the caller's frame.
macro_rules! callee {
    ($field:ident) => {
        (size_of::<Frame>() + offset_of!(Frame, $field)) as i32
    };
}

impl Emitter<'_, '_> {
    /// `key` is that of an indirect target. A tail call has no `resume`, and returns whatever its callee does.
    pub fn emit_call(&mut self, key: Option<Value>, operand: Value, resume: Option<Location>) {
        let (interpreter, clock) = (self.exit(place(self.block, AT_EXIT), Some(operand)), self.clock());
        let block = self.constant(self.block.0.into());
        let mut record = self.load(I64, self.record, word(self.job.blocks[self.block.index()].link()));
        if let Some(key) = key {
            let (linked, relink) = (self.load(I64, record, word(Record::KEY)), self.cold_block());
            let differs = self.ins().icmp(IntCC::NotEqual, linked, key);
            self.leave_if(differs, relink);
            record = self.join(record, relink, |emitter| {
                let record = emitter
                    .call(helpers::link as *const () as usize, &[emitter.core, emitter.frame, clock, block, key]);
                emitter.leave_if_compared(record, IntCC::Equal, 0, interpreter);
                record
            });
        }
        let code = self.load(I64, record, word(Record::ENGINE));
        self.leave_if_compared(code, IntCC::Equal, 0, interpreter);
        let (frame, limit) = (
            self.builder.ins().iadd_imm_s(self.frame, size_of::<Frame>() as i64),
            self.load(I64, self.core, control!(frame_limit)),
        );
        let is_too_deep = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, frame, limit);
        self.leave_if(is_too_deep, interpreter);
        if self.job.is_watched {
            let call = Call::new(&self.job.isa, true, self.block, &self.job.blocks[self.block.index()]);
            let [low, high] = bytemuck::cast::<Call, [u64; 2]>(call).map(|word| self.constant(word));
            self.call(helpers::push as *const () as usize, &[self.core, self.frame, clock, record, low, high]);
        } else {
            self.push_frame(record, block, clock);
        }

        let signature = self.builder.import_signature(signature(self.builder.func.signature.call_conv, 6, 2));
        let inputs = [self.core, self.memory, frame, record, clock, self.constant(0)];
        let call = self.ins().call_indirect(signature, code, &inputs);
        let [key, clock] = [0, 1].map(|index| self.builder.inst_results(call)[index]);
        self.cache = Cache::EMPTY;
        self.builder.def_var(self.clock, clock);
        self.check_return(key, clock, resume);
        if self.job.is_watched {
            self.call(helpers::leave as *const () as usize, &[self.core, frame, clock]);
        } else {
            self.pop_frame(clock);
        }
        if resume.is_none() {
            self.ins().return_(&[key, clock]);
        }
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
            let (is_unwinding, stop) = (
                self.ins().icmp_imm_s(IntCC::Equal, clock, UNWINDING as i64),
                self.constant(place(self.block, RETURNED)),
            );
            let frame = self.builder.ins().iadd_imm_s(self.frame, size_of::<Frame>() as i64);
            self.builder.ins().brif(is_unwinding, unwinding, &[], self.unwind, &arguments(&[frame, clock, stop, key]));
        }
        self.builder.switch_to_block(unwinding);
        self.ins().return_(&[key, clock]);
        self.builder.switch_to_block(returned);
    }

    fn push_frame(&mut self, record: Value, block: Value, clock: Value) {
        self.increase(record, word(Record::CALLS), 1);
        let inclusive = self.load(I64, record, word(Record::INCLUSIVE));
        let fields = [
            (callee!(record), record),
            (callee!(call), block),
            (callee!(start), clock),
            (callee!(inclusive_base), self.ins().isub(clock, inclusive)),
            (callee!(overhead), self.constant(self.job.blocks[self.block.index()].plan.for_own_call.into())),
            (callee!(stack_pointer), self.get(self.job.isa.abi().stack_pointer)),
        ];
        fields.into_iter().for_each(|(offset, value)| self.store(value, self.frame, offset));
    }

    fn pop_frame(&mut self, clock: Value) {
        let [record, start, base, overhead] =
            [callee!(record), callee!(start), callee!(inclusive_base), callee!(overhead)]
                .map(|offset| self.load(I64, self.frame, offset));
        let (inclusive, duration) = (self.ins().isub(clock, base), self.ins().isub(clock, start));
        self.store(inclusive, record, word(Record::INCLUSIVE));
        let histograms = self.load(I64, record, word(Record::HISTOGRAMS));
        for (which, ticks) in [(Histograms::CYCLES, duration), (Histograms::OVERHEAD, overhead)] {
            let ticks = self.ins().iadd_imm_s(ticks, 1);
            let float = self.ins().fcvt_from_sint(F32, ticks);
            let bits = self.ins().bitcast(I32, MemFlagsData::new(), float);
            let bucket = self.ins().ushr_imm_u(bits, i64::from(Histograms::DROPPED_BITS));
            let bucket = self.ins().uextend(I64, bucket);
            let offset = self.ins().ishl_imm_u(bucket, 4);
            let pair = self.ins().iadd(histograms, offset);
            self.increase(pair, word(which) - word(2 * Histograms::FIRST_BUCKET), 1);
        }
    }
}
