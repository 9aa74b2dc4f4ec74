//! Two runs side by side.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;

use super::{Keys, Link, View};
use crate::Comparison;
use crate::metric::Metric;
use crate::text::{cell, fit, grouped};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;

#[derive(Clone)]
enum Row {
    Title(&'static str),
    Figures(Vec<String>),
    /// A position in the comparison's calls.
    Call(usize),
}

pub struct Compare<'a> {
    comparison: Comparison<'a>,
    /// The rows above the calls.
    totals: Vec<Row>,
    /// What a search looks through for each call.
    keywords: Vec<String>,
    rows: Vec<Row>,
    cursor: Cursor,
}

impl<'a> Compare<'a> {
    pub fn new(comparison: Comparison<'a>) -> Compare<'a> {
        let mut totals = vec![Row::Title("Cycles (estimated)")];
        totals.extend(comparison.total_rows(Metric::estimates()).into_iter().map(Row::Figures));
        totals.push(Row::Title("Counts (exact)"));
        totals.extend(comparison.total_rows(Metric::counts()).into_iter().map(Row::Figures));
        let keywords = comparison.calls.iter().map(|call| call.title().to_lowercase()).collect();
        let mut view = Compare { comparison, totals, keywords, rows: Vec::new(), cursor: Cursor::default() };
        view.filter("");
        view
    }

    fn filter(&mut self, query: &str) {
        self.rows = if query.is_empty() { self.totals.clone() } else { Vec::new() };
        self.rows.push(Row::Title("Overhead cycles by call"));
        self.rows.extend((0..self.keywords.len()).filter(|&call| self.keywords[call].contains(query)).map(Row::Call));
        self.cursor.selected = 1;
    }

    fn header(&self, width: usize, theme: Theme) -> Text<'static> {
        let comparison = &self.comparison;
        let longest = comparison.reports.iter().map(|report| report.totals.cycles).max().unwrap_or(0);
        let mut lines = Vec::new();
        for ((letter, input), report) in comparison.legend().zip(&comparison.reports) {
            lines.push(Line::from(vec![format!("{letter}: ").bold(), fit(&input, width.saturating_sub(3)).into()]));
            lines.push(theme.stacked_bar(&report.totals.costs, report.useful_cycles(), longest, width).into());
        }
        lines.push(theme.legend("useful work"));
        lines.extend(comparison.verdicts().map(|verdict| verdict.bold().into()));
        lines.extend(comparison.warnings().iter().map(|warning| Line::styled(fit(warning, width), theme.hue(2))));
        lines.into()
    }
}

impl View for Compare<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let header = self.header(area.width.into(), theme);
        let heights = [Constraint::Length(header.height() as u16), Constraint::Fill(1)];
        let [top, list] = area.layout(&Layout::vertical(heights).spacing(1));
        header.render(top, buffer);

        let figures = self
            .comparison
            .reports
            .iter()
            .flat_map(|report| [Metric::Instructions, Metric::Cycles].map(|metric| metric.of_run(report)));
        let events = self.comparison.reports.iter().flat_map(|report| report.totals.costs.events.values().copied());
        let width = grouped(figures.chain(events).max().unwrap_or(0)).len().max(6) + 2;
        let name_width = usize::from(area.width).saturating_sub(3 * width + 9);
        let line = |cells: &[String]| {
            let [name, a, b, difference, change] = cells else { return Line::default() };
            let style = if difference == "0" { Style::new().dim() } else { theme.good_if(difference.starts_with('-')) };
            let figures = format!("{}{a:>width$}{b:>width$}", cell(&format!("  {name}"), name_width));
            Line::from(vec![figures.into(), Span::styled(format!("{difference:>width$}{change:>9}"), style)])
        };
        self.cursor.draw(list, buffer, self.rows.len(), |row| match &self.rows[row] {
            Row::Title(title) => {
                format!("{}{:>width$}{:>width$}{:>width$}", cell(title, name_width), "A", "B", "change").bold().into()
            }
            Row::Figures(cells) => line(cells),
            Row::Call(call) => line(&self.comparison.call_row(&self.comparison.calls[*call])),
        });
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let is_title = |&row: &usize| matches!(self.rows[row], Row::Title(_));
        match action {
            Action::Search(query) => self.filter(query),
            Action::Left => self.cursor.selected = 1 + (0..self.cursor.selected.saturating_sub(1)).rfind(is_title)?,
            Action::Right => self.cursor.selected = 1 + (self.cursor.selected + 1..self.rows.len()).find(is_title)?,
            _ => self.cursor.act(action, self.rows.len()),
        }
        None
    }

    fn about(&self) -> &'static str {
        "A is the baseline. Calls are matched by function and source line, and listed by how much their overhead \
         differs. The other views show one run at a time."
    }

    fn keys(&self) -> Keys {
        &[("←→", "section"), ("/", "filter calls"), ("r", "other run in other views")]
    }
}
