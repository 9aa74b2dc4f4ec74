//! Folded stacks, as `flamegraph.pl`, inferno and speedscope read them.

use std::io::{self, Write};

use crate::Report;
use crate::call_tree::{CallTree, Weight};
use crate::text::printable;

impl Report {
    /// The overhead of a call stands on its callee.
    pub fn write_folded(&self, mut writer: impl Write, weight: Weight) -> io::Result<()> {
        let tree = CallTree::new(self);
        let mut stack: Vec<String> = Vec::new();
        for frame in tree.frames(tree.children(None, weight), weight, 1) {
            stack.truncate(frame.depth);
            stack.push(printable(tree.name(frame.node)).replace(';', ","));
            let own = weight.of(&tree.contexts()[frame.node]);
            if own > 0 {
                writeln!(writer, "{} {own}", stack.join(";"))?;
            }
        }
        Ok(())
    }
}
