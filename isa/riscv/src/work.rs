//! Describes a lifted instruction to the timing model. The manual's opcode map keeps like instructions together.

use isa_core::Subclass::*;
use isa_core::{Accumulator, Class, Size, Subclass, Work};

use crate::lifter::Lifter;
use crate::vector;

pub fn describe(lifter: &Lifter) -> Work {
    let class = lifter.current_class();
    match class {
        Class::Divide if lifter.bits(3, 3) == 1 => Work { element: Size::S, ..Work::SCALAR },
        Class::Float | Class::FloatDivide => scalar_float(lifter, class),
        Class::VectorConfig => {
            let is_constant = lifter.rs1() == 0 || lifter.bits(31, 30) == 0b11;
            Work { subclass: is_constant.then_some(VectorConfigConstant), ..Work::SCALAR }
        }
        _ if !vector::is_vector(lifter.word) => Work::SCALAR,
        _ if lifter.bits(6, 6) == 0 => vector_memory(lifter),
        _ => vector_arithmetic(lifter),
    }
}

fn scalar_float(lifter: &Lifter, class: Class) -> Work {
    let subclass = match (lifter.bits(4, 4), lifter.bits(31, 27)) {
        _ if class == Class::FloatDivide => None,
        (0, _) => Some(FloatMultiplyAdd),
        (_, 0b00000 | 0b00001) => None,
        (_, 0b00010) => Some(FloatMultiply),
        _ => Some(FloatMove),
    };
    Work { subclass, element: [Size::S, Size::D, Size::H, Size::Q][lifter.bits(26, 25) as usize], ..Work::SCALAR }
}

/// SEW and VLMAX. An instruction that is lifted without a `vtype` does not depend on one, or never runs.
fn shape(lifter: &Lifter) -> (Size, usize) {
    let vtype = lifter.vtype().ok().flatten();
    vtype.map_or((Size::D, 0), |vtype| (vtype.sew, vtype.vlmax(lifter.cpu.vlenb)))
}

fn vector_memory(lifter: &Lifter) -> Work {
    let (is_store, fields, (sew, vlmax)) = (lifter.bits(5, 5) == 1, lifter.bits(31, 29) as usize + 1, shape(lifter));
    let either = |load, store| Some(if is_store { store } else { load });
    let width = Size::from_log2(lifter.bits(13, 12));
    let elements = |subclass, element: Size| {
        let bytes = (fields * vlmax * element.bytes()) as u16;
        Work { subclass, element, bytes, follows_vl: true, ..Work::SCALAR }
    };
    match (lifter.bits(27, 26), lifter.rs2()) {
        (0b00, 0b01000) => {
            let bytes = (fields * lifter.cpu.vlenb) as u16;
            Work { subclass: either(VectorReload, VectorSpill), bytes, ..Work::SCALAR }
        }
        (0b00, 0b01011) => Work { bytes: vlmax.div_ceil(8) as u16, ..Work::SCALAR },
        (0b00, _) if fields > 1 => elements(either(VectorSegmentLoad, VectorSegmentStore), width),
        (0b00, 0b10000) => elements(Some(VectorFirstFaultLoad), width),
        (0b00, _) => elements(None, width),
        (0b10, _) => elements(is_store.then_some(VectorScatter), width),
        _ => elements(either(VectorIndexedLoad, VectorScatter), sew),
    }
}

fn vector_arithmetic(lifter: &Lifter) -> Work {
    let (funct3, funct6, selector) = (lifter.bits(14, 12), lifter.bits(31, 26), lifter.rs1());
    let (element, vlmax) = shape(lifter);
    let (subclass, accumulates) = match funct3 {
        0b011 if funct6 == 0b100111 => {
            let bytes = ((usize::from(selector) + 1) * lifter.cpu.vlenb) as u16;
            return Work { subclass: Some(VectorLogic), bytes, ..Work::SCALAR };
        }
        0b000 if funct6 == 0b001110 && element == Size::B => (Some(VectorWideGather), false),
        0b100 if matches!(funct6, 0b001110 | 0b001111) => (Some(VectorVariableSlide), false),
        0b000 | 0b011 | 0b100 => (opi(funct6, funct3 == 0), false),
        0b010 | 0b110 => (opm(funct6, funct3 == 0b010, selector), matches!(funct6, 0b101001..=0b101111 | 0b111100..)),
        _ => (opf(funct6, funct3 == 0b001, selector), matches!(funct6, 0b101000..=0b101111 | 0b111100..)),
    };
    let widening = if matches!(subclass, Some(VectorWiden | VectorNarrow)) { 2 } else { 1 };
    let bytes = (widening * vlmax * element.bytes()) as u16;
    let accumulator = if accumulates { Accumulator::Destination } else { Accumulator::None };
    Work { subclass, element, bytes, follows_vl: true, accumulator, ..Work::SCALAR }
}

fn opi(funct6: u32, has_vs1: bool) -> Option<Subclass> {
    Some(match funct6 {
        0b000001 | 0b001001..=0b001011 | 0b010000 | 0b010010 | 0b010111 => VectorLogic,
        0b001100 | 0b001110 if has_vs1 => VectorGather,
        0b010001 | 0b010011 | 0b011000..=0b011111 => VectorCompare,
        0b010100 | 0b010101 | 0b100101 | 0b101000..=0b101011 => VectorShift,
        0b100111 => VectorMultiply,
        0b101100..=0b101111 => VectorNarrow,
        0b110101 => VectorWiden,
        _ => return None,
    })
}

fn opm(funct6: u32, has_vs1: bool, selector: u8) -> Option<Subclass> {
    Some(match funct6 {
        0b010000 if !has_vs1 => ScalarToVector,
        0b010000 if selector == 0 => VectorToScalar,
        0b010000 => MaskToScalar,
        0b010010 => VectorConvert,
        0b010100 if selector >= 0b10000 => VectorConvert,
        0b010111 => VectorCompress,
        0b100100..=0b101111 => VectorMultiply,
        0b110000.. => VectorWiden,
        _ => return None,
    })
}

fn opf(funct6: u32, has_vs1: bool, selector: u8) -> Option<Subclass> {
    Some(match funct6 {
        0b000001 | 0b000101 | 0b000111 | 0b110001 => VectorFloatReduce,
        0b000100 | 0b000110 => VectorFloatMinMax,
        0b000011 | 0b110011 => VectorOrderedSum,
        0b010000 if has_vs1 => VectorToScalar,
        0b010000 => ScalarToVector,
        0b010010 if selector >= 0b10000 => VectorNarrow,
        0b010010 if selector >= 0b01000 => VectorWiden,
        0b010011 if selector == 0 => VectorFloatDivide,
        0b001000..=0b001010 | 0b010010 | 0b010011 | 0b010111 => VectorConvert,
        0b011000..=0b011111 => VectorCompare,
        0b100000 | 0b100001 => VectorFloatDivide,
        0b110000.. => VectorWiden,
        _ => return None,
    })
}
