//! Following a function's branches to find its blocks.

use isa::{Class, Flow, Instruction, Op, Reg, Target, Value};
use rustc_hash::FxHashMap;

use super::{Block, BlockId, CodeSource, Exit, Function, Location, Plan};

/// Keeps the cost of a block within its counter's range, and of stopping in the middle of one small.
const LONGEST_BLOCK: usize = 512;
const LONGEST_STUB: usize = 8;

/// A PLT stub or a linker's veneer: straight code that only works out an address in scratch registers and jumps there.
fn stub_at(source: &impl CodeSource, mut location: Location) -> Option<Vec<Instruction>> {
    if source.is_exported(location.address) {
        return None;
    }
    let (abi, mut stub) = (source.isa().abi(), Vec::new());
    while stub.len() < LONGEST_STUB {
        let instruction = source.lift(location);
        let is_harmless = matches!(instruction.class, Class::Integer | Class::Load | Class::Branch)
            && instruction.registers_written().chain(instruction.registers_read()).all(|reg| abi.is_stub_scratch(reg))
            && !instruction.ops.iter().any(|op| matches!(op, Op::SetLane(..) | Op::LoadVector { .. } | Op::Kernel(..)));
        let flow = is_harmless.then_some(instruction.flow)?;
        location.address = instruction.next_address();
        stub.push(instruction);
        match flow {
            Flow::Next => {}
            Flow::Jump(Target::Indirect(_)) if stub.len() > 1 => return Some(stub),
            _ => return None,
        }
    }
    None
}

/// The target of a far call or jump, whose address the instruction before it sets up: `auipc` and `jalr`.
fn constant_target(previous: &Instruction, jump: &Instruction) -> Option<u64> {
    fn evaluate(instruction: &Instruction, value: Value, register: &impl Fn(Reg) -> Option<u64>) -> Option<u64> {
        match instruction.ops[value.index()] {
            Op::Const(constant) => Some(constant),
            Op::Get(reg) => register(reg),
            Op::Binary(op, a, b) => {
                Some(op.apply(evaluate(instruction, a, register)?, evaluate(instruction, b, register)?))
            }
            _ => None,
        }
    }
    let (Flow::Call(Target::Indirect(target)) | Flow::Jump(Target::Indirect(target))) = jump.flow else { return None };
    let &Op::Set(written, value) = previous.ops.last()? else { return None };
    evaluate(jump, target, &|reg| evaluate(previous, value, &|_| None).filter(|_| reg == written))
}

/// Where a block leads, before its successors have numbers.
enum Destination {
    Within(Location),
    /// A jump or fall into another function.
    TailCall(Location),
}

struct Discovery<'a, S> {
    function: &'a mut Function,
    source: &'a S,
    /// Boxed, so that the table stays small.
    lifted: FxHashMap<Location, Box<Instruction>>,
    /// Blocks that have a number and no contents yet, in order.
    starts: Vec<(Destination, u64)>,
    first_new: usize,
}

