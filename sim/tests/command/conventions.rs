//! `sim conventions`. Where each convention puts each argument is tested beside it, in `traces`.

use std::path::Path;

use reports::{ConventionEstimate, ConventionStudy, EstimatedTraffic};
use workloads::prebuilt;
use workloads::tools::Arch;

use crate::{Run, sim};

fn conventions(input: impl AsRef<Path>, arguments: &[&str]) -> Run {
    sim("conventions", input.as_ref(), arguments, b"")
}

fn study(name: &str) -> ConventionStudy {
    conventions(prebuilt::path(name, Arch::Rv), &[]).report().conventions.unwrap()
}

fn under<'a>(study: &'a ConventionStudy, name: &str) -> &'a ConventionEstimate {
    study.estimates.iter().find(|estimate| estimate.convention.name == name).unwrap()
}

fn spills(traffic: &EstimatedTraffic) -> u64 {
    traffic.caller_spill_bytes + traffic.callee_save_bytes
}

fn row(run: &Run, label: &str) -> String {
    let cells = run.stdout.lines().find_map(|line| line.strip_prefix(label)).expect(&run.stderr);
    cells.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_prototype_gets_a_column_for_each_convention() {
    let run = conventions("vint8m8_t f(vint8m1_t a, int n, vint8m8_t b, vint8m1_t c)", &[]);
    assert_eq!(row(&run, "vint8m8_t b"), "v8-v15 v8-v15 memory v8-v15 v16-v23");
    assert_eq!(row(&run, "vint8m1_t c"), "v16 v2 v17 v2 v9");
    assert!(run.stdout.contains("priced with v24-v31"));
}

#[test]
fn a_file_defines_a_convention_and_its_faults_are_placed() {
    let scratch = tempfile::tempdir().unwrap();
    let with = |arguments: &str| {
        let file = scratch.path().join("mine.toml");
        let text = format!(
            "\u{feff}name = 'mine'\r\narguments = '{arguments}'\r\nmask_in_v0 = true\r\nfills_holes = true\r\ncallee_saved = 'none'\r\n"
        );
        std::fs::write(&file, text).unwrap();
        conventions("m1, m4", &["--convention", file.to_str().unwrap()])
    };
    assert_eq!(row(&with("v4-v11"), "m4"), "v8-v11");
    let faulty = with("v4-v32");
    assert!(faulty.status == 125 && faulty.stderr.contains("line 2: `v4-v32`"), "{}", faulty.stderr);
}

#[test]
fn what_is_neither_a_signature_nor_a_risc_v_program_is_refused() {
    let gemm = prebuilt::path("gemm_naive", Arch::A64);
    for (input, cause) in [(Path::new("void f(vint8m3_t)"), "`vint8m3_t` is not an RVV type"), (&gemm, "RISC-V")] {
        let run = conventions(input, &[]);
        assert!(run.status == 125 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn the_psabi_estimate_is_within_a_tenth_of_what_was_measured() {
    for name in ["rvv_calls", "rvv_filter", "softmax_naive", "softmax_hoisted"] {
        let study = study(name);
        let (measured, psabi) = (&study.measured, &under(&study, "psabi").as_built);
        assert!(
            measured.spill_bytes > 0 && spills(psabi).abs_diff(measured.spill_bytes) <= measured.spill_bytes / 10,
            "{name}"
        );
        assert_eq!(psabi.argument_bytes, measured.argument_bytes, "{name}");
    }
}

#[test]
fn arguments_go_through_memory_where_a_convention_runs_out() {
    // 100 calls with three m8 arguments of 256 bytes: `merged` has room for three, `psabi` for two and `epi` for one.
    let study = study("rvv_calls");
    assert_eq!(["merged", "psabi", "epi"].map(|name| under(&study, name).as_built.argument_bytes), [0, 25_600, 51_200]);
}

#[test]
fn each_build_predicts_the_spills_of_the_other() {
    let (naive, attribute) = (study("softmax_naive"), study("softmax_attribute"));
    assert_eq!(under(&naive, "psabi").everywhere.caller_spill_bytes, attribute.measured.spill_bytes);
    assert_eq!(spills(&under(&attribute, "merged").as_built), naive.measured.spill_bytes);
}

#[test]
fn the_best_set_has_room_for_what_is_live_and_no_more() {
    // Three m4 values are live across the call.
    let study = study("softmax_naive");
    assert_eq!(study.best_callee_saved.0.count_ones(), 12);
    assert_eq!(
        study.curve.iter().map(|set| set.callee_saved.0.count_ones()).collect::<Vec<_>>(),
        Vec::from_iter(0..32)
    );
}
