//! Writes the tracks, tables, findings and panels of an imported run.

mod diagnostics;
mod events;
mod findings;
mod metrics;
mod panels;
mod report;
mod run;
mod tables;
mod tracks;
mod usage;

pub use events::EventTable;
pub use metrics::{CPU_TIME_METRIC, PAGE_FAULTS_METRIC};

use super::clocks::Clock;
use super::context::ReaderContext;
use super::hosts::Host;
use super::state::KernelModel;
use crate::messages::UnmatchedMessage;
use run::Run;
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Job, Property, Result, RunInfo};

/// `clocks` and `contexts` are indexed like `hosts`.
pub fn write_results(
    job: &mut Job,
    hosts: &[Host],
    clocks: &[Clock],
    contexts: &[ReaderContext],
    mut model: KernelModel,
) -> Result<()> {
    fill_in_task_info(&mut model, contexts);
    let run = Run::new(hosts, clocks, &model, job.labels());
    tracks::assign_reserved_labels(&run);
    // With thousands of threads, each half takes long enough to be worth running in parallel.
    let (tracks, (tables, findings, metrics)) = rayon::join(
        || tracks::build_tracks(&run),
        || {
            (
                tables::build_tables(&run),
                findings::build_findings(&run),
                metrics::build_metrics(&run),
            )
        },
    );
    for (track, style) in tracks {
        job.styled_track(track, style);
    }
    for (name, batch) in tables {
        job.write(name, batch)?;
    }
    report::write_report(job, &run, &findings, &metrics)?;
    for finding in findings {
        job.add(finding)?;
    }
    for metric in metrics {
        job.add(metric)?;
    }
    for diagnostic in diagnostics::collect_diagnostics(&run, contexts) {
        job.add(diagnostic)?;
    }
    let plots = usage::write_usage_tables(job, &run)?;
    for panel in panels::build_panels(&run, plots) {
        job.panel(panel)?;
    }
    for (index, host) in hosts.iter().enumerate() {
        for (name, value) in &host.properties {
            job.add(Property::new(&run.qualify_name(index, name), value))?;
        }
    }
    job.describe(build_run_info(&run))
}

/// Takes the names and process ids that no event field has given from the event headers.
fn fill_in_task_info(model: &mut KernelModel, contexts: &[ReaderContext]) {
    for thread in &mut model.threads {
        if let Some(task) = contexts[thread.host].lock().tasks.get(&thread.tid) {
            thread.name = thread.name.take().or_else(|| task.name.clone());
            thread.pid = thread.pid.or(task.pid);
        }
    }
}

fn build_run_info(run: &Run) -> RunInfo {
    let mut info = RunInfo::default();
    info.caption = Some(format_caption(run));
    info.axis = Some("ns".into());
    info.duration_metric = Some(metrics::DURATION_METRIC.into());
    info.duration_roughness = Some(1);
    if run.hosts.len() == 1 {
        info.unused_params.push("synchronise".into());
        // A run that has the other endpoint of one of these messages can be joined with this one.
        for &UnmatchedMessage { key_hash, is_sent } in &run.model.unmatched_messages {
            info.offers.push(format!("{key_hash:x} {is_sent}"));
            info.seeks.push(format!("{key_hash:x} {}", !is_sent));
        }
    }
    if run.model.hosts.iter().all(|host| host.decoder.raw_syscalls().next().is_none()) {
        info.unused_params.push("architecture".into());
    }
    info
}

fn format_caption(run: &Run) -> String {
    if !run.has_switches() {
        return counted(run.count_events() as usize, "event");
    }
    let threads = counted(run.threads.len(), "thread");
    match run.hosts.len() {
        1 => format!("{threads} on {}", counted(run.cpus.len(), "CPU")),
        host_count => format!("{threads} on {host_count} machines"),
    }
}
