//! Changing the width of packed elements.

use std::marker::PhantomData;

use fearless_simd::Simd;
use isa_core::{Builder, Cpu, InlineOp, Kernel, Lane, Loc, Operand, SimdKernel, Size};

use crate::active::Extent;
use crate::{Lanes, Source, with_sign, with_size};

struct Resize<From, To> {
    extent: Extent,
    to: Loc,
    from: Loc,
    types: PhantomData<(From, To)>,
}

impl<From: Lane, To: Lane> SimdKernel for Resize<From, To> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, _: u64, _: u64) {
        let active = self.extent.resolve::<To, S>(simd, cpu);
        for offset in active.offsets() {
            let size = size_of::<From>();
            let from = cpu.vectors.bytes(self.from + offset / size_of::<To>() * size, To::PER_CHUNK * size);
            let lane = |index: usize| bytemuck::pod_read_unaligned::<From>(&from[index * size..][..size]);
            let chunk = To::chunk(|index| To::wrap(lane(index).extend()));
            active.write(cpu, self.to, offset, chunk);
        }
    }
}

impl Lanes {
    /// Extends or truncates packed elements of size `from_size` to the size of these lanes.
    pub fn resize(self, b: &Builder, to: Loc, from: Loc, from_size: Size) {
        if from_size == self.size {
            return self.copy(b, to, from);
        }
        let (extent, widens) = (Extent::new(self), from_size < self.size);
        let kernel = with_sign!(from_size, self.signed && widens, From => {
            with_size!(self.size, To => Kernel::simd(Resize::<From, To> { extent, to, from, types: PhantomData }))
        });
        let op = InlineOp::Resize { from: from_size, signed: self.signed };
        b.call(
            kernel.with_shape(extent.shape(op, to, [Operand::Vector(from), Operand::Unused, Operand::Unused])),
            0,
            0,
        );
    }

    /// A source of narrower elements at the size of these lanes, in scratch space.
    pub fn widened(self, b: &Builder, source: impl Into<Source>, from_size: Size) -> Source {
        match source.into() {
            Source::Scalar(value) => b.extend(value, from_size, self.signed).into(),
            Source::Vector(from) if from_size == self.size => from.into(),
            Source::Vector(from) => {
                let to = self.scratch(b);
                self.unmasked().resize(b, to, from, from_size);
                to.into()
            }
        }
    }
}
