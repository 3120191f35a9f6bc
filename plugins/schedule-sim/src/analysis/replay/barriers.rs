//! Recognises barriers of two threads.
//!
//! At such a barrier the late thread wakes the early one, so no wakeup is a broadcast. Two threads
//! around a bounded queue wake each other too, but must not be made to wait for each other. The
//! lengths of work between their wakeups and waits tell the two apart.

use super::waits::WakeupEdge;
use std::collections::BTreeMap;

/// Work up to this length between two synchronisation points is only the handling of a mutex.
const MAX_HANDOFF_NS: i64 = 20_000;
/// Minimum fraction of each thread's wakeups, given or received, that involve its partner.
const MIN_PARTNER_FRACTION: f64 = 0.75;
/// A pattern counts if it occurs in at least two rounds, and in this fraction of them.
const MIN_PATTERN_FRACTION: f64 = 0.05;
/// Noise alone delays the wakeups of a queue in fewer rounds than this fraction.
const MIN_LATE_FRACTION: f64 = 0.25;
/// Tolerance for lengths of work that would be equal without noise.
const LENGTH_TOLERANCE: f64 = 1.25;
/// Work of this many times a thread's shortest is more than one item of a queue.
const MIN_BATCH_RATIO: f64 = 1.5;

/// One wakeup within a pair, with the work that led up to it.
struct Round<'a> {
    edge: &'a WakeupEdge,
    /// Work of the waker and of the woken thread since their previous wakeup or wait.
    waker_work: i64,
    woken_work: i64,
    /// Whether the waker's previous synchronisation point was a wait.
    has_waker_resumed: bool,
}

/// Returns the wakeups of each pair of threads that meet at a barrier.
pub fn find_pair_barriers(edges: &[WakeupEdge], thread_count: usize) -> Vec<Vec<&WakeupEdge>> {
    let mut edge_counts = vec![0usize; thread_count];
    let mut edges_by_pair = BTreeMap::<_, Vec<_>>::new();
    for edge in edges {
        let mut pair = [edge.waker.thread, edge.woken.thread];
        pair.sort_unstable();
        for thread in pair {
            edge_counts[thread] += 1;
        }
        edges_by_pair.entry(pair).or_default().push(edge);
    }
    let mut barriers = Vec::new();
    for (pair, mut edges) in edges_by_pair {
        let max_count = edge_counts[pair[0]].max(edge_counts[pair[1]]);
        if (edges.len() as f64) < MIN_PARTNER_FRACTION * max_count as f64 {
            continue;
        }
        edges.sort_by_key(|edge| edge.time);
        let rounds = measure_rounds(&edges, pair);
        if is_barrier(&rounds, pair) {
            barriers.push(rounds.iter().map(|round| round.edge).collect());
        }
    }
    barriers
}

/// Skips handoffs of a mutex, in which the woken thread had blocked again as soon as it ran.
fn measure_rounds<'a>(edges: &[&'a WakeupEdge], pair: [usize; 2]) -> Vec<Round<'a>> {
    let mut previous_work = [0; 2];
    let mut previous_woken = None;
    let mut rounds = Vec::new();
    for &edge in edges {
        let waker = usize::from(edge.waker.thread == pair[1]);
        let woken = 1 - waker;
        let woken_work = edge.woken.work - previous_work[woken];
        if woken_work <= MAX_HANDOFF_NS && previous_woken == Some(woken) {
            continue;
        }
        rounds.push(Round {
            edge,
            waker_work: edge.waker.work - previous_work[waker],
            woken_work,
            has_waker_resumed: previous_woken == Some(waker),
        });
        previous_work[waker] = edge.waker.work;
        previous_work[woken] = edge.woken.work;
        previous_woken = Some(woken);
    }
    rounds
}

fn is_barrier(rounds: &[Round], pair: [usize; 2]) -> bool {
    let count_rounds =
        |predicate: &dyn Fn(&Round) -> bool| rounds.iter().filter(|round| predicate(round)).count();
    let is_frequent = |predicate: &dyn Fn(&Round) -> bool| {
        let count = count_rounds(predicate);
        count >= 2 && count as f64 >= MIN_PATTERN_FRACTION * rounds.len() as f64
    };
    // If the same thread is always the waker, it may be a producer that never waits.
    if !pair.iter().all(|&thread| is_frequent(&|round| round.edge.waker.thread == thread)) {
        return false;
    }
    // A thread that has waited for a queue pushes or pops at once, and so wakes its partner.
    if is_frequent(&|round| round.has_waker_resumed && round.waker_work <= MAX_HANDOFF_NS) {
        return false;
    }
    // A queue that is filled in place wakes the partner at the end of the current item, although
    // both threads may have done several items since they last met.
    let item_lengths = pair.map(|thread| find_shortest_work(rounds, thread));
    let item_length = |thread: usize| item_lengths[usize::from(thread == pair[1])];
    let late_count = count_rounds(&|round| {
        round.edge.lag as f64 > LENGTH_TOLERANCE * item_length(round.edge.waker.thread)
    });
    let has_batches = is_frequent(&|round| {
        round.waker_work as f64 > MIN_BATCH_RATIO * item_length(round.edge.waker.thread)
            && round.woken_work as f64 > MIN_BATCH_RATIO * item_length(round.edge.woken.thread)
    });
    late_count as f64 >= MIN_LATE_FRACTION * rounds.len() as f64 || !has_batches
}

/// Returns a low quantile of the thread's work between two synchronisation points.
fn find_shortest_work(rounds: &[Round], thread: usize) -> f64 {
    let get_work = |round: &Round| {
        if round.edge.waker.thread == thread { round.waker_work } else { round.woken_work }
    };
    let mut lengths: Vec<_> = rounds.iter().map(get_work).collect();
    let index = (MIN_PATTERN_FRACTION * lengths.len() as f64) as usize;
    *lengths.select_nth_unstable(index).1 as f64
}
