//! A quicker form of a block for the interpreter. Most scalar instructions are one step of it, and five or six
//! operations of the IR. It stops at any other instruction and at any fault, and leaves those to [`isa::execute`].

mod step;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::{Arc, Weak};

use isa::{Cpu, Instruction, Reg};
use traces::{Block, BlockId, FunctionId, Unit};

use step::Step;
use writer::Writer;

/// Where a block leaves the value that decides its exit.
pub const EXIT_OPERAND: Reg = Reg(254);

pub struct Shorthand {
    /// A block's instructions move when probes are added to them.
    instructions: Weak<[Instruction]>,
    steps: Box<[Step]>,
}

impl Shorthand {
    /// Runs from instruction `first`, and gives the first that it has not done.
    #[inline(always)]
    pub fn run(&self, cpu: &mut Cpu, unit: &Unit, first: usize) -> usize {
        let skipped =
            if first == 0 { 0 } else { self.steps.partition_point(|step| (step.instruction as usize) < first) };
        (self.steps[skipped].run)(cpu, unit, &self.steps[skipped..])
    }
}

/// Those of the blocks that have been interpreted.
#[derive(Default)]
pub struct Shorthands {
    by_function: Vec<Vec<Option<Shorthand>>>,
    writer: Writer,
}

impl Shorthands {
    #[inline(always)]
    pub fn of(&mut self, function: FunctionId, id: BlockId, block: &Block) -> &Shorthand {
        let is_current =
            |known: &Shorthand| std::ptr::addr_eq(known.instructions.as_ptr(), Arc::as_ptr(&block.instructions));
        let (function, id) = (function.0 as usize, id.index());
        let known = self.by_function.get(function).and_then(|blocks| blocks.get(id)?.as_ref());
        if !known.is_some_and(is_current) {
            self.write(function, id, block);
        }
        self.by_function[function][id].as_ref().expect("it has been written now")
    }

    #[cold]
    fn write(&mut self, function: usize, id: usize, block: &Block) {
        self.by_function.resize_with(self.by_function.len().max(function + 1), Vec::new);
        let blocks = &mut self.by_function[function];
        blocks.resize_with(blocks.len().max(id + 1), || None);
        blocks[id] = Some(Shorthand {
            instructions: Arc::downgrade(&block.instructions),
            steps: self.writer.block(&block.instructions),
        });
    }
}
