//! The SME unit, a queue behind the core: what a mode switch waits for, and what the core pays to read the unit's stores.
//!
//! Blocks are priced as if the core kept pace with the unit, so only the waits beyond that are charged here.

use std::sync::Arc;

use isa::{Abi, BinaryOp, Class, Footprint, Instruction, Op, Register, Signal};

use super::{Context, ContextId, Record, Recorder};
use crate::analysis::{Payer, Role};
use crate::code::{Function, FunctionId};
use crate::ledger::Category;

/// In ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    /// For every real change of streaming mode.
    pub flush: u64,
    /// The least time from the unit's first instruction until streaming mode can end.
    pub round_trip: u64,
    /// The least time from its last instruction until then.
    pub drain: u64,
    /// For the core's first load of something that the unit has stored, and for the first near a stack slot.
    pub memory_hazard: u64,
    pub stack_hazard: u64,
    /// For each further line.
    pub line_transfer: u64,
}

/// Compiled code updates the public fields in line, as [`Recorder::count_block`] and [`Unit::store`] do.
pub struct Unit {
    /// The ticks of work queued since the last mode switch.
    pub backlog: u64,
    /// For data and for stack slots: [`Unit::STORED`] or `SWITCHED` from a store until the core next reads one.
    pub unread: [u64; 2],
    /// The lines that the unit has stored and the core has not read since, each as its [`Unit::tag`].
    pub lines: [u64; Unit::LINES],
    pub(super) waits: Waits,
    /// Who pays for reading each kind, and the depth of the frame whose switch decided that.
    payers: [(ContextId, usize); 2],
    /// Loads are watched only once the program has shown code in which the unit stores.
    is_watching: bool,
}

impl Unit {
    pub const LINES: usize = 1024;
    pub const STORED: u64 = 1;
    const SWITCHED: u64 = 2;
    /// A cache line of Apple's chips.
    const LINE_BYTES: u32 = 128;
    /// A stack slot disturbs at least this many bytes on either side, wherever the frame happens to lie in a line.
    const SLOT_REACH: u32 = 64;

    pub(super) fn new(waits: Waits) -> Unit {
        let payers = [(ContextId(0), 0); 2];
        Unit { backlog: 0, unread: [0; 2], lines: [0; Unit::LINES], waits, payers, is_watching: false }
    }

    const fn tag(line: u64, is_slot: bool) -> u64 {
        line << 1 | is_slot as u64
    }

    #[inline(always)]
    fn holds_line(&self, line: u64) -> bool {
        self.lines[line as usize % Unit::LINES] >> 1 == line
    }

    /// Whether the [`Signal::CoreLoad`] of a load from this address could matter.
    #[inline(always)]
    pub fn has_stored_near(&self, address: u64) -> bool {
        self.holds_line(address / u64::from(Unit::LINE_BYTES))
    }

    pub(super) fn store(&mut self, first: u64, lines: u8, is_slot: bool) {
        self.unread[usize::from(is_slot)] = Unit::STORED;
        for line in first..first + u64::from(lines) {
            self.lines[line as usize % Unit::LINES] = Unit::tag(line, is_slot);
        }
    }

    /// The ticks that a real mode switch waits for the queue to empty.
    #[inline]
    pub(super) fn drain(&mut self) -> u64 {
        match std::mem::take(&mut self.backlog) {
            0 => 0,
            work => self.waits.drain.max(self.waits.round_trip.saturating_sub(work)),
        }
    }

    /// Output is paid for by the call whose switch first followed it, and a slot by the last one that it outlived.
    #[inline]
    pub(super) fn note_switch(&mut self, payer: ContextId, depth: usize) {
        let [data, slots] = self.unread;
        for (kind, takes_over) in [data == Unit::STORED, slots != 0].into_iter().enumerate() {
            if takes_over {
                (self.unread[kind], self.payers[kind]) = (Unit::SWITCHED, (payer, depth));
            }
        }
    }
}

/// The only stores that already have a signal save ZA and ZT0, which the core never reads. Even `setjmp` has one.
fn watched_footprint(instruction: &Instruction) -> Option<Footprint> {
    instruction.footprint().filter(|_| instruction.signal().is_none())
}

fn is_unit_store(instruction: &Instruction) -> bool {
    instruction.work.is_offloaded && watched_footprint(instruction).is_some_and(|footprint| footprint.is_store)
}

