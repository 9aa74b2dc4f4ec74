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

impl Rule {
    /// The rule in a sentence.
    pub fn statement(self) -> &'static str {
        match self {
            Rule::IllegalInStreamingMode => {
                "without FA64, AdvSIMD and some of SVE cannot run in streaming mode, and neither can a function that may use them"
            }
            Rule::StreamingModeRequired => "SME instructions and __arm_streaming functions run only in streaming mode",
            Rule::ZaRequired => "ZA and ZT0 can be used and shared only while PSTATE.ZA is on",
            Rule::ModeNotRestored => "a function returns in the streaming mode and the ZA state that it was called in",
            Rule::DormantZaClobbered => {
                "software, not the CPU, performs a lazy save: whoever needs a dormant ZA must first store it"
            }
            Rule::IllegalZaState => "ZA is off, active or dormant, and a private-ZA function never finds it active",
            Rule::BadTpidr2Block => {
                "a TPIDR2 block has an aligned buffer, a slice count and six zero bytes, and stays so during the call"
            }
            Rule::ZaContract => "__arm_in, __arm_preserves and __arm_agnostic functions return ZA and ZT0 unchanged",
            Rule::CalleeSavedClobbered => "a function returns its convention's callee-saved registers as it found them",
            Rule::ReturnAddressClobbered => "a function returns to the instruction after its call",
            Rule::StaleRegister => {
                "a mode switch zeroes every Z and P register, and a call may overwrite any that is not callee-saved"
            }
            Rule::StaleVectorConfig => "vl, vtype and vxrm are unspecified on entry and after any call or system call",
            Rule::IdleModeSwitch => "each change of streaming mode flushes the pipeline",
            Rule::IdleLazySave => "arming a lazy save and checking it afterwards take time on every call",
            Rule::IdleVectorConfig => "vl and vtype last until the next vsetvl, call or system call",
            Rule::StackHazard => "the core and the SME unit wait for each other when they share a cache line",
        }
    }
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
