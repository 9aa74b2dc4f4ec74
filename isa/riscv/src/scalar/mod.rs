//! Scalar instructions: a row for each, with its encoding beside its behaviour.

mod control;
pub mod csr;
mod float;
mod integer;
mod memory;

use isa_core::Illegal;

use crate::lifter::{Lifted, Lifter};

pub struct Row {
    mask: u32,
    bits: u32,
    lift: fn(&Lifter) -> Lifted,
}

/// The pattern gives bits 31-20, funct3 and the opcode. A `.` matches either value, and text before a `:` is a name.
const fn row(pattern: &str, lift: fn(&Lifter) -> Lifted) -> Row {
    let (pattern, mut index) = (pattern.as_bytes(), 0);
    while pattern[index] != b':' {
        index += 1;
    }
    let (mut mask, mut bits, mut position) = (0, 0, 32);
    while index + 1 < pattern.len() {
        index += 1;
        if pattern[index] != b' ' {
            // Steps over rs1 and rd.
            position -= if position == 20 || position == 12 { 6 } else { 1 };
            mask |= ((pattern[index] != b'.') as u32) << position;
            bits |= ((pattern[index] == b'1') as u32) << position;
        }
    }
    assert!(position == 0, "a pattern has 22 bits");
    Row { mask, bits, lift }
}

pub fn lift(lifter: &Lifter) -> Lifted {
    let rows = [integer::ROWS, memory::ROWS, control::ROWS, float::ROWS, csr::ROWS];
    let found = rows.into_iter().flatten().find(|row| lifter.word & row.mask == row.bits);
    (found.ok_or(Illegal::Undefined)?.lift)(lifter)
}
