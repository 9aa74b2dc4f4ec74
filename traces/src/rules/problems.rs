//! Every way in which a rule can be broken, in the words that users read. `{}` stands for the registers concerned.

use super::Rule::{self, *};
use super::Severity;

#[derive(Debug, PartialEq, Eq)]
pub struct Problem {
    pub rule: Rule,
    pub severity: Severity,
    pub message: &'static str,
    /// What the related instruction did.
    pub note: &'static str,
    pub fix: &'static str,
}

const fn error(rule: Rule, message: &'static str, note: &'static str, fix: &'static str) -> Problem {
    Problem { rule, severity: Severity::Error, message, note, fix }
}

const fn warning(rule: Rule, message: &'static str, note: &'static str, fix: &'static str) -> Problem {
    Problem { severity: Severity::Warning, ..error(rule, message, note, fix) }
}

const MODE_CHANGED: &str = "the mode last changed here";
const ZA_CHANGED: &str = "ZA was last turned on or off here";
const ARMED: &str = "the save was armed here";
const RETURNS: &str = "the function returns here";

pub const NON_STREAMING_INSTRUCTION: Problem = error(
    IllegalInStreamingMode,
    "this instruction is illegal in streaming mode",
    MODE_CHANGED,
    "leave streaming mode before it, or build the function as __arm_streaming_compatible",
);
pub const ENTERED_STREAMING: Problem = error(
    IllegalInStreamingMode,
    "a non-streaming function is called in streaming mode",
    MODE_CHANGED,
    "make the caller's declaration match the definition, or run `smstop sm` before the call",
);
pub const STREAMING_INSTRUCTION: Problem = error(
    StreamingModeRequired,
    "this instruction needs streaming mode, which is off",
    MODE_CHANGED,
    "mark the function __arm_locally_streaming, or declare it __arm_streaming to its callers",
);
pub const SVE_OUTSIDE_STREAMING: Problem = Problem {
    fix: "build without SVE, as with -march=armv8.7-a+sme2, or run this code in streaming mode",
    ..STREAMING_INSTRUCTION
};
pub const ENTERED_NON_STREAMING: Problem = error(
    StreamingModeRequired,
    "an __arm_streaming function is called outside streaming mode",
    MODE_CHANGED,
    "the caller switches mode, so it must see the attribute; `main` and callbacks need __arm_locally_streaming",
);
pub const ZA_INSTRUCTION: Problem = error(
    ZaRequired,
    "this instruction uses ZA or ZT0, which is off",
    ZA_CHANGED,
    "mark the function, or one that shares ZA with it, __arm_new(\"za\")",
);
pub const ENTERED_WITHOUT_ZA: Problem = error(
    ZaRequired,
    "a function that shares ZA is called while ZA is not active",
    ZA_CHANGED,
    "give the caller __arm_new(\"za\"), and make its declaration of the callee match the definition",
);

pub const MODE_LEFT_CHANGED: Problem = error(
    ModeNotRestored,
    "the function changes streaming mode and returns without changing it back",
    RETURNS,
    "switch back on every path to the return; a system call also leaves streaming mode",
);
pub const ZA_LEFT_CHANGED: Problem = error(
    ModeNotRestored,
    "the function returns with ZA in another state than its interface allows",
    RETURNS,
    "a private-ZA function ends with `smstop za`; a shared one leaves ZA on and TPIDR2_EL0 null",
);

const COMMIT_FIRST: &str = "if TPIDR2_EL0 is not null, call __arm_tpidr2_save and clear it before using ZA";
pub const DORMANT_WRITTEN: Problem =
    error(DormantZaClobbered, "ZA is written while a lazy save of it is pending", ARMED, COMMIT_FIRST);
pub const DORMANT_TURNED_OFF: Problem =
    error(DormantZaClobbered, "ZA is turned off while a lazy save of it is pending", ARMED, COMMIT_FIRST);
pub const DISARMED_UNSAVED: Problem =
    error(DormantZaClobbered, "a caller's lazy save is cleared although ZA is not in its buffer", ARMED, COMMIT_FIRST);
pub const WRITTEN_AFTER_ARMING: Problem = warning(
    DormantZaClobbered,
    "ZA is written after its lazy save is armed and before the call",
    ARMED,
    "arm the save just before the call; until then a signal handler could commit a part of it",
);

pub const ARMED_WHILE_OFF: Problem = error(
    IllegalZaState,
    "a lazy save is armed while ZA is off",
    ZA_CHANGED,
    "run `smstart za` before arming it; if a compiler wrote this code, it is at fault",
);
pub const NOTHING_TO_SAVE: Problem = error(
    IllegalZaState,
    "ZA is on, and TPIDR2_EL0 points to a block with no buffer or no slices",
    "this call is made in that state",
    "fill in the block before the call",
);
pub const ENTERED_WITH_ACTIVE_ZA: Problem = error(
    IllegalZaState,
    "a private-ZA function is called while ZA is active",
    ZA_CHANGED,
    "arm a lazy save or run `smstop za` before the call, or declare that the callee shares ZA",
);

