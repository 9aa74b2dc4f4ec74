//! What each IR operation means. Compiled code must agree with this file.

use std::ops::Index;

use crate::float::Env;
use crate::{BinaryOp, Condition, Cpu, Fault, Instruction, Op, Reg, Relation, Signal, UnaryOp, Value};

/// The profiler, as running code sees it.
pub trait Observer {
    fn signal(&mut self, signal: Signal, value: u64);
    fn cycles(&self) -> u64;
    fn retired(&self) -> u64;
}

/// The results of the operations of the last instruction. With room for any [`Value`], no access needs a check.
pub struct Values(Box<[u64; 1 << u16::BITS]>);

impl Default for Values {
    fn default() -> Values {
        Values(bytemuck::zeroed_box())
    }
}

impl Index<Value> for Values {
    type Output = u64;

    #[inline]
    fn index(&self, value: Value) -> &u64 {
        &self.0[value.index()]
    }
}

#[inline(always)]
pub fn execute(
    instruction: &Instruction,
    cpu: &mut Cpu,
    values: &mut Values,
    observer: &mut impl Observer,
) -> Result<(), Fault> {
    let values = &mut *values.0;
    for (index, op) in instruction.ops.iter().enumerate() {
        let get = |value: &Value| values[value.index()];
        values[usize::from(index as u16)] = match op {
            Op::Const(constant) => *constant,
            Op::Get(reg) => cpu[*reg],
            Op::Unary(op, value) => op.apply(get(value)),
            Op::Binary(op, left, right) => op.apply(get(left), get(right)),
            Op::Compare(relation, left, right) => relation.holds(get(left), get(right)).into(),
            Op::Select(condition, if_true, if_false) => get(if get(condition) != 0 { if_true } else { if_false }),
            Op::Test(condition) => condition.holds(cpu.nzcv()).into(),
            Op::Load(size, address) => cpu.memory.load(get(address), *size)?,
            Op::GetLane(at, size) => cpu.vectors.lane(*at, *size, 0),
            Op::Float(float, [a, b, c]) => float.apply(Env::of(&mut cpu[Reg::FLOAT_ENV]), [get(a), get(b), get(c)]),
            Op::Kernel(kernel, [x, y]) => kernel.call(cpu, get(x), get(y))?,
            Op::Cycles => observer.cycles(),
            Op::Retired => observer.retired(),
            effect => {
                match effect {
                    Op::Set(reg, value) => cpu[*reg] = get(value),
                    Op::Store { size, address, value } => cpu.memory.store(get(address), *size, get(value))?,
                    Op::SetLane(at, size, value) => cpu.vectors.set_lane(*at, *size, 0, get(value)),
                    Op::Copy { to, from, bytes } => cpu.vectors.copy(*to, *from, *bytes as usize),
                    Op::Fill { to, bytes, pattern } => cpu.vectors.fill(*to, *bytes as usize, get(pattern)),
                    Op::LoadVector { to, bytes, address } => {
                        let from = cpu.memory.bytes(get(address), *bytes as usize)?;
                        cpu.vectors.bytes_mut(*to, from.len()).copy_from_slice(from);
                    }
                    Op::StoreVector { from, bytes, address } => {
                        cpu.memory.write_bytes(get(address), cpu.vectors.bytes(*from, *bytes as usize))?;
                    }
                    Op::TileProduct(product) => cpu.do_product(product),
                    Op::TrapIf(condition, reason) if get(condition) != 0 => return Err((*reason).into()),
                    Op::Signal(signal, value) => observer.signal(*signal, get(value)),
                    _ => {}
                }
                continue;
            }
        };
    }
    Ok(())
}

impl UnaryOp {
    #[inline]
    pub fn apply(self, value: u64) -> u64 {
        match self {
            UnaryOp::ZeroExtend(size) => value & size.ones(),
            UnaryOp::SignExtend(size) => size.sign_extend(value) as u64,
            UnaryOp::LeadingZeros => value.leading_zeros().into(),
            UnaryOp::TrailingZeros => value.trailing_zeros().into(),
            UnaryOp::CountOnes => value.count_ones().into(),
            UnaryOp::SwapBytes => value.swap_bytes(),
            UnaryOp::ReverseBits => value.reverse_bits(),
        }
    }
}

impl BinaryOp {
    #[inline]
    pub fn apply(self, left: u64, right: u64) -> u64 {
        let (signed_left, signed_right) = (left as i64, right as i64);
        match self {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Sub => left.wrapping_sub(right),
            BinaryOp::Mul => left.wrapping_mul(right),
            BinaryOp::MulHighSigned => ((i128::from(signed_left) * i128::from(signed_right)) >> 64) as u64,
            BinaryOp::MulHighUnsigned => ((u128::from(left) * u128::from(right)) >> 64) as u64,
            BinaryOp::DivSigned | BinaryOp::DivUnsigned if right == 0 => 0,
            BinaryOp::DivSigned => signed_left.wrapping_div(signed_right) as u64,
            BinaryOp::DivUnsigned => left / right,
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::Shl => left.wrapping_shl(right as u32),
            BinaryOp::Shr => left.wrapping_shr(right as u32),
            BinaryOp::Sar => signed_left.wrapping_shr(right as u32) as u64,
            BinaryOp::Rotate => left.rotate_right(right as u32),
            BinaryOp::Rotate32 => (left as u32).rotate_right(right as u32).into(),
        }
    }
}

impl Relation {
    #[inline]
    pub fn holds(self, left: u64, right: u64) -> bool {
        let (signed_left, signed_right) = (left as i64, right as i64);
        match self {
            Relation::Equal => left == right,
            Relation::NotEqual => left != right,
            Relation::Less => signed_left < signed_right,
            Relation::LessOrEqual => signed_left <= signed_right,
            Relation::Greater => signed_left > signed_right,
            Relation::GreaterOrEqual => signed_left >= signed_right,
            Relation::Below => left < right,
            Relation::BelowOrEqual => left <= right,
            Relation::Above => left > right,
            Relation::AboveOrEqual => left >= right,
        }
    }
}

impl Condition {
    #[inline]
    pub fn holds(self, nzcv: u64) -> bool {
        let [n, z, c, v] = [8, 4, 2, 1].map(|flag| nzcv & flag != 0);
        match self {
            Condition::Negative => n,
            Condition::Overflow => v,
            Condition::Holds(Relation::Equal) => z,
            Condition::Holds(Relation::NotEqual) => !z,
            Condition::Holds(Relation::Less) => n != v,
            Condition::Holds(Relation::LessOrEqual) => z || n != v,
            Condition::Holds(Relation::Greater) => !z && n == v,
            Condition::Holds(Relation::GreaterOrEqual) => n == v,
            Condition::Holds(Relation::Below) => !c,
            Condition::Holds(Relation::BelowOrEqual) => !c || z,
            Condition::Holds(Relation::Above) => c && !z,
            Condition::Holds(Relation::AboveOrEqual) => c,
        }
    }
}
