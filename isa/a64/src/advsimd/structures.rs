//! LD1-LD4 and ST1-ST4.

use isa_core::{Class, Value};
use isa_lanes::Lanes;

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;

impl Lifter<'_> {
    pub fn structures(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let &[V(list), Mem(address)] = operands else { return None };
        let (is_store, fields) = (name.starts_with("st"), name[2..3].parse::<usize>().ok()?);
        self.class(if is_store { Class::VectorStore } else { Class::VectorLoad });
        self.repeats(list.count);
        self.access(address, 0, |address| {
            if list.index.is_some() || name.ends_with('r') {
                self.one_structure(list, address, is_store);
            } else {
                self.whole_structures(list, fields, address, is_store);
            }
        });
        Some(())
    }

    fn one_structure(&self, list: Vector, address: Value, is_store: bool) {
        for (field, vector) in list.members().enumerate() {
            let (address, bytes) = (self.add(address, (field * list.size.bytes()) as u64), self.lanes(vector).bytes());
            if is_store {
                self.store(list.size, address, self.element(vector));
            } else if list.index.is_some() {
                self.insert(vector, self.load(list.size, address));
            } else {
                self.splat(self.z_out(vector), bytes, list.size, self.load(list.size, address));
                self.zero_above(vector, bytes);
            }
        }
    }

    fn whole_structures(&self, list: Vector, fields: usize, address: Value, is_store: bool) {
        let (lanes, bytes) = (self.lanes(list), self.lanes(list).bytes());
        let all = Lanes::new(list.size, lanes.count * list.count);
        if fields == 1 {
            for (index, vector) in list.members().enumerate() {
                let address = self.add(address, (index * bytes) as u64);
                self.transfers(isa_core::Register::Fixed(vector.set()), address, bytes, is_store);
                if is_store {
                    self.store_vector(self.z(vector), bytes, address);
                } else {
                    self.load_vector(self.z_out(vector), bytes, address);
                    self.zero_above(vector, bytes);
                }
            }
        } else if is_store {
            let source = |element: usize| Some(lanes.element(self.z(list.member(element % fields)), element / fields));
            self.store_vector(all.shuffled(self, source), all.bytes(), address);
        } else {
            let memory = all.scratch(self);
            self.load_vector(memory, all.bytes(), address);
            for (field, vector) in list.members().enumerate() {
                self.gather_into(vector, bytes, |lane| all.element(memory, lane * fields + field));
            }
        }
    }
}
