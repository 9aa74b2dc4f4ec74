//! Vector loads and stores. Inactive elements never fault, and an access that faults changes no register.

use std::marker::PhantomData;

use fearless_simd::Simd;
use isa_core::{
    Access, Builder, CHUNK, Chunk, Cpu, Fault, InlineOp, Kernel, Lane, Loc, Operand, SimdKernel, Size, Value,
};

use crate::active::{Active, Extent, and, blend, prefix, write_lanes};
use crate::{Inactive, Lanes, with_size};

/// How each element's address follows from the base.
#[derive(Clone, Copy, Debug)]
pub enum Addressing {
    Contiguous,
    Strided(Value),
    /// Each offset is the low `width` of an element of size `spacing`, extended and shifted.
    Indexed {
        offsets: Loc,
        spacing: Size,
        width: Size,
        signed: bool,
        shift: u32,
    },
}

/// The registers that the adjacent fields of a structure go to.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    vectors: [Loc; 8],
    count: usize,
}

impl Fields {
    pub fn new(vectors: impl IntoIterator<Item = Loc>) -> Fields {
        let mut fields = Fields { vectors: [Loc(0); 8], count: 0 };
        for vector in vectors {
            fields.vectors[fields.count] = vector;
            fields.count += 1;
        }
        fields
    }
}

impl From<Loc> for Fields {
    fn from(vector: Loc) -> Fields {
        Fields::new([vector])
    }
}

#[derive(Clone, Copy)]
struct Elements {
    lanes: Lanes,
    addressing: Addressing,
    fields: Fields,
}

impl Elements {
    fn structure_bytes(&self) -> usize {
        self.fields.count << self.lanes.size.log2()
    }

    fn stride(&self, b: &Builder) -> Value {
        if let Addressing::Strided(stride) = self.addressing {
            stride
        } else {
            b.constant(self.structure_bytes() as u64)
        }
    }

    #[inline(always)]
    fn address(&self, cpu: &Cpu, base: u64, stride: u64, index: usize) -> u64 {
        match self.addressing {
            Addressing::Indexed { width, .. } => with_size!(width, I => self.indexed::<I>(cpu, base, index)),
            _ => base.wrapping_add(stride.wrapping_mul(index as u64)),
        }
    }

    #[inline(always)]
    fn indexed<I: Lane>(&self, cpu: &Cpu, base: u64, index: usize) -> u64 {
        let Addressing::Indexed { offsets, spacing, signed, shift, .. } = self.addressing else { return base };
        let offset = cpu.vectors.read::<I>(offsets + (index << spacing.log2())).extend();
        base.wrapping_add(if signed { I::SIZE.sign_extend(offset) as u64 } else { offset } << shift)
    }

    /// A load gathers into `staging`, so that neither a fault nor an overlap with the offsets does harm.
    #[inline(always)]
    fn move_each<const BYTES: usize>(
        &self,
        cpu: &mut Cpu,
        staging: Option<Loc>,
        [fields, count]: [usize; 2],
        address: impl Fn(&Cpu, usize) -> Option<u64>,
    ) -> Result<(), Fault> {
        for index in 0..count {
            let Some(address) = address(cpu, index) else { continue };
            if let Some(staging) = staging {
                for (field, &element) in
                    cpu.memory.bytes(address, fields * BYTES)?.as_chunks::<BYTES>().0.iter().enumerate()
                {
                    cpu.vectors.write(staging + (field * self.lanes.bytes() + index * BYTES), element);
                }
            } else {
                let structure = cpu.memory.bytes_mut(address, fields * BYTES)?.as_chunks_mut::<BYTES>().0;
                for (element, &vector) in structure.iter_mut().zip(&self.fields.vectors) {
                    *element = cpu.vectors.read(vector + index * BYTES);
                }
            }
        }
        Ok(())
    }

    /// The usual gathers and strided accesses get loops of their own, with nothing to decide for each element.
    #[inline(never)]
    fn transfer_sized<const BYTES: usize>(
        &self,
        cpu: &mut Cpu,
        staging: Option<Loc>,
        base: u64,
        stride: u64,
    ) -> Result<(), Fault> {
        let count = self.lanes.live_count(cpu);
        match self.addressing {
            _ if self.fields.count > 1 || !Extent::new(self.lanes).is_dense(cpu) => {
                let address =
                    |cpu: &Cpu, index| self.lanes.is_active(cpu, index).then(|| self.address(cpu, base, stride, index));
                self.move_each::<BYTES>(cpu, staging, [self.fields.count, count], address)
            }
            Addressing::Indexed { width, .. } => with_size!(width, I => {
                self.move_each::<BYTES>(cpu, staging, [1, count], |cpu, index| Some(self.indexed::<I>(cpu, base, index)))
            }),
            _ => self.move_each::<BYTES>(cpu, staging, [1, count], |cpu, index| {
                Some(self.address(cpu, base, stride, index))
            }),
        }
    }

