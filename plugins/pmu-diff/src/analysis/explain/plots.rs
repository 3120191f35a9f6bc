//! The plots of a comparison. Each except the scatter plot shows the event of the selected row.

use crate::analysis::counts::THREADS_PROPERTY;
use crate::analysis::placement::choose_placement;
use crate::model::{IndexMap, get_with_hint};
use crate::run::{Event, Run};
use crate::tables::IntervalRow;
use foldhash::HashMap;
use rayon::prelude::*;
use runlens_plugin_api::{
    Batch, ColumnSpec, Input, Job, Label, Metric, Panel, Place, Plot, PlotStyle, Result, Row, View,
};
use runlens_plugin_common::tables::{read_floats, read_property, read_strings};
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// A capacity estimate for the metrics that are not events: times and ratios.
const DERIVED_METRIC_CAPACITY: usize = 32;

struct MetricValues<'a> {
    unit: &'a str,
    /// One value per repeat.
    values: SmallVec<f64, 1>,
}

impl MetricValues<'_> {
    fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }
}

/// Map from a metric's name to its values, for the metrics of one run that have no scope.
type MetricMap<'a> = IndexMap<&'a str, MetricValues<'a>>;
/// The entries of a [`MetricMap`], sorted by rank.
type RankedMetrics<'a> = Vec<(&'a str, &'a MetricValues<'a>)>;

pub fn write_plots(job: &mut Job, inputs: &[Input], runs: &[Run]) -> Result<()> {
    let tables: Vec<_> = (0..inputs.len() as u32)
        .map(|index| job.read(index, Metric::TABLE))
        .collect::<Result<_>>()?;
    let metrics: Vec<_> = tables
        .par_iter()
        .zip(runs)
        .map(|(batches, run)| collect_metrics(batches, run.events.len() + DERIVED_METRIC_CAPACITY))
        .collect::<Result<_>>()?;
    // A plot initially shows its first event, so the count with the largest change is ranked first.
    let ranks: HashMap<_, _> = inputs
        .last()
        .into_iter()
        .flat_map(|input| &input.changes)
        .filter(|change| {
            runs[0].events.get(&*change.name).is_some_and(|event| event.unit.is_empty())
        })
        .enumerate()
        .map(|(rank, change)| (&*change.name, rank))
        .collect();
    let get_rank = |name: &str| ranks.get(name).copied().unwrap_or(usize::MAX);
    let ranked_metrics: Vec<_> =
        metrics.par_iter().map(|metrics| sort_by_rank(metrics, get_rank)).collect();
    let has_repeats = runs.iter().any(|run| run.repeats.len() > 1);

    write_scatter_plot(job, inputs, &metrics, &runs[0])?;
    write_scaling_plot(job, inputs, &ranked_metrics)?;
    write_repeat_plot(job, inputs, &ranked_metrics, has_repeats)?;
    write_time_plot(job, inputs, runs, get_rank)
}

fn collect_metrics(batches: &[Batch], capacity: usize) -> Result<MetricMap<'_>> {
    let mut metrics = MetricMap::with_capacity_and_hasher(capacity, Default::default());
    for batch in batches {
        let names = read_strings(batch, "name")?;
        let scopes = read_strings(batch, "scope")?;
        let units = read_strings(batch, "unit")?;
        for (index, value) in read_floats(batch, "value")?.into_iter().enumerate() {
            if let Some(value) = value
                && scopes[index].is_empty()
            {
                let empty_metric = MetricValues { unit: units[index], values: SmallVec::new() };
                metrics.entry(names[index]).or_insert(empty_metric).values.push(value);
            }
        }
    }
    Ok(metrics)
}

fn sort_by_rank<'a>(metrics: &'a MetricMap, get_rank: impl Fn(&str) -> usize) -> RankedMetrics<'a> {
    let mut entries = Vec::from_iter(metrics.iter().map(|(name, metric)| (*name, metric)));
    entries.sort_by_cached_key(|(name, _)| get_rank(name));
    entries
}

struct ScatterPoint<'a> {
    event: &'a str,
    series: &'a str,
    unit: &'a str,
    baseline: f64,
    candidate: f64,
}

