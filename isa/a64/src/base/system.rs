//! Hints, barriers, exceptions and system registers, as a Linux program sees them.

use isa_core::float::Env;
use isa_core::{Class, Cpu, Fault, Flow, Illegal, Input, Op, Reg, Signal, Value};

use crate::decode::Group;
use crate::features::unimplemented;
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};

const fn system_register(op1: u16, crn: u16, crm: u16, op2: u16) -> u16 {
    3 << 14 | op1 << 11 | crn << 7 | crm << 3 | op2
}

const CTR_EL0: u16 = system_register(3, 0, 0, 1);
const DCZID_EL0: u16 = system_register(3, 0, 0, 7);
const NZCV: u16 = system_register(3, 4, 2, 0);
const SVCR: u16 = system_register(3, 4, 2, 2);
const DIT: u16 = system_register(3, 4, 2, 5);
const SSBS: u16 = system_register(3, 4, 2, 6);
const FPCR: u16 = system_register(3, 4, 4, 0);
const FPSR: u16 = system_register(3, 4, 4, 1);
const TPIDR_EL0: u16 = system_register(3, 13, 0, 2);
const TPIDRRO_EL0: u16 = system_register(3, 13, 0, 3);
const TPIDR2_EL0: u16 = system_register(3, 13, 0, 5);
const CNTFRQ_EL0: u16 = system_register(3, 14, 0, 0);
const CNTVCT_EL0: u16 = system_register(3, 14, 0, 2);
const CNTVCTSS_EL0: u16 = system_register(3, 14, 0, 6);
const FIRST_ID: u16 = system_register(0, 0, 0, 0);
const LAST_ID: u16 = system_register(0, 0, 7, 7);

const FPCR_BITS: u64 =
    Env::FLUSH_HALF | 3 << Env::ROUNDING_SHIFT | Env::FLUSH | Env::DEFAULT_NAN | Env::ALTERNATIVE_HALF;
const QC: u32 = 27;
const DIT_BIT: u32 = 24;
const SSBS_BIT: u32 = 12;
const ZERO_BLOCK: usize = 64;

pub fn fpsr(cpu: &Cpu) -> u64 {
    cpu[Reg::FLOAT_ENV] & Env::FLAGS | cpu[Reg::SATURATED] << QC
}

#[inline(always)]
pub fn set_fpsr(cpu: &mut Cpu, value: u64) {
    cpu[Reg::FLOAT_ENV] = cpu[Reg::FLOAT_ENV] & !Env::FLAGS | value & Env::FLAGS;
    cpu[Reg::SATURATED] = value >> QC & 1;
}

pub fn set_fpcr(cpu: &mut Cpu, value: u64) {
    cpu.finish_products();
    cpu[Reg::FLOAT_ENV] = cpu[Reg::FLOAT_ENV] & Env::FLAGS | value & FPCR_BITS;
}