/// Makes an instruction signal the line that it touches, if it is a store of the unit or a load of the core.
fn probe(instruction: &mut Instruction, abi: &Abi, role: Option<&Role>, watches_frame: bool) {
    if matches!(instruction.class, Class::Integer | Class::Branch) {
        return;
    }
    let Some(footprint) = watched_footprint(instruction) else { return };
    let in_frame = instruction.registers_read().any(|reg| reg == abi.stack_pointer);
    let (reach, signal) = match (instruction.work.is_offloaded, footprint.is_store) {
        (true, true) => {
            let moves_register = |transfer: &isa::Transfer| !matches!(transfer.register, Register::Elements(..));
            let is_slot = role.is_some() || in_frame && instruction.transfers.iter().any(moves_register);
            let reach = if is_slot { Unit::SLOT_REACH } else { 0 };
            let lines = (footprint.bytes + 2 * reach).div_ceil(Unit::LINE_BYTES) as u8 + u8::from(is_slot);
            (reach, Signal::UnitStore { lines, is_slot })
        }
        // Nothing waits for the registers that an epilogue restores.
        _ if role.is_some_and(|role| role.payer == Payer::Entry) => return,
        (false, false) if watches_frame || !in_frame => (0, Signal::CoreLoad),
        _ => return,
    };
    instruction.ops.reserve_exact(5);
    let [reach, shift] = [reach, Unit::LINE_BYTES.ilog2()].map(|constant| instruction.push(Op::Const(constant.into())));
    let start = instruction.push(Op::Binary(BinaryOp::Sub, footprint.address, reach));
    let line = instruction.push(Op::Binary(BinaryOp::Shr, start, shift));
    instruction.push(Op::Signal(signal, line));
}

impl Function {
    fn instructions_from(&self, first: usize) -> impl Iterator<Item = &Instruction> {
        self.blocks[first..].iter().flat_map(|block| block.instructions.iter())
    }

    fn add_probes(&mut self, abi: &Abi, first_new: usize) {
        // A function that is never in streaming mode has no slot of the unit's in its frame.
        let streams = |one: &Instruction| one.work.is_streaming || one.class == Class::StreamingWrite;
        let watches_frame = self.instructions_from(first_new).any(streams);
        for block in &mut self.blocks[first_new..] {
            for (instruction, role) in Arc::make_mut(&mut block.instructions).iter_mut().zip(&block.roles) {
                probe(instruction, abi, role.as_ref(), watches_frame);
            }
        }
        self.version += 1;
    }
}

impl Recorder {
    pub(crate) fn waits(&self) -> Waits {
        self.unit.waits
    }

    /// Call it when a function has gained the blocks from `first_new` on.
    pub(super) fn watch_for_hazards(&mut self, id: FunctionId, first_new: usize) {
        let (abi, Waits { memory_hazard, stack_hazard, line_transfer, .. }) = (self.isa.abi(), self.unit.waits);
        if self.unit.is_watching {
            self.functions[id.0 as usize].add_probes(abi, first_new);
        } else if memory_hazard + stack_hazard + line_transfer > 0
            && self.function(id).instructions_from(first_new).any(is_unit_store)
        {
            self.unit.is_watching = true;
            for index in 0..self.functions.len() {
                self.functions[index].add_probes(abi, 0);
                self.set_engine_word(FunctionId(index as u32), 0);
            }
        }
    }

    pub(super) fn load_line(&mut self, line: u64) {
        let (depth, entry) = (self.stack.depth(), line as usize % Unit::LINES);
        // All of a support routine's time is charged as it returns.
        if !self.unit.holds_line(line) || self.in_support_routine() {
            return;
        }
        let (own, unit) = (self.context_at(depth), &mut self.unit);
        let kind = (std::mem::take(&mut unit.lines[entry]) & 1) as usize;
        let (category, first_wait) =
            [(Category::MemoryHazard, unit.waits.memory_hazard), (Category::StackHazard, unit.waits.stack_hazard)]
                [kind];
        let unread = std::mem::take(&mut unit.unread[kind]);
        if unread == Unit::STORED {
            unit.payers[kind] = (own, depth);
        }
        let ticks = if unread == 0 { unit.waits.line_transfer } else { first_wait };
        let (mut payer, mut paying_depth) = unit.payers[kind];
        let is_live = paying_depth <= depth && self.context_at(paying_depth) == payer;
        // A frame that has switched and is now in a call has switched for that call.
        if is_live && paying_depth < depth {
            paying_depth += 1;
            payer = self.context_at(paying_depth);
        }
        self.stall(ticks);
        self.charge(payer, |ledger| ledger.ticks[category] += ticks);
        if is_live {
            self.stack[paying_depth].overhead += ticks;
        } else if self.last_call() == Some(payer) {
            self.arena[(self.stack[depth].record, Record::FOR_LAST_CALL)] += ticks;
        }
    }

    pub(crate) fn stalls(&self, context: &Context) -> u64 {
        self.arena[(context.record, Record::STALLS)]
    }

    /// Adds time that no block accounts for to the running function.
    #[inline(always)]
    pub fn stall(&mut self, ticks: u64) {
        self.stack.clock += ticks;
        self.arena[(self.stack.top().record, Record::STALLS)] += ticks;
    }
}
