//! The `schedule` analysis: one simulation, with its tables, panels, findings and text report.

mod findings;
mod names;
mod panels;
mod report;
mod timeline;
mod totals;

use crate::digest::{self, Input};
use crate::import::drmemtrace::cpu_schedule;
use crate::options::{self, Options, Preset};
use crate::simulator::{ScheduleSource, Simulation, TIME_UNIT};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Analysis, Batch, Diagnostic, Error, Job, Result, RunInfo, Severity};
use std::time::UNIX_EPOCH;
use timeline::TimelineWriter;

pub const NAME: &str = "schedule";
/// The tables that the analysis writes in addition to the shared ones.
const TABLES: [&str; 5] = [REPORT, "cores", "threads", "switches", "calls"];

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Schedule")
        .automatic()
        .reading(&[digest::INPUTS_TABLE, digest::ITEMS_TABLE])
        .writing(&TABLES);
    analysis.params = options::build_params();
    analysis
}

pub fn run_analysis(job: &mut Job, mut options: Options) -> Result<()> {
    let inputs = digest::read_digest(job)?;
    let source = select_source(&inputs, &options)?;
    if options.sched_random_initial_layout == 0 && matches!(source, ScheduleSource::Simulated) {
        let seed = 1 + UNIX_EPOCH.elapsed()?.subsec_nanos();
        options.sched_random_initial_layout = seed.into();
        let message = format!(
            "the layout seed {seed} was taken from the clock. Set \
             sched_random_initial_layout={seed} to reproduce this schedule."
        );
        job.add(Diagnostic::new(Severity::Note, message))?;
    }
    run_simulation(job, &Simulation::new(&inputs, &options, source))
}

fn select_source(inputs: &[Input], options: &Options) -> Result<ScheduleSource> {
    if inputs.iter().any(Input::is_core_sharded) {
        return Ok(ScheduleSource::CoreSharded);
    }
    let Some(path) = &options.cpu_schedule_file else { return Ok(ScheduleSource::Simulated) };
    if inputs.iter().any(|input| input.workload > 0) {
        return Err(Error::at(
            path,
            "a recorded schedule covers one workload. Open its trace alone.",
        ));
    }
    Ok(ScheduleSource::AsTraced(cpu_schedule::read_schedule(path, inputs)?))
}

fn run_simulation(job: &mut Job, simulation: &Simulation) -> Result<()> {
    let traced_instructions: u64 = simulation.inputs.iter().map(Input::count_instructions).sum();
    let mut timeline = TimelineWriter::new(job, simulation)?;
    let outcome = simulation.run(&mut |log, executed_instructions| {
        job.host()
            .progress("Simulating", executed_instructions as f32 / traced_instructions as f32);
        timeline.drain_log(job, log)
    })?;

    totals::write_totals(job, simulation, &outcome)?;
    findings::write_findings(job, simulation, &outcome, traced_instructions)?;
    let report = report::format_report(simulation, &outcome);
    job.write(REPORT, Batch::new().with("text", report.lines()))?;
    panels::write_panels(job, simulation)?;
    job.describe(build_run_info(simulation))
}

fn build_run_info(simulation: &Simulation) -> RunInfo {
    let threads = counted(simulation.threads.len(), "thread");
    let cores = counted(simulation.core_ids.len(), "core");
    let suffix = match simulation.source {
        ScheduleSource::Simulated => "",
        ScheduleSource::AsTraced(_) => ", as traced",
        ScheduleSource::CoreSharded => ", core-sharded",
    };
    let mut info = RunInfo::default();
    info.caption = Some(format!("{threads} on {cores}{suffix}"));
    info.axis = Some(TIME_UNIT.into());
    info.duration_metric = Some(totals::DURATION_METRIC.into());
    info.exact = Some(true);
    info.unused_params = list_unused_params(&simulation.source, simulation.options.preset);
    info
}

fn list_unused_params(source: &ScheduleSource, preset: Preset) -> Vec<String> {
    let is_used = |name: &str| match source {
        ScheduleSource::Simulated => {
            name != "sched_steal_attempt_period" || preset != Preset::Dynamorio2025
        }
        ScheduleSource::AsTraced(_) => {
            name == "cpu_schedule_file" || options::REPORT_PARAMS.contains(&name)
        }
        ScheduleSource::CoreSharded => options::REPORT_PARAMS.contains(&name),
    };
    options::build_params()
        .into_iter()
        .map(|param| param.name)
        .filter(|name| !is_used(name))
        .collect()
}
