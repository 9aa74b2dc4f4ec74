//! Interleaving, and operations across the lanes of a vector.

use isa_core::float::Format;
use isa_core::{Loc, Size, Value};
use isa_lanes::{Lanes, Reduction};

use super::float_names::{float_op, format};
use crate::lifter::Lifter;

/// For ZIP, UZP and TRN on `count` elements: the source, and the element of it, that each result takes.
pub fn interleaving(name: &str, count: usize) -> Option<impl Fn(usize) -> (usize, usize)> {
    let part = usize::from(name.ends_with('2'));
    let pick: fn(usize, usize, usize) -> (usize, usize) = match name.get(..3)? {
        "zip" => |lane, count, part| (lane % 2, part * count / 2 + lane / 2),
        "uzp" => |lane, count, part| ((2 * lane + part) / count, (2 * lane + part) % count),
        "trn" => |lane, _, part| (lane % 2, (lane & !1) + part),
        _ => return None,
    };
    Some(move |lane| pick(lane, count, part))
}

impl Lifter<'_> {
    /// Interleaves two vectors into scratch space, within segments of `count` elements.
    pub fn interleave(&self, name: &str, lanes: Lanes, count: usize, sources: [Loc; 2]) -> Option<Loc> {
        let pick = interleaving(name, count)?;
        Some(lanes.shuffled(self, |lane| {
            let (source, element) = pick(lane % count);
            Some(lanes.element(sources[source], lane - lane % count + element))
        }))
    }

    /// Reverses the elements within each group of `bytes`, into scratch space.
    pub fn reversed(&self, lanes: Lanes, bytes: usize, from: Loc) -> Loc {
        lanes.shuffled(self, |lane| Some(lanes.element(from, lane ^ (bytes / lanes.size.bytes() - 1))))
    }

    /// Reduces the active lanes. `root` is the mnemonic without its final `v`.
    pub fn across(&self, root: &str, lanes: Lanes, from: Loc) -> Option<Value> {
        let reduction = match root {
            "add" | "sadd" | "uadd" | "saddl" | "uaddl" => Reduction::Sum,
            "and" => Reduction::And,
            "or" => Reduction::Or,
            "eor" => Reduction::Xor,
            "smin" | "umin" => Reduction::Min,
            "smax" | "umax" => Reduction::Max,
            _ => {
                let float = float_op(root, format(root, lanes.size))?;
                return Some(lanes.reduce_in_pairs(self, float, identity(root, lanes.size), from));
            }
        };
        Some(lanes.signed(root.starts_with('s')).reduce(self, reduction, from))
    }

    /// Reduces the same element of every 128-bit segment, neighbours first, into scratch space.
    pub fn across_segments(&self, root: &str, lanes: Lanes, from: Loc) -> Option<Loc> {
        let (name, segment, active) =
            (if root == "or" { "orr" } else { root }, Lanes::filling(lanes.size, 16), lanes.scratch(self));
        lanes.select(self, active, from.into(), self.imm(identity(root, lanes.size)));
        let mut parts: Vec<Loc> = (0..self.vl).step_by(16).map(|offset| active + offset).collect();
        while parts.len() > 1 {
            let combine = |pair: &[Loc]| self.computed(name, segment, &[pair[0].into(), pair[1].into()]);
            parts = parts.chunks(2).map(combine).collect::<Option<_>>()?;
        }
        parts.pop()
    }
}

/// What an inactive element counts as in a reduction.
fn identity(root: &str, size: Size) -> u64 {
    match root {
        "and" | "umin" => size.ones(),
        "smin" => size.sign_bit() - 1,
        "smax" => size.sign_bit(),
        "fmin" => Format::of(size).infinity(),
        "fmax" => Format::of(size).infinity() | size.sign_bit(),
        "fminnm" | "fmaxnm" => Format::of(size).default_nan(),
        _ => 0,
    }
}
