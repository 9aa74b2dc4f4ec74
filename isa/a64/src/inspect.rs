//! What an instruction's operands show about the source that it came from.

use isa_core::Size;

use crate::decode::{Group, decode};
use crate::operand::Operand::*;

/// A bit for each 64-bit tile of ZA that the instruction may touch. Which array vectors it takes depends on a register.
pub fn za_tiles(word: u32) -> u8 {
    let tile = |number: u8, size: Size| {
        let part = |index: &u8| usize::from(*index) % size.bytes() == usize::from(number % 8);
        (0..8).filter(part).map(|index| 1 << index).sum()
    };
    let operands = decode(word, 0).map_or_default(|decoded| decoded.operands);
    let tiles = operands.into_iter().map(|operand| match operand {
        Tiles(mask) => mask,
        Tile(number, size) => tile(number, size),
        Za(slice) => slice.tile.map_or(u8::MAX, |number| tile(number, slice.size)),
        _ => 0,
    });
    tiles.fold(0, |all, mask| all | mask)
}

/// Whether this is AdvSIMD that compilers choose for scalar floating point, and do without in streaming mode.
pub fn is_scalar_idiom(word: u32) -> bool {
    decode(word, 0).is_ok_and(|decoded| {
        let has_lanes = |operand: &_| matches!(operand, V(vector) if vector.bytes > Some(vector.size.bytes()));
        let moves_bits = matches!(decoded.mnemonic, "mov" | "movi" | "mvni" | "fmov" | "fneg" | "bif" | "bit" | "bsl");
        decoded.group == Group::AdvSimd && (moves_bits || !decoded.operands.iter().any(has_lanes))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_overlap_as_the_architecture_lays_them_out() {
        assert_eq!(za_tiles(0x8081_0001), 0b0010_0010, "fmopa za1.s");
        assert_eq!(za_tiles(0x80c1_0005), 0b0010_0000, "fmopa za5.d");
        assert_eq!(za_tiles(0xe100_0000), 0xff, "ldr za[w12, 0]");
        assert_eq!(za_tiles(0xd503_201f), 0, "nop");
    }

    #[test]
    fn arithmetic_on_lanes_is_no_scalar_idiom() {
        assert!(is_scalar_idiom(0x2f00_e400), "movi d0, #0");
        assert!(is_scalar_idiom(0x5e21_d800), "scvtf s0, s0");
        assert!(!is_scalar_idiom(0x4e3f_cfc0), "fmla v0.4s, v30.4s, v31.4s");
    }
}
