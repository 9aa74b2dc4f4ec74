//! The end of the summary: break-even, and the best few changes.

use std::fmt::{self, Display, Formatter};

use super::{Change, Outlook, StreamingRegion};
use crate::SourceLine;
use crate::text::{cell, fit, grouped, percent, printable};

const COLUMNS: usize = 80;
const REGIONS: usize = 4;
/// Of the edits of one change, and of the changes that lose or are ruled out.
const LISTED: usize = 4;

fn at(line: Option<&SourceLine>) -> String {
    line.map_or_default(|line| format!("{}:{}: ", line.file.rsplit('/').next().unwrap_or_default(), line.line))
}

/// Writes a paragraph that hangs from its first line.
fn paragraph(f: &mut Formatter, indent: usize, text: &str) -> fmt::Result {
    let (first, rest) = (" ".repeat(indent), " ".repeat(indent + 2));
    let options = textwrap::Options::new(COLUMNS).initial_indent(&first).subsequent_indent(&rest);
    writeln!(f, "{}", textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)))
}

impl Display for StreamingRegion {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (name, each) = (cell(&self.function, 38), |cycles: u64| grouped(cycles / self.transitions.max(1)));
        let (work, cost) = (each(self.work_cycles), each(self.transition_cycles));
        writeln!(f, "  {name}{:>15}{work:>13}{cost:>12}", grouped(self.transitions))?;
        let size = grouped(self.operations / self.entries.max(1));
        let verdict = match self.break_even_operations() {
            None => "no size pays: its work is no faster than without SME".to_owned(),
            Some(least) => format!("pays from {} vector operations an entry; has {size}", grouped(least)),
        };
        paragraph(f, 4, &format!("{}{verdict}", at(self.line.as_ref())))
    }
}

impl Change {
    fn title(&self) -> String {
        format!("{}: {}", self.strategy, self.subject)
    }

    fn write(&self, f: &mut Formatter, run_cycles: u64) -> fmt::Result {
        saving(f, &self.title(), self.saved_cycles, run_cycles)?;
        for edit in self.edits.iter().take(LISTED) {
            paragraph(f, 4, &format!("{}{}", at(edit.line.as_ref()), edit.text))?;
        }
        if self.edits.len() > LISTED {
            writeln!(f, "    and {} more edits, which the JSON report lists", self.edits.len() - LISTED)?;
        }
        self.caveats.iter().try_for_each(|caveat| paragraph(f, 4, &format!("check: {caveat}")))
    }
}

fn saving(f: &mut Formatter, title: &str, cycles: i64, run_cycles: u64) -> fmt::Result {
    let (sign, size) = (if cycles < 0 { "-" } else { "" }, cycles.unsigned_abs());
    let (cycles, share) = (format!("{sign}{}", grouped(size)), format!("{sign}{}", percent(size, run_cycles)));
    writeln!(f, "  {}{cycles:>17}{share:>8}", cell(title, 53))
}

impl Outlook {
    /// The end of the summary of a run that took `run_cycles`.
    pub fn summary(&self, run_cycles: u64) -> impl Display {
        fmt::from_fn(move |f| {
            if !self.streaming_regions.is_empty() {
                writeln!(
                    f,
                    "\n{:<40}{:>15}{:>13}{:>12}",
                    "Streaming regions", "transitions", "work each", "cost each"
                )?;
                self.streaming_regions.iter().take(REGIONS).try_for_each(|region| region.fmt(f))?;
            }
            self.write_dead_ends(f, run_cycles)?;
            self.write_best(f, run_cycles)
        })
    }

    fn write_dead_ends(&self, f: &mut Formatter, run_cycles: u64) -> fmt::Result {
        let loses = |change: &&Change| change.saved_cycles < -((run_cycles / 100) as i64);
        let losers: Vec<_> = self.changes.iter().rev().filter(loses).take(LISTED).collect();
        if !losers.is_empty() || !self.ruled_out.is_empty() {
            writeln!(f, "\nWhat not to change")?;
        }
        for change in losers {
            saving(f, &format!("{} loses", fit(&change.title(), 47)), change.saved_cycles, run_cycles)?;
        }
        // One fact often rules out several strategies.
        for group in self.ruled_out.chunk_by(|a, b| a.reason == b.reason).take(LISTED) {
            let mut strategies: Vec<String> = group.iter().map(|out| out.strategy.to_string()).collect();
            strategies.sort();
            strategies.dedup();
            let (place, reason) = (at(group[0].line.as_ref()), &group[0].reason);
            paragraph(f, 2, &format!("no {}: {place}{reason}", strategies.join(", ")))?;
        }
        Ok(())
    }

    fn write_best(&self, f: &mut Formatter, run_cycles: u64) -> fmt::Result {
        let best: Vec<&Change> = self.best.changes.iter().filter_map(|&index| self.changes.get(index)).collect();
        if !best.is_empty() {
            writeln!(f, "\n{:<55}{:>17}{:>8}", "What to change (predicted)", "cycles saved", "share")?;
        }
        best.iter().try_for_each(|change| change.write(f, run_cycles))?;
        if best.len() > 1 { saving(f, "together", self.best.saved_cycles, run_cycles) } else { Ok(()) }
    }
}
