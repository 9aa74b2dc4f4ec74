//! The listings: each run of instructions beneath the source line that it came from.

use maud::{Html, html};

use super::SITES;
use super::charts::length;
use crate::text::{Family, category_name, counted, grouped, printable, terse, untabbed};
use crate::{ListedInstruction, Listing, Report};

fn purpose(report: &Report, instruction: &ListedInstruction) -> Html {
    html! {
        @if let Some(category) = instruction.overhead {
            i class={ "dot hue" (Family::of(category) as usize) } {}
            (category_name(category)) " "
            a.quiet href=[instruction.site.filter(|&site| site < SITES).map(|site| format!("#site-{site}"))] {
                (printable(&report.served_by(instruction)))
            }
        }
    }
}

fn listing(report: &Report, listing: &Listing, is_open: bool) -> Html {
    let dearest = listing.instructions.iter().map(|instruction| instruction.cycles).max().unwrap_or(0);
    html! {
        details open[is_open] {
            summary {
                code { (printable(&terse(&listing.function))) } " "
                span.quiet { (printable(listing.file.as_ref().unwrap_or(&listing.object))) " · " (counted(listing.cycles(), "cycle")) }
            }
            table.code {
                thead { tr { th.figure { "Count" } th.figure { "Cycles" } th { "Address" } th { "Instruction" } th { "Overhead" } } }
                @for run in listing.instructions.chunk_by(|a, b| a.line == b.line) {
                    @if let Some(line) = run[0].line {
                        @let text = listing.source.get(&line).map_or("", |text| text.trim());
                        tr.source { td colspan="2" {} td { "line " (line) } td colspan="2" { (untabbed(text)) } }
                    }
                    @for instruction in run {
                        tr {
                            td.figure { (grouped(instruction.count)) }
                            td.figure.heat style={ "--heat:" (length(instruction.cycles, dearest)) } { (grouped(instruction.cycles)) }
                            td.quiet { (format!("{:x}", instruction.address)) }
                            td { (untabbed(&instruction.text)) }
                            td { (purpose(report, instruction)) }
                        }
                    }
                }
            }
        }
    }
}

pub fn listings(report: &Report) -> Option<Html> {
    let listings = report.listings.iter().enumerate();
    (!report.listings.is_empty())
        .then(|| html! { @for (index, one) in listings { (listing(report, one, index == 0)) "\n" } })
}
