//! What can be told of a value from the instructions that made it.

use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Type, Value};
use isa::{BinaryOp, Size};

use super::emit::Emitter;

impl Emitter<'_, '_> {
    pub fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn definition(&self, value: Value) -> Option<InstructionData> {
        let flow = &self.builder.func.dfg;
        flow.value_def(value).inst().map(|instruction| flow.insts[instruction])
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        if let InstructionData::UnaryImm { imm, .. } = self.definition(value)? { Some(imm.bits() as u64) } else { None }
    }

    pub fn is_zero_vector(&self, value: Value) -> bool {
        match self.definition(value) {
            Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }) => self.is_zero_vector(arg),
            Some(InstructionData::UnaryConst { constant_handle, .. }) => {
                self.builder.func.dfg.constants.get(constant_handle).iter().all(|&byte| byte == 0)
            }
            _ => false,
        }
    }

    fn is_comparison(&self, value: Value) -> bool {
        matches!(self.definition(value), Some(InstructionData::IntCompare { .. }))
    }

    /// The fewest bits that are sure to hold a value as an unsigned and as a signed number, looking `depth` steps back.
    pub fn widths(&self, value: Value, depth: u32) -> [u32; 2] {
        let of = |value| if depth > 0 { self.widths(value, depth - 1) } else { [64; 2] };
        let [unsigned, signed] = match self.definition(value) {
            Some(InstructionData::UnaryImm { imm, .. }) => {
                let (bits, sign) = (imm.bits(), imm.bits() >> 63);
                [64 - bits.leading_zeros(), 65 - (bits ^ sign).leading_zeros()]
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) if self.is_comparison(arg) => [1, 64],
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => [self.type_of(arg).bits(), 64],
            Some(InstructionData::Unary { opcode: Opcode::Sextend, arg }) => [64, self.type_of(arg).bits()],
            Some(InstructionData::Load { opcode, .. }) => match opcode {
                Opcode::Uload8 => [8, 64],
                Opcode::Uload16 => [16, 64],
                Opcode::Uload32 => [32, 64],
                Opcode::Sload8 => [64, 8],
                Opcode::Sload16 => [64, 16],
                Opcode::Sload32 => [64, 32],
                _ => [64; 2],
            },
            Some(InstructionData::Binary { opcode, args: [left, right] }) => {
                let (a, b, shift) = (of(left), of(right), self.known(right).map_or(0, |shift| shift as u32 % 64));
                match opcode {
                    Opcode::Band => [a[0].min(b[0]), a[1].max(b[1])],
                    Opcode::Bor | Opcode::Bxor => [a[0].max(b[0]), a[1].max(b[1])],
                    Opcode::Iadd => [a[0].max(b[0]) + 1, a[1].max(b[1]) + 1],
                    Opcode::Ishl if self.known(right).is_some() => [a[0] + shift, 64],
                    Opcode::Ushr => [a[0].saturating_sub(shift), 64],
                    Opcode::Sshr => [64, a[1].saturating_sub(shift).max(1)],
                    _ => [64; 2],
                }
            }
            _ => [64; 2],
        };
        [unsigned.min(64), signed.min(unsigned + 1).min(64)]
    }

    /// The operand of a value's definition, if that is one of these operations.
    pub fn source(&self, value: Value, opcodes: &[Opcode]) -> Option<Value> {
        let InstructionData::Unary { opcode, arg } = self.definition(value)? else { return None };
        opcodes.contains(&opcode).then_some(arg)
    }

    /// One bit of a value, taken from where it came from if the value was put together from parts.
    pub fn bit_of(&mut self, value: Value, bit: u32) -> Value {
        let width = self.widths(value, 3)[0];
        match self.definition(value) {
            _ if width <= bit => return self.constant(0),
            _ if width == 1 => return value,
            Some(InstructionData::Binary { opcode: Opcode::Bor, args }) if width == 2 => {
                let [a, b] = args.map(|part| self.bit_of(part, bit));
                return self.binary(BinaryOp::Or, a, b);
            }
            Some(InstructionData::Binary { opcode: Opcode::Ishl, args }) if self.known(args[1]) == Some(1) => {
                return if bit == 0 { self.constant(0) } else { self.bit_of(args[0], bit - 1) };
            }
            _ => {}
        }
        let shifted = self.ins().ushr_imm_u(value, i64::from(bit));
        self.ins().band_imm_u(shifted, 1)
    }

    /// Splits a value that is known to have some bits set.
    pub fn with_bits_set(&self, value: Value) -> Option<(Value, u64)> {
        let InstructionData::Binary { opcode: Opcode::Bor, args } = self.definition(value)? else { return None };
        Some((args[0], self.known(args[1])?))
    }

    /// The top 32 bits of a value whose others are known to be clear, as the flags of AArch64's narrow operands are.
    pub fn top_half(&mut self, value: Value) -> Option<Value> {
        let low = match (self.definition(value)?, self.known(value)) {
            (_, Some(constant)) if constant as u32 == 0 => self.constant(constant >> 32),
            (InstructionData::Binary { opcode: Opcode::Ishl, args }, _) if self.known(args[1]) == Some(32) => args[0],
            _ => return None,
        };
        Some(self.narrow(low, Size::S))
    }
}
