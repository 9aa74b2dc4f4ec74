//! Where to apply a predicate or `vl` lane by lane, rather than hope that every lane is active.

use std::ops::RangeInclusive;

use isa::{Class, InlineOp, Instruction, Shape, Subclass, VectorSet};
use traces::Block;

use super::Job;
use super::emit::Emitter;

/// A partial vector that is not expected costs about as much as expecting this many.
const LONG_LOOP_TURNS: u64 = 24;

pub struct Blending {
    /// The predicates that follow from data, and so are seldom all true.
    sparse_predicates: VectorSet,
    /// The addresses of each loop, the shortest first, and whether it goes round so often that its tail does not matter.
    loops: Vec<(RangeInclusive<u64>, bool)>,
}

impl Blending {
    pub fn new(job: &Job, predecessors: &[Vec<usize>]) -> Blending {
        let (blocks, mut loops) = (&job.blocks, Vec::new());
        for (header, ways_in) in predecessors.iter().enumerate() {
            let start = blocks[header].location.address;
            let (entries, latches): (Vec<usize>, _) =
                ways_in.iter().partition(|&&from| blocks[from].exit_address < start);
            let entered: u64 = entries.iter().map(|&from| job.counts[from]).sum();
            let is_long = job.counts[header] > LONG_LOOP_TURNS * entered;
            loops.extend(latches.iter().map(|&latch| (start..=blocks[latch].exit_address, is_long)));
        }
        loops.sort_by_key(|(addresses, _)| addresses.end() - addresses.start());
        Blending { sparse_predicates: sparse_predicates(blocks), loops }
    }
}

fn sparse_predicates(blocks: &[Block]) -> VectorSet {
    let instructions = blocks.iter().flat_map(|block| block.instructions.iter());
    instructions.fold(VectorSet::default(), |sparse, one| {
        let is_derived = one.class == Class::Predicate && one.reads.intersects(sparse);
        let is_sparse = is_derived || one.work.subclass == Some(Subclass::VectorCompare);
        if is_sparse { sparse | one.writes & VectorSet::predicates(0..16) } else { sparse }
    })
}

fn can_blend(shape: &Shape) -> bool {
    use InlineOp::*;
    !matches!(shape.op, LoadRepeated | LoadFields(_) | StoreFields(_) | Pack { .. })
}

impl Emitter<'_, '_> {
    pub fn blends_vl(&self, shape: &Shape) -> bool {
        self.job.seen.oddities.short_vectors && can_blend(shape) && !self.is_in_long_loop()
    }

    pub fn blends_predicate(&self, shape: &Shape) -> bool {
        let instruction = &self.block.instructions[self.index];
        // A predicate that has just been made from a count is often that of a tail. A loop makes it at its end.
        let earlier = if self.block.is_checkpoint { self.block.instructions.len() } else { self.index };
        let is_counted = |one: &Instruction| {
            one.class == Class::Predicate
                && one.writes.intersects(instruction.reads)
                && one.registers_read().count() > 0
        };
        let is_sparse = instruction.work.follows_vl
            || instruction.reads.intersects(self.plan.blending.sparse_predicates)
            || self.block.instructions[..earlier].iter().any(is_counted) && !self.is_in_long_loop();
        is_sparse && can_blend(shape)
    }

    fn is_in_long_loop(&self) -> bool {
        let innermost =
            self.plan.blending.loops.iter().find(|(addresses, _)| addresses.contains(&self.block.location.address));
        innermost.is_some_and(|&(_, is_long)| is_long)
    }
}
