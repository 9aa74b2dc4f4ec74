//! One row for each call site.

use std::io::{self, Write};

use crate::Report;
use crate::metric::Metric;
use crate::text::printable;

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    guard.to_owned() + &printable(text)
}

impl Report {
    pub fn write_csv(&self, writer: impl Write) -> io::Result<()> {
        const TEXTS: [&str; 6] = ["caller", "callee", "object", "address", "file", "line"];
        const TIMES: [&str; 6] = [
            "own_cycles",
            "inclusive_cycles",
            "median_cycles_per_call",
            "p99_cycles_per_call",
            "median_overhead_per_call",
            "p99_overhead_per_call",
        ];
        let costs = || Metric::all().filter(|metric| !metric.is_work());
        let mut table = csv::WriterBuilder::new().has_headers(false).from_writer(writer);
        let titles = TEXTS.map(String::from).into_iter().chain(costs().map(Metric::key)).chain(TIMES.map(String::from));
        table.write_record(titles)?;
        for site in &self.call_sites {
            let (source, cycles, overhead) = (site.source.first(), &site.cycles_per_call, &site.overhead_per_call);
            let texts = (
                [&site.caller, &site.callee, &site.object].map(|name| inert(name)),
                format!("{:#x}", site.address),
                source.map(|source| inert(&source.file)),
                source.map(|source| source.line),
            );
            let costs: Vec<u64> = costs().map(|metric| metric.of_site(site)).collect();
            let times =
                [site.own_cycles, site.inclusive_cycles, cycles.median, cycles.p99, overhead.median, overhead.p99];
            table.serialize((texts, costs, times))?;
        }
        table.flush()
    }
}
