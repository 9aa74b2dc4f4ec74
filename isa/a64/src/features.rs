//! Which instructions exist, in which mode they are legal, and how programs learn of them.

use isa_core::{Fault, Illegal, Reg, Relation, Size};

use crate::A64;
use crate::decode::{Decoded, Group};
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Writeback;

/// Valid instructions outside the implemented set, by the start of their mnemonic.
const LATER_EXTENSIONS: &[(&str, &[&str])] = &[
    ("FEAT_AES", &["aes", "pmlal"]),
    ("FEAT_SHA1, FEAT_SHA256, FEAT_SHA512 or FEAT_SHA3", &["sha1", "sha2", "sha5", "rax1"]),
    ("FEAT_SM3 or FEAT_SM4", &["sm3", "sm4"]),
    ("FEAT_MOPS", &["cpyf", "cpyp", "cpym", "cpye", "setp", "setm", "sete", "setg"]),
    ("FEAT_MTE", &["addg", "subg", "irg", "gmi", "cmpp", "ldg", "stg", "st2g", "stz"]),
    ("FEAT_FP8", &["f1cvt", "f2cvt", "bf1cvt", "bf2cvt", "fmlall", "fvdotb", "fvdott", "fcvtnb"]),
    ("FEAT_FAMINMAX", &["famax", "famin"]),
    ("FEAT_SVE_BitPerm", &["bdep", "bext", "bgrp"]),
    ("FEAT_SME_TMOP", &["ftmop", "bftmop", "stmop", "sutmop", "ustmop", "utmop"]),
    ("FEAT_SVE2p2", &["expand", "firstp", "lastp"]),
    ("FEAT_SVE2p3", &["addqp", "addsubp", "luti6"]),
    ("FEAT_LS64", &["ld64b", "st64b"]),
    ("FEAT_LSE128", &["ldclrp", "ldsetp", "swpp"]),
    ("FEAT_THE", &["rcw"]),
];

/// The extension of a newer form of a mnemonic that is otherwise implemented.
fn later_form(decoded: &Decoded) -> Option<&'static str> {
    let (name, operands) = (decoded.mnemonic, decoded.operands.as_slice());
    let has = |size| operands.iter().any(|operand| matches!(operand, V(vector) if vector.size == size));
    let is_float = name.starts_with('f') || name.starts_with("bf");
    Some(match (decoded.group, name, operands) {
        (Group::Integer, "abs" | "cnt" | "ctz" | "smax" | "smin" | "umax" | "umin", _) => "FEAT_CSSC",
        (Group::Integer, ..) if name.ends_with("ppc") || name.ends_with("ppcr") || name.ends_with("171615") => {
            "FEAT_PAuth_LR"
        }
        (Group::Integer, "subp" | "subps", _) => "FEAT_MTE",
        (Group::Memory, "ldapur" | "stlur", [V(_), ..]) => "FEAT_LRCPC3",
        (Group::Memory, "ldapr" | "stlr", [_, Mem(address)]) if address.writeback != Writeback::None => "FEAT_LRCPC3",
        (Group::Float, _, [V(_), V(_)]) if name.ends_with("cvtf") || name.starts_with("fcvt") && name.len() == 6 => {
            "FEAT_FPRCVT"
        }
        (Group::AdvSimd | Group::Sve | Group::Sme, ..) if is_float && has(Size::B) => "FEAT_FP8",
        (Group::AdvSimd | Group::Sme, "fscale", _) => "FEAT_FP8",
        (_, "fmmla", _) => "FEAT_F16MM, FEAT_F32MM or FEAT_F64MM",
        (_, "ld1rob" | "ld1roh" | "ld1row" | "ld1rod", _) => "FEAT_F64MM",
        (_, "bfscale", _) => "FEAT_SVE_BFSCALE",
        (_, "scvtflt" | "ucvtflt", _) => "FEAT_SVE2p3",
        (Group::AdvSimd, "fdot", _) => "FEAT_F16F32DOT",
        (Group::Sve, "subp" | "sabal" | "uabal", _) => "FEAT_SVE2p3",
        (Group::AdvSimd, "bcax" | "eor3" | "xar", _) => "FEAT_SHA3",
        (Group::AdvSimd | Group::Sve, "luti2" | "luti4", _) => "FEAT_LUT",
        (Group::AdvSimd | Group::Sve, ..) if name.starts_with("pmull") && has(Size::Q) => "FEAT_PMULL",
        (Group::Sve, "zip1" | "zip2" | "uzp1" | "uzp2" | "trn1" | "trn2", _) if has(Size::Q) => "FEAT_F64MM",
        (Group::Sve, _, [V(_), P(governing), V(_)]) if governing.zeroing && name != "movprfx" => "FEAT_SVE2p2",
        (Group::Sve, "compact", _) if has(Size::B) || has(Size::H) => "FEAT_SVE2p2",
        (Group::Sve, ..) if name.starts_with("frint") && name.len() == 8 => "FEAT_SVE2p2",
        (Group::Sve, "bfmmla" | "sdot" | "udot", [V(d), ..]) if d.size == Size::H => "FEAT_SVE2p3",
        (Group::Sve, "scvtf" | "ucvtf", [V(_), V(_)]) | (Group::Sve, "sqshrn" | "sqshrun" | "uqshrn", _) => {
            "FEAT_SVE2p3"
        }
        (Group::Sve, _, [V(d), V(n), ..]) if n.count == 2 && d.size == Size::B && n.size == Size::H => "FEAT_SVE2p3",
        (Group::Sme, "fmul" | "bfmul", _) => "FEAT_SME2p2",
        (Group::Sme, "luti4", [.., V(indices)]) if indices.count > 1 => "FEAT_SME_LUTv2",
        (Group::Sme, "movt", [_, V(_)]) => "FEAT_SME_LUTv2",
        _ => return None,
    })
}

