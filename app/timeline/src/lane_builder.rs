//! Assigns spans to lanes and builds their summary trees, one group of tracks at a time.
//!
//! A lane stores row indices into the `spans` table, so spans are not copied. A track whose spans
//! are already sorted and disjoint is indexed in a single pass. Other tracks are buffered and sorted.

use super::Span;
use super::columns::{Batch, Batches, Columns, SpanColumns};
use super::summary_tree::{
    FANOUT, LEAF_SIZE, MajorityVote, NODE_END, NODE_HEADER_SIZE, NODE_LABEL, NODE_MARGIN,
    NODE_START, iter_level_sizes,
};
use super::time_bounds::merge_bounds;
use arrow_array::types::{Int64Type, UInt32Type};
use rayon::prelude::*;
use runlens_base::{Error, Result};
use runlens_plugin_api::State;
use runlens_table::arrow_file::ArrayFile;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::path::Path;

const MIN_SPANS_PER_GROUP: usize = 1 << 18;
/// Limits the memory that is needed to index one group.
const MAX_SPANS_PER_GROUP: usize = 8 << 20;
/// Each group scans the entire `track` column, so this limit overrides [`MAX_SPANS_PER_GROUP`].
const MAX_GROUPS: usize = 48;
const MAX_PARALLEL_GROUPS: usize = 8;

/// The metadata of the lanes, which is serialized into the record of a cache entry.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LanesRecord {
    /// The codes of the states that occur, in the order of their words in a node.
    pub states: Vec<u8>,
    /// The earliest start and the latest end.
    pub bounds: Option<(i64, i64)>,
    /// For each group, the track index and the span count of each lane.
    pub lanes: Vec<Vec<(usize, usize)>>,
}

/// The result of the first pass over the spans.
struct ScanResult {
    track_stats: Vec<TrackStats>,
    states: Vec<State>,
    bounds: Option<(i64, i64)>,
}

#[derive(Clone, Copy)]
struct TrackStats {
    span_count: usize,
    /// The end of the most recently scanned span.
    last_end: i64,
    /// Whether each span starts at or after the end of its predecessor.
    is_single_lane: bool,
}

/// Returns the target number of spans per group.
pub(super) fn choose_group_size(span_count: usize) -> usize {
    let spans_per_thread = span_count.div_ceil(rayon::current_num_threads());
    spans_per_thread.clamp(MIN_SPANS_PER_GROUP, MAX_SPANS_PER_GROUP).max(span_count / MAX_GROUPS)
}

/// Writes one array of row indices and one array of tree nodes for each group of tracks.
pub(super) fn build_index(
    [rows_path, nodes_path]: [&Path; 2],
    track_count: usize,
    spans: &Batches<SpanColumns>,
    group_size: usize,
    report_progress: impl Fn(f32),
) -> Result<LanesRecord> {
    let ScanResult { track_stats, states, bounds } = scan_spans(spans, track_count)?;
    let mut rows_file = ArrayFile::<UInt32Type>::create(rows_path)?;
    let mut nodes_file = ArrayFile::<Int64Type>::create(nodes_path)?;
    let track_ranges = partition_tracks(&track_stats, group_size);
    let mut lanes = Vec::new();
    for chunk in track_ranges.chunks(rayon::current_num_threads().min(MAX_PARALLEL_GROUPS)) {
        report_progress(lanes.len() as f32 / track_ranges.len() as f32);
        let groups: Vec<_> = chunk
            .par_iter()
            .map(|tracks| GroupIndex::build(spans, &track_stats, tracks, &states))
            .collect();
        for group in groups {
            let (rows_result, nodes_result) =
                rayon::join(|| rows_file.push(group.rows), || nodes_file.push(group.nodes));
            rows_result.and(nodes_result)?;
            lanes.push(group.lanes.iter().map(|lane| (lane.track, lane.span_count)).collect());
        }
    }
    rows_file.finish().and(nodes_file.finish())?;
    Ok(LanesRecord { states: states.iter().map(|&state| state as u8).collect(), bounds, lanes })
}

