//! Callee-saved registers and the return address, held at a return against what they were on entry.

use isa::{Class, Cpu, Isa, Loc, Reg, Registers};

use super::interface::Convention;
use super::log::Place;
use super::{Code, Inspection, problems};

/// The registers that hold the callee-saved scalars, in runs of `RUN`.
const RUN: usize = 12;

#[derive(Default)]
pub(super) struct Snapshot {
    /// x19-x30 and d8-d15; or s0, s1 and s2-s11, and likewise fs0-fs11.
    words: [[u64; RUN]; 2],
    /// Under the vector convention, the start of the vector file and then the predicates.
    vectors: Vec<u8>,
}

impl Snapshot {
    /// The integer registers, or those of floating point.
    #[inline(always)]
    fn words(isa: &Isa, cpu: &Cpu, bank: usize) -> [u64; RUN] {
        match (isa, bank) {
            (Isa::Riscv(_), _) => {
                std::array::from_fn(|index| cpu.regs[32 * bank + index + if index < 2 { 8 } else { 16 }])
            }
            (Isa::A64(_), 0) => std::array::from_fn(|index| cpu.regs[19 + index]),
            (Isa::A64(_), _) => {
                let (_, length) = isa.place_of(Registers::vectors(0..1), cpu);
                std::array::from_fn(
                    |index| if index < 8 { cpu.vectors.read(Loc::REGISTERS + (8 + index) * length) } else { 0 },
                )
            }
        }
    }

    #[inline]
    pub fn take(&mut self, isa: &Isa, cpu: &Cpu, convention: Convention) {
        self.words[0] = Snapshot::words(isa, cpu, 0);
        self.words[1] = Snapshot::words(isa, cpu, 1);
        self.vectors.clear();
        if convention == Convention::Vector {
            let (last, length) = isa.place_of(Registers::vectors(31..32), cpu);
            self.vectors.extend(cpu.vectors.bytes(Loc::REGISTERS, last.0 as usize + length));
            self.vectors.extend(cpu.vectors.bytes(Loc::PREDICATES, 16 * Loc::PREDICATE_STRIDE));
        }
    }

    /// Those of `registers` that have changed.
    #[inline(always)]
    fn changes(&self, isa: &Isa, cpu: &Cpu, registers: Registers) -> Registers {
        let words = Snapshot::words(isa, cpu, 0).into_iter().zip(self.words[0]);
        let are_integers_kept = words.fold(0, |bits, (now, before)| bits | now ^ before) == 0;
        let suspects = if are_integers_kept { registers & !Registers::INTEGERS } else { registers };
        if suspects.is_empty() { suspects } else { self.confirm(isa, cpu, suspects) }
    }

    #[inline(never)]
    fn confirm(&self, isa: &Isa, cpu: &Cpu, suspects: Registers) -> Registers {
        suspects.members().filter(|&one| self.differs(isa, cpu, one)).collect()
    }

    #[inline]
    fn differs(&self, isa: &Isa, cpu: &Cpu, register: Registers) -> bool {
        if let Some(reg @ Reg(number)) = register.first_scalar() {
            let number = usize::from(number);
            let index = match isa {
                Isa::A64(_) => number - 19,
                Isa::Riscv(_) => number % 32 - if number % 32 < 10 { 8 } else { 16 },
            };
            return self.words[number / 32][index] != cpu[reg];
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

    fn first_writer(&self, register: Registers) -> Option<Place> {
        self.thread.writes[self.frame().first_write..].iter().find_map(|write| match *write {
            Write::Call(place, writes) => writes.intersects(register).then_some(place),
            Write::Block(code) => {
                let ((function, block), isa) = (code.find(self.recorder), &self.recorder.isa);
                let mut instructions = block.instructions.iter();
                let writer = instructions.find(|one| isa.usage(one).writes.intersects(register))?;
                Some(Place { function: function.entry.address, address: writer.address })
            }
        })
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
            |one: &&isa::Instruction| one.class != Class::Return && one.registers_written().any(|reg| reg == link);
        let in_last_block = self.last_block().instructions.iter().rfind(is_writer);
        let place = in_last_block.map(|writer| Place { address: writer.address, ..exit }).or(frame.last_call);
        self.report(&problems::RETURN_ADDRESS_LOST, (place.unwrap_or(exit), frame.depth), link.into(), Some(exit));
        // The shadow stack no longer says who is running.
        self.thread.stack_change = self.recorder.stack.clock;
    }
}
