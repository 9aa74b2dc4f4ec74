//! Finds the same call in different builds, where addresses have changed, lines have moved and callers were inlined.

use std::collections::HashMap;

use crate::text::{short, terse, uncloned};
use crate::{CallSite, Report};

/// One call of the source, or all the calls between two functions.
pub struct Match<'a> {
    /// The function whose source has the call, wherever that was inlined.
    pub caller: &'a str,
    pub callee: &'a str,
    /// Each as the position of a report, and a position in its call sites, in rising order.
    pub sites: Vec<(usize, usize)>,
    /// One of them, if they are all one call of the source.
    pub example: Option<&'a CallSite>,
}

impl Match<'_> {
    /// The sum over its sites in one report, or `None` if that never made the call.
    pub fn sum(&self, report: usize, figure: impl Fn(usize) -> u64) -> Option<u64> {
        let sites = self.sites.iter().filter(|&&(owner, _)| owner == report);
        sites.map(|&(_, site)| figure(site)).reduce(|sum, figure| sum + figure)
    }

    pub fn title(&self) -> String {
        let place = self.example.and_then(|site| site.source.first()).map(|line| format!(" ({})", short(line)));
        format!("{} -> {}{}", terse(self.caller), terse(self.callee), place.unwrap_or_default())
    }
}

fn ends(site: &CallSite) -> (&str, &str) {
    let caller = if let [inlined, _, ..] = &site.source[..] { &inlined.function } else { &site.caller };
    (uncloned(caller), uncloned(&site.callee))
}

/// In order of first appearance.
pub fn matches<'a>(reports: &[&'a Report]) -> Vec<Match<'a>> {
    let mut places: HashMap<(&str, &str), usize> = HashMap::new();
    let mut pairs: Vec<Match> = Vec::new();
    for (owner, report) in reports.iter().enumerate() {
        for (index, site) in report.call_sites.iter().enumerate() {
            let (caller, callee) = ends(site);
            let place = *places.entry((caller, callee)).or_insert_with(|| {
                pairs.push(Match { caller, callee, sites: Vec::new(), example: Some(site) });
                pairs.len() - 1
            });
            pairs[place].sites.push((owner, index));
        }
    }
    pairs.into_iter().flat_map(|pair| by_line(pair, reports)).collect()
}

/// An edit moves lines and keeps their order. So where every build has calls between the two functions on equally many
/// lines, they are matched in order. Otherwise nothing says which is which, and they stay together.
fn by_line<'a>(pair: Match<'a>, reports: &[&'a Report]) -> Vec<Match<'a>> {
    let site = |&(owner, site): &(usize, usize)| &reports[owner].call_sites[site];
    let line = |member: &(usize, usize)| site(member).source.first().map(|line| line.line);
    let builds = || pair.sites.chunk_by(|a, b| a.0 == b.0);
    if builds().all(|members| members.iter().all(|member| line(member) == line(&members[0]))) {
        return vec![pair];
    }
    let distinct = builds().map(|members| {
        let mut lines: Vec<Option<u32>> = members.iter().map(line).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    });
    let distinct: Vec<Vec<Option<u32>>> = distinct.collect();
    if distinct.iter().any(|lines| lines.len() != distinct[0].len()) {
        return vec![Match { example: None, ..pair }];
    }
    let empty = |_| Match { sites: Vec::new(), example: None, ..pair };
    let mut parts: Vec<Match> = distinct[0].iter().map(empty).collect();
    for (members, lines) in builds().zip(&distinct) {
        for member in members {
            let part = &mut parts[lines.partition_point(|&earlier| earlier < line(member))];
            part.sites.push(*member);
            part.example.get_or_insert(site(member));
        }
    }
    parts
}
