//! A function as it would be after a change: a copy of what ran, from which instructions are struck out.
//!
//! A strategy only says what each call would need, and in which state each block would run. Settling the draft then
//! does what a compiler would: it drops the switches, saves and spills that no call needs, and adds those that are new.

pub(crate) mod flow;
mod hazards;
mod inline;
pub(crate) mod modes;
mod reprice;
pub(crate) mod slots;
mod stalls;
mod tiles;
mod za;

use std::borrow::Cow;
use std::collections::BTreeMap;

use isa::{Accumulator, Class, Instruction, Mode, VectorSet};

use super::survey::Survey;
use super::{Burden, Note};
use crate::analysis::{Payer, Role};
use crate::code::{Block, Exit, Function, FunctionId};
use crate::ledger::Category;
use crate::profile::CallSite;
use modes::Bracket;
use slots::{Pool, Slot};
use za::Span;

/// Some steps walk the whole function for each piece that they consider. They take only this many, the busiest.
pub(crate) const BUSIEST: usize = 32;

/// Ticks saved, by caller, callee and kind of cost.
pub type Effects = BTreeMap<(u64, u64, Burden), f64>;

#[derive(Clone)]
pub(crate) struct Line<'a> {
    pub instruction: Cow<'a, Instruction>,
    pub ticks: f64,
    pub role: Option<&'a Role>,
    /// A bit for each slot of the draft that it stores or loads.
    pub slots: u128,
    /// Its price depends on the lines around it.
    pub is_scheduled: bool,
    pub is_struck: bool,
}

/// What a call needs from its caller.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    /// One for each target, and at least one.
    pub sites: &'a [&'a CallSite],
    pub is_support: bool,
    pub is_direct: bool,
    /// `None` if any mode will do.
    pub mode: Option<Mode>,
    pub is_private_za: bool,
    /// The change makes it so, or the caller relies on it. [`Draft::keeps_vectors`] also asks the callee.
    pub keeps_vectors: bool,
    /// It has been inlined or moved out.
    pub is_gone: bool,
}

/// A block that ran.
#[derive(Clone)]
pub(crate) struct Piece<'a> {
    pub count: f64,
    pub lines: Vec<Line<'a>>,
    pub next: Vec<usize>,
    pub call: Option<Call<'a>>,
    /// It returns or makes a tail call.
    pub leaves: bool,
    /// The mode that it ran in, and the one that it would run in if it stood beside no call.
    pub mode: Mode,
    pub home: Mode,
    pub has_za: bool,
    /// Calls or mode switches at its end destroy fewer registers than they did.
    pub is_relieved: bool,
    /// Its work must be priced afresh.
    pub has_changed: bool,
}

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    pub survey: &'a Survey<'a>,
    pub function: &'a Function,
    pub invocations: f64,
    /// The entry comes first.
    pub pieces: Vec<Piece<'a>>,
    pub slots: Vec<Slot>,
    pub brackets: Vec<Bracket>,
    pub spans: Vec<Span>,
    /// It is entered outside streaming mode, and switches for its own sake.
    pub switches_on_entry: bool,
    pub effects: Effects,
    /// Why the results might differ.
    pub risk: Option<Note>,
}

/// Whom a saving is put down to: the call that ends a piece, or the calls that enter the function.
#[derive(Clone, Copy)]
pub(crate) enum Account {
    Call(usize, Burden),
    Entry(Burden),
}

impl Line<'_> {
    pub fn class(&self) -> Class {
        self.instruction.class
    }

    pub fn category(&self) -> Option<Category> {
        self.role.map(|role| role.category)
    }

    /// Whether it is overhead of this category on the way into or out of the function.
    pub fn is_on_entry(&self, category: Category) -> bool {
        self.role.is_some_and(|role| role.category == category && role.payer == Payer::Entry)
    }

    /// With the destination, if it accumulates.
    pub fn vectors_read(&self) -> VectorSet {
        let one = &self.instruction;
        if one.work.accumulator == Accumulator::Destination { one.reads | one.writes } else { one.reads }
    }

    pub fn is_store(&self) -> bool {
        self.instruction.transfers.iter().any(|transfer| transfer.is_store)
    }

    pub fn is_vector_work(&self) -> bool {
        self.role.is_none() && crate::analysis::is_work(&self.instruction)
    }
}

