//! The disassembly of one function, beside or above its source.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Keys, Link, View};
use crate::text::{Family, brief, category_name, cell, terse, untabbed};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;
use crate::tui::theme::{bar, heading, nothing, pane};
use crate::{ListedInstruction, Listing, Report};

/// From this width on, the source stands beside the instructions.
const WIDE: u16 = 150;

pub struct Code<'a> {
    report: &'a Report,
    /// A position in the report's listings.
    listing: usize,
    cursor: Cursor,
}

fn draw_source(listing: &Listing, line: Option<u32>, area: Rect, buffer: &mut Buffer) {
    let mut cycles: BTreeMap<u32, u64> = BTreeMap::new();
    for instruction in &listing.instructions {
        instruction.line.inspect(|&line| *cycles.entry(line).or_default() += instruction.cycles);
    }
    let title = match (listing.file.as_ref().and_then(|path| path.rsplit('/').next()), line) {
        (None, _) => "No source: build with -g".to_owned(),
        (Some(file), Some(line)) if listing.source.is_empty() => {
            format!("{file}:{line} (its text is not in the report)")
        }
        (Some(file), _) => file.to_owned(),
    };
    let (height, position) =
        (usize::from(area.height).saturating_sub(1), listing.source.range(..line.unwrap_or(0)).count());
    let hidden = position.saturating_sub(height / 2).min(listing.source.len().saturating_sub(height));
    let rows = listing.source.iter().skip(hidden).map(|(number, text)| {
        let cycles = cycles.get(number).map_or_default(|&cycles| brief(cycles));
        let (number, text) = match Some(*number) == line {
            true => (format!("{number:>5}▸").bold(), untabbed(text).bold()),
            false => (format!("{number:>5} ").dim(), untabbed(text).into()),
        };
        Line::from(vec![format!("{cycles:>6}").into(), number, text])
    });
    pane(&title, rows, area, buffer);
}

impl<'a> Code<'a> {
    pub fn new(report: &'a Report) -> Code<'a> {
        let mut code = Code { report, listing: 0, cursor: Cursor::default() };
        code.open(0);
        code
    }

    /// Starts at the dearest instruction.
    fn open(&mut self, listing: usize) {
        self.listing = listing;
        let instructions = self.instructions().iter().enumerate().rev();
        self.cursor.selected = instructions.max_by_key(|(_, instruction)| instruction.cycles).map_or(0, |(row, _)| row);
    }

    fn instructions(&self) -> &'a [ListedInstruction] {
        self.report.listings.get(self.listing).map_or(&[], |listing| &listing.instructions)
    }

    fn draw_instructions(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let [titles, list] = area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        let (report, instructions) = (self.report, self.instructions());
        let dearest = instructions.iter().map(|instruction| instruction.cycles).max().unwrap_or(0);
        let digits = instructions
            .iter()
            .map(|instruction| format!("{:x}", instruction.address))
            .next_back()
            .map_or(0, |last| last.len());
        let text_width = (usize::from(area.width).saturating_sub(digits + 19) / 2).min(48);
        format!("{:>6}{:>7} {:digits$} {:text_width$}    overhead", "count", "cycles", "", "instruction")
            .bold()
            .render(titles, buffer);
        self.cursor.draw(list, buffer, instructions.len(), |row| {
            let instruction @ &ListedInstruction { address, count, cycles, overhead, .. } = &instructions[row];
            let text = cell(&instruction.text.split_whitespace().collect::<Vec<_>>().join(" "), text_width);
            let style = theme.family(overhead.map(Family::of));
            let mut line = Line::from(format!("{:>6}{:>7} {address:digits$x} {text}", brief(count), brief(cycles)));
            line.push_span(Span::styled(
                format!(" {} ", bar(if cycles > dearest / 32 { cycles } else { 0 }, dearest, 2)),
                style,
            ));
            if let Some(category) = overhead {
                line.push_span(Span::styled(category_name(category), style));
                line.push_span(untabbed(&format!(" {}", report.served_by(instruction))).dim());
            }
            line
        });
    }
}

impl View for Code<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let listings = &self.report.listings;
        let Some(listing) = listings.get(self.listing) else {
            return nothing("This report lists no code.", area, buffer);
        };
        let [title, rest] = area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        let source_height = if listing.source.is_empty() { 1 } else { rest.height / 3 + 1 };
        let [code, source] = rest.layout(&match area.width >= WIDE {
            true => Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]).spacing(1),
            false => Layout::vertical([Constraint::Fill(1), Constraint::Length(source_height)]),
        });
        let name =
            format!("{}/{} {} in {}", self.listing + 1, listings.len(), terse(&listing.function), listing.object);
        heading(&name, area.width).render(title, buffer);
        self.draw_instructions(code, buffer, theme);
        // An instruction without a line is shown with the last that has one.
        let so_far = listing.instructions.iter().take(self.cursor.selected + 1);
        draw_source(listing, so_far.filter_map(|instruction| instruction.line).next_back(), source, buffer);
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let (listings, instructions, row) = (&self.report.listings, self.instructions(), self.cursor.selected);
        let selected = instructions.get(row);
        match action {
            _ if listings.is_empty() => {}
            Action::Left => self.open((self.listing + listings.len() - 1) % listings.len()),
            Action::Right => self.open((self.listing + 1) % listings.len()),
            Action::Enter => return selected?.site.map(Link::Site),
            Action::Key('o') => {
                let mut rows = (row + 1..instructions.len()).chain(0..row);
                self.cursor.selected = rows.find(|&row| instructions[row].overhead.is_some())?;
            }
            Action::Search(_) | Action::NextMatch(_) => {
                let has = |text: &str, query: &str| text.to_lowercase().contains(query);
                match action.find(row, instructions.len(), |row, query| has(&instructions[row].text, query)) {
                    Some(row) => self.cursor.selected = row,
                    None => self
                        .open(action.find(self.listing, listings.len(), |index, query| {
                            has(&listings[index].function, query)
                        })?),
                }
            }
            _ => self.cursor.act(action, instructions.len()),
        }
        None
    }

    fn reveal(&mut self, link: &Link) -> bool {
        let mut listings = self.report.listings.iter().enumerate();
        match link {
            Link::Function(name) => {
                listings.find(|(_, listing)| listing.function == *name).map(|(index, _)| self.open(index))
            }
            Link::Call(site) => {
                let site = &self.report.call_sites[*site];
                let row = |listing: &Listing| listing.instructions.iter().position(|one| one.address == site.address);
                let mut callers = listings
                    .filter(|(_, listing)| (&listing.function, &listing.object) == (&site.caller, &site.object));
                callers
                    .find_map(|(index, listing)| Some((index, row(listing)?)))
                    .map(|place| (self.listing, self.cursor.selected) = place)
            }
            Link::Site(_) => None,
        }
        .is_some()
    }

    fn about(&self) -> &'static str {
        "The instructions that ran, in the functions that matter most. One that is overhead has its category, and the \
         call that it serves. A search finds an instruction here, or else a function."
    }

    fn keys(&self) -> Keys {
        &[("←→", "function"), ("o", "next overhead"), ("Enter", "site")]
    }
}
