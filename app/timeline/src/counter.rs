//! Sampled values over time, sorted by time and summarized in a min/max tree.

use super::columns::{Batches, Columns};
use super::summary_tree::{FANOUT, LEAF_SIZE, iter_level_sizes};
use arrow_array::RecordBatch;
use arrow_array::types::{Float64Type, Int64Type, UInt32Type};
use arrow_buffer::ScalarBuffer;
use runlens_base::Result;
use runlens_plugin_api::TimeRange;
use runlens_table::arrow_file::ArrayFile;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(super) struct CounterColumns {
    track: ScalarBuffer<u32>,
    time: ScalarBuffer<i64>,
    value: ScalarBuffer<f64>,
}

impl Columns for CounterColumns {
    const TABLE_NAME: &str = "counters";

    fn from_batch(batch: &RecordBatch) -> Result<Self> {
        Ok(Self {
            track: Self::get_column::<UInt32Type>(batch, "track")?,
            time: Self::get_column::<Int64Type>(batch, "time")?,
            value: Self::get_column::<Float64Type>(batch, "value")?,
        })
    }
}

#[derive(Default)]
struct Sample {
    time: i64,
    value: f64,
}

impl Batches<CounterColumns> {
    fn get_sample(&self, row: u32) -> Sample {
        self.locate_row(row).map_or(Sample::default(), |(columns, offset)| Sample {
            time: columns.time[offset],
            value: columns.value[offset],
        })
    }
}

/// The minimum and the maximum of a set of values.
pub type Extremes = [f64; 2];

