//! Useful work against overhead, the best advice, and the findings.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use traces::Severity;

use super::{Keys, Link, View};
use crate::Report;
use crate::text::{Family, category_name, cell, counted, fit, grouped, percent, printable};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Pager;
use crate::tui::theme::{bar, heading};

const FINDINGS: usize = 100;

pub struct Overview<'a> {
    report: &'a Report,
    /// The stop and the findings, as the summary words them.
    diagnostics: Vec<String>,
    pager: Pager,
}

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report) -> Overview<'a> {
        let stop = report.run.stop.iter().map(|stop| format!("{stop}\n"));
        let text: String =
            stop.chain(report.findings.iter().take(FINDINGS).map(|finding| format!("{finding}\n\n"))).collect();
        Overview { report, diagnostics: text.trim_end().lines().map(printable).collect(), pager: Pager::default() }
    }

    fn headline(&self, width: u16, theme: Theme) -> Vec<Line<'static>> {
        let (report, run, totals) = (self.report, &self.report.run, &self.report.totals);
        let mut lines = vec![heading(&format!("{} on {}: {}", run.program, run.machine(), run.ending()), width)];
        lines.extend(report.caveats().iter().map(|caveat| Line::styled(printable(caveat), theme.hue(2))));
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if !report.findings.is_empty() {
            let (errors, warnings) = (errors as u64, (report.findings.len() - errors) as u64);
            let tally = format!("{} and {}: see below", counted(errors, "error"), counted(warnings, "warning"));
            lines.push(Line::styled(tally, theme.hue(if errors > 0 { 0 } else { 2 })).bold());
        }
        let share = percent(totals.costs.overhead_cycles, totals.cycles);
        let whole = format!(" of an estimated {} cycles", grouped(totals.cycles));
        lines.push(Line::from(vec!["Calls cost ".into(), share.bold(), whole.into()]));
        lines.push(theme.stacked_bar(&totals.costs, report.useful_cycles(), totals.cycles, width.into()).into());
        lines.push(theme.legend("useful work"));
        lines
    }

    fn advice(&self, width: u16, theme: Theme) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for change in self.report.best_changes() {
            let saving = format!("  {}", self.report.saving(change.saved_cycles));
            let title = cell(
                &format!("{}: {}", change.strategy, change.subject),
                usize::from(width).saturating_sub(saving.len()),
            );
            lines.push(Line::from(vec![title.into(), Span::styled(saving, theme.good_if(true))]));
            lines.extend(change.steps().take(1).map(|step| fit(&format!("  {step}"), width.into()).dim().into()));
        }
        lines
    }

    fn categories(&self, width: u16, theme: Theme) -> Vec<Line<'static>> {
        let totals = &self.report.totals;
        let categories = totals.costs.by_falling_cost().into_iter();
        let categories =
            categories.map(|(category, cycles)| (category_name(category), Some(Family::of(category)), cycles));
        let rows: Vec<_> = [("useful work", None, self.report.useful_cycles())].into_iter().chain(categories).collect();
        let largest = rows.iter().map(|&(.., cycles)| cycles).max().unwrap_or(0);
        let rows = rows.into_iter().map(|(name, family, cycles)| {
            let figures = format!("{name:<22}{:>17}{:>8}  ", grouped(cycles), percent(cycles, totals.cycles));
            let bar = bar(cycles, largest, usize::from(width).saturating_sub(figures.len()));
            Line::from(vec![figures.into(), Span::styled(bar, theme.family(family))])
        });
        rows.collect()
    }
}

impl View for Overview<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let counts =
            self.report.counts_table().rows.into_iter().map(|row| format!("{:<22}{:>17}", row[0], row[1]).into());
        let diagnostics = self
            .diagnostics
            .iter()
            .map(|line| if line.starts_with(['e', 'w']) { line.as_str().bold().into() } else { line.as_str().into() });
        let sections: [(&str, Vec<Line>); 4] = [
            ("What to change (predicted)", self.advice(area.width, theme)),
            ("Cycles (estimated)", self.categories(area.width, theme)),
            ("Counts (exact)", counts.collect()),
            ("Findings", diagnostics.collect()),
        ];
        let mut lines = self.headline(area.width, theme);
        for (title, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
            lines.extend([Line::default(), heading(title, area.width)].into_iter().chain(section));
        }
        self.pager.draw(area, buffer, lines.len(), |index| lines[index].clone());
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        self.pager.act(action);
        (action == Action::Enter && !self.report.call_sites.is_empty()).then_some(Link::Site(0))
    }

    fn about(&self) -> &'static str {
        "Overhead is the work that would vanish if calls cost nothing. Counts are exact, and cycles are estimates."
    }

    fn keys(&self) -> Keys {
        &[("↑↓", "scroll"), ("Enter", "worst site"), ("Tab", "next view")]
    }
}
