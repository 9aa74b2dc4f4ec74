//! The summary that follows a run, in 80 columns.

use std::fmt::{self, Display, Formatter};

use unicode_width::UnicodeWidthStr;

use crate::text::{COLUMNS, fit, grouped, percent, place, printable};
use crate::{CallSite, Report, Stop};

const WORST_SITES: usize = 8;

impl Display for Stop {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "error: {}", printable(&self.reason))?;
        if let (Some(instruction), Some(top)) = (&self.instruction, self.backtrace.first()) {
            writeln!(f, "  {:#x}: {}", top.address, printable(instruction))?;
        }
        for (depth, frame) in self.backtrace.iter().enumerate() {
            let place = place(&frame.source, &frame.object, frame.address);
            writeln!(f, "  #{depth} {} at {}", printable(&frame.function), printable(&place))?;
        }
        Ok(())
    }
}

impl Report {
    fn heading(&self, f: &mut Formatter) -> fmt::Result {
        let run = &self.run;
        let rest = format!(" on {}: {}", fit(&run.machine(), 48), run.ending());
        writeln!(f, "{}{rest}", fit(&run.program, COLUMNS - rest.width()))?;
        // A stop has been told in full.
        let mut caveats = self.caveats().into_iter().skip(run.stop.iter().len());
        caveats.try_for_each(|caveat| writeln!(f, "{}", fit(&caveat, COLUMNS)))
    }

    fn site(&self, f: &mut Formatter, site: &CallSite) -> fmt::Result {
        let overhead = site.costs.overhead_cycles;
        let ends = site.ends_cell(38);
        writeln!(
            f,
            "  {ends}{:>15}{:>17}{:>8}",
            grouped(site.calls),
            grouped(overhead),
            percent(overhead, self.totals.cycles)
        )?;
        let (usual, worst) = (grouped(site.overhead_per_call.median), grouped(site.overhead_per_call.p99));
        let range = if site.overhead_per_call.p99 > 2 * site.overhead_per_call.median {
            format!("{usual} (p99 {worst})")
        } else {
            usual
        };
        writeln!(f, "    {}", fit(&site.place(), COLUMNS - 4))?;
        writeln!(f, "    {}", fit(&format!("{range} a call: {}", site.costs.causes()), COLUMNS - 4))
    }
}

/// The summary.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(stop) = &self.run.stop {
            writeln!(f, "{stop}")?;
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}\n"))?;
        self.heading(f)?;
        write!(f, "{}{}", self.counts_table().text(44), self.cycles_table().text(52))?;
        self.write_estimate(f)?;
        if self.worst_sites().next().is_some() {
            writeln!(f, "\n{:<40}{:>15}{:>17}{:>8}", "Worst call sites", "calls", "overhead cycles", "share")?;
        }
        self.worst_sites().take(WORST_SITES).try_for_each(|site| self.site(f, site))?;
        self.advice.summary(self.totals.cycles).fmt(f)
    }
}
