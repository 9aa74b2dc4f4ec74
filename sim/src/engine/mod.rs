//! Runs one thread at a time: interprets cold blocks, and enters compiled code where there is some.
//!
//! The shadow stack in the recorder is the only call stack that counts. Compiled code also nests host calls, but can
//! drop all of those at any point and leave the rest to the interpreter, so everything unusual is handled here, once.

mod code_pages;
mod jit;
mod shorthand;
mod tiers;
mod transfers;

pub use tiers::Tiering;

use std::sync::Arc;

use isa::{Annexed, Cpu, Fault, Flow, Instruction, Isa, Memory, Observer, Signal, Values};
use traces::{BlockId, CodeSource, FunctionId, Limit, Location, Recorder, Rules, Stretch, TICKS_PER_CYCLE};

use crate::interfaces::Interfaces;
use crate::model::Model;
use crate::program::Program;
use code_pages::CodePages;
use jit::{Control, Scrutiny};
use shorthand::{EXIT_OPERAND, Shorthands};
use tiers::Tiers;

/// What compiled code reaches through its one pointer.
#[repr(C)]
pub struct Core {
    pub cpu: Cpu,
    control: Control,
    pub recorder: Recorder,
    pub rules: Rules,
}

impl Core {
    fn enter(&mut self, block: Option<BlockId>, address: u64, callee: FunctionId) -> Result<(), Limit> {
        self.recorder.enter(&self.cpu, block, address, callee)
    }

    /// The instruction at `address`, which took `ticks`, has raised a signal.
    #[inline(always)]
    fn signal(&mut self, signal: Signal, value: u64, ticks: u64, address: u64) {
        self.recorder.signal(&self.cpu, signal, value, ticks);
        self.rules.signal(&self.recorder, &self.cpu, signal, value, address);
    }
}

/// Where in the current function a thread stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    block: BlockId,
    step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// The block has not been counted yet.
    Start,
    Instruction(usize),
    /// Its instructions are done, and gave this operand for its exit.
    Exit(u64),
}

impl Position {
    fn start(block: BlockId) -> Position {
        Position { block, step: Step::Start }
    }
}

/// Why the engine stopped. It then stands at the start of a block, unless it faulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The engine stands after the instruction.
    SystemCall,
    Deadline,
    Fault(Fault),
    /// The instructions that `run` was allowed are used up.
    OutOfInstructions,
    Limit(Limit),
}

impl From<Limit> for Event {
    fn from(limit: Limit) -> Event {
        Event::Limit(limit)
    }
}

pub struct Engine {
    pub core: Annexed<Core>,
    pub model: Model,
    pub program: Program,
    pub position: Position,
    /// The function beneath which the profile is taken.
    only: Option<String>,
    /// Present when every rule is watched.
    interfaces: Option<Interfaces>,
    /// The fault at which the engine last stopped, if it did.
    fault: Option<Fault>,
    tiers: Tiers,
    shorthands: Shorthands,
    code_pages: CodePages,
    values: Values,
}

pub struct Source<'a> {
    pub model: &'a Model,
    pub program: &'a Program,
    pub memory: &'a Memory,
}

impl CodeSource for Source<'_> {
    fn isa(&self) -> &Isa {
        &self.model.isa
    }

    fn lift(&self, location: Location) -> Instruction {
        self.program.lift(&self.model.isa, self.memory, location)
    }

    fn ticks(&self, instruction: &Instruction) -> u32 {
        self.model.timing.ticks(instruction)
    }

    fn schedule(&self, stretch: &Stretch) -> Vec<u32> {
        self.model.timing.schedule(stretch)
    }

    fn follows_vl(&self) -> bool {
        self.model.timing.follows_vl
    }

    fn instrument(&self, instructions: &mut Arc<[Instruction]>) {
        self.model.stalls.iter().for_each(|stalls| stalls.instrument(Arc::make_mut(instructions)));
    }

    fn starts_function(&self, address: u64) -> bool {
        self.program.starts_function(address)
    }

    fn is_exported(&self, address: u64) -> bool {
        self.program.is_exported(address)
    }

    fn is_in_plt(&self, address: u64) -> bool {
        self.program.is_in_plt(address)
    }
}