impl<S: CodeSource> Discovery<'_, S> {
    fn leaves(&self, address: u64) -> bool {
        let (entry, source) = (self.function.entry.address, self.source);
        // Any address of a PLT may start a stub, but the code there runs straight on.
        address != entry && source.starts_function(address) && !(source.is_in_plt(entry) && source.is_in_plt(address))
    }

    /// The number of the block for a destination, which the instruction at `from` leads to.
    fn block_for(&mut self, location: Location, from: u64, may_leave: bool) -> BlockId {
        let id = BlockId((self.first_new + self.starts.len()) as u32);
        if may_leave && self.leaves(location.address) {
            self.starts.push((Destination::TailCall(location), from));
            return id;
        }
        *self.function.index.entry(location).or_insert_with(|| {
            self.starts.push((Destination::Within(location), from));
            id
        })
    }

    fn after(&self, instruction: &Instruction) -> Location {
        let is_call = matches!(instruction.flow, Flow::Call(_));
        let mode = if is_call { self.source.isa().lasting(instruction.next_mode) } else { instruction.next_mode };
        Location { address: instruction.next_address(), mode }
    }

    /// Work must not be marked as done before the mode switch that precedes it. A block is counted as it
    /// starts, so reading the clock or a count ends one too.
    fn ends_block(&self, instruction: &Instruction) -> bool {
        instruction.flow != Flow::Next
            || instruction.class == Class::StreamingWrite
            || instruction.ops.iter().any(|op| matches!(op, Op::Cycles | Op::Retired))
            || self.leaves(instruction.next_address())
    }

    /// Lifts everything that can be reached, and notes where blocks must start.
    fn explore(&mut self, entry: Location) {
        let mut pending = vec![entry];
        while let Some(mut location) = pending.pop() {
            let mut length = 0;
            while !self.lifted.contains_key(&location)
                && self.function.find(location).is_none_or(|id| id.index() >= self.first_new)
            {
                let instruction = Box::new(self.source.lift(location));
                let (next, mode) = (self.after(&instruction), instruction.next_mode);
                length += 1;
                let starts = match instruction.flow {
                    Flow::Next if !self.ends_block(&instruction) && length % LONGEST_BLOCK != 0 => {
                        self.lifted.insert(location, instruction);
                        location = next;
                        continue;
                    }
                    Flow::Branch { target, .. } => [Some(next), Some(Location { address: target, mode })],
                    Flow::Jump(Target::Direct(target)) => [Some(Location { address: target, mode }), None],
                    Flow::Next | Flow::Call(_) | Flow::SystemCall | Flow::SynchronizeCode => [Some(next), None],
                    Flow::Jump(_) | Flow::Return(_) | Flow::Redispatch | Flow::Trap(_) => [None; 2],
                };
                self.lifted.insert(location, instruction);
                for start in starts.into_iter().flatten() {
                    if !self.leaves(start.address) {
                        self.block_for(start, 0, false);
                        pending.push(start);
                    }
                }
                length = 0;
                break;
            }
            // Two paths have met.
            if length > 0 {
                self.block_for(location, 0, false);
            }
        }
    }

    fn call(&self, instructions: &mut Vec<Instruction>, target: Location, resume: Option<BlockId>) -> Exit {
        let target = Location { mode: self.source.isa().lasting(target.mode), ..target };
        let stub = stub_at(self.source, target);
        let target = stub.is_none().then_some(target);
        // A stub leaves the mode alone, and the caller's is what the block ends in.
        let mode = instructions.last().map(|call| call.next_mode);
        instructions.extend(
            stub.into_iter().flatten().map(|one| Instruction { next_mode: mode.unwrap_or(one.next_mode), ..one }),
        );
        Exit::Call { target, resume }
    }

    fn assemble(&mut self, start: Location) -> (Vec<Instruction>, Exit, u64) {
        let (mut instructions, mut location) = (Vec::new(), start);
        loop {
            let instruction =
                self.lifted.remove(&location).map_or_else(|| self.source.lift(location), |lifted| *lifted);
            let (next, from) = (self.after(&instruction), instruction.address);
            let flow = match (
                instruction.flow,
                instructions.last().and_then(|previous| constant_target(previous, &instruction)),
            ) {
                (Flow::Call(_), Some(target)) => Flow::Call(Target::Direct(target)),
                (Flow::Jump(_), Some(target)) if self.leaves(target) => Flow::Jump(Target::Direct(target)),
                (flow, _) => flow,
            };
            let at = |address| Location { address, mode: instruction.next_mode };
            let (ends, target) = match flow {
                Flow::Branch { target, .. }
                | Flow::Jump(Target::Direct(target))
                | Flow::Call(Target::Direct(target)) => (true, at(target)),
                _ => (self.ends_block(&instruction), next),
            };
            instructions.push(instruction);
            if !ends && self.function.find(next).is_none() {
                location = next;
                continue;
            }
            let exit = match flow {
                Flow::Next => Exit::Next(self.block_for(next, from, true)),
                Flow::Branch { .. } => Exit::Branch {
                    taken: self.block_for(target, from, true),
                    not_taken: self.block_for(next, from, true),
                },
                Flow::Jump(Target::Direct(_)) if self.leaves(target.address) => {
                    self.call(&mut instructions, target, None)
                }
                Flow::Jump(Target::Direct(_)) => Exit::Next(self.block_for(target, from, false)),
                Flow::Jump(Target::Indirect(_)) => Exit::IndirectJump(Vec::new()),
                Flow::Call(Target::Direct(_)) => {
                    let resume = self.block_for(next, from, true);
                    self.call(&mut instructions, target, Some(resume))
                }
                Flow::Call(Target::Indirect(_)) => {
                    Exit::Call { target: None, resume: Some(self.block_for(next, from, true)) }
                }
                Flow::Return(_) => Exit::Return,
                Flow::SystemCall => Exit::SystemCall(self.block_for(next, from, true)),
                Flow::SynchronizeCode => Exit::SynchronizeCode(self.block_for(next, from, true)),
                Flow::Redispatch => Exit::Redispatch(Vec::new()),
                Flow::Trap(_) => Exit::Trap,
            };
            return (instructions, exit, from);
        }
    }
}

impl Function {
    /// Adds the block at `entry` and every new one that it leads to.
    pub(super) fn discover(&mut self, source: &impl CodeSource, entry: Location) -> BlockId {
        let first_new = self.blocks.len();
        let mut discovery =
            Discovery { function: self, source, lifted: FxHashMap::default(), starts: Vec::new(), first_new };
        let id = discovery.block_for(entry, 0, false);
        discovery.explore(entry);
        while let Some((destination, from)) = discovery.starts.get(discovery.function.blocks.len() - first_new) {
            let (location, (instructions, exit, exit_address)) = match *destination {
                Destination::Within(location) => (location, discovery.assemble(location)),
                Destination::TailCall(location) => {
                    let mut stub = Vec::new();
                    let exit = discovery.call(&mut stub, location, None);
                    (location, (stub, exit, *from))
                }
            };
            let costs: Vec<u32> =
                instructions.iter().map(|one| if one.length == 0 { 0 } else { source.ticks(one) }).collect();
            let function = &mut *discovery.function;
            let block = Block {
                location,
                ticks: costs.iter().sum(),
                unit_ticks: 0,
                costs: costs.into(),
                instructions: instructions.into(),
                exit,
                exit_address,
                counter: function.record_words,
                is_checkpoint: false,
                plan: Plan::default(),
                roles: Vec::new(),
            };
            function.record_words += 1 + u32::from(block.can_call());
            function.blocks.push(block);
        }
        self.mark_checkpoints(first_new);
        id
    }

    fn mark_checkpoints(&mut self, first_new: usize) {
        for id in self.block_ids().skip(first_new) {
            let block = self.block(id);
            let backward = block.successors().filter(|&next| self.block(next).location.address <= block.exit_address);
            let marked: Vec<BlockId> = backward.chain(block.can_call().then_some(BlockId::ENTRY)).collect();
            marked.into_iter().for_each(|id| self.blocks[id.index()].is_checkpoint = true);
        }
    }
}
