//! Entering and leaving streaming mode, and turning ZA on and off.

use isa_core::{Class, Cpu, Flow, Kernel, Lengths, Loc, Mode, Reg, Signal, Value, VectorSet};

use crate::base::system::set_fpsr;
use crate::lifter::Lifter;

/// A change of mode sets every cumulative flag, since they can no longer be told.
const FPSR_AFTER_SWITCH: u64 = 0x0800_009f;

#[inline(always)]
fn zero(cpu: &mut Cpu, at: Loc, bytes: usize) {
    const LINE: usize = 64;
    for line in 0..bytes.div_ceil(LINE) {
        cpu.vectors.write(at + line * LINE, [0u8; LINE]);
    }
}

/// Writes PSTATE.SM, and says whether that changed it.
#[inline(always)]
pub fn set_streaming(cpu: &mut Cpu, lengths: Lengths, on: bool) -> bool {
    let changes = cpu[Reg::STREAMING] != u64::from(on);
    if changes {
        cpu[Reg::STREAMING] = on.into();
        zero(cpu, Loc::REGISTERS, 32 * if on { lengths.streaming } else { lengths.vector });
        zero(cpu, Loc::PREDICATES, 17 * Loc::PREDICATE_STRIDE);
        set_fpsr(cpu, FPSR_AFTER_SWITCH);
    }
    changes
}

/// Writes PSTATE.ZA. Nothing can see ZA while it is off, so zeroing it on the way up serves both directions.
#[inline(always)]
pub fn set_za(cpu: &mut Cpu, lengths: Lengths, on: bool) {
    if on && cpu[Reg::ZA_ENABLED] == 0 {
        zero(cpu, Loc::ZA, lengths.streaming * lengths.streaming);
        zero(cpu, Loc::ZT0, 64);
    }
    cpu[Reg::ZA_ENABLED] = on.into();
}

impl Lifter<'_> {
    /// `which` has bit 0 for PSTATE.SM and bit 1 for PSTATE.ZA.
    pub fn start_or_stop(&self, start: bool, which: u16) {
        let on = self.constant(start.into());
        if which & 2 != 0 {
            self.write_za(on);
        }
        if which & 1 != 0 {
            self.write_streaming(on);
            self.next_mode(Mode(start.into()));
        } else {
            self.signal(Signal::ZaWrite, on);
        }
    }

    pub fn write_svcr(&self, value: Value) {
        self.write_za(self.field(value, 1, 1));
        self.write_streaming(self.and(value, 1));
        match self.known(value) {
            Some(value) => self.next_mode(Mode(value as u16 & 1)),
            None => self.flow(Flow::Redispatch),
        }
    }

    fn write_za(&self, on: Value) {
        let lengths = self.cpu.lengths;
        self.class(Class::ZaToggle);
        self.call(
            Kernel::widely_vectorized(
                #[inline(always)]
                move |cpu, on, _| set_za(cpu, lengths, on != 0),
            ),
            on,
            0,
        );
        // The kernel has done this already. Saying it again shows analyses which way ZA goes.
        self.set(Reg::ZA_ENABLED, on);
    }

    fn write_streaming(&self, on: Value) {
        let lengths = self.cpu.lengths;
        self.class(Class::StreamingWrite);
        if self.known(on) == Some(self.streaming.into()) {
            return self.signal(Signal::StreamingWrite, 0);
        }
        self.writes(VectorSet::vectors(0..32) | VectorSet::predicates(0..16));
        let kernel = Kernel::widely_vectorized(
            #[inline(always)]
            move |cpu, on, _| u64::from(set_streaming(cpu, lengths, on != 0)),
        );
        self.signal(Signal::StreamingWrite, self.call(kernel, on, 0));
    }
}
