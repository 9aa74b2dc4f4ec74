//! Work that is legal and buys nothing.

use isa::{Class, Instruction, Reg, Register, Registers};

use super::log::{Finding, Place};
use super::{Inspection, Rules, problems};
use crate::analysis::values::{Access, Facts};
use crate::code::{Block, BlockId, Exit, Function};

/// A cache line of the cores that have SME.
const HAZARD_BYTES: i64 = 128;
const LARGEST_LOOP: usize = 64;

/// The blocks on the cycles through `header` that pass only blocks which `stays` accepts.
fn cycle(function: &Function, header: BlockId, stays: impl Fn(&Block) -> bool) -> Vec<BlockId> {
    let (mut ahead, mut next) = (vec![header], 0);
    while next < ahead.len() && ahead.len() < LARGEST_LOOP {
        let block = function.block(ahead[next]);
        for successor in block.successors().filter(|_| stays(block)) {
            ahead.extend((!ahead.contains(&successor)).then_some(successor));
        }
        next += 1;
    }
    ahead.retain(|&id| stays(function.block(id)));
    let mut body = Vec::new();
    let leads_back = |id: BlockId, body: &[BlockId]| {
        function.block(id).successors().any(|next| next == header || body.contains(&next))
    };
    while let Some(index) = ahead.iter().position(|&id| leads_back(id, &body)) {
        body.push(ahead.swap_remove(index));
    }
    if body.contains(&header) { body } else { Vec::new() }
}

/// The address of the block's `vsetvli`, if it is the only one of a loop without calls that changes none of its inputs.
pub(super) fn idle_config(function: &Function, id: BlockId) -> Option<u64> {
    let (block, is_config) = (function.block(id), |one: &&Instruction| one.class == Class::VectorConfig);
    let config = block.instructions.iter().find(is_config).filter(|config| config.next_mode == block.location.mode)?;
    let body = cycle(function, id, |block| !matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_)));
    let others = || {
        let all = body.iter().flat_map(|&id| function.block(id).instructions.iter());
        all.filter(|one| one.address != config.address)
    };
    let inputs: Registers = config.registers_read().chain(config.registers_written()).collect();
    let changed: Registers = others().flat_map(Instruction::registers_written).collect();
    (!body.is_empty() && !inputs.intersects(changed)).then_some(config.address)
}

impl Inspection<'_> {
    /// The block ends with a real mode switch at `place`.
    pub(super) fn check_switch_is_needed(&mut self, block: &Block, place: Place) {
        let (depth, follows_switch) = (self.depth, self.frame().last_switch == Some(self.last_exit()));
        let only_moves = |(one, role): (&Instruction, &Option<_>)| {
            role.is_some() || one.address == place.address || self.recorder.isa.usage(one).is_move
        };
        let is_known = || self.shared.log.has(&problems::IDLE_SWITCH, place.address);
        if follows_switch
            && !block.plan.marks_work
            && (is_known() || block.instructions.iter().zip(&block.roles).all(only_moves))
        {
            self.report(&problems::IDLE_SWITCH, (place, depth), Registers::NONE, self.frame().last_switch);
        }
    }

    /// Counts an arming as idle if its frame has armed there before. A commit withdraws that when the run ends.
    pub(super) fn note_arming(&mut self, address: u64) {
        let user = self.recorder.user_depth();
        let (start, here) = (self.recorder.stack[user].start, self.here(address));
        if user == here.1 && self.shared.armings.insert(address, start) == Some(start) {
            self.report(&problems::IDLE_SAVE, here, Registers::ZA, None);
        }
    }

    /// Looks at a function as it first runs a streaming block of a loop.
    pub(super) fn find_stack_hazards(&mut self) {
        let (function, isa) = (self.function(), &self.recorder.isa);
        let is_streaming = |block: &Block| isa.is_streaming(block.location.mode);
        let facts = Facts::of(function, isa.abi());
        let in_loop = |access: &&Access| {
            is_streaming(function.block(access.at.block)) && !cycle(function, access.at.block, |_| true).is_empty()
        };
        // The core keeps the predicates as well as the scalars.
        let is_cores = |access: &&Access| match access.register {
            Register::Scalar(Reg(_)) => true,
            Register::Fixed(set) | Register::Whole(set) | Register::Elements(set, _) => {
                Registers::from(set).intersects(Registers::PREDICATES)
            }
        };
        let (cores, units): (Vec<&Access>, Vec<&Access>) = facts.accesses.iter().filter(in_loop).partition(is_cores);
        let collide = |a: &Access, b: &Access| {
            let gap = |low: &Access, high: &Access| {
                i64::from(high.place.offset) - i64::from(low.place.offset) - i64::from(low.bytes)
            };
            a.place.base == b.place.base && gap(a, b).max(gap(b, a)) < HAZARD_BYTES && (a.is_store || b.is_store)
        };
        let address = |access: &Access| function.block(access.at.block).instructions[access.at.index].address;
        if let Some((unit, core)) =
            units.iter().find_map(|unit| Some((unit, cores.iter().find(|core| collide(unit, core))?)))
        {
            let related = self.here(address(core)).0;
            self.report(&problems::CLOSE_SLOTS, self.here(address(unit)), Registers::NONE, Some(related));
        }
    }
}

impl Rules {
    /// Whether the rest of the run bore a finding out.
    pub(super) fn is_confirmed(&self, finding: &Finding) -> bool {
        match finding.problem.rule {
            super::Rule::IdleLazySave => !self.shared.committed.contains(&finding.backtrace[0].address),
            super::Rule::IdleVectorConfig => finding.count > 1,
            _ => true,
        }
    }
}
