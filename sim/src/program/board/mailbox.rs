//! The two words through which a program talks to Spike, and the stores that post a message there.

use isa::{Class, Isa, Mode, Reg};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;

use crate::program::Elf;
use crate::program::constants::Constants;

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
        let (to_host, mut known) = (address("tohost")?, Constants::new(|address| elf.initial_word(address)));
        known.registers[GLOBAL_POINTER.index()] = address("__global_pointer$");
        let mut stores = FxHashSet::default();
        for (address, word) in elf.code().into_iter().flat_map(|(start, bytes)| elf.machine.words(start, bytes)) {
            let instruction = isa.lift_word(address, word, Mode::default());
            // A message is whole once its upper half is written.
            let ends_there = known.step(&instruction).is_some_and(|bytes| bytes.end == to_host.wrapping_add(8));
            if ends_there && instruction.class == Class::Store {
                stores.insert(address);
            }
        }
        Some(Mailbox { to_host, from_host: address("fromhost"), stores })
    }

    pub fn is_written_at(&self, address: u64) -> bool {
        self.stores.contains(&address)
    }
}
