//! Scalar floating point.

use isa_core::float::{Env, FloatOp, Format};
use isa_core::{Class, Reg, Size, Value};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;
use crate::vector::float_names::{conversion, float_op};

impl Lifter<'_> {
    pub fn scalar_float(&self, name: &str, operands: &[Operand]) -> Option<()> {
        self.class(if matches!(name, "fdiv" | "fsqrt") { Class::FloatDivide } else { Class::Float });
        let fraction_bits = if let [_, _, Imm(bits, _)] = *operands { bits as u8 } else { 0 };
        match (name, operands) {
            ("fmov", &[X(d), V(n)]) => self.set_x(d, self.element(n)),
            ("fmov", &[V(d @ Vector { index: Some(_), .. }), X(n)]) => self.insert(d, self.x(n)),
            ("fcmp" | "fcmpe", &[V(n), m]) => self.set_flags(self.flags_from(self.float_flags(name, n, m))),
            ("fccmp" | "fccmpe", &[V(n), m, Imm(otherwise, _), Cond(code)]) => {
                let (holds, env) = (self.holds(code), self.get(Reg::FLOAT_ENV));
                self.set_flags_if(holds, self.flags_from(self.float_flags(name, n, m)), otherwise as u64);
                self.set(Reg::FLOAT_ENV, self.select(holds, self.get(Reg::FLOAT_ENV), env));
            }
            ("fjcvtzs", &[X(d), V(n)]) => {
                let result = self.float(FloatOp::ToIntModular.on(Format::Double), &[self.element(n)]);
                self.set_x(d, result);
                self.set_flags(self.flags_from(self.shl(self.shr(result, 32), 2)));
            }
            (_, &[X(d), V(n), ..]) => {
                self.set_x(d, self.float(conversion(name, d.size, n.size, fraction_bits)?, &[self.element(n)]));
            }
            (_, &[V(d), ref sources @ ..]) => {
                self.set_scalar(d, self.float_result(name, d.size, sources, fraction_bits)?)
            }
            _ => return None,
        }
        Some(())
    }

    fn float_flags(&self, name: &str, n: Vector, m: Operand) -> Value {
        let right = if let V(m) = m { self.element(m) } else { self.constant(0) };
        let compare = FloatOp::CompareFlags { signaling: name.ends_with('e') }.on(Format::of(n.size));
        self.float(compare, &[self.element(n), right])
    }

    fn float_result(&self, name: &str, size: Size, sources: &[Operand], fraction_bits: u8) -> Option<Value> {
        let (format, sign) = (Format::of(size), size.sign_bit());
        Some(match (name, sources) {
            ("fmov", &[Real(value)]) => self.constant(format.encode(value)),
            ("fmov", &[X(n)]) => self.x(n),
            ("fmov", &[V(n)]) => self.element(n),
            ("fabs", &[V(n)]) => self.and(self.element(n), sign - 1),
            ("fneg", &[V(n)]) => self.xor(self.element(n), sign),
            ("fcsel", &[V(n), V(m), Cond(code)]) => self.select(self.holds(code), self.element(n), self.element(m)),
            ("fnmul", _) => self.xor(self.float_result("fmul", size, sources, 0)?, sign),
            ("fmadd" | "fmsub" | "fnmadd" | "fnmsub", &[V(n), V(m), V(a)]) => {
                let (negate_addend, negate_product) = (name.starts_with("fn"), matches!(name, "fmsub" | "fnmadd"));
                self.float(
                    FloatOp::MulAdd { negate_addend, negate_product }.on(format),
                    &[a, n, m].map(|v| self.element(v)),
                )
            }
            (_, &[X(n), ..]) => self.float(conversion(name, size, n.size, fraction_bits)?, &[self.x(n)]),
            (_, &[V(n)]) => {
                self.float(float_op(name, format).or(conversion(name, size, n.size, 0))?, &[self.element(n)])
            }
            (_, &[V(n), V(m)]) => self.float(float_op(name, format)?, &[self.element(n), self.element(m)]),
            _ => return None,
        })
    }

    /// Runs `lift` with FPCR.AHP clear: SVE and SME always use IEEE half precision.
    pub fn with_ieee_halves<R>(&self, lift: impl FnOnce() -> R) -> R {
        let env = self.get(Reg::FLOAT_ENV);
        self.set(Reg::FLOAT_ENV, self.and(env, !Env::ALTERNATIVE_HALF));
        let result = lift();
        self.set(Reg::FLOAT_ENV, self.or(self.get(Reg::FLOAT_ENV), env));
        result
    }
}
