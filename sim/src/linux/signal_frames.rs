//! The frames that Linux pushes for a signal handler, laid out as its `sigcontext.h` has them.

use bytemuck::{bytes_of, cast_slice};
use isa::a64::{self, A64};
use isa::{Cpu, Fault, Illegal, Isa, Loc, Reg, riscv};

use super::Process;
use super::pending::Cause;

/// Offsets from the start of a frame, which is its `siginfo_t`.
const UCONTEXT: u64 = 128;
const SIGNAL_MASK: u64 = UCONTEXT + 40;
const MCONTEXT: u64 = UCONTEXT + 176;
const A64_RECORDS: u64 = 288;
const A64_RECORD_SPACE: usize = 4096;
const RISCV_FLOATS: u64 = 256;
const RISCV_RECORDS: u64 = RISCV_FLOATS + 520;

// Each record starts with one of these and its size.
const FPSIMD: u32 = 0x4650_8001;
const EXTRA: u32 = 0x4558_5401;
const SVE: u32 = 0x5356_4501;
const TPIDR2: u32 = 0x5450_4902;
const ZA: u32 = 0x5436_6345;
const ZT: u32 = 0x5a54_4e01;
const RISCV_V: u32 = 0x5346_5457;

/// `rt_sigreturn`, in the two instructions by which unwinders know a signal frame.
pub fn trampoline(isa: &Isa) -> [u32; 2] {
    if let Isa::A64(_) = isa { [0xd280_1168, 0xd400_0001] } else { [0x08b0_0893, 0x0000_0073] }
}

pub fn largest_frame(isa: &Isa) -> u64 {
    let lengths = isa.lengths();
    (MCONTEXT + A64_RECORDS)
        + (A64_RECORD_SPACE + 35 * lengths.vector.max(lengths.streaming) + lengths.streaming.pow(2)) as u64
}

fn record(magic: u32, alignment: usize, parts: &[&[u8]]) -> Vec<u8> {
    let length = (8 + parts.iter().map(|part| part.len()).sum::<usize>()).next_multiple_of(alignment);
    let mut record = Vec::with_capacity(length);
    record.extend_from_slice(bytes_of(&[magic, length as u32]));
    parts.iter().for_each(|part| record.extend_from_slice(part));
    record.resize(length, 0);
    record
}

fn predicates() -> impl Iterator<Item = Loc> {
    (0..17).map(|number| Loc::PREDICATES + number * Loc::PREDICATE_STRIDE)
}

/// The machine context, for a frame in which it will lie at `address`. Its length does not depend on that.
fn a64_context(a64: &A64, cpu: &Cpu, pc: u64, fault_address: u64, address: u64) -> Vec<u8> {
    let (streaming, svl, file) = (cpu[Reg::STREAMING], a64.lengths.streaming, &cpu.vectors);
    let vl = a64.vector_bytes(streaming != 0);
    let registers = file.bytes(Loc::REGISTERS, 32 * vl);
    let low_parts = Vec::from_iter(registers.chunks(vl).map(|register| &register[..16])).concat();
    let controls = [a64::fpsr(cpu) as u32, (cpu[Reg::FLOAT_ENV] & !isa::float::Env::FLAGS) as u32];
    let mut records = record(FPSIMD, 16, &[bytes_of(&controls), &low_parts]);

    let predicates = Vec::from_iter(predicates().map(|at| file.bytes(at, vl / 8))).concat();
    let mut rest = record(SVE, 16, &[bytes_of(&(vl as u64 | streaming << 16)), registers, &predicates]);
    rest.extend(record(TPIDR2, 16, &[bytes_of(&cpu[Reg::TPIDR2])]));
    let za_is_on = cpu[Reg::ZA_ENABLED] != 0;
    rest.extend(record(ZA, 16, &[bytes_of(&(svl as u64)), file.bytes(Loc::ZA, if za_is_on { svl * svl } else { 0 })]));
    if za_is_on {
        rest.extend(record(ZT, 16, &[bytes_of(&1u64), file.bytes(Loc::ZT0, 64)]));
    }
    rest.extend([0; 16]);
    if records.len() + rest.len() > A64_RECORD_SPACE {
        // What does not fit follows a record that points to it, and a terminator.
        let data = address + A64_RECORDS + records.len() as u64 + 48;
        records.extend(record(EXTRA, 16, &[bytes_of(&[data, rest.len() as u64, 0])]));
        records.extend([0; 16]);
    }
    records.extend(rest);
    records.resize(records.len().max(A64_RECORD_SPACE), 0);
    [bytes_of(&fault_address), cast_slice(&cpu.regs[..32]), bytes_of(&[pc, cpu.nzcv() << 28, 0]), &records].concat()
}

