//! Tries a strategy: drafts every function that it touches, and adds up what they save.

mod attribute;
mod hoist;
mod inline;
mod leaf;

use super::Note;
use super::draft::{Draft, Effects};
use super::survey::Survey;

#[derive(Clone)]
pub(crate) struct Trial<'a> {
    survey: &'a Survey<'a>,
    pub effects: Effects,
    pub edits: Vec<Note>,
    pub caveats: Vec<String>,
    pub is_risky: bool,
    inlined_lines: usize,
}

/// A trial that is not legal ends with what the program did to rule it out.
pub(crate) type Outcome<T = ()> = Result<T, Note>;

impl<'a> Trial<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Trial<'a> {
        Trial {
            survey,
            effects: Effects::new(),
            edits: Vec::new(),
            caveats: Vec::new(),
            is_risky: false,
            inlined_lines: 0,
        }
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

    fn replace_prefix(&mut self, draft: &Draft, prefix: &str, keyword: &str) {
        self.declare(
            draft,
            format!("remove `{prefix}` from {}, and add `{keyword}` after its parameters", draft.name()),
        );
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
}
