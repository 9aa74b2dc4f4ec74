//! Which of the host's results will do, under the guest's controls and flags.

use super::host::Attempt;
use super::{Direction, Env, Float, FloatOp, Format};
use crate::{Lane, Size};

#[derive(Clone, Copy)]
pub struct HostGate {
    /// The controls under which no attempt will do.
    barred: u64,
    /// The controls that choose how the result is rounded.
    pub rounding: u64,
    /// Those that flush its operands or its result to zero.
    pub flushes: u64,
    /// How it is rounded when no control chooses.
    direction: Option<&'static Direction>,
    /// The flag that must be set before an inexact result can pass unnoticed.
    inexact: u64,
    /// For each operand and for the result: the bits of a magnitude, and the largest denormal one.
    pub denormals: [(u64, u64); 4],
    extremes: Option<Extremes>,
}

/// Of an operation that the host also gets right when it overflows, underflows or saturates.
#[derive(Clone, Copy)]
struct Extremes {
    /// The value to look at is the first operand, not the result.
    are_operands: bool,
    format: Format,
    /// All that it can raise if that value is finite, and if it is infinite.
    flags: [u64; 2],
}

impl Extremes {
    fn of(float: Float) -> Option<Extremes> {
        use FloatOp::*;
        let of_result = |format| (false, format, [Env::UNDERFLOW, Env::OVERFLOW]);
        let (are_operands, format, flags) = match (float.op, float.format) {
            (Mul | Add | Sub | MulAdd { .. }, Format::Single | Format::Double) => of_result(float.format),
            (Convert(to @ Format::Single), Format::Double) => of_result(to),
            (ToInt { size, .. }, format) if size < Size::D => (true, format, [Env::INVALID; 2]),
            _ => return None,
        };
        let flags = flags.map(|flag| if float.silent { 0 } else { flag | Env::INEXACT });
        Some(Extremes { are_operands, format, flags })
    }
}

impl HostGate {
    #[inline]
    pub fn new(float: Float) -> HostGate {
        use FloatOp::*;
        let of = |format: Format| (format.size().sign_bit() - 1, format.fraction_mask());
        let (own, none) = (of(float.format), (0, 0));
        let denormals = match float.op {
            FromInt { .. } => [none, none, none, own],
            ToInt { .. } | Round { .. } | RoundInto(_) | Sqrt | LogB => [own, none, none, none],
            Convert(to) | Promote(to) => [own, none, none, of(to)],
            Compare { .. } | CompareFlags { .. } => [own, own, none, none],
            MulAdd { .. } => [own; 4],
            _ => [own, own, none, own],
        };
        let needs_direction = match float.op {
            Min | Max | MinNumber | MaxNumber | Compare { .. } | CompareFlags { .. } => false,
            Convert(to) | Promote(to) => to.size() <= float.format.size(),
            // Their shortcuts have a fixed rounding built in.
            ToInt { .. } | Round { .. } | RoundInto(_) => float.rounding.is_none(),
            _ => true,
        };
        let rounding = if needs_direction && float.rounding.is_none() { Env::ROUNDING } else { 0 };
        let direction = float.rounding.filter(|_| needs_direction).and_then(Direction::of);
        let inexact = if float.silent { 0 } else { Env::INEXACT };
        let result = if let Convert(to) | Promote(to) = float.op { to } else { float.format };
        let flushes = Env::flush_of(float.format) | Env::flush_of(result);
        HostGate { barred: 0, rounding, flushes, direction, inexact, denormals, extremes: Extremes::of(float) }
    }

    /// For a sum whose other operands are pairs of halves. Their products are never denormal singles.
    pub fn of_half_pairs(self) -> HostGate {
        let [sum, .., result] = self.denormals;
        HostGate { barred: Env::FLUSH_HALF, denormals: [sum, (0, 0), (0, 0), result], extremes: None, ..self }
    }

    /// Whether every usual attempt without a direction will do.
    #[inline(always)]
    pub fn is_plain(&self, env: Env) -> bool {
        env.0 & (self.rounding | self.flushes | self.inexact) == self.inexact && self.direction.is_none()
    }

    /// Whether an inexact result would raise a flag that is not yet set.
    #[inline(always)]
    pub fn needs_exact(&self, env: Env) -> bool {
        self.inexact & !env.0 != 0
    }

    #[inline(always)]
    pub fn allows_attempt(&self, env: Env) -> bool {
        !env.has(self.barred)
    }

    #[inline(always)]
    pub fn direction(&self, env: Env) -> Option<&'static Direction> {
        if env.has(self.rounding) { Direction::of(env.rounding()) } else { self.direction }
    }

    /// Flushing to zero changes only an operation that meets a denormal.
    #[inline(always)]
    pub fn meets_denormal<T: Lane>(&self, [a, b, c]: [T; 3], result: T) -> bool {
        let is_denormal = |bits: T, (magnitude, largest): (u64, u64)| {
            T::wrap((bits.extend() & magnitude).wrapping_sub(1)).extend() < T::wrap(largest).extend()
        };
        let [of_a, of_b, of_c, of_result] = self.denormals;
        is_denormal(a, of_a) | is_denormal(b, of_b) | is_denormal(c, of_c) | is_denormal(result, of_result)
    }

    /// A test of the first operand and the result, for the unusual results whose flags have all been raised before.
    #[inline(always)]
    pub fn tolerance<T: Lane>(&self, env: Env) -> Option<impl Fn(T, T) -> bool> {
        let Extremes { are_operands, format, flags } =
            self.extremes.filter(|_| !env.has(self.flushes) && self.direction(env).is_none())?;
        let [finite, infinite] = flags.map(|flags| env.0 & flags == flags);
        let [unsigned, infinity] = [format.size().sign_bit() - 1, format.infinity()].map(T::wrap);
        Some(
            #[inline(always)]
            move |operand: T, result: T| {
                let magnitude = if are_operands { operand } else { result }.extend() & unsigned.extend();
                finite & (magnitude < infinity.extend()) | infinite & (magnitude == infinity.extend())
            },
        )
    }

    #[inline(always)]
    pub fn admits<T: Lane>(&self, env: Env, operands: [T; 3], attempt: Attempt<T>) -> bool {
        self.allows_attempt(env)
            && (attempt.exact | attempt.usual & !self.needs_exact(env)
                || self.tolerance(env).is_some_and(|tolerates| tolerates(operands[0], attempt.value)))
            && !(env.has(self.flushes) && self.meets_denormal(operands, attempt.value))
    }
}
