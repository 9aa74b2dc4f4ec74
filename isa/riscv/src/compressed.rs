//! Expands each 16-bit instruction into the 32-bit one that it stands for.

const LOAD: u32 = 0x03;
const LOAD_FP: u32 = 0x07;
const OP_IMM: u32 = 0x13;
const OP_IMM_32: u32 = 0x1b;
const STORE: u32 = 0x23;
const STORE_FP: u32 = 0x27;
const OP: u32 = 0x33;
const LUI: u32 = 0x37;
const OP_32: u32 = 0x3b;
const BRANCH: u32 = 0x63;
const JALR: u32 = 0x67;
const JAL: u32 = 0x6f;
const EBREAK: u32 = 0x0010_0073;
const NOP: u32 = OP_IMM;
const RA: u32 = 1;
const SP: u32 = 2;

fn i_type(opcode: u32, funct3: u32, rd: u32, rs1: u32, immediate: u32) -> u32 {
    immediate << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode
}

fn r_type(opcode: u32, funct7: u32, funct3: u32, rd: u32, rs1: u32, rs2: u32) -> u32 {
    i_type(opcode, funct3, rd, rs1, funct7 << 5 | rs2)
}

fn s_type(opcode: u32, funct3: u32, rs1: u32, rs2: u32, offset: u32) -> u32 {
    r_type(opcode, offset >> 5, funct3, offset & 31, rs1, rs2)
}

