//! Makes trials: each form equally often, in a state in which it mostly does not trap.

use anyhow::{Result, ensure};
use fastrand::Rng;
use isa::float::Format;
use isa::{Class, Fault, Flow, Instruction, Isa, Mode, Reg, Size, VectorSet};

use super::trial::*;
use super::values::{self, Pools, take};
use crate::forms::{self, Forms};
use crate::tools::{Arch, Target};

pub const WINDOW_BYTES: usize = 4096;

pub struct Generator {
    forms: Vec<(String, Vec<u32>)>,
    pools: Pools,
}

/// Control flow is left to whole programs. The rest reads what differs by CPU, or is unpredictable.
pub fn is_testable(isa: &Isa, word: u32) -> bool {
    const LEFT_OUT: [&str; 17] = [
        "mrs", "msr", "sm", "pac", "aut", "xpac", "ldra", "dc ", "sys", "wf", "cbo", "wrs", "rdc", "rdt", "rdi",
        "hint", "chk",
    ];
    let (lifted, text, link) = (forms::lift_in_any_mode(isa, word), isa.disassemble(0, word), isa.abi().link);
    let is_mode_change = text.starts_with("smst");
    let is_left_out = LEFT_OUT.iter().any(|prefix| text.starts_with(prefix) && (*prefix != "sm" || is_mode_change));
    let is_known_csr = !text.starts_with("csr")
        || ["vx", "vcsr", "vl", "vtype", "fcsr", "frm", "fflags"].iter().any(|name| text.contains(name));
    matches!(lifted.flow, Flow::Next | Flow::Redispatch)
        && !is_left_out
        && is_known_csr
        && !forms::is_unpredictable(isa, word)
        && !text.contains("mop4")
        && !lifted.registers_written().chain(lifted.registers_read()).any(|reg| reg == link)
}

pub fn accesses_memory(lifted: &Instruction, text: &str) -> bool {
    let by_class = matches!(
        lifted.class,
        Class::Load
            | Class::Store
            | Class::Atomic
            | Class::VectorLoad
            | Class::VectorStore
            | Class::ZaLoad
            | Class::ZaStore
    );
    by_class || lifted.class == Class::VectorElementwise && text.contains(['[', '('])
}

impl Generator {
    pub fn new(arch: Arch, mut forms: Forms) -> Result<Generator> {
        let isa = Target::usual(arch).isa();
        forms.values_mut().for_each(|words| words.retain(|&word| is_testable(&isa, word)));
        forms.retain(|_, words| !words.is_empty());
        ensure!(!forms.is_empty(), "no form matches");
        Ok(Generator { forms: forms.into_iter().collect(), pools: Pools::new() })
    }

    pub fn forms(&self) -> usize {
        self.forms.len()
    }

    pub fn trials(&self, target: Target, seed: u64, count: usize) -> Vec<Trial> {
        let mut random = Rng::with_seed(seed);
        (0..count).map(|_| self.trial(target, &mut random)).collect()
    }

    fn word(&self, target: Target, random: &mut Rng) -> u32 {
        let (isa, (form, words)) = (target.isa(), &self.forms[random.usize(..self.forms.len())]);
        let first = words[random.usize(..words.len())];
        let last = (0..12).fold(first, |word, _| {
            Some(forms::mutated(target.arch, word, random))
                .filter(|&new| forms::form_of(&isa, new).as_ref() == Some(form))
                .unwrap_or(word)
        });
        if is_testable(&isa, last) { last } else { first }
    }

    /// Any word of any form, with no care that each is equally likely.
    pub fn any_word(&self, arch: Arch, random: &mut Rng) -> u32 {
        let (_, words) = &self.forms[random.usize(..self.forms.len())];
        forms::mutated(arch, words[random.usize(..words.len())], random)
    }

