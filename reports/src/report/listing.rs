//! The instructions of a function, with the source lines that they came from.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use traces::{Category, Recorder, TICKS_PER_CYCLE};

use super::{Names, Position, read_text};

/// The source lines on each side of an instruction's own that are kept.
const NEIGHBOURS: u32 = 2;
const LONGEST_LINE: usize = 200;
const LARGEST_SOURCE: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub function: String,
    /// The file name of the executable or library, and the function's address in it.
    pub object: String,
    pub address: u64,
    /// The source file. Null without debug information.
    pub file: Option<String>,
    /// The lines of that file near the instructions, by number. Empty if it could not be read.
    pub source: BTreeMap<u32, String>,
    /// Those that ran, in order of address. A huge function keeps those that ran most.
    pub instructions: Vec<ListedInstruction>,
}

/// Fields that would be null are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedInstruction {
    pub address: u64,
    pub text: String,
    pub count: u64,
    /// Of all its runs.
    pub cycles: u64,
    /// In the listing's file. Code that was inlined from another file has the line of the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overhead: Option<Category>,
    /// The position in `call_sites` of the call that its overhead serves. Without one, it serves the call that
    /// entered the function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<usize>,
}

/// The text of a file that debug information names, if that is an ordinary file of a likely size.
pub fn source_text(file: &str) -> Option<String> {
    let path = Path::new(file);
    path.metadata().ok().filter(|metadata| metadata.is_file() && (1..=LARGEST_SOURCE).contains(&metadata.len()))?;
    read_text(path).ok()
}

fn excerpt(text: &str, instructions: &[ListedInstruction]) -> BTreeMap<u32, String> {
    let lines: Vec<&str> = text.lines().collect();
    let near = |line: u32| line.saturating_sub(NEIGHBOURS).max(1)..=line.saturating_add(NEIGHBOURS);
    let mut excerpt = BTreeMap::new();
    for number in instructions.iter().filter_map(|instruction| instruction.line).flat_map(near) {
        if let Some(line) = lines.get(number as usize - 1) {
            excerpt.entry(number).or_insert_with(|| line.trim_end().chars().take(LONGEST_LINE).collect());
        }
    }
    excerpt
}

impl Listing {
    pub(super) fn of(listing: &traces::Listing, recorder: &Recorder, names: &impl Names) -> Listing {
        let Position { function, object, address, mut source } = names.position(listing.function, listing.function);
        let file = source.pop().map(|outermost| outermost.file);
        let instructions = listing.rows.iter().map(|row| {
            let Position { address, source, .. } = names.position(listing.function, row.address);
            let line = source.iter().find(|line| Some(&line.file) == file.as_ref() && line.line > 0);
            ListedInstruction {
                address,
                text: recorder.isa().disassemble(address, row.word),
                count: row.count,
                cycles: (row.ticks + TICKS_PER_CYCLE / 2) / TICKS_PER_CYCLE,
                line: line.map(|line| line.line),
                overhead: row.overhead,
                site: row.site,
            }
        });
        let instructions: Vec<ListedInstruction> = instructions.collect();
        let source = file.as_deref().and_then(source_text).map(|text| excerpt(&text, &instructions));
        Listing { function, object, address, file, source: source.unwrap_or_default(), instructions }
    }

    pub fn cycles(&self) -> u64 {
        self.instructions.iter().map(|instruction| instruction.cycles).sum()
    }
}
