//! Writing the index files of a run, and opening them as a [`Timeline`].

use super::columns::Batches;
use super::lane_builder::{self, LanesRecord};
use super::time_bounds::merge_bounds;
use super::timeline::SpanTable;
use super::{Counter, Flows, Lane, LegendEntry, Timeline, Track, counter, flows};
use arrow_array::types::{Float64Type, Int64Type, UInt32Type};
use runlens_base::{Error, Result};
use runlens_plugin_api::{State, TrackKind};
use runlens_table::arrow_file::ArrayFile;
use runlens_table::{Cell, Table, TableSource};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The metadata of an index, which is serialized into the record of a cache entry.
#[derive(Debug, Serialize, Deserialize)]
pub struct IndexRecord {
    #[serde(rename = "stem")]
    file_prefix: String,
    spans: LanesRecord,
    /// The indices of the tracks that have samples. `None` if the run has no `counters` table.
    #[serde(rename = "counters")]
    counter_tracks: Option<Vec<usize>>,
    /// `None` if the run has no `flows` table.
    #[serde(rename = "longest_flow")]
    max_flow_duration: Option<i64>,
}

/// The shared tables from which a timeline is built.
pub struct Tables<'a> {
    pub tracks: &'a Table,
    pub spans: Option<&'a Arc<Table>>,
    pub counters: Option<&'a Table>,
    pub flows: Option<&'a Table>,
    pub legend: Option<&'a Table>,
}

fn get_file_path(directory: &Path, file_prefix: &str, name: &str) -> PathBuf {
    directory.join(format!("{file_prefix}-{name}.arrow"))
}

fn create_corrupt_index_error(directory: &Path) -> Error {
    Error::at(directory, "the timeline index is corrupt")
}

impl IndexRecord {
    /// Validates `tables`, and writes their index to files in `directory`.
    pub fn build(
        directory: &Path,
        file_prefix: &str,
        tables: &Tables,
        report_progress: impl Fn(f32) + Send,
    ) -> Result<Self> {
        let span_count = tables.spans.map_or(0, |spans| spans.rows());
        let group_size = lane_builder::choose_group_size(span_count);
        Self::build_in_groups(directory, file_prefix, tables, group_size, report_progress)
    }

    pub(super) fn build_in_groups(
        directory: &Path,
        file_prefix: &str,
        tables: &Tables,
        group_size: usize,
        report_progress: impl Fn(f32) + Send,
    ) -> Result<Self> {
        let get_path = |name| get_file_path(directory, file_prefix, name);
        let track_count = tables.tracks.rows();
        let spans = Batches::new(tables.spans.map(|spans| &**spans))?;
        let index_spans = || {
            let paths = [&*get_path("spans"), &*get_path("nodes")];
            lane_builder::build_index(paths, track_count, &spans, group_size, report_progress)
        };
        let index_counters = |table| {
            let paths = [&*get_path("samples"), &*get_path("extremes")];
            counter::build_index(paths, track_count, &Batches::new(Some(table))?)
        };
        let index_flows = |table| {
            flows::build_index(&get_path("flows"), track_count, &Batches::new(Some(table))?)
        };
        let (lanes, (counter_tracks, max_flow_duration)) = rayon::join(index_spans, || {
            (tables.counters.map(index_counters), tables.flows.map(index_flows))
        });
        Ok(Self {
            file_prefix: file_prefix.into(),
            spans: lanes?,
            counter_tracks: counter_tracks.transpose()?,
            max_flow_duration: max_flow_duration.transpose()?,
        })
    }

    /// Memory-maps the index files in `directory`. `tables` must be those given to [`Self::build`].
    pub fn open(&self, directory: &Path, tables: &Tables) -> Result<Timeline> {
        let (mut tracks, roots) = read_track_tree(tables.tracks);
        let states: Arc<[State]> =
            self.spans.states.iter().copied().map(State::from_code).collect();
        self.open_lanes(directory, tables, &states, &mut tracks)?;
        self.open_counters(directory, tables, &mut tracks)?;
        let counter_bounds =
            tracks.iter().filter_map(|track| Some(track.counter.as_ref()?.get_time_bounds()));
        let span_table = tables.spans.cloned().unwrap_or_default();
        Ok(Timeline {
            range: merge_bounds(counter_bounds.chain(self.spans.bounds))?,
            order: list_in_preorder(&tracks, &roots),
            tracks,
            roots,
            states,
            flows: self.open_flows(directory, tables)?,
            span_tables: vec![SpanTable { label_offset: 0, table: span_table }],
            legend: tables.legend.map_or(Vec::new(), read_legend),
            track_keys: Default::default(),
        })
    }

