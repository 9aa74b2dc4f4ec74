//! The shadow call stack of one thread.

use std::ops::{Index, IndexMut};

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

pub struct Stack {
    frames: Box<[Frame]>,
    depth: usize,
    /// The ticks that this thread has run.
    pub clock: u64,
    pub rows: Rows,
    pub(super) watch: ThreadWatch,
    pub(crate) rules: Option<Box<crate::rules::Thread>>,
}

impl Stack {
    /// Twice as many frames as fit a guest stack of 8 MiB. Only the pages that are used take memory.
    pub const DEPTH: usize = 1 << 20;

    #[expect(clippy::new_without_default, reason = "it reserves memory")]
    pub fn new() -> Stack {
        Stack {
            frames: bytemuck::zeroed_slice_box(Stack::DEPTH),
            depth: 0,
            clock: 0,
            rows: Rows::default(),
            watch: ThreadWatch::default(),
            rules: None,
        }
    }

    /// Readies it for a new thread, and says whether another has run on it.
    pub(super) fn restart(&mut self) -> bool {
        (self.depth, self.rows, self.watch, self.rules) = Default::default();
        std::mem::take(&mut self.clock) != 0
    }

    /// The index of the top frame.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    #[inline]
    pub fn top(&self) -> &Frame {
        &self.frames[self.depth]
    }

    #[inline]
    pub(super) fn top_mut(&mut self) -> &mut Frame {
        &mut self.frames[self.depth]
    }

    pub fn is_full(&self) -> bool {
        self.depth + 1 == Stack::DEPTH
    }

    #[inline]
    pub(super) fn push(&mut self, frame: Frame) {
        self.depth += 1;
        self.frames[self.depth] = frame;
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Frame {
        self.depth -= 1;
        self.frames[self.depth + 1]
    }

    /// The host address of a frame, for code that pushes and pops in line.
    #[inline]
    pub fn address_of(&mut self, depth: usize) -> u64 {
        (self.frames.as_mut_ptr().expose_provenance() + depth * size_of::<Frame>()) as u64
    }

    /// Catches up with such code.
    #[inline]
    pub fn resume(&mut self, top: u64, clock: u64) {
        (self.depth, self.clock) = ((top - self.address_of(0)) as usize / size_of::<Frame>(), clock);
    }
}

impl Index<usize> for Stack {
    type Output = Frame;

    #[inline]
    fn index(&self, depth: usize) -> &Frame {
        &self.frames[depth]
    }
}

impl IndexMut<usize> for Stack {
    #[inline]
    fn index_mut(&mut self, depth: usize) -> &mut Frame {
        &mut self.frames[depth]
    }
}
