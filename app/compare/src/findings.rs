//! The findings of a comparison: the sentences that state and explain its verdict.

use super::headline::{self, Phrase};
use super::regions::find_leading_region;
use super::{
    Change, Comparison, ComparisonFinding, Evidence, NamedRun, Verdict, ranking, schedule,
};
use runlens_plugin_api::{METRICS_PANEL, Number, Severity};
use runlens_run::{Run, params};
use runlens_table::format;

const MAX_LISTED_REGIONS: usize = 5;
const MAX_LISTED_CHANGES: usize = 3;
const MAX_LISTED_PARAMS: usize = 4;
const MAX_LISTED_COUNTS: usize = 2;
/// Minimum relative change of a count that [`describe_count_changes`] reports.
const MIN_COUNT_CHANGE_FRACTION: f64 = 0.1;
/// A finding with at least this weight starts a complete explanation, which replaces the generic
/// list of changed metrics.
const COMPLETE_EXPLANATION_WEIGHT: f64 = 1.0;

/// A row of a plugin's `explanations` table.
#[derive(Clone)]
pub(super) struct WeightedFinding {
    pub weight: f64,
    pub finding: ComparisonFinding,
}

/// Sets `findings`, `cause`, `headline` and `evidence` of `comparison`. `plugin_findings` contains
/// the findings of each plugin analysis.
pub(super) fn write_findings(
    runs: [NamedRun; 2],
    comparison: &mut Comparison,
    plugin_findings: Vec<Vec<WeightedFinding>>,
) {
    let [baseline, candidate] = runs.map(|named_run| named_run.run);
    let schedule_findings = match comparison.estimate.as_ref().and_then(|estimate| estimate.ratio) {
        Some(ratio) if ratio > 0.0 && comparison.verdict.is_different() => {
            schedule::explain_difference(runs, ratio.ln())
        }
        _ => Vec::new(),
    };
    let param_changes = describe_param_changes(baseline, candidate);
    let is_cause_known = param_changes.is_some()
        || [baseline, candidate].iter().all(|run| run.info.exact == Some(true));
    // For a simulation, the metrics are more informative than the schedule, so they are still listed.
    let has_complete_explanation = (!schedule_findings.is_empty() && !is_cause_known)
        || plugin_findings.iter().flatten().any(|row| row.weight >= COMPLETE_EXPLANATION_WEIGHT);

    let mut findings_by_analysis = vec![schedule_findings];
    for rows in plugin_findings {
        findings_by_analysis.push(rows.into_iter().map(|row| row.finding).collect());
    }
    let ranked_findings = ranking::rank_findings(comparison, findings_by_analysis, is_cause_known);
    // The causes apply to the entire run, so they do not belong in a region's headline.
    if find_leading_region(&comparison.regions, comparison.verdict).is_none() {
        comparison.cause = ranking::format_main_cause(comparison, &ranked_findings);
    }

    let mut findings = vec![write_headline(comparison).into()];
    findings.extend(runs.into_iter().filter_map(describe_incomplete_run));
    findings.extend(describe_regions(comparison));
    findings.extend(param_changes.map(ComparisonFinding::from));
    findings.extend(ranked_findings);
    if !has_complete_explanation {
        if baseline.spec.paths != candidate.spec.paths
            || baseline.spec.part_name != candidate.spec.part_name
        {
            findings
                .extend(describe_count_changes(&comparison.changes).map(ComparisonFinding::from));
        }
        findings.extend(describe_metric_changes(comparison));
    }
    let has_repeats = [baseline, candidate].iter().any(|run| run.list_executions().len() > 1);
    if has_repeats && comparison.cause.is_some() {
        findings.push("The causes are those of each run's median repeat.".to_owned().into());
    }
    if let Some(caveat) = get_caveat(comparison) {
        findings.push(caveat.to_owned().into());
    }
    comparison.findings = findings;
}

/// Sets `headline` and `evidence` of `comparison`, and returns the sentence that states its verdict.
fn write_headline(comparison: &mut Comparison) -> String {
    let (phrase, evidence) = match (&comparison.estimate, comparison.verdict) {
        (None, _) => (
            Phrase::from_unknown_verdict("has no duration to compare"),
            "the runs do not both tell how long they took.".into(),
        ),
        (Some(estimate), Verdict::Unknown) => {
            let movement = headline::format_duration_movement(estimate);
            let evidence = if comparison.incomplete {
                format!(
                    "{movement}, but an incomplete run does not show how long the workload takes."
                )
            } else {
                format!("{movement} ({}).", comparison.changes[0].note)
            };
            (Phrase::from_unknown_verdict("has no reliable duration to compare"), evidence)
        }
        (Some(estimate), verdict) => {
            (Phrase::new(estimate, verdict), headline::format_evidence(estimate, verdict))
        }
    };
    let Comparison { base, other, .. } = &*comparison;
    let total = &phrase.predicate;
    let Some(region) = find_leading_region(&comparison.regions, comparison.verdict) else {
        let cause = comparison.cause.as_ref().map_or(String::new(), |cause| format!(" {cause}"));
        let sentence = format!("{other} {total} {} {base}: {evidence}{cause}", phrase.preposition);
        comparison.headline = phrase.predicate;
        comparison.evidence = evidence;
        return sentence;
    };
    let Phrase { predicate, preposition } = Phrase::new(&region.estimate, region.verdict);
    let ending = format!("in {}, but {total} in total", region.name);
    let region_evidence = headline::format_evidence(&region.estimate, region.verdict);
    let evidence = format!("in {}, {region_evidence} In total, {evidence}", region.name);
    let sentence = format!("{other} {predicate} {preposition} {base} {ending}: {evidence}");
    comparison.headline = format!("{predicate} {ending}");
    comparison.evidence = evidence;
    sentence
}

