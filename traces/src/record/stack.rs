//! The shadow call stack of one thread.

use std::ops::{Index, IndexMut};

use super::reserved::Reserved;
use super::watch::ThreadWatch;
use super::{Record, Rows};

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Frame {
    pub record: Record,
    /// The caller's block that made the call.
    pub call: u64,
    /// The clock at the call.
    pub start: u64,
    /// The clock at the call, less the context's inclusive time until then.
    pub inclusive_base: u64,
    /// The ticks of this one call's overhead so far.
    pub overhead: u64,
    /// At the call. `longjmp` and exceptions leave the frames that lie at or below where they land.
    pub stack_pointer: u64,
    /// Whether the frame has done vector work since its last mode switch.
    pub has_worked: u64,
    /// Makes the size a power of two, so that a depth is a shift away from an address.
    pub(super) padding: u64,
}

impl Frame {
    /// Stands for the block of a frame that no call made.
    pub const INTERRUPTION: u64 = u32::MAX as u64;
}

const FRAME_BYTES: u64 = size_of::<Frame>() as u64;

pub struct Stack {
    frames: Reserved<Frame, { Stack::DEPTH * size_of::<Frame>() }>,
    /// The address of the top frame.
    top: u64,
    /// The ticks that this thread has run.
    pub clock: u64,
    pub rows: Rows,
    pub(super) watch: ThreadWatch,
}

impl Stack {
    /// Twice as many frames as fit a guest stack of 8 MiB. Only the pages that are used take memory.
    pub const DEPTH: usize = 1 << 20;

    pub fn new() -> std::io::Result<Stack> {
        let (frames, (rows, watch)) = (Reserved::new()?, Default::default());
        Ok(Stack { top: frames.start(), frames, clock: 0, rows, watch })
    }

    /// Readies it for a new thread, and says whether another has run on it.
    pub(super) fn restart(&mut self) -> bool {
        (self.top, (self.rows, self.watch)) = (self.frames.start(), Default::default());
        std::mem::take(&mut self.clock) != 0
    }

    /// The index of the top frame.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        ((self.top - self.frames.start()) / FRAME_BYTES) as usize
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        self.frames.at(self.top)
    }

    #[inline(always)]
    pub(super) fn top_mut(&mut self) -> &mut Frame {
        self.frames.at_mut(self.top)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.depth() + 1 == Stack::DEPTH
    }

    #[inline(always)]
    pub(super) fn push(&mut self, frame: Frame) {
        self.top += FRAME_BYTES;
        *self.top_mut() = frame;
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Frame {
        let frame = *self.top();
        self.top -= FRAME_BYTES;
        frame
    }

    /// The host address of a frame, for code that pushes and pops in line.
    #[inline(always)]
    pub fn address_of(&self, depth: usize) -> u64 {
        self.frames.start() + depth as u64 * FRAME_BYTES
    }

    /// Catches up with such code.
    #[inline(always)]
    pub fn resume(&mut self, top: u64, clock: u64) {
        (self.top, self.clock) = (top, clock);
    }
}

impl Index<usize> for Stack {
    type Output = Frame;

    #[inline(always)]
    fn index(&self, depth: usize) -> &Frame {
        self.frames.at(self.address_of(depth))
    }
}

impl IndexMut<usize> for Stack {
    #[inline(always)]
    fn index_mut(&mut self, depth: usize) -> &mut Frame {
        self.frames.at_mut(self.address_of(depth))
    }
}
