//! Selects and orders the findings of a comparison.

mod advice;
mod causes;
mod caveats;
mod pair;
mod times;

pub use pair::RunPair;

use crate::events::CYCLES;
use runlens_plugin_api::{Bearing, Explanation, METRICS_PANEL};

/// A time difference counts as explained if additional instructions account for this fraction of it.
const MIN_EXPLAINING_WORK_FRACTION: f64 = 0.5;

/// Returns the findings, the most important first. `normalization` describes the divisor of the
/// counts in the comparison's table.
pub fn build_findings(pair: &RunPair, normalization: Option<&str>) -> Vec<Explanation> {
    if let Some(text) = caveats::describe_incomparable_runs(pair) {
        return vec![create_note(text)];
    }
    // The engine lists the changes of such runs.
    if caveats::has_only_metrics(pair) {
        return Vec::new();
    }
    // The faster run may use more CPU time. If no time differs, either run may have more events.
    let reversed_pair = pair.to_reversed();
    let mut directions = vec![pair];
    if pair.time_delta.is_none() || reversed_pair.time_delta.is_some() {
        directions.push(&reversed_pair);
    }
    let mut causes = Vec::new();
    for &direction in &directions {
        let direction_causes = causes::select_significant_causes(direction);
        causes.extend(direction_causes.into_iter().map(|cause| (direction, cause)));
    }
    let mut findings = explain_time(&directions, &causes);

    let reported_events: Vec<_> =
        causes.iter().flat_map(|(_, cause)| &cause.events).map(|delta| delta.name).collect();
    let other_increases: Vec<_> = directions
        .iter()
        .filter_map(|direction| causes::describe_other_increases(direction, &reported_events))
        .collect();
    if causes.is_empty() && other_increases.is_empty() && pair.time_delta.is_none() {
        let text = if pair.is_noise_known() {
            "No event differs by more than noise and work account for."
        } else {
            "No event stands out."
        };
        findings.push(create_note(text.into()));
    }
    for text in other_increases {
        findings.push(create_linked_finding(Bearing::Remark, "", text));
    }
    findings.extend(caveats::list_caveats(pair, normalization).into_iter().map(create_note));
    findings
}

/// Returns the causes and effects of the time difference, followed by advice if it is unexplained.
/// `directions` has the pair with the faster run first, optionally followed by its reverse.
fn explain_time(directions: &[&RunPair], causes: &[(&RunPair, pair::Cause)]) -> Vec<Explanation> {
    let pair = directions[0];
    let work_fraction = pair.time_delta.map_or(0.0, |delta| {
        (pair.compute_work_ratio() - 1.0) / (delta.values[1] / delta.values[0] - 1.0)
    });
    let off_cpu_text = times::describe_off_cpu_time(pair);
    let is_off_cpu = off_cpu_text.is_some();
    let clock_rate = times::describe_lower_clock_rate(pair);
    let has_cause = causes.first().is_some_and(|(direction, _)| direction.sign == pair.sign);
    let is_unexplained =
        !has_cause && work_fraction < MIN_EXPLAINING_WORK_FRACTION && clock_rate.is_none();
    let unexplained_delta = if is_unexplained { pair.time_delta } else { None };

    // Off-CPU time and the clock rate outrank every cause except leading context switches.
    let switch_count = causes.iter().take_while(|(_, cause)| cause.is_context_switch()).count();
    let mut cause_findings = causes
        .iter()
        .map(|(direction, cause)| causes::create_cause_finding(direction, cause, is_off_cpu));
    let mut findings: Vec<_> = cause_findings.by_ref().take(switch_count).collect();
    if let Some(text) = off_cpu_text {
        findings.push(create_linked_finding(Bearing::Effect, "time", text));
    }
    if let Some((fraction, text)) = clock_rate {
        let finding = create_linked_finding(Bearing::Cause, CYCLES, text);
        findings.push(finding.accounting_for("a lower clock rate", pair.sign * fraction));
    }
    findings.extend(cause_findings);
    if let Some(delta) = unexplained_delta {
        let text = times::describe_unexplained_time(pair, delta);
        findings.push(create_linked_finding(Bearing::Unexplained, delta.name, text));
    }
    if let Some(text) = times::describe_kernel_time(pair) {
        findings.push(create_linked_finding(Bearing::Effect, "time", text));
    }
    findings.extend(create_work_finding(directions, work_fraction));
    if let Some(text) = directions.iter().copied().find_map(causes::describe_top_down) {
        findings.push(create_linked_finding(Bearing::Effect, "bound", text));
    }
    if is_off_cpu {
        findings.push(Explanation::new(Bearing::Unexplained, advice::OFF_CPU_ADVICE));
    } else if let Some(delta) = unexplained_delta {
        let text = advice::suggest_next_measurement(pair, delta);
        findings.push(Explanation::new(Bearing::Unexplained, text));
    }
    findings
}

/// `work_fraction` is the fraction of the extra time that additional instructions account for.
fn create_work_finding(directions: &[&RunPair], work_fraction: f64) -> Option<Explanation> {
    let pair = directions[0];
    if work_fraction >= causes::MIN_CAUSE_FRACTION
        && let Some(text) = causes::describe_work(pair)
    {
        let finding = create_linked_finding(Bearing::Cause, "instructions", text);
        return Some(
            finding.accounting_for("more instructions", pair.sign * work_fraction.min(1.0)),
        );
    }
    let text = directions.iter().copied().find_map(causes::describe_work)?;
    Some(create_linked_finding(Bearing::Remark, "instructions", text))
}

fn create_note(text: String) -> Explanation {
    Explanation::new(Bearing::Remark, text)
}

/// Returns a finding that links to the rows of the metrics panel that match `subject`.
fn create_linked_finding(bearing: Bearing, subject: &str, text: String) -> Explanation {
    Explanation::new(bearing, text).shown_in(METRICS_PANEL, subject)
}
