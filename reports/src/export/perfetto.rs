//! Chrome's trace JSON, which Perfetto opens. One cycle is written as one nanosecond.

use std::io::{self, Write};
use std::ops::Range;

use serde_json::{Value, json};

use crate::call_tree::{CallTree, Weight};
use crate::text::printable;
use crate::{Report, Slice, Timeline, write_json};

/// Tracks are grouped as processes.
const TIMELINE: usize = 1;
const CALL_TREE: usize = 2;
/// Narrower frames of the call tree than this part of the run are left out.
const FINEST_PART: u64 = 10_000;

fn microseconds(cycles: u64) -> f64 {
    cycles as f64 / 1000.0
}

fn title(kind: &str, process: usize, track: usize, name: &str) -> Value {
    json!({"ph": "M", "name": kind, "pid": process, "tid": 100 * process + track, "args": {"name": printable(name)}})
}

fn span(process: usize, track: usize, name: &str, cycles: Range<u64>) -> Value {
    let (start, length) = (microseconds(cycles.start), microseconds(cycles.end - cycles.start));
    json!({"ph": "X", "name": printable(name), "pid": process, "tid": 100 * process + track, "ts": start, "dur": length})
}

fn counter(name: &str, time: u64, values: Value) -> Value {
    json!({"ph": "C", "name": printable(name), "pid": TIMELINE, "ts": microseconds(time), "args": values})
}

fn add_timeline(events: &mut Vec<Value>, timeline: &Timeline) {
    events.push(title("thread_name", TIMELINE, 0, "function (at the end of each slice)"));
    for (index, &Slice(_, transitions, function)) in timeline.slices.iter().enumerate() {
        let cycles = timeline.span_of(index);
        let per = |part: u64, scale: f64| part as f64 * scale / (cycles.end - cycles.start).max(1) as f64;
        events.push(span(TIMELINE, 0, &timeline.functions[function], cycles.clone()));
        events.push(counter("transitions", cycles.start, json!({"per 1000 cycles": per(transitions, 1000.0)})));
        for lane in &timeline.lanes {
            let states = lane.states.iter().zip(&lane.cycles[index]).skip(1);
            let shares = states.map(|(state, &part)| (printable(state), per(part, 100.0)));
            events.push(counter(&format!("% of time: {}", lane.name), cycles.start, shares.collect()));
        }
    }
    for (lane, track) in timeline.lanes.iter().zip(1..).filter(|(lane, _)| !lane.changes.is_empty()) {
        let extent = if timeline.exact_until < timeline.end() { " (first changes)" } else { "" };
        events.push(title("thread_name", TIMELINE, track, &format!("{}{extent}", lane.name)));
        let stretches = timeline.stretches(lane, 0).filter(|&(_, state)| state > 0);
        events.extend(stretches.map(|(cycles, state)| span(TIMELINE, track, &lane.states[state], cycles)));
    }
}

impl Report {
    pub fn write_perfetto(&self, writer: impl Write) -> io::Result<()> {
        let mut events = Vec::new();
        if let Some(timeline) = &self.timeline {
            events.push(title("process_name", TIMELINE, 0, &format!("{}: timeline", self.run.program)));
            add_timeline(&mut events, timeline);
        }
        events.push(title("process_name", CALL_TREE, 0, "call tree: sums, not in order of time"));
        events.push(title("thread_name", CALL_TREE, 0, "cycles"));
        let tree = CallTree::new(self);
        for frame in tree.frames(tree.children(None, Weight::Cycles), Weight::Cycles, self.totals.cycles / FINEST_PART)
        {
            let mut event = span(CALL_TREE, 0, tree.name(frame.node), frame.start..frame.start + frame.weight);
            let (calls, overhead) = (tree.contexts()[frame.node].calls, tree.weight(frame.node, Weight::Overhead));
            event["args"] = json!({"calls": calls, "cycles": frame.weight, "overhead_cycles": overhead});
            events.push(event);
        }
        let about = json!({"cpu": self.run.machine(), "time": "1 ns stands for 1 cycle"});
        write_json(&json!({"displayTimeUnit": "ns", "otherData": about, "traceEvents": events}), writer)
    }
}
