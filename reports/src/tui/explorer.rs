//! The frame around the views: tabs, the search line, help, and going from one view to another.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Clear, Padding, Paragraph, Widget};

use super::action::{Action, is_interrupt};
use super::live::GuestOutput;
use super::model::Model;
use super::views::{self, Link, Tabs, View};
use super::{Screen, Theme};
use crate::compare::letter;
use crate::text::{fit, printable};
use crate::{Comparison, Report};

const KEYS: [(&str, &str); 9] = [
    ("1-9 Tab", "choose a view"),
    ("↑↓←→ kjhl", "move"),
    ("PgUp PgDn", "move by a page; also ^U and ^D"),
    ("g G", "go to the first or the last; also Home and End"),
    ("/ n", "search, and find the next match"),
    ("Esc", "clear the search, or go back"),
    ("mouse", "click to select, and scroll"),
    ("r", "switch between two runs"),
    ("q", "quit"),
];

/// Explores one report, or two side by side.
pub struct Explorer<'a> {
    theme: Theme,
    /// For each run, its name and its views.
    runs: Vec<(String, Tabs<'a>)>,
    /// The views that follow those of a run.
    shared: Tabs<'a>,
    run: usize,
    tab: usize,
    /// The columns of each tab, as last drawn.
    tab_columns: Vec<Range<u16>>,
    /// The tab that a link was followed from.
    came_from: Option<usize>,
    query: String,
    is_typing: bool,
    shows_help: bool,
    notice: Option<&'static str>,
}

