//! A row for each state of the vector unit, with time across.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;

use super::{Keys, Link, View};
use crate::text::{brief, cell, grouped, percent, printable};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::theme::{heading, nothing, pane};
use crate::{Report, Timeline};

const LABEL_WIDTH: u16 = 14;
const SHARE_WIDTH: u16 = 7;
const TALLEST_ROW: usize = 3;

pub struct Lanes<'a> {
    timeline: Option<&'a Timeline>,
    /// The cycles that show.
    span: Range<u64>,
    /// The time that is selected, and that zooming keeps in its place.
    now: u64,
    /// Where time was last drawn.
    plot: Rect,
}

/// One state, or the transitions.
struct Row {
    label: String,
    /// For each column, from 0 to 1.
    heights: Vec<f64>,
    total: String,
    style: Style,
}

impl Row {
    /// From the top down. A share that is more than nothing always shows.
    fn lines(&self, count: usize) -> impl Iterator<Item = Line<'static>> {
        (0..count).rev().map(move |level| {
            let eighths =
                |height: &f64| ((height * (8 * count) as f64 - 1e-6).ceil() as usize).saturating_sub(8 * level);
            let blocks =
                self.heights.iter().map(|height| [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths(height).min(8)]);
            let (label, total) = if level == 0 { (self.label.as_str(), self.total.as_str()) } else { ("", "") };
            let total = format!("{total:>0$}", SHARE_WIDTH.into());
            Line::from(vec![
                cell(label, LABEL_WIDTH.into()).into(),
                Span::styled(blocks.collect::<String>(), self.style),
                total.into(),
            ])
        })
    }
}

impl<'a> Lanes<'a> {
    pub fn new(report: &'a Report) -> Lanes<'a> {
        let timeline = report.timeline.as_ref();
        Lanes { timeline, span: 0..timeline.map_or(0, Timeline::end), now: 0, plot: Rect::default() }
    }

    fn length(&self) -> u64 {
        self.span.end - self.span.start
    }

    fn column(&self, column: u16) -> Range<u64> {
        Timeline::column(&self.span, column.into(), self.plot.width.into())
    }

    fn rows(&self, timeline: &Timeline, theme: Theme) -> Vec<Row> {
        let columns = || (0..self.plot.width).map(|column| self.column(column));
        let mut rows = Vec::new();
        for (index, lane) in timeline.lanes.iter().enumerate() {
            let by_column: Vec<Vec<f64>> = columns().map(|cycles| timeline.cycles_in(lane, cycles)).collect();
            let whole = timeline.cycles_in(lane, self.span.clone());
            rows.extend(lane.states.iter().enumerate().skip(1).map(|(state, name)| Row {
                label: format!("{} {name}", lane.name),
                heights: by_column.iter().map(|cycles| cycles[state] / cycles.iter().sum::<f64>()).collect(),
                total: percent(whole[state] as u64, self.length()),
                style: theme.hue(index + state - 1),
            }));
        }
        let rates: Vec<f64> = columns()
            .map(|cycles| timeline.transitions_in(cycles.clone()) / (cycles.end - cycles.start) as f64)
            .collect();
        let busiest = rates.iter().copied().fold(0.0, f64::max);
        rows.push(Row {
            label: if timeline.exact_until > 0 { "changes" } else { "vsetvl" }.to_owned(),
            heights: rates.iter().map(|rate| rate / busiest).collect(),
            total: brief(timeline.transitions_in(self.span.clone()).round() as u64),
            style: theme.hue(7),
        });
        rows
    }

    /// Shows `length` cycles, with the selected time at `part` of the way across.
    fn frame(&mut self, length: u64, part: f64, end: u64) {
        let length = length.max(self.plot.width.into()).min(end);
        let start = self.now.saturating_sub((part * length as f64) as u64).min(end - length);
        self.span = start..start + length;
    }

    fn select(&mut self, time: u64, end: u64) {
        self.now = time.min(end.saturating_sub(1));
        if !self.span.contains(&self.now) {
            self.frame(self.length(), 0.5, end);
        }
    }
}

impl View for Lanes<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let Some(timeline) = self.timeline else {
            return nothing(
                "There is no timeline: the program used neither SME nor RVV, or the report is merged or old.",
                area,
                buffer,
            );
        };
        let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(3)];
        let [title, chart, detail] = area.layout(&Layout::vertical(heights));
        self.plot =
            Rect { x: area.x + LABEL_WIDTH, width: area.width.saturating_sub(LABEL_WIDTH + SHARE_WIDTH), ..chart };
        let (start, end) = (grouped(self.span.start), grouped(self.span.end));
        heading(&format!("Cycles {start} to {end} of {}", grouped(timeline.end())), area.width).render(title, buffer);

        let rows = self.rows(timeline, theme);
        let height = (usize::from(chart.height).saturating_sub(1) / rows.len()).clamp(1, TALLEST_ROW);
        let column = (0..self.plot.width).rfind(|&column| self.column(column).start <= self.now).unwrap_or(0);
        let (before, after) = (usize::from(column), usize::from(self.plot.width.saturating_sub(column + 1)));
        let axis = Line::from(vec![
            cell("", LABEL_WIDTH.into()).into(),
            "─".repeat(before).dim(),
            "▲".bold(),
            "─".repeat(after).dim(),
        ]);
        rows.iter().flat_map(|row| row.lines(height)).chain([axis]).collect::<Text>().render(chart, buffer);

        let cycles = self.column(column);
        let states = rows[..rows.len() - 1].iter().filter_map(|row| {
            let share = row.heights.get(before).filter(|&&share| share > 0.0)?;
            Some(Span::styled(printable(&format!("{} {:.0}%  ", row.label, 100.0 * share)), row.style))
        });
        let precision = match timeline.exact_until {
            exact if self.span.end <= exact => "Every change is shown.".to_owned(),
            0 => "Shares are exact for each slice of the run, and even within it.".to_owned(),
            exact => format!("Shares are by slice. Zoom in before cycle {} to see every change.", grouped(exact)),
        };
        let function = timeline.function_at(cycles.start).filter(|_| self.span.end > timeline.exact_until);
        let place =
            format!("At {}{}", grouped(cycles.start), function.map_or(String::new(), |name| format!(", near {name}")));
        pane(&place, [states.collect(), precision.dim().into()], detail, buffer);
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let (end, length) = (self.timeline?.end(), self.length());
        let step = length.div_ceil(self.plot.width.max(1).into());
        let part = (self.now - self.span.start) as f64 / length.max(1) as f64;
        match action {
            Action::Key('+' | '=') | Action::Enter | Action::Rows(..0) => self.frame(length / 2, part, end),
            Action::Key('-') | Action::Rows(_) => self.frame(length.saturating_mul(2), part, end),
            Action::Back => self.span = 0..end,
            Action::Left => self.select(self.now.saturating_sub(step), end),
            Action::Right => self.select(self.now.saturating_add(step), end),
            Action::Pages(..0) => self.select(self.now.saturating_sub(length), end),
            Action::Pages(_) => self.select(self.now.saturating_add(length), end),
            Action::First => self.select(0, end),
            Action::Last => self.select(end, end),
            Action::Click(at) if self.plot.contains(at) => self.select(self.column(at.x - self.plot.x).start, end),
            _ => {}
        }
        None
    }

    fn about(&self) -> &'static str {
        "The height of a row is its state's share of the time. ZA is dormant while a lazy save is armed, and saved \
         while it is off and its owner's data is in memory. The last row shows how often the state changes."
    }

    fn keys(&self) -> Keys {
        &[("+ -", "zoom"), ("←→", "move"), ("Esc", "whole run")]
    }
}
