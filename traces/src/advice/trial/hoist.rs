//! The `hoist` strategy.

use std::collections::BTreeSet;

use isa::Mode;

use super::{Outcome, Trial};
use crate::advice::draft::flow::Scope;
use crate::advice::draft::{BUSIEST, Draft};
use crate::advice::{STREAMING, Strategy};

/// How many functions above a call `hoist` looks for the loop.
const HIGHEST_HOIST: usize = 4;

impl<'a> Trial<'a> {
    /// Switches mode, or arms the save, around the loop that holds the calls from `caller` to `callee`. Gives `None` if
    /// there is no such loop, or it has work that needs the state which the call leaves.
    pub fn hoist(mut self, mut caller: u64, mut callee: u64) -> Option<Outcome<Trial<'a>>> {
        let mut is_streaming_now = false;
        // Its other callers would switch for it just as often as it does now.
        let share = *self.survey.shares(callee).get(&caller)?;
        let drafts = self.survey.at(callee).map(|id| Draft::new(self.survey, id, share));
        for mut draft in drafts.filter(Draft::is_locally_streaming) {
            self.editable(callee).ok()?;
            self.make_streaming(&mut draft);
            self.finish(draft).ok()?;
            is_streaming_now = true;
        }
        for _ in 0..HIGHEST_HOIST {
            self.editable(caller).ok()?;
            let mut draft = self.survey.drafts(caller).max_by(|a, b| a.invocations.total_cmp(&b.invocations))?;
            let calls = draft.busiest_first(draft.calls_to(callee));
            for &call in calls.iter().filter(|_| is_streaming_now) {
                self.as_caller(Strategy::Streaming, &mut draft, call);
            }
            let hottest = *calls.first()?;
            let mode = draft.pieces[hottest].real_call()?.mode.unwrap_or(draft.pieces[hottest].home);
            let is_repeated = draft.count_of(calls.iter().copied()) >= 2.0 * draft.invocations;
            if is_repeated || mode != STREAMING || draft.pieces[hottest].home == STREAMING {
                return is_repeated.then(|| self.hoist_within(&draft, &calls, mode)).flatten();
            }
            // The loop lies higher up, so this function becomes a streaming middle layer.
            self.make_streaming(&mut draft);
            if let Err(objection) = self.finish(draft) {
                return Some(Err(objection));
            }
            (caller, callee, is_streaming_now) = (self.survey.main_caller(caller)?, caller, true);
        }
        None
    }

    /// The best of the whole function and the loops around the calls.
    fn hoist_within(&self, draft: &Draft<'a>, calls: &[usize], mode: Mode) -> Option<Outcome<Trial<'a>>> {
        let nests: Vec<(usize, Vec<Scope>)> =
            calls.iter().take(BUSIEST).map(|&call| (call, draft.loops_around(call))).collect();
        let at_depth = |depth: usize| -> Vec<(usize, Scope)> {
            nests.iter().filter_map(|(call, nest)| Some((*call, nest.get(depth).or(nest.last())?.clone()))).collect()
        };
        let depths = 0..nests.iter().map(|(_, nest)| nest.len()).max()?;
        let choices = std::iter::once(vec![(calls[0], draft.whole())]).chain(depths.map(at_depth));
        let outcomes = choices.filter_map(|scopes| self.clone().hoist_around(draft.clone(), scopes, mode));
        // An attribute on the whole function is the easier edit, so a loop must do clearly better.
        outcomes.reduce(|best, next| match (&best, &next) {
            (Ok(best), Ok(trial)) if trial.saved() > best.saved() + 0.02 * best.saved().abs() => next,
            (Err(_), _) => next,
            _ => best,
        })
    }

    fn hoist_around(
        mut self,
        mut draft: Draft<'a>,
        scopes: Vec<(usize, Scope)>,
        mode: Mode,
    ) -> Option<Outcome<Trial<'a>>> {
        let (mut heads, edits) = (BTreeSet::new(), self.edits.len());
        for (call, scope) in scopes.into_iter().filter(|(_, scope)| heads.insert(scope.head)) {
            let works = scope.pieces.iter().any(|&index| draft.pieces[index].kept().any(|line| line.is_vector_work()));
            let switches = mode != draft.pieces[call].home && (mode == STREAMING || scope.is_loop && !works);
            let arms = draft.is_in_span(call) && draft.leaves_za_alone(&scope);
            if switches {
                draft.switch_around(&scope, mode, call);
            }
            if arms {
                draft.arm_around(&scope, call);
            }
            let kind = match (switches, draft.pieces[call].home == STREAMING) {
                (false, _) if !arms => continue,
                (true, true) => "an `__arm_locally_streaming` function",
                (false, true) => "an `__arm_streaming` function without ZA",
                (_, false) => "a function with no SME attributes",
            };
            if scope.is_loop {
                let text = format!("move the loop around this call into {kind}, and keep that from being inlined");
                self.edit(draft.note(draft.call_address(call), text));
            } else {
                self.add_prefix(&draft, "__arm_locally_streaming");
            }
        }
        (self.edits.len() > edits).then(|| self.finish(draft).map(|()| self))
    }
}