fn merge_extremes(extremes: impl Iterator<Item = Extremes>) -> Extremes {
    extremes.fold([f64::INFINITY, f64::NEG_INFINITY], |a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// For each track that has samples, writes its sorted row indices and its min/max tree.
/// Returns the indices of those tracks.
pub(super) fn build_index(
    [rows_path, nodes_path]: [&Path; 2],
    track_count: usize,
    samples: &Batches<CounterColumns>,
) -> Result<Vec<usize>> {
    let mut rows_by_track = vec![Vec::new(); track_count];
    for batch in &samples.batches {
        for (row, &track) in (batch.start_row..batch.end_row).zip(&batch.columns.track) {
            rows_by_track[CounterColumns::validate_track(track, track_count)?].push(row);
        }
    }
    let mut rows_file = ArrayFile::<UInt32Type>::create(rows_path)?;
    let mut nodes_file = ArrayFile::<Float64Type>::create(nodes_path)?;
    let mut counter_tracks = Vec::new();
    for (track, mut rows) in rows_by_track.into_iter().enumerate() {
        if rows.is_empty() {
            continue;
        }
        let mut sorted_samples: Vec<_> =
            rows.iter().map(|&row| (samples.get_sample(row), row)).collect();
        sorted_samples.sort_by_key(|(sample, _)| sample.time);
        for (slot, &(_, row)) in rows.iter_mut().zip(&sorted_samples) {
            *slot = row;
        }
        let leaves = sorted_samples
            .chunks(LEAF_SIZE)
            .map(|chunk| merge_extremes(chunk.iter().map(|(sample, _)| [sample.value; 2])));
        nodes_file.push(build_tree(leaves.collect()))?;
        rows_file.push(rows)?;
        counter_tracks.push(track);
    }
    rows_file.finish().and(nodes_file.finish())?;
    Ok(counter_tracks)
}

/// Returns all levels of the min/max tree over `leaves`, flattened.
fn build_tree(leaves: Vec<Extremes>) -> Vec<f64> {
    let build_parent_level = |level: &Vec<Extremes>| {
        let parents = level.chunks(FANOUT).map(|children| merge_extremes(children.iter().copied()));
        (level.len() > 1).then(|| parents.collect())
    };
    std::iter::successors(Some(leaves), build_parent_level).flatten().flatten().collect()
}

/// The samples of one track. Each value is valid until the time of the next sample.
#[derive(Clone)]
pub struct Counter {
    samples: Arc<Batches<CounterColumns>>,
    /// Row indices into `samples`, sorted by time. Never empty.
    rows: ScalarBuffer<u32>,
    /// The minimum and the maximum of each tree node. The root is last.
    nodes: ScalarBuffer<f64>,
}

impl Counter {
    /// Returns `None` if `rows` is empty or the length of `nodes` does not match it.
    pub(super) fn new(
        samples: &Arc<Batches<CounterColumns>>,
        rows: ScalarBuffer<u32>,
        nodes: ScalarBuffer<f64>,
    ) -> Option<Self> {
        if rows.is_empty() || nodes.len() != 2 * iter_level_sizes(rows.len()).sum::<usize>() {
            return None;
        }
        Some(Self { samples: samples.clone(), rows, nodes })
    }

    /// Returns the times of the first and the last sample.
    pub(super) fn get_time_bounds(&self) -> (i64, i64) {
        (self.get_sample(0).time, self.get_sample(self.rows.len() - 1).time)
    }

    fn get_sample(&self, index: usize) -> Sample {
        self.samples.get_sample(self.rows[index])
    }

    /// Returns the number of samples at or before `time`.
    fn count_samples_until(&self, time: i64) -> usize {
        self.rows.partition_point(|&row| self.samples.get_sample(row).time <= time)
    }

    /// Returns the time and the value of the sample that is valid at `time`, unless it is NaN.
    pub fn at(&self, time: i64) -> Option<(i64, f64)> {
        let sample = self.get_sample(self.count_samples_until(time).checked_sub(1)?);
        (!sample.value.is_nan()).then_some((sample.time, sample.value))
    }

    /// Returns the minimum and the maximum of all samples.
    pub fn get_extremes(&self) -> Extremes {
        [self.nodes[self.nodes.len() - 2], self.nodes[self.nodes.len() - 1]]
    }

    /// Returns the extremes of the values that are valid within each of `ranges`, which must be
    /// sorted and must not overlap.
    pub fn iter_extremes(
        &self,
        ranges: impl Iterator<Item = TimeRange>,
    ) -> impl Iterator<Item = Option<Extremes>> {
        // `sample_count` remains valid until `next_sample_time`, which avoids most binary searches.
        let mut sample_count = 0;
        let mut next_sample_time = i64::MIN;
        let mut count_samples_until = move |time: i64| {
            if time >= next_sample_time {
                sample_count = self.count_samples_until(time);
                next_sample_time = if sample_count < self.rows.len() {
                    self.get_sample(sample_count).time
                } else {
                    i64::MAX
                };
            }
            sample_count
        };
        ranges.map(move |range| {
            let last_time = range.end.saturating_sub(1).max(range.start);
            let start = count_samples_until(range.start).saturating_sub(1);
            let [min, max] = self.compute_extremes(start..count_samples_until(last_time));
            (min <= max).then_some([min, max])
        })
    }

    /// Returns the extremes of the samples in `indices`. Each level contributes the elements at both
    /// ends that do not fill a parent node, and the next level covers the remainder.
    fn compute_extremes(&self, mut indices: Range<usize>) -> Extremes {
        let mut take_unaligned = |node_size: usize| {
            let parents = indices.start.div_ceil(node_size)..indices.end / node_size;
            let left = indices.start..indices.end.min(parents.start * node_size);
            let right = left.end.max(parents.end * node_size)..indices.end;
            indices = parents.start..parents.end.max(parents.start);
            left.chain(right)
        };
        let mut extremes = merge_extremes(
            take_unaligned(LEAF_SIZE).map(|index| [self.get_sample(index).value; 2]),
        );
        let mut nodes = self.nodes.as_chunks().0;
        for level_size in iter_level_sizes(self.rows.len()) {
            extremes =
                merge_extremes(take_unaligned(FANOUT).map(|index| nodes[index]).chain([extremes]));
            nodes = &nodes[level_size..];
        }
        extremes
    }
}
