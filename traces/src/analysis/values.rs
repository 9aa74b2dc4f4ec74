//! Follows constants and frame addresses through a function. Vector lengths are constants, since code is lifted for one.

use isa::{Abi, BinaryOp, Class, Instruction, Op, Reg, Register, Signal, VectorSet};

use super::paths::Point;
use crate::code::{BlockId, Exit, Function};

/// A byte of the frame. Base 0 is the stack pointer on entry; realigning or `alloca` starts another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub base: u32,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Abstract {
    /// What the register held on entry.
    Entry(Reg),
    Const(u64),
    /// `is_spent` says that the register has already served as the address of a whole-register spill or reload, or as
    /// a step on the way to another place.
    Frame {
        place: Place,
        is_spent: bool,
    },
    Unknown,
}

/// A register moved to or from the frame.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: Point,
    pub place: Place,
    pub bytes: u32,
    pub register: Register,
    pub is_store: bool,
    pub holds_entry_value: bool,
    /// The vector registers that may have been written before it.
    pub written: VectorSet,
}

/// A frame address that other code gets to see.
#[derive(Clone, Copy, Debug)]
pub struct Escape {
    pub place: Place,
    /// It may only be left over in an argument register from a spill.
    pub is_doubtful: bool,
    /// It is passed to a call whose vector arguments reach the last of their registers.
    pub beside_vectors: bool,
}

// What can be known of one instruction.
pub const COMPUTES_ADDRESS: u8 = 1;
pub const ENTRY_OVERWRITTEN_BY_FRAME: u8 = 2;
pub const ARMS_SAVE: u8 = 4;
pub const WHILE_ARMED: u8 = 8;

#[derive(Default)]
pub struct Facts {
    pub accesses: Vec<Access>,
    pub escapes: Vec<Escape>,
    marks: Vec<Vec<u8>>,
}

/// What the latest walk of a block has found.
#[derive(Clone, Default)]
struct BlockFacts {
    accesses: Vec<Access>,
    escapes: Vec<Escape>,
    marks: Vec<u8>,
}

impl BlockFacts {
    fn emptied(mut self) -> BlockFacts {
        self.accesses.clear();
        self.escapes.clear();
        self.marks.clear();
        self
    }
}

/// The integer registers, and `vl`.
const TRACKED: usize = 33;

fn tracked(reg: Reg) -> Option<usize> {
    if reg == Reg::VL { Some(TRACKED - 1) } else { (reg.index() < TRACKED - 1).then_some(reg.index()) }
}

/// That of an integer or a RISC-V floating-point register, or none.
fn bit(reg: Reg) -> u64 {
    1u64.unbounded_shl(reg.0.into())
}

#[derive(Clone)]
struct State {
    /// A [`bit`] for each register that still holds what it held on entry.
    untouched: u64,
    /// A bit for each of `regs` that is in use. Most registers are untouched or unknown.
    known: u64,
    regs: [Abstract; TRACKED],
    written: VectorSet,
    may_be_armed: bool,
}

impl State {
    fn get(&self, reg: Reg) -> Abstract {
        match tracked(reg) {
            Some(index) if self.known >> index & 1 == 1 => self.regs[index],
            _ if self.untouched & bit(reg) != 0 => Abstract::Entry(reg),
            _ => Abstract::Unknown,
        }
    }

    fn set(&mut self, reg: Reg, value: Abstract) {
        self.untouched &= !bit(reg);
        let Some(index) = tracked(reg) else { return };
        self.known &= !(1 << index);
        match value {
            Abstract::Unknown => {}
            Abstract::Entry(original) if original == reg => self.untouched |= bit(reg),
            _ => (self.regs[index], self.known) = (value, self.known | 1 << index),
        }
    }

    /// Forgets `vl`, and every register but those with a [`bit`] in `kept`.
    fn keep_only(&mut self, kept: u64) {
        (self.untouched, self.known) = (self.untouched & kept, self.known & kept & u64::from(u32::MAX));
    }

    /// Says whether anything changed.
    fn merge(&mut self, other: &State) -> bool {
        let summary = |state: &State| (state.untouched, state.known, state.written, state.may_be_armed);
        let (before, mut changed) = (summary(self), false);
        self.known &= other.known;
        for index in (0..TRACKED).filter(|index| before.1 & other.known & 1 << index != 0) {
            match (&mut self.regs[index], other.regs[index]) {
                (mine, theirs) if *mine == theirs => {}
                (Abstract::Frame { place, is_spent }, Abstract::Frame { place: same, .. }) if *place == same => {
                    changed |= !std::mem::replace(is_spent, true);
                }
                _ => self.known &= !(1 << index),
            }
        }
        self.untouched &= other.untouched;
        self.written |= other.written;
        self.may_be_armed |= other.may_be_armed;
        changed || before != summary(self)
    }
}

