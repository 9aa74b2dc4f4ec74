//! Runs an AArch64 or RISC-V ELF program, and reports what each call costs.

mod engine;
mod findings;
mod interfaces;
mod linux;
mod model;
mod origins;
mod program;
mod run;
mod scan;
mod signatures;
mod sweep;
mod timing;

pub use engine::Tiering;
pub use linux::Streams;
pub use model::{BUILT_IN_CPUS, CpuOptions, Description as CpuDescription, probe_source};
pub use run::{Checking, FAILED, Options, Progress, run};
pub use scan::{Selection, scan};
pub use sweep::{Grid, sweep};
