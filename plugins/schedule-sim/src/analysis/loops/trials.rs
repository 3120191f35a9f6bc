//! Runs a loop under a range of `schedule` clauses.

use super::model::{Clause, ScheduleKind, Team, ThreadTotals, compute_duration};
use rayon::prelude::*;
use runlens_plugin_api::Job;

/// The nanoseconds that a thread spends in each phase of a loop.
#[derive(Clone, Copy)]
pub struct TimeBreakdown {
    pub work: f64,
    pub handout: f64,
    pub barrier: f64,
}

impl TimeBreakdown {
    pub fn new(thread: &ThreadTotals, loop_duration: f64) -> Self {
        Self { work: thread.work, handout: thread.handout, barrier: loop_duration - thread.end }
    }
}

/// The result of running the loop under one clause.
pub struct Trial {
    pub clause: Clause,
    pub duration: f64,
    /// The mean over all threads.
    pub breakdown: TimeBreakdown,
    pub chunk_count: u64,
}

impl Trial {
    pub fn new(clause: Clause, threads: &[ThreadTotals]) -> Self {
        let duration = compute_duration(threads);
        let compute_mean = |get_time: fn(TimeBreakdown) -> f64| {
            let breakdowns = threads.iter().map(|thread| TimeBreakdown::new(thread, duration));
            breakdowns.map(get_time).sum::<f64>() / threads.len() as f64
        };
        let breakdown = TimeBreakdown {
            work: compute_mean(|breakdown| breakdown.work),
            handout: compute_mean(|breakdown| breakdown.handout),
            barrier: compute_mean(|breakdown| breakdown.barrier),
        };
        let chunk_count = threads.iter().map(|thread| thread.chunk_count).sum();
        Self { clause, duration, breakdown, chunk_count }
    }
}

/// Returns at least one trial, sorted by ascending duration.
pub fn run_trials(job: &Job, team: &Team, selected: Clause, prefix_sums: &[f64]) -> Vec<Trial> {
    let iterations_per_thread = (prefix_sums.len() - 1).div_ceil(team.thread_count);
    let host = job.host();
    let run_trial = |clause: Clause| {
        host.progress("Trying other schedules", 0.5);
        Trial::new(clause, &team.run_loop(clause, prefix_sums, drop))
    };
    let clauses = list_clauses(selected, iterations_per_thread);
    let mut trials: Vec<_> = clauses.into_par_iter().map(run_trial).collect();
    trials.sort_by(|a, b| a.duration.total_cmp(&b.duration));
    trials
}

/// Returns plain `static`, each kind with chunk sizes that are powers of 4, and `selected`.
fn list_clauses(selected: Clause, iterations_per_thread: usize) -> Vec<Clause> {
    let sizes = std::iter::successors(Some(1), |size| {
        Some(size * 4).filter(|&next| next < iterations_per_thread)
    });
    let mut clauses = vec![Clause { kind: ScheduleKind::Static, chunk_size: 0 }];
    for kind in ScheduleKind::ALL {
        clauses.extend(sizes.clone().map(|chunk_size| Clause { kind, chunk_size }));
    }
    // `dynamic` and `guided` default to a chunk size of 1, which is already listed.
    if selected.chunk_size != 0 && !clauses.contains(&selected) {
        clauses.push(selected);
    }
    clauses
}
