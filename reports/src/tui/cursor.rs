//! A place in a list of any length. Only the rows that show are ever built.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::action::Action;

/// Where an action moves a position in a list whose last is `last`.
fn moved(position: usize, action: Action, page: u16, last: usize) -> usize {
    let target = match action {
        Action::Rows(rows) => position.saturating_add_signed(rows),
        Action::Pages(pages) => position.saturating_add_signed(pages * page as isize),
        Action::First => 0,
        Action::Last => last,
        _ => position,
    };
    target.min(last)
}

/// A list with a selected row.
#[derive(Default)]
pub struct Cursor {
    pub selected: usize,
    top: usize,
    /// Where it was last drawn.
    area: Rect,
}

impl Cursor {
    pub fn contains(&self, at: Position) -> bool {
        self.area.contains(at)
    }

    pub fn act(&mut self, action: Action, count: usize) {
        self.selected = match action {
            Action::Click(at) if self.contains(at) => self.top + usize::from(at.y - self.area.y),
            _ => self.selected,
        };
        self.selected = moved(self.selected, action, self.area.height, count.saturating_sub(1));
    }

    /// The first span of the selected row is shown in reverse.
    pub fn draw<'a>(&mut self, area: Rect, buffer: &mut Buffer, count: usize, row: impl Fn(usize) -> Line<'a>) {
        let height = usize::from(area.height).max(1);
        self.selected = self.selected.min(count.saturating_sub(1));
        // After a jump the selection stands in the middle, among its neighbours.
        if self.selected + 1 < self.top || self.selected > self.top + height {
            self.top = self.selected.saturating_sub(height / 2);
        }
        self.top =
            self.top.clamp(self.selected.saturating_sub(height - 1), self.selected).min(count.saturating_sub(height));
        self.area = area;
        for (index, place) in (self.top..count).zip(area.rows()) {
            let mut line = row(index);
            if let Some(first) = line.spans.first_mut().filter(|_| index == self.selected) {
                *first = first.clone().reversed();
            }
            line.render(place, buffer);
        }
    }
}

/// A text that only scrolls.
#[derive(Default)]
pub struct Pager {
    pub top: usize,
    height: u16,
}

impl Pager {
    pub fn act(&mut self, action: Action) {
        self.top = moved(self.top, action, self.height, usize::MAX);
    }

    pub fn draw<'a>(&mut self, area: Rect, buffer: &mut Buffer, count: usize, row: impl Fn(usize) -> Line<'a>) {
        (self.top, self.height) = (self.top.min(count.saturating_sub(area.height.into())), area.height);
        (self.top..count).zip(area.rows()).for_each(|(index, place)| row(index).render(place, buffer));
    }
}
