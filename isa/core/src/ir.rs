//! The operations that an instruction is lifted to.
//!
//! Every value is 64 bits wide and lives only within its instruction, so execution can start at any instruction.
//! Vectors are never values: they stay in the [`VectorFile`](crate::VectorFile).

use std::sync::Arc;

use crate::float::Float;
use crate::{Illegal, Kernel, Loc, Reg, TileProduct};

/// The result of an operation, named by its position in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(pub(crate) u16);

impl Value {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// The width of a scalar or of one vector element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Size {
    B,
    H,
    S,
    D,
    Q,
}

impl Size {
    #[inline]
    pub const fn from_log2(log2: u32) -> Size {
        [Size::B, Size::H, Size::S, Size::D, Size::Q][log2 as usize]
    }

    #[inline]
    pub const fn log2(self) -> u32 {
        self as u32
    }

    #[inline]
    pub const fn bytes(self) -> usize {
        1 << self.log2()
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        8 << self.log2()
    }

    pub const fn doubled(self) -> Size {
        Size::from_log2(self.log2() + 1)
    }

    pub const fn halved(self) -> Size {
        Size::from_log2(self.log2() - 1)
    }

    /// An element with every bit set.
    #[inline]
    pub const fn ones(self) -> u64 {
        u64::MAX >> 64u32.saturating_sub(self.bits())
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub const fn sign_extend(self, value: u64) -> i64 {
        let unused = 64 - self.bits();
        (value << unused) as i64 >> unused
    }

    /// The low element of `value`, repeated over 64 bits.
    pub const fn replicate(self, value: u64) -> u64 {
        (value & self.ones()) * (u64::MAX / self.ones())
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    Const(u64),
    Get(Reg),
    Set(Reg, Value),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    /// 1 if the relation holds, else 0.
    Compare(Relation, Value, Value),
    /// The second value if the first is not zero, else the third.
    Select(Value, Value, Value),
    /// 1 if the NZCV flags meet the condition, else 0.
    Test(Condition),
    /// Zero-extends.
    Load(Size, Value),
    Store {
        size: Size,
        address: Value,
        value: Value,
    },
    GetLane(Loc, Size),
    SetLane(Loc, Size, Value),
    /// The two ranges are the same or do not overlap.
    Copy {
        to: Loc,
        from: Loc,
        bytes: u32,
    },
    /// Repeats the 64 bits of `pattern`.
    Fill {
        to: Loc,
        bytes: u32,
        pattern: Value,
    },
    LoadVector {
        to: Loc,
        bytes: u32,
        address: Value,
    },
    StoreVector {
        from: Loc,
        bytes: u32,
        address: Value,
    },
    Float(Float, [Value; 3]),
    Kernel(Box<Kernel>, [Value; 2]),
    TileProduct(Arc<TileProduct>),
    /// Faults if the value is not zero.
    TrapIf(Value, Illegal),
    /// Tells the profiler of something that only the running state can show.
    Signal(Signal, Value),
    /// Simulated cycles so far.
    Cycles,
    /// The instructions that have completed before this one.
    Retired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    ZeroExtend(Size),
    SignExtend(Size),
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    SwapBytes,
    ReverseBits,
}

/// Shift amounts are taken modulo the width. Division by zero gives zero, and division that overflows wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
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
    /// Rotates the low 32 bits to the right and clears the rest.
    Rotate32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
}

/// A test of NZCV, named for what it means after a subtraction.
///
/// The flags are those of `FLAG_LEFT - FLAG_RIGHT` with the bits of `FLAG_FLIP` inverted. A comparison therefore only
/// records its operands, and the branch after it becomes one host comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Holds(Relation),
    Negative,
    Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Signal {
    /// PSTATE.SM was written. The value is 1 if it changed.
    StreamingWrite,
    /// PSTATE.ZA was written, and PSTATE.SM was not.
    ZaWrite,
    /// TPIDR2_EL0 was given the value.
    Tpidr2Write,
    /// One ZA array vector was stored at the address.
    ZaStore,
    /// One ZA array vector was loaded from the address.
    ZaLoad,
    /// ZT0 was stored at the address.
    Zt0Store,
    /// `vl` and `vtype` were set.
    VectorConfig,
    /// The SME unit stored this many lines, from the one that the value numbers. A slot holds a register in a frame.
    UnitStore { lines: u8, is_slot: bool },
    /// The core loaded from the line that the value numbers.
    CoreLoad,
    /// The block took the value's ticks more than its price.
    Surcharge,
}
