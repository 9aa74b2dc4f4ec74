//! Times loops of assembly under sim.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use reports::Report;

use crate::tools::{Arch, folder, succeed, succeed_on, tool};

/// A loop is run for this many rounds and for twice as many, and the difference leaves its steady state.
const ROUNDS: u64 = 256;

/// A loop may call the functions of workloads/kernels. It finds two buffers in x20 and x21, or s2 and s3.
#[derive(Clone, Default)]
pub struct Kernel {
    pub before: String,
    pub body: String,
    pub after: String,
}

impl Kernel {
    pub fn of(body: impl Into<String>) -> Kernel {
        Kernel { body: body.into(), ..Kernel::default() }
    }

    /// One round with its counter and its branch. Semicolons separate instructions.
    pub fn round(&self, arch: Arch) -> String {
        let branch = if arch == Arch::A64 { "subs x19, x19, #1; b.ne 9b" } else { "addi s1, s1, -1; bnez s1, 9b" };
        format!("9: {}; {branch}", self.body)
    }
}

fn program(arch: Arch, kernels: &[&Kernel]) -> Result<String> {
    let (library, exit) = match arch {
        Arch::A64 => ("apple.S", "mov x0, #0; mov x8, #93; svc #0"),
        Arch::Rv => ("riscv.S", "li a0, 0; li a7, 93; ecall"),
    };
    let mut text = std::fs::read_to_string(folder("kernels").join(library))?;
    writeln!(text, ".comm source, 1 << 20, 4096; .comm destination, 1 << 20, 4096; function _start")?;
    for (index, rounds) in (0..kernels.len()).flat_map(|index| [(index, ROUNDS), (index, 2 * ROUNDS)]) {
        match arch {
            Arch::A64 => writeln!(text, "adrp x20, source; adrp x21, destination; mov x19, #{rounds}; bl loop_{index}"),
            Arch::Rv => writeln!(text, "lla s2, source; lla s3, destination; li s1, {rounds}; call loop_{index}"),
        }?;
    }
    writeln!(text, "{exit}")?;
    let (enter, leave) =
        if arch == Arch::A64 { ("mov x22, lr", "mov lr, x22; ret") } else { ("mv s4, ra", "mv ra, s4; ret") };
    for (index, kernel) in kernels.iter().enumerate() {
        let (Kernel { before, after, .. }, round) = (kernel, kernel.round(arch));
        writeln!(text, "function loop_{index}\n{enter}; {before}; {round}; {after}; {leave}")?;
    }
    Ok(text)
}

/// The cycles that a round of each kernel takes on a CPU.
pub fn time(sim: &Path, cpu: &str, arch: Arch, kernels: &[&Kernel]) -> Result<Vec<f64>> {
    let scratch = tempfile::tempdir()?;
    let (elf, json) = (scratch.path().join("kernels"), scratch.path().join("report.json"));
    let march = if arch == Arch::A64 { "-march=armv9-a+sme2+sme-f64f64+sme-i16i64" } else { "-march=rv64gcv_zba_zbb" };
    let mut assemble = Command::new(tool(&format!("{arch}-clang")));
    assemble.args([march, "-nostdlib", "-static", "-x", "assembler-with-cpp", "-", "-o"]).arg(&elf);
    succeed_on(&mut assemble, &program(arch, kernels)?)?;
    succeed(Command::new(sim).args(["run", "--cpu", cpu, "--json"]).args([&json, &elf]))?;
    let report: Report = serde_json::from_slice(&std::fs::read(json)?)?;
    let per_round = |index| {
        let name = format!("loop_{index}");
        let mut runs = report.call_sites.iter().filter(|site| site.callee == name).map(|site| site.inclusive_cycles);
        let (one, other) = runs.next().zip(runs.next()).with_context(|| format!("{name} did not run twice"))?;
        Ok(one.abs_diff(other) as f64 / ROUNDS as f64)
    };
    (0..kernels.len()).map(per_round).collect()
}
