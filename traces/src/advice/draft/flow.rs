//! Loops and liveness in a draft.

use std::collections::BTreeSet;

use isa::{Class, Flow, Instruction, Op, Reg, VectorSet};

use super::{Account, Draft, Line, Piece};
use crate::advice::Burden;
use crate::ledger::Category;

/// A loop, or a whole function.
#[derive(Clone)]
pub(crate) struct Scope {
    pub head: usize,
    pub pieces: BTreeSet<usize>,
    /// How often it was entered from outside.
    pub entries: f64,
    pub is_loop: bool,
}

pub(crate) fn register_bits(registers: impl Iterator<Item = Reg>) -> u128 {
    registers.fold(0, |bits, reg| bits | 1 << reg.0)
}

/// A bit for each of the 32 vector registers.
pub(crate) fn vector_bits(set: VectorSet) -> u32 {
    set.bits() as u32
}

/// The positions of the bits that are set.
pub(crate) fn members(bits: u128) -> impl Iterator<Item = usize> + Clone {
    (0..u128::BITS as usize - bits.leading_zeros() as usize).filter(move |index| bits >> index & 1 == 1)
}

/// It only copies one register to another, as into an argument register.
pub(crate) fn is_copy(instruction: &Instruction) -> bool {
    let is_zero = |value: &isa::Value| matches!(instruction.ops[value.index()], Op::Const(0));
    let moves = |op: &Op| match op {
        Op::Binary(isa::BinaryOp::Add | isa::BinaryOp::Or, left, right) => is_zero(left) || is_zero(right),
        Op::Unary(op, _) => matches!(op, isa::UnaryOp::ZeroExtend(_)),
        _ => matches!(op, Op::Get(_) | Op::Set(..) | Op::Const(_)),
    };
    let is_scalar = instruction.class == Class::Integer && instruction.registers_read().count() == 1;
    let is_vector = instruction.class.is_vector() && instruction.transfers.is_empty();
    is_scalar && instruction.ops.iter().all(moves) || is_vector && !crate::analysis::is_work(instruction)
}

