//! The rules of ZA's lazy saves. Those that need no look at every block are watched in every run.

use isa::{Class, Instruction, Loc, Op, Reg, Registers, VectorSet};

use super::log::Place;
use super::{Inspection, problems};
use crate::code::Block;

/// The TPIDR2 block of AAPCS64.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct SaveBlock {
    buffer: u64,
    slices: u16,
    reserved: [u8; 6],
}

impl SaveBlock {
    fn is_empty(&self) -> bool {
        self.buffer == 0 || self.slices == 0
    }
}

/// The last save that a thread armed, until it is cleared.
#[derive(Clone, Copy)]
pub(super) struct Armed {
    place: Place,
    block_address: u64,
    /// The depth and the start of the frame that armed it, support routines aside.
    owner: (usize, u64),
    clock: u64,
    /// The block as the running call was given it.
    frozen: Option<SaveBlock>,
    /// One finding is enough for a save.
    is_ruined: bool,
}

impl Armed {
    #[inline(always)]
    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }
}

fn turns_za_off(instruction: &Instruction) -> bool {
    let is_off = |op: &Op| matches!(*op, Op::Set(Reg::ZA_ENABLED, value) if matches!(instruction.ops[value.index()], Op::Const(0)));
    matches!(instruction.class, Class::ZaToggle | Class::StreamingWrite) && instruction.ops.iter().any(is_off)
}

pub(super) fn destroys_za(instruction: &Instruction) -> bool {
    instruction.writes.intersects(VectorSet::ZA) || turns_za_off(instruction)
}

pub(super) fn writes_tpidr2(instruction: &Instruction) -> bool {
    instruction.class == Class::SmeState && instruction.registers_written().any(|reg| reg == Reg::TPIDR2)
}

/// The instruction that would destroy ZA if a save were pending at the start of the block.
pub(crate) fn first_za_destroyer(instructions: &[Instruction]) -> Option<&Instruction> {
    instructions.iter().take_while(|one| !writes_tpidr2(one)).find(|one| destroys_za(one))
}