impl Lifter<'_> {
    pub fn system(&self, name: &str, operands: &[Operand]) -> Result<(), Fault> {
        const HINT_SPACE: u32 = 0xd503_201f;
        match (name, operands) {
            _ if self.word & !0xfe0 == HINT_SPACE => {}
            ("nop" | "dmb" | "dsb" | "isb" | "sb" | "ssbb" | "pssbb", _) => {}
            ("udf", _) => return Err(Illegal::Undefined.into()),
            ("brk", _) => return Err(Illegal::Breakpoint.into()),
            ("svc", _) => {
                self.class(Class::System);
                self.flow(Flow::SystemCall);
                self.next_mode(isa_core::Mode::default());
            }
            ("clrex", _) => self.set(Reg::RESERVATION, 0),
            ("cfinv" | "axflag" | "xaflag", _) => self.convert_flags(name),
            ("smstart" | "smstop", &[Named(which)]) => self.start_or_stop(name == "smstart", which),
            ("mrs", &[X(t), Named(register)]) => self.set_x(t, self.read_system_register(register)?),
            ("msr", &[Named(register), X(t)]) => self.write_system_register(register, self.x(t))?,
            ("msr", &[Operation("dit"), Imm(on, _)]) => self.write_hint_bit(DIT_BIT, (on as u64) << DIT_BIT),
            ("msr", &[Operation("ssbs"), Imm(on, _)]) => self.write_hint_bit(SSBS_BIT, (on as u64) << SSBS_BIT),
            ("dc", &[Operation("zva"), X(t)]) => {
                let zeros = self.scratch(ZERO_BLOCK);
                self.class(Class::Store);
                self.clear(zeros, ZERO_BLOCK);
                self.store_vector(zeros, ZERO_BLOCK, self.and(self.x(t), !(ZERO_BLOCK as u64 - 1)));
            }
            ("dc", &[Operation("cvau" | "cvac" | "civac" | "cvap" | "cvadp"), _]) => {}
            ("ic", &[Operation("ivau"), _]) => self.flow(Flow::SynchronizeCode),
            (
                "msr" | "dc" | "ic" | "at" | "tlbi" | "sys" | "sysl" | "cfp" | "cpp" | "dvp" | "hvc" | "smc" | "hlt",
                _,
            )
            | ("dcps1" | "dcps2" | "dcps3" | "drps" | "eret" | "eretaa" | "eretab", _) => {
                return Err(Illegal::Privileged.into());
            }
            // The rest of the system space is for the kernel, or for later extensions that trap in its absence.
            _ if self.word >> 22 == 0b11_0101_0100 => return Err(Illegal::Privileged.into()),
            _ => return Err(unimplemented(Group::Control)),
        }
        Ok(())
    }

    fn convert_flags(&self, name: &str) {
        let ([n, z, c, v], zero) = (self.each_flag(), self.constant(0));
        let not = |flag| self.xor(flag, 1);
        self.set_each_flag(match name {
            "cfinv" => [n, z, not(c), v],
            "axflag" => [zero, self.or(z, v), self.and(c, not(v)), zero],
            _ => [self.and(not(c), not(z)), self.and(z, c), self.or(c, z), self.and(not(c), z)],
        });
    }

    fn read_system_register(&self, register: u16) -> Result<Value, Illegal> {
        if matches!(register, SVCR | TPIDR2_EL0) {
            self.class(Class::SmeState);
        }
        Ok(match register {
            NZCV => self.shl(self.nzcv(), 28),
            FPCR => self.and(self.get(Reg::FLOAT_ENV), FPCR_BITS),
            FPSR => self.run(|cpu| fpsr(cpu)),
            SVCR => self.or(self.get(Reg::STREAMING), self.shl(self.get(Reg::ZA_ENABLED), 1)),
            DIT => self.and(self.get(Reg::HINT_BITS), 1 << DIT_BIT),
            SSBS => self.and(self.get(Reg::HINT_BITS), 1 << SSBS_BIT),
            TPIDR_EL0 => self.get(Reg::TPIDR),
            TPIDR2_EL0 => self.get(Reg::TPIDR2),
            TPIDRRO_EL0 => self.constant(0),
            // 64-byte lines. DIC is clear, so a program that writes code must say so with IC IVAU.
            CTR_EL0 => self.constant(0x9444_c004),
            DCZID_EL0 => self.constant((ZERO_BLOCK / 4).ilog2().into()),
            CNTFRQ_EL0 => self.constant(self.cpu.clock_hz),
            CNTVCT_EL0 | CNTVCTSS_EL0 => self.push(Op::Cycles),
            FIRST_ID..=LAST_ID => self.constant(self.cpu.id_register(register >> 3 & 7, register & 7)),
            _ => return Err(Illegal::Privileged),
        })
    }

    fn write_system_register(&self, register: u16, value: Value) -> Result<(), Illegal> {
        match register {
            NZCV => self.set_flags(self.flags_from(self.field(value, 28, 4))),
            FPCR => drop(self.run_with(value, set_fpcr)),
            FPSR => drop(self.run_with(value, set_fpsr)),
            SVCR => self.write_svcr(value),
            DIT => self.write_hint_bit(DIT_BIT, value),
            SSBS => self.write_hint_bit(SSBS_BIT, value),
            TPIDR_EL0 => self.set(Reg::TPIDR, value),
            TPIDR2_EL0 => {
                self.class(Class::SmeState);
                self.set(Reg::TPIDR2, value);
                self.signal(Signal::Tpidr2Write, value);
            }
            _ => return Err(Illegal::Privileged),
        }
        Ok(())
    }

    fn write_hint_bit(&self, bit: u32, value: impl Input) {
        self.set(Reg::HINT_BITS, self.or(self.and(self.get(Reg::HINT_BITS), !(1 << bit)), self.and(value, 1 << bit)));
    }
}
