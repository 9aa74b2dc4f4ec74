//! What a run of instructions does to the registers, worked out once for each block.

use isa::{Class, Instruction, Isa, Reg, Registers, Usage};

use super::lazy_save::{destroys_za, writes_tpidr2};
use crate::code::{Block, Exit};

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
    pub fn within(self, set: Registers) -> Effects {
        let Effects { reads, writes, defines, unread, copied } = self;
        Effects {
            reads: reads & set,
            writes: writes & set,
            defines: defines & set,
            unread: unread & set,
            copied: copied & set,
        }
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
pub(super) enum Ending {
    #[default]
    Plain,
    Return,
    SystemCall,
}

/// What a block has to do with.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Scalars,
    Registers,
    /// ZA, modes or stacks, or it has something to report.
    State,
}

pub(super) struct Summary {
    pub reach: Reach,
    pub effects: Effects,
    /// The ZA slice indices that it takes from earlier blocks.
    pub slice_indices: Registers,
    /// It manages SME state or moves to another stack, so its instructions are taken one at a time.
    pub is_special: bool,
    /// ZA and ZT0, if it changes them, and if it reads them out before that.
    pub destroys: Registers,
    pub reads_out: Registers,
    pub sets_idle_config: Option<u64>,
    pub ending: Ending,
    pub usages: Box<[Usage]>,
}

pub(super) fn writes_za_state(instruction: &Instruction) -> bool {
    writes_tpidr2(instruction) || instruction.registers_written().any(|reg| reg == Reg::ZA_ENABLED)
}

/// A stack pointer that comes neither from itself nor from the frame pointer.
pub(super) fn sets_stack(isa: &Isa, usage: &Usage) -> bool {
    let (stack, frame) = (Registers::from(isa.abi().stack_pointer), Registers::from(isa.abi().frame_pointer));
    usage.writes.intersects(stack) && !usage.reads.intersects(stack | frame)
}

/// ZA and ZT0, as far as the instruction changes them.
pub(super) fn destroyed_state(instruction: &Instruction) -> Registers {
    let written = Registers::from(instruction.writes) & (Registers::ZA | Registers::ZT0);
    if destroys_za(instruction) && written.is_empty() { Registers::ZA | Registers::ZT0 } else { written }
}

impl Summary {
    pub fn of(isa: &Isa, block: &Block, sets_idle_config: Option<u64>) -> Summary {
        let ending = match block.exit {
            Exit::Return => Ending::Return,
            Exit::SystemCall(_) => Ending::SystemCall,
            _ => Ending::Plain,
        };
        let usages: Box<[Usage]> = block.instructions.iter().map(|one| isa.usage(one)).collect();
        let (mut effects, mut is_special) = (Effects::default(), false);
        let [mut slice_indices, mut destroys, mut reads_out] = [Registers::NONE; 3];
        for (instruction, usage) in block.instructions.iter().zip(&usages) {
            slice_indices |= usage.slice_index & !effects.writes;
            destroys |= destroyed_state(instruction);
            reads_out |= usage.reads & (Registers::ZA | Registers::ZT0) & !destroys;
            is_special |=
                instruction.class == Class::StreamingWrite || writes_za_state(instruction) || sets_stack(isa, usage);
            effects = effects.then(&Effects::of(usage));
        }
        let reach = match (effects.reads | effects.writes).intersects(!Registers::SCALARS) {
            _ if is_special || sets_idle_config.is_some() || !(slice_indices | destroys | reads_out).is_empty() => {
                Reach::State
            }
            true => Reach::Registers,
            false => Reach::Scalars,
        };
        Summary { reach, effects, slice_indices, is_special, destroys, reads_out, sets_idle_config, ending, usages }
    }
}
