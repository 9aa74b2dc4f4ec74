//! Going from block to block, and keeping the shadow stack right through calls, returns and jumps of every kind.

use traces::{BlockId, Exit, Frame, Function, FunctionId, Kind, Limit, Location, Place};

use super::jit::HOST_DEPTH;
use super::{Core, Engine, Event, Position, Source};

impl Engine {
    fn stack_pointer(&self) -> u64 {
        self.core.cpu[self.model.isa.abi().stack_pointer]
    }

    /// A place that is reached from another function.
    fn arrival(&self, address: u64) -> Location {
        Location { address, mode: self.model.isa.lasting(self.model.isa.mode(&self.core.cpu)) }
    }

    /// `call` is the instruction of the current function that leads there, if one does.
    fn function_for(&mut self, entry: Location, call: Option<u64>) -> FunctionId {
        self.core.recorder.find_function(entry).unwrap_or_else(|| {
            self.program.note_call(entry.address);
            let function = Function::new(
                &Source { model: &self.model, program: &self.program, memory: &self.core.cpu.memory },
                entry,
            );
            let is_selected = self.only.as_ref().is_none_or(|name| self.program.is_called(entry.address, name));
            if let Some(interfaces) = &mut self.interfaces {
                let Core { recorder, rules, .. } = &mut *self.core;
                let call = call
                    .map(|address| Place { function: recorder.function(recorder.current()).entry.address, address });
                rules.declare(&function, interfaces.of(&self.program, entry.address, call));
            }
            let id = self.core.recorder.add_function(function, is_selected);
            self.code_pages.note(id, &self.core.recorder.function(id).blocks);
            id
        })
    }

    /// Goes on within the current function. `from` is the indirect exit that leads there, if one does.
    fn go_to(&mut self, location: Location, from: Option<BlockId>) -> Result<(), Limit> {
        let Core { cpu, recorder, .. } = &mut *self.core;
        let source = Source { model: &self.model, program: &self.program, memory: &cpu.memory };
        let (id, known) = (recorder.current(), recorder.function(recorder.current()).blocks.len());
        self.position = Position::start(recorder.reach(&source, location, from)?);
        self.code_pages.note(id, &recorder.function(id).blocks[known..]);
        Ok(())
    }

    pub fn start_thread(&mut self, address: u64) -> Result<(), Limit> {
        let (function, stack_pointer) = (self.function_for(self.arrival(address), None), self.stack_pointer());
        self.position = Position::start(BlockId::ENTRY);
        self.core.recorder.start_thread(function, stack_pointer)
    }

    #[inline]
    pub(super) fn leave_block(&mut self, function: FunctionId, id: BlockId, operand: u64) -> Result<(), Event> {
        let block = self.core.recorder.function(function).block(id);
        let address = block.exit_address;
        let next = match block.exit {
            Exit::Next(_) | Exit::Branch { .. } => block.exit.next_block(operand).expect("it is a plain exit"),
            Exit::Call { target, .. } => {
                return Ok(self.call(id, address, target.unwrap_or_else(|| self.arrival(operand)))?);
            }
            Exit::Return => return self.return_to(operand),
            Exit::IndirectJump(_) => {
                return Ok(self.jump(function, id, address, Location { address: operand, mode: block.exit_mode() })?);
            }
            Exit::Redispatch(_) => {
                let address = block.instructions.last().map_or(address, isa::Instruction::next_address);
                return Ok(self.go_to(Location { address, mode: self.model.isa.mode(&self.core.cpu) }, Some(id))?);
            }
            Exit::SystemCall(next) => {
                self.position = Position::start(next);
                return Err(Event::SystemCall);
            }
            Exit::SynchronizeCode(next) => {
                self.forget_written_code();
                next
            }
            Exit::Trap => unreachable!("a trap never completes"),
        };
        self.position = Position::start(next);
        Ok(())
    }

    #[inline]
    fn call(&mut self, block: BlockId, address: u64, target: Location) -> Result<(), Limit> {
        let core = &mut *self.core;
        match core.recorder.linked(block, target.key()).filter(|_| !core.recorder.stack.is_full()) {
            Some(record) => core.recorder.push(&core.cpu, core.recorder.call_from(block), record),
            None => {
                let callee = self.function_for(target, Some(address));
                self.core.enter(Some(block), address, callee)?;
            }
        }
        // Compiled code always leaves a call at these depths to the interpreter, so both tiers do this alike.
        if self.core.recorder.stack.depth().is_multiple_of(HOST_DEPTH) {
            self.core.recorder.shorten_tail_calls();
        }
        self.position = Position::start(BlockId::ENTRY);
        Ok(())
    }

