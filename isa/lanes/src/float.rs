//! Floating-point operations: a chunk at a time on the host, and lane by lane in software when that will not do.

use std::hint::select_unpredictable as select;

use fearless_simd::Simd;
use isa_core::float::host::{self, Attempt};
use isa_core::float::shortcut::{self, Shortcut, Visitor};
use isa_core::float::{Direction, Env, Float, FloatOp, Format, HostGate, Routine, dot_of_halves};
use isa_core::{Builder, CHUNK, Chunk, Cpu, InlineOp, Kernel, Lane, Loc, Reg, Size};

use crate::active::{and, any_active, blend, prefix, top_bits};
use crate::bfloat::bfloat_dot;
use crate::map::{ChunkOp, Controls, Map};
use crate::{Bits, Lanes, Source, with_size};

struct HostFirst<F> {
    attempt: F,
    gate: HostGate,
    software: Software,
}

impl<F> HostFirst<F> {
    /// The host's results, and the lanes that `will_do` rejects or that flushing to zero would change.
    #[inline(always)]
    fn lanes<T: Lane>(
        &self,
        [a, b, c]: &[Chunk; 3],
        Controls { direction, flushes, .. }: Controls,
        will_do: impl Fn(Attempt<T>) -> bool,
    ) -> (Chunk, Chunk)
    where
        F: Shortcut<T>,
    {
        let mut rejected: T::Chunk = bytemuck::Zeroable::zeroed();
        let values = T::chunk(
            #[inline(always)]
            |index| {
                let attempt = (self.attempt)(T::of(a, index), T::of(b, index), T::of(c, index), direction);
                rejected.as_mut()[index] = T::mask(!will_do(attempt));
                attempt.value
            },
        );
        let rejected = bytemuck::cast(rejected);
        if !flushes {
            return (values, rejected);
        }
        let denormal = T::chunk(
            #[inline(always)]
            |index| {
                let operands = [T::of(a, index), T::of(b, index), T::of(c, index)];
                T::mask(self.gate.meets_denormal(operands, T::of(&values, index)))
            },
        );
        (values, blend(rejected, rejected, denormal))
    }
}

impl<T: Lane, F: Shortcut<T>> ChunkOp<T> for HostFirst<F> {
    #[inline(always)]
    fn gate(&self) -> Option<&HostGate> {
        Some(&self.gate)
    }

    #[inline(always)]
    fn apply_quickly<S: Simd>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        operands: [Chunk; 3],
        _: u64,
        controls: Controls,
    ) -> Option<Chunk> {
        let (values, unusual) =
            self.lanes(&operands, controls, |lane| select(controls.needs_exact, lane.exact, lane.usual));
        if any_active(simd, unusual, None) {
            cpu.oddities.extreme_results |= !controls.needs_exact;
            return None;
        }
        Some(values)
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, cpu: &mut Cpu, operands: [Chunk; 3], _: u64, partial: Option<Chunk>) -> Chunk {
        let (env, gate) = (Env(cpu[Reg::FLOAT_ENV]), &self.gate);
        if !gate.allows_attempt(env) {
            return ChunkOp::<T>::apply(&self.software, simd, cpu, operands, 0, partial);
        }
        let controls = Controls::new(gate, env);
        let will_do = |lane: Attempt<T>| lane.exact | lane.usual & !controls.needs_exact;
        // Each arm is compiled for its own case.
        let (values, wrong) = match controls.direction {
            None => self.lanes(&operands, Controls { direction: None, ..controls }, will_do),
            Some(_) => self.lanes(&operands, controls, will_do),
        };
        let mut wrong = top_bits(simd, partial.map_or(wrong, |active| and(active, wrong)));
        if wrong != 0
            && let Some(tolerates) = gate.tolerance(env)
        {
            let tolerated = T::chunk(
                #[inline(always)]
                |index| T::mask(tolerates(T::of(&operands[0], index), T::of(&values, index))),
            );
            wrong &= !top_bits(simd, tolerated);
        }
        if wrong == 0 { values } else { self.software.mend::<T>(cpu, &operands, values, wrong) }
    }
}

/// Computes the active lanes one at a time.
#[derive(Clone, Copy)]
struct Software(Float, Routine);

impl Software {
    fn new(float: Float) -> Software {
        Software(float, float.routine())
    }

    /// Replaces the lanes of `values` that have a bit for their lowest byte in `wanted`.
    #[inline(never)]
    fn mend<T: Lane>(self, cpu: &mut Cpu, [a, b, c]: &[Chunk; 3], values: Chunk, wanted: u64) -> Chunk {
        let (Software(float, routine), env) = (self, Env::of(&mut cpu[Reg::FLOAT_ENV]));
        let mut values: T::Chunk = bytemuck::cast(values);
        let mut left = wanted & Bits { at: Loc(0), spacing: T::SIZE }.word_pattern();
        while left != 0 {
            let index = left.trailing_zeros() as usize % CHUNK / size_of::<T>();
            let [a, b, c] = [a, b, c].map(|operand| T::of(operand, index).extend());
            values.as_mut()[index] = T::wrap(routine(float, env, a, b, c));
            left &= left - 1;
        }
        bytemuck::cast(values)
    }
}

