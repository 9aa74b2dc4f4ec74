//! The `leaf` strategy.

use isa::Mode;

use super::{Outcome, Trial};
use crate::advice::draft::Account;
use crate::advice::{Burden, STREAMING};

/// The C library's routines that have a streaming-compatible twin.
const STREAMING_COMPATIBLE_ROUTINES: [&str; 4] = ["memcpy", "memmove", "memset", "memchr"];

impl<'a> Trial<'a> {
    /// Moves the calls from `caller` to `callee` out, to a pass of their own before or after the kernel.
    pub fn leaf(&mut self, caller: u64, callee: u64) -> Outcome {
        let inputs =
            self.survey.drafts(callee).filter(|draft| !draft.is_arm()).map(|draft| draft.vector_inputs()).max();
        let takes_vectors = inputs.filter(|_| self.survey.is_variant(callee)).map_or(0, u32::count_ones);
        let (prices, name) = (&self.survey.prices, self.survey.name(callee));
        let handover = if takes_vectors > 0 { prices.spill(Mode::default(), takes_vectors).iter().sum() } else { 0.0 };
        // In a pass of its own, it would wait only for each further line of the unit's results.
        let spared_hazard =
            (self.survey.hazard_per_call(callee) - self.survey.recorder.waits().line_transfer as f64).max(0.0);
        let twin = STREAMING_COMPATIBLE_ROUTINES.into_iter().find(|routine| name.contains(routine));
        for mut draft in self.survey.drafts(caller) {
            let calls = draft.calls_to(callee);
            for &index in &calls {
                let mut text = format!("move the call of {name} out of {}", draft.name());
                if let Some(routine) = twin.filter(|_| draft.pieces[index].home == STREAMING) {
                    text += &format!(", or call `__arm_sc_{routine}`, which needs no switch");
                }
                self.edit(draft.note(draft.call_address(index), text));
                draft.debit(
                    Account::Call(index, Burden::Call),
                    draft.pieces[index].count * (prices.extra_pass() + handover),
                );
                draft.spare_commits(index);
                draft.credit(Account::Call(index, Burden::Work), draft.pieces[index].count * spared_hazard);
                draft.dismiss_call(index);
            }
            self.caveat(format!("{name} must be able to run before or after {}, not only within it", draft.name()));
            draft.settle_state()?;
            let free = draft.settle_frame(1);
            draft.tidy(calls, free);
            self.absorb(draft);
        }
        Ok(())
    }
}
