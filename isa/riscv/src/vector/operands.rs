//! Register groups, the rules on how they may overlap, and which elements an instruction covers.

use std::ops::{Deref, Range};

use isa_core::{Illegal, Loc, Reg, Size, VectorSet};
use isa_lanes::{Bits, Inactive, Lanes, Source};

use super::config::Vtype;
use crate::lifter::{Lifted, Lifter};

/// What the vs1 field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Vector,
    Integer,
    Immediate,
    Float,
}

#[derive(Clone, Copy)]
pub struct Group {
    number: u8,
    /// `None` for a mask.
    size: Option<Size>,
    emul_log2: i32,
    pub at: Loc,
}

impl Group {
    pub fn registers(self) -> Range<u8> {
        self.number..self.number + (1 << self.emul_log2.max(0))
    }

    pub fn set(self) -> VectorSet {
        VectorSet::vectors(self.registers())
    }

    pub fn overlaps(self, other: Group) -> bool {
        self.set().intersects(other.set())
    }

    /// A source of another element size may share only the end of the destination that is written last.
    fn may_replace(self, source: Group) -> bool {
        !self.overlaps(source)
            || self.size == source.size
            || self.size < source.size && self.number == source.number
            || self.size > source.size
                && source.size.is_some()
                && source.emul_log2 >= 0
                && self.registers().end == source.registers().end
    }
}

pub fn require(condition: bool) -> Lifted {
    condition.ok_or(Illegal::VectorOperands)
}

/// A vector instruction that is being lifted under a known `vtype`.
#[derive(Clone, Copy)]
pub struct Vector<'a> {
    lifter: &'a Lifter<'a>,
    pub vtype: Vtype,
    pub form: Form,
    pub sew: Size,
    /// Elements from `vstart` to `vl`, at SEW.
    pub body: Lanes,
    /// Those of the body that the mask, if there is one, selects.
    pub active: Lanes,
}

impl<'a> Deref for Vector<'a> {
    type Target = Lifter<'a>;

    fn deref(&self) -> &Lifter<'a> {
        self.lifter
    }
}

impl Lifter<'_> {
    pub fn register(&self, number: u8) -> Loc {
        Loc::REGISTERS + usize::from(number) * self.cpu.vlenb
    }

    /// The lanes without those below `vstart`.
    pub fn resumed(&self, lanes: Lanes) -> Lanes {
        if !self.resumes_midway() {
            return lanes;
        }
        let at = self.scratch(lanes.count.div_ceil(8));
        self.run(move |cpu| {
            for index in 0..lanes.count {
                cpu.vectors.set_bit(at, index, index as u64 >= cpu[Reg::VSTART] && lanes.is_active(cpu, index));
            }
        });
        lanes.masked(Some(Bits::packed(at)))
    }
}

