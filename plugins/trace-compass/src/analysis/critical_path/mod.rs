//! The critical path of a thread: its lifetime, with each wait replaced by the activity that ended it.

mod builder;
mod graph;
mod inferred;
mod output;
mod timers;
mod walk;

pub use output::METRIC;

use super::recording::{self, Recording, Thread};
use crate::tables::InferredStateRow;
use runlens_plugin_api::figures::abridged;
use runlens_plugin_api::{
    Analysis, Diagnostic, Error, Job, Param, ParamKind, Result, Row, Severity,
};
use serde::Deserialize;

pub const NAME: &str = "critical-path";

#[derive(Deserialize)]
pub struct Options {
    thread: String,
    tid: Option<i64>,
}

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Critical path")
        .when_set(&["thread", "tid"])
        .reading(&[recording::TABLES, &[InferredStateRow::TABLE]].concat())
        .writing(&[output::STEPS_TABLE, output::TOTALS_TABLE]);
    let params = [
        Param::new("thread", "Thread", ParamKind::Text, "")
            .choices_from("threads", "thread")
            .in_thread_menu("Show its critical path")
            .help("The thread whose critical path is shown: its name, with its id or without"),
        Param::new("tid", "Thread id", ParamKind::Int { min: 1, max: u32::MAX.into() }, ())
            .help("The same by its id, if no thread is named"),
    ];
    analysis.params = params.map(|param| param.section("Critical path").cosmetic()).into();
    analysis
}

pub fn run_analysis(job: &mut Job, options: &Options) -> Result<()> {
    let recording = Recording::read(job)?;
    let thread = select_thread(job, &recording.threads, options)?;
    let host = job.host();
    let state_changes = inferred::read_state_changes(job, &recording)?;
    let graph = builder::build_graph(&recording, state_changes, |fraction| {
        host.progress("Following the wakeups", fraction);
    })?;
    let steps = graph.find_critical_path(thread);
    if steps.is_empty() {
        return Err(Error::new(format!(
            "thread `{}` has no critical path: expected at least two scheduling events. Record sched_switch and sched_waking on all CPUs.",
            recording.threads[thread].title
        )));
    }
    if !graph.has_wakeups {
        let message = "the trace has no wakeups, so the critical path explains no wait. Record sched_waking too.";
        job.add(Diagnostic::new(Severity::Warning, message))?;
    }
    output::write_results(job, &recording, thread, &steps)
}

/// Returns the index of the thread that `options` select. Of several matches on one host, that is the
/// first, which is a program's main thread.
fn select_thread(job: &mut Job, threads: &[Thread], options: &Options) -> Result<usize> {
    let name = options.thread.trim();
    if let Some(index) = threads.iter().position(|thread| thread.title == name) {
        return Ok(index);
    }
    let tid = if name.is_empty() { options.tid } else { name.parse().ok() };
    let criterion = match tid {
        Some(tid) => format!("the id {tid}"),
        None if !name.is_empty() => format!("the name `{name}`"),
        None => {
            return Err(Error::new(
                "the critical path requires the parameter `tid` or `thread`. Add --set tid=N or --set thread=NAME.",
            ));
        }
    };
    let matches: Vec<_> = threads
        .iter()
        .enumerate()
        .filter(|(_, thread)| tid.map_or(thread.name == name, |tid| thread.tid == tid))
        .collect();
    let Some(&(index, first_match)) = matches.first() else {
        return Err(Error::new(format!(
            "no thread has {criterion}. The table `threads` lists them."
        )));
    };
    let titles = abridged(matches.iter().map(|(_, thread)| &thread.title));
    if matches.iter().any(|(_, thread)| thread.host != first_match.host) {
        return Err(Error::new(format!(
            "threads of several hosts have {criterion}: {titles}. Set the parameter `thread` to one of these."
        )));
    }
    if matches.len() > 1 {
        let message = format!(
            "several threads have {criterion}: {titles}. The critical path is that of the first."
        );
        job.add(Diagnostic::new(Severity::Note, message))?;
    }
    Ok(index)
}
