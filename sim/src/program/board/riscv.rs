//! The machine and supervisor instructions of RISC-V start-up code. The vector unit is always on, and memory is flat.

use isa::riscv::Riscv;
use isa::{Builder, Flow, Memory, Op, Reg, Target, Value};

use super::{Board, Request, Shared};

const EBREAK: u32 = 0x0010_0073;
/// `ebreak`, between two shifts of x0 that do nothing.
const SEMIHOSTING: [u32; 3] = [0x01f0_1013, EBREAK, 0x4070_5013];
const SRET: u32 = 0x1020_0073;
const WFI: u32 = 0x1050_0073;
const MRET: u32 = 0x3020_0073;
const SFENCE_VMA: u32 = 0x1200_0073;
const SOURCE_FIELDS: u32 = 0x3ff << 15;

const SEPC: u32 = 0x141;
const SATP: u32 = 0x180;
const MSTATUS: u32 = 0x300;
const MISA: u32 = 0x301;
const MTVEC: u32 = 0x305;
const MEPC: u32 = 0x341;
const MCAUSE: u32 = 0x342;
const MCYCLE: u32 = 0xb00;
const MINSTRET: u32 = 0xb02;
/// The privilege level is kept like a register, under a number that none has.
const PRIVILEGE: u32 = 0x1000;
const MACHINE: u64 = 3;
const MPP_SHIFT: u32 = 11;

pub fn is_semihosting(code: &[u8]) -> bool {
    code == bytemuck::bytes_of(&SEMIHOSTING)
}

pub fn request(shared: &Shared, memory: &Memory, address: u64, word: u32) -> Option<Request> {
    match word {
        EBREAK if memory.code(address.wrapping_sub(4), 12).is_ok_and(is_semihosting) => Some(Request::Semihosting),
        WFI => Some(Request::Halt),
        // A handler is first lifted once its trap has been taken. Before any trap, `mret` is how start-up code jumps.
        MRET if shared.get(MCAUSE).is_some_and(|cause| cause != 0) => Some(Request::ReturnFromTrap),
        _ => None,
    }
}

pub fn lift(shared: &Shared, builder: &Builder, word: u32) -> Option<()> {
    match word {
        MRET => {
            let shared = shared.clone();
            builder.flow(Flow::Jump(Target::Indirect(builder.run(move |_| leave_machine_mode(&shared)))));
        }
        SRET => builder.flow(Flow::Jump(Target::Indirect(shared.lift_read(builder, SEPC, 0)))),
        _ if word & !SOURCE_FIELDS == SFENCE_VMA => {}
        _ if word & 0x7f == 0x73 => return access_csr(shared, builder, word),
        _ => return None,
    }
    Some(())
}

fn access_csr(shared: &Shared, builder: &Builder, word: u32) -> Option<()> {
    let (number, rs1, rd, operation) = (word >> 20, (word >> 15 & 31) as u8, (word >> 7 & 31) as u8, word >> 12 & 3);
    let (is_privileged, is_read_only, writes) = (number >> 8 & 3 != 0, number >> 10 == 3, operation == 1 || rs1 != 0);
    if operation == 0 || !is_privileged || is_read_only && writes {
        return None;
    }
    let old = read(shared, builder, number);
    if writes {
        let is_immediate = word >> 14 & 1 == 1;
        let source = if is_immediate || rs1 == 0 { builder.constant(rs1.into()) } else { builder.get(Reg(rs1)) };
        let new = match operation {
            1 => source,
            2 => builder.or(old, source),
            _ => builder.and(old, builder.not(source)),
        };
        match number {
            MCYCLE => shared.lift_counter_write(builder, number, Op::Cycles, new),
            // A write takes the place of its own instruction's increment.
            MINSTRET => shared.lift_counter_write(builder, number, Op::Retired, builder.sub(new, 1)),
            _ => shared.lift_write(builder, number, new),
        }
    }
    if rd != 0 {
        builder.set(Reg(rd), old);
    }
    Some(())
}

fn read(shared: &Shared, builder: &Builder, number: u32) -> Value {
    const RV64: u64 = 2 << 62;
    match number {
        MCYCLE => shared.lift_counter_read(builder, number, Op::Cycles),
        MINSTRET => shared.lift_counter_read(builder, number, Op::Retired),
        MISA => builder.constant(RV64 | Riscv::HWCAP),
        // This is how a program learns that there is no paging.
        SATP => builder.constant(0),
        _ => shared.lift_read(builder, number, 0),
    }
}

/// What `mret` does. Returns where it goes.
fn leave_machine_mode(shared: &Shared) -> u64 {
    shared.set(PRIVILEGE, shared.get(MSTATUS).unwrap_or(0) >> MPP_SHIFT & 3);
    shared.get(MEPC).unwrap_or(0) & !1
}

impl Board {
    /// Takes the trap of the `ecall` at `address`, and returns its handler, if the program has one.
    pub fn enter_trap(&self, address: u64) -> Option<u64> {
        const ECALL_FROM_USER: u64 = 8;
        let shared = &self.shared;
        let handler = shared.get(MTVEC).map(|vector| vector & !3).filter(|&handler| handler != 0)?;
        let (privilege, status) = (shared.get(PRIVILEGE).unwrap_or(MACHINE), shared.get(MSTATUS).unwrap_or(0));
        shared.set(MSTATUS, status & !(3 << MPP_SHIFT) | privilege << MPP_SHIFT);
        shared.set(MCAUSE, ECALL_FROM_USER + privilege);
        shared.set(MEPC, address);
        shared.set(PRIVILEGE, MACHINE);
        Some(handler)
    }

    /// Returns where the program goes on.
    pub fn leave_trap(&self) -> u64 {
        leave_machine_mode(&self.shared)
    }
}
