//! What `sim` tells its users. A saved [`Report`] is enough for everything here.

mod advice;
mod findings;
mod report;
mod summary;
mod text;

pub use advice::*;
pub use findings::*;
pub use report::*;
pub use text::printable;
