//! What a call can cost: exact counts of events, and estimated time by category.

use enum_map::{Enum, EnumMap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Time is kept in ticks, since a wide core runs several instructions in a cycle.
pub const TICKS_PER_CYCLE: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    ModeSwitches,
    /// Writes of PSTATE.SM that left it as it was.
    RedundantModeSwitches,
    LazySaveSetups,
    LazySaveCommits,
    ZaBytesSaved,
    LazySaveRestores,
    ZaBytesRestored,
    Zt0BytesSaved,
    VectorBytesSpilled,
    VectorBytesReloaded,
    VectorArgumentBytes,
    VectorReconfigs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// The pipeline flush of a real change of streaming mode.
    PipelineFlush,
    /// The instructions that write PSTATE.SM.
    ModeSwitch,
    /// Arming a lazy save, and checking and disarming it afterwards.
    LazySaveSetup,
    LazySaveCommit,
    LazySaveRestore,
    Zt0Save,
    /// Turning ZA on and off, and zeroing it on entry.
    ZaOnOff,
    StateQuery,
    VectorSpill,
    VectorArgument,
    VectorReconfig,
    SpillAddress,
    ScalarSave,
    Frame,
    Plt,
    CallReturn,
    /// A change of streaming mode waits for the work that the SME unit still has.
    UnitDrain,
    /// The core loads from the stack near a slot that the SME unit has stored.
    StackHazard,
    /// The core loads other data that the SME unit has stored.
    MemoryHazard,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub events: EnumMap<Event, u64>,
    pub ticks: EnumMap<Category, u64>,
}
