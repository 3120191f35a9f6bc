//! Pairs the metrics of two runs, tests their differences for significance, and ranks them.

use super::duration::{DurationEstimate, DurationKind, MIN_MEASURABLE_FRACTION, Noise};
use super::metric_set::MetricKey;
use super::statistics::{
    MarginOfErrorCache, MetricSample, SampleStatistics, Uncertainty, compute_holm_limit,
};
use super::{ChangeDirection, MetricSet, Verdict};
use rayon::prelude::*;
use runlens_plugin_api::{Better, Number};
use runlens_table::format;
use serde::Serialize;

/// Minimum relative change that is notable if noise is unknown.
const MIN_NOTABLE_FRACTION: f64 = 0.02;
/// The default noise floor of a count with repeats. Small counts can have zero variance by chance.
const DEFAULT_COUNT_FLOOR: f64 = 100.0;

/// Each family has its own multiple-testing correction, so that thousands of counts do not reduce
/// the power of the tests on times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TestFamily {
    Duration,
    Times,
    Other,
}

/// The family-wise error rates. Together with the 2% of the duration test, their sum is below 5%.
const FAMILY_ALPHAS: [(TestFamily, f64); 2] =
    [(TestFamily::Times, 0.01), (TestFamily::Other, 0.01)];

/// The change of one metric between two runs. A missing value is null, never zero. The difference
/// is then null too, unless the plugin sets `is_zero_if_absent`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub name: String,
    pub scope: String,
    pub unit: String,
    pub base: Option<Number>,
    pub other: Option<Number>,
    pub difference: Option<Number>,
    pub ratio: Option<f64>,
    /// `None` if noise is unknown.
    pub significant: Option<bool>,
    /// The 95% confidence interval of the difference, without multiple-testing correction.
    pub interval: Option<[f64; 2]>,
    /// The p-value, without multiple-testing correction.
    pub p: Option<f64>,
    pub repeats: [u32; 2],
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The ID of the plugin that read the metric. Empty if each run has a single metric set.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(skip)]
    pub better: Option<Better>,
    #[serde(skip)]
    floor: Option<f64>,
    #[serde(skip)]
    pub(super) is_doubtful: bool,
    /// The p-value that decides significance. It is at least `p`.
    #[serde(skip)]
    conservative_p: Option<f64>,
    /// Set for the duration, which is notable if the verdict says that the runs differ.
    #[serde(skip)]
    verdict: Option<Verdict>,
}

/// The metrics of two runs, compared.
pub(super) struct MetricChanges<'a> {
    /// The first is the change of the duration, if there is an `estimate`.
    pub changes: Vec<Change>,
    pub estimate: Option<DurationEstimate>,
    /// The metric set of each run that contains the duration.
    pub duration_sources: Option<[&'a MetricSet; 2]>,
}

/// Compares the metric sets of two runs, paired by plugin. The estimate is based on the reliable
/// duration with the lowest roughness.
pub(super) fn compare_metrics(runs: [&[MetricSet]; 2]) -> MetricChanges<'_> {
    static EMPTY: std::sync::LazyLock<MetricSet> = std::sync::LazyLock::new(MetricSet::default);
    if let [[baseline], [candidate]] = runs {
        return compare_metric_sets([baseline, candidate]);
    }
    let sources =
        indexmap::IndexSet::<_>::from_iter(runs.into_iter().flatten().map(|run| &run.plugin_id));
    let mut results = Vec::new();
    for source in sources {
        let pair =
            runs.map(|run| run.iter().find(|set| set.plugin_id == *source).unwrap_or(&EMPTY));
        let mut result = compare_metric_sets(pair);
        for change in &mut result.changes {
            change.source = source.clone();
        }
        results.push(result);
    }
    results.sort_by_key(|result| match result.duration_sources {
        Some([a, b]) => {
            (result.changes[0].is_doubtful, a.duration_roughness.max(b.duration_roughness))
        }
        None => (true, u8::MAX),
    });
    let estimate = results.first().and_then(|result| result.estimate.clone());
    let duration_sources = results.first().and_then(|result| result.duration_sources);
    let mut ranked: Vec<_> =
        results.into_iter().flat_map(|result| result.changes.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, change)| {
        (*rank > 0, !change.scope.is_empty(), *rank > 0 && !change.is_notable(), *rank)
    });
    let changes = ranked.into_iter().map(|(_, change)| change).collect();
    MetricChanges { changes, estimate, duration_sources }
}

