//! Tells which extension an instruction belongs to, if not to the set that every CPU model has.

use isa_core::Size;

use crate::decode::{Decoded, Group};
use crate::operand::Operand::{self, *};
use crate::operand::Writeback;
use crate::vector::is_float;

/// The extension's name in Arm's manual. Some instructions came to streaming mode by another extension than to the rest.
pub fn extension_of(decoded: &Decoded, is_streaming: bool) -> Option<&'static str> {
    let (group, name, operands) = (decoded.group, decoded.mnemonic, decoded.operands.as_slice());
    match group {
        Group::Integer | Group::Control | Group::Memory | Group::Float => scalar(group, name, operands),
        Group::AdvSimdMemory => None,
        Group::AdvSimd => vector(group, name, operands),
        Group::Sve => vector(group, name, operands).or_else(|| sve(name, operands, is_streaming)),
        Group::Sme => vector(group, name, operands).or_else(|| sme(name, operands, is_streaming)),
    }
}

fn starts(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn has_size(operands: &[Operand], size: Size) -> bool {
    operands.iter().any(|operand| matches!(operand, V(vector) if vector.size == size))
}

fn scalar(group: Group, name: &str, operands: &[Operand]) -> Option<&'static str> {
    Some(match (group, name, operands) {
        (Group::Integer, "abs" | "cnt" | "ctz" | "smax" | "smin" | "umax" | "umin", _) => "FEAT_CSSC",
        (Group::Integer, ..) if name.ends_with("ppc") || name.ends_with("ppcr") || name.ends_with("171615") => {
            "FEAT_PAuth_LR"
        }
        (Group::Integer, "addg" | "subg" | "irg" | "gmi" | "cmpp" | "subp" | "subps", _) => "FEAT_MTE",
        (Group::Memory, "ldapur" | "stlur", [V(_), ..]) => "FEAT_LRCPC3",
        (Group::Memory, "ldapr" | "stlr", [_, Mem(address)]) if address.writeback != Writeback::None => "FEAT_LRCPC3",
        (Group::Memory, ..) if starts(name, &["cpy", "setp", "setm", "sete", "setg"]) => "FEAT_MOPS",
        (Group::Memory, ..) if starts(name, &["ldg", "stg", "st2g", "stz"]) => "FEAT_MTE",
        (Group::Memory, ..) if starts(name, &["ld64b", "st64b"]) => "FEAT_LS64",
        (Group::Memory, ..) if starts(name, &["ldclrp", "ldsetp", "swpp"]) => "FEAT_LSE128",
        (Group::Memory, ..) if name.starts_with("rcw") => "FEAT_THE",
        (Group::Float, _, [V(_), V(_)]) if name.ends_with("cvtf") || name.starts_with("fcvt") && name.len() == 6 => {
            "FEAT_FPRCVT"
        }
        _ => return None,
    })
}

/// Extensions that reach into more than one of AdvSIMD, SVE and SME.
fn vector(group: Group, name: &str, operands: &[Operand]) -> Option<&'static str> {
    let has = |size| has_size(operands, size);
    Some(match (group, name) {
        _ if starts(name, &["aes", "pmlal"]) => "FEAT_AES",
        _ if starts(name, &["sha1", "sha2", "sha5", "rax1"]) => "FEAT_SHA1, FEAT_SHA256, FEAT_SHA512 or FEAT_SHA3",
        _ if starts(name, &["sm3", "sm4"]) => "FEAT_SM3 or FEAT_SM4",
        _ if is_float(name) && has(Size::B) => "FEAT_FP8",
        (Group::AdvSimd | Group::Sme, "fscale") => "FEAT_FP8",
        (_, "famax" | "famin") => "FEAT_FAMINMAX",
        (_, "fmmla") => "FEAT_F16MM, FEAT_F32MM or FEAT_F64MM",
        (_, "bfscale") => "FEAT_SVE_BFSCALE",
        (_, "scvtflt" | "ucvtflt" | "addqp" | "addsubp" | "luti6") => "FEAT_SVE2p3",
        (Group::AdvSimd, "fdot") => "FEAT_F16F32DOT",
        (Group::AdvSimd, "bcax" | "eor3" | "xar") => "FEAT_SHA3",
        (Group::AdvSimd | Group::Sve, "luti2" | "luti4") => "FEAT_LUT",
        (Group::AdvSimd | Group::Sve, _) if name.starts_with("pmull") && has(Size::Q) => "FEAT_PMULL",
        _ => return None,
    })
}

fn is_bf16_arithmetic(name: &str, operands: &[Operand]) -> bool {
    name.starts_with("bf") && !name.contains("cvt") && matches!(operands, [V(d), ..] if d.size == Size::H)
}

