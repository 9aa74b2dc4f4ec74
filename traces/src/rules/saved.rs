//! Callee-saved registers and the return address, held at a return against what they were on entry.

use std::collections::VecDeque;
use std::ops::Range;

use isa::{Class, Cpu, Instruction, Isa, Loc, Reg, Registers};

use super::interface::Convention;
use super::log::Place;
use super::{Code, Inspection, problems};
use crate::code::{Block, BlockId, Function};

/// The run of integer registers that holds the callee-saved ones. RISC-V's floating-point ones lie alike.
const KEPT: Range<usize> = 8..31;

#[derive(Default)]
pub(super) struct Snapshot {
    /// Those integer registers, and those of floating point or else d8-d15.
    words: [[u64; KEPT.end - KEPT.start]; 2],
    /// Under the vector convention, the start of the vector file and then the predicates.
    vectors: Vec<u8>,
}

/// AArch64's d8-d15.
#[inline(always)]
fn low_halves(isa: &Isa, cpu: &Cpu) -> impl Iterator<Item = u64> {
    let length = isa.current_vector_bytes(cpu);
    (8..16).map(move |number| cpu.vectors.read(Loc::REGISTERS + number * length))
}

/// Without a branch for each word.
#[inline(always)]
fn are_same(before: &[u64], after: impl Iterator<Item = u64>) -> bool {
    let mut changes = 0;
    for (before, after) in before.iter().zip(after) {
        changes |= before ^ after;
    }
    changes == 0
}

impl Snapshot {
    #[inline(always)]
    fn take(&mut self, isa: &Isa, cpu: &Cpu, convention: Convention) {
        self.words[0].copy_from_slice(&cpu.regs[KEPT]);
        if let Isa::Riscv(_) = isa {
            self.words[1].copy_from_slice(&cpu.regs[32..][KEPT]);
        } else {
            for (word, half) in self.words[1].iter_mut().zip(low_halves(isa, cpu)) {
                *word = half;
            }
        }
        self.vectors.clear();
        if convention == Convention::Vector {
            self.vectors.extend(cpu.vectors.bytes(Loc::REGISTERS, 32 * isa.current_vector_bytes(cpu)));
            self.vectors.extend(cpu.vectors.bytes(Loc::PREDICATES, 16 * Loc::PREDICATE_STRIDE));
        }
    }

    /// Those of `registers` that have changed.
    #[inline(always)]
    fn changes(&self, isa: &Isa, cpu: &Cpu, registers: Registers) -> Registers {
        let is_kept = |numbers: Range<usize>| {
            are_same(&self.words[0][numbers.start - KEPT.start..], cpu.regs[numbers].iter().copied())
        };
        let is_arm = matches!(isa, Isa::A64(_));
        let are_integers_kept = if is_arm { is_kept(19..30) } else { is_kept(8..10) & is_kept(18..28) };
        let mut suspects = if are_integers_kept { registers & !Registers::INTEGERS } else { registers };
        let halves = Registers::vectors(8..16);
        if is_arm && suspects.intersects(halves) && are_same(&self.words[1], low_halves(isa, cpu)) {
            suspects &= !halves;
        }
        if suspects.is_empty() { suspects } else { self.confirm(isa, cpu, suspects) }
    }

    #[inline(never)]
    fn confirm(&self, isa: &Isa, cpu: &Cpu, suspects: Registers) -> Registers {
        suspects.members().filter(|&one| self.differs(isa, cpu, one)).collect()
    }

    #[inline]
    fn differs(&self, isa: &Isa, cpu: &Cpu, register: Registers) -> bool {
        if let Some(reg @ Reg(number)) = register.first_scalar() {
            return self.words[usize::from(number) / 32][usize::from(number) % 32 - KEPT.start] != cpu[reg];
        }
        let (at, bytes) = isa.place_of(register, cpu);
        if self.vectors.is_empty() {
            let index = Registers::vectors(8..16).members().position(|half| half == register);
            return index.is_some_and(|index| self.words[1][index] != cpu.vectors.read::<u64>(at));
        }
        let predicates = self.vectors.len() - 16 * Loc::PREDICATE_STRIDE;
        let start = at.0.checked_sub(Loc::PREDICATES.0).map_or(at.0 as usize, |offset| predicates + offset as usize);
        self.vectors.get(start..start + bytes) != Some(cpu.vectors.bytes(at, bytes))
    }
}

/// Where a frame first wrote some callee-saved registers.
#[derive(Clone, Copy)]
pub(super) enum Write {
    /// The instruction is looked for only if there is a finding.
    Block(Code),
    Call(Place, Registers),
}

