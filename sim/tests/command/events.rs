//! Counts, and who pays. Each expected figure follows from the guest's source.

use reports::{CallSite, Report};
use traces::Category;

use crate::{Arch, Run};

fn site<'a>(report: &'a Report, caller: &str, callee: &str) -> &'a CallSite {
    report.call_sites.iter().find(|site| site.caller == caller && site.callee == callee).unwrap()
}

#[test]
fn sme_events_go_to_the_call_that_pays() {
    Run::guest("sme_events", Arch::A64, &[]).expect(&[
        "brackets->plain calls=5 mode_switches=10 vector_bytes_spilled=64 vector_bytes_reloaded=320",
        "main->brackets mode_switches=2 redundant_mode_switches=5 vector_bytes_spilled=0",
        "owns_za->passes_on calls=3 lazy_save_setups=3 lazy_save_commits=3 lazy_save_restores=3",
        "owns_za->passes_on za_bytes_saved=12288 za_bytes_restored=12288 zt0_bytes_saved=192",
        "passes_on->takes_za calls=3 lazy_save_commits=0",
        "switches_inside->plain mode_switches=0",
        "main->switches_inside mode_switches=2 vector_bytes_spilled=16 vector_bytes_reloaded=16",
        "tail_calls->plain calls=1",
        "total mode_switches=14 lazy_save_commits=3",
    ]);
}

#[test]
fn rvv_events_go_to_the_call_that_pays() {
    Run::guest("rvv_events", Arch::Rv, &[]).expect(&[
        "main->plain calls=6 vector_bytes_spilled=384 vector_bytes_reloaded=384 vector_reconfigs=6",
        "main->reads_array vector_bytes_spilled=0 vector_bytes_reloaded=0 vector_reconfigs=0 vector_argument_bytes=0",
        "main->takes_vector vector_argument_bytes=256 vector_bytes_spilled=0",
        "main->keeps_v24 vector_bytes_spilled=32 vector_bytes_reloaded=32",
        // 5 in _start, 6 + 6 * 7 + 15 in main, and 6 + 2 + 2 + 7 in its callees.
        "total instructions=85",
    ]);
}

#[test]
fn a_call_does_not_pay_for_a_slot_that_is_dead_across_it() {
    Run::guest("rvv_dead_slot", Arch::Rv, &[]).expect(&[
        "main->within vector_bytes_spilled=192 vector_bytes_reloaded=192",
        "main->afterwards vector_bytes_spilled=0 vector_bytes_reloaded=0",
    ]);
}

#[test]
fn a_spill_goes_to_a_call_that_was_made() {
    Run::guest("rvv_skipped_call", Arch::Rv, &[]).expect(&[
        "main->made calls=4 vector_bytes_spilled=128 vector_bytes_reloaded=384",
        "_start->main vector_bytes_spilled=0 vector_bytes_reloaded=0",
    ]);
}

#[test]
fn a_leftover_address_does_not_hide_a_spill() {
    Run::guest("sme_leftover_base", Arch::A64, &[])
        .expect(&["main->plain vector_bytes_spilled=32 vector_bytes_reloaded=32"]);
}

#[test]
fn byte_counts_follow_the_vector_length() {
    Run::guest("sme_gemm", Arch::A64, &["--svl", "2048"]).expect(&["kernel->monitor za_bytes_saved=33554432"]);
    // The loop has two `vl4r.v`, of 2,048 bytes each, and runs 4,096 times.
    Run::guest("rvv_filter", Arch::Rv, &["--vlen", "4096"]).expect(&["filter->tap vector_bytes_reloaded=16777216"]);
}