fn sve(name: &str, operands: &[Operand], is_streaming: bool) -> Option<&'static str> {
    let has = |size| has_size(operands, size);
    let is_by_quadwords = name.ends_with("qv")
        || starts(name, &["dupq", "extq", "pmov", "tblq", "tbxq", "uzpq", "zipq"])
        || matches!(name, "ld1q" | "ld2q" | "ld3q" | "ld4q" | "st1q" | "st2q" | "st3q" | "st4q");
    Some(match (name, operands) {
        ("bdep" | "bext" | "bgrp", _) => "FEAT_SVE_BitPerm",
        ("ld1rob" | "ld1roh" | "ld1row" | "ld1rod", _) => "FEAT_F64MM",
        ("zip1" | "zip2" | "uzp1" | "uzp2" | "trn1" | "trn2", _) if has(Size::Q) => "FEAT_F64MM",
        ("expand" | "firstp" | "lastp", _) => "FEAT_SVE2p2",
        (_, [V(_), P(governing), V(_)]) if governing.zeroing && name != "movprfx" => "FEAT_SVE2p2",
        ("compact", _) if has(Size::B) || has(Size::H) => "FEAT_SVE2p2",
        _ if name.starts_with("frint") && name.len() == 8 => "FEAT_SVE2p2",
        ("subp" | "sabal" | "uabal" | "sqshrn" | "sqshrun" | "uqshrn", _) => "FEAT_SVE2p3",
        ("bfmmla" | "sdot" | "udot", [V(d), ..]) if d.size == Size::H => "FEAT_SVE2p3",
        ("scvtf" | "ucvtf", [V(_), V(_)]) => "FEAT_SVE2p3",
        (_, [V(d), V(n), ..]) if n.count == 2 && d.size == Size::B && n.size == Size::H => "FEAT_SVE2p3",
        _ if is_bf16_arithmetic(name, operands) => "FEAT_SVE_B16B16",
        _ if is_by_quadwords && is_streaming => "FEAT_SME2p1",
        _ if is_by_quadwords || !is_streaming && came_with_sme(name, operands) => "FEAT_SVE2p1",
        _ => return None,
    })
}

/// Whether it is one of the instructions of SME and SME2 that SVE2.1 allows outside streaming mode.
fn came_with_sme(name: &str, operands: &[Operand]) -> bool {
    let is_counter_or_pair = |operand: &Operand| matches!(operand, P(p) if p.is_counter || p.count > 1);
    operands.iter().any(is_counter_or_pair)
        || name.ends_with("clamp")
        || starts(name, &["psel", "revd", "fdot", "bfmlsl", "sqcvt", "uqcvt"])
        || matches!((name, operands), ("sdot" | "udot", [V(d), V(n), _]) if n.size.doubled() == d.size)
}

fn sme(name: &str, operands: &[Operand], is_streaming: bool) -> Option<&'static str> {
    let accumulates_at = match *operands {
        [Tile(_, size), ..] => Some(size),
        [Za(slice), ..] if slice.tile.is_none() && !matches!(name, "mov" | "zero" | "ldr" | "str") => Some(slice.size),
        _ => None,
    };
    Some(match (name, operands, accumulates_at) {
        _ if name.contains("tmop") => "FEAT_SME_TMOP",
        ("fmul" | "bfmul", ..) => "FEAT_SME2p2",
        ("luti4", [.., V(indices)], _) if indices.count > 1 => "FEAT_SME_LUTv2",
        ("movt", [_, V(_)], _) => "FEAT_SME_LUTv2",
        _ if name.contains("mop4") => "FEAT_SME_MOP4",
        ("movaz", ..) | ("zero", [Za(_)], _) => "FEAT_SME2p1",
        ("luti2" | "luti4", [V(d), ..], _) if d.stride > 1 => "FEAT_SME2p1",
        (.., Some(Size::D)) if is_float(name) => "FEAT_SME_F64F64",
        (.., Some(Size::D)) => "FEAT_SME_I16I64",
        (.., Some(Size::H)) if name.starts_with("bf") => "FEAT_SME_B16B16",
        (.., Some(Size::H)) => "FEAT_SME_F16F16",
        ("fcvt" | "fcvtl", [V(d), _], _) if d.count > 1 => "FEAT_SME_F16F16",
        _ if is_bf16_arithmetic(name, operands) => "FEAT_SVE_B16B16",
        (_, [V(list), P(_), Mem(_)], _) if list.stride == 1 && !is_streaming => "FEAT_SVE2p1",
        _ => return None,
    })
}
