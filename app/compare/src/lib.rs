//! Compares runs using the shared tables. The first run is the baseline, A; a difference is B − A.

mod change;
mod duration;
mod findings;
mod gate;
mod headline;
mod metric_comparison_table;
mod metric_set;
mod pairing;
mod ranking;
mod ratio_interval;
mod regions;
pub mod report;
mod run_summary_table;
mod schedule;
mod statistics;
mod suite;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use duration::{DurationEstimate, DurationKind};
pub use gate::{GateOutcome, GateResult};
pub use metric_comparison_table::MetricComparisonTable;
pub use metric_set::MetricSet;
pub use pairing::{Group, Pairing};
pub use regions::RegionComparison;
pub use run_summary_table::RunSummaryTable;
pub use schedule::{THREADS_PANEL, compute_cpu_use, compute_thread_changes};
pub use suite::{ComparedGroup, ComparedSuites};

use findings::WeightedFinding;
use rayon::prelude::*;
use runlens_base::redact;
use runlens_plugin_api::{Bearing, Params, TimeRange};
use runlens_run::Run;
use runlens_table::{ChangeDirection, TableSource};
use serde::Serialize;
use std::sync::Arc;

const MAX_CHANGES_FOR_PLUGINS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    /// The difference is too small to matter.
    Same,
    /// The difference matters in size, and noise could explain it.
    Inconclusive,
    /// The runs have no reliable duration in common.
    Unknown,
}

impl Verdict {
    /// Returns `true` if the durations are shown to differ.
    pub fn is_different(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }

    pub fn get_direction(self) -> ChangeDirection {
        match self {
            Self::Slower => ChangeDirection::Worse,
            Self::Faster => ChangeDirection::Better,
            Self::Same | Self::Inconclusive | Self::Unknown => ChangeDirection::Neutral,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ComparisonFinding {
    pub text: String,
    #[serde(serialize_with = "serialize_bearing")]
    pub bearing: Bearing,
    /// A short name for the cause or the location.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    /// The fraction of the difference in duration that the finding explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    #[serde(skip)]
    pub evidence: Option<Evidence>,
}

fn serialize_bearing<S: serde::Serializer>(
    bearing: &Bearing,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(bearing.word())
}

/// The target of a click on a finding.
#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    /// A panel of the comparison, with a value for its filter or its picker.
    Panel { id: String, subject: Option<String> },
    /// A span of the baseline or of the candidate, on that run's time axis.
    Span { is_baseline: bool, track: usize, range: TimeRange },
    /// A region, with the parameter values that select it in the baseline and in the other run.
    Region { params: [Params; 2] },
}

/// The comparison of one candidate run with the baseline.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub base: String,
    pub other: String,
    /// In a comparison of suites, the name that the two runs share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    pub verdict: Verdict,
    #[serde(rename = "duration")]
    pub estimate: Option<DurationEstimate>,
    /// For an inconclusive verdict, the number of repeats of each run that would make it conclusive.
    #[serde(rename = "repeats_needed", skip_serializing_if = "Option::is_none")]
    pub required_repeat_count: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<RegionComparison>,
    /// The scopes of the regions that only the baseline has, and only the other run.
    #[serde(skip)]
    pub unpaired_regions: [Vec<String>; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateResult>,
    /// The verdict and its size, to follow the name of the other run: `is 12.5% faster`.
    #[serde(skip)]
    pub headline: String,
    /// The measurement behind the verdict: `simulated time fell from 8 to 7 ticks`.
    #[serde(skip)]
    pub evidence: String,
    /// The sentence that names the main cause, if one is known.
    #[serde(skip)]
    pub cause: Option<String>,
    /// Whether either run's input is truncated or corrupt, or its workload crashed.
    pub incomplete: bool,
    /// Whether neither run has a duration of any kind.
    #[serde(skip)]
    pub is_untimed: bool,
    /// The first finding states the verdict and the main cause.
    pub findings: Vec<ComparisonFinding>,
    /// In descending order of importance.
    pub changes: Vec<Change>,
}

/// A run with its display name in the comparison.
#[derive(Clone, Copy)]
pub struct NamedRun<'a> {
    pub name: &'a str,
    pub run: &'a Run,
}

/// The results of comparing a group of runs.
pub struct ComparisonResult {
    pub table: Arc<MetricComparisonTable>,
    pub by_run: Arc<RunSummaryTable>,
    /// The tables and panels that plugins have added.
    pub details: Vec<Arc<Run>>,
}

/// The verdicts on a group of runs, before the plugins' analyses have explained them.
pub struct PendingComparison<'a> {
    runs: &'a [NamedRun<'a>],
    comparisons: Vec<Comparison>,
}

