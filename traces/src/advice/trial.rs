//! Tries a strategy: drafts every function that it touches, and adds up what they save.

use std::collections::BTreeSet;

use isa::Mode;

use super::draft::{Account, Draft, Effects};
use super::flow::{Scope, reach};
use super::survey::Survey;
use super::{Burden, Note, STREAMING, Strategy};
use crate::code::FunctionId;

/// The C library's routines that have a streaming-compatible twin.
const STREAMING_COMPATIBLE_ROUTINES: [&str; 4] = ["memcpy", "memmove", "memset", "memchr"];
/// How many functions above a call `hoist` looks for the loop.
const HIGHEST_HOIST: usize = 4;

#[derive(Clone)]
pub(crate) struct Trial<'a> {
    survey: &'a Survey<'a>,
    pub effects: Effects,
    pub edits: Vec<Note>,
    pub caveats: Vec<String>,
    pub is_risky: bool,
}

/// A trial that is not legal ends with what the program did to rule it out.
pub(crate) type Outcome<T = ()> = Result<T, Note>;

impl<'a> Trial<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Trial<'a> {
        Trial { survey, effects: Effects::new(), edits: Vec::new(), caveats: Vec::new(), is_risky: false }
    }

    pub fn saved(&self) -> f64 {
        self.effects.values().sum()
    }

    fn edit(&mut self, edit: Note) {
        if !self.edits.contains(&edit) {
            self.edits.push(edit);
        }
    }

    fn declare(&mut self, draft: &Draft, text: String) {
        self.edit(draft.note(draft.entry(), text));
    }

    fn add_keyword(&mut self, draft: &Draft, keyword: &str) {
        self.declare(draft, format!("add `{keyword}` after the parameters of {}", draft.name()));
    }

    fn add_prefix(&mut self, draft: &Draft, prefix: &str) {
        self.declare(draft, format!("add `{prefix}` before {}", draft.name()));
    }

    fn caveat(&mut self, caveat: String) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    fn absorb(&mut self, mut draft: Draft) {
        draft.reprice();
        draft.effects.into_iter().for_each(|(key, ticks)| *self.effects.entry(key).or_default() += ticks);
        if let Some(risk) = draft.risk {
            self.caveat(risk.text);
            self.is_risky = true;
        }
    }

    fn finish(&mut self, mut draft: Draft) -> Outcome {
        draft.settle_state()?;
        draft.settle_frame(0);
        self.absorb(draft);
        Ok(())
    }

    fn editable(&self, entry: u64) -> Outcome {
        let text = || format!("{} belongs to a library", self.survey.name(entry));
        if self.survey.origins.is_library(entry) {
            Err(Note { function: entry, address: entry, text: text() })
        } else {
            Ok(())
        }
    }

    /// Gives `functions` another interface, which all their callers must then honour.
    pub fn attribute(&mut self, strategy: Strategy, functions: &BTreeSet<u64>) -> Outcome {
        let callers = functions.iter().flat_map(|&entry| self.survey.callers(entry));
        let touched: Vec<u64> = functions
            .iter()
            .copied()
            .chain(callers.filter(|c| !functions.contains(c)).collect::<BTreeSet<_>>())
            .collect();
        touched.iter().try_for_each(|&entry| self.editable(entry))?;
        for (entry, id) in touched.into_iter().flat_map(|entry| self.survey.at(entry).map(move |id| (entry, id))) {
            let is_changed = functions.contains(&entry);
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

    fn as_caller(&mut self, strategy: Strategy, draft: &mut Draft, index: usize) {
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

    fn make_streaming(&mut self, draft: &mut Draft) {
        if draft.is_locally_streaming() {
            let name = draft.name();
            self.declare(
                draft,
                format!("replace `__arm_locally_streaming` with `__arm_streaming` after the parameters of {name}"),
            );
        } else {
            self.add_keyword(draft, "__arm_streaming");
        }
        draft.enter_in(STREAMING);
    }

    /// One draft for the runs from streaming code, and one for the others.
    fn make_compatible(&mut self, whole: &Draft, id: FunctionId) -> Vec<Draft<'a>> {
        self.add_keyword(whole, "__arm_streaming_compatible");
        let streaming = self.survey.share_called_from_streaming(whole.entry());
        let shares = [(STREAMING, streaming), (Mode::default(), 1.0 - streaming)];
        let draft = |(mode, share)| {
            let mut draft = Draft::new(self.survey, id, share);
            if mode == STREAMING || !draft.is_locally_streaming() {
                draft.enter_in(mode);
            }
            let calls = draft.count_of(draft.calls().filter(|(_, call)| call.mode.is_some()).map(|(index, _)| index));
            draft.debit(Account::Entry(Burden::Work), calls * self.survey.prices.conditional_switch_pair());
            draft
        };
        shares.into_iter().filter(|&(_, share)| share > 0.0).map(draft).collect()
    }

    /// The states, as the keywords take them, that callers save around calls to a function.
    fn states(&self, entry: u64) -> &'static str {
        let saves_zt0 =
            self.survey.sites_into(entry).iter().any(|site| site.ledger.events[crate::Event::Zt0BytesSaved] > 0);
        if saves_zt0 { "\"za\", \"zt0\"" } else { "\"za\"" }
    }

    fn share_za(&mut self, draft: &mut Draft) -> Outcome {
        let states = self.states(draft.entry());
        if draft.owns_za() {
            for caller in self.survey.callers(draft.entry()).into_iter().flat_map(|caller| self.survey.drafts(caller)) {
                caller.calls_to(draft.entry()).into_iter().try_for_each(|call| draft.check_sharing(&caller, call))?;
            }
            let text =
                format!("replace `__arm_new` with `__arm_inout({states})` after the parameters of {}", draft.name());
            self.declare(draft, text);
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

    /// Inlines `functions` wherever the user's code calls them by name.
    pub fn inline(&mut self, functions: &BTreeSet<u64>) -> Outcome {
        for &entry in functions {
            self.editable(entry)?;
            let within = |entry| self.survey.sites_in(entry).map(|site| site.callee).filter(|c| functions.contains(c));
            if reach(entry, within).contains(&entry) {
                return Err(Note {
                    function: entry,
                    address: entry,
                    text: format!("{} is recursive", self.survey.name(entry)),
                });
            }
        }
        let hosts: BTreeSet<u64> = functions.iter().flat_map(|&entry| self.survey.callers(entry)).collect();
        for entry in hosts
            .into_iter()
            .filter(|&entry| !functions.contains(&entry) && self.editable(entry).is_ok())
            .collect::<Vec<_>>()
        {
            for mut host in self.survey.drafts(entry) {
                let (calls, busy) = self.inline_into(&mut host, functions)?;
                let mut free = host.settle_frame(busy);
                calls.into_iter().for_each(|call| host.tidy_around(call, &mut free));
                self.absorb(host);
            }
        }
        Ok(())
    }

    /// Gives the pieces that made the calls, and the most vector registers that the inlined code needs.
    fn inline_into(&mut self, host: &mut Draft<'a>, functions: &BTreeSet<u64>) -> Outcome<(Vec<usize>, u32)> {
        let chosen = host.calls().filter(|(_, call)| call.is_direct && functions.contains(&call.main_site().callee));
        let chosen: Vec<(usize, u64)> = chosen.map(|(index, call)| (index, call.main_site().callee)).collect();
        let mut guests = Vec::new();
        for &(index, callee) in &chosen {
            let Some(id) = self.survey.entered(callee, host.pieces[index].mode) else { continue };
            let mut guest = Draft::new(self.survey, id, host.pieces[index].count / self.survey.invocations(id) as f64);
            self.prepare_guest(host, index, &mut guest)?;
            guests.push((index, guest));
        }
        for &(index, _) in &chosen {
            host.strike_call(index);
            host.dismiss_call(index);
        }
        host.settle_state()?;
        // One register always stays free, for masks.
        let mut busy = 1;
        for (index, mut guest) in guests {
            guest.enter_in(host.pieces[index].home);
            busy = busy.max(guest.pressure(guest.indices())).max(self.inline_into(&mut guest, functions)?.1);
            host.splice(index, guest);
        }
        Ok((chosen.into_iter().map(|(index, _)| index).collect(), busy))
    }

    /// Makes the edits without which a compiler would refuse to inline.
    fn prepare_guest(&mut self, host: &mut Draft<'a>, index: usize, guest: &mut Draft<'a>) -> Outcome {
        self.add_prefix(guest, "static inline __attribute__((always_inline))");
        let is_streaming = guest.function.entry.mode == STREAMING || guest.is_locally_streaming();
        if !host.is_arm() {
            return Ok(());
        }
        if is_streaming && host.pieces[index].home != STREAMING {
            self.add_prefix(host, "__arm_locally_streaming");
            host.switch_around(&host.whole(), STREAMING, index);
        }
        if guest.is_locally_streaming() {
            self.make_streaming(guest);
        } else if !is_streaming && host.pieces[index].home == STREAMING {
            self.add_keyword(guest, "__arm_streaming_compatible");
        }
        if guest.owns_za() {
            self.share_za(guest)?;
            self.as_caller(Strategy::SharedZa, host, index);
        } else if host.is_in_span(index) {
            guest.pieces.iter_mut().for_each(|piece| piece.has_za = true);
        }
        Ok(())
    }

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
            let mut free = draft.settle_frame(1);
            calls.into_iter().for_each(|call| draft.tidy_around(call, &mut free));
            self.absorb(draft);
        }
        Ok(())
    }

    /// Switches mode, or arms the save, around the loop that holds the calls from `caller` to `callee`. Gives `None` if
    /// there is no such loop, or it has work that needs the state which the call leaves.
    pub fn hoist(mut self, mut caller: u64, mut callee: u64) -> Option<Outcome<Trial<'a>>> {
        let mut is_streaming_now = false;
        for mut draft in self.survey.drafts(callee).filter(Draft::is_locally_streaming) {
            self.editable(callee).ok()?;
            self.make_streaming(&mut draft);
            self.finish(draft).ok()?;
            is_streaming_now = true;
        }
        for _ in 0..HIGHEST_HOIST {
            self.editable(caller).ok()?;
            let mut draft = self.survey.drafts(caller).max_by(|a, b| a.invocations.total_cmp(&b.invocations))?;
            let calls = draft.calls_to(callee);
            for &call in calls.iter().filter(|_| is_streaming_now) {
                self.as_caller(Strategy::Streaming, &mut draft, call);
            }
            let hottest =
                calls.iter().copied().max_by(|&a, &b| draft.pieces[a].count.total_cmp(&draft.pieces[b].count))?;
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
        let nests: Vec<(usize, Vec<Scope>)> = calls.iter().map(|&call| (call, draft.loops_around(call))).collect();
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
