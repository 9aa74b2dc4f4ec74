//! The two words through which a program talks to Spike, and the stores that post a message there.

use isa::{Instruction, Isa, Mode, Op, Reg, Size};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;

use super::Elf;

const GLOBAL_POINTER: Reg = Reg(3);

pub struct Mailbox {
    pub to_host: u64,
    pub from_host: Option<u64>,
    /// The host answers these at once, so that the profile holds no waiting. It also looks in once every turn.
    stores: FxHashSet<u64>,
}

impl Mailbox {
    pub fn find(elf: &Elf, isa: &Isa) -> Option<Mailbox> {
        let file = elf.sections().filter(|_| matches!(isa, Isa::Riscv(_)))?;
        let address = |name| file.symbol_by_name(name).map(|symbol| symbol.address());
        let (to_host, mut known) = (address("tohost")?, Constants { elf, registers: [None; Reg::COUNT] });
        known.registers[GLOBAL_POINTER.index()] = address("__global_pointer$");
        let mut stores = FxHashSet::default();
        for (address, word) in elf.code().into_iter().flat_map(|(start, bytes)| elf.machine.words(start, bytes)) {
            // A message is whole once its upper half is written.
            if known.end_of_store(&isa.lift_word(address, word, Mode::default())) == Some(to_host.wrapping_add(8)) {
                stores.insert(address);
            }
        }
        Some(Mailbox { to_host, from_host: address("fromhost"), stores })
    }

    pub fn is_written_at(&self, address: u64) -> bool {
        self.stores.contains(&address)
    }
}

/// Follows addresses through code in the order that it lies in. A wrong guess costs only a needless look.
struct Constants<'a> {
    elf: &'a Elf,
    registers: [Option<u64>; Reg::COUNT],
}

impl Constants<'_> {
    fn end_of_store(&mut self, instruction: &Instruction) -> Option<u64> {
        let (mut values, mut end) = (Vec::<Option<u64>>::new(), None);
        for op in &instruction.ops {
            let get = |value: isa::Value| values[value.index()];
            let value = match *op {
                Op::Const(constant) => Some(constant),
                Op::Get(reg) => self.registers[reg.index()],
                Op::Unary(op, value) => get(value).map(|value| op.apply(value)),
                Op::Binary(op, left, right) => get(left).zip(get(right)).map(|(left, right)| op.apply(left, right)),
                Op::Load(Size::D, address) => get(address).and_then(|address| self.elf.initial_word(address)),
                Op::Set(reg, value) => std::mem::replace(&mut self.registers[reg.index()], get(value)),
                Op::Store { size, address, .. } => {
                    end = get(address).map(|address| address.wrapping_add(size.bytes() as u64));
                    None
                }
                _ => None,
            };
            values.push(value);
        }
        end
    }
}
