//! The CI gate: whether a run is slower than its baseline by more than a limit.

use super::duration::{DurationEstimate, MIN_MEASURABLE_FRACTION};
use super::{Comparison, Verdict, headline};
use serde::Serialize;

/// In ascending order of severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Passed,
    /// The estimate is past the limit, but noise could explain that.
    Inconclusive,
    /// A run is incomplete, so its duration proves nothing.
    Incomplete,
    /// The runs have no reliable duration in common.
    NoDuration,
    /// The limit is passed beyond noise.
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GateResult {
    pub outcome: GateOutcome,
    pub limit_percent: f64,
    /// Why the gate did not pass. Empty if it passed.
    pub reason: String,
}

impl GateResult {
    /// Checks the whole run and each region. The most severe outcome decides.
    pub(super) fn new(comparison: &Comparison, limit_percent: f64) -> Self {
        let Comparison { base, other, .. } = comparison;
        let create_result = |outcome, reason| Self { outcome, limit_percent, reason };
        if comparison.incomplete {
            let reason = format!("{other} cannot be checked against {base}: a run is incomplete");
            return create_result(GateOutcome::Incomplete, reason);
        }
        let Some(total) = comparison.get_reliable_estimate() else {
            let reason = format!(
                "--fail-if-slower cannot judge {other}: no duration to go by. It and {base} must both record an elapsed time or a CPU time"
            );
            return create_result(GateOutcome::NoDuration, reason);
        };
        let regions = comparison.regions.iter().map(|region| (&*region.name, &region.estimate));
        let mut result = create_result(GateOutcome::Passed, String::new());
        for (region_name, estimate) in [("", total)].into_iter().chain(regions) {
            let outcome = check_limit(estimate, limit_percent);
            if outcome > result.outcome {
                let location = if region_name.is_empty() {
                    String::new()
                } else {
                    format!(" in {region_name}")
                };
                let subject = format!("more than {limit_percent}% slower than {base}{location}");
                let movement = headline::format_movement_with_ratio(estimate);
                let reason = if outcome == GateOutcome::Failed {
                    format!("{other} is {subject}: {movement}")
                } else {
                    let advice = format_advice(estimate, limit_percent);
                    format!("{other} may be {subject}: {movement}. {advice}")
                };
                result = create_result(outcome, reason);
            }
        }
        result
    }
}

pub(super) fn check_limit(estimate: &DurationEstimate, limit_percent: f64) -> GateOutcome {
    let is_beyond_noise =
        estimate.ratio_interval.is_none_or(|[low, _]| low > 1.0 + limit_percent / 100.0);
    if !estimate.exceeds_limit(limit_percent) {
        GateOutcome::Passed
    } else if is_beyond_noise && estimate.get_verdict(None) == Verdict::Slower {
        GateOutcome::Failed
    } else {
        GateOutcome::Inconclusive
    }
}

fn format_advice(estimate: &DurationEstimate, limit_percent: f64) -> String {
    if estimate.get_relative_difference() < MIN_MEASURABLE_FRACTION {
        return "Drift can explain a change under 1% at any number of repeats, so raise the limit."
            .into();
    }
    let repeat_count = estimate.estimate_repeat_count(1.0 + limit_percent / 100.0);
    format!("Noise could explain the excess. {}", headline::format_repeat_advice(repeat_count))
}
