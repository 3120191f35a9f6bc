//! Reproduces autoperf's comparison exactly: it lists the events that occur almost only in one run.

use super::running_mean::RunningMean;
use crate::events::{self, STATISTICS};
use crate::model::{IndexMap, get_with_hint};
use crate::tables::{self, IntervalRow, RepeatRow, TotalRow};
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{
    Analysis, Batch, Diagnostic, Job, Panel, Param, ParamKind, Place, Result, Row, Severity, View,
};
use runlens_plugin_common::tables::read_property;
use serde::Deserialize;

pub const NAME: &str = "autoperf";
/// autoperf skips an event whose counter ran for a smaller percentage of the time.
const MIN_RUNNING_PCT: f64 = 91.0;

#[derive(Deserialize)]
pub struct Options {
    threshold: f64,
    window: usize,
    statistic: String,
}

pub fn create_analysis() -> Analysis {
    let mut analysis =
        Analysis::new(NAME, "autoperf's report").comparing().reading(&tables::INPUT_TABLES);
    let statistics = ParamKind::choice(STATISTICS.map(|name| (name, name)));
    analysis.params = vec![
        Param::new("threshold", "Threshold", ParamKind::Real { min: 0.0, max: 1.0 }, 0.95)
            .help("An event is listed if one run has more than this share of both runs' counts"),
        Param::new("window", "Window", ParamKind::Int { min: 1, max: 1_000_000 }, 15)
            .help("How many of the last intervals are summed"),
        Param::new("statistic", "Over units", statistics, "AVG")
            .help("How the CPUs or uncore boxes of one interval give one value"),
    ];
    analysis
}

/// A run with one value per event.
struct ReducedRun {
    name: String,
    /// Map from an event's name to its mean over the repeats that counted it.
    values: IndexMap<String, RunningMean>,
}

struct ReportRow<'a> {
    event: &'a str,
    high_value: f64,
    low_value: f64,
    /// `high_value` over the sum of both values.
    fraction: f64,
}

pub fn write_report(job: &mut Job, input_count: usize, options: &Options) -> Result<()> {
    let runs: Vec<_> = (0..input_count)
        .map(|index| ReducedRun::read(job, index, options))
        .collect::<Result<_>>()?;
    let mut lines = Vec::new();
    for candidate in runs.iter().skip(1) {
        let baseline = &runs[0];
        if !baseline.values.keys().any(|event| candidate.values.contains_key(event)) {
            let message = format!(
                "{} and {} have no event in common that autoperf's rule keeps",
                baseline.name, candidate.name
            );
            job.add(Diagnostic::new(Severity::Warning, message))?;
        }
        append_section(&mut lines, candidate, baseline, "progB - progA", options.threshold);
        append_section(&mut lines, baseline, candidate, "progA - progB", options.threshold);
    }
    let view = View::Text { table: REPORT.into() };
    job.panel(Panel::new("autoperf", "autoperf's report", Place::Main, view))?;
    job.write(REPORT, Batch::new().with("text", lines))
}

/// Lists the events for which `high_run` has more than `threshold` of the sum of both runs' values.
fn append_section(
    lines: &mut Vec<String>,
    high_run: &ReducedRun,
    low_run: &ReducedRun,
    legend: &str,
    threshold: f64,
) {
    let mut rows = Vec::new();
    for (index, (event, high_value)) in high_run.values.iter().enumerate() {
        let high_value = high_value.mean();
        let low_value = get_with_hint(&low_run.values, event, index).and_then(RunningMean::mean);
        let (Some(high_value), Some(low_value)) = (high_value, low_value) else { continue };
        let fraction = high_value / (high_value + low_value);
        if fraction > threshold {
            rows.push(ReportRow { event, high_value, low_value, fraction });
        }
    }
    rows.sort_by(|a, b| a.fraction.total_cmp(&b.fraction).then(a.event.cmp(b.event)));

    if !lines.is_empty() {
        lines.extend([String::new(), String::new()]);
    }
    lines.extend([
        format!(
            "Events that predominantly trigger in {} and not in {}",
            high_run.name, low_run.name
        ),
        String::new(),
        format!("Event name: Fraction ({legend} = difference)"),
        "=".repeat(49),
    ]);
    for ReportRow { event, high_value, low_value, fraction } in rows {
        let [high, low, difference] =
            [high_value, low_value, high_value - low_value].map(format_python_float);
        lines.push(format!("{event}: {fraction:.2} ({high}-{low}={difference})"));
    }
}

/// Formats `value` like Python's `repr`, which differs from Rust's `Debug` only in the exponent.
fn format_python_float(value: f64) -> String {
    let text = format!("{value:?}");
    if let Some((mantissa, exponent)) = text.split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
    {
        return format!("{mantissa}e{exponent:+03}");
    }
    text
}

/// An event's name, and its rows in one repeat.
type EventSeries<'a> = (&'a str, &'a [IntervalRow]);

