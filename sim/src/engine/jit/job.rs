//! What the compiler is given: a copy of one function, and of the small leaves that it calls.

use isa::{Flow, Instruction, Isa, Oddities, Op, Signal};
use rustc_hash::FxHashMap;
use traces::{Block, BlockId, Exit, Function, FunctionId, Kind, Location, Recorder, Shortcut};

use super::recursion::own_calls;

/// Up to this size a function is compiled whole, so that its rare paths need no second compilation.
const SMALL_FUNCTION: usize = 120;
/// The instructions on all the paths through a leaf that is compiled into its caller.
const SMALL_LEAF: usize = 48;

/// Who may look at the state between two instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scrutiny {
    None,
    /// A signal handler, which sees even the registers that the code will never read.
    Registers,
    /// The calling rules, which are shown every block.
    Rules,
}

/// Where a function was last interpreted, and what the state then suggested of its future.
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub block: BlockId,
    /// The floating-point controls and flags.
    pub environment: u64,
    pub oddities: Oddities,
}

pub struct Job {
    pub function: FunctionId,
    pub version: u32,
    pub stamp: u64,
    pub kind: Kind,
    pub is_watched: bool,
    pub scrutiny: Scrutiny,
    pub isa: Isa,
    pub seen: Sighting,
    pub blocks: Vec<Block>,
    pub counts: Vec<u64>,
    pub included: Vec<bool>,
    /// By the block that calls them.
    pub leaves: FxHashMap<BlockId, Leaf>,
    /// The blocks at which it calls itself by a jump, and where each resumes.
    pub own_calls: Vec<(BlockId, BlockId)>,
    /// By block, the ticks of overhead that each of its calls is likely to have.
    pub overheads: FxHashMap<BlockId, u32>,
    /// By block, under [`Scrutiny::Rules`].
    pub shortcuts: Vec<Option<Shortcut>>,
}

/// A function with no call, loop or event. Each way through it costs a fixed time.
pub struct Leaf {
    pub entry: Location,
    pub stamp: u64,
    pub blocks: Vec<Block>,
    pub counts: Vec<u64>,
}

impl Job {
    /// The instructions that it would compile.
    pub fn size(recorder: &Recorder, id: FunctionId, seen: Sighting) -> usize {
        let function = recorder.function(id);
        let blocks =
            function.blocks.iter().zip(worth_compiling(function, &recorder.block_counts(id), seen.block, false));
        blocks.filter(|&(_, is_included)| is_included).map(|(block, _)| block.instructions.len()).sum()
    }

    /// Those of its leaves too.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        let blocks = self.blocks.iter().chain(self.leaves.values().flat_map(|leaf| &leaf.blocks));
        blocks.flat_map(|block| block.instructions.iter())
    }

    pub fn calls_itself(&self, block: BlockId) -> bool {
        self.own_calls.iter().any(|&(call, _)| call == block)
    }

    pub fn new(recorder: &Recorder, id: FunctionId, seen: Sighting, scrutiny: Scrutiny, is_whole: bool) -> Job {
        let (function, counts) = (recorder.function(id), recorder.block_counts(id));
        let included = worth_compiling(function, &counts, seen.block, is_whole);
        let hottest = counts.iter().copied().max().unwrap_or(0);
        let usual_callee = |block: BlockId| {
            let count = Some(counts[block.index()]).filter(|&count| count > hottest / 64)?;
            let Exit::Call { resume: Some(_), .. } = function.block(block).exit else { return None };
            let (callee, _) = recorder.usual_callee(id, block).filter(|&(_, calls)| calls >= count - count / 4)?;
            Some((block, callee))
        };
        let may_inline = !function.is_watched && scrutiny < Scrutiny::Rules;
        let callees: Vec<_> = function.block_ids().filter(|_| may_inline).filter_map(usual_callee).collect();
        let leaves =
            callees.iter().filter_map(|&(block, callee)| Some((block, Leaf::new(recorder, callee)?))).collect();
        let overhead = |&(block, callee): &(BlockId, FunctionId)| {
            Some((block, function.block(block).plan.for_own_call + fixed_overhead(recorder, callee)?))
        };
        let overheads = callees.iter().filter_map(overhead).collect();
        let own_calls = if may_inline { own_calls(function, &counts, &included) } else { Vec::new() };
        let shortcut =
            |block: BlockId| included[block.index()].then(|| Shortcut::new(&recorder.isa(), id, function, block))?;
        let shortcuts = function.block_ids().filter(|_| scrutiny == Scrutiny::Rules).map(shortcut).collect();
        let (blocks, version, is_watched) = (function.blocks.clone(), function.version, function.is_watched);
        Job {
            function: id,
            version,
            stamp: recorder.stamp(id),
            own_calls,
            overheads,
            kind: function.kind,
            is_watched,
            scrutiny,
            isa: recorder.isa(),
            seen,
            blocks,
            counts,
            included,
            leaves,
            shortcuts,
        }
    }
}

