//! Sets of the registers of either architecture, as the calling rules see them.

use std::num::NonZero;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Range};

use wide::u64x2;

use crate::{Cpu, Isa, Loc, Reg, VectorSet};

/// d8-d15 outlive a call and the rest of z8-z15 does not, so those two parts have a bit each.
/// The rules combine dozens of sets at each call, so a set is a host vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Registers(u64x2);

const VECTORS: u8 = 64;
const PREDICATES: u8 = 96;
const UPPER_PARTS: u8 = 112;
const SPLIT_VECTORS: Range<u8> = 8..16;

impl Registers {
    pub const NONE: Registers = Registers::of(0);

    pub const SCALARS: Registers = Registers::scalars(0..64);
    pub const INTEGERS: Registers = Registers::scalars(0..32);
    pub const VECTORS: Registers = Registers::vectors(0..32);
    pub const PREDICATES: Registers = Registers::predicates(0..16);
    pub const UPPER_PARTS: Registers = Registers::bits(UPPER_PARTS..UPPER_PARTS + 8);
    /// What a change of streaming mode zeroes.
    pub const SCALABLE: Registers = Registers::bits(VECTORS..UPPER_PARTS + 8);
    /// `vl` and `vtype`.
    pub const CONFIG: Registers = Registers::of(1 << 120);
    pub const VXRM: Registers = Registers::of(1 << 121);
    pub const ZA: Registers = Registers::of(1 << 122);
    pub const ZT0: Registers = Registers::of(1 << 123);

    #[inline]
    const fn of(bits: u128) -> Registers {
        Registers(u64x2::from_array([bits as u64, (bits >> 64) as u64]))
    }

    #[inline]
    fn all(self) -> u128 {
        let [low, high] = self.words();
        u128::from(low) | u128::from(high) << 64
    }

    const fn bits(range: Range<u8>) -> Registers {
        Registers::of((1 << range.end) - (1 << range.start))
    }

    /// By the numbers of [`Reg`].
    pub const fn scalars(numbers: Range<u8>) -> Registers {
        Registers::bits(numbers)
    }

    pub const fn vectors(numbers: Range<u8>) -> Registers {
        Registers::bits(VECTORS + numbers.start..VECTORS + numbers.end)
    }

    pub const fn predicates(numbers: Range<u8>) -> Registers {
        Registers::bits(PREDICATES + numbers.start..PREDICATES + numbers.end)
    }

    /// As it lies in memory.
    #[inline]
    pub fn words(self) -> [u64; 2] {
        self.0.to_array()
    }

    /// The upper parts of whichever of z8-z15 the set holds.
    pub fn upper_parts(self) -> Registers {
        Registers::of((self & Registers::vectors(SPLIT_VECTORS)).all() << (UPPER_PARTS - VECTORS - SPLIT_VECTORS.start))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.all() == 0
    }

    #[inline]
    pub fn intersects(self, other: Registers) -> bool {
        !(self & other).is_empty()
    }

    #[inline(always)]
    pub fn scalar_members(self) -> impl Iterator<Item = Reg> {
        let mut bits = self.words()[0];
        std::iter::from_fn(move || {
            let lowest = NonZero::new(bits)?.trailing_zeros();
            bits &= bits - 1;
            Some(Reg(lowest as u8))
        })
    }

    /// Each member as a set of its own.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = Registers> {
        let rests = std::iter::successors(Some(self.all()), |&rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| Registers::of(rest.isolate_lowest_one()))
    }

    #[inline]
    fn first_bit(self) -> u8 {
        self.all().trailing_zeros() as u8
    }
}

impl From<Reg> for Registers {
    #[inline]
    fn from(reg: Reg) -> Registers {
        match reg {
            Reg::VL | Reg::VTYPE => Registers::CONFIG,
            Reg::VXRM => Registers::VXRM,
            Reg(..VECTORS) => Registers::of(1 << reg.0),
            _ => Registers::NONE,
        }
    }
}

impl From<VectorSet> for Registers {
    fn from(set: VectorSet) -> Registers {
        let numbered = Registers::of(u128::from(set.bits()) << VECTORS) & (Registers::VECTORS | Registers::PREDICATES);
        let state = [(VectorSet::ZA, Registers::ZA), (VectorSet::ZT0, Registers::ZT0)].into_iter();
        numbered | state.filter(|&(member, _)| set.intersects(member)).map(|(_, member)| member).collect()
    }
}

