//! The summary that follows a run, in 80 columns.

use std::fmt::{self, Display, Formatter};

use crate::text::{COLUMNS, category_name, cell, event_name, fit, grouped, percent, place, printable};
use crate::{CallSite, Report, Stop};

const WORST_SITES: usize = 8;

impl Display for Stop {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "error: {}", printable(&self.reason))?;
        if let (Some(instruction), Some(top)) = (&self.instruction, self.backtrace.first()) {
            writeln!(f, "  {:#x}: {instruction}", top.address)?;
        }
        for (depth, frame) in self.backtrace.iter().enumerate() {
            let place = place(&frame.source, &frame.object, frame.address);
            writeln!(
                f,
                "  #{depth} {} at {}",
                printable(&frame.function),
                printable(&place).replacen(" at 0x", "+0x", 1)
            )?;
        }
        Ok(())
    }
}

impl Report {
    fn heading(&self, f: &mut Formatter) -> fmt::Result {
        let run = &self.run;
        writeln!(f, "{} on {}: {}", fit(&run.program, 26), fit(&run.machine(), 36), run.ending())?;
        // A stop has been told in full.
        let mut caveats = self.caveats().into_iter().skip(run.stop.iter().len());
        caveats.try_for_each(|caveat| writeln!(f, "{}", fit(&caveat, COLUMNS)))
    }

    fn totals(&self, f: &mut Formatter) -> fmt::Result {
        let (totals, costs) = (&self.totals, &self.totals.costs);
        writeln!(f, "\nCounts (exact)\n  {:<24}{:>18}", "instructions", grouped(totals.instructions))?;
        for (event, &count) in costs.events.iter().filter(|&(_, &count)| count > 0) {
            writeln!(f, "  {:<24}{:>18}", event_name(event), grouped(count))?;
        }
        writeln!(f, "\nCycles (estimated)\n  {:<24}{:>18}", "total", grouped(totals.cycles))?;
        let mut line = |name: &str, cycles| {
            writeln!(f, "  {name:<24}{:>18}{:>8}", grouped(cycles), percent(cycles, totals.cycles))
        };
        line("call overhead", costs.overhead_cycles)?;
        costs
            .by_falling_cost()
            .into_iter()
            .try_for_each(|(category, cycles)| line(&format!("  {}", category_name(category)), cycles))
    }

    fn site(&self, f: &mut Formatter, site: &CallSite) -> fmt::Result {
        let overhead = site.costs.overhead_cycles;
        let ends = cell(&site.ends(), 38);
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
        self.totals(f)?;
        // A site below a thousandth of the worst one is noise.
        let worst = self.call_sites.first().map_or(0, |site| site.costs.overhead_cycles);
        let mut costly =
            self.call_sites.iter().take(WORST_SITES).take_while(|site| site.costs.overhead_cycles > worst / 1000);
        if worst > 0 {
            writeln!(f, "\n{:<40}{:>15}{:>17}{:>8}", "Worst call sites", "calls", "overhead cycles", "share")?;
        }
        costly.try_for_each(|site| self.site(f, site))?;
        self.advice.summary(self.totals.cycles).fmt(f)
    }
}
