//! A call site, and what it costs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use enum_map::{Enum, EnumMap};
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use traces::{Category, Event, Ledger, TICKS_PER_CYCLE};

use super::{Names, Position, SourceLine};
use crate::Advice;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "SavedCallSite")]
#[schemars(!from)]
pub struct CallSite {
    /// Demangled, without parameters.
    pub caller: String,
    pub callee: String,
    /// The file name of the executable or library that holds the call.
    pub object: String,
    /// Of the call, as in that file.
    pub address: u64,
    /// The line of the call, then the line of each call that it was inlined through.
    pub source: Vec<SourceLine>,
    pub calls: u64,
    /// In the callee itself.
    pub own_cycles: u64,
    /// In the callee and all that it calls. Recursion counts once.
    pub inclusive_cycles: u64,
    #[serde(flatten)]
    pub costs: Costs,
    pub cycles_per_call: Distribution,
    pub overhead_per_call: Distribution,
    /// Best first.
    #[serde(default)]
    pub advice: Vec<Advice>,
}

/// Reading through `flatten` buffers every field, and takes three times as long as this.
#[derive(Deserialize)]
struct SavedCallSite {
    caller: String,
    callee: String,
    object: String,
    address: u64,
    source: Vec<SourceLine>,
    calls: u64,
    own_cycles: u64,
    inclusive_cycles: u64,
    overhead_cycles: u64,
    #[serde(deserialize_with = "zero_filled")]
    overhead_by_category: EnumMap<Category, u64>,
    #[serde(deserialize_with = "zero_filled")]
    events: EnumMap<Event, u64>,
    cycles_per_call: Distribution,
    overhead_per_call: Distribution,
    #[serde(default)]
    advice: Vec<Advice>,
}

impl From<SavedCallSite> for CallSite {
    fn from(saved: SavedCallSite) -> CallSite {
        let SavedCallSite { overhead_cycles, overhead_by_category, events, .. } = saved;
        CallSite {
            caller: saved.caller,
            callee: saved.callee,
            object: saved.object,
            address: saved.address,
            source: saved.source,
            calls: saved.calls,
            own_cycles: saved.own_cycles,
            inclusive_cycles: saved.inclusive_cycles,
            costs: Costs { overhead_cycles, overhead_by_category, events },
            cycles_per_call: saved.cycles_per_call,
            overhead_per_call: saved.overhead_per_call,
            advice: saved.advice,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Costs {
    /// The sum of the categories. A site's is its own, without that of the calls beneath it.
    pub overhead_cycles: u64,
    /// In cycles. Every category is present.
    #[serde(deserialize_with = "zero_filled")]
    #[schemars(with = "BTreeMap<Category, u64>")]
    pub overhead_by_category: EnumMap<Category, u64>,
    /// Exact counts. Every event is present.
    #[serde(deserialize_with = "zero_filled")]
    #[schemars(with = "BTreeMap<Event, u64>")]
    pub events: EnumMap<Event, u64>,
}

/// An older report lacks the categories and events that were added since.
fn zero_filled<'de, D: Deserializer<'de>, K>(deserializer: D) -> Result<EnumMap<K, u64>, D::Error>
where
    K: Enum + Deserialize<'de>,
{
    struct Filler<K: Enum>(EnumMap<K, u64>);

    impl<'de, K: Enum + Deserialize<'de>> Visitor<'de> for Filler<K> {
        type Value = EnumMap<K, u64>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a map of counts")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self::Value, A::Error> {
            while let Some((key, count)) = entries.next_entry()? {
                self.0[key] = count;
            }
            Ok(self.0)
        }
    }

    deserializer.deserialize_map(Filler(EnumMap::default()))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Distribution {
    pub median: u64,
    pub p99: u64,
    /// Cycles, and the number of calls that took that many or up to 3% more, in rising order.
    pub buckets: Vec<(u64, u64)>,
}

impl CallSite {
    pub(super) fn of(site: &traces::CallSite, names: &impl Names) -> CallSite {
        let Position { function, object, address, source } = names.position(site.caller, site.address);
        CallSite {
            caller: function,
            callee: names.function(site.callee),
            object,
            address,
            source,
            calls: site.calls,
            own_cycles: site.own_ticks / TICKS_PER_CYCLE,
            inclusive_cycles: site.inclusive_ticks / TICKS_PER_CYCLE,
            costs: Costs::of(&site.ledger),
            cycles_per_call: Distribution::new(site.cycles_per_call.clone()),
            overhead_per_call: Distribution::new(site.overhead_per_call.clone()),
            advice: Vec::new(),
        }
    }
}

impl Costs {
    /// Each category is rounded down on its own, so that every sum in a report is exact.
    pub(super) fn of(ledger: &Ledger) -> Costs {
        let overhead_by_category = ledger.ticks.map(|_, ticks| ticks / TICKS_PER_CYCLE);
        Costs { overhead_cycles: overhead_by_category.values().sum(), overhead_by_category, events: ledger.events }
    }

    pub fn add(&mut self, other: &Costs) {
        self.overhead_cycles += other.overhead_cycles;
        self.overhead_by_category
            .iter_mut()
            .for_each(|(category, cycles)| *cycles += other.overhead_by_category[category]);
        self.events.iter_mut().for_each(|(event, count)| *count += other.events[event]);
    }

    /// The categories that cost anything, dearest first.
    pub fn by_falling_cost(&self) -> Vec<(Category, u64)> {
        let mut categories: Vec<_> = self.overhead_by_category.into_iter().filter(|&(_, cycles)| cycles > 0).collect();
        categories.sort_by_key(|&(_, cycles)| Reverse(cycles));
        categories
    }
}

impl Distribution {
    /// From buckets in rising order.
    pub fn new(buckets: Vec<(u64, u64)>) -> Distribution {
        let unranked = Distribution { median: 0, p99: 0, buckets };
        Distribution { median: unranked.percentile(50), p99: unranked.percentile(99), ..unranked }
    }

    /// The fewest cycles that this percentage of the calls stay within.
    pub fn percentile(&self, percentage: u8) -> u64 {
        let calls: u128 = self.buckets.iter().map(|&(_, calls)| u128::from(calls)).sum();
        let (wanted, mut seen) = ((calls * u128::from(percentage)).div_ceil(100), 0);
        let reached = self.buckets.iter().find(|&&(_, calls)| {
            seen += u128::from(calls);
            seen >= wanted
        });
        reached.map_or(0, |&(cycles, _)| cycles)
    }

    pub fn add(&mut self, other: &Distribution) {
        let mut buckets: BTreeMap<u64, u64> = self.buckets.iter().copied().collect();
        other.buckets.iter().for_each(|&(cycles, calls)| *buckets.entry(cycles).or_default() += calls);
        *self = Distribution::new(buckets.into_iter().collect());
    }
}
