//! Describes a lifted instruction to the timing model.

use isa_core::{Accumulator, Class, Instruction, Size, Subclass, VectorSet, Work};

use crate::decode::{Decoded, Group};
use crate::operand::Operand::{self, *};
use crate::vector::is_float;

/// `vl` is the length of a Z register in bytes.
pub fn describe(decoded: &Decoded, lifted: &Instruction, is_streaming: bool, vl: usize) -> Work {
    let (name, operands, class) = (decoded.mnemonic, decoded.operands.as_slice(), lifted.class);
    let (element, bytes) = match operands.first() {
        Some(X(gpr)) => (gpr.size, 0),
        Some(V(vector)) => (vector.size, vector.bytes.unwrap_or(vl) * vector.count),
        Some(&Tile(_, size)) => (size, vl),
        Some(Za(slice)) => (slice.size, vl * slice.count * slice.groups),
        Some(P(predicate)) => (predicate.size, vl),
        _ => (Size::D, 0),
    };
    // A reduction or an extraction takes as long as its source.
    let bytes = if decoded.group == Group::Sve { bytes.max(vl) } else { bytes };
    let uses_vectors = (lifted.reads | lifted.writes).intersects(VectorSet::vectors(0..32));
    let is_offloaded = match class {
        Class::StreamingWrite | Class::ZaZero => false,
        _ => is_streaming && uses_vectors || (lifted.reads | lifted.writes).intersects(VectorSet::ZA | VectorSet::ZT0),
    };
    let (subclass, accumulator) = (subclass(decoded, class), accumulator(name, operands, class));
    Work { subclass, element, bytes: bytes as u16, follows_vl: false, is_streaming, is_offloaded, accumulator }
}

fn accumulates(name: &str) -> bool {
    ["mla", "mls", "dot", "aba", "sra", "adalp", "mad", "msb"].iter().any(|part| name.contains(part))
}

fn subclass(decoded: &Decoded, class: Class) -> Option<Subclass> {
    let (name, operands) = (decoded.mnemonic, decoded.operands.as_slice());
    let multiplies = || ["mul", "mla", "mls", "dot", "mad", "msb"].iter().any(|part| name.contains(part));
    Some(match (class, operands) {
        _ if name == "movprfx" => Subclass::VectorPrefix,
        (Class::Float, [_, _, _, V(_)]) => Subclass::FloatMultiplyAdd,
        (Class::Float, _) if name.ends_with("mul") => Subclass::FloatMultiply,
        (Class::Float, [V(_), V(_), V(_)]) => return None,
        (Class::Float, _) => Subclass::FloatMove,
        (Class::Simd, _) if is_float(name) => Subclass::SimdFloat,
        (Class::Simd, _) if multiplies() => Subclass::SimdMultiply,
        (Class::VectorLoad, _) if decoded.group == Group::AdvSimdMemory => Subclass::SimdLoad,
        (Class::VectorStore, _) if decoded.group == Group::AdvSimdMemory => Subclass::SimdStore,
        (Class::VectorLoad, _) if name == "ldr" => Subclass::VectorReload,
        (Class::VectorStore, _) if name == "str" => Subclass::VectorSpill,
        (Class::VectorElementwise, _) if name.starts_with("st") => Subclass::VectorScatter,
        (Class::VectorElementwise, _) if name == "fadda" => Subclass::VectorOrderedSum,
        (Class::VectorReduce, _) if is_float(name) => Subclass::VectorFloatReduce,
        (Class::VectorDivide, _) if is_float(name) => Subclass::VectorFloatDivide,
        (Class::Predicate | Class::Vector | Class::VectorFloat, [P(_), P(_), V(_), _]) => Subclass::VectorCompare,
        (Class::Vector | Class::VectorPermute, [X(_), .., V(_)]) => Subclass::VectorToScalar,
        (Class::VectorFloat, _) if name.ends_with("dot") => Subclass::VectorFloatDot,
        (Class::Vector, _) if multiplies() => Subclass::VectorMultiply,
        (Class::WideningOuterProduct, _) if !is_float(name) => Subclass::IntegerOuterProduct,
        (Class::ZaVector, _) if is_float(name) && name.ends_with("dot") => Subclass::ZaFloatDot,
        (Class::ZaVector, [Za(slice), ..]) if slice.count == 2 => Subclass::ZaDoubleVector,
        (Class::ZaVector, [Za(slice), ..]) if slice.count == 4 => Subclass::ZaQuadVector,
        _ => return None,
    })
}

fn accumulator(name: &str, operands: &[Operand], class: Class) -> Accumulator {
    match *operands {
        // A tile of narrower elements is made of every second or fourth 64-bit tile.
        [Tile(number, size), ..] => {
            Accumulator::Tiles((usize::from(number)..8).step_by(size.bytes()).map(|tile| 1 << tile).sum())
        }
        [Tiles(mask)] => Accumulator::Tiles(mask),
        [Za(slice), ..] if class == Class::ZaVector => slice.index.reg.map_or(Accumulator::None, |index| {
            Accumulator::Group { index, number: (slice.offset / slice.count) as u8 }
        }),
        [V(_), ..] if class.is_vector() && accumulates(name) => Accumulator::Destination,
        _ => Accumulator::None,
    }
}
