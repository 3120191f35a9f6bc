//! Queries on one lane: drawable marks, hit testing and exact time totals.

use super::columns::{Batches, SpanColumns};
use super::summary_tree::{
    FANOUT, LEAF_SIZE, MajorityVote, NODE_END, NODE_HEADER_SIZE, NODE_LABEL, NODE_MARGIN,
    NODE_START, iter_level_sizes,
};
use super::{Span, StateTimes};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use runlens_plugin_api::{State, TimeRange};
use std::ops::Range;
use std::sync::Arc;

/// Maximum number of short spans in a bin that are emitted individually instead of as a summary.
const MAX_UNMERGED_SPANS: usize = 2;

/// An aggregate of consecutive spans that are too short to draw individually.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// Covers all of the spans. Summaries of adjacent bins have no gap between them.
    pub range: TimeRange,
    /// The indices of the spans in the lane.
    pub spans: Range<usize>,
    pub times: StateTimes,
    vote: MajorityVote,
}

impl Summary {
    /// Returns the label whose margin in the majority vote exceeds half of the total time, if any.
    pub fn get_dominant_label(&self) -> Option<u32> {
        (self.vote.margin > self.times.get_total_time() / 2).then_some(self.vote.label)
    }
}

/// A drawable element of a lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark<'a> {
    Span(Span),
    Summary(&'a Summary),
}

/// A sorted sequence of non-overlapping spans, with its summary tree.
#[derive(Clone)]
pub struct Lane {
    spans: Arc<Batches<SpanColumns>>,
    /// Row indices into `spans`, sorted by start time.
    rows: ScalarBuffer<u32>,
    /// The nodes of each tree level, starting with the leaves.
    levels: Vec<ScalarBuffer<i64>>,
    states: Arc<[State]>,
    /// Added to the label codes of `spans` to make them unique within the timeline.
    label_offset: u32,
}

/// Receives the nodes and spans of a tree traversal in time order.
trait Visitor {
    /// Returns `true` if the node is fully handled, and `false` to descend into it.
    fn visit_node(&mut self, node: &[i64], spans: Range<usize>) -> bool;
    fn visit_span(&mut self, index: usize);
}

/// Removes and returns the first `length` elements. Returns `None` if `length` is 0 or too large.
fn take_prefix<T: ArrowNativeType>(
    buffer: &mut ScalarBuffer<T>,
    length: usize,
) -> Option<ScalarBuffer<T>> {
    if length == 0 || length > buffer.len() {
        return None;
    }
    let prefix = buffer.slice(0, length);
    *buffer = buffer.slice(length, buffer.len() - length);
    Some(prefix)
}

impl Lane {
    /// Removes a lane of `span_count` spans from the start of `rows` and `nodes`, which are the
    /// arrays of a group of tracks. Returns `None` if they are too short.
    pub(super) fn take_from(
        spans: &Arc<Batches<SpanColumns>>,
        rows: &mut ScalarBuffer<u32>,
        nodes: &mut ScalarBuffer<i64>,
        span_count: usize,
        states: &Arc<[State]>,
    ) -> Option<Self> {
        let rows = take_prefix(rows, span_count)?;
        let stride = NODE_HEADER_SIZE + states.len();
        let levels = iter_level_sizes(span_count)
            .map(|level_size| take_prefix(nodes, level_size * stride))
            .collect::<Option<_>>()?;
        Some(Self { spans: spans.clone(), rows, levels, states: states.clone(), label_offset: 0 })
    }

    pub(super) fn with_label_offset(&self, label_offset: u32) -> Self {
        Self { label_offset, ..self.clone() }
    }

    /// Returns the number of spans, which is never 0.
    pub fn span_count(&self) -> usize {
        self.rows.len()
    }

    /// Returns the span at `index`, which must be less than [`Lane::span_count`].
    #[inline]
    pub fn span(&self, index: usize) -> Span {
        let row = self.rows[index];
        // Used if a corrupt index refers to a row that does not exist.
        let placeholder = Span { start: 0, end: 0, label: 0, state: State::Activity, row };
        let span = self
            .spans
            .locate_row(row)
            .map_or(placeholder, |(columns, offset)| columns.get_span(offset, row));
        Span { label: span.label.wrapping_add(self.label_offset), ..span }
    }