    pub(super) fn return_to(&mut self, address: u64) -> Result<(), Event> {
        let (location, recorder) = (self.arrival(address), &mut self.core.recorder);
        while recorder.is_tail_call(recorder.stack.depth()) {
            recorder.leave();
        }
        match recorder.resume_point(recorder.stack.depth()) {
            Some((block, expected)) if expected.address == address => {
                recorder.leave();
                self.position = Position::start(block);
                if expected != location {
                    self.go_to(location, None)?;
                }
            }
            // A signal handler returns to a trampoline, which counts as part of it.
            None if self.stack_pointer() == self.core.recorder.stack.top().stack_pointer => {
                self.go_to(location, None)?
            }
            _ => self.unwind_to(location)?,
        }
        Ok(())
    }

    /// `longjmp` and exceptions: leaves every frame that the stack pointer has passed.
    fn unwind_to(&mut self, location: Location) -> Result<(), Limit> {
        let (stack_pointer, recorder) = (self.stack_pointer(), &mut self.core.recorder);
        while recorder.stack.depth() > 0 && recorder.stack.top().stack_pointer <= stack_pointer {
            recorder.leave();
        }
        self.arrive_from_afar(location, None)
    }

    /// A coroutine goes on in the middle of a function whose frames have been left. It gets a new one, as if called.
    fn arrive_from_afar(&mut self, location: Location, from: Option<BlockId>) -> Result<(), Limit> {
        let recorder = &self.core.recorder;
        let current = recorder.function(recorder.current());
        let Some((function, block)) = recorder.resumed_at(location).filter(|_| current.find(location).is_none()) else {
            return self.go_to(location, from);
        };
        let address = current.entry.address;
        self.position = Position::start(block);
        self.core.enter(None, address, function)
    }

    fn jump(&mut self, function: FunctionId, block: BlockId, address: u64, target: Location) -> Result<(), Limit> {
        let (recorder, outside) = (&self.core.recorder, self.arrival(target.address));
        let function = recorder.function(function);
        if let Some(next) = function.block(block).successors().find(|&next| function.block(next).location == target) {
            self.position = Position::start(next);
            return Ok(());
        }
        if target.address != function.entry.address && self.program.starts_function(target.address) {
            let (block, address) = self.finish_lazy_binding(target.address).unwrap_or((block, address));
            return self.call(block, address, outside);
        }
        if recorder.stack.depth() > 0 && self.stack_pointer() > recorder.stack.top().stack_pointer {
            return self.unwind_to(outside);
        }
        self.arrive_from_afar(target, Some(block))
    }

    /// If this jump is the dynamic loader's to the function that it has just bound, leaves the loader's frames and
    /// gives the call that needed the binding. PLT code only ever jumps to the resolver or to such a function.
    fn finish_lazy_binding(&mut self, target: u64) -> Option<(BlockId, u64)> {
        let recorder = &mut self.core.recorder;
        let top = recorder.stack.depth();
        let is_plt = |depth: usize| recorder.function_at(depth).kind == Kind::Resolver;
        let depth = if top > 1 && recorder.is_tail_call(top) && is_plt(top - 1) { top - 1 } else { top };
        let is_resolver = depth == top && self.program.loader.contains(&target);
        if depth == 0 || !is_plt(depth) || is_resolver || recorder.stack[depth].call == Frame::INTERRUPTION {
            return None;
        }
        let block = BlockId(recorder.stack[depth].call as u32);
        (depth..=top).for_each(|_| recorder.leave());
        Some((block, recorder.function(recorder.current()).block(block).exit_address))
    }

    /// Runs a signal handler as if the interrupted instruction had called it.
    pub fn interrupt(&mut self, handler: u64) -> Result<(), Limit> {
        let (address, function) = (self.address(), self.function_for(self.arrival(handler), None));
        self.position = Position::start(BlockId::ENTRY);
        self.core.enter(None, address, function)
    }

    /// Leaves the innermost signal handler.
    pub fn resume_interrupted(&mut self, address: u64) -> Result<(), Limit> {
        let recorder = &mut self.core.recorder;
        if let Some(handler) =
            (1..=recorder.stack.depth()).rfind(|&depth| recorder.stack[depth].call == Frame::INTERRUPTION)
        {
            (handler..=recorder.stack.depth()).for_each(|_| recorder.leave());
        }
        self.resume_at(address)
    }

    /// Goes on within the current function, in the mode that the state now has.
    pub fn resume_at(&mut self, address: u64) -> Result<(), Limit> {
        self.go_to(self.arrival(address), None)
    }
}
