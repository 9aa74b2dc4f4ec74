//! Small leaves, compiled into their callers. Their frame is pushed only if the interpreter must take over.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use isa::{BinaryOp, Relation};
use traces::{BlockId, Exit, Histograms, Location, Record};

use super::blocks::{Graph, word};
use super::calls::Push;
use super::emit::Emitter;
use super::exits::place;
use super::job::Leaf;
use super::plan::{RegSet, uses};
use super::{AT_EXIT, AT_START};

/// A call as far as one path through its leaf has come.
#[derive(Clone, Copy)]
pub struct InlinedCall {
    record: Value,
    block: BlockId,
    resume: BlockId,
    /// At the call, if the leaf changes it.
    stack_pointer: Option<Value>,
    ticks: u32,
    overhead: u32,
}

impl<'a> Emitter<'a, '_> {
    /// Ends in the block for a call that turns out to have another target. `operand` is that of an indirect call.
    pub fn emit_leaf(&mut self, graph: &mut Graph, leaf: &'a Leaf, operand: Option<Value>, resume: BlockId) {
        let (record, otherwise) = (self.load(I64, self.record, word(self.block.link())), self.cold_block());
        let (cache, id, block) = (self.cache.clone(), self.id, self.block);
        let stamp = self.load(I64, record, word(Record::STAMP));
        self.leave_if_compared(stamp, IntCC::NotEqual, leaf.stamp, otherwise);
        operand.inspect(|&target| self.leave_if_compared(target, IntCC::NotEqual, leaf.entry.address, otherwise));
        self.check_depth(otherwise);
        self.increase(record, word(Record::CALLS), 1);
        let stack = self.job.isa.abi().stack_pointer;
        let moves_stack = leaf.blocks.iter().any(|block| uses(&block.instructions).1 >> stack.0 & 1 == 1);
        let (stack_pointer, overhead) = (moves_stack.then(|| self.get(stack)), self.block.plan.for_own_call);
        let call = InlinedCall { record, block: self.id, resume, stack_pointer, ticks: 0, overhead };
        self.emit_path(graph, leaf, BlockId::ENTRY, call);
        (self.cache, self.id, self.block, self.inlined) = (cache, id, block, None);
        self.switch_to(otherwise);
    }

    /// Paths that meet again are emitted apart, so that each knows its own time.
    fn emit_path(&mut self, graph: &mut Graph, leaf: &'a Leaf, id: BlockId, call: InlinedCall) {
        let block = &leaf.blocks[id.index()];
        (self.record, self.id, self.block, self.inlined, self.live) = (call.record, id, block, Some(call), RegSet::MAX);
        if leaf.counts[id.index()] == 0 {
            return self.jump_out(place(id, AT_START), None);
        }
        let (ticks, overhead) = (call.ticks + block.ticks, call.overhead + block.plan.for_entry);
        let call = InlinedCall { ticks, overhead, ..call };
        self.inlined = Some(call);
        let operand = self.emit_body(RegSet::MAX, self.plan.changing[call.block.index()]);
        match block.exit {
            Exit::Next(next) => self.emit_path(graph, leaf, next, call),
            Exit::Branch { taken, not_taken } => {
                let (sides, cache) = (self.branch(operand, [taken, not_taken], &leaf.counts), self.cache.clone());
                for (label, next) in sides {
                    self.switch_to(label);
                    self.cache = cache.clone();
                    self.emit_path(graph, leaf, next, call);
                }
            }
            _ => self.finish_leaf(graph, call, operand),
        }
    }

    fn finish_leaf(&mut self, graph: &mut Graph, call: InlinedCall, target: Value) {
        let mode = self.job.isa.lasting(self.block.exit_mode());
        let [mode, expected] = [Location { address: 0, mode }, self.job.blocks[call.resume.index()].location]
            .map(|location| self.constant(location.key()));
        let key = self.binary(BinaryOp::Xor, target, mode);
        let is_astray = self.compare(Relation::NotEqual, key, expected);
        if self.known(is_astray) != Some(0) {
            let exit = self.exit(place(self.id, AT_EXIT), Some(target));
            self.leave_if(is_astray, exit);
        }
        // No call of a leaf can be in progress beneath another, so its total simply grows.
        self.increase(call.record, word(Record::INCLUSIVE), call.ticks);
        let histograms = self.load(I64, call.record, word(Record::HISTOGRAMS));
        for (which, ticks) in [(Histograms::CYCLES, call.ticks), (Histograms::OVERHEAD, call.overhead)] {
            self.increase(histograms, word(Histograms::word(which, ticks.into())), 1);
        }
        self.inlined = None;
        self.edge(graph, call.resume);
    }

    /// Gives the leaf's frame.
    pub fn push_late(&mut self, call: InlinedCall, clock: Value) -> Value {
        let InlinedCall { record, block, stack_pointer, ticks, overhead, .. } = call;
        let stack_pointer = stack_pointer.unwrap_or_else(|| self.get(self.job.isa.abi().stack_pointer));
        let start = self.plus(clock, -i64::from(ticks));
        self.push_frame(Push { record, block, start, overhead, stack_pointer });
        self.next_frame()
    }
}
