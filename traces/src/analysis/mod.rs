//! Decides, once for each function, which instructions are overhead and which call they serve.
//!
//! Everything here follows from what instructions do. Symbol names and one compiler's habits play no part.

pub(crate) mod paths;
mod slots;
mod support;
pub(crate) mod values;

use std::sync::Arc;

use isa::{Class, Flow, Instruction, Isa, Op, Reg, Register, Signal};

pub(crate) use support::kind_of;

use crate::code::{Block, BlockId, Exit, Function, Kind, Plan};
use crate::ledger::{Category, Event};
use crate::rules::first_za_destroyer;
use paths::{Direction, Paths, Point};
use values::Facts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Role {
    pub category: Category,
    pub payer: Payer,
    pub event: Option<(Event, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Payer {
    /// The call that entered the function.
    Entry,
    /// The call that ends the block.
    OwnCall,
    /// One of these calls, which follow.
    Next(Candidates),
    /// The same for calls that came before.
    Last(Candidates),
}

/// Lists of the addresses of calls, best first. The first list with a call that was made counts, and within it how
/// often each was made decides.
type Candidates = Arc<[Vec<u64>]>;

impl Payer {
    pub fn candidates(&self) -> &[Vec<u64>] {
        if let Payer::Next(lists) | Payer::Last(lists) = self { lists } else { &[] }
    }

    /// This payer, with the calls of `other` to pay if none of its own is made.
    fn backed_by(self, other: Payer) -> Payer {
        let lists = [self.candidates(), other.candidates()].concat().into();
        match self {
            Payer::Next(_) => Payer::Next(lists),
            Payer::Last(_) => Payer::Last(lists),
            _ => self,
        }
    }
}

impl Role {
    fn new(category: Category, payer: Payer) -> Role {
        Role { category, payer, event: None }
    }

    /// That of the arithmetic which only serves an instruction with this role.
    fn of_operands(&self) -> Option<Role> {
        match self.category {
            Category::VectorSpill | Category::VectorArgument | Category::Zt0Save => {
                Some(Role::new(Category::SpillAddress, self.payer.clone()))
            }
            Category::SpillAddress | Category::Frame | Category::LazySaveSetup => Some(self.clone()),
            _ => None,
        }
    }
}

struct Analysis<'a> {
    function: &'a Function,
    isa: &'a Isa,
    facts: Facts,
    paths: Paths<'a>,
    roles: Vec<Vec<Option<Role>>>,
}

/// What a function's blocks do that decides how closely it is watched.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Habits {
    switches: bool,
    keeps_state: bool,
    calls: bool,
}

impl Habits {
    fn with(self, isa: &Isa, blocks: &[Block]) -> Habits {
        let has = |class| blocks.iter().flat_map(|block| block.instructions.iter()).any(|one| one.class == class);
        // Only then can a `vsetvl` after the call repeat one before it.
        let calls_configured = blocks
            .iter()
            .any(|block| matches!(block.exit, Exit::Call { resume: Some(_), .. }) && block.ends_configured(isa));
        Habits {
            switches: self.switches || has(Class::StreamingWrite),
            keeps_state: self.keeps_state || has(Class::SmeState) || calls_configured,
            calls: self.calls || blocks.iter().any(Block::can_call),
        }
    }
}

impl Function {
    pub(crate) fn analyse(&mut self, isa: &Isa) {
        let roles = self.blocks.iter().map(|block| vec![None; block.instructions.len()]).collect();
        let mut analysis =
            Analysis { function: self, isa, facts: Facts::of(self, isa.abi()), paths: Paths::new(self), roles };
        // The whole of a support routine is charged as it returns.
        if self.kind != Kind::Support {
            analysis.find_scalar_saves();
            analysis.find_vector_slots();
            self.block_ids().for_each(|id| analysis.classify_block(id));
        }
        let (roles, habits) = (analysis.roles, Habits::default().with(isa, &self.blocks));
        self.blocks.iter_mut().zip(roles).for_each(|(block, roles)| block.take_roles(roles, habits));
        let shares = self.blocks.iter().any(|block| block.plan.for_next_call + block.plan.for_last_call > 0);
        self.is_watched =
            habits.calls && (habits.switches || habits.keeps_state || shares || !self.support_calls.is_empty());
        (self.habits, self.is_provisional) = (habits, false);
        self.version += 1;
    }

