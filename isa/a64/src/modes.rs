//! Which instructions are legal in streaming mode, and which outside it.

use isa_core::{Illegal, Reg, Relation, Size};

use crate::decode::{Decoded, Group};
use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};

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
            Group::Sve if !self.streaming && !self.cpu.has_sve() && !matches!(name, "rdsvl" | "addsvl" | "addspl") => {
                Err(Illegal::SveOutsideStreaming)
            }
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