fn riscv_context(vlenb: usize, cpu: &Cpu, pc: u64, address: u64) -> Vec<u8> {
    let mut context = [bytes_of(&pc), cast_slice(&cpu.regs[1..64]), bytes_of(&riscv::fcsr(cpu))].concat();
    context.resize(RISCV_RECORDS as usize, 0);
    let (vcsr, data) = (cpu[Reg::VXRM] << 1 | cpu[Reg::SATURATED], address + RISCV_RECORDS + 56);
    let state = [cpu[Reg::VSTART], cpu[Reg::VL], cpu[Reg::VTYPE], vcsr, vlenb as u64, data];
    context.extend(record(RISCV_V, 8, &[bytes_of(&state), cpu.vectors.bytes(Loc::REGISTERS, 32 * vlenb)]));
    context.extend([0; 8]);
    context
}

/// The magic number, the address of the body and its length, of each record from `at` on.
fn records(cpu: &Cpu, mut at: u64) -> Result<Vec<(u32, u64, usize)>, Fault> {
    let mut found = Vec::new();
    for _ in 0..32 {
        match cpu.memory.read::<[u32; 2]>(at)? {
            [0, _] => return Ok(found),
            [EXTRA, _] => at = cpu.memory.read(at + 8)?,
            [magic, size] => {
                found.push((magic, at + 8, (size as usize).saturating_sub(8)));
                at += u64::from(size);
            }
        }
    }
    Err(Illegal::Undefined.into())
}

fn load_vectors(cpu: &mut Cpu, to: Loc, address: u64, bytes: usize) -> Result<(), Fault> {
    cpu.memory.bytes(address, bytes).map(|from| cpu.vectors.bytes_mut(to, bytes).copy_from_slice(from))
}

fn restore_a64(a64: &A64, cpu: &mut Cpu, context: u64) -> Result<u64, Fault> {
    let [_, registers @ .., pc, pstate]: [u64; 35] = cpu.memory.read(context)?;
    cpu.regs[..32].copy_from_slice(&registers);
    cpu.set_nzcv(pstate >> 28 & 15);
    let (svl, mut vl, mut records) = (a64.lengths.streaming, a64.lengths.vector, records(cpu, context + A64_RECORDS)?);
    // The low 128 bits of each register come from the FPSIMD record, so that goes last.
    records.sort_by_key(|&(magic, ..)| magic == FPSIMD);
    let has = |wanted| records.iter().any(|&(magic, _, length)| magic == wanted && length > 8);
    let require = |is_valid: bool| is_valid.ok_or(Fault::from(Illegal::Undefined));
    require(has(FPSIMD) && (has(ZA) || !has(ZT)))?;
    a64::set_streaming(cpu, a64.lengths, false);
    a64::set_za(cpu, a64.lengths, has(ZA));
    for (magic, body, length) in records {
        let (first, data): (u64, u64) = (cpu.memory.read(body)?, body + 8);
        match magic {
            SVE if length > 8 => {
                let streaming = first >> 16 & 1 == 1;
                a64::set_streaming(cpu, a64.lengths, streaming);
                vl = a64.vector_bytes(streaming);
                require(first as u16 as usize == vl)?;
                load_vectors(cpu, Loc::REGISTERS, data, 32 * vl)?;
                predicates().enumerate().try_for_each(|(index, at)| {
                    load_vectors(cpu, at, data + (32 * vl + index * vl / 8) as u64, vl / 8)
                })?;
            }
            TPIDR2 => cpu[Reg::TPIDR2] = first,
            ZA => {
                require(first as u16 as usize == svl)?;
                load_vectors(cpu, Loc::ZA, data, if length > 8 { svl * svl } else { 0 })?;
            }
            ZT => load_vectors(cpu, Loc::ZT0, data, 64)?,
            FPSIMD => {
                a64::set_fpsr(cpu, first);
                a64::set_fpcr(cpu, first >> 32);
                (0..32).try_for_each(|index| {
                    load_vectors(cpu, Loc::REGISTERS + index * vl, data + 16 * index as u64, 16)
                })?;
            }
            _ => {}
        }
    }
    Ok(pc)
}

