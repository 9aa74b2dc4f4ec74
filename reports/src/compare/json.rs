//! A comparison, for other programs.

use std::io;

use serde::Serialize;

use super::Comparison;
use crate::{CallSite, Report, Run, SourceLine, Totals, write_json};

#[derive(Serialize)]
struct Saved<'a> {
    inputs: Vec<Input<'a>>,
    warnings: Vec<String>,
    calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
struct Input<'a> {
    name: &'a str,
    run: &'a Run,
    totals: &'a Totals,
}

/// Each list has a figure for each input, or null where that never made the call.
#[derive(Serialize)]
struct Call<'a> {
    caller: &'a str,
    callee: &'a str,
    source: Option<&'a SourceLine>,
    calls: Vec<Option<u64>>,
    inclusive_cycles: Vec<Option<u64>>,
    overhead_cycles: Vec<Option<u64>>,
}

impl Comparison<'_> {
    pub fn write_json(&self, writer: impl io::Write) -> io::Result<()> {
        let inputs = self.inputs.iter().zip(&self.reports);
        let inputs = inputs.map(|(name, Report { run, totals, .. })| Input { name, run, totals }).collect();
        let calls = self.calls.iter().map(|call| {
            let each = |figure: fn(&CallSite) -> u64| {
                let reports = self.reports.iter().enumerate();
                reports.map(|(owner, report)| call.sum(owner, |site| figure(&report.call_sites[site]))).collect()
            };
            Call {
                caller: call.caller,
                callee: call.callee,
                source: call.example.and_then(|site| site.source.first()),
                calls: each(|site| site.calls),
                inclusive_cycles: each(|site| site.inclusive_cycles),
                overhead_cycles: each(|site| site.costs.overhead_cycles),
            }
        });
        write_json(&Saved { inputs, warnings: self.warnings(), calls: calls.collect() }, writer)
    }
}