impl Inspection<'_> {
    fn save_block(&self, address: u64) -> Option<SaveBlock> {
        self.cpu.memory.read(address).ok()
    }

    fn is_pending(&self, address: u64) -> bool {
        address != 0 && self.save_block(address).is_some_and(|block| !block.is_empty())
    }

    fn owner_is_live(&self, Armed { owner: (depth, start), .. }: &Armed) -> bool {
        *depth <= self.recorder.stack.depth() && self.recorder.stack[*depth].start == *start
    }

    /// TPIDR2_EL0 is not null at the start of a block.
    pub(super) fn guard_dormant_za(&mut self, block: &Block) {
        let Some(armed) = self.thread.armed.filter(|armed| block.plan.destroys_za && !armed.is_ruined) else { return };
        let Some(destroyer) = first_za_destroyer(&block.instructions) else { return };
        let (stack, owner) = (&self.recorder.stack, armed.owner.0);
        let has_called = stack.depth() != owner || !stack.is_full() && stack[owner + 1].start >= armed.clock;
        let problem = match turns_za_off(destroyer) {
            true => &problems::DORMANT_TURNED_OFF,
            false if has_called => &problems::DORMANT_WRITTEN,
            false if self.shared.is_thorough => &problems::WRITTEN_AFTER_ARMING,
            false => return,
        };
        if self.cpu[Reg::ZA_ENABLED] != 0 && self.is_pending(self.cpu[Reg::TPIDR2]) {
            self.report(problem, self.here(destroyer.address), Registers::ZA, Some(armed.place));
            self.thread.armed = Some(Armed { is_ruined: has_called, ..armed });
        }
    }

    /// The same for the rest of the block that has just armed a save.
    fn check_early_arming(&mut self, armed: Place) {
        let instructions = &self.last_block().instructions;
        let rest = instructions.split(|one| one.address == armed.address).nth(1).unwrap_or_default();
        if let Some(writer) = first_za_destroyer(rest) {
            self.report(&problems::WRITTEN_AFTER_ARMING, self.here(writer.address), Registers::ZA, Some(armed));
        }
    }

    #[inline]
    pub(super) fn write_tpidr2(&mut self, address: u64, value: u64) {
        let user = self.recorder.user_depth();
        if let Some(armed) = self.thread.armed.take().filter(|armed| armed.owner.0 < user && !armed.is_ruined) {
            self.check_commit(&armed, address);
        }
        if value == 0 {
            return;
        }
        let (place, stack) = (self.here(address).0, &self.recorder.stack);
        let (owner, is_ruined) = ((user, stack[user].start), self.cpu[Reg::ZA_ENABLED] == 0 && self.is_pending(value));
        self.thread.armed =
            Some(Armed { place, block_address: value, owner, clock: stack.clock, frozen: None, is_ruined });
        if is_ruined {
            self.report(&problems::ARMED_WHILE_OFF, self.here(address), Registers::ZA, self.thread.za_write);
        } else if self.shared.is_thorough {
            self.note_arming(address);
            self.check_early_arming(place);
        }
    }

    /// A callee takes over from its caller's save. However it has stored ZA, the buffer must now hold it.
    fn check_commit(&mut self, armed: &Armed, address: u64) {
        let Some(block) = self.save_block(armed.block_address).filter(|_| self.owner_is_live(armed)) else { return };
        let row = self.recorder.isa.of_thread(self.cpu).lengths().streaming;
        let za = self.cpu.vectors.bytes(Loc::ZA, usize::from(block.slices).min(row) * row);
        self.shared.committed.insert(armed.place.address);
        if !block.is_empty()
            && self.cpu[Reg::ZA_ENABLED] != 0
            && self.cpu.memory.bytes(block.buffer, za.len()) != Ok(za)
        {
            self.report(&problems::DISARMED_UNSAVED, self.here(address), Registers::ZA, Some(armed.place));
        }
    }

    /// The frame beneath the top has made a call while TPIDR2_EL0 is not null.
    pub(super) fn check_block_at_call(&mut self, call: Place) {
        let caller = self.recorder.stack.depth() - 1;
        let Some(armed) = self.thread.armed.filter(|armed| armed.owner.0 == caller && !armed.is_ruined) else { return };
        let frozen = self.save_block(armed.block_address);
        let problem = match frozen {
            None => Some(&problems::BLOCK_UNREADABLE),
            Some(block) if block.reserved != [0; 6] => Some(&problems::BLOCK_RESERVED_BYTES),
            Some(block) if !block.buffer.is_multiple_of(16) => Some(&problems::BUFFER_MISALIGNED),
            Some(block) if block.is_empty() && self.cpu[Reg::ZA_ENABLED] != 0 => Some(&problems::NOTHING_TO_SAVE),
            Some(_) => None,
        };
        problem
            .into_iter()
            .for_each(|problem| self.report(problem, (armed.place, caller), Registers::NONE, Some(call)));
        self.thread.armed = Some(Armed { frozen, ..armed });
    }

    /// Blames the block that has just run if the TPIDR2 block has changed beneath its owner.
    pub(super) fn check_block_is_frozen(&mut self) {
        let Some(armed) = self.thread.armed.filter(Armed::is_frozen) else { return };
        let depth = self.thread.last.depth;
        let is_beneath = depth > armed.owner.0 && self.owner_is_live(&armed);
        if is_beneath && armed.frozen != self.save_block(armed.block_address) {
            let (function, ran) = (self.last_exit().function, self.last_block());
            let is_store = |one: &&Instruction| matches!(one.class, Class::Store | Class::VectorStore | Class::ZaStore);
            let address = ran.instructions.iter().rfind(is_store).map_or(ran.exit_address, |store| store.address);
            self.report(
                &problems::BLOCK_CHANGED,
                (Place { function, address }, depth),
                Registers::NONE,
                Some(armed.place),
            );
            self.thread.armed = Some(Armed { frozen: None, ..armed });
        }
    }

    pub(super) fn has_ruined_save(&self) -> bool {
        self.thread.armed.is_some_and(|armed| armed.is_ruined)
    }
}
