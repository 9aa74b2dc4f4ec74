//! What `sim` tells its users. A saved [`Report`] is enough for everything here.

mod advice;
mod call_tree;
mod compare;
mod conventions;
mod estimate;
mod export;
mod findings;
mod gate;
mod merge;
mod metric;
mod report;
mod scan;
mod summary;
mod sweep;
mod text;
pub mod tui;

pub use advice::*;
pub use call_tree::Weight;
pub use compare::{Comparison, mismatches_among};
pub use conventions::*;
pub use estimate::*;
pub use export::json_schema;
pub use findings::*;
pub use gate::{BudgetError, Budgets, Gate, Verdict};
pub use merge::Merger;
pub use report::*;
pub use scan::*;
pub use sweep::*;
pub use text::printable;
