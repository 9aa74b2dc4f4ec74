//! Vector loads and stores.

use isa_core::{Class, Illegal, Reg, Register, Relation, Size, VectorSet};
use isa_lanes::{Addressing, Fields, Inactive, Lanes};

use super::operands::{Group, Vector, require};
use crate::lifter::{Lifted, Lifter};

// The kinds of unit-stride access, which the rs2 field selects.
const ELEMENTS: u8 = 0b00000;
const WHOLE_REGISTERS: u8 = 0b01000;
const MASK: u8 = 0b01011;
const FAULT_ONLY_FIRST: u8 = 0b10000;

impl Lifter<'_> {
    fn is_store(&self) -> bool {
        self.bits(5, 5) == 1
    }

    fn encoded_width(&self) -> Size {
        Size::from_log2(self.bits(13, 12))
    }

    fn field_count(&self) -> u8 {
        self.bits(31, 29) as u8 + 1
    }

    fn transfer(&self, lanes: Lanes, registers: VectorSet, fields: Fields, addressing: Addressing) {
        if self.is_store() {
            self.reads(registers);
            lanes.store(self, fields, self.x(self.rs1()), addressing);
        } else {
            self.writes(registers);
            lanes.load(self, fields, self.x(self.rs1()), addressing, Inactive::Kept);
        }
    }

    fn classify_access(&self) {
        self.class(if self.is_store() { Class::VectorStore } else { Class::VectorLoad });
    }
}

pub fn is_whole_register(l: &Lifter) -> bool {
    l.bits(28, 26) == 0 && l.rs2() == WHOLE_REGISTERS
}

/// These ignore `vtype`, so that they can spill and reload at any time.
pub fn whole_registers(l: &Lifter) -> Lifted {
    let (count, first) = (l.field_count(), l.rd());
    if !count.is_power_of_two() || l.bits(25, 25) == 0 || l.is_store() && l.encoded_width() != Size::B {
        return Err(Illegal::Undefined);
    }
    require(first.is_multiple_of(count))?;
    let (registers, bytes, address) =
        (VectorSet::vectors(first..first + count), usize::from(count) * l.cpu.vlenb, l.x(l.rs1()));
    l.classify_access();
    l.repeats(count.into());
    l.transfers(Register::Whole(registers), address, bytes, l.is_store());
    l.transfer(
        l.resumed(Lanes::filling(l.encoded_width(), bytes)),
        registers,
        l.register(first).into(),
        Addressing::Contiguous,
    );
    l.clear_vstart();
    Ok(())
}

pub fn lift(v: Vector) -> Lifted {
    let (width, count) = (v.encoded_width(), v.field_count());
    v.classify_access();
    let (size, indices, addressing) = match (v.bits(28, 26), v.rs2()) {
        (0b000, MASK) if count == 1 && width == Size::B && !v.is_masked() => return mask(v),
        (0b000, ELEMENTS) => (width, None, Addressing::Contiguous),
        (0b000, FAULT_ONLY_FIRST) if !v.is_store() => (width, None, Addressing::Contiguous),
        (0b010, rs2) => (width, None, Addressing::Strided(v.x(rs2))),
        (0b001 | 0b011, _) => {
            let indices = v.vs2(width)?;
            (
                v.sew,
                Some(indices),
                Addressing::Indexed { offsets: indices.at, spacing: width, width, signed: false, shift: 0 },
            )
        }
        _ => return Err(Illegal::Undefined),
    };
    let per_field = v.group(v.rd(), size)?.registers().len() as u8;
    require(count * per_field <= 8)?;
    let field = |index: u8| {
        let number = v.rd() + index * per_field;
        if v.is_store() { v.group(number, size) } else { v.destination(number, size, &[indices]) }
    };
    let groups = (0..count).map(field).collect::<Result<Vec<Group>, Illegal>>()?;
    let overlaps_indices = groups.iter().any(|group| indices.is_some_and(|indices| group.overlaps(indices)));
    require(v.is_store() || count == 1 || !overlaps_indices)?;

    let (lanes, registers) = (v.active.sized(size), VectorSet::vectors(v.rd()..v.rd() + count * per_field));
    if matches!(addressing, Addressing::Contiguous) {
        v.repeats((count * per_field).into());
        v.transfers(
            Register::Elements(registers, Some(u32::from(count) << size.log2())),
            v.x(v.rs1()),
            usize::from(count) * lanes.bytes(),
            v.is_store(),
        );
    } else {
        v.class(Class::VectorElementwise);
        v.repeats(usize::from(count) * lanes.count);
    }
    if v.bits(28, 26) == 0 && v.rs2() == FAULT_ONLY_FIRST {
        // Only the first element may trap. A later one that would ends the vector.
        let readable = lanes.first_unreadable(&v, count.into(), v.x(v.rs1()), addressing);
        v.set(Reg::VL, v.select(v.compare(readable, Relation::Equal, 0), v.get(Reg::VL), readable));
    }
    v.transfer(lanes, registers, Fields::new(groups.iter().map(|group| group.at)), addressing);
    if !v.is_store() {
        groups.into_iter().for_each(|group| v.fill_agnostic(group, lanes));
    }
    Ok(())
}

/// Moves a byte for every eight elements.
fn mask(v: Vector) -> Lifted {
    let (vl, register) = (v.get(Reg::VL), v.source_mask(v.rd()));
    let bytes = v.shr(v.add(vl, 7), 3);
    let (address, at, is_store) = (v.x(v.rs1()), register.at, v.is_store());
    v.repeats(1);
    v.transfers(Register::Elements(register.set(), None), address, v.body.count.div_ceil(8), is_store);
    let transfer = move |cpu: &mut isa_core::Cpu, address: u64, bytes: u64| {
        let start = cpu[Reg::VSTART].min(bytes);
        let (address, at, length) = (address.wrapping_add(start), at + start as usize, (bytes - start) as usize);
        if is_store {
            cpu.memory.write_bytes(address, cpu.vectors.bytes(at, length))
        } else {
            cpu.memory.bytes(address, length).map(|from| cpu.vectors.bytes_mut(at, length).copy_from_slice(from))
        }
    };
    v.call(isa_core::Kernel::new(transfer), address, bytes);
    if !is_store {
        v.fill_tail(v.mask_destination(&[])?, v.shl(bytes, 3));
    }
    Ok(())
}
