//! Where QEMU and sim differ for a reason. Each case is as narrow as its cause, and `guests/*_specified.c`
//! test what the specification asks for instead.

use super::trial::*;
use crate::tools::{Arch, Target};

pub fn explanation(target: Target, before: &Trial, ours: &Trial, theirs: &Trial) -> Option<&'static str> {
    let text = target.isa().disassemble(0, before.instruction(target.arch));
    let case = Case { target, mnemonic: text.split(' ').next()?, text: &text, before, ours, theirs };
    if target.arch == Arch::A64 { case.a64() } else { case.riscv() }
}

struct Case<'a> {
    target: Target,
    mnemonic: &'a str,
    text: &'a str,
    before: &'a Trial,
    ours: &'a Trial,
    theirs: &'a Trial,
}

impl Case<'_> {
    /// Whether nothing differs but bytes that sim zeroed and QEMU kept, at offsets that `is_expected` accepts.
    fn qemu_only_kept(&self, is_expected: impl Fn(usize) -> bool) -> bool {
        self.ours.header == self.theirs.header
            && self
                .differing_bytes()
                .all(|at| self.ours.data[at] == 0 && self.theirs.data[at] == self.before.data[at] && is_expected(at))
    }

    fn differing_bytes(&self) -> impl Iterator<Item = usize> {
        (0..self.ours.data.len()).filter(|&at| self.ours.data[at] != self.theirs.data[at])
    }

    fn signals(&self) -> (u32, u32) {
        (self.ours.header.signal, self.theirs.header.signal)
    }

    fn a64(&self) -> Option<&'static str> {
        let (length, word, registers) =
            (self.before.vector_bytes(self.target), self.before.header.word, self.before.header.registers);
        let predicate =
            |trial: &Trial, number: usize| trial.data[32 * length + number * length / 8..][..length / 8].to_vec();
        let register = |low: u32| if word >> low & 31 == 31 { 0 } else { registers[(word >> low & 31) as usize] };
        Some(match self.mnemonic {
            "ld1" | "ld2" | "ld3" | "ld4" | "shll" | "shll2" if self.qemu_only_kept(|at| at % length >= 16) => {
                "QEMU leaves the rest of the Z register, which an AdvSIMD write zeroes"
            }
            _ if self.text.starts_with("ld1")
                && self.text.contains("v.")
                && self.qemu_only_kept(|at| at >= 34 * length) =>
            {
                "QEMU leaves some inactive elements of a vertical slice, which a load zeroes"
            }
            mnemonic if mnemonic.starts_with("ldnf") && self.signals() == (0, 11) => "QEMU lets a non-fault load fault",
            mnemonic if mnemonic.starts_with("ldff") || mnemonic.starts_with("ldnf") => {
                let ffr = predicate(self.theirs, 16);
                // Elements from the first clear bit of FFR on are unknown.
                let is_unknown = |at: usize| at >= 32 * length || ffr[at % length / 8] >> (at % 8) & 1 == 0;
                if self.signals() == (0, 0) && self.differing_bytes().all(is_unknown) {
                    "QEMU ends a first-fault load at a page boundary, which is allowed"
                } else if predicate(self.before, (word >> 10 & 7) as usize)[0] & 1 == 0 && !self.text.contains(", z") {
                    "QEMU misreads the predicate of a first-fault load whose first element is inactive"
                } else {
                    return None;
                }
            }
            mnemonic if mnemonic.contains("qrshr") && registers[SVCR] & 1 == 0 && self.signals() == (4, 0) => {
                "QEMU runs an SME2 narrowing shift outside streaming mode"
            }
            "whilerw" | "whilewr" if register(5).abs_diff(register(16)) < 1 << (word >> 22 & 3) => {
                "QEMU finds a conflict between addresses less than an element apart"
            }
            _ => return None,
        })
    }

    fn riscv(&self) -> Option<&'static str> {
        let vtype = self.theirs.header.registers[VTYPE];
        Some(match self.mnemonic {
            mnemonic if mnemonic.starts_with("vset") && vtype & 7 > 4 && vtype & 7 < 5 + (vtype >> 3 & 7) => {
                "QEMU takes an LMUL below SEW/ELEN, which is left to the implementation"
            }
            mnemonic if mnemonic.starts_with("sc.") && self.signals() == (11, 0) => {
                "QEMU fails a store-conditional before it checks the address"
            }
            _ if self.theirs.header.signal == 4 && self.ours.header.signal != 4 && self.reads_at_two_widths() => {
                "QEMU traps on reading one register at two element widths, which is reserved"
            }
            _ => return None,
        })
    }

    fn reads_at_two_widths(&self) -> bool {
        let number = |operand: &str| operand.strip_prefix('v')?.parse::<u32>().ok();
        let mut sources: Vec<u32> = self.text.split([' ', ',']).filter_map(number).collect();
        let is_indexed_store = self.mnemonic.starts_with("vsox") || self.mnemonic.starts_with("vsux");
        let reads_destination = is_indexed_store || self.mnemonic.contains("mac") || self.mnemonic.contains("msac");
        sources.drain(..usize::from(!reads_destination).min(sources.len()));
        let is_masked = self.before.header.word >> 25 & 1 == 0;
        let has_two_widths = is_indexed_store
            || ["vw", "vfw", "vn", "vrgatherei16"].iter().any(|prefix| self.mnemonic.starts_with(prefix));
        let are_near = |(index, a): (usize, &u32)| sources[..index].iter().any(|b| a.abs_diff(*b) < 8);
        // As an operand of its own, the mask is the last v0 of the text.
        let data = &sources[..sources.len() - usize::from(self.text.ends_with(", v0") && is_masked)];
        is_masked && data.contains(&0) || has_two_widths && sources.iter().enumerate().any(are_near)
    }
}