/// Which blocks to compile, of a function that was last interpreted at `position`.
fn worth_compiling(function: &Function, counts: &[u64], position: BlockId, is_whole: bool) -> Vec<bool> {
    let size: usize = function.blocks.iter().map(|block| block.instructions.len()).sum();
    let is_whole = is_whole || size <= SMALL_FUNCTION && counts[0] > 1;
    // In a function that has been entered once, only the loops that can still run are worth it.
    let ahead = (counts[0] == 1).then(|| reachable(function, position));
    let is_hot = |index: usize| ahead.as_ref().map_or(counts[index] > 0, |ahead| ahead[index] && counts[index] > 1);
    (0..counts.len()).map(|index| is_whole || is_hot(index)).collect()
}

/// What a small function's own code adds to the overhead of a call, if that has been the same on every way through it.
fn fixed_overhead(recorder: &Recorder, id: FunctionId) -> Option<u32> {
    let function = Some(recorder.function(id)).filter(|function| function.blocks.len() <= SMALL_FUNCTION)?;
    let counts = recorder.block_counts(id);
    let mut paying =
        function.blocks.iter().zip(&counts).filter(|&(block, &count)| block.plan.for_entry > 0 && count > 0);
    // Calls that are still in progress have not run their last blocks.
    paying.try_fold(0, |sum, (block, count)| {
        (count.abs_diff(counts[0]) <= counts[0] / 32).then(|| sum + block.plan.for_entry)
    })
}

fn reachable(function: &Function, from: BlockId) -> Vec<bool> {
    let (mut is_found, mut pending) = (vec![false; function.blocks.len()], vec![from]);
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_found[id.index()], true) {
            pending.extend(function.block(id).successors());
        }
    }
    is_found
}

impl Leaf {
    fn new(recorder: &Recorder, id: FunctionId) -> Option<Leaf> {
        let (function, counts) = (recorder.function(id), recorder.block_counts(id));
        let is_quiet = |one: &Instruction| {
            let needs_frame = |op: &Op| matches!(*op, Op::Signal(signal, _) if signal != Signal::VectorConfig);
            !matches!(one.flow, Flow::Trap(_)) && !one.ops.iter().any(needs_frame)
        };
        let (mut pending, mut size) = (vec![BlockId::ENTRY], 0);
        while let Some(id) = pending.pop() {
            let block = function.block(id);
            size += block.instructions.len();
            let is_plain = matches!(block.exit, Exit::Next(_) | Exit::Branch { .. } | Exit::Return)
                && !(block.is_checkpoint || block.plan.destroys_za || function.is_watched)
                && block.instructions.iter().all(is_quiet);
            (is_plain && size <= SMALL_LEAF).then_some(())?;
            pending.extend(block.successors().filter(|next| counts[next.index()] > 0));
        }
        Some(Leaf { entry: function.entry, stamp: recorder.stamp(id), blocks: function.blocks.clone(), counts })
    }
}
