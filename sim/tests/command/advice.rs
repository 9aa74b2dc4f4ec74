//! The advice: what it offers, what it rules out, and how its predictions compare with the gallery's rebuilds.

use reports::Strategy::{self, *};
use reports::{Change, Report};
use workloads::tools::Arch;

use crate::Run;

fn report(name: &str, arch: Arch) -> Report {
    Run::guest(name, arch, &[]).report()
}

fn offered(report: &Report, callee: &str) -> Vec<Strategy> {
    let sites = report.call_sites.iter().filter(|site| site.callee == callee);
    sites.flat_map(|site| &site.advice).map(|advice| advice.strategy).collect()
}

fn position(report: &Report, strategy: Strategy, subject: &str) -> usize {
    let is_it = |change: &Change| change.strategy == strategy && change.subject == subject;
    report.advice.changes.iter().position(is_it).unwrap_or_else(|| panic!("no {strategy} for {subject}"))
}

fn change<'a>(report: &'a Report, strategy: Strategy, subject: &str) -> &'a Change {
    &report.advice.changes[position(report, strategy, subject)]
}

#[track_caller]
fn assert_ruled_out(report: &Report, strategy: Strategy, callee: &str, words: &str) {
    assert!(!offered(report, callee).contains(&strategy), "{strategy} is offered for {callee}");
    let out = report.advice.ruled_out.iter().find(|out| out.strategy == strategy && out.callee == callee).unwrap();
    assert!(out.reason.contains(words), "{}", out.reason);
}

/// Holds the joint saving of `changes` against the form of the gallery that makes them.
#[track_caller]
fn assert_predicts(kernel: &str, arch: Arch, form: &str, changes: &[(Strategy, &str)]) {
    let [naive, rebuilt] = ["naive", form].map(|form| report(&format!("{kernel}_{form}"), arch));
    assert_eq!(naive.run.output, rebuilt.run.output);
    let together =
        naive.advice.together(changes.iter().map(|&(strategy, subject)| position(&naive, strategy, subject)));
    let (predicted, saved) = (together.saved_cycles, (naive.totals.cycles - rebuilt.totals.cycles) as i64);
    assert!((predicted - saved).abs() <= saved * 15 / 100, "{form}: predicted {predicted}, rebuilt {saved}");
}

#[test]
fn predictions_match_the_rebuilt_gemm() {
    assert_predicts("gemm", Arch::A64, "attribute", &[(StreamingCompatible, "activate"), (SharedZa, "activate")]);
    assert_predicts("gemm", Arch::A64, "inlined", &[(Inline, "activate")]);
    assert_predicts("gemm", Arch::A64, "leaf", &[(Leaf, "tile -> activate")]);
}

#[test]
fn predictions_match_the_rebuilt_softmax() {
    assert_predicts("softmax", Arch::Rv, "attribute", &[(VectorCc, "vector_exp")]);
    assert_predicts("softmax", Arch::Rv, "inlined", &[(Inline, "vector_exp")]);
    assert_predicts("softmax", Arch::Rv, "leaf", &[(Leaf, "weighted_mean -> vector_exp")]);
}

#[test]
fn advsimd_rules_out_streaming_only_where_it_ran() {
    let report = report("sme_limits", Arch::A64);
    for strategy in [Streaming, StreamingCompatible, Inline] {
        assert_ruled_out(&report, strategy, "uses_advsimd", "fadd v");
        assert!(offered(&report, "calls_advsimd_rarely").contains(&strategy));
        assert!(offered(&report, "copies_sign").contains(&strategy));
    }
}

#[test]
fn za_is_shared_only_where_the_results_stay_the_same() {
    let report = report("sme_limits", Arch::A64);
    assert_ruled_out(&report, SharedZa, "overwrites_sums", "overwrites za0.s");
    assert_ruled_out(&report, SharedZa, "clears_all_tiles", "overwrites za0.s");
    assert_ruled_out(&report, SharedZa, "counts_from_zero", "za1.s starting as zero");
    assert!(offered(&report, "clears_own_tile").contains(&SharedZa));
}

#[test]
fn the_c_library_is_not_edited() {
    let report = report("sme_limits", Arch::A64);
    assert_eq!(offered(&report, "memcpy"), [Leaf]);
    assert!(change(&report, Leaf, "with_library -> memcpy").edits[0].text.contains("`__arm_sc_memcpy`"));
}

#[test]
fn a_switch_that_would_only_move_down_takes_a_joint_change() {
    let report = report("sme_limits", Arch::A64);
    assert!(change(&report, Streaming, "outer").saved_cycles < 0);
    assert!(change(&report, Streaming, "inner, outer").saved_cycles > 0);
}

#[test]
fn changes_to_the_same_cost_are_not_added() {
    let report = report("gemm_naive", Arch::A64);
    let [inline, streaming, shared] =
        [Inline, Streaming, SharedZa].map(|strategy| position(&report, strategy, "activate"));
    assert_eq!(report.advice.together([inline, streaming, shared]).changes, [inline]);
    assert_eq!(report.advice.together([streaming, shared]).changes, [streaming, shared]);
}

#[test]
fn the_summary_ends_with_the_edit_and_its_line() {
    let source = std::fs::read_to_string(workloads::tools::folder("gallery").join("softmax.c")).unwrap();
    let line = source.lines().position(|line| line.starts_with("NOINLINE floats vector_exp")).unwrap() + 1;
    let summary = Run::guest("softmax_naive", Arch::Rv, &[]).stderr;
    let (_, ending) = summary.split_once("What to change").unwrap();
    assert!(ending.contains(&format!("softmax.c:{line}: add `static inline")), "{ending}");
}

#[test]
fn break_even_lies_between_a_size_that_loses_to_advsimd_and_one_that_wins() {
    for (depth, pays) in [("8", false), ("32", true)] {
        let [sme, plain] = ["gemm_leaf", "gemm_plain"].map(|form| Run::guest(form, Arch::A64, &[depth]).report());
        assert_eq!(sme.run.output, plain.run.output);
        assert_eq!(sme.totals.cycles < plain.totals.cycles, pays);
        let region = &sme.advice.streaming_regions[0];
        assert_eq!(region.operations / region.entries >= region.break_even_operations().unwrap(), pays, "{region:?}");
    }
}

#[test]
fn merging_adds_savings_and_drops_what_one_run_rules_out() {
    let report = report("sme_limits", Arch::A64);
    let (mut merged, mut other) = (report.advice.clone(), report.advice.clone());
    other.ruled_out[0].strategy = Inline;
    (other.ruled_out[0].caller, other.ruled_out[0].callee) = ("with_sign".into(), "copies_sign".into());
    merged.merge(&other);
    assert_eq!(merged.best.saved_cycles, 2 * report.advice.best.saved_cycles);
    assert!(!merged.changes.iter().any(|change| change.strategy == Inline && change.subject == "copies_sign"));
}
