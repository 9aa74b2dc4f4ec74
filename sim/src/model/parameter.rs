//! The entries of a model file. Each is a number with its source, and may be written as the bare number.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{Result, ensure};
use serde::de::{self, Deserializer, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Serialize};
use toml::Spanned;

const MOST_CYCLES: f64 = 10_000.0;

/// How well a value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, enum_map::Enum)]
pub enum Evidence {
    Measured,
    Derived,
    CompilerModel,
    Assumed,
}

impl Evidence {
    /// The words that a source of this kind starts with.
    pub fn words(self) -> &'static str {
        match self {
            Evidence::Measured => "measured",
            Evidence::Derived => "derived",
            Evidence::CompilerModel => "compiler model",
            Evidence::Assumed => "assumed",
        }
    }

    pub fn of(source: &str) -> Evidence {
        let known = [Evidence::Measured, Evidence::Derived, Evidence::CompilerModel];
        known.into_iter().find(|evidence| source.starts_with(evidence.words())).unwrap_or(Evidence::Assumed)
    }
}

fn unstated() -> String {
    "assumed: no source is given".to_owned()
}

/// Checks a range, and gives an assumed value that has none the range from its half to its double.
fn settle_range(range: &mut Option<[f64; 2]>, value: f64, source: &str) -> Result<()> {
    if Evidence::of(source) == Evidence::Assumed {
        range.get_or_insert([value / 2.0, value * 2.0]);
    }
    if let Some([low, high]) = *range {
        ensure!(0.0 <= low && low <= value && value <= high && high.is_finite(), "the range does not hold {value}");
    }
    Ok(())
}

/// The ends of a range, as multiples of the value.
fn spread(range: Option<[f64; 2]>, value: f64) -> [f64; 2] {
    range.filter(|_| value > 0.0).map_or([1.0; 2], |ends| ends.map(|end| end / value))
}

/// A figure of the machine, such as its clock or the size of a cache.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    pub value: f64,
    pub range: Option<[f64; 2]>,
    #[serde(default = "unstated")]
    pub source: String,
}

impl Figure {
    pub fn spread(&self) -> [f64; 2] {
        spread(self.range, self.value)
    }
}

/// A group of like pipes.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Unit {
    pub pipes: u8,
    /// The larger group that these pipes are also part of.
    pub within: Option<Spanned<String>>,
    #[serde(default = "unstated")]
    pub source: String,
}

/// A reciprocal throughput or a latency: `setup + cycles * steps`, and at least `least`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    pub cycles: Curve,
    pub per: Option<Per>,
    /// The width of the datapath: a longer operand takes as many steps more.
    pub bits: Option<u32>,
    pub setup: Option<f64>,
    pub least: Option<f64>,
    pub unit: Option<Spanned<String>>,
    /// For a latency: it starts when the unit has finished, so the result cannot be chained.
    pub from_end: Option<bool>,
    pub range: Option<[f64; 2]>,
    #[serde(default = "unstated")]
    pub source: String,
}

impl Cost {
    pub fn spread(&self) -> [f64; 2] {
        spread(self.range, self.cycles.at(1))
    }

    /// Where this says nothing of what its cycles are for or where they are spent, it follows `replaced`.
    pub fn inherit(&mut self, replaced: &Cost) {
        if self.per.is_none() && self.bits.is_none() {
            (self.per, self.bits) = (replaced.per, replaced.bits);
        }
        self.unit = self.unit.take().or_else(|| replaced.unit.clone());
        self.from_end = self.from_end.or(replaced.from_end);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Per {
    Instruction,
    Register,
    Element,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a number, or four numbers for 1, 2, 4 and 8 steps")]
pub enum Curve {
    Linear(f64),
    /// For 1, 2, 4 and 8 steps: by LMUL, when a step is a register.
    Doubling([f64; 4]),
}

impl Curve {
    pub fn at(&self, steps: u32) -> f64 {
        match *self {
            Curve::Linear(each) => each * f64::from(steps),
            Curve::Doubling([.., last]) if steps >= 8 => last * f64::from(steps) / 8.0,
            Curve::Doubling(points) => {
                let below = steps.max(1).ilog2() as usize;
                let beyond = f64::from(steps.max(1)) / f64::from(1 << below) - 1.0;
                points[below] + beyond * (points[below + 1] - points[below])
            }
        }
    }
}

pub trait Parameter: Sized {
    fn bare(value: f64) -> Self;
    fn check(&mut self) -> Result<()>;
}

impl Parameter for Figure {
    fn bare(value: f64) -> Figure {
        Figure { value, range: None, source: unstated() }
    }

    fn check(&mut self) -> Result<()> {
        ensure!((0.0..=1e6).contains(&self.value), "{} is not between 0 and 1000000", self.value);
        settle_range(&mut self.range, self.value, &self.source)
    }
}

impl Parameter for Unit {
    fn bare(pipes: f64) -> Unit {
        Unit { pipes: pipes as u8, within: None, source: unstated() }
    }

    fn check(&mut self) -> Result<()> {
        ensure!(self.pipes > 0, "a unit needs a pipe");
        Ok(())
    }
}

impl Parameter for Cost {
    fn bare(cycles: f64) -> Cost {
        let (cycles, source) = (Curve::Linear(cycles), unstated());
        Cost {
            cycles,
            per: None,
            bits: None,
            setup: None,
            least: None,
            unit: None,
            from_end: None,
            range: None,
            source,
        }
    }

    fn check(&mut self) -> Result<()> {
        let points = match &self.cycles {
            Curve::Linear(each) => std::slice::from_ref(each),
            Curve::Doubling(points) => points,
        };
        for cycles in points.iter().chain(&self.setup).chain(&self.least) {
            ensure!((0.0..=MOST_CYCLES).contains(cycles), "{cycles} cycles is not between 0 and {MOST_CYCLES}");
        }
        settle_range(&mut self.range, self.cycles.at(1), &self.source)
    }
}

/// A parameter that has been read from a table or a bare number, and checked while its line was known.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Entry<T>(pub T);

impl<'de, T: Parameter + Deserialize<'de>> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor(PhantomData))
    }
}

struct EntryVisitor<T>(PhantomData<T>);

fn checked<T: Parameter, E: de::Error>(mut parameter: T) -> Result<Entry<T>, E> {
    parameter.check().map_err(E::custom)?;
    Ok(Entry(parameter))
}

impl<'de, T: Parameter + Deserialize<'de>> Visitor<'de> for EntryVisitor<T> {
    type Value = Entry<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number or a table")
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Entry<T>, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Entry<T>, E> {
        checked(T::bare(value))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry<T>, A::Error> {
        checked(T::deserialize(MapAccessDeserializer::new(map))?)
    }
}
