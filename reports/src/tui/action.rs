//! What keys and the mouse ask of a view.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;

const WHEEL_ROWS: isize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// Down by this many rows, or up if negative.
    Rows(isize),
    Pages(isize),
    First,
    Last,
    Left,
    Right,
    Enter,
    Back,
    /// A key with a meaning of its own in each view.
    Key(char),
    Click(Position),
    /// The query, in lower case, has changed.
    Search(&'a str),
    NextMatch(&'a str),
}

pub fn is_interrupt(key: &KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

impl Action<'_> {
    pub fn of(event: &Event) -> Option<Action<'static>> {
        if let Event::Mouse(mouse) = event {
            return match mouse.kind {
                MouseEventKind::Down(MouseButton::Left) => Some(Action::Click(Position::new(mouse.column, mouse.row))),
                MouseEventKind::ScrollDown => Some(Action::Rows(WHEEL_ROWS)),
                MouseEventKind::ScrollUp => Some(Action::Rows(-WHEEL_ROWS)),
                _ => None,
            };
        }
        let key = event.as_key_press_event()?;
        Some(match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::PageDown, _) | (KeyCode::Char('d' | 'f'), true) => Action::Pages(1),
            (KeyCode::PageUp, _) | (KeyCode::Char('u' | 'b'), true) => Action::Pages(-1),
            (_, true) => return None,
            (KeyCode::Down | KeyCode::Char('j'), _) => Action::Rows(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => Action::Rows(-1),
            (KeyCode::Left | KeyCode::Char('h'), _) => Action::Left,
            (KeyCode::Right | KeyCode::Char('l'), _) => Action::Right,
            (KeyCode::Home | KeyCode::Char('g'), _) => Action::First,
            (KeyCode::End | KeyCode::Char('G'), _) => Action::Last,
            (KeyCode::Enter, _) => Action::Enter,
            (KeyCode::Esc | KeyCode::Backspace, _) => Action::Back,
            (KeyCode::Char(key), _) => Action::Key(key),
            _ => return None,
        })
    }

    /// For a search among `count` items, the first that matches, going round from `current`.
    pub fn find(self, current: usize, count: usize, matches: impl Fn(usize, &str) -> bool) -> Option<usize> {
        let (query, start) = match self {
            Action::Search(query) => (query, current),
            Action::NextMatch(query) => (query, current + 1),
            _ => return None,
        };
        (start..count).chain(0..start.min(count)).find(|&index| !query.is_empty() && matches(index, query))
    }
}
