//! The terminal interface. A view keeps only its own state, such as a selection; the data stays in the report.

mod action;
mod cursor;
mod explorer;
mod live;
mod model;
mod theme;
mod views;

pub use explorer::Explorer;
pub use live::{Figures, GuestOutput, Live};
pub use ratatui;
pub use theme::Theme;

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, DisableMouseCapture, EnableMouseCapture, Event, MouseEventKind};
use ratatui::crossterm::execute;

/// How often a screen is drawn while nothing is pressed.
const TICK: Duration = Duration::from_millis(100);

pub trait Screen {
    fn draw(&mut self, buffer: &mut Buffer);
    /// Breaks when the user quits.
    fn handle(&mut self, event: &Event) -> ControlFlow<()>;
}

/// The user's terminal. It is put back as it was when this is dropped, and on a panic.
pub struct Terminal(DefaultTerminal);

impl Terminal {
    pub fn is_available() -> bool {
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    pub fn open() -> io::Result<Terminal> {
        let terminal = Terminal(ratatui::try_init()?);
        execute!(io::stdout(), EnableMouseCapture)?;
        Ok(terminal)
    }

    /// Shows a screen until `is_over`, or breaks when the user quits.
    pub fn show(&mut self, screen: &mut impl Screen, is_over: impl Fn() -> bool) -> io::Result<ControlFlow<()>> {
        while !is_over() {
            self.0.draw(|frame| screen.draw(frame.buffer_mut()))?;
            while event::poll(TICK)? {
                let event = event::read()?;
                if screen.handle(&event).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                if is_over() || !matches!(event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved) {
                    break;
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // A terminal that has gone away needs no restoring.
        let _ = execute!(io::stdout(), DisableMouseCapture);
        let _ = ratatui::try_restore();
    }
}
