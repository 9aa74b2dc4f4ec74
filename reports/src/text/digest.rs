//! The parts of a report that every presentation words alike.

use super::{Column, Table, brief, category_name, counted, event_name, grouped, percent, short, terse};
use crate::{CallSite, Change, Costs, Distribution, ListedInstruction, Report};

impl Costs {
    /// The two dearest categories, with their shares.
    pub(crate) fn causes(&self) -> String {
        let share = |cycles: u64| 100 * u128::from(cycles) / u128::from(self.overhead_cycles.max(1));
        let largest = self.by_falling_cost().into_iter().take(2);
        let causes = largest.map(|(category, cycles)| format!("{} {}%", category_name(category), share(cycles)));
        causes.collect::<Vec<_>>().join(", ")
    }

    /// The categories in cycles, and then the events.
    pub(crate) fn table(&self) -> Table {
        let categories = self.by_falling_cost().into_iter();
        let categories =
            categories.map(|(category, cycles)| [category_name(category).to_owned(), counted(cycles, "cycle")]);
        Table::new(Column::Label, ["Costs", ""]).with_rows(categories.chain(self.event_rows()))
    }

    /// Each event that happened, and its count.
    fn event_rows(&self) -> impl Iterator<Item = [String; 2]> {
        let events = self.events.iter().filter(|&(_, &count)| count > 0);
        events.map(|(event, &count)| [event_name(event).to_owned(), grouped(count)])
    }
}

impl Distribution {
    pub(crate) fn percentiles(&self, percentages: &[u8]) -> Vec<String> {
        let name = |percentage| if percentage == 100 { "max".to_owned() } else { format!("p{percentage}") };
        percentages
            .iter()
            .map(|&percentage| format!("{} {}", name(percentage), brief(self.percentile(percentage))))
            .collect()
    }

    /// At most `most` ranges of cycles that grow by one factor, each with its calls. Empty ranges are left out.
    pub(crate) fn bars(&self, most: usize) -> Vec<(String, u64)> {
        let scale = |bucket: Option<&(u64, u64)>| bucket.map_or(0.0, |&(cycles, _)| (cycles as f64).ln_1p());
        let (low, high) = (scale(self.buckets.first()), scale(self.buckets.last()));
        let bar = |bucket: &(u64, u64)| {
            (((scale(Some(bucket)) - low) / (high - low) * most as f64) as usize).min(most.max(1) - 1)
        };
        let bars = self.buckets.chunk_by(|a, b| self.buckets.len() > most && bar(a) == bar(b)).map(|buckets| {
            let label = match buckets {
                [(first, _), .., (last, _)] => format!("{}-{}", brief(*first), brief(*last)),
                _ => brief(buckets[0].0),
            };
            (label, buckets.iter().map(|&(_, calls)| calls).sum())
        });
        bars.collect()
    }
}

impl Change {
    /// Its edits, and then what its author must check.
    pub(crate) fn steps(&self) -> impl Iterator<Item = String> {
        let edits = self.edits.iter().map(|edit| match &edit.line {
            Some(line) => format!("{}: {}", short(line), edit.text),
            None => edit.text.clone(),
        });
        edits.chain(self.caveats.iter().map(|caveat| format!("check: {caveat}")))
    }
}

impl Report {
    /// What a reader must know before trusting the figures.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let run = &self.run;
        let stop = run.stop.iter().map(|stop| format!("The run stopped early: {}", stop.reason));
        let merged =
            (self.runs().len() > 1).then(|| format!("The sum of {}", counted(self.runs().len() as u64, "run")));
        let only = run.only.iter().map(|only| format!("Only what runs beneath {only}"));
        let refused = run.refused_system_calls.iter();
        let refused = refused.map(|(name, &count)| format!("Refused system call: {name} ({})", counted(count, "time")));
        stop.chain(merged).chain(only).chain(refused).collect()
    }

    pub(crate) fn useful_cycles(&self) -> u64 {
        self.totals.cycles.saturating_sub(self.totals.costs.overhead_cycles)
    }

    /// The call that an overhead instruction serves.
    pub(crate) fn served_by(&self, instruction: &ListedInstruction) -> String {
        instruction
            .site
            .map_or("for its caller".to_owned(), |site| format!("for {}", terse(&self.call_sites[site].callee)))
    }

    pub(crate) fn counts_table(&self) -> Table {
        let instructions = ["instructions".to_owned(), grouped(self.totals.instructions)];
        let rows = [instructions].into_iter().chain(self.totals.costs.event_rows());
        Table::new(Column::Label, ["Counts (exact)", ""]).with_rows(rows)
    }

    pub(crate) fn cycles_table(&self) -> Table {
        let (total, costs) = (self.totals.cycles, &self.totals.costs);
        let row = |name: String, cycles| [name, grouped(cycles), percent(cycles, total)];
        let sums = [row("total".to_owned(), total), row("call overhead".to_owned(), costs.overhead_cycles)];
        let categories = costs.by_falling_cost().into_iter();
        let categories = categories.map(|(category, cycles)| row(format!("  {}", category_name(category)), cycles));
        Table::new(Column::Label, ["Cycles (estimated)", "", ""]).with_rows(sums.into_iter().chain(categories))
    }

    /// A site below a thousandth of the worst one is noise.
    pub(crate) fn worst_sites(&self) -> impl Iterator<Item = &CallSite> {
        let worst = self.call_sites.first().map_or(0, |site| site.costs.overhead_cycles);
        self.call_sites.iter().take_while(move |site| site.costs.overhead_cycles > worst / 1000)
    }

    pub(crate) fn best_changes(&self) -> impl Iterator<Item = &Change> {
        self.advice.best.changes.iter().filter_map(|&index| self.advice.changes.get(index))
    }

    /// Such as `saves 1,200 cycles (3.0%)`.
    pub(crate) fn saving(&self, cycles: i64) -> String {
        let (verb, size) = (if cycles < 0 { "loses" } else { "saves" }, cycles.unsigned_abs());
        format!("{verb} {} ({})", counted(size, "cycle"), percent(size, self.totals.cycles))
    }
}
