//! Helpers for particular algorithms: long arithmetic, searching, histograms and elementary functions.

use isa_core::float::{FloatOp, Format};
use isa_core::{Loc, Size};
use isa_lanes::{IntOp, Source};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;

/// The coefficients that FTMAD steps through, for the sine and then the cosine. The rest are zero.
fn series(format: Format) -> [&'static [u64]; 2] {
    match format {
        Format::Half | Format::BFloat => [&[0x3c00, 0xb155, 0x2030], &[0x3c00, 0xb800, 0x293a]],
        Format::Single => [
            &[0x3f80_0000, 0xbe2a_aaab, 0x3c08_8886, 0xb950_08b9, 0x3636_9d6d],
            &[0x3f80_0000, 0xbf00_0000, 0x3d2a_aaa6, 0xbab6_0705, 0x37cd_37cc],
        ],
        Format::Double => [
            &[
                0x3ff0_0000_0000_0000,
                0xbfc5_5555_5555_5543,
                0x3f81_1111_1110_f30c,
                0xbf2a_01a0_19b9_2fc6,
                0x3ec7_1de3_51f3_d22b,
                0xbe5a_e5e2_b60f_7b91,
                0x3de5_d840_8868_552f,
            ],
            &[
                0x3ff0_0000_0000_0000,
                0xbfe0_0000_0000_0000,
                0x3fa5_5555_5555_5536,
                0xbf56_c16c_16c1_3a0b,
                0x3efa_01a0_19b1_e8d8,
                0xbe92_7e4f_7282_f468,
                0x3e21_ee96_d264_1b13,
                0xbda8_f763_80fb_b401,
            ],
        ],
    }
}

/// The rounded fraction of `2^(index / 2^index_bits)`, by repeated square roots with 63 fraction bits.
fn root_of_two(index: u32, index_bits: u32, format: Format) -> u64 {
    let root = (0..index_bits).fold(1u128 << 63, |value, bit| (value << (63 + (index >> bit & 1))).isqrt());
    ((root >> (62 - format.fraction_bits())) as u64).div_ceil(2) & format.fraction_mask()
}

impl Lifter<'_> {
    pub fn special(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let &[V(d), ref operands @ ..] = operands else { return None };
        let (lanes, format) = (self.lanes(d), Format::of(d.size));
        let sign = d.size.min(Size::D).sign_bit();
        let (to, compute) = (self.z_out(d), |op, sources: &[Source]| Source::from(lanes.compute(self, op, sources)));
        let magnitude = |value| compute(IntOp::And, &[value, self.imm(sign - 1)]);
        let as_sign = |value, bit: u32| {
            let raised = compute(IntOp::ShiftLeft, &[value, self.imm((d.size.bits() - 1 - bit).into())]);
            compute(IntOp::And, &[raised, self.imm(sign)])
        };
        match (name, operands) {
            ("adclb" | "adclt" | "sbclb" | "sbclt", &[V(n), V(m)]) => self.long_carry(name, d, n, m),
            ("histseg", &[V(n), V(m)]) => self.copy(to, self.equal_in_segment(n, m), self.vl),
            ("histcnt", &[P(governing), V(n), V(m)]) => {
                let lanes = self.governed(d.size, Some(governing));
                lanes.select(self, to, lanes.count_so_far(self, self.z(n), self.z(m)).into(), self.imm(0));
            }
            ("fexpa", &[V(n)]) => {
                let index_bits = if d.size == Size::H { 5 } else { 6 };
                let table: [u64; 64] = std::array::from_fn(|index| root_of_two(index as u32, index_bits, format));
                let (fraction_bits, exponent) = (format.fraction_bits(), format.infinity());
                lanes.map(
                    self,
                    to,
                    self.z(n).into(),
                    #[inline(always)]
                    move |n| n >> index_bits << fraction_bits & exponent | table[n as usize % table.len()],
                );
            }
            ("ftssel", &[V(n), V(m)]) => {
                let (m, one) = (self.z(m).into(), self.imm(format.encode(1.0)));
                let is_odd = compute(IntOp::AnyBitsShared, &[m, self.imm(1)]);
                let chosen = compute(IntOp::BitSelect, &[is_odd, one, self.z(n).into()]);
                lanes.int(self, IntOp::Xor, to, &[chosen, as_sign(m, 1)]);
            }
            ("ftsmul", &[V(n), V(m)]) => {
                let square = lanes.compute_float(self, FloatOp::Mul.on(format), &[self.z(n).into(); 2]).into();
                let is_nan = compute(IntOp::Less, &[self.imm(format.infinity()), magnitude(square)]);
                let sign = compute(IntOp::AndNot, &[as_sign(self.z(m).into(), 0), is_nan]);
                lanes.int(self, IntOp::Or, to, &[square, sign]);
            }
            ("ftmad", &[V(n), V(m), Imm(term, _)]) => {
                let [sine, cosine] =
                    series(format).map(|series| self.imm(series.get(term as usize).copied().unwrap_or(0)));
                let is_negative = compute(IntOp::AnyBitsShared, &[self.z(m).into(), self.imm(sign)]);
                let coefficient = compute(IntOp::BitSelect, &[is_negative, cosine, sine]);
                lanes.float(
                    self,
                    FloatOp::MUL_ADD.on(format),
                    to,
                    &[coefficient, self.z(n).into(), magnitude(self.z(m).into())],
                );
            }
            _ => return None,
        }
        Some(())
    }

    /// Even lanes take the sum, and odd lanes its carry.
    fn long_carry(&self, name: &str, d: Vector, n: Vector, m: Vector) {
        let lanes = self.lanes(d);
        let pairs = |vector, odd: bool| {
            lanes.shuffled(self, |lane| Some(lanes.element(self.z(vector), lane & !1 | usize::from(odd))))
        };
        let inversion = self.imm(if name.starts_with('s') { u64::MAX } else { 0 });
        let addend = lanes.compute(self, IntOp::Xor, &[pairs(n, name.ends_with('t')).into(), inversion]);
        let carry = lanes.compute(self, IntOp::AnyBitsShared, &[pairs(m, true).into(), self.imm(1)]);
        let sources = [pairs(d, false).into(), addend.into(), carry.into()];
        let carries = lanes.compute(self, IntOp::CarryOut { subtract: false }, &sources);
        let results = [
            lanes.compute(self, IntOp::AddWithCarry { subtract: false }, &sources),
            lanes.compute(self, IntOp::And, &[carries.into(), self.imm(1)]),
        ];
        isa_lanes::shuffle(self, self.z_out(d), d.size, lanes.count, |lane| {
            Some(lanes.element(results[lane % 2], lane))
        });
    }

    /// For each lane of `n`, how many lanes in the same 128-bit segment of `m` equal it.
    fn equal_in_segment(&self, n: Vector, m: Vector) -> Loc {
        self.lanes(n).count_in_blocks(self, self.z(n), self.z(m))
    }

    pub fn matches(&self, name: &str, n: Vector, m: Vector) -> Loc {
        let op = if name == "match" { IntOp::NotEqual } else { IntOp::Equal };
        self.lanes(n).compute(self, op, &[self.equal_in_segment(n, m).into(), self.imm(0)])
    }
}
