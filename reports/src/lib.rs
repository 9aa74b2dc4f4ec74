//! What `sim` tells its users. A saved [`Report`] is enough for everything here.

mod report;
mod summary;
mod text;

pub use report::*;
pub use text::printable;
