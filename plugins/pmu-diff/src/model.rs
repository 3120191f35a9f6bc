//! The output of every reader: the counts of one execution, by event, interval and scope.

use foldhash::HashMap;
use runlens_plugin_api::{Diagnostic, Number};
use std::borrow::Borrow;
use std::hash::Hash;

pub type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// Returns the index of `name` in `map`, inserting a default value if it is absent.
pub fn intern_name<V: Default>(map: &mut IndexMap<String, V>, name: &str) -> usize {
    map.get_index_of(name).unwrap_or_else(|| map.insert_full(name.into(), V::default()).0)
}

/// Returns the value for `name`. Runs usually list their events in the same order, so the entry at
/// `index_hint` is checked before hashing.
pub fn get_with_hint<'a, K: Borrow<str> + Hash + Eq, V>(
    map: &'a IndexMap<K, V>,
    name: &str,
    index_hint: usize,
) -> Option<&'a V> {
    match map.get_index(index_hint) {
        Some((key, value)) if key.borrow() == name => Some(value),
        _ => map.get(name),
    }
}

/// One execution of a program.
#[derive(Debug, Default)]
pub struct Measurement {
    /// Measurements of one file that have equal titles are repeats of one run.
    pub title: String,
    pub events: IndexMap<String, EventCounts>,
    /// The names of the CPUs, cores, threads or uncore boxes.
    pub scopes: IndexMap<String, ()>,
    /// Map from an index in `events` and an index in `scopes` to the sum over all intervals.
    pub scope_totals: HashMap<(usize, usize), f64>,
    pub times: Times,
    pub tool_metrics: Vec<ToolMetric>,
    /// Whether the values are already aggregated over counting units and intervals.
    pub is_reduced: bool,
    /// The number of measured threads, if the file states it.
    pub thread_count: Option<u32>,
    pub target: Target,
    pub statistic: RepeatStatistic,
    /// Map from the name of a metric in `tool_metrics` to its value in each interval.
    pub metric_series: IndexMap<String, Vec<(Interval, f64)>>,
    pub failure: Option<Failure>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The subject of the measurement, which determines the meaning of its times.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Target {
    /// A command, from its start to its exit.
    #[default]
    Command,
    /// Not stated, as in `perf stat -x`. Treated as a command.
    Unknown,
    /// Running processes, threads or cgroups. The elapsed time is only the measuring window.
    Attached,
    /// CPUs. The clock events include idle time, and the elapsed time may be a measuring window.
    Cpus,
    /// The command `sleep`, whose elapsed time is a measuring window.
    Sleep,
}

impl Target {
    pub const NAMES: [(Self, &str); 5] = [
        (Self::Command, "command"),
        (Self::Unknown, "unknown"),
        (Self::Attached, "attached"),
        (Self::Cpus, "cpus"),
        (Self::Sleep, "sleep"),
    ];
}

/// How the counts aggregate the runs of `perf stat -r`, which depends on perf's version.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum RepeatStatistic {
    /// There was one run.
    #[default]
    Single,
    Mean,
    LastRun,
    /// The mean or the last run.
    Unspecified,
    /// The sum over a known number of runs.
    Sum,
    /// The counts look like a sum, but the file does not give the divisor or does not prove it.
    PossibleSum,
}

impl RepeatStatistic {
    pub const NAMES: [(Self, &str); 6] = [
        (Self::Single, "single"),
        (Self::Mean, "mean"),
        (Self::LastRun, "last run"),
        (Self::Unspecified, "mean or last run"),
        (Self::Sum, "sum"),
        (Self::PossibleSum, "possible sum"),
    ];
}

/// The reason that an execution's values are invalid: it crashed, or its output is truncated.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub line: u64,
    pub reason: String,
    pub remedy: &'static str,
}

impl Failure {
    pub fn new(line: u64, reason: String, remedy: &'static str) -> Self {
        Self { line, reason, remedy }
    }

    pub fn truncated(line: u64, description: &str) -> Self {
        let reason = format!("the output is truncated: {description}");
        Self::new(line, reason, "Copy the file again, or measure again.")
    }
}

/// Removes the digits that binary arithmetic adds to a sum of decimal fractions.
pub fn round_decimal_sum(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}

/// The times of one execution, in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Times {
    pub elapsed: Option<f64>,
    pub elapsed_error: Option<f64>,
    /// The difference between two elapsed times that the rounding of printed values could cause.
    pub elapsed_rounding: Option<f64>,
    /// The part of the elapsed time in which the events were counted, if they were not scaled up.
    pub counted: Option<f64>,
    pub user: Option<f64>,
    pub system: Option<f64>,
    /// The N of `perf stat -r N`.
    pub run_count: Option<u32>,
}

/// A metric that perf or LIKWID derived and printed.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolMetric {
    pub name: String,
    pub scope: String,
    pub value: f64,
    pub unit: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Value(Number),
    NotCounted,
    NotSupported,
}

/// A sampling interval. A measurement without intervals has only the default one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Interval {
    pub index: u32,
    /// `None` unless the events were counted in intervals.
    pub end_seconds: Option<f64>,
}

