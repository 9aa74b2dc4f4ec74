//! Prices the work that stays, among its new neighbours. Overhead needs no such care: it is priced alone.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use isa::{Accumulator, Class, Instruction, Op, Reg, VectorSet};

use super::flow::{is_copy, members};
use super::{Account, BUSIEST, Draft, Line, Piece};
use crate::advice::Burden;
use crate::analysis::Payer;
use crate::code::Stretch;
use crate::ledger::Category;

/// Something that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Scalar(Reg),
    /// A vector register, or from 32 on a predicate.
    Vector(u8),
    Slot(usize),
}

const SCALARS: u8 = 64;
const VECTORS: u8 = 48;

fn vector(number: u8) -> VectorSet {
    VectorSet::vectors(number..number + 1)
}

fn holders(scalars: impl Iterator<Item = Reg>, vectors: VectorSet) -> Vec<Holder> {
    let vectors = members(vectors.bits().into()).map(|number| number as u8).filter(|&number| number < VECTORS);
    scalars.filter(|reg| reg.0 < SCALARS).map(Holder::Scalar).chain(vectors.map(Holder::Vector)).collect()
}

fn inputs(line: &Line) -> Vec<Holder> {
    holders(line.instruction.registers_read(), line.vectors_read())
}

fn outputs(one: &Instruction) -> Vec<Holder> {
    holders(one.registers_written(), one.writes)
}

/// For a line that is struck out: where it took a value from, if it only moved one, and where it put it.
fn bypass(line: &Line) -> (Option<Holder>, Vec<Holder>) {
    let (one, mut slots) = (&line.instruction, members(line.slots).map(Holder::Slot));
    match one.transfers.first() {
        // Vectors and floating-point registers come after the integers that make up the address.
        Some(transfer) if transfer.is_store => (inputs(line).into_iter().max(), slots.collect()),
        Some(_) => (slots.next(), outputs(one)),
        None if one.class == Class::StreamingWrite => (None, Vec::new()),
        None => (inputs(line).first().copied().filter(|_| is_copy(one)), outputs(one)),
    }
}

/// The scheduled lines, changed so that each waits for the line that really makes its input. A value that came through
/// a spill or a copy would otherwise seem to come from whatever last wrote the same register.
fn reconnect<'a>(lines: &[&'a Line], is_loop: bool) -> Vec<Cow<'a, Instruction>> {
    let (mut makers, mut bypassed) = (BTreeMap::<Holder, Option<usize>>::new(), BTreeSet::new());
    let (mut kept, mut detours) = (Vec::new(), Vec::new());
    for _ in 0..=usize::from(is_loop) {
        (kept, detours) = (Vec::new(), Vec::new());
        for line in lines {
            if line.is_struck {
                let (from, to) = bypass(line);
                let maker = from.and_then(|from| *makers.get(&from)?);
                makers.extend(to.iter().map(|&holder| (holder, maker)));
                bypassed.extend(to);
            } else if line.is_scheduled {
                let detoured = inputs(line).into_iter().filter(|holder| bypassed.contains(holder));
                detours.extend(detoured.map(|holder| (kept.len(), holder, makers[&holder])));
                for holder in outputs(&line.instruction) {
                    makers.insert(holder, Some(kept.len()));
                    bypassed.remove(&holder);
                }
                kept.push(Cow::Borrowed(&*line.instruction));
            }
        }
    }
    // Each maker also writes a register that nothing else uses, and its readers read that instead.
    let used = kept.iter().fold(VectorSet::default(), |used, one| used | one.reads | one.writes);
    let mut spare = (0..VECTORS).rev().map(vector).filter(|&register| !used.intersects(register));
    let mut links = BTreeMap::new();
    for (reader, holder, maker) in detours {
        let link = maker.and_then(|maker| *links.entry(maker).or_insert_with(|| spare.next())).unwrap_or_default();
        let one = kept[reader].to_mut();
        match holder {
            Holder::Vector(number) => {
                one.reads = one.reads.without(vector(number));
                if one.work.accumulator == Accumulator::Destination && one.writes.intersects(vector(number)) {
                    one.work.accumulator = Accumulator::None;
                }
            }
            _ => one
                .ops
                .iter_mut()
                .filter(|op| matches!(op, Op::Get(reg) if Holder::Scalar(*reg) == holder))
                .for_each(|op| *op = Op::Const(0)),
        }
        one.reads |= link;
    }
    links.into_iter().for_each(|(maker, link)| kept[maker].to_mut().writes |= link.unwrap_or_default());
    kept
}

