//! Whether a function that has a ZA of its own would compute the same in its caller's.

use isa::{Class, VectorSet};

use super::flow::reach;
use super::za::uses_za;
use super::{Draft, Line};
use crate::advice::Note;
use crate::advice::survey::Survey;

/// The bits below this stand for the eight 64-bit tiles.
const ZT0: u128 = 1 << 8;

/// What some code does to ZA and ZT0.
#[derive(Clone, Copy, Default)]
struct Footprint {
    read: u128,
    written: u128,
    /// Written with something other than zeroes.
    dirtied: u128,
    /// Read and written by one instruction, so that what is left there feeds the next call.
    accumulated: u128,
    /// Written in full.
    defined: u128,
}

impl Footprint {
    fn of(line: &Line) -> Footprint {
        let one = &line.instruction;
        let parts = |set: VectorSet| {
            let tiles = if set.intersects(VectorSet::ZA) { isa::a64::za_tiles(one.word).into() } else { 0 };
            tiles | if set.intersects(VectorSet::ZT0) { ZT0 } else { 0 }
        };
        let (read, written) = (parts(one.reads), parts(one.writes));
        match one.class {
            Class::ZaZero => Footprint { written, defined: written, ..Footprint::default() },
            // A predicated move into a slice merges, but nothing comes of the old contents.
            Class::ZaMove if written != 0 && one.writes == VectorSet::ZA => {
                Footprint { written, dirtied: written, ..Footprint::default() }
            }
            _ => Footprint {
                read,
                written,
                dirtied: written,
                accumulated: read & written,
                defined: written & !read & ZT0,
            },
        }
    }

    fn join(self, other: Footprint) -> Footprint {
        let (read, written) = (self.read | other.read, self.written | other.written);
        Footprint {
            read,
            written,
            dirtied: self.dirtied | other.dirtied,
            accumulated: self.accumulated | other.accumulated,
            defined: 0,
        }
    }
}

fn describe(parts: u128) -> String {
    let word_tiles: Vec<u32> = (0..4).filter(|tile| parts >> tile & 0x11 != 0).collect();
    match word_tiles[..] {
        [] => "ZT0".to_owned(),
        [tile] => format!("za{tile}.s"),
        _ => "rows of ZA".to_owned(),
    }
}

impl Survey<'_> {
    /// The callees that would find this function's ZA active, if it had one.
    fn sharers(&self, entry: u64) -> impl Iterator<Item = u64> {
        let shared = |draft: Draft| -> Vec<u64> {
            let calls = draft.calls().filter(|&(index, _)| !draft.is_in_span(index));
            calls.flat_map(|(_, call)| call.sites.iter().map(|site| site.callee)).collect()
        };
        self.drafts(entry).flat_map(shared).filter(|&callee| !self.drafts(callee).any(|draft| draft.owns_za()))
    }

    /// Of a function and all beneath it that share its ZA.
    fn footprint(&self, entry: u64) -> Footprint {
        let family = reach(entry, |entry| self.sharers(entry)).into_iter().chain([entry]);
        let own = |draft: Draft| draft.za_lines().map(Footprint::of).fold(Footprint::default(), Footprint::join);
        family.flat_map(|entry| self.drafts(entry)).map(own).fold(Footprint::default(), Footprint::join)
    }

    /// Of the functions above one that shares ZA, up to its owners.
    fn footprint_above(&self, entry: u64) -> Footprint {
        let up = |entry: u64| {
            let is_owner = self.drafts(entry).any(|draft| draft.owns_za());
            self.callers(entry).into_iter().filter(move |_| !is_owner)
        };
        reach(entry, up).into_iter().map(|entry| self.footprint(entry)).fold(Footprint::default(), Footprint::join)
    }
}

impl<'a> Draft<'a> {
    fn is_za_line(&self) -> impl Fn(&&Line) -> bool + use<> {
        let implicit = self.implicit_zeroes();
        move |line| (uses_za(line) || line.class() == Class::ZaZero) && !implicit.contains(&line.instruction.address)
    }

    fn za_lines(&self) -> impl Iterator<Item = &Line<'a>> {
        self.pieces.iter().flat_map(|piece| &piece.lines).filter(self.is_za_line())
    }

    /// The tiles whose contents are read later: from the start, and after each piece.
    fn live_tiles(&self, at_return: u128) -> (u128, Vec<u128>) {
        let is_za_line = self.is_za_line();
        let steps = self.indices().map(|index| {
            let piece = &self.pieces[index];
            let mut steps: Vec<Footprint> = piece.lines.iter().filter(&is_za_line).map(Footprint::of).collect();
            // A loop that loads slices is taken to load all that matter.
            if steps.iter().any(|step| step.read == 0 && step.written != 0) && piece.next.contains(&index) {
                steps.iter_mut().for_each(|step| step.defined |= step.written & !step.read);
            }
            let shared = piece.real_call().filter(|_| !self.is_in_span(index)).into_iter().flat_map(|call| call.sites);
            let shared = shared.filter(|site| !self.survey.drafts(site.callee).any(|draft| draft.owns_za()));
            steps.extend(shared.map(|site| self.survey.footprint(site.callee)));
            steps
        });
        let steps: Vec<Vec<Footprint>> = steps.collect();
        let before = |index: usize, after: u128| {
            let after = after | if self.pieces[index].leaves { at_return } else { 0 };
            steps[index].iter().rev().fold(after, |live, step| live & !step.defined | step.read)
        };
        let live = self.live_after(before);
        (before(0, live[0]), live)
    }

    /// Objects if `self`, which owns ZA, could not share that of the function that makes `call`.
    pub fn check_sharing(&self, caller: &Draft, call: usize) -> Result<(), Note> {
        let (own, (expects_zero, _)) = (self.survey.footprint(self.entry()), self.live_tiles(0));
        let has_za = caller.pieces[call].has_za;
        let above = if has_za { self.survey.footprint_above(caller.entry()) } else { Footprint::default() };
        let (live, dirty) = match has_za {
            true => {
                (caller.live_tiles(above.read).1[call], self.survey.footprint(caller.entry()).dirtied | above.dirtied)
            }
            false => (0, 0),
        };
        let is_repeated = caller.count_of(caller.calls_to(self.entry())) > caller.invocations || above.read != 0;
        let dirty = dirty | if is_repeated { own.accumulated } else { 0 };
        let object = |parts: u128, part_of: fn(Footprint) -> u128, text: String| {
            let line = self.za_lines().find(|line| part_of(Footprint::of(line)) & parts != 0);
            Err(self.note(line.map_or(self.entry(), |line| line.instruction.address), text))
        };
        let (name, caller) = (self.name(), caller.name());
        match (own.written & live, expects_zero & dirty) {
            (0, 0) => Ok(()),
            (0, parts) => {
                let text =
                    format!("{name} relies on {} starting as zero, which it would not if shared", describe(parts));
                object(parts, |footprint| footprint.read, text)
            }
            (parts, _) => {
                let text = format!("{name} overwrites {}, which {caller} reads afterwards", describe(parts));
                object(parts, |footprint| footprint.written, text)
            }
        }
    }
}
