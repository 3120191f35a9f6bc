//! Explains differences between compared runs by events that the timeline does not show.

use crate::analysis::{critical_path, tmfxml};
use crate::import::{CPU_TIME_METRIC, PAGE_FAULTS_METRIC};
use runlens_plugin_api::figures::{rough, short};
use runlens_plugin_api::{
    Analysis, Bearing, Change, Explanation, Input, Job, METRICS_PANEL, Result,
};

pub const NAME: &str = "explain-traces";

/// Typical duration of a minor page fault during tracing.
const PAGE_FAULT_NS: f64 = 1500.0;
/// Minimum fraction of a change that an explanation must account for.
const MIN_EXPLAINED_FRACTION: f64 = 0.15;
/// Maximum number of scopes that are reported for one metric.
const MAX_SCOPE_COUNT: usize = 2;

pub fn create_analysis() -> Analysis {
    Analysis::new(NAME, "Explaining the traces").automatic().comparing().reading(&["cpu_usage"])
}

/// Compares each of `inputs` with the first, which is the baseline.
pub fn run_analysis(job: &mut Job, inputs: &[Input]) -> Result<()> {
    for (index, input) in inputs.iter().enumerate().skip(1) {
        let mut explanations = Vec::from_iter(explain_page_faults(input));
        explanations.extend(explain_critical_path(input));
        explanations.extend(explain_segments(input));
        for explanation in Explanation::account(index, explanations) {
            job.add(explanation)?;
        }
    }
    Ok(())
}

/// Returns the baseline and candidate values of the unscoped `metric`, if its change is notable.
fn find_total_change(input: &Input, metric: &str) -> Option<(f64, f64)> {
    let change = input
        .changes
        .iter()
        .find(|change| change.name == metric && change.scope.is_empty() && change.is_notable)?;
    change.values[0].zip(change.values[1])
}

/// Returns the largest notable changes of `metric` within scopes, in descending order of magnitude.
fn find_largest_scoped_changes<'a>(input: &'a Input, metric: &str) -> Vec<&'a Change> {
    let mut changes: Vec<_> = input
        .changes
        .iter()
        .filter(|change| change.name == metric && !change.scope.is_empty() && change.is_notable)
        .collect();
    changes.sort_by(|left, right| get_delta(right).abs().total_cmp(&get_delta(left).abs()));
    changes.truncate(MAX_SCOPE_COUNT);
    changes
}

fn get_delta(change: &Change) -> f64 {
    change.values[1].unwrap_or(0.0) - change.values[0].unwrap_or(0.0)
}

fn format_change(change: &Change) -> String {
    let [baseline, candidate] = change.values.map(|value| rough(value.unwrap_or(0.0), "ns"));
    format!("{candidate} against {baseline}")
}

fn explain_page_faults(input: &Input) -> Option<Explanation> {
    let (baseline_faults, candidate_faults) = find_total_change(input, PAGE_FAULTS_METRIC)?;
    let (baseline_time, candidate_time) = find_total_change(input, CPU_TIME_METRIC)?;
    let time_delta = candidate_time - baseline_time;
    let fraction = ((candidate_faults - baseline_faults) * PAGE_FAULT_NS / time_delta).min(1.0);
    if fraction < MIN_EXPLAINED_FRACTION {
        return None;
    }
    let text = format!(
        "{} has {} page faults against {}. At a typical {} each, that would be {:.0}% of the change in CPU time.",
        input.name,
        short(candidate_faults, ""),
        short(baseline_faults, ""),
        rough(PAGE_FAULT_NS, "ns"),
        100.0 * fraction
    );
    let explanation = Explanation::new(Bearing::Cause, text)
        .accounting_for(PAGE_FAULTS_METRIC, fraction.copysign(time_delta))
        .shown_in(METRICS_PANEL, PAGE_FAULTS_METRIC);
    Some(explanation)
}

fn explain_critical_path(input: &Input) -> Vec<Explanation> {
    let Some((baseline, candidate)) = find_total_change(input, critical_path::METRIC) else {
        return Vec::new();
    };
    let mut explanations = Vec::new();
    for change in find_largest_scoped_changes(input, critical_path::METRIC) {
        let delta = get_delta(change);
        let fraction = (delta / (candidate - baseline)).min(1.0);
        if fraction < MIN_EXPLAINED_FRACTION {
            continue;
        }
        let text = format!(
            "On the critical path of {}, \"{}\" takes {}. That is {:.0}% of the change in the path's length.",
            input.name,
            change.scope,
            format_change(change),
            100.0 * fraction
        );
        explanations.push(
            Explanation::new(Bearing::Place, text)
                .accounting_for(&change.scope, fraction.copysign(delta))
                .shown_in(METRICS_PANEL, critical_path::METRIC),
        );
    }
    explanations
}

fn explain_segments(input: &Input) -> Vec<Explanation> {
    let mut explanations = Vec::new();
    for change in find_largest_scoped_changes(input, tmfxml::SEGMENT_TIME) {
        let text = format!(
            "In {}, the segments \"{}\" take {}.",
            input.name,
            change.scope,
            format_change(change)
        );
        explanations
            .push(Explanation::new(Bearing::Remark, text).shown_in(METRICS_PANEL, &change.scope));
    }
    explanations
}
