//! Watches the calling rules of both architectures.
//!
//! Every run watches what costs nothing: the arming and clearing of lazy saves, and blocks that use ZA while one is
//! pending. A thorough run also looks at the start of each block. Both tiers can do that, because it needs the values
//! of registers only just after a call or a return, when compiled code has written them all back.

mod blocks;
mod effects;
mod frames;
mod interface;
mod lazy_save;
mod log;
mod problems;
mod promises;
mod rule;
mod saved;
mod shortcut;
mod stale;
mod waste;

pub use interface::{Convention, Interface, ModeInterface, ZaInterface};
pub(crate) use lazy_save::first_za_destroyer;
pub use log::{Finding, Place};
pub use problems::Problem;
pub use rule::{Rule, Severity};
pub use shortcut::{Shortcut, Update};

use isa::{Cpu, Fault, Illegal, Isa, Reg, Registers, Signal};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Block, BlockId, Function, FunctionId, Kind};
use crate::record::Recorder;
use effects::{Ending, Summary};
use interface::Duties;
use log::Log;
use stale::Values;

pub struct Rules {
    /// The running thread's.
    pub thread: ThreadRules,
    shared: Shared,
    /// By function.
    summaries: Vec<Vec<Option<Summary>>>,
}

/// What all threads have in common.
struct Shared {
    is_thorough: bool,
    duties: Duties,
    log: Log,
    /// By function.
    functions: Vec<Known>,
    /// The instructions whose saves have been committed, and the frame in which each last armed one.
    committed: FxHashSet<u64>,
    armings: FxHashMap<u64, u64>,
}

/// What is known of a function from its first call.
struct Known {
    interface: Interface,
    entry: u64,
    is_ordinary: bool,
    /// What its own instructions write.
    writes: Registers,
}

/// What the rules keep for one thread.
#[derive(Default)]
pub struct ThreadRules {
    /// Those of the top frame.
    values: Values,
    /// The reasons to look closely at a block: see [`shortcut`].
    alerts: u64,
    last: LastBlock,
    armed: Option<lazy_save::Armed>,
    /// The last changes of PSTATE.SM and of PSTATE.ZA.
    switch: Option<Place>,
    za_write: Option<Place>,
    is_za_on: bool,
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
    code: Code,
    ending: Ending,
    /// Of its frame in the recorder.
    depth: usize,
    start: u64,
}

/// A block of a function, in one word.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Code(u64);

impl Code {
    #[inline(always)]
    fn new(function: FunctionId, block: BlockId) -> Code {
        Code(u64::from(function.0) << 32 | u64::from(block.0))
    }

    #[inline(always)]
    fn find(self, recorder: &Recorder) -> (&Function, &Block) {
        let function = recorder.function(FunctionId((self.0 >> 32) as u32));
        (function, function.block(BlockId(self.0 as u32)))
    }
}

impl Default for LastBlock {
    fn default() -> LastBlock {
        LastBlock { code: Code(0), ending: Ending::Plain, depth: usize::MAX, start: 0 }
    }
}

/// One look at a running thread.
struct Inspection<'a> {
    recorder: &'a Recorder,
    cpu: &'a Cpu,
    thread: &'a mut ThreadRules,
    shared: &'a mut Shared,
    /// Of the recorder's top frame.
    current: FunctionId,
    depth: usize,
}

impl Rules {
    pub fn new(isa: &Isa, is_thorough: bool) -> Rules {
        let (log, functions, committed, armings) = Default::default();
        let shared = Shared { is_thorough, duties: Duties::of(isa), log, functions, committed, armings };
        Rules { thread: ThreadRules::default(), shared, summaries: Vec::new() }
    }

    /// Whether [`Rules::inspect`] has anything to do at the start of this block.
    #[inline]
    pub fn wants(&self, block: &Block, cpu: &Cpu) -> bool {
        self.shared.is_thorough || block.plan.destroys_za && cpu[Reg::TPIDR2] != 0
    }

    /// A thorough run must be told of each function, in the order in which the recorder numbers them.
    pub fn declare(&mut self, function: &Function, interface: Interface) {
        let instructions = function.blocks.iter().flat_map(|block| block.instructions.iter());
        self.shared.functions.push(Known {
            interface: Interface { convention: interface.convention.of(function), ..interface },
            entry: function.entry.address,
            is_ordinary: function.kind == Kind::Ordinary,
            writes: instructions
                .map(|one| one.registers_written().collect::<Registers>() | one.writes.into())
                .collect(),
        });
        self.summaries.push(Vec::new());
    }

