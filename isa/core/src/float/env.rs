//! Floating-point controls and flags.

use super::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
    NearestAway,
    /// Sets the last bit of an inexact result, so that rounding it again does no harm.
    Odd,
}

/// The flags of FPSR and the controls of FPCR in one word, each where Arm puts it. RISC-V maps `fcsr` onto them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::TransparentWrapper)]
#[repr(transparent)]
pub struct Env(pub u64);

impl Env {
    pub const INVALID: u64 = 1 << 0;
    pub const DIVIDE_BY_ZERO: u64 = 1 << 1;
    pub const OVERFLOW: u64 = 1 << 2;
    pub const UNDERFLOW: u64 = 1 << 3;
    pub const INEXACT: u64 = 1 << 4;
    pub const INPUT_DENORMAL: u64 = 1 << 7;
    pub const FLAGS: u64 = 0x9f;

    pub const FLUSH_HALF: u64 = 1 << 19;
    pub const ROUNDING_SHIFT: u32 = 22;
    pub const FLUSH: u64 = 1 << 24;
    pub const DEFAULT_NAN: u64 = 1 << 25;
    pub const ALTERNATIVE_HALF: u64 = 1 << 26;
    /// The rounding mode that only RISC-V can select dynamically. It overrides the two-bit field.
    pub const NEAREST_AWAY: u64 = 1 << 27;
    pub const ROUNDING: u64 = 3 << Self::ROUNDING_SHIFT | Self::NEAREST_AWAY;
    /// Tininess after rounding, and RISC-V's rules for NaNs in minima and conversions.
    pub const RISCV: u64 = 1 << 28;
    /// `frm` holds a reserved value.
    pub const RESERVED_ROUNDING: u64 = 1 << 29;

    pub const FLUSHES: u64 = Self::FLUSH | Self::FLUSH_HALF;

    /// The control that flushes this format's denormals to zero.
    #[inline(always)]
    pub fn flush_of(format: Format) -> u64 {
        if format == Format::Half { Env::FLUSH_HALF } else { Env::FLUSH }
    }

    #[inline(always)]
    pub fn of(register: &mut u64) -> &mut Env {
        bytemuck::TransparentWrapper::wrap_mut(register)
    }

    #[inline(always)]
    pub fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    #[inline(always)]
    pub fn raise(&mut self, flags: u64) {
        // Without the test, each operation would wait for the flags of the one before.
        if flags & !self.0 != 0 {
            std::hint::cold_path();
            self.0 |= flags;
        }
    }

    #[inline(always)]
    pub fn rounding(self) -> Rounding {
        if self.has(Env::NEAREST_AWAY) {
            return Rounding::NearestAway;
        }
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero]
            [(self.0 >> Env::ROUNDING_SHIFT & 3) as usize]
    }
}
