//! Recognising the SME ABI's support routines by what they do.

use isa::{Class, Instruction, Op, Reg, VectorSet};

use crate::code::{BlockId, CodeSource, Exit, Function, Kind};

/// A support routine keeps x2-x13, which ordinary code is free to use.
const PRESERVED: std::ops::Range<u8> = 2..14;

pub(crate) fn kind_of(function: &Function, source: &impl CodeSource) -> Kind {
    if source.is_in_plt(function.entry.address) {
        return Kind::Resolver;
    }
    let reads_state = |one: &Instruction| {
        one.class == Class::SmeState && one.registers_read().any(|reg| matches!(reg, Reg::TPIDR2 | Reg::STREAMING))
    };
    if !function.blocks.iter().any(|block| block.instructions.iter().any(reads_state)) {
        return Kind::Ordinary;
    }
    // The paths that abort may do anything.
    let returning = returning_blocks(function);
    let instructions = || returning.iter().flat_map(|&id| function.block(id).instructions.iter());
    let turns_za = |on| {
        instructions().any(|one| {
            one.class == Class::ZaToggle && matches!(one.ops.first(), Some(&Op::Const(value)) if value == on)
        })
    };
    let is_plain = |one: &Instruction| {
        let moves_za =
            matches!(one.class, Class::ZaLoad | Class::ZaStore) || (one.reads | one.writes) == VectorSet::ZT0;
        let uses_vectors = (one.reads | one.writes) != VectorSet::default() || one.class == Class::StreamingWrite;
        (moves_za || !uses_vectors)
            && one.registers_written().all(|reg| !PRESERVED.contains(&reg.0) && !(19..29).contains(&reg.0))
    };
    // One that owns ZA turns it both on and off; one that arms a save and then calls is the caller of a lazy save.
    let arms = instructions()
        .any(|one| one.registers_written().any(|reg| reg == Reg::TPIDR2) && one.registers_read().next().is_some());
    let calls = returning.iter().any(|&id| matches!(function.block(id).exit, Exit::Call { .. }));
    let is_support = instructions().any(reads_state)
        && instructions().all(is_plain)
        && !(turns_za(0) && turns_za(1))
        && !(arms && calls);
    if is_support { Kind::Support } else { Kind::Ordinary }
}

fn returning_blocks(function: &Function) -> Vec<BlockId> {
    let predecessors = function.predecessors();
    let mut found: Vec<BlockId> = function.block_ids().filter(|&id| function.block(id).exit == Exit::Return).collect();
    let mut is_found = vec![false; function.blocks.len()];
    let mut next = 0;
    while let Some(&id) = found.get(next) {
        found.extend(
            predecessors[id.index()]
                .iter()
                .filter(|previous| !std::mem::replace(&mut is_found[previous.index()], true)),
        );
        next += 1;
    }
    found
}
