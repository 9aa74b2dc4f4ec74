//! The soft-float, compiled apart for each operation and format. With the format's masks as constants, and everything
//! inlined into it, a routine takes a third of the time.

use super::format::Context;
use super::{Env, Float, FloatOp, Format};

/// Takes the operation again, for its parameters, and then the operands.
pub type Routine = fn(Float, &mut Env, u64, u64, u64) -> u64;

const FORMATS: [Format; 4] = [Format::Half, Format::BFloat, Format::Single, Format::Double];

impl Float {
    #[inline]
    pub fn routine(self) -> Routine {
        match self.format {
            Format::Half => routine::<0>(self.op),
            Format::BFloat => routine::<1>(self.op),
            Format::Single => routine::<2>(self.op),
            Format::Double => routine::<3>(self.op),
        }
    }
}

fn routine<const FORMAT: usize>(op: FloatOp) -> Routine {
    use FloatOp::*;
    /// Gives each arm a function of its own, in which it sees the context and the operands under these names.
    macro_rules! routines {
        (|$x:ident, $a:ident, $b:ident, $c:ident| {
            $($variant:ident $(($field:ident))? $({ $($fields:ident),* })? => $result:expr,)*
        }) => {
            match op {
                $($variant { .. } => |float, env, $a, $b, $c| {
                    // Few routines take three operands.
                    let _ = ($b, $c);
                    let $x = &mut Context::new(Float { format: FORMATS[FORMAT], ..float }, *env);
                    let $variant $(($field))? $({ $($fields),* })? = float.op else {
                        unreachable!("a routine is called with its own operation")
                    };
                    let result = $result;
                    env.raise(if float.silent { 0 } else { $x.flags });
                    result
                },)*
            }
        };
    }
    routines!(|x, a, b, c| {
        Add => x.add(a, b, false),
        Sub => x.add(a, b, true),
        Mul => x.mul(a, b, false),
        MulExtended => x.mul(a, b, true),
        Div => x.div(a, b),
        Sqrt => x.sqrt(a),
        MulAdd { negate_addend, negate_product } => {
            x.mul_add(a ^ x.format.sign(negate_addend), b ^ x.format.sign(negate_product), c)
        },
        Min => x.extreme(a, b, false, false),
        Max => x.extreme(a, b, true, false),
        MinNumber => x.extreme(a, b, false, true),
        MaxNumber => x.extreme(a, b, true, true),
        Compare { accepts, signaling } => u64::from(accepts.has(x.order(a, b, signaling))).wrapping_neg(),
        CompareFlags { signaling } => x.order(a, b, signaling).nzcv(),
        Round { exact } => x.round_to_whole(a, exact),
        RoundInto(size) => x.round_into(a, size),
        Convert(to) => match to {
            Format::Half => x.convert(a, Format::Half),
            Format::BFloat => x.convert(a, Format::BFloat),
            Format::Single => x.convert(a, Format::Single),
            Format::Double => x.convert(a, Format::Double),
        },
        Promote(to) => x.promote(a, to),
        ToInt { size, signed, fraction_bits } => x.integer_from(a, size, signed, fraction_bits),
        ToIntModular => x.modular_integer_from(a),
        FromInt { size, signed, fraction_bits } => x.float_from(a, size, signed, fraction_bits),
        Scale => x.scale(a, x.format.size().sign_extend(b)),
        LogB => x.log_b(a),
        Classify => x.classify(a),
        ReciprocalEstimate(precision) => x.reciprocal_estimate(a, precision),
        ReciprocalSqrtEstimate(precision) => x.reciprocal_sqrt_estimate(a, precision),
        ReciprocalStep => x.newton_step(a ^ x.format.sign(true), b, 2, 0),
        ReciprocalSqrtStep => x.newton_step(a ^ x.format.sign(true), b, 3, -1),
        ReciprocalExponent => x.reciprocal_exponent(a),
    })
}