fn write_scatter_plot(
    job: &mut Job,
    inputs: &[Input],
    metrics: &[MetricMap],
    baseline_run: &Run,
) -> Result<()> {
    // Times and ratios precede the events in a `MetricMap`.
    let first_event_index = baseline_run
        .iter_events()
        .next()
        .and_then(|first| metrics[0].get_index_of(first.name))
        .unwrap_or(0);
    let is_count = |event: &&Event| event.is_run_total() && event.unit.is_empty();
    let mut points = Vec::new();
    for (input, candidate_metrics) in inputs.iter().zip(metrics).skip(1) {
        for (index, (&name, baseline)) in metrics[0].iter().enumerate() {
            let event_index = index.wrapping_sub(first_event_index);
            if let Some(event) =
                get_with_hint(&baseline_run.events, name, event_index).filter(is_count)
                && let Some(candidate) = get_with_hint(candidate_metrics, name, index)
                && candidate.unit == baseline.unit
            {
                points.push(ScatterPoint {
                    event: name,
                    series: if inputs.len() > 2 { &input.name } else { event.kind.group },
                    unit: baseline.unit,
                    baseline: baseline.mean(),
                    candidate: candidate.mean(),
                });
            }
        }
    }
    let unit = points.first().map_or("", |point| point.unit);
    let candidate_title = if let [_, candidate] = inputs { &candidate.name } else { "Other runs" };
    let batch = Batch::new()
        .with("event", points.iter().map(|point| point.event))
        .with("series", points.iter().map(|point| point.series))
        .with(
            ColumnSpec::new("base", &inputs[0].name).unit(unit),
            points.iter().map(|point| point.baseline),
        )
        .with(
            ColumnSpec::new("other", candidate_title).unit(unit),
            points.iter().map(|point| point.candidate),
        );
    job.write("pairs", batch)?;
    let plot = Plot {
        series: Some("series".into()),
        label: Some("event".into()),
        logarithmic: [true; 2],
        has_diagonal: true,
        ..Plot::new("pairs", PlotStyle::Scatter, "base", "other")
    };
    let panel = Panel::new("scatter", "A against B", Place::Below, View::Plot(plot));
    job.panel(panel.when_empty("The runs have no event in common"))
}

/// Returns the thread count of each input, or `None` unless all are known and distinct.
fn read_distinct_thread_counts(job: &Job, input_count: usize) -> Result<Option<Vec<u32>>> {
    let properties: Vec<_> = (0..input_count)
        .map(|index| read_property(job, index, THREADS_PROPERTY))
        .collect::<Result<_>>()?;
    let counts: Option<Vec<u32>> = properties.into_iter().map(|text| text?.parse().ok()).collect();
    Ok(counts.filter(|counts| BTreeSet::from_iter(counts).len() == counts.len()))
}

struct ScalingPoint<'a> {
    input_index: usize,
    event: &'a str,
    metric: &'a MetricValues<'a>,
}

/// Plots against the thread counts if they are distinct, and otherwise against the runs in order.
fn write_scaling_plot(job: &mut Job, inputs: &[Input], metrics: &[RankedMetrics]) -> Result<()> {
    let thread_counts = read_distinct_thread_counts(job, inputs.len())?;
    let mut points = Vec::new();
    for (input_index, run_metrics) in metrics.iter().enumerate() {
        points.extend(run_metrics.iter().map(|&(event, metric)| ScalingPoint {
            input_index,
            event,
            metric,
        }));
    }
    let run_names = points.iter().map(|point| &*inputs[point.input_index].name);
    let threads = points.iter().map(|point| Some(thread_counts.as_ref()?[point.input_index]));
    let batch = Batch::new()
        .with(ColumnSpec::new("event", "Event"), points.iter().map(|point| point.event))
        .with(ColumnSpec::new("run", "Run"), run_names)
        .with(ColumnSpec::new("threads", "Threads"), threads)
        .with(ColumnSpec::new("value", "Mean"), points.iter().map(|point| point.metric.mean()))
        .with("unit", points.iter().map(|point| point.metric.unit));
    job.write("scaling", batch)?;
    let x_column = if thread_counts.is_some() { "threads" } else { "run" };
    let plot = Plot {
        pick: Some("event".into()),
        label: Some("run".into()),
        unit: Some("unit".into()),
        ..Plot::new("scaling", PlotStyle::Line, x_column, "value")
    };
    job.panel(Panel::new(
        "scaling",
        "Scaling",
        choose_placement(inputs.len() > 2),
        View::Plot(plot),
    ))
}