pub fn require_implemented(decoded: &Decoded) -> Result<(), Fault> {
    later_form(decoded).map_or(Ok(()), |extension| Err(Fault::Unimplemented { extension }))
}

/// For an instruction that no family took.
pub fn unimplemented(group: Group, mnemonic: &str) -> Fault {
    let by_name =
        LATER_EXTENSIONS.iter().find(|(_, prefixes)| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix)));
    let extension = by_name.map_or(
        match group {
            Group::Sve => "an SVE extension after SVE2.1",
            Group::Sme => "an SME extension after SME2.1",
            _ => "an extension after Armv8.6",
        },
        |(extension, _)| extension,
    );
    Fault::Unimplemented { extension }
}

fn advsimd_is_legal_in_streaming_mode(name: &str, operands: &[Operand]) -> bool {
    match (name, operands) {
        ("smov" | "umov" | "mov", [X(_), V(n)]) => n.index == Some(0),
        ("fmulx" | "frecps" | "frsqrts" | "frecpe" | "frsqrte" | "frecpx", [V(d), .., V(last)]) => {
            d.bytes == Some(d.size.bytes()) && last.index.is_none()
        }
        _ => false,
    }
}

fn sve_is_legal_in_streaming_mode(name: &str, operands: &[Operand]) -> bool {
    const NON_STREAMING: [&str; 9] = ["ldff", "ldnf", "compact", "fadda", "fexpa", "ftmad", "fts", "hist", "rdffr"];
    let by_operands = match operands {
        [.., Mem(address)] if address.vector.is_some() => false,
        [V(t), P(_), Mem(_)] => t.size != Size::Q || t.count > 1,
        _ => true,
    };
    by_operands
        && !NON_STREAMING.iter().any(|prefix| name.starts_with(prefix))
        && !["ffr", "match", "mmla"].iter().any(|suffix| name.ends_with(suffix))
}