fn compare_metric_sets(runs: [&MetricSet; 2]) -> MetricChanges<'_> {
    // If only one run has an elapsed time, both are compared by CPU time.
    let duration = runs.into_iter().find_map(|run| {
        let name = run
            .duration_metric
            .as_deref()
            .filter(|name| runs.iter().all(|run| run.has_total(name)))?;
        Some((name, DurationKind::from_roughness(run.duration_roughness)))
    });
    let mut changes = compute_changes(runs, duration.map(|(name, _)| name));
    let estimate = duration.zip(changes.first_mut()).and_then(|((name, kind), change)| {
        let [baseline, candidate] = runs.map(|run| run.get_duration_sample(name, "", &change.unit));
        let estimate = DurationEstimate::new(name, &change.unit, kind, [baseline?, candidate?])?;
        if change.name != name || !change.scope.is_empty() {
            return None;
        }
        let floor = change.floor.unwrap_or(0.0);
        let estimate = DurationEstimate { floor, ..estimate };
        let verdict =
            if change.is_doubtful { Verdict::Unknown } else { estimate.get_verdict(None) };
        change.set_verdict(verdict, &estimate);
        Some(estimate)
    });
    MetricChanges { changes, duration_sources: estimate.as_ref().map(|_| runs), estimate }
}

/// Returns the tested changes in ranked order: the duration if both runs have it, then the other
/// unscoped metrics, then the scoped metrics.
fn compute_changes(runs: [&MetricSet; 2], duration: Option<&str>) -> Vec<Change> {
    let candidate_only_keys = runs[1]
        .metrics
        .keys()
        .enumerate()
        .filter(|&(index_hint, key)| runs[0].get_metric(key, index_hint).is_none());
    let keys = Vec::from_iter(runs[0].metrics.keys().enumerate().chain(candidate_only_keys));
    let mut changes: Vec<_> = keys
        .into_par_iter()
        .map_init(MarginOfErrorCache::default, |margin_cache, (index_hint, key)| {
            Change::new(key, index_hint, runs, margin_cache)
        })
        .collect();

    let is_duration = |change: &Change| {
        Some(&*change.name) == duration && change.scope.is_empty() && change.difference.is_some()
    };
    let duration_unit =
        changes.iter().find(|change| is_duration(change)).map(|change| change.unit.clone());
    let get_time_scale = |change: &Change| {
        format::nanoseconds(&change.unit)
            .or((Some(&change.unit) == duration_unit.as_ref()).then_some(1.0))
    };
    let get_family = |change: &Change| match get_time_scale(change) {
        _ if is_duration(change) => TestFamily::Duration,
        Some(_) => TestFamily::Times,
        None => TestFamily::Other,
    };
    for (tested_family, alpha) in FAMILY_ALPHAS {
        let family_changes = changes.iter().filter(|change| get_family(change) == tested_family);
        let limit = compute_holm_limit(
            family_changes.filter_map(|change| change.conservative_p).collect(),
            alpha,
        );
        for change in changes.iter_mut().filter(|change| get_family(change) == tested_family) {
            let is_accepted = |p: f64| limit.is_some_and(|limit| p <= limit);
            change.significant =
                change.conservative_p.map(|p| is_accepted(p) && change.exceeds_floor());
        }
    }

    // Times rank by absolute difference, and other metrics by relative difference.
    changes.par_sort_by_cached_key(|change| {
        let size = match get_time_scale(change) {
            Some(scale) => scale * change.get_absolute_difference(),
            None => change.compute_log_ratio().abs(),
        };
        let is_insignificant =
            size == 0.0 || change.significant == Some(false) || !change.exceeds_floor();
        let order =
            (!is_duration(change), !change.scope.is_empty(), is_insignificant, get_family(change));
        (order, std::cmp::Reverse(size.to_bits()))
    });
    changes
}