impl<T: Into<Registers>> FromIterator<T> for Registers {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Registers {
        members.into_iter().fold(Registers::NONE, |set, member| set | member.into())
    }
}

impl BitOr for Registers {
    type Output = Registers;

    #[inline]
    fn bitor(self, other: Registers) -> Registers {
        Registers(self.0 | other.0)
    }
}

impl BitAnd for Registers {
    type Output = Registers;

    #[inline]
    fn bitand(self, other: Registers) -> Registers {
        Registers(self.0 & other.0)
    }
}

impl Not for Registers {
    type Output = Registers;

    #[inline]
    fn not(self) -> Registers {
        Registers(!self.0)
    }
}

impl BitOrAssign for Registers {
    #[inline]
    fn bitor_assign(&mut self, other: Registers) {
        *self = *self | other;
    }
}

impl BitAndAssign for Registers {
    #[inline]
    fn bitand_assign(&mut self, other: Registers) {
        *self = *self & other;
    }
}

fn riscv_name(number: u8) -> String {
    let (prefix, index) = match number {
        ..5 => return ["zero", "ra", "sp", "gp", "tp"][usize::from(number)].into(),
        5..8 => ("t", number - 5),
        8..10 => ("s", number - 8),
        10..18 => ("a", number - 10),
        18..28 => ("s", number - 16),
        28..32 => ("t", number - 25),
        32..40 => ("ft", number - 32),
        60.. => ("ft", number - 52),
        _ => return format!("f{}", riscv_name(number - 32)),
    };
    format!("{prefix}{index}")
}

impl Isa {
    /// The length of a vector register in the thread's present mode.
    #[inline(always)]
    pub fn current_vector_bytes(&self, cpu: &Cpu) -> usize {
        let lengths = self.of_thread(cpu).lengths();
        if cpu[Reg::STREAMING] != 0 { lengths.streaming } else { lengths.vector }
    }

    /// Where one register that is not a scalar lies in the vector file, and its size in bytes.
    #[inline]
    pub fn place_of(&self, register: Registers, cpu: &Cpu) -> (Loc, usize) {
        let (length, is_arm) = (self.current_vector_bytes(cpu), matches!(self, Isa::A64(_)));
        let vector = |number: u8| Loc::REGISTERS + usize::from(number) * length;
        match register.first_bit() {
            _ if register == Registers::ZA => (Loc::ZA, self.of_thread(cpu).lengths().streaming.pow(2)),
            _ if register == Registers::ZT0 => (Loc::ZT0, 64),
            bit @ UPPER_PARTS.. => (vector(bit - UPPER_PARTS + SPLIT_VECTORS.start) + 8, length - 8),
            bit @ PREDICATES.. => (Loc::PREDICATES + usize::from(bit - PREDICATES) * Loc::PREDICATE_STRIDE, length / 8),
            bit => (vector(bit - VECTORS), if is_arm && SPLIT_VECTORS.contains(&(bit - VECTORS)) { 8 } else { length }),
        }
    }

    pub fn register_names(&self, registers: Registers) -> Vec<String> {
        let is_arm = matches!(self, Isa::A64(_));
        let distinct = registers.members().filter(|member| !registers.intersects(member.upper_parts()));
        let name = |member: Registers| match member.first_bit() {
            _ if member == Registers::CONFIG => "vl and vtype".into(),
            _ if member == Registers::VXRM => "vxrm".into(),
            _ if member == Registers::ZA => "ZA".into(),
            _ if member == Registers::ZT0 => "ZT0".into(),
            bit @ UPPER_PARTS.. => format!("z{}", bit - UPPER_PARTS + SPLIT_VECTORS.start),
            bit @ PREDICATES.. => format!("p{}", bit - PREDICATES),
            bit @ VECTORS.. if !is_arm => format!("v{}", bit - VECTORS),
            bit @ VECTORS.. if SPLIT_VECTORS.contains(&(bit - VECTORS)) => format!("d{}", bit - VECTORS),
            bit @ VECTORS.. => format!("z{}", bit - VECTORS),
            31 if is_arm => "sp".into(),
            bit if is_arm => format!("x{bit}"),
            bit => riscv_name(bit),
        };
        distinct.map(name).collect()
    }
}
