//! Comparisons, minima and classes in software.

use std::cmp::Ordering;

use super::format::{Context, Kind, Number};
use super::{Env, Orders};

impl Orders {
    pub fn nzcv(self) -> u64 {
        match self {
            Orders::LESS => 0b1000,
            Orders::EQUAL => 0b0110,
            Orders::GREATER => 0b0010,
            _ => 0b0011,
        }
    }
}

impl Context {
    /// An integer that sorts as the value does, with -0 below +0.
    #[inline(always)]
    fn rank(&self, bits: u64, number: Number) -> i64 {
        let magnitude = if number.kind == Kind::Zero { 0 } else { (bits & (self.format.sign(true) - 1)) as i64 };
        if number.negative { !magnitude } else { magnitude }
    }

    #[inline(always)]
    pub fn order(&mut self, a_bits: u64, b_bits: u64, signaling: bool) -> Orders {
        let (a, b) = (self.unpack(a_bits), self.unpack(b_bits));
        if self.propagate_nan([a, b]).is_some() {
            self.flags |= if signaling { Env::INVALID } else { 0 };
            return Orders::UNORDERED;
        }
        match self.rank(a_bits, a).cmp(&self.rank(b_bits, b)) {
            _ if a.kind == Kind::Zero && b.kind == Kind::Zero => Orders::EQUAL,
            Ordering::Less => Orders::LESS,
            Ordering::Equal => Orders::EQUAL,
            Ordering::Greater => Orders::GREATER,
        }
    }

    #[inline(always)]
    pub fn extreme(&mut self, a_bits: u64, b_bits: u64, maximum: bool, prefer_number: bool) -> u64 {
        let (a, b) = (self.unpack(a_bits), self.unpack(b_bits));
        if let Some(nan) = self.propagate_nan([a, b]) {
            let other = if a.is_nan() { b } else { a };
            let forgiven = self.env.has(Env::RISCV) || self.flags & Env::INVALID == 0;
            return if prefer_number && forgiven && !other.is_nan() { self.pack(other) } else { nan };
        }
        self.pack(if (self.rank(a_bits, a) > self.rank(b_bits, b)) == maximum { a } else { b })
    }

    #[inline(always)]
    pub fn classify(&mut self, bits: u64) -> u64 {
        let number = self.unpack(bits);
        let distance_from_zero = match number.kind {
            Kind::SignalingNan => return 1 << 8,
            Kind::QuietNan => return 1 << 9,
            Kind::Zero => 0,
            Kind::Finite if bits & self.format.infinity() == 0 => 1,
            Kind::Finite => 2,
            Kind::Infinite => 3,
        };
        if number.negative { 8 >> distance_from_zero } else { 16 << distance_from_zero }
    }

    #[inline(always)]
    pub fn log_b(&mut self, bits: u64) -> u64 {
        let number = self.unpack(bits);
        match number.kind {
            Kind::Finite => i64::from(number.exponent) as u64,
            Kind::Infinite => self.format.sign(true) - 1,
            _ => {
                self.flags |= Env::INVALID;
                self.format.sign(true)
            }
        }
    }
}
