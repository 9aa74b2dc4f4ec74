//! Shows blocks to the calling rules, as [`traces::Rules::wants`] decides.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use isa::{BinaryOp, Reg};
use traces::{Shortcut, Update};

use super::emit::Emitter;
use super::{Scrutiny, helpers};
use crate::engine::Core;

fn word(offset: usize) -> i32 {
    (offset_of!(Core, rules) + offset) as i32
}

impl Emitter<'_, '_> {
    pub fn show_block_to_rules(&mut self) {
        if self.job.scrutiny < Scrutiny::Rules {
            if self.block.plan.destroys_za {
                let (tpidr2, armed) = (self.get(Reg::TPIDR2), self.cold_block());
                self.leave_if(tpidr2, armed);
                self.join(tpidr2, armed, |emitter| emitter.inspect(Self::call_rarely));
            }
        } else if let Some(shortcut) = &self.job.shortcuts[self.id.index()] {
            if self.plan.arrivals[self.id.index()] {
                self.ask_rules(helpers::arrive as *const () as usize, self.block.location.address, Self::call);
            }
            self.take_shortcut(shortcut);
        } else {
            self.inspect(Self::call);
        }
    }

    fn ask_rules(&mut self, helper: usize, argument: u64, call: fn(&mut Self, usize, &[Value]) -> Value) -> Value {
        let [function, argument] = [self.job.function.0.into(), argument].map(|constant| self.constant(constant));
        let inputs = [function, self.core, self.frame, self.clock(), argument];
        call(self, helper, &inputs)
    }

    fn inspect(&mut self, call: fn(&mut Self, usize, &[Value]) -> Value) -> Value {
        self.ask_rules(helpers::inspect as *const () as usize, self.id.0.into(), call)
    }

    fn take_shortcut(&mut self, Shortcut { clear, set, updates }: &Shortcut) {
        let slow = self.cold_block();
        let guards = clear.iter().map(|guard| (guard, false)).chain(set.iter().map(|guard| (guard, true)));
        for (&(offset, bits), must_be_set) in guards {
            let (value, bits) = (self.load(I64, self.core, word(offset)), self.constant(bits));
            let wrong = if must_be_set { self.ins().band_not(bits, value) } else { self.ins().band(value, bits) };
            self.leave_if(wrong, slow);
        }
        for &Update { word: offset, kept, added, unless } in updates {
            let mut value = self.constant(added);
            if let Some(other) = unless {
                let other = self.load(I64, self.core, word(other));
                value = self.ins().band_not(value, other);
            }
            if kept != 0 {
                let old = self.load(I64, self.core, word(offset));
                let old = if kept == u64::MAX { old } else { self.ins().band_imm_s(old, kept as i64) };
                value = self.binary(BinaryOp::Or, old, value);
            }
            self.store(value, self.core, word(offset));
        }
        // A block that runs about once a call may well be the first to write a callee-saved register.
        let is_in_loop = self.job.counts[self.id.index()] > self.job.counts[0];
        self.join_all(&[], slow, |emitter| {
            emitter.inspect(if is_in_loop { Self::call_rarely } else { Self::call });
            Vec::new()
        });
    }
}
