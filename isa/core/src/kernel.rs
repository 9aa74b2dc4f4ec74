//! Rust closures that lifted code calls for work too wide or too rare for the IR.
#![expect(unsafe_code, reason = "compiled code calls kernels through plain pointers")]

use std::fmt;
use std::sync::Arc;

use fearless_simd::Simd;

use crate::float::Float;
use crate::{Cpu, Fault, Loc, Size};

/// What a kernel may return. A kernel that can fault has no other result.
pub trait Outcome {
    const CAN_FAULT: bool = false;

    fn encode(self, cpu: &mut Cpu) -> u64;
}

impl Outcome for () {
    #[inline(always)]
    fn encode(self, _: &mut Cpu) -> u64 {
        0
    }
}

impl Outcome for u64 {
    #[inline(always)]
    fn encode(self, _: &mut Cpu) -> u64 {
        self
    }
}

impl Outcome for Result<(), Fault> {
    const CAN_FAULT: bool = true;

    #[inline(always)]
    fn encode(self, cpu: &mut Cpu) -> u64 {
        let Err(fault) = self else { return 0 };
        cpu.fault = Some(fault);
        1
    }
}

/// A kernel that is compiled once for each host SIMD level. `run` must be `#[inline(always)]` to benefit.
pub trait SimdKernel: Send + Sync + 'static {
    type Output: Outcome;

    fn run<S: Simd>(&self, simd: S, cpu: &mut Cpu, x: u64, y: u64) -> Self::Output;
}

struct Closure<F>(F);

impl<R: Outcome, F: Fn(&mut Cpu, u64, u64) -> R + Send + Sync + 'static> SimdKernel for Closure<F> {
    type Output = R;

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, cpu: &mut Cpu, x: u64, y: u64) -> R {
        self.0(cpu, x, y)
    }
}

type Entry = unsafe extern "C" fn(*const (), &mut Cpu, u64, u64) -> u64;

/// A function of the processor state and two scalars. One that faults must be safe to run again.
#[derive(Clone)]
pub struct Kernel {
    entry: Entry,
    captures: Arc<dyn Send + Sync>,
    can_fault: bool,
    shape: Option<Arc<Shape>>,
}

impl Kernel {
    pub fn new<R: Outcome>(body: impl Fn(&mut Cpu, u64, u64) -> R + Send + Sync + 'static) -> Kernel {
        Kernel::portable(Closure(body))
    }

    /// Lets the compiler vectorise `body`, which must be `#[inline(always)]`, for the host's best level.
    pub fn vectorized<R: Outcome>(body: impl Fn(&mut Cpu, u64, u64) -> R + Send + Sync + 'static) -> Kernel {
        Kernel::simd(Closure(body))
    }

    pub fn simd<K: SimdKernel>(kernel: K) -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if host::has_avx2() {
            return Kernel { entry: host::avx2_entry::<K>, ..Kernel::portable(kernel) };
        }
        Kernel::portable(kernel)
    }

    fn portable<K: SimdKernel>(kernel: K) -> Kernel {
        Kernel { entry: portable_entry::<K>, captures: Arc::new(kernel), can_fault: K::Output::CAN_FAULT, shape: None }
    }

    /// Says what the kernel does, so that a compiler may do it in line instead.
    pub fn with_shape(self, shape: Option<Shape>) -> Kernel {
        Kernel { shape: shape.map(Arc::new), ..self }
    }

    pub fn shape(&self) -> Option<&Shape> {
        self.shape.as_deref()
    }

    pub fn can_fault(&self) -> bool {
        self.can_fault
    }

    /// The address of the C function to call, and its first argument; the `Cpu` and the two scalars follow.
    /// If the kernel can fault, a result other than zero says that it did.
    pub fn raw_parts(&self) -> (usize, usize) {
        (self.entry as usize, Arc::as_ptr(&self.captures).cast::<()>().expose_provenance())
    }

    #[inline]
    pub fn call(&self, cpu: &mut Cpu, x: u64, y: u64) -> Result<u64, Fault> {
        // SAFETY: `entry` was instantiated for the type of `captures`, and for features that the host has.
        let result = unsafe { (self.entry)(Arc::as_ptr(&self.captures).cast(), cpu, x, y) };
        match cpu.fault {
            Some(fault) if self.can_fault && result != 0 => Err(fault),
            _ => Ok(result),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.shape).finish()
    }
}

