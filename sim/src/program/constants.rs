//! Follows constants through instructions in the order that they lie in, to learn which addresses they touch.

use std::ops::Range;

use isa::{Instruction, Op, Reg, Size, Value};

pub struct Constants<F> {
    pub registers: [Option<u64>; Reg::COUNT],
    /// The 64 bits at an address, if they can be known.
    word_at: F,
}

impl<F: Fn(u64) -> Option<u64>> Constants<F> {
    pub fn new(word_at: F) -> Constants<F> {
        Constants { registers: [None; Reg::COUNT], word_at }
    }

    /// Returns the bytes that the instruction loads or stores, if their address is a constant.
    pub fn step(&mut self, instruction: &Instruction) -> Option<Range<u64>> {
        let (mut values, mut touched) = (Vec::<Option<u64>>::new(), None);
        for op in &instruction.ops {
            let get = |value: Value| values[value.index()];
            if let Op::Load(size, address) | Op::Store { size, address, .. } = *op {
                touched = get(address).map(|start| start..start.wrapping_add(size.bytes() as u64));
            }
            let value = match *op {
                Op::Const(constant) => Some(constant),
                Op::Get(reg) => self.registers[reg.index()],
                Op::Unary(op, value) => get(value).map(|value| op.apply(value)),
                Op::Binary(op, left, right) => get(left).zip(get(right)).map(|(left, right)| op.apply(left, right)),
                Op::Load(Size::D, address) => get(address).and_then(&self.word_at),
                Op::Set(reg, value) => std::mem::replace(&mut self.registers[reg.index()], get(value)),
                _ => None,
            };
            values.push(value);
        }
        touched
    }
}
