//! One execution of `perf stat` while it is being read.

use super::metric_only::MetricValue;
use super::row::{Row, Value, is_thread_name};
use super::timing::{RowMetric, TimingEvidence};
use super::top_down::TopDownMetrics;
use crate::events;
use crate::import::metric_series::MetricSeries;
use crate::import::source::Source;
use crate::model::{
    Failure, IndexMap, Interval, Measurement, Reading, Target, ToolMetric, intern_name,
    round_decimal_sum,
};
use runlens_plugin_api::{Number, Result};
use runlens_plugin_common::numbers::Figure;
use std::collections::BTreeSet;

pub const MISSING_ROWS_MESSAGE: &str = "the last repeat has fewer rows than the one before";

/// The indices of a row's event and scope.
type RowKey = (usize, Option<usize>);

/// A row that is buffered until the decimal mark and the other rows of its event are known.
struct PendingRow {
    key: RowKey,
    value: Value,
    running_pct: Option<f64>,
    plus_minus_pct: Option<f64>,
    metric: Option<RowMetric>,
    line: u64,
}

/// The rows of one event and scope in one interval.
struct RowGroup {
    reading: Reading,
    value_count: u32,
    sum: f64,
    /// Weighted by `running_pct`.
    weighted_sum: f64,
    total_running_pct: f64,
}

#[derive(Default)]
pub struct Execution {
    pub measurement: Measurement,
    pub interval: Interval,
    pub decimal_mark: Option<char>,
    /// Whether `# started on`, a command line or a title has marked its start.
    pub has_start_marker: bool,
    /// The number of its line `# started on`.
    pub start_line: Option<u64>,
    /// Whether the current line lies between its title and its times.
    pub is_in_table: bool,
    pub has_title: bool,
    /// The target that its title or its command line states.
    pub stated_target: Option<Target>,
    pub top_down_metrics: TopDownMetrics,
    pub metrics: MetricSeries,
    pending_rows: Vec<PendingRow>,
    /// The target that the scopes of its rows imply.
    scope_target: Option<Target>,
    interval_start: f64,
    /// The smallest number of rows in a finished interval.
    min_interval_row_count: Option<usize>,
    timing: TimingEvidence,
}

impl Execution {
    pub fn has_pending_rows(&self) -> bool {
        !self.pending_rows.is_empty()
    }

    /// Returns `true` if no row or metric has been added.
    pub fn is_empty(&self) -> bool {
        self.measurement.events.is_empty() && self.metrics.is_empty()
    }

    pub fn get_last_running_pct(&self) -> Option<f64> {
        self.pending_rows.last()?.running_pct
    }

    /// Keeps an earlier failure, which is the cause of later ones.
    pub fn record_failure(&mut self, failure: Failure) {
        self.measurement.failure.get_or_insert(failure);
    }

    #[inline]
    pub fn add_row(&mut self, row: Row, line: u64) {
        let measurement = &mut self.measurement;
        let event = intern_name(&mut measurement.events, &row.event);
        if !row.unit.is_empty() && measurement.events[event].unit != row.unit {
            measurement.events[event].unit = row.unit.into();
        }
        // The times of the whole command may be printed again for each thread.
        let is_global = matches!(&*row.event, "duration_time" | "user_time" | "system_time");
        let scope = (!row.scope.is_empty() && !is_global)
            .then(|| intern_name(&mut measurement.scopes, &row.scope));
        if row.is_thread_scope && !is_global {
            measurement.thread_count = Some(measurement.scopes.len() as u32);
        }
        if scope.is_some() {
            self.add_scope_target(row.is_thread_scope || row.is_cgroup_scope);
        }
        self.decimal_mark = row.decimal_mark.or(self.decimal_mark);
        let Row { value, running_pct, plus_minus_pct, metric, .. } = row;
        let key = (event, scope);
        self.pending_rows.push(PendingRow {
            key,
            value,
            running_pct,
            plus_minus_pct,
            metric,
            line,
        });
    }

    fn add_scope_target(&mut self, is_task_scope: bool) {
        if self.scope_target != Some(Target::Cpus) {
            self.scope_target = Some(if is_task_scope { Target::Attached } else { Target::Cpus });
        }
    }

    pub fn add_metrics(&mut self, scope: &str, values: Vec<MetricValue>) {
        if !scope.is_empty() {
            intern_name(&mut self.measurement.scopes, scope);
            self.add_scope_target(is_thread_name(scope));
        }
        let seconds = self.interval.end_seconds.map_or(1.0, |end| end - self.interval_start);
        // A hybrid CPU repeats the columns for each core type, and prints nothing to weigh them by.
        let mut occurrences = IndexMap::<String, (u32, u32)>::default();
        for metric in &values {
            occurrences.entry(metric.name.clone()).or_default().0 += 1;
        }
        for MetricValue { name, unit, value } in values {
            let (count, ordinal) = &mut occurrences[&name];
            *ordinal += 1;
            let scope = if *count > 1 { &format!("{scope} PMU {ordinal}") } else { scope };
            let metric = ToolMetric { name, scope: scope.trim_start().into(), value, unit };
            self.metrics.add_value(metric, self.interval, seconds);
        }
    }

