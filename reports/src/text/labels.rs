//! What people read for categories, events and places.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use enum_map::{Enum, EnumMap};
use serde::Serialize;
use traces::{Category, Event};
use unicode_width::UnicodeWidthStr;

use super::{cell, fit};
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
        [] => format!("{object}+{address:#x}"),
        [line] => short(line),
        [line, .., outermost] => {
            format!("{} in {}, inlined at {}", short(line), terse(&line.function), short(outermost))
        }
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

/// A long name without the arguments of its templates, which would crowd out the rest.
pub fn terse(name: &str) -> Cow<'_, str> {
    const LONG: usize = 40;
    if name.len() <= LONG || !name.contains('<') {
        return name.into();
    }
    let (mut terse, mut depth) = (String::new(), 0);
    for character in name.chars() {
        // The brackets of `operator<<` are its name, and those at the start hold a Rust type.
        let opens = depth > 0 || !(terse.is_empty() || terse.trim_end_matches('<').ends_with("operator"));
        match (character, depth) {
            ('<', _) if opens => depth += 1,
            ('>', 1) => (depth, terse) = (0, terse + "<…>"),
            ('>', 2..) => depth -= 1,
            (_, 0) => terse.push(character),
            _ => {}
        }
    }
    if depth == 0 { terse.into() } else { name.into() }
}

impl CallSite {
    /// Its caller and its callee.
    pub fn ends(&self) -> String {
        format!("{} -> {}", terse(&self.caller), terse(&self.callee))
    }

    /// The same in exactly `columns`, where a long caller leaves room for the callee.
    pub(crate) fn ends_cell(&self, columns: usize) -> String {
        let (callee, room) = (terse(&self.callee), columns.saturating_sub(" -> ".len()));
        let caller = fit(&terse(&self.caller), room - callee.width().min(room / 2));
        cell(&format!("{caller} -> {callee}"), columns)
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
