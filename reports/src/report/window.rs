//! A part of the timeline, as a chart needs it.

use std::ops::Range;

use super::{Lane, Slice, Timeline};

#[derive(Clone)]
pub struct Window<'a> {
    timeline: &'a Timeline,
    pub span: Range<u64>,
    /// The lanes list every change in it. Otherwise it goes by slices, each of which counts as evenly mixed.
    pub is_exact: bool,
}

impl Timeline {
    pub(crate) fn window(&self, span: Range<u64>) -> Window<'_> {
        Window { timeline: self, is_exact: span.end <= self.exact_until, span }
    }
}

impl<'a> Window<'a> {
    pub fn length(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// One of `columns` even parts, and at least a cycle. All the columns of a chart are alike in precision.
    pub fn column(&self, column: u64, columns: u64) -> Window<'a> {
        let edge = |column: u64| {
            self.span.start + (u128::from(self.length()) * u128::from(column) / u128::from(columns.max(1))) as u64
        };
        Window { span: edge(column)..edge(column + 1).max(edge(column) + 1), ..*self }
    }

    fn shared_with(&self, other: &Range<u64>) -> f64 {
        other.end.min(self.span.end).saturating_sub(other.start.max(self.span.start)) as f64
    }

    /// The slices that it touches, each with the part of that slice that it covers.
    fn slices(&self) -> impl Iterator<Item = (usize, f64)> {
        let slices = &self.timeline.slices;
        let first = slices.partition_point(|&Slice(end, ..)| end <= self.span.start);
        let spans = (first..slices.len()).map(|slice| (slice, self.timeline.span_of(slice)));
        let touched = spans.take_while(|(_, span)| span.start < self.span.end);
        touched.map(|(slice, span)| (slice, self.shared_with(&span) / (span.end - span.start).max(1) as f64))
    }

    /// For each state of a lane, its part of the time.
    pub fn shares(&self, lane: &Lane) -> Vec<f64> {
        let mut cycles = vec![0.0; lane.states.len()];
        if self.is_exact {
            let first = lane.changes.partition_point(|&(time, _)| time <= self.span.start).saturating_sub(1);
            let stretches = self.timeline.stretches(lane, first).take_while(|(span, _)| span.start < self.span.end);
            stretches.for_each(|(span, state)| cycles[state] += self.shared_with(&span));
        } else {
            for (slice, part) in self.slices() {
                cycles.iter_mut().zip(&lane.cycles[slice]).for_each(|(sum, &cycles)| *sum += part * cycles as f64);
            }
        }
        cycles.into_iter().map(|cycles| cycles / self.length().max(1) as f64).collect()
    }

    pub fn transitions(&self) -> f64 {
        if !self.is_exact {
            return self.slices().map(|(slice, part)| part * self.timeline.slices[slice].1 as f64).sum();
        }
        // A lane's first entry is the state that it starts in.
        let before = |lane: &Lane, time: u64| lane.changes.partition_point(|&(at, _)| at < time.max(1));
        let changes =
            self.timeline.lanes.iter().map(|lane| before(lane, self.span.end) - before(lane, self.span.start));
        changes.sum::<usize>() as f64
    }

    /// The function that was running at the end of its first slice.
    pub fn function(&self) -> Option<&'a str> {
        let (slice, _) = self.slices().next()?;
        Some(&self.timeline.functions[self.timeline.slices[slice].2])
    }
}
