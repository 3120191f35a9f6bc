//! Tables that sum the time within a range by track.

use super::{StateTimes, Timeline, Track, get_state_title};
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::{ColumnSpec, Format, State, TimeRange, TrackKind};
use runlens_table::{Cell, MemoryTable};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

struct TotalsRow<'a> {
    run_name: &'a str,
    track_name: &'a str,
    times: StateTimes,
    range_duration: i64,
}

struct UsageRow<'a> {
    run_name: &'a str,
    thread_name: &'a str,
    cpu_name: &'a str,
    cpu_time: i64,
    range_duration: i64,
}

impl Timeline {
    /// Returns the time in each state for the tracks of `kind`, by descending busy time.
    ///
    /// `runs` contains the name, timeline and range of each run. If there are several, the first
    /// column is the run name. Tracks with no time in the range are omitted, except for CPUs.
    pub fn compute_state_totals(
        runs: &[(&str, &Timeline, TimeRange)],
        kind: TrackKind,
    ) -> MemoryTable {
        let rows = list_totals_rows(runs, kind);
        let is_used = |state: &State| rows.iter().any(|row| row.times.get_time(*state) > 0);
        let states: Vec<State> = State::ALL.iter().copied().filter(is_used).collect();

        let track_title = if kind == TrackKind::Cpu { "Core" } else { "Thread" };
        let mut columns =
            vec![ColumnSpec::new("run", "Run"), ColumnSpec::new(kind.word(), track_title)];
        for &state in &states {
            let title = if state == State::Runnable { "Waiting" } else { get_state_title(state) };
            columns.push(ColumnSpec::new(state.word(), title).format(Format::Duration).bar());
        }
        columns.push(ColumnSpec::new("busy_pct", "Busy").unit("%"));

        let first_column = usize::from(runs.len() < 2);
        let mut table = MemoryTable::new(columns.split_off(first_column));
        for TotalsRow { run_name, track_name, times, range_duration } in rows {
            let mut cells = vec![Cell::Text(run_name), Cell::Text(track_name)];
            cells.extend(states.iter().map(|&state| Cell::Int(times.get_time(state).into())));
            cells.push(if range_duration > 0 {
                Cell::Real(100.0 * times.get_busy_time() as f64 / range_duration as f64)
            } else {
                Cell::Null
            });
            table.push(cells.into_iter().skip(first_column));
        }
        table
    }

    /// Returns the CPU time of each thread on each CPU, in descending order. `runs` is as for
    /// [`Timeline::totals`]. The cost is linear in the number of CPU spans within the ranges.
    pub fn compute_cpu_usage(
        runs: &[(&str, &Timeline, TimeRange)],
        task_context: &TaskContext,
    ) -> Result<MemoryTable> {
        let mut rows = Vec::new();
        for &(run_name, timeline, range) in runs {
            for cpu in timeline.tracks.iter().filter(|track| track.kind == TrackKind::Cpu) {
                for (label, cpu_time) in sum_time_by_label(cpu, range, task_context)? {
                    if cpu_time > 0 {
                        rows.push(UsageRow {
                            run_name,
                            thread_name: timeline.get_label(label),
                            cpu_name: &cpu.name,
                            cpu_time,
                            range_duration: range.duration(),
                        });
                    }
                }
            }
        }
        rows.sort_by_key(|row| Reverse(row.cpu_time));
        let columns = [
            ColumnSpec::new("run", "Run"),
            ColumnSpec::new("thread", "Thread"),
            ColumnSpec::new("cpu", "Core"),
            ColumnSpec::new("time", "CPU time").format(Format::Duration).bar(),
            ColumnSpec::new("share_pct", "Share").unit("%"),
        ];
        let first_column = usize::from(runs.len() < 2);
        let mut table = MemoryTable::new(columns[first_column..].into());
        for row in rows {
            let cells = [
                Cell::Text(row.run_name),
                Cell::Text(row.thread_name),
                Cell::Text(row.cpu_name),
                Cell::Int(row.cpu_time.into()),
                Cell::Real(100.0 * row.cpu_time as f64 / row.range_duration as f64),
            ];
            table.push(cells.into_iter().skip(first_column));
        }
        Ok(table)
    }
}

fn list_totals_rows<'a>(
    runs: &[(&'a str, &'a Timeline, TimeRange)],
    kind: TrackKind,
) -> Vec<TotalsRow<'a>> {
    let mut rows = Vec::new();
    for &(run_name, timeline, range) in runs {
        for track in timeline.tracks.iter().filter(|track| track.kind == kind) {
            rows.push(TotalsRow {
                run_name,
                track_name: &track.name,
                times: track.sum_state_times(range),
                range_duration: range.duration(),
            });
        }
    }
    // Tracks with the same name share a sort key, so that their rows from all runs are adjacent.
    let mut sort_keys = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        sort_keys.entry(row.track_name).or_insert((Reverse(row.times.get_busy_time()), index));
    }
    rows.sort_by_key(|row| sort_keys[row.track_name]);
    rows.retain(|row| kind == TrackKind::Cpu || row.times.get_total_time() > 0);
    rows
}

/// Returns a map from label to the non-idle time of `track` within `range`.
fn sum_time_by_label(
    track: &Track,
    range: TimeRange,
    task_context: &TaskContext,
) -> Result<BTreeMap<u32, i64>> {
    let mut time_by_label = BTreeMap::<u32, i64>::new();
    for lane in &track.lanes {
        for index in lane.find_overlapping_spans(range) {
            task_context.check()?;
            let span = lane.span(index);
            if span.state != State::Idle {
                let time = time_by_label.entry(span.label).or_default();
                *time = time.saturating_add(span.range().overlap(range));
            }
        }
    }
    Ok(time_by_label)
}