fn frame(base: u32, offset: i32) -> Abstract {
    Abstract::Frame { place: Place { base, offset }, is_spent: false }
}

struct Walker<'a> {
    function: &'a Function,
    abi: &'a Abi,
    values: Vec<Abstract>,
    passes_vectors: bool,
    facts: BlockFacts,
}

impl Walker<'_> {
    fn escape(&mut self, value: Abstract, is_doubtful: bool) {
        if let Abstract::Frame { place, is_spent } = value {
            self.facts.escapes.push(Escape {
                place,
                is_doubtful: is_doubtful || is_spent,
                beside_vectors: self.passes_vectors,
            });
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Abstract, right: Abstract) -> Abstract {
        use Abstract::*;
        match (op, left, right) {
            (_, Const(left), Const(right)) => Const(op.apply(left, right)),
            (BinaryOp::Add | BinaryOp::Sub, Frame { place, .. }, Const(delta))
            | (BinaryOp::Add, Const(delta), Frame { place, .. }) => {
                i32::try_from(op.apply(place.offset as u64, delta) as i64)
                    .map_or(Unknown, |offset| frame(place.base, offset))
            }
            (BinaryOp::Add, ..) => {
                // Indexing makes an array of whatever lies there.
                self.escape(left, true);
                self.escape(right, true);
                Unknown
            }
            _ => Unknown,
        }
    }

    fn step(&mut self, state: &mut State, at: Point, instruction: &Instruction) {
        let mut marks = if state.may_be_armed { WHILE_ARMED } else { 0 };
        let entry_values = instruction.transfers.iter().map(|transfer| match transfer.register {
            Register::Scalar(reg) => state.get(reg) == Abstract::Entry(reg),
            Register::Fixed(set) | Register::Whole(set) | Register::Elements(set, _) => !state.written.intersects(set),
        });
        let entry_values: u32 = entry_values.enumerate().map(|(index, holds)| u32::from(holds) << index).sum();
        self.values.clear();
        for op in &instruction.ops {
            let get = |value: &isa::Value| self.values[value.index()];
            let constant = |value| if let Abstract::Const(constant) = get(value) { Some(constant) } else { None };
            let result = match op {
                Op::Const(constant) => Abstract::Const(*constant),
                Op::Get(reg) => state.get(*reg),
                Op::Unary(op, value) => {
                    constant(value).map_or(Abstract::Unknown, |value| Abstract::Const(op.apply(value)))
                }
                Op::Binary(op, left, right) => self.binary(*op, get(left), get(right)),
                Op::Compare(relation, left, right) => constant(left)
                    .zip(constant(right))
                    .map_or(Abstract::Unknown, |(a, b)| Abstract::Const(relation.holds(a, b).into())),
                Op::Select(condition, a, b) => {
                    constant(condition).map_or(Abstract::Unknown, |holds| get(if holds != 0 { a } else { b }))
                }
                Op::Set(reg, value) => {
                    let value = match get(value) {
                        Abstract::Frame { place, .. } => frame(place.base, place.offset),
                        // The address of the instruction names the new base.
                        _ if *reg == self.abi.stack_pointer => frame(instruction.address as u32 | 1, 0),
                        other => other,
                    };
                    let is_frame = matches!(value, Abstract::Frame { .. });
                    if is_frame && state.get(*reg) == Abstract::Entry(*reg) {
                        marks |= ENTRY_OVERWRITTEN_BY_FRAME;
                    }
                    if (is_frame || matches!(value, Abstract::Const(_)))
                        && matches!(instruction.class, Class::Integer | Class::Multiply)
                    {
                        marks |= COMPUTES_ADDRESS;
                    }
                    state.set(*reg, value);
                    Abstract::Unknown
                }
                Op::Store { value, .. } => {
                    self.escape(get(value), true);
                    Abstract::Unknown
                }
                Op::Signal(Signal::Tpidr2Write, value) => {
                    state.may_be_armed = constant(value) != Some(0);
                    marks |= if state.may_be_armed { ARMS_SAVE } else { 0 };
                    Abstract::Unknown
                }
                _ => Abstract::Unknown,
            };
            self.values.push(result);
        }
        for (index, transfer) in instruction.transfers.iter().enumerate() {
            let Abstract::Frame { place, .. } = self.values[transfer.address.index()] else { continue };
            let bytes = match (transfer.register, state.get(Reg::VL)) {
                (Register::Elements(_, Some(each)), Abstract::Const(vl)) => each * vl as u32,
                _ => transfer.bytes,
            };
            for index in instruction.registers_read().filter_map(tracked) {
                if let Abstract::Frame { place: base, is_spent } = &mut state.regs[index] {
                    *is_spent |= *base != place || matches!(transfer.register, Register::Whole(_));
                }
            }
            let (register, is_store, holds_entry_value) =
                (transfer.register, transfer.is_store, entry_values >> index & 1 == 1);
            self.facts.accesses.push(Access {
                at,
                place,
                bytes,
                register,
                is_store,
                holds_entry_value,
                written: state.written,
            });
        }
        state.written |= instruction.writes;
        self.facts.marks.push(marks);
    }

    fn walk(&mut self, id: BlockId, state: &mut State) {
        let (block, abi) = (self.function.block(id), self.abi);
        for (index, instruction) in block.instructions.iter().enumerate() {
            self.step(state, Point { block: id, index }, instruction);
        }
        let is_support = self.function.support_calls.contains(&block.exit_address);
        if matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_)) && !is_support {
            // Registers that the block has written and not read since are the call's arguments.
            let unread = block
                .instructions
                .iter()
                .fold(VectorSet::default(), |unread, one| unread.without(one.reads) | one.writes);
            self.passes_vectors = unread.contains(abi.last_vector_argument);
            abi.arguments.clone().for_each(|number| self.escape(state.get(Reg(number)), false));
            self.passes_vectors = false;
        }
        if let Exit::Call { .. } = block.exit {
            let kept_by_support = if is_support { (2..14).map(Reg).map(bit).sum() } else { 0 };
            state.keep_only(abi.saved | bit(abi.stack_pointer) | kept_by_support);
        } else if let Exit::SystemCall(_) = block.exit {
            state.set(abi.argument(0), Abstract::Unknown);
        }
    }
}

