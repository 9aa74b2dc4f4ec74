//! The system instructions of AArch64 start-up code. The vector and matrix units are always on, and memory is flat.

use isa::a64::A64;
use isa::{Builder, Cpu, Flow, Lengths, Op, Reg, Target, Value};

use super::{Request, Shared};

/// `hlt #0xf000`.
pub const SEMIHOSTING: u32 = 0xd45e_0000;
const WFI: u32 = 0xd503_207f;
const ERET: u32 = 0xd69f_03e0;
const IC_IALLU: u32 = 0xd508_751f;
const IC_IALLUIS: u32 = 0xd508_711f;

const fn register(op1: u32, crn: u32, crm: u32, op2: u32) -> u32 {
    3 << 14 | op1 << 11 | crn << 7 | crm << 3 | op2
}

/// The `op1` of the registers of EL1, EL2 and EL3.
const LEVELS: [u32; 3] = [0, 4, 6];
const OP1: u32 = 7 << 11;
const ZCR: u32 = register(0, 1, 2, 0);
const SMCR: u32 = register(0, 1, 2, 6);
const SPSR: u32 = register(0, 4, 0, 0);
const ELR: u32 = register(0, 4, 0, 1);
const CURRENT_EL: u32 = register(0, 4, 2, 2);
const PMCCNTR_EL0: u32 = register(3, 9, 13, 0);
const CNTPCT_EL0: u32 = register(3, 14, 0, 1);
const CNTPCTSS_EL0: u32 = register(3, 14, 0, 5);
/// The LEN field of ZCR and SMCR, which at reset allows every length.
const LEN: u64 = 15;

pub fn request(word: u32) -> Option<Request> {
    match word {
        SEMIHOSTING => Some(Request::Semihosting),
        WFI => Some(Request::Halt),
        _ => None,
    }
}

pub fn lift(shared: &Shared, a64: &A64, builder: &Builder, word: u32) -> Option<()> {
    let (is_read, number, operand) = (word >> 21 & 1 == 1, word >> 5 & 0xffff, Reg(word as u8 & 31));
    let operand = (operand != Reg(31)).then_some(operand);
    match (word, number >> 14) {
        (ERET, _) => {
            change_level(shared, builder);
            builder.flow(Flow::Jump(Target::Indirect(shared.lift_read(builder, ELR, 0))));
        }
        (IC_IALLU | IC_IALLUIS, _) => builder.flow(Flow::SynchronizeCode),
        _ if word >> 22 != 0b11_0101_0100 => return None,
        // Fields of PSTATE, and maintenance of caches and TLBs.
        (_, 0 | 1) if !is_read => {}
        _ if is_read => {
            let value = read(shared, builder, number);
            operand.inspect(|&operand| builder.set(operand, value));
        }
        _ => write(shared, *a64, builder, number, operand.map_or(builder.constant(0), |reg| builder.get(reg))),
    }
    Some(())
}

/// Start-up code fills in ELR and SPSR of the level that it takes itself to be at, so all levels share them.
fn slot(number: u32) -> u32 {
    if matches!(number & !OP1, SPSR | ELR) && LEVELS.contains(&(number >> 11 & 7)) { number & !OP1 } else { number }
}

fn read(shared: &Shared, builder: &Builder, number: u32) -> Value {
    match number {
        PMCCNTR_EL0 | CNTPCT_EL0 | CNTPCTSS_EL0 => shared.lift_counter_read(builder, number, Op::Cycles),
        CURRENT_EL => shared.lift_read(builder, number, 1 << 2),
        _ if matches!(number & !OP1, ZCR | SMCR) => shared.lift_read(builder, number, LEN),
        _ => shared.lift_read(builder, slot(number), 0),
    }
}

fn write(shared: &Shared, a64: A64, builder: &Builder, number: u32, value: Value) {
    if number == PMCCNTR_EL0 {
        return shared.lift_counter_write(builder, number, Op::Cycles, value);
    }
    shared.lift_write(builder, slot(number), value);
    if matches!(number & !OP1, ZCR | SMCR) {
        let shared = shared.clone();
        builder.run(move |cpu| limit_lengths(&shared, &a64, cpu));
        builder.flow(Flow::Redispatch);
    }
}

/// Each length is the longest that the CPU has and that every level allows.
fn limit_lengths(shared: &Shared, a64: &A64, cpu: &mut Cpu) {
    let limited = |control: u32, own: usize| {
        let allowed = LEVELS.iter().filter_map(|op1| shared.get(control | op1 << 11));
        allowed.map(|value| 16 << ((value & LEN) + 1).ilog2()).fold(own, usize::min)
    };
    let Lengths { vector, streaming } = a64.lengths;
    a64.choose_lengths(cpu, Lengths { vector: limited(ZCR, vector), streaming: limited(SMCR, streaming) });
}

/// Goes to the level that SPSR names, and to its stack if one has been set up.
fn change_level(shared: &Shared, builder: &Builder) {
    let shared = shared.clone();
    let stack_pointer = builder.run_with(builder.get(Reg(31)), move |_, current| {
        let mode = shared.get(SPSR).unwrap_or(0);
        shared.set(CURRENT_EL, mode & 0b1100);
        // SP_ELn is a register of the level above n.
        let owner = LEVELS.get(if mode & 1 == 1 { mode as usize >> 2 & 3 } else { 0 });
        owner.and_then(|&op1| shared.get(register(op1, 4, 1, 0))).unwrap_or(current)
    });
    builder.set(Reg(31), stack_pointer);
}
