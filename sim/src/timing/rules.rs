//! Finds the cost and the latency that a model gives an instruction.

use anyhow::{Result, ensure};
use enum_map::EnumMap;
use isa::{Class, Instruction, Isa, Lengths, Size, Subclass};
use traces::Stretch;

use super::{CYCLE, ticks};
use crate::model::{Cost, Costs, Description, Key, Kind, Per};

/// A unit that an instruction keeps busy.
#[derive(Clone, Copy)]
pub struct Claim {
    pub unit: usize,
    /// The group that the unit is part of, and the share of that group's pipes that it has.
    pub within: Option<(usize, f64)>,
}

struct Rule {
    element: Option<Size>,
    cost: Cost,
    claim: Option<Claim>,
}

#[derive(Clone, Copy, Default)]
pub struct Charge {
    pub ticks: u32,
    pub claim: Option<Claim>,
}

/// For each kind, the rules for one width of element come before the general one.
type Table = EnumMap<Kind, Vec<Rule>>;

pub struct Rules {
    /// For both modes, and for streaming mode alone.
    costs: [Table; 2],
    latencies: [Table; 2],
    units: usize,
    lengths: Lengths,
}

/// Whether `[costs]` must have the class.
fn is_needed(class: Class, isa: Isa, has_streaming_cost: bool) -> bool {
    let is_arm_only = matches!(class, Class::Simd | Class::SimdDivide) || class as u8 >= Class::OuterProduct as u8;
    let is_sve = matches!(
        class,
        Class::Vector | Class::VectorFloat | Class::VectorDivide | Class::VectorPermute | Class::VectorReduce
    );
    match isa {
        Isa::A64(a64) => class != Class::VectorConfig && (!has_streaming_cost || a64.has_sve() || !is_sve),
        Isa::Riscv(_) => !is_arm_only,
    }
}

fn table(costs: &Costs, description: &Description) -> Table {
    let find = |name: &String| description.units.iter().enumerate().find(|(_, (known, _))| *known == name);
    let claim = |name: &String| {
        let (unit, (_, own)) = find(name)?;
        let group = own.0.within.as_ref().and_then(|group| find(group.get_ref()));
        let within = group.map(|(index, (_, group))| (index, f64::from(own.0.pipes) / f64::from(group.0.pipes)));
        Some(Claim { unit, within })
    };
    let mut table = Table::default();
    for (key, cost) in costs.iter().rev() {
        let claim = cost.0.unit.as_ref().and_then(|unit| claim(unit.get_ref()));
        table[key.kind].push(Rule { element: key.element, cost: cost.0.clone(), claim });
    }
    table
}

impl Rules {
    pub fn new(description: &Description, isa: Isa) -> Result<Rules> {
        for (class, ()) in EnumMap::<Class, ()>::default() {
            let has = |costs: &Costs| costs.contains_key(&Key::from(Kind::Class(class)));
            let is_covered = !is_needed(class, isa, has(&description.streaming_costs)) || has(&description.costs);
            ensure!(is_covered, "the cost of `{class}` is missing");
        }
        Ok(Rules {
            costs: [&description.costs, &description.streaming_costs].map(|costs| table(costs, description)),
            latencies: [&description.latencies, &description.streaming_latencies]
                .map(|costs| table(costs, description)),
            units: description.units.len(),
            lengths: isa.lengths(),
        })
    }

    pub fn units(&self) -> usize {
        self.units
    }

    /// The ticks of the cheapest instruction.
    pub fn cheapest(&self) -> u32 {
        let rules = self.costs.iter().flat_map(EnumMap::values).flatten();
        rules.map(|rule| ticks(rule.cost.cycles.at(1))).min().unwrap_or(0)
    }

    pub fn has_cost(&self, subclass: Subclass) -> bool {
        !self.costs[0][Kind::Subclass(subclass)].is_empty()
    }

    pub fn cost(&self, instruction: &Instruction, subclass: Option<Subclass>, fill: u32) -> Charge {
        let charge = |rule: &Rule| Charge { ticks: self.apply(&rule.cost, instruction, fill), claim: rule.claim };
        find(&self.costs, instruction, subclass).map_or_default(charge)
    }

    /// `busy` is how long the instruction holds its unit.
    pub fn latency(&self, instruction: &Instruction, busy: u32, fill: u32) -> u32 {
        find(&self.latencies, instruction, instruction.work.subclass).map_or(CYCLE as u32, |Rule { cost, .. }| {
            self.apply(cost, instruction, fill) + if cost.from_end == Some(true) { busy } else { 0 }
        })
    }

    fn apply(&self, cost: &Cost, instruction: &Instruction, fill: u32) -> u32 {
        let work = &instruction.work;
        let bytes =
            (u32::from(work.bytes) * if work.follows_vl { fill } else { Stretch::FULL }).div_ceil(Stretch::FULL);
        let passes = |bytes: u32| cost.bits.map_or(1, |bits| (8 * bytes).div_ceil(bits.max(1)));
        let register = if work.is_streaming { self.lengths.streaming } else { self.lengths.vector };
        let steps = match cost.per.unwrap_or(Per::Instruction) {
            Per::Instruction => passes(bytes),
            Per::Register => u32::from(instruction.repeats) * passes(register as u32),
            Per::Element => bytes >> work.element.log2(),
        };
        ticks((cost.setup.unwrap_or(0.0) + cost.cycles.at(steps.max(1))).max(cost.least.unwrap_or(0.0)))
    }
}

/// The most particular rule: of streaming mode before both, and of the subclass before the class.
fn find<'a>(tables: &'a [Table; 2], instruction: &Instruction, subclass: Option<Subclass>) -> Option<&'a Rule> {
    let work = &instruction.work;
    tables[..=usize::from(work.is_streaming)].iter().rev().find_map(|table| {
        let of_kind = |kind| table[kind].iter().find(|rule| rule.element.is_none_or(|size| size == work.element));
        subclass
            .and_then(|subclass| of_kind(Kind::Subclass(subclass)))
            .or_else(|| of_kind(Kind::Class(instruction.class)))
    })
}
