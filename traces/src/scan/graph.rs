//! Loops, as the strongly connected components of a function's blocks.

use crate::code::{BlockId, Function};

/// Each block after all those that it first leads to.
fn postorder(function: &Function) -> Vec<BlockId> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; function.blocks.len()]);
    let mut pending: Vec<(BlockId, bool)> = function.block_ids().map(|id| (id, false)).collect();
    while let Some((id, is_finished)) = pending.pop() {
        if is_finished {
            order.push(id);
        } else if !std::mem::replace(&mut is_seen[id.index()], true) {
            pending.push((id, true));
            pending.extend(function.block(id).successors().map(|next| (next, false)));
        }
    }
    order
}

/// For each block, whether a path leads from it back to itself. This is Kosaraju's algorithm.
pub fn blocks_in_loops(function: &Function) -> Vec<bool> {
    let (predecessors, mut roots) = (function.predecessors(), vec![None; function.blocks.len()]);
    for root in postorder(function).into_iter().rev() {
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
