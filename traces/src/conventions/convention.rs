//! Calling conventions for RVV, and where each puts a function's vectors.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Signature, VectorType};

/// A bit for each of v0-v31. As text it is `v1-v7, v24-v31`, or `none`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct VectorRegisters(pub u32);

impl VectorRegisters {
    pub const fn span(first: u32, last: u32) -> VectorRegisters {
        VectorRegisters(((2u64 << last) - (1 << first)) as u32)
    }
}

impl FromStr for VectorRegisters {
    type Err = String;

    fn from_str(text: &str) -> Result<VectorRegisters, String> {
        let number = |name: &str| name.trim().strip_prefix('v')?.parse().ok().filter(|&number: &u32| number < 32);
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            let ends = number(first).zip(number(last)).filter(|(first, last)| first <= last);
            ends.ok_or_else(|| format!("`{}` is neither a register nor a range such as v8-v23", run.trim()))
        };
        let mut runs = text.split(',').filter(|run| !matches!(run.trim(), "" | "none")).map(run);
        runs.try_fold(0, |all, ends| ends.map(|(first, last)| all | VectorRegisters::span(first, last).0))
            .map(VectorRegisters)
    }
}

impl fmt::Display for VectorRegisters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers: Vec<u32> = (0..32).filter(|number| self.0 >> number & 1 == 1).collect();
        let text = |run: &[u32]| match run {
            [first, .., last] => format!("v{first}-v{last}"),
            _ => format!("v{}", run[0]),
        };
        let runs: Vec<String> = numbers.chunk_by(|a, b| a + 1 == *b).map(text).collect();
        f.pad(&if runs.is_empty() { "none".to_owned() } else { runs.join(", ") })
    }
}

impl TryFrom<String> for VectorRegisters {
    type Error = String;

    fn try_from(text: String) -> Result<VectorRegisters, String> {
        text.parse()
    }
}

impl From<VectorRegisters> for String {
    fn from(registers: VectorRegisters) -> String {
        registers.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallingConvention {
    pub name: String,
    pub arguments: VectorRegisters,
    /// The first mask goes in v0, and not like any other argument.
    pub mask_in_v0: bool,
    /// An argument may take registers that an earlier one skipped for its alignment.
    pub fills_holes: bool,
    /// A register that carries a function's argument or result is not saved by that function.
    pub callee_saved: VectorRegisters,
    /// Shown beneath any table that has the convention in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The registers of each parameter and of the result. `None` is memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub parameters: Vec<Option<VectorRegisters>>,
    pub result: Option<Option<VectorRegisters>>,
}

impl Placement {
    pub fn all(&self) -> impl Iterator<Item = Option<VectorRegisters>> {
        self.parameters.iter().copied().chain(self.result)
    }
}

impl CallingConvention {
    /// The ratified vector calling convention.
    pub fn psabi() -> CallingConvention {
        let saved = VectorRegisters::span(1, 7).0 | VectorRegisters::span(24, 31).0;
        CallingConvention {
            name: "psabi".to_owned(),
            arguments: VectorRegisters::span(8, 23),
            mask_in_v0: true,
            fills_holes: true,
            callee_saved: VectorRegisters(saved),
            note: None,
        }
    }

    /// Four proposals from before the psABI settled, and the psABI.
    pub fn built_in() -> Vec<CallingConvention> {
        let proposal = |name: &str, mask_in_v0, fills_holes| CallingConvention {
            name: name.to_owned(),
            arguments: VectorRegisters::span(1, 31),
            mask_in_v0,
            fills_holes,
            callee_saved: VectorRegisters(0),
            note: None,
        };
        let epi = CallingConvention {
            arguments: VectorRegisters::span(16, 23),
            callee_saved: VectorRegisters::span(24, 31),
            note: Some("its proposal names no callee-saved registers, so it is priced with v24-v31".to_owned()),
            ..proposal("epi", true, true)
        };
        let (sequential, packed) = (proposal("sequential", false, false), proposal("packed", false, true));
        vec![sequential, packed, epi, proposal("merged", true, true), CallingConvention::psabi()]
    }

    pub fn place(&self, signature: &Signature) -> Placement {
        let result = signature.result.as_ref().map(|result| self.assign([result.kind].into_iter())[0]);
        Placement { parameters: self.assign(signature.parameters.iter().map(|parameter| parameter.kind)), result }
    }

    fn assign(&self, kinds: impl Iterator<Item = VectorType>) -> Vec<Option<VectorRegisters>> {
        let (mut free, mut is_v0_free) = (self.arguments.0 & !u32::from(self.mask_in_v0), self.mask_in_v0);
        let place = |kind: VectorType| {
            if kind.is_mask && std::mem::take(&mut is_v0_free) {
                return Some(VectorRegisters(1));
            }
            let count = u32::from(kind.registers());
            let starts = (0..=32 - count).step_by(kind.group.into());
            let taken = starts
                .map(|first| VectorRegisters::span(first, first + count - 1))
                .find(|run| free & run.0 == run.0)?;
            free &= !if self.fills_holes { taken.0 } else { u32::MAX >> taken.0.leading_zeros() };
            Some(taken)
        };
        kinds.map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first register of each argument under `sequential`, `packed`, `epi`, `merged` and `psabi`.
    fn firsts(signature: &str) -> Vec<String> {
        let first =
            |place: Option<VectorRegisters>| place.map_or("mem".to_owned(), |run| run.0.trailing_zeros().to_string());
        let row = |one: CallingConvention| {
            one.place(&signature.parse().unwrap()).all().map(first).collect::<Vec<_>>().join(" ")
        };
        CallingConvention::built_in().into_iter().map(row).collect()
    }

    #[test]
    fn single_registers_are_taken_in_order() {
        assert_eq!(firsts("m1, m1"), ["1 2", "1 2", "16 17", "1 2", "8 9"]);
    }

    #[test]
    fn what_does_not_fit_goes_through_memory() {
        let three = "8 16 24 mem";
        assert_eq!(firsts("m8, m8, m8, m8"), [three, three, "16 mem mem mem", three, "8 16 mem mem"]);
    }

    #[test]
    fn groups_are_aligned() {
        assert_eq!(firsts("m2, m1, m8"), ["2 4 8", "2 1 8", "16 18 mem", "2 1 8", "8 10 16"]);
    }

    #[test]
    fn all_but_sequential_fill_holes() {
        assert_eq!(firsts("m1, m8, m1"), ["1 8 16", "1 8 2", "16 mem 17", "1 8 2", "8 16 9"]);
    }

    #[test]
    fn masks_and_fractions_take_one_register() {
        assert_eq!(firsts("mf2, mask, mf8"), ["1 2 3", "1 2 3", "16 0 17", "1 0 2", "8 0 9"]);
    }

    #[test]
    fn a_tuple_is_aligned_as_its_fields_are() {
        assert_eq!(firsts("m1, m2x3"), ["1 2", "1 2", "16 18", "1 2", "8 10"]);
    }

    #[test]
    fn a_result_is_placed_like_a_first_argument() {
        assert_eq!(firsts("m4, returning m8"), ["4 8", "4 8", "16 16", "4 8", "8 8"]);
    }

    #[test]
    fn register_lists_read_back() {
        for text in ["none", "v0", "v1-v7, v24-v31", "v0-v31"] {
            assert_eq!(text.parse::<VectorRegisters>().unwrap().to_string(), text);
        }
        assert!(["v32", "v9-v8", "8"].iter().all(|text| text.parse::<VectorRegisters>().is_err()));
    }
}
