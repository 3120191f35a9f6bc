//! The metrics and findings of a loop.

use super::tables::{SCHEDULES_TABLE, round_to_ns};
use super::trials::Trial;
use runlens_plugin_api::figures::{rough, short};
use runlens_plugin_api::{Better, Finding, Job, Metric, Result};

pub const DURATION_METRIC: &str = "loop time";
const MODEL_LIMITATIONS: &str = "The model leaves out caches, memory bandwidth and the start of \
                                 the team: an iteration costs the same on any thread.";
/// Minimum speedup for which another clause is recommended.
const MIN_SPEEDUP: f64 = 1.01;
/// Prevents a division by zero for a loop that takes no time.
const MIN_DURATION_NS: f64 = 1e-9;

pub fn write_metrics(job: &mut Job, trial: &Trial, iteration_count: usize) -> Result<()> {
    let time_metric =
        |name, time: f64| Metric::new(name, round_to_ns(time), "ns").better(Better::Lower);
    job.add(time_metric(DURATION_METRIC, trial.duration))?;
    job.add(time_metric("work of a thread", trial.breakdown.work))?;
    job.add(time_metric("time of a thread in hand-out", trial.breakdown.handout))?;
    job.add(time_metric("time of a thread at the barrier", trial.breakdown.barrier))?;
    job.add(Metric::new("chunks", trial.chunk_count, ""))?;
    job.add(Metric::new("iterations", iteration_count as u64, ""))
}

pub fn write_findings(job: &mut Job, selected: &Trial, best: &Trial) -> Result<()> {
    job.add(Finding::new(describe_breakdown(selected), 1.0))?;
    let recommendation = Finding::new(describe_best_clause(selected, best), 0.9);
    job.add(Finding { panel: Some(SCHEDULES_TABLE.into()), ..recommendation })?;
    job.add(Finding::new(MODEL_LIMITATIONS, 0.1))
}

fn describe_breakdown(trial: &Trial) -> String {
    let format_percent = |time: f64| short(100.0 * time / trial.duration.max(MIN_DURATION_NS), "%");
    format!(
        "With schedule({}) the loop takes {}: {} is work, {} hand-out, and {} waiting at the \
         barrier.",
        trial.clause,
        rough(trial.duration, "ns"),
        format_percent(trial.breakdown.work),
        format_percent(trial.breakdown.handout),
        format_percent(trial.breakdown.barrier),
    )
}

fn describe_best_clause(selected: &Trial, best: &Trial) -> String {
    let speedup = selected.duration / best.duration.max(MIN_DURATION_NS);
    if speedup < MIN_SPEEDUP {
        return "No schedule that was tried is 1% faster.".into();
    }
    format!(
        "The best schedule is {}: it takes {}, which is {speedup:.2} times as fast.",
        best.clause,
        rough(best.duration, "ns")
    )
}
