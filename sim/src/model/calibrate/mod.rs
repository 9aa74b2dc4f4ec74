//! Makes a model from timings taken on hardware.

mod probes;

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use isa::{Class, Subclass};

use super::parameter::{Curve, Parameter};
use super::{BUILT_IN_CPUS, Cost, Costs, Description, Entry, Figure, Key, Kind, Per, read_text};
use crate::program::Machine;
use probes::{CLOCK, Plan, Probe, Reading, Target};

const LARGEST_FILE: u64 = 1 << 20;

/// One C file, with the probes of both architectures.
pub fn probe_source() -> String {
    let list = |plan: Plan| {
        let mut text = String::from("#define ALL(each)");
        for (index, Probe { name, before, body, after, copies }) in plan.probes.iter().enumerate() {
            // A semicolon starts a comment on macOS.
            let [before, body, after] = [before, body, *after].map(|code| code.replace("; ", "\\n"));
            let _ =
                write!(text, " \\\n  each(probe_{index}, \"{name}\", \"{before}\", \"{body}\", {copies}, \"{after}\")");
        }
        text
    };
    let lists = format!("#ifdef __aarch64__\n{}\n#else\n{}\n#endif", list(Plan::aarch64()), list(Plan::riscv64()));
    include_str!("harness.c").replace("// PROBES", &lists)
}

/// What the probes printed.
struct Timings {
    machine: Machine,
    vector_bits: u32,
    nanoseconds: HashMap<String, f64>,
}

impl Timings {
    fn parse(text: &str) -> Result<Timings> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let (machine, bits) = match lines.next().unwrap_or_default().1.split_whitespace().collect::<Vec<_>>()[..] {
            ["sim-probes", "aarch64", bits] => (Machine::Aarch64, bits),
            ["sim-probes", "riscv64", bits] => (Machine::Riscv64, bits),
            _ => bail!("it is not the output of the probes, which starts with `sim-probes`"),
        };
        let timing = |(number, line): (usize, &str)| {
            let parsed = line.trim().split_once(char::is_whitespace).and_then(|(name, time)| {
                Some((name.to_owned(), time.trim().parse().ok().filter(|time: &f64| time.is_finite())?))
            });
            parsed.with_context(|| format!("line {number} is not a name and a time"))
        };
        let vector_bits = bits.parse().context("its first line lacks the vector length")?;
        Ok(Timings { machine, vector_bits, nanoseconds: lines.map(timing).collect::<Result<_>>()? })
    }

    fn of(&self, probe: &str) -> Result<f64> {
        let time = *self.nanoseconds.get(probe).with_context(|| format!("the probe `{probe}` is missing"))?;
        ensure!(time > 0.0, "the probe `{probe}` took no time; run the probes again on an idle machine");
        Ok(time)
    }

    /// Noise can make a small difference negative.
    fn cycles(&self, Reading { probe, less, count }: &Reading) -> Result<f64> {
        let time = self.of(probe)? - less.iter().map(|other| self.of(other)).sum::<Result<f64>>()?;
        Ok(rounded((time / self.of(CLOCK)? / f64::from(*count)).max(0.0)))
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl Description {
    /// The model `base`, or the default one, with every parameter that the timings in a file reveal.
    pub fn calibrated(file: &Path, base: Option<&str>, name: &str) -> Result<Description> {
        let within = || format!("cannot use {}", file.display());
        let timings = read_text(file, LARGEST_FILE).and_then(|text| Timings::parse(&text)).with_context(within)?;
        let is_riscv = timings.machine == Machine::Riscv64;
        let mut model = Description::load(base.unwrap_or(BUILT_IN_CPUS[usize::from(is_riscv)].0))?;
        ensure!(
            model.isa == Some(timings.machine),
            "the timings are for {}, and {} is not",
            timings.machine,
            model.name
        );
        model.fit(&timings, if is_riscv { Plan::riscv64() } else { Plan::aarch64() }).with_context(within)?;
        (model.about, model.name) = (format!("{}, fitted to timings", model.name), name.to_owned());
        model.checked()
    }

    fn fit(&mut self, timings: &Timings, plan: Plan) -> Result<()> {
        let measured = |probe: &str| format!("measured: the probe {probe} [probes]");
        let figure = |value, probe| Entry(Figure { value, range: None, source: measured(probe) });
        self.sources.insert("probes".into(), "the probes of `sim calibrate`".into());
        self.clock_ghz = Some(figure(rounded(1.0 / timings.of(CLOCK)?), CLOCK));
        let length = if timings.machine == Machine::Riscv64 { &mut self.vlen } else { &mut self.svl };
        *length = Some(figure(timings.vector_bits.into(), "of the vector length"));
        for (target, readings) in plan.fits {
            let values = readings.iter().map(|reading| timings.cycles(reading)).collect::<Result<Vec<f64>>>()?;
            let cycles = match values[..] {
                [one, two, four, eight] => Curve::Doubling([one, two, four, eight]),
                [one, two, four] => Curve::Doubling([one, two, four, 2.0 * four]),
                _ => Curve::Linear(values[0]),
            };
            let mut cost = Cost { cycles, source: measured(&readings[0].probe), ..Cost::bare(0.0) };
            cost.check().with_context(|| format!("the probe `{}`", readings[0].probe))?;
            self.set(target, cost, timings.vector_bits);
        }
        Ok(())
    }

    fn set(&mut self, target: Target, cost: Cost, vector_bits: u32) {
        let per_register = Cost { per: Some(Per::Register), ..cost.clone() };
        match target {
            Target::Flush => self.flush = Some(Entry(cost)),
            Target::Machine(setting) => {
                let figure = Figure { value: cost.cycles.at(1), range: None, source: cost.source };
                self.machine.insert(setting, Entry(figure));
            }
            Target::Cost(kind) => replace(&mut self.costs, kind, cost),
            Target::CostByLmul(kind) => replace(&mut self.costs, kind, Cost { bits: Some(vector_bits), ..cost }),
            Target::StreamingCost(kind) => replace(&mut self.streaming_costs, kind, per_register),
            Target::Latency(kind) => replace(&mut self.latencies, kind, cost),
            Target::StreamingLatency(kind) => replace(&mut self.streaming_latencies, kind, cost),
        }
    }
}

/// A measured cost stays on the unit that such instructions have been using.
fn replace(costs: &mut Costs, kind: Kind, cost: Cost) {
    let class = match kind {
        Kind::Subclass(Subclass::FloatMultiplyAdd) => Class::Float,
        Kind::Subclass(Subclass::SimdFloat) => Class::Simd,
        Kind::Subclass(Subclass::IntegerOuterProduct) => Class::WideningOuterProduct,
        Kind::Subclass(Subclass::VectorReload) => Class::VectorLoad,
        Kind::Subclass(Subclass::VectorSpill) => Class::VectorStore,
        Kind::Subclass(_) => Class::Vector,
        Kind::Class(class) => class,
    };
    let old = [kind, Kind::Class(class)].into_iter().find_map(|kind| costs.get(&Key::from(kind)));
    let unit = old.and_then(|old| old.0.unit.clone());
    costs.insert(Key::from(kind), Entry(Cost { unit, ..cost }));
}
