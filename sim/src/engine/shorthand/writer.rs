//! Turns the IR into steps. Reads, constants, offsets and extensions wait to become part of the step that needs them.

use isa::{BinaryOp, Flow, Instruction, Op, Reg, Signal, Size, UnaryOp, Value};

use super::EXIT_OPERAND;
use super::step::{self, Extension, Handler, Operand, Step};

/// Nothing writes it.
const ZERO: Operand = Operand(Reg(255), Size::D);

/// A value that has not been computed: the extension of a sum.
#[derive(Clone, Copy)]
struct Term {
    operand: Operand,
    offset: u64,
    extension: Extension,
}

impl Term {
    const fn constant(offset: u64) -> Term {
        Term { operand: ZERO, offset, extension: Extension::NONE }
    }

    fn of(reg: Reg) -> Term {
        Term { operand: Operand(reg, Size::D), ..Term::constant(0) }
    }

    fn known(self) -> Option<u64> {
        (self.operand.0 == ZERO.0 && self.extension == Extension::NONE).then_some(self.offset)
    }
}

/// A load's step itself looks out for what the operations at its end would signal.
fn without_load_probe(ops: &[Op]) -> &[Op] {
    let [rest @ .., Op::Signal(Signal::CoreLoad, _)] = ops else { return ops };
    &rest[..rest.iter().rposition(|op| !matches!(op, Op::Const(_) | Op::Binary(..))).map_or(0, |last| last + 1)]
}

#[derive(Default)]
pub struct Writer {
    steps: Vec<Step>,
    /// The rest is about the instruction in hand.
    instruction: u32,
    /// By operation. `None` once the register that held the value has been overwritten.
    terms: Vec<Option<Term>>,
    temporaries: u8,
    has_written: bool,
    /// Gives every value a temporary of its own, so that none can be overwritten.
    is_cautious: bool,
}

impl Writer {
    pub fn block(&mut self, instructions: &[Instruction]) -> Box<[Step]> {
        self.steps.clear();
        for (index, instruction) in instructions.iter().enumerate() {
            let (before, exit) =
                (self.steps.len(), instruction.flow.operand().filter(|_| index + 1 == instructions.len()));
            self.instruction = index as u32;
            let is_written = [false, true].into_iter().any(|is_cautious| {
                self.is_cautious = is_cautious;
                let outcome = self.write(instruction, exit);
                self.steps.truncate(if outcome.is_some() { usize::MAX } else { before });
                outcome.is_some()
            });
            if !is_written {
                self.stop();
            }
        }
        self.instruction = instructions.len() as u32;
        self.stop();
        self.steps.as_slice().into()
    }

    fn stop(&mut self) {
        self.push(step::STOP, ZERO.0, [ZERO; 2], Term::constant(0));
    }

    fn write(&mut self, instruction: &Instruction, exit: Option<Value>) -> Option<()> {
        (!matches!(instruction.flow, Flow::Trap(_))).then_some(())?;
        self.terms.clear();
        (self.temporaries, self.has_written) = (0, false);
        for op in without_load_probe(&instruction.ops) {
            let term = self.operation(op)?;
            self.terms.push(Some(term));
        }
        exit.map_or(Some(()), |exit| self.set(EXIT_OPERAND, exit))
    }

