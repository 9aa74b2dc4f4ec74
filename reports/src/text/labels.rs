//! What people read for categories, events and places.

use traces::{Category, Event};

use crate::{CallSite, Run, SourceLine};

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
        #[allow(unreachable_patterns)]
        _ => "other",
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

impl CallSite {
    /// Its caller and its callee.
    pub fn ends(&self) -> String {
        format!("{} -> {}", self.caller, self.callee)
    }

    pub fn place(&self) -> String {
        place(&self.source, &self.object, self.address)
    }
}

impl Run {
    /// Such as `SVL 512, VL 256`.
    pub fn lengths_text(&self) -> String {
        let lengths = self.lengths.iter().map(|(name, bits)| format!("{} {bits}", name.to_uppercase()));
        lengths.collect::<Vec<_>>().join(", ")
    }

    /// The CPU and its lengths.
    pub fn machine(&self) -> String {
        if self.lengths.is_empty() { self.cpu.clone() } else { format!("{} ({})", self.cpu, self.lengths_text()) }
    }

    pub fn ending(&self) -> String {
        if self.stop.is_some() { "stopped early".to_owned() } else { format!("exit {}", self.exit_status) }
    }
}