    #[inline(always)]
    fn look<'a>(&'a mut self, recorder: &'a Recorder, cpu: &'a Cpu, current: FunctionId) -> Inspection<'a> {
        let Rules { thread, shared, .. } = self;
        Inspection { recorder, cpu, thread, shared, current, depth: recorder.stack.depth() }
    }

    /// In a thorough run, follows a call or a return to the block at `address` of the current function.
    #[inline(always)]
    pub fn arrive(&mut self, recorder: &Recorder, cpu: &Cpu, function: FunctionId, address: u64) {
        let mut inspection = self.look(recorder, cpu, function);
        inspection.catch_up(address);
        inspection.thread.alerts = inspection.thread.lasting_alerts();
    }

    /// The current function is about to run this block.
    #[inline(always)]
    pub fn inspect(&mut self, recorder: &Recorder, cpu: &Cpu, current: FunctionId, id: BlockId) {
        let Rules { thread, shared, summaries } = self;
        let mut inspection = Inspection { recorder, cpu, thread, shared, current, depth: recorder.stack.depth() };
        let block = inspection.function().block(id);
        if !inspection.shared.is_thorough {
            return inspection.guard_dormant_za(block);
        }
        inspection.catch_up(block.location.address);
        let summaries = &mut summaries[current.0 as usize];
        if summaries.get(id.index()).is_none_or(Option::is_none) {
            inspection.summarise(id, summaries);
        }
        summaries[id.index()].iter().for_each(|summary| inspection.take_block(id, block, summary));
    }

    /// The instruction at `address` has raised a signal.
    #[inline(always)]
    pub fn signal(&mut self, recorder: &Recorder, cpu: &Cpu, signal: Signal, value: u64, address: u64) {
        match signal {
            Signal::Tpidr2Write => {
                self.look(recorder, cpu, recorder.current()).write_tpidr2(address, value);
                self.thread.alerts |= self.thread.lasting_alerts();
            }
            Signal::StreamingWrite | Signal::ZaWrite => {
                let place = Place { function: recorder.function(recorder.current()).entry.address, address };
                let (thread, is_za_on) = (&mut self.thread, cpu[Reg::ZA_ENABLED] != 0);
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
    pub fn explain(&mut self, recorder: &Recorder, cpu: &Cpu, fault: Fault, address: u64) {
        let mut inspection = self.look(recorder, cpu, recorder.current());
        let (thread, none) = (&inspection.thread, Registers::NONE);
        let (problem, registers, related) = match fault {
            Fault::Illegal(Illegal::AdvSimdInStreaming | Illegal::SveInStreaming) => {
                (&problems::NON_STREAMING_INSTRUCTION, none, thread.switch)
            }
            Fault::Illegal(Illegal::StreamingRequired) => (&problems::STREAMING_INSTRUCTION, none, thread.switch),
            Fault::Illegal(Illegal::SveOutsideStreaming) => (&problems::SVE_OUTSIDE_STREAMING, none, thread.switch),
            Fault::Illegal(Illegal::ZaRequired) => (&problems::ZA_INSTRUCTION, Registers::ZA, thread.za_write),
            Fault::Illegal(Illegal::VectorTypeIllegal) => {
                (&problems::CONFIG_UNSET, Registers::CONFIG, thread.frames.last().and_then(|frame| frame.last_call))
            }
            _ => return,
        };
        inspection.report(problem, inspection.here(address), registers, related);
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.shared.log.findings.iter().filter(|finding| self.is_confirmed(finding))
    }
}

impl<'a> Inspection<'a> {
    #[inline(always)]
    fn function(&self) -> &'a Function {
        self.recorder.function(self.current)
    }

    #[inline(always)]
    fn known(&self) -> &Known {
        &self.shared.functions[self.current.0 as usize]
    }

    #[inline(always)]
    fn interface(&self) -> &Interface {
        &self.known().interface
    }

    /// An instruction of the current function, and the depth of its frame.
    #[inline]
    fn here(&self, address: u64) -> (Place, usize) {
        (Place { function: self.function().entry.address, address }, self.depth)
    }

    #[inline]
    fn last_block(&self) -> &'a Block {
        self.thread.last.code.find(self.recorder).1
    }

    #[inline]
    fn last_exit(&self) -> Place {
        let (function, block) = self.thread.last.code.find(self.recorder);
        Place { function: function.entry.address, address: block.exit_address }
    }
}
