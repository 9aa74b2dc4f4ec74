//! Which extensions a CPU has, and how programs learn of them.

use isa_core::{Fault, Illegal};

use crate::A64;
use crate::decode::{Decoded, Group};
use crate::extensions::extension_of;

/// An identification register that Linux lets programs read, by CRm and op2.
type IdRegister = (u16, u16);

const MIDR: IdRegister = (0, 0);
const MPIDR: IdRegister = (0, 5);
const PFR0: IdRegister = (4, 0);
const PFR1: IdRegister = (4, 1);
const ZFR0: IdRegister = (4, 4);
const SMFR0: IdRegister = (4, 5);
const DFR0: IdRegister = (5, 0);
const ISAR0: IdRegister = (6, 0);
const ISAR1: IdRegister = (6, 1);

struct Feature {
    name: &'static str,
    /// What Linux calls each capability, and its bit in `asm/hwcap.h`. AT_HWCAP2 starts at 64.
    capabilities: &'static [(&'static str, u32)],
    /// The lowest bit of each field, and what the feature adds to its value.
    fields: &'static [(IdRegister, u32, u64)],
}

const fn feature(
    name: &'static str,
    capabilities: &'static [(&'static str, u32)],
    fields: &'static [(IdRegister, u32, u64)],
) -> Feature {
    Feature { name, capabilities, fields }
}

#[rustfmt::skip]
const ALWAYS: Feature = Feature {
    name: "Armv8.6 and SME2",
    capabilities: &[
        ("fp", 0), ("asimd", 1), ("crc32", 7), ("atomics", 8), ("fphp", 9), ("asimdhp", 10), ("cpuid", 11),
        ("asimdrdm", 12), ("jscvt", 13), ("fcma", 14), ("lrcpc", 15), ("dcpop", 16), ("asimddp", 20),
        ("asimdfhm", 23), ("dit", 24), ("ilrcpc", 26), ("flagm", 27), ("ssbs", 28), ("sb", 29), ("dcpodp", 64),
        ("flagm2", 71), ("frint", 72), ("i8mm", 77), ("bf16", 78), ("dgh", 79), ("sme", 87), ("smei8i32", 90),
        ("smef16f32", 91), ("smeb16f32", 92), ("smef32f32", 93), ("sme2", 101), ("smei16i32", 103),
        ("smebi32i32", 104),
    ],
    fields: &[
        // Implementer 0, which is reserved for software, with the ID register scheme
        (MIDR, 16, 15), (MPIDR, 31, 1),
        // EL0 EL1 FP AdvSIMD DIT; SSBS SME; DebugVer
        (PFR0, 0, 1), (PFR0, 4, 1), (PFR0, 16, 1), (PFR0, 20, 1), (PFR0, 48, 1), (PFR1, 4, 2), (PFR1, 24, 2),
        (DFR0, 0, 6),
        // F32F32 BI32I32 B16F32 F16F32 I8I32 I16I32 SMEver
        (SMFR0, 32, 1), (SMFR0, 33, 1), (SMFR0, 34, 1), (SMFR0, 35, 1), (SMFR0, 36, 15), (SMFR0, 44, 5), (SMFR0, 56, 1),
        // CRC32 Atomic RDM DP FHM TS
        (ISAR0, 16, 1), (ISAR0, 20, 2), (ISAR0, 28, 1), (ISAR0, 44, 1), (ISAR0, 48, 1), (ISAR0, 52, 2),
        // DPB JSCVT FCMA LRCPC FRINTTS SB BF16 DGH I8MM
        (ISAR1, 0, 2), (ISAR1, 12, 1), (ISAR1, 16, 1), (ISAR1, 20, 2), (ISAR1, 32, 1), (ISAR1, 36, 1), (ISAR1, 44, 1),
        (ISAR1, 48, 1), (ISAR1, 52, 1),
    ],
};

