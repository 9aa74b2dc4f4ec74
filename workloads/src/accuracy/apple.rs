//! Published measurements of Apple's M4 and M5.

use super::kernel::Kernel;
use super::{Point, Role, Series, Unit};

const M4_GHZ: f64 = 3.9;
/// What rerail estimates for its loaded machine.
const M5_MAX_GHZ: f64 = 3.18;
/// Not recorded: the clock at which the empty call takes the 38 cycles that it takes there.
const M5_PRO_GHZ: f64 = 4.26;

fn single(name: &str, role: Role, unit: Unit, published: f64, kernel: Kernel) -> Series {
    Series::new(name, role, unit, [Point::new(published, kernel)])
}

fn streaming(body: String) -> Kernel {
    Kernel { before: "smstart; ptrue p0.b; ptrue pn8.b; mov w8, #0".into(), body, after: "smstop".into() }
}

fn repeated(count: usize, instruction: impl Fn(usize) -> String) -> String {
    (0..count).map(instruction).collect::<Vec<_>>().join("; ")
}

/// A name, an instruction in which `#` is the accumulator, its operations, and GOPS at 1, 2 and 4 accumulators.
#[rustfmt::skip]
const RATES: [(&str, &str, f64, [f64; 3]); 10] = [
    ("FMOPA f32",         "fmopa za#.s, p0/m, p0/m, z8.s, z9.s",        512.0,  [500.0, 1001.0, 1995.0]),
    ("FMOPA f64",         "fmopa za#.d, p0/m, p0/m, z8.d, z9.d",        128.0,  [125.0, 250.0, 499.0]),
    ("FMOPA f16 to f32",  "fmopa za#.s, p0/m, p0/m, z8.h, z9.h",        1024.0, [502.0, 1004.0, 2004.0]),
    ("BFMOPA",            "bfmopa za#.s, p0/m, p0/m, z8.h, z9.h",       1024.0, [501.0, 1003.0, 2004.0]),
    ("SMOPA i8 to i32",   "smopa za#.s, p0/m, p0/m, z8.b, z9.b",        2048.0, [2003.0, 4007.0, 4007.0]),
    ("SMOPA i16 to i32",  "smopa za#.s, p0/m, p0/m, z8.h, z9.h",        1024.0, [1003.0, 2005.0, 2001.0]),
    ("SMOPA i16 to i64",  "smopa za#.d, p0/m, p0/m, z8.h, z9.h",        512.0,  [501.0, 1002.0, 1996.0]),
    ("FMLA into Z",       "fmla z#.s, p0/m, z8.s, z9.s",                32.0,   [15.7, 31.4, 31.4]),
    ("FMLA into ZA, x2",  "fmla za.s[w8, #, vgx2], {z8.s-z9.s}, z0.s",  64.0,   [62.7, 125.0, 249.0]),
    ("FMLA into ZA, x4",  "fmla za.s[w8, #, vgx4], {z8.s-z11.s}, z0.s", 128.0,  [125.0, 250.0, 251.0]),
];

fn rate(instruction: &str, operations: f64, accumulators: usize, published: f64) -> Point {
    let body = repeated(accumulators, |number| instruction.replace('#', &number.to_string()));
    Point::new(published, streaming(body)).per_round(operations * accumulators as f64)
}

fn accesses(mnemonic: &str, registers: usize, count: usize, published: f64) -> Point {
    let predicate =
        format!("{}{}", if registers > 1 { "pn8" } else { "p0" }, if mnemonic == "ld1w" { "/z" } else { "" });
    let access = |index: usize| {
        let (first, offset) = (index * registers, index * registers % 8);
        let list =
            if registers > 1 { format!("z{first}.s-z{}.s", first + registers - 1) } else { format!("z{first}.s") };
        format!("{mnemonic} {{{list}}}, {predicate}, [x20, #{offset}, mul vl]")
    };
    Point::new(published, streaming(repeated(count, access))).per_round((64 * registers * count) as f64)
}

