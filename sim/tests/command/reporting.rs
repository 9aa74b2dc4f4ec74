//! The details of a saved report, and the commands that read it.

use std::path::Path;
use std::process::Command;

use reports::{Lane, Report};
use tempfile::TempDir;
use traces::{Category, Event};
use workloads::prebuilt;
use workloads::tools::Arch;

use crate::{Run, SIM};

/// A folder with the SME example in it, as `gemm`.
fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(prebuilt::path("sme_gemm", Arch::A64), folder.path().join("gemm")).unwrap();
    folder
}

/// Runs a script that stops at its first failure. Gives its status, and all that it printed.
fn shell(folder: &TempDir, script: &str) -> (i32, String) {
    let path = format!("{}:/usr/bin:/bin", Path::new(SIM).parent().unwrap().display());
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env("PATH", path).env("GITHUB_STEP_SUMMARY", "summary.md").args(["-ec", script]);
    let output = shell.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect(folder: &TempDir, script: &str, status: i32, text: &str) {
    let (found, printed) = shell(folder, script);
    assert!(found == status && printed.contains(text), "`{script}` gave {found} and:\n{printed}");
}

fn example(name: &str, arch: Arch, arguments: &[&str]) -> Report {
    Report::from_json(&Run::guest(name, arch, arguments).json.unwrap()).unwrap()
}

#[test]
fn the_call_tree_adds_up_to_the_sites_and_the_totals() {
    let only = ["--only", "sample"];
    for (name, arch, arguments) in
        [("sme_gemm", Arch::A64, &[][..]), ("sme_gemm", Arch::A64, &only), ("rvv_events", Arch::Rv, &[])]
    {
        let Report { call_tree, call_sites, totals, .. } = example(name, arch, arguments);
        assert_eq!(call_tree.iter().map(|context| context.instructions).sum::<u64>(), totals.instructions);
        assert_eq!(call_tree.iter().map(|context| context.cycles).sum::<u64>(), totals.cycles);
        for (index, site) in call_sites.iter().enumerate() {
            let contexts = || call_tree.iter().filter(|context| context.site == Some(index));
            assert_eq!(contexts().map(|context| context.overhead_cycles()).sum::<u64>(), site.costs.overhead_cycles);
            let switches = contexts().filter_map(|context| context.events.get(&Event::ModeSwitches));
            assert_eq!(switches.sum::<u64>(), site.costs.events[Event::ModeSwitches]);
        }
    }
}

#[test]
fn a_listing_says_which_call_each_switch_serves() {
    let report = example("sme_gemm", Arch::A64, &[]);
    let kernel = report.listings.iter().find(|listing| listing.function == "kernel").unwrap();
    let switches = kernel.instructions.iter().filter(|instruction| instruction.overhead == Some(Category::ModeSwitch));
    let mut served: Vec<_> =
        switches.map(|one| (one.site.map(|site| report.call_sites[site].callee.as_str()), one.count)).collect();
    served.sort();
    let pairs = [(None, 1), (Some("monitor"), 4096), (Some("weight"), 4096)];
    assert_eq!(served, pairs.iter().flat_map(|&pair| [pair; 2]).collect::<Vec<_>>());
}

#[test]
fn the_timeline_follows_za_through_a_lazy_save() {
    let report = example("sme_gemm", Arch::A64, &[]);
    let timeline = report.timeline.unwrap();
    let Lane { states, changes, .. } = &timeline.lanes[1];
    let story: Vec<&str> = changes.iter().map(|&(_, state)| states[state].as_str()).collect();
    // The first call of `monitor`: its callee commits the save, uses ZA and turns it off. Then the kernel restores it.
    let saved = story.iter().position(|&state| state == "saved").unwrap();
    assert_eq!(story[saved - 2..saved + 3], ["dormant", "active", "saved", "active", "dormant"]);
    assert!(timeline.slices.len() <= 513 && changes.len() <= 4097);
    for lane in &timeline.lanes {
        assert_eq!(lane.cycles.iter().flatten().sum::<u64>(), report.totals.cycles);
    }
}

#[test]
fn the_timeline_shows_the_vector_configuration() {
    let Report { timeline, listings, .. } = example("rvv_filter", Arch::Rv, &[]);
    let timeline = timeline.unwrap();
    let (lane, vsetvls) = (&timeline.lanes[0], timeline.slices.iter().map(|slice| slice.1).sum::<u64>());
    let state = lane.states.iter().position(|state| state == "e32 m4").unwrap();
    assert!(lane.cycles.iter().filter(|cycles| cycles[state] > 0).count() > 100);
    // One follows each call of both loops.
    let listed = listings.iter().flat_map(|listing| &listing.instructions).filter(|one| one.text.starts_with("vset"));
    assert!(vsetvls >= 2 * 4096 && vsetvls == listed.map(|one| one.count).sum::<u64>(), "{vsetvls}");
}

#[test]
fn both_tiers_give_the_same_details() {
    for (name, arch) in [("sme_gemm", Arch::A64), ("rvv_filter", Arch::Rv)] {
        let [interpreted, compiled] = ["interpret", "compile"].map(|engine| example(name, arch, &["--engine", engine]));
        assert!(interpreted == compiled, "{name}");
    }
}

#[test]
fn source_text_is_saved_unless_declined() {
    let folder = project();
    expect(&folder, "mkdir -p workloads/examples; seq -f 'text of line %g' 50 > workloads/examples/sme_gemm.c", 0, "");
    expect(&folder, "sim run gemm --json with.json; grep -o '\"29\":\"text of line 29' with.json", 0, "line 29");
    expect(&folder, "sim run gemm --no-source --json without.json; grep 'text of line' without.json", 1, "");
}

#[test]
fn compare_runs_programs_and_reads_reports() {
    let folder = project();
    expect(&folder, "sim run gemm --json saved.json; sim compare saved.json gemm", 0, "B takes as many cycles as A");
    expect(&folder, "sim compare saved.json gemm --svl 256", 0, "ZA bytes saved");
    expect(&folder, "sim compare saved.json gemm --max-instructions 1000", 125, "B is partial");
    expect(&folder, "sim compare saved.json", 2, "");
}

#[test]
fn merging_a_folder_twice_counts_nothing_twice() {
    let merge = "sim merge all --json all/sum.json";
    expect(
        &project(),
        &format!("sim run gemm a --json all/; sim run gemm b --json all/; {merge} 2>/dev/null; {merge}"),
        0,
        "of 2 runs",
    );
}

#[test]
fn mistakes_are_named_and_lose_nothing() {
    let folder = project();
    expect(
        &folder,
        "sim run gemm --json saved.json; cp saved.json copy.json; head -c 999 saved.json > cut.json",
        0,
        "",
    );
    for (script, status, text) in [
        ("sim report gemm", 125, "it is a program"),
        ("sim report missing.json", 125, "cannot read missing.json"),
        ("sim report saved.json -f html -o saved.json", 125, "also an input"),
        ("sim run gemm --json gemm", 125, "also an input"),
        ("sim merge saved.json cut.json -o copy.json", 125, "cut.json: it is cut off"),
        ("sim gate saved.json", 2, "--budget"),
        ("sim gate saved.json --baseline saved.json --tolerance much", 2, "percentage"),
        ("sim tui saved.json", 125, "sim report"),
        ("cmp saved.json copy.json", 0, ""),
    ] {
        expect(&folder, script, status, text);
    }
}

/// The first block of this language in the page on CI.
fn documented(language: &str) -> &'static str {
    let (_, rest) = include_str!("../../../docs/ci.md").split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_documented_workflow_passes_and_catches_a_regression() {
    let lines = documented("yaml").lines().map(|line| line.trim_start().trim_start_matches("run: "));
    let script = lines.filter(|line| line.starts_with("sim ")).collect::<Vec<_>>().join("\n");
    let folder = project();
    std::fs::write(folder.path().join("budget.toml"), documented("toml")).unwrap();
    expect(&folder, "mkdir build; cp gemm build/gemm; cp gemm build/filter", 0, "");
    let baseline = "sim run gemm --json one.json; sim merge one.json one.json -o baseline.json";
    expect(&folder, &format!("{baseline}\n{script}\ncat summary.md gate.xml report.html"), 0, "failures=\"0\"");
    let cheaper = "sed 's/\"mode_switches\":17410/\"mode_switches\":17000/' one.json > less.json";
    expect(
        &folder,
        &format!("{cheaper}; sim merge less.json less.json -o baseline.json\n{script}"),
        1,
        "FAIL  baseline: mode_switches",
    );
}
