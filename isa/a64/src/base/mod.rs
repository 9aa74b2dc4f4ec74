//! The base instruction set and scalar floating point.

mod branch;
mod flags;
mod float;
mod integer;
mod memory;
pub mod system;
