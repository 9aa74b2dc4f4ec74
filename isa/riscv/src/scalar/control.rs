//! Jumps, branches and traps.

use isa_core::Relation::{self, *};
use isa_core::{Class, Flow, Illegal, Mode, Target};

use super::{Row, row};
use crate::lifter::{Lifted, Lifter};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("jal:     ....... ..... ... 1101111", |l| l.jump_direct()),
    row("jalr:    ....... ..... 000 1100111", |l| l.jump_indirect()),
    row("beq:     ....... ..... 000 1100011", |l| l.branch(Equal)),
    row("bne:     ....... ..... 001 1100011", |l| l.branch(NotEqual)),
    row("blt:     ....... ..... 100 1100011", |l| l.branch(Less)),
    row("bge:     ....... ..... 101 1100011", |l| l.branch(GreaterOrEqual)),
    row("bltu:    ....... ..... 110 1100011", |l| l.branch(Below)),
    row("bgeu:    ....... ..... 111 1100011", |l| l.branch(AboveOrEqual)),
    row("fence.i: ....... ..... 001 0001111", |l| l.leave(Class::System, Flow::SynchronizeCode)),
    row("system:  ....... ..... 000 1110011", |l| l.system()),
    row("mop.r:   1.00..0 111.. 100 1110011", |l| l.maybe_operation()),
    row("mop.rr:  1.00..1 ..... 100 1110011", |l| l.maybe_operation()),
];

/// The registers that the manual's hints treat as holding return addresses: ra and t0.
fn is_link(number: u8) -> bool {
    number == 1 || number == 5
}

impl Lifter<'_> {
    fn leave(&self, class: Class, flow: Flow) -> Lifted {
        self.class(class);
        self.flow(flow);
        Ok(())
    }

    fn jump(&self, target: Target) -> Lifted {
        self.set_rd(self.next_address);
        if is_link(self.rd()) {
            self.leave(Class::Call, Flow::Call(target))
        } else {
            self.leave(Class::Branch, Flow::Jump(target))
        }
    }

    fn jump_direct(&self) -> Lifted {
        let low = self.bits(19, 12) << 12 | self.bits(20, 20) << 11 | self.bits(30, 21) << 1;
        self.jump(Target::Direct(self.address.wrapping_add(self.signed_bits(31) << 20 | u64::from(low))))
    }

    fn jump_indirect(&self) -> Lifted {
        let target = self.and(self.add(self.x(self.rs1()), self.signed_bits(20)), !1);
        if self.rd() == 0 && is_link(self.rs1()) && self.signed_bits(20) == 0 {
            return self.leave(Class::Return, Flow::Return(target));
        }
        self.jump(Target::Indirect(target))
    }

    fn branch(&self, relation: Relation) -> Lifted {
        let low = self.bits(7, 7) << 11 | self.bits(30, 25) << 5 | self.bits(11, 8) << 1;
        let target = self.address.wrapping_add(self.signed_bits(31) << 12 | u64::from(low));
        let taken = self.compare(self.x(self.rs1()), relation, self.x(self.rs2()));
        self.leave(Class::Branch, Flow::Branch { taken, target })
    }

    fn system(&self) -> Lifted {
        const ECALL: u32 = 0x000;
        const EBREAK: u32 = 0x001;
        const WRS_NTO: u32 = 0x00d;
        const WRS_STO: u32 = 0x01d;
        match (self.bits(31, 20), self.rs1(), self.rd()) {
            (ECALL, 0, 0) => {
                self.next_mode(Mode::default());
                self.leave(Class::System, Flow::SystemCall)
            }
            (EBREAK, 0, 0) => Err(Illegal::Breakpoint),
            (WRS_NTO | WRS_STO, 0, 0) => Ok(()),
            _ => Err(Illegal::Privileged),
        }
    }

    /// Until an extension gives one a meaning, it writes zero.
    fn maybe_operation(&self) -> Lifted {
        self.set_rd(0);
        Ok(())
    }
}