    /// Analyses a function that has gained edges, and the blocks from `first_new` on. An interpreter's dispatch loop
    /// grows thousands of times, so ever fewer of those bring a whole analysis; the last one waits for the run's end.
    pub(crate) fn analyse_growth(&mut self, isa: &Isa, first_new: usize) {
        const ANALYSES_PER_DOUBLING: u32 = 16;
        self.growths += 1;
        let interval = self.growths.next_power_of_two().div_ceil(2 * ANALYSES_PER_DOUBLING);
        if self.growths.is_multiple_of(interval) || self.habits.with(isa, &self.blocks[first_new..]) != self.habits {
            return self.analyse(isa);
        }
        for block in &mut self.blocks[first_new..] {
            block.take_roles(vec![None; block.instructions.len()], self.habits);
        }
        self.is_provisional = true;
        self.version += 1;
    }
}

impl Block {
    fn take_roles(&mut self, roles: Vec<Option<Role>>, habits: Habits) {
        let mut plan = Plan { destroys_za: first_za_destroyer(&self.instructions).is_some(), ..Plan::default() };
        for ((role, instruction), &ticks) in roles.iter().zip(self.instructions.iter()).zip(self.costs.iter()) {
            match role.as_ref().map(|role| &role.payer) {
                Some(Payer::Entry) => plan.for_entry += ticks,
                Some(Payer::OwnCall) => plan.for_own_call += ticks,
                Some(Payer::Next(_)) => plan.for_next_call += ticks,
                Some(Payer::Last(_)) => plan.for_last_call += ticks,
                None => plan.marks_work |= habits.switches && is_work(instruction),
            }
        }
        (self.plan, self.roles) = (plan, roles);
    }
}

/// Vector or matrix work, other than a plain move of a whole register, as of an argument.
pub(crate) fn is_work(instruction: &Instruction) -> bool {
    let is_move =
        |op: &Op| matches!(op, Op::Copy { .. } | Op::Const(_) | Op::Fill { .. } | Op::GetLane(..) | Op::SetLane(..));
    let only_moves = instruction.reads != isa::VectorSet::default() && instruction.ops.iter().all(is_move);
    instruction.class.is_vector() && !only_moves
}

