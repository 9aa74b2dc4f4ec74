//! A lifted instruction: its operations, and the facts that pricing and analysis need.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range};

use crate::{Builder, Fault, Op, Reg, Signal, Value, Work};

/// The state that decides how an instruction is lifted: PSTATE.SM, or `vtype`. Each lifter gives it its meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mode(pub u16);

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    pub word: u32,
    /// Zero for a [`Flow::Redispatch`] that stands in for an instruction whose mode is not known yet.
    pub length: u8,
    pub ops: Vec<Op>,
    pub flow: Flow,
    pub next_mode: Mode,
    pub class: Class,
    /// How many vector registers, tiles' worth of rows or elements it handles; the class says which.
    pub repeats: u16,
    pub work: Work,
    pub reads: VectorSet,
    pub writes: VectorSet,
    pub transfers: Vec<Transfer>,
}

impl Instruction {
    pub fn trap(address: u64, word: u32, mode: Mode, fault: Fault) -> Instruction {
        Instruction { flow: Flow::Trap(fault), ..Builder::new(address, word, 4, mode).finish() }
    }

    pub fn push(&mut self, op: Op) -> Value {
        self.ops.push(op);
        Value(self.ops.len() as u16 - 1)
    }

    pub fn next_address(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }

    pub fn signal(&self) -> Option<(Signal, Value)> {
        self.ops.iter().find_map(|op| if let Op::Signal(signal, value) = *op { Some((signal, value)) } else { None })
    }

    pub fn registers_read(&self) -> impl Iterator<Item = Reg> {
        self.ops.iter().filter_map(|op| if let Op::Get(reg) = *op { Some(reg) } else { None })
    }

    pub fn registers_written(&self) -> impl Iterator<Item = Reg> {
        self.ops.iter().filter_map(|op| if let Op::Set(reg, _) = *op { Some(reg) } else { None })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Branch {
        taken: Value,
        target: u64,
    },
    Jump(Target),
    Call(Target),
    Return(Value),
    SystemCall,
    /// Goes on to the next instruction, in a mode that must be read from the state.
    Redispatch,
    /// Goes on to the next instruction, which sees what the program has written to its code.
    SynchronizeCode,
    Trap(Fault),
}

impl Flow {
    /// The value that decides where execution goes.
    #[inline]
    pub fn operand(self) -> Option<Value> {
        match self {
            Flow::Branch { taken: value, .. }
            | Flow::Jump(Target::Indirect(value))
            | Flow::Call(Target::Indirect(value))
            | Flow::Return(value) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Direct(u64),
    Indirect(Value),
}

/// The kinds of instruction that a CPU model prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, enum_map::Enum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Integer,
    Multiply,
    Divide,
    Load,
    Store,
    Atomic,
    Branch,
    Call,
    Return,
    System,
    Float,
    FloatDivide,
    /// AdvSIMD.
    Simd,
    SimdDivide,
    /// SVE and RVV, per register.
    Vector,
    VectorFloat,
    VectorDivide,
    VectorPermute,
    VectorReduce,
    VectorLoad,
    VectorStore,
    /// Gathers, scatters, strided accesses and ordered sums, per element.
    VectorElementwise,
    Predicate,
    VectorConfig,
    OuterProduct,
    WideningOuterProduct,
    /// Arithmetic into ZA, per vector.
    ZaVector,
    /// Between Z and ZA, per vector.
    ZaMove,
    ZaLoad,
    ZaStore,
    ZaZero,
    /// Writes PSTATE.ZA alone.
    ZaToggle,
    /// Writes PSTATE.SM. The flush of a real change is a cost of its own.
    StreamingWrite,
    /// Reads or writes SVCR or TPIDR2_EL0.
    SmeState,
}

/// Its name in a CPU model.
impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

impl Class {
    /// Whether this is vector or matrix work.
    pub fn is_vector(self) -> bool {
        (Class::Simd as u8..=Class::ZaZero as u8).contains(&(self as u8))
    }
}

/// A set of vector and predicate registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VectorSet(u64);

impl VectorSet {
    pub const ALL: VectorSet = VectorSet(u64::MAX);
    pub const ZA: VectorSet = VectorSet(1 << 62);
    pub const ZT0: VectorSet = VectorSet(1 << 63);

    pub const fn vectors(numbers: Range<u8>) -> VectorSet {
        VectorSet((1 << numbers.end) - (1 << numbers.start))
    }

    pub const fn predicates(numbers: Range<u8>) -> VectorSet {
        VectorSet(Self::vectors(numbers).0 << 32)
    }

    /// Vector registers start at bit 0, and predicates at bit 32.
    pub const fn bits(self) -> u64 {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn union(self, other: VectorSet) -> VectorSet {
        VectorSet(self.0 | other.0)
    }

    pub fn without(self, other: VectorSet) -> VectorSet {
        VectorSet(self.0 & !other.0)
    }

    pub fn intersects(self, other: VectorSet) -> bool {
        self.0 & other.0 != 0
    }

    pub fn contains(self, other: VectorSet) -> bool {
        self & other == other
    }
}

impl BitOr for VectorSet {
    type Output = VectorSet;

    fn bitor(self, other: VectorSet) -> VectorSet {
        self.union(other)
    }
}

impl BitOrAssign for VectorSet {
    fn bitor_assign(&mut self, other: VectorSet) {
        *self = *self | other;
    }
}

impl BitAnd for VectorSet {
    type Output = VectorSet;

    fn bitand(self, other: VectorSet) -> VectorSet {
        VectorSet(self.0 & other.0)
    }
}

/// A register moved to or from contiguous memory, as a spill or a save would be.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub register: Register,
    pub address: Value,
    /// For an access under a predicate or `vl`, the most that it can move.
    pub bytes: u32,
    pub is_store: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Scalar(Reg),
    /// The low bytes of a vector register: a B, H, S, D or Q register.
    Fixed(VectorSet),
    /// Whole scalable registers, or ZT0.
    Whole(VectorSet),
    /// The active elements of scalable registers, with the bytes for each unit of `vl` if that is what bounds them.
    Elements(VectorSet, Option<u32>),
}
