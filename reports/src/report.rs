//! The report, as its JSON has it. Events and `instructions` are exact counts; cycles are estimates.

use std::collections::BTreeMap;
use std::io;

use enum_map::EnumMap;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use traces::{Category, Event, Ledger, Profile, TICKS_PER_CYCLE};

use crate::Finding;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    pub run: Run,
    pub totals: Totals,
    /// By falling overhead.
    pub call_sites: Vec<CallSite>,
    /// In order of detection.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The file's name, without its folder.
    pub program: String,
    pub cpu: String,
    /// `svl` and `vl`, or `vlen`, in bits.
    pub lengths: BTreeMap<String, u32>,
    /// The function beneath which everything was counted, if not the whole program.
    pub only: Option<String>,
    pub exit_status: u8,
    /// Why the program did not run to its end. The figures then cover the part that ran.
    pub stop: Option<Stop>,
    /// The system calls that were refused or are unknown, and how often each was made.
    pub refused_system_calls: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub kind: StopKind,
    pub reason: String,
    pub instruction: Option<String>,
    /// Innermost first. A very deep one loses its middle.
    pub backtrace: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopKind {
    /// The program faulted, or a signal ended it.
    Signal,
    Unimplemented,
    Limit,
    Deadlock,
    Interrupted,
}

/// An instruction of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub function: String,
    /// The file name of the executable or library.
    pub object: String,
    /// As in that file, wherever it was loaded.
    pub address: u64,
    /// The source line, then the line of each call that it was inlined through. Empty without debug information.
    pub source: Vec<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub instructions: u64,
    pub cycles: u64,
    pub unattributed_overhead_cycles: u64,
    #[serde(flatten)]
    pub costs: Costs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    pub overhead_cycles: u64,
    pub overhead_by_category: EnumMap<Category, u64>,
    pub events: EnumMap<Event, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    pub caller: String,
    pub callee: String,
    pub object: String,
    pub address: u64,
    pub source: Vec<SourceLine>,
    pub calls: u64,
    /// In the callee itself, and in it and all that it calls.
    pub own_cycles: u64,
    pub inclusive_cycles: u64,
    #[serde(flatten)]
    pub costs: Costs,
    pub cycles_per_call: Distribution,
    pub overhead_per_call: Distribution,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    pub median: u64,
    pub p99: u64,
    /// Cycles, and the number of calls that took about that many, in rising order.
    pub buckets: Vec<(u64, u64)>,
}

/// Turns the addresses of a run into what people read.
pub trait Names {
    fn function(&self, entry: u64) -> String;
    fn position(&self, function_entry: u64, address: u64) -> Position;
}

impl Costs {
    /// Each category is rounded down on its own, so that every sum in a report is exact.
    fn of(ledger: &Ledger) -> Costs {
        let overhead_by_category = ledger.ticks.map(|_, ticks| ticks / TICKS_PER_CYCLE);
        Costs { overhead_cycles: overhead_by_category.values().sum(), overhead_by_category, events: ledger.events }
    }

    fn add(&mut self, other: &Costs) {
        self.overhead_cycles += other.overhead_cycles;
        self.overhead_by_category
            .iter_mut()
            .for_each(|(category, cycles)| *cycles += other.overhead_by_category[category]);
        self.events.iter_mut().for_each(|(event, count)| *count += other.events[event]);
    }
}

impl Distribution {
    fn of(histogram: &Histogram<u64>) -> Distribution {
        let lowest = |value| histogram.lowest_equivalent(value);
        Distribution {
            median: lowest(histogram.value_at_quantile(0.5)),
            p99: lowest(histogram.value_at_quantile(0.99)),
            buckets: histogram
                .iter_recorded()
                .map(|step| (lowest(step.value_iterated_to()), step.count_at_value()))
                .collect(),
        }
    }
}

impl Report {
    pub fn new(run: Run, profile: &Profile, names: &impl Names) -> Report {
        let sites = profile.sites.iter().map(|site| {
            let Position { function, object, address, source } = names.position(site.caller, site.address);
            CallSite {
                caller: function,
                callee: names.function(site.callee),
                object,
                address,
                source,
                calls: site.calls,
                own_cycles: site.own_ticks / TICKS_PER_CYCLE,
                inclusive_cycles: site.inclusive_ticks / TICKS_PER_CYCLE,
                costs: Costs::of(&site.ledger),
                cycles_per_call: Distribution::of(&site.cycles_per_call),
                overhead_per_call: Distribution::of(&site.overhead_per_call),
            }
        });
        let mut call_sites: Vec<CallSite> = sites.collect();
        call_sites.sort_by_key(|site| std::cmp::Reverse(site.costs.overhead_cycles));
        let mut costs = Costs::of(&profile.unattributed);
        let unattributed_overhead_cycles = costs.overhead_cycles;
        call_sites.iter().for_each(|site| costs.add(&site.costs));
        let cycles = profile.ticks.div_ceil(TICKS_PER_CYCLE);
        let totals = Totals { instructions: profile.instructions, cycles, unattributed_overhead_cycles, costs };
        Report { schema_version: SCHEMA_VERSION, run, totals, call_sites, findings: Vec::new() }
    }

    pub fn write_json(&self, mut writer: impl io::Write) -> io::Result<()> {
        serde_json::to_writer(&mut writer, self)?;
        writeln!(writer)?;
        writer.flush()
    }
}