    fn get_path(&self, directory: &Path, name: &str) -> PathBuf {
        get_file_path(directory, &self.file_prefix, name)
    }

    fn open_lanes(
        &self,
        directory: &Path,
        tables: &Tables,
        states: &Arc<[State]>,
        tracks: &mut [Track],
    ) -> Result<()> {
        let create_error = || create_corrupt_index_error(directory);
        let spans = Arc::new(Batches::new(tables.spans.map(|spans| &**spans))?);
        let row_arrays = ArrayFile::<UInt32Type>::map_batches(&self.get_path(directory, "spans"))?;
        let node_arrays = ArrayFile::<Int64Type>::map_batches(&self.get_path(directory, "nodes"))?;
        for (group_index, lanes) in self.spans.lanes.iter().enumerate() {
            let mut rows = row_arrays.get(group_index).ok_or_else(create_error)?.clone();
            let mut nodes = node_arrays.get(group_index).ok_or_else(create_error)?.clone();
            for &(track, span_count) in lanes {
                let lane = Lane::take_from(&spans, &mut rows, &mut nodes, span_count, states)
                    .ok_or_else(create_error)?;
                tracks.get_mut(track).ok_or_else(create_error)?.lanes.push(lane);
            }
        }
        Ok(())
    }

    fn open_counters(&self, directory: &Path, tables: &Tables, tracks: &mut [Track]) -> Result<()> {
        let Some(counter_tracks) = &self.counter_tracks else { return Ok(()) };
        let create_error = || create_corrupt_index_error(directory);
        let samples = Arc::new(Batches::new(tables.counters)?);
        let row_arrays =
            ArrayFile::<UInt32Type>::map_batches(&self.get_path(directory, "samples"))?;
        let node_arrays =
            ArrayFile::<Float64Type>::map_batches(&self.get_path(directory, "extremes"))?;
        for ((&track, rows), nodes) in counter_tracks.iter().zip(row_arrays).zip(node_arrays) {
            let counter = Counter::new(&samples, rows, nodes).ok_or_else(create_error)?;
            tracks.get_mut(track).ok_or_else(create_error)?.counter = Some(counter);
        }
        Ok(())
    }

    fn open_flows(&self, directory: &Path, tables: &Tables) -> Result<Option<Flows>> {
        let Some(max_duration) = self.max_flow_duration else { return Ok(None) };
        let rows = ArrayFile::<UInt32Type>::map_batches(&self.get_path(directory, "flows"))?
            .pop()
            .ok_or_else(|| create_corrupt_index_error(directory))?;
        Ok(Some(Flows { flows: Arc::new(Batches::new(tables.flows)?), rows, max_duration }))
    }
}

fn read_legend(table: &Table) -> Vec<LegendEntry> {
    let read_entry = |row| {
        Some(LegendEntry {
            label: table.get_code(row, "label")?,
            colour: table.get(row, "colour").as_int()?,
            track: table.get(row, "track").as_int(),
        })
    };
    (0..table.rows()).filter_map(read_entry).collect()
}

/// Returns the tracks and the indices of the roots. A track in a parent cycle is under no root.
fn read_track_tree(table: &Table) -> (Vec<Track>, Vec<usize>) {
    let mut tracks = Vec::from_iter((0..table.rows()).map(|row| read_track(table, row)));
    let mut ids_by_rank = Vec::from_iter(0..table.rows());
    ids_by_rank.sort_by_cached_key(|&row| table.get(row, "rank").as_int::<i64>().unwrap_or(0));
    let mut roots = Vec::new();
    for id in ids_by_rank {
        match tracks[id].parent {
            Some(parent) => tracks[parent].children.push(id),
            None => roots.push(id),
        }
    }
    (tracks, roots)
}

fn read_track(table: &Table, row: usize) -> Track {
    let get_cell = |name| table.get(row, name);
    Track {
        name: get_cell("name").to_string(),
        key: get_cell("key").as_text().or(get_cell("name").as_text()).unwrap_or_default().into(),
        kind: get_cell("kind").as_text().and_then(TrackKind::from_word).unwrap_or(TrackKind::Group),
        unit: get_cell("unit").to_string(),
        is_folded: get_cell("folded") == Cell::Bool(true),
        parent: get_cell("parent")
            .as_int()
            .filter(|&parent| parent < table.rows() && parent != row),
        children: Vec::new(),
        lanes: Vec::new(),
        counter: None,
    }
}

fn list_in_preorder(tracks: &[Track], roots: &[usize]) -> Vec<usize> {
    let mut order = Vec::with_capacity(tracks.len());
    let mut stack: Vec<_> = roots.iter().rev().copied().collect();
    while let Some(id) = stack.pop() {
        order.push(id);
        stack.extend(tracks[id].children.iter().rev());
    }
    order
}
