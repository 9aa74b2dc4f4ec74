//! The control and status registers that user programs can reach.

use isa_core::float::Env;
use isa_core::{Cpu, Flow, Illegal, Op, Reg, Value};

use super::{Row, row};
use crate::lifter::{Lifted, Lifter};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("csrrw[i]: ....... ..... .01 1110011", |l| l.csr(true, |_, source| source)),
    row("csrrs[i]: ....... ..... .10 1110011", |l| l.csr(l.rs1() != 0, |old, source| l.or(old, source))),
    row("csrrc[i]: ....... ..... .11 1110011", |l| l.csr(l.rs1() != 0, |old, source| l.and(old, l.not(source)))),
];

const FFLAGS: u32 = 0x001;
const FRM: u32 = 0x002;
const FCSR: u32 = 0x003;
const VSTART: u32 = 0x008;
const VXSAT: u32 = 0x009;
const VXRM: u32 = 0x00a;
const VCSR: u32 = 0x00f;
const CYCLE: u32 = 0xc00;
const TIME: u32 = 0xc01;
const INSTRET: u32 = 0xc02;
const FIRST_COUNTER: u32 = 0xc03;
const LAST_COUNTER: u32 = 0xc1f;
const VL: u32 = 0xc20;
const VTYPE: u32 = 0xc21;
const VLENB: u32 = 0xc22;

/// Where the environment keeps `frm` as it was written, so that reserved values read back.
const FRM_SHIFT: u32 = 32;

/// `fflags` has Arm's five flags in the opposite order.
fn mirrored_flags(flags: u64) -> u64 {
    (flags << 59).reverse_bits()
}

pub fn fcsr(cpu: &Cpu) -> u64 {
    cpu[Reg::FLOAT_ENV] >> FRM_SHIFT << 5 | mirrored_flags(cpu[Reg::FLOAT_ENV])
}

pub fn set_fcsr(cpu: &mut Cpu, value: u64) {
    let frm = value >> 5 & 7;
    let rounding = match frm {
        0..=3 => (frm.wrapping_neg() & 3) << Env::ROUNDING_SHIFT,
        4 => Env::NEAREST_AWAY,
        _ => Env::RESERVED_ROUNDING,
    };
    cpu[Reg::FLOAT_ENV] = Env::RISCV | Env::DEFAULT_NAN | frm << FRM_SHIFT | rounding | mirrored_flags(value);
}

impl Lifter<'_> {
    fn csr(&self, writes: bool, modify: impl FnOnce(Value, Value) -> Value) -> Lifted {
        let number = self.bits(31, 20);
        let old = self.read_csr(number)?;
        if writes {
            let source = if self.bits(14, 14) == 1 { self.constant(self.rs1().into()) } else { self.x(self.rs1()) };
            self.write_csr(number, modify(old, source))?;
        }
        self.set_rd(old);
        Ok(())
    }

    fn read_csr(&self, number: u32) -> Result<Value, Illegal> {
        Ok(match number {
            FFLAGS => self.run(|cpu| fcsr(cpu) & 31),
            FRM => self.shr(self.get(Reg::FLOAT_ENV), u64::from(FRM_SHIFT)),
            FCSR => self.run(|cpu| fcsr(cpu)),
            VSTART => self.get(Reg::VSTART),
            VXSAT => self.get(Reg::SATURATED),
            VXRM => self.get(Reg::VXRM),
            VCSR => self.or(self.shl(self.get(Reg::VXRM), 1), self.get(Reg::SATURATED)),
            CYCLE | TIME => self.push(Op::Cycles),
            INSTRET => self.push(Op::Retired),
            FIRST_COUNTER..=LAST_COUNTER => self.constant(0),
            VL => self.get(Reg::VL),
            VTYPE => self.get(Reg::VTYPE),
            VLENB => self.constant(self.cpu.vlenb as u64),
            _ => return Err(Illegal::Privileged),
        })
    }

    fn write_csr(&self, number: u32, value: Value) -> Lifted {
        match number {
            FFLAGS => drop(self.run_with(value, |cpu, flags| set_fcsr(cpu, fcsr(cpu) & !31 | flags & 31))),
            FRM => drop(self.run_with(value, |cpu, frm| set_fcsr(cpu, frm << 5 | fcsr(cpu) & 31))),
            FCSR => drop(self.run_with(value, set_fcsr)),
            VSTART => {
                self.set(Reg::VSTART, self.and(value, 8 * self.cpu.vlenb as u64 - 1));
                self.flow(Flow::Redispatch);
            }
            VXSAT => self.set(Reg::SATURATED, self.and(value, 1)),
            VXRM => self.set(Reg::VXRM, self.and(value, 3)),
            VCSR => {
                self.set(Reg::SATURATED, self.and(value, 1));
                self.set(Reg::VXRM, self.field(value, 1, 2));
            }
            _ => return Err(Illegal::Privileged),
        }
        Ok(())
    }
}
