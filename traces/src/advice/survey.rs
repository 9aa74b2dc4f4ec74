//! A finished run, function by function: how often each block ran, and who called whom.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use isa::{Isa, Mode};

use super::prices::Prices;
use crate::analysis::values::Facts;
use crate::code::{Block, CodeSource, Function, FunctionId, Kind};
use crate::profile::{CallSite, Profile};
use crate::record::{ContextId, Record, Recorder};
use crate::rules::Convention;

/// What only the program's files can say about the function at an entry.
pub trait Origins {
    fn name(&self, entry: u64) -> String;
    /// It belongs to a library, so its source is not the user's to edit.
    fn is_library(&self, entry: u64) -> bool;
    /// As its symbol and its debug information mark it.
    fn convention(&self, entry: u64) -> Convention;
    /// The major version of clang, if that built its file.
    fn clang_version(&self, entry: u64) -> Option<u32>;
}

/// A function that ran within the profile.
#[derive(Default)]
struct Routine {
    contexts: Vec<ContextId>,
    counts: OnceCell<Vec<u64>>,
    facts: OnceCell<Facts>,
}

pub struct Survey<'a> {
    pub(crate) recorder: &'a Recorder,
    pub(crate) profile: &'a Profile,
    pub(crate) origins: &'a dyn Origins,
    pub(crate) prices: Prices<'a>,
    /// By entry. A function that is entered in two modes is two routines.
    routines: BTreeMap<(u64, FunctionId), Routine>,
    /// By the caller's entry and the address of the call.
    sites: BTreeMap<(u64, u64), Vec<&'a CallSite>>,
    entering: BTreeMap<u64, Vec<&'a CallSite>>,
}

impl<'a> Survey<'a> {
    pub fn new(
        recorder: &'a Recorder,
        profile: &'a Profile,
        source: &'a dyn CodeSource,
        origins: &'a dyn Origins,
    ) -> Survey<'a> {
        let mut routines: BTreeMap<_, Routine> = BTreeMap::new();
        for (index, context) in recorder.contexts.iter().enumerate().filter(|(_, context)| context.is_selected) {
            let key = (recorder.function(context.function).entry.address, context.function);
            routines.entry(key).or_default().contexts.push(ContextId(index as u32));
        }
        let (mut sites, mut entering) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for site in profile.sites.iter().filter(|site| site.calls > 0 && !source.is_in_plt(site.callee)) {
            sites.entry((site.caller, site.address)).or_default().push(site);
            entering.entry(site.callee).or_default().push(site);
        }
        Survey { recorder, profile, origins, prices: Prices::new(source), routines, sites, entering }
    }

    pub(crate) fn isa(&self) -> &'a Isa {
        &self.recorder.isa
    }

    pub(crate) fn is_arm(&self) -> bool {
        matches!(self.isa(), Isa::A64(_))
    }

    pub(crate) fn function(&self, id: FunctionId) -> &'a Function {
        self.recorder.function(id)
    }

    pub(crate) fn name(&self, entry: u64) -> String {
        self.origins.name(entry)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = FunctionId> {
        self.routines.keys().map(|&(_, id)| id).filter(|&id| self.function(id).kind == Kind::Ordinary)
    }

    /// The function at an entry, once for each mode that it was entered in.
    pub(crate) fn at(&self, entry: u64) -> impl Iterator<Item = FunctionId> {
        self.routines.range((entry, FunctionId(0))..=(entry, FunctionId(u32::MAX))).map(|(&(_, id), _)| id)
    }

    /// The function that a call in `mode` reaches.
    pub(crate) fn entered(&self, entry: u64, mode: Mode) -> Option<FunctionId> {
        self.at(entry).min_by_key(|&id| self.function(id).entry.mode != self.isa().lasting(mode))
    }

    pub(crate) fn is_support(&self, entry: u64) -> bool {
        self.at(entry).any(|id| self.function(id).kind == Kind::Support)
    }

    fn routine(&self, id: FunctionId) -> &Routine {
        &self.routines[&(self.function(id).entry.address, id)]
    }

    pub(crate) fn contexts(&self, id: FunctionId) -> &[ContextId] {
        &self.routine(id).contexts
    }

    fn total(&self, id: FunctionId, word: u32) -> u64 {
        let records = self.contexts(id).iter().map(|context| self.recorder.contexts[context.index()].record);
        records.map(|record| self.recorder.arena[(record, word)]).sum()
    }

    /// How often each block ran.
    pub(crate) fn counts(&self, id: FunctionId) -> &[u64] {
        let count = |block: &Block| self.total(id, block.counter);
        self.routine(id).counts.get_or_init(|| self.function(id).blocks.iter().map(count).collect())
    }

    pub(crate) fn executed(&self, id: FunctionId) -> impl Iterator<Item = &'a Block> {
        self.function(id).blocks.iter().zip(self.counts(id)).filter(|&(_, &count)| count > 0).map(|(block, _)| block)
    }

    pub(crate) fn invocations(&self, id: FunctionId) -> u64 {
        self.total(id, Record::CALLS).max(1)
    }

    pub(crate) fn facts(&self, id: FunctionId) -> &Facts {
        self.routine(id).facts.get_or_init(|| Facts::of(self.function(id), self.isa().abi()))
    }

    /// One for each target of a call instruction.
    pub(crate) fn sites_at(&self, caller: u64, address: u64) -> &[&'a CallSite] {
        self.sites.get(&(caller, address)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn sites_in(&self, caller: u64) -> impl Iterator<Item = &'a CallSite> {
        self.sites.range((caller, 0)..=(caller, u64::MAX)).flat_map(|(_, sites)| sites).copied()
    }

    pub(crate) fn sites_into(&self, callee: u64) -> &[&'a CallSite] {
        self.entering.get(&callee).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn callers(&self, callee: u64) -> BTreeSet<u64> {
        self.sites_into(callee).iter().map(|site| site.caller).collect()
    }

    /// The part of a function's calls that each caller made.
    pub(crate) fn shares(&self, callee: u64) -> BTreeMap<u64, f64> {
        let (sites, mut shares) = (self.sites_into(callee), BTreeMap::new());
        let all: u64 = sites.iter().map(|site| site.calls).sum();
        sites.iter().for_each(|site| *shares.entry(site.caller).or_default() += site.calls as f64 / all as f64);
        shares
    }

    /// The callers of any of `functions`, but for those whose calls are too few to matter, and for `functions` themselves.
    pub(crate) fn frequent_callers(&self, functions: &BTreeSet<u64>) -> BTreeSet<u64> {
        let shares = functions.iter().flat_map(|&callee| self.shares(callee));
        shares
            .filter(|&(caller, share)| share >= 0.001 && !functions.contains(&caller))
            .map(|(caller, _)| caller)
            .collect()
    }

    pub(crate) fn main_caller(&self, callee: u64) -> Option<u64> {
        self.sites_into(callee).iter().max_by_key(|site| site.calls).map(|site| site.caller)
    }
}
