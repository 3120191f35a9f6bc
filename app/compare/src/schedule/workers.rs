//! Selects the threads of the workload from a system-wide trace.

use foldhash::HashSet;
use runlens_plugin_api::TrackKind;
use runlens_timeline::{TimelineSlice, strip_thread_id};

/// Minimum CPU time of a worker, as a fraction of the CPU time of the busiest thread.
const MIN_WORKER_FRACTION: f64 = 0.05;
/// Minimum fraction of all CPU time that the exited threads need in order to count as the workload.
const MIN_EXITED_FRACTION: f64 = 0.01;

#[derive(Clone, Copy)]
struct ThreadUsage {
    track: usize,
    cpu_time: f64,
    /// The time in any state.
    lifetime: f64,
    /// Whether the last span ends before the trace does.
    has_exited: bool,
}

/// Returns the track indices of the workers in each run. A thread that is busy in one run counts as
/// a worker in both.
pub fn select_workers(runs: [TimelineSlice; 2]) -> [Vec<usize>; 2] {
    let busy_threads = runs.map(find_busy_threads);
    [0, 1].map(|side| {
        let TimelineSlice { timeline, range } = runs[side];
        let matches = runs[1 - side].timeline.match_tracks(timeline);
        // Strips both the thread ID and a pool index, as in `worker3 412`.
        let get_pool_name = |id: usize| strip_thread_id(strip_thread_id(&timeline.tracks[id].name));
        let mut workers: Vec<_> = busy_threads[1 - side]
            .iter()
            .filter_map(|&id| matches[id])
            .filter(|&id| timeline.tracks[id].sum_state_times(range).get_total_time() > 0)
            .collect();
        // A name that is busy in only one run belongs to an unrelated process.
        let common_names: HashSet<_> = workers
            .iter()
            .map(|&id| get_pool_name(id))
            .filter(|name| busy_threads[side].iter().any(|&id| get_pool_name(id) == *name))
            .collect();
        if common_names.is_empty() {
            workers.clone_from(&busy_threads[side]);
        } else {
            workers.extend(&busy_threads[side]);
            workers.retain(|&id| common_names.contains(get_pool_name(id)));
        }
        workers.sort_unstable();
        workers.dedup();
        workers
    })
}

/// Prefers the threads that exit within the trace, because a recording of a command includes its
/// exit, while unrelated processes keep running.
fn find_busy_threads(TimelineSlice { timeline, range }: TimelineSlice) -> Vec<usize> {
    let mut threads = Vec::new();
    for track in timeline.iter_tracks_of_kind(TrackKind::Thread) {
        let Some(lane) = timeline.tracks[track].lanes.first() else { continue };
        let times = timeline.tracks[track].sum_state_times(range);
        if times.get_busy_time() > 0 {
            threads.push(ThreadUsage {
                track,
                cpu_time: times.get_busy_time() as f64,
                lifetime: times.get_total_time() as f64,
                has_exited: lane.span(lane.span_count() - 1).end < timeline.range.end,
            });
        }
    }
    let mut exited_threads: Vec<_> =
        threads.iter().copied().filter(|thread| thread.has_exited).collect();
    retain_busy_threads(&mut exited_threads);
    let exited_lifetime: f64 = exited_threads.iter().map(|thread| thread.lifetime).sum();
    if sum_cpu_time(&exited_threads) >= MIN_EXITED_FRACTION * sum_cpu_time(&threads)
        && exited_lifetime >= range.duration() as f64 / 4.0
    {
        threads = exited_threads;
    }
    retain_busy_threads(&mut threads);
    threads.into_iter().map(|thread| thread.track).collect()
}

fn sum_cpu_time(threads: &[ThreadUsage]) -> f64 {
    threads.iter().map(|thread| thread.cpu_time).sum()
}

fn retain_busy_threads(threads: &mut Vec<ThreadUsage>) {
    let max_cpu_time = threads.iter().map(|thread| thread.cpu_time).fold(0.0, f64::max);
    threads.retain(|thread| thread.cpu_time >= MIN_WORKER_FRACTION * max_cpu_time);
}