impl ReducedRun {
    fn read(job: &Job, input_index: usize, options: &Options) -> Result<Self> {
        let labels = job.read_labels(input_index as u32, IntervalRow::TABLE)?;
        let interval_rows = IntervalRow::read_all(job, input_index)?;
        let repeats = RepeatRow::read_all(job, input_index)?;
        let reduced_repeats: HashSet<_> =
            repeats.iter().filter(|row| row.is_reduced).map(|row| row.repeat).collect();
        let totals = TotalRow::read_all(job, input_index)?;
        let skipped_events: HashSet<_> = totals
            .iter()
            .filter(|total| is_partially_counted(total))
            .map(|total| (total.repeat, &*total.event))
            .collect();
        let mut values =
            IndexMap::<_, RunningMean>::with_capacity_and_hasher(labels.len(), Default::default());
        for repeat_rows in interval_rows.chunk_by(|a, b| a.repeat == b.repeat) {
            let repeat = repeat_rows[0].repeat;
            let series = repeat_rows
                .chunk_by(|a, b| a.event == b.event)
                .filter_map(|rows| Some((&**labels.get(rows[0].event.0 as usize)?, rows)))
                .filter(|(name, _)| !skipped_events.contains(&(repeat, *name)))
                .collect();
            for (name, value) in reduce_series(series, reduced_repeats.contains(&repeat), options) {
                values.entry(name).or_default().add_value(value);
            }
        }
        let name = read_property(job, input_index, tables::NAME_PROPERTY)?.unwrap_or_default();
        Ok(Self { name, values })
    }
}

fn is_partially_counted(total: &TotalRow) -> bool {
    total.not_counted_rows + total.not_supported_rows > 0
        || total.running_pct.is_some_and(|percent| percent < MIN_RUNNING_PCT)
}

/// Returns one value for each event of a repeat: the sum of `options.statistic` over the last
/// `options.window` intervals. If `is_reduced`, the file already contains that statistic.
fn reduce_series(
    mut series: Vec<EventSeries>,
    is_reduced: bool,
    options: &Options,
) -> Vec<(String, f64)> {
    let statistic = &*options.statistic;
    let has_statistic = |row: &IntervalRow| is_reduced || statistic == "AVG" || row.unit_count > 1;
    series.retain(|(name, rows)| {
        if is_reduced {
            events::split_statistic(name).0.is_none_or(|prefix| prefix == statistic)
        } else {
            rows.iter().any(|row| row.min != 0.0 || row.max != 0.0)
                && rows.iter().any(has_statistic)
        }
    });
    let end_interval = find_first_incomplete_interval(&series, has_statistic);
    let get_statistic = |row: &IntervalRow| match statistic {
        "MIN" => row.min,
        "MAX" => row.max,
        "STD" if !is_reduced => row.deviation,
        _ => row.sum / f64::from(row.unit_count),
    };
    let is_included = |row: &&IntervalRow| {
        has_statistic(row) && end_interval.is_none_or(|end| row.interval < end)
    };
    let mut sums = Vec::with_capacity(series.len());
    for (name, rows) in series {
        let values: Vec<_> = rows.iter().filter(is_included).map(get_statistic).collect();
        let sum = sum_pairwise(&values[values.len().saturating_sub(options.window)..]);
        let name = if is_reduced { name.into() } else { format!("{statistic}.{name}") };
        sums.push((name, sum));
    }
    sums
}

/// Returns the first interval that only some of `series` have. autoperf truncates all series there.
fn find_first_incomplete_interval(
    series: &[EventSeries],
    has_statistic: impl Fn(&IntervalRow) -> bool,
) -> Option<u32> {
    let mut event_counts = HashMap::<u32, usize>::default();
    for (_, rows) in series {
        for row in rows.iter().filter(|row| has_statistic(row)) {
            *event_counts.entry(row.interval).or_default() += 1;
        }
    }
    event_counts
        .into_iter()
        .filter(|&(_, event_count)| event_count < series.len())
        .map(|(interval, _)| interval)
        .min()
}

/// Sums `values` in eight lanes, in NumPy's order, so that the rounding is identical.
fn sum_pairwise(values: &[f64]) -> f64 {
    let (chunks, remainder) = values.as_chunks::<8>();
    let lanes = chunks
        .iter()
        .fold([0.0; 8], |lanes, chunk| std::array::from_fn(|lane| lanes[lane] + chunk[lane]));
    let [a, b, c, d, e, f, g, h] = lanes;
    remainder.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, value| sum + value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_python_float_matches_repr() {
        let actual = [600.0, 0.1 + 0.2, 1e15, 1e16, 1.5e-5, 0.0001].map(format_python_float);
        assert_eq!(
            actual,
            ["600.0", "0.30000000000000004", "1000000000000000.0", "1e+16", "1.5e-05", "0.0001"]
        );
    }
}
