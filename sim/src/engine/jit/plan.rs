//! What is decided about a function before any of it is emitted.

use isa::{Access, BinaryOp, Op, Reg};
use rustc_hash::FxHashMap;
use traces::{Block, BlockId, Exit};

use super::Job;

/// A bit for each [`Reg`].
pub type RegSet = u128;

pub const FLAGS: RegSet = 0b111 << Reg::FLAG_LEFT.0;
/// The registers that no kernel or helper changes, which can therefore be cached.
pub const CACHEABLE: RegSet = (u64::MAX as RegSet) | FLAGS | 1 << Reg::VL.0;
/// What is left of the host's registers after the pointers and the clock.
const CARRIED_REGISTERS: usize = 8;
const LARGEST_LOOP: usize = 64;

pub fn members(set: RegSet) -> impl Iterator<Item = Reg> {
    let mut left = set;
    std::iter::from_fn(move || (left != 0).then(|| Reg(left.trailing_zeros() as u8)).inspect(|_| left &= left - 1))
}

pub struct Plan {
    /// The blocks at which the engine can enter.
    pub starts: Vec<bool>,
    /// Blocks with one way in, which simply go on with what their predecessor has cached.
    pub inherits: Vec<bool>,
    /// For the others, the registers that every way in brings along.
    pub carried: Vec<RegSet>,
    pub live_in: Vec<RegSet>,
}

/// The registers that a block reads before writing, and those that it writes.
fn uses(block: &Block) -> (RegSet, RegSet) {
    block.instructions.iter().flat_map(|instruction| &instruction.ops).fold((0, 0), |(read, written), op| match op {
        Op::Get(reg) => (read | 1 << reg.0 & !written, written),
        Op::Test(_) => (read | FLAGS & !written, written),
        Op::Set(reg, _) => (read, written | 1 << reg.0),
        _ => (read, written),
    })
}

impl Plan {
    pub fn new(job: &Job) -> Plan {
        let (blocks, count) = (&job.blocks, job.blocks.len());
        let mut predecessors = vec![Vec::new(); count];
        let mut starts: Vec<bool> = (0..count).map(|index| index == 0 || blocks[index].is_checkpoint).collect();
        for (index, block) in blocks.iter().enumerate().filter(|&(index, _)| job.included[index]) {
            for next in block.successors() {
                predecessors[next.index()].push(index);
                starts[next.index()] |=
                    matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_) | Exit::SynchronizeCode(_));
            }
        }
        let starts: Vec<bool> =
            (0..count).map(|index| job.included[index] && (starts[index] || predecessors[index].is_empty())).collect();
        let inherits = (0..count).map(|index| !starts[index] && predecessors[index].len() == 1).collect();
        let uses: Vec<_> = blocks.iter().map(uses).collect();
        let mut plan = Plan { starts, inherits, carried: vec![0; count], live_in: live_in(blocks, &uses) };
        plan.carry_through_loops(job, &predecessors, &uses);
        plan
    }

    /// Keeps the most used registers of each loop without calls in host registers, the hottest loop first.
    fn carry_through_loops(&mut self, job: &Job, predecessors: &[Vec<usize>], uses: &[(RegSet, RegSet)]) {
        let mut headers: Vec<usize> =
            (0..job.blocks.len()).filter(|&index| job.included[index] && job.blocks[index].is_checkpoint).collect();
        headers.sort_by_key(|&index| std::cmp::Reverse(job.counts[index]));
        let mut is_settled = vec![false; job.blocks.len()];
        for header in headers {
            let body = loop_body(job, predecessors, header);
            let mut weights = [0u64; Reg::COUNT];
            for &index in &body {
                members(uses[index].0 & CACHEABLE & !FLAGS)
                    .for_each(|reg| weights[reg.index()] += job.counts[index] + 1);
            }
            let mut ranked: Vec<usize> = (0..Reg::COUNT).filter(|&reg| weights[reg] > 0).collect();
            ranked.sort_by_key(|&reg| std::cmp::Reverse(weights[reg]));
            let chosen: RegSet = ranked.iter().take(CARRIED_REGISTERS).map(|reg| 1 << reg).sum();
            for index in body {
                if !std::mem::replace(&mut is_settled[index], true) {
                    self.carried[index] = chosen & self.live_in[index];
                }
            }
        }
    }
}

