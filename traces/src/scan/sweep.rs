//! Finds all the blocks in a stretch of code. Where a run would see the way that the program goes, this guesses.

use std::ops::Range;

use isa::{Class, Fault, Flow, Illegal, Instruction, Isa, Mode};

use super::Outline;
use crate::code::{BlockId, CodeSource, Exit, Function, Location};

/// `vtype` for e32 and m1, under which nearly every vector instruction is legal.
const LIKELY_VTYPE: u64 = 0b010_000;
const STREAMING: Mode = Mode(1);

/// Code from one known start of a function to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub addresses: Range<u64>,
    /// A symbol or an unwind entry gives its size, so no other function hides in it.
    pub is_one_function: bool,
}

struct Sweep<'a, S> {
    source: &'a S,
    extent: &'a Extent,
    /// For each two bytes.
    is_covered: Vec<bool>,
}

/// The functions in an extent. `routines` are the addresses of the SME support routines.
pub fn scan(source: &impl CodeSource, extent: &Extent, routines: &[u64]) -> Vec<Outline> {
    let halves = (extent.addresses.end - extent.addresses.start).div_ceil(2) as usize;
    let (mut sweep, mut outlines) = (Sweep { source, extent, is_covered: vec![false; halves] }, Vec::new());
    let mut next =
        if extent.is_one_function { Some(extent.addresses.start) } else { sweep.gap(extent.addresses.start) };
    while let Some(entry) = next {
        let mut function = enter(source, entry);
        next = sweep.complete(&mut function);
        let supported = function.blocks.iter().filter_map(|block| match block.exit {
            Exit::Call { target: Some(target), .. } if routines.contains(&target.address) => Some(block.exit_address),
            _ => None,
        });
        function.support_calls = supported.collect();
        if function.is_provisional || !function.support_calls.is_empty() {
            function.analyse(source.isa());
        }
        outlines.push(function.outline(function.entry.mode == STREAMING));
    }
    outlines
}

/// ELF files do not say in which mode a function is entered, so it gets the one that suits more of its instructions.
fn enter(source: &impl CodeSource, address: u64) -> Function {
    let is_misfit = |one: &&Instruction| {
        one.flow == Flow::Trap(Illegal::StreamingRequired.into())
            || one.class == Class::StreamingWrite && one.writes == Default::default()
    };
    let misfits = |function: &Function| instructions(function, 0).filter(is_misfit).count();
    let plain = Function::new(source, Location { address, mode: Mode::default() });
    let streaming = (misfits(&plain) > 0).then(|| Function::new(source, Location { address, mode: STREAMING }));
    streaming.filter(|streaming| misfits(streaming) < misfits(&plain)).unwrap_or(plain)
}

fn instructions(function: &Function, first_block: usize) -> impl Iterator<Item = &Instruction> {
    function.blocks[first_block..].iter().flat_map(|block| block.instructions.iter())
}

impl<S: CodeSource> Sweep<'_, S> {
    /// Adds the blocks that only indirect ways lead to. Returns the start of the next function, if one follows.
    fn complete(&mut self, function: &mut Function) -> Option<u64> {
        let (mut done, mut from, mut jumps) = (0, function.entry.address, Vec::<(u64, BlockId)>::new());
        loop {
            while let Some(block) = function.blocks.get(done) {
                let id = BlockId(done as u32);
                block.instructions.iter().for_each(|instruction| self.cover(instruction));
                match (&block.exit, block.instructions.last().map(Instruction::next_address)) {
                    (Exit::IndirectJump(_), _) => jumps.push((block.exit_address, id)),
                    (Exit::Redispatch(_), Some(address)) => {
                        for mode in self.likely_modes() {
                            function.reach(self.source, Location { address, mode }, Some(id));
                        }
                    }
                    _ => {}
                }
                done += 1;
            }
            let address = self.gap(from)?;
            // A case of a switch follows its jump. Any other block that nothing leads to is a landing pad.
            let jump = jumps.iter().min_by_key(|&&(at, _)| (at > address, at.abs_diff(address))).map(|&(_, id)| id);
            if jump.is_none() && !self.extent.is_one_function {
                return Some(address);
            }
            let mode = jump.map_or(Mode::default(), |jump| function.block(jump).exit_mode());
            function.reach(self.source, Location { address, mode }, jump);
            from = address + 2;
        }
    }

    fn likely_modes(&self) -> Vec<Mode> {
        match self.source.isa() {
            Isa::A64(_) => vec![Mode::default(), STREAMING],
            Isa::Riscv(_) => vec![isa::riscv::mode_of(LIKELY_VTYPE)],
        }
    }

    fn half(&self, address: u64) -> Option<usize> {
        self.extent.addresses.contains(&address).then(|| (address - self.extent.addresses.start) as usize / 2)
    }

    fn cover(&mut self, instruction: &Instruction) {
        let length = if instruction.length == 0 { 0 } else { self.length(instruction) };
        for offset in (0..length).step_by(2) {
            self.half(instruction.address.wrapping_add(offset))
                .into_iter()
                .for_each(|half| self.is_covered[half] = true);
        }
    }

    /// Its length in the file. That of a trap or a stand-in says nothing.
    fn length(&self, instruction: &Instruction) -> u64 {
        if matches!(self.source.isa(), Isa::Riscv(_)) && instruction.word & 3 != 3 { 2 } else { 4 }
    }

    /// The first code from `address` on that no block holds. Padding does nothing, and data soon fails to decode.
    fn gap(&self, mut address: u64) -> Option<u64> {
        let mut start = None;
        while let Some(half) = self.half(address) {
            if self.is_covered[half] {
                if start.is_some() {
                    return start;
                }
                address += 2;
                continue;
            }
            let instruction = self.source.lift(Location { address, mode: Mode::default() });
            let does_nothing = instruction.flow == Flow::Next
                && instruction.class == Class::Integer
                && instruction.registers_written().next().is_none();
            match instruction.flow {
                Flow::Trap(Fault::Illegal(Illegal::Undefined | Illegal::Misaligned) | Fault::Memory { .. }) => {
                    start = None
                }
                Flow::Branch { .. } | Flow::Jump(_) | Flow::Call(_) | Flow::Return(_) => {
                    return start.or(Some(address));
                }
                _ if does_nothing => {}
                _ => start = start.or(Some(address)),
            }
            address += self.length(&instruction);
        }
        None
    }
}