fn restore_riscv(riscv: &riscv::Riscv, cpu: &mut Cpu, context: u64) -> Result<u64, Fault> {
    let [pc, registers @ .., fcsr]: [u64; 65] = cpu.memory.read(context)?;
    cpu.regs[1..64].copy_from_slice(&registers);
    riscv::set_fcsr(cpu, fcsr);
    for (_, body, _) in records(cpu, context + RISCV_RECORDS)?.into_iter().filter(|&(magic, ..)| magic == RISCV_V) {
        let [vstart, vl, vtype, vcsr, _, data]: [u64; 6] = cpu.memory.read(body)?;
        riscv.configure(cpu, vl, vtype, vstart);
        (cpu[Reg::VXRM], cpu[Reg::SATURATED]) = (vcsr >> 1 & 3, vcsr & 1);
        load_vectors(cpu, Loc::REGISTERS, data, 32 * riscv.vlenb)?;
    }
    Ok(pc & !1)
}

impl Process {
    /// Saves the thread's state below `top`, and sets its registers up for a handler.
    pub(super) fn push_signal_frame(&mut self, cause: Cause, top: u64, mask: u64, restorer: u64) -> Result<(), Fault> {
        let (isa, pc, stack_pointer) = (self.isa(), self.engine.address(), self.stack_pointer());
        let (stack, cpu, abi) =
            (self.threads.current().signals.describe_stack(stack_pointer), &mut self.engine.core.cpu, isa.abi());
        let context = |address| match &isa {
            Isa::A64(a64) => a64_context(a64, cpu, pc, cause.detail, address),
            Isa::Riscv(riscv) => riscv_context(riscv.vlenb, cpu, pc, address),
        };
        let frame_record = top.saturating_sub(16) & !15;
        let frame = frame_record.saturating_sub(MCONTEXT + context(0).len() as u64) & !15;
        let mut bytes = bytes_of(&cause.siginfo()).to_vec();
        bytes.resize(UCONTEXT as usize + 16, 0);
        bytes.extend([bytes_of(&stack), bytes_of(&mask)].concat());
        bytes.resize(MCONTEXT as usize, 0);
        bytes.extend(context(frame + MCONTEXT));
        cpu.memory.write_bytes(frame, &bytes)?;
        if let Isa::A64(_) = isa {
            // It lets a walk of frame pointers go on from the handler to the code that was interrupted.
            cpu.memory.write(frame_record, [cpu[abi.frame_pointer], cpu[abi.link]])?;
            cpu[abi.frame_pointer] = frame_record;
        }
        (0..)
            .zip([cause.signal.into(), frame, frame + UCONTEXT])
            .for_each(|(index, value)| cpu[abi.argument(index)] = value);
        (cpu[abi.stack_pointer], cpu[abi.link], cpu[Reg::VSTART]) = (frame, restorer, 0);
        if let Isa::A64(a64) = isa {
            a64::set_streaming(cpu, a64.lengths, false);
            a64::set_za(cpu, a64.lengths, false);
            cpu[Reg::TPIDR2] = 0;
        }
        Ok(())
    }

    /// Restores the state from the frame at the stack pointer, and returns where to go on and the signal mask.
    pub(super) fn pop_signal_frame(&mut self) -> Result<(u64, u64), Fault> {
        let (frame, isa, cpu) = (self.stack_pointer(), self.isa(), &mut self.engine.core.cpu);
        let mask = cpu.memory.read(frame.saturating_add(SIGNAL_MASK))?;
        let pc = match &isa {
            Isa::A64(a64) => restore_a64(a64, cpu, frame + MCONTEXT),
            Isa::Riscv(riscv) => restore_riscv(riscv, cpu, frame + MCONTEXT),
        };
        Ok((pc?, mask))
    }
}
