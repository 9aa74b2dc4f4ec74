//! Vector operations that AdvSIMD, SVE, SME and RVV share.
//!
//! [`Lanes`] says which elements an operation covers, and its methods add kernels to an instruction. A lifter builds
//! wider behaviour by chaining them through scratch space: a widening add is two extensions and an add.

mod active;
mod bfloat;
mod float;
mod integer;
mod map;
mod masks;
mod matches;
mod matrix;
mod memory;
mod permute;
mod reduce;
mod resize;
mod scalar;

pub use isa_core::{FixedRounding, IntOp};
pub use masks::{Bits, Inactive};
pub use matrix::{OuterProduct, Product};
pub use memory::{Addressing, Fields};
pub use permute::shuffle;
pub use reduce::Reduction;

use isa_core::{Cpu, Loc, Reg, Size, Value};

#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    pub size: Size,
    /// The number of elements, or with `follows_vl` the most that there can be.
    pub count: usize,
    pub follows_vl: bool,
    /// Lanes whose bit is clear keep their value and raise nothing.
    pub mask: Option<Bits>,
    pub signed: bool,
    /// Added at run time to every place that lies in ZA: how its vectors are chosen.
    pub displacement: Option<Value>,
}

impl Lanes {
    pub fn new(size: Size, count: usize) -> Lanes {
        Lanes { size, count, follows_vl: false, mask: None, signed: false, displacement: None }
    }

    /// As many elements as fill `bytes`.
    pub fn filling(size: Size, bytes: usize) -> Lanes {
        Lanes::new(size, bytes / size.bytes())
    }

    /// The same elements at another width.
    pub fn sized(self, size: Size) -> Lanes {
        Lanes { size, ..self }
    }

    pub fn signed(self, signed: bool) -> Lanes {
        Lanes { signed, ..self }
    }

    pub fn masked(self, mask: Option<Bits>) -> Lanes {
        Lanes { mask, ..self }
    }

    pub fn unmasked(self) -> Lanes {
        self.masked(None)
    }

    pub fn displaced(self, displacement: Value) -> Lanes {
        Lanes { displacement: Some(displacement), ..self }
    }

    pub fn bytes(self) -> usize {
        self.count << self.size.log2()
    }

    #[inline(always)]
    pub fn live_count(&self, cpu: &Cpu) -> usize {
        if self.follows_vl { cpu[Reg::VL] as usize } else { self.count }
    }

    #[inline(always)]
    pub fn is_active(&self, cpu: &Cpu, index: usize) -> bool {
        self.mask.is_none_or(|mask| mask.get(cpu, index))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Vector(Loc),
    /// The same in every lane.
    Scalar(Value),
}

impl From<Loc> for Source {
    fn from(vector: Loc) -> Source {
        Source::Vector(vector)
    }
}

impl From<Value> for Source {
    fn from(scalar: Value) -> Source {
        Source::Scalar(scalar)
    }
}

/// Runs `$body` with `$T` as the unsigned lane type of a size.
macro_rules! with_size {
    ($size:expr, $T:ident => $body:expr) => {
        $crate::with_types!($size, [u8, u16, u32, u64], $T => $body)
    };
}

/// Runs `$body` with `$T` as the lane type of a size and a signedness.
macro_rules! with_sign {
    ($size:expr, $signed:expr, $T:ident => $body:expr) => {
        if $signed { $crate::with_types!($size, [i8, i16, i32, i64], $T => $body) } else { $crate::with_size!($size, $T => $body) }
    };
}

macro_rules! with_types {
    ($size:expr, [$b:ty, $h:ty, $s:ty, $d:ty], $T:ident => $body:expr) => {
        match $size {
            isa_core::Size::B => {
                type $T = $b;
                $body
            }
            isa_core::Size::H => {
                type $T = $h;
                $body
            }
            isa_core::Size::S => {
                type $T = $s;
                $body
            }
            isa_core::Size::D | isa_core::Size::Q => {
                type $T = $d;
                $body
            }
        }
    };
}
use {with_sign, with_size, with_types};
