//! Causal links between tracks, such as wakeups, indexed by arrival time.

use super::columns::{Batch, Batches, Columns};
use arrow_array::RecordBatch;
use arrow_array::types::{Int64Type, UInt8Type, UInt32Type};
use arrow_buffer::ScalarBuffer;
use runlens_base::Result;
use runlens_plugin_api::{Flow, FlowKind, TimeRange, TrackId};
use runlens_table::arrow_file::ArrayFile;
use std::path::Path;
use std::sync::Arc;

/// Maximum number of flows that [`Flows::touching`] examines.
const MAX_SEARCHED_FLOWS: usize = 20_000;

pub(super) struct FlowColumns {
    from_track: ScalarBuffer<u32>,
    to_track: ScalarBuffer<u32>,
    from_time: ScalarBuffer<i64>,
    to_time: ScalarBuffer<i64>,
    kind: ScalarBuffer<u8>,
}

impl Columns for FlowColumns {
    const TABLE_NAME: &str = "flows";

    fn from_batch(batch: &RecordBatch) -> Result<Self> {
        Ok(Self {
            from_track: Self::get_column::<UInt32Type>(batch, "from_track")?,
            to_track: Self::get_column::<UInt32Type>(batch, "to_track")?,
            from_time: Self::get_column::<Int64Type>(batch, "from_time")?,
            to_time: Self::get_column::<Int64Type>(batch, "to_time")?,
            kind: Self::get_column::<UInt8Type>(batch, "kind")?,
        })
    }
}

impl Batches<FlowColumns> {
    fn get_arrival_time(&self, row: u32) -> i64 {
        self.locate_row(row).map_or(0, |(columns, offset)| columns.to_time[offset])
    }

    /// Returns a placeholder if `row` is out of range.
    fn get_flow(&self, row: u32) -> Flow {
        let Some((columns, offset)) = self.locate_row(row) else {
            return Flow { from: (TrackId(0), 0), to: (TrackId(0), 0), kind: FlowKind::Message };
        };
        let kind = FlowKind::ALL.get(usize::from(columns.kind[offset]));
        Flow {
            from: (TrackId(columns.from_track[offset]), columns.from_time[offset]),
            to: (TrackId(columns.to_track[offset]), columns.to_time[offset]),
            kind: kind.copied().unwrap_or(FlowKind::Message),
        }
    }
}

/// Writes the row indices of `flows` to `path`, sorted by arrival time. Returns the maximum duration
/// of a flow.
pub(super) fn build_index(
    path: &Path,
    track_count: usize,
    flows: &Batches<FlowColumns>,
) -> Result<i64> {
    let mut max_duration = 0;
    for Batch { columns, .. } in &flows.batches {
        for &track in columns.from_track.iter().chain(&columns.to_track) {
            FlowColumns::validate_track(track, track_count)?;
        }
        for (&from_time, &to_time) in columns.from_time.iter().zip(&columns.to_time) {
            max_duration = to_time.saturating_sub(from_time).max(max_duration);
        }
    }
    let mut rows = Vec::from_iter(0..flows.row_count() as u32);
    rows.sort_by_key(|&row| flows.get_arrival_time(row));
    let mut file = ArrayFile::<UInt32Type>::create(path)?;
    file.push(rows)?;
    file.finish()?;
    Ok(max_duration)
}

#[derive(Clone)]
pub struct Flows {
    pub(super) flows: Arc<Batches<FlowColumns>>,
    /// Row indices into `flows`, sorted by arrival time.
    pub(super) rows: ScalarBuffer<u32>,
    pub(super) max_duration: i64,
}

impl Flows {
    /// Returns the flows that arrive within `range`, sorted by arrival time.
    pub fn iter_arriving_flows(&self, range: TimeRange) -> impl ExactSizeIterator<Item = Flow> {
        let count_before =
            |time| self.rows.partition_point(|&row| self.flows.get_arrival_time(row) < time);
        let start = count_before(range.start);
        let end = count_before(range.end).max(start);
        self.rows[start..end].iter().map(|&row| self.flows.get_flow(row))
    }

    /// Returns the flows that start or arrive on `track` within `range`, including `range.end`.
    /// The search stops after a fixed number of candidates, so the result can be incomplete.
    pub fn iter_track_flows(&self, track: usize, range: TimeRange) -> impl Iterator<Item = Flow> {
        let search_end = range.end.saturating_add(self.max_duration).saturating_add(1);
        let is_match = move |(endpoint_track, time): (TrackId, i64)| {
            endpoint_track.0 as usize == track && (range.start..=range.end).contains(&time)
        };
        self.iter_arriving_flows(TimeRange::new(range.start, search_end))
            .take(MAX_SEARCHED_FLOWS)
            .filter(move |flow| is_match(flow.from) || is_match(flow.to))
    }
}
