//! The tables, metrics and findings of a prediction.

use super::machine::Machine;
use super::prediction::Prediction;
use runlens_plugin_api::figures::{counted, nanoseconds, rough};
use runlens_plugin_api::{Batch, Better, ColumnSpec, Finding, Format, Input, Job, Metric, Result};
use runlens_plugin_common::tables::{self, read_floats, read_strings};

pub const THREADS_TABLE: &str = "threads";
pub const SCALING_TABLE: &str = "scaling";
pub const TABLES: [&str; 2] = [THREADS_TABLE, SCALING_TABLE];
const PREDICTED_TIME_METRIC: &str = "predicted wall time";
const MODEL_LIMITATIONS: &str = "The model keeps who woke whom, and the lengths of sleeps and I/O. \
                                 It leaves out caches, memory bandwidth, spinning, other \
                                 processes, and locks and joins that no thread waited for in the \
                                 recording.";

pub fn write_tables(job: &mut Job, prediction: &Prediction) -> Result<()> {
    let time_column = |name, title| ColumnSpec::new(name, title).format(Format::Duration).bar();
    let names = prediction.process.threads.iter().map(|thread| &*thread.name);
    let totals = || prediction.thread_totals.iter();
    let threads = Batch::new()
        .with(ColumnSpec::new("thread", "Thread"), names)
        .with(time_column("running_ns", "Running"), totals().map(|thread| thread.running))
        .with(
            time_column("runnable_ns", "Waiting for a core"),
            totals().map(|thread| thread.runnable),
        )
        .with(time_column("blocked_ns", "Blocked"), totals().map(|thread| thread.blocked));
    job.write(THREADS_TABLE, threads)?;

    let points = || prediction.scaling.iter();
    let scaling = Batch::new()
        .with(ColumnSpec::new("cores", "Cores"), points().map(|point| point.core_count as u64))
        .with(time_column("time_ns", "Predicted wall time"), points().map(|point| point.duration));
    job.write(SCALING_TABLE, scaling)
}

/// Returns the name of the metric that represents the duration of the predicted run.
pub fn write_metrics(
    job: &mut Job,
    input: &Input,
    prediction: &Prediction,
    time_unit: &str,
) -> Result<String> {
    let recorded_duration = prediction.get_recorded_duration();
    let mut duration_metric = PREDICTED_TIME_METRIC.to_owned();
    let change = prediction.duration - recorded_duration;
    if let Some(metric) = adjust_duration_metric(job, input, change, time_unit)? {
        duration_metric = metric.name.clone();
        job.add(metric.better(Better::Lower))?;
    }
    let times = [
        (PREDICTED_TIME_METRIC, prediction.duration),
        ("recorded wall time", recorded_duration),
        ("critical path length", prediction.get_critical_path_length()),
        ("work", prediction.sum_thread_times(|thread| thread.running)),
        ("time waiting for a core", prediction.sum_thread_times(|thread| thread.runnable)),
    ];
    for (name, time) in times {
        job.add(Metric::new(name, time, time_unit).better(Better::Lower))?;
    }
    job.add(Metric::new("cores", prediction.machine.core_count as u64, ""))?;
    Ok(duration_metric)
}

/// Returns the recorded run's duration metric plus `change`, so that the two runs can be compared.
fn adjust_duration_metric(
    job: &Job,
    input: &Input,
    change: i64,
    time_unit: &str,
) -> Result<Option<Metric>> {
    let Some(name) = &input.duration_metric else { return Ok(None) };
    let Some((value, unit)) = read_unscoped_metric(job, name)? else { return Ok(None) };
    if unit == time_unit {
        return Ok(Some(Metric::new(name, (value as i64).saturating_add(change), &unit)));
    }
    let (Some(change_scale), Some(metric_scale)) = (nanoseconds(time_unit), nanoseconds(&unit))
    else {
        return Ok(None);
    };
    Ok(Some(Metric::new(name, value + change as f64 * change_scale / metric_scale, &unit)))
}

