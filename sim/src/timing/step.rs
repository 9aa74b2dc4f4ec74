//! An instruction as a scheduler sees it: what it waits for, what it holds, and when its results are ready.

use isa::{Accumulator, BinaryOp, Class, Instruction, Op, Reg, Register, Subclass, Transfer, VectorSet};
use traces::Stretch;

use super::CYCLE;
use super::rules::{Charge, Rules};

/// Everything that carries a dependence, one bit each. Memory does not.
#[derive(Clone, Copy, Default)]
pub struct Values(u128);

impl Values {
    pub const COUNT: usize = 128;
    /// AArch64 has no registers where RISC-V has its floating-point ones, so groups of ZA vectors go there.
    const ZA_GROUPS: u32 = 32;
    const VECTORS: u32 = 64;
    const TILES: u32 = 112;
    const FLAGS: u128 = 1 << 120;
    const VL: u128 = 1 << 121;

    fn scalar(reg: Reg) -> u128 {
        match reg {
            Reg(..64) => 1 << reg.0,
            Reg::FLAG_LEFT | Reg::FLAG_RIGHT | Reg::FLAG_FLIP => Values::FLAGS,
            Reg::VL => Values::VL,
            _ => 0,
        }
    }

    fn vectors(set: VectorSet) -> u128 {
        u128::from(set.without(VectorSet::ZA | VectorSet::ZT0).bits()) << Values::VECTORS
    }

    /// The eight groups that one of w8 to w11 can select.
    fn groups_of(index: Reg) -> u32 {
        Values::ZA_GROUPS + 8 * u32::from(index.0 % 4)
    }

    pub fn contains(self, value: usize) -> bool {
        self.0 >> value & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut left = self.0;
        std::iter::from_fn(move || (left != 0).then(|| left.trailing_zeros() as usize).inspect(|_| left &= left - 1))
    }
}

pub struct Step {
    pub class: Class,
    pub reads: Values,
    /// Those of `reads` that are not needed until the last stage of the pipeline.
    pub late_reads: Values,
    pub writes: Values,
    /// The base register that a load or store steps on. That takes an issue slot and a cycle of its own.
    pub stepped_base: Option<usize>,
    /// The ticks for which it holds its unit, and for which it holds the group that the unit is part of.
    pub busy: u64,
    pub claims: [Option<(usize, u64)>; 2],
    pub latency: u64,
}

impl Step {
    pub fn all(rules: &Rules, stretch: &Stretch) -> Vec<Step> {
        let is_access = |one: &&&Instruction| matches!(one.class, Class::VectorLoad | Class::VectorStore);
        let mut last_access =
            stretch.instructions.iter().rfind(is_access).filter(|_| stretch.is_loop).map(|one| one.class);
        let step = |instruction: &&Instruction| {
            let turns_around = (last_access, instruction.class) == (Some(Class::VectorLoad), Class::VectorStore);
            last_access = if is_access(&instruction) { Some(instruction.class) } else { last_access };
            let after_load =
                Some(Subclass::VectorStoreAfterLoad).filter(|&subclass| turns_around && rules.has_cost(subclass));
            let charge = rules.cost(instruction, instruction.work.subclass.or(after_load), stretch.fill);
            Step::new(instruction, charge, rules.latency(instruction, charge.ticks, stretch.fill))
        };
        stretch.instructions.iter().map(step).collect()
    }

    fn new(instruction: &Instruction, charge: Charge, latency: u32) -> Step {
        let (mut reads, mut writes) = (Values::vectors(instruction.reads), Values::vectors(instruction.writes));
        let accumulator = match instruction.work.accumulator {
            Accumulator::None => 0,
            Accumulator::Destination => writes,
            Accumulator::Tiles(mask) => u128::from(mask) << Values::TILES,
            Accumulator::Group { index, number } => 1 << (Values::groups_of(index) + u32::from(number % 8)),
        };
        reads |= if instruction.class == Class::ZaZero { 0 } else { accumulator };
        reads |= if instruction.work.follows_vl { Values::VL } else { 0 };
        writes |= accumulator;
        let is_access =
            matches!(instruction.class, Class::Load | Class::Store | Class::VectorLoad | Class::VectorStore);
        let mut stepped_base = None;
        for op in &instruction.ops {
            match *op {
                Op::Get(reg) => reads |= Values::scalar(reg),
                Op::Test(_) => reads |= Values::FLAGS,
                Op::Set(reg, value)
                    if is_access && matches!(instruction.ops[value.index()], Op::Binary(BinaryOp::Add, ..)) =>
                {
                    stepped_base = Some(reg.index());
                }
                // A new index selects other ZA vectors, which ends the chains through the old ones.
                Op::Set(index @ Reg(8..12), _) if instruction.work.is_streaming => {
                    writes |= Values::scalar(index) | 0xff << Values::groups_of(index);
                }
                Op::Set(reg, _) => writes |= Values::scalar(reg),
                _ => {}
            }
        }
        let busy = u64::from(charge.ticks);
        let group =
            charge.claim.and_then(|claim| claim.within).map(|(unit, share)| (unit, (busy as f64 * share) as u64));
        let claims = [charge.claim.map(|claim| (claim.unit, busy)), group];
        let late_reads = match (instruction.class, instruction.transfers.first()) {
            (Class::Integer | Class::Branch | Class::VectorConfig, _) => reads,
            (Class::Store, Some(&Transfer { register: Register::Scalar(data), .. })) => Values::scalar(data),
            _ => 0,
        };
        let [reads, late_reads, writes] = [reads, late_reads, writes].map(Values);
        Step {
            class: instruction.class,
            reads,
            late_reads,
            writes,
            stepped_base,
            busy,
            claims,
            latency: latency.into(),
        }
    }

    pub fn slots(&self) -> u64 {
        1 + u64::from(self.stepped_base.is_some())
    }

    /// Notes when its results will be there, given that it starts at `start`, and that each takes `latency`.
    pub fn deliver(&self, ready: &mut [u64; Values::COUNT], start: u64, latency: u64) {
        self.writes.iter().for_each(|value| ready[value] = start + latency);
        self.stepped_base.inspect(|&base| ready[base] += CYCLE);
    }
}
