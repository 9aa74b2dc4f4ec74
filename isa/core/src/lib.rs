//! What both instruction sets are lifted to, and the state that the lifted code runs on.

mod builder;
mod cpu;
mod evaluate;
pub mod float;
mod instruction;
mod int_op;
mod ir;
mod kernel;
mod memory;
mod shape;
mod tile_queue;
mod vectors;
mod work;

pub use builder::{Builder, Input};
pub use cpu::{Cpu, Fault, Illegal, Lengths, Oddities, Reg};
pub use evaluate::{Observer, Values, execute};
pub use instruction::{Class, Flow, Instruction, Mode, Register, Target, Transfer, VectorSet};
pub use int_op::{FixedRounding, IntOp};
pub use ir::{BinaryOp, Condition, Op, Relation, Signal, Size, UnaryOp, Value};
pub use kernel::{Kernel, Outcome, SimdKernel, host_vector_bytes};
pub use memory::{Access, Annexed, Memory, PAGE};
pub use shape::{InlineOp, Operand, Shape, WordTest};
pub use tile_queue::{Factor, MOST_STRIPS, STRIP, TileProduct, TileQueue, TileQueues};
pub use vectors::{BLOCK, CHUNK, Chunk, HalfChunk, Lane, Loc, VectorFile};
pub use work::{Accumulator, Footprint, Subclass, Work};
