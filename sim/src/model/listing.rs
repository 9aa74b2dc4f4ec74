//! Writes a model out with all that it inherits. The text is a model file itself.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use enum_map::EnumMap;
use serde::Serialize;
use toml::ser::ValueSerializer;

use super::file::{Description, FORMAT};
use super::parameter::Evidence;

fn inline(value: &impl Serialize) -> Result<String, fmt::Error> {
    let mut text = String::new();
    value.serialize(ValueSerializer::new(&mut text)).map_err(|_| fmt::Error)?;
    Ok(text)
}

fn line(f: &mut Formatter, key: &str, value: Option<&impl Serialize>) -> fmt::Result {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let key = if is_bare { key.to_owned() } else { inline(&key)? };
    value.map_or(Ok(()), |value| writeln!(f, "{key} = {}", inline(value)?))
}

fn table(
    f: &mut Formatter,
    name: &str,
    remark: &str,
    entries: &BTreeMap<impl Serialize, impl Serialize>,
) -> fmt::Result {
    if !entries.is_empty() {
        writeln!(f, "\n# {remark}\n[{name}]")?;
    }
    entries.iter().try_for_each(|(key, value)| {
        line(f, toml::Value::try_from(key).map_err(|_| fmt::Error)?.as_str().unwrap_or_default(), Some(value))
    })
}

impl Description {
    /// How many parameters rest on each kind of evidence.
    pub fn evidence(&self) -> EnumMap<Evidence, usize> {
        let figures =
            [&self.clock_ghz, &self.svl, &self.vl, &self.vlen].into_iter().flatten().chain(self.machine.values());
        let tables = [&self.costs, &self.latencies, &self.streaming_costs, &self.streaming_latencies];
        let costs = tables.into_iter().flat_map(BTreeMap::values).chain(&self.flush);
        let sources = (figures.map(|figure| &figure.0.source))
            .chain(costs.map(|cost| &cost.0.source))
            .chain(self.units.values().map(|unit| &unit.0.source));
        let mut counts = EnumMap::default();
        sources.for_each(|source| counts[Evidence::of(source)] += 1);
        counts
    }
}

impl Display for Description {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let counts: Vec<String> =
            self.evidence().iter().map(|(kind, count)| format!("{count} {}", kind.words())).collect();
        writeln!(f, "# Parameters: {}.", counts.join(", "))?;
        writeln!(
            f,
            "# A range bounds a value that nobody has measured. Save this text to edit it, and use it with --cpu FILE."
        )?;
        line(f, "format", Some(&FORMAT))?;
        line(f, "name", Some(&self.name))?;
        line(f, "about", Some(&self.about))?;
        line(f, "isa", self.isa.map(|isa| isa.to_string()).as_ref())?;
        line(f, "features", self.features.as_ref())?;
        line(f, "features_source", self.features_source.as_ref())?;
        line(f, "fa64", self.fa64.as_ref())?;
        for (key, figure) in
            [("clock_ghz", &self.clock_ghz), ("svl", &self.svl), ("vl", &self.vl), ("vlen", &self.vlen)]
        {
            line(f, key, figure.as_ref())?;
        }
        line(f, "flush", self.flush.as_ref())?;
        table(f, "machine", "Times are in cycles.", &self.machine)?;
        table(f, "units", "Groups of like pipes.", &self.units)?;
        table(f, "costs", "Reciprocal throughputs: setup + cycles x steps, and at least `least`.", &self.costs)?;
        table(f, "latencies", "Until a dependent instruction can start. The default is 1.", &self.latencies)?;
        table(f, "streaming_costs", "What differs in streaming mode.", &self.streaming_costs)?;
        table(f, "streaming_latencies", "What differs in streaming mode.", &self.streaming_latencies)?;
        table(f, "sources", "What the keys in square brackets stand for.", &self.sources)
    }
}
