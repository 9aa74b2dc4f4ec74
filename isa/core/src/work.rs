//! What a timing model needs to know of an instruction, beyond its [`Class`].

use crate::{Class, Instruction, Op, Reg, Size, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    pub subclass: Option<Subclass>,
    /// The width of the elements, or of the scalar.
    pub element: Size,
    /// The length of the longest vector operand, at the largest `vl`.
    pub bytes: u16,
    /// It handles only the first `vl` elements.
    pub follows_vl: bool,
    pub is_streaming: bool,
    /// It goes to the SME unit, and is not executed by the core.
    pub is_offloaded: bool,
    pub accumulator: Accumulator,
}

impl Work {
    pub const SCALAR: Work = Work {
        subclass: None,
        element: Size::D,
        bytes: 0,
        follows_vl: false,
        is_streaming: false,
        is_offloaded: false,
        accumulator: Accumulator::None,
    };
}

/// What an instruction adds its result to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulator {
    None,
    /// The vector registers that it writes.
    Destination,
    /// A bit for each 64-bit tile of ZA.
    Tiles(u8),
    /// One of the groups of ZA vectors that an index register can select.
    Group {
        index: Reg,
        number: u8,
    },
}

/// Instructions that some CPU runs at another speed than the rest of their class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, enum_map::Enum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subclass {
    FloatMultiply,
    FloatMultiplyAdd,
    /// Scalar moves, comparisons and conversions.
    FloatMove,
    SimdFloat,
    SimdMultiply,
    SimdLoad,
    SimdStore,
    /// Bitwise operations, moves, merges and carries.
    VectorLogic,
    /// MOVPRFX, which a core may fuse with the next instruction.
    VectorPrefix,
    VectorShift,
    VectorMultiply,
    VectorFloatDot,
    VectorFloatMinMax,
    VectorCompare,
    VectorWiden,
    VectorNarrow,
    /// Extensions, conversions, estimates, sign injection and element numbers.
    VectorConvert,
    VectorFloatDivide,
    /// A slide by a distance in a register.
    VectorVariableSlide,
    VectorGather,
    /// `vrgatherei16` on bytes, whose indices take twice as many registers as its data.
    VectorWideGather,
    VectorCompress,
    VectorFloatReduce,
    VectorOrderedSum,
    VectorToScalar,
    ScalarToVector,
    MaskToScalar,
    /// Loads and stores of whole registers.
    VectorReload,
    VectorSpill,
    VectorFirstFaultLoad,
    VectorSegmentLoad,
    VectorSegmentStore,
    VectorIndexedLoad,
    /// Strided and indexed stores.
    VectorScatter,
    /// No lifter gives this: it is the first vector store after a vector load, which a scheduler sees.
    VectorStoreAfterLoad,
    /// A `vsetvl` that takes no length from a register.
    VectorConfigConstant,
    IntegerOuterProduct,
    ZaFloatDot,
    /// Widening arithmetic, which writes two or four ZA vectors for each source.
    ZaDoubleVector,
    ZaQuadVector,
}

/// The memory that an instruction touches. For a gather or a strided access, that is as if it were contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub address: Value,
    /// The most that it can move.
    pub bytes: u32,
    pub is_store: bool,
}

impl Instruction {
    pub fn footprint(&self) -> Option<Footprint> {
        let is_store = matches!(self.class, Class::Store | Class::VectorStore | Class::ZaStore)
            || self.work.subclass == Some(Subclass::VectorScatter);
        let mut accesses = self.ops.iter().filter_map(|op| match *op {
            Op::Load(size, address) | Op::Store { size, address, .. } => Some((address, size.bytes() as u32)),
            Op::LoadVector { bytes, address, .. } | Op::StoreVector { bytes, address, .. } => Some((address, bytes)),
            Op::Kernel(ref kernel, [address, _]) if kernel.can_fault() => Some((address, 0)),
            _ => None,
        });
        let (address, first) = accesses.next()?;
        let bytes = accesses.fold(first, |sum, (_, bytes)| sum + bytes);
        Some(Footprint { address, bytes: if bytes > 0 { bytes } else { self.work.bytes.into() }, is_store })
    }
}
