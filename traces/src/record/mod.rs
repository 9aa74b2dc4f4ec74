//! What is kept while a program runs: a shadow call stack, and a record of counters for each calling context.
//!
//! Records and frames have a fixed layout and never move under running code, so compiled code updates them in line.
//! It must do exactly what [`Recorder::count_block`], [`Recorder::enter`] and [`Recorder::leave`] do for a function
//! that is not watched.

mod arena;
mod contexts;
mod histograms;
mod lazy_saves;
mod reserved;
mod stack;
mod targets;
mod timeline;
mod unit;
mod watch;

pub use arena::Record;
pub use histograms::Histograms;
use lazy_saves::Rows;
pub use stack::{Frame, Stack};
pub use targets::Target;
pub use timeline::{Reading, SmeState, Timeline, VectorShape, Za};
pub use unit::{Unit, Waits};

use isa::{Cpu, Isa};
use rustc_hash::FxHashMap;

pub(crate) use contexts::{Context, ContextId, Site};

use crate::code::{Block, BlockId, CodeSource, Exit, Function, FunctionId, Kind, Location};
use arena::Arena;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("calls are nested more than {} deep", Stack::DEPTH)]
    CallDepth,
    #[error("the profile has outgrown its {} GiB", arena::BYTES >> 30)]
    ProfileSize,
    #[error("one function has gone on to more than {MOST_GROWTHS} places that its code does not name")]
    FunctionSize,
}

/// A program that resumes at ever new addresses would otherwise fill the host's memory with lifted code.
const MOST_GROWTHS: u32 = 200_000;

/// What is known of a call before it runs. It is plain bits, so that compiled code can pass it as constants.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Call {
    block: u32,
    overhead: u32,
    is_watched: u32,
    is_configured: u32,
}

impl Call {
    pub fn new(isa: &Isa, is_watched: bool, id: BlockId, block: &Block) -> Call {
        let is_configured = is_watched && block.ends_configured(isa);
        Call {
            block: id.0,
            overhead: block.plan.for_own_call,
            is_watched: is_watched.into(),
            is_configured: is_configured.into(),
        }
    }
}

pub struct Recorder {
    /// The running thread's.
    pub stack: Stack,
    pub(crate) isa: Isa,
    pub unit: Unit,
    pub targets: [Target; Target::COUNT],
    pub(crate) functions: Vec<Function>,
    function_ids: FxHashMap<Location, FunctionId>,
    /// Where the calls that have been made return to.
    resume_points: FxHashMap<Location, (FunctionId, BlockId)>,
    /// For each function, the contexts that it runs in, and whether it is one that `--only` names.
    uses: Vec<(Vec<ContextId>, bool)>,
    pub(crate) contexts: Vec<Context>,
    /// By the caller's context, the address of the call and the key of the callee.
    pub(crate) edges: FxHashMap<(ContextId, u64, u64), ContextId>,
    pub(crate) sites: Vec<Site>,
    site_ids: FxHashMap<(u64, u64, u64, bool), usize>,
    pub(crate) arena: Arena,
    /// Blocks that were counted and then stopped before this instruction, and how often.
    pub(crate) cut_short: FxHashMap<(ContextId, BlockId, usize), u64>,
    chronicle: timeline::Chronicle,
}

