//! Adds reports up, as of the tests of a suite or the shards of a CI job.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use traces::{Category, Rule, Severity};

use crate::{Advice, CallSite, Context, Finding, ListedInstruction, Listing, Report, Run};

const MOST_LISTINGS: usize = 256;

/// Items in order of arrival, which are found again by a key.
struct Keyed<K, T> {
    items: Vec<T>,
    places: HashMap<K, usize>,
}

impl<K, T> Default for Keyed<K, T> {
    fn default() -> Self {
        Keyed { items: Vec::new(), places: HashMap::new() }
    }
}

impl<K: Eq + Hash, T> Keyed<K, T> {
    /// Gives the item's position.
    fn add(&mut self, key: K, item: T, combine: fn(&mut T, T)) -> usize {
        match self.places.entry(key) {
            Entry::Occupied(place) => {
                combine(&mut self.items[*place.get()], item);
                *place.get()
            }
            Entry::Vacant(place) => {
                self.items.push(item);
                *place.insert(self.items.len() - 1)
            }
        }
    }
}

/// A file, and an address in it.
type Place = (String, u64);
/// A node's parent and site, and for a root its function.
type Chain = (Option<usize>, Option<usize>, Option<String>);

/// Takes reports one at a time, so its memory follows the size of their sum and not their number.
pub struct Merger {
    sum: Report,
    sites: Keyed<(Place, String, String), CallSite>,
    contexts: Keyed<Chain, Context>,
    /// A tree that lacked some of the runs would mislead.
    has_whole_tree: bool,
    listings: Keyed<(Place, String), Listing>,
    findings: Keyed<(Rule, Severity, String, Option<Place>), Finding>,
}

impl Default for Merger {
    fn default() -> Merger {
        let (sites, contexts, listings, findings) = Default::default();
        Merger { sum: Report::empty(Run::default()), sites, contexts, has_whole_tree: true, listings, findings }
    }
}

impl Merger {
    pub fn add(&mut self, report: Report) {
        self.has_whole_tree &= report.has_call_tree();
        let (sum, totals) = (&mut self.sum, &report.totals);
        sum.totals.instructions += totals.instructions;
        sum.totals.cycles += totals.cycles;
        sum.totals.unattributed_overhead_cycles += totals.unattributed_overhead_cycles;
        sum.totals.costs.add(&totals.costs);
        sum.advice.merge(&report.advice);
        sum.estimate.merge(&report.estimate);
        sum.timeline = report.timeline.filter(|_| sum.merged_runs.is_empty());
        sum.merged_runs.extend(if report.merged_runs.is_empty() { vec![report.run] } else { report.merged_runs });

        let sites = report.call_sites.into_iter().map(|site| {
            let key = ((site.object.clone(), site.address), site.caller.clone(), site.callee.clone());
            self.sites.add(key, site, add_site)
        });
        let sites: Vec<usize> = sites.collect();
        self.add_tree(report.call_tree, &sites);
        for mut listing in report.listings {
            move_sites(listing.instructions.iter_mut().map(|instruction| &mut instruction.site), &sites);
            let key = ((listing.object.clone(), listing.address), listing.function.clone());
            self.listings.add(key, listing, add_listing);
        }
        for finding in report.findings {
            let place = finding.backtrace.first().map(|position| (position.object.clone(), position.address));
            let key = (finding.rule, finding.severity, finding.function.clone(), place);
            self.findings.add(key, finding, |sum, finding| sum.count += finding.count);
        }
    }

    fn add_tree(&mut self, mut tree: Vec<Context>, sites: &[usize]) {
        move_sites(tree.iter_mut().map(|context| &mut context.site), sites);
        let rejoins: Vec<Vec<usize>> = tree.iter_mut().map(|context| std::mem::take(&mut context.rejoins)).collect();
        let mut places: Vec<usize> = Vec::with_capacity(tree.len());
        for mut context in tree {
            context.parent = context.parent.map(|parent| places[parent]);
            let key = (context.parent, context.site, context.function.clone());
            places.push(self.contexts.add(key, context, add_context));
        }
        for (&place, callees) in places.iter().zip(rejoins) {
            let known = &mut self.contexts.items[place].rejoins;
            known.extend(callees.into_iter().map(|callee| places[callee]));
            known.sort_unstable();
            known.dedup();
        }
    }

