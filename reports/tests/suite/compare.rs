use serde_json::{Value, json};
use sim_reports::{Comparison, Report, SourceLine};

use crate::*;

/// For each row of the comparison that has this callee: its caller, and its calls in each report.
fn calls_to(callee: &str, first: &Report, second: &Report) -> Value {
    let json = written(|bytes| Comparison::new([("a", first), ("b", second)]).write_json(bytes));
    let calls = serde_json::from_str::<Value>(&json).unwrap()["calls"].take();
    let rows = calls.as_array().unwrap().iter().filter(|call| call["callee"] == callee);
    rows.map(|call| json!([call["caller"], call["calls"]])).collect()
}

/// The example with further calls to `weight`, each as a line and a count.
fn with_calls(more: &[(u32, u64)]) -> Report {
    let mut report = open(SME);
    for &(line, calls) in more {
        let mut copy = site(&mut report, "weight").clone();
        (copy.source[0].line, copy.calls) = (line, calls);
        report.call_sites.push(copy);
    }
    report
}

#[test]
fn a_call_is_found_after_its_caller_was_inlined_and_moved() {
    let mut inlined = open(SME);
    inlined.call_sites.retain(|site| site.callee != "monitor");
    let call = site(&mut inlined, "sample");
    (call.caller, call.address, call.source[0].line) = ("kernel".into(), 64, 99);
    call.source.push(SourceLine { function: "kernel".into(), file: "other.c".into(), line: 7 });
    assert_eq!(calls_to("sample", &open(SME), &inlined), json!([["monitor", [512, 512]]]));
    assert_eq!(calls_to("monitor", &open(SME), &inlined), json!([["kernel", [4096, null]]]));
}

#[test]
fn calls_on_several_lines_are_matched_in_order_or_not_at_all() {
    let before = with_calls(&[(40, 1)]);
    let unrolled = with_calls(&[(45, 2), (45, 3)]);
    assert_eq!(calls_to("weight", &before, &unrolled), json!([["kernel", [1, 5]], ["kernel", [4096, 4096]]]));
    assert_eq!(calls_to("weight", &before, &open(SME)), json!([["kernel", [4097, 4096]]]));
}

#[test]
fn runs_that_are_not_alike_get_warnings() {
    let (sme, rvv) = (open(SME), open(RVV));
    assert!(Comparison::new([("a", &sme), ("b", &sme)]).warnings().is_empty());
    let warnings = Comparison::new([("a", &sme), ("b", &sme), ("c", &rvv)]).warnings().join("\n");
    for aspect in ["CPUs", "vector lengths", "outputs"] {
        assert_has(&warnings, &format!("A and C: the {aspect} differ"));
    }
}

#[test]
fn layout_of_a_comparison() {
    let (old, new) = (open(FIRST_RELEASE), open(SME));
    insta::assert_snapshot!(Comparison::new([("old.json", &old), ("new.json", &new)]).text(4).to_string());
}

#[test]
fn names_stay_text_in_a_comparison() {
    let (plain, awkward) = (open(SME), awkward());
    let comparison = Comparison::new([("a", &plain), (AWKWARD, &awkward)]);
    assert_printable(&comparison.text(9).to_string());
    assert!(!comparison.markdown(9).to_string().contains("<i>"));
}