impl<'a> PendingComparison<'a> {
    /// Compares the first of `runs` with each other run. `pair` is the name of the runs in their suites, and
    /// `limit_percent` the limit of a gate.
    pub fn new(runs: &'a [NamedRun<'a>], pair: Option<&str>, limit_percent: Option<f64>) -> Self {
        let mut comparisons = compare_with_baseline(runs, limit_percent);
        for comparison in &mut comparisons {
            comparison.pair = pair.map(Into::into);
            comparison.gate = limit_percent.map(|limit| GateResult::new(comparison, limit));
        }
        Self { runs, comparisons }
    }

    pub fn get_comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// Writes the findings. `details` are the results of the plugins' analyses, and `failures` the
    /// messages of those that failed.
    pub fn finish(self, details: Vec<Arc<Run>>, failures: &[String]) -> ComparisonResult {
        let Self { runs, mut comparisons } = self;
        let mut findings_by_analysis: Vec<_> =
            details.iter().map(|analysis| read_explanations(analysis, runs.len())).collect();
        let findings_by_comparison: Vec<Vec<_>> = (1..runs.len())
            .map(|index| {
                findings_by_analysis
                    .iter_mut()
                    .map(|by_run| std::mem::take(&mut by_run[index]))
                    .collect()
            })
            .collect();
        comparisons.par_iter_mut().zip(findings_by_comparison).zip(&runs[1..]).for_each(
            |((comparison, explanations), &named_run)| {
                findings::write_findings([runs[0], named_run], comparison, explanations);
                comparison.findings.extend(failures.iter().cloned().map(ComparisonFinding::from));
                let paths = runlens_run::list_input_paths([&runs[0].run.spec, &named_run.run.spec]);
                for finding in &mut comparison.findings {
                    finding.text = redact::shorten_paths(&finding.text, &paths);
                }
            },
        );
        let table = Arc::new(MetricComparisonTable::new(comparisons));
        ComparisonResult { by_run: Arc::new(RunSummaryTable::new(runs, &table)), table, details }
    }
}

fn compare_with_baseline(runs: &[NamedRun], limit_percent: Option<f64>) -> Vec<Comparison> {
    // A time range has only timeline metrics, so if any run has a range, all runs use them.
    let use_timeline = runs.iter().any(|named_run| named_run.run.spec.range.is_some());
    let metric_sets: Vec<_> =
        runs.par_iter().map(|named_run| MetricSet::from_run(named_run.run, use_timeline)).collect();
    let compare_run = |index: usize| {
        let metrics = change::compare_metrics([&metric_sets[0], &metric_sets[index]]);
        Comparison::new([runs[0], runs[index]], metrics, limit_percent)
    };
    (1..runs.len()).into_par_iter().map(compare_run).collect()
}