    /// Starts the interval that ends at `end_seconds`.
    pub fn advance_interval(&mut self, source: &Source, end_seconds: f64) -> Result<()> {
        let row_count = self.pending_rows.len();
        self.min_interval_row_count =
            Some(self.min_interval_row_count.map_or(row_count, |count| count.min(row_count)));
        self.flush_rows(source)?;
        self.interval_start = self.interval.end_seconds.unwrap_or(0.0);
        self.interval = Interval {
            index: self.interval.index.saturating_add(1),
            end_seconds: Some(end_seconds),
        };
        Ok(())
    }

    /// Splits rows that were appended with no line between their executions.
    pub fn split_repeats(mut self) -> Vec<Self> {
        let Some(period) = self.find_period() else { return vec![self] };
        let mut rows = std::mem::take(&mut self.pending_rows).into_iter().peekable();
        let mut executions = Vec::new();
        while rows.peek().is_some() {
            let measurement = Measurement {
                events: self.measurement.events.clone(),
                scopes: self.measurement.scopes.clone(),
                thread_count: self.measurement.thread_count,
                ..Measurement::default()
            };
            let pending_rows: Vec<_> = rows.by_ref().take(period).collect();
            let failure = match pending_rows.last() {
                Some(row) if pending_rows.len() < period => {
                    Some(Failure::truncated(row.line, MISSING_ROWS_MESSAGE))
                }
                _ => None,
            };
            executions.push(Self {
                measurement: Measurement { failure, ..measurement },
                pending_rows,
                decimal_mark: self.decimal_mark,
                scope_target: self.scope_target,
                ..Self::default()
            });
        }
        // A signal is reported before the first row, and the times follow the last.
        if let Some(failure) = self.measurement.failure {
            executions[0].measurement.failure = Some(failure);
        }
        if let Some(last) = executions.last_mut() {
            last.measurement.times = self.measurement.times;
            last.top_down_metrics = self.top_down_metrics;
        }
        executions
    }

    /// Returns the number of rows after which the events repeat, if they belong to several executions.
    fn find_period(&self) -> Option<usize> {
        if self.has_start_marker || self.interval.end_seconds.is_some() {
            return None;
        }
        let rows = &self.pending_rows;
        let period = 1 + rows.iter().skip(1).position(|row| row.key == rows[0].key)?;
        let is_periodic = rows.iter().zip(&rows[period..]).all(|(a, b)| a.key == b.key);
        // In `cycles, instructions, cycles`, the first event may be in two groups of one execution.
        let is_clock_first = || {
            self.measurement
                .events
                .get_index(rows[0].key.0)
                .is_some_and(|(name, _)| events::is_clock(name))
        };
        (is_periodic && (rows.len() >= 2 * period || is_clock_first())).then_some(period)
    }

    /// `last_line` is the number of the last line that belongs to this execution.
    pub fn finish(mut self, source: &Source, last_line: u64) -> Result<Measurement> {
        if let Some(description) = self.describe_truncation() {
            self.record_failure(Failure::truncated(last_line, description));
        }
        self.measurement.target = match (self.stated_target, self.scope_target) {
            (Some(Target::Cpus) | None, Some(target)) | (Some(target), _) => target,
            (None, None) => Target::Unknown,
        };
        self.flush_rows(source)?;
        let mut measurement = self.measurement;
        measurement.times.elapsed = measurement.times.elapsed.or(self.interval.end_seconds);
        self.timing.apply_to(&mut measurement);
        self.top_down_metrics.apply_to(&mut measurement);
        self.metrics.apply_to(&mut measurement);
        Ok(measurement)
    }

