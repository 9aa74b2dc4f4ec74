//! Watches the calling rules of both architectures.
//!
//! Every run watches what costs nothing: the arming and clearing of lazy saves, and blocks that use ZA while one is
//! pending. A thorough run also looks at the start of each block. Both tiers can do that, because it needs the values
//! of registers only just after a call or a return, when compiled code has written them all back.

mod effects;
mod frames;
mod interface;
mod lazy_save;
mod log;
mod problems;
mod promises;
mod rule;
mod saved;
mod stale;
mod waste;

pub use interface::{Convention, Interface, ModeInterface, ZaInterface};
pub(crate) use lazy_save::first_za_destroyer;
pub use log::{Finding, Place};
pub use problems::Problem;
pub use rule::{Rule, Severity};

use isa::{Class, Cpu, Fault, Illegal, Isa, Reg, Registers, Signal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Block, BlockId, Function, FunctionId};
use crate::record::Recorder;
use effects::{Effects, Ending, Reach, Summary};
use interface::Duties;
use log::Log;
use stale::Destroyer;

pub struct Rules {
    is_thorough: bool,
    duties: Duties,
    log: Log,
    /// By function.
    interfaces: Vec<Interface>,
    summaries: Vec<Vec<Option<Summary>>>,
    /// The instructions whose saves have been committed, and the frame in which each last armed one.
    committed: FxHashSet<u64>,
    armings: FxHashMap<u64, u64>,
}

/// What the rules keep for one thread.
#[derive(Default)]
pub(crate) struct Thread {
    armed: Option<lazy_save::Armed>,
    /// The last changes of PSTATE.SM and of PSTATE.ZA.
    switch: Option<Place>,
    za_write: Option<Place>,
    is_za_on: bool,
    last: LastBlock,
    frames: Vec<frames::Frame>,
    /// For each frame, and for some that have been left.
    snapshots: Vec<saved::Snapshot>,
    losses: Vec<stale::Loss>,
    writes: Vec<saved::Write>,
    promises: Vec<promises::Promise>,
    /// When the stack pointer was last set from elsewhere.
    stack_change: u64,
}

#[derive(Clone, Copy)]
struct LastBlock {
    function: FunctionId,
    block: BlockId,
    ending: Ending,
    /// Of its frame in the recorder.
    depth: usize,
    start: u64,
}

impl Default for LastBlock {
    fn default() -> LastBlock {
        LastBlock { function: FunctionId(0), block: BlockId::ENTRY, ending: Ending::Plain, depth: usize::MAX, start: 0 }
    }
}

/// One look at a running thread.
struct Inspection<'a> {
    recorder: &'a Recorder,
    cpu: &'a Cpu,
    thread: &'a mut Thread,
    is_thorough: bool,
    duties: &'a Duties,
    interfaces: &'a [Interface],
    log: &'a mut Log,
    committed: &'a mut FxHashSet<u64>,
    armings: &'a mut FxHashMap<u64, u64>,
}

impl Rules {
    pub fn new(isa: &Isa, is_thorough: bool) -> Rules {
        let (log, interfaces, summaries, committed, armings) = Default::default();
        Rules { is_thorough, duties: Duties::of(isa), log, interfaces, summaries, committed, armings }
    }

    #[inline]
    pub fn is_thorough(&self) -> bool {
        self.is_thorough
    }

    /// Whether [`Rules::inspect`] has anything to do at the start of this block.
    #[inline]
    pub fn wants(&self, block: &Block, cpu: &Cpu) -> bool {
        self.is_thorough || block.plan.destroys_za && cpu[Reg::TPIDR2] != 0
    }

    /// A thorough run must be told of each function, in the order in which the recorder numbers them.
    pub fn declare(&mut self, function: &Function, interface: Interface) {
        self.interfaces.push(Interface { convention: interface.convention.of(function), ..interface });
        self.summaries.push(Vec::new());
    }

    #[inline]
    fn look(
        &mut self,
        recorder: &mut Recorder,
        cpu: &Cpu,
        look: impl FnOnce(&mut Inspection, &mut [Vec<Option<Summary>>]),
    ) {
        let mut thread = recorder.stack.rules.take().unwrap_or_default();
        let Rules { is_thorough, duties, log, interfaces, summaries, committed, armings } = self;
        let is_thorough = *is_thorough;
        look(
            &mut Inspection {
                recorder,
                cpu,
                thread: &mut thread,
                is_thorough,
                duties,
                interfaces,
                log,
                committed,
                armings,
            },
            summaries,
        );
        recorder.stack.rules = Some(thread);
    }

