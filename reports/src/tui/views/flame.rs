//! The flame graph, with callers above their callees.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Keys, Link, View};
use crate::call_tree::{Frame, Weight};
use crate::text::{cell, percent, printable, terse};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::model::Model;
use crate::tui::theme::{heading, nothing, pane};

pub struct Flame<'a> {
    model: Rc<Model<'a>>,
    weight: Weight,
    /// The node that fills the width, if not the whole run.
    zoom: Option<usize>,
    selected: Option<usize>,
    query: String,
    /// The frames that are wide enough to show, depth first, and where those on the screen were drawn.
    frames: Vec<Frame>,
    boxes: Vec<(Rect, usize)>,
}

impl<'a> Flame<'a> {
    pub fn new(model: Rc<Model<'a>>) -> Flame<'a> {
        let (weight, zoom, selected, query, frames, boxes) = Default::default();
        Flame { model, weight, zoom, selected, query, frames, boxes }
    }

    /// Gives the weight that fills the width.
    fn lay_out(&mut self, width: u16) -> u64 {
        let tree = &self.model.tree;
        let tops = if self.zoom.is_some() { self.zoom.as_slice() } else { tree.children(None, self.weight) };
        let whole: u64 = tops.iter().map(|&node| tree.weight(node, self.weight)).sum();
        self.frames = tree.frames(tops, self.weight, whole.div_ceil(width.max(1).into()));
        if !self.frames.iter().any(|frame| Some(frame.node) == self.selected) {
            self.selected = self.frames.first().map(|frame| frame.node);
        }
        whole
    }

    fn draw_frames(&mut self, whole: u64, selected: Frame, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let (tree, height) = (&self.model.tree, usize::from(area.height));
        let hidden = (selected.depth + 2).saturating_sub(height).min(selected.depth);
        let column = |weight: u64| area.x + (weight as f64 / whole as f64 * f64::from(area.width)).round() as u16;
        self.boxes.clear();
        for frame in self.frames.iter().filter(|frame| (hidden..hidden + height).contains(&frame.depth)) {
            let (left, right) = (column(frame.start), column(frame.start + frame.weight));
            let place = Rect::new(left, area.y + (frame.depth - hidden) as u16, right - left, 1).intersection(area);
            let style = match frame.node {
                node if node == selected.node => Style::new().reversed().bold(),
                node if !self.query.is_empty() && !self.model.node_matches(node, &self.query) => Style::new().dim(),
                node => theme.filled(tree.main_burden(node, self.weight)),
            };
            Span::styled(cell(&format!("▏{}", terse(tree.name(frame.node))), place.width.into()), style)
                .render(place, buffer);
            self.boxes.push((place, frame.node));
        }
    }
}

impl View for Flame<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let whole = self.lay_out(area.width);
        let Some(&selected) = self.frames.iter().find(|frame| Some(frame.node) == self.selected) else {
            return nothing(&format!("Nothing here has any {}.", self.weight.name()), area, buffer);
        };
        let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(3)];
        let [title, graph, detail] = area.layout(&Layout::vertical(heights));
        self.draw_frames(whole, selected, graph, buffer, theme);
        let tree = &self.model.tree;
        let zoom = self.zoom.map_or_default(|node| format!(", within {}", terse(tree.name(node))));
        heading(&format!("By {}{zoom}", self.weight.name()), area.width).render(title, buffer);
        let name =
            format!("{} ({})", terse(tree.name(selected.node)), percent(selected.weight, tree.total(self.weight)));
        let legend = if theme.has_colour { theme.legend("mostly work") } else { Line::default() };
        pane(&name, [printable(&tree.describe(selected.node)).into(), legend], detail, buffer);
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let tree = &self.model.tree;
        match action {
            Action::Key('o') => (self.weight, self.zoom) = (self.weight.other(), None),
            Action::Back => self.zoom = self.zoom.and_then(|node| tree.contexts()[node].parent),
            Action::First => (self.zoom, self.selected) = (None, None),
            Action::Search(query) => self.query = query.to_owned(),
            _ => {}
        }
        let position = self.frames.iter().position(|frame| Some(frame.node) == self.selected)?;
        let Frame { node, depth, .. } = self.frames[position];
        let (before, after) = (&self.frames[..position], &self.frames[position + 1..]);
        let matches = |node, query: &str| tree.weight(node, self.weight) > 0 && self.model.node_matches(node, query);
        let target = match action {
            Action::Left => before.iter().rfind(|frame| frame.depth == depth).map(|frame| frame.node),
            Action::Right => after.iter().find(|frame| frame.depth == depth).map(|frame| frame.node),
            Action::Rows(..0) => tree.contexts()[node].parent,
            Action::Rows(_) => after.first().filter(|frame| frame.depth > depth).map(|frame| frame.node),
            Action::Click(at) => self.boxes.iter().find(|(place, _)| place.contains(at)).map(|&(_, node)| node),
            Action::Key('c') => return Some(Link::Function(tree.name(node).to_owned())),
            _ => action.find(node, tree.contexts().len(), matches),
        };
        // A second click zooms, and so does moving to a node that does not show.
        let is_hidden = target.is_some_and(|target| self.frames.iter().all(|frame| frame.node != target));
        self.selected = target.or(self.selected);
        if action == Action::Enter || is_hidden || matches!(action, Action::Click(_)) && target == Some(node) {
            self.zoom = self.selected;
        }
        None
    }

    fn about(&self) -> &'static str {
        "The width of a box is the weight of a function with all that it calls, which stand beneath it. Its colour \
         says what the calls into and out of it mostly pay for."
    }

    fn keys(&self) -> Keys {
        &[("Enter", "zoom"), ("Esc", "zoom out"), ("o", "cycles/overhead"), ("c", "code")]
    }
}
