//! Holds the SiFive models against llvm-mca.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::kernel::{self, Kernel};
use crate::tools::{Arch, succeed_on};

const CPUS: [&str; 2] = ["sifive-x280", "sifive-p670"];
const TOLERANCE: f64 = 0.15;
const ROUNDS: u32 = 300;
const FASTER: &str = "measured at 2.1 cycles a register, where LLVM adds one an instruction";

#[rustfmt::skip]
const SCALAR: [(&str, &str); 12] = [
    ("Sum", "ld t0, 0(s2); addi s2, s2, 8; add a0, a0, t0"),
    ("Copy", "ld t0, 0(s2); ld t1, 8(s2); addi s2, s2, 16; sd t0, 0(s3); sd t1, 8(s3); addi s3, s3, 16"),
    ("Independent additions", "add a0, a0, t0; add a1, a1, t0; add a2, a2, t0; add a3, a3, t0; add a4, a4, t0; add a5, a5, t0"),
    ("Xorshift", "slli t0, a0, 13; xor a0, a0, t0; srli t0, a0, 7; xor a0, a0, t0; slli t0, a0, 17; xor a0, a0, t0"),
    ("FNV hash", "lbu t0, 0(s2); addi s2, s2, 1; xor a0, a0, t0; mul a0, a0, a1"),
    ("Integer dot product", "lw t0, 0(s2); lw t1, 0(s3); addi s2, s2, 4; addi s3, s3, 4; mul t0, t0, t1; add a0, a0, t0"),
    ("Table look-up", "lbu t0, 0(s2); addi s2, s2, 1; slli t0, t0, 2; add t0, t0, s3; lw t0, 0(t0); add a0, a0, t0"),
    ("Division", "divu t0, a0, a1; add a2, a2, t0; addi a0, a0, 1"),
    ("Dot product, f32", "flw ft0, 0(s2); flw ft1, 0(s3); addi s2, s2, 4; addi s3, s3, 4; fmadd.s fa0, ft0, ft1, fa0"),
    ("AXPY, f64", "fld ft0, 0(s2); fld ft1, 0(s3); fmadd.d ft0, fa0, ft0, ft1; fsd ft0, 0(s3); addi s2, s2, 8; addi s3, s3, 8"),
    ("Horner, f64", "fmadd.d fa0, fa0, fa1, fa2; fmadd.d fa0, fa0, fa1, fa3; fmadd.d fa0, fa0, fa1, fa4"),
    ("Reciprocals, f32", "flw ft0, 0(s2); addi s2, s2, 4; fdiv.s ft0, fa1, ft0; fadd.s fa0, fa0, ft0"),
];

/// A name, a round at e32, and what has been measured of it on an X280 that LLVM's model contradicts.
#[rustfmt::skip]
const VECTOR: [(&str, &str, Option<&str>); 10] = [
    ("Copy", "vle32.v v8, (s2); add s2, s2, t0; vse32.v v8, (s3); add s3, s3, t0", None),
    ("AXPY", "vle32.v v8, (s2); vle32.v v16, (s3); add s2, s2, t0; vfmacc.vf v16, fa0, v8; vse32.v v16, (s3); add s3, s3, t0", None),
    ("Dot product", "vle32.v v8, (s2); vle32.v v16, (s3); add s2, s2, t0; add s3, s3, t0; vfmacc.vv v24, v8, v16", None),
    ("Integer sum", "vle32.v v8, (s2); add s2, s2, t0; vadd.vv v16, v16, v8", None),
    ("Horner", "vfmadd.vv v8, v16, v24; vfmadd.vv v8, v16, v24; vfmadd.vv v8, v16, v24", None),
    ("Strided sum", "vlse32.v v8, (s2), t1; addi s2, s2, 4; vadd.vv v16, v16, v8", None),
    ("Gather", "vle32.v v8, (s2); vrgather.vv v16, v24, v8; vse32.v v16, (s3)", None),
    ("Ordered sum", "vle32.v v8, (s2); add s2, s2, t0; vfredosum.vs v1, v8, v1", None),
    ("Three accumulators", "vfmacc.vv v0, v24, v24; vfmacc.vv v8, v24, v24; vfmacc.vv v16, v24, v24", Some(FASTER)),
    ("Independent vadd", "vadd.vv v0, v24, v24; vadd.vv v8, v24, v24; vadd.vv v16, v24, v24", Some(FASTER)),
];

struct Case {
    name: String,
    kernel: Kernel,
    /// The comments that tell llvm-mca the `vtype`.
    annotation: String,
    measured: Option<&'static str>,
}

fn cases() -> Vec<Case> {
    let scalar = SCALAR.map(|(name, body)| Case {
        name: name.into(),
        kernel: Kernel::of(body),
        annotation: String::new(),
        measured: None,
    });
    let vector = VECTOR.into_iter().flat_map(|(name, body, measured)| {
        [1, 2, 8].map(|lmul| Case {
            name: format!("{name}, LMUL {lmul}"),
            kernel: Kernel {
                before: format!("li t1, 16; vsetvli t0, zero, e32, m{lmul}, ta, ma; slli t0, t0, 2"),
                ..Kernel::of(body)
            },
            annotation: format!("# LLVM-MCA-RISCV-LMUL M{lmul}\n# LLVM-MCA-RISCV-SEW E32\n"),
            measured,
        })
    });
    scalar.into_iter().chain(vector).collect()
}

fn cycles_by_mca(cpu: &str, case: &Case) -> Result<f64> {
    let mut command = Command::new("llvm-mca-22");
    command.args([
        "-mtriple=riscv64",
        &format!("-mcpu={cpu}"),
        &format!("-iterations={ROUNDS}"),
        "-all-views=0",
        "-summary-view",
    ]);
    let output =
        succeed_on(&mut command, &format!("{}{}\n", case.annotation, case.kernel.round(Arch::Rv).replace(';', "\n")))?;
    let total = output.lines().find_map(|line| line.strip_prefix("Total Cycles:")).context("llvm-mca gave no total")?;
    Ok(total.trim().parse::<f64>()? / f64::from(ROUNDS))
}

/// A table in Markdown. What lies beyond the tolerance with no measurement to explain it goes to `failures`.
pub fn compare(sim: &Path, failures: &mut Vec<String>) -> Result<String> {
    let cases = cases();
    let kernels: Vec<&Kernel> = cases.iter().map(|case| &case.kernel).collect();
    let by_sim = CPUS.iter().map(|cpu| kernel::time(sim, cpu, Arch::Rv, &kernels)).collect::<Result<Vec<_>>>()?;
    let mut table = String::from(
        "| Loop | X280: llvm-mca | sim | Error | P670: llvm-mca | sim | Error |\n|---|---|---|---|---|---|---|\n",
    );
    for (index, case) in cases.iter().enumerate() {
        write!(table, "| {} |", case.name)?;
        for (cpu, cycles) in CPUS.iter().zip(&by_sim) {
            let (theirs, ours) = (cycles_by_mca(cpu, case)?, cycles[index]);
            let error = ours / theirs - 1.0;
            let mut remark = String::new();
            match case.measured.filter(|_| *cpu == "sifive-x280") {
                _ if error.abs() <= TOLERANCE => {}
                Some(measurement) => remark = format!(": {measurement}"),
                None => failures.push(format!("{cpu}: {} is {ours:.1} cycles, and {theirs:.1} by llvm-mca", case.name)),
            }
            write!(table, " {theirs:.1} | {ours:.1} | {}{remark} |", super::percent(error))?;
        }
        table.push('\n');
    }
    Ok(table)
}
