//! The record of a run, and what follows from it.
//!
//! `code` finds the blocks of each function, and `analysis` gives each overhead instruction a role, both once. While
//! the program runs, `record` counts blocks for each calling context and watches the events that depend on state.
//! `profile` then multiplies counts by roles, and charges each call site.

mod advice;
mod analysis;
mod code;
mod conventions;
mod ledger;
mod profile;
mod record;
mod rules;
mod scan;

pub use advice::*;
pub use code::{Block, BlockId, CodeSource, Exit, Function, FunctionId, Kind, Location, Plan, Stretch};
pub use conventions::*;
pub use ledger::{Category, Event, Ledger, TICKS_PER_CYCLE};
pub use profile::*;
pub use record::{
    Call, Frame, Histograms, Limit, Reading, Record, Recorder, SmeState, Stack, Target, Timeline, Unit, VectorShape,
    Waits, Za,
};
pub use rules::{
    Convention, Finding, Interface, ModeInterface, Place, Problem, Rule, Rules, Severity, Shortcut, ThreadRules,
    Update, ZaInterface,
};
pub use scan::{Extent, Outline, Serves, Site, SiteKind, scan};
