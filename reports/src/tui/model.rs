//! A report, with the indexes that let any key be answered at once, however large it is.

use std::collections::HashMap;

use crate::Report;
use crate::call_tree::CallTree;

pub struct Model<'a> {
    pub report: &'a Report,
    pub tree: CallTree<'a>,
    /// For each function, the sites that call it and the sites that it calls from.
    calls: HashMap<&'a str, [Vec<usize>; 2]>,
    /// The name of each node of the tree, in lower case.
    node_names: Vec<String>,
}

impl<'a> Model<'a> {
    pub fn new(report: &'a Report) -> Model<'a> {
        let mut calls: HashMap<&str, [Vec<usize>; 2]> = HashMap::new();
        for (index, site) in report.call_sites.iter().enumerate() {
            calls.entry(&site.callee).or_default()[0].push(index);
            calls.entry(&site.caller).or_default()[1].push(index);
        }
        let tree = CallTree::new(report);
        let node_names = (0..tree.contexts().len()).map(|node| tree.name(node).to_lowercase()).collect();
        Model { report, tree, calls, node_names }
    }

    pub fn calls_to(&self, function: &str) -> &[usize] {
        self.calls.get(function).map_or(&[], |[to, _]| to)
    }

    pub fn calls_from(&self, function: &str) -> &[usize] {
        self.calls.get(function).map_or(&[], |[_, from]| from)
    }

    pub fn node_matches(&self, node: usize, query: &str) -> bool {
        self.node_names[node].contains(query)
    }
}
