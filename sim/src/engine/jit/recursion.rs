//! A function's calls of itself, as jumps. Its registers then stay in the host's from one level to the next.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use traces::{BlockId, Exit, Frame, Function, Record};

use super::blocks::{Graph, word};
use super::emit::Emitter;
use super::exits::place;
use super::plan::RegSet;
use super::{AT_EXIT, RETURNED};

/// The instructions of a function that calls itself by jumps, times the number of those.
const SMALL_RECURSION: usize = 400;

/// None unless most calls of the function are its own, and it is small enough to be copied for each.
pub fn own_calls(function: &Function, counts: &[u64], included: &[bool]) -> Vec<(BlockId, BlockId)> {
    let blocks = || function.block_ids().filter(|block| included[block.index()]);
    let own_call = |block: BlockId| match function.block(block).exit {
        Exit::Call { target, resume } if target == Some(function.entry) => Some((block, resume?)),
        _ => None,
    };
    // A copy of an entry that makes the call would need another copy.
    let calls: Vec<_> = blocks().filter(|&block| block != BlockId::ENTRY).filter_map(own_call).collect();
    let size: usize = blocks().map(|block| function.block(block).instructions.len()).sum();
    let is_usual = calls.iter().map(|(block, _)| counts[block.index()]).sum::<u64>() >= counts[0] / 2;
    if is_usual && size * calls.len() <= SMALL_RECURSION { calls } else { Vec::new() }
}

impl Emitter<'_, '_> {
    pub fn emit_own_call(&mut self, graph: &mut Graph, operand: Value) {
        let interpreter = self.exit(place(self.id, AT_EXIT), Some(operand));
        let record = self.load(I64, self.record, word(self.block.link()));
        let stamp = self.load(I64, record, word(Record::STAMP));
        self.leave_if_compared(stamp, IntCC::NotEqual, self.job.stamp, interpreter);
        let frame = self.check_depth(interpreter);
        self.push_in_line(record);
        self.move_to_frame(frame, record);
        // In a copy of the entry, the arguments need not be in registers until the old ones are saved.
        self.go_on_in_copy(graph, BlockId::ENTRY);
    }

    /// Returns to the place that has this key. Only the level that the host's call made has a host frame to leave.
    pub fn emit_return(&mut self, graph: &mut Graph, key: Value) {
        if let Some(&(last, _)) = self.job.own_calls.last() {
            (self.live, self.deferred) = (RegSet::MAX, RegSet::MAX);
            let (outermost, astray) = (self.builder.create_block(), self.exit(place(self.id, RETURNED), Some(key)));
            let (frame, first_frame, cache) = (self.frame, self.first_frame(), self.cache.clone());
            let is_outermost = self.ins().icmp(IntCC::Equal, frame, first_frame);
            self.leave_if(is_outermost, outermost);
            for &(block, resume) in &self.job.own_calls {
                let another = (block != last).then(|| self.builder.create_block());
                if let Some(another) = another {
                    let call = self.load(I64, self.frame, offset_of!(Frame, call) as i32);
                    self.leave_if_compared(call, IntCC::NotEqual, block.0.into(), another);
                }
                self.leave_if_compared(key, IntCC::NotEqual, self.job.blocks[resume.index()].location.key(), astray);
                let (frame, clock) = (self.plus(self.frame, -(size_of::<Frame>() as i64)), self.clock());
                let (record, callee) = (self.load(I64, frame, offset_of!(Frame, record) as i32), self.record);
                self.move_to_frame(frame, record);
                self.pop_frame(block, callee, clock);
                self.edge(graph, resume);
                self.switch_to(another.unwrap_or(outermost));
                self.cache = cache.clone();
            }
        }
        self.finish_products();
        self.write_back(RegSet::MAX);
        let clock = self.clock();
        self.ins().return_(&[key, clock]);
    }
}
