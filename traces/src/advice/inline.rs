//! Inlining in a draft, and what a compiler can then move out of the loop.

use isa::{Class, Flow, Op, Reg};

use super::Burden;
use super::draft::{Account, Draft, Line};
use super::flow::{Scope, is_copy, register_bits, vector_bits};
use super::slots::Pool;
use crate::ledger::Category;

/// A piece that runs in fewer of a loop's iterations than this is conditional.
const MOST: f64 = 0.9;

/// Scalar registers, and above them the vector and predicate registers.
fn operands(registers: impl Iterator<Item = Reg>, vectors: isa::VectorSet) -> u128 {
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
        let account = Account::Call(index, Burden::Call);
        let abi = self.survey.isa().abi();
        let is_argument =
            |mut registers: Box<dyn Iterator<Item = Reg> + '_>| registers.all(|reg| abi.arguments.contains(&reg.0));
        self.strike(index, account, |_, line| match line.category() {
            Some(category) => matches!(category, Category::CallReturn | Category::Plt | Category::VectorArgument),
            None => is_copy(&line.instruction) && is_argument(Box::new(line.instruction.registers_written())),
        });
        for next in self.pieces[index].next.clone() {
            let takes_result =
                |line: &Line| is_copy(&line.instruction) && is_argument(Box::new(line.instruction.registers_read()));
            self.strike(next, account, |_, line| takes_result(line));
        }
    }

    /// Puts a callee's pieces between a call and the piece after it.
    pub fn splice(&mut self, call: usize, mut callee: Draft<'a>) {
        callee.strike_frame();
        callee.strike_callee_saves(|_| true);
        callee.strike_all(Account::Entry(Burden::Call), |line| line.is_on_entry(Category::CallReturn));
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

    /// Tidies up around a call that has been inlined or moved out, with `free` vector registers to spare.
    pub fn tidy_around(&mut self, call: usize, free: &mut Pool) {
        let account = Account::Call(call, Burden::Work);
        let scope = self.loops_around(call).pop();
        let path = self.hot_path(scope.as_ref().unwrap_or(&self.whole()));
        let Some(scope) = scope.filter(|_| path.iter().all(|&index| self.pieces[index].real_call().is_none())) else {
            return self.merge_configurations(&path, false, account);
        };
        self.hoist_invariants(&scope, &path, free, account);
        self.merge_configurations(&path, true, account);
    }

    /// The lines of a loop's hot path that compute the same in every iteration, as pieces and positions.
    fn invariants(&self, scope: &Scope, path: &[usize]) -> Vec<(usize, usize)> {
        let lines = || scope.pieces.iter().flat_map(|&index| &self.pieces[index].lines);
        let loop_stores = lines().any(|line| !line.is_struck && writes_memory(line));
        let mut varying = lines().map(outputs).fold(0, |all, bits| all | bits);
        let (iterations, mut found) = (self.pieces[scope.head].count, Vec::new());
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

    /// A vector that is computed once needs a register for the whole loop, or else a reload in each iteration.
    fn hoist_invariants(&mut self, scope: &Scope, path: &[usize], free: &mut Pool, account: Account) {
        let invariants = self.invariants(scope, path);
        let (mut unclaimed, mut reloads): (Vec<u32>, f64) = (Vec::new(), 0.0);
        for &index in path {
            for (position, line) in self.pieces[index].lines.iter().enumerate().filter(|(_, line)| !line.is_struck) {
                let (read, written) = (vector_bits(line.vectors_read()), vector_bits(line.instruction.writes));
                let is_invariant = invariants.contains(&(index, position));
                let used: Vec<u32> = unclaimed.extract_if(.., |group| *group & read != 0 && !is_invariant).collect();
                // A multiply-add overwrites one of its sources, so of two constants one must be copied first.
                if used.len() > 1 && used.iter().any(|group| group & written != 0) {
                    reloads += self.survey.prices.vector_copy(written.count_ones());
                }
                for group in used {
                    if free.take(group.count_ones()).is_none() {
                        reloads += self.survey.prices.spill(self.pieces[index].home, group.count_ones())[1];
                    }
                }
                unclaimed.retain(|group| group & written == 0);
                unclaimed.extend((is_invariant && written != 0 && line.class().is_vector()).then_some(written));
            }
        }
        self.debit(account, reloads * self.pieces[scope.head].count);
        for (index, position) in invariants {
            let line = &self.pieces[index].lines[position];
            // A loop that changes `vtype` must set it again, though always to the same.
            if line.class() != Class::VectorConfig || self.has_one_configuration(path) {
                self.debit(account, scope.entries * line.ticks);
                self.strike(index, account, |other, _| other == position);
            }
        }
    }

    fn configurations(&self, path: &[usize]) -> Vec<(usize, usize, isa::Mode)> {
        let of_piece = |&index: &usize| {
            let lines = self.pieces[index].lines.iter().enumerate();
            let configures = lines.filter(|(_, line)| !line.is_struck && line.class() == Class::VectorConfig);
            configures.map(move |(position, line)| (index, position, line.instruction.next_mode))
        };
        path.iter().flat_map(of_piece).collect()
    }

    fn has_one_configuration(&self, path: &[usize]) -> bool {
        let shapes = self.configurations(path).into_iter().map(|(.., mode)| isa::riscv::shape(mode));
        shapes.collect::<std::collections::BTreeSet<_>>().len() == 1
    }

    /// Strikes out each `vsetvl` that sets the same shape as the one before it, now that no call lies between them.
    fn merge_configurations(&mut self, path: &[usize], is_call_free: bool, account: Account) {
        for stretch in path
            .split_inclusive(|&index| !is_call_free && self.pieces[index].real_call().is_some())
            .map(<[_]>::to_vec)
            .collect::<Vec<_>>()
        {
            for pair in self.configurations(&stretch).windows(2) {
                let [(.., before), (index, position, mode)] = [pair[0], pair[1]];
                if isa::riscv::shape(before) == isa::riscv::shape(mode) {
                    self.strike(index, account, |other, _| other == position);
                }
            }
        }
    }
}
