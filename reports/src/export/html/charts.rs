//! Bars, histograms, flame graphs and the timeline.

use std::fmt::Write;
use std::ops::Range;

use maud::{Html, html};

use crate::call_tree::{CallTree, Weight};
use crate::metric::every;
use crate::text::{Family, counted, grouped, percent, printable, terse};
use crate::{Costs, Distribution, Lane, Report, Timeline, Window};

const HISTOGRAM_BARS: usize = 10;
/// Frames narrower than this part of the graph, or deeper than this, are left out.
const FINEST_PART: u64 = 1000;
const DEEPEST_FRAME: usize = 48;
const TIMELINE_COLUMNS: u64 = 1000;
/// The changes of the busiest lane that the close-up shows.
const CLOSE_UP_CHANGES: usize = 48;
/// The stylesheet has this many colours, and a family has the one at its own position.
const HUES: usize = 8;

fn hue(family: Option<Family>) -> String {
    family.map_or("work".to_owned(), |family| format!("hue{}", family as usize))
}

pub fn length(part: u64, whole: u64) -> String {
    format!("{:.3}%", 100.0 * part as f64 / whole.max(1) as f64)
}

pub fn stacked_bar(costs: &Costs, useful_cycles: u64, whole: u64) -> Html {
    let families = costs.by_family().into_iter().map(|(family, cycles)| (Some(family), cycles));
    html! {
        span.bar {
            @for (family, cycles) in [(None, useful_cycles)].into_iter().chain(families).filter(|&(_, cycles)| cycles > 0) {
                i class=(hue(family)) style={ "width:" (length(cycles, whole)) }
                    title={ (family.map_or("useful work", Family::name)) ": " (counted(cycles, "cycle")) } {}
            }
        }
    }
}

pub fn legend(work: &str) -> Html {
    html! {
        p.legend {
            span { i.work {} (work) }
            @for family in every::<Family>() { span { i class=(hue(Some(family))) {} (family.name()) } }
        }
    }
}

pub fn histogram(title: &str, distribution: &Distribution) -> Html {
    let bars = distribution.bars(HISTOGRAM_BARS);
    let tallest = bars.iter().map(|&(_, calls)| calls).max().unwrap_or(0);
    html! {
        table.histogram {
            thead { tr { th colspan="3" { (title) br; span.quiet { (distribution.percentiles(&[50, 90, 99, 100]).join(" · ")) } } } }
            @for (cycles, calls) in bars {
                tr {
                    td.figure { (cycles) }
                    td { span.bar { i.plain style={ "width:" (length(calls, tallest)) } {} } }
                    td.figure.quiet { (counted(calls, "call")) }
                }
            }
        }
    }
}

fn flame_graph(tree: &CallTree, weight: Weight) -> Html {
    let total = tree.total(weight);
    let mut frames = tree.frames(tree.children(None, weight), weight, total / FINEST_PART);
    frames.retain(|frame| frame.depth < DEEPEST_FRAME);
    let rows = frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(0);
    html! {
        .flame.(weight.name()) style={ "--rows:" (rows) } {
            @for frame in frames {
                @let name = tree.name(frame.node);
                div class=(hue(tree.main_burden(frame.node, weight)))
                    style={ "--row:" (frame.depth) ";left:" (length(frame.start, total)) ";width:" (length(frame.weight, total)) }
                    title={ (printable(name)) " (" (percent(frame.weight, total)) ")\n" (printable(&tree.describe(frame.node))) } { (printable(&terse(name))) }
            }
        }
    }
}

pub fn flame_graphs(report: &Report) -> Option<Html> {
    let tree = CallTree::new(report);
    (tree.total(Weight::Cycles) > 0).then(|| {
        html! {
            label { input #by-cycles type="radio" name="weight" checked; " by cycles" }
            label { input #by-overhead type="radio" name="weight"; " by overhead" }
            (flame_graph(&tree, Weight::Cycles))
            (flame_graph(&tree, Weight::Overhead))
            (legend("mostly work"))
            p.quiet {
                "Callers stand above their callees. A colour says what the calls into and out of a function mostly pay for. "
                @if !report.has_call_tree() { (CallTree::SKETCH_NOTE) }
            }
        }
    })
}

/// The outlines of a lane's states. Each is drawn from the floor, over those that are stacked above it.
fn outlines(window: &Window, lane: &Lane) -> Vec<String> {
    let mut outlines = vec![(String::from("M0 100"), 100); lane.states.len()];
    for column in 0..TIMELINE_COLUMNS {
        let mut stacked = 0.0;
        for ((outline, last), share) in
            outlines.iter_mut().zip(window.column(column, TIMELINE_COLUMNS).shares(lane)).skip(1)
        {
            stacked += share;
            let top = 100 - (100.0 * stacked).round() as i32;
            if std::mem::replace(last, top) != top {
                let _ = write!(outline, "H{column}V{top}");
            }
        }
    }
    outlines.into_iter().map(|(outline, _)| format!("{outline}H{TIMELINE_COLUMNS}V100Z")).collect()
}

fn lanes(timeline: &Timeline, span: Range<u64>) -> Html {
    let window = timeline.window(span);
    html! {
        .lanes {
            @for (index, lane) in timeline.lanes.iter().enumerate() {
                span { (printable(&lane.name)) }
                svg viewBox={ "0 0 " (TIMELINE_COLUMNS) " 100" } preserveAspectRatio="none" role="img" aria-label=(printable(&lane.name)) {
                    @for (state, outline) in outlines(&window, lane).iter().enumerate().skip(1).rev() {
                        path class={ "hue" ((index + state - 1) % HUES) } d=(outline) { title { (printable(&lane.states[state])) } }
                    }
                }
            }
            span.quiet { "cycles" }
            .axis.quiet { @for quarter in 0..=4 { span { (grouped(window.column(quarter, 4).span.start)) } } }
        }
    }
}

pub fn timeline(timeline: &Timeline) -> Html {
    let changes = timeline.lanes.iter().map(|lane| &lane.changes[..]).max_by_key(|changes| changes.len());
    // The middle of the exact changes is more typical than their start.
    let close_up = changes.and_then(|changes| changes[changes.len() / 2..].get(..=CLOSE_UP_CHANGES));
    html! {
        (lanes(timeline, 0..timeline.end()))
        p.legend {
            @for (index, lane) in timeline.lanes.iter().enumerate() {
                @let shares = timeline.window(0..timeline.end()).shares(lane);
                @for (state, name) in lane.states.iter().enumerate().skip(1) {
                    span {
                        i class={ "hue" ((index + state - 1) % HUES) } {}
                        (printable(&format!("{} {name} {:.1}%", lane.name, 100.0 * shares[state])))
                    }
                }
            }
        }
        p.quiet { "The height of a colour is its share of the time." }
        @if let Some([(start, _), .., (end, _)]) = close_up { h3 { "Close up" } (lanes(timeline, *start..*end)) }
    }
}
