//! Tables and metrics of the time that each thread spends in each state.

use crate::MetricComparisonTable;
use indexmap::IndexMap;
use runlens_plugin_api::{Better, ColumnSpec, Metric, State, TimeRange, TrackKind};
use runlens_run::RANGE_LENGTH_METRIC;
use runlens_table::{Cell, MemoryTable};
use runlens_timeline::{TimelineSlice, strip_thread_id};
use std::cmp::Reverse;

pub const THREADS_PANEL: &str = "thread_changes";
/// The column name and title for each element of [`ThreadTimes::to_array`].
const STATE_COLUMNS: [(&str, &str); 3] =
    [("running", "Running"), ("waiting", "Waiting"), ("blocked", "Blocked")];
/// Maximum number of runs in the thread table. Each run adds six columns.
const MAX_RUNS: usize = 8;
/// Number of intervals into which [`compute_cpu_use`] divides the longest run.
const CPU_USE_INTERVAL_COUNT: i64 = 160;

#[derive(Clone, Copy, Default)]
struct ThreadTimes {
    running: i64,
    /// The time spent waiting for a CPU, including stolen time.
    waiting: i64,
    blocked: i64,
}

impl ThreadTimes {
    fn from_track(slice: TimelineSlice, track: usize) -> Self {
        let times = slice.timeline.tracks[track].sum_state_times(slice.range);
        let waiting = [State::Runnable, State::Stolen, State::Hypervisor]
            .into_iter()
            .map(|state| times.get_time(state))
            .fold(0, i64::saturating_add);
        Self { running: times.get_busy_time(), waiting, blocked: times.get_time(State::Blocked) }
    }

    fn add(&mut self, other: Self) {
        self.running = self.running.saturating_add(other.running);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.blocked = self.blocked.saturating_add(other.blocked);
    }

    fn to_array(self) -> [i64; 3] {
        [self.running, self.waiting, self.blocked]
    }
}

/// The name and the times of one thread in each run, or `None` for a run that does not have it.
struct ThreadRow<'a>(Vec<Option<(&'a str, ThreadTimes)>>);

impl<'a> ThreadRow<'a> {
    fn new(runs: &[TimelineSlice<'a>], tracks: Vec<Option<usize>>) -> Self {
        let threads = tracks.into_iter().zip(runs).map(|(track, &slice)| {
            let track = track?;
            Some((&*slice.timeline.tracks[track].name, ThreadTimes::from_track(slice, track)))
        });
        Self(threads.collect())
    }

    fn get_max_active_time(&self) -> Option<i64> {
        self.0.iter().flatten().map(|(_, times)| times.running.saturating_add(times.waiting)).max()
    }

    fn format_name(&self) -> String {
        let mut names: Vec<_> = self.0.iter().flatten().map(|&(name, _)| name).collect();
        if let [name] = names[..]
            && let Some(run_index) = self.0.iter().position(Option::is_some)
        {
            return format!(
                "{name} (only in {})",
                MetricComparisonTable::format_run_letter(run_index)
            );
        }
        names.dedup();
        names.join(" ↔ ")
    }

    /// Returns the cells of the columns of [`create_thread_columns`], except for the name.
    fn list_time_cells(&self) -> Vec<Cell<'static>> {
        let times_by_run: Vec<[Option<i128>; 3]> = self
            .0
            .iter()
            .map(|thread| match thread {
                Some((_, times)) => times.to_array().map(|time| Some(time.into())),
                None => [None; 3],
            })
            .collect();
        let mut values = Vec::new();
        for times in &times_by_run[1..] {
            for (time, baseline_time) in times.iter().zip(times_by_run[0]) {
                values.push(
                    time.zip(baseline_time).map(|(time, baseline_time)| time - baseline_time),
                );
            }
        }
        values.extend(times_by_run.into_iter().flatten());
        values.into_iter().map(|value| value.map_or(Cell::Null, Cell::Int)).collect()
    }
}

/// Returns a row for each thread, matched across `runs`, by descending running and waiting time.
pub fn compute_thread_changes(runs: &[TimelineSlice], unit: &str) -> MemoryTable {
    let runs = &runs[..runs.len().min(MAX_RUNS)];
    let mut rows: Vec<_> =
        match_threads(runs).into_iter().map(|tracks| ThreadRow::new(runs, tracks)).collect();
    rows.retain(|row| row.get_max_active_time() > Some(0));
    rows.sort_by_key(|row| Reverse(row.get_max_active_time()));
    let mut table = MemoryTable::new(create_thread_columns(runs.len(), unit));
    for row in rows {
        table.push([Cell::Text(&row.format_name())].into_iter().chain(row.list_time_cells()));
    }
    table
}

