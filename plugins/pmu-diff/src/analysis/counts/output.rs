//! The table of counts, the report, the diagnostics and the panels of one run.

use super::metrics::{RunMetric, is_hidden_by_user_mode};
use super::scope_pair;
use crate::analysis::placement::choose_placement;
use crate::events::CPU_TIME;
use crate::model::Target;
use crate::run::{Event, Run};
use crate::tables::{IntervalRow, RepeatRow};
use runlens_plugin_api::figures::{abridged, counted, quantity};
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{
    Batch, ColumnSpec, Diagnostic, HeatMap, Job, Number, Panel, Place, Plot, PlotStyle, Result,
    Row, Severity, View,
};

/// A derived elapsed time gets a warning if rounding could cause a relative difference of this size.
const MAX_SILENT_ROUNDING_FRACTION: f64 = 0.05;

pub fn write_counts_table(job: &mut Job, run: &Run, metrics: &[RunMetric]) -> Result<()> {
    let values = metrics.iter().map(|metric| match metric.values.as_slice() {
        &[(_, value)] => Some(value),
        _ => metric.values.mean().map(Number::Real),
    });
    let deviations = metrics.iter().map(|metric| metric.values.compute_deviation_pct());
    let value_title = if run.repeats.len() > 1 { "Mean" } else { "Value" };
    let batch = Batch::new()
        .with(ColumnSpec::new("name", "Event"), metrics.iter().map(|metric| &*metric.info.name))
        .with(ColumnSpec::new("scope", "Scope"), metrics.iter().map(|metric| &*metric.scope))
        .with(ColumnSpec::new("value", value_title), values)
        .with(ColumnSpec::new("unit", "Unit"), metrics.iter().map(|metric| &*metric.unit))
        .with(ColumnSpec::new("deviation_pct", "Deviation").unit("%"), deviations)
        .with(ColumnSpec::new("group", "Group"), metrics.iter().map(|metric| &*metric.info.group))
        .with(ColumnSpec::new("note", "Note"), metrics.iter().map(|metric| &*metric.info.note));
    job.write("counts", batch)
}

/// `normalization` is a phrase such as `per cycle`.
pub fn write_report(
    job: &mut Job,
    run: &Run,
    metrics: &[RunMetric],
    normalization: &str,
) -> Result<()> {
    let heading = format!("Counts {normalization}, over {}", counted(run.repeats.len(), "repeat"));
    let lines = [heading, String::new()].into_iter().chain(metrics.iter().map(format_report_line));
    job.write(REPORT, Batch::new().with("text", lines))
}

fn format_report_line(metric: &RunMetric) -> String {
    let value = metric.values.mean().map_or("–".into(), |mean| quantity(mean, &metric.unit));
    let deviation = metric
        .values
        .compute_deviation_pct()
        .map_or(String::new(), |percent| format!("± {percent:.1}%"));
    let name = [&*metric.info.name, &metric.scope].join(" ");
    let note = &metric.info.note;
    let name_width = if note.is_empty() { 0 } else { 40 };
    let mut line = format!("{value:>24} {deviation:>9}  {name:<name_width$} {note}");
    line.truncate(line.trim_end().len());
    line
}

pub fn collect_diagnostics(run: &Run) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut add_event_note = |description: &str, predicate: &dyn Fn(&str, &Event) -> bool| {
        let events = run
            .events
            .iter()
            .filter(|(name, event)| event.part_of.is_none() && predicate(name, event));
        let names = abridged(events.map(|(name, _)| name));
        if !names.is_empty() {
            diagnostics.push(Diagnostic::new(Severity::Note, format!("{description}: {names}")));
        }
    };
    add_event_note("not counted or not supported, and so missing", &|name, event| {
        event.values.is_empty() && !is_hidden_by_user_mode(name, event)
    });
    add_event_note(
        "not measured, because perf counted only user mode (:u), as it does without root",
        &|name, event| event.values.is_empty() && is_hidden_by_user_mode(name, event),
    );
    add_event_note("multiplexed, and so scaled up by perf", &|_, event| {
        event.running_pct.is_some()
    });

    let mut add_warning =
        |message: &str| diagnostics.push(Diagnostic::new(Severity::Warning, message));
    if run.may_be_summed {
        add_warning(
            "the counts may be sums over the runs of `perf stat -r`, as perf 6.2 to 6.4 print them, so none is called significant. \
             Run perf several times with `-o FILE --append` instead.",
        );
    }
    let is_coarse = |repeat: &RepeatRow| {
        let times = repeat.times.elapsed_rounding.zip(repeat.times.elapsed);
        times.is_some_and(|(rounding, elapsed)| rounding > MAX_SILENT_ROUNDING_FRACTION * elapsed)
    };
    if !run.find_by_topic(CPU_TIME).is_empty() && run.repeats.iter().any(is_coarse) {
        add_warning(
            "the elapsed time is approximate, because it is derived from a `CPUs utilized` with few digits. \
             If that is 0, it is a lower bound. Add the event `duration_time`.",
        );
    }
    if run.get_target() == Target::Attached && run.get_cpu_time().is_empty() && !run.has_failed {
        add_warning(
            "perf was attached to running tasks and counted no CPU time, so only the measuring window is known. \
             Add the event `task-clock`.",
        );
    }
    diagnostics
}

pub fn write_panels(job: &mut Job, run: &Run, has_scopes: bool) -> Result<()> {
    let has_intervals = IntervalRow::has_timestamps(job, 0)?;

    // Metrics are already rates or ratios.
    let y_column = if run.events.is_empty() { "value" } else { "per_second" };
    let time_plot = Plot {
        pick: Some("event".into()),
        series: Some("repeat".into()),
        ..Plot::new(IntervalRow::TABLE, PlotStyle::Line, "end_s", y_column)
    };
    let repeat_plot = Plot {
        pick: Some("name".into()),
        series: Some("scope".into()),
        unit: Some("unit".into()),
        ..Plot::new("metrics", PlotStyle::Scatter, "repeat", "value")
    };
    let mut heat_map = HeatMap::new("scopes", "event", "scope", "value");
    heat_map.is_scaled_by_row = true;
    let mut panels = vec![
        Panel::new("counts", "Counts", Place::Main, View::table("counts")),
        Panel::new("summary", "Summary", Place::Side, View::Summary),
        Panel::new(
            "heat",
            "By thread or CPU",
            choose_placement(has_scopes),
            View::HeatMap(heat_map),
        )
        .when_empty("The counts are not by thread or CPU. Count with -A or --per-thread."),
        Panel::new(
            "over-time",
            "Over time",
            choose_placement(has_intervals),
            View::Plot(time_plot),
        )
        .when_empty("The counts are not by interval. Count with -I."),
        Panel::new(
            "repeats",
            "Repeats",
            choose_placement(run.repeats.len() > 1),
            View::Plot(repeat_plot),
        ),
    ];
    if has_scopes {
        panels.push(Panel::new(
            "pair",
            "One against another",
            Place::Main,
            View::table(scope_pair::TABLE),
        ));
    }
    for panel in panels {
        job.panel(panel)?;
    }
    Ok(())
}