impl Facts {
    pub fn of(function: &Function, abi: &Abi) -> Facts {
        let blank = |untouched, written| State {
            untouched,
            known: 0,
            regs: [Abstract::Unknown; TRACKED],
            written,
            may_be_armed: false,
        };
        let mut entry = blank(u64::MAX, VectorSet::default());
        entry.set(abi.stack_pointer, frame(0, 0));
        let mut walker =
            Walker { function, abi, values: Vec::new(), passes_vectors: false, facts: BlockFacts::default() };
        let mut states: Vec<Option<Box<State>>> = vec![None; function.blocks.len()];
        let mut found = vec![BlockFacts::default(); function.blocks.len()];
        let mut rank = vec![0; function.blocks.len()];
        function.forward_order().into_iter().enumerate().for_each(|(position, id)| rank[id.index()] = position);
        // A block that nothing leads to was reached by `longjmp` or an exception, with nothing known.
        for root in function.block_ids() {
            if states[root.index()].is_some() {
                continue;
            }
            states[root.index()] =
                Some(Box::new(if root == BlockId::ENTRY { entry.clone() } else { blank(0, VectorSet::ALL) }));
            let mut pending = std::collections::BTreeSet::from([(rank[root.index()], root)]);
            while let Some((_, id)) = pending.pop_first() {
                let Some(mut state) = states[id.index()].as_deref().cloned() else { continue };
                walker.facts = std::mem::take(&mut found[id.index()]).emptied();
                walker.walk(id, &mut state);
                found[id.index()] = std::mem::take(&mut walker.facts);
                for next in function.block(id).successors() {
                    let changed = match &mut states[next.index()] {
                        // What is unknown at a landing pad says nothing about the code that it rejoins.
                        Some(known) => root == BlockId::ENTRY && known.merge(&state),
                        empty => empty.replace(Box::new(state.clone())).is_none(),
                    };
                    pending.extend(changed.then_some((rank[next.index()], next)));
                }
            }
        }
        let mut all = Facts::default();
        for facts in found {
            all.accesses.extend(facts.accesses);
            all.escapes.extend(facts.escapes);
            all.marks.push(facts.marks);
        }
        all
    }

    pub fn has(&self, at: Point, mark: u8) -> bool {
        self.marks[at.block.index()][at.index] & mark != 0
    }
}
