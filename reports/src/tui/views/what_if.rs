//! Turn changes on and off, or give the flush another cost, and see the totals move.

use std::collections::{BTreeSet, HashMap};

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use traces::{Category, Event};

use super::{Keys, Link, View, list_and_detail};
use crate::text::{Family, cell, change, grouped, printable, signed};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;
use crate::tui::theme::{bar, nothing, pane};
use crate::{Burden, Change, Report};

const DEAREST_FLUSH: u64 = 1_000_000;

pub struct WhatIf<'a> {
    report: &'a Report,
    /// Positions in the report's changes.
    chosen: BTreeSet<usize>,
    /// For each change, the mode switches that it takes away.
    switches_saved: Vec<f64>,
    /// The cycles of one flush, if they are not the model's.
    flush: Option<u64>,
    cursor: Cursor,
}

/// A saving is given in cycles, so it is divided by what a switch cost in this run.
fn switches_saved(report: &Report) -> Vec<f64> {
    let costs = &report.totals.costs;
    let each = costs.by_family()[Family::Switches].max(1) as f64 / costs.events[Event::ModeSwitches].max(1) as f64;
    let mut between: HashMap<(&str, &str), u64> = HashMap::new();
    for site in report.call_sites.iter().filter(|site| site.costs.events[Event::ModeSwitches] > 0) {
        *between.entry((&site.caller, &site.callee)).or_default() += site.costs.events[Event::ModeSwitches];
    }
    let saved = |change: &Change| {
        let effects = change.effects.iter().filter(|effect| effect.burden == Burden::Switches);
        let most = |caller: &str, callee: &str| between.get(&(caller, callee)).copied().unwrap_or(0) as f64;
        effects.map(|effect| (effect.saved_cycles as f64 / each).min(most(&effect.caller, &effect.callee))).sum()
    };
    report.advice.changes.iter().map(saved).collect()
}

impl<'a> WhatIf<'a> {
    pub fn new(report: &'a Report) -> WhatIf<'a> {
        let chosen = report.advice.best.changes.iter().copied().collect();
        WhatIf { report, chosen, switches_saved: switches_saved(report), flush: None, cursor: Cursor::default() }
    }

    fn switches(&self) -> f64 {
        self.report.totals.costs.events[Event::ModeSwitches] as f64
    }

    fn modelled_flush(&self) -> f64 {
        self.report.totals.costs.overhead_by_category[Category::PipelineFlush] as f64 / self.switches().max(1.0)
    }

    /// What this many switches cost beyond the model's.
    fn surcharge(&self, switches: f64) -> i64 {
        self.flush.map_or(0, |flush| ((flush as f64 - self.modelled_flush()) * switches).round() as i64)
    }

    fn saving(&self, change: usize) -> i64 {
        self.report.advice.changes[change].saved_cycles.saturating_add(self.surcharge(self.switches_saved[change]))
    }

    fn draw_totals(&self, counted: &[usize], area: Rect, buffer: &mut Buffer, theme: Theme) {
        let before = self.report.totals.cycles.saturating_add_signed(self.surcharge(self.switches()));
        let after = before.saturating_sub_signed(counted.iter().map(|&change| self.saving(change)).sum());
        let longest = before.max(after).max(self.report.totals.cycles);
        let row = |name: &str, cycles: u64, note: String, style| {
            let text = format!("{name:<14}{:>17}{note:>9}  ", grouped(cycles));
            let bar = bar(cycles, longest, usize::from(area.width).saturating_sub(text.len()));
            Line::from(vec![text.into(), Span::styled(bar, style)])
        };
        let flush = match self.flush {
            _ if self.switches() == 0.0 => String::new(),
            None => format!(", with the model's flush of {:.0}", self.modelled_flush()),
            Some(flush) => format!(", with a flush of {flush} instead of {:.0}", self.modelled_flush()),
        };
        let rows = [
            row("as it is", before, String::new(), theme.hue(7)),
            row("with changes", after, change(before, after), theme.good_if(after <= before)).bold(),
        ];
        pane(&format!("Estimated cycles{flush}"), rows, area, buffer);
    }
}

impl View for WhatIf<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let (changes, counted) =
            (&self.report.advice.changes, self.report.advice.together(self.chosen.iter().copied()).changes);
        let [totals, rest] = area.layout(&Layout::vertical([Constraint::Length(4), Constraint::Fill(1)]));
        self.draw_totals(&counted, totals, buffer, theme);
        if changes.is_empty() {
            return nothing("The report suggests no change.", rest, buffer);
        }
        let ([titles, list, detail], width) =
            (list_and_detail(rest, changes.len()), usize::from(area.width).saturating_sub(30));
        format!("{:width$}    {:>16}", "    Change", "cycles saved").bold().render(titles, buffer);
        let mut cursor = std::mem::take(&mut self.cursor);
        cursor.draw(list, buffer, changes.len(), |index| {
            let (change, saving, is_chosen) = (&changes[index], self.saving(index), self.chosen.contains(&index));
            let title = cell(&format!("{}: {}", change.strategy, change.subject), width);
            let note = match () {
                () if is_chosen && !counted.contains(&index) => "overlaps",
                () if saving < 0 => "loses",
                () if change.is_risky => "risky",
                () => "",
            };
            let figure = Span::styled(format!("{:>16}", signed(saving.into())), theme.good_if(saving >= 0));
            Line::from(vec![
                format!("[{}] {title}", if is_chosen { 'x' } else { ' ' }).into(),
                figure,
                format!(" {note}").dim(),
            ])
        });
        let options = textwrap::Options::new(area.width.into()).subsequent_indent("  ");
        let steps: Vec<String> =
            changes[cursor.selected].steps().map(|step| textwrap::fill(&printable(&step), &options)).collect();
        pane("The edit", steps.iter().flat_map(|step| step.lines()).map(Line::from), detail, buffer);
        self.cursor = cursor;
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let (changes, selected) = (&self.report.advice.changes, self.cursor.selected);
        let flush = self.flush.unwrap_or(self.modelled_flush().round() as u64);
        let step = (flush / 8).max(1);
        match action {
            Action::Key('+' | '=') | Action::Right => self.flush = Some((flush + step).min(DEAREST_FLUSH)),
            Action::Key('-') | Action::Left => self.flush = Some(flush.saturating_sub(step)),
            Action::Back => *self = WhatIf::new(self.report),
            _ => self.cursor.act(action, changes.len()),
        }
        let is_toggle = match action {
            Action::Click(at) => self.cursor.contains(at) && (at.x < 3 || self.cursor.selected == selected),
            _ => matches!(action, Action::Key(' ') | Action::Enter),
        };
        if is_toggle && !self.chosen.remove(&self.cursor.selected) {
            self.chosen.insert(self.cursor.selected);
        }
        let matches = |index: usize, query: &str| {
            format!("{}: {}", changes[index].strategy, changes[index].subject).to_lowercase().contains(query)
        };
        self.cursor.selected = action.find(selected, changes.len(), matches)?;
        None
    }

    fn about(&self) -> &'static str {
        "Predictions for the whole run. Of two chosen changes that overlap, only the better one counts. A risky change \
         may alter what the program computes. The flush is the cost in cycles of one change of streaming mode."
    }

    fn keys(&self) -> Keys {
        &[("Space", "toggle"), ("+ -", "flush cost"), ("Esc", "reset")]
    }
}
