//! Cycles. Each expected figure is a published measurement, or follows from the guest's source.

use std::ops::RangeInclusive;

use reports::{CallSite, Report};
use traces::Category;

use crate::{Arch, Run};

fn sme(cpu: &str) -> Report {
    Run::guest("sme_timing", Arch::A64, &["--cpu", cpu]).report()
}

fn rvv(options: &[&str]) -> Run {
    Run::guest("rvv_timing", Arch::Rv, options)
}

fn site<'a>(report: &'a Report, callee: &str) -> &'a CallSite {
    report.call_sites.iter().find(|site| site.callee == callee).unwrap()
}

#[track_caller]
fn assert_within(value: f64, range: RangeInclusive<f64>) {
    assert!(range.contains(&value), "{value} is not within {range:?}");
}

#[test]
fn one_tile_is_four_times_slower_than_four() {
    let report = sme("apple-m4");
    let each = |kernel| site(&report, kernel).inclusive_cycles as f64 / 4000.0;
    assert_within(each("one_tile"), 3.95..=4.05);
    assert_within(each("four_tiles"), 0.95..=1.05);
}

#[test]
fn a_switch_waits_only_if_the_unit_has_work() {
    for (cpu, ghz) in [("apple-m4", 3.9), ("apple-m5", 4.26)] {
        let report = sme(cpu);
        let nanoseconds = |kernel| site(&report, kernel).inclusive_cycles as f64 / 1000.0 / ghz;
        assert_within(nanoseconds("empty"), 7.5..=9.5);
        assert_within(nanoseconds("works") - nanoseconds("empty"), 23.0..=37.0);
        assert_eq!(site(&report, "empty").costs.overhead_by_category[Category::UnitDrain], 0);
    }
}

#[test]
fn the_call_whose_output_the_core_reads_pays_for_that() {
    let report = sme("apple-m5");
    let hazard = |callee| site(&report, callee).costs.overhead_by_category[Category::MemoryHazard];
    assert_within(hazard("is_read") as f64 / 1000.0 / 4.26, 43.0..=50.0);
    assert_eq!(hazard("works"), 0);
}

#[test]
fn padding_between_stack_slots_removes_their_hazard() {
    let report = sme("apple-m4");
    let hazard = |callee| site(&report, callee).costs.overhead_by_category[Category::StackHazard];
    assert_eq!((hazard("slots_beside") >= 10 * 1000, hazard("slots_apart")), (true, 0));
}

#[test]
fn only_the_x280_is_faster_at_a_short_length() {
    for (cpu, full, short) in [("sifive-x280", 16.1, 1.0..=2.1), ("spacemit-x60", 8.0, 7.9..=8.1)] {
        let report = rvv(&["--cpu", cpu]).report();
        let each = |kernel| site(&report, kernel).inclusive_cycles as f64 / 8000.0;
        assert_within(each("full_length") / full, 0.98..=1.02);
        assert_within(each("short_length"), short);
    }
}

#[test]
fn a_cpu_traps_what_it_does_not_have() {
    assert_eq!(Run::guest("sme_gemm", Arch::A64, &["--cpu", "apple-m4"]).status, 0);
    let run = Run::guest("gemm_naive", Arch::A64, &["--cpu", "apple-m4"]);
    assert!(run.status == 132 && run.stderr.contains("SVE outside streaming mode"), "{}", run.stderr);
    assert!(run.stderr.contains("build without SVE"), "{}", run.stderr);
    assert_eq!(["sifive-x280", "spacemit-x60"].map(|cpu| rvv(&["--cpu", cpu, "zbs"]).status), [132, 0]);
}

#[test]
fn assumed_values_give_the_overhead_a_range() {
    let run = Run::guest("sme_gemm", Arch::A64, &[]);
    let (report, [low, high]) = (run.report(), run.report().estimate.overhead_range.unwrap());
    assert!(low < report.totals.costs.overhead_cycles && report.totals.costs.overhead_cycles < high);
    // The flush has been measured, and a commit has not.
    let is_uncertain = |category| report.estimate.spreads.contains_key(&category);
    assert_eq!([Category::PipelineFlush, Category::LazySaveCommit].map(is_uncertain), [false, true]);
    assert!(run.stderr.contains("Assumed timings put the overhead between"), "{}", run.stderr);
}

#[test]
fn a_working_set_beyond_the_cache_is_pointed_out() {
    let run = rvv(&["--cpu", "spacemit-x60"]);
    assert!(run.stderr.contains("working set of 8 MiB exceeds the CPU's cache of 512 KiB"), "{}", run.stderr);
    assert_eq!(Run::guest("rvv_filter", Arch::Rv, &["--cpu", "spacemit-x60"]).report().estimate.working_set, None);
}

#[test]
fn caches_add_the_time_of_misses_and_mispredictions() {
    let (plain, cached) =
        (rvv(&["--cpu", "spacemit-x60"]).report(), rvv(&["--cpu", "spacemit-x60", "--caches"]).report());
    let counts = cached.estimate.caches.unwrap();
    // Two passes over 131,072 lines, and one coin flip in two.
    assert_within(counts.l2_misses as f64, 262_144.0..=262_150.0);
    assert_within(counts.mispredicted_branches as f64, 4500.0..=5500.0);
    assert!((plain.totals.cycles + counts.stall_cycles).abs_diff(cached.totals.cycles) <= 1);
    // The model's memory gives three bytes a cycle.
    assert_within(f64::from(8 << 20) / site(&cached, "stream").inclusive_cycles as f64, 2.9..=3.1);
    assert_eq!((plain.totals.costs, cached.estimate.working_set), (cached.totals.costs, None));
}

#[test]
fn what_is_charged_as_it_happens_is_the_same_in_every_tier() {
    for (guest, arch, cpu) in [("sme_timing", Arch::A64, "apple-m5"), ("rvv_timing", Arch::Rv, "sifive-x280")] {
        for caches in [None, Some("--caches")] {
            let run =
                |engine| Run::guest(guest, arch, &[&["--cpu", cpu, "--engine", engine], caches.as_slice()].concat());
            assert_eq!(run("interpret").json, run("compile").json, "{guest} {caches:?}");
        }
    }
}
