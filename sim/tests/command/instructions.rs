//! What instructions compute, against QEMU's recorded results and against C models of the specifications.

use std::path::Path;

use workloads::differential::{replay, sequences};

use crate::{Arch, Run, SIM};

#[test]
fn random_aarch64_instructions_give_qemus_results() {
    replay(Path::new(SIM), Arch::A64).unwrap();
}

#[test]
fn random_riscv_instructions_give_qemus_results() {
    replay(Path::new(SIM), Arch::Rv).unwrap();
}

#[test]
fn runs_of_random_instructions_give_one_result_in_both_tiers() {
    for arch in crate::BOTH {
        sequences::run(Path::new(SIM), arch, 600, 0).unwrap();
    }
}

#[test]
fn sme_follows_its_specification_at_every_pair_of_lengths() {
    for (vl, svl) in [("128", "128"), ("256", "512"), ("2048", "256"), ("512", "1024"), ("1024", "2048")] {
        let run = Run::guest("sme_specified", Arch::A64, &["--vl", vl, "--svl", svl]);
        assert_eq!((run.stdout.as_str(), run.status), ("", 0), "VL {vl}, SVL {svl}: {}", run.stderr);
    }
}

#[test]
fn rvv_follows_its_specification_at_every_length() {
    for vlen in ["128", "256", "512", "1024", "2048", "4096"] {
        for agnostic in [&[][..], &["--agnostic-ones", "ones"]] {
            let run = Run::guest("rvv_specified", Arch::Rv, &[&["--vlen", vlen], agnostic].concat());
            assert_eq!((run.stdout.as_str(), run.status), ("", 0), "VLEN {vlen} {agnostic:?}: {}", run.stderr);
        }
    }
}

#[test]
fn fa64_allows_advsimd_in_streaming_mode() {
    assert_eq!(Run::guest("mishaps", Arch::A64, &["--fa64", "mode"]).status, 7);
}
