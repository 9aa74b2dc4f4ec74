//! Functions that must return ZA or ZT0 as they found it.

use isa::Registers;

use super::effects::{Ending, Summary, destroyed_state};
use super::log::Place;
use super::{Inspection, problems};
use crate::code::Block;

pub(super) struct Promise {
    /// The depth and the start of the recorder's frame.
    frame: (usize, u64),
    entry: u64,
    /// ZA or ZT0.
    state: Registers,
    is_read_out: bool,
    /// The contents are copied only when something is about to change them.
    before: Option<(Vec<u8>, Place)>,
}

impl Inspection<'_> {
    fn contents(&self, state: Registers) -> &[u8] {
        let (at, bytes) = self.recorder.isa.place_of(state, self.cpu);
        self.cpu.vectors.bytes(at, bytes)
    }

    pub(super) fn take_promise(&mut self, kept: Registers) {
        let (stack, entry) = (&self.recorder.stack, self.function().entry.address);
        let frame = (stack.depth(), stack.top().start);
        let promise = |state| Promise { frame, entry, state, is_read_out: false, before: None };
        self.thread.promises.extend(kept.members().map(promise));
    }

    /// A block is about to use ZA or ZT0 beneath a promise.
    pub(super) fn touch_promised_state(&mut self, block: &Block, summary: &Summary) {
        let mut promises = std::mem::take(&mut self.thread.promises);
        // An outer promise has seen all that an inner one has.
        for promise in promises.iter_mut().rev().take(64).filter(|promise| promise.before.is_none()) {
            promise.is_read_out |= summary.reads_out.intersects(promise.state);
            if summary.destroys.intersects(promise.state) {
                let writer = block.instructions.iter().find(|one| destroyed_state(one).intersects(promise.state));
                // Beneath a call, it is the call that breaks this function's promise.
                let call = self
                    .recorder
                    .call_block(promise.frame.0 + 1)
                    .filter(|_| self.recorder.stack.depth() > promise.frame.0);
                let address = call.map(|(_, block)| block.exit_address).or(writer.map(|writer| writer.address));
                let place = Place { function: promise.entry, address: address.unwrap_or(promise.entry) };
                promise.before = Some((self.contents(promise.state).to_vec(), place));
            }
        }
        self.thread.promises = promises;
    }

    /// Holds the frames that are gone to their promises, if they went by a return.
    pub(super) fn settle_promises(&mut self) {
        let stack = &self.recorder.stack;
        let is_gone = |Promise { frame: (depth, start), .. }: &mut Promise| {
            *depth > stack.depth() || stack[*depth].start != *start
        };
        while let Some(Promise { frame: (depth, _), state, is_read_out, before, .. }) =
            self.thread.promises.pop_if(is_gone)
        {
            let has_returned = self.thread.last.ending == Ending::Return && depth == stack.depth() + 1
                || self.recorder.is_tail_call(depth);
            let Some((before, place)) = before.filter(|_| has_returned) else { continue };
            if before != self.contents(state) {
                self.report(&problems::PROMISE_BROKEN, (place, depth), state, Some(self.last_exit()));
            } else if !is_read_out {
                self.report(&problems::PROMISE_KEPT_BY_LUCK, (place, depth), state, Some(self.last_exit()));
            }
        }
    }
}
