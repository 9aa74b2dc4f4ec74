//! How far a report's cycles can be trusted.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::Category;

use crate::text::{COLUMNS, category_name, fit, grouped};
use crate::{Costs, Report};

/// Only the order of the worst sites matters.
const RANKED_SITES: usize = 8;
const RANKINGS_SHOWN: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// For each category that rests on a parameter with a range: its least and most, in percent of its cycles.
    pub spreads: BTreeMap<Category, [u32; 2]>,
    /// The least and the most that `overhead_cycles` can be within those spreads.
    pub overhead_range: Option<[u64; 2]>,
    pub uncertain_rankings: Vec<UncertainRanking>,
    /// Present if the program outgrew the CPU's last cache, and caches were not simulated.
    pub working_set: Option<WorkingSet>,
    /// Present with `--caches`.
    pub caches: Option<CacheCounts>,
}

/// Two neighbours among the worst call sites, whose order the spreads could reverse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncertainRanking {
    /// Indices into `call_sites`.
    pub sites: [usize; 2],
    /// The one that could do most to reverse it.
    pub category: Category,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct WorkingSet {
    /// The writable memory that the whole program touched, in steps of 64 KiB.
    pub bytes: u64,
    pub cache_bytes: u64,
}

/// These are modelled, not exact, and cover the whole program even with `--only`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CacheCounts {
    pub l1_misses: u64,
    pub l2_misses: u64,
    pub mispredicted_branches: u64,
    /// What they add to the total. None of it counts as overhead.
    pub stall_cycles: u64,
}

impl Estimate {
    /// Takes in the estimate of another run. [`Report::settle_estimate`] must follow.
    pub(crate) fn merge(&mut self, other: &Estimate) {
        for (&category, &[low, high]) in &other.spreads {
            let [least, most] = self.spreads.entry(category).or_insert([low, high]);
            (*least, *most) = (low.min(*least), high.max(*most));
        }
        self.working_set = self.working_set.max(other.working_set);
        if let Some(more) = other.caches {
            let sum = self.caches.get_or_insert_default();
            sum.l1_misses += more.l1_misses;
            sum.l2_misses += more.l2_misses;
            sum.mispredicted_branches += more.mispredicted_branches;
            sum.stall_cycles += more.stall_cycles;
        }
    }

    fn spread(&self, category: Category) -> [u32; 2] {
        self.spreads.get(&category).copied().unwrap_or([100; 2])
    }

    fn range(&self, costs: &Costs) -> [u64; 2] {
        [0, 1].map(|end| {
            let scaled = |(category, &cycles)| u128::from(cycles) * u128::from(self.spread(category)[end]);
            u64::try_from(costs.overhead_by_category.iter().map(scaled).sum::<u128>() / 100).unwrap_or(u64::MAX)
        })
    }

    /// The category that does most to make `cheaper` the dearer of the two, if the spreads allow that. A parameter
    /// moves both alike, so only their differences count.
    pub fn reversal(&self, dearer: &Costs, cheaper: &Costs) -> Option<Category> {
        let losses = dearer.overhead_by_category.iter().map(|(category, &cycles)| {
            let lead = i128::from(cycles) - i128::from(cheaper.overhead_by_category[category]);
            let [low, high] = self.spread(category).map(|percent| lead * (100 - i128::from(percent)));
            (low.max(high), category)
        });
        let lead = 100 * (i128::from(dearer.overhead_cycles) - i128::from(cheaper.overhead_cycles));
        let can_reverse = losses.clone().map(|(loss, _)| loss).sum::<i128>() > lead;
        losses.max().filter(|_| can_reverse).map(|(_, category)| category)
    }
}

fn size(bytes: u64) -> String {
    if bytes >= 4 << 20 { format!("{} MiB", grouped(bytes >> 20)) } else { format!("{} KiB", grouped(bytes >> 10)) }
}

impl Report {
    /// Works out what follows from the estimate's spreads. The sites must be in their final order.
    pub fn settle_estimate(&mut self) {
        let (estimate, sites) = (&self.estimate, &self.call_sites);
        // A site below a hundredth of the worst one is not worth ranking.
        let matters = |&index: &usize| sites[index].costs.overhead_cycles > sites[0].costs.overhead_cycles / 100;
        let uncertain = (1..sites.len().min(RANKED_SITES)).take_while(matters).filter_map(|lower| {
            let category = estimate.reversal(&sites[lower - 1].costs, &sites[lower].costs)?;
            Some(UncertainRanking { sites: [lower - 1, lower], category })
        });
        let range = (!estimate.spreads.is_empty()).then(|| estimate.range(&self.totals.costs));
        (self.estimate.uncertain_rankings, self.estimate.overhead_range) = (uncertain.collect(), range);
    }

    /// The part of the summary that qualifies its cycles.
    pub(crate) fn write_estimate(&self, f: &mut Formatter) -> fmt::Result {
        let Estimate { overhead_range, uncertain_rankings, working_set, caches, .. } = &self.estimate;
        if let Some([low, high]) = overhead_range.filter(|[low, high]| low < high) {
            let [low, high] = [low, high].map(grouped);
            writeln!(f, "  Assumed timings put the overhead between {low} and {high}.")?;
        }
        for UncertainRanking { sites, category } in uncertain_rankings.iter().take(RANKINGS_SHOWN) {
            let [Some(higher), Some(lower)] = sites.map(|index| self.call_sites.get(index)) else { continue };
            writeln!(f, "  The cost of {} is uncertain enough to rank", category_name(*category))?;
            let [higher, lower] = [higher, lower].map(|site| fit(&site.ends(), (COLUMNS - 12) / 2));
            writeln!(f, "    {lower} above {higher}.")?;
        }
        if let Some(WorkingSet { bytes, cache_bytes }) = *working_set {
            writeln!(f, "  The working set of {} exceeds the CPU's cache of {}.", size(bytes), size(cache_bytes))?;
            writeln!(f, "    These cycles assume that every access hits; --caches models the misses.")?;
        }
        if let Some(caches) = caches {
            writeln!(f, "\nCaches and branches (estimated)")?;
            let lines = [
                ("L1 misses", caches.l1_misses),
                ("L2 misses", caches.l2_misses),
                ("mispredicted branches", caches.mispredicted_branches),
                ("cycles stalled", caches.stall_cycles),
            ];
            lines.into_iter().try_for_each(|(name, count)| writeln!(f, "  {name:<24}{:>18}", grouped(count)))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn costs(flush: u64, commit: u64) -> Costs {
        let mut costs = Costs { overhead_cycles: flush + commit, ..Costs::default() };
        costs.overhead_by_category[Category::PipelineFlush] = flush;
        costs.overhead_by_category[Category::LazySaveCommit] = commit;
        costs
    }

    fn estimate() -> Estimate {
        Estimate { spreads: [(Category::LazySaveCommit, [50, 300])].into(), ..Estimate::default() }
    }

    #[test]
    fn only_assumed_categories_widen_the_range() {
        assert_eq!(estimate().range(&costs(1000, 100)), [1050, 1300]);
    }

    #[test]
    fn a_ranking_is_uncertain_only_if_the_difference_is() {
        let reversal = |dearer, cheaper| estimate().reversal(&dearer, &cheaper);
        assert_eq!(reversal(costs(1000, 0), costs(0, 334)), Some(Category::LazySaveCommit));
        assert_eq!(reversal(costs(1000, 0), costs(0, 333)), None);
        // Their ranges overlap, but the same parameter moves both.
        assert_eq!(reversal(costs(10, 1000), costs(0, 1000)), None);
    }
}
