//! Operands, as the assembler syntax shows them.

use isa_core::{Reg, Size, VectorSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    X(Gpr),
    V(Vector),
    P(Predicate),
    /// Any shift is already applied. The second field is its amount.
    Imm(i64, u32),
    Real(f64),
    Label(u64),
    Mem(Address),
    /// A condition code.
    Cond(u8),
    /// A named choice, such as a pattern or a system register, by its encoding.
    Named(u16),
    /// A system operation, such as `zva`.
    Operation(&'static str),
    Za(Slice),
    Tile(u8, Size),
    /// A bit for each 64-bit tile.
    Tiles(u8),
    /// With a byte offset.
    Zt0(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpr {
    /// `None` for the zero register.
    pub reg: Option<Reg>,
    pub size: Size,
    pub modifier: Modifier,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Modifier {
    /// Takes the low bits, extends them and shifts left. A plain register is `Extend(D, false, 0)`.
    Extend {
        from: Size,
        signed: bool,
        shift: u32,
    },
    Lsr(u32),
    Asr(u32),
    Ror(u32),
}

/// A scalar, AdvSIMD or scalable register, or a list of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    pub number: u8,
    pub size: Size,
    /// The bytes that it covers, or `None` for a Z register.
    pub bytes: Option<usize>,
    pub index: Option<usize>,
    pub count: usize,
    pub stride: u8,
}

impl Vector {
    /// Member `index` of a list. A single register stands for every member.
    pub fn member(self, index: usize) -> Vector {
        Vector { number: (self.number + (index % self.count) as u8 * self.stride) % 32, count: 1, ..self }
    }

    pub fn members(self) -> impl Iterator<Item = Vector> + Clone {
        (0..self.count).map(move |index| self.member(index))
    }

    pub fn set(self) -> VectorSet {
        self.members().fold(VectorSet::default(), |set, one| set | VectorSet::vectors(one.number..one.number + 1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predicate {
    pub number: u8,
    pub size: Size,
    pub zeroing: bool,
    /// Holds a count, not a bit for each element.
    pub is_counter: bool,
    pub index: usize,
    pub index_register: Option<Gpr>,
    pub count: usize,
}

impl Predicate {
    pub fn member(self, index: usize) -> Predicate {
        Predicate { number: (self.number + index as u8) % 16, count: 1, ..self }
    }

    pub fn set(self) -> VectorSet {
        VectorSet::predicates(self.number..self.number + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    /// The zero register if the base is a vector.
    pub base: Gpr,
    pub offset: Offset,
    /// The base or the offsets of a gather or scatter.
    pub vector: Option<(Vector, Modifier)>,
    pub writeback: Writeback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offset {
    Bytes(i64),
    /// In units of what the instruction transfers for one register.
    Vectors(i64),
    Register(Gpr),
    /// Only ADR adds two vectors.
    Vector(Vector),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writeback {
    None,
    Before,
    After,
}

/// Slices of a tile, or vectors of the ZA array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub tile: Option<u8>,
    pub vertical: bool,
    pub size: Size,
    pub index: Gpr,
    pub offset: usize,
    /// How many adjacent slices or vectors.
    pub count: usize,
    /// How many such runs, spread evenly over the array.
    pub groups: usize,
}
