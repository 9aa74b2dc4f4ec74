//! Every call site, and the histograms of the selected one.

use std::cmp::Reverse;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Keys, Link, View, list_and_detail};
use crate::text::{Family, brief, category_name, cell, counted, event_name, grouped, percent, printable};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;
use crate::tui::theme::{bar, heading, nothing, pane};
use crate::{CallSite, Distribution, Report};

type Figure = fn(&CallSite) -> u64;

/// The columns after the name.
const FIGURES: [(&str, Figure); 4] = [
    ("cycles", |site| site.inclusive_cycles),
    ("calls", |site| site.calls),
    ("per call", |site| site.costs.overhead_cycles / site.calls.max(1)),
    ("overhead", |site| site.costs.overhead_cycles),
];
const FIGURE_WIDTH: usize = 10;

pub struct Sites<'a> {
    report: &'a Report,
    /// All sites in the order of each column, the name's first.
    orders: Vec<Vec<usize>>,
    column: usize,
    /// What a search looks through for each site.
    keywords: Vec<String>,
    query: String,
    shown: Vec<usize>,
    cursor: Cursor,
    titles: Rect,
}

fn histogram(title: &str, distribution: &Distribution, area: Rect, buffer: &mut Buffer, theme: Theme) {
    let percentiles = distribution.percentiles(if area.width < 32 { &[50, 99] } else { &[50, 90, 99] });
    let bars = distribution.bars(usize::from(area.height).saturating_sub(2));
    let tallest = bars.iter().map(|&(_, calls)| calls).max().unwrap_or(0);
    let label_width = bars.iter().map(|(cycles, _)| cycles.len()).max().unwrap_or(0);
    let rows = bars.iter().map(|(cycles, calls)| {
        let bar = bar(*calls, tallest, usize::from(area.width).saturating_sub(label_width + 8));
        let bar = Span::styled(bar, theme.hue(4));
        Line::from(vec![format!("{cycles:>label_width$} ").into(), bar, format!("{:>7}", brief(*calls)).dim()])
    });
    pane(title, [percentiles.join("  ").dim().into()].into_iter().chain(rows), area, buffer);
}

impl<'a> Sites<'a> {
    pub fn new(report: &'a Report) -> Sites<'a> {
        let sites = &report.call_sites;
        let keywords: Vec<String> =
            sites.iter().map(|site| format!("{} {}", site.ends(), site.place()).to_lowercase()).collect();
        let mut orders = vec![(0..sites.len()).collect::<Vec<usize>>(); 1 + FIGURES.len()];
        orders[0].sort_by_key(|&site| &keywords[site]);
        for (order, (_, figure)) in orders[1..].iter_mut().zip(FIGURES) {
            order.sort_by_cached_key(|&site| Reverse(figure(&sites[site])));
        }
        let (query, cursor, titles) = Default::default();
        Sites {
            report,
            shown: orders[FIGURES.len()].clone(),
            orders,
            column: FIGURES.len(),
            keywords,
            query,
            cursor,
            titles,
        }
    }

    fn arrange(&mut self, column: usize) {
        // Looking at the keywords in their own order is several times as fast as in any other.
        let is_shown: Vec<bool> = self.keywords.iter().map(|keywords| keywords.contains(&self.query)).collect();
        self.column = column % self.orders.len();
        self.shown = self.orders[self.column].iter().copied().filter(|&site| is_shown[site]).collect();
        self.cursor.selected = 0;
    }

    /// Of the name and of the bar.
    fn widths(&self) -> (usize, usize) {
        let rest = usize::from(self.titles.width).saturating_sub(FIGURES.len() * FIGURE_WIDTH + 1);
        (rest - rest / 4, rest / 4)
    }

    fn draw_titles(&self, buffer: &mut Buffer) {
        let mark = |column: usize| if column == self.column { "▾" } else { "" };
        let (shown, all) = (grouped(self.shown.len() as u64), self.keywords.len());
        let count = if self.query.is_empty() {
            counted(all as u64, "site")
        } else {
            format!("{shown} of {}", counted(all as u64, "site"))
        };
        let figures = FIGURES
            .iter()
            .zip(1..)
            .map(|((title, _), column)| format!("{:>FIGURE_WIDTH$}", format!("{}{title}", mark(column))));
        let name = cell(&format!("{}{count}", mark(0)), self.widths().0);
        (name + &figures.collect::<String>()).bold().render(self.titles, buffer);
    }

    fn draw_detail(&self, site: &CallSite, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let [title, advice, panes] =
            area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Length(1), Constraint::Fill(1)]));
        heading(&format!("{} at {}", site.ends(), site.place()), area.width).render(title, buffer);
        let overhead = site.costs.overhead_cycles;
        let mut verdict = Line::from(format!("{} of the run.", percent(overhead, self.report.totals.cycles)));
        if let Some(best) = site.advice.first() {
            let text = format!(" Best change: {} {}.", best.strategy, self.report.saving(best.saved_cycles));
            verdict.push_span(Span::styled(printable(&text), theme.good_if(best.saved_cycles > 0)));
        }
        verdict.render(advice, buffer);

        let widths = [Constraint::Length(28), Constraint::Fill(1), Constraint::Fill(1)];
        let [costs, overheads, cycles] = panes.layout(&Layout::horizontal(widths).spacing(2));
        let categories = site.costs.by_falling_cost().into_iter().map(|(category, cycles)| {
            let name =
                Span::styled(format!("{:<22}", category_name(category)), theme.family(Some(Family::of(category))));
            Line::from(vec![name, format!("{:>6}", percent(cycles, overhead)).into()])
        });
        let events = site.costs.events.iter().filter(|&(_, &count)| count > 0);
        let events = events.map(|(event, &count)| format!("{:<22}{:>6}", event_name(event), brief(count)).into());
        pane("Overhead", categories.chain(events), costs, buffer);
        histogram("Overhead per call", &site.overhead_per_call, overheads, buffer, theme);
        histogram("Cycles per call", &site.cycles_per_call, cycles, buffer, theme);
    }
}

