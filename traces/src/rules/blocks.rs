//! What a thorough run does at the start of each block.

use isa::Registers;

use super::effects::{Ending, Summary};
use super::saved::Write;
use super::shortcut::{FROZEN, STORED};
use super::stale::Destroyer;
use super::{Code, Inspection, problems};
use crate::code::{Block, BlockId};

impl Inspection<'_> {
    /// Looks at what has happened since the last block. The next is at `address`.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, address: u64) {
        let (last, start) = (&self.thread.last, self.recorder.stack.top().start);
        let has_crossed = (last.depth, last.start, last.ending) != (self.depth, start, Ending::Plain);
        if self.thread.armed.is_some() && (has_crossed || self.thread.alerts & STORED != 0) {
            self.check_block_is_frozen();
        }
        if has_crossed {
            self.cross(address, start);
            let last = &mut self.thread.last;
            (last.depth, last.start, last.ending) = (self.depth, start, Ending::Plain);
        }
    }

    #[cold]
    pub(super) fn summarise(&mut self, id: BlockId, summaries: &mut Vec<Option<Summary>>) {
        let (function, isa) = (self.function(), &self.recorder.isa);
        if summaries.is_empty() && function.can_stream(isa) {
            self.find_stack_hazards();
        }
        summaries.resize_with(function.blocks.len(), || None);
        summaries[id.index()] = Some(Summary::of(isa, function, id));
    }

    /// A [`Shortcut`](super::Shortcut) does the same for a block that meets none of the conditions here.
    #[inline(always)]
    pub(super) fn take_block(&mut self, id: BlockId, block: &Block, summary: &Summary) {
        let code = Code::new(self.current, id);
        if !(summary.destroys | summary.reads_out).is_empty() {
            self.touch_promised_state(block, summary);
            self.guard_dormant_za(block);
        }
        if let Some(address) = summary.sets_idle_config {
            self.report(&problems::IDLE_CONFIG, self.here(address), Registers::CONFIG, None);
        }
        if summary.may_write.intersects(self.thread.values.untouched) {
            self.keep_snapshot(summary.may_write & self.thread.values.untouched);
            self.thread.writes.push(Write::Block(code));
            self.thread.values.untouched &= !summary.may_write;
        }
        if summary.ending == Ending::SystemCall {
            self.keep_snapshot(self.frame().saved);
        }
        let values = &mut self.thread.values;
        if (summary.effects.reads & values.stale | summary.slice_indices & !values.effects.defines).is_empty() {
            values.apply(&summary.effects);
        } else {
            block.instructions.iter().zip(&summary.usages).for_each(|(one, usage)| self.follow(one, usage));
        }
        if summary.sets_stack {
            self.thread.stack_change = self.recorder.stack.clock;
        }
        if let Some(address) = summary.za_write {
            self.frame_mut().last_za_write = Some(self.here(address).0);
        }
        if let Some((place, _)) = summary.switch.map(|address| self.here(address)) {
            self.check_switch_is_needed(block, place);
            self.thread.destroy(Registers::SCALABLE, place, Destroyer::Switch);
            self.frame_mut().last_switch = Some(place);
        }
        let (alerts, thread) = (self.thread.lasting_alerts(), &mut *self.thread);
        thread.alerts = alerts | if summary.stores && alerts & FROZEN != 0 { STORED } else { 0 };
        (thread.last.code, thread.last.ending) = (code, summary.ending);
    }
}