impl Draft<'_> {
    /// Schedules afresh each loop and each straight run that has changed, and gives the ticks that this saves.
    fn reschedule(&mut self, is_chosen: impl Fn(&Piece) -> bool) -> f64 {
        let (mut left, mut saved) = (BTreeSet::from_iter(self.indices()), 0.0);
        // In this order an inner loop comes before the loops around it.
        let mut chosen = self.busiest_first(self.indices().filter(|&index| is_chosen(&self.pieces[index]))).into_iter();
        for _ in 0..BUSIEST {
            let Some(index) = chosen.find(|index| left.contains(index)) else { break };
            let round =
                self.loops_around(index).pop().map(|scope| self.hot_path(&scope)).filter(|path| path.contains(&index));
            let is_loop = round.is_some();
            let mut path = round.unwrap_or_else(|| self.straight_run(index));
            path.retain(|index| left.remove(index));
            saved += self.schedule(&path, is_loop);
        }
        saved
    }

    /// The pieces that would be one block with this one, now that no call or switch parts them.
    fn straight_run(&self, index: usize) -> Vec<usize> {
        let runs_on = |from: usize| {
            let (piece, &[to]) = (&self.pieces[from], &self.pieces[from].next[..]) else { return None };
            let is_open = piece.real_call().is_none() && !piece.switches();
            (is_open && to != from && (self.pieces[to].count - piece.count).abs() < 0.5).then_some(to)
        };
        let predecessors = self.predecessors();
        let before = |&to: &usize| predecessors[to].iter().copied().find(|&from| runs_on(from) == Some(to));
        let first = std::iter::successors(Some(index), before).take(self.pieces.len()).last().unwrap_or(index);
        std::iter::successors(Some(first), |&from| runs_on(from)).take(self.pieces.len()).collect()
    }

    fn schedule(&mut self, path: &[usize], is_loop: bool) -> f64 {
        let lines: Vec<&Line> = path.iter().flat_map(|&index| &self.pieces[index].lines).collect();
        let connected = reconnect(&lines, is_loop);
        let stretch =
            Stretch { instructions: connected.iter().map(|one| &**one).collect(), is_loop, fill: Stretch::FULL };
        let (mut costs, mut saved) = (self.survey.prices.source.schedule(&stretch).into_iter(), 0.0);
        for &index in path {
            let piece = &mut self.pieces[index];
            for (line, ticks) in
                piece.lines.iter_mut().filter(|line| line.is_scheduled && !line.is_struck).zip(&mut costs)
            {
                saved += piece.count * (std::mem::replace(&mut line.ticks, ticks.into()) - f64::from(ticks));
            }
        }
        saved
    }

    /// Where time follows `vl`, blocks hold only their price for the shortest vectors. Advice assumes the longest.
    pub fn price_at_full_length(&mut self) {
        if self.survey.prices.source.follows_vl() {
            self.reschedule(|piece| piece.lines.iter().any(|line| line.instruction.work.follows_vl));
        }
    }

    pub fn reprice(&mut self) {
        // With no call or switch to blame, the spills that are left count as work, and overlap with the rest.
        if self.pieces.iter().all(|piece| piece.real_call().is_none() && !piece.switches()) {
            let is_spill =
                |line: &Line| matches!(line.category(), Some(Category::VectorSpill | Category::SpillAddress));
            let lines = self.pieces.iter_mut().flat_map(|piece| &mut piece.lines);
            lines
                .filter(|line| is_spill(line) && line.role.is_some_and(|role| role.payer != Payer::Entry))
                .for_each(|line| line.is_scheduled = true);
        }
        let saved = self.reschedule(|piece| piece.has_changed);
        self.credit(Account::Entry(Burden::Work), saved);
    }
}
