//! The analysis of one run: its normalized metrics, its report and its panels.

mod metrics;
mod normalization;
mod output;
mod scope_pair;

use crate::events::CPU_TIME;
use crate::model::Target;
use crate::run::{ELAPSED, Run, WINDOW};
use crate::tables;
use foldhash::HashSet;
use metrics::RunMetric;
use normalization::Normalization;
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Analysis, Job, Metric, Param, ParamKind, Property, Result, RunInfo};
use runlens_plugin_common::tables::read_property;
use serde::Deserialize;

pub const NAME: &str = "counts";
pub const THREADS_PROPERTY: &str = "threads";
/// The property that holds [`Normalization::description`].
pub const NORMALIZATION_PROPERTY: &str = "counts";

#[derive(Deserialize)]
pub struct Options {
    per: String,
    exact: bool,
    threads: u32,
    first_scope: String,
    second_scope: String,
}

pub fn create_analysis() -> Analysis {
    let mut analysis =
        Analysis::new(NAME, "Event counts").automatic().reading(&tables::INPUT_TABLES);
    let create_scope_param = |name, label| {
        let param = Param::new(name, label, ParamKind::Text, "").choices_from("scopes", "scope");
        param.help("One of the two threads or CPUs to compare. The default is the two busiest.")
    };
    analysis.params = vec![
        Param::new("per", "Counts", ParamKind::choice(normalization::CHOICES), "run").shared()
            .help("The divisor of each count. Applies to all open runs."),
        Param::new("exact", "Exact", ParamKind::Bool, false).shared()
            .help("The counts come from a simulator, and have no noise. Applies to all open runs."),
        Param::new("threads", "Threads", ParamKind::Int { min: 0, max: 10_000 }, 0)
            .help("For counts per thread and for scaling curves. 0 takes the number from the file, or from a name such as thread8 or bench_t8."),
        create_scope_param("first_scope", "First thread or CPU"),
        create_scope_param("second_scope", "Second"),
    ];
    analysis
}

pub fn analyse_run(job: &mut Job, options: &Options) -> Result<()> {
    let run = Run::read(job, 0)?;
    let run_name = read_property(job, 0, tables::NAME_PROPERTY)?.unwrap_or_default();
    let thread_count = normalization::resolve_thread_count(options.threads, &run, &run_name);
    let normalization = Normalization::new(&options.per, &run, thread_count, &run_name)?;
    let metrics = metrics::build_metrics(&run, &normalization);
    for metric in &metrics {
        write_metric(job, metric, run.repeats[0].repeat)?;
    }
    let has_scopes = scope_pair::write_table(job, [&options.first_scope, &options.second_scope])?;
    output::write_counts_table(job, &run, &metrics)?;
    output::write_report(job, &run, &metrics, &normalization.description)?;
    job.add(Property::new(NORMALIZATION_PROPERTY, &*normalization.description))?;
    for diagnostic in output::collect_diagnostics(&run) {
        job.add(diagnostic)?;
    }
    output::write_panels(job, &run, has_scopes)?;
    if let Some(thread_count) = thread_count {
        job.add(Property::new(THREADS_PROPERTY, thread_count))?;
    }

    let mut info = RunInfo::default();
    info.caption = Some(format_caption(&run));
    if let Some((name, roughness)) = select_duration(&run, &metrics) {
        info.duration_metric = Some(name.into());
        info.duration_roughness = roughness;
    }
    info.exact = Some(options.exact);
    if !has_scopes {
        info.unused_params = vec!["first_scope".into(), "second_scope".into()];
    }
    job.describe(info)
}

/// Writes one row per repeat, or one row without a value for `first_repeat` if there are no values.
fn write_metric(job: &mut Job, metric: &RunMetric, first_repeat: u32) -> Result<()> {
    let template = Metric {
        value: None,
        better: metric.better,
        ..Metric::new(&metric.info.name, 0.0, &metric.unit).scope(&metric.scope)
    };
    for &(repeat, value) in metric.values.as_slice() {
        let error = metric.relative_error.map(|fraction| fraction * value.as_f64());
        job.add(Metric { repeat, value: Some(value), error, ..template.clone() })?;
    }
    if metric.values.is_empty() {
        job.add(Metric { repeat: first_repeat, ..template })?;
    }
    if metric.scope.is_empty() {
        job.add(metric.info.clone())?;
    }
    Ok(())
}

fn format_caption(run: &Run) -> String {
    let contents = if run.events.is_empty() && !run.tool_metrics.is_empty() {
        let names: HashSet<_> = run.tool_metrics.iter().map(|row| &row.metric.name).collect();
        counted(names.len(), "metric")
    } else {
        counted(run.iter_events().count(), "event")
    };
    match run.repeats.len() {
        0 | 1 => contents,
        repeat_count => format!("{contents}, {repeat_count} repeats"),
    }
}

/// Returns the name of the metric that is the run's duration, and its roughness.
fn select_duration(run: &Run, metrics: &[RunMetric]) -> Option<(&'static str, Option<u8>)> {
    let window_roughness = Some(RunInfo::MEASURING_WINDOW_ROUGHNESS);
    let may_be_window = matches!(run.get_target(), Target::Cpus | Target::Sleep);
    let candidates = [
        (ELAPSED, if may_be_window { window_roughness } else { None }),
        (CPU_TIME, Some(RunInfo::CPU_TIME_ROUGHNESS)),
        (WINDOW, window_roughness),
    ];
    candidates
        .into_iter()
        .find(|(name, _)| metrics.iter().take(2).any(|metric| metric.info.name == *name))
}