impl Recorder {
    pub fn new(isa: Isa, waits: Waits) -> std::io::Result<Recorder> {
        Ok(Recorder {
            stack: Stack::new()?,
            isa,
            unit: Unit::new(waits),
            targets: bytemuck::Zeroable::zeroed(),
            functions: Vec::new(),
            function_ids: FxHashMap::default(),
            resume_points: FxHashMap::default(),
            uses: Vec::new(),
            contexts: Vec::new(),
            edges: FxHashMap::default(),
            sites: Vec::new(),
            site_ids: FxHashMap::default(),
            arena: Arena::new()?,
            cut_short: FxHashMap::default(),
            chronicle: Default::default(),
        })
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub fn find_function(&self, entry: Location) -> Option<FunctionId> {
        self.function_ids.get(&entry).copied()
    }

    /// The profile covers a function that `is_selected` and everything beneath it.
    pub fn add_function(&mut self, function: Function, is_selected: bool) -> FunctionId {
        let id = FunctionId(self.functions.len() as u32);
        self.function_ids.insert(function.entry, id);
        self.functions.push(function);
        self.uses.push((Vec::new(), is_selected));
        self.watch_for_hazards(id, 0);
        id
    }

    /// Whether it has not been retired.
    pub fn is_current(&self, id: FunctionId) -> bool {
        self.find_function(self.function(id).entry) == Some(id)
    }

    /// Makes later calls lift a current function afresh. What it has counted stays.
    pub fn retire(&mut self, id: FunctionId) {
        self.function_ids.remove(&self.functions[id.0 as usize].entry);
        self.set_engine_word(id, 0);
        for context in &self.uses[id.0 as usize].0 {
            self.arena.invalidate(self.contexts[context.index()].record);
        }
    }

    /// See [`Function::forget`]. It is for the function of the top frame.
    pub fn forget(&mut self, address: u64, old_word: u32) {
        let id = self.current();
        self.functions[id.0 as usize].forget(address, old_word);
    }

    /// The function of the top frame.
    #[inline]
    pub fn current(&self) -> FunctionId {
        FunctionId(self.arena[(self.stack.top().record, Record::FUNCTION)] as u32)
    }

    #[inline]
    pub fn count_block(&mut self, function: FunctionId, block: BlockId) -> &Block {
        let (block, stack, arena) =
            (self.functions[function.0 as usize].block(block), &mut self.stack, &mut self.arena);
        stack.clock += u64::from(block.ticks);
        self.unit.backlog += u64::from(block.unit_ticks);
        let frame = stack.top_mut();
        frame.overhead += u64::from(block.plan.for_entry);
        frame.has_worked |= u64::from(block.plan.marks_work);
        arena[(frame.record, block.counter)] += 1;
        arena[(frame.record, Record::FOR_NEXT_CALL)] += u64::from(block.plan.for_next_call);
        arena[(frame.record, Record::FOR_LAST_CALL)] += u64::from(block.plan.for_last_call);
        block
    }

    /// Takes back the instructions from `index` on, which a fault or a limit kept from running.
    pub fn cut_block_short(&mut self, block: BlockId, index: usize) {
        let context = self.context_at(self.stack.depth());
        let unspent: u32 = self.function(self.current()).block(block).costs[index..].iter().sum();
        self.stack.clock -= u64::from(unspent);
        *self.cut_short.entry((context, block, index)).or_default() += 1;
    }

    /// The block of the current function at a location that only running has shown.
    pub fn reach(
        &mut self,
        source: &impl CodeSource,
        location: Location,
        from: Option<BlockId>,
    ) -> Result<BlockId, Limit> {
        let id = self.current();
        if self.function(id).growths > MOST_GROWTHS {
            return Err(Limit::FunctionSize);
        }
        let (version, first_new) = (self.function(id).version, self.function(id).blocks.len());
        let block = self.functions[id.0 as usize].reach(source, location, from);
        if self.function(id).version != version {
            self.watch_for_hazards(id, first_new);
            self.refit_records(id, first_new)?;
        }
        Ok(block)
    }

    /// Pushes a frame for a call that ends `block`, or with `None` for a signal handler.
    pub fn enter(&mut self, cpu: &Cpu, block: Option<BlockId>, address: u64, callee: FunctionId) -> Result<(), Limit> {
        if self.stack.is_full() {
            return Err(Limit::CallDepth);
        }
        let caller = self.current();
        if self.function(callee).kind == Kind::Support && !self.function(caller).support_calls.contains(&address) {
            let function = &mut self.functions[caller.0 as usize];
            function.support_calls.push(address);
            function.analyse(&self.isa);
            self.set_engine_word(caller, 0);
        }
        if let Some(&Exit::Call { resume: Some(resume), .. }) =
            block.map(|block| &self.function(caller).block(block).exit)
        {
            self.resume_points.insert(self.function(caller).block(resume).location, (caller, resume));
        }
        let context = self.context_for(address, callee)?;
        let call = block.map_or(Call { block: Frame::INTERRUPTION as u32, ..bytemuck::Zeroable::zeroed() }, |block| {
            self.call_from(block)
        });
        self.push(cpu, call, self.contexts[context.index()].record);
        Ok(())
    }

    /// The record of the callee, if this call has been made before and compiled code may make it in line.
    #[inline]
    pub fn linked(&mut self, block: BlockId, key: u64) -> Option<Record> {
        let (record, block) = (self.stack.top().record, self.functions[self.current().0 as usize].block(block));
        let last = Record(self.arena[(record, block.link())]);
        if self.arena[(last, Record::KEY)] == key {
            return Some(last);
        }
        let context = self.edges.get(&(self.context_at(self.stack.depth()), block.exit_address, key))?;
        let callee = self.contexts[context.index()].record;
        (self.arena[(callee, Record::KEY)] == key && self.arena[(callee, Record::HISTOGRAMS)] != 0).then(|| {
            let target = Target { link: record.0 + 8 * u64::from(block.link()), callee };
            (self.arena[(record, block.link())], self.targets[target.place(key)]) = (callee.0, target);
            callee
        })
    }

    /// What a call from this block of the current function needs.
    #[inline]
    pub fn call_from(&self, block: BlockId) -> Call {
        let caller = self.function(self.current());
        Call::new(&self.isa, caller.is_watched, block, caller.block(block))
    }

    /// Pushes a frame for a call whose record is known. The stack must have room.
    #[inline(always)]
    pub fn push(&mut self, cpu: &Cpu, call: Call, record: Record) {
        let clock = self.stack.clock;
        let owed = if call.is_watched != 0 { self.watch_call(cpu, record, call.is_configured != 0) } else { 0 };
        self.arena[(record, Record::CALLS)] += 1;
        self.stack.push(Frame {
            record,
            call: call.block.into(),
            start: clock,
            // A recursive call sets the total too, and the outer call then overwrites it, so nothing counts twice.
            inclusive_base: clock.wrapping_sub(self.arena[(record, Record::INCLUSIVE)]),
            overhead: u64::from(call.overhead) + owed,
            stack_pointer: cpu[self.isa.abi().stack_pointer],
            has_worked: 0,
            padding: 0,
        });
    }

    /// Pops the top frame, which must not be the first.
    #[inline]
    pub fn leave(&mut self) {
        let depth = self.stack.depth();
        self.pop(self.function_at(depth - 1).is_watched && self.stack[depth].call != Frame::INTERRUPTION);
    }

    /// [`Recorder::leave`] for a caller that is known to be watched, or not to be.
    #[inline(always)]
    pub fn pop(&mut self, is_watched: bool) {
        let (frame, clock) = (self.stack.pop(), self.stack.clock);
        self.arena[(frame.record, Record::INCLUSIVE)] = clock.wrapping_sub(frame.inclusive_base);
        self.sample(frame.record, Histograms::CYCLES, clock - frame.start);
        if is_watched {
            self.watch_return(&frame);
        } else {
            self.sample(frame.record, Histograms::OVERHEAD, frame.overhead);
        }
    }

    /// Where the call that made the frame at `depth` resumes. A tail call and a signal handler have no such place.
    pub fn resume_point(&self, depth: usize) -> Option<(BlockId, Location)> {
        let (caller, block) = self.call_block(depth)?;
        let Exit::Call { resume: Some(resume), .. } = block.exit else { return None };
        Some((resume, caller.block(resume).location))
    }

    #[inline]
    pub(crate) fn call_block(&self, depth: usize) -> Option<(&Function, &Block)> {
        let caller = self.function_at(depth.checked_sub(1)?);
        Some((caller, caller.blocks.get(self.stack[depth].call as usize)?))
    }

    /// The function and block that a call returns to at this place, if the function is still current.
    pub fn resumed_at(&self, location: Location) -> Option<(FunctionId, BlockId)> {
        let found = self.resume_points.get(&location).copied();
        found.filter(|&(id, _)| self.is_current(id))
    }

    pub fn is_tail_call(&self, depth: usize) -> bool {
        self.call_block(depth).is_some() && self.resume_point(depth).is_none()
    }

    #[inline]
    pub fn function_at(&self, depth: usize) -> &Function {
        self.function(FunctionId(self.arena[(self.stack[depth].record, Record::FUNCTION)] as u32))
    }

    /// From the top down: the entry of each frame's function, and the address of the call that it is in.
    pub fn backtrace(&self, address: u64) -> impl Iterator<Item = (u64, u64)> {
        (0..=self.stack.depth()).rev().scan(address, |address, depth| {
            let site = self.context(depth).site;
            let here = std::mem::replace(address, site.map_or(0, |site| self.sites[site].address));
            Some((self.function_at(depth).entry.address, here))
        })
    }

    /// A chain of tail calls uses no guest stack and may be endless, so a long one is closed early. The function that
    /// goes on with it then stands as called by the chain's first frame.
    pub fn shorten_tail_calls(&mut self) {
        const LONGEST_CHAIN: usize = 1000;
        let top = self.stack.depth();
        if top > LONGEST_CHAIN && (top - LONGEST_CHAIN..=top).all(|depth| self.is_tail_call(depth)) {
            let last = self.stack.pop();
            let call = self.stack[top - LONGEST_CHAIN].call;
            (0..LONGEST_CHAIN).for_each(|_| self.leave());
            let inclusive_base = self.stack.clock.wrapping_sub(self.arena[(last.record, Record::INCLUSIVE)]);
            self.stack.push(Frame { call, inclusive_base, ..last });
        }
    }
}
