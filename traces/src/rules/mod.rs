//! The calling rules of both architectures.

mod rule;

pub use rule::{Rule, Severity};