impl<'a> Vector<'a> {
    pub fn new(lifter: &'a Lifter<'a>, vtype: Vtype, form: Form) -> Vector<'a> {
        let all = Lanes { follows_vl: true, ..Lanes::new(vtype.sew, vtype.vlmax(lifter.cpu.vlenb)) };
        let body = lifter.resumed(all);
        let mut vector = Vector { lifter, vtype, form, sew: vtype.sew, body, active: body };
        lifter.repeats(1 << vtype.lmul_log2.max(0));
        if vector.is_masked() {
            vector.active = lifter.resumed(all.masked(Some(Bits::packed(vector.source_mask(0).at))));
        }
        vector
    }

    pub fn is_masked(&self) -> bool {
        self.bits(25, 25) == 0
    }

    pub fn signed(self) -> Self {
        Vector { body: self.body.signed(true), active: self.active.signed(true), ..self }
    }

    pub fn unmasked(self) -> Self {
        Vector { active: self.body, ..self }
    }

    /// Twice SEW, where that exists.
    pub fn wide(&self) -> Result<Size, Illegal> {
        require(self.sew < Size::D).map(|()| self.sew.doubled())
    }

    pub fn require_vstart_zero(&self) -> Lifted {
        if self.resumes_midway() { Err(Illegal::VectorStart) } else { Ok(()) }
    }

    pub fn group(&self, number: u8, size: Size) -> Result<Group, Illegal> {
        let emul_log2 = self.vtype.lmul_log2 + size.log2() as i32 - self.sew.log2() as i32;
        require((-3..=3).contains(&emul_log2) && number < 32 && number.is_multiple_of(1 << emul_log2.max(0)))?;
        Ok(Group { number, size: Some(size), emul_log2, at: self.register(number) })
    }

    pub fn source(&self, number: u8, size: Size) -> Result<Group, Illegal> {
        self.group(number, size).inspect(|group| self.reads(group.set()))
    }

    pub fn vs2(&self, size: Size) -> Result<Group, Illegal> {
        self.source(self.rs2(), size)
    }

    /// One register, as a mask or for its first element.
    pub fn source_mask(&self, number: u8) -> Group {
        self.reads(VectorSet::vectors(number..number + 1));
        Group { number, size: None, emul_log2: 0, at: self.register(number) }
    }

    /// The operand that the vs1 field gives at SEW, and its group if it is a vector.
    pub fn vs1(&self) -> Result<(Source, Option<Group>), Illegal> {
        let scalar = match self.form {
            Form::Vector => return self.source(self.rs1(), self.sew).map(|group| (group.at.into(), Some(group))),
            Form::Integer => self.x(self.rs1()),
            Form::Immediate => self.constant((i64::from(self.rs1()) << 59 >> 59) as u64),
            Form::Float => self.f(self.rs1(), self.float_size(self.sew)?),
        };
        Ok((scalar.into(), None))
    }

    pub fn float_size(&self, size: Size) -> Result<Size, Illegal> {
        require(size != Size::B).map(|()| size)
    }

    /// Checks vd against the sources, lets `write` fill its active elements, and settles the agnostic ones.
    pub fn write(&self, size: Size, sources: &[Option<Group>], write: impl FnOnce(Lanes, Loc)) -> Lifted {
        let vd = self.destination(self.rd(), size, sources)?;
        write(self.active.sized(size), vd.at);
        self.fill_agnostic(vd, self.active);
        Ok(())
    }

    pub fn destination(&self, number: u8, size: Size, sources: &[Option<Group>]) -> Result<Group, Illegal> {
        let vd = self.group(number, size)?;
        require(sources.iter().flatten().all(|&source| vd.may_replace(source)) && !(self.is_masked() && number == 0))?;
        self.writes(vd.set());
        self.repeats(
            sources.iter().flatten().fold(vd.registers().len(), |most, source| most.max(source.registers().len())),
        );
        Ok(vd)
    }

    pub fn mask_destination(&self, sources: &[Option<Group>]) -> Result<Group, Illegal> {
        let vd = Group { number: self.rd(), size: None, emul_log2: 0, at: self.register(self.rd()) };
        self.writes(vd.set());
        require(sources.iter().flatten().all(|&source| vd.may_replace(source))).map(|()| vd)
    }

    /// Packs lanes of all ones or all zeros into the active bits of vd.
    pub fn write_mask(&self, sources: &[Option<Group>], results: Loc) -> Lifted {
        let vd = self.mask_destination(sources)?;
        let active = self.lasting(self.active);
        active.pack(self, Bits::packed(vd.at), results, Inactive::Kept);
        self.fill_agnostic(vd, active);
        Ok(())
    }

    /// The same lanes, with a mask that writing v0 does not change, if agnostic elements will need it.
    fn lasting(&self, lanes: Lanes) -> Lanes {
        let copy = |mask: Bits| Bits::packed(self.snapshot(mask.at, lanes.count.div_ceil(8)));
        if self.cpu.agnostic_ones { lanes.masked(lanes.mask.map(copy)) } else { lanes }
    }

    /// Writes the first element of vd, unless `vl` leaves no element to write.
    pub fn write_first(&self, size: Size, value: isa_core::Value) {
        let at = self.register(self.rd());
        self.writes(VectorSet::vectors(self.rd()..self.rd() + 1));
        let is_written = self.compare(self.get(Reg::VSTART), isa_core::Relation::Below, self.get(Reg::VL));
        self.set_lane(at, size, 0, self.select(is_written, value, self.lane(at, size, 0)));
        self.fill_tail(Group { number: self.rd(), size: Some(size), emul_log2: 0, at }, self.constant(1));
    }

    pub fn fill_agnostic(&self, vd: Group, written: Lanes) {
        if self.cpu.agnostic_ones && self.vtype.mask_agnostic && written.mask.is_some() {
            let bits = vd.size.map_or(1, Size::bits) as usize;
            self.run(move |cpu| {
                for index in cpu[Reg::VSTART] as usize..written.live_count(cpu) {
                    if !written.is_active(cpu, index) {
                        (index * bits..(index + 1) * bits).for_each(|bit| cpu.vectors.set_bit(vd.at, bit, true));
                    }
                }
            });
        }
        self.fill_tail(vd, self.get(Reg::VL));
    }

    /// The tail of a mask is always agnostic.
    pub fn fill_tail(&self, vd: Group, first: isa_core::Value) {
        if self.cpu.agnostic_ones && (self.vtype.tail_agnostic || vd.size.is_none()) {
            let (bits, end) = (vd.size.map_or(1, Size::bits) as usize, 8 * vd.registers().len() * self.cpu.vlenb);
            self.run_with(first, move |cpu, first| {
                if cpu[Reg::VSTART] < cpu[Reg::VL] {
                    (first as usize * bits..end).for_each(|bit| cpu.vectors.set_bit(vd.at, bit, true));
                }
            });
        }
    }
}
