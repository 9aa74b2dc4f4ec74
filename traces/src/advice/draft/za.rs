//! The lazy saves of a draft, and the ZA that it may own.

use std::collections::BTreeSet;

use isa::{Class, Flow, Instruction, Op, Signal, VectorSet};

use super::flow::{Scope, reach};
use super::{Account, Draft, Line, Piece};
use crate::advice::Burden;
use crate::ledger::Category;

/// The code from arming a lazy save to disarming it.
#[derive(Clone)]
pub(crate) struct Span {
    /// The piece and line that arm it.
    start: (usize, usize),
    /// The pieces that it runs on into.
    rest: BTreeSet<usize>,
    calls: Vec<usize>,
}

/// For a write of TPIDR2_EL0, whether it arms a save.
fn arms(instruction: &Instruction) -> Option<bool> {
    let (_, value) = instruction.signal().filter(|&(signal, _)| signal == Signal::Tpidr2Write)?;
    Some(!matches!(instruction.ops[value.index()], Op::Const(0)))
}

fn turns_za_off(instruction: &Instruction) -> bool {
    let turns_off = |op: &Op| match op {
        Op::Set(isa::Reg::ZA_ENABLED, value) => matches!(instruction.ops[value.index()], Op::Const(0)),
        _ => false,
    };
    instruction.ops.iter().any(turns_off)
}

pub(crate) fn uses_za(line: &Line) -> bool {
    let state = VectorSet::ZA | VectorSet::ZT0;
    line.role.is_none() && (line.instruction.reads | line.instruction.writes).intersects(state)
}