impl<'a> Explorer<'a> {
    /// Each input has a name. `output` is what the programs printed, if any was run.
    pub fn new(inputs: &[(&'a str, &'a Report)], output: Option<&GuestOutput>, theme: Theme) -> Explorer<'a> {
        let runs = inputs.iter().enumerate().map(|(index, &(name, report))| {
            let name = if inputs.len() > 1 { format!("{}: {name}", letter(index)) } else { name.to_owned() };
            (name, views::of_run(&Rc::new(Model::new(report))))
        });
        let runs: Vec<_> = runs.collect();
        let mut shared: Tabs = Vec::new();
        if inputs.len() > 1 {
            shared.push(("Compare", Box::new(views::Compare::new(Comparison::new(inputs.iter().copied())))));
        }
        let tab = if shared.is_empty() { 0 } else { runs[0].1.len() };
        if let Some(output) = output {
            shared.push(("Output", Box::new(views::Output::new(output))));
        }
        Explorer {
            theme,
            runs,
            shared,
            run: 0,
            tab,
            tab_columns: Vec::new(),
            came_from: None,
            query: String::new(),
            is_typing: false,
            shows_help: false,
            notice: None,
        }
    }

    fn tabs(&mut self) -> impl Iterator<Item = &mut (&'static str, Box<dyn View + 'a>)> {
        self.runs[self.run].1.iter_mut().chain(&mut self.shared)
    }

    fn view(&mut self) -> &mut (dyn View + 'a) {
        let tab = self.tab;
        &mut *self.tabs().nth(tab).expect("only a tab that exists is chosen").1
    }

    fn search(&mut self, query: String) {
        self.view().act(Action::Search(&query.to_lowercase()));
        self.query = query;
    }

    fn clear_search(&mut self) {
        self.is_typing = false;
        if !self.query.is_empty() {
            self.search(String::new());
        }
    }

    fn choose(&mut self, tab: usize) {
        if tab < self.tabs().count() {
            self.clear_search();
            (self.tab, self.came_from) = (tab, None);
        }
    }

    fn follow(&mut self, link: Link) {
        let (from, target) = (self.tab, self.tabs().position(|(_, view)| view.reveal(&link)));
        match target {
            Some(tab) => {
                self.choose(tab);
                self.came_from = Some(from);
            }
            None => self.notice = Some("The report lists only the functions that matter most, and not this one."),
        }
    }

    /// Gives false for a key that is not for the search line.
    fn type_key(&mut self, key: KeyEvent) -> bool {
        let mut query = self.query.clone();
        match key.code {
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Esc => self.clear_search(),
            KeyCode::Backspace => {
                self.is_typing = query.pop().is_some();
                self.search(query);
            }
            KeyCode::Char(character) => self.search(format!("{query}{character}")),
            _ => return false,
        }
        true
    }

    fn act(&mut self, action: Action) -> ControlFlow<()> {
        let query = self.query.to_lowercase();
        match action {
            Action::Key('q') => return ControlFlow::Break(()),
            Action::Key('?') => self.shows_help = true,
            Action::Key(digit @ '1'..='9') => self.choose(digit as usize - '1' as usize),
            Action::Key('/') => {
                self.clear_search();
                self.is_typing = true;
            }
            Action::Key('r') => {
                self.clear_search();
                self.run = (self.run + 1) % self.runs.len();
            }
            Action::Back if !query.is_empty() => self.clear_search(),
            Action::Back if let Some(tab) = self.came_from => self.choose(tab),
            Action::Click(at) if at.y == 0 => {
                self.choose(self.tab_columns.iter().position(|columns| columns.contains(&at.x)).unwrap_or(self.tab));
            }
            action => {
                let action = if action == Action::Key('n') { Action::NextMatch(&query) } else { action };
                if let Some(link) = self.view().act(action) {
                    self.follow(link);
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn draw_tabs(&mut self, area: Rect, buffer: &mut Buffer) {
        let names: Vec<&str> = self.tabs().map(|(name, _)| *name).collect();
        let padded_width: usize = names.iter().map(|name| name.len() + 4).sum();
        let (margin, gap) = if padded_width <= area.width.into() { (" ", 0) } else { ("", 1) };
        let mut x = area.x;
        self.tab_columns.clear();
        for (tab, name) in names.iter().enumerate() {
            let line = match tab == self.tab {
                true => Line::from(format!("{margin}{} {name}{margin}", tab + 1).bold().reversed()),
                false => Line::from(vec![format!("{margin}{} ", tab + 1).dim(), format!("{name}{margin}").into()]),
            };
            let end = x + line.width() as u16;
            line.render(Rect { x, width: end - x, ..area }.intersection(area), buffer);
            self.tab_columns.push(x..end);
            x = end + gap;
        }
    }

    fn draw_footer(&mut self, area: Rect, buffer: &mut Buffer) {
        let hints = self.view().keys().iter().chain(&[("?", "help"), ("q", "quit")]);
        let hints = hints.flat_map(|(key, meaning)| [key.bold(), format!(" {meaning}  ").dim()]);
        let search = format!("/{}{}  ", printable(&self.query), if self.is_typing { "▏" } else { "" });
        let line: Line = match self.notice {
            Some(notice) => notice.bold().into(),
            None if self.is_typing => search.into(),
            None => (!self.query.is_empty()).then(|| Span::from(search)).into_iter().chain(hints).collect(),
        };
        // With two runs, it matters more to know which is showing than to see every key.
        let least = if self.runs.len() > 1 { 16 } else { 1 };
        let name = fit(&self.runs[self.run].0, usize::from(area.width).saturating_sub(line.width()).max(least));
        line.render(area, buffer);
        if self.tab < self.runs[self.run].1.len() && name != "…" {
            Line::from(format!(" {name}").bold()).right_aligned().render(area, buffer);
        }
    }

    fn draw_help(&mut self, area: Rect, buffer: &mut Buffer) {
        let row =
            |(key, meaning): &(&str, &str)| Line::from(vec![format!("{key:>10}  ").bold(), meaning.to_string().into()]);
        let (own, about) = (self.view().keys().iter().map(row), textwrap::fill(self.view().about(), 62));
        let lines = about.lines().chain([""]).map(Line::from).chain(own).chain(KEYS.iter().map(row));
        let text: Text = lines.collect();
        let area = area.centered(Constraint::Length(66), Constraint::Length(text.height() as u16 + 2));
        Clear.render(area, buffer);
        Paragraph::new(text)
            .block(Block::bordered().title(" Help ").padding(Padding::horizontal(1)))
            .render(area, buffer);
    }
}

impl Screen for Explorer<'_> {
    fn draw(&mut self, buffer: &mut Buffer) {
        let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let ([tabs, body, footer], theme) = (buffer.area.layout(&Layout::vertical(heights)), self.theme);
        self.draw_tabs(tabs, buffer);
        self.view().draw(body, buffer, theme);
        self.draw_footer(footer, buffer);
        if self.shows_help {
            self.draw_help(body, buffer);
        }
    }

    fn handle(&mut self, event: &Event) -> ControlFlow<()> {
        let (key, action) = (event.as_key_press_event(), Action::of(event));
        if key.is_some() || action.is_some() {
            self.notice = None;
        }
        let count = self.tabs().count();
        match (key, action) {
            (Some(key), _) if is_interrupt(&key) => return ControlFlow::Break(()),
            (Some(_), _) | (_, Some(_)) if self.shows_help && action != Some(Action::Key('q')) => {
                self.shows_help = false
            }
            (Some(key), _) if self.is_typing && self.type_key(key) => {}
            (Some(key), _) if key.code == KeyCode::Tab => self.choose((self.tab + 1) % count),
            (Some(key), _) if key.code == KeyCode::BackTab => self.choose((self.tab + count - 1) % count),
            (_, Some(action)) => return self.act(action),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