impl<'a> Draft<'a> {
    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.pieces.len()];
        for (index, piece) in self.pieces.iter().enumerate() {
            piece.next.iter().for_each(|&next| predecessors[next].push(index));
        }
        predecessors
    }

    /// Drops the edges that were never taken, where the counts show it.
    pub fn prune_edges(&mut self) {
        let predecessors = self.predecessors();
        for index in self.indices() {
            let takes_all = |next: &usize| {
                *next != 0 && predecessors[*next] == [index] && self.pieces[*next].count == self.pieces[index].count
            };
            if let Some(only) = self.pieces[index].next.iter().copied().find(takes_all) {
                self.pieces[index].next = vec![only];
            }
        }
    }

    pub fn whole(&self) -> Scope {
        Scope { head: 0, pieces: self.indices().collect(), entries: self.invocations, is_loop: false }
    }

    /// The loops that hold a piece, outermost first.
    pub fn loops_around(&self, piece: usize) -> Vec<Scope> {
        let (predecessors, mut loops) = (self.predecessors(), Vec::<Scope>::new());
        loop {
            // An inner loop is a cycle that is left when the edges back to the outer one's head are cut.
            let is_edge = |from, to| {
                loops.last().is_none_or(|outer| to != outer.head && [from, to].iter().all(|i| outer.pieces.contains(i)))
            };
            let after =
                reach(piece, |from| self.pieces[from].next.iter().copied().filter(move |&to| is_edge(from, to)));
            let before = reach(piece, |to| predecessors[to].iter().copied().filter(move |&from| is_edge(from, to)));
            let pieces: BTreeSet<usize> = after.intersection(&before).copied().collect();
            let feeds = |&index: &usize| predecessors[index].iter().copied().filter(|from| !pieces.contains(from));
            let Some(head) = pieces.iter().copied().find(|index| *index == 0 || feeds(index).next().is_some()) else {
                return loops;
            };
            let entries = pieces.iter().flat_map(feeds).map(|from| self.count_into(from, &pieces, &predecessors));
            let entries = entries.sum::<f64>() + if head == 0 { self.invocations } else { 0.0 };
            loops.push(Scope { head, pieces, entries: entries.max(f64::EPSILON), is_loop: true });
        }
    }

    /// How often a piece went on into `targets`. Edges are not counted, so this is a bound where paths also merge.
    fn count_into(&self, from: usize, targets: &BTreeSet<usize>, predecessors: &[Vec<usize>]) -> f64 {
        let is_elsewhere = |next: &usize| !targets.contains(next) && predecessors[*next].len() == 1;
        (self.pieces[from].count - self.count_of(self.pieces[from].next.iter().copied().filter(is_elsewhere))).max(0.0)
    }

    /// The pieces of a usual iteration, in order. An inner loop appears once.
    pub fn hot_path(&self, scope: &Scope) -> Vec<usize> {
        let mut path = vec![scope.head];
        loop {
            let next = self.pieces[path[path.len() - 1]].next.iter().copied();
            let open = next.filter(|next| scope.pieces.contains(next) && !path[1..].contains(next));
            match open.max_by(|&a, &b| self.pieces[a].count.total_cmp(&self.pieces[b].count)) {
                Some(next) if next != scope.head => path.push(next),
                _ => return path,
            }
        }
    }

    /// What is live once each piece and its call are done. `before` takes that back to the start of the piece.
    pub fn live_after(&self, before: impl Fn(usize, u128) -> u128) -> Vec<u128> {
        let (predecessors, mut live) = (self.predecessors(), vec![0; self.pieces.len()]);
        let mut pending: BTreeSet<usize> = self.indices().collect();
        while let Some(index) = pending.pop_last() {
            let at_start = before(index, live[index]);
            for &previous in &predecessors[index] {
                pending.extend((at_start & !live[previous] != 0).then_some(previous));
                live[previous] |= at_start;
            }
        }
        live
    }

    /// The vector registers that are live at the end of a piece, before each of its lines from the last to the first.
    fn vector_lives(&self, piece: &Piece<'a>, after: u128) -> impl Iterator<Item = u32> {
        let survives = match piece.real_call() {
            Some(_) => vector_bits(self.survey.isa().abi().saved_vectors),
            None => u32::MAX,
        };
        let at_end = after as u32 & survives;
        // A callee's saves and restores carry its caller's values, not its own.
        let own = piece.kept().rev().filter(|line| !self.is_callee_save(line));
        std::iter::once(at_end).chain(own.scan(at_end, |live, line| {
            *live = *live & !vector_bits(line.instruction.writes) | vector_bits(line.vectors_read());
            Some(*live)
        }))
    }

    fn vectors_before(&self, piece: &Piece<'a>, after: u128) -> u128 {
        self.vector_lives(piece, after).last().unwrap_or(0).into()
    }

    pub fn vectors_live_after(&self) -> Vec<u32> {
        self.live_after(|index, after| self.vectors_before(&self.pieces[index], after))
            .into_iter()
            .map(|bits| bits as u32)
            .collect()
    }

    /// The vector registers that it reads before it writes them.
    pub fn vector_inputs(&self) -> u32 {
        self.vectors_before(&self.pieces[0], self.vectors_live_after()[0].into()) as u32
    }

    /// The most vector registers that are live at once in these pieces.
    pub fn pressure(&self, pieces: impl IntoIterator<Item = usize>) -> u32 {
        let live = self.vectors_live_after();
        let peak = |index: usize| self.vector_lives(&self.pieces[index], live[index].into()).map(u32::count_ones).max();
        pieces.into_iter().filter_map(peak).max().unwrap_or(0)
    }

    /// Strikes out the integer instructions that served only what has been struck out, such as the address of a spill.
    pub fn strike_dead_code(&mut self) {
        let (needed_before, needed) = (self.needed_lines(true), self.needed_lines(false));
        for piece in self.indices() {
            let has_died = |index: usize, _: &Line| needed_before[piece][index] && !needed[piece][index];
            self.strike(piece, Account::Entry(Burden::Work), has_died);
        }
    }

    /// For each line, whether it has an effect or feeds one. Arguments and results seem dead, both before and after.
    fn needed_lines(&self, with_struck: bool) -> Vec<Vec<bool>> {
        let abi = self.survey.isa().abi();
        let saved = register_bits((0..64).map(Reg).filter(|&reg| abi.is_saved(reg) || reg == abi.stack_pointer));
        let walk = |piece: &Piece, mut live: u128, needed: &mut Vec<bool>| {
            match &piece.call {
                Some(call) if call.is_support && (with_struck || !call.is_gone) => live |= 1 << abi.argument(0).0,
                Some(call) if !call.is_support && (with_struck || !call.is_gone) => live &= saved,
                _ => {}
            }
            for line in piece.lines.iter().rev() {
                let (one, written) = (&line.instruction, register_bits(line.instruction.registers_written()));
                let is_pure = matches!(one.class, Class::Integer | Class::Multiply)
                    && one.flow == Flow::Next
                    && line.category() != Some(Category::Frame);
                // A copy that was struck out still stands for the flow of its value.
                let is_needed = (with_struck || !line.is_struck || is_copy(one)) && (!is_pure || live & written != 0);
                if is_needed {
                    live = live & !written | register_bits(one.registers_read());
                }
                needed.push(is_needed);
            }
            live
        };
        let live = self.live_after(|index, after| walk(&self.pieces[index], after, &mut Vec::new()));
        let lines = self.pieces.iter().zip(live).map(|(piece, after)| {
            let mut needed = Vec::new();
            walk(piece, after, &mut needed);
            needed.reverse();
            needed
        });
        lines.collect()
    }
}

/// What one or more steps lead to from `start`.
pub(crate) fn reach<T: Ord + Copy, I: Iterator<Item = T>>(start: T, step: impl Fn(T) -> I) -> BTreeSet<T> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(from) = pending.pop() {
        pending.extend(step(from).filter(|&next| found.insert(next)));
    }
    found
}
