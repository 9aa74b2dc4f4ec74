//! What a kernel does, in terms that let a compiler do it in line instead.

use crate::float::Float;
use crate::{IntOp, Loc, Size};

/// What a kernel does when every lane is active. The kernel itself remains the definition.
#[derive(Clone, Debug)]
pub struct Shape {
    pub op: InlineOp,
    pub size: Size,
    pub to: Loc,
    pub operands: [Operand; 3],
    pub bytes: u32,
    /// Every lane is active when `vl` has this value.
    pub vl: Option<u64>,
    /// Every lane is active when the first word of a predicate passes this test.
    pub predicate: Option<WordTest>,
    /// If that word has a bit for each lane, how far apart those are. A lane whose bit is clear keeps its value.
    pub spacing: Option<Size>,
    /// The kernel's second scalar is added to the places that lie in ZA.
    pub is_displaced: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WordTest {
    pub at: Loc,
    pub mask: u64,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Vector(Loc),
    /// The kernel's first scalar, in every lane.
    Scalar,
    Unused,
}

/// Operations that hosts may have instructions for. The operands are `a`, `b` and `c`.
#[derive(Clone, Debug)]
pub enum InlineOp {
    Int {
        op: IntOp,
        signed: bool,
    },
    Float(Float),
    /// Loads from the address in the first scalar. Inactive lanes may be zeroed instead of kept.
    Load {
        zeroes: bool,
    },
    /// Loads structures of this many fields, each field into a part of the result.
    LoadFields(usize),
    /// Stores structures whose fields come from these vectors.
    StoreFields(Vec<Loc>),
    /// The first scalar, plus the second for each lane before.
    Ramp,
    /// Makes lanes of all ones or all zeros from the bits of a word.
    Expand {
        from: Loc,
        spacing: Size,
    },
    /// Makes a word from the lanes of `a`. The bits that `governing` leaves out are kept or cleared.
    Pack {
        spacing: Size,
        governing: Option<Loc>,
        keeps: bool,
    },
    /// Loads one element from there into every lane.
    LoadRepeated,
    /// Looks the lanes of `a` up in this many blocks of a table at `b`. An index beyond them gives zero.
    Lookup(usize),
    /// Stores `a` at the address in the first scalar.
    Store,
    /// For each 16 bytes of the result, the places they come from and the byte that each takes (0x80 for none).
    Shuffle(Vec<Vec<(Loc, [u8; 16])>>),
    /// Extends or truncates the packed elements of `a`.
    Resize {
        from: Size,
        signed: bool,
    },
}
