//! The measurements of rvv-bench, in cycles.

use super::kernel::Kernel;
use super::{Point, Role, Series, Unit};

pub const CHIPS: [&str; 4] = ["spacemit-x60", "spacemit-x100", "xuantie-c908", "sifive-x280"];
const LMULS: [usize; 4] = [1, 2, 4, 8];
const UNROLLED: usize = 32;

/// At LMUL 1, 2, 4 and 8, or empty where nothing is published.
type ByLmul = &'static [f64];
const SINGLE: ByLmul = &[1.0, 2.0, 4.0, 8.0];
const DOUBLE: ByLmul = &[2.0, 4.0, 8.0, 16.0];
const C908_SINGLE: ByLmul = &[1.0, 2.0, 4.0, 8.1];
const C908_DOUBLE: ByLmul = &[2.0, 4.0, 8.1, 16.4];
const X280_PLAIN: ByLmul = &[2.1, 4.1, 8.1, 16.1];
const X280_REDUCTION: ByLmul = &[29.0, 37.0, 45.0, 53.0];

/// An instruction, in which `#` is the destination and `*` is LMUL, and its reciprocal throughput on each chip at e32.
#[rustfmt::skip]
const THROUGHPUTS: [(&str, [ByLmul; 4]); 11] = [
    ("vadd.vv v#, v16, v24",      [SINGLE, SINGLE, C908_SINGLE, X280_PLAIN]),
    ("vsll.vv v#, v16, v24",      [DOUBLE, DOUBLE, C908_DOUBLE, X280_PLAIN]),
    ("vfmacc.vv v#, v16, v24",    [&[], SINGLE, C908_SINGLE, X280_PLAIN]),
    ("vrgather.vv v#, v16, v24",  [&[4.0, 16.0, 64.0, 256.0], &[2.0, 8.0, 32.0, 128.0], &[4.0, 16.0, 66.0, 262.0], &[20.0, 36.0, 68.0, 132.0]]),
    ("vredsum.vs v#, v16, v24",   [&[2.0, 4.0, 9.5, 35.0], &[1.0, 2.0, 5.5, 19.0], &[1.0, 2.0, 5.5, 20.0], X280_REDUCTION]),
    ("vfredusum.vs v#, v16, v24", [&[], &[6.5, 11.0, 17.0, 54.0], &[5.0, 8.1, 14.0, 52.0], X280_REDUCTION]),
    ("vfredosum.vs v#, v16, v24", [&[], &[11.0, 23.0, 48.0, 192.0], &[5.0, 11.0, 25.0, 98.0], &[91.0, 188.0, 380.0, 764.0]]),
    ("vle32.v v#, (s2)",          [&[2.45, 4.35, 8.6, 16.5], &[1.37, 2.81, 5.9, 12.5], &[], &[]]),
    ("vse32.v v#, (s2)",          [&[2.75, 4.76, 8.5, 19.7], &[2.6, 4.4, 9.8, 18.1], &[], &[]]),
    ("vmv*r.v v#, v16",           [DOUBLE, SINGLE, C908_DOUBLE, X280_PLAIN]),
    ("vmv.x.s t0, v#",            [&[2.0, 2.0, 3.0, 6.0], &[6.0; 4], &[2.0, 2.0, 3.0, 6.0], &[3.1, 3.1, 5.6, 11.0]]),
];

const SIZES: [[u32; 3]; 4] = [[1, 1052, 3976], [1, 1037, 3993], [1, 1033, 4197], [1, 1156, 3671]];

/// A function, and its cycles on each chip at that chip's three sizes. They include the cost of reading the timer.
#[rustfmt::skip]
const CALLS: [(&str, [[f64; 3]; 4]); 6] = [
    ("memcpy_m1", [[24., 292., 1019.], [28., 209., 719.], [223., 731., 2331.], [4554., 4701., 5101.]]),
    ("memcpy_m2", [[26., 250., 891.],  [30., 142., 435.], [220., 601., 1804.], [4558., 4675., 4961.]]),
    ("memcpy_m4", [[34., 245., 838.],  [34., 142., 433.], [227., 558., 1570.], [4552., 4647., 4866.]]),
    ("memcpy_m8", [[50., 245., 798.],  [49., 176., 520.], [245., 552., 1477.], [4529., 4619., 4801.]]),
    ("memset_m1", [[24., 225., 769.],  [27., 129., 399.], [224., 601., 1805.], [4556., 4687., 4990.]]),
    ("memset_m8", [[38., 115., 326.],  [41., 109., 296.], [231., 371., 781.],  [4572., 4633., 4762.]]),
];

/// The cycles that 64 more bytes take, from about 1,000 bytes to about 4,000.
const UTF8_COUNT: [ByLmul; 4] =
    [&[34.3, 19.1, 12.7, 9.1], &[27.8, 16.1, 10.0, 6.7], &[68.1, 37.9, 24.7, 17.9], &[24.9, 13.1, 7.8, 6.2]];

fn independent(instruction: &str, lmul: usize) -> Kernel {
    let one = |index: usize| instruction.replace('#', &(index * lmul % 16).to_string()).replace('*', &lmul.to_string());
    let body = (0..UNROLLED).map(one).collect::<Vec<_>>().join("; ");
    Kernel { before: format!("vsetvli t0, zero, e32, m{lmul}, ta, ma"), ..Kernel::of(body) }
}

fn call(function: &str, bytes: u32) -> Kernel {
    Kernel::of(format!("mv a0, s2; mv a1, s3; li a2, {bytes}; call {function}"))
}

/// `chip` is an index into [`CHIPS`].
pub fn series(chip: usize) -> Vec<Series> {
    let (mut all, sizes) = (Vec::new(), SIZES[chip]);
    for (instruction, published) in THROUGHPUTS.iter().filter(|(_, published)| !published[chip].is_empty()) {
        let point = |(lmul, &cycles)| Point::new(cycles, independent(instruction, lmul)).per_round(UNROLLED as f64);
        let name =
            format!("`{}`; LMUL 1, 2, 4, 8", instruction.split(' ').next().unwrap_or_default().replace('*', "N"));
        all.push(Series::new(&name, Role::Fitted, Unit::Cycles, LMULS.into_iter().zip(published[chip]).map(point)));
    }
    for (function, published) in CALLS {
        let step = |to: usize| {
            let cycles = published[chip][to] - published[chip][to - 1];
            Point::new(cycles, call(function, sizes[to])).less(call(function, sizes[to - 1]))
        };
        let name = format!("{}; {} to {} bytes, then to {}", function.replace('_', " "), sizes[0], sizes[1], sizes[2]);
        all.push(Series::new(&name, Role::Fitted, Unit::Cycles, [1, 2].map(step)));
    }
    let count = |(lmul, &cycles)| {
        let function = format!("utf8_count_m{lmul}");
        Point::new(cycles, call(&function, 4096)).less(call(&function, 1024)).per_round(48.0)
    };
    let role = if CHIPS[chip] == "sifive-x280" { Role::Predicted } else { Role::Fitted };
    let points = LMULS.into_iter().zip(UTF8_COUNT[chip]).map(count);
    all.push(Series::new("utf8_count, each 64 bytes; LMUL 1, 2, 4, 8", role, Unit::Cycles, points));
    all
}
