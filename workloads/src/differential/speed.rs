//! Times every form of vector and floating-point instruction on ordinary values, under QEMU and under sim.

use std::fs::DirEntry;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use isa::float::Format;
use isa::{Class, Flow, Instruction, Mode, Size, VectorSet};

use super::generate::{accesses_memory, aim_at_memory, is_testable};
use super::trial::*;
use crate::tools::{Arch, Target};
use crate::{forms, prebuilt};

/// As in `guests/trials.c`.
const COPIES: u32 = 64;
const REPEATS: u32 = 60;

const ALL_TRUE_COUNTER: u16 = 0x8001;
/// What the timing of one instruction can resolve, in nanoseconds.
const RESOLUTION: f64 = 4.0;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Controls {
    #[default]
    Default,
    /// Flush to zero, which `-ffast-math` sets on AArch64
    Flush,
    /// Round toward zero
    Truncate,
}

struct Server(Child);

impl Server {
    /// Says whether the trial ran without a signal.
    fn run(&mut self, trial: &Trial) -> Result<bool> {
        let (input, output) = self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).context("no pipes")?;
        let mut signal = [0];
        input.write_all(&trial.to_bytes())?;
        output.read_exact(&mut signal)?;
        Ok(signal == [0])
    }

    /// CPU time does not depend on what else the machine runs, but is up to date only once the process waits.
    fn cpu_time(&self) -> Result<Duration> {
        std::thread::sleep(Duration::from_micros(50));
        let nanoseconds = |thread: std::io::Result<DirEntry>| -> Result<u64> {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            Ok(figures.split(' ').next().unwrap_or_default().parse()?)
        };
        Ok(Duration::from_nanos(
            std::fs::read_dir(format!("/proc/{}/task", self.0.id()))?.map(nanoseconds).sum::<Result<_>>()?,
        ))
    }

    /// The CPU time of one run of a trial, in nanoseconds.
    fn time(&mut self, trial: &Trial) -> Result<f64> {
        let start = self.cpu_time()?;
        self.run(trial)?;
        Ok((self.cpu_time()? - start).as_nanos() as f64)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        let _ = self.0.wait();
    }
}

/// The format of an AArch64 instruction's last vector operand.
fn source_format(text: &str) -> Format {
    let size_of = |operand: &str| match operand.rsplit_once('.') {
        Some((_, arrangement)) => arrangement.chars().find(char::is_ascii_alphabetic),
        None => operand.chars().next(),
    };
    match text.rsplit(' ').filter_map(size_of).find(|size| "hsd".contains(*size)) {
        Some('h') if text.starts_with("bf") => Format::BFloat,
        Some('h') => Format::Half,
        Some('d') => Format::Double,
        _ => Format::Single,
    }
}

/// Every lane is active and holds a number near one, so that repeating an operation neither overflows nor underflows.
fn ordinary_trial(target: Target, lifted: &Instruction, mode: Mode, controls: Controls, random: &mut Rng) -> Trial {
    let mut header = Header { word: lifted.word, repeats: REPEATS, ..bytemuck::Zeroable::zeroed() };
    let (text, registers) = (target.isa().disassemble(0, lifted.word), &mut header.registers);
    registers[..32].fill_with(|| random.u64(1..4));
    let format = if target.arch == Arch::A64 {
        let uses_za = (lifted.reads | lifted.writes).intersects(VectorSet::ZA | VectorSet::ZT0);
        registers[SVCR] = u64::from(mode.0) | u64::from(uses_za) << 1;
        (registers[FPCR], registers[FPSR]) = ([0, 1 << 24, 3 << 22][controls as usize], 1 << 4);
        source_format(&text)
    } else {
        (registers[VTYPE], registers[VL]) = (u64::from(mode.0 as u8), u64::MAX);
        registers[FCSR] = u64::from(controls == Controls::Truncate) << 5 | 1;
        let sew = Size::from_log2(registers[VTYPE] as u32 >> 3 & 3);
        let mnemonic = text.split(' ').next().unwrap_or_default();
        if lifted.class.is_vector() { Format::of(sew) } else { source_format(&mnemonic.replace('.', " ")) }
    };
    let mut near_one = || format.encode(1.0 + random.f64() / 32.0);
    if target.arch == Arch::Rv {
        registers[32..64].fill_with(|| near_one() | !format.size().ones());
    }
    let mut trial = Trial { header, data: Vec::new() };
    let mut elements = |bytes: usize| -> Vec<u8> {
        let size = format.size().bytes();
        (0..bytes / size).flat_map(|_| near_one().to_le_bytes().into_iter().take(size)).collect()
    };
    let length = trial.vector_bytes(target);
    trial.data = elements(32 * length);
    if ["cvtf", "cvt.f.x"].iter().any(|from_integer| text.contains(from_integer)) {
        trial.data.chunks_mut(8).for_each(|word| word.copy_from_slice(&100u64.to_le_bytes()));
    }
    if target.arch == Arch::A64 {
        trial.data.resize((32 * length + 17 * length / 8).next_multiple_of(8), 0xff);
        let counters = trial.data[32 * length..].chunks_mut(length / 8).filter(|_| text.contains("pn"));
        counters.for_each(|counter| counter[..2].copy_from_slice(&ALL_TRUE_COUNTER.to_le_bytes()));
    } else if text.ends_with("v0.t") {
        trial.data[..length].fill(0xff);
    }
    trial.header.part_bytes[0] = trial.data.len() as u32;
    if target.arch == Arch::A64 && trial.header.registers[SVCR] & 2 != 0 {
        trial.header.part_bytes[1] = 64 + target.lengths.streaming.pow(2) as u32;
        trial.data.extend(elements(trial.header.part_bytes[1] as usize));
    }
    if accesses_memory(lifted, &text) {
        aim_at_memory(target, &mut trial, lifted, &text, random);
    }
    trial
}

