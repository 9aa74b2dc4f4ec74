//! Findings as SARIF 2.1.0, which code scanning services read.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Finding, Rule};
use crate::{Position, Report};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A service matches only relative paths with its checkout.
fn uri(file: &str, root: &Path) -> String {
    let path = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file));
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED_IN_PATHS))
}

/// In a message, braces mark placeholders and brackets mark links.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]") })
}

fn location(at: &Position, root: &Path) -> Value {
    let physical = match at.source.first().filter(|line| line.line > 0) {
        Some(line) => {
            json!({ "artifactLocation": { "uri": uri(&line.file, root) }, "region": { "startLine": line.line } })
        }
        None => {
            json!({ "artifactLocation": { "uri": uri(&at.object, root) }, "address": { "absoluteAddress": at.address } })
        }
    };
    json!({ "physicalLocation": physical, "logicalLocations": [{ "name": at.function, "kind": "function" }] })
}

fn result(finding: &Finding, root: &Path) -> Value {
    let related = finding.related.iter().map(|related| {
        let mut location = location(&related.position, root);
        location["message"] = message(&related.note);
        location
    });
    let frames: Vec<Value> = finding.backtrace.iter().map(|at| json!({ "location": location(at, root) })).collect();
    json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": message(&format!("{}: {}. To fix it, {}.", finding.function, finding.message, finding.fix)),
        "occurrenceCount": finding.count,
        "locations": finding.backtrace.iter().take(1).map(|at| location(at, root)).collect::<Value>(),
        "relatedLocations": related.collect::<Value>(),
        "stacks": [{ "frames": frames }],
    })
}

impl Report {
    /// Source files beneath `root` get paths relative to it.
    pub fn sarif(&self, root: &Path) -> Value {
        let rules: BTreeSet<Rule> = self.findings.iter().map(|finding| finding.rule).collect();
        let rules = rules.iter().map(|rule| json!({ "id": rule, "shortDescription": message(rule.statement()) }));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "sim", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() } },
                "results": self.findings.iter().map(|finding| result(finding, root)).collect::<Value>(),
            }],
        })
    }
}
