//! The tree of calling contexts. Recursion folds back onto an ancestor, so the tree is bounded by the program.

use std::collections::BTreeMap;

use super::histograms::Histograms;
use super::lazy_saves::Pending;
use super::{Frame, Limit, Record, Recorder};
use crate::code::{BlockId, FunctionId, Kind};
use crate::ledger::Ledger;

/// Past this many words of records, new paths to a site share its first context. The figures of sites stay exact.
const TREE_WORDS: u64 = 4 << 20;
/// What the bookkeeping of a context weighs besides its record.
const CONTEXT_WORDS: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ContextId(pub u32);

impl ContextId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) struct Context {
    pub function: FunctionId,
    pub parent: Option<ContextId>,
    /// `None` at the root of a thread.
    pub site: Option<usize>,
    pub is_selected: bool,
    pub record: Record,
    capacity: u32,
    /// The words of all records up to this one.
    tree_words: u64,
    /// What the calls that entered it have been charged as it happened.
    pub ledger: Ledger,
    /// What its next call will pay for.
    pub(super) pending: Option<Pending>,
}

/// A call instruction and one of its targets.
pub(crate) struct Site {
    pub caller: u64,
    pub address: u64,
    pub callee: u64,
    pub is_selected: bool,
    pub histograms: Histograms,
    first_context: Option<ContextId>,
}

impl Recorder {
    #[inline(always)]
    pub(super) fn context_of(&self, record: Record) -> ContextId {
        ContextId(self.arena[(record, Record::CONTEXT)] as u32)
    }

    #[inline(always)]
    pub(super) fn is_kind(&self, record: Record, kind: Kind) -> bool {
        self.arena[(record, Record::KIND)] == kind as u64
    }

    #[inline(always)]
    pub(crate) fn context_at(&self, depth: usize) -> ContextId {
        self.context_of(self.stack[depth].record)
    }

    #[inline]
    pub(crate) fn context(&self, depth: usize) -> &Context {
        &self.contexts[self.context_at(depth).index()]
    }

    /// Begins the running thread's stack in `function`.
    pub fn start_thread(&mut self, function: FunctionId, stack_pointer: u64) -> Result<(), Limit> {
        // On the stack of a thread that has exited it takes over that thread's contexts, so they do not pile up.
        let context = match self.stack.restart().then(|| self.context_at(0)) {
            Some(old) if self.contexts[old.index()].function == function => old,
            _ => self.new_context(function, None, None, self.uses[function.0 as usize].1)?,
        };
        let record = self.contexts[context.index()].record;
        self.stack[0] = Frame { record, call: Frame::INTERRUPTION, stack_pointer, ..bytemuck::Zeroable::zeroed() };
        Ok(())
    }

    pub(super) fn context_for(&mut self, address: u64, callee: FunctionId) -> Result<ContextId, Limit> {
        let (parent, entry) = (self.context_at(self.stack.depth()), self.function(callee).entry);
        let known = self.edges.get(&(parent, address, entry.key())).copied();
        let context = match known.filter(|context| self.contexts[context.index()].function == callee) {
            Some(context) => context,
            None => self.add_edge(parent, address, callee)?,
        };
        self.promote_histograms(context);
        Ok(context)
    }

    fn add_edge(&mut self, parent: ContextId, address: u64, callee: FunctionId) -> Result<ContextId, Limit> {
        let (caller, entry) = (self.function(self.current()).entry.address, self.function(callee).entry);
        let is_selected = self.contexts[parent.index()].is_selected || self.uses[callee.0 as usize].1;
        let site = *self.site_ids.entry((caller, address, entry.address, is_selected)).or_insert_with(|| {
            self.sites.push(Site {
                caller,
                address,
                callee: entry.address,
                is_selected,
                histograms: Histograms::default(),
                first_context: None,
            });
            self.sites.len() - 1
        });
        let ancestors = std::iter::successors(Some(parent), |context| self.contexts[context.index()].parent);
        let is_crowded = self.contexts.last().is_some_and(|last| last.tree_words > TREE_WORDS);
        let shared = ancestors.chain(self.sites[site].first_context.filter(|_| is_crowded)).find(|context| {
            let context = &self.contexts[context.index()];
            context.site == Some(site) && context.function == callee
        });
        let context = match shared {
            Some(context) => context,
            None => self.new_context(callee, Some(parent), Some(site), is_selected)?,
        };
        self.sites[site].first_context.get_or_insert(context);
        self.edges.insert((parent, address, entry.key()), context);
        Ok(context)
    }