impl<'a> Call<'a> {
    fn at_end_of(block: &Block, caller: &Function, survey: &'a Survey<'a>) -> Option<Call<'a>> {
        let sites = survey.sites_at(caller.entry.address, block.exit_address);
        let callee = sites.first().filter(|_| block.can_call())?.callee;
        Some(Call {
            sites,
            is_support: survey.is_support(callee),
            is_direct: matches!(block.exit, Exit::Call { target: Some(_), .. })
                || block.roles.iter().flatten().any(|role| role.category == Category::Plt),
            // A function that has run in both modes is streaming-compatible.
            mode: (survey.at(callee).count() < 2).then_some(block.exit_mode()),
            is_private_za: true,
            keeps_vectors: false,
            is_gone: false,
        })
    }

    pub fn main_site(&self) -> &'a CallSite {
        self.sites.iter().max_by_key(|site| site.calls).unwrap_or(&self.sites[0])
    }

    pub fn can_be_streaming(&self) -> bool {
        self.mode.is_none_or(|mode| mode == super::STREAMING)
    }

    pub fn reaches(&self, callee: u64) -> bool {
        self.sites.iter().any(|site| site.callee == callee)
    }

    /// The part of what its sites were charged in `category` that falls to `count` calls.
    pub fn charged(&self, category: Category, count: f64) -> f64 {
        let total = |of: &dyn Fn(&CallSite) -> u64| self.sites.iter().map(|site| of(site)).sum::<u64>() as f64;
        total(&|site| site.ledger.ticks[category]) * count / total(&|site| site.calls)
    }
}

impl<'a> Piece<'a> {
    fn new(block: &'a Block, call: Option<Call<'a>>, count: f64, next: Vec<usize>) -> Piece<'a> {
        let line = |position: usize| Line {
            instruction: Cow::Borrowed(&block.instructions[position]),
            ticks: block.costs[position].into(),
            role: block.roles[position].as_ref(),
            slots: 0,
            is_scheduled: false,
            is_struck: false,
        };
        let mut lines: Vec<Line> = (0..block.instructions.len()).map(line).collect();
        block.scheduled().for_each(|position| lines[position].is_scheduled = true);
        Piece {
            count,
            lines,
            next,
            leaves: block.exit == Exit::Return || call.is_some() && block.successors().next().is_none(),
            call,
            mode: block.location.mode,
            home: block.location.mode,
            has_za: false,
            is_relieved: false,
            has_changed: false,
        }
    }

    pub fn kept(&self) -> impl DoubleEndedIterator<Item = &Line<'a>> + Clone {
        self.lines.iter().filter(|line| !line.is_struck)
    }

    /// Its call, unless that is gone or goes to a support routine.
    pub fn real_call(&self) -> Option<&Call<'a>> {
        self.call.as_ref().filter(|call| !call.is_support && !call.is_gone)
    }
}

impl Survey<'_> {
    /// Untouched drafts of the function at an entry.
    pub(crate) fn drafts(&self, entry: u64) -> impl Iterator<Item = Draft<'_>> {
        self.at(entry).map(|id| Draft::new(self, id, 1.0))
    }
}