    /// Returns the number of spans that start before `time`.
    fn count_spans_before(&self, time: i64) -> usize {
        self.rows.partition_point(|&row| {
            self.spans.locate_row(row).is_some_and(|(columns, offset)| columns.start[offset] < time)
        })
    }

    /// Returns the indices of the spans that overlap `range`, including empty spans within it.
    pub fn find_overlapping_spans(&self, range: TimeRange) -> Range<usize> {
        let end = self.count_spans_before(range.end);
        let start = self.count_spans_before(range.start).min(end);
        let is_previous_overlapping = start > 0 && self.span(start - 1).end > range.start;
        start - usize::from(is_previous_overlapping)..end
    }

    /// Returns the index of the span at `time`, or else of the nearest span within `tolerance`.
    pub fn find_nearest_span(&self, time: i64, tolerance: i64) -> Option<usize> {
        let next_index = self.count_spans_before(time.saturating_add(1));
        let compute_distance = |index: usize| {
            let Span { start, end, .. } = self.span(index);
            start.saturating_sub(time).max(time.saturating_sub(end).saturating_add(1)).max(0)
        };
        let nearest = (next_index.saturating_sub(1)..self.span_count().min(next_index + 1))
            .min_by_key(|&index| compute_distance(index));
        nearest.filter(|&index| compute_distance(index) <= tolerance)
    }

    /// Returns the exact time in each state within `range`.
    pub fn sum_state_times(&self, range: TimeRange) -> StateTimes {
        let mut visitor = SumVisitor { lane: self, range, times: StateTimes::default() };
        // A binary search for the ends of `range` would fault in pages across the `spans` table.
        self.traverse_tree(0..self.span_count(), &mut visitor);
        visitor.times
    }

    /// Calls `emit` with the marks of `range` in time order. Spans shorter than `bin_width` are
    /// aggregated by bin. Bins are aligned to the time axis, so they do not flicker during panning.
    pub fn emit_marks(&self, range: TimeRange, bin_width: i64, emit: impl FnMut(Mark)) {
        let bin_width = bin_width.max(1);
        let margin = bin_width.saturating_mul(2);
        let padded_range =
            TimeRange::new(range.start.saturating_sub(margin), range.end.saturating_add(margin));
        let mut visitor = BinningVisitor {
            lane: self,
            bin_width,
            bin_end: i64::MIN,
            last_mark_end: i64::MIN,
            pending: Summary::default(),
            emit,
        };
        self.traverse_tree(self.find_overlapping_spans(padded_range), &mut visitor);
        visitor.flush(i64::MAX);
    }

    fn traverse_tree(&self, span_indices: Range<usize>, visitor: &mut impl Visitor) {
        if !span_indices.is_empty() {
            self.traverse_nodes(self.levels.len() - 1, 0..1, &span_indices, visitor);
        }
    }

    /// Visits those of `nodes` in `level` that cover any of `span_indices`.
    fn traverse_nodes(
        &self,
        level: usize,
        nodes: Range<usize>,
        span_indices: &Range<usize>,
        visitor: &mut impl Visitor,
    ) {
        let stride = NODE_HEADER_SIZE + self.states.len();
        // A node of this level covers `1 << shift` spans.
        let shift = LEAF_SIZE.ilog2() + level as u32 * FANOUT.ilog2();
        let words: &[i64] = &self.levels[level];
        let span_count = self.span_count();
        let start_node = nodes.start.max(span_indices.start >> shift);
        let end_node = nodes.end.min(((span_indices.end - 1) >> shift) + 1);
        for node in start_node..end_node {
            let spans = node << shift..span_count.min((node + 1) << shift);
            if visitor.visit_node(&words[node * stride..][..stride], spans.clone()) {
                continue;
            }
            if level == 0 {
                for index in spans.start.max(span_indices.start)..spans.end.min(span_indices.end) {
                    visitor.visit_span(index);
                }
            } else {
                let children = node * FANOUT..(node + 1) * FANOUT;
                self.traverse_nodes(level - 1, children, span_indices, visitor);
            }
        }
    }

