//! Metrics that a tool has derived for each interval and scope, and their values for the whole run.

use crate::model::{IndexMap, Interval, Measurement, ToolMetric, round_decimal_sum};

/// Metrics with these units add up over threads.
const SCOPE_ADDITIVE_UNITS: [&str; 7] =
    ["MBytes/s", "GBytes", "MFLOP/s", "MUOPS/s", "GFLOP/s", "J", "W"];
/// Metrics with these units add up over intervals.
const TIME_ADDITIVE_UNITS: [&str; 3] = ["s", "GBytes", "J"];

#[derive(Default)]
struct MetricSum {
    unit: String,
    sum: f64,
    /// Weighted by the length of each interval.
    weighted_sum: f64,
    total_weight: f64,
    value_count: u32,
}

/// A metric's sum over the scopes in one interval.
struct IntervalSum {
    interval: Interval,
    sum: f64,
    /// The number of scopes, or 1 if the metric is additive.
    divisor: u32,
}

#[derive(Default)]
pub struct MetricSeries {
    /// Map from a metric's name and scope to its sum over the intervals.
    sums: IndexMap<(String, String), MetricSum>,
    /// Map from a metric's name to its sum over the scopes in each interval.
    intervals: IndexMap<String, Vec<IntervalSum>>,
}

impl MetricSeries {
    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    pub fn contains(&self, name: &str, scope: &str) -> bool {
        self.sums.contains_key(&(name.into(), scope.into()))
    }

    /// `seconds` is the length of `interval`.
    pub fn add_value(&mut self, metric: ToolMetric, interval: Interval, seconds: f64) {
        let ToolMetric { name, scope, value, unit } = metric;
        if interval.end_seconds.is_some() {
            let is_additive = SCOPE_ADDITIVE_UNITS.contains(&&*unit);
            let series = self.intervals.entry(name.clone()).or_default();
            match series.last_mut() {
                Some(last) if last.interval.index == interval.index => {
                    last.sum += value;
                    last.divisor += u32::from(!is_additive);
                }
                _ => series.push(IntervalSum { interval, sum: value, divisor: 1 }),
            }
        }
        let sum = self.sums.entry((name, scope)).or_default();
        sum.unit = unit;
        sum.sum += value;
        sum.weighted_sum += value * seconds;
        sum.total_weight += seconds;
        sum.value_count += 1;
    }

    pub fn apply_to(self, measurement: &mut Measurement) {
        for ((name, scope), sum) in self.sums {
            let is_sum = sum.value_count == 1 || TIME_ADDITIVE_UNITS.contains(&&*sum.unit);
            let value = if is_sum { sum.sum } else { sum.weighted_sum / sum.total_weight };
            if value.is_finite() {
                let value = round_decimal_sum(value);
                measurement.tool_metrics.push(ToolMetric { name, scope, value, unit: sum.unit });
            }
        }
        for (name, series) in self.intervals {
            let means = series
                .into_iter()
                .map(|IntervalSum { interval, sum, divisor }| (interval, sum / f64::from(divisor)));
            measurement.metric_series.insert(name, means.collect());
        }
    }
}

/// Adds a value for the whole run to each metric that is additive, or that has only one scope.
pub fn add_run_totals(measurement: &mut Measurement) {
    let mut totals = IndexMap::<&str, ToolMetric>::default();
    for metric in &measurement.tool_metrics {
        if measurement.scopes.len() == 1 || SCOPE_ADDITIVE_UNITS.contains(&&*metric.unit) {
            let zero = || ToolMetric { scope: String::new(), value: 0.0, ..metric.clone() };
            totals.entry(&metric.name).or_insert_with(zero).value += metric.value;
        }
    }
    let totals: Vec<_> = totals.into_values().collect();
    measurement.tool_metrics.extend(totals);
}
