//! Recognises timer wakeups in traces that do not mark interrupts, such as `perf sched record`.
//!
//! There, a timer's wakeup seems to come from whichever thread the timer interrupted. Wakeups on an
//! idle CPU have no such thread, and so reveal the duration of the woken thread's sleeps.

use super::graph::{Edge, EdgeState, NO_EDGE};
use foldhash::HashMap;

/// Maximum relative difference between two sleeps on the same timer.
const DURATION_TOLERANCE: f64 = 0.2;
/// Minimum fraction of a thread's wakeups that must be such sleeps on an idle CPU.
const MIN_IDLE_FRACTION: f64 = 0.05;
const MIN_IDLE_COUNT: usize = 3;

#[derive(Default)]
struct ThreadWaits {
    /// Durations of the waits that ended on an idle CPU.
    idle_durations: Vec<i64>,
    /// Indices of the edges that are linked to a waker.
    linked_edges: Vec<usize>,
}

fn is_similar(duration: i64, typical: i64) -> bool {
    duration.abs_diff(typical) as f64 <= DURATION_TOLERANCE * typical as f64
}

fn get_duration(edges: &[Edge], index: usize) -> i64 {
    edges[index].end - edges[edges[index].previous as usize].end
}

/// Removes the waker from each wait that is as long as the thread's waits among `idle_wakeups`, which
/// are indices into `edges`.
pub fn unlink_timer_wakeups(edges: &mut [Edge], idle_wakeups: &[usize]) {
    let mut waits_by_thread = HashMap::<_, ThreadWaits>::default();
    for &index in idle_wakeups {
        let waits = waits_by_thread.entry(edges[index].thread).or_default();
        waits.idle_durations.push(get_duration(edges, index));
    }
    for (index, edge) in edges.iter().enumerate() {
        if edge.state == EdgeState::Blocked
            && edge.source != NO_EDGE
            && let Some(waits) = waits_by_thread.get_mut(&edge.thread)
        {
            waits.linked_edges.push(index);
        }
    }
    for ThreadWaits { mut idle_durations, linked_edges } in waits_by_thread.into_values() {
        let middle = idle_durations.len() / 2;
        let (_, &mut median, _) = idle_durations.select_nth_unstable(middle);
        let similar_count =
            idle_durations.iter().filter(|&&duration| is_similar(duration, median)).count();
        if similar_count < MIN_IDLE_COUNT
            || (similar_count as f64) < MIN_IDLE_FRACTION * linked_edges.len() as f64
        {
            continue;
        }
        for index in linked_edges {
            if is_similar(get_duration(edges, index), median) {
                edges[index].source = NO_EDGE;
            }
        }
    }
}