/// Returns the findings of one analysis for each run index, in descending order of weight.
fn read_explanations(analysis: &Run, run_count: usize) -> Vec<Vec<WeightedFinding>> {
    let mut rows = analysis.rows("explanations", |table, row| {
        let get_text = |name| table.get(row, name).as_text().map(String::from);
        let finding = ComparisonFinding {
            text: get_text("text").unwrap_or_default(),
            bearing: get_text("bearing")
                .and_then(|word| Bearing::from_word(&word))
                .unwrap_or(Bearing::Remark),
            topic: get_text("topic").unwrap_or_default(),
            share: table.get(row, "share").as_f64(),
            evidence: get_text("panel")
                .map(|id| Evidence::Panel { id, subject: get_text("subject") }),
        };
        let run_index = table.get(row, "input").as_int::<usize>().unwrap_or(0);
        let weight = table.get(row, "weight").as_f64().unwrap_or(0.0);
        (run_index, WeightedFinding { weight, finding })
    });
    rows.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    let mut findings_by_run = vec![Vec::new(); run_count];
    for (run_index, finding) in rows {
        if run_index < run_count {
            findings_by_run[run_index].push(finding);
        }
    }
    findings_by_run
}

impl From<String> for ComparisonFinding {
    fn from(text: String) -> Self {
        Self { text, bearing: Bearing::Remark, topic: String::new(), share: None, evidence: None }
    }
}

impl Comparison {
    /// Decides the verdict. [`PendingComparison::finish`] writes the findings.
    fn new(
        [baseline, candidate]: [NamedRun; 2],
        metrics: change::MetricChanges,
        limit_percent: Option<f64>,
    ) -> Self {
        let change::MetricChanges { mut changes, estimate, duration_sources } = metrics;
        let incomplete = baseline.run.is_incomplete || candidate.run.is_incomplete;
        let mut verdict = Verdict::Unknown;
        let mut regions = Vec::new();
        let mut unpaired_regions = Default::default();
        if let Some((estimate, sources)) = estimate.as_ref().zip(duration_sources) {
            // The duration of an incomplete run is a lower bound, so it can only be proven slower.
            verdict = match estimate.get_verdict(limit_percent) {
                _ if changes[0].is_doubtful => Verdict::Unknown,
                Verdict::Slower if !baseline.run.is_incomplete => Verdict::Slower,
                Verdict::Faster if !candidate.run.is_incomplete => Verdict::Faster,
                _ if incomplete => Verdict::Unknown,
                verdict => verdict,
            };
            changes[0].set_verdict(verdict, estimate);
            if verdict != Verdict::Unknown && !incomplete {
                (regions, unpaired_regions) =
                    regions::compare_regions(sources, estimate, limit_percent);
            }
        }
        let required_repeat_count = match (&estimate, verdict) {
            (Some(estimate), Verdict::Inconclusive) => Some(estimate.estimate_repeat_count(1.0)),
            _ => None,
        };
        Self {
            base: baseline.name.into(),
            other: candidate.name.into(),
            pair: None,
            verdict,
            estimate,
            required_repeat_count,
            regions,
            unpaired_regions,
            gate: None,
            headline: String::new(),
            evidence: String::new(),
            cause: None,
            incomplete,
            is_untimed: [baseline, candidate]
                .iter()
                .all(|named_run| named_run.run.info.duration_metric.is_none()),
            findings: Vec::new(),
            changes,
        }
    }

    /// Returns the estimate behind the verdict, or `None` if the verdict is unknown.
    pub fn get_reliable_estimate(&self) -> Option<&DurationEstimate> {
        if self.verdict == Verdict::Unknown { None } else { self.estimate.as_ref() }
    }

    /// Returns the verdict that the headline begins with: a region's if one differs from the total.
    pub fn get_leading_verdict(&self) -> Verdict {
        regions::find_leading_region(&self.regions, self.verdict)
            .map_or(self.verdict, |region| region.verdict)
    }

    /// Returns the change of the duration, or `None` if the verdict is unknown.
    pub fn get_duration_change(&self) -> Option<&Change> {
        if self.verdict == Verdict::Unknown { None } else { self.changes.first() }
    }

    /// Returns the changes of the metrics that `plugin_id` has read, as input for its analyses.
    pub fn list_plugin_changes(&self, plugin_id: &str) -> Vec<runlens_plugin_api::Change> {
        self.changes
            .iter()
            .filter(|change| change.source.is_empty() || change.source == plugin_id)
            .take(MAX_CHANGES_FOR_PLUGINS)
            .map(Change::to_plugin_change)
            .collect()
    }
}
