//! Builds the operations of one instruction.

use std::cell::{Cell, RefCell};

use crate::float::Float;
use crate::{
    BinaryOp, CHUNK, Class, Condition, Cpu, Flow, Illegal, Instruction, Kernel, Loc, Mode, Op, Outcome, Reg, Register,
    Relation, Signal, Size, Transfer, UnaryOp, Value, VectorSet, Work,
};

/// Every method takes `&self`, so that calls nest as the specifications' expressions do.
pub struct Builder {
    instruction: RefCell<Instruction>,
    free_scratch: Cell<Loc>,
}

/// A value, or a constant that stands for one.
pub trait Input: Copy {
    fn value(self, builder: &Builder) -> Value;
}

impl Input for Value {
    fn value(self, _: &Builder) -> Value {
        self
    }
}

impl Input for u64 {
    fn value(self, builder: &Builder) -> Value {
        builder.constant(self)
    }
}

macro_rules! binary_methods {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&self, left: impl Input, right: impl Input) -> Value {
            self.binary(BinaryOp::$op, left, right)
        }
    )*};
}

impl Builder {
    pub fn new(address: u64, word: u32, length: u8, mode: Mode) -> Builder {
        let instruction = Instruction {
            address,
            word,
            length,
            ops: Vec::with_capacity(32),
            flow: Flow::Next,
            next_mode: mode,
            class: Class::Integer,
            repeats: 1,
            work: Work::SCALAR,
            reads: VectorSet::default(),
            writes: VectorSet::default(),
            transfers: Vec::new(),
        };
        Builder { instruction: RefCell::new(instruction), free_scratch: Cell::new(Loc::SCRATCH) }
    }

    pub fn finish(self) -> Instruction {
        let mut instruction = self.instruction.into_inner();
        // Touching fresh memory is a third of the cost of lifting. `shrink_to_fit` would leave the room where it is.
        instruction.ops = instruction.ops.split_off(0);
        instruction
    }

    pub fn flow(&self, flow: Flow) {
        self.instruction.borrow_mut().flow = flow;
    }

    /// Makes this a stand-in that has the same instruction lifted again, once the mode has been read from the state.
    pub fn retry_with_known_mode(&self) {
        self.instruction.borrow_mut().length = 0;
        self.flow(Flow::Redispatch);
    }

    pub fn next_mode(&self, mode: Mode) {
        self.instruction.borrow_mut().next_mode = mode;
    }

    pub fn class(&self, class: Class) {
        self.instruction.borrow_mut().class = class;
    }

    pub fn current_class(&self) -> Class {
        self.instruction.borrow().class
    }

    pub fn repeats(&self, repeats: usize) {
        self.instruction.borrow_mut().repeats = repeats as u16;
    }

    pub fn reads(&self, registers: VectorSet) {
        self.instruction.borrow_mut().reads |= registers;
    }

    pub fn writes(&self, registers: VectorSet) {
        self.instruction.borrow_mut().writes |= registers;
    }

    pub fn transfers(&self, register: Register, address: Value, bytes: usize, is_store: bool) {
        let transfers = &mut self.instruction.borrow_mut().transfers;
        transfers.reserve_exact(1);
        transfers.push(Transfer { register, address, bytes: bytes as u32, is_store });
    }

    /// Room for an intermediate vector.
    pub fn scratch(&self, bytes: usize) -> Loc {
        let end = self.free_scratch.get() + bytes.next_multiple_of(CHUNK);
        assert!(end <= Loc::ZA, "an instruction needs more scratch space than there is");
        self.free_scratch.replace(end)
    }

    pub fn push(&self, op: Op) -> Value {
        self.instruction.borrow_mut().push(op)
    }

    pub fn constant(&self, value: u64) -> Value {
        self.push(Op::Const(value))
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        if let Op::Const(constant) = self.instruction.borrow().ops[value.index()] { Some(constant) } else { None }
    }

    pub fn get(&self, reg: Reg) -> Value {
        self.push(Op::Get(reg))
    }

    pub fn set(&self, reg: Reg, value: impl Input) {
        self.push(Op::Set(reg, value.value(self)));
    }

    pub fn unary(&self, op: UnaryOp, value: Value) -> Value {
        match (op, self.known(value)) {
            (UnaryOp::ZeroExtend(Size::D) | UnaryOp::SignExtend(Size::D), _) => value,
            (_, Some(constant)) => self.constant(op.apply(constant)),
            _ => self.push(Op::Unary(op, value)),
        }
    }

    pub fn zero_extend(&self, value: Value, from: Size) -> Value {
        self.unary(UnaryOp::ZeroExtend(from), value)
    }

    pub fn sign_extend(&self, value: Value, from: Size) -> Value {
        self.unary(UnaryOp::SignExtend(from), value)
    }

    pub fn extend(&self, value: Value, from: Size, signed: bool) -> Value {
        if signed { self.sign_extend(value, from) } else { self.zero_extend(value, from) }
    }

    pub fn binary(&self, op: BinaryOp, left: impl Input, right: impl Input) -> Value {
        use BinaryOp::*;
        let (left, right) = (left.value(self), right.value(self));
        match (op, self.known(left), self.known(right)) {
            (_, Some(left), Some(right)) => self.constant(op.apply(left, right)),
            (Add | Sub | Or | Xor | Shl | Shr | Sar | Rotate, _, Some(0)) => left,
            (Add | Or | Xor, Some(0), _) => right,
            _ => self.push(Op::Binary(op, left, right)),
        }
    }

