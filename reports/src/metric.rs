//! The figures that a run, a function or a call site can be judged by.

use enum_map::{Enum, EnumMap};
use traces::{Category, Event};

use crate::text::{category_name, event_name, key};
use crate::{CallSite, Context, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    Instructions,
    Calls,
    Event(Event),
    Cycles,
    Overhead,
    Category(Category),
}

pub fn every<T: Enum>() -> impl Iterator<Item = T> {
    EnumMap::<T, ()>::default().into_iter().map(|(variant, ())| variant)
}

impl Metric {
    /// These are exact.
    pub fn counts() -> impl Iterator<Item = Metric> {
        [Metric::Instructions, Metric::Calls].into_iter().chain(every().map(Metric::Event))
    }

    /// These are in cycles.
    pub fn estimates() -> impl Iterator<Item = Metric> {
        [Metric::Cycles, Metric::Overhead].into_iter().chain(every().map(Metric::Category))
    }

    pub fn all() -> impl Iterator<Item = Metric> {
        Metric::counts().chain(Metric::estimates())
    }

    /// In a budget, and as a column of CSV.
    pub fn key(self) -> String {
        match self {
            Metric::Instructions => "instructions".to_owned(),
            Metric::Calls => "calls".to_owned(),
            Metric::Event(event) => key(event),
            Metric::Cycles => "cycles".to_owned(),
            Metric::Overhead => "overhead_cycles".to_owned(),
            Metric::Category(category) => key(category) + "_cycles",
        }
    }

    /// In a table of counts or of cycles, where the categories stand beneath their sum.
    pub fn label(self) -> String {
        match self {
            Metric::Instructions | Metric::Calls => self.key(),
            Metric::Event(event) => event_name(event).to_owned(),
            Metric::Cycles => "total".to_owned(),
            Metric::Overhead => "call overhead".to_owned(),
            Metric::Category(category) => format!("  {}", category_name(category)),
        }
    }

    pub fn of_run(self, report: &Report) -> u64 {
        let totals = &report.totals;
        match self {
            Metric::Instructions => totals.instructions,
            Metric::Calls => report.call_sites.iter().map(|site| site.calls).sum(),
            Metric::Event(event) => totals.costs.events[event],
            Metric::Cycles => totals.cycles,
            Metric::Overhead => totals.costs.overhead_cycles,
            Metric::Category(category) => totals.costs.overhead_by_category[category],
        }
    }

    /// Cycles are those of the callee itself. A site does not know its instructions.
    pub fn of_site(self, site: &CallSite) -> u64 {
        match self {
            Metric::Instructions => 0,
            Metric::Calls => site.calls,
            Metric::Event(event) => site.costs.events[event],
            Metric::Cycles => site.own_cycles,
            Metric::Overhead => site.costs.overhead_cycles,
            Metric::Category(category) => site.costs.overhead_by_category[category],
        }
    }

    /// The part of each site in the run's figure.
    pub fn by_site(self, report: &Report) -> Vec<u64> {
        let mut figures: Vec<u64> = report.call_sites.iter().map(|site| self.of_site(site)).collect();
        if self == Metric::Instructions {
            for context in &report.call_tree {
                context.site.inspect(|&site| figures[site] += context.instructions);
            }
        }
        figures
    }

    pub fn of_context(self, context: &Context) -> u64 {
        match self {
            Metric::Instructions => context.instructions,
            Metric::Calls => context.calls,
            Metric::Event(event) => context.events.get(&event).copied().unwrap_or(0),
            Metric::Cycles => context.cycles,
            Metric::Overhead => context.overhead_cycles(),
            Metric::Category(category) => context.overhead.get(&category).copied().unwrap_or(0),
        }
    }

    /// Whether it counts what the callee does, rather than what the call costs.
    pub fn is_work(self) -> bool {
        matches!(self, Metric::Instructions | Metric::Cycles)
    }
}
