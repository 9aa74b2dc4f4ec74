//! Data processing on general registers.

use isa_core::{BinaryOp, Class, Relation, Size, UnaryOp, Value};

use crate::lifter::Lifter;
use crate::operand::Gpr;
use crate::operand::Operand::{self, *};

fn ones(width: i64) -> u64 {
    u64::MAX >> (64 - width)
}

impl Lifter<'_> {
    /// A general register or an immediate.
    pub fn scalar(&self, operand: Operand) -> Option<Value> {
        match operand {
            X(gpr) => Some(self.x(gpr)),
            Imm(value, _) => Some(self.constant(value as u64)),
            Label(address) => Some(self.constant(address)),
            _ => None,
        }
    }

    pub fn integer(&self, name: &str, operands: &[Operand]) -> Option<()> {
        // Pointers carry no signature, so signing, authenticating and stripping leave them alone.
        if ["paci", "pacd", "auti", "autd", "xpac"].iter().any(|prefix| name.starts_with(prefix)) {
            return Some(());
        }
        let &[X(d), ref rest @ ..] = operands else { return None };
        let (size, zero) = (d.size, Gpr { reg: None, ..d });
        let result = match (name, rest) {
            ("mov" | "movz" | "adr" | "adrp", &[value]) => self.scalar(value)?,
            ("mvn" | "movn", &[value]) => self.not(self.scalar(value)?),
            ("movk", &[Imm(value, shift)]) => self.or(self.and(self.x(d), !(0xffff << shift)), value as u64),
            ("add" | "adds" | "sub" | "subs", &[X(n), m]) => self.sum(name, size, n, m)?,
            ("neg", &[m]) => self.sum("sub", size, zero, m)?,
            ("negs", &[m]) => self.sum("subs", size, zero, m)?,
            ("cmp", &[m]) => return self.sum("subs", size, d, m).map(drop),
            ("cmn", &[m]) => return self.sum("adds", size, d, m).map(drop),
            ("adc" | "adcs", &[X(n), X(m)]) => self.sum_with_carry(name, size, self.x(n), self.x(m)),
            ("sbc" | "sbcs", &[X(n), X(m)]) => self.sum_with_carry(name, size, self.x(n), self.not(self.x(m))),
            ("ngc" | "ngcs", &[X(m)]) => self.sum_with_carry(name, size, self.constant(0), self.not(self.x(m))),
            ("and" | "ands" | "bic" | "bics" | "orr" | "orn" | "eor" | "eon", &[X(n), m]) => {
                self.logical(name, n, m)?
            }
            ("tst", &[m]) => return self.logical("ands", d, m).map(drop),
            ("lsl" | "lsr" | "asr" | "ror", &[X(n), amount]) => self.shift(name, n, self.scalar(amount)?),
            ("extr", &[X(_), X(m), Imm(0, _)]) => self.x(m),
            ("extr", &[X(n), X(m), Imm(low, _)]) => {
                let high = self.shl(self.x(n), u64::from(size.bits()) - low as u64);
                self.or(high, self.shr(self.x_extended(m, false), low as u64))
            }
            (_, &[.., Cond(code)]) => return self.conditional(name, d, rest, self.holds(code)),
            (_, &[X(n), Imm(low, _), Imm(width, _)]) => self.bitfield(name, d, self.x(n), low, width)?,
            ("bfc", &[Imm(low, _), Imm(width, _)]) => self.and(self.x(d), !(ones(width) << low)),
            ("rmif", &[Imm(amount, _), Imm(mask, _)]) => {
                let inserted = self.and(self.rotate(Size::D, self.x(d), amount as u64), mask as u64);
                self.set_flags(self.flags_from(self.or(inserted, self.and(self.nzcv(), !mask as u64))));
                return Some(());
            }
            ("setf8" | "setf16", []) => {
                let (value, from) = (self.x(d), if name == "setf8" { Size::B } else { Size::H });
                let overflow = self.field(self.xor(value, self.shr(value, 1)), from.bits() - 1, 1);
                self.set_flags(self.flags_of_result(from, value, self.or(self.shl(self.carry(), 1), overflow)));
                return Some(());
            }
            ("pacga", _) => self.constant(0),
            (_, &[X(n)]) => self.one_source(name, size, self.x(n))?,
            (_, &[X(n), X(m)]) if name.starts_with("crc32") => self.crc(name, n, m),
            (_, &[X(n), X(m)]) => self.product(name, n, m, zero)?,
            (_, &[X(n), X(m), X(a)]) => self.product(name, n, m, a)?,
            _ => return None,
        };
        self.set_x(d, result);
        Some(())
    }

    fn sum(&self, name: &str, size: Size, n: Gpr, m: Operand) -> Option<Value> {
        let (left, right, subtract) = (self.x(n), self.scalar(m)?, name.starts_with("sub"));
        if name.ends_with('s') {
            self.set_flags(self.flags_of_sum(size, left, right, subtract));
        }
        Some(if subtract { self.sub(left, right) } else { self.add(left, right) })
    }

    fn sum_with_carry(&self, name: &str, size: Size, left: Value, right: Value) -> Value {
        let sum = self.add(self.add(left, right), self.carry());
        if name.ends_with('s') {
            let carries = self.or(self.and(left, right), self.and(self.or(left, right), self.not(sum)));
            let overflows = self.and(self.xor(left, sum), self.xor(right, sum));
            let [carry, overflow] = [carries, overflows].map(|bits| self.field(bits, size.bits() - 1, 1));
            self.set_flags(self.flags_of_result(size, sum, self.or(self.shl(carry, 1), overflow)));
        }
        sum
    }

    fn logical(&self, name: &str, n: Gpr, m: Operand) -> Option<Value> {
        let (left, right) = (self.x(n), self.scalar(m)?);
        let right = if matches!(name, "bic" | "bics" | "orn" | "eon") { self.not(right) } else { right };
        let result = match name {
            "orr" | "orn" => self.or(left, right),
            "eor" | "eon" => self.xor(left, right),
            _ => self.and(left, right),
        };
        if name.ends_with('s') {
            self.set_flags(self.flags_of_result(n.size, result, 0));
        }
        Some(result)
    }

    fn shift(&self, name: &str, n: Gpr, amount: Value) -> Value {
        let amount = if n.size == Size::D { amount } else { self.and(amount, 31) };
        match name {
            "lsl" => self.shl(self.x(n), amount),
            "lsr" => self.shr(self.x_extended(n, false), amount),
            "asr" => self.sar(self.x_extended(n, true), amount),
            _ => self.rotate(n.size, self.x(n), amount),
        }
    }

    fn bitfield(&self, name: &str, d: Gpr, source: Value, low: i64, width: i64) -> Option<Value> {
        let extracted = || self.field(source, low as u32, width as u32);
        let positioned = || self.shl(self.and(source, ones(width)), low as u64);
        Some(match name {
            "ubfx" => extracted(),
            "ubfiz" => positioned(),
            "sbfx" => self.sar(self.shl(source, (64 - low - width) as u64), (64 - width) as u64),
            "sbfiz" => self.sar(self.shl(source, (64 - width) as u64), (64 - low - width) as u64),
            "bfi" => self.or(self.and(self.x(d), !(ones(width) << low)), positioned()),
            "bfxil" => self.or(self.and(self.x(d), !ones(width)), extracted()),
            _ => return None,
        })
    }

    fn conditional(&self, name: &str, d: Gpr, operands: &[Operand], holds: Value) -> Option<()> {
        let changed = |value: Value| match name {
            "csinc" | "cinc" => self.add(value, 1),
            "csinv" | "cinv" => self.not(value),
            "csneg" | "cneg" => self.sub(0, value),
            _ => value,
        };
        let result = match (name, operands) {
            ("ccmp" | "ccmn", &[m, Imm(otherwise, _), _]) => {
                let flags = self.flags_of_sum(d.size, self.x(d), self.scalar(m)?, name == "ccmp");
                self.set_flags_if(holds, flags, otherwise as u64);
                return Some(());
            }
            ("cset", _) => holds,
            ("csetm", _) => self.sub(0, holds),
            (_, &[X(n), X(m), _]) => self.select(holds, self.x(n), changed(self.x(m))),
            (_, &[X(n), _]) => self.select(holds, changed(self.x(n)), self.x(n)),
            _ => return None,
        };
        self.set_x(d, result);
        Some(())
    }

    fn one_source(&self, name: &str, size: Size, value: Value) -> Option<Value> {
        let unused = u64::from(64 - size.bits());
        let leading_zeros = |value| self.sub(self.unary(UnaryOp::LeadingZeros, self.zero_extend(value, size)), unused);
        const LOW_BYTES: u64 = 0x00ff_00ff_00ff_00ff;
        Some(match name {
            "sxtb" | "uxtb" => self.extend(value, Size::B, name == "sxtb"),
            "sxth" | "uxth" => self.extend(value, Size::H, name == "sxth"),
            "sxtw" => self.sign_extend(value, Size::S),
            "clz" => leading_zeros(value),
            "cls" => self.sub(leading_zeros(self.xor(value, self.sar(self.sign_extend(value, size), 1))), 1),
            "rbit" => self.shr(self.unary(UnaryOp::ReverseBits, value), unused),
            "rev" => self.shr(self.unary(UnaryOp::SwapBytes, value), unused),
            "rev32" => self.rotate(Size::D, self.unary(UnaryOp::SwapBytes, value), 32),
            "rev16" => self.or(self.shl(self.and(value, LOW_BYTES), 8), self.and(self.shr(value, 8), LOW_BYTES)),
            _ => return None,
        })
    }

    fn product(&self, name: &str, n: Gpr, m: Gpr, addend: Gpr) -> Option<Value> {
        let signed = name.starts_with('s');
        let extended = |op| self.binary(op, self.x_extended(n, signed), self.x_extended(m, signed));
        self.class(if name.ends_with("div") { Class::Divide } else { Class::Multiply });
        Some(match name {
            "sdiv" => extended(BinaryOp::DivSigned),
            "udiv" => extended(BinaryOp::DivUnsigned),
            "smulh" => extended(BinaryOp::MulHighSigned),
            "umulh" => extended(BinaryOp::MulHighUnsigned),
            "mul" | "madd" => self.add(self.x(addend), self.mul(self.x(n), self.x(m))),
            "mneg" | "msub" => self.sub(self.x(addend), self.mul(self.x(n), self.x(m))),
            "smull" | "umull" | "smaddl" | "umaddl" => self.add(self.x(addend), extended(BinaryOp::Mul)),
            "smnegl" | "umnegl" | "smsubl" | "umsubl" => self.sub(self.x(addend), extended(BinaryOp::Mul)),
            _ => return None,
        })
    }

    fn crc(&self, name: &str, n: Gpr, m: Gpr) -> Value {
        static IEEE: [u32; 256] = crc_table(0x04c1_1db7);
        static CASTAGNOLI: [u32; 256] = crc_table(0x1edc_6f41);
        let table = if name.starts_with("crc32c") { &CASTAGNOLI } else { &IEEE };
        let bytes = 1 << (self.word >> 10 & 3);
        self.class(Class::Multiply);
        let kernel = isa_core::Kernel::new(move |_, crc, data: u64| {
            let step = |crc: u32, byte: &u8| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)];
            u64::from(data.to_le_bytes()[..bytes].iter().fold(crc as u32, step))
        });
        self.call(kernel, self.x(n), self.x(m))
    }

    pub fn is_zero(&self, value: Value) -> Value {
        self.compare(value, Relation::Equal, 0)
    }
}

/// The remainder of each byte, with bits reflected.
const fn crc_table(polynomial: u32) -> [u32; 256] {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 256 * 8 {
        let crc = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = crc >> 1 ^ if crc & 1 == 1 { polynomial.reverse_bits() } else { 0 };
        step += 1;
    }
    table
}
