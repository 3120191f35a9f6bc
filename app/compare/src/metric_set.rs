//! The metrics of a run, aggregated over its repeats.

use super::duration::DurationSample;
use super::schedule;
use super::statistics::{MetricSample, SampleStatistics};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use runlens_plugin_api::{Better, Metric, MetricInfo, Region};
use runlens_run::Run;
use runlens_table::format;
use smol_str::SmolStr;
use std::hash::Hash;

/// The name, scope and unit of a metric.
pub(super) type MetricKey = [SmolStr; 3];

/// The metrics that one plugin has read for a run.
#[derive(Default)]
pub struct MetricSet {
    pub(super) metrics: IndexMap<MetricKey, AggregatedMetric, RandomState>,
    info_by_name: IndexMap<SmolStr, MetricInfo, RandomState>,
    pub(super) is_exact: bool,
    pub(super) plugin_id: String,
    /// The name of the metric that represents the duration of the run.
    pub(super) duration_metric: Option<String>,
    pub(super) duration_roughness: u8,
    pub(super) regions: Vec<Region>,
    /// The value of each repeat of the metrics that can serve as a duration.
    duration_values: IndexMap<MetricKey, Vec<f64>, RandomState>,
}

#[derive(Default)]
pub(super) struct AggregatedMetric {
    pub statistics: SampleStatistics,
    pub better: Option<Better>,
}

/// Looks up `key`, trying `index_hint` before hashing. Most runs list their metrics in the same order.
fn get_with_hint<'a, K: Hash + Eq, V>(
    map: &'a IndexMap<K, V, RandomState>,
    key: &K,
    index_hint: usize,
) -> Option<&'a V> {
    match map.get_index(index_hint) {
        Some((hinted_key, value)) if hinted_key == key => Some(value),
        _ => map.get(key),
    }
}

impl MetricSet {
    /// Returns one set for each part of `run`. If `use_timeline` is `true`, returns a single set
    /// that is computed from the timeline instead.
    pub fn from_run(run: &Run, use_timeline: bool) -> Vec<Self> {
        if use_timeline {
            let metrics = run.get_timeline_slice().map_or(Vec::new(), |slice| {
                schedule::compute_range_metrics(slice, run.get_axis_unit())
            });
            let is_exact = run.info.exact == Some(true);
            return vec![Self::new(
                metrics,
                Vec::new(),
                is_exact,
                runlens_run::RANGE_LENGTH_METRIC,
            )];
        }
        let repeat_parts: Vec<_> =
            run.list_executions().into_iter().flat_map(Run::list_parts).collect();
        run.list_parts().into_iter().map(|part| Self::from_part(part, &repeat_parts)).collect()
    }

    /// Aggregates those of `repeat_parts` that have the same plugin as `part`.
    fn from_part(part: &Run, repeat_parts: &[&Run]) -> Self {
        let mut set = Self {
            is_exact: part.info.exact == Some(true),
            plugin_id: part.spec.plugin.clone(),
            duration_metric: part.info.duration_metric.clone(),
            duration_roughness: part.info.duration_roughness.unwrap_or(0),
            regions: part.info.regions.clone(),
            ..Self::default()
        };
        let mut repeat_count = 0;
        for repeat in repeat_parts.iter().filter(|repeat| repeat.spec.plugin == part.spec.plugin) {
            set.add_metrics(repeat.read_metrics(), repeat.read_metric_info());
            repeat_count += 1;
        }
        if repeat_count > 1 {
            set.pad_with_zeros(repeat_count);
        }
        set
    }

    pub(super) fn new(
        metrics: Vec<Metric>,
        infos: Vec<MetricInfo>,
        is_exact: bool,
        duration_metric: &str,
    ) -> Self {
        let mut set =
            Self { is_exact, duration_metric: Some(duration_metric.into()), ..Self::default() };
        set.add_metrics(metrics, infos);
        set
    }

    fn add_metrics(&mut self, metrics: Vec<Metric>, infos: Vec<MetricInfo>) {
        self.info_by_name.extend(infos.into_iter().map(|info| (SmolStr::new(&info.name), info)));
        self.metrics.reserve(metrics.len().saturating_sub(self.metrics.len()));
        for metric in metrics {
            let key = [&metric.name, &metric.scope, &metric.unit].map(SmolStr::new);
            let is_duration = self.duration_metric.as_ref() == Some(&metric.name)
                || (metric.scope.is_empty() && format::nanoseconds(&metric.unit).is_some());
            if is_duration
                && let Some(value) = metric.value.filter(|value| value.as_f64().is_finite())
            {
                self.duration_values.entry(key.clone()).or_default().push(value.as_f64());
            }
            let aggregate = self.metrics.entry(key).or_default();
            aggregate.statistics.add(&metric);
            aggregate.better = metric.better;
        }
    }

    /// Adds zeros to each metric with `is_zero_if_absent` until it has `repeat_count` values.
    fn pad_with_zeros(&mut self, repeat_count: usize) {
        for ([name, ..], AggregatedMetric { statistics, .. }) in &mut self.metrics {
            if self.info_by_name.get(name).is_some_and(|info| info.is_zero_if_absent) {
                for _ in statistics.repeat_count as usize..repeat_count {
                    statistics.add(&Metric::new("", 0.0, ""));
                }
            }
        }
    }

    /// Returns the mean of each metric that has no scope.
    pub fn iter_totals(&self) -> impl Iterator<Item = Metric> {
        let unscoped = self.metrics.iter().filter(|([_, scope, _], _)| scope.is_empty());
        unscoped.map(|([name, _, unit], aggregate)| Metric {
            value: aggregate.statistics.get_mean(),
            better: aggregate.better,
            ..Metric::new(name, 0.0, unit)
        })
    }

    /// `index_hint` is the index of the metric in another run's set.
    pub(super) fn get_metric(
        &self,
        key: &MetricKey,
        index_hint: usize,
    ) -> Option<&AggregatedMetric> {
        get_with_hint(&self.metrics, key, index_hint)
    }

    pub(super) fn get_info(&self, name: &SmolStr, index_hint: usize) -> Option<&MetricInfo> {
        get_with_hint(&self.info_by_name, name, index_hint)
    }

    pub(super) fn get_duration_sample(
        &self,
        name: &str,
        scope: &str,
        unit: &str,
    ) -> Option<DurationSample<'_>> {
        let key = [name, scope, unit].map(SmolStr::new);
        let metric = MetricSample {
            statistics: &self.metrics.get(&key)?.statistics,
            is_exact: self.is_exact,
            stated_repeat_count: self.info_by_name.get(name).and_then(|info| info.repeats),
        };
        Some(DurationSample { values: self.duration_values.get(&key)?, metric })
    }

    /// Returns `true` if the metric `name` has a value without a scope.
    pub(super) fn has_total(&self, name: &str) -> bool {
        self.metrics.iter().any(|([metric_name, scope, _], aggregate)| {
            metric_name == name && scope.is_empty() && aggregate.statistics.repeat_count > 0
        })
    }
}
