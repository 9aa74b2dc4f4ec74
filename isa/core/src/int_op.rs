//! The integer operations on lanes.

use crate::Size;

/// An operation on lanes `a`, `b` and `c`. Where signedness matters, the lanes give it.
/// Those that saturate set the saturation flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOp {
    Move,
    Add,
    Sub,
    Mul,
    /// `a + b * c`
    MulAdd,
    MulSub,
    MulHigh,
    /// `b` has the other signedness.
    MulHighMixed,
    CarrylessMul,
    /// Division by zero gives `by_zero`.
    Div {
        by_zero: i8,
    },
    Rem,
    Min,
    Max,
    Abs,
    AbsDiff,
    And,
    Or,
    Xor,
    AndNot,
    OrNot,
    /// The bits of `b` where `a` is set, else those of `c`.
    BitSelect,
    /// Comparisons give all ones or all zeros.
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    AnyBitsShared,
    /// An amount of the width or more shifts every bit out.
    ShiftLeft,
    ShiftRight,
    ShiftRightRounded(FixedRounding),
    /// Left by a positive `b`, right by a negative one.
    ShiftBy {
        rounding: FixedRounding,
        saturating: bool,
    },
    RotateRight,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    LeadingSigns,
    ReverseBits,
    SwapBytes,
    SaturatingAdd,
    SaturatingSub,
    /// `b` has the other signedness.
    SaturatingAddMixed,
    SaturatingSubMixed,
    SaturatingAbs,
    /// By a scalar that is less than the width.
    SaturatingShiftLeft,
    /// Saturates `a` to `b..=c`.
    Clamp,
    HalvingAdd(FixedRounding),
    HalvingSub(FixedRounding),
    /// `a` plus or minus the high half of `2 * b * c`, saturated.
    DoublingMulAddHigh {
        rounding: FixedRounding,
        subtract: bool,
    },
    /// `a` plus the products of the `ways` fields of `b` and of `c`, each with its own signedness.
    Dot {
        ways: u8,
        signed: [bool; 2],
    },
    /// `a` plus or minus the product of one of the fields of `b` and the same field of `c`.
    FieldMulAdd {
        field: Size,
        index: u8,
        signed: [bool; 2],
        subtract: bool,
    },
    /// `a + b` with a carry, or `a - b` with a borrow, where `c` is all ones.
    AddWithCarry {
        subtract: bool,
    },
    /// All ones where that operation carries or borrows.
    CarryOut {
        subtract: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixedRounding {
    Down,
    NearestUp,
    /// As `vxrm` says.
    Dynamic,
}

impl FixedRounding {
    pub fn nearest_if(rounds: bool) -> FixedRounding {
        if rounds { FixedRounding::NearestUp } else { FixedRounding::Down }
    }
}