/// The blocks on cycles through `header` that make no call, or none if they are too many.
fn loop_body(job: &Job, predecessors: &[Vec<usize>], header: usize) -> Vec<usize> {
    let stays = |index: usize| {
        job.included[index] && !matches!(job.blocks[index].exit, Exit::Call { .. } | Exit::SystemCall(_))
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

fn live_in(blocks: &[Block], uses: &[(RegSet, RegSet)]) -> Vec<RegSet> {
    let mut live: Vec<RegSet> = uses.iter().map(|&(read, _)| read).collect();
    loop {
        let mut changed = false;
        for (index, block) in blocks.iter().enumerate().rev() {
            // Nothing is assumed of other code: hand-written functions may pass anything, flags included.
            let is_local = matches!(block.exit, Exit::Next(_) | Exit::Branch { .. });
            let out =
                if is_local { block.successors().fold(0, |out, next| out | live[next.index()]) } else { RegSet::MAX };
            let new = uses[index].0 | out & !uses[index].1;
            changed |= std::mem::replace(&mut live[index], new) != new;
        }
        if !changed {
            return live;
        }
    }
}

/// A permission check that covers an access and the later ones of its block at nearby offsets from the same base.
#[derive(Clone, Copy)]
pub struct Check {
    /// From the address of the access.
    pub offset: i64,
    pub bytes: i64,
    pub access: Access,
}

/// For each scalar or whole-vector access of a block, in order, the check to make before it.
pub fn checks(block: &Block) -> Vec<Option<Check>> {
    /// A value as an unknown base plus an offset. Base 0 is zero.
    type Sum = (usize, i64);
    let mut regs: [Sum; Reg::COUNT] = std::array::from_fn(|reg| (reg + 1, 0));
    let (mut bases, mut checks) = (Reg::COUNT, Vec::<Option<Check>>::new());
    let mut groups: FxHashMap<(usize, bool), (usize, i64)> = FxHashMap::default();
    for instruction in block.instructions.iter() {
        let mut values: Vec<Sum> = Vec::with_capacity(instruction.ops.len());
        for op in &instruction.ops {
            let accessed = match *op {
                Op::Load(size, address) => Some((address, size.bytes() as i64, Access::Read)),
                Op::Store { size, address, .. } => Some((address, size.bytes() as i64, Access::Write)),
                Op::LoadVector { bytes, address, .. } => Some((address, bytes.into(), Access::Read)),
                Op::StoreVector { bytes, address, .. } => Some((address, bytes.into(), Access::Write)),
                _ => None,
            };
            if let Some((address, bytes, access)) = accessed {
                let ((base, offset), is_write) = (values[address.index()], access == Access::Write);
                let widened = groups.get(&(base, is_write)).and_then(|&(index, origin)| {
                    let (check, start) =
                        (checks[index]?, offset.checked_sub(origin).filter(|start| start.unsigned_abs() < isa::PAGE)?);
                    let (low, high) = (check.offset.min(start), (check.offset + check.bytes).max(start + bytes));
                    (high - low <= isa::PAGE as i64)
                        .then_some((index, Check { offset: low, bytes: high - low, access }))
                });
                match widened {
                    Some((index, check)) => checks[index] = Some(check),
                    None => drop(groups.insert((base, is_write), (checks.len(), offset))),
                }
                checks.push(widened.is_none().then_some(Check { offset: 0, bytes, access }));
            }
            bases += 1;
            values.push(match *op {
                Op::Const(constant) => (0, constant as i64),
                Op::Get(reg) => regs[reg.index()],
                Op::Binary(BinaryOp::Add, a, b) if values[b.index()].0 == 0 => {
                    (values[a.index()].0, values[a.index()].1.wrapping_add(values[b.index()].1))
                }
                Op::Binary(BinaryOp::Sub, a, b) if values[b.index()].0 == 0 => {
                    (values[a.index()].0, values[a.index()].1.wrapping_sub(values[b.index()].1))
                }
                _ => (bases, 0),
            });
            if let Op::Set(reg, value) = *op {
                regs[reg.index()] = values[value.index()];
            }
        }
    }
    checks
}
