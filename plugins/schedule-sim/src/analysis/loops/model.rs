//! Models how an OpenMP runtime divides a loop into chunks and hands them out. Times are in
//! nanoseconds.

use serde::Deserialize;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScheduleKind {
    Static,
    Dynamic,
    Guided,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Libgomp,
    Libomp,
}

/// The arguments of a `schedule` clause.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Clause {
    #[serde(rename = "schedule")]
    pub kind: ScheduleKind,
    /// 0 if the clause has no chunk size.
    #[serde(rename = "chunk")]
    pub chunk_size: usize,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Team {
    #[serde(rename = "threads")]
    pub thread_count: usize,
    pub runtime: Runtime,
    pub handout_ns: f64,
    pub contention_ns: f64,
}

pub struct Chunk {
    pub thread: usize,
    pub iterations: Range<usize>,
    /// The time at which the thread requested the chunk. The hand-out lasts until `start`.
    pub request_time: f64,
    pub start: f64,
    pub end: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ThreadTotals {
    pub work: f64,
    pub handout: f64,
    pub chunk_count: u64,
    pub iteration_count: u64,
    /// The time at which the thread reaches the barrier.
    pub end: f64,
}

impl ScheduleKind {
    pub const ALL: [Self; 3] = [Self::Static, Self::Dynamic, Self::Guided];

    pub fn as_str(self) -> &'static str {
        ["static", "dynamic", "guided"][self as usize]
    }
}

impl std::fmt::Display for Clause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.chunk_size {
            0 => f.write_str(self.kind.as_str()),
            size => write!(f, "{},{size}", self.kind.as_str()),
        }
    }
}

impl Team {
    /// Returns the size of chunk `chunk_index`, given that `remaining_count` of `total_count`
    /// iterations are unassigned.
    fn compute_chunk_size(
        &self,
        clause: Clause,
        chunk_index: usize,
        remaining_count: usize,
        total_count: usize,
    ) -> usize {
        let min_size = clause.chunk_size.max(1);
        let thread_count = self.thread_count;
        let size = match (clause.kind, self.runtime) {
            (ScheduleKind::Static, _) if clause.chunk_size == 0 => {
                total_count / thread_count + usize::from(chunk_index < total_count % thread_count)
            }
            (_, Runtime::Libomp) if thread_count == 1 => remaining_count,
            (ScheduleKind::Static | ScheduleKind::Dynamic, _) => min_size,
            (ScheduleKind::Guided, Runtime::Libgomp) => {
                remaining_count.div_ceil(thread_count).max(min_size)
            }
            // libomp assigns half of the remainder per thread, and switches to dynamic near the
            // end.
            (ScheduleKind::Guided, Runtime::Libomp)
                if remaining_count < 2 * thread_count * (min_size + 1) =>
            {
                min_size
            }
            (ScheduleKind::Guided, Runtime::Libomp) => {
                (remaining_count as f64 * (0.5 / thread_count as f64)) as usize
            }
        };
        size.min(remaining_count)
    }

