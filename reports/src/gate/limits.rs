//! Holds a report against budgets.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

use super::budget::{Budget, Figure, Scope};
use super::{Check, did_you_mean, largest, worst_findings};
use crate::metric::Metric;
use crate::text::{grouped, signed, uncloned};
use crate::{CallSite, Report};

/// A name also stands for a compiler's clones of the function, and for the instances of a template. `*` is any text.
fn matcher(wanted: &str) -> impl Fn(&str) -> bool {
    let pattern = wanted.contains('*').then(|| WildMatch::new(wanted));
    move |function| {
        let rest = uncloned(function).strip_prefix(wanted);
        function == wanted
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('<'))
            || pattern.as_ref().is_some_and(|pattern| pattern.matches(function))
    }
}

/// The part of a report that a budget is about.
enum Region {
    Run,
    /// Each context, and whether the cost of the calls that enter it counts.
    Contexts(Vec<(usize, bool)>),
    Sites(Vec<usize>),
}

impl Region {
    /// The error says why a scope covers nothing.
    fn of(scope: &Scope, report: &Report) -> Result<Region, String> {
        let missing = |name: &str| {
            let sites = report.call_sites.iter();
            let names = || sites.clone().flat_map(|site| [site.caller.as_str(), site.callee.as_str()]);
            let hint = || did_you_mean(name, names());
            (!names().any(matcher(name)))
                .then(|| format!("no function `{name}` ran; it may have been inlined{}", hint()))
        };
        match scope {
            Scope::Run => Ok(Region::Run),
            Scope::Function(_) | Scope::Beneath(_) if !report.has_call_tree() => {
                Err("the report has no call tree, since an older sim made it; run the program again".to_owned())
            }
            Scope::Function(name) | Scope::Beneath(name) => {
                let contexts = beneath(report, name, matches!(scope, Scope::Function(_)));
                let outside = || format!("`{name}` is outside the part that was profiled");
                if contexts.is_empty() {
                    Err(missing(name).unwrap_or_else(outside))
                } else {
                    Ok(Region::Contexts(contexts))
                }
            }
            Scope::Sites { caller, callee, line } => {
                let (is_caller, is_callee) = (caller.as_deref().map(matcher), callee.as_deref().map(matcher));
                let is_wanted = |site: &CallSite| {
                    let mut callers = site.source.iter().map(|line| &line.function).chain([&site.caller]);
                    is_caller.as_ref().is_none_or(|is_caller| callers.any(|name| is_caller(name)))
                        && is_callee.as_ref().is_none_or(|is_callee| is_callee(&site.callee))
                        && line.is_none_or(|wanted| site.source.iter().any(|source| source.line == wanted))
                };
                let sites: Vec<usize> =
                    (0..report.call_sites.len()).filter(|&site| is_wanted(&report.call_sites[site])).collect();
                let reason = || caller.iter().chain(callee).find_map(|name| missing(name));
                if sites.is_empty() {
                    Err(reason().unwrap_or("no such call was made".to_owned()))
                } else {
                    Ok(Region::Sites(sites))
                }
            }
        }
    }

    /// The figure, and each site's part in it.
    fn measure(&self, metric: Metric, report: &Report) -> (u64, Vec<(usize, u64)>) {
        match self {
            Region::Run => (metric.of_run(report), metric.by_site(report).into_iter().enumerate().collect()),
            Region::Contexts(contexts) => {
                let (mut total, mut by_site) = (0, BTreeMap::new());
                for &(node, _) in contexts.iter().filter(|&&(_, pays)| pays || metric.is_work()) {
                    let context = &report.call_tree[node];
                    total += metric.of_context(context);
                    context.site.inspect(|&site| *by_site.entry(site).or_default() += metric.of_context(context));
                }
                (total, by_site.into_iter().collect())
            }
            Region::Sites(sites) => {
                let own = metric.by_site(report);
                let figure = |site: usize| {
                    if metric == Metric::Cycles { report.call_sites[site].inclusive_cycles } else { own[site] }
                };
                (sites.iter().map(|&site| figure(site)).sum(), sites.iter().map(|&site| (site, figure(site))).collect())
            }
        }
    }
}

/// The contexts of a function and all that they reach. Where recursion shares a context with other callers, the whole
/// of it counts, so a budget errs towards failing.
fn beneath(report: &Report, name: &str, with_entry: bool) -> Vec<(usize, bool)> {
    let (tree, is_named) = (&report.call_tree, matcher(name));
    let mut callees: Vec<Vec<usize>> = tree.iter().map(|context| context.rejoins.clone()).collect();
    for (node, context) in tree.iter().enumerate() {
        context.parent.inspect(|&parent| callees[parent].push(node));
    }
    let mut waiting: Vec<usize> = (0..tree.len()).filter(|&node| is_named(report.name_of(&tree[node]))).collect();
    let mut pays: Vec<Option<bool>> = vec![None; tree.len()];
    waiting.iter().for_each(|&node| pays[node] = Some(with_entry));
    while let Some(node) = waiting.pop() {
        waiting.extend(callees[node].iter().filter(|&&callee| pays[callee].replace(true).is_none()));
    }
    pays.into_iter().enumerate().filter_map(|(node, pays)| Some((node, pays?))).collect()
}

pub(super) fn checks(budget: &Budget, report: &Report) -> Vec<Check> {
    let region = match Region::of(&budget.scope, report) {
        Ok(region) => region,
        Err(reason) => return vec![Check::new(budget.scope.to_string(), false, reason)],
    };
    let check = |&(figure, most): &(Figure, f64)| {
        let (value, culprits) = value(figure, &region, report);
        let has_passed = value <= most;
        let outcome = match figure {
            Figure::OverheadPercent => format!("{value:.2}%, limit {most}%"),
            _ if has_passed => format!("{}, limit {}", grouped(value as u64), grouped(most as u64)),
            _ => {
                let excess = signed(value as i128 - most as i128);
                format!("{}, limit {} ({excess})", grouped(value as u64), grouped(most as u64))
            }
        };
        Check::new(format!("{}: {}", budget.scope, figure.key()), has_passed, outcome).because(culprits)
    };
    budget.limits.iter().map(check).collect()
}

/// With the lines that say where it comes from.
fn value(figure: Figure, region: &Region, report: &Report) -> (f64, Vec<(String, String)>) {
    let measure = |metric| {
        let (total, by_site) = region.measure(metric, report);
        let describe = |(site, figure): (usize, u64)| {
            let site = &report.call_sites[site];
            (grouped(figure), format!("{} ({})", site.ends(), site.place()))
        };
        (total as f64, largest(by_site).map(describe).collect())
    };
    match figure {
        Figure::Metric(metric) => measure(metric),
        Figure::OverheadPercent => {
            let whole = if let Region::Sites(_) = region {
                report.totals.cycles
            } else {
                region.measure(Metric::Cycles, report).0
            };
            let (overhead, culprits) = measure(Metric::Overhead);
            (100.0 * overhead / whole.max(1) as f64, culprits)
        }
        Figure::Findings(severity) => {
            let findings: Vec<_> = report.findings.iter().filter(|finding| finding.severity == severity).collect();
            let counts = findings.iter().map(|&finding| (finding, finding.count)).collect();
            (findings.len() as f64, worst_findings(counts))
        }
    }
}
