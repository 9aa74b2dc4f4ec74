use sim_reports::{Distribution, Merger, Report, Weight};
use traces::Event;

use crate::*;

fn merged(reports: impl IntoIterator<Item = Report>) -> Report {
    let mut merger = Merger::default();
    reports.into_iter().for_each(|report| merger.add(report));
    // Opening checks the positions in it.
    open(&written(|bytes| merger.finish().write_json(bytes)))
}

#[test]
fn one_report_stays_as_it_was() {
    assert_eq!(Report { merged_runs: Vec::new(), ..merged([open(SME)]) }, open(SME));
}

#[test]
fn shards_of_one_program_add_up_site_by_site() {
    let (one, mut sum) = (open(SME), merged([SME, SME, SME].map(open)));
    assert_eq!((sum.call_sites.len(), sum.call_tree.len()), (one.call_sites.len(), one.call_tree.len()));
    assert_eq!(sum.totals.cycles, 3 * one.totals.cycles);
    assert_eq!(sum.listings[0].cycles(), 3 * one.listings[0].cycles());
    assert_eq!(sum.advice.best.saved_cycles, 3 * one.advice.best.saved_cycles);
    let monitor = site(&mut sum, "monitor");
    assert_eq!((monitor.calls, monitor.costs.events[Event::LazySaveCommits]), (3 * 4096, 3 * 512));
    let calls: Vec<u64> = monitor.overhead_per_call.buckets.iter().map(|&(_, calls)| calls).collect();
    assert_eq!(calls.iter().sum::<u64>(), 3 * 4096);
}

#[test]
fn percentiles_come_from_the_joint_histogram() {
    let shard = |buckets| {
        let mut report = open(SME);
        site(&mut report, "weight").cycles_per_call = Distribution::new(buckets);
        report
    };
    let mut sum = merged([shard(vec![(10, 49), (900, 1)]), shard(vec![(20, 1), (30, 48), (900, 1)])]);
    let expected = Distribution { median: 20, p99: 900, buckets: vec![(10, 49), (20, 1), (30, 48), (900, 2)] };
    assert_eq!(site(&mut sum, "weight").cycles_per_call, expected);
}

#[test]
fn different_programs_keep_their_own_stacks() {
    let stacks = |report: &Report| written(|bytes| report.write_folded(bytes, Weight::Overhead));
    let sum = merged([open(RVV), open(SME)]);
    assert!(sum.call_sites.is_sorted_by_key(|site| std::cmp::Reverse(site.costs.overhead_cycles)));
    for line in [RVV, SME].map(|json| stacks(&open(json))).concat().lines() {
        assert_has(&stacks(&sum), line);
    }
    assert_eq!((sum.run.program.as_str(), sum.run.cpu.as_str()), ("2 programs", "2 CPUs"));
}

#[test]
fn sums_can_be_merged_again() {
    let sums = [merged([merged([SME, RVV].map(open)), open(SME)]), merged([SME, RVV, SME].map(open))];
    let [in_steps, at_once] = sums.map(|mut sum| {
        // Sites that cost the same may come in either order.
        sum.call_sites.sort_by_key(|site| (site.object.clone(), site.address));
        (sum.totals, sum.call_sites, sum.merged_runs)
    });
    assert_eq!(in_steps, at_once);
}

#[test]
fn a_failed_shard_fails_the_sum_and_an_old_one_drops_the_tree() {
    let mut failed = open(FIRST_RELEASE);
    failed.run.exit_status = 7;
    let sum = merged([open(SME), failed]);
    assert_eq!((sum.run.exit_status, sum.has_call_tree()), (7, false));
}
