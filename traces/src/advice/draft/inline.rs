//! Inlining in a draft, and what a compiler can then move out of the loop.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use isa::{Class, Flow, Op, Reg, Register, Transfer, VectorSet};

use super::flow::{Scope, is_copy, register_bits, vector_bits};
use super::slots::Pool;
use super::{Account, BUSIEST, Draft, Line};
use crate::advice::Burden;
use crate::ledger::Category;

/// A piece that runs in fewer of a loop's iterations than this is conditional.
const MOST: f64 = 0.9;

/// A piece, and the position of a line in it.
type Point = (usize, usize);

/// Scalar registers, and above them the vector and predicate registers.
fn operands(registers: impl Iterator<Item = Reg>, vectors: VectorSet) -> u128 {
    register_bits(registers) | u128::from(vectors.bits()) << Reg::COUNT
}

fn inputs(line: &Line) -> u128 {
    let length = (line.class().is_vector() && line.class() != Class::VectorConfig).then_some(Reg::VL);
    let is_status = |reg: &Reg| matches!(*reg, Reg::FLOAT_ENV | Reg::VSTART);
    operands(line.instruction.registers_read().filter(|reg| !is_status(reg)).chain(length), line.vectors_read())
}

fn outputs(line: &Line) -> u128 {
    operands(line.instruction.registers_written(), line.instruction.writes)
}

fn writes_memory(line: &Line) -> bool {
    matches!(line.class(), Class::Store | Class::VectorStore | Class::ZaStore | Class::Atomic)
}

/// Whether it gives the same result whenever it has the same inputs, and does nothing else.
fn is_pure(line: &Line, loop_stores: bool) -> bool {
    let one = &line.instruction;
    match one.class {
        // Floating-point constants are loaded from pools. An integer that is loaded is more likely a variable.
        Class::Load => one.writes != Default::default() || one.registers_written().all(|reg| reg >= Reg::float(0)),
        Class::VectorLoad => !loop_stores,
        Class::Integer | Class::Multiply | Class::Divide => one.flow == Flow::Next,
        Class::Float | Class::FloatDivide | Class::Simd | Class::Predicate | Class::VectorConfig => {
            !one.ops.iter().any(|op| matches!(op, Op::StoreVector { .. }))
        }
        class => matches!(class, Class::Vector | Class::VectorFloat | Class::VectorDivide | Class::VectorPermute),
    }
}

impl<'a> Draft<'a> {
    /// Strikes out a call and the moves of its arguments and result.
    pub fn strike_call(&mut self, index: usize) {
        let (account, abi) = (Account::Call(index, Burden::Call), self.survey.isa().abi());
        let is_argument = |reg: Reg| abi.arguments.contains(&reg.0);
        self.strike(index, account, |_, line| match line.category() {
            Some(category) => matches!(category, Category::CallReturn | Category::Plt | Category::VectorArgument),
            None => is_copy(&line.instruction) && line.instruction.registers_written().all(is_argument),
        });
        for next in self.pieces[index].next.clone() {
            self.strike(next, account, |_, line| match line.category() {
                Some(category) => category == Category::VectorArgument && !line.is_store(),
                None => is_copy(&line.instruction) && line.instruction.registers_read().all(is_argument),
            });
        }
    }

    /// Puts a callee's pieces between a call and the piece after it.
    pub fn splice(&mut self, call: usize, mut callee: Draft<'a>) {
        callee.strike_frame();
        callee.strike_callee_saves(|_| true);
        callee.strike_all(Account::Entry(Burden::Call), |line| line.is_on_entry(Category::CallReturn));
        if self.pieces[call].lines.iter().any(|line| line.category() == Some(Category::VectorArgument)) {
            let is_whole = |transfer: &Transfer| matches!(transfer.register, Register::Whole(_));
            let takes_argument = |line: &Line| line.role.is_none() && line.instruction.transfers.iter().any(is_whole);
            callee.strike_all(Account::Entry(Burden::Call), takes_argument);
        }
        let (first_piece, first_slot) = (self.pieces.len(), self.slots.len() as u32);
        let after = std::mem::replace(&mut self.pieces[call].next, vec![first_piece]);
        for mut piece in callee.pieces {
            piece.has_changed = true;
            piece.next.iter_mut().for_each(|next| *next += first_piece);
            piece.lines.iter_mut().for_each(|line| line.slots = line.slots.unbounded_shl(first_slot));
            if std::mem::take(&mut piece.leaves) {
                piece.next.extend(&after);
            }
            self.pieces.push(piece);
        }
        self.slots.extend(callee.slots);
        self.slots.truncate(u128::BITS as usize);
        self.risk = self.risk.take().or(callee.risk);
        callee.effects.into_iter().for_each(|(key, ticks)| *self.effects.entry(key).or_default() += ticks);
    }

    /// Tidies up around calls that have been inlined or moved out, with `free` vector registers to spare.
    pub fn tidy(&mut self, calls: Vec<usize>, mut free: Pool) {
        self.busiest_first(calls).into_iter().take(BUSIEST).for_each(|call| self.tidy_around(call, &mut free));
    }

    fn tidy_around(&mut self, call: usize, free: &mut Pool) {
        let account = Account::Call(call, Burden::Work);
        let scope = self.loops_around(call).pop().unwrap_or_else(|| self.whole());
        let path = self.hot_path(&scope);
        if scope.is_loop && path.iter().all(|&index| self.pieces[index].real_call().is_none()) {
            self.hoist_invariants(&scope, &path, free, account);
        }
        self.merge_configurations(&path, account);
    }

