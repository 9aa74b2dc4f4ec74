//! Folding the active lanes into a scalar.

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u16x16, u32x8};
use isa_core::float::shortcut::{self, Shortcut, Visitor};
use isa_core::float::{Env, Float, Format, HostGate, sum_in_software};
use isa_core::{Builder, Chunk, Cpu, Kernel, Lane, Loc, Reg, SimdKernel, Size, Value};

use crate::active::{Extent, blend};
use crate::{Lanes, with_sign, with_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Of the extended elements, in 64 bits.
    Sum,
    And,
    Or,
    Xor,
    Min,
    Max,
}

/// Totals of type `A` are wider than the elements only for a sum.
struct Fold<T, A, F> {
    extent: Extent,
    from: Loc,
    identity: T,
    combine: F,
    accumulator: PhantomData<A>,
}

impl<T: Lane, A: Lane, F: Fn(A, A) -> A + Send + Sync + 'static> SimdKernel for Fold<T, A, F> {
    type Output = u64;

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) -> u64 {
        let (active, identity) = (self.extent.resolve::<T, S>(simd, cpu), T::chunk(|_| self.identity));
        let mut totals = A::chunk(|_| A::wrap(self.identity.extend()));
        for offset in active.offsets() {
            let chunk = cpu.vectors.read(self.from + offset);
            let chunk = active.partial(cpu, offset).map_or(chunk, |mask| blend(mask, chunk, identity));
            let chunk = sum_neighbours::<T, A, S>(simd, chunk);
            totals = A::chunk(
                #[inline(always)]
                |lane| (self.combine)(A::of(&totals, lane), A::of(&chunk, lane)),
            );
        }
        (1..A::PER_CHUNK).fold(A::of(&totals, 0), |total, lane| (self.combine)(total, A::of(&totals, lane))).extend()
    }
}

/// Adds up the elements that lie in each lane of type `A`. Compilers do not find these shifts by themselves.
#[inline(always)]
fn sum_neighbours<T: Lane, A: Lane, S: Simd>(simd: S, mut chunk: Chunk) -> Chunk {
    macro_rules! sum_halves {
        ($vector:ident, $bits:literal) => {{
            let lanes = $vector::load_array(simd, bytemuck::cast(chunk));
            bytemuck::cast(*((lanes << $bits >> $bits) + (lanes >> $bits)))
        }};
    }
    let is_signed = T::mask(true).extend() == u64::MAX;
    if T::SIZE == Size::B && A::SIZE > Size::B {
        chunk = if is_signed { sum_halves!(i16x16, 8) } else { sum_halves!(u16x16, 8) };
    }
    match (T::SIZE, A::SIZE) {
        (Size::B | Size::H, Size::S) if is_signed => sum_halves!(i32x8, 16),
        (Size::B | Size::H, Size::S) => sum_halves!(u32x8, 16),
        (Size::S, Size::D) => {
            u64::chunk(|lane| T::of(&chunk, 2 * lane).extend().wrapping_add(T::of(&chunk, 2 * lane + 1).extend()))
        }
        _ => chunk,
    }
}

/// Builds a floating-point reduction around the fastest way to combine two elements.
#[derive(Clone, Copy)]
struct FloatFold {
    lanes: Lanes,
    float: Float,
    from: Loc,
    /// Where a tree of pairs keeps its partial results. Without it the order is left to right.
    tree: Option<Loc>,
}