/// Passes the signals of one instruction on. They wait until it is done, since its block is borrowed from the recorder.
struct Signals<'a> {
    recorder: &'a Recorder,
    cycles: u64,
    raised: Option<(Signal, u64)>,
}

impl Observer for Signals<'_> {
    fn signal(&mut self, signal: Signal, value: u64) {
        self.raised = Some((signal, value));
    }

    fn cycles(&self) -> u64 {
        self.cycles
    }

    fn retired(&self) -> u64 {
        // The instruction that asks is the last of its block, which has been counted whole.
        self.recorder.instructions() - 1
    }
}

impl Engine {
    pub fn new(model: Model, only: Option<String>, tiering: Tiering) -> std::io::Result<Engine> {
        let recorder = Recorder::new(model.isa, model.timing.waits)?;
        let mut core = Memory::annex(|memory| Core {
            cpu: Cpu::new(memory),
            control: Control::default(),
            recorder,
            rules: Rules::new(&model.isa, false),
        })?;
        model.isa.reset(&mut core.cpu);
        let tiers = Tiers::new(tiering);
        Ok(Engine {
            core,
            model,
            program: Program::default(),
            position: Position::start(BlockId::ENTRY),
            only,
            interfaces: None,
            fault: None,
            tiers,
            shorthands: Shorthands::default(),
            code_pages: CodePages::default(),
            values: Values::default(),
        })
    }

    /// Call it after the first thread has started and before it runs.
    pub fn watch_every_rule(&mut self, mut interfaces: Interfaces) {
        let Core { recorder, rules, .. } = &mut *self.core;
        let first = recorder.function(recorder.current());
        *rules = Rules::new(&self.model.isa, true);
        rules.declare(first, interfaces.of(&self.program, first.entry.address, None));
        (self.interfaces, self.tiers.scrutiny) = (Some(interfaces), Scrutiny::Rules);
    }

    /// Compiled code leaves out results that nothing reads. Call this before a signal handler might read them.
    pub fn keep_every_result(&mut self) {
        self.tiers.raise_scrutiny(&mut self.core.recorder, Scrutiny::Registers);
    }

    /// Lets the calling rules explain the fault that has ended the run.
    pub fn explain_fault(&mut self) {
        let (address, Core { cpu, recorder, rules, .. }) = (self.address(), &mut *self.core);
        self.fault.into_iter().for_each(|fault| rules.explain(recorder, cpu, fault, address));
    }

    /// The ticks that the current thread has run.
    pub fn clock(&self) -> u64 {
        self.core.recorder.stack.clock
    }

    /// The time that the guest sees: the ticks of all threads, and any that they slept through together.
    pub fn now(&self) -> u64 {
        self.core.recorder.stack.clock.wrapping_add(self.core.control.time_offset)
    }

    pub fn set_now(&mut self, ticks: u64) {
        self.core.control.time_offset = ticks.wrapping_sub(self.core.recorder.stack.clock);
    }

    /// The address of the next instruction.
    pub fn address(&self) -> u64 {
        let block = self.core.recorder.function(self.core.recorder.current()).block(self.position.block);
        match self.position.step {
            Step::Start => block.location.address,
            Step::Instruction(index) => block.instructions[index].address,
            Step::Exit(_) => block.exit_address,
        }
    }

    /// Runs until the thread's clock passes `deadline` at a checkpoint. With `allowance`, every instruction is
    /// interpreted and counted off it.
    pub fn run(&mut self, deadline: u64, mut allowance: Option<&mut u64>) -> Event {
        loop {
            let Core { cpu, control, recorder, .. } = &mut *self.core;
            control.deadline = deadline.min(recorder.resume_timeline(cpu));
            let event = loop {
                if let Err(event) = self.advance(allowance.as_deref_mut()) {
                    break event;
                }
            };
            self.core.recorder.pause_timeline();
            if event != Event::Deadline || self.clock() >= deadline {
                self.fault = if let Event::Fault(fault) = event { Some(fault) } else { None };
                return event;
            }
        }
    }

