//! Which extensions a CPU has, and how programs learn of them.

use disc_v::{Decoder, Extension};

use crate::{Riscv, implemented};

/// Each extension's bit in what `riscv_hwprobe` answers for IMA_EXT_0, from Linux's `asm/hwprobe.h`.
#[rustfmt::skip]
const ALWAYS: &[(u32, &str)] = &[
    (0, "fd"), (1, "c"), (2, "v"), (27, "zfh"), (28, "zfhmin"), (30, "zvfh"), (31, "zvfhmin"), (37, "zve32x"),
    (38, "zve32f"), (39, "zve64x"), (40, "zve64f"), (41, "zve64d"), (43, "zca"), (45, "zcd"), (50, "zicntr"),
];
#[rustfmt::skip]
const OPTIONAL: &[(u32, &str)] = &[
    (3, "zba"), (4, "zbb"), (5, "zbs"), (6, "zicboz"), (16, "zkt"), (17, "zvbb"), (19, "zvkb"), (26, "zvkt"),
    (29, "zihintntl"), (32, "zfa"), (35, "zicond"), (36, "zihintpause"), (42, "zimop"), (44, "zcb"), (47, "zcmop"),
    (48, "zawrs"), (51, "zihpm"), (55, "zicbom"),
];

#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// The `riscv_hwprobe` bits of the optional extensions that the CPU lacks.
    lacking: u64,
}

impl Features {
    pub const ALL: Features = Features { lacking: 0 };

    /// The extensions that a CPU may lack.
    pub fn optional() -> impl Iterator<Item = &'static str> {
        OPTIONAL.iter().map(|&(_, name)| name)
    }

    pub fn choose(has: impl Fn(&str) -> bool) -> Features {
        Features { lacking: OPTIONAL.iter().filter(|(_, name)| !has(name)).map(|(bit, _)| 1 << bit).sum() }
    }

    fn lacks(self, bit: u32) -> bool {
        self.lacking >> bit & 1 == 1
    }

    /// Whether an instruction belongs to an extension that the CPU lacks.
    pub(crate) fn rule_out(self, word: u32) -> bool {
        let decodes = |decoder: Decoder| !decoder.decode(0, word.into()).is_illegal();
        let lacking = OPTIONAL.iter().filter(|&&(bit, _)| self.lacks(bit));
        let extensions = lacking.filter_map(|(_, name)| Extension::from_name(name));
        self.lacking != 0 && !decodes(extensions.fold(implemented(), Decoder::without)) && decodes(implemented())
    }
}

impl Riscv {
    /// The name of each extension that the CPU has, by its `riscv_hwprobe` bit.
    pub fn extensions(&self) -> impl Iterator<Item = (u32, &'static str)> + use<> {
        let mut all: Vec<_> =
            ALWAYS.iter().chain(OPTIONAL).copied().filter(|&(bit, _)| !self.features.lacks(bit)).collect();
        all.sort();
        all.into_iter()
    }
}