/// Validates every span, and collects the statistics that determine the layout of the index.
fn scan_spans(spans: &Batches<SpanColumns>, track_count: usize) -> Result<ScanResult> {
    let mut track_stats =
        vec![TrackStats { span_count: 0, last_end: i64::MIN, is_single_lane: true }; track_count];
    let mut min_start = i64::MAX;
    let mut max_end = i64::MIN;
    let mut is_code_used = [false; 256];
    for Batch { columns, .. } in &spans.batches {
        for (((&track, &start), &end), &state) in
            columns.track.iter().zip(&columns.start).zip(&columns.end).zip(&columns.state)
        {
            let stats = &mut track_stats[SpanColumns::validate_track(track, track_count)?];
            if end < start {
                return Err(Error::Failed(format!(
                    "invalid span in table `spans`: `end` {end} is less than `start` {start}"
                )));
            }
            let is_single_lane = stats.is_single_lane & (stats.last_end <= start);
            *stats = TrackStats { span_count: stats.span_count + 1, last_end: end, is_single_lane };
            is_code_used[usize::from(state)] = true;
            min_start = min_start.min(start);
            max_end = max_end.max(end);
        }
    }
    let is_used = |state: &State| {
        (0..=u8::MAX)
            .any(|code| is_code_used[usize::from(code)] && State::from_code(code) == *state)
    };
    let states = State::ALL.iter().copied().filter(is_used).collect();
    let bounds = (min_start <= max_end).then_some((min_start, max_end));
    // Fails if a duration could overflow.
    merge_bounds(bounds)?;
    Ok(ScanResult { track_stats, states, bounds })
}

/// Returns ranges of track indices with at least `group_size` spans each, except for the last.
fn partition_tracks(track_stats: &[TrackStats], group_size: usize) -> Vec<Range<usize>> {
    let mut track_ranges = Vec::new();
    let mut first_track = 0;
    let mut span_count = 0;
    for (track, stats) in track_stats.iter().enumerate() {
        span_count += stats.span_count;
        if span_count >= group_size || (track + 1 == track_stats.len() && span_count > 0) {
            track_ranges.push(first_track..track + 1);
            first_track = track + 1;
            span_count = 0;
        }
    }
    track_ranges
}

/// The destination of a track's spans during the second pass.
enum SpanSink {
    /// An index into [`GroupIndex::lanes`].
    Lane(usize),
    Unsorted(Vec<Span>),
}

/// The position of a lane in the arrays of its group.
struct LaneLayout {
    track: usize,
    span_count: usize,
    pushed_count: usize,
    row_offset: usize,
    word_offset: usize,
}

/// The lanes of a group of tracks, with their row indices and their tree nodes concatenated.
struct GroupIndex {
    lanes: Vec<LaneLayout>,
    rows: Vec<u32>,
    nodes: Vec<i64>,
    /// Number of words per node.
    stride: usize,
    /// For each state, the offset of its word in a node.
    state_offsets: [usize; State::ALL.len()],
}

impl GroupIndex {
    fn new(states: &[State]) -> Self {
        let mut state_offsets = [NODE_HEADER_SIZE; State::ALL.len()];
        for (index, &state) in states.iter().enumerate() {
            state_offsets[state as usize] += index;
        }
        let stride = NODE_HEADER_SIZE + states.len();
        Self { lanes: Vec::new(), rows: Vec::new(), nodes: Vec::new(), stride, state_offsets }
    }

    fn build(
        spans: &Batches<SpanColumns>,
        track_stats: &[TrackStats],
        tracks: &Range<usize>,
        states: &[State],
    ) -> Self {
        let mut group = Self::new(states);
        let mut sinks = Vec::new();
        for (track, stats) in tracks.clone().zip(&track_stats[tracks.clone()]) {
            sinks.push(if stats.is_single_lane && stats.span_count > 0 {
                SpanSink::Lane(group.add_lane(track, stats.span_count))
            } else {
                SpanSink::Unsorted(Vec::new())
            });
        }
        group.resize_arrays();
        let mut selected_offsets = Vec::new();
        for Batch { start_row, columns, .. } in &spans.batches {
            // Selecting the group's spans without a branch is much faster if tracks are interleaved.
            let mut selected_count = 0;
            selected_offsets.resize(columns.track.len(), 0);
            for (offset, &track) in columns.track.iter().enumerate() {
                selected_offsets[selected_count] = offset as u32;
                selected_count +=
                    usize::from((track as usize).wrapping_sub(tracks.start) < tracks.len());
            }
            for &offset in &selected_offsets[..selected_count] {
                let span = columns.get_span(offset as usize, start_row + offset);
                match &mut sinks[columns.track[offset as usize] as usize - tracks.start] {
                    SpanSink::Lane(lane_index) => group.push_span(*lane_index, span),
                    SpanSink::Unsorted(spans) => spans.push(span),
                }
            }
        }
        for (track, sink) in tracks.clone().zip(sinks) {
            let SpanSink::Unsorted(spans) = sink else { continue };
            for lane_spans in assign_lanes(spans) {
                let lane_index = group.add_lane(track, lane_spans.len());
                group.resize_arrays();
                for span in lane_spans {
                    group.push_span(lane_index, span);
                }
            }
        }
        for lane in &group.lanes {
            build_inner_nodes(&mut group.nodes[lane.word_offset..], lane.span_count, group.stride);
        }
        group
    }

