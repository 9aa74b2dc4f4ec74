//! The strategies that give a function another interface.

use std::collections::BTreeSet;

use isa::Mode;

use super::{Outcome, Trial};
use crate::advice::draft::{Account, Draft};
use crate::advice::{Burden, STREAMING, Strategy};
use crate::code::FunctionId;
use crate::ledger::Event;

impl<'a> Trial<'a> {
    /// Gives `functions` another interface, which all their callers must then honour.
    pub fn attribute(&mut self, strategy: Strategy, functions: &BTreeSet<u64>) -> Outcome {
        let callers = || functions.iter().flat_map(|&entry| self.survey.callers(entry));
        functions.iter().copied().chain(callers()).try_for_each(|entry| self.editable(entry))?;
        // Every caller must have a ZA to share, however rarely it calls.
        let callers = match strategy {
            Strategy::SharedZa => &BTreeSet::from_iter(callers()) - functions,
            _ => self.survey.frequent_callers(functions),
        };
        for id in functions.iter().chain(&callers).flat_map(|&entry| self.survey.at(entry)) {
            let is_changed = functions.contains(&self.survey.function(id).entry.address);
            let drafts =
                if is_changed { self.as_callee(strategy, id)? } else { vec![Draft::new(self.survey, id, 1.0)] };
            for mut draft in drafts {
                for call in functions.iter().flat_map(|&callee| draft.calls_to(callee)).collect::<BTreeSet<_>>() {
                    self.as_caller(strategy, &mut draft, call);
                }
                if is_changed && strategy == Strategy::VectorCc {
                    draft.save_vectors(0);
                }
                self.finish(draft)?;
            }
        }
        Ok(())
    }

    fn as_callee(&mut self, strategy: Strategy, id: FunctionId) -> Outcome<Vec<Draft<'a>>> {
        let mut draft = Draft::new(self.survey, id, 1.0);
        match strategy {
            Strategy::Streaming => self.make_streaming(&mut draft),
            Strategy::StreamingCompatible => return Ok(self.make_compatible(&draft, id)),
            Strategy::SharedZa => self.share_za(&mut draft)?,
            Strategy::AgnosticZa => self.make_agnostic(&mut draft)?,
            _ if !draft.is_arm() => self.add_prefix(&draft, "__attribute__((riscv_vector_cc))"),
            _ if self.survey.callers_spill_scalable_vectors(draft.entry()) => {
                self.add_prefix(&draft, "__attribute__((aarch64_sve_pcs))");
                self.caveat("GCC lacks this attribute; there, give the function an `svbool_t` parameter".to_owned());
            }
            _ => self.add_prefix(&draft, "__attribute__((aarch64_vector_pcs))"),
        }
        Ok(vec![draft])
    }

    pub(super) fn as_caller(&mut self, strategy: Strategy, draft: &mut Draft, index: usize) {
        if strategy == Strategy::SharedZa && !draft.pieces[index].has_za {
            self.add_prefix(draft, "__arm_new(\"za\")");
            draft.take_own_za();
        }
        if draft.pieces[index].real_call().is_some_and(|call| !call.is_direct) {
            self.caveat(format!("{} calls through a pointer, whose type needs the same change", draft.name()));
        }
        draft.pieces[index].is_relieved |= strategy == Strategy::VectorCc;
        draft.change_call(index, |call| match strategy {
            Strategy::Streaming => call.mode = Some(STREAMING),
            Strategy::StreamingCompatible => call.mode = None,
            Strategy::SharedZa | Strategy::AgnosticZa => call.is_private_za = false,
            _ => call.keeps_vectors = true,
        });
    }

    pub(super) fn make_streaming(&mut self, draft: &mut Draft) {
        if draft.is_locally_streaming() {
            self.replace_prefix(draft, "__arm_locally_streaming", "__arm_streaming");
        } else {
            self.add_keyword(draft, "__arm_streaming");
        }
        draft.enter_in(STREAMING);
    }

    /// One draft for the runs from streaming code, and one for the others.
    fn make_compatible(&mut self, whole: &Draft, id: FunctionId) -> Vec<Draft<'a>> {
        self.add_keyword(whole, "__arm_streaming_compatible");
        let (streaming, prices) = (self.survey.share_called_from_streaming(whole.entry()), &self.survey.prices);
        let shares = [(STREAMING, streaming), (Mode::default(), 1.0 - streaming)];
        let draft = |(mode, share)| {
            let mut draft = Draft::new(self.survey, id, share);
            if mode == STREAMING || !draft.is_locally_streaming() {
                draft.enter_in(mode);
            }
            let calls = draft.count_of(draft.calls().filter(|(_, call)| call.mode.is_some()).map(|(index, _)| index));
            draft.debit(Account::Entry(Burden::Work), calls * prices.conditional_switch_pair());
            if calls > 0.0 && draft.is_by_clang() {
                // clang reads the mode on entry, and so builds the frame for a switch on every path.
                let idle = (draft.invocations - calls).max(0.0);
                draft.debit(Account::Entry(Burden::Spills), idle * (prices.switch_prologue(mode) + prices.frame()));
            }
            draft
        };
        shares.into_iter().filter(|&(_, share)| share > 0.0).map(draft).collect()
    }

    /// The states, as the keywords take them, that callers save around calls to a function.
    fn states(&self, entry: u64) -> &'static str {
        let saves_zt0 = self.survey.sites_into(entry).iter().any(|site| site.ledger.events[Event::Zt0BytesSaved] > 0);
        if saves_zt0 { "\"za\", \"zt0\"" } else { "\"za\"" }
    }

    pub(super) fn share_za(&mut self, draft: &mut Draft) -> Outcome {
        let states = self.states(draft.entry());
        if draft.owns_za() {
            for caller in self.survey.callers(draft.entry()).into_iter().flat_map(|caller| self.survey.drafts(caller)) {
                caller.calls_to(draft.entry()).into_iter().try_for_each(|call| draft.check_sharing(&caller, call))?;
            }
            self.replace_prefix(draft, "__arm_new", &format!("__arm_inout({states})"));
            draft.give_up_own_za();
        } else {
            self.add_keyword(draft, &format!("__arm_preserves({states})"));
        }
        draft.pieces.iter_mut().for_each(|piece| piece.has_za = true);
        Ok(())
    }

    fn make_agnostic(&mut self, draft: &mut Draft) -> Outcome {
        if draft.owns_za() {
            return Err(draft.note(draft.entry(), format!("{} has a ZA of its own", draft.name())));
        }
        self.add_keyword(draft, "__arm_agnostic(\"sme_za_state\")");
        self.caveat("`__arm_agnostic` needs a recent clang; clang 19 and GCC 15 lack it".to_owned());
        draft.save_agnostically();
        Ok(())
    }
}
