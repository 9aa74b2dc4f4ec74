//! Carries the ranges of a model's parameters over to the categories of overhead.

use std::collections::BTreeMap;

use enum_map::EnumMap;
use isa::{Class, Subclass};
use traces::Category;

use super::{Description, Key, Kind, Setting};

/// Something that a category's cycles are made of.
enum Basis {
    Flush,
    Wait(Setting),
    Cost(Class),
    /// The subclass, or the class that stands in for it.
    Particular(Subclass, Class),
}

fn bases(category: Category) -> &'static [Basis] {
    use Basis::*;
    match category {
        Category::PipelineFlush => &[Flush],
        Category::UnitDrain => &[Wait(Setting::UnitRoundTrip), Wait(Setting::UnitDrain)],
        Category::StackHazard => &[Wait(Setting::StackHazard), Wait(Setting::LineTransfer)],
        Category::MemoryHazard => &[Wait(Setting::MemoryHazard), Wait(Setting::LineTransfer)],
        Category::ModeSwitch => &[Cost(Class::StreamingWrite)],
        Category::LazySaveSetup => &[Cost(Class::SmeState), Cost(Class::ZaToggle)],
        Category::LazySaveCommit => &[Cost(Class::ZaStore)],
        Category::LazySaveRestore => &[Cost(Class::ZaLoad)],
        Category::ZaOnOff => &[Cost(Class::ZaToggle), Cost(Class::ZaZero)],
        Category::StateQuery => &[Cost(Class::SmeState)],
        Category::VectorSpill | Category::VectorArgument | Category::Zt0Save => &[
            Particular(Subclass::VectorSpill, Class::VectorStore),
            Particular(Subclass::VectorReload, Class::VectorLoad),
        ],
        Category::VectorReconfig => &[Cost(Class::VectorConfig)],
        Category::SpillAddress | Category::Frame => &[Cost(Class::Integer)],
        Category::ScalarSave => &[Cost(Class::Load), Cost(Class::Store)],
        Category::Plt => &[Cost(Class::Integer), Cost(Class::Load), Cost(Class::Branch)],
        Category::CallReturn => &[Cost(Class::Call), Cost(Class::Return)],
    }
}

impl Description {
    /// For each category that is not certain, the widest range of any of its parameters, in percent.
    pub fn spreads(&self) -> BTreeMap<Category, [u32; 2]> {
        let cost = |kind: Kind| self.streaming_costs.get(&Key::from(kind)).or(self.costs.get(&Key::from(kind)));
        let spread = |basis: &Basis| match *basis {
            Basis::Flush => self.flush.as_ref().map(|flush| flush.0.spread()),
            Basis::Wait(setting) => self.machine.get(&setting).map(|figure| figure.0.spread()),
            Basis::Cost(class) => cost(Kind::Class(class)).map(|cost| cost.0.spread()),
            Basis::Particular(subclass, class) => {
                cost(Kind::Subclass(subclass)).or(cost(Kind::Class(class))).map(|cost| cost.0.spread())
            }
        };
        let widest = EnumMap::from_fn(|category| {
            let widen = |[least, most]: [f64; 2], [low, high]: [f64; 2]| [least.min(low), most.max(high)];
            bases(category).iter().filter_map(spread).fold([1.0; 2], widen).map(|end| (100.0 * end).round() as u32)
        });
        widest.into_iter().filter(|&(_, spread)| spread != [100; 2]).collect()
    }
}