/// Returns the value and the unit of the recorded run's metric `name`.
fn read_unscoped_metric(job: &Job, name: &str) -> Result<Option<(f64, String)>> {
    let matches = tables::read(job, 0, "metrics", |batch| {
        let names = read_strings(batch, "name")?;
        let values = read_floats(batch, "value").unwrap_or_default();
        let [scopes, units] = ["scope", "unit"]
            .map(|column| read_strings(batch, column).unwrap_or(vec![""; names.len()]));
        let rows = (0..names.len()).filter(|&row| names[row] == name && scopes[row].is_empty());
        let read_row = |row: usize| Some((values.get(row).copied()??, units[row].to_owned()));
        Ok(rows.filter_map(read_row).collect())
    })?;
    Ok(matches.into_iter().next())
}

/// `faster_thread` is the name of the accelerated thread, with its speedup.
pub fn write_findings(
    job: &mut Job,
    prediction: &Prediction,
    faster_thread: Option<(&str, f64)>,
    time_unit: &str,
) -> Result<()> {
    let mut overview = describe_duration(prediction, faster_thread, time_unit);
    overview += &describe_unmodelled_time(prediction, time_unit).unwrap_or_default();
    job.add(Finding::new(overview, 1.0))?;
    job.add(Finding::new(describe_critical_path(prediction, time_unit), 0.9))?;
    job.add(Finding::new(MODEL_LIMITATIONS, 0.8))?;
    if let Some(text) = describe_barrier_assumption(prediction, time_unit) {
        job.add(Finding::new(text, 0.7))?;
    }
    Ok(())
}

fn describe_duration(
    prediction: &Prediction,
    faster_thread: Option<(&str, f64)>,
    time_unit: &str,
) -> String {
    let process = prediction.process;
    let recorded_duration = prediction.get_recorded_duration();
    let mut scenario = counted(prediction.machine.core_count, "core");
    if let Some((name, speedup)) = faster_thread {
        scenario += &format!(", with {name} {speedup} times as fast");
    }
    format!(
        "On {scenario}, {} would take {}. Its {} took {} on {}, which is {:.2} times as long.",
        process.name,
        rough(prediction.duration as f64, time_unit),
        counted(process.threads.len(), "thread"),
        rough(recorded_duration as f64, time_unit),
        counted(process.cpu_count, "CPU"),
        recorded_duration as f64 / prediction.duration.max(1) as f64
    )
}

/// Returns a note if a replay on the recorded CPUs is over 10% faster than the recording.
fn describe_unmodelled_time(prediction: &Prediction, time_unit: &str) -> Option<String> {
    let recorded_machine = Machine {
        core_count: prediction.process.cpu_count,
        speed_factors: vec![1.0; prediction.process.threads.len()],
        ..*prediction.machine
    };
    let isolated_duration = recorded_machine.predict_duration(&prediction.scripts.threads);
    let recorded_duration = prediction.get_recorded_duration();
    if isolated_duration >= recorded_duration - recorded_duration / 10 {
        return None;
    }
    Some(format!(
        " Alone on those it would take {}: the rest went to other processes, or to what the model \
         leaves out.",
        rough(isolated_duration as f64, time_unit)
    ))
}

fn describe_critical_path(prediction: &Prediction, time_unit: &str) -> String {
    let length = prediction.get_critical_path_length() as f64;
    let knee = prediction.scaling.iter().find(|point| point.duration as f64 <= 1.05 * length);
    format!(
        "No number of cores gets below its critical path, {}. It comes within 5% of that on {}.",
        rough(length, time_unit),
        counted(knee.map_or(1, |point| point.core_count), "core")
    )
}

/// Returns a note if the prediction is over 5% faster without the inferred two-thread barriers.
fn describe_barrier_assumption(prediction: &Prediction, time_unit: &str) -> Option<String> {
    let Prediction { process, scripts, machine, duration, .. } = *prediction;
    let alternative_duration = machine.predict_duration(scripts.without_pair_barriers.as_ref()?);
    if alternative_duration >= duration - duration / 20 {
        return None;
    }
    let [first, second] = scripts.barrier_pairs[0].map(|thread| &process.threads[thread].name);
    Some(format!(
        "{first} and {second} wake each other in turn, and are taken to meet at a barrier. If they \
         share a queue instead, it would take {}.",
        rough(alternative_duration as f64, time_unit)
    ))
}