    /// The current function is about to run this block.
    #[inline(always)]
    pub fn inspect(&mut self, recorder: &mut Recorder, cpu: &Cpu, function: FunctionId, id: BlockId) {
        let (depth, start) = (recorder.stack.depth(), recorder.stack.top().start);
        let is_up_to_date = |thread: &Thread| {
            let last = &thread.last;
            (last.depth, last.start, last.ending) == (depth, start, Ending::Plain) && thread.armed.is_none()
        };
        if !recorder.stack.rules.as_deref().is_some_and(is_up_to_date) {
            self.catch_up(recorder, cpu, function, id);
        }
        let summary = self.summaries.get(function.0 as usize).and_then(|blocks| blocks.get(id.index())?.as_ref());
        if let (Some(summary), Some(thread)) = (summary, &mut recorder.stack.rules)
            && thread.take_plainly(summary, function, id)
        {
            thread.last = LastBlock { function, block: id, ending: summary.ending, depth, start };
        } else {
            self.take_closely(recorder, cpu, function, id);
        }
    }

    #[inline(never)]
    fn catch_up(&mut self, recorder: &mut Recorder, cpu: &Cpu, function: FunctionId, id: BlockId) {
        if self.is_thorough {
            self.look(recorder, cpu, |inspection, _| inspection.catch_up(function, id));
        }
    }

    #[inline(never)]
    fn take_closely(&mut self, recorder: &mut Recorder, cpu: &Cpu, function: FunctionId, id: BlockId) {
        self.look(recorder, cpu, |inspection, summaries| {
            if inspection.is_thorough {
                inspection.take_block(function, id, &mut summaries[function.0 as usize]);
            } else {
                inspection.guard_dormant_za(inspection.function().block(id));
            }
        });
    }

    /// The instruction at `address` has raised a signal.
    #[inline(always)]
    pub fn signal(&mut self, recorder: &mut Recorder, cpu: &Cpu, signal: Signal, value: u64, address: u64) {
        match signal {
            Signal::Tpidr2Write => self.look(recorder, cpu, |it, _| it.write_tpidr2(address, value)),
            Signal::StreamingWrite | Signal::ZaWrite => {
                let place = Place { function: recorder.function(recorder.current()).entry.address, address };
                let (thread, is_za_on) = (recorder.stack.rules.get_or_insert_default(), cpu[Reg::ZA_ENABLED] != 0);
                if signal == Signal::StreamingWrite && value != 0 {
                    thread.switch = Some(place);
                }
                if std::mem::replace(&mut thread.is_za_on, is_za_on) != is_za_on {
                    thread.za_write = Some(place);
                }
            }
            _ => {}
        }
    }

    /// Explains the fault that ended the run, if a calling rule can.
    pub fn explain(&mut self, recorder: &mut Recorder, cpu: &Cpu, fault: Fault, address: u64) {
        self.look(recorder, cpu, |inspection, _| {
            let (thread, none) = (&inspection.thread, Registers::NONE);
            let (problem, registers, related) = match fault {
                Fault::Illegal(Illegal::AdvSimdInStreaming | Illegal::SveInStreaming) => {
                    (&problems::NON_STREAMING_INSTRUCTION, none, thread.switch)
                }
                Fault::Illegal(Illegal::StreamingRequired | Illegal::SveOutsideStreaming) => {
                    (&problems::STREAMING_INSTRUCTION, none, thread.switch)
                }
                Fault::Illegal(Illegal::ZaRequired) => (&problems::ZA_INSTRUCTION, Registers::ZA, thread.za_write),
                Fault::Illegal(Illegal::VectorTypeIllegal) => {
                    (&problems::CONFIG_UNSET, Registers::CONFIG, thread.frames.last().and_then(|frame| frame.last_call))
                }
                _ => return,
            };
            inspection.report(problem, inspection.here(address), registers, related);
        });
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.log.findings.iter().filter(|finding| self.is_confirmed(finding))
    }
}

impl Thread {
    /// Takes a block that uses no doubtful value and nothing but registers, or says that this is not one.
    #[inline(always)]
    fn take_plainly(&mut self, summary: &Summary, function: FunctionId, id: BlockId) -> bool {
        // Most blocks are scalar, and saying so halves the work.
        match summary.reach {
            Reach::Scalars => self.take_effects(summary.effects.within(Registers::SCALARS), function, id),
            Reach::Registers => self.take_effects(summary.effects, function, id),
            Reach::State => false,
        }
    }

