//! Calling conventions for RVV, side by side.

use std::fmt::{self, Display, Formatter};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::{
    CallingConvention, Category, Event, Keepers, Signature, TICKS_PER_CYCLE, Traffic, VectorRegisters, Workload,
};

use crate::Costs;
use crate::text::{cell, grouped, printable};

const BAR_COLUMNS: u64 = 24;

/// Where each convention puts the vectors of one signature.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Placements {
    pub parameters: Vec<String>,
    pub result: Option<String>,
    pub conventions: Vec<Placed>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Placed {
    pub convention: CallingConvention,
    /// Registers or `memory`, for each parameter and then for the result.
    pub places: Vec<String>,
}

/// What one run's calls would cost under each convention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConventionStudy {
    /// Of the signatures, those that were inferred from code for want of debug information.
    pub inferred_signatures: usize,
    pub measured: MeasuredTraffic,
    pub estimates: Vec<ConventionEstimate>,
    /// The convention whose callee-saved set the curve varies.
    pub searched: String,
    /// The best set of each size, for every function to keep.
    pub curve: Vec<SavedSet>,
    pub best_callee_saved: VectorRegisters,
}

/// The program as it was built. The bytes are exact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeasuredTraffic {
    pub argument_bytes: u64,
    /// Stored and loaded, by callers and callees together.
    pub spill_bytes: u64,
    pub cycles: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EstimatedTraffic {
    pub argument_bytes: u64,
    /// Both are stores and loads together.
    pub caller_spill_bytes: u64,
    pub callee_save_bytes: u64,
    pub cycles: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConventionEstimate {
    pub convention: CallingConvention,
    /// If the functions that keep callee-saved vectors in this build keep this convention's, and the others none.
    pub as_built: EstimatedTraffic,
    /// If every function keeps them.
    pub everywhere: EstimatedTraffic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavedSet {
    pub callee_saved: VectorRegisters,
    #[serde(flatten)]
    pub traffic: EstimatedTraffic,
}

impl Placements {
    pub fn new(signature: &Signature, conventions: &[CallingConvention]) -> Placements {
        let text = |place: Option<VectorRegisters>| place.map_or_else(|| "memory".to_owned(), String::from);
        let placed = |one: &CallingConvention| Placed {
            convention: one.clone(),
            places: one.place(signature).all().map(text).collect(),
        };
        Placements {
            parameters: signature.parameters.iter().map(|parameter| parameter.text.clone()).collect(),
            result: signature.result.as_ref().map(|result| result.text.clone()),
            conventions: conventions.iter().map(placed).collect(),
        }
    }
}

impl From<Traffic> for EstimatedTraffic {
    fn from(traffic: Traffic) -> EstimatedTraffic {
        EstimatedTraffic {
            argument_bytes: traffic.argument_bytes as u64,
            caller_spill_bytes: traffic.spill_bytes as u64,
            callee_save_bytes: traffic.save_bytes as u64,
            cycles: traffic.ticks as u64 / TICKS_PER_CYCLE,
        }
    }
}

impl ConventionStudy {
    /// The curve is for the last of `conventions`, or for the psABI if there is none.
    pub fn new(workload: &Workload, conventions: &[CallingConvention], costs: &Costs) -> ConventionStudy {
        let searched = conventions.last().cloned().unwrap_or_else(CallingConvention::psabi);
        let set = |(callee_saved, traffic): (_, Traffic)| SavedSet { callee_saved, traffic: traffic.into() };
        let curve: Vec<SavedSet> = workload.curve(&searched).into_iter().map(set).collect();
        let estimate = |one: &CallingConvention| ConventionEstimate {
            convention: one.clone(),
            as_built: workload.traffic(one, Keepers::AsBuilt).into(),
            everywhere: workload.traffic(one, Keepers::All).into(),
        };
        let categories = [Category::VectorSpill, Category::VectorArgument, Category::SpillAddress];
        ConventionStudy {
            inferred_signatures: workload.inferred,
            measured: MeasuredTraffic {
                argument_bytes: costs.events[Event::VectorArgumentBytes],
                spill_bytes: costs.events[Event::VectorBytesSpilled] + costs.events[Event::VectorBytesReloaded],
                cycles: categories.into_iter().map(|category| costs.overhead_by_category[category]).sum(),
            },
            estimates: conventions.iter().map(estimate).collect(),
            searched: searched.name,
            best_callee_saved: curve.iter().min_by_key(|set| set.traffic.cycles).map_or_default(|set| set.callee_saved),
            curve,
        }
    }
}

fn write_notes<'a>(f: &mut Formatter, conventions: impl Iterator<Item = &'a CallingConvention>) -> fmt::Result {
    let mut notes = conventions.filter_map(|one| Some(format!("{}: {}", one.name, one.note.as_ref()?)));
    notes.try_for_each(|note| writeln!(f, "{}", textwrap::fill(&printable(&note), 80)))
}

impl Display for Placements {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut row = |label: &str, cells: &mut dyn Iterator<Item = &String>| {
            let cells: Vec<String> = cells.map(|text| cell(text, 10)).collect();
            writeln!(f, "{} {}", cell(label, 25), cells.join(" ").trim_end())
        };
        row("", &mut self.conventions.iter().map(|one| &one.convention.name))?;
        let labels =
            self.parameters.iter().cloned().chain(self.result.iter().map(|result| format!("returns {result}")));
        for (index, label) in labels.enumerate() {
            row(&label, &mut self.conventions.iter().map(|one| &one.places[index]))?;
        }
        writeln!(f, "\nCallee-saved")?;
        for Placed { convention, .. } in &self.conventions {
            writeln!(f, "  {} {}", cell(&convention.name, 23), convention.callee_saved)?;
        }
        write_notes(f, self.conventions.iter().map(|one| &one.convention))
    }
}