    pub fn trial(&self, target: Target, random: &mut Rng) -> Trial {
        let (isa, word) = (target.isa(), self.word(target, random));
        let text = isa.disassemble(0, word);
        let is_float =
            (text.starts_with(['f', 'b']) || text.starts_with("vf") || text.starts_with("vmf")) && random.u8(..16) > 0;
        let mut header = Header { word, ..bytemuck::Zeroable::zeroed() };
        header.registers[..32].fill_with(|| {
            let size = if random.bool() { Size::D } else { Size::S };
            values::integer(random, size) | (u64::from(size == Size::S && random.u8(..4) == 0) * (random.u64(..) << 32))
        });
        // Loop bounds and comparisons are interesting when registers are close.
        if random.u8(..3) == 0 {
            let base = header.registers[0];
            header.registers[..32].fill_with(|| base.wrapping_add(random.u64(..80)).wrapping_sub(40));
        }
        let mut trial = Trial { header, data: Vec::new() };
        let lifted = match target.arch {
            Arch::A64 => a64_controls(&isa, &mut trial, random),
            Arch::Rv => riscv_controls(target, &mut trial, random),
        };
        let (length, pool) = (trial.vector_bytes(target), self.pools.choose(random, is_float));
        for _ in 0..32 {
            let pool = if random.u8(..4) == 0 { self.pools.choose(random, is_float) } else { pool };
            trial.data.extend(take(pool, random, length));
        }
        if target.arch == Arch::A64 {
            (0..16).for_each(|_| trial.data.extend(a64_predicate(random, length)));
            // FFR is always a leading run.
            let leading = random.usize(..=2 * length);
            trial
                .data
                .extend((0..length / 8).map(|index| !0xffu8.unbounded_shl(leading.saturating_sub(8 * index) as u32)));
        } else {
            trial.data[..length].copy_from_slice(&values::mask(random, length));
        }
        trial.data.resize(trial.data.len().next_multiple_of(8), 0);
        trial.header.part_bytes[0] = trial.data.len() as u32;
        if trial.header.registers[SVCR] & 2 != 0 && target.arch == Arch::A64 {
            trial.header.part_bytes[1] = 64 + target.lengths.streaming.pow(2) as u32;
            let pool = if random.bool() { self.pools.choose(random, is_float) } else { pool };
            trial.data.extend(take(pool, random, trial.header.part_bytes[1] as usize));
        }
        if accesses_memory(&lifted, &text) {
            trial.header.part_bytes[2] = WINDOW_BYTES as u32;
            trial.data.extend(take(pool, random, WINDOW_BYTES));
            aim_at_memory(target, &mut trial, &lifted, &text, random);
        }
        trial
    }
}

/// Tries modes until one accepts the word, but now and then keeps one that does not.
fn accepted(random: &mut Rng, mut lift: impl FnMut(&mut Rng) -> Instruction) -> Instruction {
    let attempts = if random.u8(..16) == 0 { 1 } else { 24 };
    let is_accepted = |lifted: &Instruction| !matches!(lifted.flow, Flow::Trap(Fault::Illegal(_)));
    (1..attempts).fold(lift(random), |lifted, _| if is_accepted(&lifted) { lifted } else { lift(random) })
}

fn a64_controls(isa: &Isa, trial: &mut Trial, random: &mut Rng) -> Instruction {
    let Header { word, registers, .. } = &mut trial.header;
    let lifted = accepted(random, |random| isa.lift_word(0, *word, Mode(random.u16(..2))));
    let uses_za = (lifted.reads | lifted.writes).intersects(VectorSet::ZA | VectorSet::ZT0);
    registers[SVCR] = u64::from(lifted.next_mode.0) | u64::from(uses_za && random.u8(..32) > 0) << 1;
    registers[NZCV] = random.u64(..16) << 28;
    registers[FPCR] = if random.bool() { 0 } else { random.u64(..) & 0x07c8_0000 };
    registers[FPSR] = [0, 0x10, random.u64(..) & 0x0800_009f][random.usize(..3)];
    lifted
}

fn a64_predicate(random: &mut Rng, length: usize) -> Vec<u8> {
    let mut bits = values::mask(random, length / 8);
    if random.u8(..3) == 0 {
        // As a counter, of any element size.
        bits[..2].copy_from_slice(&(random.u16(..) | 1).wrapping_shl(random.u32(..4)).to_le_bytes());
    }
    bits
}