    fn add_node_times(&self, node: &[i64], times: &mut StateTimes) {
        for (&state, &time) in self.states.iter().zip(&node[NODE_HEADER_SIZE..]) {
            times.add(state, time);
        }
    }
}

/// Sums the time in each state within `range`.
struct SumVisitor<'a> {
    lane: &'a Lane,
    range: TimeRange,
    times: StateTimes,
}

impl Visitor for SumVisitor<'_> {
    fn visit_node(&mut self, node: &[i64], _: Range<usize>) -> bool {
        let is_inside = self.range.start <= node[NODE_START] && node[NODE_END] <= self.range.end;
        if is_inside {
            self.lane.add_node_times(node, &mut self.times);
        }
        is_inside || node[NODE_END] <= self.range.start || self.range.end <= node[NODE_START]
    }

    fn visit_span(&mut self, index: usize) {
        let span = self.lane.span(index);
        self.times.add(span.state, span.range().overlap(self.range));
    }
}

/// Aggregates the spans and nodes that are shorter than a bin by the bin in which they start.
struct BinningVisitor<'a, F> {
    lane: &'a Lane,
    bin_width: i64,
    /// The end time of the current bin.
    bin_end: i64,
    last_mark_end: i64,
    /// The aggregate of the current bin.
    pending: Summary,
    emit: F,
}

impl<F: FnMut(Mark)> BinningVisitor<'_, F> {
    #[inline]
    fn add_to_bin(&mut self, start: i64, end: i64, spans: Range<usize>) {
        if start >= self.bin_end || self.pending.spans.is_empty() {
            self.start_bin(start, spans.start);
        }
        self.pending.range.end = end;
        self.pending.spans.end = spans.end;
    }

    fn start_bin(&mut self, start: i64, first_span: usize) {
        self.flush(start);
        // The adjacent bin is the common case, and needs no division.
        let is_adjacent =
            (self.bin_end..self.bin_end.saturating_add(self.bin_width)).contains(&start);
        let bin_start = if is_adjacent {
            self.bin_end
        } else {
            start.saturating_sub(start.rem_euclid(self.bin_width))
        };
        self.bin_end = bin_start.saturating_add(self.bin_width);
        self.pending = Summary::default();
        // A summary that extends beyond either end of the lane would be drawn as partly empty.
        self.pending.range.start =
            if first_span == 0 { start } else { bin_start.max(self.last_mark_end) };
        self.pending.spans.start = first_span;
    }

    /// Emits the current bin. `next_start` is the start time of the following mark.
    fn flush(&mut self, next_start: i64) {
        if self.pending.spans.len() > MAX_UNMERGED_SPANS {
            if self.pending.spans.end < self.lane.span_count() {
                self.pending.range.end = self.pending.range.end.max(self.bin_end.min(next_start));
            }
            self.last_mark_end = self.pending.range.end;
            (self.emit)(Mark::Summary(&self.pending));
        } else {
            for index in self.pending.spans.clone() {
                self.emit_span(index);
            }
        }
        self.pending.spans = 0..0;
    }

    fn emit_span(&mut self, index: usize) {
        let span = self.lane.span(index);
        self.last_mark_end = span.end;
        (self.emit)(Mark::Span(span));
    }
}

impl<F: FnMut(Mark)> Visitor for BinningVisitor<'_, F> {
    #[inline]
    fn visit_node(&mut self, node: &[i64], spans: Range<usize>) -> bool {
        let is_short = node[NODE_END].wrapping_sub(node[NODE_START]) < self.bin_width;
        if is_short {
            self.add_to_bin(node[NODE_START], node[NODE_END], spans);
            self.lane.add_node_times(node, &mut self.pending.times);
            let label = (node[NODE_LABEL] as u32).wrapping_add(self.lane.label_offset);
            self.pending.vote.add(label, node[NODE_MARGIN]);
        }
        is_short
    }

    #[inline]
    fn visit_span(&mut self, index: usize) {
        let Span { start, end, label, state, .. } = self.lane.span(index);
        let duration = end.wrapping_sub(start);
        if duration >= self.bin_width {
            self.flush(start);
            self.emit_span(index);
        } else {
            self.add_to_bin(start, end, index..index + 1);
            self.pending.times.add(state, duration);
            self.pending.vote.add(label, duration);
        }
    }
}