    #[inline(always)]
    fn take_effects(&mut self, effects: Effects, function: FunctionId, id: BlockId) -> bool {
        let frame = self.frames.last_mut().filter(|frame| !effects.reads.intersects(frame.values.stale));
        let Some(frame) = frame else { return false };
        if !frame.newly_written(effects.writes).is_empty() {
            self.writes.push(saved::Write::Block(function, id));
        }
        frame.values.apply(&effects);
        true
    }
}

impl<'a> Inspection<'a> {
    #[inline]
    fn function(&self) -> &'a Function {
        self.recorder.function(self.recorder.current())
    }

    #[inline]
    fn interface(&self) -> Interface {
        self.interfaces[self.recorder.current().0 as usize]
    }

    /// An instruction of the current function, and the depth of its frame.
    #[inline]
    fn here(&self, address: u64) -> (Place, usize) {
        (Place { function: self.function().entry.address, address }, self.recorder.stack.depth())
    }

    #[inline]
    fn last_block(&self) -> &'a Block {
        self.recorder.function(self.thread.last.function).block(self.thread.last.block)
    }

    #[inline]
    fn last_exit(&self) -> Place {
        let function = self.recorder.function(self.thread.last.function).entry.address;
        Place { function, address: self.last_block().exit_address }
    }

    /// Looks at what has happened since the last block.
    #[inline]
    fn catch_up(&mut self, function: FunctionId, id: BlockId) {
        let (stack, last) = (&self.recorder.stack, &self.thread.last);
        let has_crossed = (last.depth, last.start, last.ending) != (stack.depth(), stack.top().start, Ending::Plain);
        if self.thread.armed.is_some() {
            self.check_block_is_frozen();
        }
        if has_crossed {
            self.cross(self.recorder.function(function).block(id).location.address);
        }
    }

    #[inline]
    fn take_block(&mut self, function: FunctionId, id: BlockId, summaries: &mut Vec<Option<Summary>>) {
        let (stack, block) = (&self.recorder.stack, self.recorder.function(function).block(id));
        if summaries.get(id.index()).is_none_or(Option::is_none) {
            self.summarise(id, summaries);
        }
        let Some(summary) = &summaries[id.index()] else { return };
        if !(summary.destroys | summary.reads_out).is_empty() {
            self.touch_promised_state(block, summary);
            self.guard_dormant_za(block);
        }
        if let Some(address) = summary.sets_idle_config {
            self.report(&problems::IDLE_CONFIG, self.here(address), Registers::CONFIG, None);
        }
        if !self.frame().newly_written(summary.effects.writes).is_empty() {
            self.thread.writes.push(saved::Write::Block(function, id));
        }
        let values = &mut self.frame_mut().values;
        let doubtful = summary.effects.reads & values.stale | summary.slice_indices & !values.effects.defines;
        if doubtful.is_empty() && !summary.is_special {
            values.apply(&summary.effects);
        } else {
            self.take_instructions(block, summary);
        }
        self.thread.last =
            LastBlock { function, block: id, ending: summary.ending, depth: stack.depth(), start: stack.top().start };
    }

    #[cold]
    fn summarise(&mut self, id: BlockId, summaries: &mut Vec<Option<Summary>>) {
        let (function, isa) = (self.function(), &self.recorder.isa);
        let is_streaming = |block: &Block| isa.is_streaming(block.location.mode);
        if summaries.is_empty() && function.blocks.iter().any(is_streaming) {
            self.find_stack_hazards();
        }
        summaries.resize_with(function.blocks.len(), || None);
        summaries[id.index()] = Some(Summary::of(isa, function.block(id), waste::idle_config(function, id)));
    }

    fn take_instructions(&mut self, block: &Block, summary: &Summary) {
        for (instruction, usage) in block.instructions.iter().zip(&summary.usages) {
            if !matches!(instruction.class, Class::StreamingWrite | Class::ZaToggle | Class::SmeState) {
                if effects::sets_stack(&self.recorder.isa, usage) {
                    self.thread.stack_change = self.recorder.stack.clock;
                }
                self.follow(instruction, usage);
                continue;
            }
            let (place, _) = self.here(instruction.address);
            if effects::writes_za_state(instruction) {
                self.frame_mut().last_za_write = Some(place);
            }
            if !usage.writes.intersects(Registers::VECTORS) {
                self.follow(instruction, usage);
            } else if self.switches(instruction) {
                self.check_switch_is_needed(block, place);
                self.destroy(Registers::SCALABLE, place, Destroyer::Switch);
                self.frame_mut().last_switch = Some(place);
            }
        }
    }

    /// A write of SVCR from a register may leave the mode alone, so what it does to the registers is not judged.
    fn switches(&self, instruction: &isa::Instruction) -> bool {
        instruction.flow != isa::Flow::Redispatch
    }
}
