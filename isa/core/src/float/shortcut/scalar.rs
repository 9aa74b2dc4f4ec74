//! The shortcuts on single values.

use super::{Shortcut, Visitor, find};
use crate::float::host::Attempt;
use crate::float::{Direction, Env, Float, HostGate};
use crate::{Cpu, Kernel, Lane, Loc, Reg};

struct Scalar([u64; 3], Option<&'static Direction>);

impl Visitor for Scalar {
    type Output = Attempt<u64>;

    #[inline(always)]
    fn visit<T: Lane>(self, attempt: impl Shortcut<T>) -> Attempt<u64> {
        let [a, b, c] = self.0.map(T::wrap);
        attempt(a, b, c, self.1).map(T::extend)
    }
}

#[inline]
pub fn try_apply(float: Float, env: Env, operands: [u64; 3]) -> Option<u64> {
    let gate = HostGate::new(float);
    let attempt = gate.allows_attempt(env).then(|| find(float, Scalar(operands, gate.direction(env))))??;
    gate.admits(env, operands, attempt).then_some(attempt.value)
}

struct ScalarKernel(Float);

impl Visitor for ScalarKernel {
    type Output = Kernel;

    fn visit<T: Lane>(self, attempt: impl Shortcut<T>) -> Kernel {
        let (float, gate) = (self.0, HostGate::new(self.0));
        let in_software = float.software_kernel_body();
        Kernel::vectorized(
            #[inline(always)]
            move |cpu: &mut Cpu, a, b| {
                let (env, operands) = (Env(cpu[Reg::FLOAT_ENV]), [a, b, cpu.vectors.read(Loc::SCALAR)].map(T::wrap));
                // For one value, correcting the host's result takes as long as the soft-float.
                match gate.direction(env).is_none().then(|| attempt(operands[0], operands[1], operands[2], None)) {
                    Some(host) if gate.admits(env, operands, host) => host.value.extend(),
                    _ => in_software(cpu, a, b),
                }
            },
        )
    }
}

impl Float {
    /// [`Float::apply`] with all its choices made beforehand. The third operand lies at [`Loc::SCALAR`].
    pub fn kernel(self) -> Kernel {
        find(self, ScalarKernel(self)).unwrap_or_else(|| Kernel::new(self.software_kernel_body()))
    }

    fn software_kernel_body(self) -> impl Fn(&mut Cpu, u64, u64) -> u64 + Send + Sync {
        let routine = self.routine();
        move |cpu, a, b| {
            let c = cpu.vectors.read(Loc::SCALAR);
            routine(self, Env::of(&mut cpu[Reg::FLOAT_ENV]), a, b, c)
        }
    }
}
