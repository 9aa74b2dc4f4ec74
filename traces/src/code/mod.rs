//! Functions, as graphs of lifted blocks.

mod discover;
mod schedule;

pub use schedule::Stretch;

use std::sync::Arc;

use isa::{Instruction, Isa, Mode};
use rustc_hash::FxHashMap;

use crate::analysis::{Habits, Role};
use crate::record::Record;

/// What analysis needs to know of the program and the CPU.
pub trait CodeSource {
    fn isa(&self) -> &Isa;
    fn lift(&self, location: Location) -> Instruction;
    /// The price of an instruction that overlaps with nothing.
    fn ticks(&self, instruction: &Instruction) -> u32;
    /// The price of each instruction among the others.
    fn schedule(&self, stretch: &Stretch) -> Vec<u32> {
        stretch.instructions.iter().map(|one| self.ticks(one)).collect()
    }
    /// Whether vector instructions take less time at a smaller `vl`.
    fn follows_vl(&self) -> bool {
        false
    }
    /// Lets the CPU model add operations of its own to a block that has been analysed.
    fn instrument(&self, _instructions: &mut Arc<[Instruction]>) {}
    /// A jump here is a tail call.
    fn starts_function(&self, address: u64) -> bool;
    /// Other objects can call it by name, so it is no linker's stub whatever it looks like.
    fn is_exported(&self, address: u64) -> bool;
    fn is_in_plt(&self, address: u64) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub address: u64,
    pub mode: Mode,
}

impl Location {
    /// Both parts in one word, which is what a call or return compares.
    pub fn key(self) -> u64 {
        self.address ^ u64::from(self.mode.0) << 48
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ordinary,
    /// One of the SME ABI's support routines. All of its time is overhead of the call that it serves.
    Support,
    /// The dynamic loader's lazy binding, which ends by jumping to the function that was meant.
    Resolver,
}

pub struct Function {
    pub entry: Location,
    pub kind: Kind,
    pub blocks: Vec<Block>,
    /// Its calls need more than counting: it switches mode, arms saves, sets `vl` or spills around them.
    pub is_watched: bool,
    /// Rises whenever blocks or plans change, which outdates anything derived from them.
    pub version: u32,
    /// The words that a record needs for these blocks.
    pub(crate) record_words: u32,
    /// The calls, by address, that have turned out to go to a support routine.
    pub(crate) support_calls: Vec<u64>,
    pub(crate) habits: Habits,
    /// How often running has shown a new block or edge.
    pub(crate) growths: u32,
    /// Some blocks have no roles yet.
    pub(crate) is_provisional: bool,
    index: FxHashMap<Location, BlockId>,
}

#[derive(Clone)]
pub struct Block {
    pub location: Location,
    /// If the block calls through a stub, the stub's instructions follow the call's.
    pub instructions: Arc<[Instruction]>,
    /// The ticks of each instruction.
    pub costs: Arc<[u32]>,
    pub ticks: u32,
    /// What it adds to the backlog of the SME unit.
    pub unit_ticks: u32,
    pub exit: Exit,
    /// The address of the branch or call that ends the block, before any stub.
    pub exit_address: u64,
    /// The word of a record that counts this block. If it can call, the next word links to the last callee's record.
    pub counter: u32,
    /// Every loop and every recursion passes through such a block, so a run can be stopped there.
    pub is_checkpoint: bool,
    pub plan: Plan,
    pub(crate) roles: Vec<Option<Role>>,
}

/// What a run of a block adds to, besides its counter and the clock. These feed the histograms of overhead per call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Ticks of overhead for the call that entered the function.
    pub for_entry: u32,
    pub for_next_call: u32,
    pub for_last_call: u32,
    /// For the call that ends this block.
    pub for_own_call: u32,
    /// The block does vector or matrix work in a function that switches mode.
    pub marks_work: bool,
    /// It would destroy ZA if a lazy save were pending at its start.
    pub destroys_za: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Next(BlockId),
    Branch {
        taken: BlockId,
        not_taken: BlockId,
    },
    /// `target` is `None` for an indirect call, and `resume` for a tail call.
    Call {
        target: Option<Location>,
        resume: Option<BlockId>,
    },
    /// To one of the blocks seen so far, or else perhaps out of the function.
    IndirectJump(Vec<BlockId>),
    /// To the next address, in the mode that the state then has.
    Redispatch(Vec<BlockId>),
    Return,
    SystemCall(BlockId),
    SynchronizeCode(BlockId),
    Trap,
}

