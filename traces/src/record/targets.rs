//! The callees of indirect calls that have several. A call's link holds only one, and compiled code looks here next.

use super::Record;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Target {
    /// The address of the link in the caller's record.
    pub link: u64,
    /// Its key must still be checked.
    pub callee: Record,
}

impl Target {
    pub const COUNT: usize = 1024;
    /// The top bits of its product with `link ^ key` are the place of a target.
    pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    pub const SHIFT: u32 = u64::BITS - Target::COUNT.ilog2();

    pub(super) fn place(&self, key: u64) -> usize {
        ((self.link ^ key).wrapping_mul(Target::MULTIPLIER) >> Target::SHIFT) as usize
    }
}