    fn operation(&mut self, op: &Op) -> Option<Term> {
        match *op {
            Op::Const(constant) => Some(Term::constant(constant)),
            Op::Get(reg) if self.is_cautious => self.computed(Term::of(reg)),
            Op::Get(reg) => Some(Term::of(reg)),
            Op::Set(reg, value) => self.set(reg, value).map(|()| Term::constant(0)),
            Op::Unary(op @ (UnaryOp::ZeroExtend(size) | UnaryOp::SignExtend(size)), value) => {
                let sign = if op == UnaryOp::SignExtend(size) { size.sign_bit() as u32 } else { 0 };
                Some(Term { extension: Extension { size, sign }, ..self.sum(value)? })
            }
            Op::Unary(op, value) => self.step(step::unary(op)?, [None; 2], Some(value)),
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right)
                if let Some(constant) = self.terms[right.index()]?.known() =>
            {
                self.sum(left).map(|left| Term { offset: op.apply(left.offset, constant), ..left })
            }
            Op::Binary(op, left, right) => self.step(step::binary(op), [Some(left), None], Some(right)),
            Op::Compare(relation, left, right) => self.step(step::compare(relation), [Some(left), None], Some(right)),
            Op::Select(holds, if_true, if_false) => {
                self.step(step::SELECT, [Some(if_true), Some(holds)], Some(if_false))
            }
            Op::Test(condition) => self.step(step::test(condition), [None; 2], None),
            // An instruction that stops is run again from its start.
            Op::Load(size, address) if !self.has_written => self.step(step::load(size), [None; 2], Some(address)),
            Op::Store { size, address, value } if !self.has_written => {
                self.step(step::store(size), [Some(value), None], Some(address))
            }
            _ => None,
        }
    }

    fn set(&mut self, reg: Reg, value: Value) -> Option<()> {
        let term @ Term { operand: Operand(from, size), offset, extension } = self.terms[value.index()]?;
        let is_just_computed = |last: &&mut Step| {
            let is_whole = (size, offset, last.extension) == (Size::D, 0, Extension::NONE);
            last.instruction == self.instruction && last.to == from && from.index() >= Reg::COUNT && is_whole
        };
        let lost = match self.steps.last_mut().filter(is_just_computed).filter(|_| !self.is_cautious) {
            Some(last) => {
                (last.to, last.extension) = (reg, extension);
                from
            }
            None => {
                self.push(step::MOVE, reg, [ZERO; 2], term);
                reg
            }
        };
        for other in &mut self.terms {
            other.take_if(|other| other.operand.0 == reg || other.operand.0 == lost);
        }
        (self.terms[value.index()], self.has_written) =
            (Some(if self.is_cautious { term } else { Term::of(reg) }), true);
        Some(())
    }

    /// A value as a term with no extension.
    fn sum(&mut self, value: Value) -> Option<Term> {
        match self.terms[value.index()]? {
            term if term.extension == Extension::NONE => Some(term),
            Term { operand: Operand(reg, size), offset: 0, extension: Extension { size: kept, sign: 0 } } => {
                Some(Term { operand: Operand(reg, size.min(kept)), ..Term::constant(0) })
            }
            term => self.computed(term),
        }
    }

    fn operand(&mut self, value: Option<Value>) -> Option<Operand> {
        let Some(value) = value else { return Some(ZERO) };
        let sum = self.sum(value)?;
        Some(if sum.offset == 0 { sum } else { self.computed(sum)? }.operand)
    }

    /// A step into a temporary, from its first and third operands and its second.
    fn step(&mut self, run: Handler, others: [Option<Value>; 2], second: Option<Value>) -> Option<Term> {
        let others = [self.operand(others[0])?, self.operand(others[1])?];
        let second = second.map_or(Some(Term::constant(0)), |second| self.sum(second))?;
        let to = self.temporary()?;
        self.push(run, to, others, second);
        Some(Term::of(to))
    }

    fn computed(&mut self, term: Term) -> Option<Term> {
        let to = self.temporary()?;
        self.push(step::MOVE, to, [ZERO; 2], term);
        Some(Term::of(to))
    }

    fn temporary(&mut self) -> Option<Reg> {
        self.temporaries += 1;
        Some(Reg(Reg::COUNT as u8 + self.temporaries)).filter(|&reg| reg < EXIT_OPERAND)
    }

    /// The extension of `second` is applied to the result.
    fn push(&mut self, run: Handler, to: Reg, [first, third]: [Operand; 2], second: Term) {
        let (operands, Term { offset, extension, .. }) = ([first, second.operand, third], second);
        self.steps.push(Step { run, instruction: self.instruction, operands, offset, extension, to });
    }
}