    /// A load into `staging`, or without it a store.
    fn emit(self, b: &Builder, staging: Option<Loc>, base: Value) {
        let (extent, size) = (Extent::new(self.lanes), self.lanes.size);
        macro_rules! interleaved {
            ($fields:literal) => {
                with_size!(size, T => Kernel::simd(Interleaved::<T, $fields> { extent, elements: self, staging, lane: PhantomData }))
            };
        }
        let kernel = match (self.addressing, self.fields.count) {
            (Addressing::Contiguous, 2) if size != Size::Q => interleaved!(2),
            (Addressing::Contiguous, 3) if size != Size::Q => interleaved!(3),
            (Addressing::Contiguous, 4) if size != Size::Q => interleaved!(4),
            (Addressing::Contiguous, 5..) if size != Size::Q => interleaved!(0),
            _ => Kernel::new(move |cpu, base, stride| self.transfer(cpu, staging, base, stride)),
        };
        let (op, to) = match staging {
            Some(staging) => (InlineOp::LoadFields(self.fields.count), staging),
            None => (InlineOp::StoreFields(self.fields.vectors[..self.fields.count].to_vec()), Loc(0)),
        };
        let is_contiguous = matches!(self.addressing, Addressing::Contiguous) && size != Size::Q;
        let shape = extent.shape(op, to, [Operand::Unused; 3]).filter(|_| is_contiguous);
        b.call(kernel.with_shape(shape), base, self.stride(b));
    }

    #[inline]
    fn transfer(&self, cpu: &mut Cpu, staging: Option<Loc>, base: u64, stride: u64) -> Result<(), Fault> {
        match self.lanes.size {
            Size::B => self.transfer_sized::<1>(cpu, staging, base, stride),
            Size::H => self.transfer_sized::<2>(cpu, staging, base, stride),
            Size::S => self.transfer_sized::<4>(cpu, staging, base, stride),
            Size::D => self.transfer_sized::<8>(cpu, staging, base, stride),
            Size::Q => self.transfer_sized::<16>(cpu, staging, base, stride),
        }
    }
}

/// Structures that lie one after another. When all are active and accessible, they are checked once.
/// `FIELDS` is their number of fields, or 0 if that is too rare to have code of its own.
struct Interleaved<T, const FIELDS: usize> {
    extent: Extent,
    elements: Elements,
    /// Where a load gathers its fields. A store has none.
    staging: Option<Loc>,
    lane: PhantomData<T>,
}

impl<T: Lane, const FIELDS: usize> SimdKernel for Interleaved<T, FIELDS> {
    type Output = Result<(), Fault>;

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, cpu: &mut Cpu, base: u64, stride: u64) -> Self::Output {
        let (lanes, size) = (&self.extent.lanes, size_of::<T>());
        let count = if FIELDS == 0 { self.elements.fields.count } else { FIELDS };
        let (bytes, access) = (lanes.live_count(cpu) * size, self.staging.map_or(Access::Write, |_| Access::Read));
        if !(self.extent.is_dense(cpu) && cpu.memory.allows(base, count * bytes, access)) {
            return self.elements.transfer(cpu, self.staging, base, stride);
        }
        if let Some(staging) = self.staging {
            let structures = cpu.memory.bytes(base, count * bytes)?.chunks_exact(count * size);
            for field in 0..count {
                let elements = cpu.vectors.bytes_mut(staging + field * lanes.bytes(), bytes).chunks_exact_mut(size);
                elements
                    .zip(structures.clone())
                    .for_each(|(to, from)| to.copy_from_slice(&from[field * size..][..size]));
            }
        } else {
            let vectors = &self.elements.fields.vectors;
            let fields: [&[u8]; 8] =
                std::array::from_fn(|field| if field < count { cpu.vectors.bytes(vectors[field], bytes) } else { &[] });
            for (index, structure) in
                cpu.memory.bytes_mut(base, count * bytes)?.chunks_exact_mut(count * size).enumerate()
            {
                for (to, from) in structure.chunks_exact_mut(size).zip(fields) {
                    to.copy_from_slice(&from[index * size..][..size]);
                }
            }
        }
        Ok(())
    }
}

