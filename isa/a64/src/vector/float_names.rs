//! The floating-point operation behind a mnemonic, whichever registers it is used on.

use isa_core::Size;
use isa_core::float::{Float, FloatOp, Format, Rounding};

pub fn format(name: &str, size: Size) -> Format {
    if name.starts_with("bf") && size == Size::H { Format::BFloat } else { Format::of(size) }
}

fn rounding(letter: &str) -> Option<Rounding> {
    Some(match letter {
        "n" => Rounding::NearestEven,
        "p" => Rounding::Up,
        "m" => Rounding::Down,
        "z" => Rounding::TowardZero,
        "a" => Rounding::NearestAway,
        _ => return None,
    })
}

pub fn float_op(name: &str, format: Format) -> Option<Float> {
    if let Some(kind) = name.strip_prefix("frint") {
        let (op, letter) = match kind.split_at(kind.len() - 1) {
            ("32", letter) => (FloatOp::RoundInto(Size::S), letter),
            ("64", letter) => (FloatOp::RoundInto(Size::D), letter),
            (_, letter) => (FloatOp::Round { exact: letter == "x" }, letter),
        };
        return Some(op.on(format).rounded(rounding(letter)));
    }
    let op = match name.trim_prefix('b') {
        "fadd" => FloatOp::Add,
        "fsub" => FloatOp::Sub,
        "fmul" => FloatOp::Mul,
        "fmulx" => FloatOp::MulExtended,
        "fdiv" => FloatOp::Div,
        "fsqrt" => FloatOp::Sqrt,
        "fmin" => FloatOp::Min,
        "fmax" => FloatOp::Max,
        "fminnm" => FloatOp::MinNumber,
        "fmaxnm" => FloatOp::MaxNumber,
        "fscale" => FloatOp::Scale,
        "flogb" => FloatOp::LogB,
        "frecpe" => FloatOp::ReciprocalEstimate(8),
        "frecps" => FloatOp::ReciprocalStep,
        "frecpx" => FloatOp::ReciprocalExponent,
        "frsqrte" => FloatOp::ReciprocalSqrtEstimate(8),
        "frsqrts" => FloatOp::ReciprocalSqrtStep,
        "fcmeq" => FloatOp::EQUAL,
        "fcmne" => FloatOp::NOT_EQUAL,
        "fcmuo" => FloatOp::UNORDERED,
        "fcmlt" => FloatOp::LESS,
        "fcmle" => FloatOp::LESS_OR_EQUAL,
        "fcmgt" => FloatOp::GREATER,
        "fcmge" => FloatOp::GREATER_OR_EQUAL,
        _ => return None,
    };
    Some(op.on(format))
}

pub fn conversion(name: &str, to: Size, from: Size, fraction_bits: u8) -> Option<Float> {
    Some(match name {
        "scvtf" | "ucvtf" => FloatOp::FromInt { size: from, signed: name == "scvtf", fraction_bits }.on(Format::of(to)),
        "fcvt" | "fcvtn" | "fcvtl" => FloatOp::Convert(Format::of(to)).on(Format::of(from)),
        "bfcvt" | "bfcvtn" => FloatOp::Convert(Format::BFloat).on(Format::Single),
        "fcvtx" | "fcvtxn" => FloatOp::Convert(Format::Single).on(Format::Double).rounded(Some(Rounding::Odd)),
        _ => {
            let (letter, sign) = name.strip_prefix("fcvt")?.split_at_checked(1)?;
            let signed = ["u", "s"].iter().position(|&letter| letter == sign)? == 1;
            FloatOp::ToInt { size: to, signed, fraction_bits }.on(Format::of(from)).rounded(Some(rounding(letter)?))
        }
    })
}