impl Draft<'_> {
    /// The writes of TPIDR2_EL0 in a piece, each with its line. Those of a support routine count as its call's.
    fn tpidr2_writes(&self, piece: &Piece) -> Vec<(usize, bool)> {
        let own = piece.lines.iter().enumerate().filter_map(|(index, line)| Some((index, arms(&line.instruction)?)));
        let support = piece.call.iter().filter(|call| call.is_support);
        let routines = support.flat_map(|call| self.survey.at(call.main_site().callee));
        let instructions = routines.flat_map(|id| self.survey.executed(id)).flat_map(|block| block.instructions.iter());
        own.chain(instructions.filter_map(arms).map(|arms| (piece.lines.len().saturating_sub(1), arms))).collect()
    }

    pub fn find_spans(&mut self) {
        let writes: Vec<_> = self.pieces.iter().map(|piece| self.tpidr2_writes(piece)).collect();
        for (first, own) in writes.iter().enumerate() {
            let Some(&(line, true)) = own.last() else { continue };
            let goes_on = |index: usize| index == first || writes[index].is_empty();
            let rest = reach(first, |index| self.pieces[index].next.iter().copied().filter(move |_| goes_on(index)));
            let is_covered = |&index: &usize| goes_on(index) && self.pieces[index].real_call().is_some();
            let calls: BTreeSet<usize> = rest.iter().copied().chain([first]).filter(is_covered).collect();
            self.spans.extend((!calls.is_empty()).then(|| Span {
                start: (first, line),
                rest,
                calls: Vec::from_iter(calls),
            }));
        }
        if self.owns_za() || !self.spans.is_empty() || self.kept().any(uses_za) {
            for index in self.indices() {
                let is_private = self.is_in_span(index);
                self.pieces[index].has_za = true;
                self.change_call(index, |call| call.is_private_za = is_private);
            }
        }
    }

    pub fn is_in_span(&self, call: usize) -> bool {
        self.spans.iter().any(|span| span.calls.contains(&call))
    }

    /// Whether it has a ZA of its own, as with `__arm_new("za")`.
    pub fn owns_za(&self) -> bool {
        self.pieces.iter().flat_map(|piece| &piece.lines).any(|line| turns_za_off(&line.instruction))
    }

    /// Strikes out the call of a support routine, and with it the routine's time.
    fn strike_support_call(&mut self, index: usize, account: Account) {
        let piece = &self.pieces[index];
        let Some(call) = piece.call.as_ref().filter(|call| call.is_support && !call.is_gone) else { return };
        let site = call.main_site();
        self.credit(account, site.inclusive_ticks as f64 * piece.count / site.calls as f64);
        self.strike(index, account, |_, line| matches!(line.category(), Some(Category::CallReturn | Category::Plt)));
        self.change_call(index, |call| call.is_gone = true);
    }

    /// The function would use its caller's ZA, so it neither commits a save nor turns ZA on and off.
    pub fn give_up_own_za(&mut self) {
        let account = Account::Entry(Burden::Za);
        let implicit = self.implicit_zeroes();
        let in_spans: BTreeSet<usize> = self.spans.iter().flat_map(|span| &span.rest).copied().collect();
        for index in self.indices().filter(|index| !in_spans.contains(index)) {
            self.strike_support_call(index, account);
        }
        self.strike_all(account, |line| match line.class() {
            Class::ZaZero => implicit.contains(&line.instruction.address),
            _ => line.is_on_entry(Category::ZaOnOff) || line.is_on_entry(Category::StateQuery),
        });
    }

    /// The addresses of the `zero`s that the compiler wrote for new state, as against those that the source asks for.
    pub fn implicit_zeroes(&self) -> Vec<u64> {
        let first = |state: VectorSet| {
            let clears = |one: &&Instruction| {
                let is_whole = state == VectorSet::ZT0 || isa::a64::za_tiles(one.word) == u8::MAX;
                one.class == Class::ZaZero && one.writes == state && is_whole
            };
            let zeroes = self.function.blocks.iter().flat_map(|block| {
                // Turning ZA on zeroes it, so newer compilers write one only where they have committed a save.
                let follows_commit = block.instructions.iter().any(|one| arms(one) == Some(false));
                block.instructions.iter().filter(clears).map(move |one| (!follows_commit, one.address))
            });
            zeroes.min().map(|(_, address)| address)
        };
        [VectorSet::ZA, VectorSet::ZT0].into_iter().filter(|_| self.owns_za()).filter_map(first).collect()
    }

    /// The function would have to own ZA, to share it with a callee.
    pub fn take_own_za(&mut self) {
        self.debit(Account::Entry(Burden::Za), self.invocations * self.survey.prices.new_za());
        self.pieces.iter_mut().for_each(|piece| piece.has_za = true);
    }

    /// Whether ZA could lie dormant throughout a scope.
    pub fn leaves_za_alone(&self, scope: &Scope) -> bool {
        let is_idle =
            |piece: &Piece| !piece.kept().any(uses_za) && piece.real_call().is_none_or(|call| call.is_private_za);
        scope.is_loop && scope.pieces.iter().all(|&index| is_idle(&self.pieces[index]))
    }

    /// The save for `call` would be armed, and at worst committed and restored, once each time that `scope` is entered.
    pub fn arm_around(&mut self, scope: &Scope, call: usize) {
        scope.pieces.iter().for_each(|&index| self.pieces[index].has_za = false);
        let categories = [Category::LazySaveSetup, Category::LazySaveCommit, Category::LazySaveRestore];
        let charged =
            |category| self.pieces[call].call.as_ref().map_or(0.0, |call| call.charged(category, scope.entries));
        self.debit(Account::Call(call, Burden::Za), categories.map(charged).iter().sum());
    }

    fn needs_save(&self, index: usize) -> bool {
        self.pieces[index].has_za && self.pieces[index].real_call().is_some_and(|call| call.is_private_za)
    }

    fn strike_span(&mut self, span: &Span) {
        let account = Account::Call(span.calls[0], Burden::Za);
        let is_upkeep = |line: &Line| matches!(line.category(), Some(Category::LazySaveSetup | Category::Zt0Save));
        let (first, start) = span.start;
        let is_zt0 = |line: &Line| line.category() == Some(Category::Zt0Save);
        self.strike(first, account, |index, line| index == start && is_upkeep(line) || is_zt0(line));
        self.strike_support_call(first, account);
        for &index in &span.rest {
            // What follows the next write of TPIDR2_EL0 belongs to another span.
            let end = self
                .tpidr2_writes(&self.pieces[index])
                .first()
                .map_or(usize::MAX, |&(line, arms)| line + usize::from(!arms));
            self.strike(index, account, |position, line| position < end && is_upkeep(line) || is_zt0(line));
            if end >= self.pieces[index].lines.len() {
                self.strike_support_call(index, account);
            }
            if self.pieces[index].kept().all(|line| matches!(line.instruction.flow, Flow::Jump(_))) {
                self.strike(index, account, |_, _| true);
            }
        }
    }

    pub fn settle_spans(&mut self) {
        let had_spans = !self.spans.is_empty();
        for span in std::mem::take(&mut self.spans) {
            if span.calls.iter().any(|&call| self.needs_save(call)) {
                self.spans.push(span);
            } else {
                self.strike_span(&span);
            }
        }
        let new: Vec<usize> =
            self.indices().filter(|&index| self.needs_save(index) && !self.is_in_span(index)).collect();
        let is_clang = !new.is_empty() && self.is_by_clang();
        for &index in &new {
            let piece = &self.pieces[index];
            let ticks = piece.count * self.survey.prices.lazy_save(is_clang) + self.commits_moved_down(index);
            self.debit(Account::Call(index, Burden::Za), ticks);
        }
        let (prices, account) = (&self.survey.prices, Account::Entry(Burden::Za));
        if had_spans && self.spans.is_empty() && new.is_empty() {
            self.credit(account, self.invocations * prices.lazy_save_prologue());
        } else if !had_spans && !new.is_empty() {
            // clang builds the frame on entry, whatever path follows. GCC waits until a call is certain.
            let calls = self.count_of(new).min(self.invocations);
            let frames = if is_clang { self.invocations } else { calls };
            self.debit(account, frames * prices.lazy_save_prologue() + (frames - calls) * prices.frame());
        }
    }

    /// An agnostic function saves whatever state it finds around each of its private calls.
    pub fn save_agnostically(&mut self) {
        let (prices, calls) = (&self.survey.prices, Vec::from_iter(self.calls().map(|(index, _)| index)));
        if !calls.is_empty() {
            self.debit(Account::Entry(Burden::Za), self.invocations * prices.agnostic_prologue());
        }
        for index in calls {
            let ticks = self.pieces[index].count * prices.agnostic_save() + self.commits_moved_down(index);
            self.debit(Account::Call(index, Burden::Za), ticks);
        }
    }

    /// Callers restored ZA whenever something beneath this function took it. Its own calls would now do that.
    fn commits_moved_down(&self, call: usize) -> f64 {
        if self.owns_za() {
            return 0.0;
        }
        let sites = self.survey.sites_into(self.entry()).iter();
        let restores: u64 = sites.map(|site| site.ledger.ticks[Category::LazySaveRestore]).sum();
        let calls: u64 = self.survey.sites_in(self.entry()).map(|site| site.calls).sum();
        restores as f64 * self.pieces[call].count / calls.max(1) as f64
    }

    /// A call that no longer runs under a live ZA has nothing to commit.
    pub fn spare_commits(&mut self, call: usize) {
        let piece = &self.pieces[call];
        let ticks = piece.call.as_ref().map_or(0.0, |call| call.charged(Category::LazySaveCommit, piece.count));
        self.credit(Account::Call(call, Burden::Za), ticks);
    }
}
