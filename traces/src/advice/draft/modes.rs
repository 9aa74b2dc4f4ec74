//! The mode switches of a draft.

use std::borrow::Cow;
use std::collections::BTreeSet;

use isa::{Class, Flow, Instruction, Mode, Op};

use super::flow::{Scope, reach};
use super::{Account, Draft, Line, Piece};
use crate::advice::survey::Survey;
use crate::advice::{Burden, Note, STREAMING};
use crate::ledger::Category;

/// Pieces that hang together and run in one mode.
#[derive(Clone)]
pub(crate) struct Zone {
    pub mode: Mode,
    pub pieces: BTreeSet<usize>,
    /// The pieces whose switches lead into it, and those whose switches lead out.
    pub entrances: Vec<usize>,
    pub exits: Vec<usize>,
}

/// A zone that exists only for its calls.
#[derive(Clone)]
pub(crate) struct Bracket {
    pub zone: Zone,
    pub calls: Vec<usize>,
}

fn is_plain_move(instruction: &Instruction) -> bool {
    let computes = |op: &Op| matches!(op, Op::Float(..) | Op::Binary(..));
    let crosses = instruction.registers_read().chain(instruction.registers_written()).next().is_some();
    crosses && !instruction.ops.iter().any(computes)
}

impl Piece<'_> {
    pub fn switches(&self) -> bool {
        let is_real = |one: &Instruction| one.class == Class::StreamingWrite && one.writes != Default::default();
        self.lines.last().is_some_and(|line| !line.is_struck && is_real(&line.instruction))
    }
}

impl Survey<'_> {
    /// The part of a function's calls that come from code which is otherwise streaming.
    pub(crate) fn share_called_from_streaming(&self, callee: u64) -> f64 {
        let (mut streaming, mut all) = (0.0, 0.0);
        for draft in self.callers(callee).into_iter().flat_map(|caller| self.drafts(caller)) {
            for piece in draft.calls_to(callee).into_iter().map(|index| &draft.pieces[index]) {
                streaming += if piece.home == STREAMING { piece.count } else { 0.0 };
                all += piece.count;
            }
        }
        if all > 0.0 { streaming / all } else { 0.0 }
    }
}