impl FloatFold {
    fn kernel<T: Lane>(self, attempt: impl Shortcut<T>) -> Kernel {
        let FloatFold { lanes, float, from, tree } = self;
        let (extent, gate, routine) = (Extent::new(lanes), HostGate::new(float), float.routine());
        Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, scalar: u64, _| {
                let (mut env, mut total) = (Env(cpu[Reg::FLOAT_ENV]), T::wrap(scalar));
                let (is_plain, is_directed) = (gate.is_plain(env), gate.direction(env).is_some());
                let is_dense = extent.is_dense(cpu);
                if is_plain && is_dense && tree.is_none() && T::SIZE > Size::H {
                    // With no other way to take, the total stays in a host register for numbers.
                    let elements = cpu.vectors.bytes(from, lanes.live_count(cpu) * size_of::<T>());
                    let (mut hoped, mut is_usual) = (total, true);
                    for element in elements.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>) {
                        let host = attempt(hoped, element, element, None);
                        (hoped, is_usual) = (host.value, is_usual & host.usual);
                    }
                    if is_usual {
                        return hoped.extend();
                    }
                }
                let mut combine = |a: T, b: T| {
                    // In a chain, correcting each of the host's results takes longer than the soft-float.
                    if is_directed {
                        return T::wrap(sum_in_software(Format::of(T::SIZE), &mut env, a.extend(), b.extend()));
                    }
                    match attempt(a, b, b, None) {
                        host if is_plain & host.usual || gate.admits(env, [a, b, b], host) => host.value,
                        _ => T::wrap(routine(float, &mut env, a.extend(), b.extend(), 0)),
                    }
                };
                let is_active = |cpu: &Cpu, index| is_dense || lanes.is_active(cpu, index);
                let at = |vector: Loc, index: usize| vector + index * size_of::<T>();
                if let Some(tree) = tree {
                    let mut width = lanes.count.next_power_of_two();
                    for index in 0..width {
                        let active = index < lanes.count && is_active(cpu, index);
                        cpu.vectors
                            .write(at(tree, index), if active { cpu.vectors.read(at(from, index)) } else { total });
                    }
                    while width > 1 {
                        width /= 2;
                        for index in 0..width {
                            let [a, b] = cpu.vectors.read(at(tree, 2 * index));
                            cpu.vectors.write(at(tree, index), combine(a, b));
                        }
                    }
                    total = cpu.vectors.read(tree);
                } else {
                    for index in (0..lanes.live_count(cpu)).filter(|&index| is_active(cpu, index)) {
                        total = combine(total, cpu.vectors.read(at(from, index)));
                    }
                }
                cpu[Reg::FLOAT_ENV] = env.0;
                total.extend()
            },
        )
    }

    fn emit(self, b: &Builder, scalar: Value) -> Value {
        let kernel = shortcut::for_reduction(self.float, self);
        b.call(kernel, scalar, 0)
    }
}

impl Visitor for FloatFold {
    type Output = Kernel;

    fn visit<T: Lane>(self, attempt: impl Shortcut<T>) -> Kernel {
        self.kernel(attempt)
    }
}

impl Lanes {
    /// The result is extended to 64 bits.
    pub fn reduce(self, b: &Builder, reduction: Reduction, from: Loc) -> Value {
        let (extent, size, signed) = (Extent::new(self), self.size, self.signed);
        macro_rules! fold {
            ($T:ty, $A:ty, $identity:expr, $combine:expr) => {
                Kernel::simd(Fold::<$T, $A, _> {
                    extent,
                    from,
                    identity: $identity,
                    combine: $combine,
                    accumulator: PhantomData,
                })
            };
        }
        let kernel = match reduction {
            // Narrow elements cannot overflow 32 bits, which vectorises better.
            Reduction::Sum if size.bytes() <= 2 => with_sign!(size, signed, T => fold!(T, i32, 0, i32::wrapping_add)),
            Reduction::Sum => with_sign!(size, signed, T => fold!(T, u64, 0, u64::wrapping_add)),
            Reduction::And => with_size!(size, T => fold!(T, T, !0, |a: T, b: T| a & b)),
            Reduction::Or => with_size!(size, T => fold!(T, T, 0, |a: T, b: T| a | b)),
            Reduction::Xor => with_size!(size, T => fold!(T, T, 0, |a: T, b: T| a ^ b)),
            Reduction::Min => with_sign!(size, signed, T => fold!(T, T, T::MAX, T::min)),
            Reduction::Max => with_sign!(size, signed, T => fold!(T, T, T::MIN, T::max)),
        };
        b.call(kernel, 0, 0)
    }

    /// Combines `first` and the active elements from left to right. `float` is a sum, a minimum or a maximum.
    pub fn reduce_in_order(self, b: &Builder, float: Float, first: Value, from: Loc) -> Value {
        FloatFold { lanes: self, float, from, tree: None }.emit(b, first)
    }

    /// Combines neighbours, then neighbouring results, as Arm does. Inactive elements count as `identity`.
    pub fn reduce_in_pairs(self, b: &Builder, float: Float, identity: u64, from: Loc) -> Value {
        FloatFold { lanes: self, float, from, tree: Some(b.scratch(2 * self.bytes())) }.emit(b, b.constant(identity))
    }
}
