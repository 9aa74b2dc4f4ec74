//! For a pull request or a job summary, both of which limit its size.

use std::fmt::{self, Display};

use crate::Report;
use crate::text::{Column, Table, code, grouped, percent, prose};

const SITES: usize = 10;
const FINDINGS: usize = 20;
const STEPS: usize = 12;

impl Report {
    fn worst_sites_table(&self) -> Table {
        let sites = self.worst_sites().take(SITES);
        let rows = sites.map(|site| {
            let overhead = site.costs.overhead_cycles;
            let share = percent(overhead, self.totals.cycles);
            [site.ends(), site.place(), grouped(site.calls), grouped(overhead), share, site.costs.causes()]
        });
        let mut table =
            Table::new(Column::Name, ["Worst call sites", "At", "Calls", "Overhead cycles", "Share", "Mostly"]);
        (table.columns[1].0, table.columns[5].0) = (Column::Name, Column::Label);
        table.with_rows(rows)
    }

    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(move |f| {
            let (run, totals) = (&self.run, &self.totals);
            writeln!(f, "### {} on {}\n", code(&run.program), code(&run.machine()))?;
            let share = percent(totals.costs.overhead_cycles, totals.cycles);
            writeln!(
                f,
                "**Calls cost {share}** of an estimated {} cycles ({}).",
                grouped(totals.cycles),
                run.ending()
            )?;
            self.caveats().iter().try_for_each(|caveat| writeln!(f, "\n> {}", prose(caveat)))?;

            if !self.findings.is_empty() {
                writeln!(f, "\n**Findings**\n")?;
            }
            for finding in self.findings.iter().take(FINDINGS) {
                let (function, message) = (code(&finding.function), prose(&finding.message));
                writeln!(f, "- **{}** `{}` in {function}: {message}", finding.severity, finding.rule)?;
            }
            if self.findings.len() > FINDINGS {
                writeln!(f, "- and {} more", self.findings.len() - FINDINGS)?;
            }

            self.worst_sites_table().markdown().fmt(f)?;
            for (index, change) in self.best_changes().enumerate() {
                if index == 0 {
                    writeln!(f, "\n**What to change** (predicted)\n")?;
                }
                let (subject, saving) = (code(&change.subject), self.saving(change.saved_cycles));
                writeln!(f, "{}. **{}** {subject} {saving}", index + 1, change.strategy)?;
                change.steps().take(STEPS).try_for_each(|step| writeln!(f, "   - {}", prose(&step)))?;
            }
            writeln!(f, "\n<details><summary>Counts and cycles</summary>")?;
            self.counts_table().markdown().fmt(f)?;
            self.cycles_table().markdown().fmt(f)?;
            writeln!(f, "\n</details>")
        })
    }
}