/// The rows of one event in one execution.
#[derive(Debug, Clone, Default)]
pub struct EventCounts {
    pub unit: String,
    /// The sum of the integer values and the sum of the float values. `None` until a value is added.
    sums: Option<(i128, f64)>,
    value_count: u64,
    pub row_count: u64,
    pub not_counted_rows: u64,
    pub not_supported_rows: u64,
    /// The minimum percentage of the time for which its counter ran.
    pub running_pct: Option<f64>,
    /// The `+-` percentage of `perf stat -r`.
    pub plus_minus_pct: Option<f64>,
    /// In file order until [`Measurement::sort_series`] is called.
    pub series: Vec<(Interval, UnitStatistics)>,
}

/// Statistics over the units (CPUs, threads or uncore boxes) that counted an event in one interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UnitStatistics {
    pub unit_count: u32,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    /// The sum of the squared deviations from the mean.
    squared_deviations: f64,
}

impl UnitStatistics {
    pub fn from_value(value: f64) -> Self {
        Self { unit_count: 1, sum: value, min: value, max: value, squared_deviations: 0.0 }
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        let count = f64::from(self.unit_count);
        let other_count = f64::from(other.unit_count);
        // Chan's formula for the variance of two combined samples.
        let correction = (other_count * self.sum - count * other.sum).powi(2)
            / (count * other_count * (count + other_count));
        self.squared_deviations += other.squared_deviations + correction;
        self.unit_count = self.unit_count.saturating_add(other.unit_count);
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    /// Returns the population standard deviation.
    pub fn compute_deviation(&self) -> f64 {
        (self.squared_deviations / f64::from(self.unit_count)).sqrt()
    }
}

impl EventCounts {
    /// Returns the sum of all values, as an integer if that is exact.
    pub fn compute_total(&self) -> Option<Number> {
        let (integer_sum, float_sum) = self.sums?;
        let total = integer_sum as f64 + float_sum;
        Some(match i64::try_from(integer_sum) {
            Ok(integer) if float_sum == 0.0 => Number::Int(integer),
            _ if self.value_count > 1 => Number::Real(round_decimal_sum(total)),
            _ => Number::Real(total),
        })
    }

    #[inline]
    fn add_statistics(&mut self, interval: Interval, statistics: UnitStatistics) {
        match self.series.last_mut() {
            Some((last_interval, last_statistics)) if last_interval.index == interval.index => {
                last_statistics.merge(statistics)
            }
            Some(_) => self.series.push((interval, statistics)),
            // Most events have one interval, so allocate no spare capacity.
            None => self.series = vec![(interval, statistics)],
        }
    }

    fn merge(&mut self, other: Self) {
        self.sums =
            [self.sums, other.sums].into_iter().flatten().reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        self.value_count += other.value_count;
        self.row_count += other.row_count;
        self.not_counted_rows += other.not_counted_rows;
        self.not_supported_rows += other.not_supported_rows;
        for (interval, statistics) in other.series {
            self.add_statistics(interval, statistics);
        }
    }
}

impl Measurement {
    pub fn with_title(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Returns `true` if there is no value and no failure to report.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
            && self.times.elapsed.is_none()
            && self.tool_metrics.is_empty()
            && self.failure.is_none()
    }

    /// Adds one row of a file.
    #[inline]
    pub fn add_reading(
        &mut self,
        event_index: usize,
        interval: Interval,
        scope_index: Option<usize>,
        reading: Reading,
    ) {
        let counts = &mut self.events[event_index];
        counts.row_count += 1;
        let value = match reading {
            Reading::Value(value) => value,
            Reading::NotCounted => {
                counts.not_counted_rows += 1;
                return;
            }
            Reading::NotSupported => {
                counts.not_supported_rows += 1;
                return;
            }
        };
        let (integer_sum, float_sum) = counts.sums.get_or_insert_default();
        match value {
            Number::Int(integer) => *integer_sum += i128::from(integer),
            Number::Real(float) => *float_sum += float,
        }
        counts.value_count += 1;
        counts.add_statistics(interval, UnitStatistics::from_value(value.as_f64()));
        if let Some(scope_index) = scope_index {
            *self.scope_totals.entry((event_index, scope_index)).or_default() += value.as_f64();
        }
    }

    /// Adds a reading that has no interval and no scope.
    pub fn add_total(&mut self, event_name: &str, reading: Reading) {
        let event_index = intern_name(&mut self.events, event_name);
        self.add_reading(event_index, Interval::default(), None, reading);
    }

    /// Adds the readings of `other`. Its times and metadata are ignored.
    pub fn merge(&mut self, other: Self) {
        let scope_indices: Vec<_> =
            other.scopes.keys().map(|name| intern_name(&mut self.scopes, name)).collect();
        let mut event_indices = Vec::new();
        for (name, counts) in other.events {
            let event_index = intern_name(&mut self.events, &name);
            self.events[event_index].merge(counts);
            event_indices.push(event_index);
        }
        for ((event_index, scope_index), value) in other.scope_totals {
            let key = (event_indices[event_index], scope_indices[scope_index]);
            *self.scope_totals.entry(key).or_default() += value;
        }
    }

    /// Sorts each event's series by interval, and merges the entries of equal intervals.
    pub fn sort_series(&mut self) {
        for counts in self.events.values_mut().filter(|counts| counts.series.len() > 1) {
            let mut series = std::mem::take(&mut counts.series);
            series.sort_by_key(|(interval, _)| interval.index);
            for (interval, statistics) in series {
                counts.add_statistics(interval, statistics);
            }
        }
    }
}
