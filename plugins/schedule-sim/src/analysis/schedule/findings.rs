//! The findings of a schedule.

use super::names::format_core_name;
use crate::simulator::stats::compute_percent;
use crate::simulator::{Outcome, Simulation};
use runlens_plugin_api::{Diagnostic, Finding, Job, Result, Severity, TimeRange};

/// Minimum percentage of the run for which a single-threaded tail is reported.
const MIN_TAIL_PERCENT: f64 = 10.0;
/// Minimum ratio between two cores' instruction counts that is reported as an imbalance.
const MIN_IMBALANCE_RATIO: f64 = 1.25;

pub fn write_findings(
    job: &mut Job,
    simulation: &Simulation,
    outcome: &Outcome,
    traced_instructions: u64,
) -> Result<()> {
    let dropped_instructions =
        traced_instructions - outcome.sum_thread_ticks(|thread| thread.running);
    if dropped_instructions > 0 && simulation.options.sched_exit_if_fraction_inputs_left > 0.0 {
        let message = format!(
            "the early exit dropped {dropped_instructions} of {traced_instructions} instructions. \
             Set sched_exit_if_fraction_inputs_left=0 to run every thread to its end."
        );
        job.add(Diagnostic::new(Severity::Warning, message))?;
    }
    job.declare::<Finding>()?;
    let findings = [
        describe_last_thread(simulation, outcome),
        describe_serial_tail(simulation, outcome),
        describe_core_load(simulation, outcome),
    ];
    findings.into_iter().flatten().try_for_each(|finding| job.add(finding))
}

/// Returns the time breakdown of the thread that ends last.
fn describe_last_thread(simulation: &Simulation, outcome: &Outcome) -> Option<Finding> {
    let (thread, totals) =
        simulation.threads.iter().zip(&outcome.threads).max_by_key(|(_, totals)| totals.end)?;
    let lifetime = totals.running + totals.ready + totals.blocked;
    if lifetime == 0 {
        return None;
    }
    let text = format!(
        "{} ends last. It runs {:.0}% of its time, waits for a core {:.0}% and is blocked {:.0}%.",
        thread.format_name(),
        compute_percent(totals.running, lifetime),
        compute_percent(totals.ready, lifetime),
        compute_percent(totals.blocked, lifetime),
    );
    Some(Finding { panel: Some("threads".into()), ..Finding::new(text, 0.9) })
}

/// Returns a finding if a single thread remains for a long interval at the end of the run.
fn describe_serial_tail(simulation: &Simulation, outcome: &Outcome) -> Option<Finding> {
    let mut thread_ends: Vec<_> =
        outcome.threads.iter().map(|thread| thread.end).zip(&simulation.threads).collect();
    thread_ends.sort_by_key(|(end, _)| *end);
    let [.., (tail_start, _), (end, last_thread)] = thread_ends[..] else { return None };
    let percent = compute_percent(end - tail_start, end);
    if percent < MIN_TAIL_PERCENT {
        return None;
    }
    let text = format!(
        "For the last {percent:.0}% of the run, only {} is left.",
        last_thread.format_name()
    );
    let range = Some(TimeRange::new(tail_start as i64, end as i64));
    Some(Finding { range, ..Finding::new(text, 0.7) })
}

fn describe_core_load(simulation: &Simulation, outcome: &Outcome) -> Option<Finding> {
    let instruction_counts = outcome.cores.iter().map(|core| core.counts.instructions);
    let loads = instruction_counts.clone().zip(&simulation.core_ids);
    let (min_count, &idlest_id) = loads.clone().min()?;
    let (max_count, &busiest_id) = loads.max()?;
    if max_count == 0 {
        return None;
    }
    let idlest = format_core_name(idlest_id);
    let mut text = format!("Core utilisation is {:.0}%.", outcome.compute_utilisation());
    if min_count == 0 {
        text += &match instruction_counts.filter(|&count| count == 0).count() {
            1 => format!(" {idlest} runs nothing."),
            unused_count => format!(" {unused_count} of them run nothing."),
        };
    } else if max_count as f64 >= MIN_IMBALANCE_RATIO * min_count as f64 {
        let busiest = format_core_name(busiest_id);
        let ratio = max_count as f64 / min_count as f64;
        text += &format!(" {busiest} runs {ratio:.1} times as many instructions as {idlest}.");
    }
    Some(Finding { panel: Some("cores".into()), ..Finding::new(text, 0.6) })
}
