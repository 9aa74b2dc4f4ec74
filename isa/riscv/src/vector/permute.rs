//! Moves, slides, gathers and compression.

use isa_core::{Class, Illegal, Reg, Relation, Size, Value, VectorSet};
use isa_lanes::{Bits, IntOp, Lanes, Source};

use super::operands::{Form, Group, Vector, require};
use super::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("vrgather",       0b001100, IVV,         |v| v.gather(v.sew)),
    row("vrgather",       0b001100, IVX | IVI,   |v| v.gather_one()),
    row("vrgatherei16",   0b001110, IVV,         |v| v.gather(Size::H)),
    row("vslideup",       0b001110, IVX | IVI,   |v| v.slide_up(v.offset(), None)),
    row("vslidedown",     0b001111, IVX | IVI,   |v| v.slide_down(v.offset(), None)),
    row("v[f]slide1up",   0b001110, MVX | FVF,   |v| v.slide_up(v.constant(1), Some(v.scalar()?))),
    row("v[f]slide1down", 0b001111, MVX | FVF,   |v| v.slide_down(v.constant(1), Some(v.scalar()?))),
    row("v[f]merge, vmv", 0b010111, I_VXI | FVF, |v| v.merge()),
    row("vcompress",      0b010111, MVV,         |v| v.compress()),
    row("vmvNr",          0b100111, IVI,         |v| v.move_registers()),
    row("v[f]mv.s.[xf]",  0b010000, MVX | FVF,   |v| v.move_in()),
    unary("vmv.x.s",      0b010000, MVV, 0,      |v| v.move_out(|value| v.set_rd(v.sign_extend(value, v.sew)))),
    unary("vfmv.f.s",     0b010000, FVV, 0,      |v| v.float_size(v.sew).and_then(|size| v.move_out(|value| v.set_fd(size, value)))),
];

fn defined(condition: bool) -> Lifted {
    condition.ok_or(Illegal::Undefined)
}

impl Vector<'_> {
    fn scalar(self) -> Result<Value, Illegal> {
        if let (Source::Scalar(value), _) = self.vs1()? { Ok(value) } else { Err(Illegal::Undefined) }
    }

    /// An unsigned element number, cut off at VLMAX.
    fn offset(self) -> Value {
        let offset = if self.form == Form::Immediate { self.constant(self.rs1().into()) } else { self.x(self.rs1()) };
        self.prefer(offset, Relation::Below, self.body.count as u64)
    }

    /// A source that vd must not overlap at all.
    fn apart(self, source: Group) -> Result<Group, Illegal> {
        self.class(Class::VectorPermute);
        require(!self.group(self.rd(), self.sew)?.overlaps(source)).map(|()| source)
    }

    fn gather(self, index_size: Size) -> Lifted {
        let (table, indices) = (self.apart(self.vs2(self.sew)?)?, self.apart(self.source(self.rs1(), index_size)?)?);
        self.write(self.sew, &[], |lanes, vd| {
            lanes.lookup(&self, vd, (table.at, lanes.count), (indices.at, index_size), false)
        })?;
        // Every register of the result may need every register of the table.
        self.repeats(table.registers().len().pow(2));
        Ok(())
    }

    fn gather_one(self) -> Lifted {
        let (table, Lanes { size, count, .. }) = (self.apart(self.vs2(self.sew)?)?.at, self.body);
        let element = self.run_with(self.offset(), move |cpu, index| {
            if index < count as u64 { cpu.vectors.lane(table, size, index as usize) } else { 0 }
        });
        self.write(self.sew, &[], |lanes, vd| lanes.copy(&self, vd, element))
    }

    fn slide_up(self, offset: Value, inserted: Option<Value>) -> Lifted {
        let (from, vd) = (self.apart(self.vs2(self.sew)?)?.at, self.destination(self.rd(), self.sew, &[])?);
        let (lanes, below) = (self.active, inserted.map_or(vd.at, |value| self.body.splat(&self, value)));
        lanes.copy(&self, vd.at, lanes.unmasked().splice(&self, below, [self.constant(0), offset], from));
        // The elements below the offset stay as they are, whatever the mask says.
        self.fill_agnostic(vd, if inserted.is_some() { lanes } else { lanes.unmasked() });
        Ok(())
    }

    fn slide_down(self, offset: Value, inserted: Option<Value>) -> Lifted {
        let from = self.vs2(self.sew)?.at;
        self.class(Class::VectorPermute);
        self.write(self.sew, &[], |lanes, vd| {
            let end = if inserted.is_some() {
                self.prefer(self.get(Reg::VL), Relation::Above, 1)
            } else {
                self.constant(lanes.count as u64)
            };
            let beyond = lanes.splat(&self, inserted.unwrap_or(self.constant(0)));
            lanes.copy(&self, vd, lanes.unmasked().splice(&self, from, [offset, self.sub(end, offset)], beyond));
        })
    }

    fn merge(self) -> Lifted {
        let (vs1, group) = self.vs1()?;
        if !self.is_masked() {
            defined(self.rs2() == 0)?;
            return self.write(self.sew, &[group], |lanes, vd| lanes.copy(&self, vd, vs1));
        }
        let ((unmasked, v0), vs2) = (self.with_v0_as_operand(), self.vs2(self.sew)?);
        unmasked
            .write(self.sew, &[group], |lanes, vd| lanes.int(&self, IntOp::BitSelect, vd, &[v0, vs1, vs2.at.into()]))
    }

    fn compress(self) -> Lifted {
        defined(!self.is_masked())?;
        self.require_vstart_zero()?;
        let (from, mask) = (self.apart(self.vs2(self.sew)?)?, self.apart(self.source_mask(self.rs1()))?);
        let vd = self.destination(self.rd(), self.sew, &[])?;
        self.fill_tail(vd, self.body.masked(Some(Bits::packed(mask.at))).compress(&self, vd.at, from.at));
        Ok(())
    }

    fn move_registers(self) -> Lifted {
        let (count, vd, vs2) = (self.rs1() + 1, self.rd(), self.rs2());
        defined(!self.is_masked() && matches!(count, 1 | 2 | 4 | 8))?;
        require(vd.is_multiple_of(count) && vs2.is_multiple_of(count))?;
        self.reads(VectorSet::vectors(vs2..vs2 + count));
        self.writes(VectorSet::vectors(vd..vd + count));
        self.repeats(count.into());
        let lanes = self.resumed(Lanes::filling(self.sew, usize::from(count) * self.cpu.vlenb));
        lanes.copy(&self, self.register(vd), self.register(vs2));
        Ok(())
    }

    fn move_in(self) -> Lifted {
        defined(!self.is_masked() && self.rs2() == 0)?;
        self.repeats(1);
        self.write_first(self.sew, self.scalar()?);
        Ok(())
    }

    fn move_out(self, write: impl FnOnce(Value)) -> Lifted {
        defined(!self.is_masked())?;
        self.repeats(1);
        write(self.lane(self.source_mask(self.rs2()).at, self.sew, 0));
        Ok(())
    }
}
