//! Seeded random encodings and programs. Whatever they do, sim must neither panic nor tell its tiers apart.

use fastrand::Rng;
use isa::{Access, Cpu, Flow, Isa, Memory, Mode, Observer, PAGE, Reg, Signal, Target};
use workloads::tools;

use crate::{Arch, BOTH, Run, sim};

const CODE: u64 = 0x10_0000;
const DATA_PAGES: u64 = 64;

struct Deaf;

impl Observer for Deaf {
    fn signal(&mut self, _: Signal, _: u64) {}

    fn cycles(&self) -> u64 {
        0
    }

    fn retired(&self) -> u64 {
        0
    }
}

/// Half of them lie where the vector and matrix instructions do, which random words seldom reach.
fn random_word(random: &mut Rng, arch: Arch) -> u32 {
    let word = random.u32(..);
    match (arch, random.u8(..4)) {
        (Arch::A64, 0) => word & !0x1e00_0000 | 0x0400_0000,
        (Arch::A64, 1) => word & !0x1e00_0000 | 0x8000_0000,
        (Arch::Rv, 0) => word & !0x7f | 0x57,
        (Arch::Rv, 1) => word & !0x7f | random.choice([0x07, 0x27]).unwrap(),
        (Arch::Rv, _) if word & 3 != 3 => word & 0xffff,
        _ => word,
    }
}

/// Small numbers, addresses at the edges of the data, and extremes.
fn random_value(random: &mut Rng) -> u64 {
    let near = random.choice([0, PAGE, DATA_PAGES * PAGE, Memory::SIZE, 1 << 63, 8 * PAGE]).unwrap();
    if random.u8(..8) == 0 { random.u64(..) } else { near.wrapping_add_signed(random.i64(-70..70)) }
}

fn scramble(random: &mut Rng, isa: &Isa, cpu: &mut Cpu) {
    cpu.regs[..64].fill_with(|| random_value(random));
    match isa {
        Isa::A64(_) => (cpu[Reg::STREAMING], cpu[Reg::ZA_ENABLED]) = (random.u64(..2), random.u64(..8).min(1)),
        Isa::Riscv(riscv) => {
            let start = if random.u8(..8) == 0 { random.u64(..128) } else { 0 };
            riscv.configure(cpu, random_value(random), random.u64(..256), start);
            cpu[Reg(0)] = 0;
        }
    }
}

#[test]
fn any_word_can_be_shown_lifted_and_run_on_any_state() {
    let (mut random, mut values) = (Rng::with_seed(1), isa::Values::default());
    for (arch, vector, streaming) in
        [(Arch::A64, 128, 2048), (Arch::A64, 2048, 128), (Arch::Rv, 128, 0), (Arch::Rv, 4096, 0)]
    {
        let (isa, mut cpu) = (tools::Target::new(arch, vector, streaming).isa(), Cpu::new(Memory::new().unwrap()));
        for access in [Access::Read, Access::Write] {
            cpu.memory.permit(PAGE..DATA_PAGES * PAGE, access, true);
        }
        random.fill(cpu.memory.unchecked(PAGE..DATA_PAGES * PAGE));
        isa.reset(&mut cpu);
        let mut completed = 0;
        for _ in 0..50_000 {
            scramble(&mut random, &isa, &mut cpu);
            let word = random_word(&mut random, arch);
            let instruction = isa.lift_word(CODE, word, isa.mode(&cpu));
            assert!(!isa.disassemble(CODE, word).is_empty(), "{word:#x}");
            if !matches!(instruction.flow, Flow::Trap(_)) {
                completed += u32::from(isa::execute(&instruction, &mut cpu, &mut values, &mut Deaf).is_ok());
            }
        }
        assert!(completed > 5000, "only {completed} instructions of {arch} ran");
    }
}

/// A file with one segment of code, which cannot be written to, and one of data.
fn executable(arch: Arch, code: &[u8]) -> Vec<u8> {
    let machine = if arch == Arch::A64 { 183 } else { 243 };
    let header = [0x0001_0102_464c_457f, 0, 2 | machine << 16 | 1 << 32, CODE, 64, 0, 64 << 32 | 56 << 48, 2];
    let text = [1 | 5 << 32, 176, CODE, CODE, code.len() as u64, code.len() as u64, 0];
    let data = [1 | 6 << 32, 0, 0, 0, 0, DATA_PAGES * PAGE, 0];
    [bytemuck::cast_slice(&[&header[..], &text, &data].concat()), code].concat()
}

/// Legal instructions, with branches and calls that stay near. None of them can reach the host.
fn random_program(random: &mut Rng, arch: Arch) -> Vec<u8> {
    const SMSTART: u32 = 0xd503_477f;
    const VSETVLI: u32 = 0x0d00_72d7;
    const NEAR: u64 = 400;
    let (isa, mut mode, mut code) = (tools::Target::usual(arch).isa(), Mode::default(), Vec::new());
    let mut first = if arch == Arch::Rv { Some(VSETVLI) } else { random.bool().then_some(SMSTART) };
    while code.len() < 1000 {
        let (address, word) = (CODE + code.len() as u64, first.take().unwrap_or_else(|| random_word(random, arch)));
        // Clearing the high bits of an offset brings many branches near.
        let word =
            if random.u8(..4) == 0 { word & if arch == Arch::A64 { 0xfc00_07ff } else { 0x03f0_0fff } } else { word };
        let instruction = isa.lift_word(address, word, mode);
        let is_kept = match instruction.flow {
            Flow::Branch { target, .. } | Flow::Call(Target::Direct(target)) => target.abs_diff(address) < NEAR,
            flow => flow == Flow::Next,
        };
        // A jump into the middle of an instruction must not find an `ecall` or an `ebreak` either.
        if is_kept && word >> 16 != 0x73 {
            code.extend(&word.to_le_bytes()[..instruction.length.into()]);
            mode = instruction.next_mode;
        }
    }
    code
}

#[test]
fn random_programs_give_one_report_in_both_tiers_and_can_be_scanned() {
    let (mut random, file) = (Rng::with_seed(2), tempfile::NamedTempFile::new().unwrap());
    for arch in BOTH.repeat(8) {
        std::fs::write(&file, executable(arch, &random_program(&mut random, arch))).unwrap();
        let [interpreted, compiled] = ["interpret", "compile"]
            .map(|engine| Run::of(file.path(), &["--engine", engine, "--max-instructions", "2100000"]));
        assert!(interpreted.report().run.stop.is_some());
        assert!(interpreted.json == compiled.json, "{}\n{}", interpreted.stderr, compiled.stderr);
        assert_eq!(sim("scan", file.path(), &["--all"], b"").status, 0);
    }
}