fn describe_incomplete_run(named_run: NamedRun) -> Option<ComparisonFinding> {
    let diagnostics = named_run.run.read_diagnostics();
    let cause =
        diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Incomplete)?;
    let message = cause.message.trim_end_matches('.');
    Some(
        format!(
            "The input of {} is incomplete, and so are its figures: {message}.",
            named_run.name
        )
        .into(),
    )
}

/// Lists the regions that changed most, each with a link that selects it, and the unpaired regions.
fn describe_regions(comparison: &Comparison) -> Vec<ComparisonFinding> {
    let mut regions: Vec<_> = comparison.regions.iter().collect();
    regions.sort_by(|a, b| {
        b.estimate.get_relative_difference().total_cmp(&a.estimate.get_relative_difference())
    });
    let mut findings = Vec::new();
    for region in regions.into_iter().take(MAX_LISTED_REGIONS) {
        let predicate = Phrase::new(&region.estimate, region.verdict).predicate;
        let movement = headline::format_duration_movement(&region.estimate);
        let [baseline_params, candidate_params] = &region.params;
        let settings = candidate_params
            .0
            .iter()
            .map(|(name, value)| format!("{name}={}", params::format_value(value)));
        let selection = if baseline_params == candidate_params && !candidate_params.0.is_empty() {
            format!(" ({})", Vec::from_iter(settings).join(" "))
        } else {
            String::new()
        };
        let text =
            format!("In {}{selection}, {} {predicate}: {movement}.", region.name, comparison.other);
        let evidence = Evidence::Region { params: region.params.clone() };
        findings.push(ComparisonFinding { evidence: Some(evidence), ..text.into() });
    }
    let names = [&comparison.base, &comparison.other];
    for (name, scopes) in names.into_iter().zip(&comparison.unpaired_regions) {
        if !scopes.is_empty() {
            findings.push(format!("Only {name} has {}.", format::abridged(scopes)).into());
        }
    }
    findings
}

/// Lists the most important improvements and regressions among the unscoped metrics, except for
/// the duration.
fn describe_metric_changes(comparison: &Comparison) -> Vec<ComparisonFinding> {
    let is_reportable = |change: &&Change| {
        change.scope.is_empty() && change.better.is_some() && change.is_notable()
    };
    let changes =
        comparison.changes.iter().skip(usize::from(comparison.get_duration_change().is_some()));
    let mut findings = Vec::new();
    for change in changes.filter(is_reportable).take(MAX_LISTED_CHANGES) {
        let text = format!("{}.", format::capitalised(&format_change(change)));
        let evidence =
            Evidence::Panel { id: METRICS_PANEL.into(), subject: Some(change.name.clone()) };
        findings.push(ComparisonFinding { evidence: Some(evidence), ..text.into() });
    }
    findings
}

fn get_caveat(comparison: &Comparison) -> Option<&'static str> {
    let changes = &comparison.changes;
    if changes.iter().all(|change| change.difference.is_none()) {
        Some("The runs have no metric in common.")
    } else if comparison.estimate.is_none()
        && changes.iter().all(|change| change.significant.is_none())
    {
        Some("Noise is unknown, so no change is called significant.")
    } else {
        None
    }
}

fn format_change(change: &Change) -> String {
    let values = [change.base, change.other].map(|value| value.unwrap_or(Number::Int(0)));
    headline::format_movement(&change.name, values, &change.unit)
}

/// Lists the largest changes among the counts that have no `better` direction. Either the input or
/// the code can cause them, so the sentence names no cause.
fn describe_count_changes(changes: &[Change]) -> Option<String> {
    let is_reportable = |change: &&Change| {
        change.unit.is_empty()
            && change.scope.is_empty()
            && change.better.is_none()
            && change.is_notable()
            && change.get_relative_difference() >= MIN_COUNT_CHANGE_FRACTION
    };
    let mut counts: Vec<_> = changes.iter().filter(is_reportable).collect();
    if counts.is_empty() {
        return None;
    }
    counts.sort_by(|a, b| b.get_absolute_difference().total_cmp(&a.get_absolute_difference()));
    let descriptions: Vec<_> =
        counts.into_iter().take(MAX_LISTED_COUNTS).map(format_change).collect();
    Some(format!("The counts differ: {}.", descriptions.join(", and ")))
}

/// Lists the parameters that differ. For two simulations of one trace, they are the cause.
fn describe_param_changes(baseline: &Run, candidate: &Run) -> Option<String> {
    let mut descriptions = Vec::new();
    for (name, baseline_value) in &baseline.values.0 {
        let Some(candidate_value) = candidate.values.0.get(name) else { continue };
        let is_unused =
            [baseline, candidate].iter().all(|run| run.info.unused_params.contains(name));
        let is_cosmetic =
            baseline.declared.iter().any(|param| param.name == *name && param.is_cosmetic);
        if candidate_value == baseline_value || is_unused || is_cosmetic {
            continue;
        }
        let [before, after] = [baseline_value, candidate_value].map(|value| {
            let text = params::format_value(value);
            if text.is_empty() { "none".into() } else { text }
        });
        descriptions.push(format!("{name} {before} → {after}"));
    }
    if descriptions.is_empty() {
        return None;
    }
    let omitted_count = descriptions.len().saturating_sub(MAX_LISTED_PARAMS);
    descriptions.truncate(MAX_LISTED_PARAMS);
    let prefix = if baseline.spec.paths == candidate.spec.paths {
        "Same input, other parameters"
    } else {
        "Parameters differ"
    };
    let suffix =
        if omitted_count > 0 { format!(" and {omitted_count} more") } else { String::new() };
    Some(format!("{prefix}: {}{suffix}.", descriptions.join(", ")))
}
