use super::*;

/// Favours the edges of the exponent range and short fractions, where rounding and exactness go wrong.
fn operand(random: &mut fastrand::Rng, format: Format) -> u64 {
    let top = 2 * format.bias() as u64 + 1;
    let exponents = [0, 1, top, top - 1, top / 2, top / 2 + random.u64(..8), random.u64(..=top), random.u64(..60)];
    let fraction = [0, u64::MAX, random.u64(..), random.u64(..) << (format.fraction_bits() - 3)];
    format.sign(random.bool())
        | (random.choice(exponents).unwrap().min(top)) << format.fraction_bits()
        | random.choice(fraction).unwrap() & format.fraction_mask()
}

const ARITHMETIC: [FloatOp; 7] =
    [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div, FloatOp::Sqrt, FloatOp::MUL_ADD, FloatOp::MUL_SUB];

#[test]
fn software_rounds_as_the_host_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100_000 {
        let operands = [(); 3].map(|()| operand(&mut random, Format::Double));
        let [a, b, c] = operands.map(f64::from_bits);
        let expected = [a + b, a - b, a * b, a / b, a.sqrt(), b.mul_add(c, a), (-b).mul_add(c, a)];
        for (op, expected) in ARITHMETIC.into_iter().zip(expected) {
            let got = f64::from_bits(op.on(Format::Double).apply_in_software(&mut Env(0), operands));
            assert!(got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan()), "{op:?} {operands:x?}");
        }
    }
}

fn any_operation(random: &mut fastrand::Rng) -> Float {
    use Rounding::*;
    let formats = [Format::Half, Format::BFloat, Format::Single, Format::Double];
    let (size, signed) = (Size::from_log2(random.u32(..4)), random.bool());
    let fraction_bits = random.u8(..=size.bits() as u8) * u8::from(random.bool());
    let others = [
        FloatOp::Min,
        FloatOp::Classify,
        FloatOp::MaxNumber,
        FloatOp::LESS_OR_EQUAL,
        FloatOp::NOT_EQUAL,
        FloatOp::ReciprocalStep,
        FloatOp::ReciprocalSqrtStep,
        FloatOp::Round { exact: signed },
        FloatOp::RoundInto(size.max(Size::S)),
        FloatOp::Scale,
        FloatOp::LogB,
        FloatOp::ReciprocalExponent,
        FloatOp::ReciprocalEstimate(7 + u8::from(signed)),
        FloatOp::ReciprocalSqrtEstimate(7 + u8::from(signed)),
        FloatOp::Convert(random.choice(formats).unwrap()),
        FloatOp::ToInt { size, signed, fraction_bits },
        FloatOp::FromInt { size, signed, fraction_bits },
    ];
    let op = if random.bool() { random.choice(ARITHMETIC) } else { random.choice(others) }.unwrap();
    let special = if let FloatOp::Convert(_) = op { Odd } else { NearestAway };
    let rounding = random.choice([NearestEven, Up, Down, TowardZero, special]).filter(|_| random.bool());
    op.on(random.choice(formats).unwrap()).rounded(rounding)
}

#[test]
fn the_host_path_changes_no_bit_and_no_flag() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2_000_000 {
        let float = any_operation(&mut random);
        let operands = [(); 3].map(|()| operand(&mut random, float.format));
        let controls = random.u64(..) & random.u64(..) & random.u64(..) & (0xfc8 << 16);
        let [fast, mut soft] = [Env(random.u64(..) & (Env::FLAGS | Env::RISCV) | controls); 2];
        let width = match float.op {
            FloatOp::Convert(format) => format.size(),
            FloatOp::ToInt { size, .. } => size,
            _ => float.format.size(),
        };
        let Some(on_host) = shortcut::try_apply(float, fast, operands) else { continue };
        let results = [on_host, float.apply_in_software(&mut soft, operands)];
        assert_eq!((results[0] & width.ones(), fast), (results[1] & width.ones(), soft), "{float:?} {operands:x?}");
    }
}

/// Terms of like size and few bits cancel, tie and lose their last bit far more often than random ones.
#[test]
fn the_host_path_rounds_ordinary_numbers_in_every_direction() {
    use Rounding::*;
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500_000 {
        let format = random.choice([Format::BFloat, Format::Single, Format::Double]).unwrap();
        let (width, rounding) = (format.fraction_bits(), random.choice([Up, Down, TowardZero, NearestAway]));
        let operands = [(); 3].map(|()| {
            let fraction = (0..3).fold(0u64, |bits, _| bits ^ ((1 << random.u32(..=width)) - random.u64(..2)));
            let exponent = format.bias() + random.i32(-3..3) * random.i32(0..width as i32 / 2);
            format.sign(random.bool()) | (exponent as u64) << width | fraction & format.fraction_mask()
        });
        let float = random.choice(ARITHMETIC).unwrap().on(format).rounded(rounding);
        let expected = float.apply_in_software(&mut Env(0), operands);
        let on_host = shortcut::try_apply(float, Env(Env::INEXACT), operands);
        let is_zero_or_nan = expected & format.infinity() == 0 || expected == format.default_nan();
        assert!(on_host == Some(expected) || on_host.is_none() && is_zero_or_nan, "{float:?} {operands:x?}");
    }
}

/// Against the integer arithmetic of Arm's RecipEstimate and RecipSqrtEstimate, which the host's rounding must not upset.
#[test]
fn every_entry_of_arms_estimates_is_as_specified() {
    for x in 256..512 {
        assert_eq!(unsigned_reciprocal_estimate(x << 23) >> 23, ((1 << 19) / (2 * x + 1)).div_ceil(2), "{x}");
    }
    for x in 128..512u32 {
        let middle = if x < 256 { 2 * x + 1 } else { 2 * (x | 1) };
        let root = (512..).find(|root| middle * (root + 1) * (root + 1) >= 1 << 28).unwrap();
        assert_eq!(unsigned_reciprocal_sqrt_estimate(x << 23) >> 23, root.div_ceil(2), "{x}");
    }
}

#[test]
fn arm_detects_tininess_before_rounding_and_riscv_after() {
    // (1 - 2^-25) * 2^-126 rounds up to the smallest normal single.
    let just_below = (1.0 - 0.5f64.powi(25)) * f64::from(f32::MIN_POSITIVE);
    for (flavour, flags) in [(0, Env::INEXACT | Env::UNDERFLOW), (Env::RISCV, Env::INEXACT)] {
        let mut env = Env(flavour);
        let narrowed = FloatOp::Convert(Format::Single).on(Format::Double).apply(&mut env, [just_below.to_bits(); 3]);
        assert_eq!((narrowed, env.0 & Env::FLAGS), (f32::MIN_POSITIVE.to_bits().into(), flags));
    }
}
