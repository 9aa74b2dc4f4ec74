//! The rules, by the names that users see.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    IllegalInStreamingMode,
    StreamingModeRequired,
    ZaRequired,
    ModeNotRestored,
    DormantZaClobbered,
    IllegalZaState,
    BadTpidr2Block,
    ZaContract,
    CalleeSavedClobbered,
    ReturnAddressClobbered,
    StaleRegister,
    StaleVectorConfig,
    IdleModeSwitch,
    IdleLazySave,
    IdleVectorConfig,
    StackHazard,
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
