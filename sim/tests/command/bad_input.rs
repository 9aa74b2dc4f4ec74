//! Files and options that cannot be run get one line that says why.

use std::path::Path;
use std::process::Command;

use workloads::prebuilt;

use crate::{Arch, BOTH, Run, SIM};

fn run_bytes(bytes: &[u8], arguments: &[&str]) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Run::of(file.path(), arguments)
}

#[track_caller]
fn assert_refused(run: &Run, reason: &str) {
    assert!(
        run.status == 125 && run.stderr.lines().count() == 1 && run.stderr.contains(reason),
        "{reason}: {}",
        run.stderr
    );
}

#[test]
fn a_file_that_is_no_program_is_named_for_what_it_is() {
    let good = std::fs::read(prebuilt::path("mishaps", Arch::A64)).unwrap();
    let patched = |offset: usize, byte: u8| [&good[..offset], &[byte], &good[offset + 1..]].concat();
    let cases = [
        (Vec::new(), "it is empty"),
        (b"int main(void) { return 0; }\n".to_vec(), "not an ELF file"),
        (b"#!/bin/sh\necho hello, world\n".to_vec(), "a script"),
        ([&[0xcf, 0xfa, 0xed, 0xfe][..], &[0; 60]].concat(), "Mach-O"),
        (patched(4, 1), "32-bit"),
        (patched(5, 2), "big-endian"),
        (patched(16, 1), "object file"),
        (patched(18, 62), "x86-64"),
        (good[..10].to_vec(), "truncated"),
        (good[..100].to_vec(), "truncated"),
        (good[..900].to_vec(), "truncated"),
    ];
    cases.iter().for_each(|(bytes, reason)| assert_refused(&run_bytes(bytes, &[]), reason));
    assert_refused(&Run::of(Path::new("no such file"), &[]), "No such file");
    assert_refused(&Run::of(Path::new("."), &[]), "not a regular file");
    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len(17 << 30).unwrap();
    assert_refused(&Run::of(sparse.path(), &[]), "limit of 16 GiB");
}

#[test]
fn damaged_programs_never_make_sim_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for arch in BOTH {
        let good =
            std::fs::read(prebuilt::path(if arch == Arch::A64 { "sme_events" } else { "rvv_events" }, arch)).unwrap();
        for _ in 0..100 {
            let (mut bytes, reach) = (good.clone(), random.choice([400, 2000, good.len()]).unwrap());
            (0..4).for_each(|_| bytes[random.usize(..reach)] = random.u8(..));
            let run = run_bytes(&bytes, &["--max-instructions", "20000"]);
            assert!(!run.stderr.contains("panicked") && (run.json.is_some() || run.status == 125), "{}", run.stderr);
        }
    }
}

#[test]
fn wrong_options_are_refused_before_the_run() {
    let run = |arguments: &[&str]| Run::guest("sme_gemm", Arch::A64, arguments);
    assert_eq!(run(&["--svl", "384"]).status, 2);
    assert_refused(&run(&["--only", "kernal"]), "no function `kernal`");
    assert_refused(&run(&["--cpu", "generic-rvv"]), "it is for riscv64");
    assert_refused(&run(&["--cpu", "m9"]), "generic-sme2, generic-rvv");
    let output = Command::new(SIM)
        .args(["run", "--json", "no/such/folder.json"])
        .arg(prebuilt::path("sme_gemm", Arch::A64))
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(125), 0));
}
