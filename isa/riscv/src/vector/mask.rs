//! Instructions on mask registers.

use isa_core::{Class, Cpu, Illegal, Kernel};
use isa_lanes::{Bits, Lanes};

use super::operands::{Group, Vector, require};
use super::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("vmandn", 0b011000, MVV, |v| v.logical(|a, b| a & !b)),
    row("vmand",  0b011001, MVV, |v| v.logical(|a, b| a & b)),
    row("vmor",   0b011010, MVV, |v| v.logical(|a, b| a | b)),
    row("vmxor",  0b011011, MVV, |v| v.logical(|a, b| a ^ b)),
    row("vmorn",  0b011100, MVV, |v| v.logical(|a, b| a | !b)),
    row("vmnand", 0b011101, MVV, |v| v.logical(|a, b| !(a & b))),
    row("vmnor",  0b011110, MVV, |v| v.logical(|a, b| !(a | b))),
    row("vmxnor", 0b011111, MVV, |v| v.logical(|a, b| !(a ^ b))),

    unary("vcpop.m", 0b010000, MVV, 0b10000, |v| v.summarise(#[inline(always)] |set, cpu| set.count_active(cpu) as u64)),
    unary("vfirst",  0b010000, MVV, 0b10001, |v| v.summarise(|set, cpu| set.first_active(cpu).map_or(u64::MAX, |first| first as u64))),
    unary("vmsbf",   0b010100, MVV, 0b00001, |v| v.around_first(|set| !set & set.wrapping_sub(1))),
    unary("vmsof",   0b010100, MVV, 0b00010, |v| v.around_first(u64::isolate_lowest_one)),
    unary("vmsif",   0b010100, MVV, 0b00011, |v| v.around_first(|set| set ^ set.wrapping_sub(1))),
    unary("viota",   0b010100, MVV, 0b10000, |v| v.iota()),
    unary("vid",     0b010100, MVV, 0b10001, |v| v.indices()),
];

/// Replaces the active bits of `vd`, a word at a time. `word` gets the byte offset and the active bits.
#[inline(always)]
fn update_words(cpu: &mut Cpu, lanes: Lanes, vd: isa_core::Loc, mut word: impl FnMut(&Cpu, usize, u64) -> u64) {
    for index in 0..lanes.live_count(cpu).div_ceil(64) {
        let active = lanes.mask_word(cpu, index);
        let (new, old) = (word(cpu, 8 * index, active), cpu.vectors.read::<u64>(vd + 8 * index));
        cpu.vectors.write(vd + 8 * index, new & active | old & !active);
    }
}

impl Vector<'_> {
    fn mask_operand(self) -> Group {
        self.class(Class::Predicate);
        self.repeats(1);
        self.source_mask(self.rs2())
    }

    fn logical(self, op: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Lifted {
        (!self.is_masked()).ok_or(Illegal::Undefined)?;
        let (a, b, vd, lanes) =
            (self.mask_operand().at, self.source_mask(self.rs1()).at, self.mask_destination(&[])?, self.body);
        self.run(move |cpu| {
            update_words(cpu, lanes, vd.at, |cpu, at, _| op(cpu.vectors.read(a + at), cpu.vectors.read(b + at)))
        });
        self.fill_tail(vd, self.get(isa_core::Reg::VL));
        Ok(())
    }

    /// The active elements whose bit in vs2 is set.
    fn selected(self) -> Result<Lanes, Illegal> {
        let (vs2, active) = (self.mask_operand().at, self.active);
        self.require_vstart_zero()?;
        if !self.is_masked() {
            return Ok(active.masked(Some(Bits::packed(vs2))));
        }
        let both = self.scratch(self.cpu.vlenb);
        self.run(move |cpu| {
            for index in 0..active.live_count(cpu).div_ceil(64) {
                cpu.vectors
                    .write(both + 8 * index, active.mask_word(cpu, index) & cpu.vectors.read::<u64>(vs2 + 8 * index));
            }
        });
        Ok(active.masked(Some(Bits::packed(both))))
    }

    fn summarise(self, summary: impl Fn(Lanes, &Cpu) -> u64 + Send + Sync + 'static) -> Lifted {
        let selected = self.selected()?;
        self.set_rd(self.call(
            Kernel::vectorized(
                #[inline(always)]
                move |cpu, _, _| summary(selected, cpu),
            ),
            0,
            0,
        ));
        Ok(())
    }

    /// `mark` gives the result for the word that holds the first set bit, and for the empty ones before it.
    fn around_first(self, mark: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Lifted {
        let (vs2, vd, lanes) = (self.mask_operand(), self.mask_destination(&[])?, self.active);
        self.require_vstart_zero()?;
        require(!(vd.overlaps(vs2) || self.is_masked() && self.rd() == 0))?;
        self.run(move |cpu| {
            let mut seen = false;
            update_words(cpu, lanes, vd.at, |cpu, at, active| {
                let set = cpu.vectors.read::<u64>(vs2.at + at) & active;
                let marked = if seen { 0 } else { mark(set) };
                seen |= set != 0;
                marked
            });
        });
        self.fill_agnostic(vd, lanes);
        Ok(())
    }

    fn iota(self) -> Lifted {
        let (selected, vs2) = (self.selected()?, self.source_mask(self.rs2()));
        self.class(Class::Vector);
        self.write(self.sew, &[Some(vs2)], |lanes, vd| lanes.copy(&self, vd, selected.ranks(&self)))
    }

    fn indices(self) -> Lifted {
        (self.rs2() == 0).ok_or(Illegal::Undefined)?;
        self.write(self.sew, &[], |lanes, vd| lanes.ramp(&self, vd, self.constant(0), self.constant(1)))
    }
}
