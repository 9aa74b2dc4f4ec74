//! Reads a model file, and lays it over the model that it extends.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::BUILT_IN_CPUS;
use super::names::{Key, Setting, unknown};
use super::parameter::{Cost, Entry, Figure, Per, Unit};
use crate::program::Machine;

pub const FORMAT: u32 = 2;
const LONGEST_CHAIN: usize = 16;
const LARGEST_FILE: u64 = 1 << 20;

pub type Costs = BTreeMap<Key, Entry<Cost>>;

/// What a model says. Once it has been read, that includes all that it inherits.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Description {
    format: Option<u32>,
    extends: Option<Spanned<String>>,
    pub name: String,
    pub about: String,
    pub isa: Option<Machine>,
    /// The optional extensions that the CPU has. Without a list it has them all.
    pub features: Option<Vec<Spanned<String>>>,
    pub features_source: Option<String>,
    pub fa64: Option<bool>,
    pub clock_ghz: Option<Entry<Figure>>,
    pub svl: Option<Entry<Figure>>,
    pub vl: Option<Entry<Figure>>,
    pub vlen: Option<Entry<Figure>>,
    pub flush: Option<Entry<Cost>>,
    pub machine: BTreeMap<Setting, Entry<Figure>>,
    pub units: BTreeMap<String, Entry<Unit>>,
    pub costs: Costs,
    pub latencies: Costs,
    pub streaming_costs: Costs,
    pub streaming_latencies: Costs,
    /// What the keys in square brackets stand for.
    pub sources: BTreeMap<String, String>,
}

/// A model's text, and what to call it in a message.
struct Text<'a> {
    name: &'a str,
    text: &'a str,
}

impl Text<'_> {
    fn error(&self, at: usize, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}, line {}: {message}", self.name, self.text[..at].matches('\n').count() + 1)
    }

    fn parse(&self) -> Result<Description> {
        toml::from_str(self.text).map_err(|error| {
            // Serde lists every valid name, each in backquotes, after the unknown one.
            let mut names = error.message().split('`').skip(1).step_by(2);
            let message = match (error.message().split(' ').collect::<Vec<_>>().as_slice(), names.next()) {
                (["unknown", "field", ..], Some(name)) => unknown("field", name, names),
                (["unknown", "variant", ..], Some(name)) => unknown("name", name, names),
                _ => error.message().to_owned(),
            };
            self.error(error.span().map_or(0, |span| span.start), message)
        })
    }

    fn require_known(&self, what: &str, name: &Spanned<String>, valid: &[&str]) -> Result<()> {
        match valid.contains(&name.get_ref().as_str()) {
            true => Ok(()),
            false => Err(self.error(name.span().start, unknown(what, name.get_ref(), valid.iter().copied()))),
        }
    }
}

impl Description {
    /// Reads a built-in model or a file.
    pub fn load(name: &str) -> Result<Description> {
        Description::read(name, Path::new(""), 0)?.ok_or_else(|| anyhow!(no_such_model(name)))
    }

    /// `None` if there is no such model. A relative path starts at `folder`.
    fn read(name: &str, folder: &Path, depth: usize) -> Result<Option<Description>> {
        if let Some((_, text)) = BUILT_IN_CPUS.iter().find(|(built_in, _)| *built_in == name) {
            return Description::resolve(Text { name, text }, folder, depth).map(Some);
        }
        let path = folder.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let name = &path.display().to_string();
        let text = &super::read_text(&path, LARGEST_FILE).with_context(|| format!("cannot read {name}"))?;
        let mut description = Description::resolve(Text { name, text }, path.parent().unwrap_or(folder), depth)?;
        if description.name.is_empty() {
            description.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(Some(description))
    }

    fn resolve(text: Text, folder: &Path, depth: usize) -> Result<Description> {
        let mut own = text.parse()?;
        match own.format.unwrap_or(FORMAT) {
            1 => own.tables().into_iter().flat_map(Costs::values_mut).for_each(|cost| cost.0.per = Some(Per::Register)),
            FORMAT => {}
            other => bail!("{} has format {other}, and this sim reads formats 1 and {FORMAT}", text.name),
        }
        let base = match &own.extends {
            None => Description::default(),
            Some(name) => {
                let at = name.span().start;
                ensure!(depth < LONGEST_CHAIN, text.error(at, "the models extend one another in a circle"));
                let base = Description::read(name.get_ref(), folder, depth + 1)?;
                base.ok_or_else(|| text.error(at, no_such_model(name.get_ref())))?
            }
        };
        own.isa = own.isa.or(base.isa);
        own.check_names(&text, &base)?;
        Ok(own.over(base))
    }

    fn tables(&mut self) -> [&mut Costs; 4] {
        [&mut self.costs, &mut self.latencies, &mut self.streaming_costs, &mut self.streaming_latencies]
    }

    /// The names that are not fixed by the format: those of units and of the architecture's features.
    fn check_names(&self, text: &Text, base: &Description) -> Result<()> {
        let machine = self.isa.with_context(|| format!("{} needs `isa` or `extends`", text.name))?;
        ensure!(base.isa.is_none_or(|isa| isa == machine), "{} extends a model of another architecture", text.name);
        let features: Vec<&str> = match machine {
            Machine::Aarch64 => isa::a64::Features::optional().collect(),
            Machine::Riscv64 => isa::riscv::Features::optional().collect(),
        };
        self.features.iter().flatten().try_for_each(|name| text.require_known("feature", name, &features))?;
        let units: Vec<&str> = self.units.keys().chain(base.units.keys()).map(String::as_str).collect();
        let used = self.costs.values().chain(self.streaming_costs.values()).flat_map(|cost| &cost.0.unit);
        let groups = self.units.values().flat_map(|unit| &unit.0.within);
        used.chain(groups).try_for_each(|name| text.require_known("unit", name, &units))
    }

    fn over(mut self, mut base: Description) -> Description {
        for (own, inherited) in self.tables().into_iter().zip(base.tables()) {
            for (key, cost) in std::mem::take(inherited) {
                own.entry(key).and_modify(|own| own.0.inherit(&cost.0)).or_insert(cost);
            }
        }
        if self.features.is_none() {
            (self.features, self.features_source) = (base.features, base.features_source);
        }
        Description {
            fa64: self.fa64.or(base.fa64),
            clock_ghz: self.clock_ghz.or(base.clock_ghz),
            svl: self.svl.or(base.svl),
            vl: self.vl.or(base.vl),
            vlen: self.vlen.or(base.vlen),
            flush: self.flush.or(base.flush),
            machine: base.machine.into_iter().chain(self.machine).collect(),
            units: base.units.into_iter().chain(self.units).collect(),
            sources: base.sources.into_iter().chain(self.sources).collect(),
            ..self
        }
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features.as_ref().is_none_or(|features| features.iter().any(|feature| feature.get_ref() == name))
    }

    /// 0 if the model does not give it.
    pub fn setting(&self, setting: Setting) -> f64 {
        self.machine.get(&setting).map_or(0.0, |figure| figure.0.value)
    }
}

fn no_such_model(name: &str) -> String {
    let built_in = BUILT_IN_CPUS.map(|(name, _)| name);
    format!("{} It is neither a file nor one of {}", unknown("CPU", name, built_in.into_iter()), built_in.join(", "))
}
