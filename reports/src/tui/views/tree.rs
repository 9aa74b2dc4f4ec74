//! The call tree, and the callers and callees of the selected function.

use std::cmp::Reverse;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Keys, Link, View, list_and_detail};
use crate::CallSite;
use crate::call_tree::{CallTree, Weight};
use crate::text::{brief, cell, percent, terse};
use crate::tui::Theme;
use crate::tui::action::Action;
use crate::tui::cursor::Cursor;
use crate::tui::model::Model;
use crate::tui::theme::{bar, nothing, pane};

/// At first, a node is open if it has this part of all cycles or of all overhead.
const OPEN_PART: u64 = 20;
/// Rows are moved to the left so that the selected one is indented no further.
const DEEPEST_INDENT: usize = 8;

pub struct Tree<'a> {
    model: Rc<Model<'a>>,
    weight: Weight,
    is_open: Vec<bool>,
    /// The nodes that show, with their depths.
    rows: Vec<(usize, usize)>,
    cursor: Cursor,
}

impl<'a> Tree<'a> {
    pub fn new(model: Rc<Model<'a>>) -> Tree<'a> {
        let tree = &model.tree;
        let thresholds = [Weight::Cycles, Weight::Overhead].map(|weight| (weight, tree.total(weight) / OPEN_PART));
        let is_heavy = |node| thresholds.iter().any(|&(weight, threshold)| tree.weight(node, weight) > threshold);
        let is_open = (0..tree.contexts().len()).map(is_heavy).collect();
        let mut view = Tree { model, weight: Weight::Cycles, is_open, rows: Vec::new(), cursor: Cursor::default() };
        view.unfold(None);
        view
    }

    /// Lists the rows afresh.
    fn unfold(&mut self, selected: Option<usize>) {
        let tree = &self.model.tree;
        let mut levels = vec![tree.children(None, self.weight).iter()];
        self.rows.clear();
        while let Some(level) = levels.last_mut() {
            match level.next() {
                Some(&node) => {
                    self.rows.push((node, levels.len() - 1));
                    levels.extend(self.is_open[node].then(|| tree.children(Some(node), self.weight).iter()));
                }
                None => _ = levels.pop(),
            }
        }
        self.cursor.selected = self.rows.iter().position(|&(node, _)| Some(node) == selected).unwrap_or(0);
    }

    fn set_open(&mut self, node: usize, is_open: bool) {
        self.is_open[node] = is_open;
        self.unfold(Some(node));
    }

    fn draw_calls(&self, title: &str, sites: &[usize], name: fn(&CallSite) -> &str, area: Rect, buffer: &mut Buffer) {
        let all = &self.model.report.call_sites;
        let figure = |site: &CallSite| {
            if self.weight == Weight::Cycles { site.inclusive_cycles } else { site.costs.overhead_cycles }
        };
        let mut ranked: Vec<_> = sites.iter().map(|&site| (Reverse(figure(&all[site])), site)).collect();
        if ranked.len() > area.height.into() {
            ranked.select_nth_unstable(area.height.into());
            ranked.truncate(area.height.into());
        }
        ranked.sort_unstable();
        let width = usize::from(area.width).saturating_sub(18);
        let titles = format!("{:width$}{:>9}{:>9}", "", "calls", self.weight.name()).dim().into();
        let rows = ranked.into_iter().map(|(Reverse(figure), site)| {
            Line::from(format!(
                "{}{:>9}{:>9}",
                cell(&terse(name(&all[site])), width),
                brief(all[site].calls),
                brief(figure)
            ))
        });
        pane(title, [titles].into_iter().chain(rows), area, buffer);
    }
}

impl View for Tree<'_> {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: Theme) {
        let Some(&(selected, depth)) = self.rows.get(self.cursor.selected) else {
            return nothing("Nothing ran in the part that was profiled.", area, buffer);
        };
        let ([titles, list, detail], tree, weight) =
            (list_and_detail(area, self.is_open.len()), &self.model.tree, self.weight);
        let rest = usize::from(area.width).saturating_sub(34);
        let (name_width, bar_width, total) = (rest - rest / 5, rest / 5, tree.total(weight));
        let title = if self.model.report.has_call_tree() {
            format!("By {}", weight.name())
        } else {
            "Paths are guesses: see ?".to_owned()
        };
        format!("{}{:>8}{:>8}{:>9}{:>8}", cell(&title, name_width), "calls", "own", "beneath", "share")
            .bold()
            .render(titles, buffer);
        let hidden_depth = depth.saturating_sub(DEEPEST_INDENT);
        self.cursor.draw(list, buffer, self.rows.len(), |row| {
            let (node, depth) = self.rows[row];
            let (context, sum) = (&tree.contexts()[node], tree.weight(node, weight));
            let mark = match (tree.children(Some(node), weight).is_empty(), self.is_open[node]) {
                (true, _) if !context.rejoins.is_empty() => "↺",
                (true, _) => " ",
                (false, true) => "▾",
                (false, false) => "▸",
            };
            let name = cell(
                &format!("{}{mark} {}", "  ".repeat(depth.saturating_sub(hidden_depth)), terse(tree.name(node))),
                name_width,
            );
            let (calls, own) = (context.site.map_or_default(|_| brief(context.calls)), brief(weight.of(context)));
            let text = format!("{name}{calls:>8}{own:>8}{:>9}{:>8}", brief(sum), percent(sum, total));
            let bar =
                Span::styled(format!(" {}", bar(sum, total, bar_width)), theme.family(tree.main_burden(node, weight)));
            Line::from(vec![text.into(), bar])
        });
        let [callers, callees] = detail.layout(&Layout::horizontal([Constraint::Fill(1); 2]).spacing(2));
        let name = tree.name(selected);
        self.draw_calls(
            &format!("Callers of {}", terse(name)),
            self.model.calls_to(name),
            |site| &site.caller,
            callers,
            buffer,
        );
        self.draw_calls("Callees", self.model.calls_from(name), |site| &site.callee, callees, buffer);
    }

    fn act(&mut self, action: Action) -> Option<Link> {
        let (model, &(node, _)) = (self.model.clone(), self.rows.get(self.cursor.selected)?);
        let (tree, context) = (&model.tree, &model.tree.contexts()[node]);
        let has_children = !tree.children(Some(node), self.weight).is_empty();
        if let Some(found) = action.find(node, self.is_open.len(), |node, query| model.node_matches(node, query)) {
            tree.ancestors(found).skip(1).for_each(|ancestor| self.is_open[ancestor] = true);
            self.unfold(Some(found));
        }
        match action {
            Action::Left if self.is_open[node] && has_children => self.set_open(node, false),
            Action::Left => self.unfold(context.parent.or(Some(node))),
            Action::Right if self.is_open[node] && has_children => self.cursor.selected += 1,
            Action::Right => self.set_open(node, true),
            Action::Key(' ') => self.set_open(node, !self.is_open[node]),
            Action::Key('o') => {
                self.weight = self.weight.other();
                self.unfold(Some(node));
            }
            Action::Enter => return context.site.map(Link::Site),
            Action::Key('c') => return Some(Link::Function(tree.name(node).to_owned())),
            _ => self.cursor.act(action, self.rows.len()),
        }
        None
    }

    fn about(&self) -> &'static str {
        if self.model.report.has_call_tree() {
            "Each function, once for every chain of calls that reached it. \"Beneath\" includes its own. ↺ marks \
             recursion, which is added to the call above. Callers and callees cover all of the function's chains."
        } else {
            CallTree::SKETCH_NOTE
        }
    }

    fn keys(&self) -> Keys {
        &[("←→", "fold"), ("o", "cycles/overhead"), ("Enter", "site"), ("c", "code")]
    }
}