impl ConventionStudy {
    fn write_estimates(
        &self,
        f: &mut Formatter,
        title: &str,
        of: fn(&ConventionEstimate) -> &EstimatedTraffic,
    ) -> fmt::Result {
        writeln!(f, "\n{title}")?;
        let mut row = |label: &str, [arguments, spills, saves, cycles]: [String; 4]| {
            writeln!(f, "  {}{arguments:>16}{spills:>16}{saves:>16}{cycles:>14}", cell(label, 16))
        };
        row("", ["argument bytes", "caller spills", "callee saves", "cycles"].map(String::from))?;
        self.estimates.iter().try_for_each(|estimate| {
            let &EstimatedTraffic { argument_bytes, caller_spill_bytes, callee_save_bytes, cycles } = of(estimate);
            row(&estimate.convention.name, [argument_bytes, caller_spill_bytes, callee_save_bytes, cycles].map(grouped))
        })
    }

    /// Leaves out each set that costs the same as the one before it.
    fn write_curve(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "\nThe best callee-saved set of each size, with the arguments of {}", printable(&self.searched))?;
        let most = self.curve.iter().map(|set| set.traffic.cycles).max().unwrap_or(0).max(1);
        for (index, SavedSet { callee_saved, traffic }) in self.curve.iter().enumerate() {
            if index == 0 || index + 1 == self.curve.len() || traffic.cycles != self.curve[index - 1].traffic.cycles {
                let bar = "#".repeat((traffic.cycles * BAR_COLUMNS).div_ceil(most) as usize);
                let line = format!("{index:>4}  {callee_saved:<34}{:>14}  {bar}", grouped(traffic.cycles));
                writeln!(f, "{}", line.trim_end())?;
            }
        }
        writeln!(f, "Best for this run: {}", self.best_callee_saved)
    }
}

impl Display for ConventionStudy {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let MeasuredTraffic { argument_bytes, spill_bytes, cycles } = self.measured;
        writeln!(f, "Measured")?;
        for (name, figure) in
            [("argument bytes", argument_bytes), ("spill and save bytes", spill_bytes), ("cycles (estimated)", cycles)]
        {
            writeln!(f, "  {name:<24}{:>18}", grouped(figure))?;
        }
        self.write_estimates(f, "Estimated, if the functions that save vectors in this build do so", |one| {
            &one.as_built
        })?;
        self.write_estimates(f, "Estimated, if every function does", |one| &one.everywhere)?;
        write_notes(f, self.estimates.iter().map(|one| &one.convention))?;
        if self.inferred_signatures > 0 {
            writeln!(f, "Signatures inferred from code, for want of debug information: {}", self.inferred_signatures)?;
        }
        self.write_curve(f)
    }
}
