//! Which functions were lifted from each page, so that noticing changed code costs no more than the change does.

use std::collections::BTreeMap;
use std::ops::Range;

use isa::{Access, Instruction, Isa, Memory, PAGE};
use traces::{Block, FunctionId, Limit};

use super::{Core, Engine, Step};

#[derive(Default)]
pub struct CodePages(BTreeMap<u64, CodePage>);

#[derive(Default)]
struct CodePage {
    functions: Vec<FunctionId>,
    /// Of a writable page, bytes that all those functions are known to agree with.
    agreed: Option<Box<[u8]>>,
}

impl CodePages {
    pub fn note(&mut self, function: FunctionId, blocks: &[Block]) {
        let instructions = blocks.iter().flat_map(|block| block.instructions.iter());
        let ends =
            instructions.flat_map(|one| [one.address, one.address.wrapping_add(u64::from(one.length).max(1) - 1)]);
        let mut last = None;
        for start in ends.map(|address| address / PAGE * PAGE).filter(|&start| last.replace(start) != Some(start)) {
            let page = self.0.entry(start).or_default();
            page.agreed = None;
            if page.functions.last() != Some(&function) {
                page.functions.push(function);
            }
        }
    }

    /// The pages that the program may have written to since they were last looked at.
    fn written(&mut self, memory: &Memory) -> Vec<u64> {
        let mut written = Vec::new();
        for (&start, page) in self.0.iter_mut().filter(|&(&start, _)| memory.allows(start, 1, Access::Write)) {
            let bytes = memory.bytes(start, PAGE as usize).ok();
            if page.agreed.as_deref() != bytes {
                page.agreed = bytes.map(Box::from);
                written.push(start);
            }
        }
        written
    }
}

fn has_changed(isa: &Isa, memory: &Memory, lifted: &Instruction) -> bool {
    isa.fetch(memory, lifted.address).unwrap_or(0) != lifted.word
}

impl Engine {
    /// A call in progress keeps its old code. If that is what has just faulted, as when a handler has patched it, goes
    /// on with the new code instead and returns true.
    pub fn resume_if_changed(&mut self) -> Result<bool, Limit> {
        let (Step::Instruction(index), Core { cpu, recorder, .. }) = (self.position.step, &mut *self.core) else {
            return Ok(false);
        };
        let faulted = &recorder.function(recorder.current()).block(self.position.block).instructions[index];
        if !has_changed(&self.model.isa, &cpu.memory, faulted) {
            return Ok(false);
        }
        let address = faulted.address;
        recorder.forget(address, faulted.word);
        self.resume_at(address).map(|()| true)
    }

    /// Both architectures make a program announce that it has written code, by an instruction or a system call.
    pub fn forget_written_code(&mut self) {
        for start in self.code_pages.written(&self.core.cpu.memory) {
            self.forget_changed_code(start..start + PAGE);
        }
    }

    /// Call it when a range has changed in any other way than by the program's stores.
    pub fn forget_changed_code(&mut self, range: Range<u64>) {
        let (isa, Core { cpu, recorder, .. }) = (self.model.isa, &mut *self.core);
        let pages = self.code_pages.0.range_mut(range.start / PAGE * PAGE..range.end);
        let mut suspects = Vec::new();
        for (_, page) in pages {
            page.functions.retain(|&id| recorder.is_current(id));
            suspects.extend(&page.functions);
        }
        suspects.sort();
        suspects.dedup();
        for id in suspects {
            let mut instructions = recorder.function(id).blocks.iter().flat_map(|block| block.instructions.iter());
            if instructions.any(|lifted| has_changed(&isa, &cpu.memory, lifted)) {
                recorder.retire(id);
            }
        }
    }
}