fn merge_notes(notes: [&str; 2]) -> String {
    match notes {
        [baseline, candidate] if baseline == candidate => baseline.into(),
        [baseline, ""] => format!("baseline: {baseline}"),
        ["", candidate] => candidate.into(),
        [baseline, candidate] => format!("{candidate}; baseline: {baseline}"),
    }
}

/// Returns the absolute value of `number`, or 0 if it is missing.
fn get_magnitude(number: Option<Number>) -> f64 {
    number.map_or(0.0, |number| number.as_f64().abs())
}

impl Change {
    fn new(
        key: &MetricKey,
        index_hint: usize,
        runs: [&MetricSet; 2],
        margin_cache: &mut MarginOfErrorCache,
    ) -> Self {
        let [name, scope, unit] = key.each_ref().map(|text| String::from(&**text));
        let entries = runs.map(|run| run.get_metric(key, index_hint));
        let infos = runs.map(|run| run.get_info(&key[0], index_hint));
        let is_implicit_zero = [0, 1].map(|side| {
            entries[side].is_none()
                && !scope.is_empty()
                && infos[side].is_some_and(|info| info.is_zero_if_absent)
        });
        let statistics_by_run = [0, 1].map(|side| match entries[side] {
            Some(aggregate) => aggregate.statistics,
            None if is_implicit_zero[side] => SampleStatistics::zero(),
            None => SampleStatistics::default(),
        });

        let [baseline, candidate] = statistics_by_run.map(|statistics| statistics.get_mean());
        let difference = statistics_by_run[1].subtract_mean(&statistics_by_run[0]);

        let is_doubtful = infos.iter().flatten().any(|info| info.is_doubtful);
        let samples = [0, 1].map(|side| MetricSample {
            statistics: &statistics_by_run[side],
            is_exact: runs[side].is_exact,
            stated_repeat_count: infos[side].and_then(|info| info.repeats),
        });
        let test_input = if is_doubtful {
            None
        } else {
            difference.map(Number::as_f64).zip(Uncertainty::from_samples(samples))
        };
        let p = test_input.map(|(difference, uncertainty)| uncertainty.compute_p_value(difference));
        let conservative_p = test_input.and_then(|(difference, uncertainty)| {
            let pooled = uncertainty.raise_to_pooled(samples);
            if pooled == uncertainty { p } else { Some(pooled.compute_p_value(difference)) }
        });
        let floor =
            infos.iter().flatten().filter_map(|info| info.floor).reduce(f64::max).or_else(|| {
                let is_count =
                    unit.is_empty() && statistics_by_run.iter().all(SampleStatistics::is_integer);
                let has_repeats = samples.iter().any(|sample| sample.get_measurement_count() > 1);
                has_repeats.then_some(if is_count { DEFAULT_COUNT_FLOOR } else { 0.0 })
            });

        Self {
            base: if is_implicit_zero[0] { None } else { baseline },
            other: if is_implicit_zero[1] { None } else { candidate },
            difference,
            ratio: baseline
                .zip(candidate)
                .map(|(a, b)| b.as_f64() / a.as_f64())
                .filter(|ratio| ratio.is_finite()),
            significant: None,
            interval: test_input.and_then(|(difference, uncertainty)| {
                margin_cache
                    .get_margin(uncertainty)
                    .map(|margin| [difference - margin, difference + margin])
            }),
            p,
            repeats: statistics_by_run.map(|statistics| statistics.repeat_count),
            group: infos.iter().flatten().next().map_or(String::new(), |info| info.group.clone()),
            note: merge_notes(infos.map(|info| info.map_or("", |info| &info.note))),
            better: entries.iter().find_map(|entry| entry.as_ref()?.better),
            source: String::new(),
            floor,
            is_doubtful,
            conservative_p,
            verdict: None,
            name,
            scope,
            unit,
        }
    }

