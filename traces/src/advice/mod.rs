//! Predicts what a change to the source would save.

mod strategy;

pub use strategy::{Burden, Strategy};
