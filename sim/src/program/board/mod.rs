//! The board under a bare-metal program: RAM, system registers that keep what is written to them, and a host.
//!
//! The lifters know only user programs. What they reject as privileged is lifted again here.

mod arm;
mod mailbox;
mod riscv;

pub use mailbox::Mailbox;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use isa::{Builder, Flow, Instruction, Isa, Memory, Op, PAGE, Target, Value};
use object::Object;
use rustc_hash::FxHashMap;

use super::{Elf, Machine};

/// Stacks and heaps lie outside the segments. RAM starts at such a boundary below them, and goes on this far above.
const RAM_ALIGNMENT: u64 = 256 << 20;
const RAM_ABOVE: u64 = 2 << 30;

/// What an instruction asks of the host, by ending in [`Flow::SystemCall`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Semihosting,
    /// It has stored to `tohost`.
    Mail,
    ReturnFromTrap,
    /// It waits for an interrupt, or jumps to itself.
    Halt,
}

#[derive(Default)]
struct State {
    registers: FxHashMap<u32, u64>,
    /// By the address after the instruction, which is where the engine stops.
    requests: FxHashMap<u64, Request>,
}

/// Lifted code holds clones of it.
#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

pub struct Board {
    pub ram: Range<u64>,
    pub mailbox: Option<Mailbox>,
    shared: Shared,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A system register, if it has been written.
    fn get(&self, register: u32) -> Option<u64> {
        self.state().registers.get(&register).copied()
    }

    fn set(&self, register: u32, value: u64) {
        self.state().registers.insert(register, value);
    }

    fn lift_read(&self, builder: &Builder, register: u32, at_reset: u64) -> Value {
        let shared = self.clone();
        builder.run(move |_| shared.get(register).unwrap_or(at_reset))
    }

    fn lift_write(&self, builder: &Builder, register: u32, value: Value) {
        let shared = self.clone();
        builder.run_with(value, move |_, value| shared.set(register, value));
    }

    /// A counter is kept as its distance from what the operation `count` gives.
    fn lift_counter_read(&self, builder: &Builder, register: u32, count: Op) -> Value {
        builder.add(builder.push(count), self.lift_read(builder, register, 0))
    }

    fn lift_counter_write(&self, builder: &Builder, register: u32, count: Op, value: Value) {
        self.lift_write(builder, register, builder.sub(value, builder.push(count)));
    }
}

fn uses_semihosting(elf: &Elf) -> bool {
    elf.code().into_iter().any(|(_, bytes)| match elf.machine {
        Machine::Aarch64 => bytes.as_chunks().0.contains(&arm::SEMIHOSTING.to_le_bytes()),
        Machine::Riscv64 => bytes.windows(12).step_by(2).any(riscv::is_semihosting),
    })
}

impl Board {
    /// A program is bare-metal if it can talk to a host, by semihosting or HTIF, and was not linked for Linux.
    pub fn under(elf: &Elf, isa: &Isa) -> Option<Board> {
        let has_linux_tag = || elf.sections().is_some_and(|file| file.section_by_name(".note.ABI-tag").is_some());
        if elf.is_relocatable || elf.interpreter.is_some() || has_linux_tag() {
            return None;
        }
        let mailbox = Mailbox::find(elf, isa);
        let lowest = elf.segments.iter().map(|segment| segment.load_address).fold(elf.span().start, u64::min);
        let start = (lowest / RAM_ALIGNMENT * RAM_ALIGNMENT).max(PAGE);
        let ram = start..elf.span().end.next_multiple_of(PAGE) + RAM_ABOVE;
        (mailbox.is_some() || uses_semihosting(elf)).then(|| Board { ram, mailbox, shared: Shared::default() })
    }

    /// What the instruction that ends at `address` has asked for. An `svc` or `ecall` has no request.
    pub fn request_before(&self, address: u64) -> Option<Request> {
        self.shared.state().requests.get(&address).copied()
    }

    pub fn relift(&self, isa: &Isa, memory: &Memory, instruction: Instruction) -> Instruction {
        let Instruction { address, word, length, next_mode, flow, .. } = instruction;
        let blank = || Builder::new(address, word, length, next_mode);
        let request = match isa {
            _ if flow == Flow::Jump(Target::Direct(address)) => Some(Request::Halt),
            Isa::A64(_) => arm::request(word),
            Isa::Riscv(_) => riscv::request(&self.shared, memory, address, word),
        };
        let is_mail = self.mailbox.as_ref().is_some_and(|mailbox| mailbox.is_written_at(address));
        if let Some(request) = request.or((is_mail && flow == Flow::Next).then_some(Request::Mail)) {
            self.shared.state().requests.insert(instruction.next_address(), request);
            let effect = if request == Request::Mail { instruction } else { blank().finish() };
            return Instruction { flow: Flow::SystemCall, ..effect };
        }
        let Flow::Trap(_) = flow else { return instruction };
        let builder = blank();
        let lifted = match isa {
            Isa::A64(a64) => arm::lift(&self.shared, a64, &builder, word),
            Isa::Riscv(_) => riscv::lift(&self.shared, &builder, word),
        };
        lifted.map_or(instruction, |()| builder.finish())
    }
}
