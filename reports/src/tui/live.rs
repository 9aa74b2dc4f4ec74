//! The screen that shows a program while it runs.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::Screen;
use super::action::{Action, is_interrupt};
use super::theme::pane;
use crate::text::{grouped, printable, untabbed};

const KEPT_BYTES: usize = 1 << 20;
/// More than fits a screen.
const SHOWN_BYTES: usize = 32 << 10;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The end of what a program has printed. Its clones share the text.
#[derive(Clone, Default)]
pub struct GuestOutput(Arc<Mutex<Vec<u8>>>);

impl Write for GuestOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = lock(&self.0);
        if let Some(excess) = kept.len().checked_sub(KEPT_BYTES).filter(|&excess| excess > KEPT_BYTES) {
            kept.drain(..excess);
        }
        kept.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl GuestOutput {
    pub(super) fn lines(&self, last_bytes: usize) -> Vec<String> {
        let kept = lock(&self.0);
        String::from_utf8_lossy(&kept[kept.len().saturating_sub(last_bytes)..]).lines().map(untabbed).collect()
    }
}

#[derive(Default)]
pub struct Figures {
    pub instructions: u64,
    pub cycles: u64,
    pub transitions: u64,
    pub function: String,
}

/// Shared by the thread that runs the program and the one that draws.
pub struct Live {
    program: String,
    start: Instant,
    figures: Mutex<Figures>,
    output: GuestOutput,
    /// The user has asked for the run to end.
    pub stop: AtomicBool,
}

impl Live {
    pub fn new(program: &str, output: GuestOutput) -> Live {
        let (figures, stop) = Default::default();
        Live { program: program.to_owned(), start: Instant::now(), figures, output, stop }
    }

    pub fn update(&self, figures: Figures) {
        *lock(&self.figures) = figures;
    }
}

impl Screen for &Live {
    fn draw(&mut self, buffer: &mut Buffer) {
        let heights = [Constraint::Length(7), Constraint::Fill(1), Constraint::Length(1)];
        let [top, output, footer] = buffer.area.layout(&Layout::vertical(heights));
        let figures = lock(&self.figures);
        let rows = [
            ("seconds", self.start.elapsed().as_secs()),
            ("instructions", figures.instructions),
            ("cycles (estimated)", figures.cycles),
            ("SME changes or vsetvls", figures.transitions),
        ];
        let rows = rows.map(|(name, figure)| {
            Line::from(vec![format!("  {name:<24}").into(), format!("{:>18}", grouped(figure)).bold()])
        });
        let function = Line::from(vec!["  now in ".into(), printable(&figures.function).bold()]);
        pane(&format!("Running {}", self.program), rows.into_iter().chain([function]), top, buffer);

        let lines = self.output.lines(SHOWN_BYTES);
        let hidden = (lines.len() + 1).saturating_sub(output.height.into());
        pane("Output", lines.into_iter().skip(hidden).map(Line::from), output, buffer);
        let hints = vec!["s".bold(), " stop, and explore what has run  ".dim(), "q".bold(), " quit".dim()];
        Line::from(hints).render(footer, buffer);
    }

    fn handle(&mut self, event: &Event) -> ControlFlow<()> {
        let is_interrupt = event.as_key_press_event().is_some_and(|key| is_interrupt(&key));
        match Action::of(event) {
            Some(Action::Key('q')) => return ControlFlow::Break(()),
            Some(Action::Key('s') | Action::Back) => self.stop.store(true, Ordering::Relaxed),
            _ if is_interrupt => self.stop.store(true, Ordering::Relaxed),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