/// Moves whole chunks when all the bytes that they span are accessible, and goes element by element otherwise.
struct Contiguous<T, const STORE: bool> {
    extent: Extent,
    vector: Loc,
    inactive: Inactive,
    staging: Loc,
    elements: Elements,
    lane: PhantomData<T>,
}

impl<T: Lane, const STORE: bool> SimdKernel for Contiguous<T, STORE> {
    type Output = Result<(), Fault>;

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, address: u64, displacement: u64) -> Self::Output {
        let vector = self.vector + displacement as usize;
        if let Some(bytes) = self.extent.whole_chunks::<T>(cpu)
            && cpu.memory.allows(address, bytes, if STORE { Access::Write } else { Access::Read })
        {
            if STORE {
                let to = cpu.memory.bytes_mut(address, bytes)?.as_chunks_mut::<CHUNK>().0;
                to.iter_mut().enumerate().for_each(|(index, to)| *to = cpu.vectors.read(vector + index * CHUNK));
            } else {
                let from = cpu.memory.bytes(address, bytes)?.as_chunks::<CHUNK>().0;
                from.iter().enumerate().for_each(|(index, &from)| cpu.vectors.write(vector + index * CHUNK, from));
            }
            return Ok(());
        }
        self.partly(simd, cpu, address, vector)
    }
}

impl<T: Lane, const STORE: bool> Contiguous<T, STORE> {
    #[inline(never)]
    fn partly<S: Simd>(&self, simd: S, cpu: &mut Cpu, address: u64, vector: Loc) -> Result<(), Fault> {
        simd.vectorize(
            #[inline(always)]
            || {
                let active = self.extent.resolve::<T, S>(simd, cpu);
                if STORE { self.store(cpu, active, address, vector) } else { self.load(cpu, active, address, vector) }
            },
        )
    }

    #[inline(always)]
    fn store(&self, cpu: &mut Cpu, active: Active, address: u64, vector: Loc) -> Result<(), Fault> {
        if !active.masked && cpu.memory.allows(address, active.bytes, Access::Write) {
            return cpu.memory.write_bytes(address, cpu.vectors.bytes(vector, active.bytes));
        }
        if !cpu.memory.allows(address, active.bytes.next_multiple_of(CHUNK), Access::Write) {
            return Elements { fields: vector.into(), ..self.elements }.transfer(
                cpu,
                None,
                address,
                size_of::<T>() as u64,
            );
        }
        for offset in active.offsets() {
            let (to, mask) = (address + offset as u64, active.partial(cpu, offset).unwrap_or(prefix(CHUNK)));
            cpu.memory.write(to, blend(mask, cpu.vectors.read(vector + offset), cpu.memory.read(to)?))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn load(&self, cpu: &mut Cpu, active: Active, address: u64, vector: Loc) -> Result<(), Fault> {
        let staged = !cpu.memory.allows(address, active.bytes.next_multiple_of(CHUNK), Access::Read);
        if staged {
            // At the end of a mapping, it is mostly only inactive elements that lie beyond.
            let needed = self.extent.lanes.last_active(cpu).map_or(0, |last| (last + 1) * size_of::<T>());
            match cpu.memory.bytes(address, needed) {
                Ok(bytes) => cpu.vectors.bytes_mut(self.staging, needed).copy_from_slice(bytes),
                Err(_) => self.elements.transfer(cpu, Some(self.staging), address, size_of::<T>() as u64)?,
            }
        }
        for offset in active.offsets() {
            let chunk: Chunk = if staged {
                cpu.vectors.read(self.staging + offset)
            } else {
                cpu.memory.read(address + offset as u64)?
            };
            match (active.partial(cpu, offset), self.inactive) {
                (Some(mask), Inactive::Zeroed) => {
                    write_lanes(cpu, vector + offset, and(mask, chunk), Some(prefix(active.bytes - offset)))
                }
                (partial, _) => write_lanes(cpu, vector + offset, chunk, partial),
            }
        }
        Ok(())
    }
}

struct Repeated<T>(Extent, Loc, Size, PhantomData<T>);

impl<T: Lane> SimdKernel for Repeated<T> {
    type Output = Result<(), Fault>;

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, address: u64, _: u64) -> Self::Output {
        let Repeated(extent, to, size, _) = self;
        let active = extent.resolve::<T, S>(simd, cpu);
        let any = !active.masked || extent.lanes.count_active(cpu) > 0;
        let element = if any { cpu.memory.load(address, *size)? } else { 0 };
        let element = if extent.lanes.signed { size.sign_extend(element) as u64 } else { element };
        let (chunk, all) = (T::chunk(|_| T::wrap(element)), Active { masked: false, ..active });
        for offset in active.offsets() {
            all.write(cpu, *to, offset, active.partial(cpu, offset).map_or(chunk, |mask| and(mask, chunk)));
        }
        Ok(())
    }
}

impl Lanes {
    fn contiguous<const STORE: bool>(self, b: &Builder, vector: Loc, address: Value, inactive: Inactive) {
        let (extent, staging) = (Extent::new(self), self.scratch(b));
        let elements = Elements { lanes: self, addressing: Addressing::Contiguous, fields: vector.into() };
        let kernel = with_size!(self.size, T => {
            Kernel::simd(Contiguous::<T, STORE> { extent, vector, inactive, staging, elements, lane: PhantomData })
        });
        let operands = [Operand::Vector(vector), Operand::Unused, Operand::Unused];
        let op = if STORE { InlineOp::Store } else { InlineOp::Load { zeroes: inactive == Inactive::Zeroed } };
        let shape = extent.shape(op, vector, operands);
        b.call(kernel.with_shape(shape), address, self.displacement.unwrap_or(b.constant(0)));
    }

