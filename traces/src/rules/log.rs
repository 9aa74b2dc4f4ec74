//! The findings of a run, in order of detection. A repeat is only counted.

use isa::Registers;
use rustc_hash::FxHashMap;

use super::{Inspection, Problem, Rule, Severity};

/// An instruction, and the entry of its function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub function: u64,
    pub address: u64,
}

#[derive(Debug)]
pub struct Finding {
    pub problem: &'static Problem,
    pub count: u64,
    pub registers: Registers,
    /// From the instruction at fault outwards.
    pub backtrace: Vec<Place>,
    pub related: Option<Place>,
}

/// A deep recursion says nothing new past this many frames.
const LONGEST_BACKTRACE: usize = 24;

#[derive(Default)]
pub(super) struct Log {
    pub findings: Vec<Finding>,
    index: FxHashMap<(Rule, Severity, u64), usize>,
}

impl Log {
    pub fn has(&self, problem: &Problem, address: u64) -> bool {
        self.index.contains_key(&(problem.rule, problem.severity, address))
    }
}

impl Inspection<'_> {
    /// `depth` is that of the frame that ran the instruction. A frame that has just returned can still be read.
    #[cold]
    pub(super) fn report(
        &mut self,
        problem: &'static Problem,
        (place, depth): (Place, usize),
        registers: Registers,
        related: Option<Place>,
    ) {
        if !self.recorder.context(depth).is_selected {
            return;
        }
        let Log { findings, index } = &mut self.shared.log;
        let index = *index.entry((problem.rule, problem.severity, place.address)).or_insert_with(|| {
            let sites = (1..=depth).rev().filter_map(|depth| self.recorder.context(depth).site);
            let callers = sites.map(|site| &self.recorder.sites[site]);
            let callers = callers.map(|site| Place { function: site.caller, address: site.address });
            let backtrace = [place].into_iter().chain(callers).take(LONGEST_BACKTRACE).collect();
            findings.push(Finding { problem, count: 0, registers, backtrace, related });
            findings.len() - 1
        });
        findings[index].count += 1;
        findings[index].registers |= registers;
    }
}
