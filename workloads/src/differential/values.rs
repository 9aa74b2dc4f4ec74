//! Random register contents that favour the edges: limits, NaNs, denormals, ties and repeated values.

use fastrand::Rng;
use isa::Size;
use isa::float::Format;

const POOL_BYTES: usize = 1 << 17;

pub fn integer(random: &mut Rng, size: Size) -> u64 {
    let value = match random.u8(..8) {
        0 => random.u64(..3),
        1 => size.sign_bit().wrapping_sub(random.u64(..3)).wrapping_add(1),
        2 | 3 => random.u64(..2 * u64::from(size.bits())),
        4 => 1 << random.u32(..size.bits()),
        5 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    (if random.u8(..4) == 0 { value.wrapping_neg() } else { value }) & size.ones()
}

/// Ordinary numbers alone keep the host's fast path in use.
pub fn float(random: &mut Rng, format: Format, is_ordinary: bool) -> u64 {
    let (bias, bits) = (format.bias() as u64, format.fraction_bits());
    let exponent = match random.u8(..if is_ordinary { 1 } else { 10 }) {
        0..=3 => bias - 3 + random.u64(..9),
        4 => random.u64(..2),
        5 => 2 * bias + random.u64(..2),
        6 => (bias + random.u64(..66)).min(2 * bias),
        7 => bias / 2 + random.u64(..2) * bias,
        _ => random.u64(..=2 * bias),
    };
    let fractions = [0, u64::MAX, 1, random.u64(..) << (bits - 3), random.u64(..), random.u64(..)];
    (u64::from(random.bool()) * format.size().sign_bit())
        | (exponent << bits)
        | fractions[random.usize(..6)] & format.fraction_mask()
}

/// Long runs of one kind of element each. A trial takes its registers from them at random places.
pub struct Pools {
    pub integers: Vec<Vec<u8>>,
    /// Half, bfloat, single and double, with their edges and then without.
    pub floats: Vec<Vec<u8>>,
}

fn pool(size: Size, mut element: impl FnMut() -> u64) -> Vec<u8> {
    (0..POOL_BYTES / size.bytes()).flat_map(|_| element().to_le_bytes().into_iter().take(size.bytes())).collect()
}

impl Pools {
    pub fn new() -> Pools {
        let random = &mut Rng::with_seed(0);
        let integers = [Size::B, Size::H, Size::S, Size::D].map(|size| pool(size, || integer(random, size))).into();
        let formats = [Format::Half, Format::BFloat, Format::Single, Format::Double];
        let kinds = [false, true].into_iter().flat_map(|is_ordinary| formats.map(|format| (format, is_ordinary)));
        Pools {
            integers,
            floats: kinds
                .map(|(format, is_ordinary)| pool(format.size(), || float(random, format, is_ordinary)))
                .collect(),
        }
    }

    pub fn choose(&self, random: &mut Rng, is_float: bool) -> &[u8] {
        let kinds = if is_float { &self.floats } else { &self.integers };
        &kinds[random.usize(..kinds.len())]
    }
}

pub fn take<'a>(pool: &'a [u8], random: &mut Rng, bytes: usize) -> &'a [u8] {
    &pool[8 * random.usize(..(pool.len() - bytes) / 8)..][..bytes]
}

/// All, none, a leading run, or any.
pub fn mask(random: &mut Rng, bytes: usize) -> Vec<u8> {
    let (kind, leading) = (random.u8(..8), random.usize(..=8 * bytes));
    let byte = |index: usize| match kind {
        0..=2 => 0xff,
        3 => 0,
        4 => !0xffu8.unbounded_shl(leading.saturating_sub(8 * index) as u32),
        _ => random.u8(..),
    };
    (0..bytes).map(byte).collect()
}
