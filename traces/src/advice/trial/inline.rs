//! The `inline` strategy.

use std::collections::BTreeSet;

use super::{Outcome, Trial};
use crate::advice::draft::Draft;
use crate::advice::draft::flow::reach;
use crate::advice::{Note, STREAMING, Strategy};

/// The most instructions that one change may copy into callers.
const MOST_INLINED_LINES: usize = 10_000;

impl<'a> Trial<'a> {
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
        let mut hosts = self.survey.frequent_callers(functions);
        hosts.retain(|&entry| self.editable(entry).is_ok());
        for entry in hosts {
            for mut host in self.survey.drafts(entry) {
                let (calls, busy) = self.inline_into(&mut host, functions)?;
                let free = host.settle_frame(busy);
                host.tidy(calls, free);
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
            self.inlined_lines += guest.kept().count();
            if self.inlined_lines > MOST_INLINED_LINES {
                return Err(guest.note(callee, format!("{} would make its callers too large", guest.name())));
            }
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
}
