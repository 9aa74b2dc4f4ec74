//! A row for each state of the vector unit, with time across.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;

use super::{Keys, Link, View};
use crate::text::{brief, cell, grouped, printable, terse};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::theme::{heading, nothing, pane};
use crate::{Report, Timeline, Window};

const LABEL_WIDTH: u16 = 14;
const SHARE_WIDTH: u16 = 7;
const TALLEST_ROW: usize = 5;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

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
    /// From the top down, on a baseline. A share that is more than nothing always shows.
    fn lines(&self, count: usize) -> impl Iterator<Item = Line<'static>> {
        // A gap keeps a full row apart from the one above it.
        let full = (7 * count) as f64;
        (0..count).rev().map(move |level| {
            let eighths = |height: &f64| ((height * full - 1e-6).ceil() as usize).saturating_sub(8 * level).min(8);
            let blocks =
                Span::styled(self.heights.iter().map(|height| BLOCKS[eighths(height)]).collect::<String>(), self.style);
            let (label, blocks, total) =
                if level == 0 { (&*self.label, blocks.underlined(), &*self.total) } else { ("", blocks, "") };
            Line::from(vec![
                cell(label, LABEL_WIDTH.into()).into(),
                blocks,
                format!("{total:>0$}", SHARE_WIDTH.into()).into(),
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

    fn columns(&self, timeline: &'a Timeline) -> Vec<Window<'a>> {
        let (window, count) = (timeline.window(self.span.clone()), self.plot.width.into());
        (0..count).map(|column| window.column(column, count)).collect()
    }

    fn rows(&self, timeline: &'a Timeline, theme: Theme) -> Vec<Row> {
        let (window, columns) = (timeline.window(self.span.clone()), self.columns(timeline));
        let mut rows = Vec::new();
        for (index, lane) in timeline.lanes.iter().enumerate() {
            let (whole, by_column): (_, Vec<_>) =
                (window.shares(lane), columns.iter().map(|column| column.shares(lane)).collect());
            let mut states: Vec<usize> = (1..lane.states.len()).collect();
            // A program may use more vector configurations than there are lines.
            states.sort_by(|&a, &b| whole[b].total_cmp(&whole[a]));
            states.truncate(usize::from(self.plot.height).saturating_sub(2));
            states.sort_unstable();
            rows.extend(states.into_iter().map(|state| Row {
                label: format!("{} {}", lane.name, lane.states[state]),
                heights: by_column.iter().map(|shares| shares[state]).collect(),
                total: format!("{:.1}%", 100.0 * whole[state]),
                style: theme.hue(index + state - 1),
            }));
        }
        let rates: Vec<f64> = columns.iter().map(|column| column.transitions() / column.length() as f64).collect();
        let busiest = rates.iter().copied().fold(0.0, f64::max);
        rows.push(Row {
            label: if timeline.exact_until > 0 { "changes" } else { "vsetvl" }.to_owned(),
            heights: rates.iter().map(|rate| rate / busiest).collect(),
            total: brief(window.transitions().round() as u64),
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
        let columns = self.columns(timeline);
        let Some(before) = columns.iter().rposition(|column| column.span.start <= self.now) else { return };
        let (column, after) = (&columns[before], columns.len() - before - 1);
        let axis = Line::from(vec![
            cell("", LABEL_WIDTH.into()).into(),
            "─".repeat(before).dim(),
            "▲".bold(),
            "─".repeat(after).dim(),
        ]);
        rows.iter().flat_map(|row| row.lines(height)).chain([axis]).collect::<Text>().render(chart, buffer);

        let states = rows[..rows.len() - 1].iter().filter_map(|row| {
            let share = row.heights.get(before).filter(|&&share| share > 0.0)?;
            Some(Span::styled(printable(&format!("{} {:.0}%  ", row.label, 100.0 * share)), row.style))
        });
        let precision = match timeline.exact_until {
            _ if column.is_exact => "Every change is shown.".to_owned(),
            0 => "Shares are by slice of the run.".to_owned(),
            exact => format!("Shares are by slice. Zoom in before cycle {} to see every change.", grouped(exact)),
        };
        let near = column.function().filter(|_| !column.is_exact).map(|name| format!(", near {}", terse(name)));
        let place = format!("At {}{}", grouped(column.span.start), near.unwrap_or_default());
        pane(&place, [states.collect(), precision.dim().into()], detail, buffer);
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let timeline = self.timeline?;
        let (end, length) = (timeline.end(), self.length());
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
            Action::Click(at) if self.plot.contains(at) => {
                self.select(self.columns(timeline)[usize::from(at.x - self.plot.x)].span.start, end)
            }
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