    /// Returns `true` if there is no floor, or the difference exceeds it and is measurable.
    fn exceeds_floor(&self) -> bool {
        self.floor.is_none_or(|floor| {
            self.get_absolute_difference() > floor
                && self.get_relative_difference() >= MIN_MEASURABLE_FRACTION
        })
    }

    /// Returns 0 if the difference is missing.
    pub(super) fn get_absolute_difference(&self) -> f64 {
        get_magnitude(self.difference)
    }

    /// Returns the absolute difference divided by the larger magnitude: 1 for a change from zero,
    /// and 0 if the difference is missing.
    pub(super) fn get_relative_difference(&self) -> f64 {
        let max_magnitude = get_magnitude(self.base).max(get_magnitude(self.other));
        self.get_absolute_difference() / max_magnitude.max(f64::MIN_POSITIVE)
    }

    /// Returns the natural logarithm of B / A. The floor is added to both values, so that a change
    /// from 0 to a few events is small, and a change from 0 to a million is large.
    pub fn compute_log_ratio(&self) -> f64 {
        let difference = self.get_absolute_difference();
        let min_magnitude = get_magnitude(self.base).min(get_magnitude(self.other));
        let denominator = (min_magnitude + self.floor.unwrap_or(0.0)).max(1e-9 * difference);
        if difference > 0.0 {
            let magnitude = (difference / denominator).ln_1p();
            if self.has_increased() { magnitude } else { -magnitude }
        } else {
            0.0
        }
    }

    /// Returns `true` if the change is significant or, if noise is unknown, exceeds a size threshold.
    pub fn is_notable(&self) -> bool {
        if let Some(verdict) = self.verdict {
            return verdict.is_different();
        }
        let difference = self.get_absolute_difference();
        self.significant.unwrap_or(
            !self.is_doubtful
                && self.exceeds_floor()
                && difference > 0.0
                && difference >= MIN_NOTABLE_FRACTION * get_magnitude(self.base),
        )
    }

    pub(super) fn has_increased(&self) -> bool {
        self.difference.is_some_and(|difference| difference.as_f64() > 0.0)
    }

    pub(super) fn to_plugin_change(&self) -> runlens_plugin_api::Change {
        let mut change = runlens_plugin_api::Change::default();
        change.name = self.name.clone();
        change.scope = self.scope.clone();
        change.values = [self.base, self.other].map(|value| value.map(Number::as_f64));
        change.significant = self.significant;
        change.is_notable = self.is_notable();
        change
    }

    pub fn get_direction(&self) -> ChangeDirection {
        // An outlier can move the mean of a duration against its verdict.
        let has_increased =
            self.verdict.map_or(self.has_increased(), |verdict| verdict == Verdict::Slower);
        match self.better {
            _ if !self.is_notable() => ChangeDirection::Neutral,
            Some(better) if (better == Better::Higher) == has_increased => ChangeDirection::Better,
            Some(_) => ChangeDirection::Worse,
            None => ChangeDirection::Neutral,
        }
    }

    /// Makes the significance of a duration agree with the verdict on `estimate`.
    pub(super) fn set_verdict(&mut self, verdict: Verdict, estimate: &DurationEstimate) {
        let is_tested = estimate.noise != Noise::Unknown && verdict != Verdict::Unknown;
        self.significant = is_tested.then_some(verdict.is_different());
        self.verdict = Some(verdict);
    }
}
