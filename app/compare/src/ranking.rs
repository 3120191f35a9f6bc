//! Merges the findings of all analyses into one ranked explanation.

use super::{Comparison, ComparisonFinding, DurationEstimate, Verdict};
use runlens_plugin_api::Bearing;
use runlens_table::format::rough;

/// Minimum fraction of the difference that a cause must explain to be named with the verdict.
const MIN_MAIN_CAUSE_FRACTION: f64 = 0.35;
/// If causes and locations explain a smaller fraction, the remainder is reported as unexplained.
const MIN_EXPLAINED_FRACTION: f64 = 0.7;
/// Score multiplier for `Bearing::Place` findings, so that a cause outranks a location with the same share.
const LOCATION_WEIGHT: f64 = 0.4;

/// Returns the share of a cause or a location, and 0 for any other finding.
fn get_explained_fraction(finding: &ComparisonFinding) -> f64 {
    if finding.bearing <= Bearing::Place { finding.share.unwrap_or(0.0) } else { 0.0 }
}

/// Returns the findings of all analyses in ranked order. A single analysis keeps its order.
///
/// `is_cause_known` is `true` if the difference needs no explanation, such as after a parameter change.
pub(super) fn rank_findings(
    comparison: &Comparison,
    mut findings_by_analysis: Vec<Vec<ComparisonFinding>>,
    is_cause_known: bool,
) -> Vec<ComparisonFinding> {
    findings_by_analysis.retain(|findings| !findings.is_empty());
    for finding in findings_by_analysis.iter_mut().flatten() {
        normalize_share(finding, comparison.verdict);
    }
    // Different analyses explain the same time, so their shares must not be added.
    let explained_fraction = findings_by_analysis
        .iter()
        .map(|findings| findings.iter().map(get_explained_fraction).sum())
        .fold(0.0, f64::max);
    let has_multiple_analyses = findings_by_analysis.len() > 1;
    let mut findings: Vec<_> = findings_by_analysis.into_iter().flatten().collect();
    if has_multiple_analyses {
        findings = sort_by_score(findings);
    }
    // An `Unexplained` finding requests more evidence, which another analysis may already provide.
    let needs_explanation = comparison.verdict.is_different() || comparison.estimate.is_none();
    if has_multiple_analyses || !needs_explanation {
        findings.retain(|finding| finding.bearing != Bearing::Unexplained);
    }
    let has_unexplained_finding =
        findings.iter().any(|finding| finding.bearing == Bearing::Unexplained);
    if let Some(estimate) = &comparison.estimate
        && comparison.verdict.is_different()
        && explained_fraction < MIN_EXPLAINED_FRACTION
        && !is_cause_known
        && !has_unexplained_finding
    {
        let index = findings
            .iter()
            .rposition(|finding| finding.bearing < Bearing::Unexplained)
            .map_or(0, |last_index| last_index + 1);
        findings.insert(index, describe_unexplained_remainder(estimate, explained_fraction));
    }
    findings
}

/// Converts a signed share, which is positive for a slowdown, to a fraction in `(0, 1]` of the
/// difference. A cause or a location that does not contribute to `verdict` becomes a remark.
fn normalize_share(finding: &mut ComparisonFinding, verdict: Verdict) {
    let share = match verdict {
        Verdict::Slower => finding.share,
        Verdict::Faster => finding.share.map(|share| -share),
        Verdict::Same | Verdict::Inconclusive | Verdict::Unknown => None,
    };
    finding.share = share.filter(|&share| share > 0.0).map(|share| share.min(1.0));
    if finding.bearing <= Bearing::Place && finding.share.is_none() {
        finding.bearing = Bearing::Remark;
    }
}

fn sort_by_score(findings: Vec<ComparisonFinding>) -> Vec<ComparisonFinding> {
    let scores: Vec<_> = findings.iter().map(|finding| compute_score(finding, &findings)).collect();
    let mut scored_findings: Vec<_> = scores.into_iter().zip(findings).collect();
    scored_findings.sort_by(|(score_a, a), (score_b, b)| {
        score_b
            .total_cmp(score_a)
            .then(a.bearing.cmp(&b.bearing))
            .then(get_explained_fraction(b).total_cmp(&get_explained_fraction(a)))
    });
    scored_findings.into_iter().map(|(_, finding)| finding).collect()
}

/// Returns the maximum share of the topic of `finding`, plus 25% for each additional finding with
/// that topic in `all_findings`.
fn compute_score(finding: &ComparisonFinding, all_findings: &[ComparisonFinding]) -> f64 {
    if get_explained_fraction(finding) == 0.0 {
        return 0.0;
    }
    let same_topic = all_findings.iter().filter(|other| other.topic == finding.topic);
    let max_fraction = same_topic.clone().map(get_explained_fraction).fold(0.0, f64::max);
    let weight = if finding.bearing == Bearing::Place { LOCATION_WEIGHT } else { 1.0 };
    max_fraction * (0.75 + 0.25 * same_topic.count() as f64) * weight
}

fn describe_unexplained_remainder(
    estimate: &DurationEstimate,
    explained_fraction: f64,
) -> ComparisonFinding {
    let share = 1.0 - explained_fraction;
    let duration = rough(share * estimate.get_difference().abs(), &estimate.unit);
    let text = if explained_fraction > 0.0 {
        format!("About {duration} of the difference is unexplained.")
    } else {
        format!("The difference of {duration} is unexplained by what these runs record.")
    };
    ComparisonFinding { bearing: Bearing::Unexplained, share: Some(share), ..text.into() }
}

/// Returns the sentence that names the main cause after the verdict, if there is a main cause.
pub(super) fn format_main_cause(
    comparison: &Comparison,
    ranked_findings: &[ComparisonFinding],
) -> Option<String> {
    let top = ranked_findings.iter().find(|finding| get_explained_fraction(finding) > 0.0)?;
    let share = ranked_findings
        .iter()
        .filter(|finding| finding.topic == top.topic)
        .map(get_explained_fraction)
        .fold(0.0, f64::max);
    if share < MIN_MAIN_CAUSE_FRACTION {
        return None;
    }
    if top.bearing == Bearing::Cause {
        return Some(if comparison.verdict == Verdict::Faster {
            format!("The main cause is {} in {}.", top.topic, comparison.base)
        } else {
            format!("The main cause is {}.", top.topic)
        });
    }
    // A location is the largest part only if no effect and no unexplained remainder is larger.
    let is_largest =
        ranked_findings.iter().filter_map(|finding| finding.share).all(|other| other <= share);
    (is_largest || share >= 0.5)
        .then(|| format!("The largest part of the difference is in {}.", top.topic))
}
