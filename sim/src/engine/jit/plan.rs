//! What is decided about a function before any of it is emitted.

use isa::{Instruction, Op, Reg};
use traces::{Block, BlockId, Exit};

use super::blending::Blending;
use super::{Job, Scrutiny, tiles};

/// A bit for each [`Reg`].
pub type RegSet = u128;

pub const FLAGS: RegSet = 0b111 << Reg::FLAG_LEFT.0;
/// The registers that no kernel or helper changes, which can therefore be cached.
pub const CACHEABLE: RegSet = (u64::MAX as RegSet) | FLAGS | 1 << Reg::VL.0;
/// What is left of the host's registers after the pointers and the clock.
const CARRIED_REGISTERS: usize = 7;
/// More than the host has, since its spills cost no more than the state does.
const CARRIED_THROUGH_RECURSION: usize = 16;
/// RISC-V's floating-point registers are as quick to reach from the state as from an integer register.
const CARRIABLE: RegSet = u32::MAX as RegSet | 1 << Reg::VL.0;
const LARGEST_LOOP: usize = 64;

pub fn members(set: RegSet) -> impl Iterator<Item = Reg> {
    let mut left = set;
    std::iter::from_fn(move || (left != 0).then(|| Reg(left.trailing_zeros() as u8)).inspect(|_| left &= left - 1))
}

pub struct Plan {
    /// The blocks at which the engine can enter.
    pub starts: Vec<bool>,
    /// Those among them that a call or a return leads to.
    pub arrivals: Vec<bool>,
    /// Blocks with one way in, which simply go on with what their predecessor has cached.
    pub inherits: Vec<bool>,
    /// For the others, the registers that every way in brings along.
    pub carried: Vec<RegSet>,
    /// Those of `carried` whose loop changes them, which the state may lack.
    pub changing: Vec<RegSet>,
    pub live_in: Vec<RegSet>,
    /// The registers that count as read everywhere.
    pub always_live: RegSet,
    pub blending: Blending,
    /// It or one of its leaves has outer products.
    pub has_products: bool,
}

/// The registers that instructions read before writing, and those that they write.
pub fn uses(instructions: &[Instruction]) -> (RegSet, RegSet) {
    instructions.iter().flat_map(|instruction| &instruction.ops).fold((0, 0), |(read, written), op| match op {
        Op::Get(reg) => (read | 1 << reg.0 & !written, written),
        Op::Test(_) => (read | FLAGS & !written, written),
        Op::Kernel(..) | Op::Signal(..) => (read | 1 << Reg::VL.0 & !written, written),
        Op::Set(reg, _) => (read, written | 1 << reg.0),
        _ => (read, written),
    })
}

impl Plan {
    pub fn new(job: &Job) -> Plan {
        let (blocks, count) = (&job.blocks, job.blocks.len());
        let mut predecessors = vec![Vec::new(); count];
        let mut arrivals: Vec<bool> = (0..count).map(|index| index == 0).collect();
        for (index, block) in blocks.iter().enumerate().filter(|&(index, _)| job.included[index]) {
            for next in block.successors() {
                predecessors[next.index()].push(index);
                arrivals[next.index()] |=
                    matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_) | Exit::SynchronizeCode(_));
            }
        }
        let starts: Vec<bool> = (0..count)
            .map(|index| {
                job.included[index]
                    && (arrivals[index] || blocks[index].is_checkpoint || predecessors[index].is_empty())
            })
            .collect();
        let inherits = (0..count)
            .map(|index| !starts[index] && predecessors[index].len() == 1 && !job.calls_itself(BlockId(index as u32)))
            .collect();
        let uses: Vec<_> = blocks.iter().map(|block| uses(&block.instructions)).collect();
        let always_live = if job.scrutiny == Scrutiny::None { 1 << job.isa.abi().stack_pointer.0 } else { RegSet::MAX };
        let live_in = backwards(&uses, always_live, |index, live| live_out(&blocks[index], live));
        let blending = Blending::new(job, &predecessors);
        let has_products = job.instructions().any(tiles::is_product);
        let [carried, changing] = [(); 2].map(|()| vec![0; count]);
        let mut plan =
            Plan { starts, arrivals, inherits, carried, changing, live_in, always_live, blending, has_products };
        plan.carry_through_recursion(job, &uses);
        plan.carry_through_loops(job, &predecessors, &uses);
        plan
    }

    /// Keeps the most used registers in host registers wherever a way that makes no host call leads on to read them.
    fn carry_through_recursion(&mut self, job: &Job, uses: &[(RegSet, RegSet)]) {
        if job.own_calls.is_empty() {
            return;
        }
        let wanted = backwards(uses, 0, |index, wanted| match job.blocks[index].exit {
            Exit::Next(_) | Exit::Branch { .. } => live_out(&job.blocks[index], wanted),
            Exit::Return => job.own_calls.iter().fold(0, |all, (_, resume)| all | wanted[resume.index()]),
            _ if job.calls_itself(BlockId(index as u32)) => wanted[0],
            _ => 0,
        });
        let all: Vec<usize> = (0..uses.len()).collect();
        let chosen = most_used(job, uses, &all, wanted[0] & CARRIABLE, CARRIED_THROUGH_RECURSION);
        self.carried = wanted.iter().map(|wanted| wanted & chosen).collect();
        // Only the host's call leads to the entry itself, unless a loop does.
        self.carried[0] = 0;
        self.changing.fill(chosen);
    }

    /// Keeps the most used registers of each loop without calls in host registers, the hottest loop first.
    fn carry_through_loops(&mut self, job: &Job, predecessors: &[Vec<usize>], uses: &[(RegSet, RegSet)]) {
        let mut headers: Vec<usize> =
            (0..job.blocks.len()).filter(|&index| job.included[index] && job.blocks[index].is_checkpoint).collect();
        headers.retain(|&index| !job.calls_itself(BlockId(index as u32)));
        headers.sort_by_key(|&index| std::cmp::Reverse(job.counts[index]));
        let mut is_settled = vec![false; job.blocks.len()];
        for header in headers {
            let body = loop_body(job, predecessors, header);
            let union = |of: &dyn Fn(usize) -> RegSet| body.iter().fold(0, |set, &index| set | of(index));
            let crossing = union(&|index| if self.inherits[index] { 0 } else { self.live_in[index] }) & CARRIABLE;
            let (read, written) = (union(&|index| uses[index].0), union(&|index| uses[index].1));
            let chosen = most_used(job, uses, &body, crossing & read, CARRIED_REGISTERS);
            for index in body {
                if !std::mem::replace(&mut is_settled[index], true) {
                    self.carried[index] = chosen & self.live_in[index];
                    self.changing[index] = chosen & written;
                }
            }
        }
    }

    /// What may be read after a block. Nothing is assumed of other code: hand-written functions may pass anything.
    pub fn live_out(&self, block: &Block) -> RegSet {
        live_out(block, &self.live_in)
    }
}

