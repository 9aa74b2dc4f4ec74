//! One file for each tab.

mod code;
mod compare;
mod flame;
mod output;
mod overview;
mod sites;
mod timeline;
mod tree;
mod what_if;

pub use compare::Compare;
pub use output::Output;

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::Theme;
use super::action::Action;
use super::model::Model;

/// A place that one view sends the user to, and another can show.
pub enum Link {
    Site(usize),
    /// The instruction of a site.
    Call(usize),
    Function(String),
}

/// Each is a key and its meaning.
pub type Keys = &'static [(&'static str, &'static str)];

pub trait View {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme);
    fn act(&mut self, action: Action) -> Option<Link>;
    /// How to read it, for the help.
    fn about(&self) -> &'static str;
    fn keys(&self) -> Keys;

    /// Selects the place and gives true, if this view has it.
    fn reveal(&mut self, _: &Link) -> bool {
        false
    }
}

pub type Tabs<'a> = Vec<(&'static str, Box<dyn View + 'a>)>;

pub fn of_run<'a>(model: &Rc<Model<'a>>) -> Tabs<'a> {
    vec![
        ("Overview", Box::new(overview::Overview::new(model.report))),
        ("Sites", Box::new(sites::Sites::new(model.report))),
        ("Tree", Box::new(tree::Tree::new(model.clone()))),
        ("Flame", Box::new(flame::Flame::new(model.clone()))),
        ("Code", Box::new(code::Code::new(model.report))),
        ("Timeline", Box::new(timeline::Lanes::new(model.report))),
        ("What if", Box::new(what_if::WhatIf::new(model.report))),
    ]
}

/// One line of titles, a list of at most `rows`, and a pane about the selected row, which gets what the list can spare.
fn list_and_detail(area: Rect, rows: usize) -> [Rect; 3] {
    let spare = usize::from(area.height).saturating_sub(rows + 2) as u16;
    let detail = (area.height * 2 / 5).min(16).max(spare);
    area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(detail)]))
}