    binary_methods!(add: Add, sub: Sub, mul: Mul, and: And, or: Or, xor: Xor, shl: Shl, shr: Shr, sar: Sar);

    pub fn not(&self, value: Value) -> Value {
        self.xor(value, u64::MAX)
    }

    /// `width` bits of `value`, from bit `low` up.
    pub fn field(&self, value: Value, low: u32, width: u32) -> Value {
        self.and(self.shr(value, u64::from(low)), u64::MAX >> (64 - width))
    }

    /// A value whose low `count` bits are set. The count is signed, and may lie outside 0 to 64.
    pub fn low_bits(&self, count: Value) -> Value {
        let some = self.sub(self.shl(1, self.prefer(count, Relation::Greater, 0)), 1);
        self.select(self.compare(count, Relation::Less, 64), some, u64::MAX)
    }

    pub fn compare(&self, left: impl Input, relation: Relation, right: impl Input) -> Value {
        let (left, right) = (left.value(self), right.value(self));
        match self.known(left).zip(self.known(right)) {
            Some((left, right)) => self.constant(relation.holds(left, right).into()),
            None => self.push(Op::Compare(relation, left, right)),
        }
    }

    pub fn select(&self, condition: Value, if_true: impl Input, if_false: impl Input) -> Value {
        match self.known(condition) {
            Some(0) => if_false.value(self),
            Some(_) => if_true.value(self),
            None => self.push(Op::Select(condition, if_true.value(self), if_false.value(self))),
        }
    }

    /// `left` if it stands in `relation` to `right`, else `right`: a minimum or a maximum.
    pub fn prefer(&self, left: Value, relation: Relation, right: impl Input) -> Value {
        let right = right.value(self);
        self.select(self.compare(left, relation, right), left, right)
    }

    pub fn test(&self, condition: Condition) -> Value {
        self.push(Op::Test(condition))
    }

    pub fn load(&self, size: Size, address: Value) -> Value {
        self.push(Op::Load(size, address))
    }

    pub fn store(&self, size: Size, address: Value, value: Value) {
        self.push(Op::Store { size, address, value });
    }

    pub fn lane(&self, vector: Loc, size: Size, index: usize) -> Value {
        self.push(Op::GetLane(vector + index * size.bytes(), size))
    }

    pub fn set_lane(&self, vector: Loc, size: Size, index: usize, value: impl Input) {
        self.push(Op::SetLane(vector + index * size.bytes(), size, value.value(self)));
    }

    pub fn copy(&self, to: Loc, from: Loc, bytes: usize) {
        if to != from && bytes > 0 {
            self.push(Op::Copy { to, from, bytes: bytes as u32 });
        }
    }

    /// A copy that later writes to the original cannot change.
    pub fn snapshot(&self, from: Loc, bytes: usize) -> Loc {
        let to = self.scratch(bytes);
        self.copy(to, from, bytes);
        to
    }

    /// Repeats the low element of `value`.
    pub fn splat(&self, to: Loc, bytes: usize, size: Size, value: impl Input) {
        let element = self.zero_extend(value.value(self), size);
        let pattern = if size == Size::D { element } else { self.mul(element, size.replicate(1)) };
        self.push(Op::Fill { to, bytes: bytes as u32, pattern });
    }

    pub fn clear(&self, to: Loc, bytes: usize) {
        if bytes > 0 {
            self.splat(to, bytes, Size::D, 0);
        }
    }

    pub fn load_vector(&self, to: Loc, bytes: usize, address: Value) {
        self.push(Op::LoadVector { to, bytes: bytes as u32, address });
    }

    pub fn store_vector(&self, from: Loc, bytes: usize, address: Value) {
        self.push(Op::StoreVector { from, bytes: bytes as u32, address });
    }

    pub fn float(&self, float: Float, operands: &[Value]) -> Value {
        self.push(Op::Float(float, std::array::from_fn(|index| *operands.get(index).unwrap_or(&operands[0]))))
    }

    pub fn call(&self, kernel: Kernel, x: impl Input, y: impl Input) -> Value {
        self.push(Op::Kernel(Box::new(kernel), [x.value(self), y.value(self)]))
    }

    /// Runs `body` on the processor state and one scalar when the instruction executes.
    pub fn run_with<R: Outcome>(
        &self,
        x: impl Input,
        body: impl Fn(&mut Cpu, u64) -> R + Send + Sync + 'static,
    ) -> Value {
        self.call(Kernel::new(move |cpu, x, _| body(cpu, x)), x, 0)
    }

    pub fn run<R: Outcome>(&self, body: impl Fn(&mut Cpu) -> R + Send + Sync + 'static) -> Value {
        self.run_with(0, move |cpu, _| body(cpu))
    }

    pub fn trap_if(&self, condition: Value, reason: Illegal) {
        self.push(Op::TrapIf(condition, reason));
    }

    pub fn signal(&self, signal: Signal, value: impl Input) {
        self.push(Op::Signal(signal, value.value(self)));
    }
}
