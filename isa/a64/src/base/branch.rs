//! Branches, calls and returns.

use isa_core::{Class, Flow, Reg, Relation, Target};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};

const LINK: Reg = Reg(30);

impl Lifter<'_> {
    pub fn branch(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let relation = if name.ends_with("nz") { Relation::NotEqual } else { Relation::Equal };
        let flow = match (name, operands) {
            ("b", &[Label(target)]) => Flow::Jump(Target::Direct(target)),
            ("b", &[Cond(code), Label(target)]) => Flow::Branch { taken: self.holds(code), target },
            ("cbz" | "cbnz", &[X(t), Label(target)]) => {
                Flow::Branch { taken: self.compare(self.x_extended(t, false), relation, 0), target }
            }
            ("tbz" | "tbnz", &[X(t), Imm(bit, _), Label(target)]) => {
                Flow::Branch { taken: self.compare(self.and(self.x(t), 1 << bit), relation, 0), target }
            }
            ("bl", &[Label(target)]) => Flow::Call(Target::Direct(target)),
            ("br" | "braa" | "brab" | "braaz" | "brabz", &[X(n), ..]) => Flow::Jump(Target::Indirect(self.x(n))),
            ("blr" | "blraa" | "blrab" | "blraaz" | "blrabz", &[X(n), ..]) => Flow::Call(Target::Indirect(self.x(n))),
            ("ret", &[X(n)]) => Flow::Return(self.x(n)),
            ("retaa" | "retab", _) => Flow::Return(self.get(LINK)),
            _ => return None,
        };
        self.class(match flow {
            Flow::Call(_) => {
                self.set(LINK, self.address.wrapping_add(4));
                Class::Call
            }
            Flow::Return(_) => Class::Return,
            _ => Class::Branch,
        });
        self.flow(flow);
        Some(())
    }
}
