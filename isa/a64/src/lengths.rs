//! Vector lengths that a thread chooses for itself. They are part of its mode, so code is lifted anew for each choice.

use isa_core::{Cpu, Lengths, Loc, Mode, Reg};

use crate::A64;

/// Above PSTATE.SM, a mode has a field for each length: its binary logarithm, or 0 for the length of the CPU.
const STREAMING: u16 = 1;
const VECTOR_FIELD: u16 = 1;
const STREAMING_FIELD: u16 = 5;

pub fn is_streaming(mode: Mode) -> bool {
    mode.0 & STREAMING != 0
}

/// `mode`, with PSTATE.SM as `other` has it.
pub fn with_streaming_of(mode: Mode, other: Mode) -> Mode {
    Mode(mode.0 & !STREAMING | other.0 & STREAMING)
}

impl A64 {
    pub fn mode(cpu: &Cpu) -> Mode {
        Mode((cpu[Reg::STREAMING] | cpu[Reg::CHOSEN_LENGTHS]) as u16)
    }

    /// This CPU, with the lengths that hold in `mode`.
    #[inline]
    pub fn in_mode(&self, mode: Mode) -> A64 {
        let length = |field: u16, own: usize| match mode.0 >> field & 15 {
            0 => own,
            log2 => 1 << log2,
        };
        let Lengths { vector, streaming } = self.lengths;
        let lengths = Lengths { vector: length(VECTOR_FIELD, vector), streaming: length(STREAMING_FIELD, streaming) };
        A64 { lengths, ..*self }
    }

    /// Gives a thread other lengths, which must be powers of two. It keeps the low 128 bits of each Z register, and a
    /// new streaming length turns ZA off.
    pub fn choose_lengths(&self, cpu: &mut Cpu, lengths: Lengths) {
        let old = self.in_mode(A64::mode(cpu));
        if old.lengths == lengths {
            return;
        }
        let streaming = cpu[Reg::STREAMING] != 0;
        let (old_bytes, new_bytes) = (old.vector_bytes(streaming), A64 { lengths, ..old }.vector_bytes(streaming));
        let before = cpu.vectors.bytes(Loc::REGISTERS, 32 * old_bytes).to_vec();
        let registers = cpu.vectors.bytes_mut(Loc::REGISTERS, 32 * new_bytes);
        registers.fill(0);
        for (new, old) in registers.chunks_mut(new_bytes).zip(before.chunks(old_bytes)) {
            new[..16].copy_from_slice(&old[..16]);
        }
        cpu.vectors.bytes_mut(Loc::PREDICATES, 17 * Loc::PREDICATE_STRIDE).fill(0);
        if lengths.streaming != old.lengths.streaming {
            cpu[Reg::ZA_ENABLED] = 0;
        }
        let field = |length: usize, own: usize| if length == own { 0 } else { u64::from(length.ilog2()) };
        cpu[Reg::CHOSEN_LENGTHS] = field(lengths.vector, self.lengths.vector) << VECTOR_FIELD
            | field(lengths.streaming, self.lengths.streaming) << STREAMING_FIELD;
    }
}
