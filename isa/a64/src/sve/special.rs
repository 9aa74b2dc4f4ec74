//! Helpers for particular algorithms: long arithmetic, searching, histograms and elementary functions.

use isa_core::float::{FloatOp, Format};
use isa_core::{Loc, Size};
use isa_lanes::IntOp;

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
        let (to, both) = (self.z_out(d), |n, m| [self.z(n).into(), self.z(m).into()]);
        match (name, operands) {
            ("adclb" | "adclt" | "sbclb" | "sbclt", &[V(n), V(m)]) => self.long_carry(name, d, n, m),
            ("histseg", &[V(n), V(m)]) => self.copy(to, self.equal_in_segment(n, m, |count| count), self.vl),
            ("histcnt", &[P(governing), V(n), V(m)]) => {
                let (lanes, n, m, counts) =
                    (self.governed(d.size, Some(governing)), self.z(n), self.z(m), self.scratch(self.vl));
                self.run(move |cpu| {
                    for lane in 0..lanes.count {
                        let equal =
                            |other| cpu.vectors.lane(m, lanes.size, other) == cpu.vectors.lane(n, lanes.size, lane);
                        let count = (0..=lane).filter(|&other| lanes.is_active(cpu, other) && equal(other)).count();
                        cpu.vectors.set_lane(
                            counts,
                            lanes.size,
                            lane,
                            if lanes.is_active(cpu, lane) { count as u64 } else { 0 },
                        );
                    }
                });
                self.copy(to, counts, self.vl);
            }
            ("fexpa", &[V(n)]) => {
                let index_bits = if d.size == Size::H { 5 } else { 6 };
                let table: Vec<u64> =
                    (0..1 << index_bits).map(|index| root_of_two(index, index_bits, format)).collect();
                lanes.each(self, to, &[self.z(n).into()], move |_, [n, ..]| {
                    n >> index_bits << format.fraction_bits() & format.infinity() | table[n as usize % table.len()]
                });
            }
            ("ftssel", &[V(n), V(m)]) => {
                let one = format.encode(1.0);
                lanes.each(self, to, &both(n, m), move |_, [n, m, _]| {
                    (if m & 1 == 1 { one } else { n }) ^ (sign * (m >> 1 & 1))
                });
            }
            ("ftsmul", &[V(n), V(m)]) => lanes.each(self, to, &both(n, m), move |env, [n, m, _]| {
                let square = FloatOp::Mul.on(format).apply(env, [n; 3]);
                if square & (sign - 1) > format.infinity() { square } else { square | (sign * (m & 1)) }
            }),
            ("ftmad", &[V(n), V(m), Imm(term, _)]) => lanes.each(self, to, &both(n, m), move |env, [n, m, _]| {
                let coefficient = series(format)[usize::from(m & sign != 0)].get(term as usize).copied().unwrap_or(0);
                FloatOp::MUL_ADD.on(format).apply(env, [coefficient, n, m & !sign])
            }),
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

    /// For each lane of `n`, a function of how many lanes in the same 128-bit segment of `m` equal it.
    fn equal_in_segment(&self, n: Vector, m: Vector, result: fn(u64) -> u64) -> Loc {
        let (lanes, n, m, to) = (self.lanes(n), self.z(n), self.z(m), self.scratch(self.vl));
        self.run(move |cpu| {
            for lane in 0..lanes.count {
                let (wanted, segment) =
                    (cpu.vectors.lane(n, lanes.size, lane), m + lane * lanes.size.bytes() / 16 * 16);
                let count = match lanes.size {
                    Size::B => cpu
                        .vectors
                        .read::<[u8; 16]>(segment)
                        .map(|other| u8::from(other == wanted as u8))
                        .iter()
                        .sum::<u8>(),
                    _ => {
                        cpu.vectors.read::<[u16; 8]>(segment).map(|other| u8::from(other == wanted as u16)).iter().sum()
                    }
                };
                cpu.vectors.set_lane(to, lanes.size, lane, result(count.into()));
            }
        });
        to
    }

    pub fn matches(&self, name: &str, n: Vector, m: Vector) -> Loc {
        let found: fn(u64) -> u64 = |count| if count > 0 { u64::MAX } else { 0 };
        self.equal_in_segment(n, m, if name == "match" { found } else { |count| if count == 0 { u64::MAX } else { 0 } })
    }
}