/// The rest of what sim implements. An extension that [`extension_of`] names and this table does not is unimplemented.
#[rustfmt::skip]
const OPTIONAL: &[Feature] = &[
    feature(
        SVE,
        &[("sve", 22), ("sve2", 65), ("svei8mm", 73), ("svebf16", 76)],
        &[(PFR0, 32, 1), (ZFR0, 0, 1), (ZFR0, 20, 1), (ZFR0, 44, 1)],
    ),
    feature("FEAT_SVE2p1",     &[("sve2p1", 100)],    &[(ZFR0, 0, 1)]),
    feature("FEAT_SVE_B16B16", &[("sveb16b16", 109)], &[(ZFR0, 24, 1)]),
    feature("FEAT_SME2p1",     &[("sme2p1", 102)],    &[(SMFR0, 56, 1)]),
    feature("FEAT_SME_F64F64", &[("smef64f64", 89)],  &[(SMFR0, 48, 1)]),
    feature("FEAT_SME_I16I64", &[("smei16i64", 88)],  &[(SMFR0, 52, 15)]),
    feature("FEAT_SME_F16F16", &[("smef16f16", 106)], &[(SMFR0, 42, 1)]),
    feature("FEAT_SME_B16B16", &[("smeb16b16", 105)], &[(SMFR0, 43, 1)]),
    feature("FEAT_SME_MOP4",   &[("smesmop4", 47)],   &[(SMFR0, 0, 1)]),
];

/// SVE and SVE2 outside streaming mode.
const SVE: &str = "FEAT_SVE2";
const FA64: Feature = feature("FEAT_SME_FA64", &[("smefa64", 94)], &[(SMFR0, 63, 1)]);

/// A bit for each optional feature.
#[derive(Clone, Copy, Debug)]
pub struct Features(u64);

impl Features {
    pub const ALL: Features = Features(u64::MAX);

    /// The extensions that a CPU may lack.
    pub fn optional() -> impl Iterator<Item = &'static str> {
        OPTIONAL.iter().map(|feature| feature.name)
    }

    pub fn choose(has: impl Fn(&str) -> bool) -> Features {
        Features(Features::optional().enumerate().map(|(bit, name)| u64::from(has(name)) << bit).sum())
    }

    /// `None` for an extension that sim does not implement.
    fn has(self, extension: &str) -> Option<bool> {
        Features::optional().position(|name| name == extension).map(|bit| self.0 >> bit & 1 == 1)
    }
}

/// For an instruction that no family took, and that belongs to no extension that has a name here.
pub fn unimplemented(group: Group) -> Fault {
    let extension = match group {
        Group::Sve => "an SVE extension after SVE2.1",
        Group::Sme => "an SME extension after SME2.1",
        _ => "an extension after Armv8.6",
    };
    Fault::Unimplemented { extension }
}

impl A64 {
    /// Whether SVE instructions can run outside streaming mode.
    pub fn has_sve(&self) -> bool {
        self.features.has(SVE) == Some(true)
    }

    pub(crate) fn require_extension(&self, decoded: &Decoded, is_streaming: bool) -> Result<(), Fault> {
        let Some(extension) = extension_of(decoded, is_streaming) else { return Ok(()) };
        match self.features.has(extension) {
            Some(true) => Ok(()),
            Some(false) => Err(Illegal::NotOnThisCpu.into()),
            None => Err(Fault::Unimplemented { extension }),
        }
    }

    fn present(&self) -> impl Iterator<Item = &'static Feature> {
        let optional = OPTIONAL.iter().filter(|feature| self.features.has(feature.name) == Some(true));
        optional.chain([&ALWAYS]).chain(self.fa64.then_some(&FA64))
    }

    /// What Linux calls each capability, and its bit, in the order of `/proc/cpuinfo`.
    pub fn capabilities(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let all = self.present().flat_map(|feature| feature.capabilities).copied();
        // Linux speaks of no SVE extension where there is no SVE, even if streaming mode has its instructions.
        let mut shown: Vec<_> = all.filter(|(name, _)| self.has_sve() || !name.starts_with("sve")).collect();
        shown.sort_by_key(|&(_, bit)| bit);
        shown.into_iter()
    }

    /// AT_HWCAP and AT_HWCAP2.
    pub fn hwcaps(&self) -> [u64; 2] {
        let all: u128 = self.capabilities().map(|(_, bit)| 1 << bit).sum();
        [all as u64, (all >> 64) as u64]
    }

    /// The registers that no feature has a field in read as zero.
    pub(crate) fn id_register(&self, crm: u16, op2: u16) -> u64 {
        let fields = self.present().flat_map(|feature| feature.fields);
        fields.filter(|(register, ..)| *register == (crm, op2)).map(|(_, position, value)| value << position).sum()
    }
}