/// The instruction in the modes worth timing: the first that AArch64 allows, or each SEW at LMUL 2.
fn legal_modes(target: Target, word: u32) -> Vec<(Mode, Instruction)> {
    let (modes, most) = match target.arch {
        Arch::A64 => (vec![Mode(0), Mode(1)], 1),
        Arch::Rv => ([0x11, 0x19, 0x09, 0x01].map(isa::riscv::mode_of).into(), 4),
    };
    let lifted = modes.into_iter().map(|mode| (mode, target.isa().lift_word(0, word, mode)));
    let mut legal: Vec<_> = lifted.filter(|(_, lifted)| lifted.flow == Flow::Next).collect();
    legal.truncate(
        if legal.first().is_some_and(|(_, lifted)| lifted.class.is_vector() && lifted.class != Class::VectorConfig) {
            most
        } else {
            1
        },
    );
    legal
}

/// Two servers. The second runs no instruction, and so shows what loading the state takes at that moment.
struct Stopwatch([Server; 2]);

impl Stopwatch {
    fn start(command: &mut Command) -> Result<Stopwatch> {
        command.arg("time").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Ok(Stopwatch([Server(command.spawn()?), Server(command.spawn()?)]))
    }

    /// For each copy of the instruction, in nanoseconds. `None` if it raises a signal.
    fn time(&mut self, arch: Arch, trial: &Trial, rounds: usize) -> Result<Option<f64>> {
        let Stopwatch([busy, idle]) = self;
        let nop = if arch == Arch::A64 { 0xd503_201f } else { 0x13 };
        let empty = Trial { header: Header { word: nop, ..trial.header }, data: trial.data.clone() };
        // This also has the code translated.
        if !(busy.run(trial)? && idle.run(&empty)?) {
            return Ok(None);
        }
        let mut best = [f64::MAX; 2];
        for _ in 0..rounds {
            best = [best[0].min(busy.time(trial)?), best[1].min(idle.time(&empty)?)];
        }
        Ok(Some((best[0] - best[1]).max(0.0) / f64::from(COPIES * REPEATS)))
    }
}

pub fn run(sim: &Path, arch: Arch, controls: Controls, only: &[String]) -> Result<()> {
    let (target, guest, random) = (Target::usual(arch), prebuilt::path("trials", arch), &mut Rng::with_seed(0));

    let (isa, mut qemu) = (target.isa(), Stopwatch::start(&mut target.qemu(&guest))?);
    let [mut interpreter, mut compiler] = [
        Stopwatch::start(target.sim(sim, &guest).args(["--engine", "interpret"]))?,
        Stopwatch::start(target.sim(sim, &guest).args(["--engine", "compile"]))?,
    ];
    let is_slower = |&[qemu, sim]: &[f64; 2]| sim > qemu + RESOLUTION;
    let mut timings = Vec::new();
    for (form, words) in
        forms::find(arch).into_iter().filter(|(form, _)| only.iter().any(|start| form.starts_with(start)))
    {
        let is_float = ["f", "bf", "vf", "scvtf", "ucvtf"].iter().any(|prefix| form.starts_with(prefix));
        let mut candidates = words.into_iter().filter(|&word| word & 3 == 3 || arch == Arch::A64);
        // A mask of all ones would be NaNs to an instruction that also reads it as numbers.
        let reads_mask = |word| arch == Arch::Rv && isa.disassemble(0, word).contains(", v0,");
        let word = candidates
            .find(|&word| is_testable(&isa, word) && !reads_mask(word) && !legal_modes(target, word).is_empty());
        for (mode, lifted) in word.into_iter().flat_map(|word| legal_modes(target, word)) {
            if !(is_float || controls == Controls::Default && lifted.class.is_vector()) {
                continue;
            }
            let trial = ordinary_trial(target, &lifted, mode, controls, random);
            let mut time = |sim: &mut Stopwatch, rounds| -> Result<Option<[f64; 2]>> {
                let Some(theirs) = qemu.time(arch, &trial, rounds)? else { return Ok(None) };
                Ok(sim.time(arch, &trial, rounds)?.map(|ours| [theirs, ours]))
            };
            // Compiling takes far longer than timing, and is needless for what wins even when interpreted.
            let mut times = time(&mut interpreter, 1)?;
            // A busy moment on the machine must not count, so a form is slower only if it is so each time.
            for _ in 0..3 {
                if times.as_ref().is_some_and(is_slower) {
                    times = time(&mut compiler, 3)?;
                }
            }
            let sew = if arch == Arch::Rv { format!(" (e{})", 8 << (mode.0 >> 3 & 3)) } else { String::new() };
            timings.extend(times.map(|times| (times, isa.disassemble(0, lifted.word) + &sew)));
        }
    }
    let ratio = |&[qemu, sim]: &[f64; 2]| qemu.max(1.0) / sim.max(1.0);
    timings.sort_by(|a, b| ratio(&a.0).total_cmp(&ratio(&b.0)));
    let slower: Vec<_> = timings.iter().filter(|(times, _)| is_slower(times)).collect();
    slower.iter().for_each(|([qemu, sim], text)| println!("{sim:7.0} ns, QEMU {qemu:7.0}: {text}"));

    println!("{arch}: {} timed, {} slower than QEMU", timings.len(), slower.len());
    Ok(())
}