struct RepeatPoint<'a> {
    run: Label,
    event: &'a str,
    unit: &'a str,
    repeat: u32,
    value: f64,
}

fn write_repeat_plot(
    job: &mut Job,
    inputs: &[Input],
    metrics: &[RankedMetrics],
    has_repeats: bool,
) -> Result<()> {
    let mut points = Vec::new();
    for (input, run_metrics) in inputs.iter().zip(metrics) {
        let run = job.label(&input.name);
        for &(event, metric) in run_metrics {
            for (repeat, &value) in (1..).zip(&metric.values) {
                points.push(RepeatPoint { run, event, unit: metric.unit, repeat, value });
            }
        }
    }
    let batch = Batch::new()
        .with(ColumnSpec::new("event", "Event"), points.iter().map(|point| point.event))
        .with("run", points.iter().map(|point| point.run))
        .with(ColumnSpec::new("repeat", "Repeat"), points.iter().map(|point| point.repeat))
        .with(ColumnSpec::new("value", "Value"), points.iter().map(|point| point.value))
        .with("unit", points.iter().map(|point| point.unit));
    job.write("spread", batch)?;
    let plot = Plot {
        pick: Some("event".into()),
        series: Some("run".into()),
        unit: Some("unit".into()),
        ..Plot::new("spread", PlotStyle::Scatter, "repeat", "value")
    };
    job.panel(Panel::new("repeats", "Repeats", choose_placement(has_repeats), View::Plot(plot)))
}

struct TimePoint {
    rank: usize,
    event: Label,
    run: Label,
    end_seconds: f64,
    per_second: f64,
}

/// Plots the event rates in the first repeat of each run.
fn write_time_plot(
    job: &mut Job,
    inputs: &[Input],
    runs: &[Run],
    get_rank: impl Fn(&str) -> usize,
) -> Result<()> {
    let mut points = Vec::new();
    for (input_index, input) in inputs.iter().enumerate() {
        if !IntervalRow::has_timestamps(job, input_index)? {
            continue;
        }
        let run = job.label(&input.name);
        let rows = IntervalRow::read_all(job, input_index)?;
        let labels = job.read_labels(input_index as u32, IntervalRow::TABLE)?;
        for event_rows in rows.chunk_by(|a, b| a.event == b.event && a.repeat == b.repeat) {
            if event_rows[0].repeat != rows[0].repeat {
                continue;
            }
            let printed_name =
                labels.get(event_rows[0].event.0 as usize).map_or("", String::as_str);
            let name = runs[input_index].get_event_name(printed_name);
            let rank = get_rank(name);
            let event = job.label(name);
            for row in event_rows {
                if let (Some(end_seconds), Some(per_second)) = (row.end_seconds, row.per_second) {
                    points.push(TimePoint { rank, event, run, end_seconds, per_second });
                }
            }
        }
    }
    points.sort_by_key(|point| point.rank);
    let batch = Batch::new()
        .with(ColumnSpec::new("event", "Event"), points.iter().map(|point| point.event))
        .with("run", points.iter().map(|point| point.run))
        .with(
            ColumnSpec::new("end_s", "Time").unit("s"),
            points.iter().map(|point| point.end_seconds),
        )
        .with(
            ColumnSpec::new("per_second", "Per second"),
            points.iter().map(|point| point.per_second),
        );
    job.write("over_time", batch)?;
    let plot = Plot {
        pick: Some("event".into()),
        series: Some("run".into()),
        ..Plot::new("over_time", PlotStyle::Line, "end_s", "per_second")
    };
    let panel = Panel::new(
        "over-time",
        "Over time",
        choose_placement(!points.is_empty()),
        View::Plot(plot),
    );
    job.panel(panel.when_empty("The counts are not by interval. Count with -I."))
}
