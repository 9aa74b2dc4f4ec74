//! Floating point for both architectures: the host's result where it is provably right, else one soft-float.

mod arithmetic;
mod convert;
mod direction;
mod env;
mod estimate;
mod format;
mod gate;
pub mod host;
mod order;
mod routines;
pub mod shortcut;

pub use direction::Direction;
pub use env::{Env, Rounding};
pub use format::Format;
pub use gate::HostGate;

use crate::Size;
use format::Context;

/// An operation on up to three operands, `a`, `b` and `c`, which lie in the low bits of their values. Bits of the result
/// above the widest size that the operation names are unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// `a + b * c`, rounded once. Negation comes first, so it also flips the sign of a NaN operand.
    MulAdd {
        negate_addend: bool,
        negate_product: bool,
    },
    /// Like `Mul`, but zero times infinity is two.
    MulExtended,
    /// A NaN operand gives a NaN.
    Min,
    Max,
    /// A number wins over a NaN: over a quiet one on Arm, over any on RISC-V.
    MinNumber,
    MaxNumber,
    /// All ones if `a` and `b` stand in one of these orders. A quiet NaN is invalid only if `signaling`.
    Compare {
        accepts: Orders,
        signaling: bool,
    },
    /// The NZCV flags of a comparison.
    CompareFlags {
        signaling: bool,
    },
    /// To a whole number in the same format. Only `exact` reports an inexact result.
    Round {
        exact: bool,
    },
    /// To a whole number that fits a signed integer of this size.
    RoundInto(Size),
    Convert(Format),
    /// To a wider format as an operand of a widening operation, so a signaling NaN stays one.
    Promote(Format),
    /// Saturates. The result is sign-extended if signed.
    ToInt {
        size: Size,
        signed: bool,
        fraction_bits: u8,
    },
    /// To a 32-bit integer modulo 2^32, with bit 32 set if the conversion was exact and in range.
    ToIntModular,
    FromInt {
        size: Size,
        signed: bool,
        fraction_bits: u8,
    },
    /// `a * 2^b` for a signed integer `b`.
    Scale,
    LogB,
    /// The RISC-V class mask.
    Classify,
    /// With this many bits of fraction: 8 on Arm, and 7 on RISC-V.
    ReciprocalEstimate(u8),
    ReciprocalSqrtEstimate(u8),
    /// `2 - a * b`
    ReciprocalStep,
    /// `(3 - a * b) / 2`
    ReciprocalSqrtStep,
    ReciprocalExponent,
}

impl FloatOp {
    pub const MUL_ADD: FloatOp = FloatOp::MulAdd { negate_addend: false, negate_product: false };
    pub const MUL_SUB: FloatOp = FloatOp::MulAdd { negate_addend: false, negate_product: true };
    pub const EQUAL: FloatOp = FloatOp::Compare { accepts: Orders::EQUAL, signaling: false };
    pub const NOT_EQUAL: FloatOp = FloatOp::Compare { accepts: Orders(!Orders::EQUAL.0), signaling: false };
    pub const UNORDERED: FloatOp = FloatOp::Compare { accepts: Orders::UNORDERED, signaling: false };
    pub const LESS: FloatOp = FloatOp::Compare { accepts: Orders::LESS, signaling: true };
    pub const LESS_OR_EQUAL: FloatOp = FloatOp::Compare { accepts: Orders::LESS.or(Orders::EQUAL), signaling: true };
    pub const GREATER: FloatOp = FloatOp::Compare { accepts: Orders::GREATER, signaling: true };
    pub const GREATER_OR_EQUAL: FloatOp =
        FloatOp::Compare { accepts: Orders::GREATER.or(Orders::EQUAL), signaling: true };

    pub const fn on(self, format: Format) -> Float {
        Float { op: self, format, rounding: None, silent: false }
    }
}

/// A set of the four ways in which two values can be ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders(u8);

impl Orders {
    pub const LESS: Orders = Orders(1);
    pub const EQUAL: Orders = Orders(2);
    pub const GREATER: Orders = Orders(4);
    pub const UNORDERED: Orders = Orders(8);

    pub const fn or(self, other: Orders) -> Orders {
        Orders(self.0 | other.0)
    }

    #[inline(always)]
    pub const fn has(self, order: Orders) -> bool {
        self.0 & order.0 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub op: FloatOp,
    /// Of the operands, or of the result of `FromInt`.
    pub format: Format,
    /// Overrides the environment's mode.
    pub rounding: Option<Rounding>,
    /// Raises no flags and gives the default NaN, as operations into ZA do.
    pub silent: bool,
}

impl Float {
    pub const fn rounded(self, rounding: Option<Rounding>) -> Float {
        Float { rounding, ..self }
    }

    pub const fn silently(self) -> Float {
        Float { silent: true, ..self }
    }

    /// Whether it rounds as hosts do, unless the environment says otherwise.
    #[inline]
    pub fn rounds_to_nearest(self) -> bool {
        matches!(self.rounding, None | Some(Rounding::NearestEven))
    }

    #[inline]
    pub fn apply(self, env: &mut Env, operands: [u64; 3]) -> u64 {
        use FloatOp::*;
        // For one value of any other kind, finding the host's shortcut takes as long as the soft-float.
        let is_worth_trying = self.format.size() > Size::H
            && self.rounds_to_nearest()
            && !env.has(Env::ROUNDING)
            && matches!(self.op, Add | Sub | Mul | Div | Sqrt | MulAdd { .. });
        let on_host = if is_worth_trying { shortcut::try_apply(self, *env, operands) } else { None };
        on_host.unwrap_or_else(|| self.apply_in_software(env, operands))
    }

    #[inline]
    pub fn apply_in_software(self, env: &mut Env, [a, b, c]: [u64; 3]) -> u64 {
        self.routine()(self, env, a, b, c)
    }
}

/// For a chain of sums, in which a call for each would cost too much.
#[inline(always)]
pub fn sum_in_software(format: Format, env: &mut Env, a: u64, b: u64) -> u64 {
    let mut context = Context::new(FloatOp::Add.on(format), *env);
    let sum = context.add(a, b, false);
    env.raise(context.flags);
    sum
}

/// `a[0] * b[0] + a[1] * b[1]` on half-precision operands, rounded once to single precision.
pub fn dot_of_halves(env: &mut Env, silent: bool, a: [u64; 2], b: [u64; 2]) -> u64 {
    let promote = Float { silent, ..FloatOp::Promote(Format::Single).on(Format::Half) };
    let operands = [a[0], a[1], b[0], b[1]].map(|half| promote.apply_in_software(env, [half; 3]));
    let mut context = Context::new(Float { silent, ..FloatOp::Add.on(Format::Single) }, *env);
    let result = context.dot(operands);
    env.raise(if silent { 0 } else { context.flags });
    result
}

pub use estimate::{unsigned_reciprocal_estimate, unsigned_reciprocal_sqrt_estimate};
pub use routines::Routine;

#[cfg(test)]
mod tests;
