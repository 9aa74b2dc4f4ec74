//! The frame of a compiled function: its entries, its blocks and the edges between them.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Value};
use cranelift_frontend::{FunctionBuilder, Switch, Variable};
use isa::{BinaryOp, Reg, Relation};
use traces::{BlockId, Exit, Frame, Location, Record};

use super::emit::{Cache, Emitter, control, parameters};
use super::exits::place;
use super::plan::{CACHEABLE, FLAGS, Plan, RegSet, members, uses};
use super::{AT_EXIT, AT_START, Job, checks, helpers, shapes, signals, tiles};

pub struct Graph {
    labels: Vec<ir::Block>,
    is_queued: Vec<bool>,
    /// Blocks still to emit, with what they inherit.
    queue: Vec<(BlockId, ir::Block, Option<Cache>)>,
    variables: [Variable; Reg::COUNT],
}

/// The byte offset of a word of a record.
pub fn word(index: u32) -> i32 {
    8 * index as i32
}

/// Gives what the code points to.
pub fn emit_function(builder: &mut FunctionBuilder, job: &Job, plan: &Plan, thunk: usize) -> Vec<Arc<dyn Send + Sync>> {
    let first_block = parameters(builder)[4];
    let labels = job.blocks.iter().map(|_| builder.create_block()).collect();
    let variables = [(); Reg::COUNT].map(|()| builder.declare_var(I64));
    let mut graph = Graph { labels, is_queued: vec![false; job.blocks.len()], queue: Vec::new(), variables };
    let mut emitter = Emitter::new(builder, job, plan, thunk);

    // Calls start at block 0. Only the engine starts elsewhere.
    let elsewhere = emitter.cold_block();
    emitter.leave_if(first_block, elsewhere);
    emitter.edge(&mut graph, BlockId::ENTRY);
    emitter.emit_queued(&mut graph);
    emitter.switch_to(elsewhere);
    emitter.cache = Cache::EMPTY;
    let starts = (1..job.blocks.len() as u32).map(BlockId).filter(|id| plan.starts[id.index()]);
    let never = emitter.dispatch(&mut graph, first_block, starts.map(|id| (id.0.into(), id)).collect(), true);
    emitter.builder.switch_to_block(never);
    emitter.ins().trap(ir::TrapCode::unwrap_user(1));
    emitter.emit_queued(&mut graph);
    emitter.emit_exits();
    emitter.referents
}

impl Emitter<'_, '_> {
    fn emit_queued(&mut self, graph: &mut Graph) {
        while let Some((id, label, inherited)) = graph.queue.pop() {
            let (index, is_shared) = (id.index(), inherited.is_none());
            self.switch_to(label);
            if self.job.counts[index] == 0 && id != BlockId::ENTRY {
                self.builder.set_cold_block(label);
            }
            self.cache = inherited.unwrap_or(Cache::EMPTY);
            if is_shared {
                for reg in members(self.plan.carried[index]) {
                    self.cache.values[reg.index()] = Some(self.builder.use_var(graph.variables[reg.index()]));
                }
                self.cache.dirty = self.plan.carried[index] & self.plan.changing[index];
            }
            (self.id, self.block) = (id, &self.job.blocks[index]);
            self.emit_block(graph);
        }
    }