    pub fn finish(self) -> Report {
        let mut sum = self.sum;
        sum.run = joint_run(&sum.merged_runs);
        sum.findings = self.findings.items;
        sum.call_tree = if self.has_whole_tree { self.contexts.items } else { Vec::new() };
        sum.listings = self.listings.items;
        if sum.listings.len() > MOST_LISTINGS {
            sum.listings.sort_by_cached_key(|listing| Reverse(listing.cycles()));
            sum.listings.truncate(MOST_LISTINGS);
        }

        sum.call_sites = self.sites.items;
        let mut order: Vec<usize> = (0..sum.call_sites.len()).collect();
        order.sort_by_cached_key(|&site| Reverse(sum.call_sites[site].costs.overhead_cycles));
        sum.call_sites.sort_by_cached_key(|site| Reverse(site.costs.overhead_cycles));
        let mut places = vec![0; order.len()];
        order.into_iter().enumerate().for_each(|(place, site)| places[site] = place);
        let instructions = sum.listings.iter_mut().flat_map(|listing| &mut listing.instructions);
        move_sites(instructions.map(|instruction| &mut instruction.site), &places);
        move_sites(sum.call_tree.iter_mut().map(|context| &mut context.site), &places);
        for CallSite { advice, caller, callee, .. } in &mut sum.call_sites {
            advice.retain(|advice| !sum.advice.rules_out(advice.strategy, caller, callee));
        }
        sum.settle_estimate();
        sum
    }
}

fn move_sites<'a>(sites: impl Iterator<Item = &'a mut Option<usize>>, places: &[usize]) {
    sites.flatten().for_each(|site| *site = places[*site]);
}

fn add_counts<K: Ord>(sum: &mut BTreeMap<K, u64>, more: impl IntoIterator<Item = (K, u64)>) {
    more.into_iter().for_each(|(key, count)| *sum.entry(key).or_default() += count);
}

fn add_site(sum: &mut CallSite, site: CallSite) {
    sum.calls += site.calls;
    sum.own_cycles += site.own_cycles;
    sum.inclusive_cycles += site.inclusive_cycles;
    sum.costs.add(&site.costs);
    sum.cycles_per_call.add(&site.cycles_per_call);
    sum.overhead_per_call.add(&site.overhead_per_call);
    Advice::merge(&mut sum.advice, &site.advice);
}

fn add_context(sum: &mut Context, context: Context) {
    sum.calls += context.calls;
    sum.instructions += context.instructions;
    sum.cycles += context.cycles;
    add_counts(&mut sum.overhead, context.overhead);
    add_counts(&mut sum.events, context.events);
}

fn add_listing(sum: &mut Listing, listing: Listing) {
    // A stub may follow several calls, and stays behind each.
    let mut rows: BTreeMap<(u64, Option<u64>), ListedInstruction> = BTreeMap::new();
    let mut own = 0;
    for instruction in sum.instructions.drain(..).chain(listing.instructions) {
        let stub = (instruction.overhead == Some(Category::Plt)).then_some(instruction.address);
        own = if stub.is_some() { own } else { instruction.address };
        let (count, cycles) = (instruction.count, instruction.cycles);
        let row = rows.entry((own, stub)).or_insert(ListedInstruction { count: 0, cycles: 0, ..instruction });
        (row.count, row.cycles) = (row.count + count, row.cycles + cycles);
    }
    sum.instructions = rows.into_values().collect();
    sum.source.extend(listing.source);
}

/// What the runs have in common, and the first failure among them.
fn joint_run(runs: &[Run]) -> Run {
    let [first, rest @ ..] = runs else { return Run::default() };
    if rest.is_empty() {
        return first.clone();
    }
    let common = |text: fn(&Run) -> &str, plural: &str| {
        let mut texts: Vec<&str> = runs.iter().map(text).collect();
        texts.sort_unstable();
        texts.dedup();
        if let [only] = texts[..] { only.to_owned() } else { format!("{} {plural}", texts.len()) }
    };
    let mut lengths = first.lengths.clone();
    lengths.retain(|name, bits| rest.iter().all(|run| run.lengths.get(name) == Some(bits)));
    let mut refused_system_calls = BTreeMap::new();
    runs.iter().for_each(|run| add_counts(&mut refused_system_calls, run.refused_system_calls.clone()));
    let failed = runs.iter().find(|run| run.stop.is_some()).or(runs.iter().find(|run| run.exit_status != 0));
    Run {
        program: common(|run| &run.program, "programs"),
        cpu: common(|run| &run.cpu, "CPUs"),
        lengths,
        only: first.only.clone().filter(|_| rest.iter().all(|run| run.only == first.only)),
        exit_status: failed.map_or(0, |run| run.exit_status),
        stop: failed.and_then(|run| run.stop.clone()),
        refused_system_calls,
        ..Run::default()
    }
}