impl Lifter<'_> {
    pub fn check_mode(&self, decoded: &Decoded) -> Result<(), Illegal> {
        let (name, operands) = (decoded.mnemonic, decoded.operands.as_slice());
        let restricted = self.streaming && !self.cpu.fa64;
        match decoded.group {
            Group::AdvSimd if advsimd_is_legal_in_streaming_mode(name, operands) => Ok(()),
            Group::AdvSimd | Group::AdvSimdMemory if restricted => Err(Illegal::AdvSimdInStreaming),
            Group::Float if restricted && name == "fjcvtzs" => Err(Illegal::AdvSimdInStreaming),
            Group::Sve if restricted && !sve_is_legal_in_streaming_mode(name, operands) => Err(Illegal::SveInStreaming),
            Group::Sme => {
                let uses_za = operands.iter().any(|operand| matches!(operand, Za(_) | Tile(..) | Tiles(_) | Zt0(_)));
                let any_mode = match (name, operands) {
                    ("ldr" | "str" | "movt", _) | ("zero", [Tiles(_) | Zt0(_)]) => true,
                    // SVE2.1 brought the consecutive multi-vector loads and stores out of streaming mode.
                    (_, [V(list), P(_), Mem(_)]) => list.stride == 1,
                    _ => false,
                };
                if !self.streaming && !any_mode {
                    return Err(Illegal::StreamingRequired);
                }
                // There must be a slice, or an element to interleave, for each register.
                let is_too_many =
                    |operand: &Operand| matches!(operand, V(list) if list.count * list.size.bytes() > self.vl);
                let spreads = matches!(name, "zip" | "uzp")
                    || operands.iter().any(|operand| matches!(operand, Za(slice) if slice.tile.is_some()));
                if spreads && operands.iter().any(is_too_many) {
                    return Err(Illegal::Undefined);
                }
                if uses_za {
                    self.trap_if(self.compare(self.get(Reg::ZA_ENABLED), Relation::Equal, 0), Illegal::ZaRequired);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn bits(positions: &[u32]) -> u64 {
    positions.iter().map(|position| 1 << position).sum()
}

/// Four-bit fields, each as its lowest bit and its value.
fn fields(fields: &[(u32, u64)]) -> u64 {
    fields.iter().map(|(position, value)| value << position).sum()
}

/// What Linux calls each capability, and its bit in `asm/hwcap.h`. AT_HWCAP2 starts at 64.
#[rustfmt::skip]
const CAPABILITIES: &[(&str, u32)] = &[
    ("fp", 0), ("asimd", 1), ("crc32", 7), ("atomics", 8), ("fphp", 9), ("asimdhp", 10), ("cpuid", 11),
    ("asimdrdm", 12), ("jscvt", 13), ("fcma", 14), ("lrcpc", 15), ("dcpop", 16), ("asimddp", 20), ("sve", 22),
    ("asimdfhm", 23), ("dit", 24), ("ilrcpc", 26), ("flagm", 27), ("ssbs", 28), ("sb", 29), ("smesmop4", 47),
    ("dcpodp", 64), ("sve2", 65), ("flagm2", 71), ("frint", 72), ("svei8mm", 73), ("svebf16", 76), ("i8mm", 77),
    ("bf16", 78), ("dgh", 79), ("sme", 87), ("smei16i64", 88), ("smef64f64", 89), ("smei8i32", 90),
    ("smef16f32", 91), ("smeb16f32", 92), ("smef32f32", 93), ("smefa64", 94), ("sve2p1", 100), ("sme2", 101),
    ("sme2p1", 102), ("smei16i32", 103), ("smebi32i32", 104), ("smeb16b16", 105), ("smef16f16", 106),
    ("sveb16b16", 109),
];

impl A64 {
    pub fn capabilities(&self) -> impl Iterator<Item = (&'static str, u32)> {
        CAPABILITIES.iter().copied().filter(|&(name, _)| self.fa64 || name != "smefa64")
    }

    /// AT_HWCAP and AT_HWCAP2.
    pub fn hwcaps(&self) -> [u64; 2] {
        let all: u128 = self.capabilities().map(|(_, bit)| 1 << bit).sum();
        [all as u64, (all >> 64) as u64]
    }

    /// An identification register that Linux lets programs read, by CRm and op2. The rest of that space reads as zero.
    pub(crate) fn id_register(&self, crm: u16, op2: u16) -> u64 {
        match (crm, op2) {
            // MIDR_EL1: implementer 0, which is reserved for software, with the ID register scheme.
            (0, 0) => 0xf << 16,
            (0, 5) => 1 << 31,
            // ID_AA64PFR0_EL1: EL0 EL1 FP AdvSIMD SVE DIT
            (4, 0) => fields(&[(0, 1), (4, 1), (16, 1), (20, 1), (32, 1), (48, 1)]),
            // ID_AA64PFR1_EL1: SSBS SME
            (4, 1) => fields(&[(4, 2), (24, 2)]),
            // ID_AA64ZFR0_EL1: SVEver BF16 B16B16 I8MM
            (4, 4) => fields(&[(0, 2), (20, 1), (24, 1), (44, 1)]),
            // ID_AA64SMFR0_EL1: SMOP4 F32F32 BI32I32 B16F32 F16F32 F16F16 B16B16 F64F64; I8I32 I16I32 I16I64 SMEver
            (4, 5) => {
                bits(&[0, 32, 33, 34, 35, 42, 43, 48])
                    | fields(&[(36, 15), (44, 5), (52, 15), (56, 2), (63, self.fa64.into())])
            }
            // ID_AA64DFR0_EL1: DebugVer
            (5, 0) => 6,
            // ID_AA64ISAR0_EL1: CRC32 Atomic RDM DP FHM TS
            (6, 0) => fields(&[(16, 1), (20, 2), (28, 1), (44, 1), (48, 1), (52, 2)]),
            // ID_AA64ISAR1_EL1: DPB JSCVT FCMA LRCPC FRINTTS SB BF16 DGH I8MM
            (6, 1) => fields(&[(0, 2), (12, 1), (16, 1), (20, 2), (32, 1), (36, 1), (44, 1), (48, 1), (52, 1)]),
            _ => 0,
        }
    }
}