    fn emit_block(&mut self, graph: &mut Graph) {
        let (id, block, plan) = (self.id, self.block, self.plan);
        (self.live, self.deferred) = (plan.live_in[id.index()], RegSet::MAX);
        if block.is_checkpoint {
            let (clock, deadline) = (self.clock(), self.load(I64, self.core, control!(deadline)));
            let is_due = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, clock, deadline);
            let exit = self.exit(place(id, AT_START), None);
            self.leave_if(is_due, exit);
        }
        self.increase(self.frame, offset_of!(Frame, overhead) as i32, block.plan.for_entry);
        if block.plan.marks_work {
            let one = self.constant(1);
            self.store(one, self.frame, offset_of!(Frame, has_worked) as i32);
        }
        let hottest = block.successors().max_by_key(|next| self.job.counts[next.index()]);
        let spared = match (&block.exit, hottest.map(BlockId::index)) {
            (Exit::Next(_) | Exit::Branch { .. }, Some(next)) => plan.changing[next] | !plan.live_in[next],
            (Exit::Return, _) => {
                self.job.own_calls.iter().fold(0, |all, (_, resume)| all | plan.changing[resume.index()])
            }
            _ if self.job.calls_itself(id) => RegSet::MAX,
            _ if self.job.leaves.contains_key(&id) => plan.changing[id.index()],
            _ => 0,
        };
        let operand = self.emit_body(plan.live_out(block), spared);
        self.emit_exit(graph, operand);
    }

    /// Counts the current block and does its instructions, and gives the operand of its exit. The likely way on needs
    /// no store of the `spared` registers.
    pub fn emit_body(&mut self, live_out: RegSet, spared: RegSet) -> Value {
        let (block, clock) = (self.block, self.clock());
        let clock = self.plus(clock, block.ticks.into());
        self.builder.def_var(self.clock, clock);
        self.increase(self.record, word(block.counter), 1);
        self.increase(self.record, word(Record::FOR_NEXT_CALL), block.plan.for_next_call);
        self.increase(self.record, word(Record::FOR_LAST_CALL), block.plan.for_last_call);
        self.increase(self.core, signals::BACKLOG, block.unit_ticks);
        self.show_block_to_rules();
        // Flags are mostly dead before anything can see them, so they stay in host values for as long as they can.
        let mut outlooks = vec![(live_out, spared | FLAGS)];
        for instruction in block.instructions.chunks(1).rev() {
            let ((read, written), (live, deferred)) = (uses(instruction), outlooks[outlooks.len() - 1]);
            outlooks.push((self.plan.always_live | read | live & !written, deferred | written));
        }
        self.products_wait = self.plan.has_products && tiles::leaves_products_waiting(block, self.inlined.is_some());
        (self.checks, self.longest_inline) =
            (checks::checks(block).into_iter(), shapes::longest_inline(block, self.products_wait));
        let mut operand = None;
        for (index, instruction) in block.instructions.iter().enumerate() {
            ((self.live, self.deferred), self.index, self.retry) = (outlooks[outlooks.len() - 1 - index], index, None);
            if tiles::needs_products_finished(instruction) {
                self.finish_products();
            }
            operand = self.emit_instruction(instruction);
        }
        (self.live, self.deferred) = outlooks[0];
        self.write_back(self.live & !self.deferred);
        operand.unwrap_or_else(|| self.constant(0))
    }

    /// Gives a label for each way on, the likelier one last. Cranelift lays that one out next.
    pub fn branch(&mut self, is_taken: Value, ways: [BlockId; 2], counts: &[u64]) -> [(ir::Block, BlockId); 2] {
        let (mut sides, mut condition) = (ways.map(|next| (self.builder.create_block(), next)), is_taken);
        if counts[ways[0].index()] > counts[ways[1].index()] {
            let zero = self.constant(0);
            condition = self.compare(Relation::Equal, is_taken, zero);
            sides.reverse();
        }
        self.ins().brif(condition, sides[0].0, &[], sides[1].0, &[]);
        for (label, _) in sides.into_iter().filter(|(_, next)| counts[next.index()] == 0) {
            self.builder.set_cold_block(label);
        }
        sides
    }

    fn emit_exit(&mut self, graph: &mut Graph, operand: Value) {
        let (id, block, job) = (self.id, self.block, self.job);
        let mode_bits = Location { address: 0, mode: job.isa.lasting(block.exit_mode()) }.key();
        let key = |emitter: &mut Self| {
            let mode = emitter.constant(mode_bits);
            emitter.binary(BinaryOp::Xor, operand, mode)
        };
        let by = |key: fn(Location) -> u64| {
            block.successors().map(|next| (key(job.blocks[next.index()].location), next)).collect()
        };
        match block.exit {
            Exit::Next(next) => self.edge(graph, next),
            Exit::Branch { taken, not_taken } => {
                let sides = self.branch(operand, [taken, not_taken], &job.counts);
                self.edges(graph, sides.to_vec(), false);
            }
            Exit::Return => {
                let key = key(self);
                self.emit_return(graph, key);
            }
            Exit::Call { .. } if job.calls_itself(id) => self.emit_own_call(graph, operand),
            Exit::Call { target, resume } => {
                if let Some((leaf, resume)) = job.leaves.get(&id).zip(resume) {
                    self.emit_leaf(graph, leaf, target.is_none().then_some(operand), resume);
                }
                let key = target.is_none().then(|| key(self));
                let key = self.emit_call(key, operand, resume.map(|resume| job.blocks[resume.index()].location));
                match resume {
                    Some(resume) => self.edge(graph, resume),
                    None => self.emit_return(graph, key),
                }
            }
            Exit::IndirectJump(_) => {
                let cases = by(|location| location.address);
                self.write_back(RegSet::MAX);
                let elsewhere = self.dispatch(graph, operand, cases, false);
                self.builder.switch_to_block(elsewhere);
                let key = key(self);
                let key = self.emit_call(Some(key), operand, None);
                self.emit_return(graph, key);
            }
            Exit::Redispatch(_) => {
                let cases = by(|location| location.mode.0.into());
                let (mode, exit) =
                    (self.call(helpers::mode as *const () as usize, &[self.core]), self.exit(place(id, AT_EXIT), None));
                let unseen = self.dispatch(graph, mode, cases, false);
                self.builder.switch_to_block(unseen);
                self.ins().jump(exit, &[]);
            }
            Exit::SystemCall(_) | Exit::SynchronizeCode(_) | Exit::Trap => {
                self.jump_out(place(id, if block.exit == Exit::Trap { self.index as u32 } else { AT_EXIT }), None);
            }
        }
    }

    /// Jumps to the block whose key is `value`, and returns the label for all other values.
    fn dispatch(&mut self, graph: &mut Graph, value: Value, cases: Vec<(u64, BlockId)>, is_cold: bool) -> ir::Block {
        let (mut switch, otherwise) = (Switch::new(), self.builder.create_block());
        let mut sides = Vec::new();
        for (key, next) in cases {
            let label = self.builder.create_block();
            switch.set_entry(key.into(), label);
            sides.push((label, next));
        }
        switch.emit(self.builder, value, otherwise);
        self.edges(graph, sides, is_cold);
        otherwise
    }

    fn edges(&mut self, graph: &mut Graph, sides: Vec<(ir::Block, BlockId)>, is_cold: bool) {
        let cache = self.cache.clone();
        for (label, next) in sides {
            self.builder.switch_to_block(label);
            if is_cold || self.job.counts[next.index()] == 0 {
                self.builder.set_cold_block(label);
            }
            self.edge(graph, next);
            self.cache = cache.clone();
        }
    }

    pub fn edge(&mut self, graph: &mut Graph, next: BlockId) {
        let (index, plan) = (next.index(), self.plan);
        (self.live, self.deferred) = (plan.live_in[index], RegSet::MAX);
        self.cache.dirty &= self.live;
        members(!self.live & CACHEABLE).for_each(|reg| self.cache.values[reg.index()] = None);
        if !self.job.included[index] {
            return self.jump_out(place(next, AT_START), None);
        }
        if plan.inherits[index] {
            return self.go_on_in_copy(graph, next);
        }
        self.write_back(!(plan.carried[index] & plan.changing[index]));
        for reg in members(plan.carried[index]) {
            let value = self.get(reg);
            self.builder.def_var(graph.variables[reg.index()], value);
        }
        if !std::mem::replace(&mut graph.is_queued[index], true) {
            graph.queue.push((next, graph.labels[index], None));
        }
        self.ins().jump(graph.labels[index], &[]);
    }

    /// The block is emitted for this way in alone, and inherits the cache.
    pub fn go_on_in_copy(&mut self, graph: &mut Graph, next: BlockId) {
        let label = self.builder.create_block();
        graph.queue.push((next, label, Some(self.cache.clone())));
        self.ins().jump(label, &[]);
    }
}