    fn describe_truncation(&self) -> Option<&'static str> {
        if self.interval.end_seconds.is_some() {
            // perf omits the rows of threads that counted nothing.
            let has_missing_rows = self.measurement.thread_count.is_none()
                && self.min_interval_row_count.is_some_and(|count| self.pending_rows.len() < count);
            has_missing_rows.then_some("the last interval has fewer rows than the others")
        } else if self.has_title && self.measurement.times.elapsed.is_none() {
            Some("the line `seconds time elapsed` is missing")
        } else if self.start_line.is_some() && self.is_empty() && !self.has_title {
            Some("no counts follow `# started on`, so perf or the program may have failed to start")
        } else {
            None
        }
    }

    /// Adds the pending rows to the measurement. Several rows of one event, one for each group or core
    /// type, are combined into their mean, weighted by the time that each was counted.
    fn flush_rows(&mut self, source: &Source) -> Result<()> {
        let mut groups = IndexMap::<RowKey, RowGroup>::with_capacity_and_hasher(
            self.pending_rows.len(),
            Default::default(),
        );
        let mut rows = std::mem::take(&mut self.pending_rows);
        for row in rows.drain(..) {
            let reading = self.resolve_reading(source, &row)?;
            let counts = &mut self.measurement.events[row.key.0];
            let is_repeated = groups.contains_key(&row.key);
            let group = groups.entry(row.key).or_insert(RowGroup {
                reading,
                value_count: 0,
                sum: 0.0,
                weighted_sum: 0.0,
                total_running_pct: 0.0,
            });
            let mut superseded = reading;
            if let Reading::Value(value) = reading {
                counts.running_pct =
                    [counts.running_pct, row.running_pct].into_iter().flatten().reduce(f64::min);
                counts.plus_minus_pct = row.plus_minus_pct.or(counts.plus_minus_pct);
                let running_pct = row.running_pct.unwrap_or(100.0);
                group.value_count += 1;
                group.sum += value.as_f64();
                group.weighted_sum += value.as_f64() * running_pct;
                group.total_running_pct += running_pct;
                superseded = std::mem::replace(&mut group.reading, reading);
            }
            if is_repeated {
                counts.row_count += 1;
                counts.not_counted_rows += u64::from(superseded == Reading::NotCounted);
                counts.not_supported_rows += u64::from(superseded == Reading::NotSupported);
            }
        }
        self.pending_rows = rows;
        self.add_groups(groups);
        Ok(())
    }

    fn add_groups(&mut self, groups: IndexMap<RowKey, RowGroup>) {
        let has_repeated_rows = groups.values().any(|group| group.value_count > 1);
        let is_hybrid = has_repeated_rows && {
            let names = self.measurement.events.keys();
            BTreeSet::from_iter(names.filter_map(|name| Some(events::split_core_pmu(name)?.0)))
                .len()
                > 1
        };
        let is_cpu_target = self.stated_target == Some(Target::Cpus);
        for ((event, scope), group) in groups {
            let mut reading = group.reading;
            if group.value_count > 1 {
                let (name, counts) =
                    self.measurement.events.get_index_mut(event).expect("an interned event");
                // Some versions print the rows of both core types without their PMUs.
                let is_split = is_hybrid && events::split_core_pmu(name).is_none();
                let is_scaled = counts.running_pct.is_some_and(|percent| percent < 100.0);
                let value = if is_split && scope.is_none() && is_cpu_target {
                    group.sum
                } else if is_split && !is_cpu_target && group.total_running_pct > 100.0 && is_scaled
                {
                    // The raw counts of the core types are a lower bound.
                    group.weighted_sum / 100.0
                } else if group.total_running_pct > 0.0 {
                    group.weighted_sum / group.total_running_pct
                } else {
                    group.sum / f64::from(group.value_count)
                };
                if is_split && !is_cpu_target && is_scaled {
                    let running_pct = round_decimal_sum(group.total_running_pct);
                    counts.running_pct = Some(running_pct);
                }
                reading = Reading::Value(if counts.unit.is_empty() && value.abs() < 9e15 {
                    Number::Int(value.round() as i64)
                } else {
                    Number::Real(round_decimal_sum(value))
                });
            }
            self.measurement.add_reading(event, self.interval, scope, reading);
        }
    }

    #[inline]
    fn resolve_reading(&mut self, source: &Source, row: &PendingRow) -> Result<Reading> {
        let (name, counts) =
            self.measurement.events.get_index(row.key.0).expect("an interned event");
        let value = match row.value {
            Value::Resolved(Reading::Value(value)) => value,
            Value::Resolved(reading) => return Ok(reading),
            Value::Unresolved(number) => {
                // A count is an integer, so its mark separates groups unless the execution
                // contradicts that.
                let is_contradicted =
                    matches!(number, Figure::Ambiguous(mark, _) if Some(mark) == self.decimal_mark);
                let value = if counts.unit.is_empty() {
                    (!is_contradicted).then(|| number.as_count())
                } else {
                    number.resolve(self.decimal_mark)
                };
                value
                    .ok_or_else(|| source.create_error(row.line, number.format_ambiguity_error()))?
            }
        };
        if value == Number::Int(0) && events::is_invisible_in_user_mode(name) {
            return Ok(Reading::NotCounted);
        }
        if let Some(metric) = row.metric {
            self.timing.add_row(name, &counts.unit, value.as_f64(), metric);
        }
        Ok(Reading::Value(value))
    }
}
