//! What a run of instructions does to the registers, worked out once for each block.

use isa::{Class, Flow, Instruction, Isa, Reg, Registers, Usage};

use super::lazy_save::{destroys_za, writes_tpidr2};
use super::waste;
use crate::code::{BlockId, Exit, Function, Kind};

#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    /// Read before they are written.
    pub reads: Registers,
    pub writes: Registers,
    /// Of those written: the ones that end with a value, with one not yet read, and with one loaded or moved there.
    pub defines: Registers,
    pub unread: Registers,
    pub copied: Registers,
}

impl Effects {
    pub fn of(usage: &Usage) -> Effects {
        let Usage { reads, writes, defines, is_move, is_load, .. } = *usage;
        let copied = if is_load || is_move && !reads.is_empty() { writes } else { Registers::NONE };
        Effects { reads, writes, defines, unread: defines, copied }
    }

    #[inline(always)]
    pub fn then(self, next: &Effects) -> Effects {
        Effects {
            reads: self.reads | next.reads & !self.writes,
            writes: self.writes | next.writes,
            defines: self.defines & !next.writes | next.defines,
            unread: self.unread & !(next.reads | next.writes) | next.unread,
            copied: self.copied & !next.writes | next.copied,
        }
    }
}

/// How a block ends, where that concerns the next one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Ending {
    #[default]
    Plain,
    Return,
    SystemCall,
}

pub(super) struct Summary {
    /// These two leave out a write of PSTATE.SM that ends the block, and `may_write` does not.
    pub effects: Effects,
    pub usages: Box<[Usage]>,
    pub may_write: Registers,
    /// The ZA slice indices that it takes from earlier blocks.
    pub slice_indices: Registers,
    /// ZA and ZT0, if it changes them, and if it reads them out before that.
    pub destroys: Registers,
    pub reads_out: Registers,
    /// The addresses of instructions. A write of SVCR from a register may leave the mode alone, and is no `switch`.
    pub switch: Option<u64>,
    pub za_write: Option<u64>,
    pub sets_idle_config: Option<u64>,
    pub sets_stack: bool,
    /// Support routines are taken to store only where they should, until they return.
    pub stores: bool,
    pub ending: Ending,
}

fn writes_za_state(instruction: &Instruction) -> bool {
    writes_tpidr2(instruction) || instruction.registers_written().any(|reg| reg == Reg::ZA_ENABLED)
}

fn may_store(instruction: &Instruction) -> bool {
    use Class::*;
    matches!(instruction.class, Store | Atomic | System | VectorStore | VectorElementwise | ZaStore)
}

/// A stack pointer that comes neither from itself nor from the frame pointer.
fn sets_stack(isa: &Isa, usage: &Usage) -> bool {
    let (stack, frame) = (Registers::from(isa.abi().stack_pointer), Registers::from(isa.abi().frame_pointer));
    usage.writes.intersects(stack) && !usage.reads.intersects(stack | frame)
}

/// ZA and ZT0, as far as the instruction changes them.
pub(super) fn destroyed_state(instruction: &Instruction) -> Registers {
    let written = Registers::from(instruction.writes) & (Registers::ZA | Registers::ZT0);
    if destroys_za(instruction) && written.is_empty() { Registers::ZA | Registers::ZT0 } else { written }
}

impl Summary {
    pub fn of(isa: &Isa, function: &Function, id: BlockId) -> Summary {
        let block = function.block(id);
        let ending = match block.exit {
            Exit::Return => Ending::Return,
            Exit::SystemCall(_) => Ending::SystemCall,
            _ => Ending::Plain,
        };
        let mut usages: Vec<Usage> = block.instructions.iter().map(|one| isa.usage(one)).collect();
        let may_write: Registers = usages.iter().map(|usage| usage.writes).collect();

        let mode_write =
            block.instructions.last().filter(|last| last.class == Class::StreamingWrite && !last.writes.is_empty());
        usages.truncate(usages.len() - usize::from(mode_write.is_some()));
        let (mut effects, [mut slice_indices, mut destroys, mut reads_out]) =
            (Effects::default(), [Registers::NONE; 3]);
        for (instruction, usage) in block.instructions.iter().zip(&usages) {
            slice_indices |= usage.slice_index & !effects.writes;
            destroys |= destroyed_state(instruction);
            reads_out |= usage.reads & (Registers::ZA | Registers::ZT0) & !destroys;
            effects = effects.then(&Effects::of(usage));
        }
        Summary {
            effects,
            may_write,
            slice_indices,
            destroys: destroys | mode_write.map_or(Registers::NONE, destroyed_state),
            reads_out,
            switch: mode_write.filter(|write| write.flow != Flow::Redispatch).map(|write| write.address),
            za_write: block.instructions.iter().rfind(|one| writes_za_state(one)).map(|write| write.address),
            sets_idle_config: waste::idle_config(function, id),
            sets_stack: usages.iter().any(|usage| sets_stack(isa, usage)),
            stores: function.kind != Kind::Support && block.instructions.iter().any(may_store),
            ending,
            usages: usages.into(),
        }
    }
}
