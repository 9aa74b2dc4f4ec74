//! The report, as its JSON has it. The comments on its types are also the descriptions in its schema.

mod file;
mod listing;
mod site;
mod timeline;
mod tree;
mod window;

pub use file::{ReadError, read_text, write_json};
pub use listing::{ListedInstruction, Listing, source_text};
pub use site::{CallSite, Costs, Distribution};
pub use timeline::{Lane, Slice, Timeline};
pub use tree::Context;
pub(crate) use window::Window;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::{Profile, Recorder, TICKS_PER_CYCLE};

use crate::{ConventionStudy, Estimate, Finding, Outlook};

pub const SCHEMA_VERSION: u32 = 1;

/// What sim found in one run, or in several that were merged. Counts are exact; cycles are estimates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub schema_version: u32,
    pub run: Run,
    pub totals: Totals,
    /// One for each call instruction and target, by falling overhead.
    pub call_sites: Vec<CallSite>,
    /// In order of detection.
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub advice: Outlook,
    /// Only `sim conventions` gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conventions: Option<ConventionStudy>,
    #[serde(default)]
    pub estimate: Estimate,
    /// Parents come before their children.
    #[serde(default)]
    pub call_tree: Vec<Context>,
    /// The functions that have events, and those that took most time.
    #[serde(default)]
    pub listings: Vec<Listing>,
    /// Null for a merged report, and for a program that used neither SME nor RVV.
    #[serde(default)]
    pub timeline: Option<Timeline>,
    /// The runs that a merged report adds up.
    #[serde(default)]
    pub merged_runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// What the program wrote to standard output. Older reports lack it.
    #[serde(default)]
    pub output: Option<Output>,
    /// The system calls that were refused or are unknown, and how often each was made.
    pub refused_system_calls: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub bytes: u64,
    /// In hexadecimal, as `sha256sum` prints it.
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub kind: StopKind,
    pub reason: String,
    pub instruction: Option<String>,
    /// Innermost first. A very deep one loses its middle.
    pub backtrace: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopKind {
    /// The program faulted, or a signal ended it.
    Signal,
    Unimplemented,
    Limit,
    Deadlock,
    Interrupted,
    /// The dynamic loader could not find a library.
    MissingLibrary,
}

/// An instruction of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub function: String,
    /// The file name of the executable or library.
    pub object: String,
    /// As in that file, wherever it was loaded.
    pub address: u64,
    /// The source line, then the line of each call that it was inlined through. Empty without debug information.
    pub source: Vec<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub instructions: u64,
    pub cycles: u64,
    /// What no call pays for. With the overhead of all sites, it makes `overhead_cycles`.
    pub unattributed_overhead_cycles: u64,
    #[serde(flatten)]
    pub costs: Costs,
}

/// Turns the addresses of a run into what people read.
pub trait Names {
    fn function(&self, entry: u64) -> String;
    fn position(&self, function_entry: u64, address: u64) -> Position;
}

impl Report {
    /// The report of a run in which nothing happened.
    pub fn empty(run: Run) -> Report {
        Report {
            schema_version: SCHEMA_VERSION,
            run,
            totals: Totals::default(),
            call_sites: Vec::new(),
            findings: Vec::new(),
            advice: Outlook::default(),
            conventions: None,
            estimate: Estimate::default(),
            call_tree: Vec::new(),
            listings: Vec::new(),
            timeline: None,
            merged_runs: Vec::new(),
        }
    }

    /// The one run, or those that were merged.
    pub fn runs(&self) -> &[Run] {
        if self.merged_runs.is_empty() { std::slice::from_ref(&self.run) } else { &self.merged_runs }
    }

    /// The first reports had none.
    pub fn has_call_tree(&self) -> bool {
        !self.call_tree.is_empty() || self.totals.instructions == 0
    }

    /// All that the summary needs. The call sites are in the profile's order.
    pub fn new(run: Run, profile: &Profile, names: &impl Names) -> Report {
        let call_sites: Vec<CallSite> = profile.sites.iter().map(|site| CallSite::of(site, names)).collect();
        let mut costs = Costs::of(&profile.unattributed);
        let unattributed_overhead_cycles = costs.overhead_cycles;
        call_sites.iter().for_each(|site| costs.add(&site.costs));
        let cycles = profile.ticks.div_ceil(TICKS_PER_CYCLE);
        let totals = Totals { instructions: profile.instructions, cycles, unattributed_overhead_cycles, costs };
        Report { totals, call_sites, ..Report::empty(run) }
    }

    /// Adds what only a saved report and the TUI need: the call tree, the listings and the timeline.
    pub fn add_details(&mut self, profile: &Profile, recorder: &Recorder, names: &impl Names) {
        self.call_tree = tree::contexts(profile, names);
        let listings = recorder.listings(profile);
        self.listings = listings.iter().map(|listing| Listing::of(listing, recorder, names)).collect();
        self.timeline = Timeline::of(&profile.timeline, names);
    }

    /// Leaves the names of files and the numbers of lines.
    pub fn remove_source_text(&mut self) {
        self.listings.iter_mut().for_each(|listing| listing.source.clear());
        for finding in &mut self.findings {
            finding.source_text = None;
            finding.related.iter_mut().for_each(|related| related.source_text = None);
        }
    }
}
