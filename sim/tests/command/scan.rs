//! `sim scan`, on assembly whose sites can be counted in the source. `workloads crosscheck` tries other kinds of file.

use std::path::Path;

use reports::Scan;
use traces::SiteKind::{self, *};
use workloads::prebuilt;

use crate::{Arch, BOTH, Run, sim};

fn scan(file: &Path, arguments: &[&str]) -> (Run, Scan) {
    let run = sim("scan", file, arguments, b"");
    let scan = serde_json::from_slice(run.json.as_ref().expect(&run.stderr)).unwrap();
    (run, scan)
}

/// The kind of each site, whether it is in a loop, its bytes and its callee.
fn sites<'a>(scan: &'a Scan, function: &str) -> Vec<(SiteKind, bool, u32, &'a str)> {
    let function = scan.functions.iter().find(|found| found.name == function).expect(function);
    function
        .sites
        .iter()
        .map(|site| (site.kind, site.in_loop, site.bytes, site.callee.as_deref().unwrap_or("")))
        .collect()
}

#[test]
fn sme_sites_have_their_loops_and_their_calls() {
    let (_, scan) = scan(&prebuilt::path("sme_events", Arch::A64), &["--svl", "512"]);
    let brackets = sites(&scan, "brackets");
    let switches: Vec<_> = brackets.iter().filter(|site| site.0 == ModeSwitch).map(|site| (site.1, site.3)).collect();
    assert_eq!(switches, [(false, ""), (true, "plain"), (true, "plain"), (true, ""), (false, "")]);
    assert!(sites(&scan, "switches_inside").iter().all(|site| site.0 == Call || site.3.is_empty()));
    let others: Vec<_> = brackets.into_iter().filter(|site| site.0 != ModeSwitch).collect();
    assert_eq!(others, [(Spill, false, 64, "plain"), (Call, true, 0, "plain"), (Reload, true, 64, "plain")]);
    let owns_za = sites(&scan, "owns_za");
    for site in [
        (Zt0Save, true, 64, "passes_on"),
        (LazySaveSetup, true, 0, "passes_on"),
        (SupportCall, true, 0, "__arm_tpidr2_restore"),
    ] {
        assert!(owns_za.contains(&site), "{site:?} is not in {owns_za:?}");
    }
    let listed: Vec<_> = scan.functions.iter().map(|function| (function.name.as_str(), function.is_leaf)).collect();
    assert_eq!(listed, [("brackets", false), ("owns_za", false), ("takes_za", true), ("switches_inside", false)]);
}

#[test]
fn rvv_spills_are_told_from_arrays_and_arguments() {
    let (_, scan) = scan(&prebuilt::path("rvv_events", Arch::Rv), &["--vlen", "256"]);
    let moves: Vec<_> = sites(&scan, "main").into_iter().filter(|site| site.0 != Call).collect();
    assert_eq!(
        moves,
        [(Spill, true, 64, "plain"), (Reload, true, 64, "plain"), (VectorArgument, false, 256, "takes_vector")]
    );
    assert_eq!(sites(&scan, "keeps_v24"), [(Spill, false, 32, ""), (Reload, false, 32, "")]);
}

#[test]
fn only_za_that_is_turned_on_without_a_commit_is_warned_of() {
    let careless = |program| {
        let (run, scan) = scan(&prebuilt::path(program, Arch::A64), &[]);
        let found =
            scan.functions.into_iter().filter(|function| function.sites.iter().any(|site| site.za_not_committed));
        (found.map(|function| function.name).collect::<Vec<_>>(), run.stdout.contains("warning"))
    };
    assert_eq!(careless("sme_events"), (vec!["owns_za".into()], true));
    assert_eq!(careless("sme_gemm"), (vec![], false));
}

#[test]
fn a_file_without_sections_or_symbols_has_the_same_sites() {
    const SECTION_HEADERS: std::ops::Range<usize> = 40..48;
    let places = |scan: Scan| {
        let sites = scan.functions.into_iter().flat_map(|function| function.sites);
        sites.map(|site| (site.address, site.kind, site.in_loop, site.bytes)).collect::<Vec<_>>()
    };
    for (program, arch) in [("sme_gemm", Arch::A64), ("rvv_filter", Arch::Rv)] {
        let (whole, stripped) = (prebuilt::path(program, arch), tempfile::NamedTempFile::new().unwrap());
        let mut bytes = std::fs::read(&whole).unwrap();
        bytes[SECTION_HEADERS].fill(0);
        std::fs::write(&stripped, bytes).unwrap();
        let expected = places(scan(&whole, &[]).1);
        assert!(!expected.is_empty());
        assert_eq!(places(scan(stripped.path(), &[]).1), expected);
    }
}

#[test]
fn functions_can_be_chosen() {
    let file = prebuilt::path("sme_events", Arch::A64);
    assert_eq!(sites(&scan(&file, &["--all"]).1, "tail_calls"), [(Call, false, 0, "plain")]);
    assert_eq!(scan(&file, &["--only", "plain"]).1.functions.len(), 1);
    assert_eq!(sim("scan", &file, &["--only", "absent"], b"").status, 125);
}

#[test]
fn damaged_files_never_make_a_scan_panic() {
    let (mut random, file) = (fastrand::Rng::with_seed(3), tempfile::NamedTempFile::new().unwrap());
    for arch in BOTH.repeat(60) {
        let mut bytes =
            std::fs::read(prebuilt::path(if arch == Arch::A64 { "sme_events" } else { "rvv_events" }, arch)).unwrap();
        // Half of them claim to be object files.
        bytes[16] = random.u8(1..=2);
        for _ in 0..30 {
            let at = random.usize(64..bytes.len());
            bytes[at] = random.choice([0, 0xff, at as u8]).unwrap();
        }
        std::fs::write(&file, bytes).unwrap();
        let run = sim("scan", file.path(), &["--all"], b"");
        assert!(matches!(run.status, 0 | 125), "{}", run.stderr);
    }
}
