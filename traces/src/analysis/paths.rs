//! Searches along a function's paths for the calls and mode switches that an instruction serves.

use std::cell::OnceCell;
use std::collections::VecDeque;

use isa::Class;
use rustc_hash::FxHashSet;

use super::{Payer, is_work};
use crate::code::{BlockId, Exit, Function};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub block: BlockId,
    pub index: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// What destroys vector registers. Both always end a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Call(u64),
    Switch(Point),
}

pub struct Paths<'a> {
    function: &'a Function,
    predecessors: OnceCell<Vec<Vec<BlockId>>>,
}

impl<'a> Paths<'a> {
    pub fn new(function: &'a Function) -> Paths<'a> {
        Paths { function, predecessors: OnceCell::new() }
    }

    pub fn barrier(&self, id: BlockId) -> Option<Barrier> {
        let block = self.function.block(id);
        if let Exit::Call { resume: Some(_), .. } = block.exit {
            return (!self.function.support_calls.contains(&block.exit_address))
                .then_some(Barrier::Call(block.exit_address));
        }
        let is_switch = block
            .instructions
            .last()
            .is_some_and(|last| last.class == Class::StreamingWrite && last.writes != Default::default());
        is_switch.then(|| Barrier::Switch(Point { block: id, index: block.instructions.len() - 1 }))
    }

    /// The barriers that paths from `start` cross, nearest first. A path ends in a block whose part `blocked` rejects,
    /// and after a barrier that `is_last` accepts.
    pub fn search(
        &self,
        start: Point,
        direction: Direction,
        blocked: impl Fn(BlockId, std::ops::Range<usize>) -> bool,
        is_last: impl Fn(Barrier) -> bool,
    ) -> Vec<Barrier> {
        let length = |id: BlockId| self.function.block(id).instructions.len();
        let first_part =
            if direction == Direction::Forward { start.index + 1..length(start.block) } else { 0..start.index };
        let (mut found, mut seen, mut queue) =
            (Vec::new(), FxHashSet::default(), VecDeque::from([(start.block, first_part, true)]));
        while let Some((id, part, is_start)) = queue.pop_front() {
            // A barrier lies at the end of its block: after the part going forward, and before it going backward.
            let is_blocked = blocked(id, part.clone());
            let crosses = match direction {
                Direction::Forward => !is_blocked && (!is_start || !part.is_empty()),
                Direction::Backward => !is_start,
            };
            let barrier = self.barrier(id).filter(|_| crosses);
            found.extend(barrier);
            if is_blocked || barrier.is_some_and(&is_last) {
                continue;
            }
            let neighbours: Vec<BlockId> = match direction {
                Direction::Forward => self.function.block(id).successors().collect(),
                Direction::Backward => {
                    self.predecessors.get_or_init(|| self.function.predecessors())[id.index()].clone()
                }
            };
            queue.extend(
                neighbours.into_iter().filter(|&next| seen.insert(next)).map(|next| (next, 0..length(next), false)),
            );
        }
        found
    }

    pub fn nearest_calls(&self, start: Point, direction: Direction) -> Payer {
        let barriers = self.search(start, direction, |_, _| false, |barrier| matches!(barrier, Barrier::Call(_)));
        payer(&barriers, direction).unwrap_or(Payer::Entry)
    }

    /// The call that a mode switch brackets: one with no other switch and no vector work between them.
    pub fn call_beside(&self, switch: Point) -> Option<Payer> {
        let has_work = |id, part: std::ops::Range<usize>| {
            self.function.block(id).instructions[part].iter().any(|one| is_work(one) && one.transfers.is_empty())
        };
        [Direction::Forward, Direction::Backward]
            .into_iter()
            .find_map(|direction| payer(&self.search(switch, direction, has_work, |_| true), direction))
    }
}

/// The calls among `barriers` as a payer, if there are any.
pub fn payer(barriers: &[Barrier], direction: Direction) -> Option<Payer> {
    let calls =
        barriers.iter().filter_map(|barrier| if let Barrier::Call(address) = *barrier { Some(address) } else { None });
    // Work that serves several calls goes to the first of them, which going backward is the farthest.
    let payer = if direction == Direction::Forward {
        Payer::Next([calls.clone().collect()].into())
    } else {
        Payer::Last([calls.clone().rev().collect()].into())
    };
    (calls.count() > 0).then_some(payer)
}