impl<T: Lane> ChunkOp<T> for Software {
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, cpu: &mut Cpu, operands: [Chunk; 3], _: u64, partial: Option<Chunk>) -> Chunk {
        self.mend::<T>(cpu, &operands, operands[0], top_bits(simd, partial.unwrap_or(prefix(CHUNK))))
    }

    #[inline(always)]
    fn apply_quickly<S: Simd>(&self, _: S, _: &mut Cpu, _: [Chunk; 3], _: u64, _: Controls) -> Option<Chunk> {
        None
    }
}

struct KernelFor(Map, Float);

impl Visitor for KernelFor {
    type Output = Option<Kernel>;

    fn visit<T: Lane>(self, attempt: impl Shortcut<T>) -> Option<Kernel> {
        let KernelFor(map, float) = self;
        let op = HostFirst { attempt, gate: HostGate::new(float), software: Software::new(float) };
        (T::SIZE == map.extent.lanes.size).then(|| map.kernel(op))
    }
}

impl Map {
    /// `None` if the host has no shortcut for the operation.
    pub fn float_kernel(self, float: Float) -> Option<Kernel> {
        shortcut::find(float, KernelFor(self, float)).flatten()
    }

    pub fn half_dot_kernel(self, silent: bool) -> Kernel {
        let add = Float { silent, ..FloatOp::Add.on(Format::Single) };
        let (gate, software) = (HostGate::new(add).of_half_pairs(), Software(add, half_dot));
        self.kernel::<u32>(HostFirst { attempt: host_half_dot, gate, software })
    }
}

impl Lanes {
    /// Operands or results narrower than the lanes lie in their low bits.
    pub fn float(self, b: &Builder, float: Float, to: Loc, sources: &[Source]) {
        if self.count == 1 && self.mask.is_none() && !self.follows_vl {
            let scalar = |&source: &Source| match source {
                Source::Vector(from) => b.lane(from, self.size, 0),
                Source::Scalar(value) => value,
            };
            return b.set_lane(to, self.size, 0, b.float(float, &sources.iter().map(scalar).collect::<Vec<_>>()));
        }
        let map = Map::new(b, self, to, sources);
        match map.float_kernel(float) {
            Some(kernel) => map.emit(b, kernel, Some(InlineOp::Float(float))),
            None => map.emit(b, with_size!(self.size, T => map.kernel::<T>(Software::new(float))), None),
        }
    }

    /// [`Lanes::float`] into scratch space.
    pub fn compute_float(self, b: &Builder, float: Float, sources: &[Source]) -> Loc {
        let to = self.scratch(b);
        self.float(b, float, to, sources);
        to
    }

    /// Adds to each single-precision lane of the first source the dot product of the pairs in the other two.
    pub fn float_dot(self, b: &Builder, pairs: Format, silent: bool, to: Loc, sources: &[Source]) {
        let map = Map::new(b, self, to, sources);
        let kernel = if pairs == Format::BFloat { map.kernel(BFloatDot) } else { map.half_dot_kernel(silent) };
        map.emit(b, kernel, None);
    }
}

struct BFloatDot;

impl ChunkOp<u32> for BFloatDot {
    #[inline(always)]
    fn apply<S: Simd>(&self, _: S, _: &mut Cpu, [sum, a, b]: [Chunk; 3], _: u64, _: Option<Chunk>) -> Chunk {
        u32::chunk(
            #[inline(always)]
            |index| bfloat_dot::<false>(u32::of(&sum, index), u32::of(&a, index), u32::of(&b, index)),
        )
    }
}

#[inline(always)]
fn host_half_dot(sum: u32, a: u32, b: u32, direction: Option<&Direction>) -> Attempt<u32> {
    let product = |shift: u32| host::widen_half((a >> shift) as u16) * host::widen_half((b >> shift) as u16);
    // A product of two halves is exact in single precision.
    let dot = host::add(product(0), product(16), direction);
    let total = host::add(f32::from_bits(sum), dot.value, direction);
    Attempt { exact: total.exact & dot.exact, ..total }.map(f32::to_bits)
}

/// Arm's FPDotAdd: the dot product is rounded, and then the sum.
fn half_dot(add: Float, env: &mut Env, sum: u64, a: u64, b: u64) -> u64 {
    let pair = |bits: u64| [bits & Size::H.ones(), bits >> 16 & Size::H.ones()];
    let dot = dot_of_halves(env, add.silent, pair(a), pair(b));
    add.apply(env, [sum, dot, 0])
}
