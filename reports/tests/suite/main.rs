//! Tests on saved reports of the two examples. Their counts follow from the sources in `workloads/examples`.

mod compare;
mod exports;
mod files;
mod gate;
mod merge;
mod tui;

use sim_reports::{CallSite, Report};

/// A kernel that calls `weight` and `monitor` 4,096 times from streaming mode. `monitor` calls `sample` every eighth.
const SME: &str = include_str!("../saved/sme.json");
const RVV: &str = include_str!("../saved/rvv.json");
/// The same program, saved by the first release.
const FIRST_RELEASE: &str = include_str!("../saved/first-release.json");

/// It means something in HTML, Markdown, CSV, folded stacks and a terminal.
const AWKWARD: &str = "=a|`b`;\"<i>\x1b[2J\nß\u{202e}步";

fn open(json: &str) -> Report {
    Report::from_json(json.as_bytes()).unwrap()
}

/// The SME example, with [`AWKWARD`] in the names of a function, the program and the source file, and in the source.
fn awkward() -> Report {
    let escaped = serde_json::to_string(AWKWARD).unwrap();
    let escaped = &escaped[1..escaped.len() - 1];
    open(&SME.replace("weight", escaped).replace("sme_gemm", escaped))
}

fn site<'a>(report: &'a mut Report, callee: &str) -> &'a mut CallSite {
    report.call_sites.iter_mut().find(|site| site.callee == callee).unwrap()
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[track_caller]
fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

#[track_caller]
fn assert_printable(text: &str) {
    assert!(!text.contains(['\x1b', '\u{202e}']) && !text.contains("\nß"), "{text:?}");
}