#[test]
fn a_save_that_commits_one_time_in_eight_shows_as_two_peaks() {
    let report = Run::guest("sme_gemm", Arch::A64, &[]).report();
    let monitor = site(&report, "kernel", "monitor");
    let (cheapest, buckets) = (monitor.overhead_per_call.buckets[0].0, &monitor.overhead_per_call.buckets);
    let calls = |range: std::ops::Range<u64>| {
        buckets.iter().filter(|(cycles, _)| range.contains(cycles)).map(|(_, calls)| calls).sum::<u64>()
    };
    // A commit and a restore move 128 rows, at a cycle or more each.
    assert_eq!([calls(0..cheapest + 20), calls(cheapest + 128..u64::MAX)], [4096 - 512, 512]);
    assert_eq!(monitor.cycles_per_call.buckets.iter().map(|(_, calls)| calls).sum::<u64>(), 4096);
}

#[test]
fn the_flush_is_a_cost_of_its_own() {
    let report = Run::guest("sme_events", Arch::A64, &[]).report();
    let costs = site(&report, "brackets", "plain").costs.overhead_by_category;
    // An empty pair takes 36 cycles on an M4.
    assert_eq!([costs[Category::PipelineFlush], costs[Category::ModeSwitch]], [5 * 34, 5 * 2]);
}

#[test]
fn sites_add_up_and_have_their_source_lines() {
    let report = Run::guest("rvv_filter", Arch::Rv, &[]).report();
    let by_site: u64 = report.call_sites.iter().map(|site| site.costs.overhead_cycles).sum();
    assert_eq!(by_site + report.totals.unattributed_overhead_cycles, report.totals.costs.overhead_cycles);
    let (outer, inner) = (site(&report, "main", "filter"), site(&report, "filter", "tap"));
    assert!(outer.inclusive_cycles.abs_diff(outer.own_cycles + inner.inclusive_cycles) <= 1);
    let line = outer.source.last().unwrap();
    let source =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../workloads/examples/rvv_filter.c")).unwrap();
    assert_eq!(
        (line.file.as_str(), source.lines().nth(line.line as usize - 1)),
        ("workloads/examples/rvv_filter.c", Some("  filter();"))
    );
}

#[test]
fn only_keeps_what_runs_beneath_a_function() {
    let run = Run::guest("sme_events", Arch::A64, &["--only", "brackets"]);
    // 6 before the loop, 10 in it and 1 in its callee, and 4 after it.
    run.expect(&["total instructions=65 mode_switches=12 lazy_save_commits=0", "brackets->plain calls=5"]);
    assert_eq!(run.report().call_sites.len(), 2);
}

#[test]
fn every_tier_gives_the_same_output_and_the_same_report() {
    let guests = [
        ("sme_gemm", Arch::A64),
        ("sme_events", Arch::A64),
        ("sme_specified", Arch::A64),
        ("rvv_filter", Arch::Rv),
        ("rvv_events", Arch::Rv),
        ("rvv_specified", Arch::Rv),
    ];
    let mishaps = crate::BOTH
        .into_iter()
        .flat_map(|arch| ["address", "recursion", "tail-calls"].map(|mishap| ("mishaps", arch, Some(mishap))));
    for (name, arch, argument) in guests.map(|(name, arch)| (name, arch, None)).into_iter().chain(mishaps) {
        let runs = ["interpret", "compile", "adaptive"]
            .map(|engine| Run::guest(name, arch, &[&["--engine", engine], argument.as_slice()].concat()));
        for run in &runs[1..] {
            assert_eq!((&run.stdout, run.report()), (&runs[0].stdout, runs[0].report()), "{name} {argument:?}");
        }
    }
}

#[test]
fn the_summary_fits_80_columns_and_leads_with_the_worst_site() {
    let run = Run::guest("sme_gemm", Arch::A64, &[]);
    assert!(run.stderr.lines().all(|line| line.chars().count() <= 80), "{}", run.stderr);
    let worst = run.stderr.lines().skip_while(|line| !line.starts_with("Worst call sites")).nth(1).unwrap();
    let dearest = run.report().call_sites.into_iter().max_by_key(|site| site.costs.overhead_cycles).unwrap();
    assert!(worst.contains(&format!("{} -> {}", dearest.caller, dearest.callee)), "{worst}");
}
