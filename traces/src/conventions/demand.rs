//! What each function of a run asked of the vector registers, whatever convention it was built for.

use std::collections::BTreeMap;

use isa::Class;

use super::{Parameter, Signature, VectorType};
use crate::advice::draft::flow::{members, vector_bits};
use crate::advice::draft::{Draft, Line};

/// A vector that is live across a call.
pub(super) struct Value {
    pub size: u32,
    /// Positions among the function's calls.
    pub crosses: Vec<usize>,
    /// How often it is stored and loaded if it lives in memory.
    pub stores: f64,
    pub loads: f64,
    pub was_spilled: bool,
    /// No callee-saved register would have kept it from being spilled.
    pub is_pinned: bool,
}

pub(super) struct Call {
    pub callee: u64,
    pub count: f64,
    /// As built.
    pub keeps_vectors: bool,
}

pub(super) struct Demand {
    pub entry: u64,
    pub invocations: f64,
    pub calls: Vec<Call>,
    /// The dearest for its size comes first.
    pub values: Vec<Value>,
    /// The registers that it needs between calls, other than v0, and the largest group among them.
    pub temporaries: u32,
    pub largest_group: u32,
    /// How often it saved registers as built.
    pub saving_runs: Option<f64>,
    /// It saved registers that it never wrote, so some path that did not run has an ordinary call.
    pub saves_for_others: bool,
}

fn written(line: &Line) -> u32 {
    vector_bits(line.instruction.writes)
}

impl Demand {
    pub fn of(draft: &Draft) -> Demand {
        let pieces: Vec<usize> = draft.calls().map(|(index, _)| index).collect();
        let calls = draft.calls().map(|(index, call)| Call {
            callee: call.main_site().callee,
            count: draft.pieces[index].count,
            keeps_vectors: draft.keeps_vectors(call),
        });
        let (held, mut values) = held_values(draft, &pieces);
        values.extend(spilled_values(draft, &pieces));
        values.sort_by(|a, b| (b.stores + b.loads).total_cmp(&(a.stores + a.loads)));

        let saves = || (0..draft.slots.len()).filter(|&slot| draft.slots[slot].is_callee_save);
        let saved = saves().fold(0, |all, slot| all | vector_bits(draft.slots[slot].registers));
        let work = draft.kept().filter(|line| !draft.is_callee_save(line));
        Demand {
            entry: draft.entry(),
            invocations: draft.invocations,
            calls: calls.collect(),
            values,
            temporaries: ((draft.vectors_written() | draft.vector_inputs()) & !held & !1).count_ones(),
            largest_group: work
                .map(|line| written(line).count_ones())
                .max()
                .unwrap_or(0)
                .clamp(1, 8)
                .next_power_of_two(),
            saving_runs: saves().map(|slot| draft.traffic(slot).stores).reduce(f64::max),
            saves_for_others: saved & !draft.vectors_written() != 0,
        }
    }
}

fn spilled_values(draft: &Draft, calls: &[usize]) -> Vec<Value> {
    let live = draft.live_slots();
    let is_vector_spill = |&slot: &usize| !draft.slots[slot].is_callee_save && draft.slots[slot].size > 0;
    let value = |slot: usize| {
        let traffic = draft.traffic(slot);
        Value {
            size: draft.slots[slot].size,
            crosses: (0..calls.len()).filter(|&call| live[calls[call]] >> slot & 1 == 1).collect(),
            stores: traffic.stores,
            loads: traffic.loads,
            was_spilled: true,
            is_pinned: false,
        }
    };
    (0..draft.slots.len()).filter(is_vector_spill).map(value).collect()
}

/// The values that stayed in callee-saved registers, and all those registers.
fn held_values(draft: &Draft, calls: &[usize]) -> (u32, Vec<Value>) {
    let (live, saved) = (draft.vectors_live_after(), vector_bits(draft.survey.isa().abi().saved_vectors));
    let work = || draft.kept().filter(|line| !draft.is_callee_save(line));
    let mut crossings: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (call, &piece) in calls.iter().enumerate() {
        let mut left = live[piece] & saved;
        while let Some(first) = members(left.into()).next() {
            // Registers belong to one value if one instruction wrote them.
            let groups = work().map(written).filter(|group| group >> first & 1 == 1 && group & !left == 0);
            let group = groups.max_by_key(|group| group.count_ones()).unwrap_or(1 << first);
            crossings.entry(group).or_default().push(call);
            left &= !group;
        }
    }
    let held = crossings.keys().fold(0, |all, group| all | group);
    let value = |(group, crosses): (u32, Vec<usize>)| {
        let crossed = draft.count_of(crosses.iter().map(|&call| calls[call]));
        // In memory, it would be moved at most once for each call, and only where it is used.
        let runs = |uses: fn(&Line) -> u32| {
            let has_use = |&index: &usize| {
                draft.pieces[index].kept().any(|line| !draft.is_callee_save(line) && uses(line) & group != 0)
            };
            draft.count_of(draft.indices().filter(has_use)).min(crossed)
        };
        let (stores, loads) = (runs(written), runs(|line| vector_bits(line.vectors_read())));
        Value { size: group.count_ones(), crosses, stores, loads, was_spilled: false, is_pinned: false }
    };
    (held, crossings.into_iter().map(value).collect())
}

/// For a function without debug information: the registers that it reads unwritten, in groups of its first LMUL.
pub(super) fn infer_signature(draft: &Draft) -> Signature {
    const FIRST_ARGUMENT: usize = 8;
    let first_work = draft.kept().find(|line| line.is_vector_work() && line.class() != Class::VectorConfig);
    let shape = first_work.and_then(|line| isa::riscv::shape(line.instruction.next_mode));
    let group = 1u8 << shape.map_or(0, |(_, lmul_log2)| lmul_log2.max(0));
    let vector = Parameter { text: format!("m{group}"), kind: VectorType { group, fields: 1, is_mask: false } };
    let parameter = |first: usize| match first {
        0 => Some(Parameter { text: "mask".to_owned(), kind: VectorType::MASK }),
        FIRST_ARGUMENT..24 if first.is_multiple_of(group.into()) => Some(vector.clone()),
        _ => None,
    };
    let parameters = members(draft.vector_inputs().into()).filter_map(parameter).collect();
    Signature { parameters, result: (draft.vectors_written() >> FIRST_ARGUMENT & 1 == 1).then_some(vector) }
}
