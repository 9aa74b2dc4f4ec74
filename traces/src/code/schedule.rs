//! Prices the work of a function: its loops at their steady state, and the other blocks one by one.
//!
//! Overhead keeps the price that it has alone, and the scheduler does not see it. Taking it out of a program therefore
//! saves exactly what it was charged, however the blocks around it then fall.

use std::sync::Arc;

use isa::{Class, Instruction, Isa, Kernel, Mode, Op, Reg, Signal};

use rustc_hash::FxHashSet;

use super::{Block, BlockId, CodeSource, Function, Kind};

/// The search for a way round a loop gives up after this many blocks.
const LONGEST_SEARCH: usize = 48;

/// Instructions in the order in which they run.
pub struct Stretch<'a> {
    pub instructions: Vec<&'a Instruction>,
    /// The first follows the last, many times over.
    pub is_loop: bool,
    /// `vl`, in [`Stretch::FULL`]ths of its largest value.
    pub fill: u32,
}

impl Stretch<'_> {
    pub const FULL: u32 = 16;
}

impl Block {
    /// The positions of the instructions that can overlap with others.
    pub(crate) fn scheduled(&self) -> impl Iterator<Item = usize> {
        let modes = [self.location.mode].into_iter().chain(self.instructions.iter().map(|one| one.next_mode));
        let stands_alone = |instruction: &Instruction, mode| match instruction.class {
            Class::System | Class::Call | Class::Return | Class::ZaToggle | Class::StreamingWrite | Class::SmeState => {
                true
            }
            // The first one after a call may turn out to be overhead.
            Class::VectorConfig => mode == Mode::default(),
            _ => instruction.length == 0,
        };
        let all = self.instructions.iter().zip(modes).zip(&self.roles).enumerate();
        all.filter(move |&(_, ((one, mode), role))| role.is_none() && !stands_alone(one, mode)).map(|(index, _)| index)
    }

    fn set_costs(&mut self, costs: Vec<u32>) {
        let queued =
            |&index: &usize| self.instructions[index].work.is_offloaded && self.instructions[index].work.is_streaming;
        // Overhead makes the unit busy, but must not shorten the wait for it.
        let is_busy = (0..costs.len()).any(|index| queued(&index));
        self.unit_ticks = self.scheduled().filter(queued).map(|index| costs[index]).sum::<u32>().max(is_busy.into());
        (self.ticks, self.costs) = (costs.iter().sum(), costs.into());
    }

    /// Has the block add `ticks[fill - 1]` to the clock whenever it runs.
    fn add_surcharge(&mut self, isa: &Isa, ticks: Vec<u32>) {
        let last = self.scheduled().filter(|&index| self.instructions[index].work.follows_vl).last();
        let (Some(index), Isa::Riscv(riscv)) = (last, isa) else { return };
        let instruction = &mut Arc::make_mut(&mut self.instructions)[index];
        let vlmax = riscv.vlmax(instruction.next_mode).max(1) as u64;
        let look_up = Kernel::new(move |_, vl, _| {
            let fill = (vl * u64::from(Stretch::FULL)).div_ceil(vlmax).clamp(1, Stretch::FULL.into());
            u64::from(ticks[fill as usize - 1])
        });
        let vl = instruction.push(Op::Get(Reg::VL));
        let surcharge = instruction.push(Op::Kernel(Box::new(look_up), [vl; 2]));
        instruction.push(Op::Signal(Signal::Surcharge, surcharge));
    }
}

impl Function {
    /// Reprices the blocks from `first_new` on, which must have their roles. A block is priced once, since its count
    /// stands for every run of it.
    pub(crate) fn schedule(&mut self, source: &impl CodeSource, first_new: usize) {
        let mut is_priced: Vec<bool> = (0..self.blocks.len()).map(|index| index < first_new).collect();
        for (latch, header) in self.back_edges(first_new) {
            if let Some(path) = self.path_between(header, latch, &is_priced) {
                path.iter().for_each(|id| is_priced[id.index()] = true);
                self.price(source, &path, true);
            }
        }
        for id in self.block_ids().skip(first_new).filter(|id| !is_priced[id.index()]) {
            self.price(source, &[id], false);
        }
        self.blocks[first_new..].iter_mut().for_each(|block| source.instrument(&mut block.instructions));
    }

    /// The shortest first, so that an inner loop comes before the loops around it.
    fn back_edges(&self, first_new: usize) -> Vec<(BlockId, BlockId)> {
        let span = |&(from, to): &(BlockId, BlockId)| {
            self.block(from).exit_address.checked_sub(self.block(to).location.address)
        };
        let edges =
            self.block_ids().skip(first_new).flat_map(|id| self.block(id).successors().map(move |next| (id, next)));
        let mut backward: Vec<_> = edges.filter(|edge| span(edge).is_some()).collect();
        backward.sort_by_key(span);
        backward
    }

    /// Takes no branch that it need not take, since compilers lay the likely way out in a line.
    fn path_between(&self, first: BlockId, last: BlockId, is_priced: &[bool]) -> Option<Vec<BlockId>> {
        if is_priced[first.index()] || is_priced[last.index()] {
            return None;
        }
        let (mut path, mut seen) =
            (vec![first], FxHashSet::with_capacity_and_hasher(LONGEST_SEARCH, Default::default()));
        seen.insert(first);
        while *path.last()? != last {
            let is_open = |next: &BlockId| !is_priced[next.index()] && !seen.contains(next);
            match self.block(*path.last()?).successors().find(is_open) {
                Some(_) if seen.len() == LONGEST_SEARCH => return None,
                Some(next) => {
                    path.push(next);
                    seen.insert(next);
                }
                None => drop(path.pop()),
            }
        }
        Some(path)
    }

    /// Where time depends on `vl`, a block's own price is for the shortest vectors, and the rest is added as it runs.
    fn price(&mut self, source: &impl CodeSource, path: &[BlockId], is_loop: bool) {
        let has_vectors = |id: &BlockId| self.block(*id).instructions.iter().any(|one| one.work.follows_vl);
        let shortest = if source.follows_vl() && path.iter().any(has_vectors) { 1 } else { Stretch::FULL };
        let mut by_fill: Vec<_> =
            (shortest..=Stretch::FULL).map(|fill| self.costs(source, path, is_loop, fill)).collect();
        for (position, id) in path.iter().enumerate() {
            let block = &mut self.blocks[id.index()];
            if shortest < Stretch::FULL {
                let ticks: Vec<u32> = by_fill.iter().map(|costs| costs[position].iter().sum()).collect();
                block.add_surcharge(source.isa(), ticks.iter().map(|sum| sum.saturating_sub(ticks[0])).collect());
            }
            block.set_costs(std::mem::take(&mut by_fill[0][position]));
            if self.kind == Kind::Support {
                // All of it is overhead, though none has a role.
                block.unit_ticks = block.unit_ticks.min(1);
            }
        }
    }

    /// For each block of a path, the ticks of each instruction.
    fn costs(&self, source: &impl CodeSource, path: &[BlockId], is_loop: bool, fill: u32) -> Vec<Vec<u32>> {
        let blocks = || path.iter().map(|&id| self.block(id));
        let instructions =
            blocks().flat_map(|block| block.scheduled().map(|index| &block.instructions[index])).collect();
        let mut ticks = source.schedule(&Stretch { instructions, is_loop, fill }).into_iter();
        let costs_of = |block: &Block| {
            let mut costs = block.costs.to_vec();
            block.scheduled().zip(&mut ticks).for_each(|(index, ticks)| costs[index] = ticks);
            costs
        };
        blocks().map(costs_of).collect()
    }
}
