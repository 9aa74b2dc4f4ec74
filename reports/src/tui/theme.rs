//! Colours and bars. Text keeps the terminal's own colours, and the rest are mid-tones that show on light and on dark.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use crate::Costs;
use crate::metric::every;
use crate::text::{Family, fit};

/// A family has the colour at its own position.
const HUES: [u8; 8] = [167, 134, 172, 68, 37, 169, 142, 102];
const WORK: u8 = 71;
/// What bars are made of when they cannot differ in colour.
const PATTERNS: [&str; 4] = ["█", "▓", "▒", "░"];
const WORK_PATTERN: &str = "=";

#[derive(Clone, Copy)]
pub struct Theme {
    pub has_colour: bool,
}

impl Theme {
    /// Follows <https://no-color.org>.
    pub fn from_environment() -> Theme {
        Theme { has_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    fn ink(self, colour: u8) -> Style {
        if self.has_colour { Style::new().fg(Color::Indexed(colour)) } else { Style::new() }
    }

    pub(super) fn hue(self, index: usize) -> Style {
        self.ink(HUES[index % HUES.len()])
    }

    /// `None` is useful work.
    pub(super) fn family(self, family: Option<Family>) -> Style {
        family.map_or(self.ink(WORK), |family| self.hue(family as usize))
    }

    pub(super) fn good_if(self, is_good: bool) -> Style {
        if is_good { self.ink(WORK) } else { self.hue(0) }
    }

    /// A box with text on it.
    pub(super) fn filled(self, family: Option<Family>) -> Style {
        self.family(family)
            .fg
            .map_or(Style::new().underlined(), |colour| Style::new().bg(colour).fg(Color::Indexed(16)))
    }

    fn block(self, family: Option<Family>, columns: usize) -> Span<'static> {
        let pattern = family.map_or(WORK_PATTERN, |family| PATTERNS[family as usize]);
        Span::styled(if self.has_colour { "█" } else { pattern }.repeat(columns), self.family(family))
    }

    /// Useful work and then each family, where `whole` cycles would fill `columns`.
    pub(super) fn stacked_bar(self, costs: &Costs, useful: u64, whole: u64, columns: usize) -> Vec<Span<'static>> {
        let families = costs.by_family().into_iter().map(|(family, cycles)| (Some(family), cycles));
        let (mut cycles_so_far, mut drawn) = (0.0, 0);
        let parts = [(None, useful)].into_iter().chain(families).map(|(family, cycles)| {
            cycles_so_far += cycles as f64;
            let end = ((cycles_so_far * columns as f64 / whole.max(1) as f64).round() as usize).min(columns);
            self.block(family, end - std::mem::replace(&mut drawn, end))
        });
        parts.collect()
    }

    pub(super) fn legend(self, work: &'static str) -> Line<'static> {
        let entries = [None]
            .into_iter()
            .chain(every::<Family>().map(Some))
            .flat_map(|family| [self.block(family, 1), format!(" {}  ", family.map_or(work, Family::name)).into()]);
        entries.collect()
    }
}

/// A bar in eighths of a column, padded to `columns`. Anything more than nothing shows.
pub fn bar(part: u64, whole: u64, columns: usize) -> String {
    let eighths = ((8.0 * columns as f64 * part as f64 / whole.max(1) as f64).ceil() as usize).min(8 * columns);
    let bar = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{bar:columns$}")
}

/// A title on a rule that fills `columns`.
pub fn heading(title: &str, columns: u16) -> Line<'static> {
    let title = fit(title, usize::from(columns).saturating_sub(4));
    let rest = "─".repeat(usize::from(columns).saturating_sub(title.width() + 3));
    Line::from(vec!["─ ".dim(), title.bold(), format!(" {rest}").dim()])
}

/// Lines beneath a heading.
pub fn pane<'a>(title: &str, lines: impl IntoIterator<Item = Line<'a>>, area: Rect, buffer: &mut Buffer) {
    let lines = [heading(title, area.width)].into_iter().chain(lines);
    lines.take(area.height.into()).collect::<Text>().render(area, buffer);
}

/// What stands in for a view that has nothing to show.
pub fn nothing(reason: &str, area: Rect, buffer: &mut Buffer) {
    Text::from(format!("\n{}", textwrap::fill(reason, usize::from(area.width)))).centered().render(area, buffer);
}