fn riscv_controls(target: Target, trial: &mut Trial, random: &mut Rng) -> Instruction {
    let Header { word, registers, .. } = &mut trial.header;
    let lifted = accepted(random, |random| {
        // QEMU also takes fractions too small for ELEN, which the specification leaves open. LMUL 4 is reserved.
        let (sew_log2, lmul) = (random.u64(..4), random.u64(..8));
        registers[VTYPE] =
            random.u64(..4) << 6 | sew_log2 << 3 | if lmul > 4 && lmul < 5 + sew_log2 { 0 } else { lmul };
        target.isa().lift_word(0, *word, isa::riscv::mode_of(registers[VTYPE]))
    });
    let (lmul_log2, sew_log2) = ((registers[VTYPE] as i32) << 29 >> 29, registers[VTYPE] >> 3 & 7);
    let vlmax = (target.lengths.vector as u64) << (lmul_log2 + 4) >> (sew_log2 + 4);
    registers[VL] =
        [0, vlmax, vlmax, vlmax, random.u64(..=vlmax), random.u64(..=vlmax), random.u64(..=vlmax)][random.usize(..7)];
    registers[VSTART] = if lifted.class.is_vector() && random.u8(..12) == 0 {
        random.u64(..vlmax.clamp(1, target.lengths.vector as u64 / 8))
    } else {
        0
    };
    let frm = [0, 0, random.u64(..5), random.u64(..5), random.u64(..8)][random.usize(..5)];
    registers[FCSR] = frm << 5 | [0, 1, random.u64(..32)][random.usize(..3)];
    registers[VCSR] = random.u64(..8);
    let (format, is_ordinary) =
        ([Format::Half, Format::Single, Format::Double][random.usize(..3)], random.u8(..3) == 0);
    let format = if lifted.class.is_vector() && random.u8(..8) > 0 {
        Format::of(Size::from_log2(sew_log2 as u32))
    } else {
        format
    };
    registers[32..64].fill_with(|| values::float(random, format, is_ordinary) | !format.size().ones());
    if *word & 3 != 3 {
        const SHORT_NOP: u32 = 1;
        *word |= SHORT_NOP << 16;
    }
    lifted
}

/// Points the base at the test memory and keeps offsets small. Some loads start at its edge, to fault or be cut short.
pub fn aim_at_memory(target: Target, trial: &mut Trial, lifted: &Instruction, text: &str, random: &mut Rng) {
    let (word, length) = (trial.header.word, trial.vector_bytes(target));
    let is_load = matches!(text.get(..2), Some("ld" | "vl")) && lifted.class != Class::Atomic;
    let address = if is_load && random.u8(..6) == 0 {
        MEMORY_MIDDLE + MEMORY_REACH - random.u64(..64)
    } else {
        MEMORY_MIDDLE - random.u64(..1024)
    };
    // QEMU aborts on a ZA element or a fault-only-first load that straddles pages.
    let is_ordered =
        lifted.class == Class::Atomic || ["lda", "stl", "ldl"].iter().any(|prefix| text.starts_with(prefix));
    let address = if text.contains("ff.v") { MEMORY_MIDDLE + address % 512 } else { address };
    let address = if is_ordered || text.contains("{za") { address & !15 } else { address };
    let field = |low: u32| (word >> low & 31) as usize;
    let mut fill_lanes = |trial: &mut Trial, registers: std::ops::Range<usize>, size: Size, start: u64| {
        for lane in trial.data[registers.start * length..registers.end.min(32) * length].chunks_mut(size.bytes()) {
            lane.copy_from_slice(&(start + random.u64(..200)).to_le_bytes()[..size.bytes()]);
        }
    };
    let lane_size = if text.contains(".s") { Size::S } else { Size::D };
    let (base, offset) = match target.arch {
        Arch::A64 if text.contains("[z") => {
            fill_lanes(trial, field(5)..field(5) + 1, lane_size, address);
            (None, field(16))
        }
        Arch::A64 => {
            if text.rsplit('[').next().is_some_and(|address| address.contains(", z")) {
                fill_lanes(trial, field(16)..field(16) + 1, lane_size, 0);
            }
            (Some(field(5)), field(16))
        }
        Arch::Rv => {
            if text.contains("xei") || text.contains("xseg") {
                fill_lanes(trial, field(20)..field(20) + 8, Size::from_log2(word >> 12 & 3), 0);
            }
            (
                lifted
                    .registers_read()
                    .find(|&reg| reg < Reg(32))
                    .filter(|_| word & 3 != 3)
                    .map(Reg::index)
                    .or(Some(field(15))),
                field(20),
            )
        }
    };
    if lifted.class != Class::Atomic && (target.arch == Arch::A64 || lifted.class.is_vector()) {
        trial.header.registers[offset] = random.u64(..48).wrapping_sub(if text.contains("uxt") { 0 } else { 8 });
    }
    base.into_iter().for_each(|base| {
        trial.header.registers[base] = if base == 31 && target.arch == Arch::A64 { address & !15 } else { address }
    });
}