    /// Returns the lengths of `rows` and `nodes` that all lanes require.
    fn compute_array_lengths(&self) -> (usize, usize) {
        self.lanes.last().map_or((0, 0), |last| {
            let word_count = self.stride * iter_level_sizes(last.span_count).sum::<usize>();
            (last.row_offset + last.span_count, last.word_offset + word_count)
        })
    }

    /// Returns the index of the new lane. Call [`Self::resize_arrays`] before pushing spans to it.
    fn add_lane(&mut self, track: usize, span_count: usize) -> usize {
        let (row_offset, word_offset) = self.compute_array_lengths();
        self.lanes.push(LaneLayout { track, span_count, pushed_count: 0, row_offset, word_offset });
        self.lanes.len() - 1
    }

    fn resize_arrays(&mut self) {
        let (row_count, word_count) = self.compute_array_lengths();
        self.rows.resize(row_count, 0);
        self.nodes.resize(word_count, 0);
    }

    /// Appends `span` to a lane, and updates the leaf that covers it.
    #[inline(always)]
    fn push_span(&mut self, lane_index: usize, span: Span) {
        let lane = &mut self.lanes[lane_index];
        self.rows[lane.row_offset + lane.pushed_count] = span.row;
        let leaf_offset = lane.word_offset + lane.pushed_count / LEAF_SIZE * self.stride;
        let leaf = &mut self.nodes[leaf_offset..leaf_offset + self.stride];
        let start =
            if lane.pushed_count.is_multiple_of(LEAF_SIZE) { span.start } else { leaf[NODE_START] };
        lane.pushed_count += 1;
        let mut vote = MajorityVote { label: leaf[NODE_LABEL] as u32, margin: leaf[NODE_MARGIN] };
        vote.add(span.label, span.end - span.start);
        leaf[self.state_offsets[span.state as usize]] += span.end - span.start;
        set_header(leaf, start, span.end, vote);
    }
}

#[inline]
fn set_header(node: &mut [i64], start: i64, end: i64, vote: MajorityVote) {
    node[NODE_START] = start;
    node[NODE_END] = end;
    node[NODE_LABEL] = vote.label.into();
    node[NODE_MARGIN] = vote.margin;
}

/// Assigns each span to the first lane that is free at its start. For nested spans, the lane index
/// is the nesting depth.
fn assign_lanes(mut spans: Vec<Span>) -> Vec<Vec<Span>> {
    // An empty span sorts before others with the same start, so that it is not nested in them.
    spans.sort_unstable_by_key(|span| {
        (span.start, span.end > span.start, Reverse(span.end), span.row)
    });
    let mut lanes: Vec<Vec<Span>> = Vec::new();
    let mut occupied_lanes = BinaryHeap::new();
    let mut free_lanes = BinaryHeap::new();
    for span in spans {
        while let Some(&Reverse((end, lane))) = occupied_lanes.peek()
            && end <= span.start
        {
            occupied_lanes.pop();
            free_lanes.push(Reverse(lane));
        }
        let Reverse(lane) = free_lanes.pop().unwrap_or(Reverse(lanes.len()));
        lanes.resize_with(lanes.len().max(lane + 1), Vec::new);
        lanes[lane].push(span);
        occupied_lanes.push(Reverse((span.end, lane)));
    }
    lanes
}

/// Computes the upper levels of a tree from the leaves at the start of `nodes`.
fn build_inner_nodes(mut nodes: &mut [i64], span_count: usize, stride: usize) {
    for level_size in iter_level_sizes(span_count).take_while(|&size| size > 1) {
        let (level, upper_levels) = nodes.split_at_mut(level_size * stride);
        for (children, parent) in
            level.chunks(FANOUT * stride).zip(upper_levels.chunks_exact_mut(stride))
        {
            let mut vote = MajorityVote::default();
            for child in children.chunks_exact(stride) {
                for offset in NODE_HEADER_SIZE..stride {
                    parent[offset] += child[offset];
                }
                vote.add(child[NODE_LABEL] as u32, child[NODE_MARGIN]);
            }
            let end = children[children.len() - stride + NODE_END];
            set_header(parent, children[NODE_START], end, vote);
        }
        nodes = upper_levels;
    }
}
