//! CPU models: the data files that describe a chip, and what a run takes from them.

mod calibrate;
mod file;
mod listing;
mod names;
mod parameter;
mod spreads;

pub use calibrate::probe_source;
pub use file::{Costs, Description};
pub use names::{Key, Kind, Setting};
pub use parameter::{Cost, Entry, Figure, Per};

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isa::a64::{self, A64};
use isa::riscv::{self, Riscv};
use isa::{Isa, Lengths};
use reports::{Estimate, WorkingSet};

use crate::program::Machine;
use crate::timing::{Stalls, Timing};

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../cpus/", $name, ".toml")))),*] };
}

/// The name and the text of each. The first two are the defaults.
pub const BUILT_IN_CPUS: [(&str, &str); 10] = built_in!(
    "generic-sme2",
    "generic-rvv",
    "apple-m4",
    "apple-m5",
    "arm-c1",
    "spacemit-x60",
    "spacemit-x100",
    "xuantie-c908",
    "sifive-x280",
    "sifive-p670"
);

/// What the command line can change in a model.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct CpuOptions {
    /// A built-in CPU model or a model file [default: generic-sme2 or generic-rvv]
    #[arg(long, value_name = "NAME|FILE")]
    pub cpu: Option<String>,
    /// The streaming vector length: a power of two from 128 to 2048
    #[arg(long, value_name = "BITS", value_parser = |text: &str| parse_length(text, 2048))]
    pub svl: Option<u32>,
    /// The SVE vector length outside streaming mode: a power of two from 128 to 2048
    #[arg(long, value_name = "BITS", value_parser = |text: &str| parse_length(text, 2048))]
    pub vl: Option<u32>,
    /// The RISC-V vector length: a power of two from 128 to 4096
    #[arg(long, value_name = "BITS", value_parser = |text: &str| parse_length(text, 4096))]
    pub vlen: Option<u32>,
    /// Allow the full AArch64 instruction set in streaming mode
    #[arg(long)]
    pub fa64: bool,
    /// Fill RVV's agnostic tail and masked-off elements with ones, to expose code that relies on them
    #[arg(long)]
    pub agnostic_ones: bool,
    /// Also model data caches and branch prediction, which makes the run several times slower
    #[arg(long)]
    pub caches: bool,
}

fn parse_length(text: &str, longest: u32) -> Result<u32> {
    checked_length(text.parse()?, longest)
}

fn checked_length(bits: f64, longest: u32) -> Result<u32> {
    let is_valid = bits.fract() == 0.0 && (bits as u32).is_power_of_two() && (128..=longest).contains(&(bits as u32));
    ensure!(is_valid, "{bits} is not a power of two from 128 to {longest}");
    Ok(bits as u32)
}

/// Reads a small text file, in UTF-8 or with a byte-order mark.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(most_bytes + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most_bytes, "it is longer than {} KiB", most_bytes >> 10);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub struct Model {
    pub name: String,
    pub isa: Isa,
    pub clock_hz: u64,
    pub timing: Timing,
    /// Present with `--caches`.
    pub stalls: Option<Stalls>,
    description: Description,
}

impl Model {
    pub fn load(machine: Machine, options: &CpuOptions) -> Result<Model> {
        let name = options.cpu.as_deref().unwrap_or(BUILT_IN_CPUS[usize::from(machine == Machine::Riscv64)].0);
        Model::new(Description::load(name)?, machine, options).with_context(|| format!("CPU model {name}"))
    }

    pub fn new(description: Description, machine: Machine, options: &CpuOptions) -> Result<Model> {
        let own = description.isa.unwrap_or(machine);
        ensure!(own == machine, "it is for {own}, and the program is for {machine}");
        let clock_ghz = description.clock_ghz.as_ref().context("`clock_ghz` is missing")?.0.value;
        ensure!((0.001..=100.0).contains(&clock_ghz), "clock_ghz must lie between 0.001 and 100");
        let clock_hz = (clock_ghz * 1e9) as u64;
        let bytes = |name, chosen: Option<u32>, own: &Option<Entry<Figure>>, longest| -> Result<usize> {
            let bits = chosen.map(f64::from).or(own.as_ref().map(|figure| figure.0.value));
            let bits = bits.with_context(|| format!("`{name}` is missing"))?;
            Ok(checked_length(bits, longest).with_context(|| format!("`{name}`"))? as usize / 8)
        };
        let isa = match machine {
            Machine::Aarch64 => {
                ensure!(description.flush.is_some(), "`flush` is missing");
                let lengths = Lengths { vector: 16, streaming: bytes("svl", options.svl, &description.svl, 2048)? };
                let features = a64::Features::choose(|name| description.has_feature(name));
                let mut a64 = A64 { lengths, features, fa64: options.fa64 || description.fa64 == Some(true), clock_hz };
                if a64.has_sve() {
                    a64.lengths.vector = bytes("vl", options.vl, &description.vl, 2048)?;
                }
                Isa::A64(a64)
            }
            Machine::Riscv64 => Isa::Riscv(Riscv {
                vlenb: bytes("vlen", options.vlen, &description.vlen, 4096)?,
                features: riscv::Features::choose(|name| description.has_feature(name)),
                agnostic_ones: options.agnostic_ones,
            }),
        };
        let timing = Timing::new(&description, isa)?;
        let stalls = options.caches.then(|| Stalls::new(&description, isa)).transpose()?;
        Ok(Model { name: description.name.clone(), isa, clock_hz, timing, stalls, description })
    }

    /// How far the cycles of a finished run can be trusted.
    pub fn estimate(&self, working_set: u64) -> Estimate {
        let cache_bytes = 1024 * self.description.setting(Setting::L2Kib) as u64;
        let outgrows = self.stalls.is_none() && (1..working_set).contains(&cache_bytes);
        Estimate {
            spreads: self.description.spreads(),
            working_set: outgrows.then_some(WorkingSet { bytes: working_set, cache_bytes }),
            caches: self.stalls.as_ref().map(Stalls::counts),
            ..Estimate::default()
        }
    }

    /// The fewest ticks that any instruction takes. It is never zero, so the clock bounds the number of instructions.
    pub fn least_ticks(&self) -> u64 {
        self.timing.least_ticks().into()
    }

    /// In bits, under the names of their options.
    pub fn lengths(&self) -> Vec<(&'static str, u32)> {
        let Lengths { vector, streaming } = self.isa.lengths();
        let [vector, streaming] = [vector, streaming].map(|bytes| 8 * bytes as u32);
        match self.isa {
            Isa::A64(a64) if a64.has_sve() => vec![("svl", streaming), ("vl", vector)],
            Isa::A64(_) => vec![("svl", streaming)],
            Isa::Riscv(_) => vec![("vlen", vector)],
        }
    }
}

impl Description {
    /// Fails as a run would if something is missing.
    pub fn checked(self) -> Result<Description> {
        let (name, machine) = (self.name.clone(), self.isa.context("`isa` is missing")?);
        let model = Model::new(self, machine, &CpuOptions::default());
        Ok(model.with_context(|| format!("CPU model {name}"))?.description)
    }
}