/// # Safety
/// `captures` must point to a `K`.
unsafe extern "C" fn portable_entry<K: SimdKernel>(captures: *const (), cpu: &mut Cpu, x: u64, y: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { &*captures.cast::<K>() }.run(host::baseline(), cpu, x, y).encode(cpu)
}

#[cfg(target_arch = "x86_64")]
mod host {
    use std::sync::LazyLock;

    use fearless_simd::{Avx2, Level, Sse2};

    use super::{Cpu, Outcome, SimdKernel};

    #[inline(always)]
    pub fn baseline() -> Sse2 {
        Level::baseline().as_sse2().expect("every x86-64 host has SSE2")
    }

    /// `SIM_HOST_SIMD=baseline` lets tests show that every level gives the same bits.
    pub fn has_avx2() -> bool {
        static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
            Level::new().as_avx2().is_some()
                && std::env::var_os("SIM_HOST_SIMD").is_none_or(|level| level != "baseline")
        });
        *AVAILABLE
    }

    /// # Safety
    /// `captures` must point to a `K`, and the host must have these features.
    #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave")]
    pub unsafe extern "C" fn avx2_entry<K: SimdKernel>(captures: *const (), cpu: &mut Cpu, x: u64, y: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { &*captures.cast::<K>() }.run(Avx2::assume_supported(), cpu, x, y).encode(cpu)
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    #[inline(always)]
    pub fn baseline() -> fearless_simd::Neon {
        fearless_simd::Level::baseline().as_neon().expect("every AArch64 host has Neon")
    }
}

/// What a kernel does when every lane is active. The kernel itself remains the definition.
#[derive(Clone, Debug)]
pub struct Shape {
    pub op: InlineOp,
    pub size: Size,
    pub to: Loc,
    pub operands: [Operand; 3],
    pub bytes: u32,
    /// Every lane is active when `vl` has this value.
    pub vl: Option<u64>,
    /// Every lane is active when the first word of a predicate passes this test.
    pub predicate: Option<WordTest>,
}

#[derive(Clone, Copy, Debug)]
pub struct WordTest {
    pub at: Loc,
    pub mask: u64,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Vector(Loc),
    /// The kernel's first scalar, in every lane.
    Scalar,
    Unused,
}

/// Operations on 128 bits that hosts have instructions for. The operands are `a`, `b` and `c`.
#[derive(Clone, Debug)]
pub enum InlineOp {
    Move,
    Add,
    Sub,
    Mul,
    /// `a + b * c`
    MulAdd,
    MulSub,
    Abs,
    AbsDiff {
        signed: bool,
    },
    /// Half the sum, rounded down or to nearest.
    HalvingAdd {
        signed: bool,
        rounds: bool,
    },
    /// These three also set the saturation flag. `Clamp` keeps `a` within `b..=c`.
    SaturatingAdd {
        signed: bool,
    },
    SaturatingSub {
        signed: bool,
    },
    Clamp {
        signed: bool,
    },
    /// `a` plus the products of the four bytes of `b` and of `c`.
    ByteDot {
        signed: [bool; 2],
    },
    And,
    Or,
    Xor,
    AndNot,
    OrNot,
    AnyBitsShared,
    /// The bits of `b` where `a` is set, else those of `c`.
    BitSelect,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    Compare(crate::Relation),
    /// `b` is a scalar below the element width.
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
    Float(Float),
    /// Loads from the address in the first scalar.
    Load,
    /// Loads one element from there into every lane.
    LoadRepeated,
    /// Looks the bytes of `a` up in this many blocks of a table at `b`. An index beyond them gives zero.
    Lookup(usize),
    /// Stores `a` at the address in the first scalar.
    Store,
    /// For each 16 bytes of the result, the places they come from and the byte that each takes (0x80 for none).
    Shuffle(Vec<Vec<(Loc, [u8; 16])>>),
    /// Extends or truncates the packed elements of `a`.
    Resize {
        from: Size,
        signed: bool,
    },
}