pub fn m4() -> Vec<Series> {
    use Role::*;
    let (time, gops, bandwidth) = (Unit::Nanoseconds(M4_GHZ), Unit::Giga("GOPS", M4_GHZ), Unit::Giga("GB/s", M4_GHZ));
    let norm = Kernel::of("mov x0, x20; mov x1, x21; mov x2, #1; bl rms_norm");
    let mut all = vec![
        single("Empty loop [MLC]", Fitted, time, 0.254, Kernel::of("")),
        single("`smstart; smstop` loop [MLC]", Predicted, time, 9.289, Kernel::of("smstart; smstop")),
        single("`smstart sm; smstop sm` loop [MLC]", Fitted, time, 9.292, Kernel::of("smstart sm; smstop sm")),
        single("RMSNorm, M = N = 1 [MLC]", Fitted, time, 45.8, norm),
    ];
    all.extend(RATES.map(|(name, instruction, operations, published)| {
        let points =
            [1, 2, 4].into_iter().zip(published).map(|(count, gops)| rate(instruction, operations, count, gops));
        Series::new(&format!("{name}; 1, 2, 4 accumulators [m4-sme]"), Fitted, gops, points)
    }));
    let step = |n| format!("ld1w {{z{n}.s}}, p0/z, [x20]; fadd z{n}.s, z{n}.s, z8.s; st1w {{z{n}.s}}, p0, [x21]");
    let scale_add = Point::new(116.0 * 1.073_741_824, streaming(repeated(4, step))).per_round(512.0);
    let two_tiles =
        "ld1w {z8.s-z11.s}, pn8/z, [x20]; fmopa za0.s, p0/m, p0/m, z8.s, z9.s; fmopa za1.s, p0/m, p0/m, z10.s, z11.s";
    let fed = Point::new(252.0, streaming(two_tiles.into())).per_round(256.0);
    let wide_loads = [874.0, 976.0, 992.0, 978.0].map(|rate| accesses("ld1w", 4, 4, rate));
    let loads = [391.0, 445.0, 465.0, 440.0].map(|rate| accesses("ld1w", 1, 16, rate));
    let unrolled = [(1, 245.0), (2, 440.0), (8, 320.0)].map(|(count, rate)| accesses("ld1w", 1, count, rate));
    all.extend([
        Series::new("FMOPA f32; 3 tiles [MTGEMM]", Predicted, gops, [rate(RATES[0].1, 512.0, 3, 1506.0)]),
        Series::new("LD1W x4; 64 KB, 256 KB, 1 MB, 4 MB [MTGEMM]", Fitted, bandwidth, wide_loads),
        Series::new("LD1W; the same sizes [MTGEMM]", Fitted, bandwidth, loads),
        Series::new("Z load; unrolled 1, 2, 4-16 times [m4-sme]", Fitted, bandwidth, unrolled),
        Series::new("Z store [m4-sme]", Fitted, bandwidth, [accesses("st1w", 1, 8, 207.0)]),
        Series::new("Load, add and store [MLC]", Fitted, bandwidth, [scale_add]),
        Series::new("LD1W x4 into two FMOPAs [MTGEMM]", Fitted, bandwidth, [fed]),
    ]);
    all
}

pub fn m5() -> Vec<Series> {
    use Role::*;
    let (max, pro) = (Unit::Nanoseconds(M5_MAX_GHZ), Unit::Nanoseconds(M5_PRO_GHZ));
    let call = |name: &str| Kernel::of(format!("bl {name}"));
    let batch = |then_sum: bool, published: [f64; 7]| {
        [0, 1, 16, 64, 256, 1024, 4096].into_iter().zip(published).map(move |(lanes, time)| {
            let call = |name| format!("mov x0, x20; mov x1, x21; mov x2, #{lanes}; bl {name}; ");
            Point::new(time, Kernel::of(call("fixed_multiply") + &if then_sum { call("sum") } else { String::new() }))
        })
    };
    let blocks =
        [(4, 44.8), (16, 48.2), (64, 63.1), (128, 79.1), (256, 141.4), (512, 191.0), (1024, 362.0), (4096, 1333.3)]
            .map(|(count, time)| {
                Point::new(time, Kernel::of(format!("mov x0, x20; mov x1, #{count}; bl outer_products")))
            });
    let (alone, summed) =
        ([8.9, 32.7, 34.6, 51.6, 129.6, 440.6, 1655.7], [9.0, 75.5, 87.4, 114.5, 232.4, 895.8, 2516.4]);
    vec![
        single("Plain call [rerail]", Fitted, max, 0.63, call("plain")),
        single("Call of an SM pair [rerail]", Predicted, max, 11.64, call("locally_streaming")),
        single("Call of an SM and ZA pair [rerail]", Predicted, max, 11.64, call("both_switched")),
        single("Locally streaming call [rerail]", Fitted, max, 11.95, call("locally_streaming")),
        single("New ZA, zeroed [rerail]", Fitted, max, 7.55, call("zeroes_za")),
        single("Locally streaming with new ZA [rerail]", Predicted, max, 19.5, call("streams_and_zeroes_za")),
        Series::new("A call of 4, 16, 64, 128, 256, 512, 1024, 4096 BMOPAs [rerail]", Predicted, max, blocks),
        Series::new("fixMulBatch; n = 0, 1, 16, 64, 256, 1024, 4096 [fixed]", Fitted, pro, batch(false, alone)),
        Series::new("The same, and the caller reads the output [fixed]", Fitted, pro, batch(true, summed)),
    ]
}
