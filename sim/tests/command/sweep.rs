//! `sim sweep`.

use reports::Sweep;
use workloads::prebuilt;

use crate::{Arch, Run, sim};

fn sweep(name: &str, arch: Arch, arguments: &[&str], input: &[u8]) -> (Run, Sweep) {
    let run = sim("sweep", &prebuilt::path(name, arch), arguments, input);
    let sweep = serde_json::from_slice(run.json.as_ref().expect(&run.stderr)).unwrap();
    (run, sweep)
}

#[test]
fn every_combination_gets_the_figures_of_its_own_run() {
    let (run, sweep) = sweep("sme_gemm", Arch::A64, &["--svl", "256,512", "--vl", "128", "--vl", "256,128"], b"");
    let lengths: Vec<_> =
        sweep.points.iter().map(|point| (point.run.lengths["svl"], point.run.lengths["vl"])).collect();
    assert_eq!((run.status, lengths), (0, vec![(256, 128), (256, 256), (512, 128), (512, 256)]));
    let alone = Run::guest("sme_gemm", Arch::A64, &["--svl", "512", "--vl", "128"]).report();
    assert_eq!((&sweep.points[2].run, &sweep.points[2].totals), (&alone.run, &alone.totals));
}

#[test]
fn outputs_that_depend_on_the_length_fail_with_their_first_difference() {
    let (run, sweep) = sweep("mishaps", Arch::Rv, &["--vlen", "128,256,512", "length"], b"");
    let outcomes: Vec<_> = sweep.points.iter().map(|point| point.outcome).collect();
    assert_eq!((run.status, outcomes), (1, vec![Some(1), Some(2), Some(2)]));
    assert!(run.stdout.contains("first in line 2\n  #1  16\n  #2  32\n"), "{}", run.stdout);
}

#[test]
fn exit_statuses_are_compared_too() {
    let (run, sweep) = sweep("bare_htif", Arch::Rv, &[], b"");
    assert_eq!((run.status, sweep.points.len(), sweep.first_difference), (1, 5, None));
}

#[test]
fn each_run_reads_the_whole_input() {
    let (run, sweep) = sweep("mishaps", Arch::A64, &["echo"], b"abc");
    // The digest of "abc", from FIPS 180.
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert!(sweep.points.iter().all(|point| point.run.output.as_ref().unwrap().sha256 == digest));
    assert_eq!((run.status, sweep.points.len()), (0, 5));
}

#[test]
fn runs_that_are_cut_short_are_neither_compared_nor_passed() {
    let (run, sweep) = sweep("mishaps", Arch::A64, &["--max-instructions", "1000", "loop"], b"");
    assert_eq!((run.status, sweep.outputs_differ), (125, false));
}

#[test]
fn a_bad_entry_in_a_list_is_refused_before_any_run() {
    let status =
        |list: &[&str]| sim("sweep", &prebuilt::path("mishaps", Arch::A64), &[list, &["loop"]].concat(), b"").status;
    assert_eq!([status(&["--svl", "128,384"]), status(&["--cpu", "generic-sme2,m9"])], [2, 125]);
}
