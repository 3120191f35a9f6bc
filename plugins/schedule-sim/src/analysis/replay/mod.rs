//! The `replay` analysis: predicts a recorded process on other cores, or with a faster thread.
//!
//! [`recorded`] reads the threads of the process from the shared tables of any run. Each thread
//! becomes a [`script`] of work and waits, and a model [`machine`] runs the scripts.

mod barriers;
mod machine;
mod panels;
mod prediction;
mod recorded;
mod script;
mod selection;
mod shared_tables;
mod summary;
mod timeline;
mod waits;

use crate::options::MAX_CORES;
use machine::Machine;
use prediction::Prediction;
use recorded::Process;
use runlens_plugin_api::figures::{abridged, counted, rough};
use runlens_plugin_api::{
    Analysis, Diagnostic, Error, Input, Job, Param, ParamKind, Result, RunInfo, Severity,
};
use runlens_plugin_common::tables::{self, read_strings};
use script::ProcessScripts;
use serde::Deserialize;

pub const NAME: &str = "replay";
const MISSING_WAKEUPS_REMEDY: &str =
    "Record sched_waking, sched_wakeup_new and sched_process_fork beside sched_switch.";
const LOST_EVENTS_REMEDY: &str = "Record all CPUs, with a larger buffer_size_kb.";

#[derive(Deserialize)]
pub struct Options {
    process: String,
    #[serde(rename = "cores")]
    core_count: Option<usize>,
    #[serde(rename = "faster")]
    faster_thread: String,
    speedup: f64,
    slice_us: i64,
    wakeup_us: i64,
}

impl Options {
    fn get_faster_thread(&self) -> Option<&str> {
        Some(self.faster_thread.trim()).filter(|name| !name.is_empty())
    }
}

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Replay on other cores")
        .reading(&["tracks", "spans", "flows"])
        .writing(&summary::TABLES);
    let integer_range = |min, max| ParamKind::Int { min, max };
    analysis.makes_run = true;
    analysis.params = vec![
        Param::new("process", "Process", ParamKind::Text, "").help(
            "A name or an id of its threads. All that they start belong to it too. With none, the \
             busiest",
        ),
        Param::new("cores", "Cores", integer_range(1, MAX_CORES), ())
            .help("With none, as many as it ran on"),
        Param::new("faster", "Faster thread", ParamKind::Text, "")
            .in_thread_menu("What if it were faster?")
            .help("A thread, or all of one name"),
        Param::new("speedup", "Times as fast", ParamKind::Real { min: 0.01, max: 1000.0 }, 2.0)
            .help("How much faster that works"),
        Param::new("slice_us", "Time slice", integer_range(1, 10_000_000), 3000)
            .unit("µs")
            .help("How long a thread keeps a core that others wait for"),
        Param::new("wakeup_us", "Waking a core", integer_range(0, 1_000_000), 0)
            .unit("µs")
            .help("How long an idle core takes to run a thread"),
    ];
    analysis
}

pub fn run_analysis(job: &mut Job, input: &Input, options: &Options) -> Result<()> {
    let process = Process::read(job, &options.process)?;
    let scripts = ProcessScripts::new(&process);
    if scripts.has_blocks && !process.has_wakeups {
        return Err(Error::new(format!(
            "the trace has no wakeups, so the dependencies between the threads of {} are unknown. \
             {MISSING_WAKEUPS_REMEDY}",
            process.name
        )));
    }
    let machine = Machine {
        core_count: options.core_count.unwrap_or(process.cpu_count),
        time_slice: 1000 * options.slice_us,
        wakeup_latency: 1000 * options.wakeup_us,
        speed_factors: compute_speed_factors(&process, options)?,
    };
    let time_unit = input.axis.as_deref().unwrap_or("ns");
    for message in list_warnings(job, input, &process, &scripts, time_unit)? {
        job.add(Diagnostic::new(Severity::Warning, message))?;
    }

    let prediction = Prediction::simulate(job, &process, &scripts, &machine)?;
    summary::write_tables(job, &prediction)?;
    let duration_metric = summary::write_metrics(job, input, &prediction, time_unit)?;
    let faster_thread = options.get_faster_thread().map(|name| (name, options.speedup));
    summary::write_findings(job, &prediction, faster_thread, time_unit)?;
    panels::write_panels(job, machine.core_count)?;

    let mut info = RunInfo::timed_by(&duration_metric);
    info.caption =
        Some(format!("{} predicted on {}", process.name, counted(machine.core_count, "core")));
    if faster_thread.is_none() {
        info.unused_params.push("speedup".into());
    }
    info.axis = input.axis.clone();
    info.exact = Some(true);
    job.describe(info)
}

/// Returns `options.speedup` for each thread that the parameter `faster` selects, and 1 otherwise.
fn compute_speed_factors(process: &Process, options: &Options) -> Result<Vec<f64>> {
    let Some(pattern) = options.get_faster_thread() else {
        return Ok(vec![1.0; process.threads.len()]);
    };
    let names = process.threads.iter().map(|thread| &thread.name);
    let is_selected = |name: &String| selection::matches_thread_name(name, pattern);
    if !names.clone().any(is_selected) {
        return Err(Error::new(format!(
            "no thread of {} matches `faster={pattern}`. Its threads are {}.",
            process.name,
            abridged(names)
        )));
    }
    Ok(names.map(|name| if is_selected(name) { options.speedup } else { 1.0 }).collect())
}

fn list_warnings(
    job: &Job,
    input: &Input,
    process: &Process,
    scripts: &ProcessScripts,
    time_unit: &str,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !process.has_wakeups && !process.has_spawns {
        warnings.push(format!(
            "the trace has no wakeups, so each thread starts when it did in the recording. \
             {MISSING_WAKEUPS_REMEDY}"
        ));
    }
    if scripts.unrecorded_time > scripts.range.duration() / 100 {
        warnings.push(format!(
            "{} of the threads' lifetimes were not recorded, so the replay may lack work or sleep. \
             {LOST_EVENTS_REMEDY}",
            rough(scripts.unrecorded_time as f64, time_unit)
        ));
    } else if has_lost_events(job, input)? {
        warnings.push(format!(
            "the trace has lost events, so the replay may lack work or wakeups. \
             {LOST_EVENTS_REMEDY}"
        ));
    }
    Ok(warnings)
}

/// Returns `true` if a diagnostic of the recorded run mentions lost or overwritten events.
fn has_lost_events(job: &Job, input: &Input) -> Result<bool> {
    if !input.tables.iter().any(|table| table == "diagnostics") {
        return Ok(false);
    }
    let mentions_loss = |message: &str| message.contains("lost") || message.contains("overwritten");
    let matches = tables::read(job, 0, "diagnostics", |batch| {
        Ok(read_strings(batch, "message")?.into_iter().map(mentions_loss).collect())
    })?;
    Ok(matches.contains(&true))
}