    /// The lines of a loop's hot path that compute the same in every iteration.
    fn invariants(&self, scope: &Scope, path: &[usize]) -> BTreeSet<Point> {
        let lines = || scope.pieces.iter().flat_map(|&index| &self.pieces[index].lines);
        let loop_stores = lines().any(|line| !line.is_struck && writes_memory(line));
        let mut varying = lines().map(outputs).fold(0, |all, bits| all | bits);
        let (iterations, mut found) = (self.pieces[scope.head].count, BTreeSet::new());
        for &index in path {
            let piece = &self.pieces[index];
            let runs_once = (MOST * iterations..=iterations / MOST).contains(&piece.count);
            for (position, line) in piece.lines.iter().enumerate() {
                if line.is_struck && !is_copy(&line.instruction) {
                    // What a reload gave may vary. Whatever else was struck out no longer writes anything.
                    varying |= if line.slots != 0 && !self.is_callee_save(line) { outputs(line) } else { 0 };
                } else if runs_once && line.slots == 0 && inputs(line) & varying == 0 && is_pure(line, loop_stores) {
                    varying &= !outputs(line);
                    found.extend((!line.is_struck).then_some((index, position)));
                } else {
                    varying |= outputs(line);
                }
            }
        }
        found
    }

    fn hoist_invariants(&mut self, scope: &Scope, path: &[usize], free: &mut Pool, account: Account) {
        let invariants = self.invariants(scope, path);
        let refills = self.refills(path, &invariants, free);
        // A loop that changes `vtype` must set it again, though always to the same.
        let keeps_configurations = !self.has_one_configuration(path);
        for (index, position) in invariants {
            let line = &self.pieces[index].lines[position];
            if line.class() == Class::VectorConfig && keeps_configurations {
                continue;
            }
            self.debit(account, scope.entries * line.ticks);
            match refills.get(&(index, position)) {
                Some(&is_from_frame) => {
                    let line = &mut self.pieces[index].lines[position];
                    let (mode, group) = (line.instruction.next_mode, line.instruction.writes);
                    line.instruction = Cow::Owned(self.survey.prices.refill(mode, group, is_from_frame));
                }
                None => self.strike(index, account, |other, _| other == position),
            }
        }
    }

    /// A vector that is computed once needs a register for the whole loop. Gives those that must still be brought to
    /// where they are used, and whether from the frame.
    fn refills(&self, path: &[usize], invariants: &BTreeSet<Point>, free: &mut Pool) -> BTreeMap<Point, bool> {
        let (mut waiting, mut uses, mut most_waiting) = (Vec::<(Point, u32)>::new(), Vec::new(), 0);
        for &index in path {
            for (position, line) in self.pieces[index].lines.iter().enumerate().filter(|(_, line)| !line.is_struck) {
                let (read, written) = (vector_bits(line.vectors_read()), vector_bits(line.instruction.writes));
                let is_invariant = invariants.contains(&(index, position));
                let used = Vec::from_iter(waiting.extract_if(.., |(_, group)| *group & read != 0 && !is_invariant));
                // A multiply-add overwrites one of its sources, so of two constants one is copied first.
                uses.extend(
                    used.iter().map(|&(at, group)| (at, group.count_ones(), used.len() > 1 && group & written != 0)),
                );
                waiting.retain(|(_, group)| group & written == 0);
                if is_invariant && written != 0 && line.class().is_vector() {
                    waiting.push(((index, position), written));
                }
                most_waiting = most_waiting.max(waiting.iter().skip(2).map(|(_, group)| group.count_ones()).sum());
            }
        }
        // The callee may have made many constants ahead of their use, in registers that are now free.
        free.0 |= free.0.unbounded_shr(most_waiting);
        let refill = |(at, size, is_copied): (_, _, bool)| {
            if free.take(size).is_none() { Some((at, true)) } else { is_copied.then_some((at, false)) }
        };
        uses.into_iter().filter_map(refill).collect()
    }

    /// Each `vsetvl`, with the SEW and LMUL that it sets.
    fn configurations(&self, path: &[usize]) -> Vec<(Point, Option<(u32, i32)>)> {
        let of_piece = |&index: &usize| {
            let lines = self.pieces[index].lines.iter().enumerate();
            let configures = lines.filter(|(_, line)| !line.is_struck && line.class() == Class::VectorConfig);
            configures.map(move |(position, line)| ((index, position), isa::riscv::shape(line.instruction.next_mode)))
        };
        path.iter().flat_map(of_piece).collect()
    }

    fn has_one_configuration(&self, path: &[usize]) -> bool {
        self.configurations(path).array_windows().all(|[one, next]| one.1 == next.1)
    }

    /// Strikes out each `vsetvl` that sets the same shape as the one before it, now that no call lies between them.
    fn merge_configurations(&mut self, path: &[usize], account: Account) {
        let stretches: Vec<&[usize]> =
            path.split_inclusive(|&index| self.pieces[index].real_call().is_some()).collect();
        for stretch in stretches {
            for pair in self.configurations(stretch).windows(2) {
                let [(_, before), ((index, position), shape)] = [pair[0], pair[1]];
                if before == shape {
                    self.strike(index, account, |other, _| other == position);
                }
            }
        }
    }
}