/// Returns, for each distinct thread, its track index in each of `runs`.
fn match_threads(runs: &[TimelineSlice]) -> Vec<Vec<Option<usize>>> {
    let mut rows = Vec::<Vec<Option<usize>>>::new();
    for (run_index, run) in runs.iter().enumerate() {
        let mut is_matched = vec![false; run.timeline.tracks.len()];
        for (earlier_index, earlier_run) in runs[..run_index].iter().enumerate() {
            let matches = earlier_run.timeline.match_tracks(run.timeline);
            for row in &mut rows {
                if row[run_index].is_none()
                    && let Some(track) = row[earlier_index].and_then(|track| matches[track])
                    && !is_matched[track]
                {
                    is_matched[track] = true;
                    row[run_index] = Some(track);
                }
            }
        }
        for track in run.timeline.iter_tracks_of_kind(TrackKind::Thread) {
            if !is_matched[track] {
                let mut row = vec![None; runs.len()];
                row[run_index] = Some(track);
                rows.push(row);
            }
        }
    }
    rows
}

fn create_thread_columns(run_count: usize, unit: &str) -> Vec<ColumnSpec> {
    let mut columns = vec![ColumnSpec::new("thread", "Thread")];
    for letter in (1..run_count).map(MetricComparisonTable::format_run_letter) {
        columns.extend(STATE_COLUMNS.map(|(name, title)| {
            ColumnSpec::new(&format!("{name}_{letter}-A"), &format!("{title} {letter} − A"))
                .unit(unit)
                .bar()
                .change()
        }));
    }
    for letter in (0..run_count).map(MetricComparisonTable::format_run_letter) {
        columns.extend(STATE_COLUMNS.map(|(name, title)| {
            ColumnSpec::new(&format!("{name}_{letter}"), &format!("{title} {letter}")).unit(unit)
        }));
    }
    columns
}

/// Returns the mean number of busy CPUs over time, in the columns `run`, `time` and `cpus`.
/// `time` is relative to the start of the run.
pub fn compute_cpu_use(runs: &[(&str, TimelineSlice)], unit: &str) -> MemoryTable {
    let max_duration = runs.iter().map(|(_, run)| run.range.duration()).max().unwrap_or(0);
    let step = max_duration / CPU_USE_INTERVAL_COUNT + 1;
    let columns = [
        ColumnSpec::new("run", "Run"),
        ColumnSpec::new("time", "Time from the start").unit(unit),
        ColumnSpec::new("cpus", "Busy CPUs"),
    ];
    let mut table = MemoryTable::new(columns.into());
    for (name, TimelineSlice { timeline, range }) in runs {
        let cpus = Vec::from_iter(timeline.iter_tracks_of_kind(TrackKind::Cpu));
        for start in (range.start..range.end).step_by(step as usize) {
            let interval = TimeRange::new(start, range.end.min(start.saturating_add(step)));
            let busy_time: f64 = cpus
                .iter()
                .map(|&id| timeline.tracks[id].sum_state_times(interval).get_busy_time() as f64)
                .sum();
            table.push([
                Cell::Text(name),
                Cell::Int((start.midpoint(interval.end) - range.start).into()),
                Cell::Real(busy_time / interval.duration() as f64),
            ]);
        }
    }
    table
}

/// Returns the metrics by which timeline ranges are compared: in total, and summed by thread name.
pub fn compute_range_metrics(slice: TimelineSlice, unit: &str) -> Vec<Metric> {
    let mut times_by_scope = IndexMap::<_, ThreadTimes>::new();
    for track in slice.timeline.iter_tracks_of_kind(TrackKind::Thread) {
        let times = ThreadTimes::from_track(slice, track);
        if times.running > 0 || times.waiting > 0 {
            for scope in ["", strip_thread_id(&slice.timeline.tracks[track].name)] {
                times_by_scope.entry(scope).or_default().add(times);
            }
        }
    }
    let create_cost_metric = |name, time: i64| Metric::new(name, time, unit).better(Better::Lower);
    let mut metrics = vec![create_cost_metric(RANGE_LENGTH_METRIC, slice.range.duration())];
    for (scope, times) in times_by_scope {
        metrics.push(create_cost_metric("CPU time", times.running).scope(scope));
        metrics.push(create_cost_metric("wait for a CPU", times.waiting).scope(scope));
        metrics.push(Metric::new("blocked time", times.blocked, unit).scope(scope));
    }
    metrics
}