    fn new_context(
        &mut self,
        function: FunctionId,
        parent: Option<ContextId>,
        site: Option<usize>,
        is_selected: bool,
    ) -> Result<ContextId, Limit> {
        let (id, capacity) = (ContextId(self.contexts.len() as u32), self.function(function).record_words);
        let record = self.arena.allocate(capacity)?;
        let siblings = &mut self.uses[function.0 as usize].0;
        let engine_word =
            siblings.first().map_or(0, |sibling| self.arena[(self.contexts[sibling.index()].record, Record::ENGINE)]);
        siblings.push(id);
        self.arena[(record, Record::KEY)] = self.function(function).entry.key();
        self.arena[(record, Record::ENGINE)] = engine_word;
        self.arena[(record, Record::STAMP)] = self.stamp(function);
        self.arena[(record, Record::CONTEXT)] = id.0.into();
        self.arena[(record, Record::FUNCTION)] = function.0.into();
        self.arena[(record, Record::KIND)] = self.function(function).kind as u64;
        let tree_words = self.contexts.last().map_or(0, |last| last.tree_words) + u64::from(capacity) + CONTEXT_WORDS;
        self.contexts.push(Context {
            function,
            parent,
            site,
            is_selected,
            record,
            capacity,
            tree_words,
            ledger: Ledger::default(),
            pending: None,
        });
        self.reset_links(id, 0);
        Ok(id)
    }

    fn reset_links(&mut self, id: ContextId, first_block: usize) {
        let context = &self.contexts[id.index()];
        let blocks = &self.functions[context.function.0 as usize].blocks[first_block..];
        for block in blocks.iter().filter(|block| block.can_call()) {
            self.arena[(context.record, block.link())] = self.arena.unlinked.0;
        }
    }

    /// Brings the records of a function up to date with its blocks from `first_new` on.
    pub(super) fn refit_records(&mut self, function: FunctionId, first_new: usize) -> Result<(), Limit> {
        self.set_engine_word(function, 0);
        let (words, mut has_moved) = (self.function(function).record_words, false);
        for id in self.uses[function.0 as usize].0.clone() {
            let Context { record: old, capacity, .. } = self.contexts[id.index()];
            if capacity < words {
                let record = self.arena.allocate(2 * words)?;
                (0..capacity).for_each(|word| self.arena[(record, word)] = self.arena[(old, word)]);
                self.arena.invalidate(old);
                (self.contexts[id.index()].record, self.contexts[id.index()].capacity) = (record, 2 * words);
                has_moved = true;
            }
            self.reset_links(id, first_new);
        }
        if has_moved {
            self.refresh_frames();
        }
        Ok(())
    }

    /// Points the running thread's frames at records that have moved. Call it after changing threads.
    pub fn refresh_frames(&mut self) {
        for depth in 0..=self.stack.depth() {
            self.stack[depth].record = self.contexts[self.context_at(depth).index()].record;
        }
    }

    /// Call it with zero whenever a function changes.
    pub fn set_engine_word(&mut self, function: FunctionId, word: u64) {
        let stamp = self.stamp(function);
        for context in &self.uses[function.0 as usize].0 {
            let record = self.contexts[context.index()].record;
            self.arena[(record, Record::ENGINE)] = word;
            if self.arena[(record, Record::STAMP)] != 0 {
                self.arena[(record, Record::STAMP)] = stamp;
            }
        }
    }

    /// Names one version of one function, and is never zero.
    pub fn stamp(&self, function: FunctionId) -> u64 {
        u64::from(function.0) + 1 + (u64::from(self.function(function).version) << 32)
    }

    /// The function that a block last called in most of its runs, and how often it has called that one.
    pub fn usual_callee(&self, function: FunctionId, block: BlockId) -> Option<(FunctionId, u64)> {
        let (link, mut calls) = (self.function(function).block(block).link(), BTreeMap::<FunctionId, u64>::new());
        for context in &self.uses[function.0 as usize].0 {
            let callee = Record(self.arena[(self.contexts[context.index()].record, link)]);
            if self.arena[(callee, Record::STAMP)] != 0 {
                let function = FunctionId(self.arena[(callee, Record::FUNCTION)] as u32);
                *calls.entry(function).or_default() += self.arena[(callee, Record::CALLS)];
            }
        }
        calls.into_iter().max_by_key(|&(_, calls)| calls)
    }

    #[inline]
    pub fn engine_word(&self, record: Record) -> u64 {
        self.arena[(record, Record::ENGINE)]
    }

    /// How often each block of a function has run, in all its contexts.
    pub fn block_counts(&self, function: FunctionId) -> Vec<u64> {
        let records = || self.uses[function.0 as usize].0.iter().map(|context| self.contexts[context.index()].record);
        self.function(function)
            .blocks
            .iter()
            .map(|block| records().map(|record| self.arena[(record, block.counter)]).sum())
            .collect()
    }
}
