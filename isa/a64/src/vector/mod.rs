//! Families that AdvSIMD, SVE and SME share. They differ in which lanes take part and where results go, which the
//! callers settle.

mod elementwise;
pub mod float_names;
pub mod products;
pub mod rearrange;
mod resizing;

use isa_core::{Class, Loc, Size};
use isa_lanes::{Lanes, Source};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;

/// Where a lane-by-lane result goes. Accumulating operations also read it.
#[derive(Clone, Copy)]
pub struct Destination {
    pub lanes: Lanes,
    pub at: Loc,
}

impl Destination {
    /// Arithmetic into ZA raises no flags and gives default NaNs.
    fn is_za(self) -> bool {
        self.lanes.displacement.is_some()
    }

    /// The same lanes for an intermediate result.
    fn temporary(self) -> Lanes {
        Lanes { displacement: None, ..self.lanes }
    }
}

pub fn is_float(name: &str) -> bool {
    name.starts_with('f') || name.starts_with("bf")
}

/// The class of a vector operation that its name is enough to tell.
pub fn scalable_class(name: &str) -> Class {
    match name {
        _ if name.contains("div") || name == "fsqrt" => Class::VectorDivide,
        _ if is_float(name) => Class::VectorFloat,
        _ => Class::Vector,
    }
}

impl Lifter<'_> {
    /// An operand as a source of `size` elements. An indexed element is taken from each 128-bit segment.
    pub fn source(&self, name: &str, operand: Operand, size: Size) -> Option<Source> {
        Some(match operand {
            V(vector @ Vector { index: Some(index), .. }) => {
                if vector.bytes.is_some() {
                    return Some(self.lane(self.z(vector), size, index).into());
                }
                let (lanes, from, per_segment) = (Lanes::filling(size, self.vl), self.z(vector), 16 / size.bytes());
                lanes.shuffled(self, |lane| Some(lanes.element(from, lane - lane % per_segment + index))).into()
            }
            V(vector) => self.z(vector).into(),
            Real(value) => self.constant(float_names::format(name, size).encode(value)).into(),
            other => self.scalar(other)?.into(),
        })
    }

    pub fn sources(&self, name: &str, operands: &[Operand], size: Size) -> Option<Vec<Source>> {
        operands.iter().map(|&operand| self.source(name, operand, size)).collect()
    }

    pub fn imm(&self, value: u64) -> Source {
        self.constant(value).into()
    }
}