    fn advance(&mut self, mut allowance: Option<&mut u64>) -> Result<(), Event> {
        let (function, Position { block: mut id, step }) = (self.core.recorder.current(), self.position);
        let first = match step {
            Step::Start => loop {
                let Core { cpu, control, recorder, rules } = &mut *self.core;
                self.position = Position::start(id);
                if recorder.function(function).block(id).is_checkpoint && recorder.stack.clock >= control.deadline {
                    return Err(Event::Deadline);
                }
                if allowance.is_none()
                    && let Some(code) = self.tiers.code_for(recorder, cpu, function, id)
                {
                    return match code.run(&mut self.core, id) {
                        jit::Outcome::Returned(address) => self.return_to(address),
                        jit::Outcome::Left(position) => {
                            self.position = position;
                            Ok(())
                        }
                    };
                }
                if rules.wants(recorder.count_block(function, id), cpu) {
                    rules.inspect(recorder, cpu, function, id);
                }
                let block = recorder.function(function).block(id);
                let done = if allowance.is_none() {
                    self.shorthands.of(function, id, block).run(cpu, &recorder.unit, 0)
                } else {
                    0
                };
                match block.exit.next_block(cpu[EXIT_OPERAND]) {
                    Some(next) if done == block.instructions.len() => id = next,
                    _ => break done,
                }
            },
            Step::Instruction(index) => index,
            Step::Exit(operand) => return self.leave_block(function, id, operand),
        };
        let mut index = first;
        while index < self.core.recorder.function(function).block(id).instructions.len() {
            self.execute(function, id, index, allowance.as_deref_mut())?;
            index += 1;
            if allowance.is_none() {
                let Core { cpu, recorder, .. } = &mut *self.core;
                index = self.shorthands.of(function, id, recorder.function(function).block(id)).run(
                    cpu,
                    &recorder.unit,
                    index,
                );
            }
        }
        self.leave_block(function, id, self.core.cpu[EXIT_OPERAND])
    }

    /// Runs one instruction of a block, whatever it is.
    #[inline(never)]
    fn execute(
        &mut self,
        function: FunctionId,
        id: BlockId,
        index: usize,
        allowance: Option<&mut u64>,
    ) -> Result<(), Event> {
        let Core { cpu, recorder, control, .. } = &mut *self.core;
        let block = recorder.function(function).block(id);
        let instruction = &block.instructions[index];
        let cycles = recorder.stack.clock.wrapping_add(control.time_offset) / TICKS_PER_CYCLE;
        let mut signals = Signals { recorder, cycles, raised: None };
        let outcome = match (&instruction.flow, &allowance) {
            (_, Some(0)) => Err(Event::OutOfInstructions),
            (&Flow::Trap(fault), _) => Err(Event::Fault(fault)),
            _ => isa::execute(instruction, cpu, &mut self.values, &mut signals).map_err(Event::Fault),
        };
        if let Err(event) = outcome {
            recorder.cut_block_short(id, index);
            self.position = Position { block: id, step: Step::Instruction(index) };
            return Err(event);
        }
        allowance.into_iter().for_each(|left| *left -= u64::from(instruction.length > 0));
        instruction.flow.operand().into_iter().for_each(|operand| cpu[EXIT_OPERAND] = self.values[operand]);
        if let Some((signal, value)) = signals.raised
            && Recorder::listens(recorder.function(function).is_watched, block, index, signal)
        {
            let (ticks, address) = (block.costs[index], instruction.address);
            self.core.signal(signal, value, ticks.into(), address);
        }
        Ok(())
    }
}
