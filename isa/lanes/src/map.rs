//! The loop that every lane-by-lane operation runs in.

use std::marker::PhantomData;

use fearless_simd::Simd;
use isa_core::float::{Direction, Env, HostGate};
use isa_core::{Builder, CHUNK, Chunk, Cpu, InlineOp, Kernel, Lane, Loc, Operand, Reg, SimdKernel, Size, Value};

use crate::active::{Active, Extent};
use crate::{Lanes, Source};

/// Computes one chunk of results.
pub(crate) trait ChunkOp<T: Lane>: Send + Sync + 'static {
    /// `partial` marks the active bytes, if not all are.
    fn apply<S: Simd>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        operands: [Chunk; 3],
        scalar: u64,
        partial: Option<Chunk>,
    ) -> Chunk;

    /// What decides how a floating-point operation is done.
    #[inline(always)]
    fn gate(&self) -> Option<&HostGate> {
        None
    }

    /// For a chunk of active lanes, in the usual case alone. It must not call out.
    #[inline(always)]
    fn apply_quickly<S: Simd>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        operands: [Chunk; 3],
        scalar: u64,
        _: Controls,
    ) -> Option<Chunk> {
        Some(self.apply(simd, cpu, operands, scalar, None))
    }
}

/// The floating-point controls in force. Code is compiled apart for the cases that matter.
#[derive(Clone, Copy, Default)]
pub(crate) struct Controls {
    pub direction: Option<&'static Direction>,
    pub flushes: bool,
    /// "Inexact" has not been raised yet.
    pub needs_exact: bool,
}

impl Controls {
    #[inline(always)]
    pub fn new(gate: &HostGate, env: Env) -> Controls {
        Controls { direction: gate.direction(env), flushes: env.has(gate.flushes), needs_exact: gate.needs_exact(env) }
    }
}

/// Where the operands and the result of a lane-by-lane operation lie.
#[derive(Clone, Copy)]
pub(crate) struct Map {
    pub extent: Extent,
    to: Loc,
    from: [Loc; 3],
    /// All ones, or zero for an operand that is the same in every chunk.
    moves: [usize; 3],
    operands: [Operand; 3],
    scalar: Option<Value>,
}

impl Map {
    pub fn new(b: &Builder, lanes: Lanes, to: Loc, sources: &[Source]) -> Map {
        let (from, operands) = ([Loc::SCALAR; 3], [Operand::Unused; 3]);
        let mut map = Map { extent: Extent::new(lanes), to, from, moves: [0; 3], operands, scalar: None };
        for (index, &source) in sources.iter().enumerate() {
            let vector = match source {
                Source::Vector(vector) => vector,
                Source::Scalar(value) if map.scalar.is_none() => {
                    (map.scalar, map.operands[index]) = (Some(value), Operand::Scalar);
                    continue;
                }
                Source::Scalar(value) => lanes.splat(b, value),
            };
            (map.from[index], map.moves[index], map.operands[index]) = (vector, usize::MAX, Operand::Vector(vector));
        }
        map
    }

    pub fn kernel<T: Lane>(self, op: impl ChunkOp<T>) -> Kernel {
        let (kernel, lanes) = (MapKernel { map: self, op, lane: PhantomData }, self.extent.lanes);
        let fills_chunks = lanes.count == 1 || matches!(lanes.bytes(), 8 | 16 | 32 | 64);
        let is_short = fills_chunks && lanes.displacement.is_none() && !self.extent.is_long;
        if is_short { Kernel::simd(Short(kernel)) } else { Kernel::simd(kernel) }
    }

    pub fn emit(self, b: &Builder, kernel: Kernel, inline: Option<InlineOp>) {
        let shape = inline.and_then(|op| self.extent.shape(op, self.to, self.operands));
        let [scalar, displacement] = [self.scalar, self.extent.lanes.displacement].map(|x| x.unwrap_or(b.constant(0)));
        b.call(kernel.with_shape(shape), scalar, displacement);
    }
}

struct MapKernel<T, O> {
    map: Map,
    op: O,
    lane: PhantomData<T>,
}

impl Map {
    /// The place of the first chunk of the result, and of each operand.
    #[inline(always)]
    fn starts(&self, displacement: usize) -> (Loc, [usize; 3]) {
        // Of the two halves of the file, ZA is the upper.
        let start = |at: Loc| at.0 as usize + displacement * (at.0 / Loc::ZA.0) as usize;
        (Loc(start(self.to) as u32), [start(self.from[0]), start(self.from[1]), start(self.from[2])])
    }

    #[inline(always)]
    fn places(&self, starts: [usize; 3], offset: usize) -> [Loc; 3] {
        let place = |index: usize| Loc((starts[index] + (offset & self.moves[index])) as u32);
        [place(0), place(1), place(2)]
    }
}

impl<T: Lane, O: ChunkOp<T>> MapKernel<T, O> {
    #[inline(always)]
    fn dispatch<S: Simd, const SHORT: bool>(&self, simd: S, cpu: &mut Cpu, scalar: u64, displacement: usize) {
        cpu.vectors.write(Loc::SCALAR, T::chunk(|_| T::wrap(scalar)));
        // Few x86-64 hosts lack AVX2, and fast paths for them would be a third of this crate's code.
        if const { cfg!(target_arch = "x86_64") && size_of::<S::u8s>() < CHUNK } {
            return self.finish(simd, cpu, scalar, displacement, 0);
        }
        match self.op.gate() {
            Some(gate) if !gate.is_plain(Env(cpu[Reg::FLOAT_ENV])) => {
                self.start_controlled::<S, SHORT>(simd, cpu, scalar, displacement, gate)
            }
            _ => self.start::<S, SHORT>(simd, cpu, scalar, displacement, Controls::default()),
        }
    }

