//! The strategies, and the kinds of cost that they act on.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    Inline,
    Streaming,
    StreamingCompatible,
    SharedZa,
    AgnosticZa,
    /// Switch mode or arm the save once, outside the loop.
    Hoist,
    /// Move the call out of the kernel.
    Leaf,
    VectorCc,
}

impl std::fmt::Display for Strategy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A part of what a call costs that can be removed without the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Burden {
    /// Changes of streaming mode, and the saves that they force.
    Switches,
    /// Lazy saves, ZT0, and turning ZA on and off.
    Za,
    /// Vector spills and callee-saved vectors.
    Spills,
    /// The call, the return and the frame.
    Call,
    /// The instructions that stay, which may run faster or slower in their new surroundings.
    Work,
}
