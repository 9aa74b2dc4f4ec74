//! Broken calling rules and legal waste, as a report has them.

mod sarif;
mod suppressions;
mod text;

pub use suppressions::{SuppressionError, Suppressions};
pub use text::Diagnostics;
pub use traces::{Rule, Severity};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Position;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The function that did the damage.
    pub function: String,
    /// How often it happened at this instruction.
    pub count: u64,
    /// What happened, in a line.
    pub message: String,
    pub instruction: String,
    /// The instruction's line, if its source could be read.
    pub source_text: Option<String>,
    pub registers: Vec<String>,
    /// From the instruction that did the damage outwards, the first time that it did.
    pub backtrace: Vec<Position>,
    /// Other instructions that matter, such as the one that armed a save.
    pub related: Vec<Related>,
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Related {
    pub note: String,
    pub instruction: String,
    pub source_text: Option<String>,
    pub position: Position,
}
