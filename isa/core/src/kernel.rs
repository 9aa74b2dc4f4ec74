//! Rust closures that lifted code calls for work too wide or too rare for the IR.
#![expect(unsafe_code, reason = "compiled code calls kernels through plain pointers")]

use std::fmt;
use std::sync::{Arc, LazyLock};

use fearless_simd::Simd;

use crate::{Cpu, Fault, Shape};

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

    /// [`Kernel::vectorized`] for [`Kernel::wide`] work.
    pub fn widely_vectorized<R: Outcome>(body: impl Fn(&mut Cpu, u64, u64) -> R + Send + Sync + 'static) -> Kernel {
        Kernel::wide(Closure(body))
    }

    pub fn simd<K: SimdKernel>(kernel: K) -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if host_vector_bytes() >= 32 {
            return Kernel { entry: host::avx2_entry::<K>, ..Kernel::portable(kernel) };
        }
        Kernel::portable(kernel)
    }

    /// For a kernel that works on 64 bytes at a time, and so gains from being compiled for AVX-512 too.
    pub fn wide<K: SimdKernel>(kernel: K) -> Kernel {
        #[cfg(target_arch = "x86_64")]
        if host_vector_bytes() == 64 {
            return Kernel { entry: host::avx512_entry::<K>, ..Kernel::portable(kernel) };
        }
        Kernel::simd(kernel)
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

/// The length of the host's vectors. `SIM_HOST_SIMD` lets tests show that every level gives the same bits.
pub fn host_vector_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| match std::env::var("SIM_HOST_SIMD").as_deref() {
        Ok("baseline") => 16,
        Ok("avx2") => host::vector_bytes().min(32),
        _ => host::vector_bytes(),
    });
    *BYTES
}

#[cfg(target_arch = "x86_64")]
mod host {
    use fearless_simd::{Avx2, Avx512, Level, Sse2};

    use super::{Cpu, Outcome, SimdKernel};

    #[inline(always)]
    pub fn baseline() -> Sse2 {
        Level::baseline().as_sse2().expect("every x86-64 host has SSE2")
    }

    pub fn vector_bytes() -> usize {
        let level = Level::new();
        level.as_avx512().map(|_| 64).or(level.as_avx2().map(|_| 32)).unwrap_or(16)
    }

    /// # Safety
    /// `captures` must point to a `K`, and the host must have these features.
    #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave")]
    pub unsafe extern "C" fn avx2_entry<K: SimdKernel>(captures: *const (), cpu: &mut Cpu, x: u64, y: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { &*captures.cast::<K>() }.run(Avx2::assume_supported(), cpu, x, y).encode(cpu)
    }

    /// # Safety
    /// As for [`avx2_entry`].
    #[target_feature(enable = "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,\
        avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,\
        popcnt,rdrand,rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
    pub unsafe extern "C" fn avx512_entry<K: SimdKernel>(captures: *const (), cpu: &mut Cpu, x: u64, y: u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { &*captures.cast::<K>() }.run(Avx512::assume_supported(), cpu, x, y).encode(cpu)
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    #[inline(always)]
    pub fn baseline() -> fearless_simd::Neon {
        fearless_simd::Level::baseline().as_neon().expect("every AArch64 host has Neon")
    }

    pub fn vector_bytes() -> usize {
        16
    }
}
