//! Runs of instructions that feed each other. Compiled code keeps values from one to the next, which no single trial
//! shows, so it is held against the interpreter.

use std::path::Path;

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use isa::{Flow, Instruction, Mode, Op, VectorSet};
use rayon::prelude::*;

use super::generate::{Generator, WINDOW_BYTES, is_testable};
use super::trial::*;
use super::under_sim;
use crate::forms;
use crate::tools::{Arch, Target};

const LENGTH: usize = 12;
const BATCH: usize = 100;

fn is_compiled_in_line(instruction: &Instruction) -> bool {
    instruction.ops.iter().all(|op| !matches!(op, Op::Kernel(kernel, _) if kernel.shape().is_none()))
}

fn sequence(generator: &Generator, target: Target, random: &mut Rng) -> Trial {
    let (isa, mut trial) = (target.isa(), generator.trial(target, random));
    let (length, is_usual) = (trial.vector_bytes(target), random.u8(..4) > 0);
    let registers = &mut trial.header.registers;
    registers[..31]
        .iter_mut()
        .filter(|_| random.u8(..3) > 0)
        .for_each(|address| *address = MEMORY_MIDDLE - *address % 512);
    let mut mode = match target.arch {
        Arch::A64 => {
            if is_usual {
                (registers[FPCR], registers[FPSR]) = (0, 0x10);
                trial.data[32 * length..][..6 * length / 8].fill(!0);
            }
            Mode(registers[SVCR] as u16 & 1)
        }
        Arch::Rv => {
            let mode = isa::riscv::mode_of(registers[VTYPE]);
            if let (true, isa::Isa::Riscv(riscv)) = (is_usual, isa) {
                (registers[FCSR], registers[VL]) = (1, riscv.vlmax(mode) as u64);
            }
            registers[VSTART] = 0;
            mode
        }
    };
    let (mut words, mut vectors, mut scalars) = (Vec::new(), VectorSet::default(), Vec::new());
    while words.len() < LENGTH {
        let word = generator.any_word(target.arch, random);
        let lifted = isa.lift_word(0, word, mode);
        let is_fed = lifted.reads.intersects(vectors) || lifted.registers_read().any(|reg| scalars.contains(&reg));
        let is_wanted = (is_fed || random.u8(..16) == 0) && (is_compiled_in_line(&lifted) || random.u8(..8) == 0);
        if is_wanted && lifted.flow == Flow::Next && lifted.length == 4 && is_testable(&isa, word) {
            (vectors, mode) = (vectors | lifted.writes, lifted.next_mode);
            scalars.extend(lifted.registers_written().filter(|reg| reg.0 < 64));
            words.push(word);
        }
    }
    let start = trial.data.len() - trial.header.part_bytes[2] as usize;
    trial.data.resize_with(start + WINDOW_BYTES, || random.u8(..));
    trial.data.extend(bytemuck::cast_slice(&words));
    trial.header.part_bytes[2] = (trial.data.len() - start) as u32;
    (trial.header.word, trial.header.repeats) =
        (if target.arch == Arch::A64 { 0xd503_201f } else { 0x13 }, LENGTH as u32);
    trial
}

pub fn run(sim: &Path, arch: Arch, count: usize, seed: u64) -> Result<()> {
    let generator = Generator::new(arch, forms::find(arch))?;
    let targets = [(128, 128), (256, 512), (512, 256), (1024, 1024)]
        .map(|(vector, streaming)| Target::new(arch, vector, streaming));
    let batch = |index: usize| {
        let (target, mut random) = (targets[index % targets.len()], Rng::with_seed(seed << 32 | index as u64));
        let trials: Vec<Trial> = (0..BATCH).map(|_| sequence(&generator, target, &mut random)).collect();
        let [interpreted, compiled] =
            ["interpret", "compile"].map(|engine| under_sim(sim, target, engine, "best", &trials));
        for ((before, mut expected), mut found) in trials.iter().zip(interpreted?).zip(compiled?) {
            // Unlike QEMU, the tiers must agree even after a fault.
            let signals = [&mut found, &mut expected].map(|trial| std::mem::take(&mut trial.header.signal));
            if let Some(difference) = found
                .difference(&expected, before, target)
                .or((signals[0] != signals[1]).then(|| format!("{signals:?}")))
            {
                let words = before.data[before.data.len() - 4 * LENGTH..].chunks(4).map(bytemuck::pod_read_unaligned);
                let text: Vec<String> = words.map(|word| target.isa().disassemble(0, word)).collect();
                bail!("the tiers differ on {target}: {difference}\n{}", text.join("\n"));
            }
        }
        Ok(())
    };
    (0..count.div_ceil(BATCH))
        .into_par_iter()
        .try_for_each(|index| batch(index).with_context(|| format!("batch {index}")))
}