impl Inspection<'_> {
    /// Call it before the top frame first changes a callee-saved register. Many never do.
    #[inline(always)]
    pub(super) fn keep_snapshot(&mut self) {
        let (index, frame) = (self.thread.frames.len() - 1, self.frame_mut());
        if !std::mem::replace(&mut frame.has_snapshot, true) {
            let (convention, snapshots) = (frame.convention, &mut self.thread.snapshots);
            if snapshots.len() <= index {
                snapshots.resize_with(index + 1, Snapshot::default);
            }
            snapshots[index].take(&self.recorder.isa, self.cpu, convention);
        }
    }

    #[inline(always)]
    pub(super) fn note_writes(&mut self, writes: Registers, call: Place) {
        if writes.intersects(self.thread.values.untouched) {
            self.thread.writes.push(Write::Call(call, writes));
        }
    }

    fn writer_in(&self, (function, block): (&Function, &Block), register: Registers) -> Option<Place> {
        let writer = block.instructions.iter().find(|one| self.recorder.isa.usage(one).writes.intersects(register))?;
        Some(Place { function: function.entry.address, address: writer.address })
    }

    fn first_writer(&self, register: Registers) -> Option<Place> {
        let noted = self.thread.writes[self.frame().first_write..].iter().find_map(|write| match *write {
            Write::Call(place, writes) => writes.intersects(register).then_some(place),
            Write::Block(code) => self.writer_in(code.find(self.recorder), register),
        });
        noted.or_else(|| self.nearest_writer(register))
    }

    /// The writer nearest to the entry of the top frame's function, among the blocks that have run.
    fn nearest_writer(&self, register: Registers) -> Option<Place> {
        let id = self.frame().function;
        let (function, mut counts, mut pending) =
            (self.recorder.function(id), self.recorder.block_counts(id), VecDeque::from([BlockId::ENTRY]));
        std::iter::from_fn(|| {
            let block = function.block(pending.pop_front()?);
            pending.extend(block.successors().filter(|next| std::mem::take(&mut counts[next.index()]) > 0));
            Some(block)
        })
        .find_map(|block| self.writer_in((function, block), register))
    }

    #[inline(always)]
    pub(super) fn check_saved_registers(&mut self) {
        let (frame, isa) = (self.frame(), &self.recorder.isa);
        let effects = self.thread.values.effects;
        let written = effects.writes & frame.saved;
        if written.is_empty() || !frame.has_snapshot {
            return;
        }
        let changed = self.thread.snapshots[self.thread.frames.len() - 1].changes(isa, self.cpu, written);
        let unrestored = written & !(effects.reads & effects.copied);
        if !(changed | unrestored).is_empty() {
            self.blame_writers(changed, unrestored);
        }
    }

    /// One finding for each instruction. Where it changed some registers, it is also blamed for those that were lucky.
    #[cold]
    fn blame_writers(&mut self, changed: Registers, unrestored: Registers) {
        let (exit, depth) = (self.last_exit(), self.frame().depth);
        let mut writers: Vec<(Place, Registers)> = Vec::new();
        for register in changed.members().chain((unrestored & !changed).members()) {
            let place = self.first_writer(register).unwrap_or(exit);
            match writers.iter_mut().find(|(writer, _)| *writer == place) {
                Some((_, registers)) => *registers |= register,
                None => writers.push((place, register)),
            }
        }
        for (place, registers) in writers {
            let problem =
                if registers.intersects(changed) { &problems::SAVED_CHANGED } else { &problems::SAVED_BY_LUCK };
            self.report(problem, (place, depth), registers, Some(exit));
        }
        // The callers that were counting on these registers are not at fault.
        self.thread.values.effects.writes &= !changed;
        self.thread.frames.iter_mut().rev().take(64).for_each(|frame| frame.outer.effects.writes &= !changed);
    }

    #[cold]
    pub(super) fn check_stray_return(&mut self, target: u64, is_balanced: bool) {
        let (frame, exit, link) = (self.frame(), self.last_exit(), self.recorder.isa.abi().link);
        let is_reloaded = self.thread.values.effects.copied.intersects(link.into());
        // An unwinder loads the handler's address, and adds to the stack pointer what lies between.
        if is_reloaded && !is_balanced && self.recorder.isa.fetch(&self.cpu.memory, target).is_ok() {
            return;
        }
        let is_writer =
            |one: &&Instruction| one.class != Class::Return && one.registers_written().any(|reg| reg == link);
        let in_last_block = self.last_block().instructions.iter().rfind(is_writer);
        let place = in_last_block.map(|writer| Place { address: writer.address, ..exit }).or(frame.last_call);
        self.report(&problems::RETURN_ADDRESS_LOST, (place.unwrap_or(exit), frame.depth), link.into(), Some(exit));
        // The shadow stack no longer says who is running.
        self.thread.stack_change = self.recorder.stack.clock;
    }
}
