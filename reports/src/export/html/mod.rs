//! One page that needs no network and has no script. `maud` escapes every piece of text that goes into it.

mod charts;
mod code;

use maud::{DOCTYPE, Html, html};

use crate::text::{Column, Table, counted, grouped, percent, printable, signed, terse};
use crate::{CallSite, Change, Report};

const SITES: usize = 200;
const FINDINGS: usize = 100;
const OTHER_CHANGES: usize = 20;

fn table(table: &Table) -> Html {
    let class = |column: Column| (column == Column::Figure).then_some("figure");
    html! {
        table {
            thead { tr { @for (column, title) in &table.columns { th class=[class(*column)] { (title) } } } }
            tbody {
                @for row in &table.rows {
                    tr { @for (text, (column, _)) in row.iter().zip(&table.columns) { td class=[class(*column)] { (printable(text)) } } }
                }
            }
        }
    }
}

/// Advice has its code in backticks.
fn with_code(text: &str) -> Html {
    html! { @for (index, part) in printable(text).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

impl Report {
    pub fn html(&self) -> String {
        let sections = [
            ("overview", "Overview", Some(self.overview())),
            ("findings", "Findings", self.findings_section()),
            ("advice", "What to change", self.advice_section()),
            ("sites", "Call sites", self.sites_section()),
            ("flame", "Flame graph", charts::flame_graphs(self)),
            ("timeline", "Timeline", self.timeline.as_ref().map(charts::timeline)),
            ("code", "Source and disassembly", code::listings(self)),
        ];
        let sections = || sections.iter().filter_map(|(id, title, body)| Some((id, title, body.as_ref()?)));
        let program = printable(&self.run.program);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (program) " - sim" }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    header {
                        h1 { (program) }
                        p.quiet { (printable(&self.run.machine())) " · " (self.run.ending()) }
                    }
                    nav { @for (id, title, _) in sections() { a href={ "#" (id) } { (title) } } }
                    @for caveat in self.caveats() { p.caveat { (printable(&caveat)) } }
                    @for (id, title, body) in sections() { section id=(id) { h2 { (title) } (body) } "\n" }
                    footer.quiet { "Made by sim. Counts are exact. Cycles are estimates from a model of the CPU." }
                }
            }
            "\n"
        };
        page.into_string()
    }

    fn overview(&self) -> Html {
        let (cycles, costs) = (self.totals.cycles, &self.totals.costs);
        let saving = u64::try_from(self.advice.best.saved_cycles).ok().filter(|&saving| saving > 0);
        html! {
            .cards {
                div { b { (percent(costs.overhead_cycles, cycles)) } "of the time is call overhead" }
                div { b { (grouped(cycles)) } "cycles, estimated" }
                div { b { (grouped(self.totals.instructions)) } "instructions" }
                @if let Some(saving) = saving { div { b { (percent(saving, cycles)) } "could be saved, predicted" } }
            }
            .tall { (charts::stacked_bar(costs, self.useful_cycles(), cycles)) }
            (charts::legend("useful work"))
            .columns { (table(&self.cycles_table())) (table(&self.counts_table())) }
        }
    }

    fn findings_section(&self) -> Option<Html> {
        (!self.findings.is_empty()).then(|| {
            html! {
                @for finding in self.findings.iter().take(FINDINGS) { pre class=(finding.severity) { (finding) } }
                (left_out(self.findings.len(), FINDINGS, "further finding"))
            }
        })
    }

    fn change(&self, change: &Change) -> Html {
        html! {
            .change {
                span.tag { (change.strategy) } " " code { (printable(&change.subject)) }
                b.loses[change.saved_cycles < 0] { (self.saving(change.saved_cycles)) }
                ul { @for step in change.steps() { li { (with_code(&step)) } } }
            }
        }
    }

    fn advice_section(&self) -> Option<Html> {
        let (changes, best) = (&self.advice.changes, &self.advice.best);
        let others = changes.iter().enumerate().filter(|(index, _)| !best.changes.contains(index));
        (!changes.is_empty()).then(|| {
            html! {
                @for change in self.best_changes() { (self.change(change)) }
                @if best.changes.len() > 1 { p { "Making them all " b { (self.saving(best.saved_cycles)) } "." } }
                @if changes.len() > best.changes.len() {
                    details {
                        summary { "Other changes, and those that lose" }
                        @for (_, change) in others.take(OTHER_CHANGES) { (self.change(change)) }
                    }
                }
            }
        })
    }

    fn site_row(&self, index: usize, site: &CallSite) -> Html {
        let (overhead, worst) = (site.costs.overhead_cycles, self.call_sites[0].costs.overhead_cycles);
        let advice = site.advice.iter().map(|advice| [advice.strategy.to_string(), signed(advice.saved_cycles.into())]);
        let advice = Table::new(Column::Label, ["Strategy", "Cycles saved"]).with_rows(advice);
        html! {
            details.site open[index == 0] {
                summary.row id={ "site-" (index) } {
                    span.name title=(printable(&format!("{} → {}", site.caller, site.callee))) {
                        code { (printable(&terse(&site.caller))) " → " (printable(&terse(&site.callee))) }
                        " " span.quiet { (printable(&site.place())) }
                    }
                    span.figure { (grouped(site.calls)) }
                    span.figure { (grouped(overhead)) }
                    span.figure { (percent(overhead, self.totals.cycles)) }
                    (charts::stacked_bar(&site.costs, 0, worst))
                }
                .columns {
                    (table(&site.costs.table()))
                    div {
                        (charts::histogram("Overhead per call", &site.overhead_per_call))
                        (charts::histogram("Cycles per call", &site.cycles_per_call))
                    }
                    @if !advice.rows.is_empty() { (table(&advice)) }
                }
            }
        }
    }

    fn sites_section(&self) -> Option<Html> {
        (!self.call_sites.is_empty()).then(|| {
            html! {
                .row.titles { span { "Caller → callee" } span.figure { "Calls" } span.figure { "Overhead cycles" } span.figure { "Share" } }
                @for (index, site) in self.call_sites.iter().take(SITES).enumerate() { (self.site_row(index, site)) "\n" }
                (left_out(self.call_sites.len(), SITES, "cheaper site"))
            }
        })
    }
}

fn left_out(count: usize, shown: usize, noun: &str) -> Html {
    html! { @if count > shown { p.quiet { "The JSON report has " (counted((count - shown) as u64, noun)) "." } } }
}