impl Draft<'_> {
    pub fn zones(&self) -> Vec<Zone> {
        let (predecessors, mut zones) = (self.predecessors(), Vec::new());
        let mut left: BTreeSet<usize> = self.indices().collect();
        while let Some(first) = left.pop_first() {
            let mode = self.pieces[first].mode;
            let beside = |index: usize| {
                let neighbours = self.pieces[index].next.iter().chain(&predecessors[index]).copied();
                neighbours.filter(move |&other| self.pieces[other].mode == mode)
            };
            let mut pieces = reach(first, beside);
            pieces.insert(first);
            pieces.iter().for_each(|index| _ = left.remove(index));
            let from = pieces.iter().flat_map(|&index| predecessors[index].iter().copied());
            let entrances = from.filter(|index| !pieces.contains(index)).collect();
            let exits = pieces.iter().copied().filter(|&index| self.pieces[index].switches()).collect();
            zones.push(Zone { mode, pieces, entrances, exits });
        }
        zones
    }

    fn as_bracket(&self, zone: Zone) -> Option<Bracket> {
        let entries = self.count_of(zone.entrances.iter().copied());
        let is_idle = |&index: &usize| {
            let piece = &self.pieces[index];
            let works = |line: &Line| line.is_vector_work() && line.instruction.transfers.is_empty();
            index != 0 && !piece.leaves && piece.count <= entries && !piece.lines.iter().any(works)
        };
        let calls: Vec<usize> = zone.pieces.iter().copied().filter(|&i| self.pieces[i].real_call().is_some()).collect();
        (!calls.is_empty() && zone.pieces.iter().all(is_idle)).then_some(Bracket { zone, calls })
    }

    pub fn find_brackets(&mut self) {
        let zones = self.zones();
        let is_body = |zone: &Zone| zone.mode == STREAMING && self.as_bracket(zone.clone()).is_none();
        let home = if zones.iter().any(is_body) { STREAMING } else { Mode::default() };
        self.brackets = zones.into_iter().filter(|zone| zone.mode != home).filter_map(|z| self.as_bracket(z)).collect();
        for index in self.brackets.iter().flat_map(|bracket| &bracket.zone.pieces) {
            self.pieces[*index].home = home;
        }
    }

    pub fn is_bracketed(&self, call: usize) -> bool {
        self.brackets.iter().any(|bracket| bracket.calls.contains(&call))
    }

    /// The switches that belong to no bracket.
    fn own_switches(&self) -> Vec<usize> {
        let edges = self.brackets.iter().flat_map(|bracket| bracket.zone.entrances.iter().chain(&bracket.zone.exits));
        let edges: BTreeSet<usize> = edges.copied().collect();
        self.indices().filter(|index| self.pieces[*index].switches() && !edges.contains(index)).collect()
    }

    pub fn is_locally_streaming(&self) -> bool {
        self.function.entry.mode != STREAMING && self.pieces.iter().any(|piece| piece.home == STREAMING)
    }

    fn strike_switches(&mut self, switches: &[usize], call: Option<usize>) {
        let account = call.map_or(Account::Entry(Burden::Switches), |call| Account::Call(call, Burden::Switches));
        for &index in switches {
            let last = self.pieces[index].lines.len().saturating_sub(1);
            // GCC carries a floating-point argument or result across in an integer register.
            let is_carry = |line: &Line| line.class() == Class::Float && is_plain_move(&line.instruction);
            self.strike(index, account, |position, line| position == last || position + 1 == last && is_carry(line));
            for next in self.pieces[index].next.clone() {
                self.strike(next, account, |position, line| position == 0 && is_carry(line));
            }
            self.credit(account, self.stall_per_switch(call) * self.pieces[index].count);
            self.pieces[index].is_relieved = true;
        }
    }

    /// The function's callers would now enter it in `mode`.
    pub fn enter_in(&mut self, mode: Mode) {
        self.strike_switches(&self.own_switches(), None);
        self.pieces.iter_mut().for_each(|piece| piece.home = mode);
        self.switches_on_entry = false;
        if mode == STREAMING {
            self.spare_memory_hazards();
        }
    }

    /// The function would switch to `mode` on its way into `scope`, for the sake of `call`, and back afterwards.
    pub fn switch_around(&mut self, scope: &Scope, mode: Mode, call: usize) {
        scope.pieces.iter().for_each(|&index| self.pieces[index].home = mode);
        self.add_switch_pairs(
            call,
            scope.entries,
            self.stall_around(scope.pieces.iter().copied(), mode, scope.entries),
        );
        if !self.pieces.iter().any(Piece::switches) {
            self.debit(Account::Entry(Burden::Spills), self.invocations * self.survey.prices.switch_prologue(mode));
        }
        // The saves of d8-d15 stay, although the switches that they were for may go.
        self.slots.iter_mut().for_each(|slot| slot.is_pinned |= slot.is_callee_save);
    }

    fn add_switch_pairs(&mut self, call: usize, pairs: f64, stall: f64) {
        self.debit(Account::Call(call, Burden::Switches), pairs * (self.survey.prices.switch_pair() + stall));
    }

    pub fn settle_switches(&mut self) -> Result<(), Note> {
        let switched = self.pieces.iter().flat_map(|piece| &piece.lines).any(|l| l.class() == Class::StreamingWrite);
        let crosses = |draft: &Draft, index: usize| {
            let piece = &draft.pieces[index];
            piece.real_call().and_then(|call| call.mode).is_some_and(|mode| mode != piece.home)
        };
        let brackets = self.brackets.len();
        for bracket in std::mem::take(&mut self.brackets) {
            if bracket.calls.iter().any(|&call| crosses(self, call)) {
                self.brackets.push(bracket);
            } else {
                let (Zone { entrances, exits, .. }, first) = (bracket.zone, bracket.calls[0]);
                self.strike_switches(&[entrances, exits].concat(), Some(first));
            }
        }
        if self.brackets.len() < brackets {
            self.pass_on_drains();
        }
        let new: Vec<usize> =
            self.indices().filter(|&index| crosses(self, index) && !self.is_bracketed(index)).collect();
        new.iter().for_each(|&call| self.add_switch_pairs(call, self.pieces[call].count, self.stall_for_call(call)));
        self.settle_switch_saves(switched, self.count_of(new));

        let bracketed: BTreeSet<usize> = self.brackets.iter().flat_map(|one| &one.zone.pieces).copied().collect();
        let moves = |index: &usize| self.pieces[*index].mode != self.pieces[*index].home && !bracketed.contains(index);
        let moved: Vec<usize> = self.indices().filter(moves).collect();
        moved.iter().try_for_each(|&index| self.relift(index))?;
        self.rescale_loops(&moved);
        Ok(())
    }

    /// A function saves d8-d15 only if it switches mode, and then only on the paths that do.
    fn settle_switch_saves(&mut self, switched: bool, new_pairs: f64) {
        let account = Account::Entry(Burden::Spills);
        if switched && !self.pieces.iter().any(Piece::switches) {
            self.strike_idle_callee_saves();
        }
        let saves = |line: &&Line| self.is_callee_save(line) && line.category() == Some(Category::VectorSpill);
        if new_pairs > 0.0 && self.kept().filter(saves).count() < 8 {
            let each = self.survey.prices.switch_prologue(self.pieces[0].home);
            self.debit(account, new_pairs.min(self.invocations) * each);
        }
    }

    /// Prices a piece for its new mode, or says why it cannot run there.
    fn relift(&mut self, index: usize) -> Result<(), Note> {
        let (isa, mode, mut gain) = (self.survey.isa(), self.pieces[index].home, 0.0);
        for position in 0..self.pieces[index].lines.len() {
            let line = &self.pieces[index].lines[position];
            let old = &line.instruction;
            if line.is_struck || old.class == Class::StreamingWrite {
                continue;
            }
            let new = isa.lift_word(old.address, old.word, mode);
            let objection = match new.flow {
                Flow::Trap(_) if isa::a64::is_scalar_idiom(old.word) => continue,
                Flow::Trap(_) if mode == STREAMING => Some("which is illegal in streaming mode"),
                Flow::Trap(_) => Some("which needs streaming mode"),
                Flow::SystemCall if mode == STREAMING => Some("which ends streaming mode"),
                _ => None,
            };
            if let Some(objection) = objection.filter(|_| !matches!(old.flow, Flow::Trap(_))) {
                let text = isa.disassemble(old.address, old.word);
                return Err(self.note(old.address, format!("{} ran `{text}`, {objection}", self.name())));
            }
            let ticks = self.survey.prices.alone(&new);
            gain += line.ticks - ticks;
            let line = &mut self.pieces[index].lines[position];
            (line.instruction, line.ticks) = (Cow::Owned(new), ticks);
        }
        self.pieces[index].has_changed = true;
        self.credit(Account::Entry(Burden::Work), gain * self.pieces[index].count);
        Ok(())
    }

    /// Vectors have another length in the other mode. A loop under `while` then runs more or fewer times; other
    /// scalable code computes something else.
    fn rescale_loops(&mut self, moved: &[usize]) {
        let lengths = self.survey.isa().lengths();
        let length = |mode| if mode == STREAMING { lengths.streaming } else { lengths.vector };
        let is_while = |line: &Line| line.class() == Class::Predicate && line.instruction.registers_read().count() > 0;
        let is_scalable = |line: &&Line| {
            line.role.is_none() && matches!(line.class(), Class::Vector | Class::VectorFloat | Class::VectorStore)
        };
        let scalable = moved.iter().flat_map(|&index| self.pieces[index].kept()).find(is_scalable);
        let Some(address) = scalable.map(|line| line.instruction.address) else { return };
        let [old, new] = [self.pieces[moved[0]].mode, self.pieces[moved[0]].home].map(length);
        let steps: Vec<usize> = moved.iter().copied().filter(|&i| self.pieces[i].kept().any(is_while)).collect();
        if steps.is_empty() && old != new {
            let text = format!("the vectors of {} would have {} bits, not {}", self.name(), 8 * new, 8 * old);
            self.risk = Some(self.note(address, text));
        }
        let mut scaled = BTreeSet::new();
        for scope in steps.into_iter().filter_map(|index| self.loops_around(index).pop()).collect::<Vec<_>>() {
            let is_leaf = scope.pieces.iter().all(|&index| self.pieces[index].call.is_none());
            if is_leaf && scaled.insert(scope.head) {
                let trips = self.pieces[scope.head].count / scope.entries;
                let factor = (trips * old as f64 / new as f64).ceil() / trips;
                for index in scope.pieces {
                    let piece = &mut self.pieces[index];
                    let ticks = piece.count * piece.kept().map(|line| line.ticks).sum::<f64>();
                    piece.count *= factor;
                    self.credit(Account::Entry(Burden::Work), ticks * (1.0 - factor));
                }
            }
        }
    }
}