impl View for Sites<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let [titles, list, detail] = list_and_detail(area, self.keywords.len());
        self.titles = titles;
        self.draw_titles(buffer);
        let (sites, (name_width, bar_width)) = (&self.report.call_sites, self.widths());
        self.cursor.draw(list, buffer, self.shown.len(), |row| {
            let site = &sites[self.shown[row]];
            let figures: String =
                FIGURES.iter().map(|(_, figure)| format!("{:>FIGURE_WIDTH$}", brief(figure(site)))).collect();
            let bar = theme.stacked_bar(&site.costs, 0, sites[0].costs.overhead_cycles, bar_width);
            [Span::from(site.ends_cell(name_width) + &figures), " ".into()].into_iter().chain(bar).collect()
        });
        match self.shown.get(self.cursor.selected) {
            Some(&site) => self.draw_detail(&sites[site], detail, buffer, theme),
            None => nothing(if sites.is_empty() { "No call was made." } else { "No site matches." }, list, buffer),
        }
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        match action {
            Action::Right | Action::Key('s') => self.arrange(self.column + 1),
            Action::Left => self.arrange(self.column + FIGURES.len()),
            Action::Click(at) if self.titles.contains(at) => {
                let past_name = usize::from(at.x).checked_sub(self.widths().0);
                self.arrange(past_name.map_or(0, |columns| (1 + columns / FIGURE_WIDTH).min(FIGURES.len())));
            }
            Action::Search(query) => {
                let selected = self.shown.get(self.cursor.selected).copied().filter(|_| query.is_empty());
                self.query = query.to_owned();
                self.arrange(self.column);
                selected.inspect(|&site| _ = self.reveal(&Link::Site(site)));
            }
            Action::NextMatch(_) => self.cursor.act(Action::Rows(1), self.shown.len()),
            Action::Enter => return self.shown.get(self.cursor.selected).map(|&site| Link::Call(site)),
            _ => self.cursor.act(action, self.shown.len()),
        }
        None
    }

    fn reveal(&mut self, link: &Link) -> bool {
        let &Link::Site(site) = link else { return false };
        self.cursor.selected = self.shown.iter().position(|&shown| shown == site).unwrap_or(0);
        true
    }

    fn about(&self) -> &'static str {
        "Each call instruction and target. Its cycles are those of the callee and all beneath it. Its overhead is its \
         own, in all and per call. A histogram has cycles on its left and calls on its right."
    }

    fn keys(&self) -> Keys {
        &[("←→", "sort"), ("/", "filter"), ("Enter", "code")]
    }
}
