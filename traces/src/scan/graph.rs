//! What the paths of a function show: its loops, and the mode switches that bracket a call.

use std::collections::{BTreeMap, VecDeque};

use isa::{Class, VectorSet};
use rustc_hash::FxHashSet;

use crate::code::{Block, BlockId, Exit, Function};

/// For each block, whether a path leads from it back to itself. This is Kosaraju's algorithm.
pub fn blocks_in_loops(function: &Function) -> Vec<bool> {
    let (predecessors, mut roots) = (function.predecessors(), vec![None; function.blocks.len()]);
    for root in function.forward_order() {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            if roots[id.index()].is_none() {
                roots[id.index()] = Some(root);
                pending.extend(&predecessors[id.index()]);
            }
        }
    }
    let stays = |id: BlockId| function.block(id).successors().any(|next| roots[next.index()] == roots[id.index()]);
    function.block_ids().map(stays).collect()
}

/// The address of the real change of mode that ends a block.
fn switch_at_end(block: &Block) -> Option<u64> {
    let last = block.instructions.last()?;
    (last.class == Class::StreamingWrite && last.writes != VectorSet::default()).then_some(last.address)
}

/// The nearest switch after the one that ends `start` with a call and no vector work between them, and that call.
fn switch_back(function: &Function, start: &Block) -> Option<(u64, u64)> {
    let mut queue: VecDeque<(BlockId, Option<u64>)> = start.successors().map(|next| (next, None)).collect();
    let mut seen = FxHashSet::default();
    while let Some((id, call)) = queue.pop_front() {
        let block = function.block(id);
        let is_call = matches!(block.exit, Exit::Call { .. }) && !function.calls_support(block);
        match (switch_at_end(block), call.or(is_call.then_some(block.exit_address))) {
            _ if block.plan.marks_work || !seen.insert((id, call.is_some())) => {}
            (Some(switch), Some(call)) => return Some((switch, call)),
            (Some(_), None) => {}
            (None, call) => queue.extend(block.successors().map(|next| (next, call))),
        }
    }
    None
}

/// For the address of each switch that has a pair, that of the call that pays. As in a run, pairs form in order.
pub fn paired_switches(function: &Function) -> BTreeMap<u64, u64> {
    let mut pairs = BTreeMap::new();
    for block in function.forward_order().into_iter().map(|id| function.block(id)) {
        if let Some(first) = switch_at_end(block).filter(|first| !pairs.contains_key(first))
            && let Some((second, call)) = switch_back(function, block)
        {
            pairs.extend([(first, call), (second, call)]);
        }
    }
    pairs
}
