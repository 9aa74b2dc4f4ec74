use sim_reports::{Budgets, Gate, Report, Stop, StopKind};
use traces::Event;

use crate::*;

fn judge(report: &Report, budgets: &str) -> (bool, String) {
    let budgets = Budgets::parse(budgets).unwrap();
    let verdict = Gate { budgets: Some(&budgets), baseline: None, tolerance: 0.0 }.judge(report);
    (verdict.has_passed(), verdict.to_string())
}

fn against(baseline: &Report, report: &Report, tolerance: f64) -> (bool, String) {
    let verdict = Gate { budgets: None, baseline: Some(baseline), tolerance }.judge(report);
    (verdict.has_passed(), verdict.to_string())
}

#[track_caller]
fn assert_fails((has_passed, text): (bool, String), expected: &str) {
    assert!(!has_passed, "{text}");
    assert_has(&text, expected);
}

#[test]
fn each_scope_passes_at_its_figure_and_fails_below_it() {
    let report = open(SME);
    for (scope, key, figure) in [
        ("", "mode_switches", 2 + 2 * 8192 + 1024),
        ("function = 'kernel'", "mode_switches", 2 + 2 * 8192 + 1024),
        ("beneath = 'kernel'", "mode_switches", 2 * 8192 + 1024),
        ("function = 'monitor'", "mode_switches", 8192 + 1024),
        ("beneath = 'monitor'", "mode_switches", 1024),
        ("beneath = 'mon*'", "mode_switches", 1024),
        ("function = 'monitor'", "za_bytes_saved", 512 * 64 * 64),
        ("caller = 'kernel'", "mode_switches", 2 * 8192),
        ("caller = 'kernel'\nline = 29", "lazy_save_setups", 4096),
        ("callee = 'sample'", "calls", 512),
        ("function = '_start'", "cycles", report.totals.cycles),
        ("function = '_start'", "instructions", report.totals.instructions),
    ] {
        let budget = |most| format!("[[budget]]\n{scope}\n{key} = {most}");
        assert!(judge(&report, &budget(figure)).0, "{scope} {key}");
        assert_fails(judge(&report, &budget(figure - 1)), "(+1)");
    }
}

#[test]
fn layout_of_a_verdict() {
    let budgets = "[[budget]]\noverhead_percent = 5\nerrors = 0\n[[budget]]\nbeneath = 'kernel'\nmode_switches = 0";
    insta::assert_snapshot!(judge(&open(SME), budgets).1);
}

#[test]
fn a_budget_that_covers_nothing_fails() {
    for (json, scope, expected) in [
        (SME, "function = 'kernal'", "did you mean `kernel`?"),
        (SME, "beneath = 'kern'", "no function `kern` ran"),
        (SME, "caller = 'main'\ncallee = 'weight'", "no such call"),
        (FIRST_RELEASE, "beneath = 'kernel'", "no call tree"),
    ] {
        assert_fails(judge(&open(json), &format!("[[budget]]\n{scope}\ncycles = 1e15")), expected);
    }
}

#[test]
fn a_budget_covers_a_compilers_clones() {
    let report = open(&SME.replace("\"monitor\"", "\"monitor.constprop.0\""));
    assert_fails(judge(&report, "[[budget]]\nbeneath = 'monitor'\nmode_switches = 0"), "1,024");
}

#[test]
fn a_run_that_did_not_finish_fails() {
    let (mut report, generous) = (open(SME), "[[budget]]\ncycles = 1e15");
    report.run.exit_status = 3;
    assert_fails(judge(&report, generous), "exited with status 3");
    assert!(judge(&report, &format!("exit_status = 3\n{generous}")).0);
    assert!(against(&report, &report, 0.0).0);
    report.run.stop =
        Some(Stop { kind: StopKind::Limit, reason: "limit".into(), instruction: None, backtrace: vec![] });
    assert_fails(judge(&report, &format!("exit_status = 3\n{generous}")), "stopped early");
    assert_fails(against(&report, &open(SME), 0.0), "baseline is partial");
}

#[test]
fn a_wrong_budget_is_refused_with_its_line() {
    for (text, expected) in [
        ("# nothing", "no [[budget]]"),
        ("[[budget]]\nmode_switch = 0", "line 2: a budget has no key `mode_switch`; did you mean `mode_switches`?"),
        ("[[budget]]\n\ncycles = '1,000'", "line 3: `cycles` must be a plain number"),
        ("[[budget]]\ncycles = -1", "zero or more"),
        ("[[budget]]\ncycles = nan", "zero or more"),
        ("[[budget]]\nfunction = 'f'", "no limit"),
        ("[[budget]]\nfunction = 7\ncycles = 1", "line 2: `function`"),
        ("[[budget]]\nfunction = 'f'\ncallee = 'g'\ncycles = 1", "one scope"),
        ("[[budget]]\nfunction = 'f'\nerrors = 0", "whole run"),
        ("cycles = 5", "[[budget]]"),
        ("[budget]\ncycles = 5", "[[budget]]"),
        ("[[budget]]\ncycles = 5%", "line 2"),
    ] {
        assert_has(&Budgets::parse(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn growth_beyond_the_tolerance_fails_and_is_located() {
    let (baseline, mut report) = (open(SME), open(SME));
    site(&mut report, "weight").costs.events[Event::LazySaveSetups] += 1024;
    report.totals.costs.events[Event::LazySaveSetups] += 1024;
    assert!(against(&baseline, &report, 12.5).0);
    assert!(against(&report, &baseline, 0.0).0);
    assert_fails(against(&baseline, &report, 12.4), "+1,024  kernel -> weight (sme_gemm.c:29): 4,096 -> 5,120");
    report.totals.costs.events[Event::Zt0BytesSaved] = 64;
    assert_fails(against(&baseline, &report, 1000.0), "zt0_bytes_saved: 0 -> 64 (new)");
}

#[test]
fn a_baseline_of_another_machine_fails() {
    let mut report = open(SME);
    report.run.lengths.insert("svl".into(), 256);
    assert_fails(against(&open(SME), &report, 100.0), "vector lengths differ");
}
