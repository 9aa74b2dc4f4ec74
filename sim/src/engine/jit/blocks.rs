//! The frame of a compiled function: its entries, its blocks and the edges between them.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Value};
use cranelift_frontend::{FunctionBuilder, Switch, Variable};
use isa::Reg;
use traces::{BlockId, Exit, Frame, Location, Record};

use super::emit::{Cache, Emitter, PendingExit, arguments, control, place};
use super::plan::{self, FLAGS, Plan, RegSet, members};
use super::{AT_EXIT, AT_START, Job, UNWINDING, helpers, unit};

struct Graph {
    labels: Vec<ir::Block>,
    is_queued: Vec<bool>,
    /// Blocks still to emit, with what they inherit.
    queue: Vec<(BlockId, Option<Cache>)>,
    variables: [Variable; Reg::COUNT],
}

/// The byte offset of a word of a record.
pub fn word(index: u32) -> i32 {
    8 * index as i32
}

pub fn emit_function(builder: &mut FunctionBuilder, job: &Job, plan: &Plan) {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let parameters = builder.block_params(entry).to_vec();
    let labels = job.blocks.iter().map(|_| builder.create_block()).collect();
    let variables = [(); Reg::COUNT].map(|()| builder.declare_var(I64));
    let mut graph = Graph { labels, is_queued: vec![false; job.blocks.len()], queue: Vec::new(), variables };
    let mut emitter = Emitter::new(builder, job, plan, &parameters);

    // Calls start at block 0. Only the engine starts elsewhere.
    let elsewhere = emitter.cold_block();
    emitter.leave_if(parameters[5], elsewhere);
    emitter.edge(&mut graph, BlockId::ENTRY);
    emitter.emit_queued(&mut graph);
    emitter.builder.switch_to_block(elsewhere);
    emitter.cache = Cache::EMPTY;
    let starts = (1..job.blocks.len() as u32).map(BlockId).filter(|id| plan.starts[id.index()]);
    let never = emitter.dispatch(&mut graph, parameters[5], starts.map(|id| (id.0.into(), id)).collect(), true);
    emitter.builder.switch_to_block(never);
    emitter.ins().trap(ir::TrapCode::unwrap_user(1));
    emitter.emit_queued(&mut graph);
    emitter.emit_exits();
}

impl Emitter<'_, '_> {
    fn emit_queued(&mut self, graph: &mut Graph) {
        while let Some((id, inherited)) = graph.queue.pop() {
            let label = graph.labels[id.index()];
            self.builder.switch_to_block(label);
            if self.job.counts[id.index()] == 0 && id != BlockId::ENTRY {
                self.builder.set_cold_block(label);
            }
            self.cache = inherited.unwrap_or(Cache::EMPTY);
            for reg in members(self.plan.carried[id.index()]).filter(|_| !self.plan.inherits[id.index()]) {
                self.cache.values[reg.index()] = Some(self.builder.use_var(graph.variables[reg.index()]));
            }
            self.block = id;
            self.emit_block(graph);
        }
    }