const HANDED_ON: &str = "this call is given the block";
pub const BLOCK_UNREADABLE: Problem =
    error(BadTpidr2Block, "TPIDR2_EL0 points to no readable block", HANDED_ON, "point it at 16 bytes of the frame");
pub const BLOCK_RESERVED_BYTES: Problem =
    error(BadTpidr2Block, "the TPIDR2 block has reserved bytes set", HANDED_ON, "zero bytes 10 to 15 of the block");
pub const BUFFER_MISALIGNED: Problem =
    error(BadTpidr2Block, "the lazy save's buffer is misaligned", HANDED_ON, "align the buffer to 16 bytes");
pub const BLOCK_CHANGED: Problem = error(
    BadTpidr2Block,
    "the TPIDR2 block changes during the call",
    ARMED,
    "keep the block where nothing writes until the call returns",
);

const PUT_BACK: &str = "declare the function __arm_inout, or put the contents back before it returns";
pub const PROMISE_BROKEN: Problem =
    error(ZaContract, "{} is changed in a function that must return it as it was", RETURNS, PUT_BACK);
pub const PROMISE_KEPT_BY_LUCK: Problem =
    warning(ZaContract, "{} is overwritten without being saved, and only happens to be unchanged", RETURNS, PUT_BACK);

const SAVE_IT: &str = "save each on entry and restore it before returning; a mode switch zeroes d8-d15 too";
pub const SAVED_CHANGED: Problem = error(CalleeSavedClobbered, "the caller loses {}", RETURNS, SAVE_IT);
pub const SAVED_BY_LUCK: Problem =
    warning(CalleeSavedClobbered, "the caller would lose {}, had the new value not been the old one", RETURNS, SAVE_IT);
pub const STACK_UNBALANCED: Problem = error(
    CalleeSavedClobbered,
    "the function returns with another stack pointer than it was called with",
    "the function starts here",
    "release as much stack as was taken, on every path",
);
pub const RETURN_ADDRESS_LOST: Problem = error(
    ReturnAddressClobbered,
    "the return address in {} is lost",
    "this return goes astray",
    "save the link register before any call and reload it unchanged; a compiler may need -mno-omit-leaf-frame-pointer",
);

const AROUND_SWITCH: &str = "store the value before the switch and reload it after; inline assembly must list z0-z31 \
                             and p0-p15 as clobbered";
pub const USED_AFTER_SWITCH: Problem =
    error(StaleRegister, "{} is used after a mode switch zeroed it", "the mode changed here", AROUND_SWITCH);
pub const PASSED_AFTER_SWITCH: Problem =
    error(StaleRegister, "this mode switch zeroes {}, which is then passed on", "it is used here", AROUND_SWITCH);
pub const USED_AFTER_CALL: Problem = error(
    StaleRegister,
    "{} is used after a call destroyed it",
    "this call overwrote it",
    "keep the value in a callee-saved register or on the stack",
);
const SET_INDEX: &str = "set the index register first; if a compiler wrote this code, it is at fault";
pub const INDEX_UNSET: Problem = error(StaleRegister, "the ZA slice index in {} was never set", "", SET_INDEX);
pub const INDEX_INHERITED: Problem =
    warning(StaleRegister, "the ZA slice index in {} is what the caller left there", "", SET_INDEX);

const THE_CALL: &str = "it does not survive this call";
const CONFIGURE: &str = "run vsetvli, and write vxrm if it is needed, on entry and after each call or system call";
pub const CONFIG_UNSET: Problem =
    error(StaleVectorConfig, "this instruction relies on {}, which the function has not set", THE_CALL, CONFIGURE);
pub const WHOLE_MOVE_UNCONFIGURED: Problem = warning(
    StaleVectorConfig,
    "this whole-register move traps if the last call made a system call, which leaves vtype illegal",
    THE_CALL,
    CONFIGURE,
);

pub const IDLE_SWITCH: Problem = warning(
    IdleModeSwitch,
    "the mode is switched back with nothing done in between",
    "the mode changed here",
    "stay in one mode: call both neighbours from one streaming function",
);
pub const IDLE_SAVE: Problem = warning(
    IdleLazySave,
    "a lazy save is armed in a loop and never committed",
    "",
    "declare the callee __arm_preserves(\"za\") or __arm_agnostic(\"sme_za_state\"), or inline it",
);
pub const IDLE_CONFIG: Problem = warning(
    IdleVectorConfig,
    "every turn of this loop sets the vl and vtype that it already has",
    "",
    "move it before the loop",
);
pub const CLOSE_SLOTS: Problem = warning(
    StackHazard,
    "a streaming loop keeps a vector on the stack close to a scalar",
    "the core accesses the scalar here",
    "keep them apart, with -mllvm -aarch64-stack-hazard-size=1024 in clang",
);