pub fn expand(half: u32) -> Option<u32> {
    let bits = |high: u32, low: u32| half >> low & ((2 << (high - low)) - 1);
    // Reads down from bit `top`, sending each bit to the next position in the list, as the manual's figures show.
    let gather = |top: u32, positions: &[u32]| {
        (0..).zip(positions).map(|(index, to)| (half >> (top - index) & 1) << to).sum::<u32>()
    };
    let sign = |from: u32| (bits(12, 12) << from).wrapping_neg();
    let (rd, rs2, rs1_short, rs2_short) = (bits(11, 7), bits(6, 2), 8 + bits(9, 7), 8 + bits(4, 2));
    let (immediate, shift) = (sign(5) | rs2, bits(12, 12) << 5 | rs2);
    let word_offset = gather(12, &[5, 4, 3]) | gather(6, &[2, 6]);
    let double_offset = gather(12, &[5, 4, 3]) | gather(6, &[7, 6]);
    let in_place = |opcode, funct3, immediate| i_type(opcode, funct3, rs1_short, rs1_short, immediate);
    let with_rs2 = |opcode, funct7, funct3| r_type(opcode, funct7, funct3, rs1_short, rs1_short, rs2_short);
    let nonzero = |value: u32| (value != 0).then_some(value);
    Some(match (bits(1, 0), bits(15, 13)) {
        (0, 0b000) => i_type(OP_IMM, 0, rs2_short, SP, nonzero(gather(12, &[5, 4, 9, 8, 7, 6, 2, 3]))?),
        (0, 0b001) => i_type(LOAD_FP, 3, rs2_short, rs1_short, double_offset),
        (0, 0b010) => i_type(LOAD, 2, rs2_short, rs1_short, word_offset),
        (0, 0b011) => i_type(LOAD, 3, rs2_short, rs1_short, double_offset),
        (0, 0b100) => match (bits(12, 10), bits(6, 6)) {
            (0b000, _) => i_type(LOAD, 4, rs2_short, rs1_short, gather(6, &[0, 1])),
            (0b001, signed) => i_type(LOAD, 5 - 4 * signed, rs2_short, rs1_short, gather(5, &[1])),
            (0b010, _) => s_type(STORE, 0, rs1_short, rs2_short, gather(6, &[0, 1])),
            (0b011, 0) => s_type(STORE, 1, rs1_short, rs2_short, gather(5, &[1])),
            _ => return None,
        },
        (0, 0b101) => s_type(STORE_FP, 3, rs1_short, rs2_short, double_offset),
        (0, 0b110) => s_type(STORE, 2, rs1_short, rs2_short, word_offset),
        (0, _) => s_type(STORE, 3, rs1_short, rs2_short, double_offset),

        (1, 0b000) => i_type(OP_IMM, 0, rd, rd, immediate),
        (1, 0b001) => i_type(OP_IMM_32, 0, nonzero(rd)?, rd, immediate),
        (1, 0b010) => i_type(OP_IMM, 0, rd, 0, immediate),
        (1, 0b011) if rd == SP => i_type(OP_IMM, 0, SP, SP, nonzero(sign(9) | gather(6, &[4, 6, 8, 7, 5]))?),
        (1, 0b011) if immediate == 0 && rd < 16 && rd % 2 == 1 => NOP,
        (1, 0b011) => nonzero(immediate)? << 12 | rd << 7 | LUI,
        (1, 0b100) => match (bits(11, 10), bits(12, 12), bits(6, 5)) {
            (0b00, ..) => in_place(OP_IMM, 5, shift),
            (0b01, ..) => in_place(OP_IMM, 5, 0x400 | shift),
            (0b10, ..) => in_place(OP_IMM, 7, immediate),
            (_, 0, 0b00) => with_rs2(OP, 0x20, 0),
            (_, 0, 0b01) => with_rs2(OP, 0, 4),
            (_, 0, 0b10) => with_rs2(OP, 0, 6),
            (_, 0, _) => with_rs2(OP, 0, 7),
            (_, _, 0b00) => with_rs2(OP_32, 0x20, 0),
            (_, _, 0b01) => with_rs2(OP_32, 0, 0),
            (_, _, 0b10) => with_rs2(OP, 1, 0),
            // zext.b, sext.b, zext.h, sext.h, zext.w and not.
            _ => *[
                (OP_IMM, 7, 0xff),
                (OP_IMM, 1, 0x604),
                (OP_32, 4, 0x080),
                (OP_IMM, 1, 0x605),
                (OP_32, 0, 0x080),
                (OP_IMM, 4, 0xfff),
            ]
            .map(|(opcode, funct3, immediate)| in_place(opcode, funct3, immediate))
            .get(bits(4, 2) as usize)?,
        },
        (1, 0b101) => {
            let offset = sign(11) | gather(11, &[4, 9, 8, 10, 6, 7, 3, 2, 1, 5]);
            offset & 0x800f_f000 | (offset & 0x7fe) << 20 | (offset & 0x800) << 9 | JAL
        }
        (1, funct3) => {
            let offset = sign(8) | gather(11, &[4, 3]) | gather(6, &[7, 6, 2, 1, 5]);
            s_type(BRANCH, funct3 & 1, rs1_short, 0, offset | bits(12, 12))
        }

        (_, 0b000) => i_type(OP_IMM, 1, rd, rd, shift),
        (_, 0b001) => i_type(LOAD_FP, 3, rd, SP, gather(12, &[5]) | gather(6, &[4, 3, 8, 7, 6])),
        (_, 0b010) => i_type(LOAD, 2, nonzero(rd)?, SP, gather(12, &[5]) | gather(6, &[4, 3, 2, 7, 6])),
        (_, 0b011) => i_type(LOAD, 3, nonzero(rd)?, SP, gather(12, &[5]) | gather(6, &[4, 3, 8, 7, 6])),
        (_, 0b100) => match (bits(12, 12), rd, rs2) {
            (1, 0, 0) => EBREAK,
            (links, _, 0) => i_type(JALR, 0, RA * links, nonzero(rd)?, 0),
            (adds, ..) => r_type(OP, 0, 0, rd, rd * adds, rs2),
        },
        (_, 0b101) => s_type(STORE_FP, 3, SP, rs2, gather(12, &[5, 4, 3, 8, 7, 6])),
        (_, 0b110) => s_type(STORE, 2, SP, rs2, gather(12, &[5, 4, 3, 2, 7, 6])),
        _ => s_type(STORE, 3, SP, rs2, gather(12, &[5, 4, 3, 8, 7, 6])),
    })
}
