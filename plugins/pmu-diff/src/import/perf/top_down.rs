//! The top-down metrics that perf prints beside or below its rows. A hybrid CPU has one set for each
//! core type.

use crate::events::{self, CYCLES};
use crate::model::{IndexMap, Measurement, Target, ToolMetric};
use runlens_plugin_common::numbers::parse_float;
use std::ops::Range;

/// The maximum number of metrics in one execution. Top-down has about 150 metrics.
const MAX_METRIC_COUNT: usize = 1000;

struct TopDownMetric {
    name: String,
    value: f64,
    /// The core PMU that labels its group.
    pmu: Option<&'static str>,
    running_pct: Option<f64>,
}

#[derive(Default)]
pub struct TopDownMetrics {
    metrics: Vec<TopDownMetric>,
    /// The index of the first metric whose running percentage, which ends its group, is not yet known.
    group_start: usize,
}

impl TopDownMetrics {
    /// `row_running_pct` is that of the last row of `-x` or `-j`, which starts the group in those forms.
    pub fn add_line(&mut self, line: &str, row_running_pct: Option<f64>) {
        let Some((name, value, value_range)) = parse_metric(line) else {
            self.group_start = self.metrics.len();
            return;
        };
        if self.metrics.len() >= MAX_METRIC_COUNT {
            return;
        }
        let label =
            ["cpu_core", "cpu_atom", "cpu_lowpower"].into_iter().find(|pmu| line.contains(pmu));
        let is_repeated = self.metrics[self.group_start..].iter().any(|metric| metric.name == name);
        if label.is_some() || is_repeated {
            self.group_start = self.metrics.len();
        }
        let previous_pmu = self.metrics.last().and_then(|metric| metric.pmu).filter(|pmu| {
            !self.metrics.iter().any(|metric| metric.name == name && metric.pmu == Some(pmu))
        });
        let pmu = label.or(previous_pmu);
        self.metrics.push(TopDownMetric { name: name.into(), value, pmu, running_pct: None });
        let running_pct = if line.contains(" # ") {
            parse_trailing_percent(line)
        } else {
            parse_percent_field(&line[..value_range.start]).or(row_running_pct)
        };
        if running_pct.is_some() {
            for metric in &mut self.metrics[self.group_start..] {
                metric.running_pct = running_pct;
            }
            self.group_start = self.metrics.len();
        }
    }

    /// Adds each metric to `measurement`, as the mean over the core types weighted by their use.
    pub fn apply_to(&self, measurement: &mut Measurement) {
        let mut metrics_by_name = IndexMap::<&str, Vec<&TopDownMetric>>::default();
        for metric in &self.metrics {
            metrics_by_name.entry(&metric.name).or_default().push(metric);
        }
        for (name, metrics) in metrics_by_name {
            let weights = compute_weights(&metrics, measurement);
            let total_weight: f64 = weights.iter().sum();
            let value = if metrics.len() > 1 && total_weight > 0.0 {
                let products =
                    metrics.iter().zip(weights).map(|(metric, weight)| metric.value * weight);
                (products.sum::<f64>() / total_weight * 100.0).round() / 100.0
            } else {
                metrics[0].value
            };
            let scope = String::new();
            measurement.tool_metrics.push(ToolMetric {
                name: name.into(),
                scope,
                value,
                unit: "%".into(),
            });
        }
    }
}

/// A task's counter runs only while the task is on that core type. Counters of CPUs always run, so
/// their weight is the cycle count.
fn compute_weights(metrics: &[&TopDownMetric], measurement: &Measurement) -> Vec<f64> {
    if measurement.target == Target::Cpus && metrics.len() > 1 {
        let find_cycles = |(index, metric): (usize, &&TopDownMetric)| {
            let pmu = metric.pmu.unwrap_or(if index == 0 { "cpu_core" } else { "cpu_atom" });
            let (_, counts) = measurement.events.iter().find(|(name, _)| {
                name.starts_with(pmu) && events::classify_event(name).topic == CYCLES
            })?;
            Some(counts.compute_total()?.as_f64())
        };
        if let Some(cycle_counts) = metrics.iter().enumerate().map(find_cycles).collect() {
            return cycle_counts;
        }
    }
    metrics.iter().map(|metric| metric.running_pct.unwrap_or(100.0)).collect()
}

/// Parses `66.1 %  tma_backend_bound` in any output form. Also returns the position of the value.
fn parse_metric(line: &str) -> Option<(&str, f64, Range<usize>)> {
    let name_start = line.contains("tma_").then(|| line.find("tma_"))??;
    let name = line[name_start..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let before = line[..name_start].trim_end().strip_suffix('%')?;
    let before = before.strip_suffix(r#""metric-unit" : ""#).unwrap_or(before);
    let before = before.trim_end_matches([' ', '"', ',', ';', '\t', '|', ':']);
    let token_start =
        before.trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c)).len();
    let field_start = before.rfind(',').map_or(token_start, |index| token_start.max(index + 1));
    [token_start, field_start].into_iter().find_map(|start| {
        let sign = if before[..start].ends_with('-') { -1.0 } else { 1.0 };
        Some((name, sign * parse_float(&before[start..])?, start..before.len()))
    })
}

/// Parses the `(99.50%)` that ends a line of the readable form.
fn parse_trailing_percent(line: &str) -> Option<f64> {
    parse_float(line.trim_end().strip_suffix("%)")?.rsplit_once('(')?.1)
}

/// Parses the running percentage in the text of `-x` or `-j` that precedes a metric's value.
fn parse_percent_field(text: &str) -> Option<f64> {
    if let Some((_, rest)) = text.split_once(r#""pcnt-running" :"#) {
        return parse_float(rest.split(", ").next()?);
    }
    let separator = text.chars().next_back()?;
    let field = text.rsplit(separator).nth(1)?;
    parse_float(field).filter(|_| field.contains(['.', ',']))
}
