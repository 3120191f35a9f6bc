//! The bins and summary statistics of a histogram.

use super::columns::{resolve_column, resolve_optional_column};
use crate::TableSource;
use crate::query::{compare_naturally, is_in_time_range};
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::{Histogram, TimeRange};
use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

const MAX_BINS: f64 = 120.0;
/// Maximum number of distinct `pick` values that are offered for selection.
const MAX_CHOICES: usize = 5000;

/// The options that the user has selected for a histogram.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HistogramQuery {
    pub logarithmic: bool,
    pub picked: Option<String>,
    pub range: Option<TimeRange>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bins {
    /// The width of a linear bin. `None` for logarithmic bins: bin 0 contains the values below 1,
    /// and bin `n` the values from `2^(n-1)` up to `2^n`.
    pub width: Option<f64>,
    /// Map from series name to a map from bin to count.
    pub series: BTreeMap<String, BTreeMap<i64, u64>>,
    /// The distinct values of the `pick` column.
    pub choices: Vec<String>,
    /// Map from bin to its maximum value and the row of that value.
    pub largest: BTreeMap<i64, (f64, usize)>,
    /// `None` if no row is selected.
    pub statistics: Option<Statistics>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Statistics {
    pub count: usize,
    pub mean: f64,
    /// Percentiles use the nearest-rank method, so each is a value from the data.
    pub median: f64,
    pub p99: f64,
}

impl Statistics {
    /// Reorders `values`. Returns `None` if it is empty.
    fn from_values(values: &mut [f64]) -> Option<Self> {
        let count = values.len();
        if count == 0 {
            return None;
        }
        let mean = values.iter().sum::<f64>() / count as f64;
        let mut select_percentile = |percent: usize| {
            *values.select_nth_unstable_by((count * percent).div_ceil(100) - 1, f64::total_cmp).1
        };
        Some(Self { count, mean, median: select_percentile(50), p99: select_percentile(99) })
    }
}

impl Bins {
    fn find_bin(&self, value: f64) -> i64 {
        match self.width {
            Some(width) => (value / width).floor() as i64,
            None if value < 1.0 => 0,
            None => 1 + value.log2().floor() as i64,
        }
    }

    /// Returns the lower bound of `bin`.
    pub fn get_bin_start(&self, bin: i64) -> f64 {
        match self.width {
            Some(width) => bin as f64 * width,
            None if bin <= 0 => 0.0,
            None => ((bin - 1) as f64).exp2(),
        }
    }

    fn add_value(&mut self, series_name: &str, value: f64, row: usize) {
        let bin = self.find_bin(value);
        let maximum = self.largest.entry(bin).or_insert((value, row));
        if value > maximum.0 {
            *maximum = (value, row);
        }
        if let Some(counts) = self.series.get_mut(series_name) {
            *counts.entry(bin).or_default() += 1;
        } else {
            self.series.insert(series_name.into(), [(bin, 1)].into());
        }
    }
}

/// Builds a histogram of the rows that `query` selects.
pub fn build_histogram(
    table: &dyn TableSource,
    spec: &Histogram,
    query: &HistogramQuery,
    task_context: &TaskContext,
) -> Result<Bins> {
    let value_column = resolve_column(table, &spec.value)?;
    let series_column = resolve_optional_column(table, &spec.series)?;
    let pick_column = resolve_optional_column(table, &spec.pick)?;
    let time_filter = resolve_optional_column(table, &spec.time)?.zip(query.range);

    let mut choices = HashSet::new();
    let mut rows = Vec::new();
    let mut values = Vec::new();
    let mut buffer = String::new();
    let mut min_value = f64::INFINITY;
    let mut max_value = f64::NEG_INFINITY;
    for row in 0..table.rows() {
        task_context.check()?;
        let choice = format_into_buffer(table, row, pick_column, &mut buffer);
        if !choice.is_empty() && choices.len() < MAX_CHOICES && !choices.contains(choice) {
            choices.insert(choice.to_owned());
        }
        let is_selected = query.picked.as_ref().is_none_or(|picked| picked == choice)
            && time_filter.is_none_or(|time_filter| is_in_time_range(table, row, time_filter));
        if is_selected && let Some(value) = table.cell(row, value_column).as_f64() {
            min_value = min_value.min(value);
            max_value = max_value.max(value);
            rows.push(row as u32);
            values.push(value);
        }
    }

    let mut bins = Bins { choices: Vec::from_iter(choices), ..Bins::default() };
    bins.choices.sort_by(|a, b| compare_naturally(a, b));
    if !query.logarithmic {
        bins.width = choose_bin_width(spec.bin, max_value - min_value);
    }
    for (row, &value) in rows.into_iter().map(|row| row as usize).zip(&values) {
        task_context.check()?;
        bins.add_value(format_into_buffer(table, row, series_column, &mut buffer), value, row);
    }
    bins.statistics = Statistics::from_values(&mut values);
    Ok(bins)
}

/// Returns the smallest of 1, 2, 5, 10, … times the base width that divides `value_range` into at
/// most [`MAX_BINS`] bins. The base width is `declared_width` if positive, or else a power of 10.
fn choose_bin_width(declared_width: f64, value_range: f64) -> Option<f64> {
    let base_width = if declared_width > 0.0 {
        declared_width
    } else {
        10f64.powf((value_range / MAX_BINS).max(1e-9).log10().floor())
    };
    (0..300)
        .flat_map(|exponent| [1.0, 2.0, 5.0].map(|step| step * 10f64.powi(exponent)))
        .map(|multiplier| base_width * multiplier)
        .find(|width| value_range <= width * MAX_BINS)
}

/// Replaces the contents of `buffer` with a cell. The result is empty if `column` is `None`.
fn format_into_buffer<'a>(
    table: &dyn TableSource,
    row: usize,
    column: Option<usize>,
    buffer: &'a mut String,
) -> &'a str {
    buffer.clear();
    if let Some(column) = column {
        let _ = write!(buffer, "{}", table.cell(row, column));
    }
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cell, MemoryTable};

    fn compute_bins(values: &[i128], query: HistogramQuery) -> Bins {
        let mut table = MemoryTable::new(vec!["time".into(), "value".into(), "parity".into()]);
        for (time, &value) in (0..).zip(values) {
            table.push([Cell::Int(time), Cell::Int(value), Cell::Int(value % 2)]);
        }
        let spec = Histogram {
            value: "value".into(),
            bin: 5.0,
            pick: Some("parity".into()),
            time: Some("time".into()),
            ..Histogram::default()
        };
        build_histogram(&table, &spec, &query, &TaskContext::default()).unwrap()
    }

    #[test]
    fn bin_width_grows_only_above_max_bins() {
        assert_eq!(
            compute_bins(&[0, 4, 5, 14], HistogramQuery::default()).series[""],
            [(0, 2), (1, 1), (2, 1)].into()
        );
        assert_eq!(compute_bins(&[0, 5000], HistogramQuery::default()).width, Some(50.0));
    }

    #[test]
    fn logarithmic_bins_double_in_width() {
        let bins = compute_bins(
            &[0, 1, 2, 3, 1024],
            HistogramQuery { logarithmic: true, ..HistogramQuery::default() },
        );
        assert_eq!(bins.series[""], [(0, 1), (1, 1), (2, 2), (11, 1)].into());
        assert_eq!(bins.get_bin_start(11), 1024.0);
    }

    #[test]
    fn histogram_reports_bin_maxima_and_nearest_rank_percentiles() {
        let bins = compute_bins(&[1, 4, 2, 93], HistogramQuery::default());
        assert_eq!(bins.largest, [(0, (4.0, 1)), (18, (93.0, 3))].into());
        assert_eq!(
            bins.statistics,
            Some(Statistics { count: 4, mean: 25.0, median: 2.0, p99: 93.0 })
        );
    }

    #[test]
    fn pick_and_range_filter_rows_but_not_choices() {
        let query = HistogramQuery {
            picked: Some("1".into()),
            range: Some(TimeRange::new(0, 3)),
            logarithmic: false,
        };
        let bins = compute_bins(&[1, 2, 7, 9], query);
        assert_eq!(bins.series[""], [(0, 1), (1, 1)].into());
        assert_eq!(bins.choices, ["0", "1"]);
    }
}