    fn is_plain(self, addressing: Addressing, fields: Fields) -> bool {
        matches!(addressing, Addressing::Contiguous) && fields.count == 1 && self.size != Size::Q
    }

    /// Only a contiguous load of one field can be displaced.
    pub fn load(self, b: &Builder, to: impl Into<Fields>, base: Value, addressing: Addressing, inactive: Inactive) {
        let fields = to.into();
        if self.is_plain(addressing, fields) {
            return self.contiguous::<false>(b, fields.vectors[0], base, inactive);
        }
        let (elements, staging) =
            (Elements { lanes: self, addressing, fields }, b.scratch(fields.count * self.bytes()));
        if inactive == Inactive::Zeroed {
            b.clear(staging, fields.count * self.bytes());
        }
        elements.emit(b, Some(staging), base);
        let written = if inactive == Inactive::Zeroed { self.unmasked() } else { self };
        for (field, &vector) in fields.vectors[..fields.count].iter().enumerate() {
            written.copy(b, vector, staging + field * self.bytes());
        }
    }

    pub fn store(self, b: &Builder, from: impl Into<Fields>, base: Value, addressing: Addressing) {
        let elements = Elements { lanes: self, addressing, fields: from.into() };
        if self.is_plain(addressing, elements.fields) {
            return self.contiguous::<true>(b, elements.fields.vectors[0], base, Inactive::Kept);
        }
        elements.emit(b, None, base);
    }

    /// Gives every active lane the one element of `size` at `address`, extended, and zeroes the others.
    /// If none is active, memory is not touched.
    pub fn load_repeated(self, b: &Builder, to: Loc, size: Size, address: Value) {
        let extent = Extent::new(self);
        let kernel = with_size!(self.size, T => Kernel::simd(Repeated::<T>(extent, to, size, PhantomData)));
        let shape = extent.shape(InlineOp::LoadRepeated, to, [Operand::Unused; 3]).filter(|_| size == self.size);
        b.call(kernel.with_shape(shape), address, 0);
    }

    /// The index of the first active structure that cannot be read, or the number of elements.
    pub fn first_unreadable(self, b: &Builder, fields: usize, base: Value, addressing: Addressing) -> Value {
        let elements = Elements { lanes: self, addressing, fields: Fields::new(vec![Loc(0); fields]) };
        let kernel = Kernel::new(move |cpu: &mut Cpu, base, stride| {
            let (count, bytes) = (self.live_count(cpu), elements.structure_bytes());
            let readable = match addressing {
                Addressing::Contiguous if cpu.memory.allows(base, count * bytes, Access::Read) => return count as u64,
                Addressing::Contiguous => cpu.memory.accessible(base, count * bytes, Access::Read) / bytes,
                _ => 0,
            };
            let faults = |address, index| cpu.memory.bytes(address, bytes).is_err() && self.is_active(cpu, index);
            let found = match addressing {
                Addressing::Indexed { width, .. } => {
                    with_size!(width, I => (0..count).find(|&index| faults(elements.indexed::<I>(cpu, base, index), index)))
                }
                _ => (readable..count).find(|&index| faults(elements.address(cpu, base, stride, index), index)),
            };
            found.unwrap_or(count) as u64
        });
        b.call(kernel, base, elements.stride(b))
    }
}
