//! What people read for categories, events and places.

use std::collections::BTreeMap;
use std::fmt;

use enum_map::{Enum, EnumMap};
use serde::Serialize;
use traces::{Category, Event};

use crate::{CallSite, Costs, Run, SourceLine};

/// The categories in four groups, which is as many colours as a bar can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum Family {
    Switches,
    Za,
    Vectors,
    Calls,
}

impl Family {
    pub fn of(category: Category) -> Family {
        use Category::*;
        match category {
            PipelineFlush | ModeSwitch | UnitDrain | StackHazard | MemoryHazard => Family::Switches,
            LazySaveSetup | LazySaveCommit | LazySaveRestore | Zt0Save | ZaOnOff | StateQuery => Family::Za,
            VectorSpill | VectorArgument | VectorReconfig | SpillAddress => Family::Vectors,
            ScalarSave | Frame | Plt | CallReturn => Family::Calls,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Family::Switches => "streaming mode",
            Family::Za => "ZA state",
            Family::Vectors => "vector state",
            Family::Calls => "calls and frames",
        }
    }
}

impl Costs {
    pub(crate) fn by_family(&self) -> EnumMap<Family, u64> {
        let mut families = EnumMap::default();
        self.overhead_by_category.iter().for_each(|(category, cycles)| families[Family::of(category)] += cycles);
        families
    }
}

/// A category or an event, as the JSON spells it.
pub fn key(variant: impl Serialize) -> String {
    fmt::from_fn(|f| variant.serialize(f)).to_string()
}

pub fn category_name(category: Category) -> &'static str {
    match category {
        Category::PipelineFlush => "streaming-mode flush",
        Category::ModeSwitch => "mode switch",
        Category::LazySaveSetup => "lazy-save set-up",
        Category::LazySaveCommit => "lazy-save commit",
        Category::LazySaveRestore => "lazy-save restore",
        Category::Zt0Save => "ZT0 save",
        Category::ZaOnOff => "ZA on, off and zero",
        Category::StateQuery => "state query",
        Category::VectorSpill => "vector spill",
        Category::VectorArgument => "vector argument",
        Category::VectorReconfig => "repeated vsetvl",
        Category::SpillAddress => "spill address",
        Category::ScalarSave => "scalar save",
        Category::Frame => "frame",
        Category::Plt => "PLT stub",
        Category::CallReturn => "call and return",
        Category::UnitDrain => "SME unit drain",
        Category::StackHazard => "stack hazard",
        Category::MemoryHazard => "memory hazard",
    }
}

pub fn event_name(event: Event) -> &'static str {
    match event {
        Event::ModeSwitches => "mode switches",
        Event::RedundantModeSwitches => "no-op mode switches",
        Event::LazySaveSetups => "lazy saves armed",
        Event::LazySaveCommits => "lazy saves committed",
        Event::ZaBytesSaved => "ZA bytes saved",
        Event::LazySaveRestores => "lazy saves restored",
        Event::ZaBytesRestored => "ZA bytes restored",
        Event::Zt0BytesSaved => "ZT0 bytes saved",
        Event::VectorBytesSpilled => "vector bytes spilled",
        Event::VectorBytesReloaded => "vector bytes reloaded",
        Event::VectorArgumentBytes => "vector argument bytes",
        Event::VectorReconfigs => "repeated vsetvls",
    }
}

pub fn short(line: &SourceLine) -> String {
    format!("{}:{}", line.file.rsplit('/').next().unwrap_or_default(), line.line)
}

pub fn place(source: &[SourceLine], object: &str, address: u64) -> String {
    match source {
        [] => format!("{object} at {address:#x}"),
        [line] => short(line),
        [line, .., outermost] => format!("{} in {}, inlined at {}", short(line), line.function, short(outermost)),
    }
}

/// A function's name without the suffix of a compiler's clone, such as `.constprop.0`.
pub fn uncloned(name: &str) -> &str {
    const SUFFIXES: [&str; 8] =
        [".constprop", ".isra", ".part", ".cold", ".lto_priv", ".llvm.", ".specialized", " [clone"];
    if !name.contains('.') {
        return name;
    }
    &name[..SUFFIXES.iter().filter_map(|suffix| name.find(suffix)).min().unwrap_or(name.len())]
}

impl CallSite {
    /// Its caller and its callee.
    pub fn ends(&self) -> String {
        format!("{} -> {}", self.caller, self.callee)
    }

    pub fn place(&self) -> String {
        place(&self.source, &self.object, self.address)
    }
}

/// Such as `SVL 512, VL 256`.
pub fn lengths_text(lengths: &BTreeMap<String, u32>) -> String {
    lengths.iter().map(|(name, bits)| format!("{} {bits}", name.to_uppercase())).collect::<Vec<_>>().join(", ")
}

impl Run {
    /// The CPU and its lengths.
    pub fn machine(&self) -> String {
        if self.lengths.is_empty() {
            self.cpu.clone()
        } else {
            format!("{} ({})", self.cpu, lengths_text(&self.lengths))
        }
    }

    pub fn ending(&self) -> String {
        if self.stop.is_some() { "stopped early".to_owned() } else { format!("exit {}", self.exit_status) }
    }
}