impl Exit {
    /// Where a plain jump or branch leads, given the value that decides it.
    #[inline(always)]
    pub fn next_block(&self, operand: u64) -> Option<BlockId> {
        match *self {
            Exit::Next(next) => Some(next),
            Exit::Branch { taken, not_taken } => Some(if operand != 0 { taken } else { not_taken }),
            _ => None,
        }
    }
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (fixed, seen): ([Option<BlockId>; 2], &[BlockId]) = match self.exit {
            Exit::Next(next) | Exit::SystemCall(next) | Exit::SynchronizeCode(next) => ([Some(next), None], &[]),
            Exit::Branch { taken, not_taken } => ([Some(not_taken), Some(taken)], &[]),
            Exit::Call { resume, .. } => ([resume, None], &[]),
            Exit::IndirectJump(ref seen) | Exit::Redispatch(ref seen) => ([None; 2], seen),
            Exit::Return | Exit::Trap => ([None; 2], &[]),
        };
        fixed.into_iter().flatten().chain(seen.iter().copied())
    }

    /// The mode after the last instruction, as far as lifting could tell.
    pub fn exit_mode(&self) -> Mode {
        self.instructions.last().map_or(self.location.mode, |last| last.next_mode)
    }

    /// Whether it is known to have set `vtype` since the function's entry or its last call.
    pub fn ends_configured(&self, isa: &Isa) -> bool {
        self.exit_mode() != isa.lasting(self.exit_mode())
    }

    pub fn link(&self) -> u32 {
        self.counter + 1
    }

    pub fn can_call(&self) -> bool {
        matches!(self.exit, Exit::Call { .. } | Exit::IndirectJump(_))
    }
}

impl Function {
    pub fn new(source: &impl CodeSource, entry: Location) -> Function {
        let mut function = Function {
            entry,
            kind: Kind::Ordinary,
            blocks: Vec::new(),
            is_watched: false,
            version: 0,
            record_words: Record::HEADER_WORDS,
            support_calls: Vec::new(),
            habits: Habits::default(),
            growths: 0,
            is_provisional: false,
            index: FxHashMap::default(),
        };
        function.discover(source, entry);
        function.kind = crate::analysis::kind_of(&function, source);
        function.analyse(source.isa());
        function.schedule(source, 0);
        function
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub(crate) fn can_stream(&self, isa: &Isa) -> bool {
        self.blocks.iter().any(|block| isa.is_streaming(block.location.mode))
    }

    pub fn find(&self, location: Location) -> Option<BlockId> {
        self.index.get(&location).copied()
    }

    /// Makes it lift afresh at the address of an instruction that has changed, unless it has done so already.
    pub(crate) fn forget(&mut self, address: u64, old_word: u32) {
        let first = |id: &BlockId| self.blocks[id.index()].instructions.first().map(|one| (one.address, one.word));
        self.index.retain(|_, id| first(id) != Some((address, old_word)));
    }

    /// The block at a location that only running the code has shown. `from` is the indirect exit that led there.
    pub(crate) fn reach(&mut self, source: &impl CodeSource, location: Location, from: Option<BlockId>) -> BlockId {
        let (known, first_new) = (self.find(location), self.blocks.len());
        let id = known.unwrap_or_else(|| self.discover(source, location));
        let mut changed = known.is_none();
        if let Some(Exit::IndirectJump(seen) | Exit::Redispatch(seen)) =
            from.map(|from| &mut self.blocks[from.index()].exit)
            && !seen.contains(&id)
        {
            seen.push(id);
            changed = true;
        }
        if changed {
            self.blocks[id.index()].is_checkpoint = true;
            self.analyse_growth(source.isa(), first_new);
            self.schedule(source, first_new);
        }
        id
    }

    /// Each block before its successors, unless they close a loop. Blocks that the entry does not lead to come first.
    pub(crate) fn forward_order(&self) -> Vec<BlockId> {
        let (mut order, mut is_seen) = (Vec::with_capacity(self.blocks.len()), vec![false; self.blocks.len()]);
        let mut is_new = |id: &BlockId| !std::mem::replace(&mut is_seen[id.index()], true);
        let (mut roots, mut path) = (self.block_ids(), Vec::new());
        while let Some(root) = roots.find(&mut is_new) {
            path.push((root, self.block(root).successors()));
            while let Some((id, successors)) = path.last_mut() {
                if let Some(next) = successors.find(&mut is_new) {
                    path.push((next, self.block(next).successors()));
                } else {
                    order.push(*id);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for id in self.block_ids() {
            self.block(id).successors().for_each(|successor| predecessors[successor.index()].push(id));
        }
        predecessors
    }
}
