//! The recorded state intervals and wakeups of the threads of one process.

use super::selection::{SelectedProcess, select_process};
use super::shared_tables::{
    Flow, StateInterval, Track, read_flows, read_tracks, visit_state_spans,
};
use foldhash::HashSet;
use runlens_plugin_api::{Job, Result, TrackKind};

#[derive(Debug, Clone, Copy)]
pub struct Wakeup {
    pub time: i64,
    /// The waking thread and the time of its call. `None` for an interrupt or another process.
    pub waker: Option<(usize, i64)>,
    pub is_spawn: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Thread {
    pub name: String,
    pub key: String,
    /// Sorted by time, and disjoint.
    pub intervals: Vec<StateInterval>,
    /// Sorted by time.
    pub wakeups: Vec<Wakeup>,
}

pub struct Process {
    pub name: String,
    pub threads: Vec<Thread>,
    /// The label strings of the `spans` table.
    pub labels: Vec<String>,
    /// The number of CPUs that the process used, and at least 1. See [`count_used_cpus`].
    pub cpu_count: usize,
    /// Whether the run has any wakeup, in any process.
    pub has_wakeups: bool,
    pub has_spawns: bool,
}

impl Process {
    /// Reads the process that `pattern` selects. See [`select_process`].
    pub fn read(job: &Job, pattern: &str) -> Result<Self> {
        let tracks = read_tracks(job)?;
        let flows = read_flows(job)?;
        let labels = job.read_labels(0, "spans")?;
        let SelectedProcess { name, track_indices } =
            select_process(&tracks, &flows, pattern.trim())?;

        let mut threads = Vec::new();
        let mut thread_by_track = vec![None; tracks.len()];
        for &index in &track_indices {
            let Track { name, key, .. } = &tracks[index];
            thread_by_track[index] = Some(threads.len());
            threads.push(Thread { name: name.clone(), key: key.clone(), ..Thread::default() });
        }
        let find_thread = |track: usize| thread_by_track.get(track).copied().flatten();

        // A span on a CPU track is labelled with the name of the thread that ran.
        let names: HashSet<_> = track_indices.iter().map(|&index| &tracks[index].name).collect();
        let is_member_label: Vec<_> = labels.iter().map(|label| names.contains(label)).collect();
        let mut usage_by_track = vec![0_i64; tracks.len()];
        visit_state_spans(job, |track, label, interval| {
            if let Some(thread) = find_thread(track) {
                threads[thread].intervals.push(interval);
            } else if is_member_label.get(label as usize) == Some(&true)
                && let Some(usage) = usage_by_track.get_mut(track)
            {
                *usage = usage.saturating_add(interval.duration());
            }
        })?;
        add_wakeups(&mut threads, &flows, find_thread);
        for thread in &mut threads {
            thread.sort_and_remove_overlaps();
        }
        Ok(Self {
            name,
            threads,
            labels,
            cpu_count: count_used_cpus(&tracks, &usage_by_track).max(1),
            has_wakeups: flows.iter().any(|flow| !flow.is_spawn),
            has_spawns: flows.iter().any(|flow| flow.is_spawn),
        })
    }
}

impl Thread {
    fn sort_and_remove_overlaps(&mut self) {
        self.wakeups.sort_by_key(|wakeup| wakeup.time);
        self.intervals.sort_by_key(|interval| (interval.start, interval.end));
        let mut previous_end = i64::MIN;
        self.intervals.retain_mut(|interval| {
            interval.start = interval.start.max(previous_end);
            previous_end = previous_end.max(interval.end);
            interval.start < interval.end
        });
    }
}

/// `find_thread` maps a track index to an index in `threads`.
fn add_wakeups(
    threads: &mut [Thread],
    flows: &[Flow],
    find_thread: impl Fn(usize) -> Option<usize>,
) {
    for flow in flows {
        let Some(woken) = find_thread(flow.target_track) else { continue };
        let waker = find_thread(flow.source_track).filter(|&waker| waker != woken);
        threads[woken].wakeups.push(Wakeup {
            time: flow.target_time,
            waker: waker.map(|waker| (waker, flow.source_time)),
            is_spawn: flow.is_spawn,
        });
    }
}

/// Returns the number of CPU tracks whose usage exceeds 2% of the highest usage.
fn count_used_cpus(tracks: &[Track], usage_by_track: &[i64]) -> usize {
    let min_usage = usage_by_track.iter().max().map_or(0, |max_usage| max_usage / 50);
    tracks
        .iter()
        .zip(usage_by_track)
        .filter(|&(track, &usage)| usage > min_usage && track.kind == Some(TrackKind::Cpu))
        .count()
}