impl Analysis<'_> {
    fn assign(&mut self, at: Point, role: Role) {
        match &mut self.roles[at.block.index()][at.index] {
            // A pair instruction moves two registers.
            Some(Role { event: Some((_, bytes)), .. }) => *bytes += role.event.map_or(0, |(_, more)| more),
            slot => *slot = Some(role),
        }
    }

    /// A callee-saved register stored while it still holds the caller's value, and loaded back from there.
    fn find_scalar_saves(&mut self) {
        let is_scalar =
            |access: &&values::Access| matches!(access.register, Register::Scalar(reg) if self.isa.abi().is_saved(reg));
        let candidates: Vec<_> = self.facts.accesses.iter().filter(is_scalar).collect();
        let saves: Vec<_> = candidates.iter().filter(|access| access.is_store && access.holds_entry_value).collect();
        let restores = |access: &values::Access| {
            !access.is_store && saves.iter().any(|save| (save.place, save.register) == (access.place, access.register))
        };
        let found = candidates.iter().filter(|access| access.is_store && access.holds_entry_value || restores(access));
        for at in found.map(|access| access.at).collect::<Vec<Point>>() {
            self.assign(at, Role::new(Category::ScalarSave, Payer::Entry));
        }
    }

    fn classify_block(&mut self, id: BlockId) {
        let block = self.function.block(id);
        let stub_start = match block.exit {
            Exit::Call { .. } => {
                block.instructions.iter().position(|one| one.address == block.exit_address).map_or(0, |call| call + 1)
            }
            _ => usize::MAX,
        };
        for (index, instruction) in block.instructions.iter().enumerate() {
            let at = Point { block: id, index };
            let role = match instruction.flow {
                _ if index >= stub_start => Some(Role::new(Category::Plt, Payer::OwnCall)),
                _ if index + 1 == stub_start => Some(Role::new(Category::CallReturn, Payer::OwnCall)),
                Flow::Return(_) => Some(Role::new(Category::CallReturn, Payer::Entry)),
                Flow::Branch { .. } => self.tests_state(at, instruction),
                _ => self.state_role(at, instruction).or_else(|| self.frame_role(at, instruction)),
            };
            let slot = &mut self.roles[id.index()][index];
            *slot = slot.take().or(role);
        }
        if self.roles[id.index()].iter().flatten().any(|role| role.of_operands().is_some()) {
            self.find_address_arithmetic(id);
        }
    }

    fn frame_role(&self, at: Point, instruction: &Instruction) -> Option<Role> {
        let abi = self.isa.abi();
        let sets_frame_pointer =
            |reg| reg == abi.frame_pointer && self.facts.has(at, values::ENTRY_OVERWRITTEN_BY_FRAME);
        let adjusts = instruction.registers_written().any(|reg| reg == abi.stack_pointer || sets_frame_pointer(reg));
        (adjusts && matches!(instruction.class, Class::Integer | Class::Multiply))
            .then(|| Role::new(Category::Frame, Payer::Entry))
    }

    /// Instructions that manage SME state. Mode switches are missing: they are charged as they happen.
    fn state_role(&self, at: Point, instruction: &Instruction) -> Option<Role> {
        let category = match instruction.class {
            Class::SmeState if self.facts.has(at, values::ARMS_SAVE) => {
                return Some(Role::new(Category::LazySaveSetup, self.paths.nearest_calls(at, Direction::Forward)));
            }
            Class::SmeState | Class::ZaToggle if self.facts.has(at, values::WHILE_ARMED) => {
                return Some(Role::new(Category::LazySaveSetup, self.paths.nearest_calls(at, Direction::Backward)));
            }
            Class::SmeState if matches!(instruction.signal(), Some((Signal::Tpidr2Write, _))) => Category::ZaOnOff,
            Class::SmeState => Category::StateQuery,
            Class::ZaToggle => Category::ZaOnOff,
            Class::ZaZero => {
                let earlier = self.function.block(at.block).instructions[..at.index].iter().rev();
                let previous = earlier
                    .map(|one| one.class)
                    .filter(|&class| class != Class::Predicate)
                    .find(|&class| class.is_vector() || matches!(class, Class::SmeState | Class::ZaToggle));
                previous.filter(|class| !class.is_vector()).map(|_| Category::ZaOnOff)?
            }
            _ => return None,
        };
        Some(Role::new(category, Payer::Entry))
    }

    /// A branch on what a state query has just read shares its role.
    fn tests_state(&self, at: Point, branch: &Instruction) -> Option<Role> {
        let (tested, instructions) = (branch.registers_read().next()?, &self.function.block(at.block).instructions);
        let producer =
            instructions[..at.index].iter().rposition(|one| one.registers_written().any(|reg| reg == tested))?;
        self.roles[at.block.index()][producer].clone().filter(|_| instructions[producer].class == Class::SmeState)
    }

    /// Constants and frame addresses that only overhead instructions of the same block use.
    fn find_address_arithmetic(&mut self, id: BlockId) {
        let mut wanted: Vec<(Reg, Option<Role>)> = Vec::new();
        for (index, instruction) in self.function.block(id).instructions.iter().enumerate().rev() {
            let slot = &mut self.roles[id.index()][index];
            for written in instruction.registers_written() {
                let users: Vec<Option<Role>> =
                    wanted.extract_if(.., |(reg, _)| *reg == written).map(|(_, role)| role).collect();
                if slot.is_none()
                    && self.facts.has(Point { block: id, index }, values::COMPUTES_ADDRESS)
                    && users.iter().all(Option::is_some)
                {
                    *slot = users.into_iter().flatten().last();
                }
            }
            let passed_on = slot.as_ref().and_then(Role::of_operands);
            wanted.extend(instruction.registers_read().map(|reg| (reg, passed_on.clone())));
        }
    }
}
