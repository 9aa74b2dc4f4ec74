//! RVV 1.0 with Zvfh and Zvbb.

pub mod config;
mod float;
mod integer;
mod mask;
mod memory;
mod operands;
mod permute;

use isa_core::{Class, Illegal};

use crate::lifter::{Lifted, Lifter};
use operands::{Form, Vector};

const LOAD_FP: u32 = 0x07;
const STORE_FP: u32 = 0x27;
const OP_V: u32 = 0x57;

pub fn is_vector(word: u32) -> bool {
    match word & 0x7f {
        LOAD_FP | STORE_FP => matches!(word >> 12 & 7, 0 | 5..=7),
        opcode => opcode == OP_V,
    }
}

/// One arithmetic instruction in all its forms.
struct Row {
    funct6: u32,
    /// A bit for each funct3 that it exists with.
    forms: u8,
    /// Some unary instructions are told apart by the vs1 field.
    selector: Option<u8>,
    lift: fn(Vector) -> Lifted,
}

// The forms, by funct3.
const IVV: u8 = 1 << 0;
const FVV: u8 = 1 << 1;
const MVV: u8 = 1 << 2;
const IVI: u8 = 1 << 3;
const IVX: u8 = 1 << 4;
const FVF: u8 = 1 << 5;
const MVX: u8 = 1 << 6;
const I_VX: u8 = IVV | IVX;
const I_VXI: u8 = IVV | IVX | IVI;
const M_VX: u8 = MVV | MVX;
const F_VF: u8 = FVV | FVF;

/// The name is for the reader.
const fn row(_name: &str, funct6: u32, forms: u8, lift: fn(Vector) -> Lifted) -> Row {
    Row { funct6, forms, selector: None, lift }
}

const fn unary(name: &str, funct6: u32, forms: u8, selector: u8, lift: fn(Vector) -> Lifted) -> Row {
    Row { selector: Some(selector), ..row(name, funct6, forms, lift) }
}

pub fn lift(lifter: &Lifter) -> Lifted {
    let (funct6, form) = (lifter.bits(31, 26), 1 << lifter.bits(14, 12));
    let is_arithmetic = lifter.bits(6, 0) == OP_V;
    let lift = if !is_arithmetic {
        if memory::is_whole_register(lifter) {
            return memory::whole_registers(lifter);
        }
        memory::lift
    } else if lifter.bits(14, 12) == 7 {
        return lifter.configure();
    } else {
        let matches = |row: &&Row| {
            row.funct6 == funct6 && row.forms & form != 0 && row.selector.is_none_or(|vs1| vs1 == lifter.rs1())
        };
        [integer::ROWS, float::ROWS, mask::ROWS, permute::ROWS]
            .into_iter()
            .flatten()
            .find(matches)
            .ok_or(Illegal::Undefined)?
            .lift
    };
    let Some(vtype) = lifter.vtype()? else {
        lifter.retry_with_known_mode();
        return Ok(());
    };
    let form = match form {
        _ if !is_arithmetic => Form::Vector,
        IVX | MVX => Form::Integer,
        IVI => Form::Immediate,
        FVF => Form::Float,
        _ => Form::Vector,
    };
    let is_float = is_arithmetic && matches!(lifter.bits(14, 12), 1 | 5);
    if is_float {
        lifter.require_valid_frm();
    }
    lifter.class(if is_float { Class::VectorFloat } else { Class::Vector });
    lift(Vector::new(lifter, vtype, form))?;
    lifter.clear_vstart();
    Ok(())
}