    /// Passes each chunk to `on_chunk`, and returns the totals of each thread. `prefix_sums` holds
    /// the total cost before each iteration, followed by the cost of the entire loop.
    ///
    /// Dynamic and guided chunks come from one shared counter. A thread that takes it over from
    /// another holds it while the cache line moves, and the other threads queue.
    pub fn run_loop(
        &self,
        clause: Clause,
        prefix_sums: &[f64],
        mut on_chunk: impl FnMut(Chunk),
    ) -> Vec<ThreadTotals> {
        let total_count = prefix_sums.len() - 1;
        let mut threads = vec![ThreadTotals::default(); self.thread_count];
        // Min-heap of `(time bits, thread)`. Non-negative floats order like their bit patterns.
        let mut requests: BinaryHeap<_> =
            (0..self.thread_count).map(|thread| Reverse((0, thread))).collect();
        let mut next_iteration = 0;
        let mut counter_release_time = 0.0;
        let mut counter_owner = 0;
        let mut chunk_index = 0;
        while next_iteration < total_count
            && let Some(mut earliest_request) = requests.peek_mut()
        {
            let Reverse((_, requesting_thread)) = *earliest_request;
            let thread = if clause.kind == ScheduleKind::Static {
                chunk_index % self.thread_count
            } else {
                requesting_thread
            };
            let remaining_count = total_count - next_iteration;
            let size = self.compute_chunk_size(clause, chunk_index, remaining_count, total_count);
            let iterations = next_iteration..next_iteration + size;
            let work = prefix_sums[iterations.end] - prefix_sums[iterations.start];
            let totals = &mut threads[thread];
            let request_time = totals.end;
            let mut start = request_time;
            if clause.kind != ScheduleKind::Static {
                let has_moved = std::mem::replace(&mut counter_owner, thread) != thread;
                let contention = if has_moved { self.contention_ns } else { 0.0 };
                counter_release_time = request_time.max(counter_release_time) + contention;
                start = counter_release_time + self.handout_ns;
                *earliest_request = Reverse(((start + work).to_bits(), thread));
            }
            totals.work += work;
            totals.handout = totals.handout + start - request_time;
            totals.end = start + work;
            totals.chunk_count += 1;
            totals.iteration_count += size as u64;
            next_iteration = iterations.end;
            chunk_index += 1;
            on_chunk(Chunk { thread, iterations, request_time, start, end: totals.end });
        }
        threads
    }
}

/// Returns the time at which the last thread reaches the barrier.
pub fn compute_duration(threads: &[ThreadTotals]) -> f64 {
    threads.iter().map(|thread| thread.end).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn run_loop_covers_each_iteration_once_and_respects_lower_bounds(
            costs in prop::collection::vec(0..500u32, 1..300),
            thread_count in 1..12usize,
            chunk_size in 0..40usize,
            kind in prop::sample::select(&ScheduleKind::ALL[..]),
            runtime in prop::sample::select(&[Runtime::Libgomp, Runtime::Libomp][..]),
        ) {
            let mut prefix_sums = vec![0.0];
            for (index, &cost) in costs.iter().enumerate() {
                prefix_sums.push(prefix_sums[index] + f64::from(cost));
            }
            let team = Team { thread_count, runtime, handout_ns: 3.0, contention_ns: 20.0 };
            let clause = Clause { kind, chunk_size };
            let mut chunks = Vec::new();
            let threads = team.run_loop(clause, &prefix_sums, |chunk| chunks.push(chunk));

            let iterations = chunks.iter().flat_map(|chunk| chunk.iterations.clone());
            prop_assert!(iterations.eq(0..costs.len()));
            for thread in 0..thread_count {
                let times = chunks
                    .iter()
                    .filter(|chunk| chunk.thread == thread)
                    .flat_map(|chunk| [chunk.request_time, chunk.start, chunk.end]);
                prop_assert!(times.is_sorted());
            }
            let total_work = prefix_sums[costs.len()];
            let max_cost = f64::from(*costs.iter().max().unwrap());
            let lower_bound = max_cost.max(total_work / thread_count as f64);
            prop_assert_eq!(threads.iter().map(|thread| thread.work).sum::<f64>(), total_work);
            prop_assert!(compute_duration(&threads) >= lower_bound);
        }
    }

    #[test]
    fn counter_contention_bounds_duration_of_small_chunks() {
        let prefix_sums = Vec::from_iter((0..=1000).map(f64::from));
        let clause = Clause { kind: ScheduleKind::Dynamic, chunk_size: 1 };
        for thread_count in [4, 64] {
            let team = Team {
                thread_count,
                runtime: Runtime::Libgomp,
                handout_ns: 5.0,
                contention_ns: 50.0,
            };
            let duration = compute_duration(&team.run_loop(clause, &prefix_sums, drop));
            assert_eq!(duration, 999.0 * 50.0 + 6.0);
        }
    }
}
