//! Callee-saved registers and the return address, held at a return against what they were on entry.

use std::collections::VecDeque;

use isa::{Class, Cpu, Instruction, Isa, Loc, Registers};

use super::interface::Convention;
use super::log::Place;
use super::{Code, Inspection, problems};
use crate::code::{Block, BlockId, Function};

/// What a frame's callee-saved registers held on entry.
pub(super) struct Snapshot {
    scalars: [u64; 64],
    /// AArch64's d8-d15.
    halves: [u64; 8],
    /// Under the vector convention, the start of the vector file and then the predicates.
    vectors: Vec<u8>,
}

#[inline(always)]
fn low_halves(isa: &Isa, cpu: &Cpu) -> impl Iterator<Item = u64> {
    let length = isa.current_vector_bytes(cpu);
    (8..16).map(move |number| cpu.vectors.read(Loc::REGISTERS + number * length))
}

impl Snapshot {
    const EMPTY: Snapshot = Snapshot { scalars: [0; _], halves: [0; _], vectors: Vec::new() };

    fn take_vectors(&mut self, isa: &Isa, cpu: &Cpu, convention: Convention) {
        self.halves.iter_mut().zip(low_halves(isa, cpu)).for_each(|(kept, half)| *kept = half);
        self.vectors.clear();
        if convention == Convention::Vector {
            self.vectors.extend(cpu.vectors.bytes(Loc::REGISTERS, 32 * isa.current_vector_bytes(cpu)));
            self.vectors.extend(cpu.vectors.bytes(Loc::PREDICATES, 16 * Loc::PREDICATE_STRIDE));
        }
    }

    /// Those of `registers` that have changed.
    #[inline(always)]
    fn changes(&self, isa: &Isa, cpu: &Cpu, registers: Registers) -> Registers {
        let mut changed = Registers::NONE;
        for reg in registers.scalar_members() {
            if self.scalars[reg.index()] != cpu[reg] {
                changed |= reg.into();
            }
        }
        let vectors = registers & !Registers::SCALARS;
        if vectors.is_empty() { changed } else { changed | self.changed_vectors(isa, cpu, vectors) }
    }

    #[inline(never)]
    fn changed_vectors(&self, isa: &Isa, cpu: &Cpu, registers: Registers) -> Registers {
        if self.vectors.is_empty() {
            let halves = (8..).zip(self.halves).zip(low_halves(isa, cpu));
            let changed = halves.filter(|((_, before), after)| before != after);
            return registers & changed.map(|((number, _), _)| Registers::vectors(number..number + 1)).collect();
        }
        let predicates = self.vectors.len() - 16 * Loc::PREDICATE_STRIDE;
        let differs = |&register: &Registers| {
            let (at, bytes) = isa.place_of(register, cpu);
            let start =
                at.0.checked_sub(Loc::PREDICATES.0).map_or(at.0 as usize, |offset| predicates + offset as usize);
            self.vectors.get(start..start + bytes) != Some(cpu.vectors.bytes(at, bytes))
        };
        registers.members().filter(differs).collect()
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
    /// Call it before the top frame first changes these callee-saved registers.
    #[inline(always)]
    pub(super) fn keep_snapshot(&mut self, registers: Registers) {
        let (index, thread) = (self.thread.frames.len() - 1, &mut *self.thread);
        if thread.snapshots.len() <= index {
            thread.snapshots.resize_with(index + 1, || Snapshot::EMPTY);
        }
        let (frame, snapshot, isa) = (&mut thread.frames[index], &mut thread.snapshots[index], &self.recorder.isa);
        let missing = registers & !frame.in_snapshot;
        for reg in missing.scalar_members() {
            snapshot.scalars[reg.index()] = self.cpu[reg];
        }
        frame.in_snapshot |= missing;
        if missing.intersects(!Registers::SCALARS) {
            snapshot.take_vectors(isa, self.cpu, frame.convention);
            frame.in_snapshot |= !Registers::SCALARS;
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
        let written = effects.writes & frame.saved & frame.in_snapshot;
        if written.is_empty() {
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
