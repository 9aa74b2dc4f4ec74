//! The instructions that ran in the functions that matter, each with its count, its time and the call that it serves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use isa::{Class, Flow};

use super::{Calls, Profile, paying};
use crate::code::{Block, Kind};
use crate::ledger::{Category, Event, Ledger};
use crate::record::{ContextId, Recorder};

const MOST_FUNCTIONS: usize = 64;
/// Describing an instruction takes as long as running thousands, so a longer run may list more of them.
const LEAST_ROWS: u64 = 1_000;
const MOST_ROWS: u64 = 20_000;
const INSTRUCTIONS_PER_ROW: u64 = 10_000;

pub struct Listing {
    pub function: u64,
    /// In order of address, with a stub's instructions after the call that goes through it.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub address: u64,
    pub word: u32,
    pub count: u64,
    pub ticks: u64,
    pub overhead: Option<Category>,
    /// The site that pays for it, as an index into [`Profile::sites`], unless the call that entered the function does.
    pub site: Option<usize>,
    class: Class,
    /// How often it changed the mode.
    switches: u64,
    /// It calls a function other than a support routine.
    is_call: bool,
}

impl Recorder {
    /// The functions that have events come first, and then the rest by their time.
    pub fn listings(&self, profile: &Profile) -> Vec<Listing> {
        let mut functions: BTreeMap<u64, (bool, u64, Vec<ContextId>)> = BTreeMap::new();
        let has_events = |ledger: &Ledger| ledger.events.values().any(|&count| count > 0);
        for (index, node) in profile.tree.iter().enumerate().filter(|(_, node)| node.is_selected) {
            let (_, ticks, contexts) = functions.entry(node.function).or_default();
            *ticks += node.own_ticks;
            contexts.push(ContextId(index as u32));
        }
        for site in profile.sites.iter().take(MOST_FUNCTIONS / 4).filter(|site| has_events(&site.ledger)) {
            for end in [site.caller, site.callee] {
                functions.entry(end).and_modify(|(is_eventful, ..)| *is_eventful = true);
            }
        }
        let mut ranked: Vec<_> = functions.into_iter().collect();
        ranked.retain(|&(_, (is_eventful, ticks, _))| is_eventful || ticks > profile.ticks / 1000);
        ranked.sort_by_key(|&(_, (is_eventful, ticks, _))| Reverse((is_eventful, ticks)));

        let calls = self.calls_by_instruction();
        let mut room = (LEAST_ROWS + profile.instructions / INSTRUCTIONS_PER_ROW).min(MOST_ROWS) as usize;
        let listings = ranked.into_iter().take(MOST_FUNCTIONS).filter_map(|(function, (.., contexts))| {
            let mut rows = self.rows(profile, &calls, &contexts);
            // One huge function leaves room for the others.
            keep_costliest(&mut rows, room - room / 4);
            room -= rows.len();
            (!rows.is_empty()).then_some(Listing { function, rows })
        });
        listings.collect()
    }

    fn rows(&self, profile: &Profile, calls: &[BTreeMap<u64, Calls>], contexts: &[ContextId]) -> Vec<Row> {
        let mut rows: BTreeMap<(u64, usize), Row> = BTreeMap::new();
        for &context in contexts {
            let calls = &calls[context.index()];
            for (block, position, count) in self.executed(context) {
                let (instruction, role) = (&block.instructions[position], block.roles[position].as_ref());
                if count == 0 || instruction.length == 0 {
                    continue;
                }
                let overhead = role.map(|role| role.category);
                let place = match overhead {
                    Some(Category::Plt) => (block.exit_address, position),
                    _ => (instruction.address, 0),
                };
                let row = rows.entry(place).or_insert_with(|| {
                    let payers = role.and_then(|role| paying(calls, block, role, count));
                    let payer = payers.and_then(|calls| calls.targets.iter().max_by_key(|(_, weight)| weight));
                    Row {
                        address: instruction.address,
                        word: instruction.word,
                        count: 0,
                        ticks: 0,
                        overhead,
                        site: payer.and_then(|(payer, _)| profile.tree[payer.index()].site),
                        class: instruction.class,
                        switches: 0,
                        is_call: calls.get(&instruction.address).is_some_and(|calls| !calls.is_support),
                    }
                });
                row.count += count;
                row.ticks += count * u64::from(block.costs[position]);
                row.switches += if changes_mode(block, position) { count } else { 0 };
            }
        }
        let mut rows: Vec<Row> = rows.into_values().collect();
        if contexts
            .first()
            .is_some_and(|context| self.function(self.contexts[context.index()].function).kind != Kind::Support)
        {
            (0..rows.len()).for_each(|index| mark_watched(&mut rows, index, profile));
        }
        let entries: Vec<&Ledger> = contexts.iter().map(|context| &profile.tree[context.index()].ledger).collect();
        for row in rows.iter_mut().filter(|row| row.switches > 0) {
            let site = row.site.map(|site| [&profile.sites[site].ledger]);
            row.ticks += waiting(row.switches, site.as_ref().map_or(&entries[..], |site| site));
        }
        rows
    }
}

/// The ticks that `switches` changes of mode wait, at the mean of those that these ledgers paid for.
fn waiting(switches: u64, payers: &[&Ledger]) -> u64 {
    let paid_for: u64 = payers.iter().map(|ledger| ledger.events[Event::ModeSwitches]).sum();
    let waits = payers.iter().map(|ledger| ledger.ticks[Category::PipelineFlush] + ledger.ticks[Category::UnitDrain]);
    switches * (waits.sum::<u64>() / paid_for.max(1))
}

fn changes_mode(block: &Block, position: usize) -> bool {
    let instruction = &block.instructions[position];
    let before = position.checked_sub(1).map_or(block.location.mode, |before| block.instructions[before].next_mode);
    instruction.class == Class::StreamingWrite
        && instruction.flow != Flow::Redispatch
        && instruction.next_mode != before
}

/// Switches and repeated `vsetvl` are charged as they happen, and have no role. Each is marked with the call beside it,
/// if that call has such events.
fn mark_watched(rows: &mut [Row], index: usize, profile: &Profile) {
    let class = rows[index].class;
    let served = |neighbours: &mut dyn Iterator<Item = &Row>, event: Event| {
        let is_work = |row: &Row| row.class.is_vector() && row.overhead.is_none();
        let mut between = neighbours.take_while(|row| row.class != class && !is_work(row));
        between.find(|row| row.is_call)?.site.filter(|&site| profile.sites[site].ledger.events[event] > 0)
    };
    let (mut after, mut before) = (rows[index + 1..].iter(), rows[..index].iter().rev());
    let (category, site) = match class {
        Class::StreamingWrite => {
            let site = served(&mut after, Event::ModeSwitches).or_else(|| served(&mut before, Event::ModeSwitches));
            (Category::ModeSwitch, site)
        }
        Class::VectorConfig => match served(&mut before, Event::VectorReconfigs) {
            Some(site) => (Category::VectorReconfig, Some(site)),
            None => return,
        },
        _ => return,
    };
    (rows[index].overhead, rows[index].site) = (Some(category), site);
}

fn keep_costliest(rows: &mut Vec<Row>, most: usize) {
    if rows.len() > most {
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|&index| Reverse((rows[index].count, rows[index].overhead.is_some())));
        let mut is_kept = vec![false; rows.len()];
        order[..most].iter().for_each(|&index| is_kept[index] = true);
        let mut is_kept = is_kept.into_iter();
        rows.retain(|_| is_kept.next() == Some(true));
    }
}