    fn emit_block(&mut self, graph: &mut Graph) {
        let (id, block) = (self.block, &self.job.blocks[self.block.index()]);
        let clock = self.clock();
        if block.is_checkpoint {
            let (deadline, exit) =
                (self.load(I64, self.core, control!(deadline)), self.exit(place(id, AT_START), None));
            let is_due = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, clock, deadline);
            self.leave_if(is_due, exit);
        }
        let clock = self.ins().iadd_imm_s(clock, i64::from(block.ticks));
        self.builder.def_var(self.clock, clock);
        self.increase(self.record, word(block.counter), 1);
        self.increase(self.record, word(Record::FOR_NEXT_CALL), block.plan.for_next_call);
        self.increase(self.record, word(Record::FOR_LAST_CALL), block.plan.for_last_call);
        self.increase(self.frame, offset_of!(Frame, overhead) as i32, block.plan.for_entry);
        self.increase(self.core, unit::BACKLOG, block.unit_ticks);
        if block.plan.marks_work {
            let one = self.constant(1);
            self.store(one, self.frame, offset_of!(Frame, has_worked) as i32);
        }
        self.show_block_to_rules(block.plan.destroys_za);
        let (mut checks, mut operand) = (plan::checks(block).into_iter(), None);
        for (index, instruction) in block.instructions.iter().enumerate() {
            (self.index, self.retry) = (index, None);
            operand = self.emit_instruction(instruction, &mut checks);
        }
        self.write_back_but_flags();
        let operand = operand.unwrap_or_else(|| self.constant(0));
        self.emit_exit(graph, operand);
    }

    /// As [`traces::Rules::wants`] decides.
    fn show_block_to_rules(&mut self, destroys_za: bool) {
        let inspect = |emitter: &mut Self| {
            let [function, block] = [emitter.job.function.0, emitter.block.0].map(|id| emitter.constant(id.into()));
            let inputs = [emitter.core, emitter.frame, emitter.clock(), function, block];
            emitter.call(helpers::inspect as *const () as usize, &inputs)
        };
        if self.job.inspects_blocks {
            inspect(self);
        } else if destroys_za {
            let (tpidr2, armed) = (self.get(Reg::TPIDR2), self.cold_block());
            self.leave_if(tpidr2, armed);
            self.join(tpidr2, armed, inspect);
        }
    }

    fn emit_exit(&mut self, graph: &mut Graph, operand: Value) {
        let (id, block) = (self.block, &self.job.blocks[self.block.index()]);
        let lasting = |address| Location { address, mode: self.job.isa.lasting(block.exit_mode()) };
        let mode_bits = lasting(0).key() as i64;
        let by = |key: fn(Location) -> u64| {
            block.successors().map(|next| (key(self.job.blocks[next.index()].location), next)).collect()
        };
        match block.exit {
            Exit::Next(next) => self.edge(graph, next),
            Exit::Branch { taken, not_taken } => {
                let labels = [(); 2].map(|()| self.builder.create_block());
                self.ins().brif(operand, labels[0], &[], labels[1], &[]);
                let mut sides = [(labels[0], taken), (labels[1], not_taken)];
                // The last one queued is emitted next.
                sides.sort_by_key(|(_, next)| self.job.counts[next.index()]);
                self.edges(graph, sides.to_vec(), false);
            }
            Exit::Return => {
                self.write_back(RegSet::MAX);
                let results = [self.ins().bxor_imm_s(operand, mode_bits), self.clock()];
                self.ins().return_(&results);
            }
            Exit::Call { target, resume } => {
                self.write_back(RegSet::MAX);
                let key = target.is_none().then(|| self.ins().bxor_imm_s(operand, mode_bits));
                self.emit_call(key, operand, resume.map(|resume| self.job.blocks[resume.index()].location));
                resume.into_iter().for_each(|resume| self.edge(graph, resume));
            }
            Exit::IndirectJump(_) => {
                let cases = by(|location| location.address);
                self.write_back(RegSet::MAX);
                let elsewhere = self.dispatch(graph, operand, cases, false);
                self.builder.switch_to_block(elsewhere);
                let key = self.ins().bxor_imm_s(operand, mode_bits);
                self.emit_call(Some(key), operand, None);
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
                let exit =
                    self.exit(place(id, if block.exit == Exit::Trap { self.index as u32 } else { AT_EXIT }), None);
                self.ins().jump(exit, &[]);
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

    fn edge(&mut self, graph: &mut Graph, next: BlockId) {
        let index = next.index();
        // Dead flags are never stored: only a signal handler could tell.
        self.cache.dirty &= self.plan.live_in[index] | !FLAGS;
        members(FLAGS & !self.plan.live_in[index]).for_each(|reg| self.cache.values[reg.index()] = None);
        if !self.job.included[index] {
            let exit = self.exit(place(next, AT_START), None);
            self.ins().jump(exit, &[]);
            return;
        }
        if !self.plan.inherits[index] {
            self.write_back(RegSet::MAX);
            for reg in members(self.plan.carried[index]) {
                let value = self.get(reg);
                self.builder.def_var(graph.variables[reg.index()], value);
            }
        }
        if !std::mem::replace(&mut graph.is_queued[index], true) {
            graph.queue.push((next, self.plan.inherits[index].then(|| self.cache.clone())));
        }
        self.ins().jump(graph.labels[index], &[]);
    }

    fn emit_exits(&mut self) {
        let unwind = self.unwind;
        let parameters = [(); 4].map(|()| self.builder.append_block_param(unwind, I64));
        for PendingExit { block, cache, place, operand, clock } in std::mem::take(&mut self.exits) {
            self.builder.switch_to_block(block);
            self.cache = cache;
            self.write_back(RegSet::MAX);
            let place = self.constant(place);
            self.builder.ins().jump(unwind, &arguments(&[self.frame, clock, place, operand.unwrap_or(place)]));
        }
        self.builder.switch_to_block(unwind);
        self.builder.set_cold_block(unwind);
        let fields = [control!(exit_frame), control!(exit_clock), control!(exit_place), control!(exit_operand)];
        parameters.into_iter().zip(fields).for_each(|(value, field)| self.store(value, self.core, field));
        let unwinding = self.constant(UNWINDING);
        self.ins().return_(&[unwinding; 2]);
    }
}
