use serde_json::Value;
use sim_reports::{Report, Weight};

use crate::*;

fn folded(report: &Report, weight: Weight) -> Vec<(String, u64)> {
    let text = written(|bytes| report.write_folded(bytes, weight));
    text.lines()
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(stack, n)| (stack.into(), n.parse().unwrap()))
        .collect()
}

fn csv_rows(report: &Report) -> Vec<std::collections::HashMap<String, String>> {
    let text = written(|bytes| report.write_csv(bytes));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn layout_of_markdown() {
    insta::assert_snapshot!(open(SME).markdown().to_string());
}

#[test]
fn folded_stacks_add_up_to_the_totals() {
    for report in [SME, RVV, FIRST_RELEASE].map(open) {
        let sum = |weight| folded(&report, weight).iter().map(|(_, figure)| figure).sum::<u64>();
        assert_eq!(sum(Weight::Cycles), report.totals.cycles);
        assert_eq!(sum(Weight::Overhead), report.totals.costs.overhead_cycles);
    }
}

#[test]
fn a_report_without_a_tree_still_has_stacks() {
    let stacks = |json| {
        let mut stacks: Vec<String> = folded(&open(json), Weight::Cycles).into_iter().map(|(stack, _)| stack).collect();
        stacks.sort();
        stacks
    };
    assert!(stacks(SME).contains(&"_start;main;kernel;monitor;sample".to_owned()));
    assert_eq!(stacks(FIRST_RELEASE), stacks(SME));
}

#[test]
fn csv_has_a_row_for_each_site() {
    let (report, rows) = (open(SME), csv_rows(&open(SME)));
    assert_eq!(rows.len(), report.call_sites.len());
    let row = rows.iter().find(|row| row["callee"] == "sample").unwrap();
    let cells = ["caller", "calls", "mode_switches", "line"].map(|column| row[column].as_str());
    assert_eq!(cells, ["monitor", "512", "1024", "22"]);
}

#[test]
fn spans_of_a_trace_nest_on_each_track() {
    for report in [SME, RVV, FIRST_RELEASE].map(open) {
        let trace: Value = serde_json::from_str(&written(|bytes| report.write_perfetto(bytes))).unwrap();
        let cycles = |time: &Value| (1000.0 * time.as_f64().unwrap()).round() as u64;
        let spans: Vec<&Value> =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").collect();
        for track in spans.chunk_by(|a, b| a["tid"] == b["tid"]) {
            let (mut open_until, mut last_start) = (vec![report.totals.cycles], 0);
            for span in track {
                let (start, end) = (cycles(&span["ts"]), cycles(&span["ts"]) + cycles(&span["dur"]));
                open_until.retain(|&end| end > start);
                assert!(start >= last_start && open_until.last().is_some_and(|&outer| end <= outer), "{span}");
                open_until.push(end);
                last_start = start;
            }
        }
        assert!(spans.iter().any(|span| span["name"] == "main"));
    }
}

#[test]
fn names_stay_text_in_every_format() {
    let report = awkward();
    let (markdown, html) = (report.markdown().to_string(), report.html());
    for text in [&report.to_string(), &markdown, &html, &written(|bytes| report.write_callgrind(bytes))] {
        assert_printable(text);
    }
    assert!(!markdown.contains("<i>") && !markdown.contains("a|"), "{markdown}");
    assert!(markdown.lines().filter(|line| line.starts_with('|')).all(|row| !row.contains("`b`")), "{markdown}");
    assert!(!html.contains("\"<i>") && html.contains("&quot;&lt;i&gt;"));

    let shown = sim_reports::printable(AWKWARD);
    assert!(csv_rows(&report).iter().any(|row| row["callee"] == format!("'{shown}")));
    let stack = format!("_start;main;kernel;{}", shown.replace(';', ","));
    assert!(folded(&report, Weight::Cycles).iter().any(|(found, _)| *found == stack));
}

#[test]
fn the_page_needs_nothing_else() {
    let html = open(SME).html();
    assert!(["<script", "src=", "<link", "url(", "http:", "https:"].iter().all(|mark| !html.contains(mark)));
}
