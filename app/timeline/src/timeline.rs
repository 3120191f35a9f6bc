//! The tree of tracks of a run.

use crate::time_bounds::merge_bounds;
use crate::{Counter, Flows, Lane, Span, StateTimes};
use runlens_base::Result;
use runlens_plugin_api::{State, TimeRange, TrackKind};
use runlens_table::{Table, TableSource};
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
pub struct Track {
    pub name: String,
    /// Identifies the track across runs.
    pub key: String,
    pub kind: TrackKind,
    /// The unit of `counter`.
    pub unit: String,
    /// Whether the children are initially hidden.
    pub is_folded: bool,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub lanes: Vec<Lane>,
    pub counter: Option<Counter>,
}

impl Track {
    /// Returns the time in each state within `range`. Of nested activities, only the outermost counts.
    pub fn sum_state_times(&self, range: TimeRange) -> StateTimes {
        let mut sum = StateTimes::default();
        for (depth, lane) in self.lanes.iter().enumerate() {
            let lane_times = lane.sum_state_times(range);
            for &state in State::ALL {
                if depth == 0 || state != State::Activity {
                    sum.add(state, lane_times.get_time(state));
                }
            }
        }
        sum
    }
}

/// The colour that a plugin assigned to a label.
#[derive(Clone, Copy)]
pub struct LegendEntry {
    pub label: u32,
    pub colour: u32,
    pub track: Option<usize>,
}

#[derive(Clone)]
pub struct Timeline {
    pub tracks: Vec<Track>,
    /// The indices of the tracks that have no parent.
    pub roots: Vec<usize>,
    /// The track indices in display order, which is pre-order.
    pub order: Vec<usize>,
    /// From the earliest start to the latest end.
    pub range: TimeRange,
    /// The states that occur in any span.
    pub states: Arc<[State]>,
    pub flows: Option<Flows>,
    pub legend: Vec<LegendEntry>,
    /// The `spans` table of each job, sorted by `label_offset`.
    pub(crate) span_tables: Vec<SpanTable>,
    /// Caches the result of [`Timeline::list_track_keys`].
    pub(crate) track_keys: OnceLock<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct SpanTable {
    /// Added to the label codes of `table` to make them unique within the timeline.
    pub label_offset: u32,
    pub table: Arc<Table>,
}

/// A timeline restricted to a time range.
#[derive(Clone, Copy)]
pub struct TimelineSlice<'a> {
    pub timeline: &'a Timeline,
    pub range: TimeRange,
}

impl Timeline {
    /// Returns the timestamp that is displayed as 0: the start, or 0 if the start is close to 0.
    pub fn get_origin(&self) -> i64 {
        if (0..=self.range.duration()).contains(&self.range.start) { 0 } else { self.range.start }
    }

    /// Returns the indices of the tracks of `kind`, in display order.
    pub fn iter_tracks_of_kind(&self, kind: TrackKind) -> impl Iterator<Item = usize> + Clone {
        self.order.iter().copied().filter(move |&id| self.tracks[id].kind == kind)
    }

    /// Returns the index of the first track called `name`.
    pub fn find_track(&self, name: &str) -> Option<usize> {
        self.order.iter().copied().find(|&id| self.tracks[id].name == name)
    }

    /// Returns the string for the code `label`.
    pub fn get_label(&self, label: u32) -> &str {
        let SpanTable { label_offset, table } = self.find_span_table(label);
        table.get_label(label - label_offset)
    }

    /// Returns the table that the [`Span::row`] of `span` refers to.
    pub fn get_span_table(&self, span: Span) -> &Table {
        &self.find_span_table(span.label).table
    }

    fn find_span_table(&self, label: u32) -> &SpanTable {
        let end = self.span_tables.partition_point(|spans| spans.label_offset <= label);
        &self.span_tables[end - 1]
    }

    pub fn span_count(&self) -> usize {
        self.span_tables.iter().map(|spans| spans.table.rows()).sum()
    }

    /// Returns a copy with the tracks of `added` at the top. The tracks of `self` keep their indices.
    pub fn with_added_tracks(&self, added: &Self) -> Result<Self> {
        let mut merged = Self { track_keys: OnceLock::new(), ..self.clone() };
        let offset_id = |id: &usize| id + self.tracks.len();
        let label_offset = self
            .span_tables
            .last()
            .map_or(0, |spans| spans.label_offset + spans.table.label_count());
        merged.tracks.extend(added.tracks.iter().map(|track| Track {
            parent: track.parent.as_ref().map(offset_id),
            children: track.children.iter().map(offset_id).collect(),
            lanes: track.lanes.iter().map(|lane| lane.with_label_offset(label_offset)).collect(),
            ..track.clone()
        }));
        merged.roots.splice(0..0, added.roots.iter().map(offset_id));
        merged.order.splice(0..0, added.order.iter().map(offset_id));
        merged.legend.extend(added.legend.iter().map(|entry| LegendEntry {
            label: entry.label.saturating_add(label_offset),
            track: entry.track.as_ref().map(offset_id),
            ..*entry
        }));
        merged.span_tables.extend(added.span_tables.iter().map(|spans| SpanTable {
            label_offset: spans.label_offset + label_offset,
            table: spans.table.clone(),
        }));
        let is_used = |state: &State| self.states.contains(state) || added.states.contains(state);
        merged.states = State::ALL.iter().copied().filter(is_used).collect();
        let ranges =
            [self.range, added.range].into_iter().filter(|&range| range != TimeRange::default());
        merged.range = merge_bounds(ranges.map(|range| (range.start, range.end)))?;
        Ok(merged)
    }
}
