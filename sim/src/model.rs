//! CPU models: vector lengths, and a price for each class of instruction.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use enum_map::EnumMap;
use isa::a64::A64;
use isa::riscv::Riscv;
use isa::{Class, Instruction, Isa, Lengths, Mode};
use serde::Deserialize;
use traces::TICKS_PER_CYCLE;

use crate::program::Machine;

pub const BUILT_IN_CPUS: [(&str, &str); 2] = [
    ("generic-sme2", include_str!("../cpus/generic-sme2.toml")),
    ("generic-rvv", include_str!("../cpus/generic-rvv.toml")),
];

const FORMAT: u32 = 1;
const MOST_CYCLES: f64 = 10_000.0;
/// Keeps the ticks of a block within 32 bits.
const MOST_TICKS: u64 = 1 << 22;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelFile {
    format: u32,
    name: String,
    isa: Machine,
    clock_ghz: f64,
    svl: Option<u32>,
    vl: Option<u32>,
    vlen: Option<u32>,
    #[serde(default)]
    fa64: bool,
    flush: Option<Cost>,
    costs: HashMap<Class, Cost>,
    #[serde(default)]
    streaming_costs: HashMap<Class, Cost>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    cycles: f64,
    /// The width that `cycles` is for. A longer register takes as many times longer.
    bits: Option<u32>,
    source: String,
}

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
}

fn parse_length(text: &str, longest: u32) -> Result<u32> {
    checked_length(text.parse()?, longest)
}

fn checked_length(bits: u32, longest: u32) -> Result<u32> {
    ensure!(
        bits.is_power_of_two() && (128..=longest).contains(&bits),
        "{bits} is not a power of two from 128 to {longest}"
    );
    Ok(bits)
}

pub struct Model {
    pub name: String,
    pub isa: Isa,
    pub clock_hz: u64,
    pub flush_ticks: u64,
    /// Outside streaming mode and in it.
    ticks: [EnumMap<Class, u64>; 2],
}

impl Cost {
    fn ticks(&self, register_bytes: usize) -> Result<u64> {
        ensure!(
            (0.0..=MOST_CYCLES).contains(&self.cycles),
            "{} cycles is not between 0 and {MOST_CYCLES}",
            self.cycles
        );
        ensure!(!self.source.trim().is_empty(), "every cost needs a source");
        let passes = self.bits.map_or(1, |bits| (8 * register_bytes as u64).div_ceil(bits.max(1).into()));
        Ok((self.cycles * TICKS_PER_CYCLE as f64).round() as u64 * passes)
    }
}

fn is_used_by(class: Class, machine: Machine) -> bool {
    let is_arm_only = matches!(class, Class::Simd | Class::SimdDivide) || class as u8 >= Class::OuterProduct as u8;
    if machine == Machine::Aarch64 { class != Class::VectorConfig } else { !is_arm_only }
}

impl Model {
    pub fn load(machine: Machine, options: &CpuOptions) -> Result<Model> {
        let name = options.cpu.as_deref().unwrap_or(BUILT_IN_CPUS[usize::from(machine == Machine::Riscv64)].0);
        let text = match BUILT_IN_CPUS.iter().find(|(built_in, _)| *built_in == name) {
            Some((_, text)) => text.to_string(),
            None if Path::new(name).exists() => {
                std::fs::read_to_string(name).with_context(|| format!("cannot read {name}"))?
            }
            None => bail!(
                "{name} is neither a file nor a built-in CPU ({})",
                BUILT_IN_CPUS.map(|(name, _)| name).join(", ")
            ),
        };
        Model::parse(&text, machine, options).with_context(|| format!("CPU model {name}"))
    }

    fn parse(text: &str, machine: Machine, options: &CpuOptions) -> Result<Model> {
        let file: ModelFile = toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        ensure!(file.format == FORMAT, "it has format {}, and this sim reads format {FORMAT}", file.format);
        ensure!(file.isa == machine, "it is for {}, and the program is for {machine}", file.isa);
        ensure!((0.001..=100.0).contains(&file.clock_ghz), "clock_ghz must lie between 0.001 and 100");
        let bytes = |name, chosen: Option<u32>, own: Option<u32>, longest| -> Result<usize> {
            Ok(checked_length(chosen.or(own).with_context(|| format!("`{name}` is missing"))?, longest)? as usize / 8)
        };
        let clock_hz = (file.clock_ghz * 1e9) as u64;
        let isa = match machine {
            Machine::Aarch64 => {
                let lengths = Lengths {
                    vector: bytes("vl", options.vl, file.vl, 2048)?,
                    streaming: bytes("svl", options.svl, file.svl, 2048)?,
                };
                ensure!(file.flush.is_some(), "`flush` is missing");
                Isa::A64(A64 { lengths, fa64: file.fa64 || options.fa64, clock_hz })
            }
            Machine::Riscv64 => Isa::Riscv(Riscv {
                vlenb: bytes("vlen", options.vlen, file.vlen, 4096)?,
                agnostic_ones: options.agnostic_ones,
            }),
        };
        let mut ticks = [EnumMap::default(); 2];
        for class in
            ticks[0].iter().map(|(class, _)| class).filter(|&class| is_used_by(class, machine)).collect::<Vec<_>>()
        {
            let cost = file.costs.get(&class).with_context(|| format!("the cost of `{class}` is missing"))?;
            for (streaming, bytes) in [isa.lengths().vector, isa.lengths().streaming].into_iter().enumerate() {
                let cost = file.streaming_costs.get(&class).filter(|_| streaming == 1).unwrap_or(cost);
                ticks[streaming][class] = cost.ticks(bytes).with_context(|| format!("the cost of `{class}`"))?;
            }
        }
        let flush_ticks = file.flush.map_or(Ok(0), |flush| flush.ticks(0)).context("`flush`")?;
        Ok(Model { name: file.name, isa, clock_hz, flush_ticks, ticks })
    }

    /// Never zero, so that the clock bounds the number of instructions.
    pub fn ticks(&self, instruction: &Instruction) -> u32 {
        let streaming = matches!(self.isa, Isa::A64(_)) && instruction.next_mode != Mode::default();
        (self.ticks[usize::from(streaming)][instruction.class] * u64::from(instruction.repeats)).clamp(1, MOST_TICKS)
            as u32
    }

    /// The fewest ticks that any instruction takes.
    pub fn least_ticks(&self) -> u64 {
        let machine = Machine::of(&self.isa);
        let used = self.ticks.iter().flatten().filter(|&(class, _)| is_used_by(class, machine));
        used.map(|(_, &ticks)| ticks).min().unwrap_or(0).max(1)
    }

    /// In bits, under the names of their options.
    pub fn lengths(&self) -> Vec<(&'static str, u32)> {
        let Lengths { vector, streaming } = self.isa.lengths();
        let [vector, streaming] = [vector, streaming].map(|bytes| 8 * bytes as u32);
        if let Isa::A64(_) = self.isa { vec![("svl", streaming), ("vl", vector)] } else { vec![("vlen", vector)] }
    }
}
