//! What can be told of functions without running them, from the same blocks and roles as a run has.

mod graph;
mod sweep;

pub use sweep::{Extent, scan};

use std::collections::BTreeMap;

use isa::{Class, Instruction, Op, Reg, Signal, VectorSet};
use serde::{Deserialize, Serialize};

use crate::analysis::{Payer, Role};
use crate::code::{Block, BlockId, Exit, Function, Kind};
use crate::ledger::{Category, Event};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SiteKind {
    Call,
    /// A call of one of the SME ABI's support routines, which leaves a leaf a leaf.
    SupportCall,
    /// Writes PSTATE.SM, and perhaps PSTATE.ZA too.
    ModeSwitch,
    /// Writes PSTATE.ZA alone.
    ZaToggle,
    LazySaveSetup,
    Zt0Save,
    Spill,
    Reload,
    VectorArgument,
}

/// An instruction that makes a call, or is overhead of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub address: u64,
    pub word: u32,
    pub kind: SiteKind,
    pub is_in_loop: bool,
    /// What it moves to or from the frame.
    pub bytes: u32,
    pub serves: Serves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serves {
    /// The call that enters the function.
    Entry,
    /// A call that the function makes, to this address if the code says so.
    Call(Option<u64>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub entry: u64,
    /// Its code makes sense only if it is entered in streaming mode.
    pub enters_streaming: bool,
    pub uses_za: bool,
    pub is_support_routine: bool,
    /// The instruction that turns ZA on before any lazy save of a caller has been looked for.
    pub uncommitted_za: Option<u64>,
    /// By address.
    pub sites: Vec<Site>,
}

impl Outline {
    /// It uses SME or spills vectors for a call, and is the user's own code.
    pub fn is_notable(&self) -> bool {
        let has_overhead = self.sites.iter().any(|site| site.kind != SiteKind::Call);
        !self.is_support_routine && (self.uses_za || self.enters_streaming || has_overhead)
    }
}

fn turns_za_on(instruction: &Instruction) -> bool {
    let is_one = |value: isa::Value| matches!(instruction.ops[value.index()], Op::Const(1));
    instruction.ops.iter().any(|op| matches!(*op, Op::Set(Reg::ZA_ENABLED, value) if is_one(value)))
}

/// Of the writes of TPIDR2_EL0, only one that arms a save has such a role.
fn arms_save(instruction: &Instruction, role: Option<&Role>) -> bool {
    matches!(instruction.signal(), Some((Signal::Tpidr2Write, _)))
        && instruction.registers_read().next().is_some()
        && role.is_some_and(|role| role.category == Category::LazySaveSetup)
}

fn kind_of(instruction: &Instruction, role: Option<&Role>) -> Option<SiteKind> {
    match (instruction.class, role.and_then(|role| role.event)) {
        (Class::StreamingWrite, _) => Some(SiteKind::ModeSwitch),
        (Class::ZaToggle, _) => Some(SiteKind::ZaToggle),
        (_, Some((Event::VectorBytesSpilled, _))) => Some(SiteKind::Spill),
        (_, Some((Event::VectorBytesReloaded, _))) => Some(SiteKind::Reload),
        (_, Some((Event::VectorArgumentBytes, _))) => Some(SiteKind::VectorArgument),
        (_, Some((Event::Zt0BytesSaved, _))) => Some(SiteKind::Zt0Save),
        _ => arms_save(instruction, role).then_some(SiteKind::LazySaveSetup),
    }
}

impl Function {
    fn outline(&self, enters_streaming: bool) -> Outline {
        let mut instructions = self.blocks.iter().flat_map(|block| block.instructions.iter());
        Outline {
            entry: self.entry.address,
            enters_streaming,
            uses_za: instructions.any(|one| (one.reads | one.writes).intersects(VectorSet::ZA | VectorSet::ZT0)),
            is_support_routine: self.kind == Kind::Support,
            uncommitted_za: self.uncommitted_za(),
            sites: self.sites(),
        }
    }

    fn calls_support(&self, block: &Block) -> bool {
        self.support_calls.contains(&block.exit_address)
    }

    fn sites(&self) -> Vec<Site> {
        let callee = |block: &Block| match block.exit {
            Exit::Call { target, .. } => Some((block.exit_address, target.map(|target| target.address))),
            _ => None,
        };
        let callees: BTreeMap<u64, Option<u64>> = self.blocks.iter().filter_map(callee).collect();
        // A run would choose among the candidates by how often each was made.
        let served = |payer: Option<&Payer>| match payer.and_then(|payer| payer.candidates().first()) {
            Some(calls) => Serves::Call(calls.first().and_then(|call| callees[call])),
            None => Serves::Entry,
        };
        // An instruction that is reached in two modes lies in two blocks.
        let (mut sites, pairs) = (BTreeMap::<u64, Site>::new(), graph::paired_switches(self));
        for (block, is_in_loop) in self.blocks.iter().zip(graph::blocks_in_loops(self)) {
            for (instruction, role) in block.instructions.iter().zip(&block.roles) {
                let (kind, serves) = match (kind_of(instruction, role.as_ref()), callees.get(&instruction.address)) {
                    (Some(SiteKind::ModeSwitch), _) => {
                        let call = pairs.get(&instruction.address);
                        (SiteKind::ModeSwitch, call.map_or(Serves::Entry, |call| Serves::Call(callees[call])))
                    }
                    (Some(kind), _) => (kind, served(role.as_ref().map(|role| &role.payer))),
                    (None, Some(&callee)) if self.calls_support(block) => (SiteKind::SupportCall, Serves::Call(callee)),
                    (None, Some(&callee)) if instruction.flow != isa::Flow::Next => {
                        (SiteKind::Call, Serves::Call(callee))
                    }
                    _ => continue,
                };
                let (address, word) = (instruction.address, instruction.word);
                let bytes = role.as_ref().and_then(|role| role.event).map_or(0, |(_, bytes)| bytes);
                sites.entry(address).or_insert(Site { address, word, kind, is_in_loop, bytes, serves }).is_in_loop |=
                    is_in_loop;
            }
        }
        sites.into_values().collect()
    }

    /// Follows the paths from the entry for as long as they pay no heed to TPIDR2_EL0.
    fn uncommitted_za(&self) -> Option<u64> {
        let (mut pending, mut is_seen) = (vec![BlockId::ENTRY], vec![false; self.blocks.len()]);
        while let Some(id) = pending.pop() {
            let block = self.block(id);
            let heeds = |(instruction, role): &(&Instruction, &Option<Role>)| {
                instruction.registers_read().any(|reg| reg == Reg::TPIDR2) || arms_save(instruction, role.as_ref())
            };
            let mut instructions = block.instructions.iter().zip(&block.roles);
            match instructions.find(|pair| heeds(pair) || turns_za_on(pair.0)) {
                Some((instruction, _)) if turns_za_on(instruction) => return Some(instruction.address),
                None if !self.calls_support(block) => {
                    pending
                        .extend(block.successors().filter(|next| !std::mem::replace(&mut is_seen[next.index()], true)));
                }
                _ => {}
            }
        }
        None
    }
}
