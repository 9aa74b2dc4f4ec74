//! `sim check`: each rule, on a program that breaks it and on one that keeps it.

use std::path::Path;
use std::process::{Command, Output};

use reports::Report;
use serde_json::Value;
use workloads::prebuilt;
use workloads::tools::{Arch, folder};

use crate::SIM;

/// The prebuilt programs name their sources from the root of the checkout.
fn sim(command: &str, (guest, arch): (&str, Arch), scenario: &str, options: &[&str]) -> (Output, Report) {
    let json = tempfile::NamedTempFile::new().unwrap();
    let mut sim = Command::new(SIM);
    sim.current_dir(folder("..")).args([command, "--json"]).arg(json.path()).args(options);
    let output = sim.arg(prebuilt::path(guest, arch)).arg(scenario).output().unwrap();
    let report = Report::open(json.path()).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    (output, report)
}

fn listed(report: &Report) -> String {
    let findings = report.findings.iter().map(|one| format!("{} {} {}", one.severity, one.rule, one.function));
    findings.collect::<Vec<_>>().join("; ")
}

/// Each scenario gives exactly these findings, in both tiers.
fn expect(guest: (&str, Arch), scenarios: &[(&str, &str)]) {
    let wrong = scenarios.iter().filter_map(|&(scenario, expected)| {
        let [(output, report), (_, compiled)] =
            ["interpret", "compile"].map(|engine| sim("check", guest, scenario, &["--engine", engine]));
        let is_right = listed(&report) == expected && output.status.code() == Some(expected.contains("error").into());
        (!is_right || report != compiled).then(|| format!("{scenario}: {}, {}", listed(&report), output.status))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

const SME: (&str, Arch) = ("sme_rules", Arch::A64);
const DECLARED: (&str, Arch) = ("sme_declared", Arch::A64);
const RVV: (&str, Arch) = ("rvv_rules", Arch::Rv);

#[test]
fn modes() {
    expect(
        SME,
        &[
            ("advsimd_in_streaming", "error illegal-in-streaming-mode advsimd_in_streaming"),
            ("product_outside_streaming", "error streaming-mode-required product_outside_streaming"),
            ("zero_without_za", "error za-required zero_without_za"),
            (
                "stays_streaming",
                "warning callee-saved-clobbered enters_streaming; error mode-not-restored enters_streaming; \
                 warning callee-saved-clobbered stays_streaming",
            ),
            ("leaves_za_on", "error mode-not-restored turns_za_on"),
            ("streams_properly", ""),
        ],
    );
}

#[test]
fn lazy_saves() {
    expect(
        SME,
        &[
            ("za_zeroed_while_dormant", "error dormant-za-clobbered zeroes_za"),
            ("za_stopped_while_dormant", "error dormant-za-clobbered stops_za"),
            ("save_dropped", "error dormant-za-clobbered drops_save"),
            ("armed_early", "warning dormant-za-clobbered armed_early"),
            ("armed_while_off", "error illegal-za-state armed_while_off"),
            ("block_without_slices", "error illegal-za-state block_without_slices"),
            ("block_with_reserved_bytes", "error bad-tpidr2-block block_with_reserved_bytes"),
            ("buffer_misaligned", "error bad-tpidr2-block buffer_misaligned"),
            ("block_changed", "error bad-tpidr2-block changes_block"),
            ("save_committed", ""),
        ],
    );
}

#[test]
fn callee_saved_registers_and_return_addresses() {
    expect(
        SME,
        &[
            ("x19_lost", "error callee-saved-clobbered takes_x19"),
            ("x19_lost_in_tail_call", "error callee-saved-clobbered takes_x19"),
            ("d8_zeroed_by_luck", "warning callee-saved-clobbered zeroes_d8"),
            ("stack_unbalanced", "error callee-saved-clobbered takes_stack"),
            ("z16_lost", "error callee-saved-clobbered takes_z16"),
            ("link_lost", "error return-address-clobbered forgets_link"),
            ("x19_kept_in_scratch", ""),
        ],
    );
    expect(
        RVV,
        &[
            ("s1_lost", "error callee-saved-clobbered takes_s1"),
            ("fs0_lost", "error callee-saved-clobbered takes_fs0"),
            ("v24_lost_beneath", "error callee-saved-clobbered promises_v24"),
            ("link_lost", "error return-address-clobbered forgets_link"),
            ("v24_free_in_base_convention", ""),
        ],
    );
}

#[test]
fn stale_registers() {
    expect(
        SME,
        &[
            ("d0_across_switch", "error stale-register d0_across_switch"),
            ("argument_across_switch", "error stale-register argument_across_switch"),
            ("x9_across_call", "error stale-register x9_across_call"),
            ("z8_across_call", "error stale-register z8_across_call"),
            ("index_unset", "error stale-register index_unset"),
            ("x10_across_known_callee", ""),
        ],
    );
    expect(RVV, &[("v8_across_call", "error stale-register v8_across_call"), ("v8_as_result", "")]);
}

#[test]
fn stale_vector_configurations() {
    expect(
        RVV,
        &[
            ("vtype_across_call", "error stale-vector-config vtype_across_call"),
            ("vl_across_call", "error stale-vector-config vl_across_call"),
            ("vtype_across_system_call", "error stale-vector-config vtype_across_system_call"),
            ("vxrm_across_call", "error stale-vector-config vxrm_across_call"),
            ("configured_again", ""),
            ("vtype_across_millicode", ""),
        ],
    );
}

#[test]
fn declared_interfaces() {
    expect(
        DECLARED,
        &[
            ("streaming_callee", "error streaming-mode-required streams"),
            ("ordinary_callee", "error illegal-in-streaming-mode ordinary"),
            ("sharing_callee", "error za-required shares"),
            ("private_callee", "error illegal-za-state ordinary"),
            ("za_changed", "error za-contract zeroes"),
            ("zt0_changed", "error za-contract zeroes_table"),
            ("za_changed_by_luck", "warning za-contract zeroes"),
            ("p4_lost", "error callee-saved-clobbered takes_p4"),
            ("za_borrowed", ""),
        ],
    );
}

#[test]
fn legal_waste() {
    expect(
        SME,
        &[
            ("switches_for_nothing", "warning idle-mode-switch switches_for_nothing"),
            ("arms_for_nothing", "warning idle-lazy-save arms_for_nothing"),
            ("slots_together", "warning stack-hazard slots_together"),
            ("arms_for_commits", ""),
            ("slots_apart", ""),
        ],
    );
    expect(
        RVV,
        &[("same_length_each_turn", "warning idle-vector-config same_length_each_turn"), ("new_length_each_turn", "")],
    );
}

#[test]
fn a_plain_run_reports_what_costs_nothing_and_keeps_the_guests_status() {
    for engine in ["interpret", "compile"] {
        let (output, report) = sim("run", SME, "za_zeroed_while_dormant", &["--engine", engine]);
        assert_eq!((listed(&report).as_str(), output.status.code()), ("error dormant-za-clobbered zeroes_za", Some(0)));
        assert!(String::from_utf8_lossy(&output.stderr).contains("error[dormant-za-clobbered]"));
    }
    let (output, report) = sim("run", SME, "advsimd_in_streaming", &[]);
    assert_eq!((output.status.code(), report.findings[0].related[0].instruction.as_str()), (Some(132), "smstart sm"));
}

#[test]
fn a_finding_shows_the_damage_and_what_led_to_it() {
    let (output, report) = sim("check", SME, "za_zeroed_while_dormant", &[]);
    let finding = &report.findings[0];
    let functions: Vec<&str> = finding.backtrace.iter().map(|frame| frame.function.as_str()).collect();
    assert_eq!(functions, ["zeroes_za", "za_zeroed_while_dormant", "main", "_start"]);
    assert_eq!(
        (finding.source_text.as_deref(), &*finding.related[0].instruction),
        (Some("  zero {za}"), "msr tpidr2_el0, x0")
    );
    assert!(String::from_utf8_lossy(&output.stderr).ends_with("1 error, no warnings\n"));
}

fn file_with(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn path(file: &impl AsRef<Path>) -> &str {
    file.as_ref().to_str().unwrap()
}

#[test]
fn a_contracts_file_declares_what_has_no_source() {
    let contracts = file_with("\u{feff}// kernels\r\nvoid takes_x9(void) __arm_streaming;\r\n");
    let (_, report) = sim("check", SME, "x10_across_known_callee", &["--contracts", path(&contracts)]);
    assert_eq!(listed(&report), "error streaming-mode-required takes_x9");
}

#[test]
fn a_suppression_hides_only_its_rule_and_its_place() {
    for (line, status) in
        [("callee-saved-clobbered:takes_*", 0), ("*: sme_rules.S", 0), ("stale-register:*", 1), ("*:other", 1)]
    {
        let file = file_with(&format!("# not ours\r\n{line}\r\n"));
        assert_eq!(sim("check", SME, "x19_lost", &["--suppress", path(&file)]).0.status.code(), Some(status), "{line}");
    }
    let file = file_with("\nstale-registers:f");
    let output = Command::new(SIM).args(["check", "--suppress", path(&file), "none.elf"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 2: unknown variant `stale-registers`"));
}

#[test]
fn sarif_locates_a_finding_in_its_source() {
    let file = file_with("");
    let line = sim("check", SME, "x19_lost", &["--sarif", path(&file)]).1.findings[0].backtrace[0].source[0].line;
    let sarif: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!([&result["ruleId"], &result["level"]], ["callee-saved-clobbered", "error"]);
    assert_eq!(place["artifactLocation"]["uri"], "workloads/guests/sme_rules.S");
    assert_eq!(place["region"]["startLine"], line);
    let source = std::fs::read_to_string(folder("guests/sme_rules.S")).unwrap();
    assert_eq!(source.lines().nth(line as usize - 1), Some("  mov x19, #2"));
}
