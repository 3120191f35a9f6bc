//! Running statistics of durations.

use super::columns::{duration_column, time_column};
use runlens_plugin_api::{Batch, ColumnSpec, Label};

#[derive(Debug, Clone, Copy, Default)]
pub struct Statistics {
    pub count: u64,
    pub total: i64,
    pub min: i64,
    pub max: i64,
    /// Start time and track name of the longest duration.
    pub worst: Option<(i64, Label)>,
    mean: f64,
    /// Sum of the squared deviations from the mean, updated by Welford's method.
    squared_deviations: f64,
}

impl Statistics {
    #[inline]
    pub fn add(&mut self, start: i64, duration: i64, track: Label) {
        if self.count == 0 || duration > self.max {
            self.max = duration;
            self.worst = Some((start, track));
        }
        self.min = if self.count == 0 { duration } else { self.min.min(duration) };
        self.count += 1;
        self.total = self.total.saturating_add(duration);
        let deviation = duration as f64 - self.mean;
        self.mean += deviation / self.count as f64;
        self.squared_deviations += deviation * (duration as f64 - self.mean);
    }

    pub fn mean(&self) -> Option<i64> {
        (self.count > 0).then(|| (self.total as f64 / self.count as f64).round() as i64)
    }

    /// Returns the sample standard deviation.
    pub fn standard_deviation(&self) -> Option<i64> {
        (self.count > 1)
            .then(|| (self.squared_deviations / (self.count - 1) as f64).sqrt().round() as i64)
    }
}

pub fn append_statistics_columns<'a>(
    batch: Batch,
    rows: impl Iterator<Item = &'a Statistics> + Clone,
) -> Batch {
    let null_if_empty = |get_value: fn(&Statistics) -> i64| {
        rows.clone().map(move |row| (row.count > 0).then(|| get_value(row)))
    };
    let max_times = rows.clone().map(|row| row.worst.map(|(time, _)| time));
    batch
        .with(ColumnSpec::new("count", "Count"), rows.clone().map(|row| row.count))
        .with(duration_column("total_ns", "Total"), null_if_empty(|row| row.total))
        .with(duration_column("min_ns", "Least"), null_if_empty(|row| row.min))
        .with(duration_column("mean_ns", "Mean"), rows.clone().map(Statistics::mean))
        .with(
            duration_column("stdev_ns", "Deviation"),
            rows.clone().map(Statistics::standard_deviation),
        )
        .with(duration_column("max_ns", "Worst"), null_if_empty(|row| row.max))
        .with(time_column("max_time", "Worst at"), max_times)
}