fn most_used(job: &Job, uses: &[(RegSet, RegSet)], blocks: &[usize], among: RegSet, count: usize) -> RegSet {
    let mut weights = [0u64; Reg::COUNT];
    for &index in blocks {
        let used = members(uses[index].0 & among).chain(members(uses[index].1 & among));
        used.for_each(|reg| weights[reg.index()] += job.counts[index] + 1);
    }
    let mut ranked: Vec<Reg> = members(among).collect();
    ranked.sort_by_key(|reg| std::cmp::Reverse(weights[reg.index()]));
    ranked.iter().take(count).map(|reg| 1 << reg.0).sum()
}

/// The blocks on cycles through `header` that make no call, or none if they are too many.
fn loop_body(job: &Job, predecessors: &[Vec<usize>], header: usize) -> Vec<usize> {
    let stays = |index: usize| {
        let calls = matches!(job.blocks[index].exit, Exit::Call { .. } | Exit::SystemCall(_));
        job.included[index] && (!calls || job.leaves.contains_key(&BlockId(index as u32)))
    };
    let reachable = |neighbours: &dyn Fn(usize) -> Vec<usize>| {
        let (mut found, mut next) = (vec![header], 0);
        while next < found.len() && found.len() < LARGEST_LOOP {
            for index in neighbours(found[next]) {
                // A much colder block belongs to an outer loop.
                if stays(index) && !found[1..].contains(&index) && job.counts[index] >= job.counts[header] / 16 {
                    found.push(index);
                }
            }
            next += 1;
        }
        found.split_off(1)
    };
    let behind = reachable(&|index| predecessors[index].clone());
    let mut body = reachable(&|index| job.blocks[index].successors().map(BlockId::index).collect());
    body.retain(|index| behind.contains(index));
    body
}

fn live_out(block: &Block, live_in: &[RegSet]) -> RegSet {
    let is_local = matches!(block.exit, Exit::Next(_) | Exit::Branch { .. });
    if is_local { block.successors().fold(0, |out, next| out | live_in[next.index()]) } else { RegSet::MAX }
}

/// What may be read from the start of each block on. `after` gives that for the end of one.
fn backwards(uses: &[(RegSet, RegSet)], always: RegSet, after: impl Fn(usize, &[RegSet]) -> RegSet) -> Vec<RegSet> {
    let mut live: Vec<RegSet> = uses.iter().map(|&(read, _)| read).collect();
    loop {
        let mut changed = false;
        for index in (0..uses.len()).rev() {
            let new = always | uses[index].0 | after(index, &live) & !uses[index].1;
            changed |= std::mem::replace(&mut live[index], new) != new;
        }
        if !changed {
            return live;
        }
    }
}
