use serde_json::Value;
use sim_reports::Report;

use crate::*;

fn refusal(text: &str) -> String {
    Report::from_json(text.as_bytes()).unwrap_err().to_string()
}

/// Whether `new` has every field of `old`, with the same value.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().all(|(key, old)| holds(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(a, b)| holds(a, b))
        }
        _ => new == old,
    }
}

#[test]
fn saved_reports_open_whole() {
    for json in [FIRST_RELEASE, SME, RVV] {
        assert!(holds(&serde_json::to_value(open(json)).unwrap(), &serde_json::from_str(json).unwrap()));
    }
}

#[test]
fn windows_encodings_give_the_same_report() {
    let marked = format!("\u{feff}{:#}\n", serde_json::from_str::<Value>(RVV).unwrap()).replace('\n', "\r\n");
    let wide = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    for bytes in [marked.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        assert_eq!(Report::from_json(&bytes).unwrap(), open(RVV));
    }
}

#[test]
fn each_kind_of_wrong_file_is_named() {
    let newer = SME.replace("\"schema_version\":1", "\"schema_version\":2");
    for (text, expected) in [
        (" \n", "empty"),
        ("cycles: 12", "not JSON"),
        ("{\"name\": \"package\"}", "not a report"),
        ("{\"schema_version\": 1, \"tool\": \"other\"}", "not a report"),
        ("[1, 2]", "not a report"),
        ("[2, 2, 2]", "not a report"),
        (&SME.replace(":1,\"run", ":\"1\",\"run"), "damaged: invalid type"),
        (&newer, "schema 2"),
        (&newer.replace("call_sites", "calls"), "schema 2"),
        (&SME.replace("\"callee\"", "\"target\""), "damaged: missing field `callee`"),
        (&SME.replace("\"site\":0", "\"site\":99"), "`call_tree` does not fit"),
        (&SME.replace("\"parent\":0", "\"parent\":1"), "`call_tree` does not fit"),
        (&SME.replace("\"states\":[\"off\",", "\"states\":["), "`timeline` does not fit"),
    ] {
        assert_has(&refusal(text), expected);
    }
}

#[test]
fn a_report_that_is_cut_off_anywhere_says_so() {
    for length in (1..FIRST_RELEASE.trim_end().len()).step_by(7) {
        assert_has(&refusal(&FIRST_RELEASE[..length]), "cut off");
    }
}

#[test]
fn the_published_schema_is_current() {
    let published = include_str!("../../../docs/report.schema.json");
    assert!(sim_reports::json_schema() == published, "run `sim report --schema -o docs/report.schema.json`");
}
