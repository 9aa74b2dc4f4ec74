//! What the program printed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Keys, Link, View};
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;
use crate::tui::theme::nothing;
use crate::tui::{GuestOutput, Theme};

const SIDESTEP: usize = 20;

pub struct Output {
    lines: Vec<String>,
    /// The characters that are hidden at the left.
    shift: usize,
    cursor: Cursor,
}

impl Output {
    pub fn new(output: &GuestOutput) -> Output {
        let (lines, mut cursor) = (output.lines(usize::MAX), Cursor::default());
        cursor.act(Action::Last, lines.len());
        Output { lines, shift: 0, cursor }
    }
}

impl View for Output {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, _: Theme) {
        if self.lines.is_empty() {
            return nothing("The program printed nothing.", area, buffer);
        }
        self.cursor.draw(area, buffer, self.lines.len(), |row| {
            let shown: String = self.lines[row].chars().skip(self.shift).take(area.width.into()).collect();
            vec![" ".into(), shown.into()].into()
        });
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        match action {
            Action::Left => self.shift = self.shift.saturating_sub(SIDESTEP),
            Action::Right => self.shift += SIDESTEP,
            _ => self.cursor.act(action, self.lines.len()),
        }
        let matches = |row: usize, query: &str| self.lines[row].to_lowercase().contains(query);
        self.cursor.selected = action.find(self.cursor.selected, self.lines.len(), matches)?;
        None
    }

    fn about(&self) -> &'static str {
        "Standard output and standard error together, or at least the last megabyte of them."
    }

    fn keys(&self) -> Keys {
        &[("↑↓←→", "scroll"), ("/", "search")]
    }
}
