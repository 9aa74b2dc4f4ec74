//! One operation with its reads of registers, its constant, its extension and its write, all in one dispatch.

use isa::{Access, BinaryOp, Condition, Cpu, Reg, Relation, Size, UnaryOp};
use traces::Unit;

/// Runs the first step and then those after it, and gives the instruction at which they stopped.
///
/// Each calls the next as its last act. That becomes a jump, which hosts predict far better than one shared `match`.
pub type Handler = fn(&mut Cpu, &Unit, &[Step]) -> usize;

#[derive(Clone, Copy)]
pub struct Step {
    pub run: Handler,
    /// Its place in the block.
    pub instruction: u32,
    pub operands: [Operand; 3],
    /// Added to the second operand.
    pub offset: u64,
    pub extension: Extension,
    pub to: Reg,
}

/// The low bits of a register.
#[derive(Clone, Copy)]
pub struct Operand(pub Reg, pub Size);

/// The low bits to keep, and the one among them that is a sign, if any.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(Rust, packed)]
pub struct Extension {
    pub size: Size,
    pub sign: u32,
}

impl Extension {
    pub const NONE: Extension = Extension { size: Size::D, sign: 0 };
}

#[inline(always)]
fn low_bits(value: u64, size: Size) -> u64 {
    value & const { &[Size::B.ones(), Size::H.ones(), Size::S.ones(), u64::MAX, u64::MAX] }[size as usize]
}

/// Stops before the step if `compute` gives nothing.
#[inline(always)]
fn perform(
    cpu: &mut Cpu,
    unit: &Unit,
    steps: &[Step],
    compute: impl FnOnce(&mut Cpu, &Unit, [u64; 3]) -> Option<u64>,
) -> usize {
    let [step, next, ..] = steps else { unreachable!("the last step only stops") };
    let operand = |index: usize| low_bits(cpu[step.operands[index].0], step.operands[index].1);
    let operands = [operand(0), operand(1).wrapping_add(step.offset), operand(2)];
    let Some(result) = compute(cpu, unit, operands) else { return step.instruction as usize };
    let sign = u64::from(step.extension.sign);
    cpu[step.to] = (low_bits(result, step.extension.size) ^ sign).wrapping_sub(sign);
    (next.run)(cpu, unit, &steps[1..])
}

/// A handler for each case of `$value`, in which `$known` is a constant.
macro_rules! specialised {
    ($known:ident = $value:expr, [$($case:path),*], $compute:expr) => {
        match $value {
            $($case => |cpu, unit, steps| {
                let $known = $case;
                perform(cpu, unit, steps, $compute)
            },)*
        }
    };
}

macro_rules! by_relation {
    ($known:ident = $value:expr, $compute:expr) => {{
        use Relation::*;
        specialised!(
            $known = $value,
            [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, Below, BelowOrEqual, Above, AboveOrEqual],
            $compute
        )
    }};
}

pub const STOP: Handler = |_, _, steps| steps[0].instruction as usize;
pub const MOVE: Handler = |cpu, unit, steps| perform(cpu, unit, steps, |_, _, [_, value, _]| Some(value));
pub const SELECT: Handler = |cpu, unit, steps| {
    perform(cpu, unit, steps, |_, _, [if_true, if_false, holds]| {
        Some(std::hint::select_unpredictable(holds != 0, if_true, if_false))
    })
};

pub fn binary(op: BinaryOp) -> Handler {
    use BinaryOp::*;
    specialised!(
        op = op,
        [
            Add,
            Sub,
            Mul,
            MulHighSigned,
            MulHighUnsigned,
            DivSigned,
            DivUnsigned,
            And,
            Or,
            Xor,
            Shl,
            Shr,
            Sar,
            Rotate,
            Rotate32
        ],
        |_, _, [left, right, _]| Some(op.apply(left, right))
    )
}

/// `None` for an extension, which needs no step of its own.
pub fn unary(op: UnaryOp) -> Option<Handler> {
    macro_rules! among {
        ($($case:ident),*) => {
            match op {
                $(UnaryOp::$case => Some(|cpu, unit, steps| perform(cpu, unit, steps, |_, _, [_, value, _]| Some(UnaryOp::$case.apply(value)))),)*
                UnaryOp::ZeroExtend(_) | UnaryOp::SignExtend(_) => None,
            }
        };
    }
    among!(LeadingZeros, TrailingZeros, CountOnes, SwapBytes, ReverseBits)
}

pub fn compare(relation: Relation) -> Handler {
    by_relation!(relation = relation, |_, _, [left, right, _]| Some(relation.holds(left, right).into()))
}

pub fn test(condition: Condition) -> Handler {
    #[inline(always)]
    fn holds(condition: Condition, cpu: &Cpu) -> Option<u64> {
        Some(condition.holds(cpu.nzcv()).into())
    }
    match condition {
        Condition::Holds(relation) => {
            by_relation!(relation = relation, |cpu, _, _| holds(Condition::Holds(relation), cpu))
        }
        Condition::Negative => {
            |cpu, unit, steps| perform(cpu, unit, steps, |cpu, _, _| holds(Condition::Negative, cpu))
        }
        Condition::Overflow => {
            |cpu, unit, steps| perform(cpu, unit, steps, |cpu, _, _| holds(Condition::Overflow, cpu))
        }
    }
}

/// It stops at an address that is not plainly allowed, as does a store, and at one that the SME unit has written.
pub fn load(size: Size) -> Handler {
    specialised!(size = size, [Size::B, Size::H, Size::S, Size::D, Size::Q], |cpu, unit, [_, address, _]| {
        let is_plain = cpu.memory.allows(address, size.bytes(), Access::Read) && !unit.has_stored_near(address);
        is_plain.then(|| cpu.memory.load(address, size).ok())?
    })
}

pub fn store(size: Size) -> Handler {
    specialised!(size = size, [Size::B, Size::H, Size::S, Size::D, Size::Q], |cpu, _, [value, address, _]| {
        let is_allowed = cpu.memory.allows(address, size.bytes(), Access::Write);
        (is_allowed && cpu.memory.store(address, size, value).is_ok()).then_some(0)
    })
}