    /// Does the usual case: whole chunks of active lanes. A shorter vector is repeated to fill one.
    #[inline(always)]
    fn start<S: Simd, const SHORT: bool>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        scalar: u64,
        displacement: usize,
        controls: Controls,
    ) {
        let (map, mut offset) = (&self.map, 0);
        if SHORT {
            let active = Active { bytes: map.extent.lanes.count * size_of::<T>(), masked: false };
            while offset > 0 || map.extent.is_whole(cpu) {
                let operands = active.read_repeated::<T>(cpu, map.places(map.starts(0).1, offset));
                let Some(result) = self.op.apply_quickly(simd, cpu, operands, scalar, controls) else { break };
                Active { bytes: active.bytes.min(CHUNK), ..active }.write(cpu, map.to + offset, 0, result);
                offset += CHUNK;
                if offset >= active.bytes {
                    return;
                }
            }
        } else if map.extent.is_dense(cpu) {
            let (bytes, (to, starts)) = (map.extent.lanes.live_count(cpu) * size_of::<T>(), map.starts(displacement));
            while offset + CHUNK <= bytes {
                let [a, b, c] = map.places(starts, offset);
                let operands = [cpu.vectors.read(a), cpu.vectors.read(b), cpu.vectors.read(c)];
                let Some(result) = self.op.apply_quickly(simd, cpu, operands, scalar, controls) else { break };
                cpu.vectors.write(to + offset, result);
                offset += CHUNK;
            }
            if offset == bytes {
                return;
            }
        }
        self.finish(simd, cpu, scalar, displacement, offset);
    }

    #[inline(never)]
    fn start_controlled<S: Simd, const SHORT: bool>(
        &self,
        simd: S,
        cpu: &mut Cpu,
        scalar: u64,
        displacement: usize,
        gate: &HostGate,
    ) {
        let env = Env(cpu[Reg::FLOAT_ENV]);
        let controls = Controls::new(gate, env);
        simd.vectorize(
            #[inline(always)]
            || match controls.direction {
                _ if !gate.allows_attempt(env) => self.finish(simd, cpu, scalar, displacement, 0),
                None => {
                    self.start::<S, SHORT>(simd, cpu, scalar, displacement, Controls { direction: None, ..controls })
                }
                Some(_) if controls.needs_exact => self.finish(simd, cpu, scalar, displacement, 0),
                Some(_) => {
                    self.start::<S, SHORT>(simd, cpu, scalar, displacement, Controls { needs_exact: false, ..controls })
                }
            },
        );
    }

    /// The general loop, from `first` on. It is kept apart so that the usual one needs no stack frame.
    #[inline(never)]
    fn finish<S: Simd>(&self, simd: S, cpu: &mut Cpu, scalar: u64, displacement: usize, first: usize) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (active, (to, starts)) =
                    (self.map.extent.resolve::<T, S>(simd, cpu), self.map.starts(displacement));
                for offset in active.offsets().skip(first / CHUNK) {
                    let [a, b, c] = self.map.places(starts, offset);
                    let operands = [active.read(cpu, a), active.read(cpu, b), active.read(cpu, c)];
                    let result = self.op.apply(simd, cpu, operands, scalar, active.partial(cpu, offset));
                    active.write(cpu, to, offset, result);
                }
            },
        );
    }
}

impl<T: Lane, O: ChunkOp<T>> SimdKernel for MapKernel<T, O> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, scalar: u64, displacement: u64) {
        self.dispatch::<S, false>(simd, cpu, scalar, displacement as usize);
    }
}

/// For vectors that compiled code may have written in pieces, and whose general loop would cost more than their work.
struct Short<K>(K);

impl<T: Lane, O: ChunkOp<T>> SimdKernel for Short<MapKernel<T, O>> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, scalar: u64, _: u64) {
        self.0.dispatch::<S, true>(simd, cpu, scalar, 0);
    }
}

impl Lanes {
    pub fn scratch(self, b: &Builder) -> Loc {
        b.scratch(self.bytes())
    }

    /// A source as a vector: a scalar is repeated in scratch space.
    pub fn splat(self, b: &Builder, source: impl Into<Source>) -> Loc {
        match source.into() {
            Source::Vector(vector) => vector,
            Source::Scalar(value) => {
                let to = self.scratch(b);
                b.splat(to, self.bytes(), self.size, value);
                to
            }
        }
    }

    pub fn copy(self, b: &Builder, to: Loc, source: impl Into<Source>) {
        let whole = self.mask.is_none() && !self.follows_vl && self.displacement.is_none();
        match source.into() {
            Source::Vector(from) if whole => b.copy(to, from, self.bytes()),
            Source::Scalar(value) if whole => b.splat(to, self.bytes(), self.size, value),
            // No lane type is 128 bits wide, so the mask is widened instead.
            source if self.size == Size::Q => {
                let (mask, doubles) = (self.mask_lanes(b), Lanes::filling(Size::D, self.bytes()));
                Lanes { displacement: self.displacement, ..doubles }.int(
                    b,
                    crate::IntOp::BitSelect,
                    to,
                    &[mask.into(), source, to.into()],
                );
            }
            source => self.int(b, crate::IntOp::Move, to, &[source]),
        }
    }
}