impl<'a> Draft<'a> {
    /// `share` is the part of the function's runs that the draft stands for.
    pub fn new(survey: &'a Survey<'a>, id: FunctionId, share: f64) -> Draft<'a> {
        let (function, counts) = (survey.function(id), survey.counts(id));
        let ran: Vec<usize> = (0..counts.len()).filter(|&index| counts[index] > 0 || index == 0).collect();
        let pieces = ran.iter().map(|&index| {
            let block = &function.blocks[index];
            let next = block.successors().filter_map(|next| ran.binary_search(&next.index()).ok());
            Piece::new(block, Call::at_end_of(block, function, survey), share * counts[index] as f64, next.collect())
        });
        let mut draft = Draft {
            survey,
            function,
            invocations: share * survey.invocations(id) as f64,
            pieces: pieces.collect(),
            slots: Vec::new(),
            brackets: Vec::new(),
            spans: Vec::new(),
            switches_on_entry: function.entry.mode != super::STREAMING,
            effects: Effects::new(),
            risk: None,
        };
        draft.prune_edges();
        draft.price_at_full_length();
        draft.find_slots(survey.facts(id), &ran);
        if draft.is_arm() {
            draft.find_brackets();
            draft.find_spans();
        }
        draft
    }

    pub fn is_arm(&self) -> bool {
        self.survey.is_arm()
    }

    pub fn is_by_clang(&self) -> bool {
        self.survey.origins.clang_version(self.entry()).is_some()
    }

    pub fn entry(&self) -> u64 {
        self.function.entry.address
    }

    pub fn name(&self) -> String {
        self.survey.name(self.entry())
    }

    pub fn note(&self, address: u64, text: String) -> Note {
        Note { function: self.entry(), address, text }
    }

    pub fn indices(&self) -> std::ops::Range<usize> {
        0..self.pieces.len()
    }

    pub fn kept(&self) -> impl Iterator<Item = &Line<'a>> + Clone {
        self.pieces.iter().flat_map(Piece::kept)
    }

    /// The pieces that end in a real call, with that call.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &Call<'a>)> + Clone {
        self.pieces.iter().enumerate().filter_map(|(index, piece)| Some((index, piece.real_call()?)))
    }

    pub fn calls_to(&self, callee: u64) -> Vec<usize> {
        self.calls().filter(|(_, call)| call.reaches(callee)).map(|(index, _)| index).collect()
    }

    pub fn count_of(&self, pieces: impl IntoIterator<Item = usize>) -> f64 {
        pieces.into_iter().map(|index| self.pieces[index].count).sum()
    }

    /// The pieces by falling count.
    pub fn busiest_first(&self, pieces: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut pieces = Vec::from_iter(pieces);
        pieces.sort_by(|&a, &b| self.pieces[b].count.total_cmp(&self.pieces[a].count));
        pieces
    }

    pub fn change_call(&mut self, piece: usize, change: impl FnOnce(&mut Call)) {
        if let Some(call) = &mut self.pieces[piece].call {
            change(call);
        }
    }

    /// The call has been inlined or moved out.
    pub fn dismiss_call(&mut self, piece: usize) {
        self.change_call(piece, |call| call.is_gone = true);
        (self.pieces[piece].is_relieved, self.pieces[piece].has_changed) = (true, true);
    }

    pub fn call_address(&self, piece: usize) -> u64 {
        self.pieces[piece].call.as_ref().map_or(self.entry(), |call| call.main_site().address)
    }

    pub fn credit(&mut self, account: Account, ticks: f64) {
        let (Account::Call(_, burden) | Account::Entry(burden)) = account;
        let call = if let Account::Call(piece, _) = account { self.pieces[piece].call.as_ref() } else { None };
        let entry = || (self.survey.main_caller(self.entry()).unwrap_or(self.entry()), self.entry());
        let (caller, callee) = call.map(Call::main_site).map_or_else(entry, |site| (site.caller, site.callee));
        *self.effects.entry((caller, callee, burden)).or_default() += ticks;
    }

    pub fn debit(&mut self, account: Account, ticks: f64) {
        self.credit(account, -ticks);
    }

    /// Strikes out the instructions of a piece that `chosen` accepts.
    pub fn strike(&mut self, piece: usize, account: Account, mut chosen: impl FnMut(usize, &Line) -> bool) {
        let (mut ticks, mut was_work) = (0.0, false);
        for (index, line) in self.pieces[piece].lines.iter_mut().enumerate() {
            if !line.is_struck && chosen(index, line) {
                line.is_struck = true;
                ticks += line.ticks;
                was_work |= line.is_scheduled || line.slots != 0;
            }
        }
        self.pieces[piece].has_changed |= was_work;
        if ticks > 0.0 {
            self.credit(account, ticks * self.pieces[piece].count);
        }
    }

    pub fn strike_all(&mut self, account: Account, chosen: impl Fn(&Line) -> bool) {
        self.indices().for_each(|piece| self.strike(piece, account, |_, line| chosen(line)));
    }

    /// Makes the function's switches and lazy saves fit what its calls now need.
    pub fn settle_state(&mut self) -> Result<(), Note> {
        if self.is_arm() {
            self.settle_switches()?;
            self.settle_spans();
        }
        Ok(())
    }

    /// Then does the same for its frame. `busy` vector registers are taken by code that was inlined.
    pub fn settle_frame(&mut self, busy: u32) -> Pool {
        let free = self.settle_slots(busy);
        self.settle_stack_hazards();
        let was_leaf = self.pieces.iter().all(|piece| piece.call.is_none());
        let is_leaf = self.pieces.iter().all(|piece| piece.call.as_ref().is_none_or(|call| call.is_gone));
        if is_leaf && !was_leaf {
            self.strike_frame();
        }
        self.strike_dead_code();
        free
    }

    pub fn strike_frame(&mut self) {
        let is_frame = |line: &Line| line.is_on_entry(Category::Frame) || line.is_on_entry(Category::ScalarSave);
        self.strike_all(Account::Entry(Burden::Call), is_frame);
    }
}
