//! NZCV, kept as the operands of a subtraction and a set of flags to invert.

use isa_core::{Condition, Input, Reg, Relation, Size, Value};

use crate::lifter::Lifter;

const CARRY: u64 = 0b0010;

/// The left and right operands, and the flags to invert.
pub type Flags = [Value; 3];

impl Lifter<'_> {
    pub fn set_flags(&self, flags: Flags) {
        for (reg, value) in [Reg::FLAG_LEFT, Reg::FLAG_RIGHT, Reg::FLAG_FLIP].into_iter().zip(flags) {
            self.set(reg, value);
        }
    }

    /// A 32-bit operand moves to the top, where it sets the flags as it would in 32 bits.
    fn at_top(&self, size: Size, value: Value) -> Value {
        self.shl(value, u64::from(64 - size.bits()))
    }

    pub fn flags_of_sum(&self, size: Size, left: Value, right: Value, subtract: bool) -> Flags {
        let (left, right) = (self.at_top(size, left), self.at_top(size, right));
        if subtract {
            return [left, right, self.constant(0)];
        }
        // Subtracting the negation differs only for the two values that are their own negation.
        let [zero, lowest] = [0, 1 << 63].map(|value: u64| self.compare(right, Relation::Equal, value));
        [left, self.sub(0, right), self.or(self.shl(zero, 1), lowest)]
    }

    /// N and Z come from the result. `carry_and_overflow` holds the other two as NZCV does.
    pub fn flags_of_result(&self, size: Size, result: Value, carry_and_overflow: impl Input) -> Flags {
        [self.at_top(size, result), self.constant(0), self.xor(carry_and_overflow, CARRY)]
    }

    pub fn flags_from(&self, nzcv: impl Input) -> Flags {
        [self.constant(1), self.constant(0), self.xor(nzcv, CARRY)]
    }

    /// Sets N, Z, C and V from values of 0 or 1.
    pub fn set_each_flag(&self, flags: [Value; 4]) {
        let nzcv = flags.into_iter().fold(self.constant(0), |bits, flag| self.or(self.shl(bits, 1), flag));
        self.set_flags(self.flags_from(nzcv));
    }

    pub fn each_flag(&self) -> [Value; 4] {
        [0b0100, 0b0000, 0b0010, 0b0110].map(|code| self.holds(code))
    }

    pub fn nzcv(&self) -> Value {
        self.each_flag().into_iter().fold(self.constant(0), |bits, flag| self.or(self.shl(bits, 1), flag))
    }

    pub fn carry(&self) -> Value {
        self.test(Condition::Holds(Relation::AboveOrEqual))
    }

    pub fn holds(&self, code: u8) -> Value {
        use Relation::*;
        let relations = match code >> 1 {
            0b000 => [Equal, NotEqual],
            0b001 => [AboveOrEqual, Below],
            0b010 => return self.xor(self.test(Condition::Negative), u64::from(code & 1)),
            0b011 => return self.xor(self.test(Condition::Overflow), u64::from(code & 1)),
            0b100 => [Above, BelowOrEqual],
            0b101 => [GreaterOrEqual, Less],
            0b110 => [Greater, LessOrEqual],
            _ => return self.constant(1),
        };
        self.test(Condition::Holds(relations[usize::from(code & 1)]))
    }

    pub fn set_flags_if(&self, condition: Value, flags: Flags, otherwise: u64) {
        let otherwise = self.flags_from(otherwise);
        self.set_flags([0, 1, 2].map(|part| self.select(condition, flags[part], otherwise[part])));
    }
}
