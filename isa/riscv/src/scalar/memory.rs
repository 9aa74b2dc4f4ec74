//! Loads, stores, atomics and cache blocks. Guest threads take turns on one host thread, so ordering needs no work.

use isa_core::Relation::*;
use isa_core::{Class, Illegal, Reg, Register, Size, Value};

use super::{Row, row};
use crate::lifter::{Lifted, Lifter};

const CACHE_BLOCK: usize = 64;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("lb lh lw ld: ....... ..... 0.. 0000011", |l| l.load_into(Reg(l.rd()), |value, size| l.sign_extend(value, size))),
    row("lbu lhu:     ....... ..... 10. 0000011", |l| l.load_into(Reg(l.rd()), |value, _| value)),
    row("lwu:         ....... ..... 110 0000011", |l| l.load_into(Reg(l.rd()), |value, _| value)),
    row("flh flw fld: ....... ..... 0.. 0000111", |l| l.load_into(Reg::float(l.rd()), |value, size| l.or(value, !size.ones()))),
    row("sb sh sw sd: ....... ..... 0.. 0100011", |l| l.store_from(Reg(l.rs2()))),
    row("fsh fsw fsd: ....... ..... 0.. 0100111", |l| l.store_from(Reg::float(l.rs2()))),

    row("lr:          00010.. 00000 01. 0101111", |l| l.load_reserved()),
    row("sc:          00011.. ..... 01. 0101111", |l| l.store_conditional()),
    row("amoswap:     00001.. ..... 01. 0101111", |l| l.atomic(|_, new| new)),
    row("amoadd:      00000.. ..... 01. 0101111", |l| l.atomic(|old, new| l.add(old, new))),
    row("amoxor:      00100.. ..... 01. 0101111", |l| l.atomic(|old, new| l.xor(old, new))),
    row("amoand:      01100.. ..... 01. 0101111", |l| l.atomic(|old, new| l.and(old, new))),
    row("amoor:       01000.. ..... 01. 0101111", |l| l.atomic(|old, new| l.or(old, new))),
    row("amomin:      10000.. ..... 01. 0101111", |l| l.atomic(|old, new| l.prefer(old, Less, new))),
    row("amomax:      10100.. ..... 01. 0101111", |l| l.atomic(|old, new| l.prefer(old, Greater, new))),
    row("amominu:     11000.. ..... 01. 0101111", |l| l.atomic(|old, new| l.prefer(old, Below, new))),
    row("amomaxu:     11100.. ..... 01. 0101111", |l| l.atomic(|old, new| l.prefer(old, Above, new))),

    row("fence:       ....... ..... 000 0001111", |_| Ok(())),
    row("cbo:         0000000 00... 010 0001111", |l| l.cache_block()),
];

impl Lifter<'_> {
    fn width(&self) -> Size {
        Size::from_log2(self.bits(13, 12))
    }

    fn load_into(&self, reg: Reg, extend: impl FnOnce(Value, Size) -> Value) -> Lifted {
        let (size, address) = (self.width(), self.add(self.x(self.rs1()), self.signed_bits(20)));
        let value = extend(self.load(size, address), size);
        self.class(Class::Load);
        if reg != Reg(0) {
            self.transfers(Register::Scalar(reg), address, size.bytes(), false);
            self.set(reg, value);
        }
        Ok(())
    }

    fn store_from(&self, reg: Reg) -> Lifted {
        let address = self.add(self.x(self.rs1()), self.signed_bits(25) << 5 | u64::from(self.bits(11, 7)));
        self.class(Class::Store);
        self.transfers(Register::Scalar(reg), address, self.width().bytes(), true);
        self.store(self.width(), address, self.x(reg.0));
        Ok(())
    }

    /// The address of an atomic access, and the value there. Sign extension keeps the unsigned order too.
    fn atomic_target(&self) -> (Value, Value) {
        let (size, address) = (self.width(), self.x(self.rs1()));
        self.class(Class::Atomic);
        self.trap_if(self.and(address, size.bytes() as u64 - 1), Illegal::Misaligned);
        (address, self.sign_extend(self.load(size, address), size))
    }

    fn atomic(&self, modify: impl FnOnce(Value, Value) -> Value) -> Lifted {
        let (address, old) = self.atomic_target();
        self.store(self.width(), address, modify(old, self.sign_extend(self.x(self.rs2()), self.width())));
        self.set_rd(old);
        Ok(())
    }

    fn load_reserved(&self) -> Lifted {
        let (address, value) = self.atomic_target();
        self.set(Reg::RESERVATION, address);
        self.set_rd(value);
        Ok(())
    }

    fn store_conditional(&self) -> Lifted {
        let (address, old) = self.atomic_target();
        let fails = self.compare(self.get(Reg::RESERVATION), NotEqual, address);
        self.store(self.width(), address, self.select(fails, old, self.x(self.rs2())));
        self.set(Reg::RESERVATION, 0);
        self.set_rd(fails);
        Ok(())
    }

    fn cache_block(&self) -> Lifted {
        match (self.rs2(), self.rd()) {
            (0..=2, 0) => {}
            (4, 0) => {
                let zeros = self.scratch(CACHE_BLOCK);
                self.class(Class::Store);
                self.clear(zeros, CACHE_BLOCK);
                self.store_vector(zeros, CACHE_BLOCK, self.and(self.x(self.rs1()), !(CACHE_BLOCK as u64 - 1)));
            }
            _ => return Err(Illegal::Undefined),
        }
        Ok(())
    }
}
