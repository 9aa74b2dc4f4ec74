//! Puts names and source lines to the forecasts of a run.

use std::cmp::Reverse;

use traces::{Forecast, Note, Profile, Region, Survey, TICKS_PER_CYCLE};

use super::{Advice, Change, Edit, Effect, Outlook, RuledOut, StreamingRegion};
use crate::{Names, Report, SourceLine};

/// An instruction's line is the innermost one. A function's is the outermost, should it begin with inlined code.
fn line(names: &impl Names, function: u64, address: u64) -> Option<SourceLine> {
    let mut source = names.position(function, address).source.into_iter().filter(|line| line.line > 0);
    if address == function { source.next_back() } else { source.next() }
}

fn change(forecast: &Forecast, names: &impl Names) -> Change {
    let edit = |note: &Note| Edit { line: line(names, note.function, note.address), text: note.text.clone() };
    let effects = forecast.effects.iter().map(|(&((caller, callee), burden), &saved_cycles)| Effect {
        caller: names.function(caller),
        callee: names.function(callee),
        burden,
        saved_cycles,
    });
    Change {
        strategy: forecast.strategy,
        subject: forecast.subject.clone(),
        saved_cycles: forecast.saved_cycles(),
        edits: forecast.edits.iter().map(edit).collect(),
        caveats: forecast.caveats.clone(),
        is_risky: forecast.is_risky,
        effects: effects.collect(),
    }
}

fn streaming_region(region: &Region, names: &impl Names) -> StreamingRegion {
    let (tally, cycles) = (region.tally, |ticks: u64| ticks / TICKS_PER_CYCLE);
    StreamingRegion {
        function: names.function(region.function),
        line: line(names, region.function, region.address),
        entries: region.entries,
        transitions: tally.transitions,
        operations: tally.operations,
        transition_cycles: cycles(tally.transition_ticks),
        work_cycles: cycles(tally.work_ticks),
        cycles_without_sme: cycles(tally.ticks_without_sme()),
    }
}

impl Report {
    /// Adds the advice to the report that was made from the survey's `profile`.
    pub fn advise(&mut self, survey: &Survey, profile: &Profile, names: &impl Names) {
        let (forecasts, mut outlook) = (survey.forecasts(), Outlook::default());
        for forecast in &forecasts.changes {
            let change = change(forecast, names);
            forecast.serves.iter().for_each(|&pair| self.share_out(&change, profile, pair));
            outlook.changes.push(change);
        }
        let ruled_out = forecasts.objections.into_iter().map(|objection| RuledOut {
            strategy: objection.strategy,
            caller: names.function(objection.pair.0),
            callee: names.function(objection.pair.1),
            line: line(names, objection.reason.function, objection.reason.address),
            reason: objection.reason.text,
        });
        outlook.ruled_out = ruled_out.collect();
        outlook.streaming_regions = survey.streaming_regions().iter().map(|one| streaming_region(one, names)).collect();
        outlook.rank();
        self.advice = outlook;
    }

    /// Divides a change's saving among the sites between two functions, by their calls.
    fn share_out(&mut self, change: &Change, profile: &Profile, pair: (u64, u64)) {
        let sites = self.call_sites.iter_mut().zip(&profile.sites);
        let sites: Vec<_> = sites.filter(|(_, site)| (site.caller, site.callee) == pair && site.calls > 0).collect();
        let (mut calls_left, mut cycles_left) =
            (sites.iter().map(|(site, _)| site.calls).sum::<u64>(), change.saved_cycles);
        for (site, _) in sites {
            let saved_cycles = (i128::from(cycles_left) * i128::from(site.calls) / i128::from(calls_left)) as i64;
            (calls_left, cycles_left) = (calls_left - site.calls, cycles_left - saved_cycles);
            site.advice.push(Advice { strategy: change.strategy, saved_cycles, edits: change.edits.clone() });
            site.advice.sort_by_key(|advice| Reverse(advice.saved_cycles));
        }
    }
}
